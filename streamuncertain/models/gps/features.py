"""What a receiver's fixes so far show of its error: the inputs of the fitted formulas.

Doppler velocity is measured apart from position, so a step that it does not explain is error or
hidden movement. Error comes and goes where movement lasts, so the steady part is left out.
"Jitter" is the change in that step from one span to the next, and "stray" its fading sum.
Vectors are complex numbers: east + north · i.
"""

import math
from typing import Any

import numpy as np

from streamuncertain.core.compiled import compiled
from streamuncertain.models.gps.fix import DENSE_S, Fix

FEATURES = np.dtype(
    [
        ("log_hdop", float),  # 0 if not reported.
        ("no_hdop", float),
        ("lately_worse", float),  # How far `log_hdop` is below its fading peak.
        ("shortage", float),  # Of satellites: 0 with ten or if not reported, and 1 with five.
        ("flat_fix", float),  # 1 with three satellites, when the receiver must guess its height.
        ("white_m", float),  # σ of the error that is new with each fix.
        ("wander_m", float),  # How far the rest of the error has been coming and going,
        ("recent_wander_m", float),  # in the last seconds,
        ("worst_wander_m", float),  # and at its fading peak.
        ("watched", float),  # The share of the last minutes in which wander could be measured,
        ("log_interval", float),  # and how far apart the fixes were then.
        ("held", float),  # The share of fixes that only repeated the one before.
        ("rough_mps", float),  # The noise of the reported speed,
        ("way_mps", float),  # and how far that speed has lately been above its noise.
    ],
    align=True,
)

_MEANS = np.dtype([("weight", float), ("jitter_m", float), ("stray_m", float)], align=True)
"""Running means over spans. The other two are weighted, so are to be divided by the first."""

HISTORY = np.dtype(
    [
        ("spans", float),  # Fast receivers' steps are gathered into spans of about a second.
        ("span_s", float),
        ("moved_m", complex),  # So far in this span.
        ("unexplained_m", complex),
        ("last_unexplained_m", complex),  # In the span before.
        ("steady_m", complex),  # The running mean of that,
        ("strayed_m", complex),  # and the fading sum of the rest.
        ("pace_mps", complex),  # The velocity made good lately.
        ("doppler_mps", complex),  # At the last fix; NaN without a speed and a course.
        ("speed_mps", float),  # As reported at the end of the span before,
        ("speed_change_mps", float),  # and how much it had changed over that span.
        ("peak_log_hdop", float),
        ("recent", _MEANS),
        ("long", _MEANS),
    ],
    align=True,
)

SHORTEST_SPAN_S = 0.9
STRAY_S, RECENT_S, LONG_S, WORST_S = 8.0, 20.0, 150.0, 1200.0
WANDER_MPS = 0.8  # Without Doppler, fixes that make good more than this are moving.
WANDER_M = 30.0  # So are fixes this far apart, however slowly they got there.
ERRATIC_MPS = 0.7  # A reported speed this rough is a sign of error, and none of movement.
SMOOTHEST = 8.0  # Error is rough. What strays more than this many jitters is a boat swinging.
JITTER_PER_WHITE = math.sqrt(3 * math.pi)  # The mean length of a second difference, in σ.
STRAY_PER_JITTER = 0.42  # A little over what white noise alone gives.
SLACK = 0.04  # The share of the speed by which good steps change from one second to the next.


@compiled
def observe(history: Any, features: Any, fix: Fix, step_s: float, moved_m: complex) -> None:
    """Bring `features` up to date with a fix. `step_s` is 0 for the first."""
    features.no_hdop = not fix.hdop > 0
    features.log_hdop = math.log(min(max(fix.hdop, 0.4), 50.0)) if fix.hdop > 0 else 0.0
    features.shortage = 10 / min(max(fix.satellites, 4.0), 14.0) - 1 if fix.satellites > 0 else 0.0
    features.flat_fix = 0 < fix.satellites <= 3
    fading = RECENT_S / (RECENT_S + step_s) if step_s else 0.0
    features.lately_worse = max(history.peak_log_hdop - features.log_hdop, 0.0) * fading
    history.peak_log_hdop = features.log_hdop + features.lately_worse

    angle = math.radians(fix.course_deg)
    doppler_mps = complex(fix.speed_mps * math.sin(angle), fix.speed_mps * math.cos(angle))
    reckoned_m = (history.doppler_mps + doppler_mps) * (step_s / 2)
    has_doppler = fix.speed_mps > 0 and step_s < DENSE_S and not math.isnan(reckoned_m.real)
    history.doppler_mps = doppler_mps
    if step_s == 0:
        history.speed_mps = fix.speed_mps
        return
    history.span_s += step_s
    history.moved_m += moved_m
    history.unexplained_m += moved_m - reckoned_m if has_doppler else moved_m
    if history.span_s >= SHORTEST_SPAN_S:
        history.spans += 1
        _learn_from_speed(history, features, fix.speed_mps)
        _learn_from_positions(history, features, has_doppler)
        history.span_s, history.moved_m, history.unexplained_m = 0.0, 0j, 0j


@compiled
def _learn_from_positions(history: Any, features: Any, has_doppler: bool) -> None:
    span_s, unexplained_m = history.span_s, history.unexplained_m
    rate = max(span_s / (span_s + RECENT_S), 1 / history.spans)
    history.pace_mps += (history.moved_m * (1 / span_s) - history.pace_mps) * rate
    pace_mps = length(history.pace_mps)
    jitter_m = length(unexplained_m - history.last_unexplained_m) if history.spans > 1 else 0.0
    history.last_unexplained_m = unexplained_m

    # One wild fix says little of the next, so it counts for no more than a few usual ones.
    white_m = (jitter_m - SLACK * pace_mps * span_s**2) / JITTER_PER_WHITE
    white_m = min(max(white_m, 0.0), 3 * features.white_m + 0.3) if span_s < DENSE_S else 0.0
    features.white_m += (white_m - features.white_m) * max(0.02, 1 / (history.spans + 1))

    weight = _chance_of_wander(history, 0.0 if has_doppler else max(pace_mps, 4 * features.way_mps))
    rate = min(span_s / STRAY_S, 0.4)
    unsteady_m = (unexplained_m - history.steady_m) * math.sqrt(weight)
    history.steady_m += unsteady_m * (rate / 2)
    history.strayed_m = history.strayed_m * (1 - rate) + unsteady_m
    stray_m = length(history.strayed_m)
    if span_s >= DENSE_S:
        jitter_m = min(jitter_m, 2 * length(unexplained_m))  # The step before may be a journey.

    recent, long, rate = history.recent, history.long, min(span_s / LONG_S, 0.05)
    recent_m = _wander_m(recent, min(span_s / RECENT_S, 0.3), weight, jitter_m, stray_m)
    long_m = _wander_m(long, rate, weight, jitter_m, stray_m)
    most_m = SMOOTHEST * long.jitter_m / long.weight
    features.wander_m, features.watched = min(long_m, most_m), long.weight
    features.recent_wander_m = min(recent_m, 2 * most_m) * recent.weight
    faded_m = features.worst_wander_m * WORST_S / (WORST_S + span_s)
    features.worst_wander_m = max(features.wander_m * long.weight, faded_m)
    interval = math.log(min(span_s, 100.0))
    features.log_interval += (interval - features.log_interval) * rate * weight / long.weight
    features.held += ((history.moved_m == 0) - features.held) * max(rate, 1 / history.spans)


@compiled
def _chance_of_wander(history: Any, pace_mps: float) -> float:
    """Near 1 if this span could be error, and near 0 if it is too quick or too long for that."""
    span_s, long = history.span_s, history.long
    # A rough receiver errs further and faster. Sparse fixes are rough whenever they travel.
    jitter_m = long.jitter_m / (long.weight + 1e-12)
    longest_m = (WANDER_M + 7 * jitter_m) * span_s / (span_s + 4)
    if span_s >= DENSE_S:
        if length(history.unexplained_m) > WANDER_M:
            return 1e-9
        jitter_m = min(jitter_m, WANDER_M)
    fastest_mps = WANDER_MPS * (0.3 + 0.7 / span_s) + jitter_m / (2 * span_s)
    excess = max(length(history.unexplained_m) / longest_m, pace_mps / fastest_mps)
    return float(1 / (1 + excess**4) + 1e-9)


@compiled
def _wander_m(means: Any, rate: float, weight: float, jitter_m: float, stray_m: float) -> float:
    """Add a span to these running means, and give the part of the stray that is not white noise."""
    means.weight += (weight - means.weight) * rate
    means.jitter_m += (weight * jitter_m - means.jitter_m) * rate
    means.stray_m += (weight * stray_m - means.stray_m) * rate
    return float(max(means.stray_m - STRAY_PER_JITTER * means.jitter_m, 0.0) / means.weight)


@compiled
def _learn_from_speed(history: Any, features: Any, speed_mps: float) -> None:
    change_mps = speed_mps - history.speed_mps
    rough_mps = abs(change_mps - history.speed_change_mps)
    if history.span_s < DENSE_S and not math.isnan(rough_mps):
        features.rough_mps += (min(rough_mps, 3.0) - features.rough_mps) / RECENT_S
    way_mps = speed_mps * (1 - features.rough_mps / ERRATIC_MPS) - 2 * features.rough_mps
    way_mps = way_mps if way_mps > 0 else 0.0
    features.way_mps += (way_mps - features.way_mps) * min(history.span_s / DENSE_S, 1.0)
    history.speed_mps, history.speed_change_mps = speed_mps, change_mps


@compiled
def length(vector: complex) -> float:
    """As `abs`, which takes several times longer to guard against overflow."""
    return math.sqrt(vector.real * vector.real + vector.imag * vector.imag)
