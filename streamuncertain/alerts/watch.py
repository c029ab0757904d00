"""The states of all of one rule's alerts. One that is quiet has none, and costs nothing."""

import heapq
from collections.abc import Callable, Collection, Iterable, Iterator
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

    subjects: list[int]
    """Those that took a step, other than from quiet to quiet."""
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
        self._timers: list[tuple[float, int]] = []
        """A heap of when to look at each timed subject. Its timer may since have been put off."""
        self._look_at_s: dict[int, float] = {}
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

        `test` fills in what is UNTESTED for some rows. Only rows that could fire or resolve an
        alert need it, and which those are depends on its results. So walk through the batch, test
        a few rows that the walk wanted, and walk again.
        """
        self._follow_clock(offset_s)
        stirred = set(subject[~evidence.is_safe()].tolist())
        if len(self.states) < len(subject):
            stirred.update(self.states)
        else:
            stirred.update(self.states.keys() & subject.tolist())
        if not stirred or not len(rows := _rows_of(stirred, subject)):
            return Progress([], [], {}, np.zeros(len(subject), np.bool_))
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
            allowance *= 2
        latest = np.empty(len(subjects), np.int64)
        latest[alert] = rows
        is_timed = after["due_s"] < np.inf
        resting = dict(zip(subjects[is_timed].tolist(), latest[is_timed].tolist(), strict=True))
        moved = subjects.tolist()
        return Progress(moved, self._keep(moved, after, changes), resting, is_firing)

    def expire(self, until_s: float, offset_s: float = 0.0) -> list[Change]:
        """End the timers that run out before `until_s`, with no record."""
        self._follow_clock(offset_s)
        if not (subjects := sorted(self._take_due(until_s))):
            return []
        states = self._table(subjects)
        timing = self._timing_of(states, [until_s + offset_s], offset_s)
        changes = lifecycle.expire(states, timing, until_s, offset_s)
        return self._keep(subjects, states, changes)

    def concerns(self, devices: set[int]) -> bool:
        """Whether any of these devices has an alert that is not quiet."""
        return not self._of_device.keys().isdisjoint(devices)

    def subjects_of(self, devices: Collection[int]) -> list[int]:
        return [
            each for device in self._of_device.keys() & devices for each in self._of_device[device]
        ]

    def is_timed(self, subject: int) -> bool:
        return self.states.get(subject, _QUIET).due_s < np.inf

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
        if state.due_s < self._look_at_s.get(subject, np.inf):
            self._look_at(state.due_s, subject)
        self._touched.add(subject)
        self._has_turned |= (before.phase, before.finding) != (state.phase, state.finding)

    def take_touched(self) -> tuple[set[int], bool]:
        """The subjects changed since the last call, and whether by more than passing time."""
        touched = self._touched, self._has_turned
        self._touched, self._has_turned = set(), False
        return touched

    def _look_at(self, time_s: float, subject: int) -> None:
        self._look_at_s[subject] = time_s
        heapq.heappush(self._timers, (time_s, subject))

    def _take_due(self, until_s: float) -> Iterator[int]:
        while self._timers and self._timers[0][0] < until_s:
            time_s, subject = heapq.heappop(self._timers)
            if self._look_at_s.get(subject) != time_s:
                continue
            del self._look_at_s[subject]
            if (due_s := self.states.get(subject, _QUIET).due_s) < until_s:
                yield subject
            elif due_s < np.inf:
                self._look_at(due_s, subject)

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
        return [Change(each.transition, subjects[each.alert], *each[2:]) for each in changes]


def _rows_of(wanted: Collection[int], subject: Ints) -> Ints:
    """`np.isin` would sort the many steps along with the few that are wanted."""
    ordered = np.sort(np.fromiter(wanted, np.int64, len(wanted)))
    return np.flatnonzero(ordered.take(ordered.searchsorted(subject), mode="clip") == subject)
