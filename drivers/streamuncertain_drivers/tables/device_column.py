"""The column that says whose record each row is."""

import re
from collections.abc import Collection
from itertools import groupby

from streamuncertain_drivers.tables.table import Table, plain_name

_NAMES_A_DEVICE = re.compile(  # Device ID, entity_id, IMEI
    "(device|sensor|entity|vehicle|vessel|tracker|node|probe|logger|asset|station)(id|name|no|sn|serial)?"
    "|imei|mmsi|deveui|mac(address)?|serial(number|no)|uniqueid|unitid|tid|callsign|icao(24)?"
)
_MAY_NAME_A_DEVICE = re.compile(  # Boat, user_id, individual-local-identifier
    "(user|person|boat|ship|car|truck|bus|taxi|driver|animal|collar|phone|room|channel)"
    "(id|name)?|name|(license|licence)?plate|registration|individuallocalidentifier"
)
_NAMES_A_QUANTITY = ("field", "parameter", "metric", "variable", "quantity")
"""Beside a column of values, each of these makes its rows a series of their own."""


def find_device_column(
    table: Table, headings: Collection[str], taken: Collection[int]
) -> list[int]:
    """The first column with one of these headings, or else with a usual one; or none.

    A column that tells rows apart goes before one that says the same in all.
    """
    names = [plain_name(heading) for heading in table.headings]
    given = [names.index(name) for name in map(plain_name, headings) if name in names]
    usual = [
        index
        for index, name in enumerate(names)
        if index not in taken and _names_devices(name, table.sample[index], "value" in names)
    ]
    return given[:1] or sorted(usual, key=lambda index: len(set(table.sample[index])) < 2)[:1]


def _names_devices(name: str, cells: list[str], is_beside_values: bool) -> bool:
    if not cells or any(re.fullmatch(r"-?\d+[.,]\d+", cell) for cell in cells):
        return False  # Fractions under `sensor` are its readings.
    if name == "id":  # One that never repeats counts the rows.
        return 2 * len(set(cells)) <= len(cells)
    if _MAY_NAME_A_DEVICE.fullmatch(name):  # Devices take turns; the legs of one journey do not.
        return len(list(groupby(cells))) > 2 * len(set(cells))
    return bool(_NAMES_A_DEVICE.fullmatch(name)) or (is_beside_values and name in _NAMES_A_QUANTITY)
