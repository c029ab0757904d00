"""Raises `<source>.stale` when a device has been silent for too long, and `<source>.full`."""

from collections.abc import Sequence

from streamuncertain.alerts.event import AlertKey, AlertKind, Event, Severity, Stamped, State
from streamuncertain.alerts.rule import Rule
from streamuncertain.pipeline.devices import Silence
from streamuncertain.times import spoken_duration

_MOST_NAMED = 5


class SourceWatch:
    """One cause gives one event, which names the rules that it blinds."""

    def __init__(self, source: str, severity: Severity, rules: Sequence[Rule]) -> None:
        self._source, self.severity = source, severity
        self._blinds = tuple(rule.name for rule in rules)

    def stale(self, silence: Silence) -> Stamped:
        text = f"no valid record for {spoken_duration(silence.lasted_s)}{self._consequence()}"
        state: State = "resolved" if silence.has_ended else "firing"
        text = "records are arriving again" if silence.has_ended else text
        event = self.event(AlertKind.STALE, silence.device, state, silence.time_s, text)
        return Stamped(silence.clock_s, 0 if silence.has_ended else -1, event)

    def full(self, refused: str, time_s: float) -> Event:
        text = (
            f"it has as many devices as `most_devices` allows, so new ones, from {refused!r} on, "
            "are NOT watched. Raise the limit, or retire some with `forget`"
        )
        return self.event(AlertKind.FULL, self._source, "firing", time_s, text)

    def event(self, kind: AlertKind, device: str, state: State, time_s: float, text: str) -> Event:
        key = AlertKey(self._source, kind, device)
        return Event.of(
            key, state, time_s, self.severity, f"{key.name}: {text}", blinds=self._blinds
        )

    def _consequence(self) -> str:
        names, more = self._blinds[:_MOST_NAMED], len(self._blinds) - _MOST_NAMED
        listed = ", ".join(names) + f" and {more:,} more" * (more > 0)
        return f", so {listed} cannot tell" if names else ""
