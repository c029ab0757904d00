"""What every source of messages has in common, however they reach it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from streamuncertain.core.arrays import Floats
from streamuncertain.pipeline.batch import Records
from streamuncertain.pipeline.driver import Decoder, ErrorModel, Log, Readings
from streamuncertain.pipeline.position_source import PositionSource
from streamuncertain.pipeline.values import Kinds, Value
from streamuncertain_drivers.messages.settings import MessageFormat
from streamuncertain_drivers.nmea.decoder import NmeaDecoder
from streamuncertain_drivers.sensor.fields import field_estimator, field_kinds
from streamuncertain_drivers.table_logs import TableDecoder, track_decoder

_DEVICE_HEADINGS = ("device", "device id", "device name", "topic")


class MessageSource(PositionSource, MessageFormat):
    """A source of positions, fields or both. A subclass brings `listen` and `decoder`."""

    def variables(self) -> Kinds:
        return {**(super().variables() if self.has_position else {}), **field_kinds(self.fields)}

    def estimator(self, name: str) -> ErrorModel:
        estimate_fields = field_estimator(name, self.fields)
        if not self.has_position:
            return estimate_fields
        estimate_fix = super().estimator(name)

        def estimate(records: Records, columns: Mapping[str, Floats]) -> Mapping[str, Value]:
            return {**estimate_fix(records, columns), **estimate_fields(records, columns)}

        return estimate

    def table_decoder(self, log: Log) -> Decoder | None:
        """A decoder for a log that was saved as a table, GPX or NMEA, if it can be one."""
        headings = [*filter(None, [self.device_key]), *_DEVICE_HEADINGS] * self.many_devices
        if self.has_position:
            return track_decoder(log, self, self.fields, headings) or NmeaDecoder()
        if {".csv", ".tsv"}.isdisjoint(suffix.lower() for suffix in log.path.suffixes):
            return None
        return TableDecoder(log, self, self.fields, device_headings=headings)

    def read_log(self, log: Log) -> Iterator[Readings]:
        """A log that names no device is that of one, which takes the file's name."""
        for readings in super().read_log(log):
            if self.many_devices and not readings.device:
                readings = replace(
                    readings, device=[log.path.name.partition(".")[0]] * len(readings)
                )
            yield readings
