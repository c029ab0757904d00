import math
import warnings

import numpy as np
import pytest
from scipy import stats

import streamuncertain as su
from streamuncertain.core import means
from streamuncertain.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    "rare",
    [
        su.bernoulli(1e-3),
        su.normal() > stats.norm.isf(1e-3),
        su.bernoulli(0.05) & su.bernoulli(0.02),
        su.categorical([0.999, 0.001]),
    ],
)
def test_a_mean_waits_for_a_rare_event_that_matters(rare):
    value = su.normal(100, 1) + rare * 1e5
    found = [value.expected_value(seed, tolerance=20) for seed in range(20)]
    assert found == pytest.approx([200] * 20, abs=80)


def test_each_rows_mean_waits_for_its_own_rare_event():
    own = su.normal(100, 1) + su.bernoulli(np.full(30, 1e-3)) * 1e5
    assert own.expected_value(seed=1, tolerance=20) == pytest.approx(200, abs=80)


@pytest.mark.parametrize(
    "rare",
    [
        su.bernoulli(1e-9),
        su.poisson(1e-9),
        su.categorical([1, 1e-9]),
        su.mixture([0, 1], [1, 1e-9]),
        np.maximum(su.normal() - 6, 0),
        np.clip(su.normal() + 6, None, 0),
    ],
)
def test_a_mean_that_hangs_on_an_event_too_rare_to_draw_is_refused(rare):
    with pytest.raises(InputError, match="would take"):
        (su.normal(100, 1) + rare * 1e11).expected_value(seed=1)
    assert (su.normal(100, 1) + rare).mean(seed=1) == pytest.approx(100, abs=0.02)


def test_rows_far_within_their_limits_have_probability_zero():
    x = su.normal([0, 19], 1)
    assert ((x > 20) | (x < -20)).mean(seed=1) == pytest.approx([0, 0.1587], abs=0.006)


def test_a_guard_that_never_fails_does_not_hold_a_mean_up():
    x = su.normal(100, 1)
    assert su.where(x > 0, x, 1e9).mean(seed=1) == pytest.approx(100, abs=0.02)
    assert su.where(x * x > 0, np.log(x), 0).mean(seed=1) == pytest.approx(4.605, abs=0.001)
    assert (x - x).mean() == 0


@pytest.mark.parametrize("tolerance", [None, 0.5])
def test_a_mean_that_does_not_exist_is_refused(monkeypatch, tolerance):
    monkeypatch.setattr(means, "_MOST_DRAWS", 2**18)
    for seed in range(5):
        for value in (su.student_t(1), su.normal() / su.normal(), su.student_t(np.ones(3))):
            with pytest.raises(InputError, match="quantile"):
                value.expected_value(seed, tolerance=tolerance)
    with pytest.raises(InputError, match="standard deviation"):
        su.student_t(2).std(seed=1)
    assert su.student_t(2, 5).mean(seed=1) == pytest.approx(5, abs=0.08)


def test_a_far_tail_is_integrated_or_said_to_be_unseen():
    assert (su.normal() > 5).expected_value() == pytest.approx(stats.norm.sf(5), rel=1e-3)
    speeds = np.hypot(su.normal(np.zeros(2), [1, 2]), su.normal(np.zeros(2), [1, 2]))
    assert (speeds > 12).mean() == pytest.approx(np.exp([-72, -18]), rel=0.01)
    assert (su.uniform() > 1).mean() == 0
    assert su.bernoulli(1e-12).mean() == 1e-12
    product = su.normal() * su.normal()
    for unseen in (product > 30, np.maximum(product - 30, 0)):
        with pytest.warns(RuntimeWarning, match="never came"):
            assert unseen.mean(seed=1) == 0
    assert (product > 30).mean(seed=1, tolerance=1e-4) == 0


def test_nan_draws_are_traced_to_their_source():
    x = su.normal(1, 0.3)
    root = np.sqrt(x) + 1
    assert "NaN in " in repr(root)
    for summary in (lambda: root.quantile(0.5, 1), root.mean, root.std, root.interval, root.budget):
        with pytest.raises(InputError, match="sqrt gives NaN"):
            summary()
    for mended in (np.sqrt(x.given(x >= 0)) + 1, root.given(~np.isnan(root))):
        assert mended.quantile(0.5, seed=1) == pytest.approx(2, abs=0.005)
    with pytest.warns(RuntimeWarning, match="in row 1, sqrt"):
        found = np.sqrt(su.normal([9, 0], 1)).quantile(0.5, seed=1)
    assert found == pytest.approx([3, np.nan], abs=0.03, nan_ok=True)
    with warnings.catch_warnings(action="error"):
        assert np.isnan(su.normal([1, np.nan], 1).mean()[1])


def test_values_sampled_together_are_joint():
    x, y = su.normal(), su.normal()
    rows = su.normal(np.zeros(3), 1)
    b, a, total, each, moved = su.sample(y, x, x + y, rows, rows + x, n=50, seed=1)
    assert total == pytest.approx(a + b)
    assert moved == pytest.approx(each + a)
    assert not np.allclose(a, b)


def test_summaries_match_closed_forms():
    x = su.gamma(3, 2)
    assert (x.mean(seed=1), x.std(seed=1)) == pytest.approx((6, 12**0.5), rel=0.008)
    assert x.cdf([1, 6], seed=1) == pytest.approx(stats.gamma(3, scale=2).cdf([1, 6]), abs=0.008)
    assert su.normal(1e9, [1e-3, 0]).std(seed=1) == pytest.approx([1e-3, 0], rel=0.04)
    assert x.correlation(x + su.normal(0, 2), seed=1) == pytest.approx(0.75**0.5, abs=0.003)
    assert su.normal([0, 0], 1).correlation(x, seed=1) == pytest.approx([0, 0], abs=0.07)


def test_the_shortest_interval():
    assert su.exponential().interval(seed=1) == pytest.approx((0, -math.log(0.05)), abs=0.02)
    assert su.normal().interval(0.9, seed=1) == pytest.approx((-1.645, 1.645), abs=0.01)
    assert su.poisson(0.5).interval(0.9, seed=1, samples=20_000) == (0, 1)
    low, high = su.normal([0, 10], 1).interval(seed=1)
    assert high - low == pytest.approx([3.92, 3.92], abs=0.15)


def test_a_value_formats_as_mean_and_standard_deviation():
    assert f"{su.normal(20, 0.5):.1f}" == "20.0 ± 0.5"
    assert f"{su.bernoulli(0.3):.0%}" == "30%"
    assert f"{su.normal([1, 2], 0.1):.1f}" == "[1.0 ± 0.1, 2.0 ± 0.1]"
    assert f"{su.normal()}" == repr(su.normal())


def test_a_budget_gives_each_inputs_part():
    a, b, c = su.normal(0, 1), su.normal(0, 1), su.uniform(0, 12**0.5)
    value = 3 * a - 2 * b + c
    budget = value.budget(seed=1, b=b, a=a)
    assert list(budget) == ["a", "b", "(the rest)"]
    assert [each.sigma for each in budget.values()] == pytest.approx([3, 2, 1], rel=0.015)
    assert budget["a"].share == pytest.approx(9 / 14, abs=0.015)
    assert list(value.budget(seed=1)) == ["normal(0, 1)", "normal(0, 1) #2", "uniform(0, 3.4641)"]
    with pytest.raises(InputError, match="same leaf"):
        value.budget(a=a, twice=2 * a)


def test_a_budget_tells_the_rows_of_one_distribution_apart():
    rows = su.normal(np.zeros(3), [1, 2, 3])
    for total in (np.sum(rows), sum(rows)):
        budget = total.budget(seed=1, first=rows[0], second=rows[1])
        sigmas = {name: each.sigma for name, each in budget.items()}
        assert sigmas == pytest.approx({"first": 1, "second": 2, "(the rest)": 3}, rel=0.015)


def test_a_budget_does_not_credit_an_input_with_the_part_of_its_relatives():
    a, b, other = su.normal(), su.normal(), su.normal()
    correlated = su.multivariate_normal([0, 0], [[1, 0.5], [0.5, 2]])
    for u, v in [(a + b, a - 2 * b), correlated, su.joint(lambda rng, n: rng.normal(size=(2, n)))]:
        with pytest.raises(InputError, match="cannot be told apart"):
            (u + v + other).budget(u=u)
        both = (u + v + other).budget(seed=1, both=np.stack([u, v]))["both"]
        assert both.sigma == pytest.approx((u + v).std(seed=1), rel=0.015)


def test_a_budget_and_a_correlation_refuse_draws_that_miss_the_spread():
    noise, fault = su.normal(), su.bernoulli(2e-6)
    value = noise + fault * 1e4
    with pytest.raises(InputError, match="budget cannot be found"):
        value.budget(seed=1)
    with pytest.raises(InputError, match="correlation cannot be found"):
        value.correlation(noise, seed=2)
    assert value.given(~fault).std(seed=1) == pytest.approx(1, rel=0.01)  # With no warning.


@pytest.mark.parametrize("weighted", [False, True])
def test_a_mean_finds_an_outlier_among_samples(weighted):
    pool = np.append(np.zeros(129_999), -1.3e6)
    value = su.normal(100, 1) + su.from_samples(pool, np.ones(len(pool)) if weighted else None)
    for seed in range(2):
        assert value.mean(seed, tolerance=4) == pytest.approx(90, abs=6)


def test_a_mean_finds_a_rare_event_inside_a_conditioned_value():
    x = su.normal(100, 1)
    value = (x + su.bernoulli(4e-6) * 2.5e6).given(x > 97)
    for seed in range(2):
        assert value.mean(seed, tolerance=4) == pytest.approx(110, abs=6)


def test_a_mean_looks_for_a_count_that_never_came():
    for count in (su.from_scipy(stats.poisson(4e-6)), su.binomial(1, su.uniform(0, 8e-6))):
        value = su.normal(100, 1) + count * 2.5e6
        assert value.mean(seed=1, tolerance=2.5) == pytest.approx(110, abs=7.5)


@pytest.mark.parametrize(
    ("rare", "chance"),
    [
        (su.apply(lambda x: 1.0 * (x > 4.5), su.normal()), stats.norm.sf(4.5)),
        (su.apply(lambda x: 1.0 * (x < -4.5), su.normal(np.zeros(2), 1)), stats.norm.sf(4.5)),
        (su.apply(lambda k: 1 * (k > 11), su.poisson(2)), stats.poisson.sf(11, 2)),
        (su.apply(lambda x: 1 * (x > 13), su.from_scipy(stats.expon())), math.exp(-13)),
        (np.floor(su.exponential() / 13), math.exp(-13)),
        (su.exponential(su.uniform(1, 1)) // 13, math.exp(-13)),
    ],
)
def test_a_mean_finds_a_jump_that_a_function_hides_in_a_tail(rare, chance):
    value = su.normal(100, 1) + rare * (100 / chance)
    assert value.mean(seed=1) == pytest.approx(200, abs=60)  # Three standard errors of 25 hits.


@pytest.mark.parametrize(
    "rare",
    [
        su.apply(lambda x: 1.0 * (x > 6), su.normal()),
        su.apply(lambda a, b: 1.0 * (a + b > 8), su.normal(), su.normal()),
        su.gamma(1e-9),
        su.beta(1e-9, 1),
    ],
)
def test_a_mean_that_hangs_on_a_tail_too_far_to_draw_is_refused(rare):
    with pytest.raises(InputError, match="would take"):
        (su.normal(100, 1) + rare * 1e12).mean(seed=1)
    assert (su.normal(100, 1) + rare).mean(seed=1) == pytest.approx(100, abs=0.02)


def test_a_function_that_fails_far_out_in_a_tail_still_has_a_mean():
    table = np.arange(14.0)
    assert su.apply(table.take, su.poisson(2)).mean(seed=1) == pytest.approx(2, abs=0.02)


def test_a_far_quantile_takes_more_draws_or_is_refused():
    # A standard normal's quantile at 1 in 20,000 is -3.891; the least of 2,000 draws is about -3.4.
    rows = su.normal(np.zeros(2), 1)
    assert rows.quantile(5e-5, seed=1) == pytest.approx([-3.891] * 2, abs=0.1)
    assert rows.interval(0.9999, seed=1)[1] == pytest.approx([3.891] * 2, abs=0.15)
    with pytest.raises(InputError, match="too far out"):
        su.normal().quantile(1e-9)
    assert su.normal().cdf(-5.9978) == pytest.approx(1e-9, rel=0.02)


def test_infinite_draws_give_an_infinite_spread():
    assert (1 / su.poisson(3)).std(seed=1) == np.inf
