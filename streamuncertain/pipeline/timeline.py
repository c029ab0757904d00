"""Places each record on its device's own timeline, whatever the device's clock does.

The timeline is `elapsed_s`: the device's time, with its faults taken out. The times of arrival
show what is a fault. A backlog arrives faster than its times advance, so it is history. A clock
that was set back goes on at the pace of arrival, so it is followed. A clock that leaps ahead of
the arrivals is followed too, but the leap counts for nothing, and so shortens no timer.
"""

from typing import Any

import numpy as np

from streamuncertain.core.compiled import compiled
from streamuncertain.pipeline.cadence import UNLEARNT_STALE_S
from streamuncertain.times import FIRST_DATE_S

PRESENT, REPEAT, HISTORY, DOUBTFUL = range(4)
"""A record is newer than its device's newest, or repeats that one's time, or is older. An older
one that comes alone is doubtful: it is late, or else the first from a clock that was set back."""

LEAP_S = 60.0
"""A time that runs this far ahead of both its arrival and the computer's clock is wrong."""
JITTER_S = 2.0
"""How far a sound clock and the arrivals may disagree: many devices state only whole seconds."""
LONGEST_BACKLOG_S = 30 * 86_400.0
_PROOF_OF_PACE_S = 10.0
_SUMMER_TIME_S = 3600.0
_SETTLING_S, _LONGEST_AWAITED_PACE_S = 120.0, 600.0
_PACED_SPAN_S = 2.5
_SAME_ARRIVAL_S = 0.25
_EVEN_STEPS_OF_A_PACE = 3

TIMELINE = [
    # The newest record: its stated time, and its arrival by the pipeline's and the wall clock.
    ("stated_s", "f8"),
    ("arrival_s", "f8"),
    ("wall_s", "f8"),
    ("stated_step_s", "f8"),
    ("repeats_for_s", "f8"),  # For how long a coarse clock may go on stating that time.
    ("shift_s", "f8"),  # From a stated time to the timeline.
    ("former_shift_s", "f8"),  # As it was before the latest fault, which may be a lone record's.
    ("paced_s", "f8"),  # For how long stated times have kept pace with the arrivals.
    ("lead_s", "f8"),  # The most that the timeline has led the arrivals. NaN until it kept pace.
    # A run of older records: when it began, and where it last failed to keep pace.
    ("older_since_s", "f8"),
    ("older_stated_s", "f8"),
    ("older_arrival_s", "f8"),
    ("spoke_s", "f8"),  # The arrival of its latest record of any age.
    # The stated times on either side of its latest outage, in which a backlog falls.
    ("outage_from_s", "f8"),
    ("outage_to_s", "f8"),
    # The latest row given out.
    ("elapsed_s", "f8"),
    ("time_s", "f8"),
    ("step_s", "f8"),
    ("ties", "i4"),  # How many earlier rows have the same `elapsed_s`.
    # The usual step, and how much of a much longer one the lines that follow it may have waited.
    ("even_steps", "i4"),
    ("pace_s", "f8"),
    ("owed_s", "f8"),
]
"""Fields for a device's dtype. Those in `UNSET` start as NaN, and the rest as 0."""
UNSET = ["stated_s", "lead_s", "older_since_s", "elapsed_s"]


@compiled
def classify(
    device: Any, stated_s: float, clock_s: float, wall_s: float, is_ordered: bool, is_wired: bool
) -> int:
    """Say what a record is, and correct the timeline for any fault of the clock that it shows."""
    quiet_s, device.spoke_s = clock_s - device.spoke_s, clock_s
    if np.isnan(device.stated_s):
        return PRESENT
    step_s, waited_s = stated_s - device.stated_s, clock_s - device.arrival_s
    by_arrival_s = device.stated_s + device.shift_s + waited_s - stated_s
    if is_ordered:
        _shift(device, by_arrival_s if step_s < 0 else device.shift_s)
        return PRESENT
    if step_s == 0:
        return REPEAT if waited_s >= JITTER_S else PRESENT

    passed_s = wall_s - device.wall_s
    if abs(step_s - waited_s) <= JITTER_S and step_s > 0:
        is_real_time = abs(step_s - waited_s) < 0.4 * waited_s  # And not a log played fast.
        device.paced_s += waited_s * is_real_time
    elif abs(by_arrival_s - device.former_shift_s) <= JITTER_S < abs(by_arrival_s - device.shift_s):
        device.shift_s = device.former_shift_s
    elif abs(step_s - passed_s) <= JITTER_S < abs(passed_s - waited_s):
        _shift(device, by_arrival_s)  # The computer slept, or it keeps the device's time.
    elif step_s > 0:
        device.paced_s = 0.0
        if _is_leap(device, stated_s, clock_s, wall_s):
            _shift(device, by_arrival_s)
    else:
        age = _age_of_older(device, stated_s, clock_s, wall_s, quiet_s, is_wired)
        if age != PRESENT:
            return age
        _shift(device, by_arrival_s)
    return PRESENT


@compiled
def _is_leap(device: Any, stated_s: float, clock_s: float, wall_s: float) -> bool:
    step_s = stated_s - device.stated_s
    is_hurried = clock_s - device.arrival_s < JITTER_S
    if is_hurried and step_s <= min(device.stated_step_s + 0.5, LEAP_S):
        return False  # Its usual step, though it came early: a burst, or a log played fast.
    if not np.isnan(device.lead_s):
        return bool(stated_s + device.shift_s - clock_s > device.lead_s + JITTER_S)
    is_early = step_s > clock_s - device.arrival_s + LEAP_S
    # A second record that is suddenly on time may be a clock that has just been set.
    ahead_s = LEAP_S if device.stated_step_s else -LEAP_S
    return bool(is_early and (stated_s > wall_s + ahead_s or step_s > LONGEST_BACKLOG_S))


@compiled
def _age_of_older(
    device: Any, stated_s: float, clock_s: float, wall_s: float, quiet_s: float, is_wired: bool
) -> int:
    """`PRESENT` if it shows that the clock was set back. A backlog follows close on a record."""
    is_in_outage = device.outage_from_s < stated_s < device.outage_to_s
    is_alone = quiet_s > (LEAP_S if is_in_outage else _PROOF_OF_PACE_S)
    was_ahead = is_alone or device.stated_s > device.wall_s + LEAP_S
    behind_s = device.stated_s - stated_s
    if (was_ahead and abs(stated_s - wall_s) <= JITTER_S) or behind_s > LONGEST_BACKLOG_S:
        return PRESENT
    if is_alone and abs(behind_s + clock_s - device.arrival_s - _SUMMER_TIME_S) <= JITTER_S:
        return PRESENT
    age = DOUBTFUL if is_alone else HISTORY
    if is_in_outage:
        return age
    if np.isnan(device.older_since_s):
        device.older_since_s = clock_s
    else:
        step_s, waited_s = stated_s - device.older_stated_s, clock_s - device.older_arrival_s
        if is_wired and step_s > 0 and clock_s - device.older_since_s > device.stale_after_s:
            return PRESENT  # It has no store of old records, so is a log that plays fast in a loop.
        if abs(step_s - waited_s) <= 1 + 0.05 * waited_s:
            return PRESENT if max(step_s, waited_s) >= _PROOF_OF_PACE_S else age
    device.older_stated_s, device.older_arrival_s = stated_s, clock_s
    return age


@compiled
def settling_s(device: Any) -> float:
    """How long to wait for a record that shows what a doubtful one was."""
    is_due = device.even_steps >= _EVEN_STEPS_OF_A_PACE and device.pace_s <= _LONGEST_AWAITED_PACE_S
    return float(_SETTLING_S + is_due * device.pace_s)


@compiled
def is_frozen(device: Any, clock_s: float, is_wired: bool) -> bool:
    """Whether it has repeated its newest time for longer than a coarse clock would explain."""
    is_fine = is_wired and device.stated_s % 60 != 0
    limit_s = device.repeats_for_s or (LEAP_S if is_fine else UNLEARNT_STALE_S)
    return bool(clock_s - device.arrival_s > limit_s)


@compiled
def _shift(device: Any, shift_s: float) -> None:
    if shift_s != device.shift_s:
        device.former_shift_s, device.shift_s = device.shift_s, shift_s


@compiled
def place_record(
    device: Any, stated_s: float, clock_s: float, wall_s: float, is_ordered: bool
) -> None:
    """Move the timeline on to a record of the present."""
    elapsed_s = stated_s + device.shift_s
    unwatched_s = (wall_s - device.wall_s) - (clock_s - device.arrival_s)
    before_s = device.elapsed_s
    _move_to(device, elapsed_s)
    if unwatched_s > JITTER_S:  # No timer counts that time, but the world has moved on.
        device.step_s += unwatched_s
    is_second = device.stated_step_s == 0 and device.shift_s < 0
    if is_second and stated_s - device.stated_s > device.step_s:
        device.step_s = stated_s - device.stated_s  # Its first may have been a late one.
    if min(stated_s - device.stated_s, clock_s - device.arrival_s) > device.stale_after_s:
        device.outage_from_s, device.outage_to_s = device.stated_s, stated_s
    if not is_ordered:
        _spread_buffered(device, stated_s - device.stated_s)

    # An event shows the stated time, unless the arrival shows that to be the wrong one.
    expected_s = device.time_s + (elapsed_s - before_s) + unwatched_s
    is_wrong = device.shift_s != 0 and abs(expected_s - wall_s) + LEAP_S < abs(stated_s - wall_s)
    device.time_s = stated_s
    if not is_ordered and (is_wrong or stated_s < FIRST_DATE_S):
        device.time_s = expected_s if is_wrong else wall_s

    if device.paced_s >= _PACED_SPAN_S and not elapsed_s - clock_s <= device.lead_s:
        device.lead_s = elapsed_s - clock_s
    device.stated_step_s = stated_s - device.stated_s if stated_s > device.stated_s else 0.0
    if device.stated_step_s:
        # It grows by steps, so that a clock that froze once is not taken for a coarse one.
        was_s, was_repeated = device.repeats_for_s, device.heard_s >= device.arrival_s + JITTER_S
        tick_s = min(device.stated_step_s, 2 * was_s or np.inf) if was_repeated or not was_s else 0
        device.repeats_for_s = max(2 * tick_s, was_s / 2, LEAP_S)
    if stated_s != device.stated_s:
        device.stated_s, device.arrival_s, device.wall_s = stated_s, clock_s, wall_s
    device.older_since_s = np.nan


@compiled
def place_by_arrival(device: Any, clock_s: float) -> None:
    """Move the timeline on to a row that brings no time of its own, such as a ping."""
    _move_to(device, device.stated_s + device.shift_s + clock_s - device.arrival_s)
    device.time_s += device.step_s


@compiled
def _move_to(device: Any, elapsed_s: float) -> None:
    """A late record may lie before rows that were placed by their arrival, and keeps its place."""
    if np.isnan(device.elapsed_s):
        device.elapsed_s, device.step_s = elapsed_s, np.inf
    elif elapsed_s != device.elapsed_s:
        device.step_s = max(elapsed_s - device.elapsed_s, 0.0)
        device.elapsed_s, device.ties = elapsed_s, 0
    else:
        device.step_s = 0.0
        device.ties += 1


@compiled
def _spread_buffered(device: Any, step_s: float) -> None:
    """Lines of a regular device that waited out a stall get their usual spacing back."""
    is_regular = device.even_steps >= _EVEN_STEPS_OF_A_PACE
    if step_s < min(_SAME_ARRIVAL_S, device.pace_s / 4):
        device.step_s = max(device.step_s, min(device.pace_s, device.owed_s))
        device.owed_s = max(device.owed_s - device.pace_s, 0.0)
    elif is_regular and step_s > 2 * device.pace_s and not device.owed_s:
        device.owed_s = step_s - device.pace_s
    elif step_s > 0:
        is_even = abs(step_s - device.pace_s) < 0.3 * device.pace_s
        device.even_steps = device.even_steps + (not is_regular) if is_even else 0
        device.pace_s, device.owed_s = step_s, 0.0
