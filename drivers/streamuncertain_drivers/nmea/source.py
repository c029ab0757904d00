"""What every source of NMEA sentences has in common, however they reach it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field, StringConstraints, field_validator

from streamuncertain.core import certain
from streamuncertain.core.arrays import Floats
from streamuncertain.errors import did_you_mean
from streamuncertain.pipeline.batch import Records
from streamuncertain.pipeline.driver import Decoder, ErrorModel, Log
from streamuncertain.pipeline.position_source import PositionSource
from streamuncertain.pipeline.values import Kinds, Number, Value
from streamuncertain.settings import SettingError
from streamuncertain_drivers.nmea.decoder import NmeaDecoder
from streamuncertain_drivers.position_logs import position_decoder
from streamuncertain_drivers.sensor.fields import Fields, field_estimator, field_kinds
from streamuncertain_drivers.tracks.options import TrackOptions

_WIND_SPEED = {"unit": "kn", "noise": "0.3 kn", "accuracy": "0.5 kn", "percent_of_reading": 3}
DATA_SHEETS: dict[str, dict[str, object]] = {
    "depth": {"unit": "m", "noise": "0.05 m", "accuracy": "0.1 m", "percent_of_reading": 2},
    "wind_speed": _WIND_SPEED,
    "wind_angle": {"unit": "deg", "noise": "2 deg", "accuracy": "3 deg"},
    "true_wind_speed": _WIND_SPEED,
    "wind_direction": {"unit": "deg", "noise": "2 deg", "accuracy": "5 deg"},
    "heading": {"unit": "deg", "noise": "0.5 deg", "accuracy": "3 deg"},
    "water_temperature": {"unit": "degC", "noise": "0.05 degC", "accuracy": "0.5 degC"},
    "air_temperature": {"unit": "degC", "noise": "0.05 degC", "accuracy": "1 degC"},
    "air_pressure": {"unit": "hPa", "noise": "0.05 hPa", "accuracy": "1 hPa"},
    "humidity": {"unit": "%", "noise": "0.3 %", "accuracy": "4 %"},
    "heel": {"unit": "deg", "noise": "0.2 deg", "accuracy": "1 deg"},
    "pitch": {"unit": "deg", "noise": "0.2 deg", "accuracy": "1 deg"},
}
"""Round figures for leisure instruments."""


class NmeaSource(PositionSource, TrackOptions):
    """A GPS receiver, a boat's instruments, or both."""

    settings_of_meaning: ClassVar[frozenset[str]] = PositionSource.settings_of_meaning.union(
        ["gps", "talkers", "instruments", *TrackOptions.model_fields]
    )

    gps: bool = Field(
        True,
        description="Set to false for instruments without a receiver: then they alone keep the "
        "source from going stale, and it has no `position`, `speed` or `course`.",
    )
    talkers: list[
        Annotated[str, StringConstraints(pattern="^[A-Za-z][A-Za-z0-9]$", to_upper=True)]
    ] = Field(
        [],
        description="Where several receivers share the line, whose fixes to use, by the two "
        "letters after the `$`: `[GP]`. By default one is used until it falls silent or sticks.",
    )
    instruments: Fields = Field(
        {},
        validate_default=True,
        description=f"Errors from the data sheets of your own {', '.join(DATA_SHEETS)}, in place "
        "of typical ones: `{depth: {accuracy: 0.3 m}}`. `unit` is the one that messages use.",
    )

    @field_validator("instruments", mode="before")
    @classmethod
    def _fill_in_data_sheets(cls, stated: Any) -> Any:
        if not isinstance(stated, dict):
            return stated
        sheets: dict[str, object] = dict(DATA_SHEETS)
        for name, errors in stated.items():
            if name not in DATA_SHEETS:
                raise SettingError("is not an instrument.", did_you_mean(name, DATA_SHEETS), name)
            sheets[name] = DATA_SHEETS[name] | errors if isinstance(errors, dict) else errors
            for key in ("key", "column", "ignore", "scale", "offset", "range", "values"):
                if isinstance(errors, dict) and key in errors:
                    raise SettingError("has no meaning for NMEA.", "Remove it.", name, key)
        return sheets

    def variables(self) -> Kinds:
        kinds = field_kinds(self.instruments)
        instruments = {
            name: replace(kind, is_optional=True)
            for name, kind in kinds.items()
            if isinstance(kind, Number)
        }
        return {**(super().variables() if self.gps else {}), **instruments}

    def decoder(self) -> NmeaDecoder:
        return NmeaDecoder(self.gps, self.talkers)

    def log_decoder(self, log: Log) -> Decoder:
        return position_decoder(log, self.decoder(), self, {})

    def estimator(self, name: str) -> ErrorModel:
        estimate_fix = super().estimator(name) if self.gps else None
        estimate_instruments = field_estimator(name, self.instruments)

        def estimate(records: Records, columns: Mapping[str, Floats]) -> Mapping[str, Value]:
            values = dict(estimate_fix(records, columns)) if estimate_fix else {}
            if columns.keys().isdisjoint(DATA_SHEETS):
                return values | dict.fromkeys(DATA_SHEETS, certain(np.full(len(records), np.nan)))
            return {**values, **estimate_instruments(records, columns)}

        return estimate
