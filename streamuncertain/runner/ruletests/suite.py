"""Runs a file of rule tests."""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from streamuncertain.alerts.event import Event
from streamuncertain.config.document import Document
from streamuncertain.config.load import load_config
from streamuncertain.config.plan import Plan
from streamuncertain.config.validation import checking
from streamuncertain.engine.messages import Judgement, Run
from streamuncertain.errors import did_you_mean
from streamuncertain.runner.logs import Logs
from streamuncertain.runner.merge import merged
from streamuncertain.runner.replay import replay
from streamuncertain.runner.ruletests.compare import Comparison, compare
from streamuncertain.runner.ruletests.inline import inline_readings
from streamuncertain.runner.ruletests.orders import with_orders
from streamuncertain.runner.ruletests.spec import Case, read_tests


@dataclass(frozen=True)
class Result:
    path: Path
    case: Case
    comparison: Comparison
    took_s: float
    has_many_devices: bool
    refusals: list[str]

    @property
    def failures(self) -> list[str]:
        return self.refusals + self.comparison.differences + self.comparison.broken_silences


def run_tests(path: Path, prepare: Callable[[Plan], None] = lambda _: None) -> list[Result]:
    """`prepare` is given the plan once the file has been checked."""
    tests, document = read_tests(path)
    plan = load_config(tests.config, live=False)
    feeds = [_prepare(plan, document, place, case) for place, case in enumerate(tests.tests)]
    document.check()
    prepare(plan)
    many = any(driver.many_devices for driver in plan.sources.values())
    results = []
    for case, feed in zip(tests.tests, feeds, strict=True):
        began = time.perf_counter()
        events, first_record_s, devices, refusals = _replay(plan, feed, case)
        comparison = compare(case, events, case.start_s(first_record_s), tests.tolerance, devices)
        took_s = time.perf_counter() - began
        results.append(Result(path, case, comparison, took_s, many, refusals))
    return results


def _prepare(plan: Plan, document: Document, place: int, case: Case) -> Iterable[Run]:
    """Checks names too, for a misspelt alert would be silent for ever, and so pass."""
    known = [*plan.rules, *(f"{name}.unknown" for name in plan.rules), "pipeline.gap"]
    known += [f"{name}.{kind}" for name in plan.sources for kind in ("stale", "full")]
    known += [f"{name}.{kind}" for name in plan.stages for kind in ("found", "unwatched")]
    places = [*plan.zones, *(name for zone in plan.zones.values() for name in zone.names)]
    for number, silence in enumerate(case.silence):
        if silence.zone and silence.zone not in places:
            keys = ("tests", place, "silence", number, "zone")
            cause = f"there is no zone or place {silence.zone}."
            document.complain(keys, cause, did_you_mean(silence.zone, places))
        if silence.alert and silence.alert not in known:
            keys = ("tests", place, "silence", number, "alert")
            cause = f"there is no alert {silence.alert}."
            document.complain(keys, cause, did_you_mean(silence.alert, known))

    if case.logs:
        with checking(document, "tests", place, "logs"):
            return Logs(plan, case.logs, document.path.parent)
    logs = []
    for source, written in case.readings.items():
        with checking(document, "tests", place, "readings", source):
            logs.append((source, [inline_readings(plan, source, written)] if written else []))
    return merged(logs, {name: Counter() for name in plan.sources})


def _replay(
    plan: Plan, feed: Iterable[Run], case: Case
) -> tuple[list[Event], float, set[str], list[str]]:
    """The events, the first record's time, the devices that an event could name, and refusals."""
    refusals: list[str] = []
    unsent = [order.command for order in case.commands]
    events: list[Event] = []
    firsts_s: list[float] = []
    devices = {plan.stream_of(rule).device for rule in plan.rules.values()}.union(plan.sources)

    def observe(judgement: Judgement) -> None:
        events.extend(judgement.outcome.events)
        for readings in judgement.frame.arrivals.readings.values():
            devices.update(readings.device or ())
        if (command := judgement.frame.arrivals.command) in unsent:
            unsent.remove(command)
            if judgement.reply and not judgement.reply.ok:
                refusals.append(f"refused  {command.command}: {judgement.reply.text}")
        if not firsts_s:
            firsts_s.extend(each.time_s[0] for each in judgement.frame.arrivals.readings.values())

    replay(plan, with_orders(feed, case), [observe])
    refusals += (f"unsent   {each.command}: it comes after the last reading" for each in unsent)
    return events, min(firsts_s, default=0.0), devices, refusals
