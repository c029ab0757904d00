"""Reading maps, their tags and their cache."""

import gzip
import json
import math
from pathlib import Path
from xml.etree import ElementTree

import numba
import numpy as np
import pyproj
import pytest

from streamuncertain.errors import InputError
from streamuncertain.models.roads import cache, readers
from streamuncertain.models.roads.cache import load_map
from streamuncertain.models.roads.tags import limit_mps, traffic

NODES = "".join(f'<node id="{n}" lat="50" lon="8.00{n}"/>' for n in (1, 2, 4, 5))
LINE = {"type": "LineString", "coordinates": [[8, 50], [8.001, 50]]}


def way(way_id, refs, **tags):
    members = "".join(f'<nd ref="{ref}"/>' for ref in refs)
    members += "".join(f'<tag k="{key}" v="{value}"/>' for key, value in tags.items())
    return f'<way id="{way_id}">{members}</way>'


def osm(*parts):
    return f'<?xml version="1.0"?><osm version="0.6">{"".join(parts)}</osm>'


def collection(*features):
    return json.dumps({"type": "FeatureCollection", "features": features})


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "map"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_map(path)

    return load


@pytest.mark.parametrize(
    ("text", "kmh"),
    [
        ("50", 50),
        ("50 km/h", 50),
        ("30 mph", 48.28032),
        ("30MPH", 48.28032),
        ("5 knots", 9.26),
        ("50; 70", 70),
        ("DE:urban", 50),
        ("DE:zone:30", 30),
        *((text, math.inf) for text in ("", "none", "signals", "walk", "50;none", "0", "nan")),
    ],
)
def test_limits(text, kmh):
    assert limit_mps(text) * 3.6 == pytest.approx(kmh)


@pytest.mark.parametrize(
    ("tags", "allowed"),
    [
        ({}, (True, True)),
        ({"oneway": "Yes"}, (True, False)),
        ({"oneway": "-1"}, (False, True)),
        ({"junction": "roundabout"}, (True, False)),
        ({"highway": "motorway"}, (True, False)),
        ({"highway": "motorway", "oneway": "no"}, (True, True)),
        ({"highway": "motorway", "oneway": "reversible"}, (True, True)),
    ],
)
def test_directions(tags, allowed):
    assert traffic(tags)[:2] == allowed


def test_a_road_breaks_at_a_missing_node_and_footways_are_left_out(load):
    roads = way(7, [1, 2, 3, 4, 5], highway="primary", name="High St")
    road_map = load(osm(NODES, roads, way(8, [2, 4], highway="footway"), way(9, [1, 5])))
    assert (road_map.ids, road_map.names) == (["7"], ["High St"])
    lines = road_map.lines_near(np.array([50.0, np.nan]), np.array([8.003, np.nan]), 300)
    assert np.allclose([line.lon for line in lines], [[8.001, 8.002], [8.004, 8.005]], rtol=0)
    assert road_map.lines_near(np.array([51.0]), np.array([8.0]), 300) == []


def test_nodes_may_follow_their_ways_or_have_negative_ids(load):
    drawn = '<node id="-1" lat="50.001" lon="8.002"/>'
    road_map = load(osm(way(-7, [1, 2, -1], highway="track"), NODES, drawn))
    assert road_map.network.arcs["length_m"][::2] == pytest.approx([71.5, 111.2], abs=0.1)


def test_geojson_as_other_programs_export_it(load):
    parts = {"type": "MultiLineString", "coordinates": [[[8, 51, 99], [8.1, 51, 99]]] * 2}
    text = collection(
        {"id": "way/4", "properties": {"ONEWAY": True, "maxspeed": [30, 36.0]}, "geometry": LINE},
        {"properties": None, "geometry": parts},
        {"properties": {"highway": "steps"}, "geometry": LINE},
        {"properties": {}, "geometry": {"type": "Point", "coordinates": [8, 50]}},
        {"properties": {}, "geometry": None},
    )
    road_map = load(gzip.compress(text.encode("utf-8-sig")))
    arcs = road_map.network.arcs
    assert road_map.ids == ["way/4", "2"]
    assert arcs["allowed"].tolist() == [True, False, True, True, True, True]
    assert arcs["limit_mps"][:3].tolist() == [10, 10, math.inf]


@pytest.mark.parametrize(
    ("road", "other"),
    [
        (
            {"osm_id": "5", "highway": "primary", "other_tags": '"maxspeed"=>"36","oneway"=>"-1"'},
            {"osm_id": "6", "highway": None, "other_tags": None, "man_made": "pier"},
        ),
        (
            {"osm_id": "5", "fclass": "track_grade1", "oneway": "T", "maxspeed": 36},
            {"osm_id": "6", "fclass": "footway", "oneway": "B", "maxspeed": 0},
        ),
        (
            {"osmid": 5, "highway": ["path", "service"], "oneway": -1.0, "maxspeed": ["36", "9"]},
            {"osmid": 6, "highway": ["path", "steps"], "maxspeed": math.nan},
        ),
        (
            {"id": 5, "tags": {"highway": "primary", "maxspeed": "36", "oneway": "-1"}},
            {"id": 6, "tags": {"highway": "footway"}},
        ),
    ],
    ids=["GDAL", "Geofabrik", "OSMnx", "nested"],
)
def test_exports_of_openstreetmap_keep_their_traffic_rules(load, road, other):
    road_map = load(collection(*({"properties": each, "geometry": LINE} for each in (road, other))))
    assert road_map.ids == ["5"]
    assert road_map.network.arcs[["allowed", "limit_mps"]].tolist() == [(False, 10), (True, 10)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "known format"),
        ("time,lat,lon\n", "known format"),
        ('{\n"features": [', "map:2: is not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ('{"features": 3}', "not a list"),
        (collection(), "no road"),
        (collection({"geometry": {**LINE, "coordinates": [8, 50]}}), "feature 1"),
        (collection({"geometry": {**LINE, "coordinates": [[5e5, 5e6], [6e5, 5e6]]}}), "WGS 84"),
        (collection({"geometry": {**LINE, "coordinates": [[0, -80], [0, 80]] * 99}}), "km of road"),
        (osm(way(7, [1, 2], highway="primary")), "no road"),
        (osm(NODES)[:-9], "not valid OpenStreetMap"),
        ("<gpx></gpx>", "not valid OpenStreetMap"),
        ('<!DOCTYPE osm [<!ENTITY a "aa">]><osm version="0.6">&a;</osm>', "entities"),
        (b"\0\0\0\x0d\x0a\x09OSMHeader\x18\x7f", "not valid OpenStreetMap"),
        (gzip.compress(osm(NODES).encode(), mtime=0)[:-20], "cut short"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_bad_maps_are_refused_with_the_cause(load, content, cause):
    with pytest.raises(InputError, match=cause):
        load(content)


def test_a_map_past_the_size_limit_is_refused(load, monkeypatch):
    monkeypatch.setattr(readers, "MOST_BYTES", 1000)
    with pytest.raises(InputError, match="larger than"):
        load(gzip.compress(b" " * 2000))


def test_the_cache_is_used_and_never_stale(load, monkeypatch, tmp_path):
    monkeypatch.setattr(cache.platformdirs, "user_cache_path", lambda _: tmp_path / "cache")
    first, second = (collection({"id": name, "geometry": LINE}) for name in "ab")
    load(first)
    [entry] = (tmp_path / "cache").rglob("*.npz")
    written = entry.stat().st_ino
    assert load(first).ids == ["a"]
    assert entry.stat().st_ino == written
    entry.write_bytes(entry.read_bytes().replace(b'[["a"]', b'[["z"]'))
    assert load(first).ids == ["a"]
    assert load(second).ids == ["b"]


def test_a_cached_map_needs_no_other_compiled_code(load, monkeypatch, tmp_path):
    monkeypatch.setattr(cache.platformdirs, "user_cache_path", lambda _: tmp_path / "cache")
    built, cached = (load(json.dumps(LINE)).network for _ in range(2))
    assert list(map(numba.typeof, built)) == list(map(numba.typeof, cached))


def test_a_cache_entry_with_a_damaged_header_is_built_again(load, monkeypatch, tmp_path):
    monkeypatch.setattr(cache.platformdirs, "user_cache_path", lambda _: tmp_path / "cache")
    text = collection({"id": "a", "geometry": LINE})
    load(text)
    [entry] = (tmp_path / "cache").rglob("*.npz")
    content = bytearray(entry.read_bytes())
    content[content.index(b"PK\1\2") + 10] = 77  # The method of compression.
    entry.write_bytes(content)
    assert load(text).ids == ["a"]


def test_a_cache_that_cannot_be_written_is_only_a_warning(load, monkeypatch, tmp_path, caplog):
    monkeypatch.setattr(cache.platformdirs, "user_cache_path", lambda _: tmp_path / "map")
    assert load(json.dumps(LINE)).ids == ["1"]
    assert "indexed on every start" in caplog.text


def test_xml_and_pbf_load_alike(data):
    xml, pbf = (load_map(data / "osm" / f"bellevue.osm.{end}") for end in ("gz", "pbf"))
    assert (xml.ids, xml.names) == (pbf.ids, pbf.names)
    assert all(np.array_equal(a, b) for a, b in zip(xml.network, pbf.network, strict=True))


def test_lengths_agree_with_geodesics(data):
    path = data / "osm" / "bautzen.osm"
    root, road_map = ElementTree.parse(path).getroot(), load_map(path)
    nodes = {n.get("id"): (float(n.get("lon")), float(n.get("lat"))) for n in root.iter("node")}
    ways = {w.get("id"): [nodes[nd.get("ref")] for nd in w.iter("nd")] for w in root.iter("way")}
    geod, arcs = pyproj.Geod(ellps="WGS84"), road_map.network.arcs[::2]
    expected = [geod.line_length(*zip(*ways[name], strict=True)) for name in road_map.ids]
    assert np.bincount(arcs["road"], arcs["length_m"]) == pytest.approx(expected, rel=0.005)


@pytest.mark.parametrize("name", ["andorra.osm.pbf", "belgium-cut.osm.pbf", "istanbul.osm.gz"])
def test_arcs_of_real_maps_lead_on_from_where_they_end(data, name):
    arcs, exits, *_ = load_map(data / "osm" / name).network
    ends = arcs[np.arange(len(arcs)) ^ 1][["lat", "lon"]]
    assert (arcs[exits[arcs["first_exit"]]][["lat", "lon"]] == ends).all()
    assert (arcs[exits[arcs["end_exit"] - 1]][["lat", "lon"]] == ends).all()


def test_a_cache_entry_does_not_outlive_a_change_in_the_code(load, monkeypatch, tmp_path):
    monkeypatch.setattr(cache.platformdirs, "user_cache_path", lambda _: tmp_path / "cache")
    assert Path(readers.__file__).is_relative_to(cache.SOURCE_FOLDER)
    monkeypatch.setattr(cache, "SOURCE_FOLDER", tmp_path)
    entries = []
    for code in ("before", "after"):
        (tmp_path / "readers.py").write_text(code)
        load(json.dumps(LINE))
        entries += (tmp_path / "cache").rglob("*.npz")
    before, after = entries
    assert before != after


def test_overpass_may_give_each_way_its_own_geometry(load):
    nodes = '<nd ref="1" lat="50" lon="8.001"/><nd ref="2" lat="50" lon="8.002"/>'
    road_map = load(osm(f'<way id="7">{nodes}<tag k="highway" v="primary"/></way>'))
    assert road_map.network.arcs["length_m"][0] == pytest.approx(71.5, abs=0.1)


def test_a_way_that_was_deleted_in_josm_is_no_road(load):
    gone = way(8, [2, 4], highway="primary").replace(">", " action='delete'>", 1)
    assert load(osm(NODES, way(7, [1, 2], highway="primary"), gone)).ids == ["7"]


def test_a_british_zone_is_in_miles_an_hour():
    assert (limit_mps("GB:zone20"), limit_mps("DE:zone30")) == pytest.approx((8.9408, 30 / 3.6))
