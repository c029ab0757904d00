"""Tells the silence of all of a source's devices, as when its broker dies, as one silence.

It goes by the records alone, so a dead gateway behind a sound broker is one silence too, and a
replay tells what the live run told.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from streamuncertain.pipeline.batch import Records
from streamuncertain.pipeline.cadence import UNLEARNT_STALE_S
from streamuncertain.pipeline.silence import Silence

_OVERDUE, _OVERDUE_AMONG_MANY = 0.5, 0.1
"""Shares of the silence that a device is allowed. Less will do once others have gone stale."""
_MANY = 2
_INTERVALS_TO_RETURN, _LEAST_TO_RETURN_S = 3, 120.0


class Heard(NamedTuple):
    """A device's latest sign of life."""

    device: str
    clock_s: float
    fresh_until_s: float


class Outages:
    """An outage begins when a device goes stale, and the last other one to speak is overdue too.

    Devices that go stale in it are held back. Once it ends each has a while to speak, and is
    then told as silent in its own name.
    """

    def __init__(self, source: str) -> None:
        self._source = source
        self._latest: list[Heard] = []
        """The last two devices to speak, with the very last at the end."""
        self._told = 0
        """How many devices have been told as silent since then."""
        self._ended_s = -math.inf
        """When the latest outage ended; inf while it lasts."""
        self._held: dict[str, Silence] = {}
        self._next_due_s = -math.inf

    @property
    def is_on(self) -> bool:
        return self._ended_s == math.inf

    def holds(self, device: str) -> bool:
        return device in self._held

    def saved(self, device: str | None) -> dict[str, Any]:
        """What to keep with a device's state or, for None, with the source's own."""
        if device is None:
            return {"outage": [self._ended_s, self._told]}
        return {"held": list(self._held[device])} if device in self._held else {}

    def restore(self, saved: Mapping[str, Any]) -> None:
        self._ended_s, self._told = saved.get("outage", (self._ended_s, self._told))
        if held := saved.get("held"):
            self._held[held[0]] = Silence(*held)

    def begin(self, latest: Sequence[Heard], restart_s: float | None) -> None:
        """After a restart, the devices that are held get their time to speak afresh."""
        self._latest = list(latest)
        if restart_s is not None and self._held:
            self._ended_s = max(self._ended_s, restart_s)

    def forget(self, device: str) -> None:
        self._held.pop(device, None)
        self._latest = [each for each in self._latest if each.device != device]

    def tell(
        self, silences: Sequence[Silence], heard: Records | None, until_s: float, offset_s: float
    ) -> Iterator[Silence]:
        """What to tell, given the devices' own silences and their signs of life up to `until_s`."""
        start = 0
        for silence in sorted(silences, key=_in_time_order):
            if heard:
                end = int(heard.clock_s.searchsorted(silence.clock_s, side="right"))
                yield from self._hear(heard, start, end, offset_s)
                start = end
            yield from self._release(silence.clock_s)
            if not silence.has_ended:
                yield from self._begin(silence)
            elif not self._held.pop(silence.device, None):
                yield silence
        if heard:
            yield from self._hear(heard, start, len(heard), offset_s)
        yield from self._release(until_s)

    def _begin(self, silence: Silence) -> Iterator[Silence]:
        if silence.kind == "clock":
            yield silence
            return
        if not self.is_on and self._is_shared(silence):
            self._ended_s, lasted_s = math.inf, silence.clock_s - self._latest[-1].clock_s
            yield silence._replace(device=self._source, lasted_s=lasted_s, kind="source")
        due_s = self._due_s(silence)
        if silence.clock_s - silence.lasted_s < self._ended_s and silence.clock_s < due_s:
            self._held[silence.device] = silence
            self._next_due_s = min(self._next_due_s, due_s)
        else:
            self._told += 1
            yield silence

    def _is_shared(self, silence: Silence) -> bool:
        others = [each for each in self._latest if each.device != silence.device]
        if not others or (other := others[-1]).fresh_until_s < self._latest[-1].clock_s:
            return False  # It was the only one still speaking.
        share = _OVERDUE_AMONG_MANY if self._told >= _MANY else _OVERDUE
        return silence.clock_s > other.clock_s + share * (other.fresh_until_s - other.clock_s)

    def _hear(self, heard: Records, start: int, end: int, offset_s: float) -> Iterator[Silence]:
        if start == end:
            return
        if self.is_on:
            self._ended_s, self._next_due_s = float(heard.clock_s[start]), -math.inf
            lasted_s = self._ended_s - self._latest[-1].clock_s if self._latest else 0.0
            yield Silence(self._source, True, self._ended_s, self._ended_s + offset_s, lasted_s)
        rows, self._told = [end - 1], 0
        if end - start > 1:
            others = np.flatnonzero(heard.device[start:end] != heard.device[end - 1])
            rows = [*(start + others[-1:]), end - 1]
        for row in rows:
            name = heard.devices[heard.device[row]]
            before = [each for each in self._latest if each.device != name][-1:]
            times_s = heard.clock_s.item(row), heard.fresh_until_s.item(row)
            self._latest = [*before, Heard(name, *times_s)]

    def _release(self, until_s: float) -> Iterator[Silence]:
        if until_s <= self._next_due_s:
            return
        self._next_due_s = math.inf
        for silence in list(self._held.values()):
            if (due_s := self._due_s(silence)) < until_s:
                del self._held[silence.device]
                more_s = due_s - silence.clock_s
                time_s, lasted_s = silence.time_s + more_s, silence.lasted_s + more_s
                yield silence._replace(clock_s=due_s, time_s=time_s, lasted_s=lasted_s)
            else:
                self._next_due_s = min(self._next_due_s, due_s)

    def _due_s(self, silence: Silence) -> float:
        """When a device that the outage silenced has had its chance to speak."""
        usual_s = _INTERVALS_TO_RETURN * silence.usual_s or UNLEARNT_STALE_S
        return self._ended_s + min(max(usual_s, _LEAST_TO_RETURN_S), silence.lasted_s)


def _in_time_order(silence: Silence) -> tuple[float, bool, str]:
    """Those that end together keep the order of their records."""
    return silence.clock_s, not silence.has_ended, "" if silence.has_ended else silence.device
