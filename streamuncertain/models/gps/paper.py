"""Bornholt's model of GPS error: each fix is off by its own, independent Rayleigh distance."""

import math

import numpy as np

from streamuncertain.core import Key, apply, normal
from streamuncertain.core.arrays import Floats
from streamuncertain.models.position import Position, Velocity

R95_PER_HDOP_M = 5.0
USUAL_R95_M = 10.0
_R95_PER_SIGMA = math.sqrt(math.log(400))


def position(lat: Floats, lon: Floats, r95_m: Floats, key: Key) -> Position:
    sigma_m = r95_m / _R95_PER_SIGMA + 0 * lat
    east_m = normal(0.0, sigma_m, key=Key(f"{key.name}.east", key.record))
    north_m = normal(0.0, sigma_m, key=Key(f"{key.name}.north", key.record))
    r50_m, r95_m, reach_m = (sigma_m * math.sqrt(-2 * math.log(p)) for p in (0.5, 0.05, 1e-6))
    return Position(lat, lon, east_m, north_m, r50_m, r95_m, reach_m)


def velocity(start: Position, end: Position, step_s: Floats) -> Velocity:
    """The velocity from two fixes. NaN unless some time lies between them."""
    east_m, north_m = start.ground.way_to(end.ground.point_m)
    step_s = np.where(step_s > 0, step_s, np.nan)
    east_mps = (end.east_m - start.east_m + east_m) / step_s
    north_mps = (end.north_m - start.north_m + north_m) / step_s
    return Velocity(
        apply(np.hypot, east_mps, north_mps, name="speed"),
        apply(bearing_deg, east_mps, north_mps, 0.0, name="course"),
        east_m / step_s,
        north_m / step_s,
        np.hypot(start.r95_m, end.r95_m) / _R95_PER_SIGMA / step_s,
        np.zeros(len(step_s), np.bool_),
    )


def bearing_deg(right: Floats, ahead: Floats, facing_deg: Floats | float) -> Floats:
    return (facing_deg + np.degrees(np.arctan2(right, ahead))) % 360
