"""Raises `<source>.stale` when a device has been silent for too long, and `<source>.full`."""

from collections.abc import Container, Iterable, Iterator, Sequence

from streamuncertain.alerts.event import AlertKey, AlertKind, Event, Severity, Stamped, State
from streamuncertain.alerts.rule import Rule, gravest
from streamuncertain.pipeline.devices import Silence
from streamuncertain.times import spoken_duration

_MOST_NAMED = 5


class SourceWatch:
    """One cause gives one event, which names the rules that it blinds.

    While all of those are disarmed, its events are only `info`: after weighing anchor, the GPS may
    be switched off.
    """

    def __init__(
        self,
        source: str,
        rules: Sequence[Rule],
        disarmed: Container[str],
        silent: Iterable[str],
    ) -> None:
        self._source, self._rules, self.silent = source, rules, set(silent)
        self._rely(disarmed)

    def rearm(self, disarmed: Container[str], time_s: float) -> Iterator[Event]:
        """A silence that has become more grave, or less, is announced afresh."""
        was, stale, devices = self.severity, AlertKind.STALE, sorted(self.silent)
        why = "the alerts that need it were armed or disarmed"
        endings = [self.event(stale, device, "resolved", time_s, why) for device in devices]
        self._rely(disarmed)
        if self.severity != was:
            yield from endings
            text = f"still no valid record{self._consequence()}"
            yield from (self.event(stale, device, "firing", time_s, text) for device in devices)

    def _rely(self, disarmed: Container[str]) -> None:
        armed = [rule for rule in self._rules if rule.name not in disarmed]
        self._armed = armed
        self.severity: Severity = "info" if self._rules and not armed else gravest(armed)

    def stale(self, silence: Silence) -> Stamped:
        (self.silent.discard if silence.has_ended else self.silent.add)(silence.device)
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
