"""Finds the pauses that are far longer than a device's recent steps, which the page draws as gaps.

Staleness is more patient, since it wakes people. A line across such a pause is still a guess.
"""

import numpy as np

from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.pipeline.batch import Records, grown
from streamuncertain.pipeline.cadence import LEAST_STALE_S

_RECENT_STEPS, _LEAST_STEPS = 16, 4
_TIMES_LONGER = 4
_STEPS_PER_OUTLIER = 8
"""The longest eighth of the recent steps is left out, so that one pause does not hide the next."""
_KEPT = _RECENT_STEPS + 1


class Pauses:
    """Remembers the times of each device's last few records, and compares each step with those."""

    def __init__(self) -> None:
        self._recent_s = np.zeros((0, _KEPT))

    def ended_by(self, records: Records) -> tuple[Ints, Floats]:
        """The rows that end a pause, and how long each pause lasted."""
        self._recent_s = grown(self._recent_s, len(records.devices), np.nan)
        self._recent_s[records.device[np.isinf(records.step_s)]] = np.nan
        rows = np.argsort(records.device, kind="stable")
        devices, counts = np.unique(records.device, return_counts=True)

        # One line of times: for each device in turn, its earlier records and then these.
        ends = np.cumsum(counts + _KEPT)[:, None]
        places = np.arange(len(rows)) + _KEPT * np.arange(1, len(devices) + 1).repeat(counts)
        times_s, before = np.empty(ends[-1, 0]), np.arange(-_KEPT, 0)
        times_s[ends - counts[:, None] + before] = self._recent_s[devices]
        times_s[places] = records.elapsed_s[rows]
        self._recent_s[devices] = times_s[ends + before]

        steps_s = times_s[places] - times_s[places - 1]
        long = np.flatnonzero(steps_s > LEAST_STALE_S)
        usual_s = _longest_usual_s(np.diff(times_s[places[long, None] + before]))
        paused = long[steps_s[long] > _TIMES_LONGER * usual_s]
        return rows[paused], steps_s[paused]


def _longest_usual_s(steps_s: Floats) -> Floats:
    """For each row of recent steps; inf where too few are known. NaN is an unknown step."""
    known = (~np.isnan(steps_s)).sum(axis=1)
    longest_s = np.sort(steps_s)[np.arange(len(known)), known - 1 - known // _STEPS_PER_OUTLIER]
    return np.where(known < _LEAST_STEPS, np.inf, longest_s)
