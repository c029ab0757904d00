"""Chooses what to plot of a run, and shares a bounded number of rows among its series."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamuncertain.alerts.rows import Assessment
from streamuncertain.config.plan import Plan
from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.engine.messages import Judgement
from streamuncertain.pipeline.batch import Records
from streamuncertain.pipeline.join import Stream
from streamuncertain.pipeline.values import Place
from streamuncertain.report import subjects
from streamuncertain.report.fleet import Fleet
from streamuncertain.report.hours import spoken_hours
from streamuncertain.report.subjects import Subject
from streamuncertain.report.thinning import AT_EVENT, AT_PLAIN_ALARM, VALUES, Allowance, Moments
from streamuncertain.report.traces import (
    TRACES,
    AnchorTrace,
    PositionTrace,
    Rows,
    RuleTrace,
    SubjectTrace,
    Trace,
)
from streamuncertain.rules.terms import Batches
from streamuncertain.rules.words import spoken_condition
from streamuncertain.runner.facts import Facts
from streamuncertain.stages.anchor import Anchor

FIRST_RULES, STIRRING_RULES, MOST_RULES = 12, 30, 50
MOST_VARIABLES = 40
STIRRING = 0.05
"""A rule beyond the first few is plotted once its probability passes this, or it fires."""
LEAST_ROWS_PER_DEVICE = 40


@dataclass(frozen=True)
class Budget:
    """How much of a run is kept."""

    rows_in_all: int
    rows_per_device: int
    """In one series."""
    events: int
    keep_s: float = math.inf


class Plots:
    """Keeps the series of each rule, of what it measures, and of the variables."""

    def __init__(self, plan: Plan, budget: Budget, fleet: Fleet) -> None:
        self._plan, self._budget, self._fleet = plan, budget, fleet
        self._facts = Facts(plan, or_estimates=False)
        self._clock_s = -math.inf
        self._after_pauses: Mapping[str, NDArray[np.uint64]] = {}
        self._rules: dict[str, RuleTrace] = {}
        self._measures: dict[str, list[Subject]] = {}
        self._subjects: dict[str, SubjectTrace] = {}
        self._all_moments = Moments()
        self._own_moments = defaultdict[str, Moments](Moments)
        """A rule's series spend their detail on its own events, and other series on all."""
        for name in list(plan.rules)[:FIRST_RULES]:
            self._plot_rule(name)
        measured = {subject.name for each in self._measures.values() for subject in each}
        measured |= {plan.rules[name].condition.tree.text for name in self._rules}
        self._variables = {
            name: [each for each in subjects.variables(plan, name) if each.name not in measured]
            for name in plan.streams
        }
        for name, variables in self._variables.items():
            is_anchor = isinstance(plan.stages.get(name), Anchor)
            for each in variables:
                form = TRACES[type(each.kind)]
                form = AnchorTrace if is_anchor and form is PositionTrace else form
                self._subjects[each.key] = form(each)
        self._plotted_variables: list[str] = []
        self._has_more_variables = False

    def __call__(
        self, judgement: Judgement, after_pauses: Mapping[str, NDArray[np.uint64]]
    ) -> None:
        """`after_pauses` has, for each source, the identities of the records that end a pause."""
        self._clock_s, self._after_pauses = judgement.frame.arrivals.watermark_s, after_pauses
        self._facts.take(judgement.frame)
        heard = set[str]()
        for name, assessment in judgement.assessments.items():
            has_room = len(self._rules) < STIRRING_RULES and name not in self._rules
            if has_room and (assessment.estimates > STIRRING).any():
                self._plot_rule(name)
            if name in self._rules:
                self._hear_rule(name, assessment, heard)
        self._hear_variables(judgement.frame.batches)

    def keep_detail(self, rule: str, slot: int, time_s: float, is_ours: bool) -> None:
        """Something happened then, to this device and perhaps to this rule."""
        if rule in self._plan.rules:
            self._plot_rule(rule)
        keys = self._keys_of(rule) if rule in self._rules else []
        for moments in (self._all_moments, *(self._own_moments[key] for key in keys)):
            for each in {0, slot}:
                moments.add(each, time_s, AT_EVENT if is_ours else AT_PLAIN_ALARM)

    def places(self) -> Floats:
        """The latitudes and longitudes of all fixes kept."""
        tracks = (each for each in self._subjects.values() if isinstance(each, PositionTrace))
        tables = (each.series.table()[VALUES : VALUES + 2] for each in tracks)
        return np.hstack([np.zeros((2, 0)), *tables])

    def as_json(self, slot: int | None) -> dict[str, Any]:
        """With the series of one device, or of all."""
        for key, trace in self._traces.items():
            trace.series.thin(self._allowance(key))
        return {
            "rules": [self._rule_as_json(name) for name in self._plan.rules],
            "variables": list(self._plotted_variables),
            "moreVariables": self._has_more_variables,
            "series": {key: trace.as_json(slot) for key, trace in self._traces.items()},
        }

    def saved(self) -> dict[str, Any]:
        return {
            "rules": {name: self._plan.rules[name].fingerprint for name in self._rules},
            "variables": list(self._plotted_variables),
            "series": {key: each.saved() for key, each in self._traces.items() if each.series.seen},
        }

    def restore(self, saved: Mapping[str, Any], since_s: float) -> None:
        """All that still means the same, and is no older than `since_s`."""
        changed = set()
        for name, fingerprint in saved["rules"].items():
            if name in self._plan.rules and self._plan.rules[name].fingerprint == fingerprint:
                self._plot_rule(name)
            else:
                changed.add(name)
        traces = self._traces
        for key in saved["series"].keys() & traces.keys() - changed:
            traces[key].restore(saved["series"][key], since_s)
        self._plotted_variables = [key for key in saved["variables"] if key in self._subjects]

    @property
    def _traces(self) -> dict[str, Trace]:
        return {**self._rules, **self._subjects}

    def _plot_rule(self, name: str) -> None:
        if name in self._rules or len(self._rules) >= MOST_RULES:
            return
        rule = self._plan.rules[name]
        self._rules[name] = RuleTrace(name, "probability", self._plan.stream_of(rule).many_devices)
        self._measures[name] = list(subjects.measures(self._plan, rule))
        for subject in self._measures[name]:
            self._subjects.setdefault(subject.key, TRACES[type(subject.kind)](subject))

    def _keys_of(self, rule: str) -> list[str]:
        return [rule, *(subject.key for subject in self._measures[rule])]

    def _hear_rule(self, name: str, seen: Assessment, heard: set[str]) -> None:
        trace, facts = self._rules[name], self._facts.inputs_of(name)
        stream = self._plan.stream_of(self._plan.rules[name])
        rows, taken = self._plotted(seen.records, seen.inputs, facts, stream)
        if not len(taken):
            return
        trace.hear(rows, seen, taken, self._allowance(name))
        for key in {subject.key for subject in self._measures[name]} - heard:
            heard.add(key)
            self._subjects[key].hear(rows, self._allowance(key))

    def _hear_variables(self, batches: Batches) -> None:
        # A stage passes on some of its input's variables untouched; those are plotted once.
        heard: set[int] = set()
        for name, batch in batches.items():
            new = [
                each for each in self._variables[name] if id(each.evaluate(batches)) not in heard
            ]
            heard.update(map(id, batch.values.values()))
            facts, stream = {name: self._facts.batches[name]}, self._plan.streams[name]
            rows, taken = self._plotted(batch.records, {name: batch}, facts, stream)
            for subject in new if len(taken) else ():
                self._hear_variable(subject, rows)

    def _hear_variable(self, subject: Subject, rows: Rows) -> None:
        is_new = subject.key not in self._plotted_variables
        is_full = len(self._plotted_variables) >= MOST_VARIABLES
        if is_new and is_full and not isinstance(subject.kind, Place):
            self._has_more_variables = True
            return
        trace = self._subjects[subject.key]
        trace.hear(rows, self._allowance(subject.key))
        if is_new and trace.series.seen:
            self._plotted_variables.append(subject.key)

    def _plotted(
        self, records: Records, estimates: Batches, facts: Batches, stream: Stream
    ) -> tuple[Rows, Ints]:
        """The rows of the devices that are plotted, and which of the records those are."""
        many_devices = stream.many_devices
        slots = self._fleet.slots_of(records) if many_devices else np.zeros(len(records), np.int64)
        taken = self._fleet.plotted_rows(slots) if many_devices else np.arange(len(records))
        for source in stream.pace:
            if len(
                resumed := self._after_pauses[source]
            ):  # A series starts anew at an infinite step.
                step_s = np.where(np.isin(records.identity, resumed), np.inf, records.step_s)
                records = replace(records, step_s=step_s)
        if 0 < len(taken) < len(records):
            records, slots = records[taken], slots[taken]
            estimates, facts = ({n: b[taken] for n, b in of.items()} for of in (estimates, facts))
        return Rows(records, slots, estimates, facts), taken

    def _allowance(self, key: str) -> Allowance:
        traces, budget = self._traces, self._budget
        devices = max(1, self._fleet.plotted) if traces[key].many_devices else 1
        in_use = max(1, sum(trace.series.seen > 0 for trace in traces.values()))
        rows = min(budget.rows_in_all // in_use, budget.rows_per_device * devices)
        moments = self._own_moments.get(key, self._all_moments)
        rows = max(rows, LEAST_ROWS_PER_DEVICE * devices)
        return Allowance(rows, moments.in_order(), self._clock_s - budget.keep_s)

    def _rule_as_json(self, name: str) -> dict[str, Any]:
        rule = self._plan.rules[name]
        return {
            "name": name,
            "words": spoken_condition(rule.condition.tree, self._plan.zones),
            "severity": rule.settings.severity,
            "raise": rule.settings.probability,
            "clear": rule.settings.clear_below,
            "hold": rule.settings.for_s,
            "hours": rule.settings.during and spoken_hours(rule.settings.during),
            "devices": rule.settings.devices,
            "each": bool(rule.settings.each),
            "plotted": name in self._rules,
            "manyDevices": self._plan.stream_of(rule).many_devices,
            "measures": [
                {"key": each.key, "limits": each.limits, "circle": each.circle}
                for each in self._measures.get(name, ())
            ],
        }
