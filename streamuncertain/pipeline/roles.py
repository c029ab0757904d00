"""Decides what each reading is to its device: a record, a ping, or too old to use."""

from typing import Any

import numpy as np

from streamuncertain.core.arrays import Bools, Floats, Ints
from streamuncertain.core.compiled import compiled
from streamuncertain.pipeline.batch import Table
from streamuncertain.pipeline.cadence import (
    INTERVALS_UNTIL_STALE,
    UNLEARNT_STALE_S,
    learn_interval,
    learnt_stale_s,
)
from streamuncertain.pipeline.driver import Readings
from streamuncertain.pipeline.field_times import take_news
from streamuncertain.pipeline.silence import (
    check_silence,
    end_silence,
    hear,
)
from streamuncertain.pipeline.timeline import (
    DOUBTFUL,
    HISTORY,
    LEAP_S,
    PRESENT,
    REPEAT,
    classify,
    is_frozen,
    place_by_arrival,
    place_record,
    settling_s,
)

RECORD, PARTIAL, VOID, RETAINED, RECHECK, PING, BARE_PING, OLDER, FROZEN, EXPIRED = range(10)
"""A row's role. It comes with one of the first five, and may leave with one of the others.

A recheck has no values, and only lets time pass. A ping's fix is an old one, so it brings only its
other fields, and a bare ping none. A void row, and those from `OLDER` on, give no record.
"""


def roles_of(readings: Readings) -> Ints:
    roles = np.full(len(readings), RECORD)
    if readings.retained is not None:
        roles[readings.retained] = RETAINED
    if readings.partial is not None and readings.partial.any():
        is_void: Bools = readings.partial.copy()
        for column in readings.columns.values():
            is_void &= np.isnan(column)
        roles[readings.partial] = PARTIAL
        roles[is_void] = VOID
    return roles


@compiled
def follow_records(
    table: Table,
    numbers: Ints,
    stated_s: Floats,
    clocks_s: Floats,
    offset_s: float,
    is_ordered: bool,
    stale_after_s: float,
    interval_s: float,
    first_record_s: float,
    has_pings: bool,
    is_wired: bool,
    may_freeze: bool,
    field_times_s: Floats,
    fields: Bools,
    roles: Ints,
    rows: Table,
    ties: Ints,
    silences: Table,
) -> int:
    count = 0
    for row in range(len(numbers)):
        number, clock_s, role = numbers[row], clocks_s[row], roles[row]
        device, wall_s = table[number], clock_s + offset_s
        if number and (table[0].is_stale or table[0].stale_at_s < np.inf):
            count = check_silence(table[0], 0, clock_s, offset_s, silences, count)
            count = end_silence(table[0], 0, clock_s, wall_s, silences, count)
            table[0].stale_at_s = np.inf
        if np.isnan(device.heard_s):
            device.stale_after_s = stale_after_s or first_record_s
            hear(device, clock_s, wall_s, offset_s)
        count = check_silence(device, number, clock_s, offset_s, silences, count)

        heard_s, age = clock_s, PRESENT
        if role == RETAINED:
            heard_s -= max(wall_s - stated_s[row], 0.0)
            limit_s = device.stale_after_s if device.intervals else UNLEARNT_STALE_S
            if clock_s - heard_s > (stale_after_s or limit_s):
                role = EXPIRED
                if np.isnan(device.stated_s):
                    hear(device, heard_s, stated_s[row], offset_s)
                    device.stale_at_s = clock_s
            elif stated_s[row] <= device.stated_s:
                heard_s, age = device.heard_s, HISTORY
        elif role == RECHECK and (device.is_stale or np.isnan(device.stated_s)):
            role = EXPIRED
        elif role != VOID and role != RECHECK:
            age = classify(device, stated_s[row], clock_s, wall_s, is_ordered, is_wired)
        if role != EXPIRED:
            is_ping = age == REPEAT and has_pings
            may_be_old = fields.shape[1] if age >= HISTORY else int(is_ping)
            at_s = stated_s[row] + device.shift_s
            has_news = take_news(field_times_s, number, fields, row, at_s, may_be_old)
            if is_ping:
                role = PING
            elif age != PRESENT and not has_news:
                role = _role_of_old(device, role, age, clock_s, has_pings, is_wired, may_freeze)
        roles[row] = role
        if role == VOID or role >= OLDER:
            continue

        is_timed = age == PRESENT and role != RECHECK
        if is_timed:
            place_record(device, stated_s[row], heard_s, heard_s + offset_s, is_ordered)
        else:
            place_by_arrival(device, clock_s)
        if np.isnan(device.heard_since_s) or (device.is_stale and role != PARTIAL):
            device.heard_since_s = clock_s
        if role != PARTIAL and role != RECHECK:
            if role != BARE_PING:
                is_unpaced = is_timed and role == RECORD and not device.paced_s
                step_s = min(device.stated_step_s, LEAP_S) if is_unpaced else 0.0
                learn_interval(device, heard_s, step_s, device.stale_after_s, 0.1 * is_wired)
            learnt_s = learnt_stale_s(device)
            if not device.intervals:
                learnt_s = max(learnt_s, INTERVALS_UNTIL_STALE * interval_s)
            device.stale_after_s = stale_after_s or learnt_s
            count = end_silence(device, number, clock_s, device.time_s, silences, count)
            hear(device, heard_s, device.time_s - (not is_timed) * (clock_s - heard_s), offset_s)

        given = rows[row]
        given.time_s, given.elapsed_s, ties[row] = device.time_s, device.elapsed_s, device.ties
        given.step_s = device.step_s if device.is_running else np.inf
        given.stale_after_s, given.heard_since_s = device.stale_after_s, device.heard_since_s
        given.fresh_until_s = device.stale_at_s
        if role == PARTIAL:
            given.fresh_until_s = clock_s + device.stale_after_s
        device.is_running = True
    return count


@compiled
def _role_of_old(
    device: Any,
    role: int,
    age: int,
    clock_s: float,
    has_pings: bool,
    is_wired: bool,
    may_freeze: bool,
) -> int:
    """For a record that is the newest of none of its fields."""
    if role == RETAINED:
        return EXPIRED
    if has_pings:  # A phone states the time of its fix, which is often an old one.
        return BARE_PING
    if age == REPEAT:
        if device.is_doubted and not device.is_stale:  # Its last records were sent again.
            device.stale_at_s = max(device.heard_s + device.stale_after_s, device.stale_at_s)
            device.is_doubted = False
        return FROZEN if may_freeze and is_frozen(device, clock_s, is_wired) else role
    settled_s = clock_s + settling_s(device)
    if age == DOUBTFUL and settled_s < device.stale_at_s:
        device.stale_at_s, device.is_doubted = settled_s, True
    return OLDER
