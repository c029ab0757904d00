"""Reading and walking through GeoJSON, for zones and road maps alike."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from streamuncertain.errors import InputError
from streamuncertain.files import blaming, read_text

CONVERT = "Convert it: ogr2ogr -f GeoJSON -t_srs EPSG:4326 NEW.geojson FILE"


Transform = Callable[..., Any]

_GDAL_SUFFIXES = (".kml", ".kmz", ".shp", ".zip", ".gpkg")


class Feature(NamedTuple):
    """One thing on a map. `number` counts from 1."""

    number: int
    id: Any
    properties: dict[str, Any]
    shapes: list[tuple[str, Any]]
    """The type in lower case, such as `polygon`, and the coordinates of each single part."""


def read(path: Path, most_bytes: int) -> Any:
    """The file as GeoJSON. GDAL reads KML, Shapefile and GeoPackage."""
    with blaming(path):
        if path.suffix.lower() not in _GDAL_SUFFIXES:
            return parse(read_text(path, most_bytes))
        if path.stat().st_size > most_bytes:
            raise InputError(f"is larger than the limit of {most_bytes:,} bytes.")
        from streamuncertain.models.gis_files import read_features

        return read_features(path)


def parse(content: bytes | str) -> Any:
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        raise InputError(f"is not valid JSON: {error.msg}.", CONVERT, line=error.lineno) from None
    except (ValueError, RecursionError):
        raise InputError("is not valid JSON: it is not text, or nests too deeply.") from None


def features(document: Any) -> Iterator[Feature]:
    """Of a collection, a list of features, one feature or a bare geometry, in WGS 84."""
    to_degrees = _transform_for(document.get("crs") if isinstance(document, dict) else None)
    items = document.get("features", [document]) if isinstance(document, dict) else document
    if not isinstance(items, list):
        raise InputError("is not GeoJSON: its `features` is not a list.", CONVERT)
    for number, item in enumerate(items, 1):
        try:
            shapes = list(_shapes(item.get("geometry", item)))
            if to_degrees:
                shapes = [(kind, _mapped(to_degrees, part)) for kind, part in shapes]
            properties = dict(item.get("properties") or {})
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
            raise InputError(f"feature {number} is not GeoJSON.", CONVERT) from None
        yield Feature(number, item.get("id"), properties, shapes)


def _transform_for(crs: Any) -> Transform | None:
    """GeoJSON from before 2016, and from QGIS, may name another coordinate system."""
    if not crs:
        return None
    from pyproj import CRS, Transformer
    from pyproj.exceptions import ProjError

    try:
        stated = crs["properties"]
        system = CRS(stated["name"] if "name" in stated else stated["code"])
        return Transformer.from_crs(system, "OGC:CRS84", always_xy=True).transform
    except (LookupError, TypeError, ProjError):
        raise InputError("its `crs` names no known coordinate system.", CONVERT) from None


def _mapped(transform: Transform, coordinates: Any) -> Any:
    if isinstance(coordinates[0], list | tuple):
        return [_mapped(transform, inner) for inner in coordinates]
    return transform(*coordinates[:2])


def _shapes(geometry: Any) -> Iterator[tuple[str, Any]]:
    kind = geometry["type"].lower() if geometry else ""
    if kind == "geometrycollection":
        for part in geometry["geometries"]:
            yield from _shapes(part)
    elif kind.startswith("multi"):
        yield from ((kind.removeprefix("multi"), part) for part in geometry["coordinates"])
    elif kind and geometry["coordinates"] != []:  # Clipping leaves empty geometries.
        yield kind, geometry["coordinates"]
