"""Watches a run, and keeps what the page shows of it, in bounded memory."""

import math
from collections import Counter, deque
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from streamuncertain.alerts.event import AlertKind, Event
from streamuncertain.config.plan import Plan
from streamuncertain.engine.messages import Frame, Judgement
from streamuncertain.models.zones import Circle, Zone
from streamuncertain.report.fleet import Fleet
from streamuncertain.report.plots import Budget, Plots
from streamuncertain.report.quality import Quality

MOST_PLACINGS = 200


class Placing(NamedTuple):
    """Where a circle lay, from when it was marked, or else from the start."""

    since_s: float | None
    lat: float
    lon: float
    radius_m: float


class History:
    """An observer: a run's events, its series, its devices and where its circles have been."""

    def __init__(self, plan: Plan, budget: Budget) -> None:
        self.plan, self._budget = plan, budget
        self.events = deque[Event](maxlen=budget.events)
        self.event_count = 0
        self.fired = Counter[str]()
        self.sources = {name: Quality(plan.streams[name].kinds) for name in plan.sources}
        self.fleet = Fleet()
        self.plots = Plots(plan, budget, self.fleet)
        self.clock_s = -math.inf
        self._lead_s: float | None = None
        """How far the records' own times lead the pipeline's clock."""
        self._offset_s = 0.0
        self._of_fleets = {
            *(name for name, driver in plan.sources.items() if driver.many_devices),
            *(name for name, rule in plan.rules.items() if plan.stream_of(rule).many_devices),
        }
        circles = (name for name, zone in plan.zones.items() if isinstance(zone, Circle))
        self._placings = {name: deque[Placing](maxlen=MOST_PLACINGS) for name in circles}
        self._marks: Mapping[str, Zone] | None = None
        self._place(plan.zones, None)

    def __call__(self, judgement: Judgement) -> None:
        frame = judgement.frame
        self.clock_s, self._offset_s = frame.arrivals.watermark_s, frame.arrivals.offset_s
        self._hear_sources(frame)
        if frame.marks is not self._marks:
            self._marks = frame.marks
            self._place({**self.plan.zones, **frame.marks}, self.now_s)
        self.note(judgement.outcome.events)
        self.plots(judgement, {name: each.after_pauses for name, each in self.sources.items()})

    @property
    def now_s(self) -> float:
        """The present as the charts show it: by the devices' clocks, even while they are silent."""
        return self.clock_s + (self._offset_s if self._lead_s is None else self._lead_s)

    def note(self, events: Iterable[Event]) -> None:
        for event in events:
            self.events.append(event)
            self.event_count += 1
            self.fired[event.alert] += event.state == "firing"
            self.keep_detail(event)

    def keep_detail(self, event: Event, is_ours: bool = True) -> None:
        """Spare the records around an event when series are thinned: ours before others."""
        key = event.key
        is_of_source = key.kind != AlertKind.RULE and key.device == key.rule
        is_of_fleet = key.rule in self._of_fleets and not is_of_source
        slot = self.fleet.notice(key.device, event.time_s) if is_of_fleet else 0
        self.plots.keep_detail(key.rule if key.is_of_a_rule else "", slot, event.time_s, is_ours)

    def as_json(self, device: str | None = None) -> dict[str, Any]:
        """Everything, or with the series of one device only."""
        return self.plots.as_json(None if device is None else self.fleet.slots.get(device, 0)) | {
            "title": self.plan.path.name,
            "timeZone": self.plan.time_zone and self.plan.time_zone.key,
            "now": self.now_s if math.isfinite(self.now_s) else None,
            "sources": {name: each.as_json(self.clock_s) for name, each in self.sources.items()},
            "fleet": self.fleet.as_json(),
            "circles": {name: list(each) for name, each in self._placings.items()},
            "events": [event_as_json(event) for event in self.events],
            "eventCount": self.event_count,
            "fired": dict(self.fired),
        }

    def saved(self) -> dict[str, Any]:
        return {
            "lead_s": self._lead_s,
            "events": [vars(event) | {"values": {}} for event in self.events],
            "circles": {name: list(each) for name, each in self._placings.items()},
            "fleet": self.fleet.as_json(),
            "plots": self.plots.saved(),
        }

    def restore(self, saved: Mapping[str, Any], clock_s: float) -> None:
        """Go on from an earlier run's, less what is by now older than the budget keeps."""
        since_s, self._lead_s = clock_s - self._budget.keep_s, saved["lead_s"]
        if self._of_fleets:
            self.fleet.restore(saved["fleet"])
        self.plots.restore(saved["plots"], since_s)
        for name in saved["circles"].keys() & self._placings.keys():
            self._placings[name] = deque(map(Placing._make, saved["circles"][name]), MOST_PLACINGS)
        earliest_s = since_s + min(self._lead_s or 0.0, 0.0)
        self.note(Event(**each) for each in saved["events"] if each["time_s"] >= earliest_s)

    def continued(self, plan: Plan) -> "History":
        """The history of a reloaded config, with all of this one that still applies."""
        history = History(plan, self._budget)
        history.restore(self.saved(), self.clock_s)
        history.sources |= {name: self.sources[name] for name in self.sources.keys() & plan.sources}
        return history

    def _hear_sources(self, frame: Frame) -> None:
        for name, quality in self.sources.items():
            news = frame.news[name]
            quality.hear(news, frame.rejected(name))
            if news.heard:
                self._lead_s = float(news.heard.time_s[-1] - news.heard.clock_s[-1])
            if name in self._of_fleets and name in frame.batches:
                self.fleet.hear(name, frame.batches[name], news.heard)
            for device in news.forgotten:
                self.fleet.forget(device)

    def _place(self, zones: Mapping[str, Zone], since_s: float | None) -> None:
        for name, placings in self._placings.items():
            circle = zones[name]
            if isinstance(circle, Circle) and circle.lat is not None and circle.lon is not None:
                placing = Placing(since_s, circle.lat, circle.lon, circle.radius_m)
                if not placings or placings[-1][1:] != placing[1:]:
                    placings.append(placing)


def event_as_json(event: Event) -> tuple[float, str, str, str, str, str, str]:
    key = event.key
    state = "notice" if key.is_notice else event.state
    return event.time_s, event.alert, state, event.severity, key.device, key.zone, event.message
