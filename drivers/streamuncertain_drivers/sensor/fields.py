"""One measured quantity: its unit, its errors, and the codes that mean "no reading"."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Self, TypeVar, cast

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator

from streamuncertain import units
from streamuncertain.core import certain
from streamuncertain.core.arrays import Floats
from streamuncertain.errors import InputError
from streamuncertain.models.sensor import DataSheet
from streamuncertain.pipeline.batch import Records
from streamuncertain.pipeline.driver import ErrorModel
from streamuncertain.pipeline.values import Category, Kind, Label, Number, Value
from streamuncertain.settings import AnyQuantity, AnyUnit, Name, SettingError, Settings

Printed = TypeVar("Printed", float, Floats)

_Words = list[str | bool | int] | dict[str, str | bool | int] | None
_SWITCH = (("false", "off", "no", "0"), ("true", "on", "yes", "1"))
_ABSOLUTE_ZERO = -273.15
_ERRORS = ("noise", "drift", "accuracy", "resolution")


def _as_list(codes: Any) -> Any:
    return codes if isinstance(codes, list | tuple) else [codes]


def _without_percent_sign(share: Any) -> Any:
    return share.strip("±% ") if isinstance(share, str) else share


def _as_words(given: Any) -> Any:
    """YAML has read `true` and `1` as other things than words."""
    if given is None:
        return None
    if not (given and isinstance(given, list | dict)):
        raise InputError("must list the field's values.", "For example: values: [open, closed]")
    pairs = given.items() if isinstance(given, dict) else zip(given, given, strict=True)
    return {_spelt(word): _spelt(label) for word, label in pairs}


def _spelt(word: object) -> str:
    return str(word).lower() if isinstance(word, bool) else str(word)


class SensorField(Settings):
    """A quantity that a device measures, with its errors as the data sheet gives them.

    With no error stated a reading is taken as exact, and a rule on it is a plain threshold.
    """

    unit: AnyUnit = Field(
        units.si_unit(units.NUMBER), description="The unit in which the device reports it."
    )
    key: str | None = Field(
        None, description="What the device calls it, if not the field's name. `a.b` looks in `a`."
    )
    column: PositiveInt | None = Field(
        None, description="Its place in a delimited line, from 1. By default, the fields' order."
    )
    noise: AnyQuantity | None = Field(
        None, description="The standard deviation of repeated readings; `calibrate` measures it."
    )
    drift: AnyQuantity | None = Field(
        None, description="The standard deviation of slow wander, which a window does not remove."
    )
    accuracy: AnyQuantity | None = Field(
        None,
        description="The data sheet's ±, taken to hold for 95% of devices. It is a bias shared by "
        "all of a device's readings, so averaging does not remove it.",
    )
    percent_of_reading: Annotated[float, BeforeValidator(_without_percent_sign)] = Field(
        0, ge=0, le=100, description="Adds to `accuracy`: `2 %` for ±(accuracy + 2% of reading)."
    )
    resolution: AnyQuantity | None = Field(None, description="The step between possible readings.")
    ignore: Annotated[list[float], BeforeValidator(_as_list)] = Field(
        [], description="Numbers that the device prints when it has no reading, such as `-127`."
    )

    scale: float = Field(
        1, description="Multiplies the device's number to give `unit`: `0.1` if it sends tenths."
    )
    offset: AnyQuantity | None = Field(
        None, description="Is added after `scale`, to correct a known bias or move the zero."
    )
    range: tuple[AnyQuantity, AnyQuantity] | None = Field(
        None,
        description="The lowest and highest that the device can measure, such as "
        "`[-55 degC, 125 degC]`. A reading outside them is missing data.",
    )
    values: Annotated[
        dict[str, str] | None, BeforeValidator(_as_words, json_schema_input_type=_Words)
    ] = Field(
        None,
        description="For a field of text, its possible values, such as `[open, closed]`; or what "
        "to call each word that the device sends, such as `{true: closed, false: open}`.",
    )

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        for name in sorted(self.model_fields_set - {"values", "key", "column"}):
            if self.values:
                raise SettingError("has no meaning for a field with `values`.", "Remove it.", name)
        if not self.scale:
            raise SettingError("cannot be 0.", "For a device that sends tenths: 0.1", "scale")
        if self.range and not self.range[0].level < self.range[1].level:
            raise SettingError("must have the lower limit first.", "", "range")
        return self

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        sizes = [(name, getattr(self, name)) for name in (*_ERRORS, "offset")]
        for name, size in [*sizes, *(("range", limit) for limit in self.range or ())]:
            if size is None:
                continue
            if size.number < 0 and name in _ERRORS:
                raise SettingError(f"is {size}, but cannot be negative.", "Drop the sign.", name)
            if size.unit.symbol and not self.unit.symbol:
                cause = f"is {size}, but the field has no unit."
                raise SettingError(cause, f"Add the device's, as in unit: {size.unit.symbol}", name)
            if self.unit.symbol and not size.unit.symbol:
                remedy = f"For example: {size} {self.unit.symbol}"
                raise SettingError(f"{size} needs a unit.", remedy, name)
            if size.unit.dimension != self.unit.dimension:
                cause = f"is {size}, but the field is {self.unit.dimension}."
                remedy = f"Give it in {self.unit.symbol}"
                if size.unit.symbol == "%" and name in _ERRORS:
                    remedy += f", or write percent_of_reading: {size}"
                raise SettingError(cause, remedy, name)
        return self

    @cached_property
    def sheet(self) -> DataSheet:
        sizes = {name: size.difference for name in _ERRORS if (size := getattr(self, name))}
        share = self.percent_of_reading / 100
        return DataSheet(**sizes, share_of_reading=share, zero=self.unit.offset)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.values or {}).values()))

    @cached_property
    def words(self) -> dict[str, float]:
        """The number for each word, in lower case: its place in `labels`, or a switch's 0 or 1."""
        if not self.values:
            switch = {word: float(n) for n, words in enumerate(_SWITCH) for word in words}
            return {} if self.unit.symbol else switch
        given = {word.lower(): float(self.labels.index(name)) for word, name in self.values.items()}
        alike = {w: given[k] for words in _SWITCH for k in words if k in given for w in words}
        return alike | given

    def can_convert(self, stated: units.Unit | None) -> bool:
        return bool(stated and self.unit.symbol and stated.dimension == self.unit.dimension)

    def converted(self, printed: Printed, stated: units.Unit | None) -> Printed:
        """From a unit that the device stated to the field's own. Invalid codes stay as they are."""
        own = self.unit
        if not (stated and self.can_convert(stated)) or stated == own:
            return printed
        value = (printed * stated.scale + (stated.offset - own.offset) / self.scale) / own.scale
        return cast(Printed, np.where(np.isin(printed, self.ignore), printed, value)[()])

    def to_si(self, printed: Floats) -> Floats:
        """From the device's numbers. Invalid codes and impossible values become NaN."""
        usable = np.abs(printed) < 1e100  # Nothing measures more, and squares stay finite.
        for code in self.ignore:
            usable &= np.abs(printed - code) > 1e-9
        values = np.where(usable, printed, np.nan) * self.scale * self.unit.scale + self.unit.offset
        values += self.offset.difference if self.offset else 0
        if self.unit.dimension == units.TEMPERATURE:
            values[values < _ABSOLUTE_ZERO] = np.nan
        if self.range:
            low, high = (limit.level for limit in self.range)
            values[np.abs(values - np.clip(values, low, high)) > 1e-9 * (high - low)] = np.nan
        return values

    def describe(self) -> str:
        parts = [f"{name} {size}" for name in _ERRORS if (size := getattr(self, name))]
        if self.percent_of_reading:
            parts.append(f"{self.percent_of_reading:g}% of reading")
        return ", ".join(parts) or "no error stated, so taken as exact"


def _check_columns(fields: dict[str, SensorField]) -> dict[str, SensorField]:
    unplaced = [name for name, field in fields.items() if field.column is None]
    if 0 < len(unplaced) < len(fields):
        raise SettingError("needs a column, as the other fields have.", "", unplaced[0])
    return fields


Fields = Annotated[dict[Name, SensorField], AfterValidator(_check_columns)]


def field_kinds(fields: Mapping[str, SensorField]) -> dict[str, Kind]:
    return {
        name: Label(field.labels)
        if field.values
        else Number(field.unit, model=field.describe(), sheet=field.sheet)
        for name, field in fields.items()
    }


def field_estimator(source: str, fields: Mapping[str, SensorField]) -> ErrorModel:
    """Estimates each field from the column of its name, in SI."""

    def estimate_one(name: str, records: Records, column: Floats) -> Value:
        if (field := fields[name]).values:
            return Category(certain(column), field.labels)
        leaf = f"{source}.{name}"
        return field.sheet.estimate(column, records.key(leaf), records.device_key(leaf))

    def estimate(records: Records, columns: Mapping[str, Floats]) -> dict[str, Value]:
        blank = np.full(len(records), np.nan)
        return {name: estimate_one(name, records, columns.get(name, blank)) for name in fields}

    return estimate
