"""Turns rings and lines of longitude and latitude into flat shapes."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.errors import InputError
from streamuncertain.models.earth import MEAN_RADIUS_M, Ground, dot, length, lon_lat
from streamuncertain.models.zones.sheet import Charts, Pieces

MOST_POINTS = 5_000_000
WIDEST_M = 9_000_000
"""How far a polygon may reach from its middle: nearly a hemisphere."""

_STEP_DEG = 0.01  # Over this much, an edge is straight on the chart to a few centimetres.
_SHEET_M = 200_000  # Within a sheet, the chart's scale is then true to 0.1%.
_PIECE_POINTS = 100


class Owner(NamedTuple):
    """The named place that a shape is part of, and what an error calls the shape."""

    place: int
    label: str


class Drawing:
    """Gathers a file's shapes, and flattens its polygons all at once, which is much quicker.

    An edge is straight in longitude and latitude, as GeoJSON has it, but goes the short way round.
    So a ring may cross the antimeridian or circle a pole without being cut.
    """

    def __init__(self) -> None:
        self._chart_centres: dict[tuple[float, ...], Floats] = {}
        self._polygons: list[tuple[Owner, list[Floats]]] = []
        self._drawn: list[Pieces] = []
        self._points = 0

    def add_polygon(self, owner: Owner, rings: Sequence[Floats]) -> None:
        """The outline and then the holes, each with a row of longitude and latitude per corner."""
        if not rings or any(len(set(map(tuple, ring.tolist()))) < 3 for ring in rings):
            raise InputError("has a ring of fewer than three corners.")
        self._polygons.append((owner, [np.concatenate([ring, ring[:1]]) for ring in rings]))

    def add_surroundings(self, owner: Owner, line: Floats, radius_m: float) -> None:
        """All within a distance of a line or a point. A long line is drawn piece by piece."""
        path, _ = self._paths([line])
        for start in range(0, max(path.shape[1] - 1, 1), _PIECE_POINTS):
            piece = path[:, start : start + _PIECE_POINTS + 1]
            centre = self._centres(piece[:, :1])
            xy = Charts.about(centre).flatten(piece)
            core = shapely.linestrings([xy]) if len(xy) > 1 else shapely.points(xy)
            shape = shapely.buffer(core, radius_m, quad_segs=32)
            self._drawn.append(Pieces(shape, centre, np.array([owner.place])))

    def finish(self) -> Pieces:
        return Pieces.joined([*self._drawn, *([self._flat_polygons()] if self._polygons else [])])

    def _flat_polygons(self) -> Pieces:
        owners, polygons = zip(*self._polygons, strict=True)
        ring_counts = np.array([len(rings) for rings in polygons])
        polygon_of_ring = np.repeat(np.arange(len(polygons)), ring_counts)
        up, starts = self._paths([ring for rings in polygons for ring in rings])
        ring = np.repeat(np.arange(len(starts)), np.diff(starts, append=up.shape[1]))
        polygon, starts = polygon_of_ring[ring], starts[ring_counts.cumsum() - ring_counts]

        middles = np.minimum.reduceat(up, starts, axis=1) + np.maximum.reduceat(up, starts, axis=1)
        farthest = np.minimum.reduceat(dot(up, middles[:, polygon]), starts)
        if (too_large := farthest <= np.cos(WIDEST_M / MEAN_RADIUS_M) * length(middles)).any():
            remedy = (
                f"Split it into parts that reach under {WIDEST_M // 1000:,} km from their middle."
            )
            raise InputError(f"{owners[too_large.argmax()].label} is too large.", remedy)

        centres = self._centres(middles)
        charts = Charts.about(centres)
        outlines = shapely.linearrings(charts[polygon].flatten(up), indices=ring)
        shapes = shapely.polygons(outlines, indices=polygon_of_ring)
        for number in np.flatnonzero(~shapely.is_valid(shapes)):
            if not _is_valid_as_written(polygons[number]):
                reason = shapely.is_valid_reason(shapes[number])
                raise _invalid(owners[number].label, reason, charts[np.array([number])])
            shapes[number] = shapely.make_valid(
                shapes[number], method="structure", keep_collapsed=False
            )
        if (is_flat := shapely.area(shapes) <= 1e-3 * shapely.length(shapes)).any():
            remedy = "For a corridor, draw a line and give it a width."
            raise InputError(f"{owners[is_flat.argmax()].label} has no area.", remedy)
        return Pieces(shapes, centres, np.array([owner.place for owner in owners]))

    def _centres(self, towards: Floats) -> Floats:
        """The centre of the chart for each shape. Shapes that lie near one another share one."""
        up = (towards / length(towards)).T
        cells = map(tuple, (up * MEAN_RADIUS_M // _SHEET_M).tolist())
        return np.array(list(map(self._chart_centres.setdefault, cells, up))).T

    def _paths(self, lines: Sequence[Floats]) -> tuple[Floats, Ints]:
        """The `up` of points at short steps along each line, and where each line's points begin."""
        lon, lat = np.concatenate(lines).T
        firsts = np.cumsum([0, *map(len, lines)])
        is_edge = np.ones(len(lon) - 1, np.bool_)
        is_edge[firsts[1:-1] - 1] = False
        turns = np.round(np.diff(lon) / 360) * is_edge
        for line in set((firsts.searchsorted(turns.nonzero()[0], side="right") - 1).tolist()):
            turns[firsts[line] : firsts[line + 1] - 1] = _turns(lines[line])
        lon = lon - 360 * np.append(0, turns.cumsum())
        steps = np.maximum(np.ceil(np.hypot(np.diff(lon), np.diff(lat)) / _STEP_DEG) * is_edge, 1)
        places = np.append(0, steps.cumsum())
        self._points += int(places[-1])
        if self._points > MOST_POINTS:
            cause = f"takes the zone past {MOST_POINTS:,} points, counting one for each kilometre."
            raise InputError(cause, "Simplify the shapes, or keep only those that matter.")
        every = np.arange(places[-1] + 1)
        up = Ground.at(np.interp(every, places, lat), np.interp(every, places, lon)).up
        return up, places[firsts[:-1]].astype(np.int64)


def _is_valid_as_written(rings: Sequence[Floats]) -> bool:
    """Such a polygon can still touch itself on the globe, as along a cut to the pole, or cross
    itself by a hair on the chart, where a hole touches an edge."""
    spans_all = np.ptp(rings[0][:, 0]) >= 360 or np.abs(rings[0][:, 1]).max() == 90
    is_uncut = spans_all or not any(_turns(ring).any() for ring in rings)
    return bool(is_uncut and shapely.Polygon(rings[0], rings[1:]).is_valid)


def _turns(corners: Floats) -> Floats:
    """1 or −1 for each edge that crosses the antimeridian, and 0 for the others."""
    change = np.diff(corners[:, 0])
    turns: Floats = np.round(change / 360)
    is_cut = turns.any() and (np.abs(change[turns != 0]) == 360).all()
    # In a ring that was cut at the antimeridian, an edge from −180 to 180 goes right round.
    return 0 * turns if is_cut and shapely.is_ring(shapely.LineString(corners)) else turns


def _invalid(label: str, reason: str, chart: Charts) -> InputError:
    fault, *xy = re.split(r"\[| (?=\S+\]$)", reason)  # Self-intersection[12.5 -3]
    fault = fault.lower().removeprefix("ring ")
    lon, lat = lon_lat(chart.lift(np.array([[float(part.strip("]")) for part in xy]])))[0]
    remedy = "Redraw it so that no edges cross, and its holes lie inside it."
    return InputError(f"{label} is invalid: {fault} at lat {lat:.5f}, lon {lon:.5f}.", remedy)
