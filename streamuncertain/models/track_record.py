"""Learns how far off a device's forecasts turn out to be, by checking each when its time comes.

A moored boat, a motorway and a city street differ a hundredfold in how well they can be foreseen,
and so do a tank and a draughty room. No fixed model of either is calibrated on them all.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.core.compiled import compiled

_KEPT = 8
"""Forecasts that wait for their check, evenly spaced over the horizon."""
_FADES_S = 240.0
_PRIOR_CHECKS = 6
_LEAST_GAIN = 0.02
_GROSS_MISS, _GAIN_AT_A_GROSS_MISS = 2.0, 0.3
_COVERAGE_GAIN = 0.15
_LEAST_LOG_SIZE = -4.0
_LARGEST_STEP = _LARGEST_CORRECTION = 1.5  # Both in logarithms.

_PENDING = [("due_s", "f8", _KEPT), ("radius", "f8", _KEPT), ("known", "f8", _KEPT)]
STATE = np.dtype(
    [
        *_PENDING,
        ("foreseen", "f8", (_KEPT, 3)),
        ("latest", "f8", 3),
        ("latest_s", "f8"),
        ("lingering", "f8"),
        ("next_s", "f8"),
        ("made", "i8"),
        ("checks", "i8"),
        ("log_size", "f8"),  # The typical error, against the first guess at it.
        ("log_correction", "f8"),  # Rises at each miss and sinks at each hit, to miss one in 20.
    ]
)
"""What is kept of a device. It starts as zeros."""


class Forecasts(NamedTuple):
    """A row for each record, with points in three dimensions. One with NaN in it is passed over."""

    now: Floats
    foreseen: Floats
    radius: Floats
    """A first guess at what holds 95% of the errors that the horizon adds."""
    lingering: Floats
    """Adds to that, and fades only slowly: a car that has just stopped is soon off again."""
    known: Floats
    """The same for the error of measuring, which is not to be learnt."""


def radii(
    states: NDArray[np.void],
    device: Ints,
    elapsed_s: Floats,
    forecasts: Forecasts,
    horizon_s: float,
    radius_in_typical_errors: float,
) -> Floats:
    """Each first guess, widened or narrowed by how the device's earlier forecasts turned out."""
    found = np.empty(len(device))
    columns = Forecasts(*map(np.ascontiguousarray, forecasts))
    _follow(states, device, elapsed_s, columns, horizon_s, radius_in_typical_errors, found)
    return found


@compiled
def _follow(
    states: Any,
    device: Ints,
    elapsed_s: Floats,
    forecasts: Forecasts,
    horizon_s: float,
    tail: float,
    found: Floats,
) -> None:
    for row in range(len(device)):
        state, now_s = states[device[row]], elapsed_s[row]
        faded = state.lingering * math.exp(min(state.latest_s - now_s, 0.0) / _FADES_S)
        guess = forecasts.radius[row] + max(forecasts.lingering[row], faded) + 1e-12
        if math.isfinite(forecasts.foreseen[row, 0] + forecasts.now[row, 0] + guess):
            state.lingering = max(forecasts.lingering[row], faded)
            for slot in range(min(state.made, _KEPT)):
                if state.due_s[slot] <= now_s:
                    if now_s - state.latest_s <= horizon_s:
                        _check(state, slot, _error(state, slot, forecasts.now[row], now_s), tail)
                    state.due_s[slot] = np.inf
            slot, is_kept = state.made % _KEPT, not state.made or now_s >= state.next_s
            if is_kept:
                state.made, state.next_s = state.made + 1, now_s + horizon_s / (_KEPT - 1)
                state.due_s[slot], state.known[slot] = now_s + horizon_s, forecasts.known[row]
                state.radius[slot] = guess
            for axis in range(3):
                state.latest[axis], state.latest_s = forecasts.now[row, axis], now_s
                if is_kept:
                    state.foreseen[slot, axis] = forecasts.foreseen[row, axis]
        found[row] = guess * math.exp(state.log_size + state.log_correction)


@compiled
def _error(state: Any, slot: int, now: Floats, now_s: float) -> float:
    """Against where it was when the forecast fell due, between the last record and this one."""
    back, squared = (now_s - state.due_s[slot]) / (now_s - state.latest_s), 0.0
    for axis in range(3):
        then = now[axis] + back * (state.latest[axis] - now[axis])
        squared += (then - state.foreseen[slot, axis]) ** 2
    return math.sqrt(squared)


@compiled
def _check(state: Any, slot: int, error: float, tail: float) -> None:
    radius = state.radius[slot] * math.exp(state.log_size + state.log_correction)
    radius = math.hypot(state.known[slot], radius)
    missed = 1.0 if error > radius else 0.0
    correction = state.log_correction + _COVERAGE_GAIN * (missed - 0.05)
    state.log_correction = min(max(correction, -_LARGEST_CORRECTION), _LARGEST_CORRECTION)
    state.checks += 1
    step = math.log(tail * error / state.radius[slot] + 1e-6) - state.log_size
    gain = max(_LEAST_GAIN, 1 / (state.checks + _PRIOR_CHECKS))
    if error > _GROSS_MISS * radius:  # It has set off, and what was learnt at rest is no guide.
        gain = max(gain, _GAIN_AT_A_GROSS_MISS)
    state.log_size += gain * min(max(step, -_LARGEST_STEP), _LARGEST_STEP)
    state.log_size = max(state.log_size, _LEAST_LOG_SIZE)
