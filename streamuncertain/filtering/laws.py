"""The distributions that a model can draw from or observe, other than the Gaussian and priors."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamuncertain.core.arrays import Floats
from streamuncertain.core.families import STUDENT_T, Family, special
from streamuncertain.filtering.conjugate import Dirichlet, Gamma, Numbers


class Plain:
    """A law whose parameters have all been drawn, so that it updates no conjugate prior."""

    def learn(self, value: Numbers) -> None:
        pass


def _is_count(value: float) -> bool:
    return value >= 0 and value.is_integer()


def _log_choose(trials: Numbers, successes: float) -> Any:
    """Minus infinity for more successes than trials."""
    failures = np.maximum(trials - successes, 0)
    ways = -np.log1p(trials) - special().betaln(successes + 1, failures + 1)
    return np.where(successes <= trials, ways, -np.inf)


class Continuous(Plain):
    """One of the core's families, drawn by numpy's method of the same name."""

    def __init__(self, family: Family, *parameters: Numbers) -> None:
        self.family, self.parameters = family, parameters

    def draw(self, rng: np.random.Generator, count: int) -> Any:
        if self.family is not STUDENT_T:
            return getattr(rng, self.family.name)(*self.parameters, count)
        df, centre, scale = self.parameters
        return centre + scale * rng.standard_t(df, count)

    def log_density(self, value: float) -> Any:
        return self.family.log_pdf(value, *self.parameters)


@dataclass
class Binomial(Plain):
    trials: Numbers
    p: Numbers

    def draw(self, rng: np.random.Generator, count: int) -> Any:
        return rng.binomial(np.asarray(self.trials, int), self.p, count)

    def log_density(self, value: float) -> Any:
        if not _is_count(value):
            return -math.inf
        failures = np.maximum(self.trials - value, 0)
        chance = special().xlogy(value, self.p) + special().xlog1py(failures, -self.p)
        return _log_choose(self.trials, value) + chance


@dataclass
class BetaBinomial:
    trials: Numbers
    prior: Dirichlet
    index: int

    def draw(self, rng: np.random.Generator, count: int) -> Any:
        return Binomial(self.trials, self.prior.draw(rng, count)[self.index]).draw(rng, count)

    def log_density(self, value: float) -> Any:
        if not _is_count(value):
            return -math.inf
        gain = special().betaln(*self._counts_after(value)) - special().betaln(*self.prior.counts)
        return _log_choose(self.trials, value) + gain

    def learn(self, value: Numbers) -> None:
        self.prior.counts = self._counts_after(value)

    def _counts_after(self, value: Numbers) -> Floats:
        seen = np.broadcast_arrays(value, np.maximum(self.trials - value, 0))
        return self.prior.counts + np.reshape(seen[::-1] if self.index else seen, (2, -1))


@dataclass
class Poisson(Plain):
    rate: Numbers

    def draw(self, rng: np.random.Generator, count: int) -> Any:
        return rng.poisson(self.rate, count)

    def log_density(self, value: float) -> Any:
        if not _is_count(value):
            return -math.inf
        return special().xlogy(value, self.rate) - self.rate - math.lgamma(value + 1)


@dataclass
class GammaPoisson:
    prior: Gamma
    exposure: Numbers

    def draw(self, rng: np.random.Generator, count: int) -> Any:
        return rng.poisson(self.exposure * self.prior.draw(rng, count)[0])

    def log_density(self, value: float) -> Any:
        if not _is_count(value):
            return -math.inf
        shape, p = self.prior.shape, self.exposure / (self.exposure + self.prior.rate)
        ways = -np.log(shape + value) - special().betaln(shape, value + 1)
        return ways + special().xlogy(value, p) + shape * np.log1p(-p)

    def learn(self, value: Numbers) -> None:
        self.prior.shape = self.prior.shape + value
        self.prior.rate = self.prior.rate + self.exposure


@dataclass
class Categorical:
    """`weights` has shape (outcomes, 1 or particles). With a prior, they are its counts."""

    weights: Floats
    prior: Dirichlet | None = None

    def draw(self, rng: np.random.Generator, count: int) -> Any:
        ends = self.weights.cumsum(axis=0)
        return (rng.random(count) * ends[-1] >= ends[:-1]).sum(axis=0)

    def log_density(self, value: float) -> Any:
        if not _is_count(value) or value >= len(self.weights):
            return -math.inf
        return special().xlogy(1, self.weights[int(value)] / self.weights.sum(axis=0))

    def learn(self, value: Numbers) -> None:
        if self.prior is not None:
            self.prior.counts = self.weights + (np.arange(len(self.weights))[:, None] == value)
