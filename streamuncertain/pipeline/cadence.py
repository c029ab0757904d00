"""How often a device or a field usually speaks, and so when it is stale.

Intervals are averaged by the time that they take, so that a flurry of messages, as when a door
is used, counts for little beside the quiet hours around it.
"""

from typing import Any

import numpy as np

from streamuncertain.core.compiled import compiled

UNLEARNT_STALE_S = 1800.0
"""The silence allowed until an interval is known."""
LEAST_STALE_S = 30.0
INTERVALS_UNTIL_STALE = 10

_BURST_S = LEAST_STALE_S / INTERVALS_UNTIL_STALE / 2
"""Records this close count as one."""
_INTERVALS_TO_KNOW, _SPAN_TO_KNOW_S = 4, 120.0
_SHORTEST_MEMORY_S = 600.0
_LONGEST_FIRST_INTERVAL_S = 3 * 3600.0
_OUTAGES_THAT_ARE_A_PACE = 8

CADENCE = [
    ("burst_s", "f8"),  # When the latest burst began, on the pipeline's clock.
    ("usual_s", "f8"),
    ("intervals", "i8"),  # How many it was learnt from,
    ("learnt_span_s", "f8"),  # and their sum.
    ("outages", "i8"),  # How many have come in quick succession,
    ("outage_s", "f8"),  # the length of the last,
    ("outage_end_s", "f8"),  # and when it ended.
]
"""Fields for the dtype of whatever has a cadence. `burst_s` starts as NaN, and the rest as 0."""


@compiled
def learnt_stale_s(cadence: Any) -> float:
    is_known = cadence.intervals >= _INTERVALS_TO_KNOW or cadence.learnt_span_s >= _SPAN_TO_KNOW_S
    least_s = LEAST_STALE_S if is_known else UNLEARNT_STALE_S
    return float(max(INTERVALS_UNTIL_STALE * cadence.usual_s, least_s))


@compiled
def learn_interval(
    cadence: Any, clock_s: float, step_s: float, stale_after_s: float, least_weight: float
) -> None:
    """Note a record. `step_s` is its device's own interval, which a backlog does not shorten.

    A device that keeps a steady pace is learnt sooner, by giving each interval a `least_weight`.
    """
    waited_s = clock_s - cadence.burst_s
    if waited_s < _BURST_S:
        return
    cadence.burst_s = clock_s
    if np.isnan(waited_s) or (waited_s > stale_after_s and _is_outage(cadence, waited_s, clock_s)):
        return
    interval_s = max(waited_s, step_s)
    cadence.intervals += 1
    cadence.learnt_span_s += interval_s
    memory_s = max(INTERVALS_UNTIL_STALE * cadence.usual_s, _SHORTEST_MEMORY_S)
    weight = max(interval_s / min(cadence.learnt_span_s, memory_s), least_weight)
    cadence.usual_s += min(weight, 1.0) * (interval_s - cadence.usual_s)


@compiled
def _is_outage(cadence: Any, waited_s: float, clock_s: float) -> bool:
    """An outage is not learnt. But a device that has little else has slowed down, or is slow."""
    follows_on = clock_s - waited_s - cadence.outage_end_s < cadence.outage_s
    cadence.outages = cadence.outages + 1 if follows_on else 1
    cadence.outage_s, cadence.outage_end_s = waited_s, clock_s
    if cadence.learnt_span_s < _SPAN_TO_KNOW_S and cadence.intervals < _INTERVALS_TO_KNOW:
        return bool(waited_s > _LONGEST_FIRST_INTERVAL_S and cadence.outages == 1)
    if cadence.outages < _OUTAGES_THAT_ARE_A_PACE:
        return True
    cadence.outages, cadence.learnt_span_s = 0, 0.0
    return False
