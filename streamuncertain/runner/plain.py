"""What the same rules would have raised with every reading taken as a fact, for comparison."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from streamuncertain.alerts.event import Event
from streamuncertain.alerts.rule_watch import RuleWatch
from streamuncertain.alerts.watch import Roster
from streamuncertain.config.plan import Plan
from streamuncertain.core import certain
from streamuncertain.core.arrays import Floats
from streamuncertain.engine.messages import Judgement
from streamuncertain.models.position import Position
from streamuncertain.pipeline.batch import Batch
from streamuncertain.pipeline.summaries import likeliest_index
from streamuncertain.pipeline.values import Category, Value

_DRAWS = 15
REPORTED_AS = {"speed": "speed_mps", "course": "course_deg"}


class PlainThresholds:
    """An observer that gathers `events`. Each rule keeps its `for`, so the comparison is fair.

    A variable is what the device reported, or else the middle of our estimate.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._read = {name for rule in plan.rules.values() for name in rule.condition.streams}
        self._watches: dict[str, RuleWatch] = {}
        self.events: list[Event] = []

    def __call__(self, judgement: Judgement) -> None:
        facts = {
            name: replace(batch, values=self._facts(name, batch))
            for name, batch in judgement.frame.batches.items()
            if name in self._read
        }
        stamped = []
        for name, finding in judgement.findings.items():
            if name not in self._watches:
                roster = Roster(finding.records.devices, np.array([np.inf]))
                self._watches[name] = RuleWatch(
                    self._plan.rules[name], self._plan.streams, roster, ()
                )
            if heard := self._watches[name].hear(facts):
                stamped += [each for each in heard[0] if each.event.alert == name]
        self.events += [each.event for each in sorted(stamped, key=lambda each: each[:2])]

    def _facts(self, name: str, batch: Batch) -> Mapping[str, Value]:
        has_position = "position" in batch.values and "lat" in batch.columns
        reported = dict(batch.columns) if name in self._plan.sources else {}
        if has_position:
            reported |= {v: batch.columns[c] for v, c in REPORTED_AS.items() if c in batch.columns}
        return {
            variable: Position.exactly(batch.columns["lat"], batch.columns["lon"])
            if variable == "position" and has_position
            else _fact(value, reported.get(variable))
            for variable, value in batch.values.items()
        }


def _fact(value: Value, reported: Floats | None) -> Value:
    if isinstance(value, Position):
        return Position.exactly(value.lat, value.lon)
    if isinstance(value, Category):
        return replace(value, index=certain(likeliest_index(value, _DRAWS)[0]))
    if reported is not None and not np.isnan(reported).any():
        return certain(reported)
    middle = np.sort(value.sample(_DRAWS, seed=0), axis=1)[:, _DRAWS // 2].astype(float)
    return certain(middle if reported is None else np.where(np.isnan(reported), middle, reported))
