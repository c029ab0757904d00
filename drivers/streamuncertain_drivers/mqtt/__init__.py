"""The `mqtt` driver: JSON readings and OwnTracks positions, from one device or thousands."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Self

from pydantic import Field, field_validator, model_validator

from streamuncertain.core.arrays import Floats
from streamuncertain.errors import InputError
from streamuncertain.pipeline.batch import Records
from streamuncertain.pipeline.driver import FIX_COLUMNS, ErrorModel, Inlet, Log, Readings
from streamuncertain.pipeline.file_transport import decode_file
from streamuncertain.pipeline.position_source import PositionSource
from streamuncertain.pipeline.values import POSITION_KINDS, Kinds, Value
from streamuncertain.settings import SettingError
from streamuncertain.transports.mqtt import Broker
from streamuncertain.units import parse_unit
from streamuncertain_drivers.mqtt.decoder import LONGEST_MESSAGE, MqttDecoder
from streamuncertain_drivers.mqtt.logs import SAVE_WITH, is_message_log, read_messages
from streamuncertain_drivers.mqtt.payloads import Payloads
from streamuncertain_drivers.nmea.decoder import NmeaDecoder
from streamuncertain_drivers.sensor.fields import Fields, field_estimator, field_kinds
from streamuncertain_drivers.sensor.logs import read_readings
from streamuncertain_drivers.sensor.settings import LineField, LineFormat
from streamuncertain_drivers.tables.options import TableOptions
from streamuncertain_drivers.tracks import TrackOptions, is_track, read_track

_DEVICE_HEADINGS = ("device", "device id", "device name", "topic")
_TOPIC = re.compile(r"(?:(?:\+|[^/+#\0]*)/)*(?:[+#]|[^/+#\0]*)")


class Mqtt(PositionSource, Broker, TrackOptions):
    """Messages from an MQTT broker: positions as OwnTracks sends them, or JSON readings."""

    topic: str = Field(
        min_length=1,
        max_length=1000,
        description="What to subscribe to, such as `owntracks/+/+`. What `+` and `#` match names "
        "the device, and each device has its own state and alerts.",
    )
    fields: Fields = Field(
        {}, description="The readings in each message, by name. Without any, it gives positions."
    )
    position: bool = Field(
        False, description="Whether messages that have `fields` also hold `lat` and `lon`."
    )
    device_key: str | None = Field(
        None, description="The key that names the device, if the topic does not."
    )
    time_key: str | None = Field(
        None,
        description="The key of a reading's own time: Unix seconds or milliseconds, or ISO 8601. "
        "By default OwnTracks' `tst`, or else the time of arrival.",
    )
    most_devices: int = Field(
        10_000, ge=1, description="Further names are refused, so that a flood cannot fill memory."
    )

    @field_validator("topic")
    @classmethod
    def _check_topic(cls, topic: str) -> str:
        if not _TOPIC.fullmatch(topic):
            remedy = "`+` stands for one whole level, and `#` for the rest: sensors/+/state"
            raise InputError("is not a topic pattern.", remedy)
        return topic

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

    @property
    def many_devices(self) -> bool:
        return self._payloads().many_devices

    def variables(self) -> Kinds:
        return {**(super().variables() if self.has_position else {}), **field_kinds(self.fields)}

    def prepare(self) -> None:
        self._client()

    async def listen(self, inlet: Inlet) -> None:
        async with self.connect() as session:
            await session.subscribe(self.topic)
            await inlet.connected(f"{self.topic} on {self.where}")
            while True:
                for message in await session.receive():
                    session.acknowledge([message.packet_id])
                    # A retained message may be years old, and would pass for a sign of life.
                    if not message.retained:
                        # Enough of one that is too long to refuse it, and not to swell a recording.
                        await inlet.send(message.payload[: LONGEST_MESSAGE + 1], message.topic)

    def decoder(self) -> MqttDecoder:
        to_si = {name: field.to_si for name, field in self.fields.items()}
        return MqttDecoder(self._payloads(), to_si, self.most_devices)

    def read_log(self, log: Log) -> Iterator[Readings]:
        if is_message_log(log):
            yield from read_messages(log, self.decoder(), self.zone)
            return
        name, devices = log.path.name.partition(".")[0], set[str]()
        for readings in self._read_saved_otherwise(log):
            if self.many_devices and not readings.device:
                readings = replace(readings, device=[name] * len(readings))
            devices.update(readings.device or ())
            if len(devices) > self.most_devices:
                cause = f"names over {self.most_devices:,} devices, which is the limit."
                remedy = "Name the column of devices in `device_key`, or raise `most_devices`."
                raise InputError(cause, remedy, log.path)
            yield readings

    def estimator(self, name: str) -> ErrorModel:
        estimate_fields = field_estimator(name, self.fields)
        if not self.has_position:
            return estimate_fields
        estimate_fix = super().estimator(name)

        def estimate(records: Records, columns: Mapping[str, Floats]) -> Mapping[str, Value]:
            return {**estimate_fix(records, columns), **estimate_fields(records, columns)}

        return estimate

    def _read_saved_otherwise(self, log: Log) -> Iterator[Readings]:
        headings = [*filter(None, [self.device_key]), *_DEVICE_HEADINGS] * self.many_devices
        if self.has_position and is_track(log):
            return read_track(log, self, headings)
        if self.has_position:
            return decode_file(log, NmeaDecoder())
        if {".csv", ".tsv"}.isdisjoint(suffix.lower() for suffix in log.path.suffixes):
            remedy = f"Replay a recording or a .csv file, or save messages with: {SAVE_WITH}"
            raise InputError("is not a log of MQTT messages.", remedy, log.path)
        fields = {name: LineField.model_construct(**dict(f)) for name, f in self.fields.items()}
        options = {name: getattr(self, name) for name in TableOptions.model_fields}
        return read_readings(log, LineFormat.model_construct(fields=fields, **options), headings)

    def _payloads(self) -> Payloads:
        return Payloads(
            self.topic,
            [field.key or name for name, field in self.fields.items()],
            self.has_position,
            self.device_key,
            self.time_key,
            self.zone,
            parse_unit(self.speed_unit or "m/s").scale,
        )
