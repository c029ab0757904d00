"""The life of an alert: quiet, pending, firing and clearing, and beside those perhaps unknown.

No clock and no I/O, so a replay reproduces live events. Doubt restarts no timer: only contrary
evidence does. Nothing resolves without evidence, since losing the signal is no sign of safety.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from streamuncertain.core.arrays import Bools, Floats, Ints
from streamuncertain.core.compiled import compiled
from streamuncertain.pipeline.batch import Records, Table

NO, UNDECIDED, YES, UNTESTED = range(4)
"""What an SPRT found."""

LATE_RECORD_S = 2.0
"""A timer that has run out waits this long for a record that is on its way."""
RELAPSE_S = 1800.0
"""An `.unknown` that returns within this time resolves only after as long without doubt."""
_ROUNDING_S = 1e-6


class Phase(IntEnum):
    QUIET = 0
    PENDING = 1
    """The condition holds, and `for` is running."""
    FIRING = 2
    CLEARING = 3
    """Still firing, but the condition has ceased and `keep_firing_for` is running."""


class Doubt(IntEnum):
    NONE = 0
    GROWING = 1
    """The rule cannot tell, and `unknown_after` is running."""
    UNKNOWN = 2


class Finding(IntEnum):
    """What the latest record showed. It stands until that record is stale."""

    NOTHING = 0
    HOLDS = 1
    LIKELY = 2
    CEASED = 3


class Transition(IntEnum):
    FIRED = 0
    RESOLVED = 1
    BECAME_UNKNOWN = 2
    BECAME_KNOWN = 3


class AlertState(NamedTuple):
    """One alert's state. Its timers hold the device's `elapsed_s` at which they began."""

    phase: int = Phase.QUIET
    doubt: int = Doubt.NONE
    finding: int = Finding.NOTHING
    since_s: float = 0.0
    doubt_since_s: float = 0.0
    # The latest record. `wall_time_s` is its time less the wall clock's lead at its arrival.
    elapsed_s: float = 0.0
    clock_s: float = 0.0
    wall_time_s: float = 0.0
    fresh_until_s: float = -np.inf
    due_s: float = np.inf
    """When, on the pipeline's clock, a timer will end if no record comes."""
    wary_until_s: float = 0.0
    """Until this `elapsed_s`, a new `.unknown` is a relapse."""


class Change(NamedTuple):
    """`row` is the record that brought it about. If `by_clock`, that is the one that stood, and
    -1 for one of an earlier batch."""

    transition: int
    alert: int
    row: int
    by_clock: bool
    elapsed_s: float
    time_s: float
    clock_s: float


def _dtype(fields: Any) -> np.dtype[Any]:
    return np.dtype(list(fields.__annotations__.items()), align=True)


STATE, _CHANGE = _dtype(AlertState), _dtype(Change)


class Timing(NamedTuple):
    for_s: float
    keep_firing_for_s: float
    unknown_after_s: float
    unsure_after_s: float
    """As `unknown_after_s`, for a rule that can be evaluated but is only likely."""


class Evidence(NamedTuple):
    """The tests' findings for each record."""

    raises: Ints
    """Pr > `probability`. It is the costly test, so it may be left UNTESTED until it is wanted."""
    clears: Ints
    """Pr < `clear_probability`."""
    likely: Ints
    """Pr > 0.5."""
    missing: Bools
    """The rule could not be evaluated."""
    excused: Bools
    """Missing, for a reason that is not yet news, or that `<source>.stale` tells."""

    def is_safe(self) -> Bools:
        """The rows that would leave a quiet alert as it is."""
        safe: Bools = (self.clears == YES) & (self.raises == NO) & (self.likely == NO)
        return safe & ~self.missing


def advance(
    states: Table,
    timing: Timing,
    alert: Ints,
    rows: Ints,
    records: Records,
    offset_s: float,
    evidence: Evidence,
    allowance: int,
) -> tuple[Table, list[Change], Ints]:
    """Take `states[alert[n]]` through the record `rows[n]`, for each n.

    Gives the new states and the changes on the way, which stand only if no rows are wanted. The
    wanted rows are the UNTESTED ones met while not firing, up to `allowance` in each spell.
    """
    states, changes = states.copy(), np.empty(4 * len(rows), _CHANGE)
    wanted = np.zeros(len(records), np.bool_)
    times = (records.elapsed_s, records.clock_s, records.time_s, records.fresh_until_s)
    progress = (np.zeros(len(states), np.int64), np.full(len(states), -1))
    count = _advance(
        states, timing, alert, rows, times, offset_s, evidence, allowance, progress, wanted, changes
    )
    return states, list(map(Change._make, changes[:count].tolist())), np.flatnonzero(wanted)


def expire(states: Table, timing: Timing, until_s: float, offset_s: float) -> list[Change]:
    """End, in place, the timers that run out before `until_s`."""
    changes = np.empty(2 * len(states), _CHANGE)
    count = _expire(states, timing, until_s, offset_s, changes)
    return list(map(Change._make, changes[:count].tolist()))


def load_compiled_code(records: Records) -> None:
    """A quiet alert never runs it, so the first alarm would otherwise wait for the compiler."""
    none, timing = np.zeros(0, np.int64), Timing(0.0, 0.0, 0.0, 0.0)
    evidence = Evidence(none, none, none, none > 0, none > 0)
    advance(np.zeros(0, STATE), timing, none, none, records, 0.0, evidence, 0)
    expire(np.zeros(0, STATE), timing, 0.0, 0.0)


@compiled
def _advance(
    states: Table,
    timing: Timing,
    alerts: Ints,
    rows: Ints,
    times: tuple[Floats, Floats, Floats, Floats],
    offset_s: float,
    evidence: Evidence,
    allowance: int,
    progress: tuple[Ints, Ints],
    wanted: Bools,
    changes: Table,
) -> int:
    elapsed_s, clock_s, time_s, fresh_until_s = times
    (asked, latest_row), count = progress, 0
    for place in range(len(rows)):
        alert, row = alerts[place], rows[place]
        state = states[alert]
        if state.due_s < clock_s[row]:
            count = _end_timer(state, timing, alert, latest_row[alert], offset_s, changes, count)
        if clock_s[row] > state.fresh_until_s:
            _interrupt(state)
        state.elapsed_s, state.clock_s = elapsed_s[row], clock_s[row]
        state.wall_time_s, state.fresh_until_s = time_s[row] - offset_s, fresh_until_s[row]
        latest_row[alert] = row

        is_firing = state.phase >= Phase.FIRING
        if evidence.clears[row] == YES:
            asked[alert] = 0
        elif evidence.raises[row] == UNTESTED and not is_firing and asked[alert] < allowance:
            asked[alert] += 1
            wanted[row] = True

        for transition in (
            _weigh(state, timing, evidence, row),
            _doubt(state, timing, evidence, row),
        ):
            if transition >= 0:
                change = changes[count]
                change.transition, change.alert, change.row = transition, alert, row
                change.by_clock, change.elapsed_s = False, elapsed_s[row]
                change.time_s, change.clock_s = time_s[row], clock_s[row]
                count += 1
        due_s = state.clock_s + _remaining_s(state, timing)
        state.due_s = due_s + LATE_RECORD_S if due_s <= state.fresh_until_s else np.inf
    return count


@compiled
def _weigh(state: Any, timing: Timing, evidence: Evidence, row: int) -> int:
    """Move the alert itself on by one record. Gives its transition, or -1."""
    state.finding = Finding.NOTHING
    if state.phase < Phase.FIRING:
        if evidence.raises[row] == YES:
            if state.phase == Phase.QUIET:
                state.phase, state.since_s = Phase.PENDING, state.elapsed_s
            state.finding = Finding.HOLDS
        elif evidence.clears[row] == YES:
            state.phase = Phase.QUIET
    elif evidence.clears[row] == YES:
        if state.phase == Phase.FIRING:
            state.phase, state.since_s = Phase.CLEARING, state.elapsed_s
        state.finding = Finding.CEASED
    elif evidence.clears[row] == NO and not evidence.missing[row]:
        state.phase = Phase.FIRING
    return _transit(state) if _remaining_s(state, timing) <= _ROUNDING_S else -1


@compiled
def _doubt(state: Any, timing: Timing, evidence: Evidence, row: int) -> int:
    """Move its `.unknown` on by the same record. Gives its transition, or -1."""
    is_firing, is_wary = state.phase >= Phase.FIRING, state.elapsed_s < state.wary_until_s
    if evidence.excused[row]:
        _interrupt(state)
    elif evidence.missing[row] or (evidence.likely[row] == YES and not is_firing):
        if state.doubt == Doubt.NONE:
            state.doubt, state.doubt_since_s = Doubt.GROWING, state.elapsed_s
        if state.doubt == Doubt.UNKNOWN and is_wary:
            state.wary_until_s = state.elapsed_s + RELAPSE_S
        if state.doubt == Doubt.GROWING and state.finding != Finding.HOLDS:
            state.finding = Finding.NOTHING if evidence.missing[row] else Finding.LIKELY
            limit_s = timing.unknown_after_s if evidence.missing[row] else timing.unsure_after_s
            if state.elapsed_s - state.doubt_since_s + _ROUNDING_S >= limit_s:
                _interrupt(state)
                state.doubt, state.finding = Doubt.UNKNOWN, Finding.NOTHING
                return Transition.BECAME_UNKNOWN.value
    elif evidence.likely[row] == NO or is_firing:
        if state.doubt != Doubt.UNKNOWN:
            state.doubt = Doubt.NONE
        elif is_firing or not is_wary:
            state.doubt, state.wary_until_s = Doubt.NONE, state.elapsed_s + RELAPSE_S
            return Transition.BECAME_KNOWN.value
    return -1


@compiled
def _interrupt(state: Any) -> None:
    """An outage is no part of a run of good readings, and has its own alert."""
    if state.phase == Phase.CLEARING:
        state.phase = Phase.FIRING
    if state.doubt == Doubt.GROWING:
        state.doubt = Doubt.NONE


@compiled
def _remaining_s(state: Any, timing: Timing) -> float:
    """How long the latest finding must stand for its timer to end."""
    if state.finding == Finding.HOLDS:
        return float(timing.for_s - (state.elapsed_s - state.since_s))
    if state.finding == Finding.CEASED:
        return float(timing.keep_firing_for_s - (state.elapsed_s - state.since_s))
    if state.finding == Finding.LIKELY:
        return float(timing.unsure_after_s - (state.elapsed_s - state.doubt_since_s))
    return np.inf


@compiled
def _transit(state: Any) -> int:
    """The timer of the latest finding has ended."""
    finding, state.finding = state.finding, Finding.NOTHING
    if finding == Finding.LIKELY:
        state.doubt = Doubt.UNKNOWN
        return Transition.BECAME_UNKNOWN.value
    state.phase = Phase.FIRING if finding == Finding.HOLDS else Phase.QUIET
    return Transition.FIRED.value if finding == Finding.HOLDS else Transition.RESOLVED.value


@compiled
def _end_timer(
    state: Any, timing: Timing, alert: int, row: int, offset_s: float, changes: Table, count: int
) -> int:
    remaining_s, transition = _remaining_s(state, timing), _transit(state)
    ends_doubt = transition == Transition.FIRED and state.doubt == Doubt.UNKNOWN
    for number in range(1 + ends_doubt):
        change = changes[count + number]
        change.transition = Transition.BECAME_KNOWN.value if number else transition
        change.alert, change.row, change.by_clock, change.clock_s = alert, row, True, state.due_s
        change.elapsed_s = state.elapsed_s + remaining_s
        change.time_s = state.wall_time_s + offset_s + remaining_s
    if transition == Transition.FIRED:
        state.doubt = Doubt.NONE
    state.due_s = np.inf
    return count + 1 + int(ends_doubt)


@compiled
def _expire(states: Table, timing: Timing, until_s: float, offset_s: float, changes: Table) -> int:
    count = 0
    for alert in range(len(states)):
        if states[alert].due_s < until_s:
            count = _end_timer(states[alert], timing, alert, -1, offset_s, changes, count)
    return count
