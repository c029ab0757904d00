"""A position's error in closed form, its velocity, and where it will be."""

import numpy as np
import pytest
from scipy import stats

from streamuncertain.core import Key
from streamuncertain.models.position import Position
from streamuncertain.models.round_error import RoundError
from tests import fixes


@pytest.fixture(scope="module")
def driving_east():
    time_s = np.arange(60.0)
    return fixes.estimate(time_s, 10 * time_s, speed_mps=10, course_deg=90)[1]


@pytest.mark.parametrize("df", [1.5, 3, 20])
def test_a_round_error_is_scipys_bivariate_t(df):
    error = RoundError(np.array([2.0]), np.array([df]))
    exact = stats.multivariate_t(shape=4 * np.eye(2), df=df)
    assert error.log_density(5.0) == pytest.approx(exact.logpdf([3, 4]))
    assert error.beyond(5.0) == pytest.approx(stats.f.sf(25 / 4 / 2, 2, df))
    again = RoundError.with_radii(error.radius_m(0.5), error.radius_m(0.95))
    assert np.ravel(again) == pytest.approx([2, df], rel=1e-3)


def test_the_velocity_is_drawn_with_the_speed_and_course(driving_east):
    velocity = driving_east["position"].velocity
    gap = np.hypot(velocity.east_mps, velocity.north_mps) - driving_east["speed"]
    assert abs(gap.sample(10, seed=0)).max() < 1e-9
    assert (velocity.mean_east_mps[-1], velocity.mean_north_mps[-1]) == pytest.approx(
        (10, 0), abs=0.1
    )


def test_a_forecast_moves_on_and_its_draws_fill_its_radii(driving_east):
    later = driving_east["position"][np.array([59])].ahead(
        120.0, np.array([50.0]), Key("later", np.zeros(1, np.uint64))
    )
    assert fixes.miss_m(later, [590 + 1200]) < 10
    off_m = np.hypot(later.east_m, later.north_m).sample(20_000, seed=0)
    assert np.mean(off_m < later.r50_m) == pytest.approx(0.5, abs=0.07)
    assert np.mean(off_m < later.r95_m) == pytest.approx(0.95, abs=0.04)


def test_rows_without_a_velocity_have_no_forecast(driving_east):
    moving = driving_east["position"][np.array([58, 59])]
    mixed = moving.where(np.array([True, False]), Position.exactly(moving.lat, moving.lon))
    assert np.isnan(mixed.ahead(10.0, np.ones(2), Key("later")).lat).tolist() == [False, True]
