"""The parts of a fix: what tables, GPX and JSON call them, and the checks that they must pass."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from streamuncertain import coordinates, units
from streamuncertain.core.arrays import Floats
from streamuncertain.errors import InputError
from streamuncertain.models.earth import Ground, length
from streamuncertain.pipeline.driver import Readings
from streamuncertain_drivers.tables import numbers
from streamuncertain_drivers.tables.table import plain_name, split_heading
from streamuncertain_drivers.tracks.options import Role, TrackOptions

_HORIZONTAL = "(horizontal|horiz|hor|h)acc(uracy)?|accuracyhoriz(ontal)?"
# For each role: its column in `Readings`, its dimension, and the names that it goes by.
_ROLES: dict[Role, tuple[str, units.Dimension, str]] = {
    "lat": ("lat", units.ANGLE, "lat(itude)?(dd|ns)?"),
    "lon": ("lon", units.ANGLE, "(lon|lng|long|longitude)(dd|ew)?"),
    "speed": ("speed_mps", units.SPEED, "speed|spd|sog|groundspeed|speedoverground|vel(ocity)?"),
    "course": ("course_deg", units.ANGLE, "course(overground)?|cog|bearing|heading"),
    "hdop": ("hdop", units.NUMBER, "hdop"),
    "satellites": ("satellites", units.NUMBER, "(num)?(sats?|satellites)(used)?|numsv"),
    "accuracy": (
        "accuracy_m",
        units.LENGTH,
        f"(pos)?acc(uracy)?|ep[eh]|h(orizontal)?error|{_HORIZONTAL}",
    ),
    "altitude": ("altitude_m", units.LENGTH, "alt(itude)?|ele(vation)?"),
    "valid": (
        "valid",
        units.NUMBER,
        "(is|fix)?valid|fix(type|mode|quality|status)?|qual(ity)?|status",
    ),
    "provider": ("accuracy_m", units.NUMBER, "provider|src|(?<=location)source"),
}
_NO_FIX = {"v", "void", "invalid", "nofix", "notfixed", "nogps", "nolock", "nosignal", "-1"}
_NO_FIX |= {"estimated", "deadreckoning", "estimateddeadreckoning"}
_DENIALS = {"0", "00", "n", "no", "none", "false", "dr"}
_AIS_CODES = {"speed": 102.3, "course": 360.0, "accuracy": 1.0}
"""Its codes for "not available". Its accuracy is a flag, and no length."""
_VOID_BY_LABEL = {"valid": {"f"}, "qual": {"6", "7", "8"}}
"""PostgreSQL's false; and NMEA's qualities for an estimated, a typed and a simulated position."""
_COUNTS_SOUTH_OR_WEST = re.compile(r"[(\[](°|deg\w*)? ?(S|W|[Ss]outh|[Ww]est)[)\]]")  # Lon (°W)
_FROM_MASTS = {"network", "nlp", "cell", "gsm", "lbs"}
_MAST_ACCURACY_M = 1000.0
"""For a fix that a phone took from the network, and whose accuracy it does not state."""


class Part(NamedTuple):
    """A column or a key that holds one part of each fix."""

    role: Role
    label: str
    decimal: str = "."
    has_minutes: bool = False
    """Whether a coordinate is written ddmm.mmmm, as in NMEA."""
    is_from_ais: bool = False
    may_be_unrelated: bool = False
    """A bare `status` may be a ship's or an engine's, so only what is said of a fix counts."""
    may_be_a_score: bool = False
    """A bare `quality` may be a signal's, or out of ten. Beside GGA's other parts it is NMEA's."""

    def unit(self, options: TrackOptions) -> units.Unit | None:
        """The unit that its label or a setting states."""
        name, unit = split_heading(self.label)
        if unit and unit.dimension == _ROLES[self.role][1]:
            return unit
        # OwnTracks' `vel` is always in km/h. A sailor's SOG is in knots, unless a setting differs.
        symbol = "km/h" if name == "vel" else options.speed_unit or {"sog": "kn"}.get(name)
        return units.UNITS[symbol] if symbol and self.role == "speed" else None

    def read(self, cells: Any, options: TrackOptions) -> Floats:
        if self.role == "valid":
            is_valid = {cell: not self._says_void(cell) for cell in set(cells)}
            return np.array([is_valid[cell] for cell in cells], float)
        if self.role == "provider":
            return np.where([plain_name(c) in _FROM_MASTS for c in cells], _MAST_ACCURACY_M, np.nan)
        unit = self.unit(options) or _usual_unit(self.role)
        values = numbers.parse_numbers(cells, self.decimal, unit)
        if self.role in _AIS_CODES and (self.is_from_ais or unit.symbol == "kn"):
            values[values == _AIS_CODES[self.role]] = np.nan
        values *= unit.scale
        if self.role in ("lat", "lon"):
            for row in np.flatnonzero(np.isnan(values)).tolist():
                values[row] = coordinates.degrees(str(cells[row]))
            if _COUNTS_SOUTH_OR_WEST.search(self.label):
                values = -np.abs(values)
        if self.has_minutes:
            degrees, minutes = np.divmod(np.abs(values), 100)
            values = np.where(minutes < 60, np.copysign(degrees + minutes / 60, values), np.nan)
        return values

    def _says_void(self, cell: str) -> bool:
        text, label = re.sub(r"[.,]0+$", "", cell.strip()), self.label.lower()
        said = text if text == "-1" else plain_name(text)
        if said in _NO_FIX or self.may_be_unrelated:
            return said in _NO_FIX
        is_code = any(key in label and said in codes for key, codes in _VOID_BY_LABEL.items())
        return said in _DENIALS or (is_code and not self.may_be_a_score)


@lru_cache(maxsize=1024)
def role_of(label: str) -> Role | None:
    name = split_heading(label)[0]
    if re.search(r"[(\[]\s*vert", label, re.I):  # accuracy (vertical)
        return None
    for role, (_, _, spellings) in _ROLES.items():
        if re.fullmatch(f"(gps|gnss|location|position|navionics)?({spellings})", name):
            return role
    return None


def is_of_a_fix_alone(label: str) -> bool:
    """Whether nothing but a position has a part of this name, as a compass has an `accuracy`."""
    pattern = f"(gps|gnss|location|position).+|hdop|{_HORIZONTAL}"
    return bool(role_of(label) and re.fullmatch(pattern, split_heading(label)[0]))


def find_parts(labels: Iterable[str]) -> dict[str, Part]:
    """Those of the labels that name a part of a fix. A heading stands in for a missing course."""
    names = {label: split_heading(label)[0] for label in labels}
    has_mmsi = "mmsi" in names.values()
    is_from_gga = {"hdop", "satellites"} <= set(map(role_of, names))
    parts = {
        label: Part(
            role,
            label,
            is_from_ais=has_mmsi or name in ("sog", "cog"),
            may_be_unrelated=name == "status",
            may_be_a_score=name in ("quality", "qual") and not is_from_gga,
        )
        for label, name in names.items()
        if (role := role_of(label))
    }
    courses = [label for label, part in parts.items() if part.role == "course"]
    for label in sorted(courses, key=lambda label: "heading" in label.lower())[1:]:
        del parts[label]
    return parts


def read_fixes(parts: Mapping[Part, Floats], count: int) -> dict[str, Floats]:
    """The columns of so many fixes, all NaN where there is no valid position."""
    columns = {"lat": np.full(count, np.nan), "lon": np.full(count, np.nan)}
    valid = np.ones(count, bool)
    for part, values in sorted(parts.items(), key=lambda item: item[0].role == "provider"):
        name = _ROLES[part.role][0]
        if part.role == "valid":  # Without a fix, a logger repeats its last position.
            valid &= values > 0
        elif part.role not in ("lat", "lon", "altitude"):
            if re.search(_HORIZONTAL, plain_name(part.label)):
                valid &= ~(values < 0)  # As iOS marks an invalid position.
            # Phones write -1 or 0 for what they do not know.
            is_known = values > 0 if part.role in ("hdop", "accuracy") else values >= 0
            if part.role == "course":
                is_known &= values <= 360  # AIS has 511 for no heading.
            values = np.where(is_known, values, np.nan)
        earlier = columns.get(name, values)
        columns[name] = np.where(np.isnan(earlier), values, earlier)
    columns.pop("valid", None)
    lat, lon = columns["lat"], columns["lon"]
    valid &= (np.abs(lat) <= 90) & (np.abs(lon) <= 180) & ((lat != 0) | (lon != 0))
    return {name: np.where(valid, column, np.nan) for name, column in columns.items()}


def read_points(points: Sequence[Mapping[Part, str]], options: TrackOptions) -> dict[Part, Floats]:
    """The values of each part, from messages that each hold their own."""
    parts = sorted(set[Part]().union(*points))
    return {part: part.read([point.get(part, "") for point in points], options) for part in parts}


def check_speed_unit(readings: Readings, parts: Iterable[Part], options: TrackOptions) -> None:
    """Refuse speeds that were taken to be in m/s, but far outrun the positions."""
    if not any(part.role == "speed" and not part.unit(options) for part in parts):
        return
    device = np.array(readings.device or [""] * len(readings))
    order = np.lexsort((readings.time_s, device))
    lat, lon, speed = (readings.columns[name][order] for name in ("lat", "lon", "speed_mps"))
    step_s = np.diff(readings.time_s[order]) * (device[order][1:] == device[order][:-1])
    distance_m = length(np.diff(Ground.at(lat, lon).point_m))
    stated = (speed[1:] + speed[:-1]) / 2
    moving = (step_s > 0) & (step_s <= 900) & (stated > 2) & (distance_m > 0)
    if moving.sum() < 5:
        return
    # Bends and stale positions only raise the ratio, so its lower quartile is the safer witness.
    ratios = stated[moving] * step_s[moving] / distance_m[moving]
    if (ratio := float(np.quantile(ratios, 0.25))) > 1.5:
        likely = min(("km/h", "mph", "kn"), key=lambda u: abs(ratio * units.UNITS[u].scale - 1))
        raise InputError(
            f"its speeds state no unit, and are {ratio:.1f} times too high to be in m/s, "
            "unless the way winds between fixes.",
            f"Give the source the unit that the app uses. The best fit is speed_unit: {likely}",
        )


@lru_cache
def _usual_unit(role: Role) -> units.Unit:
    return units.si_unit(_ROLES[role][1])
