"""An uncertain place on the Earth, and the velocity there."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from streamuncertain.core import Key, Uncertain, apply, certain, gamma, normal, where
from streamuncertain.core.arrays import Bools, Floats, Ints
from streamuncertain.core.graph import select_rows
from streamuncertain.models.earth import Ball, Ground, lon_lat
from streamuncertain.models.round_error import RoundError

VELOCITY_DF = 4.0
"""The degrees of freedom of a speed's Student-t."""
_FORECAST_DF = 4.0


@dataclass(frozen=True)
class _Rows:
    """A value whose fields all have one entry for each row."""

    def __getitem__(self, rows: Ints) -> Self:
        copies: dict[Any, Any] = {}  # East and north share their scale, which is costly to draw.

        def select(part: Any) -> Any:
            return select_rows(part, rows, copies) if isinstance(part, Uncertain) else part[rows]

        return type(self)(*(None if part is None else select(part) for part in self._parts()))

    def where(self, use: Bools, other: Self) -> Self:
        """These rows where `use` holds, and the other's elsewhere."""
        pairs = zip(self._parts(), other._parts(), strict=True)
        return type(self)(*(_either(use, own, theirs) for own, theirs in pairs))

    def _parts(self) -> list[Any]:
        return [getattr(self, part.name) for part in fields(self)]


def _either(use: Bools, own: Any, theirs: Any) -> Any:
    if own is None and theirs is None:
        return None
    if own is None or theirs is None or isinstance(own, Velocity):
        unknown = Velocity.unknown(len(use))
        return (own or unknown).where(use, theirs or unknown)
    return where(use, own, theirs) if isinstance(own, Uncertain) else np.where(use, own, theirs)


@dataclass(frozen=True)
class Velocity(_Rows):
    """How a position moves. `speed` and `course` are the source's variables of those names.

    The plain numbers sum up the same distribution, for filters. A row is NaN where unknown.
    """

    speed: Uncertain
    course: Uncertain
    """In degrees, clockwise from north."""
    mean_east_mps: Floats
    mean_north_mps: Floats
    sigma_mps: Floats
    """The spread about the mean, along each axis."""
    is_measured: Bools
    """Whether the receiver measured it. If not, it is that of a straight line between fixes."""

    @classmethod
    def unknown(cls, rows: int) -> "Velocity":
        blank = np.full(rows, np.nan)
        return cls(certain(blank), certain(blank), blank, blank, blank, np.zeros(rows, np.bool_))

    @cached_property
    def east_mps(self) -> Uncertain:
        return self.speed * apply(np.sin, self.course * (np.pi / 180))

    @cached_property
    def north_mps(self) -> Uncertain:
        return self.speed * apply(np.cos, self.course * (np.pi / 180))


@dataclass(frozen=True)
class Position(_Rows):
    """For each row, a best estimate and the uncertain way from it to the true place.

    Offsets in metres about each row's own estimate keep the geometry flat and exact at any
    latitude. `r50_m` and `r95_m` are the radii about the estimate that hold the true place with
    those probabilities; beyond `reach_m` lies under a millionth. A missing row has NaN in `lat`.
    """

    lat: Floats
    lon: Floats
    east_m: Uncertain
    north_m: Uncertain
    r50_m: Floats
    r95_m: Floats
    reach_m: Floats
    velocity: Velocity | None = None
    """None for a place that is not being followed, such as one that was typed in."""
    foresight_r50_m: Floats = field(default_factory=lambda: np.zeros(0))
    """Of a forecast: the part of `r50_m` that looking ahead adds. It is otherwise 0."""

    def __post_init__(self) -> None:
        if not len(self.foresight_r50_m):
            object.__setattr__(self, "foresight_r50_m", np.zeros(len(self.lat)))

    @classmethod
    def exactly(cls, lat: Floats, lon: Floats) -> "Position":
        """Fixes taken as facts."""
        zero = np.where(np.isnan(lat), np.nan, 0.0)
        return cls(lat, lon, certain(zero), certain(zero), zero, zero, zero)

    @cached_property
    def ground(self) -> Ground:
        return Ground.at(self.lat, self.lon)

    @cached_property
    def fix_r50_m(self) -> Floats:
        """How poor the fix is. A wide forecast from a good fix is no fault of the receiver's."""
        return np.sqrt(np.maximum(self.r50_m**2 - self.foresight_r50_m**2, 0.0))

    @cached_property
    def bounds(self) -> Ball:
        """Holds all that any row can reach. Worked out once, however many zones ask."""
        return Ball.around(self.ground.point_m, self.reach_m)

    @cached_property
    def error(self) -> RoundError:
        """The error in closed form, for a likelihood: the Student-t that has these radii."""
        return RoundError.with_radii(self.r50_m, self.r95_m)

    def with_speed(self, speed: Uncertain) -> "Position":
        """The same place, once a prior has revised the speed."""
        return replace(self, velocity=self.velocity and replace(self.velocity, speed=speed))

    def ahead(self, duration_s: float, r95_m: Floats, key: Key) -> "Position":
        """Where it will be if it holds its velocity; missing where that is unknown.

        Turning and changing speed add an error, which `r95_m` holds 95% of and `key` names.
        """
        velocity = self.velocity or Velocity.unknown(len(self.lat))
        east, north = self.ground.steps()
        turn = (east * velocity.mean_east_mps + north * velocity.mean_north_mps) * duration_s
        lon, lat = lon_lat(self.ground.up + turn).T
        df = np.array(_FORECAST_DF)
        added = RoundError(r95_m / RoundError(np.ones(1), df).radius_m(0.95), df)
        precision = gamma(df / 2, 2 / df, key=replace(key, name=f"{key.name}.precision"))
        sigma_m = added.scale_m / apply(np.sqrt, precision)
        east_m, north_m = (normal(key=replace(key, name=f"{key.name}.{axis}")) for axis in "EN")
        return Position(
            lat,
            lon,
            self.east_m + east_m * sigma_m,
            self.north_m + north_m * sigma_m,
            np.hypot(self.r50_m, added.radius_m(0.5)),
            np.hypot(self.r95_m, r95_m),
            self.reach_m + added.reach_m,
            velocity,
            added.radius_m(0.5),
        )
