"""Adds rows to a silent device's stream, so that its standing readings are looked at again.

A window changes with time alone. A rule that is new, newly armed or restarted has seen nothing.
A rule on a fleet and another source has rows only for the fleet, though the other source changes.
"""

import numpy as np

from streamuncertain.core.arrays import Floats, Ints, runs
from streamuncertain.pipeline.batch import Table, grown

_LONGEST_SILENCE_S = 7 * 86_400.0
_LEAST_PROMPT_GAP_S = 30.0
_MOST_PROMPTED_ROWS = 50_000


class Rechecks:
    """Gives a time every `every_s` after each of a device's readings, and any asked for."""

    def __init__(self, every_s: float) -> None:
        self._every_s = every_s
        self._read_s, self._given = np.zeros(0), np.zeros(0)
        """For each device: when it was last read, and how many rechecks it has had since."""
        self._asked, self._asked_s = np.zeros(0, np.int64), np.inf

    def ask(self, device: Ints, read_s: Floats, at_s: float) -> None:
        """Recheck these devices at `at_s` unless they speak first, and go on from there."""
        self._asked, self._asked_s = device, at_s
        if self._every_s < np.inf:
            self._make_room(device)
            self._read_s[device], self._given[device] = read_s, (at_s - read_s) // self._every_s

    def forget(self, device: int) -> None:
        self._asked = self._asked[self._asked != device]
        self._read_s[device : device + 1] = np.inf

    def due(self, device: Ints, clock_s: Floats, until_s: float) -> tuple[Ints, Floats]:
        """The devices and times of all rechecks before `until_s`, given these new readings."""
        devices, times_s = device[:0], clock_s[:0]
        if self._every_s < np.inf:
            devices, times_s = self._regular(device, clock_s, until_s)
        if len(self._asked):
            self._asked = self._asked[~np.isin(self._asked, device[clock_s <= self._asked_s])]
            if self._asked_s < until_s:
                times_s = np.append(times_s, np.full(len(self._asked), self._asked_s))
                devices, self._asked = np.append(devices, self._asked), device[:0]
        return devices, times_s

    def _make_room(self, device: Ints) -> None:
        known = int(device.max(initial=-1)) + 1
        self._read_s, self._given = grown(self._read_s, known, np.inf), grown(self._given, known, 0)

    def _regular(self, device: Ints, clock_s: Floats, until_s: float) -> tuple[Ints, Floats]:
        self._make_room(device)
        earlier = np.flatnonzero(self._read_s + (self._given + 1) * self._every_s < until_s)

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


class Prompts:
    """Rechecks a whole fleet when a source that is read with it speaks.

    A source that speaks often prompts only every so often, and always after its last record.
    """

    def __init__(self) -> None:
        self._last_s, self._next_s = -np.inf, np.inf

    @staticmethod
    def longest_span_s(records: int, devices: int) -> float:
        """How much time to take at once, so that the rows which those records prompt are few."""
        if records * devices <= _MOST_PROMPTED_ROWS:
            return np.inf
        return _LEAST_PROMPT_GAP_S * max(_MOST_PROMPTED_ROWS // devices, 1)

    def due(
        self, spoke_s: Floats, table: Table, device: Ints, clock_s: Floats, until_s: float
    ) -> tuple[Ints, Floats]:
        """Devices and times, given the `table` of devices and their new readings."""
        if not len(times_s := self._times_s(spoke_s, until_s)):
            return device[:0], times_s
        from_s = np.where(np.isfinite(table["stated_s"]), -np.inf, np.inf)
        np.minimum.at(from_s, device, clock_s)
        to_s = table["stale_at_s"].copy()
        to_s[device] = np.inf
        first, end = times_s.searchsorted(from_s), times_s.searchsorted(to_s, side="right")
        devices, prompt = runs(first, np.maximum(first, end))
        times_s = times_s[prompt]
        is_silent = ~np.isin(devices + 1j * times_s, device + 1j * clock_s)
        return devices[is_silent], times_s[is_silent]

    def _times_s(self, spoke_s: Floats, until_s: float) -> Floats:
        times_s = []
        for at_s in np.sort(spoke_s).tolist():
            if self._next_s < at_s:
                times_s.append(self._take_next())
            self._next_s = max(at_s, self._last_s + _LEAST_PROMPT_GAP_S)
        if self._next_s <= until_s:
            times_s.append(self._take_next())
        return np.array(times_s)

    def _take_next(self) -> float:
        self._last_s, self._next_s = self._next_s, np.inf
        return self._last_s
