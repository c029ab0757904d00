"""Says when the watch itself lapsed: `pipeline.gap`, and alerts that a changed config ends."""

from collections.abc import Iterator

from streamuncertain.alerts.event import PIPELINE, AlertKey, AlertKind, Event, Severity, State
from streamuncertain.alerts.rule_watch import endings
from streamuncertain.alerts.saved import Saved
from streamuncertain.engine.messages import Gap, Start
from streamuncertain.times import spoken_duration

_CHANGED = "no longer watched as it was, since the config changed"


def gap_events(gap: Gap, severity: Severity) -> Iterator[Event]:
    span = spoken_duration(abs(gap.span_s))
    cause = f"the clock was set back by {span}"
    if gap.span_s > 0:
        cause = f"not watching for {span}: the machine slept or stalled, or its clock jumped"
    return _over_already(cause, gap.time_s, severity)


def restart_events(start: Start, severity: Severity) -> Iterator[Event]:
    """Someone chose a stop, so it is less grave than a crash."""
    if not (start.clock and start.is_restart):
        return iter(())
    if start.clock.get("was_lost"):
        cause = "the state file was empty, so what was firing, marked and unsent is forgotten"
        return _over_already(cause, start.wall_s, severity)
    span = spoken_duration(round(start.clock_s - start.clock["watermark_s"], 1))
    if start.clock.get("has_stopped"):
        milder: Severity = "info" if severity == "info" else "warning"
        return _over_already(f"not watching for {span}: it was stopped", start.wall_s, milder)
    cause = f"not watching for up to {span}: it crashed or was killed, or the power failed"
    return _over_already(cause, start.wall_s, severity)


def outdated_events(saved: Saved, time_s: float) -> Iterator[Event]:
    """Resolves what was firing for a rule or a source that no longer exists as it was."""
    state = saved.state or {}
    if saved.part == "alert":
        key = AlertKey(saved.name, AlertKind.RULE, saved.device, saved.zone)
        yield from endings(key, state, time_s, _CHANGED)
    elif saved.part == "full" or (
        saved.part == "device" and state.get("is_told", state["is_stale"])
    ):
        kind = AlertKind.FULL if saved.part == "full" else AlertKind.STALE
        key = AlertKey(saved.name, kind, saved.device or saved.name)
        text = "there may be room again, after a restart" if saved.part == "full" else _CHANGED
        yield Event.of(key, "resolved", time_s, state["severity"], f"{key.name}: {text}")


def _over_already(cause: str, time_s: float, severity: Severity) -> Iterator[Event]:
    """A gap is seen only once it is over, so it fires and resolves together."""
    key = AlertKey(PIPELINE, AlertKind.GAP)
    texts: dict[State, str] = {"firing": cause, "resolved": "watching again"}
    for state, text in texts.items():
        yield Event.of(key, state, time_s, severity, f"{key.name}: {text}")
