"""The parts of a fix: what tables, GPX and JSON call them, and the checks that they must pass."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from streamuncertain import units
from streamuncertain.core.arrays import Floats
from streamuncertain.errors import InputError
from streamuncertain.models.earth import Ground, length
from streamuncertain.pipeline.driver import Readings
from streamuncertain_drivers.tables import numbers
from streamuncertain_drivers.tables.table import split_heading
from streamuncertain_drivers.tracks.options import Role, TrackOptions

# For each role: its column in `Readings`, its dimension, and the names that it goes by.
_ROLES: dict[Role, tuple[str, units.Dimension, str]] = {
    "lat": ("lat", units.ANGLE, "lat(itude)?(dd|ns)?"),
    "lon": ("lon", units.ANGLE, "(lon|lng|long|longitude)(dd|ew)?"),
    "speed": ("speed_mps", units.SPEED, "speed|sog|groundspeed|speedoverground|vel(ocity)?"),
    "course": ("course_deg", units.ANGLE, "course|cog|bearing"),
    "hdop": ("hdop", units.NUMBER, "hdop"),
    "satellites": ("satellites", units.NUMBER, "sats?|satellites|numsats?"),
    "accuracy": ("accuracy_m", units.LENGTH, "(horizontal|h)?acc(uracy)?|accuracyhorizontal"),
    "valid": ("valid", units.NUMBER, "valid|fix(type|quality|status)?"),
}
_VOID = {"0", "v", "none", "no fix", "nofix", "false", "invalid", "void"}
_PART = r"(?<!\d)(\d+(?:[.,]\d+)?)"
# 47°36'12.5"N, or W 122 20.5
_DEGREES = re.compile(
    rf"""([-NSEW]?) ?{_PART}[°º\ufffd ]*(?:{_PART}['′’ ]*(?:{_PART}["″”' ]*)?)?([NSEW]?)"""
)


class Part(NamedTuple):
    """A column or a key that holds one part of each fix."""

    role: Role
    label: str
    decimal: str = "."

    def unit(self, options: TrackOptions) -> units.Unit | None:
        """The unit that its label or a setting states."""
        name, unit = split_heading(self.label)
        if unit and unit.dimension == _ROLES[self.role][1]:
            return unit
        # OwnTracks' `vel` is always in km/h. A sailor's SOG is in knots, unless a setting differs.
        symbol = "km/h" if name == "vel" else options.speed_unit or {"sog": "kn"}.get(name)
        return units.UNITS[symbol] if symbol and self.role == "speed" else None

    def read(self, cells: Sequence[str], options: TrackOptions) -> Floats:
        if self.role == "valid":
            return np.array([cell.strip().lower() not in _VOID for cell in cells], float)
        unit = self.unit(options) or _usual_unit(self.role)
        values = numbers.parse_numbers(cells, self.decimal, unit) * unit.scale
        if self.role in ("lat", "lon"):
            for row in np.flatnonzero(~(abs(values) <= 180)).tolist():
                values[row] = _degrees(cells[row])
        return values


@lru_cache(maxsize=1024)
def role_of(label: str) -> Role | None:
    name = split_heading(label)[0]
    for role, (_, _, spellings) in _ROLES.items():
        if re.fullmatch(f"(gps|location|position)?({spellings})", name):
            return role
    return None


def read_fixes(parts: Mapping[Part, Floats], count: int) -> dict[str, Floats]:
    """The columns of so many fixes, all NaN where there is no valid position."""
    columns = {"lat": np.full(count, np.nan), "lon": np.full(count, np.nan)}
    valid = np.ones(count, bool)
    for part, values in parts.items():
        name = _ROLES[part.role][0]
        if part.role == "valid":  # Without a fix, a logger repeats its last position.
            valid &= values > 0
        elif part.role not in ("lat", "lon"):  # Phones write -1 or 0 for what they do not know.
            is_known = values > 0 if part.role in ("hdop", "accuracy") else values >= 0
            values = np.where(is_known, values, np.nan)
        earlier = columns.get(name, values)
        columns[name] = np.where(np.isnan(earlier), values, earlier)
    columns.pop("valid", None)
    lat, lon = columns["lat"], columns["lon"]
    valid &= (np.abs(lat) <= 90) & (np.abs(lon) <= 180) & ((lat != 0) | (lon != 0))
    return {name: np.where(valid, column, np.nan) for name, column in columns.items()}


def read_points(
    points: Sequence[Mapping[str, str]], parts: Mapping[str, Part], options: TrackOptions
) -> dict[Part, Floats]:
    """The values of each part, from fixes that hold their cells by key, as in GPX and JSON."""
    return {
        part: part.read([point.get(key, "") for point in points], options)
        for key, part in sorted(parts.items())
    }


def check_speed_unit(readings: Readings, parts: Iterable[Part], options: TrackOptions) -> None:
    """Refuse speeds that were taken to be in m/s, but far outrun the positions."""
    if not any(part.role == "speed" and not part.unit(options) for part in parts):
        return
    lat, lon, speed = (readings.columns[name] for name in ("lat", "lon", "speed_mps"))
    step_s = np.diff(readings.time_s)
    distance_m = length(np.diff(Ground.at(lat, lon).point_m))
    stated = (speed[1:] + speed[:-1]) / 2
    moving = (step_s > 0) & (step_s <= 120) & (stated > 2) & (distance_m > 0)
    if moving.sum() < 5:
        return
    # Bends and stale positions only raise the ratio, so its lower quartile is the safer witness.
    ratios = stated[moving] * step_s[moving] / distance_m[moving]
    if np.quantile(ratios, 0.25) > 1.5:
        ratio = float(np.median(ratios))
        likely = min(("km/h", "mph", "kn"), key=lambda u: abs(ratio * units.UNITS[u].scale - 1))
        raise InputError(
            f"its speeds state no unit, and are {ratio:.1f} times too high to be in m/s, "
            "unless the way winds between fixes.",
            f"Give the source their unit: m/s if so, or else probably speed_unit: {likely}",
        )


@lru_cache
def _usual_unit(role: Role) -> units.Unit:
    return units.si_unit(_ROLES[role][1])


def _degrees(cell: str) -> float:
    match = _DEGREES.fullmatch(cell.strip().upper()) if len(cell) < 40 else None
    if not match:
        return math.nan
    degrees, minutes, seconds = (
        float((part or "0").replace(",", ".")) for part in match.groups()[1:4]
    )
    if minutes >= 60 or seconds >= 60:
        return math.nan
    sign = -1 if {match[1], match[5]} & {"-", "S", "W"} else 1
    return sign * (degrees + minutes / 60 + seconds / 3600)
