"""The Uncertain type: lazy graphs of random variables, decided by sequential tests."""

from streamuncertain.core.conditioning import Posterior, truncated
from streamuncertain.core.display import describe
from streamuncertain.core.distributions import (
    bernoulli,
    beta,
    binomial,
    categorical,
    certain,
    exponential,
    from_samples,
    gamma,
    joint,
    lognormal,
    mixture,
    multivariate_normal,
    normal,
    poisson,
    rayleigh,
    student_t,
    triangular,
    uniform,
)
from streamuncertain.core.graph import PerRow
from streamuncertain.core.noise import Key
from streamuncertain.core.rejection import expected_trials
from streamuncertain.core.sprt import Decision, Sprt
from streamuncertain.core.uncertain import Uncertain, apply, sample, where

__all__ = [
    "Decision",
    "Key",
    "PerRow",
    "Posterior",
    "Sprt",
    "Uncertain",
    "apply",
    "bernoulli",
    "beta",
    "binomial",
    "categorical",
    "certain",
    "describe",
    "expected_trials",
    "exponential",
    "from_samples",
    "gamma",
    "joint",
    "lognormal",
    "mixture",
    "multivariate_normal",
    "normal",
    "poisson",
    "rayleigh",
    "sample",
    "student_t",
    "triangular",
    "truncated",
    "uniform",
    "where",
]
