import math

import numpy as np
import pytest
from scipy import stats

import streamuncertain as su
from streamuncertain.core import rejection
from streamuncertain.errors import InputError


def follows(value, cdf, draws=20_000):
    return stats.kstest(value.sample(draws, seed=1), cdf).pvalue > 1e-4


def integrated(log_density, low, high):
    grid = np.linspace(low, high, 200_001)
    logs = log_density(grid)
    mass = np.exp(logs - logs.max()).cumsum()
    return lambda x: np.interp(x, grid, mass / mass[-1])


def opaque(value):
    """The same value with its density hidden, so that only rejection can condition it."""
    return su.apply(np.positive, value)


def walking(speed):
    return -np.log1p(((speed - 1.4) / 0.5) ** 2)


def test_given_truncates_and_reports_its_cost():
    x = su.normal()
    tail = x.given(x > 1)
    assert follows(tail, stats.truncnorm(1, np.inf).cdf, 70_000)
    assert tail.expected_trials == pytest.approx(1 / stats.norm.sf(1), rel=0.3)


def test_the_alarm_model():
    earthquake = su.bernoulli(0.0001)
    alarm = earthquake | su.bernoulli(0.001)
    phone = su.where(earthquake, su.bernoulli(0.7), su.bernoulli(0.99)).given(alarm)
    assert phone.sample(10_000, seed=1).mean() == pytest.approx(0.963634, abs=0.0075)
    assert phone.expected_trials == su.expected_trials(alarm) == pytest.approx(909.17, rel=0.3)


def test_values_given_the_same_evidence_stay_dependent():
    x, y, a, b = (su.normal() for _ in range(4))
    evidence = x + y > 2
    assert (x.given(evidence) + y.given(evidence) > 2).sample(1000).all()
    unrelated = a.given(evidence) - b.given(evidence)
    assert follows(unrelated, stats.norm(0, 2**0.5).cdf, 5000)


def test_evidence_can_be_given_twice_and_per_row():
    x = opaque(su.normal(np.array([0.0, 1.0]), 1))
    above = x.given(x > 0)
    between = above.given(above < 2)
    assert follows(between[1], stats.truncnorm(-1, 1, loc=1).cdf)
    assert np.array_equal(between[1].sample(300, seed=1), between.sample(700, seed=1)[1, :300])
    assert between.expected_trials == pytest.approx([1 / 0.477, 1 / 0.683], rel=0.15)


def test_rare_bounds_on_a_density_need_no_trials():
    x = su.normal(0, 2)
    doubled = (2 * x).given((x > 20) & (x <= 21))
    assert follows(doubled, stats.truncnorm(10, 10.5, scale=4).cdf)
    assert doubled.expected_trials == 1
    total = su.normal(0, 3) + su.normal(0, 4)
    assert follows(total.given(total < -40), stats.truncnorm(-np.inf, -8, scale=5).cdf)


def test_a_bound_reaches_a_variable_through_another_slice():
    x = su.normal(np.zeros(2), 1)
    assert (x[:].given(x > 1).sample(100) > 1).all()


def test_impossible_and_hopeless_evidence_is_refused():
    x, y = su.normal(), su.normal()
    for evidence in ((x > 1) & (x < 0), x * x < 0, x * y > 100):
        with pytest.raises(InputError, match="impossible"):
            x.given(evidence)
    assert su.expected_trials(x * x < 0) == math.inf
    with pytest.raises(InputError, match=r"about [\d,]+ trials"):
        x.given(su.bernoulli(2e-6))
    with pytest.raises(InputError, match="in row 1"):
        x.given(su.bernoulli([0.5, 0] * 5000))
    with pytest.raises(InputError, match="`and` decides"):
        x.given(True)


def test_a_slow_sampler_is_not_asked_for_millions_of_hopeless_draws(monkeypatch):
    monkeypatch.setattr(rejection, "_SEARCH_CPU_S", -1)
    asked = []
    x = su.Uncertain(lambda rng, n: asked.append(n) or rng.random(n))
    with pytest.raises(InputError, match="impossible"):
        x.given(x > 1)
    with pytest.raises(InputError, match="barely overlap"):
        x.with_prior(su.uniform(2, 3))
    assert sum(asked) < 50_000
    assert su.expected_trials(x < 0.001) == pytest.approx(1000, rel=0.3)


def test_an_impossible_row_is_found_before_rare_ones_are_costed():
    chances, cells = np.append(np.full(200, 1e-4), 0), []
    evidence = su.apply(lambda held: cells.append(held.size) or held, su.bernoulli(chances))
    with pytest.raises(InputError, match="row 200 is impossible"):
        su.normal().given(evidence)
    assert sum(cells) < 20_000_000
    assert su.expected_trials(evidence[-3:]) == pytest.approx([1e4, 1e4, math.inf], rel=0.3)


def test_the_costs_of_successive_evidence_multiply():
    x = su.normal().given(su.bernoulli(0.001))
    with pytest.raises(InputError, match="too rare"):
        x.given(su.bernoulli(0.001))
    with pytest.raises(InputError, match="impossible"):
        x.given(x * x < 0)


def test_evidence_shrinks_a_finite_pool():
    x = su.normal().limit_draws(1000)
    assert (x.given(opaque(x) > 2) > 0).pr(0.95).undecided


@pytest.mark.parametrize(
    "estimate", [su.normal(3, 2), su.normal(1, 2) + 2, opaque(su.normal(3, 2))]
)
@pytest.mark.parametrize("prior", [su.normal(0, 1), lambda x: -x * x / 2])
def test_every_method_gives_the_conjugate_posterior(estimate, prior):
    assert follows(estimate.with_prior(prior), stats.norm(0.6, 0.8**0.5).cdf)


@pytest.mark.parametrize(
    ("estimate", "prior", "log_density", "low", "high"),
    [
        (
            abs(su.student_t(2, 1, 3)),
            walking,
            lambda x: np.log(stats.t.pdf(x, 2, 1, 3) + stats.t.pdf(-x, 2, 1, 3)) + walking(x),
            0,
            200,
        ),
        (
            su.student_t(3, 30, 1),
            su.student_t(3, 0, 1),
            lambda x: stats.t.logpdf(x, 3, 30) + stats.t.logpdf(x, 3),
            -50,
            80,
        ),
        (su.normal(25, 1), su.uniform(0, 3), lambda x: -((x - 25) ** 2) / 2, 0, 3),
        (
            su.normal(25, 1),
            lambda x: np.where((x > 0) & (x < 3), 0, -np.inf),
            lambda x: -((x - 25) ** 2) / 2,
            0,
            3,
        ),
        (
            su.normal(5, 0.1) + su.uniform(-1, 1),
            su.normal(0, 0.3),
            lambda x: np.log(stats.norm.cdf(x, 4, 0.1) - stats.norm.cdf(x, 6, 0.1)) - x * x / 0.18,
            2,
            5,
        ),
        (
            1 - su.gamma(3) / 2,
            su.normal(),
            lambda x: 2 * np.log(1 - x) + 2 * x - x * x / 2,
            -9,
            0.999,
        ),
        (su.beta(2, 3), su.beta(5, 1), stats.beta(6, 3).logpdf, 0, 1),
        (su.lognormal(0, 1), su.rayleigh(2), lambda x: -(np.log(x) ** 2) / 2 - x * x / 8, 1e-9, 20),
        (su.exponential(1), su.from_scipy(stats.gamma(3)), stats.gamma(3, scale=0.5).logpdf, 0, 20),
    ],
)
def test_posteriors_match_numerical_integration(estimate, prior, log_density, low, high):
    assert follows(estimate.with_prior(prior), integrated(log_density, low, high), 50_000)


def test_the_distance_between_successive_fixes_needs_no_trials():
    east, north = su.normal([0, 30, 30], 2), su.normal([0, 40, 40], 2)
    step = np.hypot(east[1:] - east[:-1], north[1:] - north[:-1])
    posterior = step.with_prior(su.normal(1, 2))
    exact = integrated(
        lambda x: stats.rice.logpdf(x, 50 / 8**0.5, scale=8**0.5) - (x - 1) ** 2 / 8, 5, 30
    )
    assert follows(posterior[0], exact)
    assert (posterior.expected_trials == 1).all()


def test_dependent_terms_are_not_taken_for_independent_ones():
    x = su.normal(np.zeros(1), 1)
    assert follows((x + x[:]).with_prior(lambda v: 0 * v)[0], stats.norm(0, 2).cdf)
    assert follows(np.hypot(x, x).with_prior(lambda v: 0 * v)[0], stats.halfnorm(0, 2**0.5).cdf)


def test_a_narrow_peak_on_a_broad_prior_is_found():
    def spiked(x):
        return np.log1p(50 * np.exp(-(((x - 0.44) / 0.01) ** 2)))

    exact = integrated(lambda x: spiked(x) - x * x / 2, -8, 8)
    assert follows(su.normal().with_prior(spiked), exact)


def test_priors_compose_in_any_order():
    estimate, first, second = su.student_t(4, 3, 1), su.normal(0, 2), su.uniform(1, 9)
    exact = integrated(lambda x: stats.t.logpdf(x, 4, 3) - x * x / 8, 1, 9)
    assert follows(estimate.with_prior(first).with_prior(second), exact)
    assert follows(estimate.with_prior(second).with_prior(first), exact)


def test_a_prior_reweighs_a_discrete_estimate():
    posterior = su.from_samples([0.0, 1.0]).with_prior(lambda x: x * np.log(3))
    assert posterior.expected_value(seed=1) == pytest.approx(0.75, abs=0.008)
    assert posterior.expected_trials == pytest.approx(1.5, rel=0.1)


@pytest.mark.parametrize("hide", [lambda value: value, opaque])
def test_a_rows_posterior_is_the_same_in_any_batch(hide):
    rng = np.random.default_rng(0)
    means, scales = rng.uniform(0, 6, 500), rng.uniform(0.1, 2, 500)
    means[3], scales[4] = np.nan, 0

    def draws(rows):
        key = su.Key("speed", np.arange(500, dtype=np.uint64)[rows])
        speed = hide(abs(su.student_t(2, means[rows], scales[rows], key=key)))
        return speed.with_prior(walking).sample(40, seed=1)

    whole = draws(slice(None))
    assert np.isnan(whole[3]).all()
    assert (whole[4] == means[4]).all()
    for rows in ([0], [3], [4], [499], slice(380, 390)):
        assert np.array_equal(draws(rows), whole[rows], equal_nan=True)


def test_a_prior_that_misses_the_estimate_is_refused_or_reads_as_missing():
    with pytest.raises(InputError, match="rules out"):
        su.uniform(0, 1).with_prior(su.uniform(2, 3))
    with pytest.raises(InputError, match="barely overlap"):
        opaque(su.normal(30, 1)).with_prior(su.normal(0, 1))
    with pytest.raises(InputError, match="no known density"):
        su.normal().with_prior(su.from_samples([1, 2]))
    for estimate in (su.uniform([0, 2], [1, 3]), opaque(su.normal([30, 2.5], 1))):
        draws = estimate.with_prior(su.uniform(2, 3)).sample(9)
        assert np.isnan(draws).mean(axis=1).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("value", "evidence"),
    [
        (su.normal(), lambda x: (x > 0) & (x < 0)),
        (su.uniform(0, 1), lambda x: x > 1),
        (np.hypot(su.normal(), su.normal()), lambda x: x < 0),
        (su.exponential([1, 2]), lambda x: x < 0),
        (su.normal([9, 0], [1, 0]), lambda x: x > 5),
    ],
)
def test_evidence_that_leaves_only_a_point_is_impossible(value, evidence):
    with pytest.raises(InputError, match="impossible"):
        value.given(evidence(value))


def test_a_sum_given_rare_evidence_stays_the_sum_of_its_terms():
    x, y = su.normal(), su.normal()
    total = x + y
    rare = total > 3.5
    assert (abs(total.given(rare) - x.given(rare) - y.given(rare)) < 1e-9).sample(100).all()


def test_evidence_about_an_earlier_value_is_not_silently_ignored():
    x, y = su.normal(), su.normal()
    for result in (x.given(x > 0) + 1, 2 * x.given(x > 4), x.with_prior(su.normal(2, 1)) + 1):
        with pytest.raises(InputError, match="before an earlier"):
            result.given(x < 5)
        assert ((result + y).given(y > 0) > -5).sample(10).all()


def test_a_running_normal_estimate_is_a_kalman_filter_and_keeps_no_history():
    level, mean, variance = su.normal(), 0.0, 1.0
    for reading in np.sin(np.arange(300) / 10):
        level = (0.9 * level + su.normal(0, 0.3)).with_prior(su.normal(reading, 1))
        mean, variance = 0.9 * mean, 0.81 * variance + 0.09
        mean, variance = (mean + variance * reading) / (variance + 1), variance / (variance + 1)
    assert follows(level, stats.norm(mean, variance**0.5).cdf)
    assert len(su.describe(level).splitlines()) == 1


def test_endless_conditioning_is_refused_before_it_hangs():
    def forever(value):
        while True:
            value = value.given(value > -3)

    with pytest.raises(InputError, match="forget its history"):
        forever(su.normal())


def test_evidence_can_be_given_in_steps():
    x, y = su.normal(), su.normal()
    assert follows(x.given(x > 0).given(x < 1), stats.truncnorm(0, 1).cdf)
    assert follows(x.given(x > 4).given(x < 4.5), stats.truncnorm(4, 4.5).cdf)
    a, b = x + y > 0, x - y > 1
    assert (x.given(a).given(b) - y.given(a).given(b) > 1).sample(500).all()
    above = x.given(x > y)
    assert (above.given((above < 1) & (y > 0.5)) > 0.5).sample(500).all()


@pytest.mark.parametrize("rows", [False, True])
def test_a_long_chain_of_priors_matches_numerical_integration(rows):
    readings = np.append(np.random.default_rng(1).normal(7, 1, 40 if rows else 1200), [-40, 90])
    value = su.student_t(3, [0.0, 1.0] if rows else 0.0, 10)
    for reading in readings:
        value = value.with_prior(su.student_t(3, reading, 1))
    grid = np.linspace(5, 9, 2001)
    logs = stats.t.logpdf(grid, 3, 0, 10) - 2 * np.log1p((grid - readings[:, None]) ** 2 / 3).sum(0)
    assert follows(
        value[0] if rows else value, integrated(lambda x: np.interp(x, grid, logs), 5, 9)
    )


def test_a_truncated_distribution_is_a_new_variable_with_a_density():
    x = su.truncated(su.normal(), 1, 3)
    assert follows(x, stats.truncnorm(1, 3).cdf)
    assert follows(su.uniform(0, 2).with_prior(x), stats.truncnorm(1, 2).cdf)
    assert follows(su.truncated(su.normal([0, 1], 1), high=0)[1], stats.truncnorm(-99, -1, 1).cdf)
    assert set(su.truncated(su.poisson(2.0), 1, 2).sample(99)) == {1, 2}
