"""Reads a zone from GeoJSON."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from streamuncertain import units
from streamuncertain.core.arrays import Floats
from streamuncertain.errors import InputError
from streamuncertain.files import blaming
from streamuncertain.models import geojson
from streamuncertain.models.zones.drawing import Drawing, Owner
from streamuncertain.models.zones.region import Region

MOST_BYTES = 200 * 2**20
WIDEST_CORRIDOR_M = 1_000_000


def read_region(path: Path, width_m: float | None = None, name: str = "") -> Region:
    with blaming(path):
        return region_from(geojson.read(path, MOST_BYTES), width_m, name)


def region_from(document: Any, width_m: float | None = None, name: str = "") -> Region:
    """The union of its polygons, its lines with a width, and its points with a radius."""
    drawing, names, points = Drawing(), dict[str, int](), list[str]()
    for feature in geojson.features(document):
        properties = {key.lower(): value for key, value in feature.properties.items()}
        title = _title(properties.get("name"), properties.get("title"), feature.id)
        label = f"feature {feature.number}" + (f" ({title!r})" if title else "")
        unnamed = f"{name} {feature.number}" if "features" in document else name
        place_name = unnamed if title is None else str(title)
        try:
            for kind, part in feature.shapes:
                label = f"the {kind}" if "coordinates" in document else label
                owner = Owner(names.get(place_name, len(names)), label)
                if _draw(drawing, owner, kind, part, properties, width_m):
                    names[place_name] = owner.place
                elif title is not None:
                    points.append(place_name)
        except InputError as error:
            raise InputError(f"{label} {error.cause}", error.remedy) from None
        except (TypeError, ValueError, LookupError, OverflowError):
            remedy = "Each position is [longitude, latitude], and a polygon is a list of rings."
            raise InputError(f"{label} has malformed coordinates.", remedy) from None
    if not names:
        raise InputError("holds no area.", "Draw a polygon, or a line with a width.")
    return Region(drawing.finish(), name, list(names), [n for n in points if n not in names])


def _title(*candidates: Any) -> Any:
    texts = (each.strip() if isinstance(each, str) else each for each in candidates)
    return next((each for each in texts if each not in (None, "")), None)


def _draw(
    drawing: Drawing,
    owner: Owner,
    kind: str,
    part: Any,
    properties: dict[str, Any],
    width_m: float | None,
) -> bool:
    """Whether it had an area to draw."""
    match kind:
        case "polygon":
            drawing.add_polygon(owner, [_corners(ring) for ring in part])
        case "linestring":
            if not (full_m := width_m or properties.get("width")):
                remedy = "For a corridor, give the zone a width. For an area, draw a polygon."
                raise InputError("is a line, which has no inside.", remedy)
            drawing.add_surroundings(owner, _corners(part), _metres(full_m, "width") / 2)
        case "point":
            if not (radius := properties.get("radius")):
                return False  # It is only a label.
            drawing.add_surroundings(owner, _corners([part]), _metres(radius, "radius"))
        case _:
            raise InputError(f"has the unknown type {kind!r}.")
    return True


def _corners(positions: Any) -> Floats:
    corners = np.array([position[:2] for position in positions], float).reshape(len(positions), 2)
    if not (corners.size and np.isfinite(corners).all()):
        raise ValueError
    lon, lat = np.abs(corners).max(axis=0)
    if lon > 720 or lat > 180:
        raise InputError("is not in degrees of longitude and latitude.", geojson.CONVERT)
    if lat > 90:
        raise InputError(f"has a latitude of {lat:g}°.", "GeoJSON puts the longitude first.")
    return corners


def _metres(value: Any, what: str) -> float:
    """A bare number is in metres, as drawing tools save it."""
    try:
        size_m = float(value)
    except (TypeError, ValueError):
        try:
            size_m = units.parse_quantity(value, units.LENGTH).difference
        except InputError:
            size_m = math.nan
    if not 0.01 <= size_m <= WIDEST_CORRIDOR_M:
        raise InputError(f"has the {what} {value!r}.", "Give a length from 1 cm to 1000 km.")
    return size_m
