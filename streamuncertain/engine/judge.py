"""Puts each frame before every alert, and orders the events."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import get_args

import numpy as np

from streamuncertain.alerts.event import Event, Memory, Outcome, Severity, State, event_id
from streamuncertain.alerts.rule_watch import RuleWatch
from streamuncertain.alerts.stale_watch import FINGERPRINT, StaleWatch
from streamuncertain.alerts.watch import Roster, Stamped
from streamuncertain.config.plan import Plan
from streamuncertain.engine.marks import SUFFIX
from streamuncertain.engine.messages import Frame, Gap, Judgement
from streamuncertain.engine.supervision import Supervised
from streamuncertain.pipeline.join import Stream
from streamuncertain.times import spoken_duration

_SEVERITIES: Sequence[Severity] = get_args(Severity)


class Judge:
    def __init__(
        self,
        plan: Plan,
        rosters: Mapping[str, Roster],
        start_s: float,
        memories: Sequence[Memory],
        live: bool,
    ) -> None:
        self._start_s = start_s
        self._unclaimed = defaultdict[str, list[Memory]](list)
        for memory in memories:
            if not memory.alert.endswith(SUFFIX):
                self._unclaimed[memory.alert].append(memory)

        # Losing a source is as grave as the gravest alert that needs it.
        severities = {name: list[Severity](["warning"]) for name in plan.sources}
        self._rules = {}
        for name, rule in plan.rules.items():
            stream = plan.stream_of(rule)
            roster = _roster(stream, rosters)
            kept = self._claim(name, rule.fingerprint, roster)
            watch = RuleWatch(rule, plan.streams, roster, kept)
            self._rules[name] = watch, Supervised(name, lambda w=watch: w.hear, live)  # type: ignore[misc]
            for source in stream.sources:
                severities[source].append(rule.settings.severity)
        gravest = {name: max(each, key=_SEVERITIES.index) for name, each in severities.items()}
        self._gap_severity = max(gravest.values(), key=_SEVERITIES.index)
        self._sources = {
            name: StaleWatch(
                name,
                gravest[name],
                roster,
                start_s,
                self._claim(f"{name}.stale", FINGERPRINT, roster),
            )
            for name, roster in rosters.items()
        }

    def __call__(self, frame: Frame) -> Judgement:
        until_s = frame.arrivals.until_s
        events, memories = self._close_unclaimed()
        stamped: list[Stamped] = []
        findings = {}
        for name, source in self._sources.items():
            if name in frame.signs_of_life:
                stamped += source.hear(frame.signs_of_life[name])
            stamped += source.expire(until_s)
            memories += source.memories()
        for name, (watch, hear) in self._rules.items():
            if heard := hear(frame.batches):
                stamped += heard[0]
                findings[name] = heard[1]
            stamped += watch.expire(until_s)
            memories += watch.memories()
        events += [each.event for each in sorted(stamped, key=lambda each: each[:2])]
        if frame.arrivals.gap:
            events += self._gap_events(frame.arrivals.gap)
        return Judgement(frame, Outcome(until_s, events, [*memories, *frame.memories]), findings)

    def _claim(self, alert: str, fingerprint: str, roster: Roster) -> list[Memory]:
        claimed, left = list[Memory](), list[Memory]()
        if alert in self._unclaimed:
            devices = set(roster.devices)
            for memory in self._unclaimed[alert]:
                fits = memory.fingerprint == fingerprint and memory.device in devices
                (claimed if fits else left).append(memory)
            self._unclaimed[alert] = left
        return claimed

    def _close_unclaimed(self) -> tuple[list[Event], list[Memory]]:
        """What fired under a rule that no longer exists is ended, saying so, and forgotten."""
        unclaimed = [memory for each in self._unclaimed.values() for memory in each]
        self._unclaimed.clear()
        events = [event for memory in unclaimed for event in _endings(memory, self._start_s)]
        return events, [replace(memory, state=None) for memory in unclaimed]

    def _gap_events(self, gap: Gap) -> Iterator[Event]:
        """A gap is seen only once it is over, so it fires and resolves together."""
        name, span = "pipeline.gap", spoken_duration(abs(gap.span_s))
        cause = f"the clock was set back by {span}"
        if gap.span_s > 0:
            cause = f"not watching for {span}: the machine slept or stalled, or its clock jumped"
        texts: dict[State, str] = {"firing": cause, "resolved": "watching again"}
        for state, text in texts.items():
            identity, severity = event_id(name, state, gap.time_s), self._gap_severity
            yield Event(identity, gap.time_s, name, state, severity, None, "", f"{name}: {text}")


def _endings(memory: Memory, time_s: float) -> Iterator[Event]:
    state, device = memory.state or {}, memory.device
    unknown = memory.alert if memory.fingerprint == FINGERPRINT else f"{memory.alert}.unknown"
    for alert, flag in ((memory.alert, "firing"), (unknown, "unknown")):
        if state.get(flag):
            identity = event_id(alert, device, "changed", time_s)
            text = f"{alert}: no longer watched as it was, since the config changed"
            yield Event(identity, time_s, alert, "resolved", state["severity"], None, device, text)


def _roster(stream: Stream, rosters: Mapping[str, Roster]) -> Roster:
    if not stream.many_devices:
        return Roster(
            [stream.device], np.max([rosters[name].due_s for name in stream.pace], axis=0)
        )
    devices, due_s = rosters[stream.device]
    return Roster(devices, np.append(np.inf, due_s[1:]))  # Device 0 is the source itself.
