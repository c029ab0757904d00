"""Keeps each field's last reading standing, until the field goes stale or sticks."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streamuncertain.core.arrays import Bools, Floats, Ints
from streamuncertain.core.compiled import compiled
from streamuncertain.pipeline.batch import (
    Records,
    Table,
    grown,
    restore_row,
    saved_rows,
    whole_rows,
)
from streamuncertain.pipeline.cadence import (
    CADENCE,
    INTERVALS_UNTIL_STALE,
    UNLEARNT_STALE_S,
    learn_interval,
    learnt_stale_s,
)
from streamuncertain.pipeline.devices import Entry
from streamuncertain.pipeline.roles import RECHECK
from streamuncertain.pipeline.values import AWAITED, MISSING, NEW, STANDING, STUCK, Measurement

_CHANGES_OF_A_LIVE_PROBE = 20
_TIMES_LONGER_IS_STUCK = 10
_FEWEST_REPEATS, _SHORTEST_STUCK_S = 30, 900.0

_FIELD = np.dtype(
    [
        *CADENCE,
        ("value", "f8"),
        ("heard_s", "f8"),
        ("changed_s", "f8"),
        ("longest_same_s", "f8"),
        ("changes", "i8"),
        ("repeats", "i8"),
        ("most_repeats", "i8"),
        ("absences", "i8"),  # How many records in a row have lacked it.
        ("was_stuck", "?"),
        ("is_occasional", "?"),
    ],
    align=True,
)
_UNHEARD = np.zeros((), _FIELD)
for _name in ("burst_s", "value", "heard_s"):
    _UNHEARD[_name] = np.nan


class Field:
    """One column of a source, across its devices.

    A field that `can_stick` is a probe with an error of its own, so it should vary. It is not
    stuck at one of its `resting` values: a still wind and a full tank really are constant.
    """

    def __init__(self, can_stick: bool = False, resting: Sequence[float] = ()) -> None:
        self._can_stick, self._resting = can_stick, np.array(resting, float)
        self._table: Table = np.zeros(0, _FIELD)

    @property
    def has_spoken(self) -> bool:
        """Most receivers have no instruments, so a field takes no room until it has."""
        return len(self._table) > 0

    def awaited(self, entry: Entry) -> Measurement:
        """For a field that has never spoken."""
        is_awaited = entry.records.clock_s <= entry.heard_since_s + UNLEARNT_STALE_S
        return Measurement(np.full(len(is_awaited), np.nan), np.where(is_awaited, AWAITED, MISSING))

    def follow(self, entry: Entry, column: Floats | None, is_renewed: Bools) -> Measurement:
        """`is_renewed` marks the rows that vouch for the standing reading, as a ping does."""
        records = entry.records
        self._table = grown(self._table, len(records.devices), _UNHEARD)
        readings = np.full(len(records), np.nan) if column is None else np.array(column, float)
        status = np.empty(len(records), np.int64)
        _follow(
            self._table,
            records.device,
            records.clock_s,
            entry.stale_after_s,
            entry.heard_since_s,
            entry.roles,
            is_renewed,
            self._can_stick,
            self._resting,
            readings,
            status,
        )
        return Measurement(readings, status)

    def saved(self, numbers: Sequence[int]) -> Sequence[Mapping[str, Any]]:
        if not self.has_spoken:
            return []
        self._table = grown(self._table, max(numbers) + 1, _UNHEARD)
        return saved_rows(self._table, numbers)

    def restore(self, number: int, saved: Mapping[str, Any]) -> None:
        self._table = grown(self._table, number + 1, _UNHEARD)
        restore_row(self._table[number], saved)

    def forget(self, number: int) -> None:
        self._table[number : number + 1] = _UNHEARD


class Latest:
    """Carries each device's latest result of a model over the rows where its reading stands."""

    def __init__(self) -> None:
        self._rows: Table | None = None

    def carry(self, records: Records, status: Ints | Floats, results: Table) -> Table:
        """`results` has an entry for each record, which is kept where the status is `NEW`."""
        is_new, kept = status == NEW, self._room_for(len(records.devices), results)
        if (status == STANDING).any():
            order = np.argsort(records.device, kind="stable")
            latest = np.maximum.accumulate(np.where(is_new[order], np.arange(len(order)), -1))
            is_own = (latest >= 0) & (records.device[order[latest]] == records.device[order])
            stands, results = status[order] == STANDING, results.copy()
            results[order[stands & is_own]] = results[order[latest[stands & is_own]]]
            results[order[stands & ~is_own]] = kept[records.device[order[stands & ~is_own]]]
        new = slice(None) if is_new.all() else is_new
        whole_rows(kept)[records.device[new]] = whole_rows(results)[new]
        return results

    def of(self, device: int) -> Table:
        """A copy of a device's latest result, as a table of one row, or of none."""
        return np.zeros(0) if self._rows is None else self._rows[device : device + 1].copy()

    def put(self, device: int, result: Table) -> None:
        self._room_for(device + 1, result)[device] = result[0]

    def _room_for(self, devices: int, like: Table) -> Table:
        rows = like[:0] if self._rows is None else self._rows
        self._rows = grown(rows, devices, np.full(1, np.nan).astype(like.dtype))
        return self._rows


@compiled
def _follow(
    table: Table,
    numbers: Ints,
    clocks_s: Floats,
    device_stale_after_s: Floats,
    heard_since_s: Floats,
    roles: Ints,
    is_renewed: Bools,
    can_stick: bool,
    resting: Floats,
    readings: Floats,
    status: Ints,
) -> None:
    for row in range(len(numbers)):
        field, clock_s, reading = table[numbers[row]], clocks_s[row], readings[row]
        # A field that has come with every record goes stale as its device would, or sooner.
        stale_after_s = device_stale_after_s[row]
        if field.is_occasional or field.intervals < 2:
            stale_after_s = max(stale_after_s, learnt_stale_s(field))
        elif field.absences >= INTERVALS_UNTIL_STALE:
            stale_after_s = min(stale_after_s, learnt_stale_s(field))

        if not np.isnan(reading):
            learn_interval(field, clock_s, 0.0, stale_after_s, 0.0)
            _count_repeats(field, reading, clock_s)
            field.value, field.heard_s, status[row] = reading, clock_s, NEW
            field.is_occasional, field.absences = field.is_occasional or field.absences > 0, 0
        elif is_renewed[row] and not np.isnan(field.value):
            field.heard_s, status[row] = clock_s, STANDING
        else:
            field.absences += roles[row] < RECHECK
            is_new_spell = not field.heard_s >= heard_since_s[row]
            is_awaited = is_new_spell and clock_s <= heard_since_s[row] + learnt_stale_s(field)
            status[row] = AWAITED if is_awaited else MISSING
            if clock_s <= field.heard_s + stale_after_s:
                status[row] = STANDING

        if status[row] <= STANDING and can_stick and _is_stuck(field, resting):
            status[row], field.was_stuck = STUCK, True
        readings[row] = field.value if status[row] <= STANDING else np.nan


@compiled
def _count_repeats(field: Any, reading: float, clock_s: float) -> None:
    if reading == field.value:
        field.repeats += 1
        return
    if field.changes and not field.was_stuck:
        field.most_repeats = max(field.most_repeats, field.repeats)
        field.longest_same_s = max(field.longest_same_s, field.heard_s - field.changed_s)
    field.repeats, field.changed_s, field.was_stuck = 0, clock_s, False
    field.changes += 1


@compiled
def _is_stuck(field: Any, resting: Floats) -> bool:
    for value in resting:
        if abs(field.value - value) < 1e-9:
            return False
    repeats = max(_FEWEST_REPEATS, _TIMES_LONGER_IS_STUCK * (field.most_repeats + 1))
    same_s = max(_SHORTEST_STUCK_S, _TIMES_LONGER_IS_STUCK * field.longest_same_s)
    has_varied = field.changes > _CHANGES_OF_A_LIVE_PROBE
    return bool(has_varied and field.repeats > repeats and field.heard_s - field.changed_s > same_s)
