"""Notices when a device goes stale, and when it is heard again."""

from typing import Any, Literal, NamedTuple

import numpy as np

from streamuncertain.core.compiled import compiled
from streamuncertain.pipeline.batch import Table

HEARING = [
    ("heard_s", "f8"),  # Its latest sign of life, or else when the wait for it began.
    ("heard_time_s", "f8"),  # The same instant, as an event would show it,
    ("heard_offset_s", "f8"),  # and how far the wall clock then led the pipeline's.
    ("stale_after_s", "f8"),
    ("stale_at_s", "f8"),
    ("is_stale", "?"),
    ("is_doubted", "?"),  # Its last record was an old one, which may have been of the present.
]
"""Fields for a device's dtype."""
SILENCE = np.dtype(
    [
        ("device", "i8"),
        *((name, "f8") for name in ("clock_s", "time_s", "lasted_s", "usual_s")),
        ("has_ended", "?"),
        ("is_doubted", "?"),
    ],
    align=True,
)


class Silence(NamedTuple):
    """A device went stale, or, if `has_ended`, was heard again."""

    device: str
    has_ended: bool
    clock_s: float
    time_s: float
    lasted_s: float
    usual_s: float = 0.0
    """The device's usual interval, or 0 if that is not known."""
    kind: Literal["device", "clock", "source"] = "device"
    """The device is silent; or its clock is in doubt; or all of the source's devices are silent."""


@compiled
def hear(device: Any, clock_s: float, time_s: float, offset_s: float) -> None:
    device.heard_s, device.heard_time_s, device.heard_offset_s = clock_s, time_s, offset_s
    device.stale_at_s, device.is_doubted = clock_s + device.stale_after_s, False


@compiled
def check_silence(
    device: Any, number: int, clock_s: float, offset_s: float, silences: Table, count: int
) -> int:
    """Add to the `count` silences if the device has gone stale. Gives the new count."""
    if device.is_stale or clock_s <= device.stale_at_s:
        return count
    device.is_stale, silence = True, silences[count]
    silence.device, silence.has_ended, silence.clock_s = number, False, device.stale_at_s
    silence.lasted_s, silence.usual_s = device.stale_at_s - device.heard_s, device.usual_s
    silence.time_s = device.heard_time_s + silence.lasted_s + offset_s - device.heard_offset_s
    silence.is_doubted = device.is_doubted
    return count + 1


@compiled
def end_silence(
    device: Any, number: int, clock_s: float, time_s: float, silences: Table, count: int
) -> int:
    if not device.is_stale:
        return count
    device.is_stale, silence = False, silences[count]
    silence.device, silence.has_ended, silence.clock_s = number, True, clock_s
    silence.lasted_s, silence.time_s = clock_s - device.heard_s, time_s
    if time_s < device.heard_time_s + device.stale_at_s - device.heard_s:  # A late record.
        silence.time_s = device.heard_time_s + silence.lasted_s
    return count + 1


@compiled
def expire(table: Table, until_s: float, offset_s: float, silences: Table) -> tuple[int, float]:
    """Gives how many devices went stale before `until_s`, and when the next one would."""
    count, next_s = 0, np.inf
    for number in range(len(table)):
        count = check_silence(table[number], number, until_s, offset_s, silences, count)
        if not table[number].is_stale:
            next_s = min(next_s, table[number].stale_at_s)
    return count, next_s
