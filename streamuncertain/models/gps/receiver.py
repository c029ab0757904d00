"""Follows each receiver from fix to fix, and says where it is, how it moves, and how surely.

docs/gps-model.md gives the equations, and how the weights were fitted.
"""

import math
from typing import Any

import numpy as np

from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.core.compiled import compiled
from streamuncertain.models.earth import ECCENTRICITY_SQUARED, EQUATOR_M
from streamuncertain.models.gps import correction, features, formulas, jumps, motion, speed
from streamuncertain.models.gps.estimate import ESTIMATE
from streamuncertain.models.gps.features import length
from streamuncertain.models.gps.fix import (
    DENSE_S,
    R50_PER_ACCURACY,
    R95_PER_ACCURACY,
    SLOW_MPS,
    Fix,
    is_rtk,
    stated_accuracy_m,
)

RECEIVER = np.dtype(
    [
        ("estimate", ESTIMATE),
        ("history", features.HISTORY),
        ("motion", motion.MOTION),
        ("jumps", jumps.JUMPS),
        ("correction", correction.CORRECTION),
        ("speeds", speed.SPEEDS),
        ("fixes", float),
        ("age_s", float),  # Since the first of them, or the first after an outage.
        ("was_unchecked", float),
        ("waited_s", float),  # Since the last fix,
        ("lat", float),  # which was here.
        ("lon", float),
    ],
    align=True,
)

_FRESH = np.zeros(1, RECEIVER)

# The radii of a receiver's first fixes, while it has too few satellites to leave out a faulty one.
UNCHECKED_R50_M, UNCHECKED_R95_M, SETTLING_S = 120.0, 1000.0, 10.0
OUTAGE_S = 120.0  # A streaming receiver that has had no fix for so long is starting again.
ANY_SPEED_MPS = 30.0
LEAST_WHITE = 0.07  # As a share of the fix's σ.


class Receivers:
    """Keeps what has been learnt of each device. `weights` replace the shipped ones."""

    def __init__(self, assumed_r95_m: float = 0.0, weights: dict[str, float] | None = None) -> None:
        self._assumed_m = assumed_r95_m / R95_PER_ACCURACY
        self._weights = formulas.as_record(weights or formulas.shipped_weights()).view(np.ndarray)
        self._states = np.zeros(1, RECEIVER)

    def follow(self, device: Ints, step_s: Floats, fixes: Floats) -> Any:
        """An `ESTIMATE` for each record, all NaN where it held no fix.

        `fixes` has a row for each field of `Fix`, and a column for each record.
        """
        if (needed := device.max(initial=0) + 1) > len(self._states):
            # In place, since for a large fleet a copy would be the peak of the run's memory.
            self._states.resize(needed + needed // 8, refcheck=False)
        estimates = np.full(len(device) * ESTIMATE.itemsize // 8, np.nan).view(ESTIMATE)
        _follow(self._weights, self._states, device, step_s, fixes, self._assumed_m, estimates)
        return estimates


@compiled
def _follow(
    weights: Any,
    states: Any,
    device: Ints,
    step_s: Floats,
    fixes: Floats,
    assumed_m: float,
    estimates: Any,
) -> None:
    for row in range(len(device)):
        state, f = states[device[row]], fixes[:, row]
        fix = Fix(f[0], f[1], f[2], f[3], f[4], f[5], f[6], f[7], f[8], f[9])
        if step_s[row] == math.inf:  # A new device, perhaps in the place of a forgotten one.
            states[device[row]] = _FRESH[0]
        state.waited_s += step_s[row]
        if math.isnan(fix.lat + fix.lon):
            continue
        east_m, north_m = _metres_per_degree(fix.lat)
        moved_m = complex(_wrapped(fix.lon - state.lon) * east_m, (fix.lat - state.lat) * north_m)

        # A log that drops fractions of a second gives several fixes one time. Taking them in
        # would read as boundless speed, so they only move the estimate, unless far better.
        is_better = 0 < fix.accuracy_m < state.estimate.fix_r50_m / 2
        is_repeat = state.fixes > 0 and state.waited_s == 0 and not is_better
        if not is_repeat:
            _take(weights[0], state, fix, moved_m, assumed_m)
        estimates[row] = state.estimate
        estimate = estimates[row]
        if is_repeat:
            unexplained_m = max(length(moved_m) - state.speeds.filtered_mps, 0.0)
            estimate.r50_m = math.hypot(estimate.r50_m, unexplained_m / 2)
            estimate.r95_m = math.hypot(estimate.r95_m, unexplained_m * 2)

        offset_m = state.correction.way_m + jumps.describe(state.jumps, estimate)
        estimate.lat = min(max(fix.lat + offset_m.imag / north_m, -90.0), 90.0)
        estimate.lon = _wrapped(fix.lon + offset_m.real / east_m)
        if estimate.doubt > 0:
            estimate.other_end_m = _straightened(estimate.other_end_m, fix.lat)


@compiled
def _take(w: Any, state: Any, fix: Fix, moved_m: complex, assumed_m: float) -> None:
    """Bring one receiver up to date. A step of 0 starts it afresh."""
    estimate = state.estimate
    step_s = min(state.waited_s, 1e5) if state.fixes else 0.0
    state.fixes = state.fixes + 1 if step_s else 1
    has_restarted = step_s > OUTAGE_S and 0 < state.jumps.step_s < DENSE_S
    state.age_s = 0.0 if has_restarted else state.age_s + step_s
    state.lat, state.lon, state.waited_s = fix.lat, fix.lon, 0.0
    estimate.sparseness = step_s / (step_s + 10)

    features.observe(state.history, estimate.features, fix, step_s, moved_m)
    frozen_m = speed.frozen_m(state.speeds, fix, step_s, moved_m)
    is_unchecked = state.age_s < SETTLING_S and 0 < fix.satellites <= 5
    sky_m = _size_up_fix(w, estimate, fix, UNCHECKED_R50_M if is_unchecked else frozen_m, assumed_m)

    # Between sparse fixes slow movement passes for wander, and must not be averaged away.
    r50_m = estimate.fix_r50_m if step_s < DENSE_S else min(estimate.fix_r50_m, sky_m)
    sigma_m = r50_m / formulas.GAUSSIAN_R50
    white_m = min(max(estimate.features.white_m, LEAST_WHITE * sigma_m), 0.95 * sigma_m)
    _filter(state, fix, step_s, moved_m, math.sqrt(sigma_m**2 - white_m**2), white_m)
    state.was_unchecked = is_unchecked
    velocity, variance = motion.combine(state.motion, motion.VELOCITY)
    heeded = correction.heed(state.correction, step_s, velocity, state.fixes)
    correction.apply(state.correction, state.motion, estimate, heeded, sigma_m)
    correction.note_straying(state.correction, estimate, heeded, step_s, moved_m)
    if frozen_m:  # Averaging a frozen position does not make it surer.
        estimate.variance_left = 1.0
    estimate.r50_m, estimate.r95_m = formulas.estimate_radii_m(w, estimate)
    if is_unchecked:
        estimate.r50_m = max(estimate.r50_m, UNCHECKED_R50_M)
        estimate.r95_m = max(estimate.r95_m, UNCHECKED_R95_M)
    elif not is_rtk(fix):
        estimate.r95_m = max(estimate.r95_m, state.jumps.slipping_m, math.exp(w.least_r95))

    estimate.velocity_sigma_mps = math.sqrt(variance)
    was_mps = estimate.speed_mps
    estimate.is_reported = speed.is_believed(state.speeds, fix, step_s, length(velocity), was_mps)
    speed.describe(w, estimate, fix, step_s, velocity, length(state.jumps.back_m))


@compiled
def _size_up_fix(w: Any, estimate: Any, fix: Fix, least_r50_m: float, assumed_m: float) -> float:
    """Find the radii of the raw fix, which are never less than the receiver admits to.

    Gives what r50 would be if nothing had been learnt of this receiver.
    """
    stated_m, usual = stated_accuracy_m(fix), formulas.log_usual_r50(w, estimate.features)
    r50_m, r95_m = formulas.fix_radii_m(w, estimate.features, usual)
    is_assumed = assumed_m > 0 and not (stated_m > 0 or fix.hdop > 0)
    if is_rtk(fix) or (is_assumed and estimate.features.watched == 0):
        r50_m = r95_m = 0.0
    stated_m = max(assumed_m if is_assumed else stated_m, least_r50_m / R50_PER_ACCURACY)
    estimate.fix_r50_m = max(r50_m, R50_PER_ACCURACY * stated_m)
    estimate.fix_r95_m = max(r95_m, R95_PER_ACCURACY * stated_m)
    return max(math.exp(usual), R50_PER_ACCURACY * stated_m)


@compiled
def _filter(
    state: Any, fix: Fix, step_s: float, moved_m: complex, bias_m: float, white_m: float
) -> None:
    verdict, velocity, sigma_mps = jumps.SET_OFF, 0j, ANY_SPEED_MPS
    # The way from an unchecked fix says nothing, and a sound fix is not to be doubted for it.
    if step_s > 0 and not state.was_unchecked:
        reported_mps = fix.speed_mps if fix.speed_mps > 0 else 0.0
        speed_mps = max(reported_mps, state.speeds.filtered_mps)
        creep_mps = min(state.estimate.features.way_mps, SLOW_MPS)
        motion.mix(state.motion, step_s, fix.speed_mps)
        drift_m2 = motion.predict(state.motion, step_s, moved_m, bias_m, speed_mps, creep_mps)

        miss_m = motion.innovation_m(state.motion)
        noise_m = math.sqrt(drift_m2 + 3 * white_m**2 + min(max(step_s, 0.1), 1.0))
        if state.fixes == 2:  # Nothing is yet known of the velocity.
            noise_m += ANY_SPEED_MPS * step_s / 2
        verdict = jumps.screen(state.jumps, fix, step_s, miss_m, noise_m, speed_mps)
        if state.fixes == 2:  # Of two fixes that disagree, the first is as likely to be wild.
            state.jumps.odds = min(state.jumps.odds, 1.0)
        if verdict == jumps.JUMPED:
            motion.shift(state.motion, miss_m)
        velocity, sigma_mps = moved_m * (1 / step_s), noise_m / step_s
    else:
        state.jumps.odds, state.jumps.back_m, state.jumps.step_s = 0.0, 0j, step_s
    if verdict == jumps.SET_OFF:
        motion.begin(state.motion, bias_m, white_m, velocity, sigma_mps)
    else:
        motion.update(state.motion, white_m)


@compiled
def _metres_per_degree(lat: float) -> tuple[float, float]:
    sine_squared = math.sin(math.radians(lat)) ** 2
    flattened = 1 - ECCENTRICITY_SQUARED * sine_squared
    across_m = math.radians(EQUATOR_M) / math.sqrt(flattened)
    east_m = max(across_m * math.sqrt(1 - sine_squared), 1e-3)
    return east_m, across_m * (1 - ECCENTRICITY_SQUARED) / flattened


@compiled
def _straightened(way_m: complex, lat: float) -> complex:
    """From a way along the parallel and the meridian to one in a straight line.

    Parallels curve, so the other end of a 20 km jump would otherwise be tens of metres out.
    """
    turn = min(max(way_m.real * math.tan(math.radians(lat)) / EQUATOR_M, -0.1), 0.1)
    return way_m + complex(-way_m.imag * turn, way_m.real * turn / 2)


@compiled
def _wrapped(degrees: float) -> float:
    return degrees - 360 * math.floor(degrees / 360 + 0.5)
