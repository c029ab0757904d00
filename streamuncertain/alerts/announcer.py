"""Turns the changes of a family's alerts into events, with what was measured."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from streamuncertain.alerts.event import AlertKey, AlertKind, Event, Stamped
from streamuncertain.alerts.family import Family, marks_of
from streamuncertain.alerts.lifecycle import LATE_RECORD_S, Change, Transition
from streamuncertain.alerts.messages import Measured, percentage
from streamuncertain.alerts.rows import Rows
from streamuncertain.alerts.rule import Rule
from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.pipeline.values import STUCK
from streamuncertain.times import spoken_duration

_BEGINNINGS = (Transition.FIRED, Transition.BECAME_UNKNOWN)
_VERDICTS = (Transition.FIRED, Transition.RESOLVED)
_DOUBTS = (Transition.BECAME_UNKNOWN, Transition.BECAME_KNOWN)
_AS_LAST_SEEN = {
    Transition.FIRED: "its condition holds",
    Transition.RESOLVED: "its condition has ceased",
    Transition.BECAME_UNKNOWN: "it cannot tell",
}

log = logging.getLogger("streamuncertain")


@dataclass(frozen=True, eq=False)
class Seen:
    """The row, and the estimated probability, at each of the steps that some alerts took."""

    rows: Rows
    row: Ints
    probability: Floats

    def only(self, steps: Ints) -> "Seen":
        return Seen(self.rows[self.row[steps]], np.arange(len(steps)), self.probability[steps])


Grounds = tuple[Seen | None, int]
"""The step that a change rests on. There is none for a reading from before a restart."""


class Announcer:
    """Measures once for all the changes that rest on one batch, and words each of them."""

    def __init__(self, family: Family, is_worded: bool) -> None:
        """Words cost far more than an event does, so those that nobody will read are spared."""
        self._family, self._is_worded = family, is_worded

    def events(
        self, changes: Sequence[Change], grounds: Sequence[Grounds], devices: Sequence[str]
    ) -> list[Stamped]:
        groups = defaultdict[Seen | None, list[int]](list)
        for number, (seen, _) in enumerate(grounds):
            groups[seen].append(number)
        events: dict[int, Stamped] = {}
        for seen, numbers in groups.items():
            own = [changes[number] for number in numbers]
            keys = [self._key(change, devices) for change in own]
            steps = np.array([grounds[number][1] for number in numbers])
            found = self._seen(own, keys, seen, steps) if seen else map(self._unseen, own, keys)
            events.update(zip(numbers, found, strict=True))
        return [events[number] for number in range(len(changes))]

    def _key(self, change: Change, devices: Sequence[str]) -> AlertKey:
        device, place = divmod(change.alert, self._family.width)
        kind = AlertKind.UNKNOWN if change.transition in _DOUBTS else AlertKind.RULE
        return self._family.key(devices[device], place, kind)

    def _rule(self, change: Change) -> Rule:
        return self._family.rule_at(change.alert % self._family.width)

    def _unseen(self, change: Change, key: AlertKey) -> Stamped:
        found = _AS_LAST_SEEN.get(Transition(change.transition), "it can tell")
        message = f"{key.heading}: {found}, by the last reading before the restart"
        message = _visit(self._rule(change), change, key) or message
        return self._stamped(change, key, message, Measured("", {}, None), math.nan, 0, -1)

    def _seen(
        self, changes: Sequence[Change], keys: Sequence[AlertKey], seen: Seen, steps: Ints
    ) -> list[Stamped]:
        records, row = seen.rows.records, seen.row[steps]
        chances = seen.probability[steps].tolist()
        measured = [Measured("", {}, None)] * len(keys)
        texts: Iterable[str] = (key.heading for key in keys)
        try:
            if self._is_worded:
                measured = self._measured(changes, seen.rows, row)
                word = partial(self._message, seen.rows)
                texts = list(map(word, row.tolist(), changes, keys, measured, chances))
        except Exception:  # The state has changed, so the events must go out, in any words.
            log.exception("%s: its message could not be written.", keys[0].rule)
        ranks = (row - records.clock_s.searchsorted(records.clock_s[row])).tolist()
        instants = records.identity[row].tolist()
        return list(map(self._stamped, changes, keys, texts, measured, chances, instants, ranks))

    def _measured(self, changes: Sequence[Change], rows: Rows, row: Ints) -> list[Measured]:
        family, wording = self._family, self._family.rule.wording
        place = np.array([change.alert for change in changes]) % family.width
        is_of_places = place[0] < family.size
        positions = wording.positions(rows.inputs, row)
        if is_of_places and wording.is_visit:
            return [Measured("", {}, position) for position in positions]
        shown = wording.show(family.inputs(rows.inputs, row, place if is_of_places else None))
        return [
            self._rule(change).wording.describe(each, position)
            for change, each, position in zip(changes, shown, positions, strict=True)
        ]

    def _message(
        self, rows: Rows, row: int, change: Change, key: AlertKey, measured: Measured, chance: float
    ) -> str:
        rule = self._rule(change)
        if math.isnan(chance):
            return f"{key.heading}: {_why_unknown(rule, key, rows, row, measured.text)}"
        alert = rule.settings
        template = alert.message if change.transition in _BEGINNINGS else alert.resolved_message
        if template is not None and change.transition in _VERDICTS:
            place = np.array([change.alert % self._family.width]) if self._family.each else None
            one = self._family.inputs(rows.inputs, np.array([row]), place)
            return rule.wording.fill(template, one, key, measured.text, chance, change.time_s)
        if visit := _visit(rule, change, key):
            return visit
        if alert.each and change.transition == Transition.BECAME_KNOWN:  # It is of no one place.
            return f"{key.heading}: it can tell again"
        message = f"{key.heading}: {rule.wording.verdict(measured.text, chance)}"
        if change.transition == Transition.BECAME_UNKNOWN:
            needed = percentage(rule.settings.probability)
            message += f": more likely than not, but too unsure to reach a steady {needed}"
        return message

    def _stamped(
        self,
        change: Change,
        key: AlertKey,
        message: str,
        measured: Measured,
        chance: float,
        instant: int,
        rank: int,
    ) -> Stamped:
        rule, time_s = self._rule(change), change.time_s
        if change.transition == Transition.HOURS_ENDED:
            message = f"{key.heading}: its hours have ended"
        if change.by_clock:
            instant, rank, time_s = round(change.elapsed_s * 1000), -1, round(time_s, 6)
        event = Event.of(
            key,
            "firing" if change.transition in _BEGINNINGS else "resolved",
            time_s,
            rule.settings.severity,
            message,
            instant,
            None if math.isnan(chance) else round(chance, 4),
            zone=rule.sole_zone,
            position=measured.position,
            values=measured.values,
        )
        return Stamped(change.clock_s, rank, event)


def _visit(rule: Rule, change: Change, key: AlertKey) -> str | None:
    """An arrival or a departure, if the rule is about those."""
    if not (rule.wording.is_visit and key.zone):
        return None
    if change.transition != Transition.FIRED:
        stay = spoken_duration(round(change.lasted_s))
        return f"{key.name}: {key.device} left {key.zone} after {stay}"
    # As its hours begin, it fires for a device that arrived long before.
    hours = rule.settings.during
    is_new = not hours or hours.covers(change.time_s - 2 * LATE_RECORD_S)
    return f"{key.name}: {key.device} {'arrived' if is_new else 'is'} at {key.zone}"


def _why_unknown(rule: Rule, key: AlertKey, rows: Rows, row: int, measured: str) -> str:
    if unplaced := [zone for zone in rule.unplaced_zones if zone not in marks_of(rows.inputs)]:
        return f"the zone {unplaced[0]} has no place yet; give it one with `mark`"
    if unset := [name for name, each in rule.parameters.items() if math.isnan(each.of(key.device))]:
        return f"the config gives {key.device} no {unset[0]}"
    if rows.have_status(rule.readings, STUCK)[row]:
        return "a probe that used to vary keeps repeating one value, and may be stuck"
    lasted = spoken_duration(rule.settings.unknown_after_s)
    return f"the data has been missing or too poor to tell for {lasted}: {measured}"
