import numpy as np
import pytest
from pydantic import ValidationError

from streamuncertain import units
from streamuncertain.errors import InputError
from streamuncertain.models.sensor import DataSheet
from streamuncertain.pipeline.batch import Batch
from streamuncertain.pipeline.stage import Scope
from streamuncertain.pipeline.values import POSITION_KINDS, Measurement, Number
from streamuncertain.settings import SettingError
from streamuncertain.stages.filter import Filter
from tests.records import records_at

MODELS = """
from streamuncertain.filtering import normal, observe, uniform

def walk(state, reading):
    state.level = normal(0, 100) if state.first else normal(state.level, 0.05 * state.step_s**0.5)
    reading.observe(state.level)

def bounded(state, reading):
    state.level = uniform(-1, 1) + (reading.value if state.first else 0.9 * state.level)
    observe(uniform(state.level - 5, state.level + 5), reading.value)

def broken(state, reading):
    state.level = 1 / 0

def from_zero(state, reading):
    state.level = 0 if state.first else normal(state.level, 1)
"""
NOISY = DataSheet(noise=0.5)


@pytest.fixture
def settings(tmp_path):
    (tmp_path / "models.py").write_text(MODELS)

    def make(model, **more):
        own = {"outputs": {"level": "degC"}} if ":" in model else {}
        given = {"input": "probe.t", "model": model, **own, **more}
        return Filter.model_validate(given, context={"folder": tmp_path})

    return make


def draws(stage, readings, sheet=NOISY, devices=None, cuts=(), unit="degC", time_s=None):
    scope = Scope({"probe": {"t": Number(units.parse_unit(unit), sheet=sheet)}}, {})
    time_s = np.arange(len(readings)) if time_s is None else time_s
    batch = Batch(
        records_at(time_s, devices),
        {},
        measurements={"t": Measurement.of(np.array(readings, float))},
    )
    names, step = stage.variables(scope), stage.start("smooth", scope)
    parts = [batch[rows] for rows in np.split(np.arange(len(batch)), cuts)]
    results = [step(part.records, {"probe": part}) for part in parts]
    return {
        name: np.vstack([values[name].sample(400, seed=1) for values in results]) for name in names
    }


def coverage(samples, truth):
    low, high = np.quantile(samples, [0.025, 0.975], axis=1)
    return np.mean((low <= truth) & (truth <= high))


@pytest.mark.parametrize("model", ["level", "level_and_trend", "constant_velocity"])
def test_ready_models_halve_the_noise_and_follow_a_jump_at_once(settings, model):
    time_s = np.arange(1500)
    truth = np.sin(time_s / 200) + 10 * (time_s >= 700)
    level = draws(settings(model), np.random.default_rng(1).normal(truth, 0.5))["level"]
    errors = np.median(level, axis=1) - truth
    assert errors.std() < 0.25
    assert abs(errors[700]) < 1.5
    assert coverage(level, truth) > 0.9


def test_the_trend_is_per_second_over_uneven_steps(settings):
    rng = np.random.default_rng(1)
    time_s = rng.exponential(30, 300).cumsum()
    readings = rng.normal(time_s / 100, 0.5)
    trend = draws(settings("level_and_trend"), readings, time_s=time_s)["trend"]
    assert np.isnan(trend[0]).all()
    assert np.median(trend[100:]) == pytest.approx(0.01, rel=0.03)
    assert coverage(trend[1:], 0.01) > 0.9


@pytest.mark.parametrize(
    ("model", "rate"), [("level_and_trend", "trend"), ("constant_velocity", "velocity")]
)
def test_a_slow_leak_is_made_out_beneath_the_noise(settings, model, rate):
    truth = -0.008 * np.maximum(np.arange(3000) - 1000, 0)
    trend = draws(settings(model), np.random.default_rng(1).normal(truth, 0.5))[rate]
    sure = (trend < -0.004).mean(axis=1) > 0.95
    assert not sure[20:1000].any()
    assert sure[1800:].mean() > 0.9


@pytest.mark.parametrize("stated", [0.3, 0.1, 0])
def test_noise_beyond_what_is_stated_is_not_taken_for_movement(settings, stated):
    truth = 10.0 * (np.arange(2000) >= 1800)
    readings = np.random.default_rng(1).normal(truth, 0.5)
    level = draws(settings("level"), readings, DataSheet(noise=stated))["level"]
    assert np.median(level[600:1800], axis=1).std() < 0.15
    assert coverage(level[600:1800], 0) > 0.9
    assert np.median(level[1800]) > 8


@pytest.mark.parametrize("model", ["level", "models.py:walk"])
def test_a_shared_bias_is_not_averaged_away(settings, model):
    sheet = DataSheet(noise=0.1, accuracy=2)
    level = draws(settings(model), np.random.default_rng(1).normal(5, 0.1, 200), sheet)["level"]
    assert level[-50:].std() == pytest.approx(2 / 1.96, rel=0.1)


@pytest.mark.parametrize("model", ["level_and_trend", "models.py:walk", "models.py:bounded"])
def test_devices_are_kept_apart_however_the_batches_are_cut(settings, model):
    readings, devices = np.tile([-3.0, 3.0], 15), ["a", "b"] * 15
    readings[10] = np.nan
    whole = draws(settings(model), readings, devices=devices)
    np.testing.assert_equal(
        draws(settings(model), readings, devices=devices, cuts=[1, 10, 11]), whole
    )
    alone = draws(settings(model), readings[1::2], devices=["b"] * 15, time_s=np.arange(1, 30, 2))
    np.testing.assert_equal(alone["level"], whole["level"][1::2])
    np.testing.assert_equal(np.isnan(whole["level"]).any(axis=1), np.isnan(readings))


def test_an_angle_is_followed_through_north(settings):
    readings = np.random.default_rng(1).normal(0, 0.5, 100) % 360
    level = draws(settings("level"), readings, unit="deg")["level"][50:]
    assert np.abs((level + 180) % 360 - 180).mean() < 0.2


def test_a_stated_drift_is_the_least_assumed(settings):
    level = draws(settings("level", drift="0.5 degC", over="1 s"), np.zeros(50))["level"]
    steady_gain = (5**0.5 - 1) / 2  # Where process and sensor noise are equal.
    assert level[20:].std() == pytest.approx(0.5 * steady_gain**0.5, rel=0.05)


def test_the_trend_from_before_an_outage_is_not_trusted_after_it(settings):
    time_s = np.arange(100) + 5000 * (np.arange(100) >= 50)
    truth = np.maximum(time_s - 5050, 0) * 0.05
    trend = draws(settings("level_and_trend"), truth, time_s=time_s)["trend"]
    assert np.isnan(trend[50]).all()
    assert coverage(trend[51:], 0.05) == 1


def test_a_position_is_not_filtered_twice():
    with pytest.raises(SettingError, match="already filters"):
        Filter(input="gps", model="constant_velocity").variables(Scope({"gps": POSITION_KINDS}, {}))


def test_an_impossible_reading_is_unknown_and_a_lasting_one_restarts_the_filter(settings, caplog):
    level = draws(settings("models.py:bounded"), [0, 99, 0, 30, 30, 30, 30, 30])["level"]
    assert np.isnan(level[:, 0]).tolist() == [0, 1, 0, 1, 1, 1, 0, 0]
    assert "impossible" in caplog.text


@pytest.mark.parametrize(
    ("model", "more", "error", "words"),
    [
        ("levle", {}, ValidationError, "Did you mean level"),
        ("models.py:wlak", {}, ValidationError, "Did you mean walk"),
        ("absent.py:walk", {}, ValidationError, "could not be loaded"),
        ("level", {"drift": "1 m"}, SettingError, "a temperature is needed"),
        ("level", {"particles": 5}, SettingError, "does not apply"),
        ("models.py:walk", {"outputs": {}}, SettingError, "needs outputs"),
        ("models.py:walk", {"outputs": {"depth": "m"}}, InputError, "state.depth"),
        ("models.py:broken", {}, InputError, r"models.py:13: ZeroDivisionError"),
    ],
)
def test_mistakes_are_named(settings, model, more, error, words):
    with pytest.raises(error, match=words):
        draws(settings(model, **more), [1.0])


def test_an_output_may_be_a_plain_number(settings):
    level = draws(settings("models.py:from_zero"), [5, 5])["level"]
    assert level.std(axis=1) == pytest.approx([0, 1], rel=0.15)


@pytest.mark.parametrize("agility", [0.01, 0.02, 0.2, 5])
@pytest.mark.parametrize(
    ("model", "rate"), [("level_and_trend", "trend"), ("constant_velocity", "velocity")]
)
def test_a_wandering_trend_is_not_overconfident(settings, model, rate, agility):
    rng = np.random.default_rng(1)
    changes = rng.normal(0, agility, 3000)
    trend = changes.cumsum()
    level = rng.normal(trend - changes / 2, agility / 12**0.5).cumsum()
    assert coverage(draws(settings(model), rng.normal(level, 0.5))[rate][1:], trend[1:]) > 0.85
