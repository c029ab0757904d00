"""Walking through GeoJSON, for zones and road maps alike."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from streamuncertain.errors import InputError

CONVERT = "Convert it: ogr2ogr -f GeoJSON -t_srs EPSG:4326 NEW.geojson FILE"


class Feature(NamedTuple):
    """One thing on a map. `number` counts from 1."""

    number: int
    id: Any
    properties: dict[str, Any]
    shapes: list[tuple[str, Any]]
    """The type in lower case, such as `polygon`, and the coordinates of each single part."""


def parse(content: bytes | str) -> Any:
    try:
        return json.loads(content)
    except json.JSONDecodeError as error:
        raise InputError(f"is not valid JSON: {error.msg}.", CONVERT, line=error.lineno) from None
    except (ValueError, RecursionError):
        raise InputError("is not valid JSON: it is not text, or nests too deeply.") from None


def features(document: Any) -> Iterator[Feature]:
    """Of a collection, a list of features, one feature or a bare geometry."""
    items = document.get("features", [document]) if isinstance(document, dict) else document
    if not isinstance(items, list):
        raise InputError("is not GeoJSON: its `features` is not a list.", CONVERT)
    for number, item in enumerate(items, 1):
        try:
            shapes = list(_shapes(item.get("geometry", item)))
            properties = dict(item.get("properties") or {})
        except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
            raise InputError(f"feature {number} is not GeoJSON.", CONVERT) from None
        yield Feature(number, item.get("id"), properties, shapes)


def _shapes(geometry: Any) -> Iterator[tuple[str, Any]]:
    kind = geometry["type"].lower() if geometry else ""
    if kind == "geometrycollection":
        for part in geometry["geometries"]:
            yield from _shapes(part)
    elif kind.startswith("multi"):
        yield from ((kind.removeprefix("multi"), part) for part in geometry["coordinates"])
    elif kind and geometry["coordinates"] != []:  # Clipping leaves empty geometries.
        yield kind, geometry["coordinates"]
