"""From the model's estimates to uncertain values."""

from collections.abc import Callable
from typing import Any

import numpy as np

from streamuncertain.core import Key, apply, gamma, normal, student_t, uniform
from streamuncertain.core.arrays import Floats
from streamuncertain.models.gps.course import heading
from streamuncertain.models.gps.jumps import mixture_radii_m
from streamuncertain.models.position import VELOCITY_DF, Position, Velocity
from streamuncertain.models.round_error import RoundError

WIDEST_SIGMA = 4.0
"""In r95s. The tail is cut off there, so that far zones can be ruled out without a draw."""
REACH_SIGMAS = 5.0


def position(estimates: Any, key: Callable[[str], Key]) -> Position:
    """`estimates` are rows of `ESTIMATE`, and `key` names a leaf for those rows."""
    error = RoundError.with_radii(estimates["r50_m"], estimates["r95_m"])
    widest_m = WIDEST_SIGMA * estimates["r95_m"]
    # One precision for both axes makes the error round, with a heavy tail.
    precision = gamma(error.df / 2, 2 / error.df, key=key("precision"))
    sigma_m = apply(_sigma_m, error.scale_m, precision, widest_m, name="scale")
    east_m, north_m = normal(key=key("east")) * sigma_m, normal(key=key("north")) * sigma_m
    reach_m = REACH_SIGMAS * widest_m

    if (estimates["doubt"] > 0).any():
        is_other = uniform(key=key("jump")) < np.nan_to_num(estimates["doubt"])  # Or no fix.
        other_m = estimates["other_end_m"]
        east_m, north_m = east_m + is_other * other_m.real, north_m + is_other * other_m.imag
        reach_m += np.abs(other_m)
    r50_m, r95_m = mixture_radii_m(estimates)
    lat, lon, velocity = estimates["lat"], estimates["lon"], _velocity(estimates, key)
    return Position(lat, lon, east_m, north_m, r50_m, r95_m, reach_m, velocity)


def _sigma_m(scale_m: Floats, precision: Floats, widest_m: Floats) -> Floats:
    return np.minimum(scale_m / np.sqrt(precision), widest_m)


def _velocity(estimates: Any, key: Callable[[str], Key]) -> Velocity:
    speed_mps, scale_mps = estimates["speed_mps"], estimates["speed_scale_mps"]
    speed = abs(student_t(VELOCITY_DF, speed_mps, scale_mps, key=key("speed")))
    course = heading(estimates["course_deg"], estimates["firmness"], key("right"), key("ahead"))
    angle = np.radians(estimates["course_deg"])
    # Where the course is in doubt, part of the speed is spread and not mean.
    aimed = estimates["firmness"] ** 2 / (1 + estimates["firmness"] ** 2)
    east_mps, north_mps = aimed * speed_mps * np.sin(angle), aimed * speed_mps * np.cos(angle)
    sigma_mps = np.hypot(scale_mps, (1 - aimed) * speed_mps)
    return Velocity(speed, course, east_mps, north_mps, sigma_mps, estimates["is_reported"] == 1)
