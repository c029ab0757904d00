"""What every source of messages has in common, however they reach it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from streamuncertain.core.arrays import Floats
from streamuncertain.errors import InputError
from streamuncertain.pipeline.batch import Records
from streamuncertain.pipeline.driver import (
    FIX_COLUMNS,
    Decoder,
    ErrorModel,
    Log,
    ManyDevices,
    Readings,
)
from streamuncertain.pipeline.position_source import PositionSource
from streamuncertain.pipeline.values import POSITION_KINDS, Kinds, Value
from streamuncertain.settings import SettingError, composed
from streamuncertain_drivers.lines import ArrivalLog, first_lines
from streamuncertain_drivers.nmea.decoder import NmeaDecoder
from streamuncertain_drivers.position_logs import position_decoder
from streamuncertain_drivers.sensor.fields import Fields, field_estimator, field_kinds
from streamuncertain_drivers.table_logs import TableDecoder
from streamuncertain_drivers.tables.options import TableOptions
from streamuncertain_drivers.tracks.options import Role, TrackOptions

_DEVICE_HEADINGS = ("device", "device id", "device name", "topic")
# 2026-05-14T08:00:00Z * {"_type":"location",…} between tabs, from OwnTracks' Recorder
_RECORDED = re.compile(r"(?P<time>\d{4}-[\dTZ:-]+)\t[^\t]*\t(?P<data>\{.*)")
# 1777600800.25 tele/cold room/SENSOR {"temperature": -19.2}
_SAVED = re.compile(
    r"(?P<time>\d{10}[\d.]*|\d{4}-\d\d-\d\dT[\d:.+Z-]+) "
    r"(?P<topic>(?=\S*[A-Za-z/])[^{]+?) (?P<data>(?:\[ *)?\{.*|\S*) *"
)


@dataclass(frozen=True)
class _FixAndFields:
    """The error model of messages that hold a position. Only `fix` has any state."""

    fix: ErrorModel
    fields: ErrorModel

    def __call__(self, records: Records, columns: Mapping[str, Floats]) -> Mapping[str, Value]:
        return {**self.fix(records, columns), **self.fields(records, columns)}


class MessageSource(PositionSource, TrackOptions, ManyDevices):
    """A source of positions, fields or both. A subclass brings `listen` and `decoder`."""

    takes_messages: ClassVar[bool] = True
    settings_of_meaning: ClassVar[frozenset[str]] = PositionSource.settings_of_meaning.union(
        ["fields", "position", "keys", "time_key", "columns", *TableOptions.model_fields]
    )

    fields: Fields = Field(
        {}, description="The readings in each message, by name. Without any, it gives positions."
    )
    position: bool = Field(
        False, description="Whether messages that have `fields` also hold `lat` and `lon`."
    )
    keys: dict[Role, str | None] = Field(
        {},
        description="The paths of a position that is nested or has unusual names, such as "
        "`{lat: gps.y, lon: gps.x}`. Usual names are found by themselves, and `null` leaves a "
        "part unread.",
    )
    device_key: str | None = Field(
        None, description="The key that names the device, if the topic or the URL does not."
    )
    time_key: str | Literal[False] | None = Field(
        None,
        description="The key of a reading's own time: Unix time, ISO 8601 or `time_format`. "
        "By default `timestamp`, `time` or `tst`, or else the arrival. `false` takes the arrival.",
    )

    @model_validator(mode="after")
    def _check_field_names(self) -> Self:
        for name in self.fields:
            if self.position and name in (*POSITION_KINDS, *FIX_COLUMNS):
                raise SettingError(
                    "is part of the position.", "Rename or remove it.", "fields", name
                )
        return self

    @property
    def has_position(self) -> bool:
        return self.position or not self.fields

    def variables(self) -> Kinds:
        return {**(super().variables() if self.has_position else {}), **field_kinds(self.fields)}

    def estimator(self, name: str) -> ErrorModel:
        estimate_fields = field_estimator(name, self.fields)
        if not self.has_position:
            return estimate_fields
        return _FixAndFields(super().estimator(name), estimate_fields)

    def estimator_after(self, name: str, old: Self, model: ErrorModel) -> ErrorModel | None:
        is_same = self.has_position and self.settings_of("position") == old.settings_of("position")
        if is_same and isinstance(model, _FixAndFields):
            return replace(model, fields=field_estimator(name, self.fields))
        return None

    def log_decoder(self, log: Log) -> Decoder:
        lines = [line for line in first_lines(log)[:20] if "$G" not in line]
        if any(map(_RECORDED.fullmatch, lines)):  # It has no topics.
            from streamuncertain_drivers.messages.decoder import MessageDecoder

            return ArrivalLog(MessageDecoder(self), _RECORDED, self.zone, device_of_file(log.path))
        if any(map(_SAVED.fullmatch, lines)):
            return ArrivalLog(self.decoder(), _SAVED, self.zone)
        if decoder := self.table_decoder(log):
            return decoder
        remedy = "Replay a recording or a .csv file, or save messages with: mosquitto_sub -t TOPIC"
        raise InputError("is not a log of messages.", f"{remedy} -R -F '%U %t %p'")

    def table_decoder(self, log: Log) -> Decoder | None:
        """A decoder for a log that was saved as a table, GPX or NMEA, if it can be one."""
        headings = [*filter(None, [self.device_key]), *_DEVICE_HEADINGS] * self.many_devices
        if self.has_position:
            return position_decoder(log, NmeaDecoder(), self, self.fields, headings)
        if {".csv", ".tsv"}.isdisjoint(suffix.lower() for suffix in log.path.suffixes):
            return None
        return TableDecoder(log, self, self.fields, device_headings=headings)

    def read_log(self, log: Log) -> Iterator[Readings]:
        """A log that names no device is that of one, which takes the file's name."""
        for readings in super().read_log(log):
            if self.many_devices and not readings.device:
                name = composed(device_of_file(log.path))
                readings = replace(readings, device=[name] * len(readings))
            yield readings


def device_of_file(path: Path) -> str:
    """The file's name; but OwnTracks' Recorder keeps a file for each month, in user/device/."""
    if re.fullmatch(r"\d{4}-\d\d\.rec(\.gz)?", path.name):
        return "/".join(path.resolve().parts[-3:-1])
    return path.name.partition(".")[0]
