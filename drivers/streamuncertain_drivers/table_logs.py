"""Fixes and readings from a table that an app, a logger or a spreadsheet saved."""

import csv
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import filterfalse
from typing import Any

import numpy as np

from streamuncertain.errors import InputError
from streamuncertain.pipeline.driver import Decoder, Log, Readings
from streamuncertain_drivers.lines import LineDecoder, first_lines, line_with
from streamuncertain_drivers.records import as_readings
from streamuncertain_drivers.sensor.fields import Fields
from streamuncertain_drivers.sensor.labels import find_field_columns, names_a_field
from streamuncertain_drivers.sensor.values import FieldReader
from streamuncertain_drivers.tables.dates import TimeReader
from streamuncertain_drivers.tables.device_column import find_device_column
from streamuncertain_drivers.tables.numbers import is_reading
from streamuncertain_drivers.tables.options import TableOptions
from streamuncertain_drivers.tables.table import Table, plain_name
from streamuncertain_drivers.tables.time_columns import (
    find_time_columns,
    is_time_heading,
    read_times,
    time_unit_in,
)
from streamuncertain_drivers.tracks import fixes
from streamuncertain_drivers.tracks.columns import FixColumns
from streamuncertain_drivers.tracks.options import TrackOptions

_SENTENCE = re.compile(rb"[$!][A-Z]{4,6},")  # $GPRMC,
_XML = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:\?xml|!|(?:\w+:)?gpx)")  # <?xml
# Latitude, or 47.6123,-122.3456
_COORDINATES = re.compile(rb'(?i)\blat(?:itude)?\b|\d[.,]\d{3}"?[,;\t| ]+"?-?\d{1,3}[.,]\d{3}')


def track_decoder(
    log: Log, options: TrackOptions, fields: Fields, device_headings: Sequence[str] = ()
) -> Decoder | None:
    """A decoder for the log if it is GPX or a table, and not a receiver's own output."""
    if _XML.match(head := log.head()):
        from streamuncertain_drivers.tracks.gpx import GpxDecoder

        return GpxDecoder(log, options)
    is_named_so = {".csv", ".tsv", ".gpx"} & {suffix.lower() for suffix in log.path.suffixes}
    if _SENTENCE.search(head) or not (is_named_so or _COORDINATES.search(head)):
        return None
    return TableDecoder(log, options, fields, options, device_headings)


class TableDecoder(LineDecoder):
    """Reads each row's time, device, `fields` and, if `track` is given, fix.

    A source of one device gives no `device_headings`, and a table that mixes several is refused.
    """

    def __init__(
        self,
        log: Log,
        options: TableOptions,
        fields: Fields,
        track: TrackOptions | None = None,
        device_headings: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self._log, self._fields, self._track = log, fields, track
        self._table = table = Table(first_lines(log), options, self._is_heading(options))
        self.times, self.devices = (
            find_time_columns(table),
            find_device_column(table, device_headings),
        )
        unit = time_unit_in(table.headings[self.times[0]]) if self.times else None
        self._clock = TimeReader(log, options, unit)
        self._used = [*self.times, *self.devices]
        self._fix_columns = FixColumns(table, track, self._used) if track else None
        self._used += self._fix_columns.used if self._fix_columns else []
        self._field_columns = find_field_columns(table, fields, self._used) if fields else {}
        self._used += [column.at for column in self._field_columns.values()]
        self._reader = FieldReader(fields, options.decimal, self.rejected)
        self._decimals = {n: table.decimal(c.at) for n, c in self._field_columns.items()}
        self._has_many, self._names_seen = bool(device_headings), set[str]()
        self._lines: list[str] = []
        self._has_ended = False

    def read_lines(self, lines: list[str], arrival_s: float) -> None:
        self._lines += filterfalse(self._table.preamble.__contains__, lines)

    def pause(self, arrival_s: float) -> None:
        self._has_ended = True

    def take(self) -> Readings | None:
        cells = self._table.cells(self._take_rows(), self._used, self.rejected)
        if not (count := len(cells[self._used[0]])):
            return None
        columns = {
            name: self._reader.column(name, cells[index], unit, self._decimals[name])
            for name, (index, unit) in self._field_columns.items()
        }
        parts = self._fix_columns.read(cells, self.rejected) if self._fix_columns else {}
        columns |= fixes.read_fixes(parts, count) if parts else {}
        if self.times:
            time_s = read_times(self.times, cells, self._clock)
        else:  # A failed reading takes its turn, but a line of text does not.
            takes_turn = [any(map(is_reading, row)) for row in zip(*cells.values(), strict=True)]
            time_s = np.full(count, np.nan)
            time_s[takes_turn] = self._clock.count_off(sum(takes_turn))
        names = list(map(str.strip, cells[self.devices[0]])) if self.devices else None
        readings = as_readings(time_s, np.full(count, np.nan), columns, self.rejected, names)
        if readings and self._track:
            fixes.check_speed_unit(readings, parts, self._track)
        return self._of_one_device(readings) if readings and not self._has_many else readings

    def why_nothing(self) -> tuple[str, str]:
        if self._track:
            return "has no fix", "A fix needs a time, and a latitude and longitude in degrees."
        return "has no reading", "Check each field's key, column and ignore."

    def _is_heading(self, options: TableOptions) -> Callable[[str], bool]:
        given = self._track.columns.values() if self._track else ()
        named = {plain_name(column) for column in given if isinstance(column, str)}
        return lambda cell: (
            is_time_heading(cell, options)
            or names_a_field(cell, self._fields)
            or bool(self._track and (fixes.role_of(cell) or plain_name(cell) in named))
        )

    def _take_rows(self) -> list[list[str]]:
        """A quoted cell may run over several lines, so the last row may have to wait."""
        lines, self._lines = self._lines, []
        rows, row_ended = [], 0
        reader: Any = self._table.rows(lines, strict=True)
        try:
            for row in reader:
                rows.append(row)
                row_ended = reader.line_num
        except csv.Error as error:
            if self._has_ended or reader.line_num < len(lines):
                cause, remedy = "a quote in this row is not closed properly.", "Mend the row."
                raise InputError(
                    cause, remedy, line=line_with(lines[row_ended], self._log)
                ) from error
            self._lines = lines[row_ended:]
        return rows

    def _of_one_device(self, readings: Readings) -> Readings:
        self._names_seen.update(filter(None, readings.device or ()))
        if len(self._names_seen) > 1:
            cause = "mixes the rows of several devices, such as {!r} and {!r}."
            remedy = "Save a file for each, or give it to an `mqtt` source with + in `topic`."
            raise InputError(cause.format(*sorted(self._names_seen)), remedy)
        return replace(readings, device=None)
