"""Finding which of a table's columns hold its times."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from streamuncertain import units
from streamuncertain_drivers.tables import numbers, stamps, time_zones
from streamuncertain_drivers.tables.options import TableOptions
from streamuncertain_drivers.tables.table import Table, split_heading

_TIME_NAME = re.compile(  # GPS Time, (UTC)TimeInMs, millis
    r"(gps|utc|unix|epoch|local|fix|elapsed|up)?(date)?(time(stamp)?|date|utc)"
    r"(utc|gmt|(in)?ms|millis)?|ts|tst|epoch|unix|elapsed|millis|secs?|seconds(elapsed)?"
)
_PARTS = ("year", "month", "day", "hour", "minute", "second")


def is_time_name(heading: str) -> bool:
    rest = time_zones.STATED.sub("", heading)
    name, unit = split_heading(rest or heading[:3])  # UTC+1 alone heads times, but SST does not.
    is_duration = unit is not None and unit.dimension == units.TIME
    return bool(_TIME_NAME.fullmatch(name)) or (name == "t" and is_duration)


def is_time_heading(heading: str, options: TableOptions) -> bool:
    named = heading.strip() == options.time_column
    return named or is_time_name(heading) or split_heading(heading)[0] in _PARTS


def time_unit_in(heading: str) -> units.Unit | None:
    name, unit = split_heading(heading)
    if name.endswith(("millis", "timems", "stampms", "inms")):
        return units.UNITS["ms"]
    return units.UNITS["s"] if name.startswith("sec") else unit


def is_unix_time(cell: str) -> bool:
    return stamps.unix_scale(numbers.parse_number(cell.replace(",", "."))) is not None


def join_times(columns: Sequence[Any]) -> Any:
    """One cell for each row, from a time's one or more columns."""
    if len(columns) == 1:
        return columns[0]
    layout = {2: "{} {}", 3: "{}-{}-{}", 4: "{}-{}-{} {}", 5: "{}-{}-{} {}:{}"}
    parts = ([cell.strip().removesuffix(".0") for cell in column] for column in columns)
    return list(map(layout.get(len(columns), "{}-{}-{} {}:{}:{}").format, *parts))


def find_time_columns(table: Table) -> list[int]:
    """Those that hold the times: one, a date and a time of day, six parts, or none."""
    if (given := table.options.time_column) is not None:
        return [table.find(one) for one in (given if isinstance(given, list) else [given])]
    names = [split_heading(heading)[0] for heading in table.headings]
    if set(_PARTS[:5]) <= set(names):
        return [names.index(part) for part in _PARTS if part in names]
    columns = range(len(names))
    named = [index for index in columns if is_time_name(table.headings[index])]

    if layout := table.options.time_format:
        for used in [*([index] for index in (*named, *columns)), *map(list, pairwise(columns))]:
            cells = join_times([table.sample[index] for index in used])
            if any(stamps.parse_format(cell, layout) for cell in cells[:20]):
                return used

    def written_as(form: stamps.Form) -> list[int]:
        found = [i for i in columns if table.mostly(i, lambda cell: stamps.form_of(cell) == form)]
        return sorted(found, key=lambda index: index not in named)

    def merit(index: int) -> tuple[bool, int, bool]:
        cells = table.sample[index]
        match = stamps.match_stamp(cells[0])
        has_zone = (match and match["zone"]) or time_zones.in_heading(table.headings[index])
        return index in named, len(set(cells)), index in unix or bool(has_zone)

    unix = [i for i in named or [0] if table.mostly(i, is_unix_time)]
    if whole := written_as("stamp") + unix:
        return [max(whole, key=merit)]
    days, clocks = written_as("date")[:1], written_as("clock")[:1]
    counts = [index for index in named if table.mostly(index, numbers.is_number)]
    # With no unit, a `time` beside a `date` is a time of day, however it is written.
    days = days or [index for index in named if names[index].endswith("date")][:1]
    others = [i for i in named if i not in days and not time_unit_in(table.headings[i])]
    if clocks or (days and others):
        return [index for index in days if index not in clocks] + (clocks or others[:1])
    return counts[:1] or days or named[:1]
