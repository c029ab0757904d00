"""Priors that stay in their family as they learn: the gamma and the Dirichlet."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.core.families import BETA, GAMMA, special

Numbers = float | Floats
"""One number that all particles share, or one for each."""


def of_particles(numbers: Any, particles: Ints) -> Any:
    """The chosen particles' numbers, from the last axis. Shared ones stay shared."""
    shared = not isinstance(numbers, np.ndarray) or numbers.shape[-1] == 1
    return numbers if shared else numbers.take(particles, axis=-1)


@dataclass(eq=False)
class Gamma:
    """A rate or a precision. `value` has shape (1, particles) once it has been drawn."""

    shape: Numbers
    rate: Numbers
    value: Floats | None = None
    identity: object = field(default_factory=object)
    """Shared by its copies at every step."""

    size = 1

    def of(self, particles: Ints | None) -> "Gamma":
        if particles is None:
            return replace(self)
        shape, rate = of_particles(self.shape, particles), of_particles(self.rate, particles)
        return Gamma(shape, rate, of_particles(self.value, particles), self.identity)

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.gamma(self.shape, 1 / self.rate, (1, count))

    def from_uniforms(self, particles: Ints, uniforms: Floats) -> Floats:
        """One draw for each of the chosen particles, from uniforms of shape (size, chosen)."""
        chosen = self.of(particles)
        return np.asarray(special().gammaincinv(chosen.shape, uniforms) / chosen.rate)

    def moment(self, index: int, power: float) -> Floats:
        moment = special().poch(self.shape, power) / self.rate**power
        return np.where(self.shape + power > 0, moment, np.inf)

    def observe(self, index: int, value: Floats) -> tuple[Floats, Floats]:
        """The log density of a value, and what the whole variable then is."""
        return np.where(value > 0, GAMMA.log_pdf(value, self.shape, 1 / self.rate), -np.inf), value[
            None
        ]


@dataclass(eq=False)
class Dirichlet:
    """Shares that sum to one; a beta is the first of two. `counts` is (size, 1 or particles)."""

    counts: Floats
    value: Floats | None = None
    identity: object = field(default_factory=object)

    @property
    def size(self) -> int:
        return len(self.counts)

    def of(self, particles: Ints | None) -> "Dirichlet":
        if particles is None:
            return replace(self)
        counts = of_particles(self.counts, particles)
        return Dirichlet(counts, of_particles(self.value, particles), self.identity)

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        return _shares(rng.gamma(self.counts, size=(self.size, count)))

    def from_uniforms(self, particles: Ints, uniforms: Floats) -> Floats:
        return _shares(special().gammaincinv(self.of(particles).counts, uniforms))

    def moment(self, index: int, power: float) -> Floats:
        own, total = self.counts[index], self.counts.sum(axis=0)
        moment = special().poch(own, power) / special().poch(total, power)
        return np.where(own + power > 0, moment, np.inf)

    def observe(self, index: int, value: Floats) -> tuple[Floats, Floats]:
        """As for a gamma. The share must be one of two."""
        shares = np.roll([value, 1 - value], index, axis=0)
        return BETA.log_pdf(shares[0], *self.counts), shares


def _shares(parts: Floats) -> Floats:
    parts = np.maximum(parts, np.finfo(float).tiny)  # Tiny counts underflow.
    return np.asarray(parts / parts.sum(axis=0))


Prior = Gamma | Dirichlet
