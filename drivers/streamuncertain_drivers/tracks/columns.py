"""Which of a table's columns hold the parts of its fixes."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from streamuncertain.core.arrays import Bools, Floats
from streamuncertain.errors import InputError
from streamuncertain_drivers.tables import numbers
from streamuncertain_drivers.tables.table import Cells, Table, plain_name
from streamuncertain_drivers.tracks.fixes import Part, find_parts
from streamuncertain_drivers.tracks.options import Role, TrackOptions

_FRACTION = re.compile(r"-?\d+[.,]\d+")  # -122.25
_DEGREES_AND_MINUTES = re.compile(r"[-+NSEW]? ?\d{4,5}[.,]\d+ ?[NSEW]?")  # 5236.0717N
_TOO_MANY_MINUTES = re.compile(r"[6-9]\d[.,]")
_HEMISPHERES = {"lat": re.compile("[NSns]"), "lon": re.compile("[EWew]")}
_HEMISPHERE_HEADING = re.compile(r"(?i)lat|lon|hemi|^(n\W?s|e\W?w)$")  # lat_dir, N/S


class FixColumns:
    """Finds a table's columns of fixes, other than those `taken`, and reads them."""

    def __init__(self, table: Table, options: TrackOptions, taken: Sequence[int]) -> None:
        self._options = options
        given = {role: table.find(column) for role, column in options.columns.items() if column}
        named = {
            at: part
            for text, part in find_parts(table.headings).items()
            if (at := table.headings.index(text)) not in (*taken, *given.values())
            and part.role not in options.columns
        }
        places = [*given.items(), *((part.role, at) for at, part in named.items())]
        if not {"lat", "lon"} <= dict(places).keys():
            places += _unnamed_coordinates(table, taken)
        has_minutes = any(
            table.mostly(at, _DEGREES_AND_MINUTES.fullmatch)
            and not any(map(_TOO_MANY_MINUTES.search, table.sample[at]))
            for role, at in places
            if role in ("lat", "lon")
        )
        self._places: dict[Part, int] = {}
        self._hemispheres: dict[Part, int] = {}
        for role, at in places:
            if role not in ("lat", "lon"):
                part = named.get(at) or Part(role, table.headings[at])
                self._places.setdefault(part._replace(decimal=table.decimal(at)), at)
            elif all(part.role != role for part in self._places):
                # No coordinate has thousands grouped, so any comma is a decimal mark.
                decimal = "," if table.mostly(at, lambda cell: "," in cell) else "."
                self._places[part := Part(role, table.headings[at], decimal, has_minutes)] = at
                for index, heading in enumerate(table.headings):
                    is_its_own = index == at + 1 or _HEMISPHERE_HEADING.search(heading)
                    if is_its_own and table.mostly(index, _HEMISPHERES[role].fullmatch):
                        self._hemispheres[part] = index
        for part in self._places:
            if part.role == "speed" and re.search(r"[(\[].", part.label) and not part.unit(options):
                cause = f"its heading {part.label!r} states no known unit of speed."
                raise InputError(cause, "Give the source speed_unit: m/s, km/h, mph or kn")
        names = map(plain_name, table.headings)
        self._speed_units = [at for at, name in enumerate(names) if name.startswith("speedunit")]
        self.used = [*self._places.values(), *self._hemispheres.values(), *self._speed_units]
        self.numeric = [
            at for part, at in self._places.items() if part.role not in ("valid", "provider")
        ]

    def read(self, cells: Cells, rows: Bools, rejected: Counter[str]) -> dict[Part, Floats]:
        parts = {part: part.read(cells[at], self._options) for part, at in self._places.items()}
        for part, at in self._places.items():
            if part.role == "speed" and self._speed_units:
                stated = list(map("{} {}".format, cells[at], cells[self._speed_units[0]]))
                parts[part] = part.read(stated, self._options)
        for part, at in self._hemispheres.items():
            negative = [cell.strip().upper() in ("S", "W") for cell in cells[at]]
            parts[part] = np.where(negative, -np.abs(parts[part]), parts[part])
        for part, at in self._places.items():
            if part.role not in ("lat", "lon", "provider"):
                unread = numbers.unreadable(cells[at], rows & np.isnan(parts[part]))
                unread = [text for text in unread if not numbers.PLAIN.fullmatch(text)]  # A code.
                rejected[f"unreadable {part.role}"] += len(unread)
        return parts


def _unnamed_coordinates(table: Table, taken: Sequence[int]) -> list[tuple[Role, int]]:
    """They have the most decimals, and only a longitude beyond 90° tells them apart."""
    decimals = {
        index: max(len(re.split("[.,]", cell)[1]) for cell in fractions)
        for index, cells in enumerate(table.sample)
        if index not in taken and (fractions := list(filter(_FRACTION.fullmatch, cells)))
    }
    largest = {
        index: np.nanmedian(abs(numbers.parse_numbers(table.sample[index], table.decimal(index))))
        for index in sorted(decimals, key=lambda index: -min(decimals[index], 5))[:2]
    }
    pair = sorted(largest, key=largest.__getitem__)
    if len(pair) == 2 and abs(pair[0] - pair[1]) == 1:
        lat, lon = pair
        if largest[lat] <= 90 < largest[lon] <= 180 and decimals[lat] >= 3:
            return [("lat", lat), ("lon", lon)]
    raise InputError(
        "does not show which columns are the latitude and the longitude.",
        "Give the source their headings or numbers, as in: columns: {lat: 2, lon: 3}",
    )
