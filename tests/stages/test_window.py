import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamuncertain.errors import InputError
from streamuncertain.stages.window import Window
from tests.probes import assert_cuts_change_nothing, last, probes, run

WINDOW = Window(input="probe.t", over="32 s")
ERRORS = {"noise": "1 degC", "accuracy": "0.98 degC"}


def centres(value):
    return np.median(value.sample(3, seed=1), axis=1)


@given(st.lists(st.tuples(st.integers(1, 20), st.integers(-99, 99)), min_size=1, max_size=60))
def test_it_matches_a_window_kept_in_full(readings):
    time_s, values = np.cumsum([step for step, _ in readings]), np.array([y for _, y in readings])
    result = run(WINDOW, *probes(time_s, {}, t=values))
    for row, now_s in enumerate(time_s[1:], 1):
        seconds = np.arange(max(now_s - 32, time_s[0]), now_s + 1)
        standing = values[time_s.searchsorted(seconds, side="right") - 1]
        expected = {"mean": standing[:-1].mean(), "min": standing.min(), "max": standing.max()}
        assert {name: centres(result[name])[row] for name in expected} == pytest.approx(expected)


def test_averaging_removes_noise_but_not_bias():
    scope, batch = probes(np.arange(400) / 100, ERRORS, t=np.zeros(400))
    mean = run(WINDOW, scope, batch)["mean"]
    assert last(mean).std() == pytest.approx(math.sqrt(0.25 + 1 / 400), rel=0.02)
    # It is the very same bias, so it cancels between a reading and the mean.
    assert last(batch.values["t"] - mean).std() == pytest.approx(1, rel=0.02)


def test_a_rate_cancels_bias_and_has_the_error_of_least_squares():
    time_s = np.arange(30.0)
    values = 0.2 * time_s + np.random.default_rng(1).normal(0, 0.5, 30)
    rate = last(run(WINDOW, *probes(time_s, ERRORS | {"accuracy": "50 degC"}, t=values))["rate"])
    assert rate.mean() == pytest.approx(np.polyfit(time_s, values, 1)[0], abs=1e-3)
    assert rate.std() == pytest.approx(math.sqrt(12 / (30**3 - 30)), rel=0.02)


def test_a_rate_keeps_an_error_of_gain():
    scope, batch = probes(range(30), {"percent_of_reading": 19.6}, t=100 + np.arange(30))
    assert last(run(WINDOW, scope, batch)["rate"]).std() == pytest.approx(0.1, rel=0.02)


def test_noise_that_was_not_stated_does_not_pass_for_a_trend():
    values = np.random.default_rng(1).normal(0, 1, 3000)
    rate = run(WINDOW, *probes(np.arange(3000) * 8, {}, t=values))["rate"].sample(400, seed=1)
    assert np.isnan(rate[:2]).all()
    assert np.mean((rate[2:] > 0).mean(axis=1) > 0.95) == pytest.approx(0.05, abs=0.02)


def test_the_luckiest_reading_is_no_peak_but_a_real_one_is():
    values = np.random.default_rng(1).normal(0, 1, 1000)
    time_s, errors = np.arange(1000) / 100, {"noise": "1 degC"}
    assert np.mean(last(run(WINDOW, *probes(time_s, errors, t=values))["max"]) > 0) < 0.95
    values[500] = 10
    assert np.mean(last(run(WINDOW, *probes(time_s, errors, t=values))["max"]) > 5) > 0.95


def test_an_error_of_unknown_kind_is_not_averaged_away():
    scope, batch = probes(np.arange(400) / 100, {"noise": "1 degC"}, t=np.zeros(400))
    scope.streams["probe"]["t"] = replace(scope.streams["probe"]["t"], sheet=None)
    assert last(run(WINDOW, scope, batch)["mean"]).std() == pytest.approx(1, rel=0.05)


def test_devices_are_kept_apart_and_missing_readings_stay_missing():
    scope, batch = probes(range(6), {}, list("ababab"), t=[1, 10, math.nan, 20, 3, 30])
    np.testing.assert_equal(
        centres(run(WINDOW, scope, batch)["mean"]), [1, 10, math.nan, 10, 1, 15]
    )


def test_headings_are_averaged_across_north():
    result = run(WINDOW, *probes(range(3), {"unit": "deg"}, t=[354, 358, 2]))
    assert (centres(result["mean"])[-1], centres(result["rate"])[-1]) == pytest.approx((356, 4))


def test_batches_change_nothing():
    rng = np.random.default_rng(1)
    scope, batch = probes(rng.exponential(2, 200).cumsum(), ERRORS, t=rng.normal(size=200))
    assert_cuts_change_nothing(WINDOW, scope, batch, [1, 2, 50, 51, 170])


def test_a_wrong_input_suggests_the_right_one():
    scope, _ = probes([0], {}, temperature=[1])
    with pytest.raises(InputError, match=r"probe\.temperature"):
        Window(input="probe.temprature", over="1 s").variables(scope)


def test_steady_readings_do_not_put_the_maximum_below_the_minimum():
    scope, batch = probes(range(100), {"noise": "0.5 degC"}, a=[20] * 100)
    values = run(Window(input="probe.a", over="100 s"), scope, batch)
    assert [last(values[name]).mean() for name in ("min", "max")] == pytest.approx(
        [20, 20], abs=0.02
    )
