"""KML, Shapefile and GeoPackage files as GeoJSON's features, through GDAL."""

import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import shapely
from pyproj import Transformer

from streamuncertain.errors import InputError, import_extra


def read_features(path: Path) -> list[dict[str, Any]]:
    """Those of every layer, in WGS 84. In KML, each folder is a layer."""
    pyogrio = import_extra("pyogrio", "gis")
    try:
        with warnings.catch_warnings(action="ignore"):  # Of heights and styles, which go unused.
            tables = [
                pyogrio.raw.read(dataset, name, force_2d=True)
                for dataset in _datasets(path.resolve())
                for name, kind in pyogrio.list_layers(dataset)
                if kind
            ]
        features = [feature for table in tables for feature in _features(*table)]
    except (RuntimeError, zipfile.BadZipFile, shapely.errors.ShapelyError) as error:
        remedy = "Export it again. A .shp needs its .shx, .dbf and .prj beside it."
        raise InputError(f"cannot be read: {str(error).split(';')[0]}", remedy) from None
    # GDAL gives the outline of a picture that is laid over a KML map as a polygon with an icon.
    is_kml = path.suffix.lower() in (".kml", ".kmz")
    return [each for each in features if not (is_kml and each["properties"].get("icon"))]


def _datasets(path: Path) -> list[str]:
    """GDAL does not look into a zip's folders."""
    if path.suffix.lower() != ".zip":
        return [str(path)]
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
    shapefiles = [f"/vsizip/{path}/{name}" for name in names if name.lower().endswith(".shp")]
    return shapefiles or [str(path)]


def _features(about: Any, _: Any, shapes: Any, columns: Any) -> Iterator[dict[str, Any]]:
    if not about["crs"]:  # A site's own grid in metres would pass for degrees.
        raise InputError(
            "states no coordinate system.",
            "Put a Shapefile's .prj beside it. Or convert it, naming its system, which is "
            "EPSG:4326 for GPS degrees:\n"
            "  ogr2ogr -s_srs EPSG:4326 -t_srs EPSG:4326 NEW.geojson FILE",
        )
    to_degrees = Transformer.from_crs(about["crs"], "OGC:CRS84", always_xy=True).transform
    geometries = shapely.from_wkb(shapes, on_invalid="fix")
    geometries = shapely.transform(geometries, to_degrees, interleaved=False)
    for geometry, *row in zip(geometries, *(column.tolist() for column in columns), strict=True):
        stated = zip(about["fields"], row, strict=True)
        properties = {key: value for key, value in stated if value is not None and value == value}
        yield {"geometry": geometry and geometry.__geo_interface__, "properties": properties}
