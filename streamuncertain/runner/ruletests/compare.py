"""Sets the events that came beside those expected."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from streamuncertain.alerts.event import AlertKey, Event
from streamuncertain.alerts.sinks.console import printable
from streamuncertain.errors import did_you_mean
from streamuncertain.runner.ruletests.spec import Case, Expected, Silence
from streamuncertain.times import iso_time, spoken_duration


@dataclass(frozen=True)
class Comparison:
    """`kept` gives, for each event that came on time, the place of its entry under `expect`."""

    events: Sequence[Event]
    start_s: float
    kept: dict[int, int]
    differences: list[str]
    broken_silences: list[str]

    @property
    def acceptable_changes(self) -> list[str]:
        """What `--update` may accept, which is nothing while a silence is broken."""
        return [] if self.broken_silences else self.differences


def compare(
    case: Case,
    events: Sequence[Event],
    start_s: float,
    tolerance_s: float,
    devices: Collection[str],
) -> Comparison:
    def offset_s(expected: Expected, event: Event) -> float:
        return event.time_s - expected.time.after(start_s)

    def allowed_s(expected: Expected) -> float:
        return (tolerance_s if expected.within is None else expected.within) + 5e-4

    def closing_s(place: int) -> float:
        return case.expect[place].time.after(start_s) + allowed_s(case.expect[place])

    # Serving first the window that closes first pairs off as many as can be.
    unmatched, kept, unmet = dict(enumerate(events)), {}, []
    for place in sorted(range(len(case.expect)), key=closing_s):
        expected = case.expect[place]
        for number, event in unmatched.items():
            if _alike(expected, event) and abs(offset_s(expected, event)) <= allowed_s(expected):
                kept[number] = place
                del unmatched[number]
                break
        else:
            unmet.append(expected)

    lines = []
    for expected in unmet:
        time_s = expected.time.after(start_s)
        text = f"{iso_time(time_s)}  {_title(expected)}"
        offsets = {n: offset_s(expected, e) for n, e in unmatched.items() if _alike(expected, e)}
        if not offsets:
            lines.append((time_s, f"missing  {text}"))
            continue
        nearest = min(offsets, key=lambda number: abs(offsets[number]))
        off, word = (
            spoken_duration(abs(offsets[nearest])),
            "late" if offsets[nearest] > 0 else "early",
        )
        came = f"came at {iso_time(unmatched.pop(nearest).time_s)}, {off} {word}"
        lines.append((time_s, f"{word:7}  {text}: {came} (±{allowed_s(expected):.3g} s allowed)"))
    for number, place in list(kept.items()):
        if wrong := _unlike(case.expect[place], events[number]):
            lines.append((events[number].time_s, f"wrong    {_described(events[number])}: {wrong}"))
            del kept[number]
    broken = [line for each in case.silence for line in _breaches(each, events, start_s, devices)]
    for event in unmatched.values():
        if f"noisy    {_described(event)}" not in broken:
            lines.append((event.time_s, f"extra    {_described(event)}"))
    differences = [printable(text) for _, text in sorted(lines)]
    return Comparison(events, start_s, kept, differences, [printable(text) for text in broken])


def _alike(expected: Expected, event: Event) -> bool:
    same = (expected.alert, expected.state) == (event.alert, event.state)
    return same and expected.device in (None, event.device) and expected.zone in (None, event.zone)


def _unlike(expected: Expected, event: Event) -> str:
    if expected.severity not in (None, event.severity):
        return f"it is {event.severity}, not {expected.severity}"
    if expected.message and expected.message not in event.message:
        return f"its message lacks {expected.message!r}"
    return ""


def _breaches(
    silence: Silence, events: Sequence[Event], start_s: float, devices: Collection[str]
) -> Iterator[str]:
    """The firings that reach into the span, even if they began before it.

    A silence that nothing could break would pass for ever, so that is a breach too.
    """
    begin_s = silence.begin.after(start_s) if silence.begin else -math.inf
    until_s = silence.until.after(start_s) if silence.until else math.inf
    if silence.device is not None and silence.device not in devices:
        remedy = did_you_mean(silence.device, devices)
        yield f"void     no device is named {silence.device}. {remedy}"
    if until_s < begin_s:
        yield f"void     a silence ends at {iso_time(until_s)}, before it begins"
    firing: dict[AlertKey, Event] = {}
    for event in events:
        if event.key.is_notice and (event.time_s < begin_s or not silence.alert):
            continue  # It is no alarm, and it does not last.
        is_named = silence.alert in (None, event.alert) and silence.zone in (None, event.zone)
        if is_named and silence.device in (None, event.device):
            if event.state == "firing" and event.time_s <= until_s:
                firing[event.key] = event
            elif (began := firing.pop(event.key, None)) and event.time_s > begin_s:
                yield f"noisy    {_described(began)}"
    yield from (f"noisy    {_described(event)}" for event in firing.values())


def _title(event: Event | Expected) -> str:
    subject = (
        event.subject
        if isinstance(event, Event)
        else " at ".join(filter(None, (event.device, event.zone)))
    )
    return f"{event.alert} {event.state}" + (f" [{subject}]" if subject else "")


def _described(event: Event) -> str:
    message = event.message.removeprefix(f"{event.alert}: ")
    return f"{iso_time(event.time_s)}  {_title(event)}: {message}"
