"""Models as textbooks write them, against the textbooks' own recursions and published values."""

import numpy as np
import pytest
from scipy import stats

from streamuncertain.errors import InputError
from streamuncertain.filtering import (
    Filter,
    bernoulli,
    beta,
    categorical,
    inverse_gamma,
    multivariate_normal,
    normal,
    observe,
    smooth,
    uniform,
)

# The Nile's yearly flow at Aswan, 1871 to 1970 (Cobb, 1978).
NILE = """1120 1160 963 1210 1160 1160 813 1230 1370 1140 995 935 1110 994 1020 960 1180 799 958
1140 1100 1210 1150 1250 1260 1220 1030 1100 774 840 874 694 940 833 701 916 692 1020 1050 969 831
726 456 824 702 1120 1100 832 764 821 768 845 864 862 698 845 744 796 1040 759 781 865 845 944 984
897 822 1010 771 676 649 846 812 742 801 1040 860 874 848 890 744 749 838 1050 918 986 797 923 975
815 1020 906 901 1170 912 746 919 718 714 740"""
P = np.array([[0.8, 0.15, 0.05], [0.1, 0.7, 0.2], [0.3, 0.0, 0.7]])
LEVELS = [-1.0, 0.5, 3.0]
READINGS = [-1.2, 0.1, 0.9, 2.8, 3.3, -0.4, 0.2, 1.9]


def test_the_nile_has_the_likelihood_that_kfas_gives_it():
    def local_level(state, flow):
        state.level = normal(0, 1e7**0.5) if state.first else normal(state.level, 1469.1**0.5)
        observe(normal(state.level, 15099**0.5), flow)

    path = smooth(local_level, map(float, NILE.split()))
    assert path[-1].log_evidence == pytest.approx(-641.5856, abs=1e-4)
    assert (path[0].mean("level"), path[-1].mean("level")) == pytest.approx(
        (1111.2, 798.4), abs=0.1
    )


def hidden_markov(state, y):
    state.k = categorical([1, 1, 1] if state.first else P[state.k])
    state.level = LEVELS[state.k]
    observe(normal(state.level, 1), y)


def test_a_hidden_markov_model_agrees_with_the_forward_algorithm():
    particles, belief, log_evidence = Filter(hidden_markov, 20_000, seed=1), np.ones(3) / 3, 0
    for step, y in enumerate(READINGS):
        belief = (belief @ P if step else belief) * stats.norm.pdf(y, LEVELS)
        log_evidence, belief = log_evidence + np.log(belief.sum()), belief / belief.sum()
        now = particles.step(y)
        assert now.mean("k") == pytest.approx(belief @ range(3), abs=0.025)
        assert now.mean("level") == pytest.approx(belief @ LEVELS, abs=0.05)
    assert now.log_evidence == pytest.approx(log_evidence, abs=0.06)


def test_an_index_leaves_gaussians_and_conjugate_priors_exact():
    sigmas = np.array([0.1, 3.0])

    def switching(state, y, coin):
        if state.first:
            state.k, state.x, state.p = bernoulli(0.5), normal(0, 1), [beta(1, 1), beta(1, 1)]
        state.x = normal(state.x, sigmas[state.k])
        observe(normal(state.x, 1), y)
        observe(bernoulli(state.p[state.k]), coin)

    path = smooth(switching, [0.5, 2.0], [1, 1], particles=20_000, seed=1)
    covariances = [1 + np.eye(2) + sigma**2 * np.array([[1, 1], [1, 2]]) for sigma in sigmas]
    odds = np.array([stats.multivariate_normal(cov=each).pdf([0.5, 2]) for each in covariances])
    chances = odds / odds.sum()
    assert (path[1].exact, path[1].sampled) == (["x", "p"], ["k"])
    assert path[1].mean("k") == pytest.approx(chances[1], abs=0.015)
    assert path[0].mean("p") == pytest.approx(0.5 + chances / 4, abs=0.005)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda state: P[uniform(0, 2)], "whole number"),
        (lambda state: setattr(state, "word", "ab"[bernoulli(0.5)]), "what the state holds"),
    ],
)
def test_a_bad_index_is_explained(model, message):
    with pytest.raises(InputError, match=message):
        Filter(model, seed=1).step()


def test_birchs_linear_regression_is_exact():
    x, y = np.array([[1, 0.5], [1, -1], [1, 2.0]]), np.array([1.0, -0.7, 3.1])

    def regression(state):
        state.variance = inverse_gamma(3, 0.4)
        state.weights = multivariate_normal(0, state.variance * np.eye(2))
        observe(multivariate_normal(x @ state.weights, state.variance * np.eye(3)), y)

    now = Filter(regression).step()
    assert now.sampled == []
    assert now.mean("weights") == pytest.approx(np.linalg.solve(x.T @ x + np.eye(2), x.T @ y))
    evidence = stats.multivariate_t(np.zeros(3), 0.4 / 3 * (np.eye(3) + x @ x.T), df=6)
    assert now.log_evidence == pytest.approx(evidence.logpdf(y))


def test_any_other_variable_in_a_covariance_is_drawn():
    def correlated(state):
        state.r = uniform(0, 0.8)
        state.x = multivariate_normal([0, 1], [[1, state.r], [state.r, 1]])
        observe(state.x[0], 2.0)

    assert Filter(correlated, 5000, seed=1).step().mean("x") == pytest.approx([2, 1.8], abs=0.03)


def test_stochastic_volatility_agrees_with_a_grid_and_keeps_no_covariance():
    def volatility(state, y):
        state.x = normal(0 if state.first else 0.9 * state.x, 0.5)
        observe(normal(0, np.exp(state.x / 2)), y)

    grid, particles = np.linspace(-6, 6, 601), Filter(volatility, 20_000, seed=1)
    belief, log_evidence = (grid == 0) * 1.0, 0
    for y in READINGS:
        belief = 0.02 * stats.norm.pdf(grid[:, None], 0.9 * grid, 0.5) @ belief
        belief *= stats.norm.pdf(y, 0, np.exp(grid / 2))
        log_evidence, belief = log_evidence + np.log(belief.sum()), belief / belief.sum()
        now = particles.step(y)
    assert now.mean("x") == pytest.approx(belief @ grid, abs=0.02)
    assert now.log_evidence == pytest.approx(log_evidence, abs=0.05)
    assert now.sampled == ["x"] and particles.belief.covariances.size == 0


def linear_step(x, dt, y):
    motion = np.eye(3) + dt * np.eye(3, k=1)
    x = multivariate_normal(motion @ x + np.array([0, dt, 1]), dt * np.eye(3) + 0.1)
    observe(normal(x[:2], np.array([1, dt])), y)
    return x


def step_in_place(x, dt, y):
    x = normal(x, dt)
    front = x[:2]
    front += dt * x[1:]
    x[2] = x.sum() / 3 - np.mean(x[:1]) + (2 * x)[0]
    observe(normal(np.eye(2, 3) @ x, 1), y)
    return 1 - x / 2


@pytest.mark.parametrize("step", [linear_step, step_in_place])
def test_a_vector_as_one_matrix_agrees_with_one_of_single_variables(step):
    def model(state, as_array, dt, y):
        state.x = step(as_array(normal(np.zeros(3), 2) if state.first else state.x), dt, y)
        state.steps = 1 if state.first else state.steps + 1

    whole, by_element, rng = Filter(model), Filter(model), np.random.default_rng(1)
    for turn, dt in enumerate(rng.choice([0.5, 1, 2, 3, 4, 5], 40)):
        y = [None, [np.nan, 1], [2, 3], rng.normal(size=2)][min(turn % 9, 3)]
        found, exact = whole.step(lambda x: x, dt, y), by_element.step(np.array, dt, y)
        assert found.mean("x") == pytest.approx(exact.mean("x"))
        assert found.variance("x") == pytest.approx(exact.variance("x"))
    assert (found.log_evidence, found.steps) == pytest.approx((exact.log_evidence, 40))
