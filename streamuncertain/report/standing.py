"""What only a live page has: the alerts that are open or pending, and how each source is doing."""

import time
from typing import Any

from streamuncertain.alerts.event import SEVERITIES, AlertKey
from streamuncertain.alerts.rule import Rule
from streamuncertain.live.run import LiveRun
from streamuncertain.report.history import event_as_json

MOST_LISTED = 200
_MOST_MEASURED = 20
"""Putting a present value in words takes a millisecond or so."""


def standing(run: LiveRun) -> dict[str, Any]:
    """Open alerts are in the order in which they fired, so that a new one moves no other."""
    plan, present, alerts = run.plan, run.present, run.delivery.open_alerts()
    by_need = sorted(alerts, key=lambda a: (a.acknowledged, -SEVERITIES.index(a.event.severity)))
    listed = {alert.event.key for alert in by_need[:MOST_LISTED]}
    held_s = present.pending()
    opens = {rule: _next_hours(plan.rules[rule]) for rule in {key.rule for key in held_s}}
    pending = [(key, each) for key, each in held_s.items() if not opens[key.rule]][:MOST_LISTED]
    waiting = [key for key in held_s if opens[key.rule]][:MOST_LISTED]
    wanted = [*(alert.event.key for alert in by_need), *(key for key, _ in pending), *waiting]
    measured = {key: present.measured(key) for key in wanted[:_MOST_MEASURED] if key.is_of_a_rule}

    def subject(key: AlertKey) -> dict[str, Any]:
        return {"alert": key.name, "device": key.device, "zone": key.zone, "now": measured.get(key)}

    return {
        "problems": present.problems(),
        "disarmed": sorted(present.disarmed),
        "sources": {
            name: {"link": run.feed.connections[name], "trouble": present.trouble_with(name)}
            for name in plan.sources
        },
        "open": [
            subject(each.event.key)
            | {"event": event_as_json(each.event), "acknowledged": each.acknowledged}
            for each in alerts
            if each.event.key in listed
        ],
        "openCount": len(alerts),
        "pending": [subject(key) | {"held": each} for key, each in pending],
        "waiting": [subject(key) | {"opens": opens[key.rule]} for key in waiting],
        "receivers": [
            name
            for name, driver in plan.sources.items()
            if "position" in plan.streams[name].kinds and not driver.many_devices
        ],
    }


def _next_hours(rule: Rule) -> float | None:
    """When the rule's hours next begin, if it is now outside them."""
    hours, now_s = rule.settings.during, time.time()
    if not hours or hours.covers(now_s):
        return None
    edges = hours.edges([now_s])
    return float(edges[edges > now_s][0])
