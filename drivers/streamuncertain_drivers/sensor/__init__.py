"""The `sensor` driver: serial instruments and Arduinos that print lines."""

from typing import ClassVar

from pydantic import Field

from streamuncertain.errors import InputError
from streamuncertain.pipeline.driver import Decoder, ErrorModel, Log
from streamuncertain.pipeline.values import Kinds
from streamuncertain.settings import Duration, Settings
from streamuncertain_drivers.lines import first_lines
from streamuncertain_drivers.links import Linked
from streamuncertain_drivers.sensor.decoder import SensorDecoder
from streamuncertain_drivers.sensor.fields import field_estimator, field_kinds
from streamuncertain_drivers.sensor.lines import LabelParser, is_row, split_prefix
from streamuncertain_drivers.sensor.settings import LineFormat
from streamuncertain_drivers.sensor.values import FieldReader
from streamuncertain_drivers.table_logs import TableDecoder
from streamuncertain_drivers.tables.dates import TimeReader


class Poll(Settings):
    """For an instrument that speaks only when asked."""

    send: str = Field(
        min_length=1,
        description="The request. CR LF is added unless it ends in a control character, as "
        r'`"R\r"` does.',
    )
    every: Duration = Field(1.0, ge=0.001, description="The time between requests.")


class Sensor(LineFormat, Linked):
    """An instrument that prints lines: a number, columns, `key=value`, JSON, or a pattern."""

    settings_of_meaning: ClassVar[frozenset[str]] = frozenset(LineFormat.model_fields)

    poll: Poll | None = Field(None, description="What to ask the device, and how often.")

    @property
    def usual_interval_s(self) -> float:
        return self.poll.every if self.poll else self.interval or super().usual_interval_s

    def request(self) -> tuple[bytes, float] | None:
        if self.poll is None:
            return None
        ending = "" if self.poll.send[-1] < " " else "\r\n"
        return (self.poll.send + ending).encode(), self.poll.every

    def variables(self) -> Kinds:
        return field_kinds(self.fields)

    def decoder(self) -> Decoder:
        datagrams = (self.port or "").startswith("udp://")
        return SensorDecoder(self, datagrams, is_polled=self.poll is not None)

    def log_decoder(self, log: Log) -> Decoder:
        """Lines are read one by one, as they are live, unless the log is one table throughout."""
        lines = first_lines(log)
        labels = LabelParser(self, reader := FieldReader(self.fields, self.decimal, None))
        labelled = sum(bool(labels.parse(line)) for line in lines)
        rows = sum(is_row(line, reader.words) and not split_prefix(line)[0] for line in lines)
        garbled = sum("\0" in line or "\ufffd" in line for line in lines)
        if 2 * garbled > len(lines) > 10 * (labelled + rows):
            remedy = "Save it as UTF-8. A device may have been recorded at the wrong baud rate."
            raise InputError("holds binary data, and no readings.", remedy)
        if self.pattern is None and rows > 2 * labelled:
            table = TableDecoder(log, self, self.fields)
            if table.times or table.devices or table.is_uniform():
                return table
        return SensorDecoder(self, clock=TimeReader(log, self))

    def estimator(self, name: str) -> ErrorModel:
        return field_estimator(name, self.fields)
