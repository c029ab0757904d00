"""SenML (RFC 8428), in which each measurement is a record with its own name, unit and time."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from streamuncertain_drivers.tables.numbers import parse_number

_VALUE_KEYS = ("v", "vs", "vb")
_BASE_KEYS = ("bn", "bt", "bu", "bv")
_KEYS = {*_VALUE_KEYS, *_BASE_KEYS, "n", "u", "t", "s", "ut", "vd", "bs", "bver"}
_FIRST_ABSOLUTE_S = 2**28
"""A smaller time counts from now."""
_UNITS = {"/": "m/m", "/100": "%", "%EL": "%", "l": "L", "l/s": "L/s", "1/s": "Hz", "1/min": "rpm"}
_UNITS |= {"lat": "°", "lon": "°", "count": ""}
"""Those that SenML spells in its own way. `/` is a ratio."""


class _Measurement(NamedTuple):
    base_name: str
    labels: list[str]
    time_s: float
    value: str
    unit: str


def is_pack(message: Any) -> bool:
    """A list of records; or one on its own, which must have a unit to be told from other JSON."""
    if isinstance(message, dict):
        return "u" in message and is_pack([message])
    if not (isinstance(message, list) and all(isinstance(each, dict) for each in message)):
        return False
    keys = set[str]().union(*message)
    return keys <= _KEYS and not (keys.isdisjoint(_VALUE_KEYS) or keys.isdisjoint(("n", "bn")))


def instants(pack: Any, now_s: float, by_base_name: bool) -> list[tuple[float, dict[str, str]]]:
    """In order, each time in the pack with the cells of a plain message that says the same.

    A label that fits two measurements of one time is neither's.
    """
    groups = defaultdict[tuple[float, str], dict[str, set[tuple[str, str]]]](dict)
    for each in _measurements(pack, now_s):
        group = groups[each.time_s, each.base_name * by_base_name]
        for label in each.labels:
            group.setdefault(label.lower(), set()).add((each.value, each.unit))
    found = []
    for (time_s, base_name), group in sorted(groups.items()):
        cells = {"bn": base_name}
        for label, said in group.items():
            if label and len(said) == 1:
                [(cells[label], cells[f"{label}_unit"])] = said
        found.append((time_s, cells))
    return found


def _measurements(pack: Any, now_s: float) -> Iterator[_Measurement]:
    """A base field holds until a later record replaces it."""
    base = {"bn": "", "bt": "0", "bu": "", "bv": ""}
    for place, given in enumerate(pack if isinstance(pack, list) else [pack]):
        record = {key: str(value) for key, value in given.items() if value is not None}
        base |= {key: record[key] for key in _BASE_KEYS if key in record}
        time_s = parse_number(base["bt"]) + parse_number(record.get("t", "0"))
        key = next((key for key in _VALUE_KEYS if key in record), None)
        if not key or math.isnan(time_s):
            continue
        value, unit = record[key], record.get("u", base["bu"]) * (key == "v")
        if key == "v" and base["bv"]:
            value = str(parse_number(base["bv"]) + parse_number(value))
        name = base["bn"] + record.get("n", "")
        path = f"{place}.{key}" if isinstance(pack, list) else key
        labels = [name, record.get("n", ""), re.split("[:/]", name)[-1], path]
        labels = [unit, path] if unit in ("lat", "lon") else labels
        if unit == "%" and 0 < parse_number(value) <= 1:  # The standard's meaning, or the usual.
            unit = "% (a ratio, or a percentage)"
        time_s += now_s if time_s < _FIRST_ABSOLUTE_S else 0
        yield _Measurement(base["bn"], labels, time_s, value, _UNITS.get(unit, unit))
