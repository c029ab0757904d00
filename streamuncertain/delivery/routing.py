"""Who is told of what, and when: routes, escalation, reminders and acknowledgement.

No clock and no I/O. Times are the computer's, since it is people who are waiting.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

from streamuncertain.alerts.event import PIPELINE, SEVERITIES, AlertKey, AlertKind, Event
from streamuncertain.alerts.sinks.sink import Sink
from streamuncertain.delivery.store import Table, row_key
from streamuncertain.errors import InputError, did_you_mean
from streamuncertain.times import spoken_duration


@dataclass
class OpenAlert:
    """An alert that is firing. `told_s` is when each sink was last told of it."""

    event: Event
    since_s: float
    acknowledged: bool = False
    told_s: dict[str, float] = field(default_factory=dict)
    snoozed_until_s: float | None = None


class Router:
    """Keeps the alerts that are firing, and chooses the sinks that are to hear of each."""

    def __init__(
        self, sinks: Mapping[str, Sink], repeat_s: Mapping[str, float], table: Table
    ) -> None:
        self._table = table
        self.configure(sinks, repeat_s)
        found = (
            saved | {"event": Event(**saved["event"])} for saved in table.take_found().values()
        )
        self.firing: dict[AlertKey, OpenAlert] = {
            each["event"].key: OpenAlert(**each) for each in found
        }

    def configure(self, sinks: Mapping[str, Sink], repeat_s: Mapping[str, float]) -> None:
        self._sinks, self._repeat_s = sinks, repeat_s
        self._listed = {alert for sink in sinks.values() for alert in sink.alerts or []}
        self._named = {device for sink in sinks.values() for device in sink.devices or []}
        self._takers: dict[tuple[object, ...], list[str]] = {}

    def is_unacknowledged(self, key: AlertKey) -> bool:
        return key in self.firing and not self.firing[key].acknowledged

    def route(self, event: Event, now_s: float) -> list[str]:
        """The sinks to tell at once. Whoever heard that it fired hears that it resolved."""
        key = event.key
        prompt = [name for name in self.takers(event) if not self._sinks[name].after]
        if key.is_notice:
            return prompt
        if event.state == "firing":
            self._keep(key, OpenAlert(event, now_s, told_s=dict.fromkeys(prompt, now_s)))
            return prompt
        self._table.remove(row_key(key))
        ended = self.firing.pop(key, None)
        return [name for name in ended.told_s if name in self._sinks] if ended else prompt

    def due(self, now_s: float, idle: Collection[str]) -> Iterator[tuple[str, Event]]:
        """Escalations, and reminders for `idle` sinks, so that they never pile up in a backlog."""
        for key, alert in self.firing.items():
            if alert.snoozed_until_s is not None and now_s >= alert.snoozed_until_s:
                alert.acknowledged, alert.snoozed_until_s = False, None
                alert.told_s = dict.fromkeys(alert.told_s, -math.inf)  # All are due at once.
                self._keep(key, alert)
            if alert.acknowledged:
                continue
            alert.since_s = min(alert.since_s, now_s)  # The clock may have been set back.
            lasted_s = now_s - alert.since_s
            for name in self.takers(alert.event):
                sink = self._sinks[name]
                if name in alert.told_s:
                    waited_s = abs(now_s - alert.told_s[name])
                    is_due = name in idle and waited_s >= self._period_s(sink, alert.event)
                    is_due = is_due and not sink.holds(alert.event, now_s)
                else:
                    is_due = lasted_s >= sink.after
                if is_due:
                    alert.told_s[name] = now_s
                    self._keep(key, alert)
                    note = f"still firing after {spoken_duration(round(lasted_s))}"
                    yield name, replace(alert.event, message=f"{alert.event.message} ({note})")

    def note_told(self, sink: str, events: Iterable[Event], now_s: float) -> None:
        """These were held until now, so no reminder is due yet."""
        for event in events:
            if (alert := self.firing.get(event.key)) and sink in alert.told_s:
                alert.told_s[sink] = now_s

    def acknowledge(
        self, name: str | None, device: str | None, zone: str | None, until_s: float | None
    ) -> list[Event]:
        """None means all. It lasts until the alert resolves, or else is a snooze `until_s`."""
        events = []
        for key, alert in self.firing.items():
            is_named = name in (None, key.name) or (key.is_of_a_rule and name == key.rule)
            if is_named and device in (None, key.device) and zone in (None, alert.event.zone):
                self._keep(key, replace(alert, acknowledged=True, snoozed_until_s=until_s))
                events.append(alert.event)
        if not events and (name or device or zone):
            firing = {alert.event.alert for alert in self.firing.values()}
            if name in firing or not name:
                cause = f"{name} is not firing" if name else "no alert is firing"
                raise InputError(f"{cause} for {' at '.join(filter(None, (device, zone)))}.")
            remedy = did_you_mean(name, firing) if firing else "Nor is any other alert."
            raise InputError(f"{name} is not firing.", remedy)
        return events

    def takers(self, event: Event) -> list[str]:
        key = event.key
        failing = key.device if key.kind == AlertKind.UNDELIVERED else None
        is_general = not key.is_of_a_rule and key.rule in (PIPELINE, key.device)
        device = key.device if key.device in self._named else ""
        kind = event.alert, event.severity, failing, event.blinds, is_general, device
        if kind not in self._takers:
            working = {name: sink for name, sink in self._sinks.items() if name != failing}
            able = [
                name
                for name, sink in working.items()
                if is_general or not sink.devices or device in sink.devices
            ]
            takers = [name for name in able if self._takes(self._sinks[name], event)]
            is_failure = not key.is_of_a_rule and event.severity != "info"
            # That the watch itself has failed must reach someone, whatever the routes say.
            self._takers[kind] = takers or ((able or list(working)) if is_failure else [])
        return self._takers[kind]

    def _takes(self, sink: Sink, event: Event) -> bool:
        if SEVERITIES.index(event.severity) < SEVERITIES.index(sink.severity):
            return False
        if sink.alerts is None or not set(sink.alerts).isdisjoint(_names(event)):
            return True
        return not event.key.is_of_a_rule and event.alert not in self._listed

    def _period_s(self, sink: Sink, event: Event) -> float:
        of_alerts_s = (self._repeat_s.get(name, math.inf) for name in _names(event))
        return min(sink.repeat or math.inf, *of_alerts_s)

    def _keep(self, key: AlertKey, alert: OpenAlert) -> None:
        self.firing[key] = alert
        self._table.put(row_key(key), vars(alert) | {"event": vars(alert.event)})


@lru_cache(maxsize=256)
def _standing_for(key: AlertKey, blinds: tuple[str, ...]) -> frozenset[str]:
    unknowns = (AlertKey(rule, AlertKind.UNKNOWN).name for rule in blinds)
    return frozenset([key.name, *[key.rule] * key.is_of_a_rule, *blinds, *unknowns])


def _names(event: Event) -> frozenset[str]:
    """The alerts whose sinks and reminders it has: a stale source stands in for each `.unknown`."""
    return _standing_for(AlertKey(*event.key[:2]), event.blinds)
