"""One joint Gaussian for all particles.

`means` has shape (slots, particles). `covariances` has shape (groups, slots, slots): one group
while all particles share their coefficients, which is the usual case, and else one for each.
A linear form `h` likewise has one row, or one for each particle.
Callers allocate the results, since returning an array from compiled code is the slower way.
"""

import math

import numpy as np

from streamuncertain.core.arrays import Floats
from streamuncertain.core.compiled import compiled, compiled_allocating
from streamuncertain.filtering import kalman

# A variance this small, beside those that it was computed from, is rounding error.
ROUNDING = 1e-14


@compiled
def extend(
    means: Floats, covariances: Floats, kept: int, new_means: Floats, new_covariances: Floats
) -> None:
    """Fill zeroed arrays with the first `kept` slots, followed by independent standard normals."""
    for i in range(kept):
        for particle in range(means.shape[1]):
            new_means[i, particle] = means[i, particle]
    for group in range(len(covariances)):
        for i in range(kept):
            for j in range(kept):
                new_covariances[group, i, j] = covariances[group, i, j]
        for i in range(kept, len(new_means)):
            new_covariances[group, i, i] = 1.0


@compiled_allocating
def project(
    means: Floats, covariances: Floats, forms: Floats, new_means: Floats, new_covariances: Floats
) -> float:
    """Fill zeroed arrays with the joint of linear forms, of shape (1 or groups, count, slots).

    Returns the sum of all their variances.
    """
    count, slots = forms.shape[1:]
    cross = np.zeros(slots)
    members = means.shape[1] // len(covariances)
    total = 0.0
    for group in range(len(covariances)):
        h = forms[group % len(forms)]
        first = group * members
        for i in range(count):
            for k in range(slots):
                cross[k] = 0.0
            for j in range(slots):
                weight = h[i, j]
                if weight != 0:
                    source, target = means[j, first:], new_means[i, first:]
                    for particle in range(members):
                        target[particle] += weight * source[particle]
                    for k in range(slots):
                        cross[k] += weight * covariances[group, j, k]
            for j in range(i + 1):
                covariance = 0.0
                for k in range(slots):
                    covariance += cross[k] * h[j, k]
                new_covariances[group, i, j] = new_covariances[group, j, i] = covariance
            terms = 0.0
            for k in range(slots):
                terms += h[i, k] ** 2 * covariances[group, k, k]
            if new_covariances[group, i, i] <= ROUNDING * terms < math.inf:
                new_covariances[group, i, i] = 0.0
            total += new_covariances[group, i, i]
    return total


@compiled_allocating
def condition(
    means: Floats,
    covariances: Floats,
    h: Floats,
    given: Floats,
    log_weights: Floats,
    gaussian: bool,
) -> None:
    """Condition on h·x = `given`, for each of the forms in turn.

    `given` has shape (forms, particles), and is overwritten with the standardised residuals.
    Adds the log likelihood to `log_weights`. If not `gaussian`, it adds only the standardising
    term, and leaves the density of the residuals to the caller.
    """
    slots = len(means)
    scratch = np.zeros((3, slots))
    cross, rounding, unused = scratch[0], scratch[1], scratch[2]
    members = means.shape[1] // len(covariances)
    for turn in range(len(given) * len(covariances)):
        at, group = divmod(turn, len(covariances))
        form, covariance, first = h[group % len(h), at], covariances[group], group * members
        residuals, weights = given[at, first:], log_weights[first:]
        _, variance = kalman.innovate(unused, covariance, form, 0.0, cross)
        terms = 0.0
        for i in range(slots):
            weight = form[i]
            if weight != 0:
                terms += weight * weight * covariance[i, i]
                row = means[i, first:]
                for particle in range(members):
                    residuals[particle] -= weight * row[particle]
        if variance <= ROUNDING * terms:  # Already known: it either agrees or is impossible.
            for particle in range(members):
                weights[particle] -= math.inf if abs(residuals[particle]) > 1e-9 else 0.0
                residuals[particle] = 0.0
            continue
        for i in range(slots):
            gain = cross[i] / variance
            if gain != 0:
                row = means[i, first:]
                for particle in range(members):
                    row[particle] += gain * residuals[particle]
        kalman.update(unused, covariance, cross, 0.0, variance)
        # h·x now has no variance, but for rounding. Removing that (Joseph's form) keeps the
        # small variance that a precise reading leaves of a vague prior.
        _, left = kalman.innovate(unused, covariance, form, 0.0, rounding)
        for i in range(slots):
            cross[i] /= variance
            for j in range(i + 1):
                own, other = cross[i], cross[j]
                excess = own * rounding[j] + other * rounding[i] - own * other * left
                covariance[i, j] = covariance[j, i] = covariance[i, j] - excess
        peak = kalman.log_density(0.0, variance) if gaussian else -0.5 * math.log(variance)
        curvature, per_sigma = 0.5 if gaussian else 0.0, 1 / math.sqrt(variance)
        for particle in range(members):
            residuals[particle] *= per_sigma
            weights[particle] += peak - curvature * residuals[particle] ** 2
