"""Fixes and readings from a table that an app, a logger or a spreadsheet saved."""

import csv
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import filterfalse, groupby, islice
from typing import Any

import numpy as np

from streamuncertain.core.arrays import Bools, Floats
from streamuncertain.errors import InputError
from streamuncertain.pipeline.driver import Log, Readings
from streamuncertain_drivers.lines import LineDecoder, first_lines, line_with, look_through
from streamuncertain_drivers.records import as_readings
from streamuncertain_drivers.sensor.fields import Fields
from streamuncertain_drivers.sensor.labels import (
    find_field_columns,
    find_unit_columns,
    names_a_field,
)
from streamuncertain_drivers.sensor.values import FieldReader
from streamuncertain_drivers.tables import time_zones
from streamuncertain_drivers.tables.dates import TimeReader
from streamuncertain_drivers.tables.device_column import find_device_column
from streamuncertain_drivers.tables.numbers import find_unit
from streamuncertain_drivers.tables.options import TableOptions
from streamuncertain_drivers.tables.table import Cells, Table, plain_name
from streamuncertain_drivers.tables.time_columns import (
    find_time_columns,
    is_time_heading,
    join_times,
)
from streamuncertain_drivers.tracks import fixes
from streamuncertain_drivers.tracks.columns import FixColumns
from streamuncertain_drivers.tracks.options import TrackOptions

_WITHOUT_DIGITS = str.maketrans("", "", "0123456789")
_NUMBERS_ALONE = re.compile(r"(?:[-.,;| \t]|nan)*")  # -.,nan,. once its digits are gone


class TableDecoder(LineDecoder):
    """Reads each row's time, device, `fields` and, if `track` is given, fix.

    Its layout is that of `lines`, which are by default the log's first.
    A source of one device gives no `device_headings`, and a table that mixes several is refused.
    """

    def __init__(
        self,
        log: Log,
        options: TableOptions,
        fields: Fields,
        track: TrackOptions | None = None,
        device_headings: Sequence[str] = (),
        lines: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self._log, self._fields, self._track = log, fields, track
        self._reader = FieldReader(fields, options.decimal, self.rejected)
        self._is_heading = partial(_is_heading, options, fields, track)
        table = Table(lines or first_lines(log), options, self._is_heading, self._reader.words)
        self._table, self.times = table, find_time_columns(table)
        headings = [table.headings[at] for at in self.times] or [""]
        zone = time_zones.in_heading(" ".join(headings)) or time_zones.in_titles(table.titles)
        self._clock = TimeReader(log, options, headings[-1], zone)
        labelled = [
            at for at, text in enumerate(table.headings) if time_zones.LABEL.fullmatch(text)
        ]
        # Times that are headed UTC stay so, beside a column that gives the local zone.
        self._zones = labelled[:1] if self.times and not zone else []
        own = [at for at, text in enumerate(table.headings) if names_a_field(text, fields)]
        own += [field.column - 1 for field in fields.values() if field.column]
        self.devices = find_device_column(table, device_headings, own)
        taken = [*self.times, *self.devices, *self._zones]
        self._fix_columns = FixColumns(table, track, taken) if track else None
        self._places = find_field_columns(table, fields, taken) if fields else {}
        self._decimals = {name: table.decimal(at) for name, (at, _) in self._places.items()}
        self.units = find_unit_columns(table, fields, self._places)
        self._used = [*taken, *self.units.values(), *(at for at, _ in self._places.values())]
        numeric = [at for name, (at, _) in self._places.items() if not fields[name].values]
        if self._fix_columns:
            self._used += self._fix_columns.used
            numeric += self._fix_columns.numeric
        self._plain = {at for at in numeric if at not in taken and table.is_plain(at)}
        self._has_many, self._names_seen = bool(device_headings), set[str]()
        self._lines: list[str] = []
        self._has_ended = False

    def is_uniform(self) -> bool:
        """Whether all that follows the header is rows of one width, with no message among them."""
        table = self._table
        gaps = table.width - 1
        with look_through(self._log) as lines:
            rows, shapes = filterfalse(table.preamble.__contains__, lines), set[str]()
            while text := "\n".join(islice(rows, 4096)):
                shapes.update(text.translate(_WITHOUT_DIGITS).split("\n"))
        return all(
            shape.count(table.separator) == gaps and _NUMBERS_ALONE.fullmatch(shape)
            for shape in shapes
        )

    def read_lines(self, lines: list[str], arrival_s: float) -> None:
        self._lines += filterfalse(self._table.preamble.__contains__, lines)

    def pause(self, arrival_s: float) -> None:
        self._has_ended = True

    def take(self) -> Readings | None:
        cells = self._take_cells()
        if not (count := len(cells[self._used[0]])):
            return None
        time_s = self._read_times(cells)
        timed = ~np.isnan(time_s)
        self._check_headings(cells, np.flatnonzero(~timed)[:100].tolist())
        columns = {name: self._read_field(name, cells, timed) for name in self._fields}
        parts = self._fix_columns.read(cells, timed, self.rejected) if self._fix_columns else {}
        columns |= fixes.read_fixes(parts, count) if parts else {}
        names = list(map(str.strip, cells[self.devices[0]])) if self.devices else None
        readings = as_readings(time_s, np.full(count, np.nan), columns, self.rejected, names)
        if readings and names and not self._has_many:
            readings = self._of_one_device(readings)
        if readings and self._track:
            fixes.check_speed_unit(readings, parts, self._track)
        return readings

    def why_nothing(self) -> tuple[str, str]:
        if self._track:
            return "has no fix", "A fix needs a time, and a latitude and longitude in degrees."
        remedy = "Check each field's key, column and ignore, or give a sensor a pattern."
        return "has no reading", remedy

    def _take_cells(self) -> Cells:
        lines, self._lines = self._lines, []
        if any(map(str.strip, lines)):
            plain = self._plain | set(self.times if self._clock.scale_s else ())
            with suppress(ValueError):
                return self._table.regular_cells(lines, self._used, plain)
        return self._table.cells(self._rows_in(lines), self._used, self.rejected)

    def _read_times(self, cells: Cells) -> Floats:
        if self.times:
            return self._read_in_zones(join_times([cells[at] for at in self.times]), cells)
        # A failed reading takes its turn, but a line of text does not.
        columns = [cells[at] for at in cells if at not in self.devices]
        if any(isinstance(column, np.ndarray) for column in columns):
            return self._clock.count_off(len(columns[0]))
        rows = zip(*columns, strict=True)
        takes_turn = [any(map(self._reader.is_value, row)) for row in rows]
        time_s = np.full(len(takes_turn), np.nan)
        time_s[takes_turn] = self._clock.count_off(sum(takes_turn))
        return time_s

    def _read_in_zones(self, times: Any, cells: Cells) -> Floats:
        if not self._zones:
            return self._clock.read(times)
        runs, start = [], 0
        for zone, rows in groupby(map(str.strip, cells[self._zones[0]])):
            self._clock.stated_zone = zone or self._clock.stated_zone
            runs.append(self._clock.read(times[start : (start := start + len(list(rows)))]))
        return np.concatenate(runs)

    def _read_field(self, name: str, cells: Cells, rows: Bools) -> Floats:
        (at, unit), field = self._places[name], self._fields[name]
        if name not in self.units:
            return field.to_si(
                self._reader.column(name, cells[at], self._decimals[name], unit, rows)
            )
        printed = self._reader.column(name, cells[at], self._decimals[name], None, rows)
        symbols = np.char.strip(cells[self.units[name]])
        for symbol in set(symbols.tolist()):
            stated, those = find_unit(symbol) if symbol else unit or field.unit, symbols == symbol
            is_usable = stated and stated.dimension == field.unit.dimension
            printed[those] = field.converted(printed[those], stated) if is_usable else np.nan
        return field.to_si(printed)

    def _check_headings(self, cells: Cells, rows: list[int]) -> None:
        """Files that were joined may have their columns in other orders, or in other units."""
        for row in rows:
            found = {at: str(column[row]).strip() for at, column in cells.items()}
            new = [
                text for at, text in found.items() if not self._table.headings[at].startswith(text)
            ]
            if new and sum(map(self._is_heading, found.values())) >= max(2, len(found)):
                cause = f"its headings change, to include {new[0]!r}."
                raise InputError(cause, "Save each part as a file of its own.")

    def _rows_in(self, lines: list[str]) -> list[list[str]]:
        """A quoted cell may run over several lines, so the last row may have to wait."""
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
            first, second, *_ = sorted(self._names_seen)
            heading = self._table.headings[self.devices[0]]
            cause = f"mixes several devices: its column {heading!r} has {first!r} and {second!r}."
            remedy = "Save a file for each, or give it to an `mqtt` source with + in `topic`."
            raise InputError(cause, remedy)
        return replace(readings, device=None)


def _is_heading(
    options: TableOptions, fields: Fields, track: TrackOptions | None, cell: str
) -> bool:
    if is_time_heading(cell, options) or names_a_field(cell, fields):
        return True
    given = (
        [plain_name(str(column)) for column in track.columns.values() if column] if track else []
    )
    return bool(
        track and (fixes.role_of(cell) or (not cell.isdigit() and plain_name(cell) in given))
    )
