"""Adds rows to a silent device's stream, for what changes with time alone, such as a window."""

import numpy as np

from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.pipeline.batch import grown

_LONGEST_SILENCE_S = 7 * 86_400.0


class Rechecks:
    """Gives a time every `every_s` after each of a device's readings, until its next."""

    def __init__(self, every_s: float) -> None:
        self._every_s = every_s
        self._read_s, self._given = np.zeros(0), np.zeros(0)
        """For each device: when it was last read, and how many rechecks it has had since."""

    def due(self, device: Ints, clock_s: Floats, until_s: float) -> tuple[Ints, Floats]:
        """The devices and times of all rechecks before `until_s`, given these new readings."""
        known = max(len(self._read_s), int(device.max(initial=-1)) + 1)
        self._read_s, self._given = grown(self._read_s, known, np.inf), grown(self._given, known, 0)
        is_waiting = self._read_s + (self._given + 1) * self._every_s < until_s
        earlier = np.flatnonzero(is_waiting)

        # Each silence runs from a reading to the same device's next, or else to `until_s`.
        devices = np.concatenate([earlier, device])
        order = np.argsort(devices, kind="stable")
        devices = devices[order]
        from_s = np.concatenate([self._read_s[earlier], clock_s])[order]
        given = np.concatenate([self._given[earlier], np.zeros(len(device))])[order]
        is_last = np.diff(devices, append=-1) != 0
        span_s = np.where(is_last, until_s, np.roll(from_s, -1)) - from_s
        total = np.maximum(np.ceil(np.minimum(span_s, _LONGEST_SILENCE_S) / self._every_s) - 1, 0)
        self._read_s[devices[is_last]] = np.where(span_s < _LONGEST_SILENCE_S, from_s, np.inf)[
            is_last
        ]
        self._given[devices[is_last]] = total[is_last]

        counts = np.maximum(total - given, 0).astype(np.int64)
        silence = np.repeat(np.arange(len(counts)), counts)
        nth = np.arange(len(silence)) - (np.cumsum(counts) - counts)[silence] + given[silence] + 1
        return devices[silence], from_s[silence] + nth * self._every_s
