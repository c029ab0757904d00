"""From the text that a device gives for a field to its value, in lines, tables and JSON alike."""

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streamuncertain import units
from streamuncertain.core.arrays import Floats
from streamuncertain_drivers.sensor.fields import Fields
from streamuncertain_drivers.tables import numbers

parse_json = json.JSONDecoder(parse_float=str, parse_int=str).decode
"""Leaves numbers as they were written, like any other cell."""


def json_cells(item: Any, path: str = "") -> dict[str, str]:
    """The text of each value by its path, such as `AM2301.Temperature`."""
    if not isinstance(item, dict | list):
        return {path: "" if item is None else str(int(item) if isinstance(item, bool) else item)}
    cells = {}
    for key, inner in item.items() if isinstance(item, dict) else enumerate(item):
        name = f"{path}.{key}" if path else str(key)
        if isinstance(inner, str):
            cells[name] = inner
        else:
            cells |= json_cells(inner, name)
    return cells


class FieldReader:
    """Reads one source's cells, and counts those that it cannot."""

    def __init__(self, fields: Fields, decimal: str | None, rejected: Counter[str]) -> None:
        self._fields, self._rejected = fields, rejected
        self._given_decimal = self.decimal = decimal
        """The decimal mark, once a setting or a number has shown it."""

    def cell(self, name: str, cell: str, unit: units.Unit | None = None) -> float:
        """In the field's own unit. `unit` is one that was stated apart from the number."""
        field = self._fields[name]
        value = self._number(cell, unit or field.unit)
        if math.isnan(value) and not numbers.NO_VALUE.fullmatch(cell.strip()):
            self._rejected[f"unreadable {name}"] += 1
        return field.converted(value, unit) if unit else value

    def column(self, name: str, cells: Sequence[str], unit: units.Unit | None, mark: str) -> Floats:
        """In SI, from a table's cells with this decimal mark."""
        field = self._fields[name]
        values = numbers.parse_numbers(cells, mark, unit or field.unit)
        self._rejected[f"unreadable {name}"] += numbers.count_unreadable(cells, values)
        return field.to_si(field.converted(values, unit) if unit else values)

    def columns(self, records: Sequence[Mapping[str, float]]) -> dict[str, Floats]:
        """In SI, from what `cell` gave for each record."""
        return {
            name: field.to_si(np.array([record.get(name, math.nan) for record in records]))
            for name, field in self._fields.items()
        }

    def _number(self, cell: str, unit: units.Unit) -> float:
        if "," not in cell and self._given_decimal != ",":
            try:
                return float(cell)
            except ValueError:
                return numbers.parse_number(cell, ".", unit)
        self.decimal = self._given_decimal or numbers.decimal_mark([cell]) or self.decimal
        if self.decimal is None:
            self._rejected["a comma for decimals or thousands (set decimal)"] += 1
            return math.nan
        return numbers.parse_number(cell, self.decimal, unit)
