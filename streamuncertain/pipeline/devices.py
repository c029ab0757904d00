"""A source's table of devices: which there are, when each was last heard, and when it is stale."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from streamuncertain.core.arrays import Bools, Floats, Ints
from streamuncertain.pipeline import timeline
from streamuncertain.pipeline.batch import Records, Table, grown, restore_row, saved_rows
from streamuncertain.pipeline.cadence import (
    CADENCE,
    INTERVALS_UNTIL_STALE,
    UNLEARNT_STALE_S,
)
from streamuncertain.pipeline.driver import Readings
from streamuncertain.pipeline.field_times import FieldTimes
from streamuncertain.pipeline.outages import Heard, Outages
from streamuncertain.pipeline.roles import FROZEN, OLDER, VOID, follow_records, roles_of
from streamuncertain.pipeline.silence import (
    HEARING,
    SILENCE,
    Silence,
    expire,
    hear,
)

FIRST_RECORD_S = 120.0
"""How long a device on a wire is given to speak, once the watch begins."""

_UNUSED = {OLDER: "older than its device's newest", FROZEN: "frozen in time"}

_DEVICE = np.dtype(
    [
        *timeline.TIMELINE,
        *CADENCE,
        ("heard_since_s", "f8"),  # Its first record in this run, or since it was last stale.
        *HEARING,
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
    may_freeze: bool = True
    """A time that stays the same shows that the device has stopped measuring."""


class Entry(NamedTuple):
    """The records that some readings made, with what else is known of each."""

    records: Records
    rows: Ints
    """Which of the readings it was."""
    roles: Ints
    stale_after_s: Floats
    heard_since_s: Floats
    is_old: Bools
    """For each record, which of the `FieldTimes` columns only hold what is out of date."""


class Devices:
    """Gives each reading its device, its place in time and how long it stands.

    Device 0 is the source itself. Where there are many, it is waited for only while none is known.
    """

    def __init__(
        self,
        source: str,
        expectations: Expectations | None = None,
        most: float = np.inf,
        columns: Sequence[str] = (),
    ) -> None:
        self._expected, self._most = expectations or Expectations(), most
        self.names: list[str] = [source]
        self.numbers: dict[str, int] = {}
        """Of named devices only, since one may share its source's name."""
        self.unused: Counter[str] = Counter()
        self._identities = np.array([name_identity(source)], np.uint64)
        self._free: list[int] = []
        self.table: Table = np.array([_NEW])
        self.field_times = FieldTimes(columns)
        self._outages = Outages(source)
        self._silences: list[Silence] = []
        self._next_stale_s = -np.inf

    def stale_names(self) -> list[str]:
        """Those whose silence has been told."""
        stale = {0, *np.flatnonzero(self.table["is_stale"]).tolist()}
        return [self.names[number] for number in stale if self._is_told(number)]

    def saved(self, numbers: Sequence[int]) -> Iterator[dict[str, Any]]:
        for number, state in zip(numbers, saved_rows(self.table, numbers), strict=True):
            state["is_told"] = self._is_told(number)
            state["field_times"] = self.field_times.saved(number)
            yield state | self._outages.saved(self.names[number] if number else None)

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
            if state := saved.get(number):
                restore_row(device, state)
                # An earlier release kept one time for all of a device's fields.
                newest_s = np.nan_to_num(device["stated_s"] + device["shift_s"], nan=-np.inf)
                times_s = state.get("field_times", dict.fromkeys(self.field_times.places, newest_s))
                self.field_times.restore(number, times_s)
                self._outages.restore(state)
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
            if device["is_doubted"]:
                device["stale_at_s"] = start_s + FIRST_RECORD_S
        if self.numbers:
            self.table["stale_at_s"][0] = np.inf
        elif self._outages.is_on:  # With no devices left, it is the source's own silence.
            self.table["is_stale"][0], self._outages = True, Outages(self.names[0])
        named = self.table[1 : len(self.names)]
        latest = [
            Heard(self.names[row + 1], *named[["heard_s", "stale_at_s"]][row].tolist())
            for row in np.argsort(named["heard_s"], kind="stable")[-2:]
        ]
        self._outages.begin(latest, start_s if is_restart else None)

    def reconfigure(
        self, new: "Devices", names: Iterable[str], now_s: float, offset_s: float
    ) -> None:
        """Take the settings of a reloaded config's table, and wait for these devices too."""
        set_s = new._expected.stale_after_s
        if set_s and set_s != self._expected.stale_after_s:
            rows = (self.table["stale_at_s"] < np.inf) & ~self.table["is_doubted"]
            self.table["stale_after_s"][rows] = set_s
            self.table["stale_at_s"][rows] = np.maximum(self.table["heard_s"][rows] + set_s, now_s)
        self._expected, self._most, self._next_stale_s = new._expected, new._most, -np.inf
        new.field_times.inherit(self.field_times)
        self.field_times = new.field_times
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
        known, names = self.numbers, readings.device
        numbers = np.fromiter(map(known.get, names, repeat(-1)), np.int64, len(names))
        if unknown := [names[row] for row in np.flatnonzero(numbers < 0).tolist()]:
            room = min(len(unknown), max(self._most - len(known), 0))
            self._add(list(dict.fromkeys(unknown))[: int(room)])
            numbers[numbers < 0] = list(map(known.get, unknown, repeat(-1)))
        return numbers

    def forget(self, name: str, now_s: float, offset_s: float) -> int:
        """End a device. Its index goes to the next new one, whose first step is infinite."""
        number = self.numbers.pop(name)
        self.table[number] = _NEW
        self.field_times.restore(number, {})
        self._outages.forget(name)
        self._free.append(number)
        if not self.numbers:  # The source itself is waited for again.
            hear(self.table[0], now_s, now_s + offset_s, offset_s)
            self._next_stale_s = -np.inf
        return number

    def enter(self, readings: Readings, device: Ints, roles: Ints, offset_s: float = 0.0) -> Entry:
        """Enter readings, each with the index of its device and its role."""
        count, clock_s = len(readings), readings.arrival_s
        rows, ties = np.empty(count, _ROW), np.zeros(count, np.int64)
        silences = np.empty(2 * count + 2, SILENCE)
        fields = self.field_times.carried_by(readings, len(self.names))
        found = follow_records(
            self.table,
            device,
            readings.time_s,
            clock_s,
            offset_s,
            readings.in_order,
            *self._expected,
            self.field_times.table,
            fields,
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
            fields = fields[used]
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
        return Entry(records, used, roles[used], stale_after_s, heard_since_s, fields)

    def silences(
        self, heard: Records | None, until_s: float, offset_s: float
    ) -> tuple[list[Silence], set[int]]:
        """Those to tell since the last call, up to `until_s`, and the devices that have changed."""
        if until_s > self._next_stale_s:
            found = np.empty(len(self.table), SILENCE)
            count, self._next_stale_s = expire(self.table, until_s, offset_s, found)
            self._note(found[:count])
        told = silences = self._silences
        self._silences = []
        if len(self.names) > 1:
            told = list(self._outages.tell(silences, heard, until_s, offset_s))
        if not (told or silences):
            return told, set()
        return told, {0, *(self.numbers.get(each.device, 0) for each in (*silences, *told))}

    def _is_told(self, number: int) -> bool:
        is_own = self.table["is_stale"][number] and not self._outages.holds(self.names[number])
        return bool(is_own or (not number and self._outages.is_on))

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
        for device, *times_s, has_ended, is_doubted in silences.tolist():
            silence = Silence(self.names[device], has_ended, *times_s)
            is_clock = is_doubted and not has_ended
            self._silences.append(silence._replace(kind="clock") if is_clock else silence)


@lru_cache(maxsize=4096)
def name_identity(name: str) -> int:
    digest = hashlib.blake2b(name.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest)


def records_of(source: str, readings: Readings) -> Records:
    """The records of readings that are all in order, with no pipeline around them."""
    devices = Devices(source)
    return devices.enter(readings, devices.number(readings), roles_of(readings)).records
