"""Finds the pairs of a record and a place that are worth testing. All others need no draw."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from streamuncertain.alerts.family import Family, marks_of
from streamuncertain.alerts.rows import Pairs
from streamuncertain.core.arrays import Floats
from streamuncertain.models.position import Position
from streamuncertain.models.zones import Zone
from streamuncertain.models.zones.index import SpatialIndex
from streamuncertain.models.zones.zone import Balls
from streamuncertain.rules.terms import Batches, Term

_USUAL_CLEARING = 0.25
_R95S = 1.1
"""A place this many 95% radii away has a chance of under 5%. That is no evidence for a rule that
clears at `_USUAL_CLEARING` or above. Others look farther."""


class Nearby:
    """Keeps a spatial index over the places of all families, for each position that they read."""

    def __init__(self, families: Sequence[Family]) -> None:
        readers = defaultdict[tuple[str, bool], list[Family]](list)
        positions: dict[str, Term] = {}
        for family in families:
            for position in family.vicinity.positions if family.vicinity else ():
                looks_far = family.rule.settings.clear_below < _USUAL_CLEARING
                readers[position.text, looks_far].append(family)
                positions[position.text] = position
        self._searches = [
            _Search(positions[text], far, its) for (text, far), its in readers.items()
        ]

    def pairs(self, batches: Batches) -> dict[Family, Pairs]:
        """For each family that has any."""
        found = defaultdict[Family, list[Pairs]](list)
        for search in self._searches:
            for family, pairs in search.pairs(batches):
                found[family].append(pairs)
        rows = len(next(iter(batches.values())))
        return {family: Pairs.union(parts, rows) for family, parts in found.items()}


class _Search:
    def __init__(self, position: Term, looks_far: bool, families: Sequence[Family]) -> None:
        self._position, self._looks_far, self._families = position, looks_far, families
        self._first_place = np.cumsum([0, *(family.size for family in families)])
        self._marks: Mapping[str, Zone] = {}
        self._index: SpatialIndex | None = None

    def pairs(self, batches: Batches) -> Iterator[tuple[Family, Pairs]]:
        position, marks = self._position.evaluate(batches), marks_of(batches)
        if not self._index or marks != self._marks:
            self._marks, self._index = marks, SpatialIndex(list(self._balls(marks)))
        row, place = self._index.near(position.ground.point_m, self._within_m(position))
        starts = place.searchsorted(self._first_place)
        for number in np.flatnonzero(np.diff(starts)).tolist():
            own = slice(starts[number], starts[number + 1])
            yield self._families[number], Pairs(row[own], place[own] - self._first_place[number])
        if len(missing := np.flatnonzero(np.isnan(position.lat + position.r95_m))):
            # Any rule may then be unable to tell. With `each`, one place speaks for all.
            for family in self._families:
                yield family, Pairs.all_of(missing, 1 if family.each else family.size)

    def _within_m(self, position: Position) -> Floats:
        return position.reach_m if self._looks_far else _R95S * position.r95_m

    def _balls(self, marks: Mapping[str, Zone]) -> Iterator[Balls]:
        for family, first in zip(self._families, self._first_place, strict=False):
            assert family.vicinity
            centres_m, radii_m, place = family.places(marks).balls
            yield Balls(centres_m, radii_m + family.vicinity.margin_m, first + place)
