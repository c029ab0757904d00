"""A source's table of devices: which there are, when each was last heard, and when it is stale."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from streamuncertain.core.arrays import Bools, Floats, Ints
from streamuncertain.core.compiled import compiled
from streamuncertain.pipeline import timeline
from streamuncertain.pipeline.batch import Records, Table, grown, restore_row
from streamuncertain.pipeline.cadence import (
    CADENCE,
    INTERVALS_UNTIL_STALE,
    UNLEARNT_STALE_S,
    learn_interval,
    learnt_stale_s,
)
from streamuncertain.pipeline.driver import Readings
from streamuncertain.pipeline.timeline import (
    HISTORY,
    LEAP_S,
    PRESENT,
    classify,
    place_by_arrival,
    place_record,
)

FIRST_RECORD_S = 120.0
"""How long a device on a wire is given to speak, once the watch begins."""

RECORD, PARTIAL, VOID, RETAINED, RECHECK, PING, BARE_PING, OLDER, FROZEN, EXPIRED = range(10)
"""A row's role. It comes with one of the first five, and may leave with one of the others.

A recheck has no values, and only lets time pass. A ping's fix is an old one, so it brings only its
other fields, and a bare ping none. A void row, and those from `OLDER` on, give no record.
"""
_UNUSED = {OLDER: "older than its device's newest", FROZEN: "frozen in time"}

_DEVICE = np.dtype(
    [
        *timeline.TIMELINE,
        *CADENCE,
        ("heard_since_s", "f8"),  # Its first record in this run, or since it was last stale.
        ("heard_s", "f8"),  # Its latest sign of life, or else when the wait for it began.
        ("heard_time_s", "f8"),  # The same instant, as an event would show it,
        ("heard_offset_s", "f8"),  # and how far the wall clock then led the pipeline's.
        ("stale_after_s", "f8"),
        ("stale_at_s", "f8"),
        ("is_stale", "?"),
        ("is_running", "?"),  # It has had a row in this run, so the models know it.
    ],
    align=True,
)
_NEW = np.zeros((), _DEVICE)
for _name in (*timeline.UNSET, "burst_s", "heard_since_s", "heard_s"):
    _NEW[_name] = np.nan
_NEW["stale_at_s"] = np.inf

_TIMES = ("time_s", "step_s", "elapsed_s", "fresh_until_s")
_ROW = np.dtype([(name, "f8") for name in (*_TIMES, "stale_after_s", "heard_since_s")])
_SILENCE = np.dtype(
    [("device", "i8"), ("row", "i8"), ("clock_s", "f8"), ("time_s", "f8"), ("lasted_s", "f8")]
)
_ODD = np.uint64(0x9E3779B97F4A7C15)


class Expectations(NamedTuple):
    """What a source's settings say of its devices' timing."""

    stale_after_s: float = 0.0
    """0 to learn it."""
    interval_s: float = 1.0
    """Stands for a device's interval until one has been seen."""
    first_record_s: float = FIRST_RECORD_S
    has_pings: bool = False
    is_wired: bool = True
    """It streams at a steady pace, and stores nothing. Otherwise it sends when it chooses."""


class Silence(NamedTuple):
    """A device went stale, or, if `has_ended`, was heard again."""

    device: str
    has_ended: bool
    clock_s: float
    time_s: float
    lasted_s: float


class Entry(NamedTuple):
    """The records that some readings made, with what else is known of each."""

    records: Records
    rows: Ints
    """Which of the readings it was."""
    roles: Ints
    stale_after_s: Floats
    heard_since_s: Floats


class Devices:
    """Gives each reading its device, its place in time and how long it stands.

    Device 0 is the source itself. Where there are many, it is waited for only while none is known.
    """

    def __init__(
        self, source: str, expectations: Expectations | None = None, most: float = np.inf
    ) -> None:
        self._expected, self._most = expectations or Expectations(), most
        self.names: list[str] = [source]
        self.numbers: dict[str, int] = {}
        """Of named devices only, since one may share its source's name."""
        self.unused: Counter[str] = Counter()
        self._identities = np.array([name_identity(source)], np.uint64)
        self._free: list[int] = []
        self.table: Table = np.array([_NEW])
        self._silences: list[Silence] = []
        self._next_stale_s = -np.inf

    def stale_names(self) -> list[str]:
        return [self.names[number] for number in np.flatnonzero(self.table["is_stale"])]

    def begin(
        self,
        start_s: float,
        offset_s: float,
        saved: Mapping[int, Mapping[str, Any]],
        watched_until_s: float,
        is_restart: bool,
    ) -> None:
        """Start to wait for each known device. Silence before a restart still counts."""
        set_s = self._expected.stale_after_s
        for number, device in enumerate(self.table[: len(self.names)]):
            restore_row(device, saved.get(number, {}))
            device["is_running"] = False
            if np.isnan(device["heard_s"]):
                self._await(device, start_s, offset_s)
                continue
            if not is_restart:
                continue
            device["stale_after_s"], device["heard_since_s"] = (
                set_s or device["stale_after_s"],
                np.nan,
            )
            due_s = device["heard_s"] + device["stale_after_s"]
            # It could not be heard while nobody listened, so it gets a fair chance to speak.
            usual_s = INTERVALS_UNTIL_STALE * device["usual_s"] or UNLEARNT_STALE_S
            fair_s = start_s + max(usual_s, FIRST_RECORD_S)
            unwatched_s = max(start_s - watched_until_s, 0.0)
            device["burst_s"] += unwatched_s  # Our own absence is no interval of the device's.
            least_s = start_s if set_s else min(start_s, due_s + unwatched_s) + FIRST_RECORD_S
            device["stale_at_s"] = max(due_s, min(fair_s, due_s + unwatched_s), least_s, start_s)
        if self.numbers:
            self.table["stale_at_s"][0] = np.inf

    def reconfigure(
        self, new: "Devices", names: Iterable[str], now_s: float, offset_s: float
    ) -> None:
        """Take the settings of a reloaded config's table, and wait for these devices too."""
        set_s = new._expected.stale_after_s
        if set_s and set_s != self._expected.stale_after_s:
            rows = self.table["stale_at_s"] < np.inf
            self.table["stale_after_s"][rows] = set_s
            self.table["stale_at_s"][rows] = np.maximum(self.table["heard_s"][rows] + set_s, now_s)
        self._expected, self._most, self._next_stale_s = new._expected, new._most, -np.inf
        self.admit(unknown := [name for name in names if name not in self.numbers])
        for name in unknown:
            self._await(self.table[self.numbers[name]], now_s, offset_s)
            self.table["stale_at_s"][0] = np.inf

    @property
    def is_full(self) -> bool:
        return len(self.numbers) >= self._most

    def admit(self, names: Iterable[str]) -> None:
        """Add these devices whatever the cap, as those expected or saved."""
        self._add([name for name in dict.fromkeys(names) if name not in self.numbers])

    def number(self, readings: Readings) -> Ints:
        """The index of each reading's device, with new ones added; -1 if refused at the cap."""
        if not readings.device:
            return np.zeros(len(readings), np.int64)
        numbers = self.numbers
        if new := [name for name in dict.fromkeys(readings.device) if name not in numbers]:
            self._add(new[: int(min(len(new), max(self._most - len(numbers), 0)))])
        return np.fromiter(map(numbers.get, readings.device, repeat(-1)), np.int64, len(readings))

    def forget(self, name: str, now_s: float, offset_s: float) -> int:
        """End a device. Its index goes to the next new one, whose first step is infinite."""
        number = self.numbers.pop(name)
        self.table[number] = _NEW
        self._free.append(number)
        if not self.numbers:  # The source itself is waited for again.
            _hear(self.table[0], now_s, now_s + offset_s, offset_s)
            self._next_stale_s = -np.inf
        return number

    def enter(self, readings: Readings, device: Ints, roles: Ints, offset_s: float = 0.0) -> Entry:
        """Enter readings, each with the index of its device and its role."""
        count, clock_s = len(readings), readings.arrival_s
        rows, ties = np.empty(count, _ROW), np.zeros(count, np.int64)
        silences = np.empty(2 * count + 2, _SILENCE)
        found = follow_records(
            self.table,
            device,
            readings.time_s,
            clock_s,
            offset_s,
            readings.in_order,
            *self._expected,
            roles,
            rows,
            ties,
            silences,
        )
        self._note(silences[:found])
        self._next_stale_s = min(self._next_stale_s, self.table["stale_at_s"][device].min())

        used = np.flatnonzero((roles != VOID) & (roles < OLDER))
        if len(used) < count:
            self.unused += {why: int((roles == role).sum()) for role, why in _UNUSED.items()}
            rows, ties, device, clock_s = rows[used], ties[used], device[used], clock_s[used]
        device_identity = self._identities[device]
        # Milliseconds, so that a log and its live run agree however their times were rounded.
        instant = (np.rint(rows["elapsed_s"] * 1000).astype(np.int64) << 20) + ties
        records = Records(
            **{name: np.ascontiguousarray(rows[name]) for name in _TIMES},
            clock_s=clock_s,
            device=device,
            devices=self.names,
            identity=device_identity + instant.view(np.uint64) * _ODD,
            device_identity=device_identity,
        )
        stale_after_s, heard_since_s = rows["stale_after_s"].copy(), rows["heard_since_s"].copy()
        return Entry(records, used, roles[used], stale_after_s, heard_since_s)

    def silences(self, until_s: float, offset_s: float) -> list[Silence]:
        """Those that began or ended since the last call, up to `until_s`."""
        if until_s > self._next_stale_s:
            found = np.empty(len(self.table), _SILENCE)
            count, self._next_stale_s = _expire(self.table, until_s, offset_s, found)
            self._note(found[:count])
        silences, self._silences = self._silences, []
        return silences

    def _await(self, device: np.void, start_s: float, offset_s: float) -> None:
        least_s = max(self._expected.first_record_s, INTERVALS_UNTIL_STALE * device["usual_s"])
        device["stale_after_s"] = self._expected.stale_after_s or least_s
        device["heard_s"], device["heard_time_s"] = start_s, start_s + offset_s
        device["heard_offset_s"] = offset_s
        device["stale_at_s"] = start_s + device["stale_after_s"]

    def _add(self, names: list[str]) -> None:
        reused = [self._free.pop() for _ in names[: len(self._free)]]
        if reused:  # Records on their way through the pipeline keep the names of their time.
            self.names = self.names.copy()
        numbers = [*reused, *range(len(self.names), len(self.names) + len(names) - len(reused))]
        self.names += names[len(reused) :]
        self.table = grown(self.table, len(self.names), _NEW)
        self._identities = grown(self._identities, len(self.names), np.uint64(0))
        self._identities[numbers] = [name_identity(name) for name in names]
        for name, number in zip(names, numbers, strict=True):
            self.names[number], self.numbers[name] = name, number

    def _note(self, silences: Table) -> None:
        self._silences += (
            Silence(self.names[device], row >= 0, clock_s, time_s, lasted_s)
            for device, row, clock_s, time_s, lasted_s in silences.tolist()
        )


@lru_cache(maxsize=4096)
def name_identity(name: str) -> int:
    digest = hashlib.blake2b(name.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest)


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


def records_of(source: str, readings: Readings) -> Records:
    """The records of readings that are all in order, with no pipeline around them."""
    devices = Devices(source)
    return devices.enter(readings, devices.number(readings), roles_of(readings)).records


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
    roles: Ints,
    rows: Table,
    ties: Ints,
    silences: Table,
) -> int:
    count = 0
    for row in range(len(numbers)):
        device, clock_s, role = table[numbers[row]], clocks_s[row], roles[row]
        wall_s = clock_s + offset_s
        if numbers[row] and (table[0].is_stale or table[0].stale_at_s < np.inf):
            count = _check_silence(table[0], 0, clock_s, offset_s, silences, count)
            count = _end_silence(table[0], 0, row, clock_s, wall_s, silences, count)
            table[0].stale_at_s = np.inf
        if np.isnan(device.heard_s):
            device.stale_after_s = stale_after_s or first_record_s
            _hear(device, clock_s, wall_s, offset_s)
        count = _check_silence(device, numbers[row], clock_s, offset_s, silences, count)

        heard_s = clock_s
        if role == RETAINED:
            heard_s -= max(wall_s - stated_s[row], 0.0)
            limit_s = device.stale_after_s if device.intervals else UNLEARNT_STALE_S
            if stated_s[row] <= device.stated_s or clock_s - heard_s > (stale_after_s or limit_s):
                role = EXPIRED
                if np.isnan(device.stated_s):
                    _hear(device, heard_s, stated_s[row], offset_s)
                    device.stale_at_s = clock_s
        elif role == RECHECK and (device.is_stale or np.isnan(device.stated_s)):
            role = EXPIRED
        elif role != VOID and role != RECHECK:
            age = classify(device, stated_s[row], clock_s, wall_s, is_ordered, is_wired)
            if age == HISTORY:
                role = BARE_PING if has_pings else OLDER
            elif age != PRESENT and has_pings:
                role = PING
            elif age != PRESENT and clock_s - device.arrival_s > LEAP_S:
                role = FROZEN
        roles[row] = role
        if role == VOID or role >= OLDER:
            continue

        if role >= RECHECK:
            place_by_arrival(device, clock_s)
        else:
            place_record(device, stated_s[row], heard_s, heard_s + offset_s, is_ordered)
        if np.isnan(device.heard_since_s) or (device.is_stale and role != PARTIAL):
            device.heard_since_s = clock_s
        if role != PARTIAL and role != RECHECK:
            if role != BARE_PING:
                step_s = device.stated_step_s if role == RECORD and not device.paced_s else 0.0
                step_s, weight = min(step_s, LEAP_S), 0.1 if is_wired else 0.0
                learn_interval(device, heard_s, step_s, device.stale_after_s, weight)
            learnt_s = learnt_stale_s(device)
            if not device.intervals:
                learnt_s = max(learnt_s, INTERVALS_UNTIL_STALE * interval_s)
            device.stale_after_s = stale_after_s or learnt_s
            count = _end_silence(device, numbers[row], row, clock_s, device.time_s, silences, count)
            _hear(device, heard_s, device.time_s, offset_s)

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
def _hear(device: Any, clock_s: float, time_s: float, offset_s: float) -> None:
    device.heard_s, device.heard_time_s, device.heard_offset_s = clock_s, time_s, offset_s
    device.stale_at_s = clock_s + device.stale_after_s


@compiled
def _check_silence(
    device: Any, number: int, clock_s: float, offset_s: float, silences: Table, count: int
) -> int:
    if device.is_stale or clock_s <= device.stale_at_s:
        return count
    device.is_stale, silence = True, silences[count]
    silence.device, silence.row, silence.clock_s = number, -1, device.stale_at_s
    silence.lasted_s = device.stale_at_s - device.heard_s
    silence.time_s = device.heard_time_s + silence.lasted_s + offset_s - device.heard_offset_s
    return count + 1


@compiled
def _end_silence(
    device: Any, number: int, row: int, clock_s: float, time_s: float, silences: Table, count: int
) -> int:
    if not device.is_stale:
        return count
    device.is_stale, silence = False, silences[count]
    silence.device, silence.row, silence.clock_s, silence.time_s = number, row, clock_s, time_s
    silence.lasted_s = clock_s - device.heard_s
    if time_s < device.heard_time_s + device.stale_at_s - device.heard_s:  # A late record.
        silence.time_s = device.heard_time_s + silence.lasted_s
    return count + 1


@compiled
def _expire(table: Table, until_s: float, offset_s: float, silences: Table) -> tuple[int, float]:
    count, next_s = 0, np.inf
    for number in range(len(table)):
        count = _check_silence(table[number], number, until_s, offset_s, silences, count)
        if not table[number].is_stale:
            next_s = min(next_s, table[number].stale_at_s)
    return count, next_s
