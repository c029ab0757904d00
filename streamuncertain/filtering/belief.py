"""What a filter carries from one step to the next: a summary, never a growing graph."""

import math
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.core.covariance import matrix_power
from streamuncertain.filtering.conjugate import Gamma, Numbers, Prior, of_particles

Name = str | tuple[str, int]
"""A variable, or one element of a vector."""


class Drawn(NamedTuple):
    """Each particle's value. Particles with the same ancestor hold copies of one earlier draw."""

    value: Numbers
    ancestry: Ints | None = None


class Scaled(NamedTuple):
    """factor · prior[index] ** exponent."""

    prior: Prior
    index: int  # type: ignore[assignment]
    factor: Numbers
    exponent: float


@dataclass(slots=True)
class Belief:
    """Every particle's state. It is never changed, so a failed step loses nothing."""

    means: Floats
    covariances: Floats
    weights: Floats
    rows: dict[Name, int] = field(default_factory=dict)
    """The Gaussian variables, by their place in `means` and `covariances`."""
    precisions: dict[int, Gamma] = field(default_factory=dict)
    scaled: dict[Name, Scaled] = field(default_factory=dict)
    drawn: dict[Name, Drawn] = field(default_factory=dict)
    plain: dict[str, Any] = field(default_factory=dict)
    """Whatever else the model keeps. It is the same for all particles."""
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """The vectors."""
    effective_size: float = math.inf
    """Infinite while nothing has been drawn."""
    is_one_vector: bool = False
    """Whether all that is random is a single Gaussian vector, as in a Kalman filter."""

    def priors(self) -> list[Prior]:
        found = [*self.precisions.values(), *(each.prior for each in self.scaled.values())]
        return list(dict.fromkeys(found))

    def names(self) -> list[Name]:
        return [*self.rows, *self.scaled, *self.drawn]

    def elements(self, name: str) -> list[Name]:
        return [(name, index) for index in range(math.prod(self.shapes[name]))]

    def of(self, particles: Ints) -> "Belief":
        """The chosen particles. They are equally likely, which a single weight stands for."""
        priors: dict[Prior, Any] = {prior: prior.of(particles) for prior in self.priors()}
        return Belief(
            of_particles(self.means, particles),
            self.covariances.take(particles, axis=0)
            if len(self.covariances) > 1
            else self.covariances,
            np.ones(1),
            self.rows,
            {row: priors[prior] for row, prior in self.precisions.items()},
            {
                name: Scaled(priors[prior], index, of_particles(factor, particles), exponent)
                for name, (prior, index, factor, exponent) in self.scaled.items()
            },
            {
                name: Drawn(
                    of_particles(value, particles),
                    particles if ancestry is None else ancestry[particles],
                )
                for name, (value, ancestry) in self.drawn.items()
            },
            self.plain,
            self.shapes,
            self.effective_size,
            self.is_one_vector,
        )

    def moments(self, name: Name) -> tuple[float, float]:
        """A variable's mean and variance, with no sampling error beyond the particles' own."""
        mean: Numbers
        variance: Numbers = 0.0
        if name in self.rows:
            row = self.rows[name]
            mean, variance = self.means[row], self.covariances[:, row, row]
            if row in self.precisions:
                variance = variance * self.precisions[row].moment(0, -1)
        elif name in self.scaled:
            prior, index, factor, exponent = self.scaled[name]
            mean = factor * prior.moment(index, exponent)
            if not np.isfinite(mean).all():
                return math.inf, math.inf
            variance = factor**2 * prior.moment(index, 2 * exponent) - mean**2
        else:
            mean = self._value(name)
        centre = float(np.sum(self.weights * mean))
        return centre, float(np.sum(self.weights * (variance + (mean - centre) ** 2)))

    def particles_at(self, pick: Floats) -> Ints:
        """Particles drawn by weight, from uniforms."""
        ends = self.weights.cumsum()
        particles: Ints = ends[:-1].searchsorted(pick * ends[-1], side="right")
        return particles

    def errors(self, particles: Ints, normals: Floats) -> Floats:
        """Draws from the particles' `covariances`, given a row of normals for each Gaussian."""
        covariances = self.covariances
        if len(covariances) > len(particles):
            covariances, particles = covariances[particles], np.arange(len(particles))
        return times(matrix_power(covariances, 0.5), particles, normals[: len(self.means)])

    def sample(self, name: Name, particles: Ints, errors: Floats, uniforms: Floats) -> Any:
        """Draws of one variable. Those of others, from the same noise, are jointly distributed.

        There is a row of `uniforms` for each component of each prior.
        """
        if name in self.rows:
            row = self.rows[name]
            error = errors[row]
            if row in self.precisions:
                error = error / self._sample_prior(self.precisions[row], particles, uniforms) ** 0.5
            return self.means[row, particles] + error.ravel()
        if name in self.scaled:
            prior, index, factor, exponent = self.scaled[name]
            base = self._sample_prior(prior, particles, uniforms)[index]
            return of_particles(factor, particles) * base**exponent
        return of_particles(self._value(name), particles)

    def has_number(self, name: str) -> bool:
        """Whether the state has one number of this name, random or plain."""
        return name in self.names() or isinstance(self.plain.get(name), Real)

    def _value(self, name: Name) -> Numbers:
        return self.drawn[name].value if name in self.drawn else float(self.plain[str(name)])

    def _sample_prior(self, prior: Prior, particles: Ints, uniforms: Floats) -> Floats:
        priors = self.priors()
        first = sum(each.size for each in priors[: priors.index(prior)])
        return prior.from_uniforms(particles, uniforms[first : first + prior.size])


def times(matrices: Floats, particles: Ints, columns: Floats) -> Floats:
    """Each column times its particle's matrix. A single matrix is shared by all."""
    if len(matrices) == 1:
        return np.asarray(matrices[0] @ columns)
    return np.asarray(np.einsum("nij,jn->in", matrices[particles], columns))
