"""How a live run stands at this moment, for the page, `/healthz` and `status`.

Alerts wait, so as not to wake anyone for a hiccup. Whoever looks is told at once.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import trio

from streamuncertain.alerts.event import PIPELINE, AlertKey, AlertKind
from streamuncertain.alerts.family import Family
from streamuncertain.alerts.lifecycle import Doubt, Phase
from streamuncertain.alerts.messages import percentage
from streamuncertain.alerts.rows import Assessment
from streamuncertain.alerts.saved import Saved
from streamuncertain.config.plan import Plan
from streamuncertain.core import Uncertain
from streamuncertain.delivery.delivery import ALIVE_WITHIN_S, REFUSED, Delivery
from streamuncertain.engine.messages import AnchorNews, Judgement
from streamuncertain.live.feed import NOT_YET_CONNECTED, LiveFeed
from streamuncertain.models.anchor.watch import Phase as AnchorPhase
from streamuncertain.models.zones import Zone
from streamuncertain.times import spoken_duration

_OVERDUE_INTERVALS, _LEAST_OVERDUE_S = 2.0, 3.0
_DRAWS = 400


class Measured(NamedTuple):
    """What a rule last measured, in words, and the time of that record."""

    text: str
    time_s: float


@dataclass
class _Source:
    heard_s: float = -math.inf
    fresh_until_s: float = -math.inf
    usual_interval_s: float = 0.0
    rejected: Counter[str] = field(default_factory=Counter)
    rejected_when_heard: Counter[str] = field(default_factory=Counter)
    devices: set[str] = field(default_factory=set)
    """Those heard in this run, if the source has many."""


class Present:
    """An observer that knows what is pending, what each rule measures, and what is amiss."""

    def __init__(self, plan: Plan, feed: LiveFeed, delivery: Delivery) -> None:
        self._plan, self._feed, self._delivery = plan, feed, delivery
        self.disarmed = frozenset[str]()
        self._marks: Mapping[str, Zone] = {}
        self.anchors: Mapping[str, AnchorNews] = {}
        self._now_s, self._judged_at = -math.inf, trio.current_time()
        self._sources: dict[str, _Source] = {}
        self._states: dict[AlertKey, Mapping[str, Any]] = {}
        """Of the alerts that are not quiet."""
        self._latest: dict[AlertKey, tuple[Assessment, int]] = {}
        """The latest record of each of those, and of each rule with one device."""
        self.reconfigure(plan)
        self._follow_states(delivery.saved(), {})

    def reconfigure(self, plan: Plan) -> None:
        """Follow a reloaded config, and keep what is known of the parts that are still in it."""
        self._plan = plan
        self._sources = {name: self._sources.get(name, _Source()) for name in plan.sources}
        streams = {name: plan.stream_of(rule) for name, rule in plan.rules.items()}
        self._sole_alerts = {
            name: AlertKey(name, device=stream.device)
            for name, stream in streams.items()
            if not stream.many_devices
        }
        self._states = {key: each for key, each in self._states.items() if key.rule in plan.rules}
        self._latest = {key: each for key, each in self._latest.items() if key.rule in plan.rules}

    def __call__(self, judgement: Judgement) -> None:
        frame, outcome = judgement.frame, judgement.outcome
        self._now_s, self._judged_at = frame.arrivals.watermark_s, trio.current_time()
        self.disarmed, self._marks, self.anchors = judgement.disarmed, frame.marks, frame.anchors
        for name, source in self._sources.items():
            source.rejected = frame.rejected(name)
            if heard := frame.news[name].heard:
                source.heard_s = float(heard.clock_s[-1])
                source.fresh_until_s = max(source.fresh_until_s, float(heard.fresh_until_s.max()))
                source.rejected_when_heard = source.rejected
                if self._plan.sources[name].many_devices:
                    source.devices.update(heard.devices[each] for each in heard.device.tolist())
            own = [each for each in frame.news[name].silences if each.device == name]
            if own and own[-1].kind == "source":  # Though some of its devices are not yet stale.
                source.fresh_until_s = -math.inf
            source.devices.difference_update(frame.news[name].forgotten)
        self._follow_states([*outcome.saved, *outcome.checkpoints], judgement.assessments)
        for name, key in self._sole_alerts.items():
            if assessment := judgement.assessments.get(name):
                self._latest[key] = assessment, len(assessment.records) - 1

    @property
    def idle_s(self) -> float:
        """Time since the rules were last checked."""
        return trio.current_time() - self._judged_at

    def pending(self) -> dict[AlertKey, float]:
        """The alerts whose `for` is running, and for how long each has held."""
        held_s = {}
        for key, state in self._states.items():
            if state["phase"] == Phase.PENDING and "elapsed_s" in state:
                silence_s = min(self._now_s, state["fresh_until_s"]) - state["clock_s"]
                held_s[key] = state["elapsed_s"] - state["since_s"] + max(silence_s, 0.0)
        return held_s

    def measured(self, key: AlertKey) -> Measured | None:
        """For an alert that is not quiet, or a rule with one device, whose name is then enough."""
        own = self._sole_alerts.get(key.rule, key._replace(kind=AlertKind.RULE))
        if not (latest := self._latest.get(own)):
            return None
        (assessment, row), rule = latest, self._plan.rules[key.rule]
        family = Family([rule], self._plan.zones)
        numbers = family.place_numbers(0)
        if key.zone not in numbers:  # A reload has taken the place away.
            return None
        place = np.array([numbers[key.zone]]) if key.zone else None
        seen = family.inputs(assessment.inputs, np.array([row]), place)
        chance = assessment.probability[row]
        if key.zone and not np.isnan(
            chance
        ):  # That is of the likeliest place, which may be another.
            truth = rule.condition.evaluate(seen)
            chance = (
                (truth.sample(_DRAWS, seed=0) == 1).mean()
                if isinstance(truth, Uncertain)
                else np.nan
            )
        [text] = rule.wording.measured(seen)
        text = text if np.isnan(chance) else rule.wording.verdict(text, chance)
        if key.zone and rule.wording.is_visit and not np.isnan(chance):
            text = f"{percentage(chance)} sure to be at {key.zone}"
        return Measured(text, float(assessment.records.time_s[row]))

    def problems(self) -> list[str]:
        """Why an alarm might now be missed. A rule that fires is not one: that is the run working.

        Nor is a disarmed rule, a source that only such rules read, or one of many devices.
        """
        found = ["the pipeline has stalled"] if self.idle_s > ALIVE_WITHIN_S else []
        blinded = set(self.disarmed)
        for name in self._sources:
            readers = {rule.name for rule in self._plan.rules_on(name)}
            if not (readers and readers <= self.disarmed) and (trouble := self.trouble_with(name)):
                found.append(f"{name} {trouble}")
                blinded |= readers
        found += self._troubles_of_rules(blinded)
        found += (
            f"{name} is set far from the boat, and its alarm is silenced: weigh, or mark again"
            for name, news in self.anchors.items()
            if news.is_left_behind and self.is_armed(name)
        )
        return list(dict.fromkeys(found + self.troubles_of_delivery()))

    def troubles_of_delivery(self) -> list[str]:
        """Why an alert that fired might not be saved, or might reach nobody."""
        sinks = self._plan.sinks.items()
        found = [f"{name} {trouble}" for name, sink in sinks if (trouble := sink.trouble())]
        alerts = (each for each in self._delivery.open_alerts() if each.event.key != REFUSED)
        return found + [each.event.message for each in alerts if each.event.key.rule == PIPELINE]

    def devices_heard(self, source: str) -> set[str]:
        """Since this run began. A source with one device has none."""
        return self._sources[source].devices

    def doubt_of(self, rule: str) -> str:
        """Why a rule with one device cannot tell, if it cannot."""
        key = self._sole_alerts.get(rule)
        return next(self._doubt_of(key), "") if key else ""

    def trouble_with(self, source: str) -> str:
        """Words to follow the source's name, or none while it is receiving."""
        state = self._sources[source]
        if source not in self._feed.connected:
            cause = self._feed.connections[source].partition("\n")[0].rstrip(".")
            return f"is {cause}" if cause == NOT_YET_CONNECTED else f"is not connected: {cause}"
        silence_s = self._now_s - state.heard_s
        if self._now_s <= state.fresh_until_s and silence_s <= self._overdue_s(source):
            return ""
        reasons = (state.rejected - state.rejected_when_heard).most_common(1)
        why = f" ({reasons[0][0]})" if reasons else ""
        if math.isinf(state.heard_s):
            return f"has sent nothing {'usable ' * bool(why)}yet{why}"
        return f"has sent no valid record for {spoken_duration(round(silence_s))}{why}"

    def _overdue_s(self, source: str) -> float:
        """Only a device that speaks steadily is missed before it is stale."""
        driver, usual_s = self._plan.sources[source], self._sources[source].usual_interval_s
        is_receiver = "position" in self._plan.streams[source].kinds
        if driver.takes_messages or driver.many_devices or (driver.stale_after and not is_receiver):
            return math.inf
        usual_s = usual_s or (driver.usual_interval_s if is_receiver else math.inf)
        return max(_OVERDUE_INTERVALS * usual_s + 1, _LEAST_OVERDUE_S)

    def _troubles_of_rules(self, blinded: set[str]) -> Iterator[str]:
        for name, rule in self._plan.rules.items():
            if name in self.disarmed:
                continue
            if unplaced := [zone for zone in rule.unplaced_zones if zone not in self._marks]:
                yield from (f"{zone} has not been marked" for zone in unplaced)
            elif idle := self.idle_anchors(rule.stages):
                finding = (each for each, phase in idle.items() if phase == AnchorPhase.FINDING)
                yield from (f"{each} has not yet found the anchor" for each in finding)
            elif name not in blinded and (key := self._sole_alerts.get(name)):
                yield from self._doubt_of(key)

    def is_armed(self, stage: str) -> bool:
        """Whether any armed rule reads it."""
        rules = self._plan.rules.values()
        return any(stage in rule.stages and rule.name not in self.disarmed for rule in rules)

    def idle_anchors(self, stages: Iterable[str]) -> dict[str, AnchorPhase]:
        phases = {name: self.anchors[name].phase for name in stages if name in self.anchors}
        return {name: phase for name, phase in phases.items() if phase != AnchorPhase.WATCHING}

    def _doubt_of(self, key: AlertKey) -> Iterator[str]:
        if not ((latest := self._latest.get(key)) and (measured := self.measured(key))):
            return
        assessment, row = latest
        state = self._states.get(key, {"phase": Phase.QUIET, "doubt": Doubt.NONE})
        if np.isnan(assessment.probability[row]):
            yield f"{key.rule} cannot tell, as its data is missing or too poor: {measured.text}"
        elif state["doubt"] and state["phase"] == Phase.QUIET and assessment.probability[row] > 0.5:
            yield f"{key.rule} cannot tell, as it is likely but not sure: {measured.text}"
        elif state["doubt"] == Doubt.UNKNOWN:
            yield f"{key.rule} has lately been unable to tell"

    def _follow_states(self, changes: Iterable[Saved], seen: Mapping[str, Assessment]) -> None:
        """What is saved of each alert and device is also its present state."""
        last_rows: dict[str, dict[str, int]] = {}
        for saved in changes:
            if saved.part == "device" and saved.name in self._sources and saved.state:
                self._sources[saved.name].usual_interval_s = saved.state.get("usual_s", 0.0)
            if saved.part != "alert" or saved.name not in self._plan.rules:
                continue
            key = AlertKey(saved.name, AlertKind.RULE, saved.device, saved.zone)
            if saved.state is None:
                self._states.pop(key, None)
                self._latest.pop(key, None)
                continue
            self._states[key] = saved.state
            if assessment := seen.get(key.rule):
                if key.rule not in last_rows:
                    last_rows[key.rule] = _last_rows(assessment)
                if (row := last_rows[key.rule].get(key.device)) is not None:
                    self._latest[key] = assessment, row


def _last_rows(assessment: Assessment) -> dict[str, int]:
    records = assessment.records
    return {records.devices[device]: row for row, device in enumerate(records.device.tolist())}
