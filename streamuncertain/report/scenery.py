"""What lies under the track on the map: zones and roads."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from streamuncertain.config.plan import Plan
from streamuncertain.core.arrays import Floats
from streamuncertain.models.zones import Zone
from streamuncertain.models.zones.region import Region
from streamuncertain.report.packing import packed
from streamuncertain.stages.priors.stage import Priors

MOST_POINTS = 50_000
"""Of zones, and again of roads."""
_ROAD_MARGINS_M = (400.0, 50.0)

Line = tuple[str, Floats]
"""A name, and points as rows of longitude and latitude."""


def scenery(plan: Plan, lat: Floats, lon: Floats) -> dict[str, Any]:
    """The zones that never move, which is all but circles, and the roads around these places."""
    zones = _simplified(list(_rings(plan.zones)))
    for margin_m in _ROAD_MARGINS_M:
        roads = list(_roads(plan, lat, lon, margin_m))
        if _points(roads) <= MOST_POINTS:
            break
    return {"zones": _as_json(zones), "roads": _as_json(_simplified(roads))}


def _rings(zones: Mapping[str, Zone]) -> Iterator[Line]:
    for name, zone in zones.items():
        if isinstance(zone, Region):
            sheets = zone.named_places.sheets
            for place, polygon in zip(sheets.places_of_polygons(), sheets.polygons(), strict=True):
                label = (len(zone.names) > 1 and zone.names[place]) or name
                yield from ((label, np.array(ring)) for ring in polygon)


def _roads(plan: Plan, lat: Floats, lon: Floats, margin_m: float) -> Iterator[Line]:
    priors = [
        p for stage in plan.stages.values() if isinstance(stage, Priors) for p in stage.priors
    ]
    for prior in priors:
        if len(lat) and (lines_near := getattr(prior, "lines_near", None)):
            for line in lines_near(lat, lon, margin_m):
                yield line.name, np.column_stack([line.lon, line.lat])


def _points(lines: Sequence[Line]) -> int:
    return sum(len(points) for _, points in lines)


def _simplified(lines: list[Line]) -> list[Line]:
    """Within the limit: by dropping the least bends, and at last the shortest lines."""
    tolerance_deg = 1e-6
    while _points(lines) > MOST_POINTS:
        import shapely

        shapes = shapely.simplify([shapely.linestrings(each) for _, each in lines], tolerance_deg)
        lines = [
            (name, shapely.get_coordinates(shape))
            for (name, _), shape in zip(lines, shapes, strict=True)
            if shape.length > tolerance_deg
        ]
        tolerance_deg *= 4
    return lines


def _as_json(lines: Sequence[Line]) -> dict[str, Any]:
    lon, lat = np.vstack([np.empty((0, 2)), *(points for _, points in lines)]).T
    return {
        "names": [name for name, _ in lines],
        "lengths": [len(points) for _, points in lines],
        "lat": packed(lat, precise=True),
        "lon": packed(lon, precise=True),
    }
