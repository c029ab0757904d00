"""The column that says whose record each row is."""

import re
from collections.abc import Collection

from streamuncertain_drivers.tables.table import Table, plain_name

_NAMES_A_DEVICE = re.compile(  # Device ID, entity_id, IMEI
    "(device|sensor|entity|vehicle|vessel|tracker|node|probe|logger|asset|station)(id|name|no)?"
    "|imei|mmsi|deveui|mac(address)?|serial(number|no)|uniqueid|unitid|tid"
)


def find_device_column(
    table: Table, headings: Collection[str], taken: Collection[int]
) -> list[int]:
    """The first column with one of these headings, or else with a usual one; or none."""
    names = [plain_name(heading) for heading in table.headings]
    found = [names.index(name) for name in map(plain_name, headings) if name in names]
    for index, name in enumerate(names):
        cells = table.sample[index]
        # An `id` that never repeats counts the rows. Fractions under `sensor` are its readings.
        is_id = name == "id" and 2 * len(set(cells)) <= len(cells)
        is_measured = any(re.fullmatch(r"-?\d+[.,]\d+", cell) for cell in cells)
        if (
            (is_id or _NAMES_A_DEVICE.fullmatch(name))
            and cells
            and not (is_measured or index in taken)
        ):
            found.append(index)
    return found[:1]
