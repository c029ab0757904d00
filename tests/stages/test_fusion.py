import math

import numpy as np
import pytest

from streamuncertain.errors import InputError
from streamuncertain.pipeline.batch import Batch
from streamuncertain.stages.fusion import Fusion
from streamuncertain.stages.window import Window
from tests.probes import assert_cuts_change_nothing, last, probes, run

PAIR = Fusion(input=["probe.a", "probe.b"])
TRIO = Fusion(input=["probe.a", "probe.b", "probe.c"])
ERRORS = {"noise": "0.3 degC", "accuracy": "0.784 degC"}  # Together, a sigma of 0.5.


def fuse(stage, **columns):
    scope, batch = probes(range(len(columns["a"])), ERRORS, **columns)
    return {name: last(value) for name, value in run(stage, scope, batch).items()}


@pytest.mark.parametrize(("third", "agreeing"), [(10.2, 3), (math.nan, 2), (85, 2), (-127, 2)])
def test_those_that_agree_are_averaged(third, agreeing):
    fused = fuse(TRIO, a=[10], b=[10.4], c=[third])
    assert fused["value"].mean() == pytest.approx(10.2, abs=0.01)
    assert fused["value"].std() == pytest.approx(0.5 / math.sqrt(agreeing), rel=0.02)
    assert fused["agreeing"][0] == agreeing
    np.testing.assert_equal(fused["highest"], fused["value"])


def test_a_shared_bias_survives_fusion():
    scope, batch = probes([0, 1], {"accuracy": "1 degC"}, a=[5, 5], b=[5, 5])
    first, second = run(PAIR, scope, batch)["value"].sample(100, seed=1)
    assert first.std() > 0.2
    np.testing.assert_equal(first, second)


def test_two_that_disagree_give_no_value_but_both_sides():
    fused = fuse(PAIR, a=[-18], b=[-5])
    assert np.isnan(fused["value"]).all()
    assert (fused["lowest"].mean(), fused["highest"].mean()) == pytest.approx((-18, -5), abs=0.02)


def test_one_survivor_serves_and_none_is_missing():
    assert fuse(PAIR, a=[math.nan], b=[4])["value"].mean() == pytest.approx(4, abs=0.02)
    fused = fuse(PAIR, a=[math.nan], b=[math.nan])
    assert np.isnan([fused["value"], fused["highest"], fused["lowest"]]).all()


def thaw(seed):
    truth = np.concatenate([np.full(100, -18), np.linspace(-18, -5, 100)])
    return truth + np.random.default_rng(seed).normal(0, 0.3, 200)


def stuck(seed):
    return np.where(np.arange(200) < 100, thaw(seed), -18)


def test_of_two_the_one_that_has_stuck_is_left_out():
    assert fuse(PAIR, a=stuck(1), b=thaw(2))["value"].mean() == pytest.approx(-5, abs=1)


def test_being_steady_is_no_proof_of_a_fault():
    assert np.isnan(fuse(PAIR, a=np.full(200, -18), b=thaw(2))["value"]).all()
    assert fuse(TRIO, a=stuck(1), b=stuck(2), c=thaw(3))["value"].mean() == pytest.approx(-18, 0.01)


def test_batches_change_nothing():
    scope, batch = probes(range(200), ERRORS, a=stuck(1), b=thaw(2))
    assert_cuts_change_nothing(PAIR, scope, batch, [1, 90, 110, 111])


def test_it_needs_to_know_what_agreement_is():
    scope, batch = probes([0], {}, a=[1], b=[2])
    with pytest.raises(InputError, match="tolerance"):
        PAIR.variables(scope)
    lenient = Fusion(input=PAIR.input, tolerance="1.5 degC")
    assert last(run(lenient, scope, batch)["value"])[0] == 1.5


@pytest.mark.parametrize(
    ("angles", "mean", "agreeing"),
    [
        ((359, 2, 2), 1, 3),
        ((180, 357, 1), 359, 2),
        ((math.nan, 1, 357), 359, 2),
        ((179, -177, 0), -179, 2),
    ],
)
def test_angles_agree_and_average_across_the_ends_of_the_dial(angles, mean, agreeing):
    columns = {name: [angle] for name, angle in zip("abc", angles, strict=True)}
    fused = run(TRIO, *probes([0], {"unit": "deg", "accuracy": "3 deg"}, **columns))
    assert last(fused["value"]).mean() == pytest.approx(mean, abs=0.05)
    assert last(fused["agreeing"])[0] == agreeing


def test_a_course_whose_draws_straddle_north_keeps_its_small_error():
    scope, batch = probes([0], {"unit": "deg", "noise": "2 deg"}, a=[359.5], b=[2.5])
    batch = Batch(batch.records, {name: value % 360 for name, value in batch.values.items()})
    fused = last(run(PAIR, scope, batch)["value"])
    assert (fused.mean(), fused.std()) == pytest.approx((1, math.sqrt(2)), abs=0.3)
    mean = last(run(Window(input="probe.a", over="5 s"), scope, batch)["mean"])
    assert (mean.mean(), mean.std()) == pytest.approx((359.5, 2), abs=0.4)
