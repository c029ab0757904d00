"""What rules can ask of a zone, and of many places at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple, Protocol

import numpy as np

from streamuncertain.core import Uncertain, certain
from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.models.position import Position


class Balls(NamedTuple):
    """Spheres that between them hold some places. `place` says whose each is."""

    centres_m: Floats
    radii_m: Floats
    place: Ints


class Places(Protocol):
    """Numbered zones. Each row of a position is asked about its own `place`, as a `Zone` would be.

    So thousands of zones are tested in one graph, and not each in its own.
    """

    @property
    def balls(self) -> Balls: ...

    def contains(self, position: Position, place: Ints) -> Uncertain | bool: ...

    def distance(self, position: Position, place: Ints, limit_m: float = inf) -> Uncertain: ...


class Zone(Protocol):
    """Each answer has a row for each row of the position, and depends on no other row."""

    @property
    def measured_from(self) -> str:
        """What `distance` is measured from, in words: "the centre" or "the edge"."""

    @property
    def placed(self) -> bool:
        """False for a circle that is waiting for its `mark`."""

    @property
    def names(self) -> Sequence[str]:
        """Those of the places that make it up: a file's features, or else its own."""

    @property
    def pins(self) -> Sequence[str]:
        """The names of a file's points that have no radius, and label none of its places."""

    @property
    def named_places(self) -> Places:
        """Numbered as `names` are."""

    @staticmethod
    def together(zones: Sequence[Any]) -> Places:
        """Zones of this same type, numbered in order."""

    def contains(self, position: Position) -> Uncertain | bool:
        """1 inside, 0 outside, NaN where the position is missing or too poor to tell.

        A plain bool is the answer for all rows, when the zone is beyond the reach of each.
        """

    def distance(self, position: Position, limit_m: float = inf) -> Uncertain:
        """In metres: from a circle's centre, or from any other zone's edge (0 inside).

        If it is only to be compared with `limit_m`, a draw need only be on the right side of that.
        """

    def outline(self) -> dict[str, Any] | None:
        """A GeoJSON geometry to draw; None while the zone has no place."""


@dataclass(frozen=True)
class PlaceOfEachRow:
    """Stands in for a zone while a rule is tested on pairs of a record and a place."""

    places: Places
    place: Ints

    def contains(self, position: Position) -> Uncertain | bool:
        return self.places.contains(position, self.place)

    def distance(self, position: Position, limit_m: float = inf) -> Uncertain:
        return self.places.distance(position, self.place, limit_m)


def known(inside: Floats) -> Uncertain | bool:
    """The answer of `contains` when no row needs a draw."""
    return bool(inside[0]) if inside.size and np.ptp(inside) == 0 else certain(inside)


def only_place(position: Position) -> Ints:
    return np.zeros(len(position.lat), np.int64)
