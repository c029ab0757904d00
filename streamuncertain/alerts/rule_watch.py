"""Tests one rule on each frame, and raises the alert and its `.unknown`."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from streamuncertain.alerts.event import Memory
from streamuncertain.alerts.evidence import Trial
from streamuncertain.alerts.lifecycle import FIRED, LOST, REGAINED, Change, Timing
from streamuncertain.alerts.messages import percentage
from streamuncertain.alerts.rule import Rule
from streamuncertain.alerts.watch import Roster, Stamped, Watch
from streamuncertain.core.arrays import Floats
from streamuncertain.pipeline.batch import Batch, Records
from streamuncertain.pipeline.join import Join, Stream
from streamuncertain.rules.terms import Batches
from streamuncertain.times import spoken_duration

log = logging.getLogger("streamuncertain")


@dataclass(frozen=True)
class Finding:
    """What one rule saw in one frame. `probability` is the SPRT's estimate; NaN where unknown."""

    records: Records
    inputs: Batches
    probability: Floats


class RuleWatch:
    def __init__(
        self, rule: Rule, streams: Mapping[str, Stream], roster: Roster, memories: Iterable[Memory]
    ) -> None:
        alert = rule.settings
        timing = Timing(alert.for_s, alert.keep_firing_for, alert.unknown_after_s)
        self._rule = rule
        self._join = Join({name: streams[name] for name in rule.condition.streams})
        self._watch = Watch(rule.name, rule.fingerprint, alert.severity, timing, roster, memories)

    def hear(self, batches: Mapping[str, Batch]) -> tuple[list[Stamped], Finding] | None:
        if not (aligned := self._join.align(batches)):
            return None
        records, inputs = aligned
        truth = self._rule.condition.term.evaluate(inputs)
        trial = Trial(truth, len(records), self._rule.settings)
        changes = self._watch.advance(records, trial.evidence, trial.test_raising)
        finding = Finding(records, inputs, trial.probability)
        try:
            return self._events(changes, finding) if changes else [], finding
        except Exception:  # The state has changed, so the events must go out, in any words.
            log.exception("%s: its message could not be written.", self._rule.name)
            names = [self._name(change) for change in changes]
            return list(map(self._watch.event, names, changes, names)), finding

    def _events(self, changes: Sequence[Change], finding: Finding) -> list[Stamped]:
        inputs, chances = finding.inputs, finding.probability
        rows = np.array([max(change.row, 0) for change in changes])
        seen = {name: batch[rows] for name, batch in inputs.items()}
        measured = self._rule.wording.measured(seen)
        return [
            self._silence(change)
            if change.row < 0
            else self._event(change, seen, place, measured[place], chances[change.row])
            for place, change in enumerate(changes)
        ]

    def expire(self, until_s: float) -> list[Stamped]:
        return [self._silence(change) for change in self._watch.expire(until_s)]

    def memories(self) -> list[Memory]:
        return [self._watch.memory(device) for device in self._watch.unsaved()]

    def _name(self, change: Change) -> str:
        return self._rule.name + ".unknown" * (change.what in (LOST, REGAINED))

    def _silence(self, change: Change) -> Stamped:
        name, sources = self._name(change), " or ".join(sorted(self._join.stream.pace))
        return self._watch.event(name, change, f"{name}: cannot tell, with no data from {sources}")

    def _event(
        self, change: Change, seen: Batches, place: int, measured: str, chance: float
    ) -> Stamped:
        rule, wording, name = self._rule, self._rule.wording, self._name(change)
        if np.isnan(chance):
            lasted = spoken_duration(rule.settings.unknown_after_s)
            cause = f"the data has been missing or too poor to tell for {lasted}: {measured}"
            if unplaced := [zone for zone in rule.unplaced_zones if zone not in _marks(seen)]:
                cause = f"the zone {unplaced[0]} has no place yet; give it one with `mark`"
            return self._watch.event(name, change, f"{name}: {cause}")

        message = f"{name}: {wording.verdict(measured, chance)}"
        if change.what == FIRED:
            device = self._watch.devices[change.device]
            message = wording.firing(seen, place, measured, device, chance)
        elif change.what == LOST:
            needed = percentage(rule.settings.probability)
            message += f": more likely than not, but too unsure to reach a steady {needed}"
        return self._watch.event(name, change, message, round(float(chance), 4))


def _marks(batches: Batches) -> Mapping[str, object]:
    return next(iter(batches.values())).marks
