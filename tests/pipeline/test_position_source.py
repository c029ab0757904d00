"""The uncertain values of a position source, against closed forms."""

import numpy as np
import pytest
from scipy import stats

from streamuncertain_drivers.nmea import Nmea
from tests import fixes
from tests.records import records_at

DRAWS = 100_000
MPH = 0.44704


@pytest.mark.parametrize("error_model", ["calibrated", "paper"])
def test_draws_fill_the_stated_radii_and_accuracy_sets_them(error_model):
    source = Nmea(accuracy="10 m", error_model=error_model)
    position = fixes.estimate([0], [0], source=source)[1]["position"]
    off_m = np.hypot(position.east_m, position.north_m).sample(DRAWS, seed=1)
    assert position.r95_m[0] == pytest.approx(10, abs=0.05)
    assert np.mean(off_m < position.r50_m) == pytest.approx(0.5, abs=0.007)
    assert np.mean(off_m < position.r95_m) == pytest.approx(0.95, abs=0.003)


@pytest.mark.parametrize("error_model", ["calibrated", "paper"])
@pytest.mark.parametrize("stated", [{"hdop": 1.0}, {"accuracy_m": 3.0}])
def test_accuracy_gives_way_to_what_a_record_states(error_model, stated):
    source = Nmea(accuracy="100 m", error_model=error_model)
    assert fixes.estimate([0], [0], source=source, **stated)[1]["position"].r95_m[0] < 12


@pytest.mark.parametrize("error_model", ["calibrated", "paper"])
def test_one_position_gives_no_speed(error_model):
    values = fixes.estimate([0, 1], [0, 1], source=Nmea(error_model=error_model))[1]
    assert np.isnan(values["speed"].sample(1, seed=0)).ravel().tolist() == [True, False]


def test_the_papers_speed_follows_the_rice_distribution():
    """Bornholt's speeding ticket: a true 57 mph, with fixes good to 4 m."""
    source = Nmea(accuracy="4 m", error_model="paper")
    speed = fixes.estimate([0, 1], [0, 57 * MPH], source=source)[1]["speed"]
    sigma = 4 / np.sqrt(np.log(400)) * np.sqrt(2)
    exact = stats.rice.sf(60 * MPH, 57 * MPH / sigma, scale=sigma)
    assert np.mean(speed.sample(DRAWS, seed=1)[1] > 60 * MPH) == pytest.approx(exact, abs=0.006)


@pytest.mark.parametrize("error_model", ["calibrated", "paper"])
def test_draws_do_not_depend_on_batches(error_model):
    records = records_at(np.arange(12), ["a", "b", "b"] * 4)
    columns = fixes.lat_lon(np.arange(12.0) + 500j * records.device)
    whole, parts = (Nmea(error_model=error_model).estimator("gps") for _ in range(2))
    expected = whole(records, columns)["speed"].sample(5, seed=1)
    for rows in np.split(np.arange(12), [1, 5]):
        speed = parts(records[rows], {name: c[rows] for name, c in columns.items()})["speed"]
        np.testing.assert_array_equal(speed.sample(5, seed=1), expected[rows])
    assert np.nanmedian(expected) < 20


def test_course_is_sharp_under_way_and_anything_when_still():
    time_s = np.arange(60.0)

    def course(place_m, **columns):
        return fixes.estimate(time_s, place_m, **columns)[1]["course"][[59]].sample(4000, seed=1)[0]

    measured = {"speed_mps": 5, "course_deg": 270}
    for columns, within_deg in ((measured, 9), ({"speed_mps": 5}, 15), ({}, 15)):
        assert np.quantile(course(-5 * time_s, **columns), [0.05, 0.95]) == pytest.approx(
            270, abs=within_deg
        )
    still = course(0 * time_s, speed_mps=0, course_deg=123)
    assert stats.kstest(still, stats.uniform(0, 360).cdf).pvalue > 0.001
