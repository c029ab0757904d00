"""Zones against pyproj's geodesics and closed forms."""

import json
import math
import subprocess
import sys

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from pyproj import Geod
from scipy import stats

from streamuncertain.config.zones import ZoneSettings
from streamuncertain.core import Key, normal
from streamuncertain.errors import InputError
from streamuncertain.models.position import Position
from streamuncertain.models.zones import Circle
from streamuncertain.models.zones.edges import Edges
from streamuncertain.models.zones.geojson import read_region, region_from

GEOD = Geod(ellps="WGS84")
PLACES = [(47.6, -122.3), (0.0, 0.0), (-16.8, 179.9999), (78.2, 15.6), (89.9999, 40.0)]
DRAWS = 20_000


def fixes(lat, lon, sigma_m=0.0):
    lat, lon, sigma_m = (
        np.array(a, float, ndmin=1) for a in np.broadcast_arrays(lat, lon, sigma_m)
    )
    if not sigma_m.any():
        return Position.exactly(lat, lon)
    records = np.arange(len(lat), dtype=np.uint64)
    east_m, north_m = (normal(0 * lat, sigma_m, key=Key(axis, records)) for axis in "EN")
    return Position(lat, lon, east_m, north_m, 1.1774 * sigma_m, 2.4477 * sigma_m, 5.3 * sigma_m)


def towards(place, bearing_deg, distance_m):
    lat, lon, bearing_deg, distance_m = np.broadcast_arrays(*place, bearing_deg, distance_m)
    return GEOD.fwd(lon, lat, bearing_deg, distance_m)[1::-1]


def chances(zone, position, draws=DRAWS):
    inside = zone.contains(position)
    if isinstance(inside, bool):
        return np.full(len(position.lat), float(inside))
    return inside.sample(draws, seed=1).mean(axis=1)


def distances_m(zone, position):
    return zone.distance(position).sample(1, seed=1)[:, 0]


def polygon(*rings):
    return {"type": "Polygon", "coordinates": [np.asarray(ring).tolist() for ring in rings]}


def box(west, south, east, north):
    return [[west, south], [east, south], [east, north], [west, north], [west, south]]


def collection(*geometries, **properties):
    features = [{"type": "Feature", "geometry": g, "properties": properties} for g in geometries]
    return {"type": "FeatureCollection", "features": features}


def disc(place, radius_m):
    return region_from(Circle(*place, radius_m).outline())


def circle(place, radius_m):
    return Circle(*place, radius_m)


@given(st.floats(-90, 90), st.floats(-180, 180), st.floats(0, 360), st.floats(0, 100_000))
def test_distance_from_a_centre_is_geodesic(lat, lon, bearing_deg, distance_m):
    position = fixes(*towards((lat, lon), bearing_deg, distance_m))
    assert distances_m(Circle(lat, lon, 30), position) == pytest.approx([distance_m], abs=0.02)


def test_the_far_side_of_the_earth_is_far():
    position = fixes([0, -10], [180, -170])
    assert distances_m(Circle(0, 0, 30), position).min() > 18e6
    assert distances_m(region_from(polygon(box(-1, -1, 1, 1))), position).min() > 18e6


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("shape", [circle, disc])
def test_the_chance_of_being_in_a_disc_is_rician(place, shape):
    if shape is disc and place[0] > 89:
        place = (90.0, 0.0)  # Only then are the edges, straight in degrees, those of a disc.
    away_m = np.array([0, 20, 30, 40, 500])
    position = fixes(*towards(place, [0, 70, 160, 250, 300], away_m), 8.0)
    exact = stats.rice.cdf(30, away_m / 8, scale=8)
    assert chances(shape(place, 30), position) == pytest.approx(exact, abs=0.015)


@pytest.mark.parametrize("shape", [circle, disc])
def test_missing_and_wide_fixes_are_unknown_unless_clearly_elsewhere(shape):
    lat, lon = towards(PLACES[0], 0, [0, 0, 200, 5000])
    lat[0] = np.nan
    zone, position = shape(PLACES[0], 30), fixes(lat, lon, [5, 100, 100, 100])
    np.testing.assert_equal(chances(zone, position, 50), [np.nan, np.nan, np.nan, 0])
    assert np.isnan(distances_m(zone, position)).tolist() == [True, False, False, False]


@pytest.mark.parametrize("shape", [circle, disc])
def test_a_row_does_not_depend_on_its_batch(shape):
    zone = shape(PLACES[0], 300)
    position = fixes(*towards(PLACES[0], 45, [0, 290, 310, 340, 9000]), 5.0)
    alone = [chances(zone, position[np.array([row])], 500)[0] for row in range(5)]
    assert alone == chances(zone, position, 500).tolist()
    assert zone.contains(position[np.array([0])]) is True
    assert zone.contains(position[np.array([4])]) is False


def test_a_circle_has_no_place_until_it_is_marked():
    zone = ZoneSettings(circle={"radius": "30 m"}).build("anchor")
    assert zone.outline() is None
    assert np.isnan(chances(zone, fixes(*PLACES[0], 3.0), 10)).all()

    marked = zone.centred(*PLACES[0], r50_m=4.0, r95_m=15.0)
    first, second = marked.distance(fixes([47.6] * 2, -122.3)).sample(DRAWS, seed=1)
    assert (first == second).all()
    assert np.quantile(first, [0.5, 0.95]) == pytest.approx([4, 15], rel=0.04)
    assert 0.5 < chances(marked, fixes(*towards(PLACES[0], 0, 28)))[0] < 0.8


def test_holes_and_parts_agree_with_shapely_in_degrees():
    rings = box(10, 70, 14, 72), box(11, 70.5, 12, 71)
    triangle, overlapping = [[15, 70], [19, 71], [16, 73]], box(13, 71, 15.5, 71.5)
    parts = {"type": "MultiPolygon", "coordinates": [list(rings), [triangle]]}
    zone = region_from(collection(parts, polygon(overlapping), None))
    shapes = [shapely.Polygon(rings[0], rings[1:]), *map(shapely.Polygon, [triangle, overlapping])]
    lon, lat = np.random.default_rng(1).uniform([9, 69], [20, 74], (3000, 2)).T
    expected = shapely.contains_xy(shapely.union_all(shapes), lon, lat)
    assert (chances(zone, fixes(lat, lon), 1) == expected).all()
    assert ((distances_m(zone, fixes(lat, lon)) == 0) == expected).all()


@pytest.mark.parametrize(
    "drawn",
    [
        polygon(box(179, -17, -179, -16)),
        polygon(box(179, -17, 181, -16)),
        polygon(box(-181, -17, -179, -16)[::-1]),
        collection(polygon(box(179, -17, 180, -16)), polygon(box(-180, -17, -179, -16))),
    ],
)
def test_a_polygon_may_cross_the_antimeridian_however_it_is_written(drawn):
    position = fixes(-16.5, [179.5, 180, -180, -179.5, 178.9, -178.9, 0], 5.0)
    assert chances(region_from(drawn), position, 200).tolist() == [1, 1, 1, 1, 0, 0, 0]


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(
    ("ring", "at_pole"),
    [
        ([[0, 80], [120, 80], [-120, 80]], 1),
        ([[-180, 80], [-60, 80], [60, 80], [180, 80]], 1),
        (box(-180, 80, 180, 90), 1),
        ([[-180, 80], [0, 80], [180, 80], [180, 86], [-180, 86]], 0),
    ],
)
def test_a_polygon_may_circle_a_pole(ring, at_pole, side):
    zone = region_from(polygon(np.array(ring) * [1, side]))
    position = fixes(side * np.array([90, 85, 80.01, 79.99, -85]), [0, 180, 61, 61, 0], 5.0)
    assert chances(zone, position, 200).tolist() == [at_pole, 1, 1, 0, 0]


@pytest.mark.parametrize("lat", [0, 60, 85])
def test_a_long_corridor_keeps_its_width(lat):
    line = [{"lat": lat, "lon": 170}, {"lat": lat, "lon": -170}]
    zone = ZoneSettings(line=line, width="100 m").build("lane")
    place = (lat, np.array([170.5, 180, -171, -175]))
    position = fixes(*towards(place, [0, 180, 0, 180], [49, 51, 150, 5050]))
    assert distances_m(zone, position) == pytest.approx([0, 1, 100, 5000], abs=0.2)
    on_edge = fixes(*towards((lat, 175), 0, 40), 10.0)
    assert chances(zone, on_edge) == pytest.approx([stats.norm.cdf(1)], abs=0.015)


@pytest.mark.parametrize("limit_m", [0.0, 30.0, 400.0])
def test_a_distance_that_is_only_compared_has_each_draw_on_the_right_side(limit_m):
    rng = np.random.default_rng(4)
    hook = np.array([[0, 0], [9, 0], [9, 9], [6, 9], [6, 3], [0, 3], [0, 0]]) / 1000
    zone = region_from(collection(polygon(hook), polygon(hook + 5)))
    lat, lon = rng.uniform(-0.005, 0.014, (2, 300)) + 5 * rng.integers(2, size=300)
    position = fixes(np.r_[np.nan, lat], np.r_[0, lon], rng.uniform(1, 200, 301))
    exact, compared = (
        zone.distance(position, each).sample(200, seed=1) for each in (np.inf, limit_m)
    )
    assert 0.05 < np.mean(exact > limit_m) < 0.95
    np.testing.assert_array_equal(np.sign(compared - limit_m), np.sign(exact - limit_m))


def test_a_file_may_give_widths_and_radii(tmp_path):
    lane = {"type": "LineString", "coordinates": [[0, 0, 12], [0.01, 0, 12]]}
    buoy = {"type": "Point", "coordinates": [1, 0]}
    path = tmp_path / "zone.geojson"
    path.write_text(json.dumps(collection(lane, buoy, Width="60 ft", radius=40)), "utf-8-sig")
    position = fixes(*towards((0, np.array([0.005, 1])), 0, 100))
    assert distances_m(read_region(path), position) == pytest.approx([100 - 9.144, 60], abs=0.05)


@pytest.mark.parametrize(
    ("drawn", "complaint"),
    [
        (
            collection(polygon([[0, 0], [1, 1], [1, 0], [0, 1]]), name="Bow tie"),
            r"feature 1 \('Bow tie'\) is invalid: self-intersection at lat 0.50000, lon 0.50000",
        ),
        (polygon(box(0, 0, 1, 1), box(2, 2, 3, 3)), "hole lies outside"),
        (polygon([[0, 0], [1, 1], [0, 0]]), "fewer than three"),
        (polygon(box(47, -122, 48, -121)), "longitude first"),
        (polygon(box(550_000, 5_270_000, 551_000, 5_271_000)), "not in degrees"),
        (polygon(box(-180, -90, 180, 90)), "too large"),
        (polygon([[0, 0], [1, math.nan], [1, 0]]), "malformed"),
        ({"type": "Polygon", "coordinates": box(0, 0, 1, 1)}, "malformed"),
        ({"type": "LineString", "coordinates": box(0, 0, 1, 1)}, "no inside"),
        (collection({"type": "Point", "coordinates": [0, 0]}), "holds no area"),
        ([1, 2], "not GeoJSON"),
        ("<kml>", "zone.geojson:1: is not valid JSON"),
        pytest.param("[" * 100_000, "too deeply", id="nested"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, drawn, complaint):
    (path := tmp_path / "zone.geojson").write_text(
        drawn if isinstance(drawn, str) else json.dumps(drawn)
    )
    with pytest.raises(InputError, match=complaint) as error:
        read_region(path)
    assert error.value.path == path


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({}, "exactly one"),
        ({"circle": {"lat": 1, "radius": "5 m"}}, "only one of lat and lon"),
        ({"circle": {"radius": "5 m"}, "width": "5 m"}, "only to lines"),
        ({"line": [{"lat": 0, "lon": 0}, {"lat": 1, "lon": 1}]}, "needs a width"),
    ],
)
def test_wrong_settings_are_refused(settings, complaint):
    with pytest.raises(ValidationError, match=complaint):
        ZoneSettings(**settings)


def test_circles_need_no_geometry_library():
    code = "import sys, streamuncertain.config.zones; sys.exit('shapely' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("discs", [1, 3, 200])
def test_the_nearest_edge_is_that_which_shapely_finds(discs):
    rng = np.random.default_rng(discs)
    centres = shapely.points(rng.uniform(-100, 100, (discs, 2)))
    shapes = np.array(
        [centres[0].buffer(5), shapely.union_all(shapely.buffer(centres, rng.uniform(1, 9, discs)))]
    )
    places, shape = rng.uniform(-150, 150, (500, 2)), rng.integers(2, size=500)
    found = np.hypot(*(Edges(shapes).nearest(shape, places) - places).T)
    assert found == pytest.approx(
        shapely.distance(shapely.boundary(shapes)[shape], shapely.points(places))
    )


def test_a_draw_is_inside_where_shapely_says_so():
    rng = np.random.default_rng(2)
    discs = shapely.buffer(
        shapely.points(rng.uniform(-100, 100, (150, 2))), rng.uniform(3, 20, 150)
    )
    shapes = np.array([shapely.box(-50, -50, 50, 50), shapely.union_all(discs)])
    x, y = rng.uniform(-120, 120, (2, 2, 5000))
    table = np.array([[shape, 0, 0, 0, 0, 1, 0, 0, 1] for shape in (0, 1)], float)
    assert (Edges(shapes).enclose(table, x, y) == shapely.contains_xy(shapes[:, None], x, y)).all()
    diamond = np.array([shapely.Polygon([(0, -9), (9, 0), (0, 9), (-9, 0)])])
    level = Edges(diamond).enclose(table[:1], np.array([[-20.0, 1, -20]]), np.array([[0.0, 0, 9]]))
    assert level.tolist() == [[0, 1, 0]]  # Each of these rays passes through a corner.
    assert (Edges(shapes).enclose(table[1:], x, y) == shapely.contains_xy(shapes[1], x, y)).all()


def test_an_exact_fix_on_a_corner_is_inside():
    for lon, lat in np.random.default_rng(0).uniform(-60, 60, (20, 2)).round(3):
        zone = region_from(collection(polygon(box(lon, lat, lon + 0.01, lat + 0.01))))
        corners = fixes([lat, lat, lat + 0.01, lat + 0.01], [lon, lon + 0.01] * 2)
        assert (chances(zone, corners, 1) == 1).all()


def test_a_wide_fix_is_too_poor_for_a_lane_but_not_for_the_depot_that_it_joins():
    lane = {"type": "LineString", "coordinates": [[0.01, 0.005], [0.03, 0.005]]}
    zone = region_from(collection(polygon(box(0, 0, 0.01, 0.01)), lane, width=10))
    np.testing.assert_equal(chances(zone, fixes(0.005, [0.005, 0.02], 30.0), 50), [1, np.nan])


def test_a_long_tail_does_not_make_the_middle_of_a_field_unknown():
    field = [[0, 0], [0.002, 0], [0.2, 0], [0.2, 1e-5], [0.002, 1e-5], [0.002, 0.002], [0, 0.002]]
    assert chances(region_from(polygon(field)), fixes(0.001, 0.001, 10.0), 50) == [1]


def test_a_hole_may_touch_the_outline_and_a_feature_may_be_empty():
    touching = polygon(box(10, 60, 11, 61), [[10.505, 61], [10.4, 60.8], [10.6, 60.8]])
    other_side = polygon(box(12, 60, 13, 61), [[12.505, 60], [12.4, 60.2], [12.6, 60.2]])
    zone = region_from(collection(touching, other_side, polygon()))
    assert chances(zone, fixes([60.5, 60.9, 60.1], [10.5, 10.5, 12.5]), 1).tolist() == [1, 0, 0]
