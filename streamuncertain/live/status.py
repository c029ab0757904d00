"""`status`: what is armed, pending, firing and silent, and each rule's present value."""

import json
import time
from collections.abc import Iterable, Sequence
from heapq import nsmallest
from itertools import islice
from typing import NamedTuple

from streamuncertain.alerts.event import AlertKey, AlertKind
from streamuncertain.alerts.rule import Rule
from streamuncertain.alerts.sinks.console import printable
from streamuncertain.config.plan import Plan
from streamuncertain.delivery.routing import OpenAlert
from streamuncertain.live.present import Present
from streamuncertain.models.anchor.watch import Phase
from streamuncertain.times import spoken_duration

_MOST_NAMED = 5


class _Line(NamedTuple):
    kind: str
    name: str
    state: str
    detail: str = ""


def status(plan: Plan, present: Present, alerts: Sequence[OpenAlert], as_json: bool) -> str:
    """A line for each source, anchor and rule, and for whatever keeps events from the sinks."""
    lines = [
        *(_source(name, plan, present, alerts) for name in plan.sources),
        *(_anchor(name, plan, present) for name in present.anchors),
        *(_rule(rule, plan, present, alerts) for rule in plan.rules.values()),
        *(_Line("output", "events", "failing", each) for each in present.troubles_of_delivery()),
    ]
    if as_json:
        return "\n".join(json.dumps(line._asdict()) for line in lines)
    width = max(len(line.name) for line in lines)
    texts = (
        f"{kind:6}  {name:{width}}  {state:9}  {detail}" for kind, name, state, detail in lines
    )
    return "\n".join(printable(text.rstrip()) for text in texts)


def _source(name: str, plan: Plan, present: Present, alerts: Sequence[OpenAlert]) -> _Line:
    if trouble := present.trouble_with(name):
        return _Line("source", name, "silent", trouble)
    silent = {each.event.device for each in _open(alerts, name, AlertKind.STALE)}
    heard, expected = present.devices_heard(name) - silent, set(plan.expected(name))
    # A phone that goes by another name than the config's shows here, long before it is missed.
    groups = {
        "from": heard & expected if expected else heard,
        "not in the config:": heard - expected if expected else set(),
        "not heard since the start:": expected - heard - silent,
        "silent:": silent,
    }
    parts = (
        f"{title} {_listed(nsmallest(_MOST_NAMED, names), len(names), ', ')}"
        for title, names in groups.items()
        if names
    )
    return _Line("source", name, "heard", "; ".join(parts))


def _anchor(name: str, plan: Plan, present: Present) -> _Line:
    news = present.anchors[name]
    detail = {
        Phase.WATCHING: f"at {news.outlook.place_text}, on {news.cable_m:.0f} m of cable",
        Phase.FINDING: "the watch is not set until the boat has lain to her anchor",
        Phase.WEIGHED: "the watch is off",
    }
    state, why = news.phase.value, ""
    if news.phase == Phase.WATCHING:
        if not present.is_armed(name):
            state, why = "unwatched", ", but no alert on it is armed"
        elif silent := sorted(filter(present.trouble_with, plan.streams[name].sources)):
            state, why = "unwatched", f", but {silent[0]} is silent"
        elif news.is_left_behind:
            state, why = "left", ", far from the boat: weigh, or mark again"
    return _Line("anchor", name, state, detail[news.phase] + why)


def _rule(rule: Rule, plan: Plan, present: Present, alerts: Sequence[OpenAlert]) -> _Line:
    name = rule.name
    if name in present.disarmed:
        return _Line("alert", name, "disarmed")
    pending = [key for key in present.pending() if key.rule == name]
    firing, unknown = (_open(alerts, name, kind) for kind in (AlertKind.RULE, AlertKind.UNKNOWN))
    if (hours := rule.settings.during) and not (firing or unknown or hours.covers(time.time())):
        return _Line("alert", name, "waiting", "it is outside its hours")
    for state, subjects in (
        ("firing", [(each.event.key, _answered(each)) for each in firing]),
        ("pending", [(key, "") for key in pending]),
        ("unknown", [(each.event.key, "") for each in unknown]),
    ):
        if subjects:
            texts = (_subject(key, present, note) for key, note in subjects)
            return _Line("alert", name, state, _listed(texts, len(subjects)))
    if silent := sorted(filter(present.trouble_with, plan.stream_of(rule).sources)):
        return _Line("alert", name, "unknown", f"it needs {' and '.join(silent)}")
    if idle := present.idle_anchors(rule.stages):
        return _Line("alert", name, "waiting", f"{min(idle)} has no anchor yet")
    if doubt := present.doubt_of(name):
        return _Line("alert", name, "unknown", doubt)
    measured = present.measured(AlertKey(name))
    return _Line("alert", name, "quiet", measured.text if measured else "")


def _open(alerts: Sequence[OpenAlert], name: str, kind: AlertKind) -> list[OpenAlert]:
    return [each for each in alerts if each.event.key[:2] == (name, kind)]


def _subject(key: AlertKey, present: Present, note: str) -> str:
    measured = present.measured(key)
    words = f"[{' '.join(filter(None, (key.device, key.zone)))}]", measured and measured.text, note
    return " ".join(filter(None, words))


def _answered(alert: OpenAlert) -> str:
    if alert.snoozed_until_s:
        return f"(snoozed for {spoken_duration(round(alert.snoozed_until_s - time.time()))} more)"
    return "(acknowledged)" if alert.acknowledged else ""


def _listed(texts: Iterable[str], count: int, between: str = "; ") -> str:
    more = count - _MOST_NAMED
    return between.join(islice(texts, _MOST_NAMED)) + f"{between}and {more:,} more" * (more > 0)
