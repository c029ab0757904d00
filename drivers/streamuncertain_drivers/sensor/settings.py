"""How a sensor's lines are laid out."""

import re
from typing import Self

from pydantic import Field, model_validator

from streamuncertain.errors import did_you_mean
from streamuncertain.settings import SettingError
from streamuncertain_drivers.sensor.fields import Fields
from streamuncertain_drivers.tables.options import TableOptions


class LineFormat(TableOptions):
    """Bare numbers, columns, `key=value` and JSON are recognised; the rest needs `pattern`."""

    fields: Fields = Field(
        min_length=1, description="What the device measures, by the name that rules use."
    )
    pattern: str | None = Field(
        None,
        description="A regular expression with a group named for each field, such as "
        r"`'T(?P<temperature>\S+)'`, and for a log optionally one named `time`.",
    )

    @model_validator(mode="after")
    def _check_layout(self) -> Self:
        if "time" in self.fields:
            remedy = "A log's time is found by itself, or by time_column."
            raise SettingError("cannot be a field.", remedy, "fields", "time")
        if self.pattern is not None:
            self._check_pattern(self.pattern)
        return self

    def _check_pattern(self, pattern: str) -> None:
        try:
            compiled = re.compile(pattern)
        except re.error as error:
            remedy = r"Name a group as in '(?P<temperature>\S+)', in single quotes."
            cause = f"is not a regular expression: {error}."
            raise SettingError(cause, remedy, "pattern") from None
        for group in compiled.groupindex.keys() - {*self.fields, "time"}:
            remedy = did_you_mean(group, self.fields)
            raise SettingError(f"has a group {group}, which is no field.", remedy, "pattern")
        if compiled.groupindex or compiled.groups != len(self.fields):
            for name in self.fields.keys() - compiled.groupindex.keys():
                remedy = rf"Add one, as in (?P<{name}>\S+)"
                raise SettingError(f"has no group for {name}.", remedy, "pattern")
