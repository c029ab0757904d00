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
"""An alert that returns within this time of doubt, or its `.unknown`, is slower to resolve."""
_ROUNDING_S = 1e-6
ALWAYS = np.array([-np.inf, np.inf])
"""The hours of an alert that has no `during`."""


class Phase(IntEnum):
    QUIET = 0
    PENDING = 1
    """The condition holds, and `for` is running or its hours have yet to begin."""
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
    HOURS_ENDED = 4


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
    """Until this `elapsed_s`, a new firing or `.unknown` is a relapse."""
    closes_s: float = np.inf
    """When, by the device's time, the hours in which it fired end."""
    began_s: float = 0.0
    """The `elapsed_s` at which the condition came to hold."""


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
    lasted_s: float = 0.0
    """Of one that resolves: from when the condition came to hold until it ceased."""


def _dtype(fields: Any) -> np.dtype[Any]:
    return np.dtype(list(fields.__annotations__.items()), align=True)


STATE, _CHANGE = _dtype(AlertState), _dtype(Change)


class Timing(NamedTuple):
    for_s: float
    keep_firing_for_s: float
    unknown_after_s: float
    unsure_after_s: float
    """As `unknown_after_s`, for a rule that can be evaluated but is only likely."""
    hours: Floats = ALWAYS
    """The times at which its `during` begins and ends, in turn."""
    holds_relapses: bool = False
    """Whether a relapse needs `clears_well` to resolve. Not where the user has said when to."""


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
    clears_well: Ints
    """Pr is far below `clear_probability`. It too may be left UNTESTED."""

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
) -> tuple[Table, list[Change], Ints, Bools]:
    """Take `states[alert[n]]` through the record `rows[n]`, for each n.

    Gives the new states and the changes on the way, which stand only if no rows are wanted. The
    wanted rows are the UNTESTED ones that could fire or resolve it, up to `allowance` in each
    spell. Last comes whether the alert is firing after each row.
    """
    states, changes = states.copy(), np.empty(4 * len(rows) + _room(states, timing), _CHANGE)
    wanted, is_firing = noted = np.zeros((2, len(records)), np.bool_)
    times = (records.elapsed_s, records.clock_s, records.time_s, records.fresh_until_s)
    progress = (np.zeros(len(states), np.int64), np.full(len(states), -1))
    count = _advance(
        states, timing, alert, rows, times, offset_s, evidence, allowance, progress, noted, changes
    )
    return (
        states,
        list(map(Change._make, changes[:count].tolist())),
        np.flatnonzero(wanted),
        is_firing,
    )


def retime(states: Table, timing: Timing, offset_s: float) -> None:
    """Set each timer anew, in place: the wall clock has jumped, and the hours with it."""
    for state in states:
        _set_timer(state, timing, state["wall_time_s"] + offset_s)


def expire(states: Table, timing: Timing, until_s: float, offset_s: float) -> list[Change]:
    """End, in place, the timers that run out before `until_s`."""
    changes = np.empty(_room(states, timing), _CHANGE)
    count = _expire(states, timing, until_s, offset_s, changes)
    return list(map(Change._make, changes[:count].tolist()))


def _room(states: Table, timing: Timing) -> int:
    """For the changes that timers make: in a long silence, some at each edge of the hours."""
    return 2 * len(states) * (len(timing.hours) - 1)


def load_compiled_code(records: Records) -> None:
    """A quiet alert never runs it, so the first alarm would otherwise wait for the compiler."""
    none, timing = np.zeros(0, np.int64), Timing(0.0, 0.0, 0.0, 0.0)
    evidence = Evidence(none, none, none, none > 0, none > 0, none)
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
    noted: Bools,
    changes: Table,
) -> int:
    elapsed_s, clock_s, time_s, fresh_until_s = times
    (asked, latest_row), count = progress, 0
    for place in range(len(rows)):
        alert, row = alerts[place], rows[place]
        state = states[alert]
        before, room = latest_row[alert], len(changes) - 4 * (len(rows) - place - 1) - 2
        while state.due_s < clock_s[row] and count + 2 <= room:
            count = _end_timer(state, timing, alert, before, offset_s, changes, count)
        if state.phase >= Phase.FIRING and time_s[row] >= state.closes_s and count < room:
            state.clock_s, state.due_s = -np.inf, clock_s[row]  # A backlog outran the clock.
            count = _end_timer(state, timing, alert, before, offset_s, changes, count)
        if clock_s[row] > state.fresh_until_s:
            _interrupt(state)
            if state.phase == Phase.PENDING and state.fresh_until_s > -np.inf:
                # `for` goes on from where it was, but counts no time in which nothing stood.
                stood_s = state.fresh_until_s - state.clock_s
                state.since_s += max(elapsed_s[row] - state.elapsed_s - stood_s, 0.0)
        state.elapsed_s, state.clock_s = elapsed_s[row], clock_s[row]
        state.wall_time_s, state.fresh_until_s = time_s[row] - offset_s, fresh_until_s[row]
        latest_row[alert] = row

        is_firing = state.phase >= Phase.FIRING
        is_clear = evidence.clears[row] == YES
        could_turn = (is_clear and timing.holds_relapses) if is_firing else not is_clear
        finding = evidence.clears_well[row] if is_firing else evidence.raises[row]
        if not could_turn:
            asked[alert] = 0
        elif finding == UNTESTED and asked[alert] < allowance:
            asked[alert] += 1
            noted[0, row] = True

        for transition in (
            _weigh(state, timing, evidence, row, time_s[row]),
            _doubt(state, timing, evidence, row, time_s[row]),
        ):
            if transition >= 0:
                change = changes[count]
                change.transition, change.alert, change.row = transition, alert, row
                change.by_clock, change.elapsed_s = False, elapsed_s[row]
                change.time_s, change.clock_s = time_s[row], clock_s[row]
                change.lasted_s = state.since_s - state.began_s
                count += 1
        noted[1, row] = state.phase >= Phase.FIRING
        _set_timer(state, timing, time_s[row])
    return count


@compiled
def _weigh(state: Any, timing: Timing, evidence: Evidence, row: int, time_s: float) -> int:
    """Move the alert itself on by one record. Gives its transition, or -1."""
    state.finding, is_wary = Finding.NOTHING, state.elapsed_s < state.wary_until_s
    if state.phase < Phase.FIRING:
        if evidence.raises[row] == YES:
            if state.phase == Phase.QUIET:
                state.phase, state.since_s = Phase.PENDING, state.elapsed_s
                state.began_s = state.elapsed_s
            state.finding = Finding.HOLDS
        elif evidence.clears[row] == YES:
            state.phase, state.closes_s = Phase.QUIET, np.inf
    elif is_wary and timing.holds_relapses and evidence.clears_well[row] != YES:
        # It has resolved on slight evidence before, and that did not last.
        if evidence.clears[row] != YES:
            state.wary_until_s = state.elapsed_s + RELAPSE_S
    elif evidence.clears[row] == YES:
        if timing.holds_relapses and evidence.clears_well[row] in (NO, UNDECIDED):
            state.wary_until_s = state.elapsed_s + RELAPSE_S
        if state.phase == Phase.FIRING:
            state.phase, state.since_s = Phase.CLEARING, state.elapsed_s
        state.finding = Finding.CEASED
    elif evidence.clears[row] == NO and not evidence.missing[row]:
        state.phase = Phase.FIRING
    has_ended = _remaining_s(state, timing, time_s) <= _ROUNDING_S
    return _transit(state, timing, time_s) if has_ended else -1


@compiled
def _doubt(state: Any, timing: Timing, evidence: Evidence, row: int, time_s: float) -> int:
    """Move its `.unknown` on by the same record. Gives its transition, or -1."""
    is_firing, is_wary = state.phase >= Phase.FIRING, state.elapsed_s < state.wary_until_s
    if evidence.excused[row]:
        _interrupt(state)
    elif evidence.missing[row] or (evidence.likely[row] == YES and not is_firing):
        if _in_hours_s(timing, time_s) > time_s:
            _interrupt(state)
            return -1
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
def _in_hours_s(timing: Timing, time_s: float) -> float:
    """The first time from this one on that lies in the alert's hours."""
    place = _next_edge(timing, time_s)
    return time_s if place % 2 else float(timing.hours[place])


@compiled
def _next_edge(timing: Timing, time_s: float) -> int:
    place = 0
    while place < len(timing.hours) - 1 and timing.hours[place] <= time_s + _ROUNDING_S:
        place += 1
    return place


@compiled
def _remaining_s(state: Any, timing: Timing, time_s: float) -> float:
    """How long the latest finding must stand for its timer to end, and its hours to begin."""
    if state.finding == Finding.NOTHING:
        return np.inf
    if state.finding == Finding.CEASED:
        return float(timing.keep_firing_for_s - (state.elapsed_s - state.since_s))
    remaining_s = timing.for_s - (state.elapsed_s - state.since_s)
    if state.finding == Finding.LIKELY:
        remaining_s = timing.unsure_after_s - (state.elapsed_s - state.doubt_since_s)
    ends_s = begins_s = time_s + max(remaining_s, 0.0)
    if state.closes_s < np.inf:  # A late record does not bring back hours that have ended.
        begins_s = max(ends_s, state.closes_s)
    return float(max(remaining_s, 0.0) + (_in_hours_s(timing, begins_s) - ends_s))


@compiled
def _timers_s(state: Any, timing: Timing, time_s: float) -> tuple[float, float]:
    """The time left to the latest finding's timer, if it stands so long, and to the hours."""
    remaining_s = _remaining_s(state, timing, time_s)
    stands = state.clock_s + remaining_s <= state.fresh_until_s
    closing_s = max(state.closes_s - time_s, 0.0) if state.phase >= Phase.FIRING else np.inf
    return remaining_s if stands else np.inf, closing_s


@compiled
def _set_timer(state: Any, timing: Timing, time_s: float) -> None:
    state.due_s = state.clock_s + min(_timers_s(state, timing, time_s)) + LATE_RECORD_S


@compiled
def _transit(state: Any, timing: Timing, time_s: float) -> int:
    """The timer of the latest finding has ended."""
    finding, state.finding = state.finding, Finding.NOTHING
    if finding == Finding.LIKELY:
        state.doubt = Doubt.UNKNOWN
        return Transition.BECAME_UNKNOWN.value
    if finding == Finding.HOLDS:
        state.phase, state.closes_s = Phase.FIRING, timing.hours[_next_edge(timing, time_s)]
        return Transition.FIRED.value
    state.phase, state.closes_s = Phase.QUIET, np.inf
    return Transition.RESOLVED.value


@compiled
def _close(state: Any) -> int:
    """Its hours have ended. A condition that has not ceased waits for the next."""
    if state.phase == Phase.FIRING:
        state.phase, state.finding = Phase.PENDING, Finding.HOLDS
    else:
        state.phase, state.finding, state.closes_s = Phase.QUIET, Finding.NOTHING, np.inf
    return Transition.HOURS_ENDED.value


@compiled
def _end_timer(
    state: Any, timing: Timing, alert: int, row: int, offset_s: float, changes: Table, count: int
) -> int:
    remaining_s, closing_s = _timers_s(state, timing, state.wall_time_s + offset_s)
    passed_s = min(remaining_s, closing_s)
    if state.clock_s + passed_s > state.due_s:  # A restart has ended the timer that was due.
        _set_timer(state, timing, state.wall_time_s + offset_s)
        return count
    state.elapsed_s += passed_s
    state.clock_s += passed_s
    time_s = state.wall_time_s + offset_s + passed_s
    state.wall_time_s += passed_s
    transition = _close(state) if closing_s < remaining_s else _transit(state, timing, time_s)
    ends_doubt = transition == Transition.FIRED and state.doubt == Doubt.UNKNOWN
    for number in range(1 + ends_doubt):
        change = changes[count + number]
        change.transition = Transition.BECAME_KNOWN.value if number else transition
        change.alert, change.row, change.by_clock, change.clock_s = alert, row, True, state.due_s
        change.elapsed_s, change.time_s = state.elapsed_s, time_s
        change.lasted_s = state.since_s - state.began_s
    if transition == Transition.FIRED:
        state.doubt = Doubt.NONE
    _set_timer(state, timing, time_s)
    return count + 1 + int(ends_doubt)


@compiled
def _expire(states: Table, timing: Timing, until_s: float, offset_s: float, changes: Table) -> int:
    count = 0
    for alert in range(len(states)):
        while states[alert].due_s < until_s and count + 2 <= len(changes):
            count = _end_timer(states[alert], timing, alert, -1, offset_s, changes, count)
    return count
