"""`ahead`, and the distance and bearing between two positions."""

import numpy as np
import pytest
from pyproj import Geod

import streamuncertain as su
from benchmarks import forecasts
from streamuncertain.config.load import load_config
from streamuncertain.errors import InputError
from streamuncertain.runner.replay import replay_batches
from tests import cities
from tests.cities import VANS, fix, site, sites_file
from tests.pipelines import NOON_S, sensor_log
from tests.runs import Watch, mqtt

LEVEL = {"level": {"unit": "m", "noise": "1 cm"}}
EMPTYING = {"empty_soon": {"when": "ahead(s.level, 2 h) < 0 m"}}


def tank_events(folder, levels_m, step_s, seed=0):
    readings = levels_m + np.random.default_rng(seed).normal(0, 0.01, len(levels_m))
    log = sensor_log(
        folder, "s", [(step_s * n, x) for n, x in enumerate(readings.round(4))], "level"
    )
    config = {"sources": {"s": {"driver": "sensor", "fields": LEVEL}}, "alerts": EMPTYING}
    return su.replay(config, log).events


@pytest.mark.parametrize(("step_s", "level_m"), [(1, 1.0), (10, 0.2), (60, 1.0), (600, 0.1)])
def test_a_still_tank_raises_nothing(tmp_path, step_s, level_m):
    assert tank_events(tmp_path, np.full(3000, level_m), step_s) == []


def test_nor_do_twenty_whose_noise_is_not_stated(tmp_path):
    readings = np.random.default_rng(1).normal(0.5, 0.01, (600, 20)).round(4)
    rows = [(10 * step, f"tank{tank}", x) for (step, tank), x in np.ndenumerate(readings)]
    source = mqtt({"level": {"unit": "m", "accuracy": "2 cm"}})
    log = sensor_log(tmp_path, "s", rows, "device,level")
    assert su.replay({"sources": {"s": source}, "alerts": EMPTYING}, log).events == []


def test_a_draining_tank_is_told_of_most_of_two_hours_before_it_is_empty(tmp_path):
    hours = np.arange(0, 9, 1 / 60)
    events = tank_events(tmp_path, np.minimum(1, (8 - hours) / 5), 60)
    [fired] = [event for event in events if event.alert == "empty_soon"]
    assert 6 < (fired.time_s - NOON_S) / 3600 < 6.6
    assert fired.message.startswith("empty_soon: s level in 2 h will be -0.")


def test_a_forecast_survives_a_restart():
    def events(restart_min):
        watch = Watch(mqtt(LEVEL), {"low": {"when": "ahead(s.level, 10 min) < 0.5 m"}})
        for minute in range(19):
            watch.say(60 * minute, level=1 - 0.02 * minute)
            if minute == restart_min:
                watch.start(60 * minute + 30)
        return [event for event in watch.events if event.alert == "low"]

    assert events(restart_min=15) == events(restart_min=None) != []


@pytest.mark.parametrize("course", ["random walk", "thermostat"])
def test_the_later_value_lies_in_the_forecast_as_often_as_it_should(tmp_path, course):
    assert 0.9 < forecasts.sensor_coverage(forecasts.COURSES[course], 30, 1, tmp_path) < 0.98


@pytest.mark.parametrize("step_s", [1, 10])
def test_so_does_a_wandering_van(tmp_path, step_s):
    places_m = cities.drives(np.random.default_rng(2), 1, 2000, 1e5, step_s)
    log = cities.write_log(tmp_path / "s.csv", places_m, step_s=step_s)
    assert 0.9 < forecasts.track_coverage(log, 30) < 0.98


def test_a_steady_van_is_foreseen_at_a_site_and_a_wide_forecast_is_no_poor_fix(tmp_path):
    zones = sites_file(tmp_path, [site("Lay-by", 600, 20), site("Quay", 9000, 400)])
    soon = {
        "when": "inside(ahead(s.position, 1 min), sites)",
        "each": "sites",
        "unknown_after": "9 s",
    }
    watch = Watch(VANS, {"soon": soon}, zones=zones)
    for time_s in range(0, 850, 5):
        watch.say(time_s, "van7", **fix(10 * time_s), speed_mps=10, course=90)
    [event] = [each for each in watch.events if each.time_s < 780 or each.alert == "soon"]
    assert event.zone == "Quay" and 800 < event.time_s < 825  # It gets there at 863 s.


@pytest.mark.parametrize(
    ("when", "complaint"),
    [
        ("ahead(s.levl, 1 h) > 0 m", "no variable s.levl"),
        ("ahead(t.level, 1 h) > 0 m", "no source or stage named t"),
        ("ahead(s.level, 1 m) > 0 m", "a value and a duration"),
        ("ahead(s.level, 0 s) > 0 m", "from 1 s"),
        ("ahead(ahead(s.level, 1 h), 1 h) > 0 m", "cannot have ahead inside"),
        ('ahead(s.door, 1 h) == "open"', "s.door is neither"),
    ],
)
def test_a_forecast_that_cannot_be_made_is_refused(when, complaint):
    with pytest.raises(InputError, match=complaint):
        Watch(mqtt(LEVEL | {"door": {"values": ["open", "shut"]}}), {"a": {"when": when}})


def test_distance_and_bearing_between_two_positions_are_geodesic(tmp_path):
    ends = {"boat": (59.9, 10.7), "tender": (59.91, 10.66)}
    logs = [sensor_log(tmp_path, n, [(0, *end), (1, *end)], "lat,lon") for n, end in ends.items()]
    define = {f: f"{f}(boat.position, tender.position)" for f in ("distance", "bearing")}
    sources = {name: {"driver": "nmea"} for name in ends}
    stages = {"gap": {"use": "expression", "define": define}}
    [*_, batch] = replay_batches(
        load_config({"sources": sources, "stages": stages}, False), logs, "gap"
    )
    bearing_deg, _, distance_m = Geod(ellps="WGS84").inv(*ends["boat"][::-1], *ends["tender"][::-1])
    distances_m, bearings_deg = (batch.values[name].sample(4000, seed=0)[-1] for name in define)
    assert np.median(distances_m) == pytest.approx(distance_m, abs=0.5) and distances_m.std() > 2
    assert np.median(bearings_deg) == pytest.approx(bearing_deg % 360, abs=0.02)
