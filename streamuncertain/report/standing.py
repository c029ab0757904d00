"""What only a live page has: the alerts that are open or pending, and how each source is doing."""

from typing import Any

from streamuncertain.alerts.event import SEVERITIES, AlertKey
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
    pending = list(present.pending().items())[:MOST_LISTED]
    wanted = [*(alert.event.key for alert in by_need), *(key for key, _ in pending)]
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
        "pending": [subject(key) | {"held": held_s} for key, held_s in pending],
        "receivers": [
            name
            for name, driver in plan.sources.items()
            if "position" in plan.streams[name].kinds and not driver.many_devices
        ],
    }
