"""Tests one rule on each frame, and raises its alerts and their `.unknown`."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from streamuncertain.alerts.event import AlertKey, AlertKind, Event, Stamped, State
from streamuncertain.alerts.evidence import SequentialTests
from streamuncertain.alerts.lifecycle import (
    AlertState,
    Change,
    Doubt,
    Finding,
    Phase,
    Timing,
    Transition,
)
from streamuncertain.alerts.messages import percentage
from streamuncertain.alerts.rule import Rule
from streamuncertain.alerts.saved import Saved
from streamuncertain.alerts.watch import Watch
from streamuncertain.core import Uncertain
from streamuncertain.core.arrays import Bools, Floats
from streamuncertain.pipeline.batch import Records
from streamuncertain.pipeline.values import AWAITED, STUCK
from streamuncertain.rules.terms import Batches
from streamuncertain.times import spoken_duration

RESUME_S = 5.0
"""After a restart no timer ends for this long, so that messages held for us come first."""

log = logging.getLogger("streamuncertain")


@dataclass(frozen=True)
class Assessment:
    """What one rule saw in one frame. `probability` is the SPRT's estimate; NaN where unknown."""

    records: Records
    inputs: Batches
    probability: Floats
    truth: Uncertain | float
    """The condition that was tested."""


class RuleWatch:
    """One rule's alerts, for all of its devices."""

    def __init__(self, rule: Rule, devices: Sequence[str] = ()) -> None:
        alert = rule.settings
        self.rule, self.devices = rule, devices
        doubts_s = alert.unknown_after_s, alert.unsure_after_s
        self.watch = Watch(Timing(alert.for_s, alert.keep_firing_for, *doubts_s), alert.during)
        self._standing: dict[int, tuple[Assessment, int]] = {}
        """The record on which each running timer rests, for its message."""

    def restore(self, subject: int, saved: Mapping[str, Any], start_s: float) -> None:
        state = AlertState(**{name: saved[name] for name in AlertState._fields if name in saved})
        if state.phase == Phase.CLEARING:  # Nobody saw whether the good readings went on.
            state = state._replace(phase=Phase.FIRING, finding=Finding.NOTHING)
        if state.due_s < start_s + RESUME_S:
            will_end = state.phase == Phase.FIRING or start_s + RESUME_S <= state.fresh_until_s
            state = state._replace(due_s=start_s + RESUME_S if will_end else np.inf)
        self.watch.put(subject, state)

    def hear(
        self,
        truth: Uncertain | float,
        records: Records,
        inputs: Batches,
        is_unheard: Bools | None = None,
        offset_s: float = 0.0,
    ) -> tuple[list[Stamped], Assessment]:
        """`truth` is the condition's value. `is_unheard` marks rows with a source out of touch."""
        self.devices = records.devices
        tests = SequentialTests(truth, len(records), self.rule.settings)
        evidence = tests.evidence
        if evidence.missing.any():
            excused = self._has_status(inputs, AWAITED) | (
                False if is_unheard is None else is_unheard
            )
            evidence = evidence._replace(excused=evidence.missing & excused)
        changes, resting = self.watch.advance(
            records.device, records, evidence, tests.test_raising, offset_s
        )
        assessment = Assessment(records, inputs, tests.probability, truth)
        events = self._events(changes, assessment)
        if self._standing:
            for subject in self._standing.keys() & records.device.tolist():
                del self._standing[subject]
        self._standing |= {subject: (assessment, row) for subject, row in resting.items()}
        return events, assessment

    def expire(self, until_s: float, offset_s: float = 0.0) -> list[Stamped]:
        changes = self.watch.expire(until_s, offset_s)
        events = self._events(changes, None)
        for change in changes:
            if not self.watch.is_timed(change.alert):
                self._standing.pop(change.alert, None)
        return events

    def firing(self) -> list[int]:
        return [each for each, state in self.watch.states.items() if state.phase >= Phase.FIRING]

    def fire_again(
        self, subjects: Sequence[int], seen: Assessment, clock_s: float
    ) -> list[Stamped]:
        """Things have got worse by this record, so an acknowledgement no longer holds."""
        records = seen.records
        row = min(int(records.clock_s.searchsorted(clock_s)), len(records) - 1)
        times_s = float(records.elapsed_s[row]), float(records.time_s[row]), clock_s
        changes = [Change(Transition.FIRED, each, row, False, *times_s) for each in subjects]
        return self._events(changes, seen)

    def end(self, time_s: float, why: str, device: str | None = None) -> Iterator[Event]:
        """Make its alerts quiet, or those of one device, and resolve any that were firing."""
        for subject, state in list(self.watch.states.items()):
            if device in (None, (key := self.key(subject)).device):
                self.watch.put(subject)
                self._standing.pop(subject, None)
                yield from endings(key, self._saved_state(state), time_s, why)

    def key(self, subject: int, kind: AlertKind = AlertKind.RULE) -> AlertKey:
        return AlertKey(self.rule.name, kind, self.devices[subject])

    def saved(self, subject: int) -> Saved:
        key, state = self.key(subject), self.watch.states.get(subject)
        kept = None if state is None else self._saved_state(state)
        return Saved("alert", key.rule, key.device, self.rule.fingerprint, kept, key.zone)

    def _saved_state(self, state: AlertState) -> dict[str, Any]:
        return state._asdict() | {"severity": self.rule.settings.severity}

    def _has_status(self, inputs: Batches, status: int) -> Bools:
        """The rows at which some reading that the rule rests on has this status."""
        found = np.zeros(len(next(iter(inputs.values()))), np.bool_)
        for source, variable in self.rule.readings:
            if source in inputs and (measurement := inputs[source].measurements.get(variable)):
                found |= measurement.status == status
        return found

    def _events(self, changes: Sequence[Change], latest: Assessment | None) -> list[Stamped]:
        """Measurements are put in words together, for all changes that rest on one batch."""
        events = list[Stamped]()
        grounds = [
            (latest, change.row) if change.row >= 0 else self._standing.get(change.alert, (None, 0))
            for change in changes
        ]
        for _, group in groupby(range(len(changes)), lambda place: id(grounds[place][0])):
            places = list(group)
            assessment, rows = grounds[places[0]][0], [grounds[place][1] for place in places]
            own = [changes[place] for place in places]
            texts = self._messages(own, assessment, rows)
            events += map(self._stamped, own, texts, [assessment] * len(own), rows)
        return events

    def _messages(
        self, changes: Sequence[Change], assessment: Assessment | None, rows: Sequence[int]
    ) -> list[str]:
        names = [self._key_of(change).name for change in changes]
        if assessment is None:
            return [f"{name}: by the last reading before the restart" for name in names]
        try:
            seen = {name: batch[np.array(rows)] for name, batch in assessment.inputs.items()}
            measured, chances = self.rule.wording.measured(seen), assessment.probability[rows]
            return [
                self._message(change, seen, place, measured[place], chances[place])
                for place, change in enumerate(changes)
            ]
        except Exception:  # The state has changed, so the events must go out, in any words.
            log.exception("%s: its message could not be written.", self.rule.name)
            return names

    def _message(
        self, change: Change, seen: Batches, place: int, measured: str, chance: float
    ) -> str:
        rule, wording, key = self.rule, self.rule.wording, self._key_of(change)
        if np.isnan(chance):
            lasted = spoken_duration(rule.settings.unknown_after_s)
            cause = f"the data has been missing or too poor to tell for {lasted}: {measured}"
            marks = next(iter(seen.values())).marks
            if unplaced := [zone for zone in rule.unplaced_zones if zone not in marks]:
                cause = f"the zone {unplaced[0]} has no place yet; give it one with `mark`"
            elif unset := [
                n for n, each in rule.parameters.items() if np.isnan(each.of(key.device))
            ]:
                cause = f"the config gives {key.device} no {unset[0]}"
            elif self._has_status(seen, STUCK)[place]:
                cause = "a probe that used to vary keeps repeating one value, and may be stuck"
            return f"{key.name}: {cause}"
        if change.transition == Transition.FIRED:
            return wording.firing(seen, place, measured, key.device, chance, change.time_s)
        message = f"{key.name}: {wording.verdict(measured, chance)}"
        if change.transition == Transition.BECAME_UNKNOWN:
            needed = percentage(rule.settings.probability)
            message += f": more likely than not, but too unsure to reach a steady {needed}"
        return message

    def _key_of(self, change: Change) -> AlertKey:
        is_own = change.transition not in (Transition.BECAME_UNKNOWN, Transition.BECAME_KNOWN)
        return self.key(change.alert, AlertKind.RULE if is_own else AlertKind.UNKNOWN)

    def _stamped(
        self, change: Change, message: str, assessment: Assessment | None, row: int
    ) -> Stamped:
        begins = change.transition in (Transition.FIRED, Transition.BECAME_UNKNOWN)
        state: State = "firing" if begins else "resolved"
        chance = float(assessment.probability[row]) if assessment else np.nan
        if change.transition == Transition.HOURS_ENDED:
            message = f"{self.rule.name}: its hours have ended"
        instant, rank = round(change.elapsed_s * 1000), -1
        if assessment and not change.by_clock:
            records = assessment.records
            instant = int(records.identity[row])
            rank = row - int(records.clock_s.searchsorted(change.clock_s))
        event = Event.of(
            self._key_of(change),
            state,
            round(change.time_s, 6) if change.by_clock else change.time_s,
            self.rule.settings.severity,
            message,
            instant,
            None if np.isnan(chance) else round(chance, 4),
        )
        return Stamped(change.clock_s, rank, event)


def endings(key: AlertKey, saved: Mapping[str, Any], time_s: float, why: str) -> Iterator[Event]:
    """Resolves whatever a saved alert has firing, for a reason other than evidence."""
    is_firing, is_unknown = saved["phase"] >= Phase.FIRING, saved["doubt"] == Doubt.UNKNOWN
    for kind in [AlertKind.RULE] * is_firing + [AlertKind.UNKNOWN] * is_unknown:
        ended = key._replace(kind=kind)
        yield Event.of(ended, "resolved", time_s, saved["severity"], f"{ended.name}: {why}")
