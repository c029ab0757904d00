"""Particle weights: normalising them, measuring what they know, and resampling by them."""

import math

import numpy as np

from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.core.compiled import compiled, compiled_allocating
from streamuncertain.filtering.failures import FilterError, ImpossibleObservation


def reweigh(earlier: Floats, log_likelihood: Floats) -> tuple[Floats, float, float]:
    """The new weights, their effective size, and the log evidence. Overwrites `log_likelihood`.

    `earlier` has a weight for each particle, or just one if they are equal.
    """
    largest = float(log_likelihood[log_likelihood.argmax()])
    if largest == -math.inf:
        raise ImpossibleObservation(
            "the observation is impossible under the model, for every particle.",
            "Check the reading, or give the model noise that allows for it.",
        )
    if not math.isfinite(largest):
        raise FilterError(
            "the likelihood of the observation is not a number.",
            "Look in the model for a NaN input, or a parameter outside its range.",
        )
    log_likelihood -= largest
    weights = np.exp(log_likelihood, log_likelihood)
    total, size = _normalise(weights, earlier)
    return weights, size, largest + math.log(total)


@compiled
def _normalise(weights: Floats, earlier: Floats) -> tuple[float, float]:
    total = squares = 0.0
    for particle in range(len(weights)):
        weights[particle] *= earlier[particle] if len(earlier) > 1 else 1 / len(weights)
        total += weights[particle]
        squares += weights[particle] ** 2
    per_total = 1 / total
    for particle in range(len(weights)):
        weights[particle] *= per_total
    return total, total**2 / squares


def effective_size(weights: Floats, ancestry: Ints) -> float:
    """The effective sample size, counting particles with the same ancestor as one."""
    pooled = np.bincount(ancestry, weights)
    return 1 / float(pooled @ pooled)


@compiled_allocating
def resample(weights: Floats, start: float) -> Ints:
    """Each new particle's ancestor, by systematic resampling. `start` is uniform in [0, 1)."""
    count = len(weights)
    last = count - 1
    while last > 0 and weights[last] == 0:  # Rounding must not revive an impossible particle.
        last -= 1
    ancestors = np.empty(count, np.int64)
    chosen, reach = 0, weights[0] * count
    for particle in range(count):
        while reach <= particle + start and chosen < last:
            chosen += 1
            reach += weights[chosen] * count
        ancestors[particle] = chosen
    return ancestors
