"""Watches a run, and keeps what the page shows of it, in bounded memory."""

import math
from collections import Counter, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamuncertain.alerts.event import Event
from streamuncertain.config.plan import Plan
from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.engine.messages import Judgement
from streamuncertain.models.zones import Zone
from streamuncertain.pipeline.batch import Records
from streamuncertain.pipeline.values import Place
from streamuncertain.report import subjects
from streamuncertain.report.quality import Quality
from streamuncertain.report.subjects import Subject
from streamuncertain.report.thinning import VALUES, Allowance, Moments
from streamuncertain.report.traces import TRACES, PositionTrace, SubjectTrace, Trace
from streamuncertain.rules.terms import Batches

FIRST_DEVICES, MOST_DEVICES = 50, 100
FIRST_RULES, STIRRING_RULES, MOST_RULES = 12, 30, 50
MOST_VARIABLES = 40
STIRRING = 0.05
"""A rule beyond the first few is plotted once its probability passes this, or it fires."""
_UNPLOTTED = -1


@dataclass(frozen=True)
class Budget:
    rows_in_all: int
    rows_per_device: int
    """In one series."""
    events: int
    keep_s: float = math.inf


class History:
    """An observer. Beyond the first few, a device or a rule is plotted from when it matters."""

    def __init__(self, plan: Plan, budget: Budget) -> None:
        self.plan, self._budget = plan, budget
        self.events = deque[Event](maxlen=budget.events)
        self.event_count = 0
        self.fired = Counter[str]()
        self.sources = {name: Quality() for name in plan.sources}
        self.marks: Mapping[str, Zone] = {}
        self.until_s = -math.inf
        self._traces: dict[str, Trace] = {}
        self._slots: dict[str, int] = {}
        """Each plotted device's number, from 1. A stream with one device is number 0."""
        self._measures: dict[str, list[Subject]] = {}
        self._all_moments = Moments()
        self._own_moments: dict[str, Moments] = {}
        """A rule's series spend their detail on its own events, and other series on all."""
        for name in list(plan.rules)[:FIRST_RULES]:
            self._plot_rule(name)
        measured = {subject.name for each in self._measures.values() for subject in each}
        self._variables = {
            name: [each for each in subjects.variables(plan, name) if each.name not in measured]
            for name in plan.streams
        }
        self._plotted_variables: list[str] = []
        self._has_more_variables = False

    def __call__(self, judgement: Judgement) -> None:
        frame = judgement.frame
        self.until_s = frame.arrivals.watermark_s
        for name, quality in self.sources.items():
            quality.rejected = frame.rejected(name)
            if heard := frame.news[name].heard:
                quality.hear(heard)
        if frame.batches:
            self.marks = next(iter(frame.batches.values())).marks
        self._note(judgement.outcome.events)
        self._plot_rules(judgement)
        self._plot_variables(frame.batches)

    def places(self) -> Floats:
        """The latitudes and longitudes of all fixes kept."""
        tracks = [t for t in self._traces.values() if isinstance(t, PositionTrace)]
        tables = (t.series.table()[VALUES : VALUES + 2] for t in tracks if t.series.seen)
        return np.hstack([np.zeros((2, 0)), *tables])

    def as_json(self, device: str | None = None) -> dict[str, Any]:
        """Everything, or with the series of one device only: the first, if it is not plotted."""
        slot = None if device is None else self._slots.get(device, 1)
        traces = {key: trace for key, trace in self._traces.items() if trace.series.seen}
        for key, trace in traces.items():
            trace.series.thin(self._allowance(key))
        return {
            "title": self.plan.path.name,
            "sources": {name: each.as_json(self.until_s) for name, each in self.sources.items()},
            "devices": list(self._slots),
            "rules": [self._rule_as_json(name) for name in self.plan.rules],
            "variables": self._plotted_variables,
            "moreVariables": self._has_more_variables,
            "series": {key: trace.as_json(slot) for key, trace in traces.items()},
            "events": events_as_json(self.events),
            "eventCount": self.event_count,
            "fired": dict(self.fired),
        }

    def _note(self, events: Sequence[Event]) -> None:
        self.events += events
        self.event_count += len(events)
        for event in events:
            self.fired[event.alert] += event.state == "firing"
            if rule := self.plan.rules.get(event.alert):
                self._plot_rule(rule.name)
                if self.plan.stream_of(rule).many_devices:
                    self._slot(event.device, MOST_DEVICES)
            name = event.key.rule if event.key.is_of_a_rule else ""
            keys = self._keys_of(name) if name in self._measures else []
            for moments in (self._all_moments, *(self._own_moments[key] for key in keys)):
                for slot in {0, self._slots.get(event.device, 0)}:
                    moments.add(slot, event.time_s)

    def _plot_rule(self, name: str) -> None:
        if name not in self._measures and len(self._measures) < MOST_RULES:
            rule = self.plan.rules[name]
            self._measures[name] = list(subjects.measures(self.plan, rule))
            self._traces[name] = Trace(name, self.plan.stream_of(rule).many_devices)
            for key in self._keys_of(name):
                self._own_moments.setdefault(key, Moments())

    def _keys_of(self, rule: str) -> list[str]:
        return [rule, *(subject.key for subject in self._measures[rule])]

    def _plot_rules(self, judgement: Judgement) -> None:
        heard: set[str] = set()
        for name, finding in judgement.assessments.items():
            has_room = len(self._measures) < STIRRING_RULES and name not in self._measures
            if has_room and (finding.probability > STIRRING).any():
                self._plot_rule(name)
            if name not in self._measures:
                continue
            trace = self._traces[name]
            rows, slots = self._plotted_rows(finding.records, trace.many_devices)
            if not len(rows):
                continue
            records, inputs = _take(finding.records, finding.inputs, rows)
            trace.series.add(records, slots, finding.probability[None, rows], self._allowance(name))
            for subject in self._measures[name]:
                if subject.key not in heard:
                    heard.add(subject.key)
                    self._hear(subject, records, slots, inputs)

    def _plot_variables(self, batches: Batches) -> None:
        # A stage passes on some of its input's variables untouched; those are plotted once.
        heard: set[int] = set()
        for name, batch in batches.items():
            values = {subject.key: subject.evaluate(batches) for subject in self._variables[name]}
            new = [each for each in self._variables[name] if id(values[each.key]) not in heard]
            heard.update(map(id, batch.values.values()))
            rows, slots = self._plotted_rows(batch.records, self.plan.streams[name].many_devices)
            if not (new and len(rows)):
                continue
            records, inputs = _take(batch.records, {name: batch}, rows)
            for subject in new:
                is_new = subject.key not in self._plotted_variables
                is_full = len(self._plotted_variables) >= MOST_VARIABLES
                if is_new and is_full and not isinstance(subject.kind, Place):
                    self._has_more_variables = True
                elif self._hear(subject, records, slots, inputs).series.seen and is_new:
                    self._plotted_variables.append(subject.key)

    def _hear(self, subject: Subject, records: Records, slots: Ints, inputs: Batches) -> Trace:
        if subject.key not in self._traces:
            self._traces[subject.key] = TRACES[type(subject.kind)](subject)
        trace = self._traces[subject.key]
        assert isinstance(trace, SubjectTrace)
        trace.hear(records, slots, inputs, self._allowance(subject.key))
        return trace

    def _plotted_rows(self, records: Records, many_devices: bool) -> tuple[Ints, Ints]:
        """The rows of plotted devices, and their slots."""
        if not many_devices:
            return np.arange(len(records)), np.zeros(len(records), np.int64)
        present, which = np.unique(records.device, return_inverse=True)
        names = (records.devices[device] for device in present.tolist())
        slots = np.array([self._slot(name, FIRST_DEVICES) for name in names])[which]
        rows = np.flatnonzero(slots != _UNPLOTTED)
        return rows, slots[rows]

    def _slot(self, device: str, most: int) -> int:
        if device not in self._slots and len(self._slots) < most:
            self._slots[device] = len(self._slots) + 1
        return self._slots.get(device, _UNPLOTTED)

    def _allowance(self, key: str) -> Allowance:
        devices = max(1, len(self._slots)) if self._traces[key].many_devices else 1
        in_use = max(1, sum(trace.series.seen > 0 for trace in self._traces.values()))
        rows = min(self._budget.rows_in_all // in_use, self._budget.rows_per_device * devices)
        moments = self._own_moments.get(key, self._all_moments)
        return Allowance(rows, moments.in_order(), self.until_s - self._budget.keep_s)

    def _rule_as_json(self, name: str) -> dict[str, Any]:
        alert = self.plan.rules[name].settings
        return {
            "name": name,
            "when": alert.when,
            "severity": alert.severity,
            "raise": alert.probability,
            "clear": alert.clear_below,
            "hold": alert.for_s,
            "plotted": name in self._measures,
            "manyDevices": name in self._measures and self._traces[name].many_devices,
            "measures": [
                {"key": m.key, "name": m.name, "limits": m.limits}
                for m in self._measures.get(name, ())
            ],
        }


def events_as_json(events: Iterable[Event]) -> list[tuple[float, str, bool, str, str, str]]:
    return [
        (e.time_s, e.alert, e.state == "firing", e.severity, e.device, e.message) for e in events
    ]


def _take(records: Records, inputs: Batches, rows: Ints) -> tuple[Records, Batches]:
    if len(rows) == len(records):
        return records, inputs
    return records[rows], {name: batch[rows] for name, batch in inputs.items()}
