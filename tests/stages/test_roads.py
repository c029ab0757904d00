"""The roads prior, on simulated drives over small maps and on real ones."""

import csv
import json
import math
from dataclasses import replace
from datetime import datetime
from xml.etree import ElementTree

import numpy as np
import pytest

from streamuncertain.core import normal
from streamuncertain.core.density import Density
from streamuncertain.models.position import Position
from streamuncertain.pipeline.batch import Batch
from streamuncertain.pipeline.stage import Scope
from streamuncertain.pipeline.values import POSITION_KINDS
from streamuncertain.settings import SettingError
from streamuncertain.stages.priors.roads import Roads
from streamuncertain.stages.priors.speed import DrivingSpeed
from streamuncertain.stages.priors.stage import Priors
from streamuncertain_drivers.nmea import Nmea
from tests.records import records_at

M_PER_DEGREE = 111_195.0
DRIVING = {"speed": Density(DrivingSpeed().log_densities()["speed"])}
MAIN = ([(-2000, 0), (0, 0), (2000, 0)], {"maxspeed:forward": "36", "maxspeed": "72"})
SIDE = ([(0, 0), (0, 1000)], {})


@pytest.fixture
def town(tmp_path):
    """Makes the prior from lines in metres about (0°, `lon`), each with its tags."""

    def make(lon=0, **roads):
        features = [
            {
                "properties": {"id": name, **tags},
                "geometry": {"type": "LineString", "coordinates": degrees(line, lon).tolist()},
            }
            for name, (line, tags) in roads.items()
        ]
        path = tmp_path / "town.geojson"
        path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
        return Roads(map=path)

    return make


def degrees(points_m, lon=0):
    return (np.divide(points_m, M_PER_DEGREE) + np.array([lon + 180, 180])) % 360 - 180


def along(*corners, step_m=10.0):
    corners = np.array(corners, dtype=float)
    marks_m = np.append(0, np.hypot(*np.diff(corners, axis=0).T).cumsum())
    steps_m = np.arange(0, marks_m[-1] + 1e-6, step_m)
    return np.column_stack([np.interp(steps_m, marks_m, axis) for axis in corners.T])


def noisy(points_m, sigma_m=3.0):
    return points_m + np.random.default_rng(1).normal(0, sigma_m, np.shape(points_m))


def batch_of(lon_lat, time_s=None, devices=None, sigma_m=3.0, **doppler):
    """As from a receiver with Gaussian errors that puts the speed near 10 m/s."""
    lon, lat = np.array(lon_lat).T.copy()
    records, columns = fixes_of(lon_lat, time_s, devices, **doppler)
    sigmas_m = sigma_m + 0 * lat
    errors = (normal(0.0, sigmas_m, key=records.key(axis)) for axis in ("east", "north"))
    speed = normal(10 + 0 * lat, 1.0, key=records.key("speed"))
    velocity = replace(Nmea().estimator("gps")(records, columns)["position"].velocity, speed=speed)
    position = Position(lat, lon, *errors, *np.outer([1.177, 2.448, 5.3], sigmas_m), velocity)
    return Batch(records, {"position": position, "speed": speed})


def fixes_of(lon_lat, time_s=None, devices=None, **doppler):
    lon, lat = np.array(lon_lat).T.copy()
    columns = {name: value + 0 * lat for name, value in doppler.items()} | {"lat": lat, "lon": lon}
    return records_at(np.arange(len(lat)) if time_s is None else time_s, devices), columns


def follow(prior, points_m, beliefs=DRIVING, **settings):
    return prior.start("car", beliefs)(batch_of(degrees(points_m), **settings))


def labels(values):
    road = values["road"]
    return ["?" if i != i else "" if i < 0 else road.labels[int(i)] for i in road.most_probable]


def test_a_turn_is_followed_and_a_crossing_is_not(town):
    prior = town(main=MAIN, side=SIDE)
    turned = labels(follow(prior, noisy(along((-300, 0), (0, 0), (0, 300)))))
    assert (set(turned[:29]), set(turned[34:])) == ({"main"}, {"side"})
    assert set(labels(follow(prior, noisy(along((-300, 6), (300, 6)))))) == {"main"}


def test_a_long_wait_at_a_junction_stays_on_the_road(town):
    points = np.vstack([along((-300, 0), (-10, 0)), np.tile((-8, 0), (600, 1))])
    assert set(labels(follow(town(main=MAIN, side=SIDE), noisy(points, 1.0)))) == {"main"}


def test_one_way_streets_outweigh_the_nearer_line(town):
    one_way = {"oneway": "yes"}
    prior = town(east=([(-900, 0), (900, 0)], one_way), west=([(900, 14), (-900, 14)], one_way))
    assert set(labels(follow(prior, noisy(along((-500, 9), (500, 9)))))[5:]) == {"east"}


def test_a_road_that_cannot_be_told_from_its_neighbour_is_not_claimed(town):
    prior = town(a=([(-900, 0), (900, 0)], {}), b=([(-900, 12), (900, 12)], {}))
    assert follow(prior, along((-500, 6), (500, 6)))["road"].probability == pytest.approx(0.5, 0.1)


def test_the_limit_follows_the_direction_through_a_u_turn(town):
    east_m = -0.5 * np.arange(-15, 16) ** 2
    values = follow(town(main=MAIN), np.column_stack([east_m - 50, 0 * east_m]))
    limits = np.median(values["speed_limit"].sample(101, seed=1), axis=1)
    assert (set(limits[4:12]), set(limits[23:])) == ({10}, {20})


@pytest.mark.parametrize(("course_deg", "limit_mps"), [(90, 10), (270, 20)])
def test_doppler_gives_the_direction_at_the_first_fix(town, course_deg, limit_mps):
    values = follow(town(main=MAIN), [(-500, 0)], speed_mps=12.0, course_deg=course_deg)
    assert (values["speed_limit"].sample(1000, seed=1) == limit_mps).mean() > 0.9


@pytest.mark.parametrize("doppler_mps", [10.0, 0.0])
def test_doppler_that_is_true_or_stuck_at_zero_keeps_the_match(town, doppler_mps):
    points = noisy(along((-600, 0), (0, 0), (0, 300)))
    found = labels(follow(town(main=MAIN, side=SIDE), points, speed_mps=doppler_mps))
    assert (set(found[:58]), set(found[65:])) == ({"main"}, {"side"})


def test_a_car_park_is_not_snapped_to_the_street(town):
    arrive = np.vstack([along((-600, 0), (-300, 0)), along((-300, 0), (-300, 45), step_m=3)])
    parked = np.tile((-300, 45), (900, 1))
    leave = np.vstack([along((-300, 45), (-300, 0), step_m=3), along((-300, 0), (0, 0))])
    points = noisy(np.vstack([arrive, parked, leave]), 1.5)
    values = follow(town(main=MAIN), points)
    still = np.arange(len(arrive) + 45, len(arrive) + 900)
    assert set(np.array(labels(values))[still]) == {""}
    assert set(labels(values)[-22:]) == {"main"}
    assert values["position"].lat[still] == pytest.approx(degrees(points)[still, 1], abs=1e-9)
    assert np.isposinf(np.median(values["speed_limit"][still].sample(101, seed=1), axis=1)).all()


def test_off_the_map_the_limit_is_missing_and_it_says_so_once(town, caplog):
    given = batch_of(degrees(along((1500, 0), (4000, 0))))
    values = town(main=MAIN).start("car", {})(given)
    assert [labels(values)[row] for row in (30, 70, 200)] == ["main", "", "?"]
    assert np.isnan(values["speed_limit"].sample(50, seed=1)[200]).all()
    for name, value in (("speed", lambda x: x), ("position", lambda x: x.north_m)):
        after, before = (value(each[name]).sample(50, seed=1) for each in (values, given.values))
        assert np.array_equal(after[200], before[200])
    assert caplog.text.count("is off the map") == 1


def test_missing_fixes_spikes_and_gaps_do_not_break_the_match(town):
    points = noisy(along((-1500, 0), (0, 0), (0, 900)))
    points[20], points[40, 1] = np.nan, 400
    kept = np.r_[0:130, 175:200, 215:240]
    time_s = kept + 5000.0 * (kept > 200)
    records, columns = fixes_of(degrees(points[kept]), time_s)
    given = Batch(records, Nmea().estimator("gps")(records, columns))
    found = labels(town(main=MAIN, side=SIDE).start("car", DRIVING)(given))
    assert (found[20], set(found[:20] + found[21:40] + found[41:130])) == ("?", {"main"})
    assert set(found[130:]) == {"side"}


def test_a_fix_beyond_the_reach_of_every_hypothesis_finds_its_road_at_once(town):
    prior = town(main=MAIN, island=([(0, 900), (500, 900)], {}))
    found = follow(prior, [(-400, 0), (-200, 0), (0, 0), (200, 900)], time_s=[0, 20, 40, 80])
    assert labels(found) == ["main", "main", "main", "island"]


def test_a_road_over_the_antimeridian(town):
    given = batch_of(degrees(noisy(along((-300, 0), (300, 0))), lon=180))
    values = town(lon=180, main=([(-900, 0), (700, 0)], {})).start("car", {})(given)
    assert set(labels(values)) == {"main"}
    assert (np.abs(values["position"].lon) > 179.99).all()


def test_snapping_sharpens_the_position_and_its_radii_hold(town):
    true = along((-1990, 0), (1990, 0), step_m=5)
    true[:, 1] = np.random.default_rng(2).normal(0, 2.5, len(true))
    fixes = noisy(true, 8.0)
    position = follow(town(main=MAIN), fixes, sigma_m=8.0)["position"]
    errors = np.column_stack([position.lon, position.lat]) * M_PER_DEGREE - true
    assert errors[:, 1].std() < 0.4 * (fixes - true)[:, 1].std()
    assert (np.hypot(*errors.T) < position.r95_m).mean() == pytest.approx(0.95, abs=0.03)
    drawn_m = np.hypot(position.east_m, position.north_m).sample(200, seed=1)
    for radius_m, share in ((position.r50_m, 0.5), (position.r95_m, 0.95), (position.reach_m, 1)):
        assert (drawn_m < radius_m[:, None]).mean() == pytest.approx(share, abs=0.02)


def test_a_precise_receiver_is_not_dragged_to_the_line(town):
    position = follow(town(main=MAIN), along((-300, 3), (0, 3)), sigma_m=0.02)["position"]
    assert position.lat * M_PER_DEGREE == pytest.approx(3, abs=0.01)


@pytest.mark.parametrize("aside_m", [6, 12, 20])
def test_a_vehicle_parked_beside_the_road_stays_inside_its_region(town, aside_m):
    position = follow(town(main=MAIN), [(-300, aside_m)] * 60, sigma_m=1.5)["position"]
    assert (abs(position.lat * M_PER_DEGREE - aside_m) < position.r95_m).all()


def test_a_tracker_that_reports_seldom_is_surely_on_the_road_when_at_speed(town):
    points, time_s = [(-1500, 2), (1500, -2)], [0, 150]
    for doppler in ({}, {"speed_mps": 20.0, "course_deg": 90.0}):
        values = follow(town(main=MAIN), points, time_s=time_s, **doppler)
        assert values["road"].probability[1] > 0.97


@pytest.fixture
def two_ways(town):
    """Two one-way roads from one junction; they end 30 m apart, and one goes the long way."""
    return town(
        approach=([(-900, 0), (0, 0)], {"oneway": "yes"}),
        direct=([(0, 0), (200, -15), (900, -15)], {"oneway": "yes", "maxspeed": "36"}),
        winding=([(0, 0), (60, 10), (120, 70), (180, 15), (900, 15)], {"oneway": "yes"}),
    )


def test_road_limit_position_and_speed_are_drawn_together(two_ways):
    points = [(-580, 0), (-300, 0), (-20, 0), (260, 3)]
    values = follow(two_ways, points, time_s=[0, 20, 40, 60], sigma_m=8.0)
    road, limit, north_m, speed = (
        value.sample(4000, seed=1)[-1]
        for value in (
            values["road"].index,
            values["speed_limit"],
            values["position"].north_m,
            values["speed"],
        )
    )
    direct, winding = road == 1, road == 2
    assert max(direct.mean(), winding.mean()) == pytest.approx(
        values["road"].probability[-1], abs=0.03
    )
    assert (set(limit[direct]), set(limit[winding])) == ({10}, {math.inf})
    # Nine times in ten it is within 2.5 m of the line, and otherwise within 14 m.
    gain = 0.9 * 8**2 / (8**2 + 2.5**2) + 0.1 * 8**2 / (8**2 + 14**2)
    assert north_m[winding].mean() - north_m[direct].mean() == pytest.approx(30 * gain, abs=2)
    assert speed[winding].mean() > 1.1 * speed[direct].mean()


def test_a_belief_about_speed_is_weighed_in(town):
    belief = {"speed": Density(lambda speed: -0.5 * (speed - 8) ** 2)}
    draws = follow(town(main=MAIN), along((-100, 0), (0, 0)), belief)["speed"].sample(2000, seed=1)
    assert (draws.mean(), draws.std()) == pytest.approx((9, 0.5**0.5), abs=0.03)


@pytest.mark.parametrize("order", [1, -1])
def test_a_narrow_belief_is_not_stepped_over(town, order):
    shape = {"mean": "11.37 m/s", "sigma": "0.0001 m/s"}
    narrow = {"distribution": {"of": "speed", "normal": shape, "exceptions": 1e-9}}
    step = Priors(input="gps", priors=[town(main=MAIN), narrow][::order]).start(
        "car", Scope({}, {})
    )
    given = batch_of(degrees(along((-100, 0), (0, 0))))
    draws = step(given.records, {"gps": given})["speed"].sample(101, seed=1)
    assert np.median(draws, axis=1) == pytest.approx(11.37, abs=0.001)


def test_results_depend_on_neither_batches_nor_other_devices_nor_the_future(town):
    prior = town(main=MAIN, side=SIDE)
    turning, straight = along((-200, 0), (0, 0), (0, 200)), along((200, 0), (-200, 0))
    points = noisy(np.stack([turning, straight], axis=1).reshape(-1, 2), 6.0)
    both = batch_of(degrees(points), np.arange(len(points)) // 2, ["a", "b"] * len(turning))

    def table(values):
        position, road = values["position"], values["road"]
        draws = (each.sample(5, seed=1) for each in (position.east_m, values["speed"], road.index))
        return np.column_stack([position.lat, position.r95_m, road.probability, *draws])

    whole, refine = table(prior.start("car", DRIVING)(both)), prior.start("car", DRIVING)
    pieces = np.split(np.arange(0, len(points), 2), [1, 2, 19, 22])
    assert np.array_equal(np.vstack([table(refine(both[rows])) for rows in pieces]), whole[::2])


def test_it_needs_a_position(town):
    prior = town(main=MAIN)
    assert prior.variables(POSITION_KINDS)["road"].labels == ("main",)
    with pytest.raises(SettingError, match="position"):
        prior.variables({"speed": POSITION_KINDS["speed"]})


def test_real_drives_are_matched_to_their_routes(data):
    right = []
    for case in sorted((data / "roads").glob("kubicka-[67]*")):
        rows = list(csv.DictReader((case / "trace.csv").read_text().splitlines()))
        time_s = [datetime.fromisoformat(row["time"]).timestamp() for row in rows]
        given = batch_of([(float(row["lon"]), float(row["lat"])) for row in rows], time_s)
        found = labels(Roads(map=case / "roads.geojson.gz").start("car", DRIVING)(given))
        right.append(np.isin(found, (case / "route.txt").read_text().split()).mean())
    assert np.median(right) > 0.98


def test_a_track_whose_fixes_share_one_time_is_matched(data):
    points = ElementTree.parse(data / "osm" / "istanbul-track.gpx").findall(".//{*}trkpt")
    lon_lat = [(float(point.get("lon")), float(point.get("lat"))) for point in points]
    prior = Roads(map=data / "osm" / "istanbul.osm.gz")
    values = prior.start("car", DRIVING)(batch_of(lon_lat, np.zeros(len(points))))
    assert (values["road"].most_probable >= 0).mean() > 0.9
