"""Groups the rules that differ only in their zone, so that they are tested in one graph."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from streamuncertain.alerts.event import AlertKey, AlertKind
from streamuncertain.alerts.rows import Assessment, Pairs, Rows
from streamuncertain.alerts.rule import ANNOUNCING, Rule
from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.models.zones import Zone
from streamuncertain.models.zones.zone import PlaceOfEachRow, Places
from streamuncertain.rules.terms import Batches


class Family:
    """One condition, and the numbered places that it is asked about.

    Those are the named places of a rule's `each`; or the zones of some rules that are otherwise
    alike, one for each rule; or, for any other rule, a single place that stands for nothing.

    An alert's subject is `device * width + place`. With `each`, one more place than there are
    stands for the device as a whole, whose `.unknown` names no place.
    """

    def __init__(self, rules: Sequence[Rule], zones: Mapping[str, Zone]) -> None:
        self.rules, self._zones = rules, zones
        self.rule = rule = rules[0]
        """Its condition and its timers are those of all."""
        self.each, self.vicinity = rule.settings.each, rule.vicinity
        self.zone = self.each or (self.vicinity.zone if self.vicinity else "")
        """The name, in that condition, that stands for each place in turn."""
        self.streams = tuple(rule.condition.streams)
        self._names: Sequence[str] = zones[self.each].names if self.each else ()
        self.size = len(self._names or rules)
        self.width = self.size + bool(self.each)
        self._places: tuple[Mapping[str, Zone], Places] | None = None

    def rule_at(self, place: int) -> Rule:
        return self.rule if self.each else self.rules[place]

    def key(self, device: str, place: int, kind: AlertKind = AlertKind.RULE) -> AlertKey:
        zone = self._names[place] if place < len(self._names) else ""
        return AlertKey(self.rule_at(place).name, kind, device, zone)

    def place_numbers(self, member: int) -> dict[str, int]:
        """By the `zone` of the keys of one member's alerts."""
        if not self.each:
            return {"": member}
        return {name: place for place, name in enumerate([*self._names, ""])}

    def places(self, marks: Mapping[str, Zone]) -> Places:
        """Where they now are."""
        if self.each:
            return marks.get(self.each, self._zones[self.each]).named_places
        if not self._places or self._places[0] != marks:
            names = [rule.vicinity.zone for rule in self.rules if rule.vicinity]
            zones = [marks.get(name, self._zones[name]) for name in names]
            self._places = marks, zones[0].together(zones)
        return self._places[1]

    def inputs(self, batches: Batches, row: Ints, place: Ints | None) -> Batches:
        """Those rows, with `zone` standing for the place of each, if one is given."""
        chosen = {name: batch.view(row) for name, batch in batches.items()}
        if place is None or self.width == 1:
            return chosen
        marks = marks_of(batches)
        stand_in: Any = PlaceOfEachRow(self.places(marks), place)
        marks = {**marks, self.zone: stand_in}
        return {name: replace(batch, marks=marks) for name, batch in chosen.items()}

    def assessments(
        self, rows: Rows, near: Pairs | None, estimates: Floats
    ) -> dict[str, Assessment]:
        """Of those rules that were tested, from the estimate for each near pair."""

        def assess(rule: Rule, own: slice) -> tuple[str, Assessment]:
            tested = near.row[own] if near else np.arange(len(estimates))
            seen = rows.records, rows.inputs, tested, estimates[own]
            return rule.name, Assessment(*seen, rule.condition.term)

        if near is None or len(self.rules) == 1:
            return dict([assess(self.rule, slice(None))])
        starts = np.flatnonzero(np.diff(near.place, prepend=-1)).tolist()
        spans = pairwise([*starts, len(estimates)])
        return dict(assess(self.rules[near.place[a]], slice(a, b)) for a, b in spans)


def marks_of(batches: Batches) -> Mapping[str, Zone]:
    return next(iter(batches.values())).marks


def families(rules: Iterable[Rule], zones: Mapping[str, Zone]) -> list[Family]:
    alike = defaultdict[Hashable, list[Rule]](list)
    for rule in rules:
        alike[_likeness(rule, zones)].append(rule)
    return [Family(members, zones) for members in alike.values()]


def _likeness(rule: Rule, zones: Mapping[str, Zone]) -> Hashable:
    if rule.settings.each or not (vicinity := rule.vicinity):
        return rule.name
    shape = []
    for node in rule.condition.tree.walk():
        is_zone = node.word == vicinity.zone and node.form != "call"
        if is_zone and node.form == "text":  # It may be a category's label, and not the zone.
            return rule.name
        shape.append(None if is_zone else (node.word, node.quantity, len(node.operands)))
    settings = [value for name, value in vars(rule.settings).items() if name not in ANNOUNCING]
    return type(zones[vicinity.zone]), tuple(shape), repr(settings)
