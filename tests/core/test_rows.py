import pickle

import numpy as np
import pytest

import streamuncertain as su
from streamuncertain.core.graph import flatten
from streamuncertain.errors import InputError

MATRIX = np.arange(15.0).reshape(3, 5)


@pytest.mark.parametrize(
    ("ours", "numpys"),
    [
        *((f, lambda v, f=f: f(v, axis=0)) for f in (np.sum, np.mean, np.max, np.median, np.std)),
        *((f, lambda v, f=f: f(v, axis=0)) for f in (np.cumsum, np.diff, np.sort, np.argmax)),
        (np.maximum.accumulate, np.maximum.accumulate),
        (lambda x: np.diff(x, 2)[::-1], lambda v: np.diff(v, 2, axis=0)[::-1]),
        (lambda x: np.any(x > 3), lambda v: (v > 3).any(axis=0)),
        (lambda x: (x - np.mean(x))[2], lambda v: (v - v.mean(axis=0))[2]),
        (lambda x: MATRIX @ x, lambda v: MATRIX @ v),
        (lambda x: x @ MATRIX.T, lambda v: MATRIX @ v),
        (lambda x: x @ x + x @ MATRIX[0], lambda v: (v * v).sum(axis=0) + MATRIX[0] @ v),
        (lambda x: np.stack([x[1], 2 * x[0], 7]), lambda v: [v[1], 2 * v[0], 7 + 0 * v[0]]),
        (lambda x: np.concatenate([x[3:], x]), lambda v: np.concatenate([v[3:], v])),
        (lambda x: np.interp(x, [0, 4], [0, 8]), lambda v: 2 * v.clip(0, 4)),
        (lambda x: np.interp([1, 99], range(0, 10, 2), x), lambda v: [(v[0] + v[1]) / 2, v[4]]),
        (lambda x: np.sum([x[0], x[1]]), lambda v: v[0] + v[1]),
    ],
)
def test_numpy_works_across_rows_draw_by_draw(ours, numpys):
    x = su.normal(np.arange(5.0), 1)
    draws, result = su.sample(x, ours(x), n=40, seed=1)
    assert result == pytest.approx(np.array(numpys(draws)))


def test_every_question_sees_all_the_rows():
    walk = np.cumsum(su.normal(np.ones(1000), 1))
    assert len(walk) == 1000
    assert walk[-1].sample(2000, seed=1).std() == pytest.approx(1000**0.5, rel=0.07)
    assert walk.quantile(0.5, seed=1, samples=500)[[99, 999]] == pytest.approx([100, 1000], abs=7)
    accepted = (walk[::100] > 250).pr(0.9, seed=1).accepted
    assert accepted.tolist() == [False] * 3 + [True] * 7
    copy = pickle.loads(pickle.dumps(walk))
    assert np.array_equal(copy[5:7].sample(3, seed=1), walk.sample(3, seed=1)[5:7])


def test_evidence_and_limits_reach_across_rows():
    x = su.normal(np.zeros(3), 1)
    assert (np.sum(x.given(np.sum(x) > 2)) > 2).sample(300).all()
    assert (np.diff(x.given(x > 0)).given(np.sum(su.normal([0, 0], 1)) > 0)).rows == 2
    assert (np.diff(x.limit_draws([5, 900, 900])) > 0).pr(0.5).undecided.all()


@pytest.mark.parametrize(
    "function",
    [np.max, np.min, np.median, np.sort, np.argmax, np.array, np.maximum.reduce, np.ptp],
)
def test_numpy_does_not_order_a_list_of_values_by_one_decision(function):
    with pytest.raises(InputError, match=r"np\.max\(np\.stack"):
        function([su.normal(), su.normal()])


def test_the_larger_of_two_normals():
    larger = np.max(np.stack([su.normal(), su.normal()]))
    assert larger.mean(seed=1) == pytest.approx(np.pi**-0.5, abs=0.013)
    with pytest.raises(InputError, match=r"\.mean\(\)"):
        np.mean(larger)


def test_a_series_is_one_number_for_each_row():
    series, x = pytest.importorskip("pandas").Series([1.0, 2.0]), su.certain([10.0, 20.0])
    for total in (series + x, x + series, np.add(series, x)):
        assert total.sample(1).ravel().tolist() == [11, 22]
    assert (series < x).pr().accepted.all()
    with pytest.raises(InputError, match="take draws"):
        series.to_frame().assign(x=x)


@pytest.mark.parametrize("draws", [1, 300, 40_000])
@pytest.mark.parametrize(
    "function", [lambda v: np.cumsum(v, axis=0), lambda v: v - v.mean(axis=0), lambda v: v[::-1]]
)
def test_apply_refuses_to_mix_rows_unless_told(function, draws):
    x = su.normal(np.arange(20.0), 1)
    with pytest.raises(InputError, match="across_rows=True"):
        su.apply(function, x).sample(draws)
    given, result = su.sample(x, su.apply(function, x, across_rows=True), n=draws)
    assert np.allclose(result, function(given))


@pytest.mark.parametrize("function", [lambda v: v - v.mean(), np.sort, np.cumsum, np.mean])
def test_apply_refuses_to_mix_draws(function):
    for x in (su.normal(), su.normal([0, 1], 1)):
        with pytest.raises(InputError, match="mixes different draws"):
            su.apply(function, x).sample(100)


def test_repeated_slicing_grows_the_graph_linearly():
    x = smooth = su.normal(np.arange(100.0), 1)
    for _ in range(40):
        smooth = (smooth[1:] + smooth[:-1]) / 2
    assert len(flatten(smooth)[0]) < 200
    draws, result = su.sample(x, smooth, n=5, seed=1)
    for _ in range(40):
        draws = (draws[1:] + draws[:-1]) / 2
    assert result == pytest.approx(draws)


def test_a_running_value_is_not_drawn_again_for_each_test():
    calls = []

    def counted(block):
        calls.append(block.shape)
        return block

    x, bias = su.apply(counted, su.normal()), su.normal(0, 0.01)
    first, steps = x, su.certain(0.0)
    for step in range(400):
        noise = su.normal(1, 0.01) + bias
        x, steps = x + noise, steps + noise
        assert (x > 0.9 * step - 9).pr(0.9)
        assert abs(x - steps - first) < 1e-6  # What was kept agrees with what is drawn again.
        if step == 100:
            calls.clear()
    assert len(calls) < 20
    assert (x > 400).pr(0.5, delta=0.02).probability == pytest.approx(0.5, abs=0.06)


def test_a_long_graph_that_stands_still_is_tested_on_new_draws():
    condition = sum(su.normal() for _ in range(120)) > 0
    assert len({condition.pr().samples for _ in range(8)}) > 2


def test_a_seeded_test_of_a_running_value_is_the_same_with_or_without_its_history():
    calls = []
    x = su.apply(lambda block: calls.append(1) or block, su.normal())
    rate, state = su.normal(), su.normal(np.zeros(2), 1)
    for step in range(160):
        rate = 0.5 * rate + su.normal()
        x = 0.9 * x + rate if step != 90 else rate + 0.9 * x
        state = np.array([[0.9, 0.1], [0, 0.9]]) @ state + su.normal(np.zeros(2), 1)
        for condition in (x > su.normal(), x < rate, state[0] > 0):
            found = condition.pr(0.45, seed=1)
            if step % 20 == 0:
                share = condition.sample(found.samples, seed=1).mean()
                assert found.probability == pytest.approx(share)
        if step == 141:
            calls.clear()
    assert len(calls) < 5


@pytest.mark.parametrize(
    "step",
    [
        lambda x, noise: 0.9 * x + noise,
        lambda x, noise: 0.5 * noise + 0.9 * x,
        lambda x, noise: su.where(noise > 2, noise, 0.9 * x + su.normal()),
    ],
    ids=["past first", "noise first", "choice first"],
)
@pytest.mark.parametrize(("rows", "seed"), [(None, 1), (300, None), (300, 1)])
def test_a_running_value_is_not_drawn_again_however_it_is_written(step, rows, seed):
    calls, zero = [], 0.0 if rows is None else np.zeros(rows)
    x = su.apply(lambda block: calls.append(1) or block, su.normal(zero, 1))
    for count in range(150):
        x = step(x, su.normal(zero, 1))
        if count == 100:
            calls.clear()
        assert np.all((x > 30).pr(0.9, seed).rejected)
    assert not calls
    found = (x > 0).pr(0.5, seed)
    if seed is not None:
        first_draws = (x > 0).sample(np.max(found.samples), seed)
        held = np.take_along_axis(
            first_draws.cumsum(-1), np.array(found.samples)[..., None] - 1, -1
        )
        assert found.probability == pytest.approx(held[..., 0] / found.samples)


def test_a_seeded_test_is_the_same_whatever_was_asked_before_it():
    rng = np.random.default_rng(7)
    x, rate = su.normal(), su.normal()
    for step in range(150):
        rate = su.normal() + 0.5 * rate
        x = 0.1 * rate + 0.9 * x if step == 35 else 0.9 * x + su.normal()
        condition = (x > 3, su.normal() + 4 < x, x < rate - 4)[rng.integers(3)]
        found = condition.pr(0.7, seed := 1 + (step % 9 == 7))
        if step % 9 == 8:
            assert found.probability == pytest.approx(condition.sample(found.samples, seed).mean())


def test_a_new_seed_draws_a_running_value_afresh():
    x = su.normal()
    for seed in range(80):
        x = 0.9 * x + su.normal()
        found = (x > 0).pr(0.5, seed)
    assert found.probability == pytest.approx((x > 0).sample(found.samples, seed).mean())


def test_the_advice_for_an_unknown_numpy_function_works():
    rows = su.normal(np.arange(4.0), 1)
    with pytest.raises(TypeError, match=r"apply_along_axis\(lambda v: np.linalg.solve"):
        np.linalg.solve(2 * np.eye(4), rows)
    smoothed = np.apply_along_axis(lambda v: np.convolve(v, [0.5, 0.5], "valid"), 0, rows)
    middle = np.apply_along_axis(lambda v: sorted(v)[1], 0, rows)
    drawn, means, second = su.sample(rows, smoothed, middle, n=50, seed=1)
    assert means == pytest.approx((drawn[1:] + drawn[:-1]) / 2)
    assert second == pytest.approx(np.sort(drawn, axis=0)[1])


def test_the_advice_for_an_uncertain_index_works():
    rows, k = su.normal([0.0, 10.0], 1), su.categorical([1, 3])
    with pytest.raises(InputError, match="cannot choose rows"):
        rows[k]
    chosen = np.sum(np.where(k == np.arange(len(rows)), rows, 0))
    assert chosen.mean(seed=1) == pytest.approx(7.5, abs=0.08)


def test_the_spread_of_a_list_is_taken_draw_by_draw():
    assert np.std([su.normal(), su.normal()]).mean(seed=1) == pytest.approx(np.pi**-0.5, abs=0.01)


def test_running_rows_are_not_drawn_again_and_keep_their_own_verdicts():
    calls = []
    start = su.normal([0.0, -1000.0, 0.0], 1)
    x = su.apply(lambda block: calls.append(1) or block, start)
    for step in range(1, 200):
        x = su.normal([1.0, 1.0, -1.0], 0.1) + x
        assert (x > step - 20.5).pr(0.9).accepted.tolist()[:2] == [True, False]
        if step == 80:
            calls.clear()
    assert len(calls) < 20
    # A close test needs more draws than were kept, in some rows only.
    close = (x - start > [199, 0, 0]).pr(0.5, delta=0.02)
    assert close.probability == pytest.approx([0.5, 1, 0], abs=0.06)
