"""The column that says whose record each row is."""

import re
from collections.abc import Collection

from streamuncertain_drivers.tables import numbers
from streamuncertain_drivers.tables.table import Table, plain_name

_NAMES_A_DEVICE = re.compile("(?:device|sensor|entity|vehicle)(id|name)?|(mmsi)")


def find_device_column(table: Table, headings: Collection[str] = ()) -> list[int]:
    """The first column with one of these headings, or else with a usual one; or none."""
    names = [plain_name(heading) for heading in table.headings]
    found = [names.index(name) for name in map(plain_name, headings) if name in names]
    for index, match in enumerate(map(_NAMES_A_DEVICE.fullmatch, names)):
        # Under a bare `sensor`, numbers are its readings.
        if match and (match.lastindex or not table.mostly(index, numbers.is_reading)):
            found.append(index)
    return found[:1]
