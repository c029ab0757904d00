"""A delimited log: its separator, its header if it has one, and its cells by column."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, pairwise, zip_longest

from streamuncertain import units
from streamuncertain.errors import InputError, did_you_mean
from streamuncertain_drivers.tables import numbers, stamps
from streamuncertain_drivers.tables.options import Column, TableOptions

MOST_COLUMNS = 1000

Shape = tuple[bool, ...]
"""Which of a row's cells are numbers or times."""
Cells = dict[int, Sequence[str]]
"""Some rows' cells, by the index of their column."""


@lru_cache(maxsize=1024)
def split_heading(heading: str) -> tuple[str, units.Unit | None]:
    """`Speed (km/h)` as `speed` and its unit. The name keeps only letters and digits."""
    heading = re.sub(r"(?i)^(temp|temperature)([cf])$", r"\1 \2", heading.strip())
    match = re.fullmatch(r"(.+?)\s*[(\[](.*)[)\]]|(.+)[ _](\S+)", heading[:200])
    unit = numbers.find_unit(match[2] or match[4] or "") if match else None
    if not unit and (spelt := re.search(numbers.TEMPERATURE_UNIT, heading, re.I)):
        name = plain_name(heading[: spelt.start()]) or plain_name(heading[spelt.end() :])
        return name, numbers.find_unit(spelt[0])
    name = match[1] or match[3] if match and (unit or match[1]) else heading
    return plain_name(name), unit


def plain_name(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())


def is_data(cell: str) -> bool:
    return numbers.is_reading(cell) or stamps.form_of(cell) is not None


def filled_width(row: Sequence[str]) -> int:
    return max((index + 1 for index, cell in enumerate(row) if cell.strip()), default=0)


class Table:
    """The layout of delimited lines, as the first of them show it."""

    def __init__(
        self, lines: Sequence[str], options: TableOptions, is_heading: Callable[[str], bool]
    ) -> None:
        self.options = options
        self.separator = options.separator or _choose_separator(lines, options)
        rows = [self.split(line) for line in lines]
        shapes = [tuple(map(is_data, row)) for row in rows]
        if not (counts := Counter(filter(any, shapes))):
            remedy = "Check that this is the right file, and that it was saved as UTF-8 text."
            raise InputError("has no rows of data.", remedy)
        usual = max(counts, key=lambda shape: (counts[shape], sum(shape)))
        at = _find_header(rows, shapes, usual, is_heading)
        start = 0 if at is None else at + 1
        self.headings = [cell.strip() for cell in rows[start - 1]] if start else []
        if start and start < len(rows) and not any(shapes[start]):  # A row of units.
            for place, cell in enumerate(rows[start][: len(self.headings)]):
                if numbers.find_unit(symbol := cell.strip(" ()[]")):
                    self.headings[place] += f" ({symbol})"
        self.preamble = {"", *(lines[n] for n in range(start) if shapes[n] != usual)}
        """The lines of the titles and the header."""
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
