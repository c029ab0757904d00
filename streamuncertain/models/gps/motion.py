"""Tells movement from drifting error: an interacting multiple model (IMM) Kalman filter.

Three modes compete: still, drifting steadily, and manoeuvring. Each has a place (from the latest
fix), a velocity, and the bias of the fixes. Means are complex, east + north · i, since the two
axes share one covariance.
"""

import math
from typing import Any

import numpy as np

from streamuncertain.core.compiled import compiled
from streamuncertain.filtering import kalman
from streamuncertain.models.gps.features import length
from streamuncertain.models.gps.fix import SLOW_MPS

STILL, DRIFTING, MANOEUVRING = range(3)
PLACE, VELOCITY, BIAS = range(3)

MOTION = np.dtype(
    [
        ("probability", float, (3,)),  # Of each mode.
        ("mean", complex, (3, 3)),
        ("covariance", float, (3, 3, 3)),
        ("bias_m", float),  # σ of the drifting error, at the last fix.
        ("cross", float, (3,)),  # Scratch space for `update`.
    ],
    align=True,
)

BIAS_S = 35.0  # The correlation time of the drifting error.
CREEP_M2_PER_S = 6e-4  # Nothing is taken to be so still that a slow move goes unfollowed.
CREEP_S = 2.0  # How long a reported speed that is too slow for a course keeps its direction.
DRIFT_MPS = 0.17
DRIFT_AGILITY = 2e-4  # The growth of the velocity's variance, in m²/s³.
VEERING = 0.2  # A walker's steady course bends more than a dragging boat's.
AGILITY, AGILITY_PER_MPS = 1.0, 0.08
DRIFT_STARTS_HZ, DRIFT_ENDS_HZ = 1e-3, 1.5e-3
# How often manoeuvres start and end, by what the receiver says of its speed.
UNSAID_HZ, AT_REST_HZ, UNDER_WAY_HZ = (0.005, 0.02), (3e-4, 0.06), (0.01, 0.05)
INNOVATION_DF = 6


@compiled
def begin(motion: Any, bias_m: float, white_m: float, velocity: complex, sigma_mps: float) -> None:
    """Start afresh from the latest fix, with a guess at the velocity."""
    motion.bias_m = bias_m
    for mode in range(3):
        mean, covariance = motion.mean[mode], motion.covariance[mode]
        for component in range(3):
            kalman.decay(mean, covariance, component, 0.0, 0.0)
        covariance[PLACE, PLACE] = bias_m**2 + white_m**2
        covariance[BIAS, BIAS] = bias_m**2
        covariance[PLACE, BIAS] = covariance[BIAS, PLACE] = -(bias_m**2)
        motion.probability[mode] = 1 / 3 if velocity == 0 else 1e-6 + (mode == MANOEUVRING)
    motion.mean[MANOEUVRING, VELOCITY] = velocity
    motion.covariance[MANOEUVRING, VELOCITY, VELOCITY] = sigma_mps**2
    motion.covariance[DRIFTING, VELOCITY, VELOCITY] = DRIFT_MPS**2


@compiled
def mix(motion: Any, step_s: float, reported_mps: float) -> None:
    """Allow for a change of mode during a step. A reported speed makes some changes likelier."""
    starts_hz, ends_hz = UNSAID_HZ
    if reported_mps >= 0:
        starts_hz, ends_hz = AT_REST_HZ if reported_mps < SLOW_MPS else UNDER_WAY_HZ
    for source, target, rate_hz, spread_mps in (
        (MANOEUVRING, STILL, ends_hz, 0.0),
        (MANOEUVRING, DRIFTING, ends_hz, 0.0),
        (DRIFTING, STILL, DRIFT_ENDS_HZ, 0.0),
        (STILL, DRIFTING, DRIFT_STARTS_HZ, DRIFT_MPS),
        (STILL, MANOEUVRING, starts_hz, 0.0),
        (DRIFTING, MANOEUVRING, starts_hz, 0.0),
    ):
        chance = rate_hz * step_s / (1 + 2 * rate_hz * step_s)
        _transfer(motion, source, target, chance, spread_mps)


@compiled
def _transfer(motion: Any, source: int, target: int, chance: float, spread_mps: float) -> None:
    """Move this part of one mode's probability to another, matching mean and covariance."""
    moved = motion.probability[source] * chance
    motion.probability[source] -= moved
    motion.probability[target] += moved
    part = moved / (motion.probability[target] + 1e-300)
    mean, covariance = motion.mean, motion.covariance
    for i in range(3):
        for j in range(3):
            a, b = mean[source, i] - mean[target, i], mean[source, j] - mean[target, j]
            apart = (1 - part) * (a.real * b.real + a.imag * b.imag) / 2
            covariance[target, i, j] += part * (
                covariance[source, i, j] - covariance[target, i, j] + apart
            )
    for i in range(3):
        mean[target, i] += (mean[source, i] - mean[target, i]) * part
    covariance[target, VELOCITY, VELOCITY] += part * spread_mps**2


@compiled
def predict(
    motion: Any, step_s: float, moved_m: complex, bias_m: float, speed_mps: float, creep_mps: float
) -> float:
    """Go on by a step, and measure from the new fix, which is `moved_m` from the last.

    `creep_mps` is a slow speed in no known direction. Gives the variance of the bias's change.
    """
    # An error that has changed greatly in size is mostly a new error.
    last_m, motion.bias_m = motion.bias_m, bias_m
    alike = min(1.0, 1.5 * min(bias_m, last_m) / max(bias_m, last_m))
    correlation = alike * math.exp(-step_s / BIAS_S)
    kept, fresh_m2 = correlation * min(1.0, 1.5 * bias_m / last_m), bias_m**2 * (1 - correlation**2)
    # Fast vehicles turn with more acceleration, but none keeps accelerating for minutes.
    agility = (AGILITY + AGILITY_PER_MPS * speed_mps) / (1 + step_s / 10)
    creep_m2 = (CREEP_M2_PER_S + CREEP_S * creep_mps**2) * step_s
    for mode in range(3):
        mean, covariance = motion.mean[mode], motion.covariance[mode]
        if mode == STILL:
            kalman.decay(mean, covariance, VELOCITY, 0.0, 0.0)
        else:
            veering = (
                DRIFT_AGILITY + VEERING**2 * min(max(length(mean[VELOCITY]), creep_mps), 1.0) ** 2
            )
            intensity = veering if mode == DRIFTING else agility
            kalman.coast(mean, covariance, PLACE, VELOCITY, step_s, intensity)
        kalman.decay(mean, covariance, BIAS, kept, fresh_m2)
        mean[PLACE] -= moved_m
        covariance[PLACE, PLACE] += creep_m2
    return float(fresh_m2 + ((1 - kept) * last_m) ** 2)


@compiled
def innovation_m(motion: Any) -> complex:
    """The way from where the modes together expect the fix to where it is."""
    way_m = 0j
    for mode in range(3):
        way_m -= (motion.mean[mode, PLACE] + motion.mean[mode, BIAS]) * motion.probability[mode]
    return way_m


@compiled
def shift(motion: Any, jump_m: complex) -> None:
    """Follow a jump of the fixes, without taking it for speed."""
    for mode in range(3):
        motion.mean[mode, PLACE] += jump_m
        motion.covariance[mode, PLACE, PLACE] += motion.bias_m**2


@compiled
def update(motion: Any, white_m: float) -> None:
    """Weigh in the latest fix."""
    total, cross = 0.0, motion.cross
    for mode in range(3):
        mean, covariance = motion.mean[mode], motion.covariance[mode]
        for i in range(3):
            cross[i] = covariance[i, PLACE] + covariance[i, BIAS]
        innovation, variance = -mean[PLACE] - mean[BIAS], cross[PLACE] + cross[BIAS] + white_m**2
        kalman.update(mean, covariance, cross, innovation, variance)
        # A Student-t likelihood, which cannot underflow for all three at once.
        misfit = 1 + (innovation.real**2 + innovation.imag**2) / (INNOVATION_DF * variance)
        motion.probability[mode] /= variance * misfit ** (INNOVATION_DF // 2 + 1)
        motion.probability[mode] += 1e-200
        total += motion.probability[mode]
    for mode in range(3):
        motion.probability[mode] /= total


@compiled
def combine(motion: Any, component: int) -> tuple[complex, float]:
    """The mean of one component over the modes, and its variance along each axis."""
    mean, variance = 0j, 0.0
    for mode in range(3):
        mean += motion.mean[mode, component] * motion.probability[mode]
    for mode in range(3):
        apart = motion.mean[mode, component] - mean
        own = motion.covariance[mode, component, component]
        variance += motion.probability[mode] * (own + (apart.real**2 + apart.imag**2) / 2)
    return mean, max(variance, 0.0)
