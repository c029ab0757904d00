"""The settings that settle what a text log leaves ambiguous."""

import re
from datetime import UTC, datetime, tzinfo
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, PositiveInt

from streamuncertain.errors import InputError
from streamuncertain.settings import Duration, Settings, TimeZone

Column = PositiveInt | str
"""A column's heading, or its number counted from 1."""


def _check_format(layout: str) -> str:
    try:
        written = datetime(2026, 3, 14, tzinfo=UTC).strftime(layout)
        datetime.strptime(written if written != layout else "", layout)
    except (ValueError, re.error):
        raise InputError("is not a strptime format.", 'For example: "%d.%m.%Y %H:%M"') from None
    return layout


class TableOptions(Settings):
    """How to read a log. None is needed unless a message asks for it."""

    separator: str | None = Field(
        None, min_length=1, max_length=1, description="The character between columns."
    )
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal mark, where `1,234` could be read either way."
    )
    time_column: Column | list[Column] | None = Field(
        None,
        description="The heading, or number from 1, of a log's time column; or a list, such as "
        "the date's and the time's.",
    )
    time_format: Annotated[str, AfterValidator(_check_format)] | None = Field(
        None,
        description="How a log's times are written, as for Python's `strptime`: `%y.%m.%d %H:%M`. "
        "A date's column and a time's are joined by a space.",
    )
    date_order: Literal["day_first", "month_first", "year_first"] | None = Field(
        None, description="How to read a log's `01/02/26`, if no other date in it shows."
    )
    time_zone: TimeZone | None = Field(
        None,
        description="The zone, such as `Europe/Oslo`, of a log's times that state none. "
        "By default UTC.",
    )
    time_unit: Literal["us", "ms", "s", "min", "h", "spreadsheet"] | None = Field(
        None, description="What a log's times count, if they are plain numbers but not Unix times."
    )
    interval: Duration | None = Field(
        None, gt=0, description="The time between records in a log that has no times."
    )

    @property
    def zone(self) -> tzinfo:
        return ZoneInfo(self.time_zone) if self.time_zone else UTC
