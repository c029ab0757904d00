"""Sums over a sliding time window, kept in a fixed number of buckets for each device.

A reading stands until the next, so the mean weighs each by its time. A bucket leaves whole, so
the window is up to one bucket longer than asked. In exchange, neither memory nor the cost of a
record depends on how many records the window holds.
"""

from dataclasses import dataclass

import numpy as np

from streamuncertain.core.arrays import Bools, Floats, Ints
from streamuncertain.core.compiled import compiled
from streamuncertain.models.sensor import ErrorBudget

BUCKETS = 32

# A summary has sums over its readings, for a line through them (T: time, Y: value);
COUNT, T, TT, Y, TY, YY, NOISE_VARIANCE, BIAS, T_BIAS, DRIFT = range(10)
# sums over its time, for the mean;
SPAN, SPAN_Y, SPAN_NOISE_VARIANCE, SPAN_BIAS, SPAN_DRIFT = range(10, 15)
# and two readings, each as its value, noise, bias and drift.
LOWEST, HIGHEST, _WIDTH = 15, 19, 23
# A device's state: a ring of buckets, their total without the newest, and a row of bookkeeping.
_RING, _OLDER, _BOOKS = BUCKETS + 1, BUCKETS + 1, BUCKETS + 2
_PHASE, _NEWEST, _ORIGIN, _DIAL_START, _STOOD, _MAY_STAND, _STANDING = range(7)

_EMPTY = np.zeros(_WIDTH)
_EMPTY[[LOWEST, HIGHEST]] = np.inf, -np.inf
NEW_STATE = np.array([*[_EMPTY] * (_RING + 1), np.zeros(_WIDTH)])


@dataclass(frozen=True)
class Slope:
    """A least-squares rate of change, per second."""

    budget: ErrorBudget
    scatter: Floats
    """The standard error from scatter about the line that the stated noise does not explain."""
    freedom: Floats


class WindowSums:
    """For each record, the summary of the window that ends with it; NaN if it has no value."""

    def __init__(
        self,
        states: Floats,
        device: Ints,
        step_s: Floats,
        stands_s: Floats,
        readings: ErrorBudget,
        is_new: Bools,
        over_s: float,
        period: float = 0.0,
    ) -> None:
        """Advances `states`. A reading stands for at most `stands_s`, and one that is not new only
        goes on standing. Values that wrap around at a `period` are unwrapped."""
        self._bucket_s = over_s / BUCKETS
        self._readings = readings
        rows = np.column_stack([readings.centre, readings.noise, readings.bias, readings.drift])
        sums, scales = np.full((len(rows), _WIDTH), np.nan), np.full((3, len(rows)), np.nan)
        steps, stands = step_s / self._bucket_s, stands_s / self._bucket_s
        _slide(states, device, steps, stands, rows, is_new, period, sums, scales)
        self._sums, self._period, (self._origin, self._dial_start, latest) = sums.T, period, scales
        self.count: Floats = np.maximum(self._sums[COUNT], 1)
        # A first reading has stood for no time yet, and is its own mean.
        self._is_first = self._sums[SPAN] < 1e-9
        self._span = np.where(self._is_first, 1.0, self._sums[SPAN])
        self._mean_y = np.where(self._is_first, latest, self._sums[SPAN_Y] / self._span)

    def mean(self) -> ErrorBudget:
        variance, bias, drift = self._sums[SPAN_NOISE_VARIANCE:LOWEST] / self._span
        own = self._readings
        noise = np.minimum(np.sqrt(np.abs(variance) / self._span), own.noise)
        errors = np.where(
            self._is_first, [own.noise, own.bias, own.drift], [noise, bias, abs(drift)]
        )
        return ErrorBudget(self._level(self._mean_y), *errors)

    def extreme(self, which: int) -> ErrorBudget:
        """The `LOWEST` or the `HIGHEST` reading."""
        y, noise, bias, drift = self._sums[which : which + 4]
        return ErrorBudget(self._level(y), noise, bias, drift)

    def beyond_mean(self, which: int) -> Floats:
        distance: Floats = np.abs(self._sums[which] - self._mean_y)
        return distance

    def slope(self) -> Slope:
        count, (t, tt, y, ty, yy, noise_variance, bias, t_bias, drift) = (
            self.count,
            self._sums[T:SPAN],
        )
        spread = tt - t * t / count
        spread = np.where(spread > 1e-9 * count, spread, np.nan)
        gradient = (ty - t * y / count) / spread
        residual = np.maximum(yy - y * y / count - gradient**2 * spread, 0)
        freedom = np.maximum(count - 2, 1)
        unexplained = np.maximum(residual / freedom - noise_variance / count, 0)
        # Two readings with no stated error lie on a line whatever their noise.
        gradient[(count == 2) & (noise_variance + drift == 0)] = np.nan
        # At worst, drift differs between the window's ends as two independent errors would.
        drift_gain = np.sqrt(np.maximum(count / 6, 1) / spread)
        parts = (
            gradient,
            np.sqrt(noise_variance / count / spread),
            (t_bias - t * bias / count) / spread,
            drift / count * drift_gain,
        )
        budget = ErrorBudget(*(part / self._bucket_s for part in parts))
        return Slope(budget, np.sqrt(unexplained / spread) / self._bucket_s, freedom)

    def _level(self, y: Floats) -> Floats:
        level: Floats = self._origin + y
        if self._period:
            level = (level - self._dial_start) % self._period + self._dial_start
        return level


@compiled
def _slide(
    states: Floats,
    device: Ints,
    steps: Floats,
    stands: Floats,
    readings: Floats,
    is_new: Bools,
    period: float,
    sums: Floats,
    scales: Floats,
) -> None:
    """Time is in buckets from the start of the newest, and values are taken from an origin."""
    for row in range(len(device)):
        state = states[device[row]]
        books = state[_BOOKS]
        _pass_time(state, steps[row])
        reading, bucket = readings[row], state[int(books[_NEWEST])]
        if not np.isfinite(reading[0] + reading[1] + reading[2] + reading[3]):
            books[_MAY_STAND] = 0.0
            continue
        is_empty = min(bucket[LOWEST], state[_OLDER, LOWEST]) == np.inf
        if is_empty:
            books[_ORIGIN], books[_STANDING] = reading[0], 0.0
        if is_new[row] or books[_MAY_STAND] <= 0:
            y = reading[0] - books[_ORIGIN]
            if period:
                y -= period * np.rint((y - books[_STANDING]) / period)
                if reading[0] < 0:  # A heading runs from 0 to 360°, but a tilt from -180 to 180°.
                    books[_DIAL_START] = -period / 2
            for part in range(4):
                books[_STANDING + part] = reading[part] if part else y
            books[_STOOD] = 0.0
            _count(bucket, books, books[_PHASE], True)
        elif bucket[COUNT] == 0 and state[_OLDER, COUNT] < 3:  # Too few for a line, as yet.
            _count(bucket, books, books[_PHASE] / 2, False)
            _count(bucket, books, books[_PHASE], False)
        books[_MAY_STAND] = stands[row]

        scales[0, row], scales[1, row] = books[_ORIGIN], books[_DIAL_START]
        scales[2, row] = books[_STANDING]
        _clear(sums[row])
        _add(sums[row], state[_OLDER], 0.0)
        _add(sums[row], bucket, 0.0)
        oldest = state[int(books[_NEWEST] + 1) % _RING]
        for place in range(SPAN, LOWEST):  # The mean does without the part that has left.
            sums[row, place] -= books[_PHASE] * oldest[place]


@compiled
def _pass_time(state: Floats, step: float) -> None:
    """Let the latest reading stand through the buckets that begin, for as long as it may."""
    books, has_turned = state[_BOOKS], False
    if step > _RING + 1:  # All that is there will leave, so skip what would leave again.
        skipped = np.floor(step) - _RING if step < np.inf else np.inf
        books[_MAY_STAND], books[_STOOD] = max(books[_MAY_STAND] - skipped, 0.0), BUCKETS
        step = step - skipped if step < np.inf else _RING + 1 - books[_PHASE]
    while True:
        part, bucket = min(step, 1 - books[_PHASE]), state[int(books[_NEWEST])]
        _stand(bucket, books, min(part, books[_MAY_STAND]))
        books[_MAY_STAND] = max(books[_MAY_STAND] - part, 0.0)
        books[_PHASE] += part
        step -= part
        if books[_PHASE] < 1 - 1e-9:
            break
        books[_PHASE], books[_NEWEST], has_turned = 0.0, (books[_NEWEST] + 1) % _RING, True
        _clear(state[int(books[_NEWEST])])
        # A long silence says that nothing changed, and must hold the line through the readings.
        if books[_MAY_STAND] > 0 and books[_STOOD] > BUCKETS / 2:
            _count(state[int(books[_NEWEST])], books, 0.0, False)
    if has_turned:
        _clear(state[_OLDER])
        for age in range(1, _RING):
            _add(state[_OLDER], state[int(books[_NEWEST] - age + _RING) % _RING], -1.0 * age)


@compiled
def _stand(bucket: Floats, books: Floats, span: float) -> None:
    if span <= 0:
        return
    stood, noise = min(books[_STOOD], BUCKETS), books[_STANDING + 1]
    bucket[SPAN] += span
    bucket[SPAN_Y] += span * books[_STANDING]
    # One reading has one error, so its variance grows as the square of its time.
    bucket[SPAN_NOISE_VARIANCE] += span * (2 * stood + span) * noise * noise
    bucket[SPAN_BIAS] += span * books[_STANDING + 2]
    bucket[SPAN_DRIFT] += span * books[_STANDING + 3]
    books[_STOOD] += span
    _stretch(bucket, books[_STANDING:], books[_STANDING:])


@compiled
def _count(bucket: Floats, books: Floats, t: float, is_new: bool) -> None:
    """Add the standing reading to the line. Repeated, its noise no longer averages out."""
    y, noise, bias = books[_STANDING], books[_STANDING + 1], books[_STANDING + 2]
    drift = books[_STANDING + 3] + (0.0 if is_new else noise)
    variance = noise * noise if is_new else 0.0
    for place, term in enumerate((1.0, t, t * t, y, t * y, y * y, variance, bias, t * bias, drift)):
        bucket[place] += term
    _stretch(bucket, books[_STANDING:], books[_STANDING:])


@compiled
def _stretch(summary: Floats, lowest: Floats, highest: Floats) -> None:
    is_lower, is_higher = lowest[0] < summary[LOWEST], highest[0] > summary[HIGHEST]
    for part in range(4):
        if is_lower:
            summary[LOWEST + part] = lowest[part]
        if is_higher:
            summary[HIGHEST + part] = highest[part]


@compiled
def _add(total: Floats, part: Floats, later: float) -> None:
    """Add a summary whose times are to be counted `later`."""
    for place in range(LOWEST):
        total[place] += part[place]
    total[T] += later * part[COUNT]
    total[TT] += later * (2 * part[T] + later * part[COUNT])
    total[TY] += later * part[Y]
    total[T_BIAS] += later * part[BIAS]
    _stretch(total, part[LOWEST:], part[HIGHEST:])


@compiled
def _clear(summary: Floats) -> None:
    for place in range(_WIDTH):
        summary[place] = _EMPTY[place]
