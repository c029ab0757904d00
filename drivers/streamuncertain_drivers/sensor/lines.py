"""What one line of a sensor says."""

import re
from collections import deque
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

from streamuncertain.errors import InputError
from streamuncertain_drivers.sensor.labels import (
    Place,
    find_field_columns,
    find_unit_columns,
    match_labels,
    names_a_field,
)
from streamuncertain_drivers.sensor.settings import LineFormat
from streamuncertain_drivers.sensor.values import FieldReader, json_cells, parse_json, unit_in_json
from streamuncertain_drivers.tables import numbers, stamps
from streamuncertain_drivers.tables.table import Table, is_data, split_heading
from streamuncertain_drivers.tables.time_columns import (
    find_time_columns,
    is_time_heading,
    is_time_name,
    is_unix_time,
    time_unit_in,
)

_MOST_LABELS = 100

_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")
# Temp (C): 21.5, or rh=40%, or time[20] s
_PAIR = re.compile(
    r"(?<![\w.])([^\W\d][\w.]{0,40}(?: (?:[^\W\d_]\w{0,20}|\d{1,2})){0,2}"
    r"(?: ?\([^()]{1,12}\)|\[[^\d\]]{1,12}\])?)"
    r" ?(?:[=:\[]|(?<=[^\W\d] )(?=[-+]?\d))\s{0,9}"
    r"([-+−]?(?:\d+(?:[.,]\d+)?|\.\d+)(?:e[-+]?\d+)?|[-+]?(?:nan|inf|ovf)\b)(?![\d\ufffd]|[.,:]\d)\]?"
    rf"(?: ?({numbers.TEMPERATURE_UNIT}|[°%]?[^\W\d_]{{0,7}}(?:/\w{{1,3}})?)"
    r"(?![\w=:\[]| [=:]|(?<=\w{3}) (?:-?\d|\([^()]{1,12}\) ?[=:])))?",
    re.I,
)
# 39.2 (F), or 39.2 unit=F
_UNIT_APART = re.compile(
    r"(?<=\d)(?: ?[(\[]|[,;]? ?units? ?[=:] ?)([^\s\d(),;\[\]]{1,10})[)\]]?", re.I
)
_REMARKS = {"ok", "good", "normal", "high", "low", "alarm", "warn", "warning", "and", "at", "of"}
# Front door: open
_WORD_PAIR = (
    r"(?<![\w.])((?:[^\W\d][\w.]{{0,40}} ){{0,2}}[^\W\d][\w.]{{0,40}}) ?[=:] ?({}[^\W\d][\w-]*)"
)
# [D][sensor:094]: 'Freezer': Sending state -19.1 °C with 1 decimals of accuracy
_ESPHOME_STATE = re.compile(r"'([^']{1,80})'(?:: Sending state| >>) '?([^\s']+)'? ?(?!with)(\S*)")
_LOG_TAG = re.compile(r"\[[A-Z]\]\[")  # [D][
# The temperature is 21.5 C.
_STATEMENT = re.compile(r"(?:the )?([^:=]{1,80}?) is(?: ?[:=])? *(.+?)\.?", re.I)
# time=2026-03-14T09:00:00Z
_LABELLED_STAMP = re.compile(rf"(?:date)?time(?:stamp)?[=:] ?(?=\d){stamps.STAMP.pattern}", re.I)
# [1773478800.25
_LEADING_UNIX_TIME = re.compile(r"\[?(\d{9,19}(?:\.\d+)?)\b")


Pair = tuple[str, str, str]
"""A label, its value and its unit, as written."""


class Parsed(NamedTuple):
    """One line's readings."""

    values: dict[str, float]
    """By field, in the field's unit. NaN where the device says that it has no reading."""
    time: str = ""
    """The time that the line states, as written."""


class LabelParser:
    """Reads lines that match the source's pattern, or else are JSON or `key=value` pairs."""

    def __init__(self, layout: LineFormat, reader: FieldReader) -> None:
        self._layout, self._reader = layout, reader
        self._pattern = re.compile(layout.pattern) if layout.pattern is not None else None
        self._plan = lru_cache(maxsize=64)(self._plan_labels)
        phrases = "".join(f"{re.escape(word)}|" for word in reader.words if " " in word)
        self._word_pair = re.compile(_WORD_PAIR.format(phrases), re.I)
        self._seen_plain: set[str] = set()
        self.labels_seen: dict[str, None] = {}
        """The first few in lines in which no field was found."""

    def parse(self, line: str) -> Parsed | None:
        if "\x1b" in line:
            line = _COLOUR_CODE.sub("", line)
        if self._pattern:
            return self._by_pattern(self._pattern, line)
        stamp, line = _split_stamp(line.removesuffix(" (retained)"))  # Tasmota's console adds it.
        if line.endswith(("}", "},")) and (pairs := self._json_pairs(line[line.find("{") :])):
            return self._by_labels(pairs, stamp)
        if sent := _ESPHOME_STATE.search(line):
            return self._by_labels([(sent[1], sent[2], sent[3] or "")], stamp)
        if _LOG_TAG.match(line):
            return None
        if not stamp and (match := _LABELLED_STAMP.search(line)) and match["hour"]:
            stamp = line[match.start("date" if match["date"] else "hour") : match.end()].strip()
        words, line = self._word_pairs(line) if self._reader.words else ([], line)
        pairs = words + _PAIR.findall(_with_units_beside(line))
        return self._by_labels(pairs, stamp) or self._by_labels(_stated_pair(line), stamp)

    def _json_pairs(self, text: str) -> list[Pair]:
        try:
            cells = json_cells(parse_json(text.rstrip(",")))
        except (ValueError, RecursionError):
            return []
        pairs = [(path, cell, "") for path, cell in cells.items() if not path.startswith("units.")]
        if not re.search('unit|uom|scale|"u"', text, re.I):
            return pairs
        lowered = {path.lower(): cell for path, cell in cells.items()}
        labels, _, symbols = zip(*pairs, strict=True) if pairs else ((), (), ())
        for name, (at, _) in self._plan(labels, symbols)[0].items():
            symbol = unit_in_json(lowered, labels[at].lower(), self._layout.fields[name])
            pairs[at] = (*pairs[at][:2], symbol)
        return pairs

    def _word_pairs(self, line: str) -> tuple[list[Pair], str]:
        """The pairs such as `door=open`, and what is left of the line."""
        pairs = []

        def take(match: re.Match[str]) -> str:
            words, is_known = match[1].split(), match[2].lower() in self._reader.words
            for start in range(len(words)):  # The first words may end the pair before.
                label = " ".join(words[start:])
                named = (self._layout.fields[name] for name in self._plan((label,), ("",))[0])
                if any(field.values or (field.words and is_known) for field in named):
                    pairs.append((label, match[2], ""))
                    return " ".join([*words[:start], ","])
            return "," if is_known else match[0]

        return pairs, self._word_pair.sub(take, line)

    def _by_labels(self, pairs: Sequence[Pair], stamp: str) -> Parsed | None:
        if not 0 < len(pairs) <= _MOST_LABELS:
            return None
        labels, cells, symbols = zip(*pairs, strict=True)
        places, time_at, time_unit = self._plan(labels, symbols)
        if not places:
            self.labels_seen |= dict.fromkeys(labels[: max(0, 10 - len(self.labels_seen))])
            return None
        values = {name: self._value(name, *pairs[at]) for name, (at, _) in places.items()}
        if not stamp and time_at is not None:
            stamp = f"{cells[time_at]} {time_unit}".strip()
        return Parsed(values, stamp)

    def _value(self, name: str, label: str, cell: str, symbol: str) -> float:
        """An unknown word after a number is its unit, unless the field has done without it."""
        if not symbol or numbers.find_unit(symbol):
            self._seen_plain.add(name)
        elif name in self._seen_plain or symbol.lower() in _REMARKS:
            symbol = ""
        return self._reader.labelled(name, cell, label, symbol)

    def _by_pattern(self, pattern: re.Pattern[str], line: str) -> Parsed | None:
        if not (match := pattern.search(line)):
            return None
        cells = match.groupdict() or dict(zip(self._layout.fields, match.groups(), strict=True))
        stamp = cells.pop("time", None) or _split_stamp(line)[0]
        values = {n: self._reader.cell(n, cell) for n, cell in cells.items() if cell is not None}
        return Parsed(values, stamp) if values else None

    def _plan_labels(
        self, labels: Sequence[str], symbols: Sequence[str]
    ) -> tuple[dict[str, Place], int | None, str]:
        """The place of each field; and that of the time, with its unit."""
        printed = [
            numbers.find_unit(symbol) or split_heading(label)[1]
            for label, symbol in zip(labels, symbols, strict=True)
        ]
        matched = match_labels(self._layout.fields, list(zip(labels, printed, strict=True)))
        places = {name: Place(index, printed[index]) for name, index in matched.items()}
        named = self._layout.time_column
        for index, label in enumerate(labels):
            is_time = label == named if named else is_time_name(label)
            if is_time and index not in matched.values():
                unit = printed[index] or time_unit_in(label)
                return places, index, unit.symbol if unit else ""
        return places, None, ""


class ColumnParser:
    """Reads lines of columns, by the header that the device last printed, if it prints one."""

    def __init__(self, layout: LineFormat, reader: FieldReader) -> None:
        self._layout, self._reader = layout, reader
        self._is_placed = any(field.column for field in layout.fields.values())
        self._words: deque[str] = deque(maxlen=20)
        """The lines before the first row, among which its header may be."""
        self._table: Table | None = None
        self._places: dict[str, Place] = {}
        self._unit_columns: dict[str, int] = {}
        self._odd_width = 0
        self.refusal: InputError | None = None
        """Why the latest row could not be read."""

    def parse(self, line: str) -> Parsed | None:
        stamp, line = split_prefix(line)
        cells = self._table.split(line) if self._table else []
        if not (self._table and len(cells) == self._table.width):
            is_new_row = self._is_placed or is_row(line, self._reader.words)
            cells = self._lay_out(line) if is_new_row else []
        # Between spaces, a number among words is part of a message.
        enough = any if self._table and self._table.separator != " " else all
        if not (cells and enough(self._are_values(cells, self._places))):
            return None
        self._odd_width = 0
        stated = {name: numbers.find_unit(cells[at]) for name, at in self._unit_columns.items()}
        values = {
            name: self._reader.cell(name, cells[at], stated.get(name) or unit)
            for name, (at, unit) in self._places.items()
        }
        return Parsed(values, stamp)

    def note(self, line: str) -> None:
        """Take in a line that had no reading. A header that names all fields starts afresh."""
        line, fields = split_prefix(line)[1], self._layout.fields
        labels = [(cell, None) for cell in (self._table.split(line) if self._table else ())]
        if len(labels) <= _MOST_LABELS and len(match_labels(fields, labels)) == len(fields):
            self._table = None
            self._words.clear()
        if not self._table and not is_row(line, self._reader.words):
            self._words.append(line)

    def _lay_out(self, line: str) -> list[str]:
        """The cells of a row that may be the first of its kind."""
        layout = self._layout

        def is_heading(cell: str) -> bool:
            return is_time_heading(cell, layout) or names_a_field(cell, layout.fields)

        try:
            table = Table([line], layout, is_heading, self._reader.words)
            # Lost bytes shift the columns, so a new width is believed only when it repeats.
            if self._table and table.width != self._odd_width:
                self._odd_width = table.width
                return []
            if words := [
                text for text in self._words if not any(map(table.is_data, table.split(text)))
            ]:
                found = layout.model_copy(update={"separator": table.separator})
                table = Table([*words, line], found, is_heading, self._reader.words)
            places = find_field_columns(table, layout.fields, find_time_columns(table))
            unit_columns = find_unit_columns(table, layout.fields, places)
        except InputError as refusal:
            self.refusal = refusal
            return []
        if not all(self._are_values(cells := table.split(line), places)):
            return []
        self._table, self._places, self._unit_columns = table, places, unit_columns
        self._reader.decimal = self._reader.decimal or numbers.decimal_mark(cells)
        return cells

    def _are_values(self, cells: list[str], places: dict[str, Place]) -> list[bool]:
        """For each field's cell that is not blank."""
        texts = [cells[at] if at < len(cells) else "?" for at, _ in places.values()]
        return [self._reader.is_value(text) for text in texts if text]


def is_row(line: str, words: Collection[str]) -> bool:
    """Whether a value in it stands alone, with no label."""
    if line.startswith("{") or "=" in line or ": " in line:
        return False
    marks = [mark for mark in "\t;|," if mark in line]
    cells = line.split(marks[0], _MOST_LABELS) if marks else [line, *line.split()[:1]]
    return any(is_data(text := cell.strip('" ')) or text.lower() in words for cell in cells)


def split_prefix(line: str) -> tuple[str, str]:
    """A time that a serial monitor or a script put before the line, and so is not a column."""
    stamp, rest = _split_stamp(line)
    if not stamp:
        return "", line
    gap = line[: -len(rest)]
    # After only a space, it must be followed by a whole row or header with a separator of its own.
    first, *others = re.split("[,;|\t]", rest)
    is_whole = others and (is_data(first) or not re.search(r"\d", rest))
    is_prefix = re.search(r"(?:\]|->|[-:]\s)\s*$", gap) or (is_whole and re.search(r"\w +$", gap))
    return (stamp, rest) if is_prefix else ("", line)


def _split_stamp(line: str) -> tuple[str, str]:
    """The time that a logger or a serial monitor put before the line, and the line itself."""
    match = stamps.STAMP.match(line)
    if match and match["hour"]:
        stamp = match[0].strip()
    elif (match := _LEADING_UNIX_TIME.match(line)) and is_unix_time(match[1]):
        stamp = match[1]
    else:
        return "", line
    rest = line[match.end() :].lstrip("]:,;| \t").removeprefix("-> ").removeprefix("- ")
    return (stamp, rest) if rest else ("", line)


def _with_units_beside(line: str) -> str:
    """`39.2 (F)` as `39.2 F`."""
    if "(" not in line and "[" not in line and "unit" not in line.lower():
        return line
    return _UNIT_APART.sub(lambda m: f" {m[1]}" if numbers.find_unit(m[1]) else m[0], line)


def _stated_pair(line: str) -> list[Pair]:
    """As in `Temperature for the device 1 (index 0) is: 21.5`, where all before `is` is a label."""
    statement = _STATEMENT.fullmatch(line)
    if statement and (pair := _PAIR.fullmatch(f"it={statement[2]}")):
        return [(statement[1], pair[2], pair[3] or "")]
    return []
