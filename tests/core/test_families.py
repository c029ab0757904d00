import pickle

import numpy as np
import pytest
from scipy import stats

import streamuncertain as su
from streamuncertain.core import families
from streamuncertain.core.evaluate import Span
from streamuncertain.errors import InputError


@pytest.mark.parametrize(
    ("family", "parameters", "peer"),
    [
        (families.NORMAL, (1.0, 2.0), stats.norm(1, 2)),
        (families.UNIFORM, (0.1, 2.0), stats.uniform(0.1, 1.9)),
        (families.STUDENT_T, (3.0, 1.0, 2.0), stats.t(3, 1, 2)),
        (families.RAYLEIGH, (2.0,), stats.rayleigh(0, 2)),
        (families.EXPONENTIAL, (2.0,), stats.expon(0, 2)),
        (families.GAMMA, (3.0, 2.0), stats.gamma(3, 0, 2)),
        (families.BETA, (3.0, 2.0), stats.beta(3, 2)),
        (families.LOGNORMAL, (1.0, 2.0), stats.lognorm(2, 0, np.e)),
        (families.TRIANGULAR, (0.0, 0.5, 2.0), stats.triang(0.25, 0, 2)),
        (families.TRIANGULAR, (0.0, 0.0, 2.0), stats.triang(0, 0, 2)),
    ],
)
def test_densities_are_scipys(family, parameters, peer):
    x = np.array([-1, 0.05, 0.3, 0.9, 1.5, 7])
    assert family.log_pdf(x, *parameters) == pytest.approx(peer.logpdf(x))


@pytest.mark.parametrize("draws", [1, 300])
def test_counts_are_the_quantiles_of_their_noise(draws):
    means = np.array([0, 1e-9, 0.3, 1, 7.5, 300, 1e6])[:, None]
    span, records = Span(1, 0, draws, {}), np.arange(7, dtype=np.uint64)
    unit = families.draw_unit(span, 5, records)
    assert (families.POISSON.draw(span, 5, records, means) == stats.poisson.ppf(unit, means)).all()
    n = np.array([0, 1, 5, 5, 5, 1000, 10**6])[:, None]
    p = np.array([0.5, 0.3, 0, 1, 0.999, 0.001, 0.6])[:, None]
    with np.errstate(all="ignore"):
        assert (families.BINOMIAL.draw(span, 5, records, n, p) == stats.binom.ppf(unit, n, p)).all()


@pytest.mark.parametrize(
    ("value", "cdf"),
    [
        (su.triangular(1, 2, 5), stats.triang(0.25, 1, 4).cdf),
        (su.triangular(0, [0, 1], 1)[1], stats.triang(1).cdf),
        (su.normal(su.normal(0, 3), 4), stats.norm(0, 5).cdf),
        (su.normal(su.normal(0, 3), [1, 4])[1], stats.norm(0, 5).cdf),
        (su.normal(0, su.gamma(2, 0.5) ** -0.5), stats.t(4).cdf),
        (su.exponential(1 / su.gamma(3)), stats.lomax(3).cdf),
        (su.gamma(su.poisson(2.0) + 1.5, 2), stats.ncx2(3, 4).cdf),
        (su.uniform(0, su.gamma(2)), stats.expon().cdf),
        (
            su.mixture([su.normal(), su.uniform(3, 4)], [3, 1]),
            lambda x: 0.75 * stats.norm.cdf(x) + 0.25 * stats.uniform(3).cdf(x),
        ),
        (su.from_scipy(stats.skewnorm([0, 4], loc=[0, 1]))[1], stats.skewnorm(4, 1).cdf),
        (su.from_scipy(stats.chi2([1, 4]))[1], stats.chi2(4).cdf),
        (su.from_scipy(stats.weibull_min([1, 4]))[1], stats.weibull_min(4).cdf),
        (su.from_scipy(stats.laplace([1, 4]))[1], stats.laplace(4).cdf),
    ],
)
def test_draws_follow_their_distribution(value, cdf):
    assert stats.kstest(value.sample(10_000, seed=1), cdf).pvalue > 1e-4


def test_uncertain_parameters_are_shared_checked_and_pickled():
    rate = su.gamma(4)
    counts = su.poisson(rate)
    assert counts.correlation(su.poisson(rate), seed=1) == pytest.approx(0.5, abs=0.01)
    assert su.binomial(10, su.beta(2, 3)).std(seed=1) == pytest.approx(6**0.5, rel=0.005)
    assert (pickle.loads(pickle.dumps(counts)).sample(9, 1) == counts.sample(9, 1)).all()
    assert "gamma(4, 1)" in su.describe(counts)
    with pytest.raises(InputError, match="sigma was drawn as -"):
        su.normal(0, su.normal()).sample(99)


def test_a_row_from_scipy_keeps_its_draws():
    x = su.from_scipy(stats.skewnorm(np.arange(50.0)))
    assert np.array_equal(x[7].sample(9, seed=1), x.sample(2000, seed=1)[7, :9])


def test_a_multivariate_normal_has_its_covariance():
    covariance = np.array([[4, -1.8], [-1.8, 1]])
    x = su.multivariate_normal([1, 2], covariance)
    assert np.cov(x.sample(40_000, seed=1)) == pytest.approx(covariance, rel=0.03)
    a, b = x
    assert (a + b).mean(seed=1) == pytest.approx(3, abs=0.02)
    assert (a + b).std(seed=1) == pytest.approx(1.4**0.5, rel=0.005)
    with pytest.raises(InputError, match="semi-definite"):
        su.multivariate_normal([0, 0], [[1, 2], [2, 1]])
