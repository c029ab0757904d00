"""Reading the roads of a GeoJSON, OpenStreetMap XML or PBF file, plain or gzipped."""

import codecs
import math
import re
from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from streamuncertain.errors import InputError, import_extra
from streamuncertain.files import blaming, open_bytes
from streamuncertain.models import geojson
from streamuncertain.models.roads.exports import tags_of
from streamuncertain.models.roads.tags import DRIVABLE, Traffic, is_drivable, traffic

MOST_BYTES = 2**30
_SMALLER = "Cut out the area that you need, for example with: osmium extract"
_FORMATS = "A map is GeoJSON with LineStrings, or OpenStreetMap XML or PBF."
_ABSENT = (math.nan, math.nan)
# <way id='7' action='delete' …>, as JOSM keeps a way until its deletion is uploaded
_DELETED_WAY = re.compile(rb"""<way\b(?=[^>]*\baction=["']delete)[^>]*\sid=["'](-?\d+)""")
# <nd ref="1" lat="50.1" lon="8.2"/>, from Overpass's `out geom`
_WAY_WITH_GEOMETRY = re.compile(rb"<nd [^>]*lat=")


@dataclass
class Lines:
    """A map's polylines, end to end. A vertex that the file lacks is NaN."""

    lon_lat: "array[float]" = field(default_factory=lambda: array("d"))
    vertex_counts: list[int] = field(default_factory=list)
    traffic: list[Traffic] = field(default_factory=list)
    roads: list[int] = field(default_factory=list)
    """Indexes `names`. Lines that share an id are one road."""
    road_of_id: dict[str, int] = field(default_factory=dict)
    names: list[str] = field(default_factory=list)

    def add(self, road_id: str, tags: Mapping[str, str], points: Sequence[Sequence[float]]) -> None:
        if road_id not in self.road_of_id:
            self.road_of_id[road_id] = len(self.names)
            self.names.append(tags.get("name") or tags.get("ref", ""))
        for point in points:
            self.lon_lat.extend((point[0], point[1]))
        self.vertex_counts.append(len(points))
        self.traffic.append(traffic(tags))
        self.roads.append(self.road_of_id[road_id])


def read_content(path: Path) -> bytes:
    with open_bytes(path) as stream:
        content = stream.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise InputError(f"the map is larger than {MOST_BYTES >> 30} GiB.", _SMALLER, path)
    return content


def parse_lines(content: bytes, path: Path) -> Lines:
    """The format is told from the content, since downloads are often misnamed."""
    start = content[:1024].removeprefix(codecs.BOM_UTF8).lstrip()
    if b"OSMHeader" in content[:16]:
        return _osm_lines(content, "pbf", path)
    if start.startswith(b"<"):
        return _osm_lines(content, "osm", path)
    if start.startswith((b"{", b"[", codecs.BOM_UTF16)):
        with blaming(path):
            return _geojson_lines(geojson.parse(content))
    remedy = f"{_FORMATS} Unpack a .zip or .bz2 first."
    raise InputError("this is not a road map in a known format.", remedy, path)


def _geojson_lines(document: Any) -> Lines:
    lines = Lines()
    if isinstance(document, dict) and "elements" in document:
        remedy = "Ask Overpass for [out:xml], or export it from Overpass Turbo as GeoJSON."
        raise InputError("is Overpass's own JSON, and not GeoJSON.", remedy)
    for number, feature_id, properties, shapes in geojson.features(document):
        if not is_drivable(tags := tags_of(properties)):
            continue
        ids = (*map(tags.get, ("id", "@id", "osm_id", "osmid")), feature_id, number)
        road_id = next(str(each) for each in ids if each not in (None, ""))
        try:
            for points in (part for kind, part in shapes if kind == "linestring"):
                lines.add(road_id, tags, points)
        except (LookupError, TypeError, OverflowError) as error:
            remedy = "A line's coordinates are pairs of numbers: [[lon, lat], [lon, lat]]"
            raise InputError(f"feature {number} is not valid GeoJSON.", remedy) from error
    return lines


def _osm_lines(content: bytes, file_format: str, path: Path) -> Lines:
    osmium = import_extra("osmium", "osm")
    source = osmium.io.FileBuffer(content, file_format)
    lines = Lines()
    deleted = set(map(int, _DELETED_WAY.findall(content))) if file_format == "osm" else set()
    try:
        # Nodes have a pass of their own, since Overpass may list them after their ways.
        locations = osmium.NodeLocationsForWays(osmium.index.create_map("flex_mem"))
        locations.ignore_errors()
        with osmium.io.Reader(source, osmium.osm.NODE) as nodes:
            osmium.apply(nodes, locations)
        drawn = _DrawnNodes(osmium.FileProcessor(source, osmium.osm.NODE))
        roads = osmium.filter.TagFilter(*(("highway", kind) for kind in DRIVABLE))
        ways = osmium.FileProcessor(source, osmium.osm.WAY).with_filter(roads)
        for way in ways if _WAY_WITH_GEOMETRY.search(content) else ways.with_filter(locations):
            tags = dict(way.tags)
            if way.visible and way.id not in deleted and is_drivable(tags):
                points = [drawn[n.ref] if n.ref < 0 else _lon_lat(n.location) for n in way.nodes]
                lines.add(str(way.id), tags, points)
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        remedy = f"Download it again. {_FORMATS}"
        raise InputError(f"not valid OpenStreetMap data: {error}.", remedy, path) from error
    return lines


def _lon_lat(location: Any) -> tuple[float, float]:
    return (location.lon, location.lat) if location.valid() else _ABSENT


class _DrawnNodes:
    """Nodes drawn in an editor and never uploaded, whose negative ids osmium does not index."""

    def __init__(self, nodes: Iterable[Any]) -> None:
        self._nodes = nodes
        self._points: dict[int, tuple[float, float]] | None = None

    def __getitem__(self, node_id: int) -> tuple[float, float]:
        if self._points is None:
            self._points = {node.id: _lon_lat(node.location) for node in self._nodes if node.id < 0}
        return self._points.get(node_id, _ABSENT)
