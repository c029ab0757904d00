"""What the same rules would have raised with every reading taken as a fact, for comparison."""

import numpy as np

from streamuncertain.alerts.event import AlertKind, Event
from streamuncertain.alerts.rows import Rows
from streamuncertain.config.plan import Plan
from streamuncertain.engine.messages import Judgement
from streamuncertain.engine.rules import Rules
from streamuncertain.runner.facts import Facts


class PlainThresholds:
    """An observer that gathers `events`. Each rule keeps its `for`, so the comparison is fair."""

    def __init__(self, plan: Plan) -> None:
        self._facts = Facts(plan, or_estimates=True)
        self._plan, self._rules = plan, Rules(plan, is_worded=False)
        self.events: list[Event] = []

    def rests_on_readings(self, rule: str) -> bool:
        """If not, as for a network's node, the threshold was put on our own best estimate."""
        return not self._facts.with_readings.isdisjoint(self._plan.rules[rule].condition.variables)

    def __call__(self, judgement: Judgement) -> None:
        arrivals, aligned = judgement.frame.arrivals, {}
        self._facts.take(judgement.frame)
        for name, seen in judgement.assessments.items():
            if (streams := tuple(self._plan.rules[name].condition.streams)) not in aligned:
                is_unheard = np.zeros(len(seen.records), np.bool_)
                aligned[streams] = Rows(seen.records, self._facts.inputs_of(name), is_unheard)
        stamped = self._rules.hear(aligned, arrivals.offset_s, {})[0]
        stamped += self._rules.expire(arrivals.watermark_s, arrivals.offset_s)
        events = [each.event for each in sorted(stamped, key=lambda each: each[:2])]
        self._rules.disarm(judgement.disarmed)
        events += self._rules.end(sorted(judgement.disarmed), arrivals.wall_s, "disarmed")
        self.events += (event for event in events if event.key.kind == AlertKind.RULE)
