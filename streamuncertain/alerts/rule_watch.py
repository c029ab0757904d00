"""Tests one family of rules on each frame, and raises their alerts and their `.unknown`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from streamuncertain.alerts.announcer import Announcer, Seen
from streamuncertain.alerts.event import AlertKey, AlertKind, Event, Stamped
from streamuncertain.alerts.evidence import SequentialTests
from streamuncertain.alerts.family import Family
from streamuncertain.alerts.lifecycle import (
    NO,
    UNDECIDED,
    YES,
    AlertState,
    Change,
    Doubt,
    Evidence,
    Finding,
    Phase,
    Timing,
    Transition,
)
from streamuncertain.alerts.rows import Assessment, Pairs, Rows
from streamuncertain.alerts.saved import Saved
from streamuncertain.alerts.watch import Watch
from streamuncertain.core.arrays import Bools, Floats, Ints, runs
from streamuncertain.pipeline.values import AWAITED
from streamuncertain.rules.terms import Term

RESUME_S = 5.0
"""After a restart no timer ends for this long, so that messages held for us come first."""
_MOST_TESTED, _MOST_WALKED = 16_000, 200_000
"""Pairs at a time. A batch with more is taken in parts, so that memory stays small."""
_FEW_ROWS = 16

Heard = tuple[list[Stamped], Floats]
"""The events, and the estimated probability of each pair that was tested."""
Supervised = Callable[[Callable[[Term], Heard]], Heard | None]
"""Does some work with the family's condition, and gives None if that failed."""


class _Walk(NamedTuple):
    """The steps that some alerts take: one at each of their device's rows, near or far."""

    subject: Ints
    row: Ints
    tested: Ints
    """The step of each near pair."""


class RuleWatch:
    """The alerts of one family of rules, for all of its devices and places."""

    def __init__(self, family: Family, is_worded: bool = True) -> None:
        alert = family.rule.settings
        self.family = family
        self.devices: Sequence[str] = ()
        doubts_s = alert.unknown_after_s, alert.unsure_after_s
        timing = Timing(alert.for_s, alert.keep_firing_for, *doubts_s)
        # Rules about being at a place come in thousands, and keep no state for one that was left.
        if not family.zone and alert.clear_probability is None and alert.keep_firing_for == 0:
            timing = timing._replace(holds_relapses=True)
        self.watch = Watch(timing, alert.during, family.width)
        self._announcer = Announcer(family, is_worded)
        self._standing: dict[int, tuple[Seen, int]] = {}
        """The record on which each running timer rests, for its message."""

    def restore(self, subject: int, saved: Mapping[str, Any], start_s: float) -> None:
        state = AlertState(**{name: saved[name] for name in AlertState._fields if name in saved})
        if state.phase == Phase.CLEARING and state.fresh_until_s < start_s + RESUME_S:
            state = state._replace(phase=Phase.FIRING, finding=Finding.NOTHING)
        if state.due_s < start_s + RESUME_S:
            will_end = state.phase == Phase.FIRING or start_s + RESUME_S <= state.fresh_until_s
            state = state._replace(due_s=start_s + RESUME_S if will_end else np.inf)
        self.watch.put(subject, state)

    def grounds(self) -> dict[AlertKey, tuple[Seen, int]]:
        return {self.key(subject): each for subject, each in self._standing.items()}

    def rest_on(self, grounds: Mapping[AlertKey, tuple[Seen, int]]) -> None:
        keys = {subject: self.key(subject) for subject in self.watch.states}
        self._standing = {subject: grounds[key] for subject, key in keys.items() if key in grounds}

    def hear(
        self, rows: Rows, near: Pairs | None, offset_s: float, supervised: Supervised
    ) -> Heard:
        """The condition is false at all but the `near` pairs. None stands for all rows of a rule
        with one place. A rule that cannot be evaluated, for a fault in its code, cannot tell."""
        self.devices, count = rows.records.devices, len(rows.records)

        def take(walk: _Walk, pairs: Pairs | None, span: range) -> Heard:
            work = partial(self._take, rows, walk, pairs, span, offset_s)
            return supervised(work) or work(None)

        if near is None:
            every = np.arange(count)
            return take(_Walk(rows.records.device, every, every), None, range(count))
        events, estimates, spans = list[Stamped](), np.zeros(len(near.row)), [range(count)]
        while spans:
            span = spans.pop()
            pairs = near.only(within := (span.start <= near.row) & (near.row < span.stop))
            if walk := self._walk(rows, pairs, span):
                found, estimates[within] = take(walk, pairs, span)
                events += found
            else:
                spans += span[len(span) // 2 :], span[: len(span) // 2]
        return events, estimates

    def expire(self, until_s: float, offset_s: float = 0.0) -> list[Stamped]:
        if not (changes := self.watch.expire(until_s, offset_s)):
            return []
        events = self._events(changes, None)
        for change in changes:
            if not self.watch.is_timed(change.alert):
                self._standing.pop(change.alert, None)
        return events

    def firing(self) -> list[int]:
        return [each for each, state in self.watch.states.items() if state.phase >= Phase.FIRING]

    def fire_again(
        self, subjects: Sequence[int], rows: Rows, assessment: Assessment, clock_s: float
    ) -> list[Stamped]:
        """Things have got worse by this record, so an acknowledgement no longer holds."""
        records = rows.records
        row = min(int(records.clock_s.searchsorted(clock_s)), len(records) - 1)
        times_s = float(records.elapsed_s[row]), float(records.time_s[row]), clock_s
        changes = [Change(Transition.FIRED, each, row, False, *times_s) for each in subjects]
        return self._events(changes, Seen(rows, np.arange(len(records)), assessment.probability))

    def end(self, time_s: float, why: str, is_ended: Callable[[AlertKey], bool]) -> Iterator[Event]:
        """Make some of its alerts quiet, and resolve any of those that were firing."""
        for subject in sorted(self.watch.states):
            if is_ended(key := self.key(subject)):
                state = self._saved_state(subject, self.watch.states[subject])
                self.watch.put(subject)
                self._standing.pop(subject, None)
                yield from endings(key, state, time_s, why)

    def key(self, subject: int) -> AlertKey:
        device, place = divmod(subject, self.family.width)
        return self.family.key(self.devices[device], place)

    def saved(self, subject: int) -> Saved:
        key, state = self.key(subject), self.watch.states.get(subject)
        kept = None if state is None else self._saved_state(subject, state)
        fingerprint = self.family.rule_at(subject % self.family.width).fingerprint
        return Saved("alert", key.rule, key.device, fingerprint, kept, key.zone)

    def _saved_state(self, subject: int, state: AlertState) -> dict[str, Any]:
        rule = self.family.rule_at(subject % self.family.width)
        return state._asdict() | {"severity": rule.settings.severity}

    def _walk(self, rows: Rows, near: Pairs, span: range) -> _Walk | None:
        """For the alerts that are near in this span or are not quiet; None if it is too long."""
        device, width = rows.records.device, self.family.width
        held = np.array(self.watch.subjects_of(rows.devices), np.int64)
        stirred = device[near.row] * width + near.place
        subjects = np.sort(np.append(stirred, held[held % width < self.family.size]))
        subjects = subjects[np.diff(subjects, prepend=-1) > 0]
        order = np.argsort(device[span.start : span.stop], kind="stable") + span.start
        first, end = (device[order].searchsorted(subjects // width + side) for side in (0, 1))
        if len(span) > 1 and (len(stirred) > _MOST_TESTED or (end - first).sum() > _MOST_WALKED):
            return None
        alert, at = runs(first, end)
        subject, row = subjects[alert], order[at]
        tested = (subject * span.stop + row).searchsorted(stirred * span.stop + near.row)
        return _Walk(subject, row, tested)

    def _take(
        self,
        rows: Rows,
        walk: _Walk,
        near: Pairs | None,
        span: range,
        offset_s: float,
        condition: Term | None,
    ) -> Heard:
        rule, truth = self.family.rule, np.nan
        if condition and len(walk.tested):
            inputs = self.family.inputs(rows.inputs, *near) if near else rows.inputs
            truth = condition.evaluate(inputs)
        tests = SequentialTests(truth, len(walk.tested), rule.settings)
        if near:
            tests.spread(walk.tested, len(walk.row))
        evidence = own = tests.evidence
        if rule.receivers and (is_first := rows.first_fixes(rule.receivers)).any():
            evidence.raises[is_first[walk.row] & (evidence.raises != NO)] = UNDECIDED
        if evidence.missing.any():
            is_excused = rows.have_status(rule.readings, AWAITED) | rows.is_unheard
            evidence = own = evidence._replace(excused=evidence.missing & is_excused[walk.row])
        if self.family.each:
            own = evidence._replace(likely=np.full(len(walk.row), NO), excused=evidence.missing)
        seen = Seen(rows, walk.row, tests.probability)
        events, is_firing = self._advance(walk.subject, seen, own, tests.test, offset_s)
        if self.family.each:
            events += self._doubt_devices(seen, evidence, is_firing, span, offset_s)
        return events, tests.probability[walk.tested]

    def _doubt_devices(
        self, seen: Seen, evidence: Evidence, is_firing: Bools, span: range, offset_s: float
    ) -> list[Stamped]:
        """A device is in doubt while any of its places is, so a vague fix raises one `.unknown`."""
        count, row = len(span), seen.row - span.start
        missing, unexcused = np.zeros((2, count), np.bool_)
        missing[row[evidence.missing]] = unexcused[row[evidence.missing & ~evidence.excused]] = True
        likely, probability = np.full(count, NO), np.where(missing, np.nan, 0.0)
        is_open = (evidence.likely != NO) & ~is_firing & (evidence.raises != YES) & ~missing[row]
        np.maximum.at(likely, row[is_open], evidence.likely[is_open])
        np.maximum.at(probability, row[is_open], seen.probability[is_open])
        raises, clears = np.full(count, NO), np.full(count, YES)
        whole = Evidence(raises, clears, likely, missing, missing & ~unexcused, clears)
        seen = Seen(seen.rows, np.arange(span.start, span.stop), probability)
        subject = seen.rows.records.device[seen.row] * self.family.width + self.family.size
        return self._advance(subject, seen, whole, lambda _: None, offset_s)[0]

    def _advance(
        self,
        subject: Ints,
        seen: Seen,
        evidence: Evidence,
        test: Callable[[Ints], None],
        offset_s: float,
    ) -> tuple[list[Stamped], Bools]:
        progress = self.watch.advance(
            subject, seen.rows.records, evidence, test, offset_s, seen.row
        )
        events = self._events(progress.changes, seen)
        for each in progress.subjects if self._standing else ():
            self._standing.pop(each, None)
        steps: Iterable[int] = progress.resting.values()
        if progress.resting and len(seen.rows.records) > _FEW_ROWS:
            # A timer may run for hours, and must not keep a whole batch in memory meanwhile.
            seen, steps = seen.only(np.fromiter(steps, np.int64)), range(len(progress.resting))
        self._standing |= {
            each: (seen, step) for each, step in zip(progress.resting, steps, strict=True)
        }
        return events, progress.is_firing

    def _events(self, changes: Sequence[Change], latest: Seen | None) -> list[Stamped]:
        grounds = [
            (latest, change.row) if change.row >= 0 else self._standing.get(change.alert, (None, 0))
            for change in changes
        ]
        return self._announcer.events(changes, grounds, self.devices)


def endings(key: AlertKey, saved: Mapping[str, Any], time_s: float, why: str) -> Iterator[Event]:
    """Resolves whatever a saved alert has firing, for a reason other than evidence."""
    is_firing, is_unknown = saved["phase"] >= Phase.FIRING, saved["doubt"] == Doubt.UNKNOWN
    for kind in [AlertKind.RULE] * is_firing + [AlertKind.UNKNOWN] * is_unknown:
        ended = key._replace(kind=kind)
        yield Event.of(ended, "resolved", time_s, saved["severity"], f"{ended.heading}: {why}")
