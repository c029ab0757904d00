"""A delimited log: its separator, its header if it has one, and its cells by column."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, pairwise, zip_longest
from typing import Any

import numpy as np

from streamuncertain import units
from streamuncertain.errors import InputError, did_you_mean
from streamuncertain_drivers.tables import numbers, stamps
from streamuncertain_drivers.tables.options import Column, TableOptions

MOST_COLUMNS = 1000
# Speed (km/h), speed_kmh or SpeedMps
_WITH_UNIT = re.compile(r"(.+?)\s*[(\[](.*)[)\]]|(.+)[ _](\S+)|(.+[a-z])([A-Z][a-z]{2,})")
_BRACKET = re.compile(r"(?<=.)[(\[]([^()\[\]]*)[)\]]")  # Temperature (F) avg
_CHANNEL = re.compile(r"^Ch: ?\d+ - ")  # Ch: 1 - Temperature, from HOBO's loggers
_PADDING = re.compile(r"\0+(?=,)")  # Columbus's loggers fill each cell up with zero bytes.
_SPEED_IN_A_NAME = re.compile(r"(?:_|(?<=d))(km|m(?=_s))_?([hs])$", re.I)  # speed_km_h
# TempF, Temp-F or temperature_degF_avg
_TEMPERATURE_SCALE = re.compile(r"(temp|temperature)[-./_ ]?(?:deg)?([cf])(?![a-z\d])", re.I)


Shape = tuple[bool, ...]
"""Which of a row's cells are numbers or times."""
Cells = dict[int, Any]
"""Some rows' cells, as a `numbers.Column` for the index of each column."""


@lru_cache(maxsize=1024)
def split_heading(heading: str) -> tuple[str, units.Unit | None]:
    """`Speed (km/h)` as `speed` and its unit. The name keeps only letters and digits."""
    heading = heading.strip()[:200].replace("（", "(").replace("）", ")")
    heading = _SPEED_IN_A_NAME.sub(r" \1/\2", _CHANNEL.sub("", heading))
    if spelt := re.search(numbers.TEMPERATURE_UNIT, heading, re.I):
        name = plain_name(heading[: spelt.start()]) or plain_name(heading[spelt.end() :])
        # Celsius(°C) names its quantity, but a bare °C may be that of a dew point.
        return "temperature" if name in ("c", "f") else name, numbers.find_unit(spelt[0])
    for bracket in _BRACKET.finditer(heading):
        if unit := numbers.find_unit(bracket[1]):
            return plain_name(
                heading[: bracket.start()] + _BRACKET.sub("", heading[bracket.end() :])
            ), unit
    if scale := _TEMPERATURE_SCALE.match(heading):
        return scale[1].lower(), numbers.find_unit(scale[2])
    if not (match := _WITH_UNIT.fullmatch(heading)):
        return plain_name(heading), None
    name, symbol = (part for part in match.groups() if part is not None)
    unit = numbers.find_unit(symbol)
    return plain_name(name if unit or match[1] else heading), unit


def plain_name(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


def is_data(cell: str) -> bool:
    return numbers.is_reading(cell) or stamps.form_of(cell) is not None


def filled_width(row: Sequence[str]) -> int:
    return max((index + 1 for index, cell in enumerate(row) if cell.strip()), default=0)


class Table:
    """The layout of delimited lines, as the first of them show it."""

    def __init__(
        self,
        lines: Sequence[str],
        options: TableOptions,
        is_heading: Callable[[str], bool],
        words: Collection[str] = (),
    ) -> None:
        """`words` are values too, beside numbers and times."""
        self.options, self._words = options, words
        self.separator = options.separator or _choose_separator(lines, options)
        rows = [self.split(line) for line in lines]
        shapes = [tuple(map(self.is_data, row)) for row in rows]
        if not (counts := Counter(filter(any, shapes))):
            remedy = "Check that this is the right file, and that it was saved as UTF-8 text."
            raise InputError("has no rows of data.", remedy)
        usual = max(counts, key=lambda shape: (counts[shape], sum(shape)))
        at = _find_header(rows, shapes, usual, is_heading)
        start = 0 if at is None else at + 1
        self.headings = [cell.strip() for cell in rows[start - 1]] if start else []
        if start and self.separator == " ":  # A unit belongs to the word before it.
            self.headings = re.sub(r"\t(?=[(\[])", " ", "\t".join(self.headings)).split("\t")
        unit_rows = set()
        if start and start < len(rows) and not any(shapes[start]):  # A row of units.
            for place, cell in enumerate(rows[start][: len(self.headings)]):
                if numbers.find_unit(symbol := cell.strip(" ()[]")):
                    self.headings[place] += f" ({symbol})"
                    unit_rows.add(lines[start])
        titles = [lines[n] for n in range(start) if shapes[n] != usual]
        self.titles = titles[:-1]
        self.preamble = {"", self.separator * (len(usual) - 1), *titles, *unit_rows}
        """The lines that are no rows: titles, the header, and empty ones."""
        rows = [
            row
            for line, row, shape in zip(lines, rows, shapes, strict=True)
            if line not in self.preamble and any(shape) and len(row) == len(usual)
        ]
        if self.headings and self.separator == " " and len(usual) > len(self.headings):
            forms = list(pairwise(map(stamps.form_of, rows[0])))
            if ("date", "clock") in forms:  # One heading stands above both.
                self.headings.insert(forms.index(("date", "clock")), "date")
        self.width = len(usual)
        self._narrowest = max(map(filled_width, rows))
        self.headings += [""] * (self.width - len(self.headings))
        self.sample = [
            [row[index].strip() for row in rows if index < len(row) and row[index].strip()]
            for index in range(len(self.headings))
        ]
        """The first cells of each column that are not blank."""

    def rows(self, lines: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        lines = (_PADDING.sub("", line) if "\0" in line else line for line in lines)
        lines = map(str.strip, lines) if self.separator == " " else lines
        return csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=strict)

    def split(self, line: str) -> list[str]:
        return next(self.rows([line]))[:MOST_COLUMNS]

    def find(self, column: Column) -> int:
        """The index of a column that a setting names."""
        if isinstance(column, int):
            if column <= len(self.headings):
                return column - 1
            cause = f"has no column {column}, but only {len(self.headings)}."
            raise InputError(cause, "Columns are counted from 1.")
        for name_of in (plain_name, lambda heading: split_heading(heading)[0]):
            if plain_name(column) in (names := [name_of(text) for text in self.headings]):
                return names.index(plain_name(column))
        remedy = did_you_mean(column, filter(None, self.headings))
        remedy = remedy if any(self.headings) else "It has no header: give the column's number."
        raise InputError(f"has no column named {column!r}.", remedy)

    def is_data(self, cell: str) -> bool:
        return is_data(cell) or cell.strip().lower() in self._words

    def is_plain(self, index: int) -> bool:
        """Whether the column seems to hold nothing but numbers, as programs write them."""
        cells = self.sample[index]
        is_full = len(cells) == max(map(len, self.sample))
        return is_full and self.options.decimal != "," and all(map(numbers.PLAIN.fullmatch, cells))

    def mostly(self, index: int, test: Callable[[str], object]) -> bool:
        cells = self.sample[index][:20]
        return 2 * sum(bool(test(cell)) for cell in cells) > len(cells)

    def decimal(self, index: int) -> str:
        """The column's decimal mark, as it or else the other columns show."""
        cells = self.sample[index]
        mark = self.options.decimal or numbers.decimal_mark(cells)
        mark = mark or numbers.decimal_mark(chain(*(column[:20] for column in self.sample)))
        if not mark and (doubtful := [c for c in cells if "," in c and numbers.is_number(c)]):
            raise InputError(
                f"the comma in {doubtful[0]} could mark decimals or thousands.",
                'Give the source decimal: "," or decimal: "."',
            )
        return mark or "."

    def regular_cells(self, lines: list[str], used: Sequence[int], plain: Collection[int]) -> Cells:
        """The used cells, with those in `plain` as numbers. Raises ValueError at any odd line."""
        if '"' in "".join(lines):
            raise ValueError("a quoted cell")
        kinds = [float if n in plain else object if n in used else "U1" for n in range(self.width)]
        layout = [(str(index), kind) for index, kind in enumerate(kinds)]
        delimiter = self.separator if self.separator != " " else None
        rows = np.loadtxt(lines, layout, None, delimiter, ndmin=1)
        return {n: rows[str(n)] if n in plain else rows[str(n)].tolist() for n in used}

    def cells(self, rows: list[list[str]], used: Sequence[int], rejected: Counter[str]) -> Cells:
        """The used cells of those rows that are whole."""
        # A row that ends early is whole as long as it goes on past the cells that are used.
        least, most = min(max(used) + 2, self._narrowest), len(self.headings)
        filled = [row for row in rows if any(row)]
        whole = [row[:most] for row in filled if len(row) >= least and not any(row[most:])]
        if len(whole) < len(filled):
            rejected["wrong number of columns"] += len(filled) - len(whole)
        columns = dict(enumerate(zip_longest(*whole, fillvalue="")))
        return {index: columns.get(index, [""] * len(whole)) for index in used}


def _choose_separator(lines: Sequence[str], options: TableOptions) -> str:
    """The character that cuts the most numbers and times out of the lines."""
    lines = [line for line in lines if re.search(r"\d", line)] or lines
    marks = "\t;|" if options.decimal == "," else "\t;|,"
    present = [mark for mark in marks if 2 * sum(mark in line for line in lines) >= len(lines)]

    def cells_read(mark: str) -> int:
        cells = (cell for line in lines[-20:] for cell in line.split(mark, 200))
        return sum(is_data(cell.strip('" ')) for cell in cells)

    # `21.5 C` is one cell, but `972 100.5` is two.
    has_one_column = numbers.split_number(lines[-1])[1] if lines else True
    has_one_column = has_one_column or 2 * sum(" " in line.strip() for line in lines) < len(lines)
    return max(present, key=cells_read) if present else "\t" if has_one_column else " "


def _find_header(
    rows: list[list[str]], shapes: list[Shape], usual: Shape, is_heading: Callable[[str], bool]
) -> int | None:
    """The row in which `is_heading` knows the most names, or else the words above the data.

    Once the data have begun, one known word does not make a header: it may be a message.
    """
    start = shapes.index(usual)

    def merit(index: int) -> tuple[int, int]:
        width = filled_width(rows[index])
        if 2 * sum(shapes[index]) >= width or shapes[index] == usual or width == 1 < sum(usual):
            return 0, 0
        known = sum(map(is_heading, rows[index]))
        return (known, width) if known >= (1 if index < start else min(2, len(usual))) else (0, 0)

    if merit(best := max(range(len(rows)), key=merit)) > (0, 0):
        return best
    first = next(index for index, shape in enumerate(shapes) if any(shape))
    is_as_wide = first and filled_width(rows[first]) <= len(rows[first - 1]) <= len(rows[first])
    return first - 1 if is_as_wide else None
