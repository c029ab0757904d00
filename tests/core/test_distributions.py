import numpy as np
import pytest
from scipy import stats

import streamuncertain as su
from streamuncertain.errors import InputError

CONTINUOUS = [
    (su.normal, (2.0, 3.0), stats.norm(2, 3)),
    (su.uniform, (-1.0, 4.0), stats.uniform(-1, 5)),
    (su.student_t, (0.7, 0.0, 1.0), stats.t(0.7)),
    (su.student_t, (2.0, 1.0, 3.0), stats.t(2, 1, 3)),
    (su.student_t, (30.5, 0.0, 1.0), stats.t(30.5)),
    (su.rayleigh, (2.0,), stats.rayleigh(scale=2)),
    (su.exponential, (2.0,), stats.expon(scale=2)),
    (su.gamma, (0.2, 2.0), stats.gamma(0.2, scale=2)),
    (su.gamma, (1.0, 1.0), stats.expon()),
    (su.gamma, (40.0, 0.5), stats.gamma(40, scale=0.5)),
    (su.beta, (0.5, 3.0), stats.beta(0.5, 3)),
    (su.lognormal, (1.0, 0.5), stats.lognorm(0.5, scale=np.e)),
]
DISCRETE = [
    (su.bernoulli, (0.3,), stats.bernoulli(0.3)),
    (su.poisson, (0.0,), stats.poisson(0)),
    (su.poisson, (3.5,), stats.poisson(3.5)),
    (su.poisson, (2000.0,), stats.poisson(2000)),
    (su.binomial, (12, 0.8), stats.binom(12, 0.8)),
    (su.binomial, (5, 1.0), stats.binom(5, 1.0)),
    (su.binomial, (5, 0.0), stats.binom(5, 0.0)),
]


def key(name, *records):
    return su.Key(name, np.array(records, np.uint64))


@pytest.mark.parametrize(("family", "parameters", "exact"), CONTINUOUS)
def test_continuous_draws_follow_scipy(family, parameters, exact):
    assert stats.kstest(family(*parameters).sample(100_000, seed=1), exact.cdf).pvalue > 1e-4


@pytest.mark.parametrize(("family", "parameters", "exact"), DISCRETE)
def test_discrete_draws_follow_scipy(family, parameters, exact):
    values, counts = np.unique(family(*parameters).sample(20_000, seed=1), return_counts=True)
    assert counts.cumsum() / 20_000 == pytest.approx(exact.cdf(values.astype(int)), abs=0.014)


@pytest.mark.parametrize(("family", "parameters", "_"), CONTINUOUS + DISCRETE)
def test_a_keyed_draw_is_the_same_in_any_batch_and_a_missing_row_is_nan(family, parameters, _):
    alone = family(*parameters, key=key("a", 7)).sample(50, seed=1)[0]
    for missing in range(len(parameters)):
        columns = [np.full(3, float(parameter)) for parameter in parameters]
        columns[missing][0] = np.nan
        draws = family(*columns, key=key("a", 5, 6, 7)).sample(80, seed=1)
        assert draws[2, :50] == pytest.approx(alone * 1.0, rel=1e-12)
        assert np.isnan(draws[0]).all()


def test_normal_tails_are_not_cut():
    draws = 10_000_000
    sizes = np.abs(su.normal().sample(draws, seed=2))
    for sigmas in (1, 3, 3.9, 4.2, 4.8):
        expected = draws * 2 * stats.norm.sf(sigmas)
        assert np.count_nonzero(sizes > sigmas) == pytest.approx(expected, abs=4 * expected**0.5)


def test_names_records_seeds_and_neighbouring_draws_are_independent():
    series = [
        *su.normal(key=key("a", 0, 1, 2)).sample(40_001, seed=0),
        *su.normal(key=key("b", 0, 1)).sample(40_001, seed=0),
        *su.normal(key=key("a", 0, 1)).sample(40_001, seed=1),
        *su.uniform(key=key("a", 0)).sample(40_001, seed=0),
    ]
    correlations = np.corrcoef([s[1:] for s in series] + [s[:-1] for s in series])
    assert np.abs(correlations - np.eye(len(correlations))).max() < 4.5 / 200


def test_one_key_is_one_variable():
    first, second = su.normal(1, 2, key=key("a", 3)), su.normal(0, 2, key=key("a", 3))
    assert (first - second).sample(20) == pytest.approx(1)


def test_a_key_without_records_is_shared_by_all_rows():
    draws = su.normal(np.zeros(2), 1, key=su.Key("bias")).sample(10)
    assert (draws[0] == draws[1]).all()


def test_categories_follow_each_rows_weights():
    draws = su.categorical([[1, 0, 3], [0, 5, 0], [np.nan] * 3]).sample(20_000, seed=1)
    assert np.bincount(draws[0].astype(int)) / 20_000 == pytest.approx([0.25, 0, 0.75], abs=0.013)
    assert (draws[1] == 1).all()
    assert np.isnan(draws[2]).all()


def test_pools_with_one_key_stay_paired():
    pool, weights = np.arange(8.0).reshape(2, 4), [[1, 1, 0, 0], [0, 0, 1, 3]]
    a, b = (su.from_samples(p, weights, key=key("particle", 1, 2)) for p in (pool, -pool))
    assert not (a + b).sample(100).any()
    assert a.expected_value(seed=1) == pytest.approx([0.5, 6.75], abs=0.03)
    assert set(su.from_samples(["a", "b"]).sample(100, seed=1)) == {"a", "b"}


def test_scipy_distributions_are_drawn_alone_or_per_row():
    exact = stats.weibull_min(1.5, scale=2)
    assert stats.kstest(su.from_scipy(exact).sample(5000, seed=1), exact.cdf).pvalue > 1e-4
    rows = su.from_scipy(stats.expon(scale=[1.0, 10.0]))
    assert rows.quantile(0.5, seed=1) == pytest.approx(np.log(2) * np.array([1, 10]), rel=0.13)


def test_scipys_newer_distributions_are_drawn_and_keep_their_density():
    parts = [stats.Normal(mu=0, sigma=1), stats.Normal(mu=300, sigma=0.001)]
    mixture = su.from_scipy(stats.Mixture(parts, weights=[0.9, 0.1]))
    assert (mixture > 100).expected_value(seed=1) == pytest.approx(0.1, abs=0.005)
    tilted = mixture.with_prior(lambda x: np.where(x > 100, np.log(9), 0))
    assert (tilted > 100).expected_value(seed=1) == pytest.approx(0.5, abs=0.01)


def test_joint_samplers_stay_dependent():
    def weather(rng, n):
        rain = rng.random(n) < 0.3
        return {"rain": rain, "mm": rain * rng.uniform(1, 2, n)}

    today = su.joint(weather)
    assert not (today["rain"] ^ (today["mm"] > 0)).sample(70_000).any()
    assert today["rain"].expected_value(seed=1) == pytest.approx(0.3, abs=0.01)


def test_a_samplers_draws_do_not_repeat_or_depend_on_how_many_are_taken():
    value = su.Uncertain(lambda rng, n: rng.random(n))
    draws = value.sample(100_000, seed=1)
    assert len(set(draws)) == len(draws)
    assert (value.sample(300, seed=1) == draws[:300]).all()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: su.normal(0.0, -1.0), "sigma is -1"),
        (lambda: su.normal(np.nan, 1.0), "mean is nan"),
        (lambda: su.normal(0, [1, -2]), "row 1"),
        (lambda: su.triangular(0, 2, 1), "mode must not be above high"),
        (lambda: su.normal(np.zeros((2, 2))), "one number per row"),
        (lambda: su.normal([1, 2], [1, 2, 3]), "2 rows with 3 rows"),
        (lambda: su.uniform(2, 1), "above high"),
        (lambda: su.bernoulli(95), "between 0 and 1"),
        (lambda: su.binomial(2.5, 0.5), "whole number"),
        (lambda: su.categorical([0, 0]), "not all 0"),
        (lambda: su.from_samples([]), "n > 0"),
        (lambda: su.from_scipy(stats.norm), "frozen"),
        (lambda: su.from_scipy(stats.norm(0, -1)), "does not allow"),
        (lambda: su.Uncertain(3.0), "function of"),
        (lambda: su.Uncertain(lambda rng, n: rng.random()).sample(3), "n draws"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(InputError, match=message):
        build()


def test_uncertain_limits_that_cross_are_refused():
    for value in (su.uniform(su.normal(), 0.5), su.triangular(0, su.normal(0.5, 1), 1)):
        with pytest.raises(InputError, match="was drawn above"):
            value.sample(100, seed=1)
    low = su.normal([0, 5], 1)
    assert su.uniform(low, low + 2).mean(seed=1) == pytest.approx([1, 6], abs=0.02)
    assert su.triangular(0, su.uniform(0, 3), 3).mean(seed=1) == pytest.approx(1.5, abs=0.01)
