"""Which label or column belongs to which field."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from streamuncertain import units
from streamuncertain.errors import InputError
from streamuncertain_drivers.sensor.fields import Fields, SensorField
from streamuncertain_drivers.tables import numbers
from streamuncertain_drivers.tables.table import Table, plain_name, split_heading

# With the short forms that are not simply their first letters.
_QUANTITIES = {
    "temperature": ("tmp",),
    "humidity": ("rh", "relativehumidity"),
    "pressure": ("baro",),
    "distance": ("range",),
    "voltage": ("volts",),
    "current": ("amps",),
    "level": ("lvl",),
    "weight": ("mass",),
}
_ANY_QUANTITY = ("value", "val", "reading")

_ONE_WORD_IN_BRACKETS = re.compile(r"[(\[]([^\s\d][^\s()]{0,9})[)\]]$")  # Level (cubits)
_UNIT_HEADING = re.compile(r"(temp(erature)?|pressure|measurement)?units?(ofmeasure(ment)?)?|uom")
# Abs Pres, psi (LGR S/N: 1); Pressure/kPa; pressureInHg
_HEADING_PART = re.compile(
    r"(?:^|[,(\[/-]|(?<=[a-z])(?=[A-Z]\w\w))(?=([^,()\[\]]{1,12})(?:[,()\[\]]|$))"
)
_UNIT_TITLE = re.compile(r'\b(?:units?|scale)"?\s*[:=,;\t][\s"]*([^",;\t]+)', re.I)  # Unit: °F

Label = tuple[str, units.Unit | None]
"""What a number is called, and the unit printed with it."""


class Place(NamedTuple):
    """Where a field stands among a line's cells, and the unit that its label states."""

    at: int
    unit: units.Unit | None


def names_a_field(heading: str, fields: Fields) -> bool:
    return bool(match_labels(fields, [(heading, split_heading(heading)[1])]))


def find_field_columns(table: Table, fields: Fields, taken: Sequence[int]) -> dict[str, Place]:
    """By the fields' `column`, or else by the headings, or else in the fields' order."""
    found = {name: table.find(field.column) for name, field in fields.items() if field.column}
    found = found or _by_heading_or_order(table, fields, taken)
    for name, at in found.items():
        bracket = _ONE_WORD_IN_BRACKETS.search(table.headings[at])
        _check_unit(bracket[1] if bracket else "", name, fields[name], at)
    return {
        name: Place(
            at,
            _unit_in_heading(table.headings[at], fields[name])
            or _unit_in_titles(table, fields[name]),
        )
        for name, at in found.items()
    }


def _unit_in_heading(heading: str, field: SensorField) -> units.Unit | None:
    """Knowing the field's dimension, a unit can be told in more places than its usual one."""
    parts = (numbers.find_unit(text.replace(" ", "")) for text in _HEADING_PART.findall(heading))
    return split_heading(heading)[1] or next(filter(field.can_convert, parts), None)


def _unit_in_titles(table: Table, field: SensorField) -> units.Unit | None:
    stated = (numbers.find_unit(m[1]) for line in table.titles if (m := _UNIT_TITLE.search(line)))
    return next(filter(field.can_convert, stated), None)


def find_unit_columns(table: Table, fields: Fields, places: dict[str, Place]) -> dict[str, int]:
    """The column that gives each field's unit: one beside the field's, or one so headed."""
    headed = [
        at for at, text in enumerate(table.headings) if _UNIT_HEADING.fullmatch(plain_name(text))
    ]

    def has_unit_of(index: int, field: SensorField) -> bool:
        return any(field.can_convert(numbers.find_unit(cell)) for cell in table.sample[index])

    found = {}
    for name, (at, _) in places.items():
        beside = [
            n for n in (at + 1, at - 1) if n in headed or _holds_units(table, n, [fields[name]])
        ]
        # A column beside another field of the same dimension is that field's.
        others = [place.at for other, place in places.items() if other != name]
        own = [n for n in beside if n == at + 1 or n - 1 not in others]
        own += headed if len(headed) == 1 else [n for n in headed if n - 1 not in others]
        if usable := [index for index in own if has_unit_of(index, fields[name])]:
            found[name] = usable[0]
        for index in () if usable else own:
            is_anothers = any(has_unit_of(index, field) for field in fields.values())
            if table.sample[index] and not is_anothers and (index == at + 1 or len(fields) == 1):
                _check_unit(table.sample[index][0], name, fields[name], at)
    return found


def _holds_units(table: Table, at: int, fields: Collection[SensorField]) -> bool:
    stated = [numbers.find_unit(cell) for cell in table.sample[at]] if 0 <= at < table.width else []
    return bool(stated) and any(all(map(field.can_convert, stated)) for field in fields)


def _check_unit(symbol: str, name: str, field: SensorField, at: int) -> None:
    if refusal := unit_refusal(symbol, name, field, f"column: {at + 1}"):
        raise refusal


def unit_refusal(symbol: str, name: str, field: SensorField, setting: str) -> InputError | None:
    """For a unit that cannot be converted, unless the settings single out this number."""
    is_vouched_for = field.column or field.key or field.scale != 1
    if not (symbol and field.unit.symbol) or is_vouched_for:
        return None
    unit = numbers.find_unit(symbol)
    is_bare_degree = unit == units.UNITS["°"] and field.unit.dimension == units.TEMPERATURE
    if field.can_convert(unit) or is_bare_degree or symbol.lower() == field.unit.symbol.lower():
        return None
    return InputError(
        f"gives {name} in {symbol[:40]!r}, which is no known unit of {field.unit.dimension}.",
        f"Set the field's unit to the one that the numbers are in, and give it {setting}\n"
        f"  If their unit has no name, give the scale that turns it into {field.unit.symbol}",
    )


def _by_heading_or_order(table: Table, fields: Fields, taken: Sequence[int]) -> dict[str, int]:
    others = [index for index in range(len(table.headings)) if index not in taken]
    labels = [(table.headings[index], split_heading(table.headings[index])[1]) for index in others]
    matched = {name: others[index] for name, index in match_labels(fields, labels).items()}
    if len(matched) == len(fields):
        return matched
    others = [index for index in others if not _holds_units(table, index, fields.values())]
    if any(table.headings):
        others = [index for index in others if any(map(table.is_data, table.sample[index]))]
    while len(others) > len(fields) and not table.sample[others[-1]]:
        others.pop()  # Many sketches end each line with a separator.
    # A device's own lines have no time, and its headings may be anything.
    is_named = taken and len(others) > 1 and all(table.headings[index] for index in others)
    ordered = dict(zip(fields, others, strict=False))
    fits = all(_could_head(table.headings[at], name, fields[name]) for name, at in ordered.items())
    if len(others) == len(fields) and fits and not is_named and matched.items() <= ordered.items():
        return ordered
    numeric = [index for index in others if any(map(numbers.is_reading, table.sample[index]))]
    choices = ", ".join(
        f"{index + 1} ({table.headings[index] or table.sample[index][0]})" for index in numeric[:12]
    )
    remedy = "Give each field the number of its column, with column:" if numeric else ""
    if not any(table.headings) and len(numeric) == 2 * len(fields) == 2:
        remedy += '\n  If the first is a time, set time_column: 1; for decimal commas, decimal: ","'
    name = next(name for name in fields if name not in matched)
    cause = f"does not show which column is {name}. Those with numbers: {choices or 'none'}."
    raise InputError(cause, remedy)


def match_labels(fields: Fields, labels: Sequence[Label]) -> dict[str, int]:
    """The place of each field's label: by name, or else by a usual abbreviation.

    A guess stands only if no other field or label fits as well.
    """
    matched: dict[str, int] = {}
    merits = {
        (name, index): _merit(name, field, label, len(fields) == 1)
        for name, field in fields.items()
        for index, label in enumerate(labels)
    }
    for level in (4, 3, 2, 1):
        pairs = [
            (name, index)
            for (name, index), merit in merits.items()
            if merit == level and name not in matched and index not in matched.values()
        ]
        for name, index in pairs:
            if level == 4 or sum(name == n or index == i for n, i in pairs) == 1:
                matched.setdefault(name, index)
    return matched


def _could_head(heading: str, name: str, field: SensorField) -> bool:
    """Whether nothing in a heading shows it to be of some other quantity than the field."""
    short, unit = split_heading(heading)
    is_another = short in _QUANTITIES and any(
        _abbreviates(plain_name(name), word) for word in _QUANTITIES.keys() - {short}
    )
    unit_fits = not unit or not field.unit.symbol or unit.dimension == field.unit.dimension
    return not heading or (unit_fits and not field.key and not is_another)


def _merit(name: str, field: SensorField, label: Label, is_only_field: bool) -> int:
    text, unit = label
    wanted, (short, _) = plain_name(field.key or name), split_heading(text.rpartition(".")[2])
    if wanted == plain_name(text):
        return 4
    if unit and field.unit.symbol and unit.dimension != field.unit.dimension:
        return 0
    if wanted == short:
        return 3 if unit in (None, field.unit) else 2
    if field.key:
        return 0
    spelt_out = next((word for word in _QUANTITIES if short and _abbreviates(short, word)), None)
    if spelt_out and (_abbreviates(wanted, spelt_out) or (is_only_field and spelt_out in wanted)):
        return 2
    # A unit alone is not enough: a set point or a dew point is in °C too.
    return int(is_only_field and short in _ANY_QUANTITY)


def _abbreviates(short: str, word: str) -> bool:
    return word.startswith(short) or short in _QUANTITIES[word]
