"""The ready models: a level and its trend, under several guesses at how fast they change.

A Kalman filter with one fixed process noise is either jittery at rest, or late and overconfident
when a door opens. So one filter runs for each of several regimes, and they interact: at each
reading the truth may have switched to any other (Blom and Bar-Shalom's IMM).
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.core.compiled import compiled, compiled_allocating
from streamuncertain.filtering import kalman

# Each regime's process noise per reading, over the measurement noise. Slow ones lie closer, since
# a filter of a trend is overconfident if the truth falls far between two.
NOISE_RATIOS = 10 ** np.array([-4.5, -4, -3.5, -3, -2.5, -2, -1.5, -1, -0.5, 0, 1, 2, 3.5, 6])
REGIMES = len(NOISE_RATIOS)
SWITCH = 0.001  # The chance, at each reading, of a regime drawn afresh.
FIXED = -1.0
OUTAGE_STEPS = 20
LEVEL, TREND = 0, 1
_READINGS_OF_DOUBT = 8
_EVEN_ODDS_SIGMAS = 3.0  # A trend this many standard deviations from 0 is as likely real as not.

MIXTURE = np.dtype(
    [
        ("weights", "f8", REGIMES),
        ("means", "f8", (REGIMES, 2)),
        ("covariances", "f8", (REGIMES, 2, 2)),
        ("intensities", "f8", (REGIMES, 2)),
    ]
)
"""A Gaussian over (level, trend) for each regime, and the variance that each gains in a second."""

STATE = np.dtype(
    [*MIXTURE.descr, ("pooled_mean", float, 2), ("pooled_covariance", float, (2, 2))]
    + [(name, float) for name in ("readings", "elapsed_s", "last_value", "last_change")]
    + [(name, float) for name in ("usual_step_s", "mean_square_change", "seen_variance")]
    + [("mean_undoing", float)]
)
"""What is kept of a device between readings. It starts as zeros."""


def follow(
    states: NDArray[np.void],
    device: Ints,
    step_s: Floats,
    values: Floats,
    noise: Floats,
    level_intensity: float,
    trend_intensity: float,
    period: float,
    is_wary: bool = False,
) -> NDArray[np.void]:
    """The `MIXTURE` after each reading.

    An intensity is the least variance that a random walk gains in a second, or `FIXED` if there
    is to be no such walk. A missing reading gives NaN, and so does the trend at the first.
    With a `period`, as of an angle, the level stays within half a turn of the reading.
    If `is_wary`, changes are taken for noise until they are seen to last, as a forecast needs.
    """
    results = np.full(len(values), np.nan, MIXTURE)
    model = level_intensity, trend_intensity, period, is_wary
    states[device[np.isinf(step_s)]] = np.zeros(
        (), STATE
    )  # A new device may take an old one's row.
    _follow(states, (device, step_s, values, noise), model, results)
    return results


def projected(mixtures: NDArray[np.void], horizon_s: float) -> tuple[Floats, Floats]:
    """The mean of the level so much later, and the variance that this adds, in each regime.

    A trend that noise could explain is carried forward as spread and not as movement. Otherwise
    the jitter of a still tank, drawn out over hours, would now and then seem to empty it.
    """
    weights, covariances = mixtures["weights"], mixtures["covariances"]
    level, trend = mixtures["means"][..., LEVEL], np.nan_to_num(mixtures["means"][..., TREND])
    trend_variance, gained = covariances[..., TREND, TREND], mixtures["intensities"]
    significance = (weights * trend**2 / (trend_variance + 1e-300)).sum(axis=1, keepdims=True)
    is_real = 1 / (1 + np.exp((_EVEN_ODDS_SIGMAS**2 - significance) / 2))
    variance = (
        horizon_s * (2 * covariances[..., LEVEL, TREND] + gained[..., LEVEL])
        + horizon_s**2 * (trend_variance + (1 - is_real) * trend**2)
        + horizon_s**3 * gained[..., TREND] / 3
    )
    return level + is_real * trend * horizon_s, np.maximum(variance, 1e-300)


@compiled_allocating
def _follow(
    states: Any, readings: Any, model: tuple[float, float, float, bool], results: Any
) -> None:
    device, step_s, values, noise = readings
    level_intensity, trend_intensity, period, is_wary = model
    h, cross, log_weights = np.zeros(2), np.zeros(2), np.zeros(REGIMES)
    h[LEVEL] = 1.0
    for row, value in enumerate(values):
        state = states[device[row]]
        state.elapsed_s += step_s[row]
        if not math.isfinite(value + noise[row]):
            continue
        if period:
            _unwrap(state, period * math.floor((value - state.last_value) / period + 0.5))
        elapsed_s, change = state.elapsed_s, value - state.last_value
        state.elapsed_s, state.last_value = 0.0, value
        variance = max(noise[row] ** 2, 1e-24 * (1 + value**2))
        # An outage says nothing of the present trend, and must not pass for the usual interval.
        outage = state.readings > OUTAGE_STEPS and elapsed_s > OUTAGE_STEPS * state.usual_step_s
        if outage or state.readings == 0:
            _start(state, value, variance)
            _report(state, results[row])
            continue

        if elapsed_s > 0:
            share = max(1 / state.readings, 0.05)
            state.usual_step_s += share * (elapsed_s - state.usual_step_s)
            state.mean_square_change += share * (change**2 - state.mean_square_change)
            state.readings += 1
        usual_s = max(state.usual_step_s, 1e-6)
        suspected = _suspected_variance(state, change) if is_wary else 0.0
        variance = max(variance, _seen_variance(state, change, variance), suspected)
        unit = max(variance, 1e-4 * state.mean_square_change)

        for regime, ratio in enumerate(NOISE_RATIOS):
            mean, covariance = state.means[regime], state.covariances[regime]
            if state.readings == 2 and elapsed_s > 0 and trend_intensity != FIXED:
                unknown = 1e6 * unit / usual_s**2  # As the trend is, to begin with.
                covariance[TREND, TREND] = state.pooled_covariance[TREND, TREND] = unknown
            entered = SWITCH / REGIMES
            weight = (1 - SWITCH) * state.weights[regime] + entered
            _mix(mean, covariance, state.pooled_mean, state.pooled_covariance, entered / weight)
            level = _intensity(level_intensity, unit * ratio / usual_s)
            trend = _intensity(trend_intensity, unit * ratio * min(ratio, 1) / usual_s**3)
            state.intensities[regime, LEVEL], state.intensities[regime, TREND] = level, trend
            kalman.coast(mean, covariance, LEVEL, TREND, elapsed_s, trend)
            covariance[LEVEL, LEVEL] += level * elapsed_s
            innovation, predicted = kalman.innovate(mean, covariance, h, value, cross)
            total = predicted + variance
            kalman.update(mean, covariance, cross, innovation, total)
            covariance[LEVEL, LEVEL] = predicted * variance / total  # Free of cancellation.
            log_weights[regime] = math.log(weight) + kalman.log_density(innovation, total)
        _reweigh(state, log_weights)
        _report(state, results[row])


@compiled
def _start(state: Any, value: float, variance: float) -> None:
    state.readings = 1
    state.last_change = state.usual_step_s = state.mean_square_change = state.seen_variance = 0.0
    for regime in range(REGIMES):
        state.weights[regime] = 1 / REGIMES
        _at_reading(state.means[regime], state.covariances[regime], value, variance)
    _at_reading(state.pooled_mean, state.pooled_covariance, value, variance)


@compiled
def _at_reading(mean: Floats, covariance: Floats, value: float, variance: float) -> None:
    mean[LEVEL], mean[TREND] = value, 0.0
    covariance.fill(0.0)
    covariance[LEVEL, LEVEL] = variance


@compiled
def _unwrap(state: Any, turns: float) -> None:
    state.last_value += turns
    state.pooled_mean[LEVEL] += turns
    for regime in range(REGIMES):
        state.means[regime, LEVEL] += turns


@compiled
def _suspected_variance(state: Any, change: float) -> float:
    """As `_seen_variance`, but it errs on the high side: it starts there, and clips no spike."""
    undone, most = -change * state.last_change, state.mean_square_change / 2
    state.mean_undoing += max(1 / state.readings, 0.02) * (undone - state.mean_undoing)
    doubt = _READINGS_OF_DOUBT / (_READINGS_OF_DOUBT + state.readings)
    return float(min(doubt * most + (1 - doubt) * state.mean_undoing, most))


@compiled
def _seen_variance(state: Any, change: float, stated: float) -> float:
    """The variance of the noise that the readings show, which may be more than is stated.

    Noise undoes each change at the next reading, as a walk, a ramp or a jump does not: successive
    changes have minus its variance as their covariance. Clipping keeps spikes out of that.
    """
    most = 9 * max(stated, state.seen_variance, 0.01 * state.mean_square_change)
    undone = min(max(-change * state.last_change, -most), most)
    state.seen_variance += max(1 / (state.readings + 20), 0.005) * (undone - state.seen_variance)
    state.last_change = change
    # Beside changes that are far larger, the estimate is mostly its own error.
    return state.seen_variance if state.seen_variance > 0.15 * state.mean_square_change else 0.0


@compiled
def _intensity(least: float, of_regime: float) -> float:
    return 0.0 if least == FIXED else max(least, of_regime)


@compiled_allocating
def _reweigh(state: Any, log_weights: Floats) -> None:
    """Normalise the weights, and pool the regimes into the Gaussian that a switch starts from."""
    largest, total, pooled = log_weights.max(), 0.0, 0.0
    for regime in range(REGIMES):
        weight = state.weights[regime] = max(math.exp(log_weights[regime] - largest), 1e-150)
        total += weight
        # Squared, or the vast variance of unlikely jumps would seep into the slow regimes at
        # every reading, and a gentle trend would never be made out.
        pooled += weight**2
        mean, covariance = state.means[regime], state.covariances[regime]
        _mix(state.pooled_mean, state.pooled_covariance, mean, covariance, weight**2 / pooled)
    for regime in range(REGIMES):
        state.weights[regime] /= total


@compiled
def _mix(
    mean: Floats, covariance: Floats, other_mean: Floats, other_covariance: Floats, share: float
) -> None:
    """Replace a Gaussian by the one with the moments of its mixture with a `share` of another."""
    kept = 1 - share
    for i in range(2):
        for j in range(2):
            apart = (other_mean[i] - mean[i]) * (other_mean[j] - mean[j])
            added = other_covariance[i, j] + kept * apart
            covariance[i, j] = kept * covariance[i, j] + share * added
    for i in range(2):
        mean[i] = kept * mean[i] + share * other_mean[i]


@compiled
def _report(state: Any, result: Any) -> None:
    for regime in range(REGIMES):
        result.weights[regime] = state.weights[regime]
        for i in range(2):
            result.means[regime, i] = state.means[regime, i]
            result.intensities[regime, i] = state.intensities[regime, i]
            for j in range(2):
                result.covariances[regime, i, j] = state.covariances[regime, i, j]
        if state.readings == 1:
            result.means[regime, TREND] = np.nan
