"""Raises `<source>.stale` when a device has been silent for too long, and `<source>.full`."""

from collections.abc import Container, Iterable, Iterator, Sequence

from streamuncertain.alerts.event import AlertKey, AlertKind, Event, Severity, Stamped, State
from streamuncertain.alerts.rule import Rule, gravest
from streamuncertain.pipeline.silence import Silence
from streamuncertain.times import spoken_duration

_MOST_NAMED = 5
_CAUSES = {
    "device": "no valid record for {}",
    "source": "no valid record from any device for {}",
    "clock": "its last record is dated before an earlier one, and its clock may have been set back",
}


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
            text = "still no valid record"
            for device in devices:
                yield self.event(stale, device, "firing", time_s, text + self._consequence(device))

    def _rely(self, disarmed: Container[str]) -> None:
        self._armed = armed = [rule for rule in self._rules if rule.name not in disarmed]
        self.severity: Severity = "info" if self._rules and not armed else gravest(armed)

    def stale(self, silence: Silence) -> Stamped:
        (self.silent.discard if silence.has_ended else self.silent.add)(silence.device)
        text = _CAUSES[silence.kind].format(spoken_duration(silence.lasted_s))
        text += self._consequence(silence.device)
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
            key, state, time_s, self.severity, f"{key.name}: {text}", blinds=self._blinds(device)
        )

    def _blinds(self, device: str) -> tuple[str, ...]:
        is_source = device == self._source
        return tuple(rule.name for rule in self._armed if is_source or rule.watches(device))

    def _consequence(self, device: str) -> str:
        blinds = self._blinds(device)
        names, more = blinds[:_MOST_NAMED], len(blinds) - _MOST_NAMED
        listed = ", ".join(names) + f" and {more:,} more" * (more > 0)
        return f", so {listed} cannot tell" if names else ""
