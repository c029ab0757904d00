"""Readings from a sensor's bytes, live or in a log."""

import logging
import re

import numpy as np

from streamuncertain.core.arrays import Floats
from streamuncertain.pipeline.driver import Readings
from streamuncertain_drivers.lines import LineDecoder
from streamuncertain_drivers.records import as_readings
from streamuncertain_drivers.sensor.lines import ColumnParser, LabelParser, Parsed
from streamuncertain_drivers.sensor.settings import LineFormat
from streamuncertain_drivers.sensor.values import FieldReader, parse_json
from streamuncertain_drivers.tables.dates import TimeReader

_NOT_UNDERSTOOD = "line not understood"
_GREETING_LINES = 8
"""A sketch may print a few lines as it starts. More, with no reading, is a mistake to tell of."""
_LABELLED_IN_A_ROW = 3
"""After so many labelled lines, a bare number is the end of a damaged one."""
_LONGEST_PAUSE_IN_A_LINE_S = 1.0
"""What begins later than this after connecting is a whole line, and may be a door's only one."""

log = logging.getLogger("streamuncertain")


class SensorDecoder(LineDecoder):
    """Makes one record of lines that each bring other fields, as many sketches print them.

    Live, a record takes the time at which it arrived. A log's times are read by `clock`.
    With `datagrams`, each piece that is fed is whole, and needs no line end.
    """

    longest_line = 4096

    def __init__(
        self,
        layout: LineFormat,
        datagrams: bool = False,
        is_polled: bool = False,
        clock: TimeReader | None = None,
    ) -> None:
        super().__init__()
        self._layout, self._datagrams, self._clock = layout, datagrams, clock
        self._may_open_in_mid_line = not (datagrams or is_polled)
        self._reader = FieldReader(layout.fields, layout.decimal, self.rejected)
        self._labels = LabelParser(layout, self._reader)
        self._columns = ColumnParser(layout, self._reader)
        self._in_mid_line = self._has_understood = self._has_warned = False
        self._is_timed: bool | None = None
        self._labelled_in_a_row = 0
        self._waiting: Parsed | None = None
        self._records: list[Parsed] = []
        self._arrivals_s: list[float] = []

    def connected(self) -> None:
        super().connected()
        self._in_mid_line, self._waiting = self._may_open_in_mid_line, None

    def feed(self, data: bytes, arrival_s: float, topic: str = "") -> None:
        if not self._tail and arrival_s - self.connected_s > _LONGEST_PAUSE_IN_A_LINE_S:
            self._in_mid_line = False
        super().feed(data + b"\n" * self._datagrams, arrival_s)

    def read_lines(self, lines: list[str], arrival_s: float) -> None:
        for line in (line.strip("\0\x02 ") for line in lines):
            may_be_cut, self._in_mid_line = self._in_mid_line and not _is_json_object(line), False
            if may_be_cut:  # `21.44` would have read as `1.44`, but a header may be whole.
                self._columns.note(line)
            elif line and (parsed := self._parse(line)):
                self._add(parsed, arrival_s)
            elif line:
                self._columns.note(line)
                self._count_unknown(line)

    def pause(self, arrival_s: float) -> None:
        if self._waiting:
            self._records.append(self._waiting)
            self._arrivals_s.append(arrival_s)
        self._waiting = None

    def take(self) -> Readings | None:
        if not self._records:
            return None
        records, arrival_s = self._records, np.array(self._arrivals_s)
        self._records, self._arrivals_s = [], []
        columns = self._reader.columns([record.values for record in records])
        time_s = self._times_in_log(self._clock, records) if self._clock else arrival_s
        return as_readings(time_s, arrival_s, columns, self.rejected)

    def why_nothing(self) -> tuple[str, str]:
        if refusal := self._reader.refusal:
            return refusal.cause.rstrip("."), refusal.remedy
        if self._has_understood:
            remedy = "Check each field's key, column and ignore, or give the source a pattern."
            return "has no reading", remedy
        if self._layout.pattern is not None:
            return "has no line that matches the pattern", "Check the source's pattern."
        if refusal := self._columns.refusal:
            return refusal.cause.rstrip("."), refusal.remedy
        if labels := list(self._labels.labels_seen):
            seen, names = ", ".join(map(repr, labels)), self._layout.fields
            likely = max(labels, key=lambda label: any(n.lower() in label.lower() for n in names))
            remedy = (
                f"Give the source a pattern, or each field its own label, as in key: {likely!r}"
            )
            return f"has {seen}, but none of the fields", remedy
        return "has no reading", "Give each field its column, or the source a pattern."

    def _times_in_log(self, clock: TimeReader, records: list[Parsed]) -> Floats:
        stamps = [record.time for record in records]
        if self._is_timed is None:
            self._is_timed = 2 * sum(map(bool, stamps[:100])) > len(stamps[:100])
        return clock.read(stamps) if self._is_timed else clock.count_off(len(stamps))

    def _parse(self, line: str) -> Parsed | None:
        is_labelled = self._layout.pattern or self._labelled_in_a_row >= _LABELLED_IN_A_ROW
        if parsed := None if is_labelled else self._columns.parse(line):
            self._labelled_in_a_row = 0
        elif parsed := self._labels.parse(line):
            self._labelled_in_a_row += 1
        return parsed

    def _add(self, line: Parsed, arrival_s: float) -> None:
        self._has_understood = True
        if self._waiting and self._waiting.values.keys() & line.values:
            self.pause(arrival_s)
        if waiting := self._waiting:
            line = Parsed(waiting.values | line.values, line.time or waiting.time)
        self._waiting = line
        if len(line.values) == len(self._layout.fields):
            self.pause(arrival_s)

    def _count_unknown(self, line: str) -> None:
        self.rejected[_NOT_UNDERSTOOD] += 1
        is_due = not self._has_understood and self.rejected[_NOT_UNDERSTOOD] >= _GREETING_LINES
        if is_due and not (self._has_warned or self._clock) and re.search(r"[\d\ufffd]", line):
            self._has_warned = True
            remedy = "Check the source's baud." if "\ufffd" in line else self.why_nothing()[1]
            fields = ", ".join(self._layout.fields)
            log.warning("No %s yet, in lines such as %r.\n  %s", fields, line[:100], remedy)


def _is_json_object(line: str) -> bool:
    try:
        return isinstance(parse_json(line), dict)
    except (ValueError, RecursionError):
        return False
