"""How often a device or a field usually speaks, and so when it is stale."""

from typing import Any

import numpy as np

from streamuncertain.core.compiled import compiled

UNLEARNT_STALE_S = 1800.0
"""The silence allowed until an interval is known."""
LEAST_STALE_S = 30.0
INTERVALS_UNTIL_STALE = 10

_INTERVALS_KEPT = 5
_BURST_S = LEAST_STALE_S / INTERVALS_UNTIL_STALE / 2
"""Records this close count as one, or a burst each minute would pass for a fast device."""
_OUTAGES_THAT_ARE_A_SCHEDULE = 10

CADENCE = [
    ("burst_s", "f8"),  # When the latest burst began, on the pipeline's clock.
    ("usual_s", "f8"),  # The median interval, or 0 until one is known.
    ("intervals_s", "f4", (_INTERVALS_KEPT,)),  # A ring.
    ("intervals", "i8"),
    ("outage_s", "f4"),
    ("like_outages", "i4"),
]
"""Fields for the dtype of whatever has a cadence. `burst_s` starts as NaN, and the rest as 0."""


@compiled
def learnt_stale_s(cadence: Any) -> float:
    if not cadence.intervals:
        return UNLEARNT_STALE_S
    return float(max(INTERVALS_UNTIL_STALE * cadence.usual_s, LEAST_STALE_S))


@compiled
def learn_interval(cadence: Any, clock_s: float, step_s: float, stale_after_s: float) -> None:
    """Note a record. `step_s` is its device's own interval, which a backlog does not shorten.

    An outage is not learnt, unless it recurs so evenly that the device was clearly reconfigured.
    """
    waited_s = clock_s - cadence.burst_s
    if waited_s < _BURST_S:
        return
    cadence.burst_s = clock_s
    if np.isnan(waited_s):
        return
    if waited_s > stale_after_s and cadence.intervals:
        is_like_the_last = abs(waited_s - cadence.outage_s) < 0.1 * waited_s
        cadence.like_outages = cadence.like_outages + 1 if is_like_the_last else 1
        cadence.outage_s = waited_s
        if cadence.like_outages < _OUTAGES_THAT_ARE_A_SCHEDULE:
            return
        cadence.intervals = 0
    cadence.like_outages = 0
    cadence.intervals_s[cadence.intervals % _INTERVALS_KEPT] = max(waited_s, step_s)
    cadence.intervals += 1
    cadence.usual_s = _lower_median(cadence.intervals_s, min(cadence.intervals, _INTERVALS_KEPT))


@compiled
def _lower_median(values: Any, count: int) -> float:
    median = 0.0
    for candidate in range(count):
        below = 0
        for other in range(count):
            below += int(values[other] < values[candidate])
        if 2 * below < count:
            median = max(median, values[candidate])
    return median
