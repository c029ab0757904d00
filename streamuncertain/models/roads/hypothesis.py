"""One hypothesis: a Kalman filter over distance along an arc, speed and the fixes' bias.

A fix is the arc's point at that distance, plus the bias, plus noise. Vectors on the ground are
complex numbers, east + north · i, and places are measured from the fix.
"""

import math
from typing import NamedTuple

import numpy as np

from streamuncertain.core.arrays import Floats
from streamuncertain.core.compiled import compiled
from streamuncertain.filtering import kalman
from streamuncertain.models.roads.network import Record
from streamuncertain.models.roads.state import ALONG, BIAS_EAST, BIAS_NORTH, SPEED, observe
from streamuncertain.models.roads.vehicle import way_to

ROAD_ACCELERATION = 2.0  # The growth of speed's variance, in m²/s³.
OUTLIER = 20.0  # The squared Mahalanobis distance past which a fix pulls no harder.
REVERSING_MPS = 1.0
WRONG_COURSE = 0.02  # The weight left to an arc that the measured course contradicts.

# A cost is a negative log weight, for each metre of a fix's span.
OFF_ROAD_COST_PER_M = 0.025
WRONG_WAY_PER_M = 0.12
MOST_FARNESS = 5.0  # In off-road costs, so that one wild fix does not leave the road.

CANDIDATE = np.dtype(
    [
        ("parent", "i8"),
        ("arc", "i8"),
        ("offset_m", "f8"),  # From the start of the parent's arc to the start of this one.
        ("prior", "f8"),  # The parent's weight, times the chance of taking this way.
        ("misfit", "f8"),  # The fix's squared Mahalanobis distance. From here on, set by `weigh`.
        ("weight", "f8"),
        ("nearness", "f8"),  # The factor in the weight for how far the fix is from the arc.
        ("share", "f8"),  # The part of the weight that lies on the arc itself.
    ]
)
"""A hypothesis carried on to an arc: cheap to weigh, and made a hypothesis only if it is kept."""


@compiled
def predict(hypothesis: Record, step: Record) -> None:
    mean, covariance = hypothesis.mean, hypothesis.covariance
    hypothesis.last_along_m = mean[ALONG]
    for level in range(ALONG, SPEED):  # Given constants, numba would compile `coast` again.
        kalman.coast(mean, covariance, level, level + 1, step.step_s, ROAD_ACCELERATION)
    kept = step.bias_kept
    for axis in range(BIAS_EAST, BIAS_NORTH + 1):
        kalman.decay(mean, covariance, axis, kept, step.bias_m2 * (1 - kept * kept))


@compiled
def take_speed(hypothesis: Record, step: Record) -> None:
    if not math.isnan(step.speed_mps):
        observe(hypothesis, (0.0, 1.0, 0.0, 0.0), step.speed_mps, step.velocity_variance, step)


@compiled
def turn_round(hypothesis: Record, arc: Record) -> None:
    """The same motion, as seen from the opposite arc."""
    hypothesis.arc ^= 1
    hypothesis.mean[ALONG] = arc.length_m - hypothesis.mean[ALONG]
    hypothesis.last_along_m = arc.length_m - hypothesis.last_along_m
    hypothesis.mean[SPEED] *= -1
    for i in range(ALONG, SPEED + 1):
        for j in range(BIAS_EAST, BIAS_NORTH + 1):
            hypothesis.covariance[i, j] = hypothesis.covariance[j, i] = -hypothesis.covariance[i, j]


@compiled
def point_on(arc: Record, along_m: float, step: Record) -> complex:
    abreast_m = way_to(arc.lat, arc.lon + along_m * arc.lon_per_m, step)
    return complex(abreast_m.real, abreast_m.imag + along_m * arc.north)


@compiled
def direction_of(arc: Record) -> complex:
    return complex(arc.east, arc.north)


@compiled
def dot(a: complex, b: complex) -> float:
    return a.real * b.real + a.imag * b.imag


@compiled
def cross(a: complex, b: complex) -> float:
    return a.real * b.imag - a.imag * b.real


@compiled
def below(z: float) -> float:
    """The standard normal distribution function, to within 0.0003, at a fraction of its cost."""
    if abs(z) > 4.5:
        return 1.0 if z > 0 else 0.0
    x = 1 + abs(z) * (0.196854 + abs(z) * (0.115194 + abs(z) * (0.000344 + abs(z) * 0.019527)))
    tail = 0.5 / (x * x * x * x)  # Abramowitz and Stegun, 26.2.18.
    return 1 - tail if z > 0 else tail


class _Spread(NamedTuple):
    """The covariance matrix of a vector on the ground, by columns."""

    east: complex
    north: complex


@compiled
def _solve(spread: _Spread, vector: complex) -> complex:
    """The inverse of the matrix, times the vector (Cramer's rule)."""
    scaled = complex(cross(vector, spread.north), cross(spread.east, vector))
    return scaled * (1 / cross(spread.east, spread.north))


@compiled
def _with_fix(covariance: Floats, component: int, direction: complex) -> complex:
    """The covariance of one component of the state with the predicted fix."""
    with_bias = complex(covariance[component, BIAS_EAST], covariance[component, BIAS_NORTH])
    return direction * float(covariance[component, ALONG]) + with_bias


@compiled
def weigh(candidate: Record, parent: Record, arc: Record, step: Record) -> None:
    """Find how well the candidate explains the fix, without yet updating a covariance."""
    mean, covariance, direction = parent.mean, parent.covariance, direction_of(arc)
    along_m = mean[ALONG] - candidate.offset_m
    innovation = -point_on(arc, along_m, step) - complex(mean[BIAS_EAST], mean[BIAS_NORTH])
    with_along = _with_fix(covariance, ALONG, direction)
    spread = _Spread(
        with_along * direction.real + _with_fix(covariance, BIAS_EAST, direction) + step.noise_m2,
        with_along * direction.imag
        + _with_fix(covariance, BIAS_NORTH, direction)
        + 1j * step.noise_m2,
    )
    pull = _solve(spread, innovation)
    candidate.misfit = dot(pull, innovation)

    # Given the fix, is the vehicle between the arc's ends, and going forwards?
    along_m += dot(with_along, pull)
    variance = covariance[ALONG, ALONG] - dot(with_along, _solve(spread, with_along))
    per_m = 1 / math.sqrt(max(variance, 1e-6))
    on_arc = below((arc.length_m - along_m) * per_m) - below(-along_m * per_m)
    if on_arc == 0:
        candidate.share = 0.0
        return
    speed_mps = mean[SPEED] + dot(_with_fix(covariance, SPEED, direction), pull)
    forwards = below(speed_mps / REVERSING_MPS + 1)

    nearest_m = point_on(arc, min(max(along_m, 0.0), arc.length_m), step)
    ratio = dot(nearest_m, nearest_m) / step.verge_m2
    farness = min(ratio * math.sqrt(ratio), MOST_FARNESS)
    candidate.nearness = math.exp(-OFF_ROAD_COST_PER_M * farness * step.span_m)
    # Student's t with ν = 6, for real errors' heavy tails.
    likelihood = (6 / (6 + candidate.misfit)) ** 4 / math.sqrt(cross(spread.east, spread.north))
    weight = candidate.prior * candidate.nearness * likelihood
    if not arc.allowed:
        weight *= math.exp(-WRONG_WAY_PER_M * step.span_m)
    if step.course_variance < math.inf:
        weight *= WRONG_COURSE + math.exp((dot(direction, step.course) - 1) / step.course_variance)
    candidate.weight, candidate.share = weight, weight * on_arc * forwards


@compiled
def correct(hypothesis: Record, candidate: Record, arc: Record, step: Record) -> None:
    """Make a copy of the candidate's parent into the candidate, given the fix."""
    hypothesis.arc, hypothesis.weight = candidate.arc, candidate.weight
    hypothesis.mean[ALONG] -= candidate.offset_m
    direction, along_m = direction_of(arc), hypothesis.mean[ALONG]
    from_start_m = direction * along_m - point_on(arc, along_m, step)
    noise_m2 = step.noise_m2 * max(candidate.misfit / OUTLIER, 1.0)
    observe(hypothesis, (direction.real, 0.0, 1.0, 0.0), from_start_m.real, noise_m2, step)
    observe(hypothesis, (direction.imag, 0.0, 0.0, 1.0), from_start_m.imag, noise_m2, step)
