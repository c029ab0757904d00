"""`su.position`: a place that is typed in, with its accuracy."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from streamuncertain.core import Uncertain, normal
from streamuncertain.core.direction import Direction
from streamuncertain.errors import InputError

_NEGLIGIBLE_TURN = 1e-3  # In radians. It would move an error of 10 m by 1 cm.


@cache
def _wgs84() -> Any:
    from pyproj import Geod  # It takes a while to import, and few pipelines need it.

    return Geod(ellps="WGS84")


@dataclass(frozen=True, eq=False)
class Place:
    """An uncertain place, or one for each row: an estimate, and the way from it to the truth.

    The other end of `distance` and `bearing` is another place, or a fix's `position`.
    """

    lat: Any
    lon: Any
    east_m: Uncertain
    north_m: Uncertain

    def __getitem__(self, rows: Any) -> "Place":
        return Place(self.lat[rows], self.lon[rows], self.east_m[rows], self.north_m[rows])

    def distance(self, other: "Place") -> Uncertain:
        """In metres, along the WGS 84 ellipsoid."""
        distance_m: Uncertain = np.hypot(*self._way_to(other))
        return distance_m

    def bearing(self, other: "Place") -> Uncertain:
        """In degrees clockwise from north, from 0 to 360."""
        return Direction.of(np.degrees(np.arctan2(*self._way_to(other))))

    def _way_to(self, other: "Place") -> tuple[Any, Any]:
        """Metres east and north, on the plane about this estimate that keeps distances from it."""
        if not hasattr(other, "east_m"):
            cause = f"the other end is {type(other).__name__}, not a position."
            raise InputError(cause, "For an exact place, write su.position(lat, lon, accuracy=0).")
        ends: Any = np.broadcast_arrays(self.lon, self.lat, other.lon, other.lat)
        out_deg, back_deg, distance_m = _wgs84().inv(*ends)
        out = np.radians(out_deg)
        east_m, north_m = other.east_m, other.north_m
        # The meridians converge. Unturned, the two axes stay independent, so that a distance has
        # the density of Rice, and takes a prior without rejection.
        turn = (out - np.radians(back_deg)) % (2 * math.pi) - math.pi
        if np.any(turn := np.where(abs(turn) > _NEGLIGIBLE_TURN, turn, 0.0)):
            cos, sin = np.cos(turn), np.sin(turn)
            east_m, north_m = east_m * cos + north_m * sin, north_m * cos - east_m * sin
        return (
            east_m - self.east_m + distance_m * np.sin(out),
            north_m - self.north_m + distance_m * np.cos(out),
        )


def position(
    lat: ArrayLike, lon: ArrayLike, accuracy: ArrayLike, *, probability: float = 0.95
) -> Place:
    """A place in degrees, which is within `accuracy` metres of there with this probability.

    The error is a round normal, independent of any other place's. Arrays give a place for each row.
    """
    lat, lon, accuracy = np.broadcast_arrays(*(np.array(n, float) for n in (lat, lon, accuracy)))
    if (abs(lat) > 90).any() or (abs(lon) > 360).any():
        cause = "a latitude must lie between -90 and 90, and a longitude between -360 and 360."
        raise InputError(cause, "Give degrees, with the latitude first.")
    if (accuracy < 0).any() or np.isinf(accuracy).any() or not 0 < probability < 1:
        raise InputError("accuracy must be 0 metres or more, and probability between 0 and 1.")
    sigma_m = accuracy / math.sqrt(-2 * math.log1p(-probability))
    return Place(lat[()], lon[()], normal(0.0, sigma_m), normal(0.0, sigma_m))
