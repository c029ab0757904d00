"""The states of all of one rule's alerts. One that is quiet has none, and costs nothing."""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

import numpy as np

from streamuncertain.alerts import lifecycle
from streamuncertain.alerts.lifecycle import STATE, AlertState, Change, Evidence, Timing
from streamuncertain.alerts.schedule import Schedule
from streamuncertain.core.arrays import Bools, Floats, Ints
from streamuncertain.pipeline.batch import Records, Table

_FIRST_ALLOWANCE = 8
_QUIET = AlertState()


class Progress(NamedTuple):
    """What some steps brought about."""

    changes: list[Change]
    """Each has a subject as its `alert`, and a step as its `row`."""
    resting: dict[int, int]
    """The step on which each running timer now rests, by subject."""
    is_firing: Bools
    """After each step."""


class Watch:
    """Alerts are told apart by a number, their subject: `device * width + place`."""

    def __init__(self, timing: Timing, during: Schedule | None = None, width: int = 1) -> None:
        self._timing, self._during, self._offset_s = timing, during, 0.0
        self._width, self._of_device = width, dict[int, set[int]]()
        self.states: dict[int, AlertState] = {}
        self._timed: set[int] = set()
        self._next_due_s = np.inf
        self._touched: set[int] = set()
        self._has_turned = False

    def advance(
        self,
        subject: Ints,
        records: Records,
        evidence: Evidence,
        test: Callable[[Ints], None],
        offset_s: float = 0.0,
        row: Ints | None = None,
    ) -> Progress:
        """Take a step for each `subject`, through that `row` of the records or else the next.

        `test` fills in `evidence.raises` for some rows. Only rows met while not firing need it,
        and which those are depends on its results. So walk through the batch, test a few rows
        that the walk wanted, and walk again.
        """
        self._follow_clock(offset_s)
        stirred = set(subject[~evidence.is_safe()].tolist())
        if len(self.states) < len(subject):
            stirred.update(self.states)
        else:
            stirred.update(self.states.keys() & subject.tolist())
        if not stirred or not len(rows := np.flatnonzero(np.isin(subject, list(stirred)))):
            return Progress([], {}, np.zeros(len(subject), np.bool_))
        records = records if row is None else records[row]
        subjects, alert = np.unique(subject[rows], return_inverse=True)
        before, allowance = self._table(subjects.tolist()), _FIRST_ALLOWANCE
        timing = self._timing_of(before, records.time_s[rows], offset_s)
        while True:
            after, changes, wanted, is_firing = lifecycle.advance(
                before, timing, alert, rows, records, offset_s, evidence, allowance
            )
            if not len(wanted):
                break
            test(wanted)
            allowance *= 4
        latest = np.empty(len(subjects), np.int64)
        latest[alert] = rows
        is_timed = after["due_s"] < np.inf
        resting = dict(zip(subjects[is_timed].tolist(), latest[is_timed].tolist(), strict=True))
        return Progress(self._keep(subjects.tolist(), after, changes), resting, is_firing)

    def expire(self, until_s: float, offset_s: float = 0.0) -> list[Change]:
        """End the timers that run out before `until_s`, with no record."""
        self._follow_clock(offset_s)
        if until_s <= self._next_due_s:
            return []
        subjects = sorted(each for each in self._timed if self.states[each].due_s < until_s)
        states = self._table(subjects)
        timing = self._timing_of(states, [until_s + offset_s], offset_s)
        changes = lifecycle.expire(states, timing, until_s, offset_s)
        changes = self._keep(subjects, states, changes)
        self._next_due_s = min((self.states[each].due_s for each in self._timed), default=np.inf)
        return changes

    def concerns(self, devices: set[int]) -> bool:
        """Whether any of these devices has an alert that is not quiet."""
        return not self._of_device.keys().isdisjoint(devices)

    def subjects_of(self, devices: Collection[int]) -> list[int]:
        return [
            each for device in self._of_device.keys() & devices for each in self._of_device[device]
        ]

    def is_timed(self, subject: int) -> bool:
        return subject in self._timed

    def put(self, subject: int, state: AlertState = _QUIET) -> None:
        before = self.states.pop(subject, _QUIET)
        if state.phase or state.doubt or state.elapsed_s < state.wary_until_s:
            self.states[subject] = state
            self._of_device.setdefault(subject // self._width, set()).add(subject)
        elif before is _QUIET:
            return
        else:
            (own := self._of_device[subject // self._width]).remove(subject)
            if not own:
                del self._of_device[subject // self._width]
        (self._timed.add if state.due_s < np.inf else self._timed.discard)(subject)
        self._next_due_s = min(self._next_due_s, state.due_s)
        self._touched.add(subject)
        self._has_turned |= (before.phase, before.finding) != (state.phase, state.finding)

    def take_touched(self) -> tuple[set[int], bool]:
        """The subjects changed since the last call, and whether by more than passing time."""
        touched = self._touched, self._has_turned
        self._touched, self._has_turned = set(), False
        return touched

    def _timing_of(self, states: Table, times_s: Floats | list[float], offset_s: float) -> Timing:
        """With the hours around these times, and those of the states."""
        if not self._during:
            return self._timing
        latest_s = states["wall_time_s"][states["fresh_until_s"] > -np.inf] + offset_s
        hours = self._during.edges(np.concatenate([latest_s, times_s]), self._timing.for_s)
        return self._timing._replace(hours=hours)

    def _follow_clock(self, offset_s: float) -> None:
        """Timers stand still while the computer sleeps, but the hours go on."""
        if self._during and offset_s != self._offset_s:
            self._offset_s, states = offset_s, self._table(subjects := list(self.states))
            lifecycle.retime(states, self._timing_of(states, [], offset_s), offset_s)
            self._keep(subjects, states, [])

    def _table(self, subjects: Iterable[int]) -> Table:
        return np.array([self.states.get(each, _QUIET) for each in subjects], STATE)

    def _keep(self, subjects: list[int], states: Table, changes: list[Change]) -> list[Change]:
        for subject, state in zip(subjects, states.tolist(), strict=True):
            self.put(subject, AlertState._make(state))
        return [Change(transition, subjects[alert], *rest) for transition, alert, *rest in changes]
