"""Quantiles without draws, against scipy and against many draws."""

import numpy as np
import pytest
from scipy import stats

import streamuncertain as su
from streamuncertain.core import Key, certain, where
from streamuncertain.core.known_quantiles import quantiles_by_form
from streamuncertain.models.gps.course import heading
from streamuncertain.models.sensor import turned_near

LEVELS = np.array([0.025, 0.5, 0.975])
CLOSE = 0.002  # In probability. The error of 400 draws is 0.008 in a tail, and 0.025 in the middle.
RATIOS = np.array([0.0, 0.013, 0.4, 1.0, 2.7, 9.0, 55.0, 4000.0])


def known(value):
    return quantiles_by_form(value, LEVELS, lambda _: pytest.fail("it drew"))


def assert_are_quantiles(points, draws):
    below = (draws[:, None, :] < points[:, :, None]).mean(axis=2)
    assert abs(below - LEVELS).max() < CLOSE + 0.002


def test_a_speed():
    centre = 0.3 * RATIOS
    points, signed = known(abs(su.student_t(4.0, centre, 0.3))), stats.t(4, centre[:, None], 0.3)
    assert abs(signed.cdf(points) - signed.cdf(-points) - LEVELS).max() < CLOSE


def test_a_sum_of_normals():
    points = known(2 * su.normal(RATIOS, 1.5) - su.normal(0 * RATIOS, 4.0))
    assert points == pytest.approx(stats.norm(2 * RATIOS[:, None], 5).ppf(LEVELS))


def test_a_rounded_reading_has_the_reading_as_its_median():
    value = su.normal(20.5 + 0 * RATIOS, 1.0) + su.uniform(-RATIOS - 1e-9, RATIOS)
    assert_are_quantiles(known(value), value.sample(400_000, seed=1))
    assert known(value)[:, 1] == pytest.approx(20.5)


def test_a_posterior():
    value = su.normal(RATIOS[:6], 2.0).with_prior(su.exponential(1.0))
    assert_are_quantiles(known(value), value.sample(400_000, seed=1))


def test_a_course_has_its_interval_about_the_mean_even_across_north():
    rows = np.arange(len(RATIOS), dtype=np.uint64)
    value = heading(359.5 + 0 * RATIOS, RATIOS, Key("right", rows), Key("ahead", rows))
    assert_are_quantiles(known(value), turned_near(value.sample(400_000, seed=1), 359.5))


def test_each_row_takes_its_own_branch_and_missing_rows_stay_missing():
    speed = abs(su.student_t(4.0, np.array([3.0, 3.0, np.nan, 0.0]), np.array([1.0, 1, 1, 0])))
    points = known(where(np.array([True, False, True, True]), speed, certain(np.full(4, 7.0))))
    np.testing.assert_array_equal(points, [known(speed)[0], [7] * 3, [np.nan] * 3, [0] * 3])


def test_other_forms_are_left_to_the_caller():
    value = np.exp(su.normal(RATIOS, 1.0))
    assert quantiles_by_form(value, LEVELS, lambda part: part) is value
