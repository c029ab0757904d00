"""A zone of everything within some distance of a centre, which may itself be uncertain."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from streamuncertain.core import Key, Uncertain, apply, lognormal, uniform
from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.models.earth import Ball, Ground, lon_lat
from streamuncertain.models.position import Position
from streamuncertain.models.zones.zone import Balls, known, only_place

_Z95, _Z_REACH = 1.6449, 4.7534  # The normal quantiles at 0.95 and at 1 − 10⁻⁶.


@dataclass(frozen=True)
class Circle:
    """With no `lat` and `lon` it has no place, and every answer is NaN.

    The true centre lies within `centre_r50_m` and `centre_r95_m` of the given one with those
    probabilities. `name` keys the draws of that error.
    """

    lat: float | None
    lon: float | None
    radius_m: float
    centre_r50_m: float = 0.0
    centre_r95_m: float = 0.0
    name: str = ""

    @property
    def measured_from(self) -> str:
        return "the centre"

    @property
    def placed(self) -> bool:
        return self.lat is not None

    @property
    def names(self) -> Sequence[str]:
        return [self.name]

    @property
    def pins(self) -> Sequence[str]:
        return []

    def centred(self, lat: float, lon: float, r50_m: float, r95_m: float) -> "Circle":
        return replace(self, lat=lat, lon=lon, centre_r50_m=r50_m, centre_r95_m=r95_m)

    @staticmethod
    def together(zones: Sequence["Circle"]) -> "Circles":
        return Circles(zones)

    def contains(self, position: Position) -> Uncertain | bool:
        return self.named_places.contains(position, only_place(position))

    def distance(self, position: Position, limit_m: float = np.inf) -> Uncertain:
        return self.named_places.distance(position, only_place(position))

    def outline(self) -> dict[str, Any] | None:
        if not self.placed:
            return None
        centre = self.named_places.centres
        turn, (east, north) = np.arange(73) % 72 * np.pi / 36, centre.steps()
        angle = self.radius_m * float(np.linalg.norm(east))
        way_m = (east * np.cos(turn) + north * np.sin(turn)) * self.radius_m
        up = centre.up * math.cos(angle) + way_m * np.sinc(angle / np.pi)
        return {"type": "Polygon", "coordinates": [lon_lat(up).round(7).tolist()]}

    @property
    def centre_reach_m(self) -> float:
        return self.centre_r50_m and self.centre_r50_m * math.exp(_Z_REACH * self._centre_spread)

    def centre_error(self) -> tuple[Uncertain, Uncertain]:
        """East and north: one variable for all rows. Log-normal, which meets any two radii."""
        key = Key(f"{self.name}.centre.error", None)
        error_m = lognormal(math.log(self.centre_r50_m), self._centre_spread, key=key)
        bearing = uniform(0.0, math.tau, key=Key(f"{self.name}.centre.bearing", None))
        sin, cos = apply(np.sin, bearing, name="sin"), apply(np.cos, bearing, name="cos")
        return error_m * sin, error_m * cos

    @property
    def _centre_spread(self) -> float:
        return math.log(max(self.centre_r95_m / self.centre_r50_m, 1.001)) / _Z95

    @cached_property
    def named_places(self) -> "Circles":
        return Circles([self])


class Circles:
    """Any number of circles, as `Places`."""

    def __init__(self, circles: Sequence[Circle]) -> None:
        self._name = circles[0].name if len(circles) == 1 else ""
        self._marked = {place: each for place, each in enumerate(circles) if each.centre_r50_m}
        self.centres = Ground.at(*np.array([(each.lat, each.lon) for each in circles], float).T)
        self._radii_m = np.array(
            [(c.radius_m, c.centre_r50_m, c.centre_r95_m, c.centre_reach_m) for c in circles]
        ).T
        reach_m = self._radii_m[0] + self._radii_m[3]
        self.balls = Balls(self.centres.point_m, reach_m, np.arange(len(circles)))
        self._bounds = Ball.around(self.centres.point_m, reach_m)

    def contains(self, position: Position, place: Ints) -> Uncertain | bool:
        if position.bounds.apart_from(self._bounds):
            return False
        radius_m, centre_r50_m, centre_r95_m, centre_reach_m = self._radii_m.take(place, axis=1)
        east_m, north_m = position.ground.way_to(self.centres.point_m.take(place, axis=1))
        beyond_m = np.sqrt(east_m**2 + north_m**2) - radius_m
        too_poor = (np.hypot(position.fix_r50_m, centre_r50_m) > radius_m) & (
            beyond_m < np.hypot(position.r95_m, centre_r95_m)
        )
        blank = np.where(too_poor | np.isnan(beyond_m), np.nan, 0.0)
        near = np.abs(beyond_m) <= position.reach_m + centre_reach_m
        if not near.any():
            return known(blank + (beyond_m < 0))
        # No draw may overturn a certain row, or its answer would depend on the rest of its batch.
        limit_m2 = np.where(near, radius_m**2, np.copysign(np.inf, -beyond_m))
        errors_m, name = self._errors(position, place), f"inside {self._name}".rstrip()
        return apply(_within, *errors_m, east_m, north_m, limit_m2, blank, name=name)

    def distance(self, position: Position, place: Ints, limit_m: float = np.inf) -> Uncertain:
        way_m = position.ground.way_to(self.centres.point_m.take(place, axis=1))
        name = f"distance from {self._name or 'the centre'}"
        return apply(_apart_m, *self._errors(position, place), *way_m, name=name)

    def _errors(self, position: Position, place: Ints) -> tuple[Uncertain, Uncertain]:
        """The position's error less the centre's."""
        east_m, north_m = position.east_m, position.north_m
        for number, circle in self._marked.items():
            east, north = circle.centre_error()
            if not (is_own := place == number).all():
                east, north = east * is_own, north * is_own
            east_m, north_m = east_m - east, north_m - north
        return east_m, north_m


def _within(
    east_m: Floats,
    north_m: Floats,
    centre_east_m: Floats,
    centre_north_m: Floats,
    limit_m2: Floats,
    blank: Floats,
) -> Floats:
    inside = (east_m - centre_east_m) ** 2 + (north_m - centre_north_m) ** 2 <= limit_m2
    return inside + blank


def _apart_m(
    east_m: Floats, north_m: Floats, centre_east_m: Floats, centre_north_m: Floats
) -> Floats:
    return np.sqrt((east_m - centre_east_m) ** 2 + (north_m - centre_north_m) ** 2)
