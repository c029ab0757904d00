"""From the text that a device gives for a field to its value, in lines, tables and JSON alike."""

import json
import logging
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streamuncertain import units
from streamuncertain.core.arrays import Bools, Floats
from streamuncertain.errors import InputError
from streamuncertain_drivers.sensor.fields import Fields, SensorField
from streamuncertain_drivers.sensor.labels import unit_refusal
from streamuncertain_drivers.tables import numbers
from streamuncertain_drivers.tables.table import split_heading

_RECORDS_TO_WAIT = 50
"""A field that is in none of so many records is probably misnamed."""
_UNIT_KEYS = ("unit", "units", "uom", "unit_of_measurement", "attributes.unit_of_measurement")
_SHARED_UNIT_KEYS = ("tempunit", "temp_unit", "pressureunit", "speedunit", "scale", "u")
"""Tasmota's and their like, which hold for every value of their dimension."""

log = logging.getLogger("streamuncertain")

parse_json = json.JSONDecoder(parse_float=str, parse_int=str).decode
"""Leaves numbers as they were written, like any other cell."""


def json_cells(item: Any, path: str = "") -> dict[str, str]:
    """The text of each value by its path, such as `AM2301.Temperature`."""
    if not isinstance(item, dict | list):
        return {path: "" if item is None else str(item)}
    cells = {}
    for key, inner in item.items() if isinstance(item, dict) else enumerate(item):
        name = f"{path}.{key}" if path else str(key)
        if isinstance(inner, str):
            cells[name] = inner
        else:
            cells |= json_cells(inner, name)
    return cells


def unit_in_json(cells: Mapping[str, str], path: str, field: SensorField) -> str:
    """What other keys say of a value's unit, as written. Keys are in lower case."""
    folder, dot, leaf = path.rpartition(".")
    own = [cells.get(key, "") for key in (f"{path}_unit", f"{path}unit", f"units.{path}")]
    if own[0] in ("celsius", "fahrenheit"):  # Zigbee2MQTT's, which is only that of the display.
        own[0] = ""
    beside = [cells.get(folder + dot + key, "") for key in _UNIT_KEYS]
    above = path[: folder.rfind(".") + 1]  # StatusSNS.TempUnit, for StatusSNS.DS18B20.Temperature
    shared = [cells.get(top + key, "") for top in (above, "") for key in _SHARED_UNIT_KEYS]
    for text in filter(None, (*own, *beside, *shared)):
        if field.can_convert(numbers.find_unit(text)):
            return text
    # A known unit beside several values is that of another, and a number there counts devices.
    if leaf != "value":
        is_share = field.unit.dimension == units.NUMBER
        beside = [text for text in beside if not (is_share or numbers.find_unit(text))]
    return next((text for text in (*own, *beside) if text and not numbers.is_reading(text)), "")


class FieldReader:
    """Reads one source's cells. It counts those that it cannot, and warns once for each field."""

    def __init__(self, fields: Fields, decimal: str | None, rejected: Counter[str] | None) -> None:
        """With no counter, it is only trying the cells, and says nothing."""
        self._fields, self._rejected = fields, Counter() if rejected is None else rejected
        self._may_warn = set(() if rejected is None else fields)
        self._unseen, self._records = set(fields), 0
        self.words = frozenset(word for field in fields.values() for word in field.words)
        self._given_decimal = self.decimal = decimal
        """The decimal mark, once a setting or a number has shown it."""
        self.refusal: InputError | None = None
        """Why a number was left out for its unit."""

    def is_value(self, cell: str) -> bool:
        return numbers.is_reading(cell) or cell.strip().lower() in self.words

    def cell(self, name: str, cell: str, unit: units.Unit | None = None) -> float:
        """In the field's own unit. `unit` is one that was stated apart from the number."""
        field = self._fields[name]
        value = field.words.get(cell.strip().lower(), math.nan) if field.words else math.nan
        if math.isnan(value) and not field.values:
            value = self._number(cell, unit or field.unit)
        if math.isnan(value) and not numbers.NO_VALUE.fullmatch(cell.strip()):
            self._count_unreadable(name, [cell])
        return field.converted(value, unit)

    def labelled(self, name: str, cell: str, label: str, symbol: str) -> float:
        """A cell whose label, or a `symbol` with it, may state its unit."""
        field = self._fields[name]
        if not symbol:
            unit = split_heading(label)[1]
            return self.cell(name, cell, unit if unit and field.can_convert(unit) else None)
        unit = numbers.find_unit(symbol)
        if field.can_convert(unit):
            return self.cell(name, cell, unit)
        # Its key is no proof of a `value`, where messages of several quantities share one layout.
        is_shared = re.search(r"(value|\bv)$", label, re.I)
        is_another = unit and is_shared and field.unit.symbol and field.scale == 1
        refusal = unit_refusal(symbol, name, field, f"key: {label!r}")
        if not (refusal or is_another):
            return self.labelled(name, cell, label, "")
        self._rejected[f"{name} in another unit"] += 1
        if refusal:
            self.refusal = refusal
            self._warn(name, f"is given in {symbol[:40]!r}", refusal.remedy)
        return math.nan

    def column(
        self, name: str, cells: numbers.Column, decimal: str, unit: units.Unit | None, rows: Bools
    ) -> Floats:
        """In the field's own unit, from a table. Only these `rows` are records."""
        field = self._fields[name]
        values = numbers.parse_numbers(cells, decimal, unit or field.unit)
        if field.values or (field.words and np.isnan(values).any()):
            named = np.array([field.words.get(str(c).strip().lower(), math.nan) for c in cells])
            values = named if field.values else np.fmax(values, named)
        self._count_unreadable(name, numbers.unreadable(cells, rows & np.isnan(values)))
        return field.converted(values, unit)

    def columns(self, records: Sequence[Mapping[str, float]]) -> dict[str, Floats]:
        """In SI, from what `cell` gave for each record."""
        self._records += len(records)
        if self._unseen:
            self._unseen.difference_update(*records)
            for name in sorted(self._unseen) if self._records >= _RECORDS_TO_WAIT else ():
                cause = f"is in none of the first {_RECORDS_TO_WAIT} records"
                self._warn(name, cause, "If it should be, give it the device's name, with key:")
        return {
            name: field.to_si(np.array([record.get(name, math.nan) for record in records]))
            for name, field in self._fields.items()
        }

    def _count_unreadable(self, name: str, cells: Sequence[str]) -> None:
        if cells:
            self._rejected[f"unreadable {name}"] += len(cells)
            remedy = "If it is text, list the field's values, as in values: [open, closed]"
            if self._fields[name].values:
                remedy = "Add it to the field's values."
            self._warn(name, f"cannot be read from {cells[0][:80]!r}", remedy)

    def _warn(self, name: str, cause: str, remedy: str) -> None:
        if name in self._may_warn:
            self._may_warn.remove(name)
            log.warning("The field %s %s, so is missing.\n  %s", name, cause, remedy)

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
