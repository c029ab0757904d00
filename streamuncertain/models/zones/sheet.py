"""Shapes drawn on flat maps, and merged where they belong to one place and share a map."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import shapely

from streamuncertain.core.arrays import Bools, Floats, Ints
from streamuncertain.models.earth import Ground, arc_m, dot, length, lon_lat, surface_m
from streamuncertain.models.zones.edges import Edges
from streamuncertain.models.zones.zone import Balls

Shapes: TypeAlias = Any
"""An array of shapely's geometries."""


class Charts:
    """Stereographic maps in metres: one for each point, or one for all.

    Such a map keeps angles, and fails only at its centre's antipode.
    """

    def __init__(self, table: Floats) -> None:
        self._table = table
        self._east, self._north, self._up, self._metres = np.split(table, [3, 6, 9])

    @classmethod
    def about(cls, centres: Floats) -> "Charts":
        lon, lat = lon_lat(centres).T
        ground = Ground.at(lat, lon)
        metres = [2 / length(step) for step in ground.steps()]
        return cls(np.vstack([ground.east, ground.north, ground.up, *metres]))

    def __getitem__(self, numbers: Ints) -> "Charts":
        return self if self._table.shape[1] == 1 else Charts(self._table.take(numbers, axis=1))

    def flatten(self, up: Floats) -> Floats:
        """A row of x and y for each place."""
        shrink = 1 + dot(up, self._up)
        east = np.where(shrink < 1e-9, 1.0, dot(up, self._east))  # The antipode: far off the map.
        flat: Floats = self._metres * [east, dot(up, self._north)] / np.maximum(shrink, 1e-9)
        return flat.T

    def lift(self, xy: Floats) -> Floats:
        x, y = xy.T / self._metres
        out = x**2 + y**2
        up: Floats = (2 * x * self._east + 2 * y * self._north + (1 - out) * self._up) / (1 + out)
        return up


class Pieces(NamedTuple):
    """Shapes as they were drawn, each with the centre of its chart and the number of its place."""

    shapes: Shapes
    chart_centres: Floats
    place: Ints

    @classmethod
    def joined(cls, parts: Sequence["Pieces"]) -> "Pieces":
        return parts[0] if len(parts) == 1 else cls(*map(np.hstack, zip(*parts, strict=True)))


class Sheets:
    """A sheet is the union of one place's pieces on one chart. They are numbered in order of place.

    Points are given by their `up` vectors, each with the number of its sheet.
    """

    def __init__(self, pieces: Pieces) -> None:
        keys = np.vstack([pieces.place, pieces.chart_centres])
        _, firsts, sheet = np.unique(keys, axis=1, return_index=True, return_inverse=True)
        sheet = sheet.ravel()
        self.charts = Charts.about(pieces.chart_centres[:, firsts])
        self.shapes, self._places = pieces.shapes[firsts], pieces.place[firsts]
        order, ends = np.argsort(sheet, kind="stable"), (counts := np.bincount(sheet)).cumsum()
        for each in np.flatnonzero(counts > 1):
            own = order[ends[each] - counts[each] : ends[each]]
            self.shapes[each] = shapely.union_all(pieces.shapes[own])
        shapely.prepare(self.shapes)
        self.bounds = _around(self.shapes, self.charts, pieces.place[firsts])

        # Each as it was drawn: merged with its depot, a narrow lane would pass for wide.
        self._pieces, drawn = shapely.get_parts(pieces.shapes, return_index=True)
        self._sheet_of_piece = sheet[drawn]
        self._has_many = np.bincount(self._sheet_of_piece) > 1
        # A circle's radius, half a square's side, and a corridor's width.
        self._sizes_m = 2 * shapely.area(self._pieces) / shapely.length(self._pieces)
        self.least_size_m = np.full(len(firsts), np.inf)
        np.minimum.at(self.least_size_m, self._sheet_of_piece, self._sizes_m)

    def piece_bounds(self) -> Balls:
        """Tighter than `bounds`, where a sheet's pieces are scattered."""
        sheet = self._sheet_of_piece
        return _around(self._pieces, self.charts[sheet], self.bounds.place[sheet])

    def gap_m(self, sheet: Ints, points_m: Floats) -> Floats:
        """No more than the way from each point to its sheet."""
        centres_m, radii_m, _ = self.bounds
        return length(points_m - centres_m.take(sheet, axis=1)) - radii_m[sheet]

    def survey(self, sheet: Ints, up: Floats) -> tuple[Bools, Floats]:
        """Whether each point is on its sheet's shape, and how far it is from the edge."""
        charts = self.charts[sheet]
        xy = charts.flatten(up)
        nearest = charts.lift(self.edges.nearest(sheet, xy))
        held = shapely.intersects_xy(self.shapes[sheet], *xy.T)
        return held, arc_m(length(surface_m(nearest) - surface_m(up)))

    def largest_within_m(self, sheet: Ints, up: Floats, radius_m: Floats) -> Floats:
        """The size of the largest piece that near to each point, given that its sheet is."""
        sizes_m = np.where(self._has_many[sheet], 0.0, self.least_size_m[sheet])
        if len(asked := np.flatnonzero(sizes_m == 0)):
            points = shapely.points(self.charts[sheet[asked]].flatten(up[:, asked]))
            point, piece = self._index.query(points, "dwithin", distance=radius_m[asked])
            is_own = self._sheet_of_piece[piece] == sheet[asked[point]]
            np.maximum.at(sizes_m, asked[point[is_own]], self._sizes_m[piece[is_own]])
        return sizes_m

    def places_of_polygons(self) -> Ints:
        return np.repeat(self._places, shapely.get_num_geometries(self.shapes))

    def polygons(self) -> list[list[Any]]:
        """As the coordinates of a GeoJSON MultiPolygon."""
        parts, sheets = shapely.get_parts(self.shapes, return_index=True)
        return [
            [
                lon_lat(self.charts[sheet].lift(shapely.get_coordinates(ring))).round(7).tolist()
                for ring in shapely.get_rings(part)
            ]
            for part, sheet in zip(shapely.orient_polygons(parts), sheets[:, None], strict=True)
        ]

    @cached_property
    def edges(self) -> Edges:
        return Edges(self.shapes)

    @cached_property
    def _index(self) -> Any:
        return shapely.STRtree(self._pieces)


def _around(shapes: Shapes, charts: Charts, place: Ints) -> Balls:
    xy, shape = shapely.get_coordinates(shapes, return_index=True)
    points_m = surface_m(charts[shape].lift(xy))
    starts = shape.searchsorted(np.arange(len(shapes)))
    low_m, high_m = (each.reduceat(points_m, starts, axis=1) for each in (np.minimum, np.maximum))
    centres_m = (low_m + high_m) / 2
    radii_m = np.maximum.reduceat(length(points_m - centres_m[:, shape]), starts)
    return Balls(centres_m, radii_m + 1.0, place)
