"""What the same rules would have raised with every reading taken as a fact, for comparison."""

from streamuncertain.alerts.event import AlertKind, Event
from streamuncertain.alerts.rule_watch import RuleWatch
from streamuncertain.config.plan import Plan
from streamuncertain.engine.messages import Judgement
from streamuncertain.runner.facts import Facts


class PlainThresholds:
    """An observer that gathers `events`. Each rule keeps its `for`, so the comparison is fair."""

    def __init__(self, plan: Plan) -> None:
        self._facts = Facts(plan, or_estimates=True)
        self._watches = {name: RuleWatch(rule) for name, rule in plan.rules.items()}
        self.events: list[Event] = []

    def __call__(self, judgement: Judgement) -> None:
        arrivals, stamped, ended = judgement.frame.arrivals, [], list[Event]()
        self._facts.take(judgement.frame)
        for name, watch in self._watches.items():
            if seen := judgement.assessments.get(name):
                inputs = self._facts.inputs_of(name)
                truth = watch.rule.condition.term.evaluate(inputs)
                stamped += watch.hear(truth, seen.records, inputs, offset_s=arrivals.offset_s)[0]
            stamped += watch.expire(arrivals.watermark_s, arrivals.offset_s)
            if name in judgement.disarmed:
                ended += watch.end(arrivals.wall_s, "disarmed")
        events = [*(each.event for each in sorted(stamped, key=lambda each: each[:2])), *ended]
        self.events += (event for event in events if event.key.kind == AlertKind.RULE)
