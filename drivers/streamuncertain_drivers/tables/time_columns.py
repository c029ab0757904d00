"""Finding which of a table's columns hold its times."""

import re

from streamuncertain import units
from streamuncertain.core.arrays import Floats
from streamuncertain_drivers.tables import numbers, stamps
from streamuncertain_drivers.tables.dates import TimeReader
from streamuncertain_drivers.tables.options import TableOptions
from streamuncertain_drivers.tables.table import Cells, Table, split_heading

_TIME_NAME = re.compile(
    r"(gps|utc|unix|epoch|local|fix|elapsed|up)?(date)?(time(stamp)?|date|utc)(utc|gmt|ms)?"
    r"|ts|tst|epoch|unix|elapsed|millis|secs?|seconds(elapsed)?"
)
_PARTS = ("year", "month", "day", "hour", "minute", "second")


def is_time_name(heading: str) -> bool:
    name, unit = split_heading(heading)
    is_duration = unit is not None and unit.dimension == units.TIME
    return bool(_TIME_NAME.fullmatch(name)) or (name == "t" and is_duration)


def is_time_heading(heading: str, options: TableOptions) -> bool:
    named = heading.strip() == options.time_column
    return named or is_time_name(heading) or split_heading(heading)[0] in _PARTS


def time_unit_in(heading: str) -> units.Unit | None:
    name, unit = split_heading(heading)
    if name == "millis" or name.endswith(("timems", "stampms")):
        return units.UNITS["ms"]
    return units.UNITS["s"] if name.startswith("sec") else unit


def is_unix_time(cell: str) -> bool:
    return stamps.unix_scale(numbers.parse_number(cell.replace(",", "."))) is not None


def read_times(used: list[int], cells: Cells, reader: TimeReader) -> Floats:
    texts = cells[used[0]]
    if len(used) > 1:
        layout = {2: "{} {}", 3: "{}-{}-{}", 4: "{}-{}-{} {}", 5: "{}-{}-{} {}:{}"}
        spell = layout.get(len(used), "{}-{}-{} {}:{}:{}").format
        parts = ([cell.strip().removesuffix(".0") for cell in cells[i]] for i in used)
        texts = list(map(spell, *parts))
    return reader.read(texts)


def find_time_columns(table: Table) -> list[int]:
    """Those that hold the times: one, a date and a time of day, six parts, or none."""
    if (given := table.options.time_column) is not None:
        return [table.find(one) for one in (given if isinstance(given, list) else [given])]
    names = [split_heading(heading)[0] for heading in table.headings]
    if set(_PARTS[:5]) <= set(names):
        return [names.index(part) for part in _PARTS if part in names]
    columns = range(len(names))
    named = [index for index in columns if is_time_name(table.headings[index])]

    def written_as(form: stamps.Form) -> list[int]:
        found = [i for i in columns if table.mostly(i, lambda cell: stamps.form_of(cell) == form)]
        return sorted(found, key=lambda index: index not in named)

    def merit(index: int) -> tuple[bool, int, bool]:
        cells = table.sample[index]
        return index in named, len(set(cells)), index in unix or stamps.states_zone(cells[0])

    unix = [i for i in named or [0] if table.mostly(i, is_unix_time)]
    if whole := written_as("stamp") + unix:
        return [max(whole, key=merit)]
    days, clocks = written_as("date")[:1], written_as("clock")[:1]
    counts = [index for index in named if table.mostly(index, numbers.is_number)]
    return days + clocks if clocks else counts[:1] or days or named[:1]
