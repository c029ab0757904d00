"""A zone of any shape: polygons and corridors, anywhere on the Earth."""

from collections.abc import Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np

from streamuncertain.core import PerRow, Uncertain, apply
from streamuncertain.core.arrays import Bools, Floats, Ints, runs
from streamuncertain.models.earth import Ball, length, surface_m
from streamuncertain.models.position import Position
from streamuncertain.models.zones.sheet import Pieces, Sheets
from streamuncertain.models.zones.zone import Balls, known, only_place

_CHART_SLACK = 0.99
"""The edge point that is nearest on a chart may be a little farther than the truly nearest."""


class Region:
    """All of a file's shapes as one zone. `names` are those of the places that make it up."""

    measured_from, placed = "the edge", True

    def __init__(
        self, pieces: Pieces, name: str = "", names: Sequence[str] = (), pins: Sequence[str] = ()
    ) -> None:
        self._pieces, self._name, self.names, self.pins = pieces, name, names, pins

    @staticmethod
    def together(zones: Sequence["Region"]) -> "Regions":
        return zones[0]._alone if len(zones) == 1 else Regions(_numbered(zones))

    @cached_property
    def named_places(self) -> "Regions":
        return Regions(self._pieces, self._name)

    def contains(self, position: Position) -> Uncertain | bool:
        return self._alone.contains(position, only_place(position))

    def distance(self, position: Position, limit_m: float = np.inf) -> Uncertain:
        return self._alone.distance(position, only_place(position), limit_m)

    def outline(self) -> dict[str, Any] | None:
        return {"type": "MultiPolygon", "coordinates": self._alone.sheets.polygons()}

    @cached_property
    def _alone(self) -> "Regions":
        return Regions(_numbered([self]), self._name)


def _numbered(zones: Sequence[Region]) -> Pieces:
    parts = [zone._pieces for zone in zones]
    place = np.repeat(np.arange(len(parts)), [len(part.place) for part in parts])
    return Pieces.joined(parts)._replace(place=place)


class Regions:
    """Any number of regions, as `Places`.

    Only the draws that stray farther from their fix than the nearest edge are looked up.
    """

    def __init__(self, pieces: Pieces, name: str = "") -> None:
        self.sheets, self._name = Sheets(pieces), name or "the zone"
        self._bounds = Ball.around(*self.sheets.bounds[:2])

    @cached_property
    def balls(self) -> Balls:
        return self.sheets.piece_bounds()

    def contains(self, position: Position, place: Ints) -> Uncertain | bool:
        if position.bounds.apart_from(self._bounds):
            return False
        row, sheet, held, clear_m = self._survey(position, place)
        is_doubtful = clear_m <= position.reach_m[row]
        settled = np.where(np.isnan(position.lat), np.nan, 0.0)
        settled[row[held & ~is_doubtful]] = 1.0
        settled[self._is_too_poor(position, row, sheet, held, clear_m)] = np.nan
        if not is_doubtful.any():
            return known(settled)

        # Where a place spans several charts, a fix may be near more than one of its sheets.
        row, sheet = row[is_doubtful], sheet[is_doubtful]
        frames = self._frames(position, row, sheet)
        surveys = np.column_stack([sheet, held[is_doubtful], clear_m[is_doubtful] ** 2, frames])
        nth, answers = np.arange(len(row)) - row.searchsorted(row), []
        for layer in range(nth.max() + 1):
            table = np.zeros((len(settled), surveys.shape[1]))
            table[:, 2] = np.inf  # No draw of the other rows is looked up.
            table[row[nth == layer]] = surveys[nth == layer]
            draws = position.east_m, position.north_m, PerRow(table), settled
            answers.append(apply(self._held, *draws, name=f"inside {self._name}"))
        return reduce(lambda a, b: apply(np.maximum, a, b, name="or"), answers)

    def distance(self, position: Position, place: Ints, limit_m: float = np.inf) -> Uncertain:
        axes = np.array([position.ground.up, *position.ground.steps()]).transpose(2, 0, 1)
        own_m = self._distance_m(position.ground.up, place, np.inf)
        draws = position.east_m, position.north_m, PerRow(axes), place, own_m, limit_m
        return apply(self._drawn_distance_m, *draws, name=f"distance from {self._name}")

    def _survey(self, position: Position, place: Ints) -> tuple[Ints, Ints, Bools, Floats]:
        """For each row and sheet within its reach: whether the fix is on the sheet's shape, and
        how far it can move without that changing."""
        ground, (centres_m, radii_m, owners) = position.ground, self.sheets.bounds
        possible = np.flatnonzero(~(position.bounds.gap_m(centres_m) > radii_m))
        row, sheet = runs(*_spans(owners[possible], place))
        clear_m = self.sheets.gap_m(sheet := possible[sheet], ground.point_m.take(row, axis=1))
        within = np.flatnonzero(clear_m <= position.reach_m[row])
        row, sheet, clear_m = row[within], sheet[within], clear_m[within]
        held = np.zeros(len(row), np.bool_)
        if len(close := np.flatnonzero(clear_m <= position.r95_m[row])):
            held[close], edge_m = self.sheets.survey(sheet[close], ground.up[:, row[close]])
            clear_m[close] = edge_m * _CHART_SLACK
        return row, sheet, held, clear_m

    def _is_too_poor(
        self, position: Position, row: Ints, sheet: Ints, held: Bools, clear_m: Floats
    ) -> Bools:
        """Whether each fix is wider than all that its 95% region overlaps."""
        r95_m = position.r95_m[row]
        touching = held | (clear_m < r95_m)
        sizes_m = np.where(touching, np.inf, 0.0)
        if not (
            wide := touching & (position.fix_r50_m[row] > self.sheets.least_size_m[sheet])
        ).any():
            return np.zeros(len(position.lat), np.bool_)
        up = position.ground.up[:, row[wide]]
        sizes_m[wide] = self.sheets.largest_within_m(sheet[wide], up, r95_m[wide])
        overlapped_m = np.zeros(len(position.lat))
        # However thin a shape is elsewhere, it is as large here as the room about the fix.
        np.maximum.at(overlapped_m, row, np.fmax(sizes_m, held * clear_m))
        return (overlapped_m > 0) & (position.fix_r50_m > overlapped_m)

    def _frames(self, position: Position, row: Ints, sheet: Ints) -> Floats:
        """Each fix on its sheet's chart, and the way there of one metre east and one north."""
        charts, up = self.sheets.charts[sheet], position.ground.up.take(row, axis=1)
        xy = charts.flatten(up)
        ways = (charts.flatten(up + step[:, row]) - xy for step in position.ground.steps())
        return np.hstack([xy, *ways])

    def _held(self, east_m: Floats, north_m: Floats, table: Floats, settled: Floats) -> Floats:
        return np.maximum(self.sheets.edges.enclose(table, east_m, north_m), settled)

    def _drawn_distance_m(
        self,
        east_m: Floats,
        north_m: Floats,
        axes: Floats,
        place: Ints,
        own_m: Floats,
        limit_m: float,
    ) -> Floats:
        """A draw that is too near its fix to be across the limit is given the fix's distance."""
        clear_m = (own_m - limit_m) * _CHART_SLACK if limit_m < np.inf else 0 * own_m
        strays = ~(east_m**2 + north_m**2 < clear_m**2)
        distance_m = np.repeat(own_m, strays.shape[1], axis=1)
        row = (cells := np.flatnonzero(strays)) // strays.shape[1]
        east_m, north_m = (np.broadcast_to(m, strays.shape).take(cells) for m in (east_m, north_m))
        up, east, north = axes.transpose(1, 2, 0).take(row, axis=2)
        up += east * east_m + north * north_m
        distance_m.put(cells, self._distance_m(up / length(up), place.take(row), limit_m + 1))
        return distance_m

    def _distance_m(self, up: Floats, place: Ints, most_m: float) -> Floats:
        """From each point to its place, or else `most_m` if that is less."""
        point_m, (centres_m, radii_m, owners) = surface_m(up), self.sheets.bounds
        best_m = np.where(np.isnan(up[0]), np.nan, most_m)
        if not len(place):
            return best_m
        # Each place's nearest sheet first, so that most others are ruled out by their bounds.
        order = np.lexsort((length(centres_m - point_m[:, :1]) - radii_m, owners))
        first, end = (each[place] for each in _spans(owners, np.arange(place.max() + 1)))
        for nth in range((end - first).max()):
            sheet = order[np.minimum(first + nth, end - 1)]
            wanted = np.flatnonzero(np.maximum(self.sheets.gap_m(sheet, point_m), 0) < best_m)
            if len(wanted):
                held, edge_m = self.sheets.survey(sheet[wanted], up.take(wanted, axis=1))
                best_m[wanted] = np.minimum(best_m[wanted], np.where(held, 0.0, edge_m))
        return best_m


def _spans(owners: Ints, place: Ints) -> tuple[Ints, Ints]:
    """Where each place's sheets begin and end."""
    return owners.searchsorted(place), owners.searchsorted(place, side="right")
