"""What the same rules would have raised with every reading taken as a fact, for comparison."""

from dataclasses import replace

from streamuncertain.alerts.event import AlertKind, Event
from streamuncertain.alerts.rule_watch import RuleWatch
from streamuncertain.config.plan import Plan
from streamuncertain.engine.messages import Judgement
from streamuncertain.pipeline.batch import Batch


class PlainThresholds:
    """An observer that gathers `events`. Each rule keeps its `for`, so the comparison is fair.

    A variable is what the device reported, or else the middle of our estimate.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._watches = {name: RuleWatch(rule) for name, rule in plan.rules.items()}
        self.events: list[Event] = []

    def __call__(self, judgement: Judgement) -> None:
        arrivals, stamped = judgement.frame.arrivals, []
        facts: dict[int, Batch] = {}
        for name, watch in self._watches.items():
            if seen := judgement.assessments.get(name):
                inputs = dict(seen.inputs)
                for stream in watch.rule.condition.streams:
                    if id(batch := inputs[stream]) not in facts:
                        facts[id(batch)] = self._as_facts(stream, batch)
                    inputs[stream] = facts[id(batch)]
                truth = watch.rule.condition.term.evaluate(inputs)
                stamped += watch.hear(truth, seen.records, inputs, offset_s=arrivals.offset_s)[0]
            stamped += watch.expire(arrivals.watermark_s, arrivals.offset_s)
        events = (each.event for each in sorted(stamped, key=lambda each: each[:2]))
        self.events += (event for event in events if event.key.kind == AlertKind.RULE)

    def _as_facts(self, stream: str, batch: Batch) -> Batch:
        values = {
            name: kind.as_fact(batch.values[name], batch.measurements.get(name))
            for name, kind in self._plan.streams[stream].kinds.items()
        }
        return replace(batch, values=values)
