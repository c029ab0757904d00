"""One measured quantity: its unit, its errors, and the codes that mean "no reading"."""

from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator

from streamuncertain import units
from streamuncertain.core.arrays import Floats
from streamuncertain.models.sensor import DataSheet
from streamuncertain.pipeline.batch import Records
from streamuncertain.pipeline.driver import ErrorModel
from streamuncertain.pipeline.values import Number, Value
from streamuncertain.settings import AnyQuantity, AnyUnit, Name, SettingError, Settings

Printed = TypeVar("Printed", float, Floats)

_ERRORS = ("noise", "drift", "accuracy", "resolution")


def _as_list(codes: Any) -> Any:
    return codes if isinstance(codes, list | tuple) else [codes]


def _without_percent_sign(share: Any) -> Any:
    return share.strip("±% ") if isinstance(share, str) else share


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

    @model_validator(mode="after")
    def _check_errors(self) -> Self:
        for name in _ERRORS:
            size: units.Quantity | None = getattr(self, name)
            if size is None:
                continue
            if size.number < 0:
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
                if size.unit.symbol == "%":
                    remedy += f", or write percent_of_reading: {size}"
                raise SettingError(cause, remedy, name)
        return self

    @cached_property
    def sheet(self) -> DataSheet:
        sizes = {name: size.difference for name in _ERRORS if (size := getattr(self, name))}
        share = self.percent_of_reading / 100
        return DataSheet(**sizes, share_of_reading=share, zero=self.unit.offset)

    def converted(self, printed: Printed, stated: units.Unit) -> Printed:
        """From a unit that the device stated to the field's own."""
        if not self.unit.symbol or stated.dimension != self.unit.dimension or stated == self.unit:
            return printed
        return (printed * stated.scale + stated.offset - self.unit.offset) / self.unit.scale

    def to_si(self, printed: Floats) -> Floats:
        """From numbers in the device's unit. Invalid codes become NaN."""
        missing = ~(np.abs(printed) < 1e100)  # Nothing measures more, and squares stay finite.
        for code in self.ignore:
            missing |= printed == code
        return np.where(missing, np.nan, printed) * self.unit.scale + self.unit.offset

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


def field_kinds(fields: Mapping[str, SensorField]) -> dict[str, Number]:
    return {
        name: Number(field.unit, model=field.describe(), sheet=field.sheet)
        for name, field in fields.items()
    }


def field_estimator(source: str, fields: Mapping[str, SensorField]) -> ErrorModel:
    """Estimates each field from the column of its name, in SI."""

    def estimate(records: Records, columns: Mapping[str, Floats]) -> dict[str, Value]:
        return {
            name: field.sheet.estimate(
                columns[name] if name in columns else np.full(len(records), np.nan),
                records.key(f"{source}.{name}"),
                records.device_key(f"{source}.{name}"),
            )
            for name, field in fields.items()
        }

    return estimate
