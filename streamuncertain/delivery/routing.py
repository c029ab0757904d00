"""Who is told of what, and when: routes, escalation, reminders and acknowledgement.

No clock and no I/O. Times are the computer's, since it is people who are waiting.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import get_args

from streamuncertain.alerts.event import Event, Severity, event_id
from streamuncertain.alerts.sinks.sink import Sink
from streamuncertain.delivery.store import Table
from streamuncertain.errors import InputError, did_you_mean
from streamuncertain.times import spoken_duration

UNDELIVERED = "pipeline.undelivered"
"""Its device is the sink that fails."""

_SEVERITIES = get_args(Severity)


@dataclass
class OpenAlert:
    """An alert that is firing. `told_s` is when each sink was last told of it."""

    event: Event
    since_s: float
    acknowledged: bool = False
    told_s: dict[str, float] = field(default_factory=dict)


class Router:
    def __init__(
        self, sinks: Mapping[str, Sink], repeat_s: Mapping[str, float], table: Table
    ) -> None:
        self._sinks, self._repeat_s, self._table = sinks, repeat_s, table
        self._listed = {alert for sink in sinks.values() for alert in sink.alerts or []}
        self._takers: dict[tuple[str, Severity, str | None], list[str]] = {}
        self.firing = {
            key: OpenAlert(**saved | {"event": Event(**saved["event"])})
            for key, saved in table.take_found().items()
        }

    def is_firing(self, alert: str, device: str) -> bool:
        return event_id(alert, device) in self.firing

    def is_unacknowledged(self, alert: str, device: str) -> bool:
        found = self.firing.get(event_id(alert, device))
        return found is not None and not found.acknowledged

    def route(self, event: Event, now_s: float) -> list[str]:
        """The sinks to tell at once. Whoever heard that it fired hears that it resolved."""
        key = event_id(event.alert, event.device)
        prompt = [name for name in self.takers(event) if not self._sinks[name].after]
        if event.state == "firing":
            self._keep(key, OpenAlert(event, now_s, told_s=dict.fromkeys(prompt, now_s)))
            return prompt
        self._table.remove(key)
        ended = self.firing.pop(key, None)
        return [name for name in ended.told_s if name in self._sinks] if ended else prompt

    def due(self, now_s: float, idle: Collection[str]) -> Iterator[tuple[str, Event]]:
        """Escalations, and reminders for `idle` sinks, so that they never pile up in a backlog."""
        for key, alert in self.firing.items():
            if alert.acknowledged:
                continue
            alert.since_s = min(alert.since_s, now_s)  # The clock may have been set back.
            lasted_s = now_s - alert.since_s
            for name in self.takers(alert.event):
                sink = self._sinks[name]
                if name in alert.told_s:
                    waited_s = abs(now_s - alert.told_s[name])
                    is_due = name in idle and waited_s >= self._period_s(sink, alert.event)
                else:
                    is_due = lasted_s >= sink.after
                if is_due:
                    alert.told_s[name] = now_s
                    self._keep(key, alert)
                    note = f"still firing after {spoken_duration(round(lasted_s))}"
                    yield name, replace(alert.event, message=f"{alert.event.message} ({note})")

    def acknowledge(self, name: str | None, device: str | None) -> list[Event]:
        """None means all. It lasts until the alert resolves."""
        events = []
        for key, alert in self.firing.items():
            event = alert.event
            if name in (None, event.alert, _rule(event)) and device in (None, event.device):
                self._keep(key, replace(alert, acknowledged=True))
                events.append(event)
        if not events and (name or device):
            firing = {alert.event.alert for alert in self.firing.values()}
            if name in firing or not name:
                cause = f"{name} is not firing" if name else "no alert is firing"
                raise InputError(f"{cause} for {device}.")
            remedy = did_you_mean(name, firing) if firing else "Nor is any other alert."
            raise InputError(f"{name} is not firing.", remedy)
        return events

    def takers(self, event: Event) -> list[str]:
        failing = event.device if event.alert == UNDELIVERED else None
        kind = event.alert, event.severity, failing
        if kind not in self._takers:
            able = [name for name in self._sinks if name != failing]
            takers = [name for name in able if self._takes(self._sinks[name], event)]
            # That the watch itself has failed must reach someone, whatever the routes say.
            self._takers[kind] = takers or (able if _is_built_in(event) else [])
        return self._takers[kind]

    def _takes(self, sink: Sink, event: Event) -> bool:
        if _SEVERITIES.index(event.severity) < _SEVERITIES.index(sink.severity):
            return False
        if sink.alerts is None or event.alert in sink.alerts or _rule(event) in sink.alerts:
            return True
        return _is_built_in(event) and event.alert not in self._listed

    def _period_s(self, sink: Sink, event: Event) -> float:
        of_alert_s = self._repeat_s.get(event.alert) or self._repeat_s.get(_rule(event))
        return min(sink.repeat or math.inf, of_alert_s or math.inf)

    def _keep(self, key: str, alert: OpenAlert) -> None:
        self.firing[key] = alert
        self._table.put(key, vars(alert) | {"event": vars(alert.event)})


def _rule(event: Event) -> str:
    return event.alert.removesuffix(".unknown")


def _is_built_in(event: Event) -> bool:
    return "." in _rule(event)
