"""The alerts of all rules. A frame costs work only for the rules and devices that it stirs."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from streamuncertain.alerts.event import AlertKey, Event, Stamped
from streamuncertain.alerts.family import Family, families
from streamuncertain.alerts.nearby import Nearby
from streamuncertain.alerts.rows import NO_PAIRS, Assessment, Pairs, Rows
from streamuncertain.alerts.rule_watch import RuleWatch
from streamuncertain.alerts.saved import Saved, SavedState
from streamuncertain.config.plan import Plan
from streamuncertain.core.arrays import Bools
from streamuncertain.engine.messages import AnchorNews
from streamuncertain.engine.supervision import Supervisor

Streams = tuple[str, ...]
"""Those that a rule reads. Rules that read the same ones share their rows."""


class _Readers:
    """The families that read the same streams."""

    def __init__(self, readers: Sequence[Family], live: bool) -> None:
        self.families = readers
        self.everywhere: Sequence[Family] = [family for family in readers if not family.vicinity]
        self.rules = [rule.name for family in readers for rule in family.rules]
        self.nearby = Supervisor("the search for zones", partial(Nearby, readers), live)


class Rules:
    """Keeps a `RuleWatch` for each family of rules, and wakes those that a frame concerns."""

    def __init__(self, plan: Plan, live: bool = False, is_worded: bool = True) -> None:
        self._order = {name: number for number, name in enumerate(plan.rules)}
        self._watches = {
            each: RuleWatch(each, is_worded) for each in families(plan.rules.values(), plan.zones)
        }
        self._conditions = {
            each: Supervisor(each.rule.name, partial(getattr, each.rule.condition, "term"), live)
            for each in self._watches
        }
        self._members = {
            rule.name: (watch, member)
            for family, watch in self._watches.items()
            for member, rule in enumerate(family.rules)
        }
        by_streams = defaultdict[Streams, list[Family]](list)
        for family in self._watches:
            by_streams[tuple(family.rule.condition.streams)].append(family)
        self._readers = {streams: _Readers(each, live) for streams, each in by_streams.items()}
        self._restless: dict[RuleWatch, None] = {}
        """The watches that have an alert which is not quiet, or has just become so."""
        self._live, self._disarmed = live, frozenset[str]()
        self._is_armed: dict[Family, Bools] = {}
        """For each place, of those families that have a disarmed rule."""

    @property
    def streams(self) -> Collection[Streams]:
        return self._readers.keys()

    def watch_of(self, rule: str) -> RuleWatch:
        return self._members[rule][0]

    def restore(
        self,
        rule: str,
        saved: SavedState,
        names: Sequence[str],
        numbers: Mapping[str, int],
        start_s: float,
    ) -> None:
        """`names` and `numbers` are those of the devices that the rule may have alerts for."""
        watch, member = self._members[rule]
        family, watch.devices = watch.family, names
        places = family.place_numbers(member)
        found = saved.claim("alert", rule, family.rules[member].fingerprint, numbers, places)
        for (device, zone), state in found.items():
            watch.restore(numbers[device] * family.width + places[zone], state, start_s)
            self._restless[watch] = None

    def inherit(self, old: "Rules") -> None:
        """At a reload: each restored timer gets back the record on which it rests."""
        grounds = {key: each for watch in old._restless for key, each in watch.grounds().items()}
        for watch in self._restless:
            watch.rest_on(grounds)

    def disarm(self, rules: frozenset[str]) -> None:
        """These, and no others, are not tested from now on."""
        if rules != self._disarmed:
            self._disarmed, partly = rules, {self.watch_of(rule).family for rule in rules}
            self._is_armed = {
                family: np.array([family.rule_at(n).name not in rules for n in range(family.size)])
                for family in partly
            }

    def hear(
        self, aligned: Mapping[Streams, Rows], offset_s: float, anchors: Mapping[str, AnchorNews]
    ) -> tuple[list[Stamped], dict[str, Assessment]]:
        events, assessments = list[Stamped](), dict[str, Assessment]()
        for streams, rows in aligned.items():
            readers = self._readers[streams]
            far = Assessment(rows.records, rows.inputs, NO_PAIRS.row, np.zeros(0))
            assessments |= dict.fromkeys(readers.rules, far)
            for family, near in self._stirred(readers, streams, rows).items():
                if family in self._is_armed:
                    if not self._is_armed[family].any():
                        continue
                    near = near and near.only(self._is_armed[family][near.place])
                events += self._hear(family, rows, near, offset_s, anchors, assessments)
        for name in self._disarmed:
            assessments.pop(name, None)
        return sorted(events, key=self._in_order), assessments

    def expire(self, until_s: float, offset_s: float) -> list[Stamped]:
        events = [event for watch in self._restless for event in watch.expire(until_s, offset_s)]
        if not self._live:  # Nothing will be saved.
            for watch in self._restless:
                watch.watch.take_touched()
            self._forget_the_quiet()
        return events

    def end(
        self, rules: Sequence[str], time_s: float, why: str, device: str | None = None
    ) -> list[Event]:
        """Make the alerts of these rules quiet, or those of one device; resolve any that fire."""
        named = set(rules)

        def is_ended(key: AlertKey) -> bool:
            return key.rule in named and device in (None, key.device)

        watches = dict.fromkeys(map(self.watch_of, rules))
        return [event for watch in watches for event in watch.end(time_s, why, is_ended)]

    def take_changed(self) -> Iterator[tuple[list[Saved], bool]]:
        """The states changed since the last call, and whether by more than passing time."""
        for watch in self._restless:
            subjects, has_turned = watch.watch.take_touched()
            if subjects:
                yield list(map(watch.saved, subjects)), has_turned
        self._forget_the_quiet()

    def _forget_the_quiet(self) -> None:
        self._restless = {watch: None for watch in self._restless if watch.watch.states}

    def _stirred(
        self, readers: _Readers, streams: Streams, rows: Rows
    ) -> dict[Family, Pairs | None]:
        """The families that have something to do, with their near pairs."""
        near, unsearched = (
            readers.nearby.call(lambda nearby: nearby.pairs(rows.inputs)),
            readers.everywhere,
        )
        if near is None:
            near, unsearched = {}, readers.families
        stirred: dict[Family, Pairs | None] = {
            watch.family: NO_PAIRS
            for watch in self._restless
            if watch.watch.concerns(rows.devices) and watch.family.streams == streams
        }
        for family, pairs in near.items():
            if devices := family.rule.settings.devices:
                pairs = pairs.only(np.isin(pairs.row, rows.of_devices(devices)))
            stirred[family] = pairs
        for family in unsearched:
            if not (devices := family.rule.settings.devices):
                every = np.arange(len(rows.records))
                stirred[family] = Pairs.all_of(every, family.size) if family.width > 1 else None
            elif not rows.of_device.keys().isdisjoint(devices):
                stirred[family] = Pairs.all_of(rows.of_devices(devices), family.size)
        return stirred

    def _hear(
        self,
        family: Family,
        rows: Rows,
        near: Pairs | None,
        offset_s: float,
        anchors: Mapping[str, AnchorNews],
        assessments: dict[str, Assessment],
    ) -> list[Stamped]:
        watch, further_s = self._watches[family], None
        for anchor in filter(None, map(anchors.get, family.rule.stages)):
            is_idle = rows.records.clock_s < anchor.idle_until_s
            rows = Rows(rows.records, rows.inputs, rows.is_unheard | is_idle)
            further_s = anchor.further_s or further_s
        firing = watch.firing() if further_s else []
        events, estimates = watch.hear(rows, near, offset_s, self._conditions[family].call)
        self._restless[watch] = None
        assessments |= family.assessments(rows, near, estimates)
        if further_s and all(each.clock_s > further_s for each in events):
            events += watch.fire_again(firing, rows, assessments[family.rule.name], further_s)
        return events

    def _in_order(self, stamped: Stamped) -> tuple[int, bool]:
        """Among the events of one record: by rule, and a departure before an arrival."""
        event = stamped.event
        return self._order[event.alert.partition(".")[0]], event.each and event.state == "firing"
