"""Priors, against numerical integration and a real walk."""

import csv
from datetime import datetime

import numpy as np
import pytest
from scipy import stats

from streamuncertain.core import student_t
from streamuncertain.errors import InputError
from streamuncertain.pipeline.batch import Batch
from streamuncertain.pipeline.priors.prior import Prior
from streamuncertain.pipeline.stage import Scope
from streamuncertain.pipeline.values import POSITION_KINDS
from streamuncertain.stages.priors.speed import DrivingSpeed, WalkingSpeed
from streamuncertain.stages.priors.stage import Priors
from tests import fixes
from tests.pipelines import plan_of, sensor_log, story
from tests.records import records_at

SCOPE = Scope({"gps": POSITION_KINDS}, {})
RUNNING_MPS = 7 * 0.44704
WALKER = """
    sources: {gps: {driver: nmea}}
    stages: {walker: {use: priors, input: gps, priors: [walking_speed]}}
    alerts: {running: {when: walker.speed > 7 mph}}
"""
CENTRES, SCALES = np.array([[0, 0.3], [1.4, 0.06], [2.5, 1], [5, 1], [12, 0.3], [60, 9]]).T
SPEEDS = np.linspace(0, 400, 400_001)


class NeverFast(Prior):
    """A plugin's prior, with no floor."""

    def log_densities(self):
        return {"speed": lambda speed: -(speed**2) / 8}


def sharpened(*priors, centres=CENTRES):
    records = records_at(np.arange(len(CENTRES)))
    speed = abs(student_t(4, centres, SCALES, key=records.key("gps.speed")))
    step = Priors(input="gps", priors=priors).start("walker", SCOPE)
    return step(records, {"gps": Batch(records, {"speed": speed})})["speed"].sample(20_000, seed=1)


def own(**shape):
    return {"distribution": {"of": "speed", **shape}}


def peaked(density):
    return density / density.max() + 0.01


def up_to(top):
    return peaked(stats.norm.pdf(np.maximum(SPEEDS, top), top, top / 4))


@pytest.mark.parametrize(
    ("priors", "density"),
    [
        (["walking_speed"], up_to(1.8)),
        (["driving_speed"], up_to(36)),
        ([{"walking_speed": {"up_to": "3 m/s"}}, "driving_speed"], up_to(3) * up_to(36)),
        (
            [own(normal={"mean": "2 m/s", "sigma": "1.8 km/h"})],
            peaked(stats.norm.pdf(SPEEDS, 2, 0.5)),
        ),
        (
            [own(lognormal={"median": "3 m/s", "factor": 2})],
            peaked(stats.lognorm.pdf(SPEEDS, np.log(2), scale=3)),
        ),
        (
            [own(uniform={"low": "1 m/s", "high": "4 m/s"})],
            peaked(stats.uniform.pdf(SPEEDS, 1, 3)),
        ),
        (
            [own(normal={"mean": "7 m/s", "sigma": "0.03 m/s"})],
            peaked(stats.norm.pdf(SPEEDS, 7, 0.03)),
        ),
        ([NeverFast()], stats.norm.pdf(SPEEDS, 0, 2)),
    ],
)
def test_the_posterior_is_the_estimate_times_the_priors(priors, density):
    for draws, centre, scale in zip(sharpened(*priors), CENTRES, SCALES, strict=True):
        likelihood = sum((1 + ((x - centre) / scale) ** 2 / 4) ** -2.5 for x in (SPEEDS, -SPEEDS))
        below = np.cumsum(likelihood * density)
        reached = np.interp(np.sort(draws), SPEEDS, below / below[-1])
        assert abs(reached - np.linspace(0, 1, len(draws))).max() < 0.025


def test_order_does_not_matter():
    priors = [WalkingSpeed(), DrivingSpeed(), own(normal={"mean": "1 m/s", "sigma": "2 m/s"})]
    assert np.array_equal(sharpened(*priors), sharpened(*priors[::-1]))


def test_a_missing_speed_stays_missing():
    draws = sharpened("walking_speed", centres=np.where(CENTRES == 5, np.nan, CENTRES))
    assert np.isnan(draws).mean(axis=1).tolist() == (CENTRES == 5).tolist()


@pytest.mark.parametrize("header", ["lat,lon", "lat,lon,accuracy"])
def test_nobody_runs_on_the_campus_walk(data, tmp_path, header):
    lines = (data / "gps" / "plain" / "campus-walk.csv").read_text().splitlines()
    rows = [row for row in csv.reader(lines) if len(row) == 5 and row[1] != "Mark"]
    time_s = np.array(
        [datetime.strptime(r[4], "%m/%d/%Y %I:%M:%S %p %z").timestamp() for r in rows]
    )
    columns = np.array([row[1:4] for row in rows], float).T[: header.count(",") + 1]
    lat, lon = columns[:2]
    steps_m, steps_s = fixes.GEOD.inv(lon[:-1], lat[:-1], lon[1:], lat[1:])[2], np.diff(time_s)
    assert np.sum((steps_m > RUNNING_MPS * steps_s) & (steps_s > 0)) == 27

    log = sensor_log(tmp_path, "gps", zip(time_s - time_s[0], *columns, strict=True), header)
    assert story(plan_of(tmp_path, WALKER), log) == []


@pytest.mark.parametrize("header", ["lat,lon", "lat,lon,speed,course"])
@pytest.mark.parametrize("acceleration", [1.2, 100])
def test_a_walker_who_boards_a_bus_reads_as_fast_within_ten_seconds(tmp_path, header, acceleration):
    rng, time_s = np.random.default_rng(1), np.arange(400.0)
    velocity = np.clip(1.4 + acceleration * (time_s - 300), 1.4, 11) + 0j
    place_m = np.cumsum(velocity) + fixes.drifting_error(rng, 400)
    columns = [*(fixes.lat_lon(place_m) | fixes.doppler(rng, velocity)).values()]
    rows = zip(time_s, *columns[: header.count(",") + 1], strict=True)
    [(fired_s, *_)] = story(plan_of(tmp_path, WALKER), sensor_log(tmp_path, "gps", rows, header))
    assert 300 < fired_s <= 310


FREEZER = """
    sources:
      probe: {{driver: sensor, fields: {{t: {{unit: degC, noise: 2 degC}}}}}}
    stages:
      freezer:
        use: priors
        input: probe
        priors:
          - {}
    alerts: {{thawing: {{when: freezer.t > -15 degC}}}}
"""


def test_a_sensors_prior_discounts_a_blip_but_not_a_thaw(tmp_path):
    prior = "distribution: {of: t, normal: {mean: 0 degF, sigma: 2 degF}}"
    log = sensor_log(tmp_path, "probe", enumerate([-18, -10.8, -18, -3]))
    assert story(plan_of(tmp_path, FREEZER.format(prior)), log) == [(3, "thawing", "firing")]


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ("walking_sped", "Did you mean walking_speed"),
        ("walking_speed", "needs an input that has a speed"),
        ("[walking_speed]", "must name one prior"),
        ("distribution: {of: t}", "exactly one of"),
        ("distribution: {of: tt, uniform: {low: 1 K, high: 2 K}}", "no number named 'tt'"),
        ("distribution: {of: t, uniform: {low: 2 K, high: 1 K}}", "must be above low"),
        ("distribution: {of: t, normal: {mean: 2 K, sigma: 0 K}}", "must be above zero"),
        ("distribution: {of: t, normal: {mean: 2 K, sigma: 1 m}}", "1 m is a length"),
    ],
)
def test_a_wrong_prior_is_refused_with_its_line(tmp_path, prior, message):
    with pytest.raises(InputError, match=f"(?s)config.yaml:9: .*{message}"):
        plan_of(tmp_path, FREEZER.format(prior))


@pytest.mark.parametrize(
    "prior", ["walking_speed", own(uniform={"low": "0 m/s", "high": "2 m/s"})], ids=str
)
@pytest.mark.parametrize(("run_s", "is_told"), [(3, False), (120, True)])
def test_a_belief_gives_way_to_evidence_that_lasts(prior, run_s, is_told):
    records = records_at(np.arange(300.0))
    centres = np.where((records.time_s >= 100) & (records.time_s < 100 + run_s), 4.0, 1.3)
    speed = abs(student_t(4, centres, 0.35, key=records.key("gps.speed")))
    step = Priors(input="gps", priors=[prior]).start("walker", SCOPE)
    believed = step(records, {"gps": Batch(records, {"speed": speed})})["speed"]
    chance = (believed > RUNNING_MPS).sample(2000, seed=0).mean(axis=1)
    assert (chance[130:220].min() > 0.95, chance[100:103].max() > 0.9) == (is_told, False)
