"""One running source: from its readings to records with estimates."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from streamuncertain import units
from streamuncertain.alerts.event import event_id
from streamuncertain.alerts.saved import Saved, SavedState
from streamuncertain.config.changes import Changes
from streamuncertain.config.plan import Plan
from streamuncertain.core import certain
from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.engine.commands import Reload
from streamuncertain.engine.messages import Arrivals, SourceNews, Start
from streamuncertain.engine.supervision import Supervisor
from streamuncertain.errors import InputError
from streamuncertain.pipeline import devices
from streamuncertain.pipeline.batch import Batch, FirstSteps, Records
from streamuncertain.pipeline.cadence import UNLEARNT_STALE_S
from streamuncertain.pipeline.devices import Devices, Entry
from streamuncertain.pipeline.driver import FIX_COLUMNS, ManyDevices, Readings
from streamuncertain.pipeline.fields import Field, Latest
from streamuncertain.pipeline.position_source import FIX_STATUS, REPORTED_AS
from streamuncertain.pipeline.rechecks import Prompts, Rechecks
from streamuncertain.pipeline.roles import BARE_PING, PARTIAL, PING, RECHECK, roles_of
from streamuncertain.pipeline.rows import concatenate, select
from streamuncertain.pipeline.values import NEW, STANDING, Kind, Measurement, Number, Place, Value

_RECHECK_AFTER_RESTART_S = 4.0
"""Messages that a broker held for us come first."""


class RunningSource:
    """Owns a source's devices, the standing reading of each field, and its error model."""

    def __init__(self, plan: Plan, name: str, start: Start, saved: SavedState, live: bool) -> None:
        driver, self._parameters = plan.sources[name], plan.parameters.get(name, {})
        kinds = {
            v: kind for v, kind in plan.streams[name].kinds.items() if v not in self._parameters
        }
        self._name, self._many, self._severity = name, driver.many_devices, plan.severity_of(name)
        self._estimator = Supervisor(name, partial(driver.estimator, name), live)
        self._is_saved = live
        self._has_fix = isinstance(kinds.get("position"), Place)
        self._fix_variables = [v for v in REPORTED_AS if self._has_fix and _is_of_fix(v, kinds)]
        self._fields = {
            v: _field(kind) for v, kind in kinds.items() if v not in self._fix_variables
        }
        self._latest_fix = Latest()
        self._first_steps: FirstSteps | None = None
        self._fix_columns = ["lat", "lon", *(REPORTED_AS[each] for each in self._fix_variables)]
        self._meanings = {
            variable: event_id(str(driver.settings_of(variable))) for variable in self._fields
        }
        self._rechecks = Rechecks(plan.recheck_s(name))
        self._prompts, self._companions = Prompts(), _companions(plan, name)
        self._has_frames = bool(driver.other_columns)  # A radar's frame says nothing of later ones.
        self._keeps_fix = driver.takes_messages and self._has_fix

        many = driver if isinstance(driver, ManyDevices) else None
        self._expected = dict.fromkeys(plan.expected(name))
        expectations = devices.Expectations(
            driver.stale_after or 0.0,
            float(driver.usual_interval_s),
            UNLEARNT_STALE_S if driver.takes_messages else devices.FIRST_RECORD_S,
            has_pings=self._keeps_fix,
            is_wired=not driver.takes_messages,
            may_freeze=not driver.guesses_times,
        )
        columns = ["lat"] * self._has_fix + [v for v in self._fields if v != "position"]
        self.devices = Devices(name, expectations, many.most_devices if many else np.inf, columns)
        self._unlisted: list[str] = []
        """The devices that the last config expected, and this one does not."""
        self._restore(start, saved)
        self._changed = set(range(len(self.devices.names)))
        self.recheck(start.clock_s + _RECHECK_AFTER_RESTART_S * start.is_restart)

    def recheck(self, at_s: float) -> None:
        """Put each device's standing readings before the rules again, unless it speaks first."""
        table = self.devices.table
        device = np.flatnonzero(np.isfinite(table["stated_s"]) & ~table["is_stale"])
        device = device[device > 0] if self._many else device
        self._rechecks.ask(device, table["heard_s"][device], at_s)

    def inherit(self, old: "RunningSource", changes: Changes, start: Start) -> None:
        """Go on from the same source under the old config, with all that still holds."""
        name, settings = self._name, self.devices
        self.devices = old.devices
        self.devices.reconfigure(settings, self._expected, start.clock_s, start.offset_s)
        self._prompts = old._prompts
        self._changed = {0, *self.devices.numbers.values()}
        follow = partial(changes.new.sources[name].estimator_after, name, changes.old.sources[name])
        if model := old._estimator.call(follow):
            self._estimator.put(model)
            self._first_steps = old._first_steps
        else:
            self._first_steps = FirstSteps()
        if has_same_fix := self._fix_columns == old._fix_columns:
            self._latest_fix = old._latest_fix
        for variable in self._fields:
            is_lost = variable == "position" and not has_same_fix
            is_kept = changes.keeps_variable(name, variable) and not is_lost
            fresh = _field(changes.new.streams[name].kinds[variable])
            self._fields[variable] = old._fields.get(variable, fresh) if is_kept else fresh
        if changes.old.recheck_s(name) == changes.new.recheck_s(name):
            self._rechecks = old._rechecks
        else:
            self.recheck(start.clock_s)

    def longest_span_s(self, arrivals: Arrivals) -> float:
        """How much of these arrivals' time it has the memory to take at once."""
        if not (spoken := sum(len(arrivals.readings.get(name, ())) for name in self._companions)):
            return np.inf
        own = arrivals.readings.get(self._name)
        new = set(own.device or ()).difference(self.devices.numbers) if own else ()
        return Prompts.longest_span_s(spoken, len(self.devices.numbers) + len(new))

    def take(self, arrivals: Arrivals) -> tuple[Batch | None, SourceNews]:
        readings, device, roles, refused = self._rows(arrivals)
        if isinstance(arrivals.command, Reload) and self._name in arrivals.command.recheck:
            self.recheck(arrivals.watermark_s)
        batch, heard, count = None, None, 0
        if readings:
            entry = self.devices.enter(readings, device, roles, arrivals.offset_s)
            if self._is_saved:
                self._changed.update(device.tolist() if self._many else [0])
            if len(entry.rows):
                batch = self._estimate(entry, readings)
                count = int((entry.roles != RECHECK).sum())
                is_alive = (entry.roles != PARTIAL) & (entry.roles != RECHECK)
                heard = entry.records if is_alive.all() else entry.records[np.flatnonzero(is_alive)]
        heard = heard or None
        silences, changed = self.devices.silences(heard, arrivals.watermark_s, arrivals.offset_s)
        self._changed |= changed
        return batch, SourceNews(count, heard, silences, refused, unused=+self.devices.unused)

    def take_unwanted(self) -> list[str]:
        """The devices that were taken off the config while missing, or before they ever spoke."""
        names, self._unlisted = self._unlisted, []
        rows = (self.devices.table[self.devices.numbers[name]] for name in names)
        return [
            name
            for name, row in zip(names, rows, strict=True)
            if row["is_stale"] or np.isnan(row["stated_s"])
        ]

    def check_unexpected(self, name: str) -> None:
        if name in self._expected:
            remedy = "Take it out of the `devices` of its source and alerts first, and reload."
            raise InputError(f"the config expects {name}.", remedy)

    def forget(self, name: str, why: str, news: SourceNews, arrivals: Arrivals) -> SourceNews:
        number = self.devices.forget(name, arrivals.watermark_s, arrivals.offset_s)
        self._rechecks.forget(number)
        self._changed.discard(number)
        for field in self._fields.values():
            field.forget(number)
        return replace(news, forgotten={**news.forgotten, name: why})

    def take_checkpoints(self) -> Iterator[Saved]:
        """The devices that have changed since the last call."""
        numbers, self._changed = sorted(self._changed), set()
        fields = {name: field.saved(numbers) for name, field in self._fields.items() if numbers}
        for place, state in enumerate(self.devices.saved(numbers)):
            state["is_expected"] = self.devices.names[numbers[place]] in self._expected
            state["severity"] = self._severity
            state["fields"] = {name: rows[place] for name, rows in fields.items() if rows}
            state["meanings"], number = self._meanings, numbers[place]
            if self._keeps_fix:
                state["fix"] = self._latest_fix.of(number)
            # The source itself has no name here, since a device may share that.
            yield Saved(
                "device", self._name, self.devices.names[number] * bool(number), state=state
            )

    def _restore(self, start: Start, saved: SavedState) -> None:
        found = saved.claim("device", self._name, devices=None if self._many else [""])
        names = [*self._expected, *(name for name, _ in found if name)] if self._many else []
        self.devices.admit(names)
        states: dict[int, Mapping[str, Any]] = {}
        for (name, _), state in found.items():
            states[number := self.devices.numbers.get(name, 0)] = state
            if name and state.get("is_expected") and name not in self._expected:
                self._unlisted.append(name)
            fix = np.array(state.get("fix", ()), float)
            if has_fix := fix.shape == (1, len(self._fix_columns)):
                self._latest_fix.put(number, fix)
            for variable, field in state.get("fields", {}).items():
                is_unchanged = state["meanings"][variable] == self._meanings.get(variable)
                if is_unchanged and (has_fix or variable != "position"):
                    self._fields[variable].restore(number, field)
        watched_until_s = start.clock.get("watermark_s", start.clock_s)
        self.devices.begin(start.clock_s, start.offset_s, states, watched_until_s, start.is_restart)

    def _rows(
        self, arrivals: Arrivals
    ) -> tuple[Readings | None, Ints, Ints, tuple[str, float] | None]:
        """The readings of admitted devices, among any rechecks; their devices and roles."""
        readings, refused = arrivals.readings.get(self._name), None
        device = roles = np.zeros(0, np.int64)
        if readings:
            device = self.devices.number(readings)
            if (device < 0).any():
                first = int(device.argmin())
                arrived_s = float(readings.arrival_s[first]) + arrivals.offset_s
                refused = (readings.device or [""])[first], arrived_s
                self.devices.unused["too many devices"] += int((device < 0).sum())
                admitted = np.flatnonzero(device >= 0)
                readings, device = select(readings, admitted), device[admitted]
            roles = roles_of(readings)
        clock_s = readings.arrival_s if readings else np.zeros(0)
        silent, times_s = self._rechecks.due(device, clock_s, arrivals.watermark_s)
        if self._companions:
            spoken = filter(None, map(arrivals.readings.get, self._companions))
            spoke_s = np.concatenate([clock_s[:0], *(each.arrival_s for each in spoken)])
            table, until_s = self.devices.table, arrivals.watermark_s
            prompted, prompts_s = self._prompts.due(spoke_s, table, device, clock_s, until_s)
            silent, times_s = np.append(silent, prompted), np.append(times_s, prompts_s)
        if not len(silent) or self._has_frames:
            return readings, device, roles, refused
        parts = [Readings(times_s, times_s, {}, in_order=True)]
        parts += [replace(readings, device=None)] if readings else []
        readings, device = concatenate(parts), np.concatenate([silent, device])
        roles = np.concatenate([np.full(len(silent), RECHECK), roles])
        order = np.lexsort((np.where(roles == RECHECK, device, 1 << 62), readings.arrival_s))
        return select(readings, order), device[order], roles[order], refused

    def _estimate(self, entry: Entry, readings: Readings) -> Batch | None:
        if self._keeps_fix and (entry.roles == PING).any():
            self._admit_moves(entry, readings)
        said = _said(entry, readings, self.devices.field_times.places)
        records = self._first_steps(entry.records) if self._first_steps else entry.records
        is_ping, never = entry.roles >= PING, np.zeros(len(entry.rows), np.bool_)
        measurements, standing = dict[str, Measurement](), _Columns(said, len(never))
        for variable, field in self._fields.items():
            if self._has_fix and variable == "position":
                status = field.follow(entry, said.get("lat"), is_ping).status
                measurements |= self._measure_fix(records, standing, status)
            elif variable in said or field.has_spoken:
                measurements[variable] = field.follow(entry, said.get(variable), never)
                standing[variable] = measurements[variable].reading
            else:
                measurements[variable] = field.awaited(entry)
        values = self._estimator.call(lambda estimate: estimate(records, standing))
        if values is None:
            return None
        details: dict[str, Value] = {
            v: certain(measurements[v].reading) for v in self._fix_variables
        }
        for variable, parameter in self._parameters.items():
            measurements[variable] = parameter.measure(entry.records)
            details[variable] = parameter.kind.as_reported(measurements[variable].reading)
        return Batch(entry.records, details | dict(values), said, measurements=measurements)

    def _admit_moves(self, entry: Entry, readings: Readings) -> None:
        """A fix at another place is new, though a coarse or stopped clock gives it the old time."""
        device, is_old, is_ping = entry.records.device, entry.is_old[:, 0], entry.roles == PING
        blank = np.full(len(readings), np.nan)
        places = np.array([readings.columns.get(n, blank)[entry.rows] for n in ("lat", "lon")]).T
        pinging = set(device[is_ping].tolist())
        last = {each: self._latest_fix.of(each).ravel()[:2].tolist() for each in pinging}
        for row in np.flatnonzero((is_ping | ~is_old) & ~np.isnan(places[:, 0])).tolist():
            if (number := device.item(row)) in last and last[number] != places[row].tolist():
                last[number], is_old[row] = places[row].tolist(), False

    def _measure_fix(
        self, records: Records, columns: dict[str, Floats], status: Ints
    ) -> dict[str, Measurement]:
        """The parts of a fix stand together. A model that is new to a device is given its last."""
        blank = np.full(len(status), np.nan)
        fixes = np.array([columns.get(name, blank) for name in self._fix_columns]).T
        fixes = self._latest_fix.carry(records, status, fixes)
        is_recalled = (status == STANDING) & np.isinf(records.step_s)
        columns[FIX_STATUS] = np.where(is_recalled, float(NEW), status)
        if is_recalled.any():
            for name, column in zip(self._fix_columns, fixes.T, strict=True):
                columns[name] = np.where(is_recalled, column, columns.get(name, blank))
        measurements = {"position": Measurement(fixes[:, :2], status)}
        for variable, reading in zip(self._fix_variables, fixes.T[2:], strict=True):
            measurements[variable] = Measurement(reading, status)
        return measurements


class _Columns(dict[str, Floats]):
    """A recheck has no columns of its own, so any that a driver's model asks for is missing."""

    def __init__(self, columns: Mapping[str, Floats], rows: int) -> None:
        super().__init__(columns)
        self._rows = rows

    def __missing__(self, name: str) -> Floats:
        return np.full(self._rows, np.nan)


def _said(entry: Entry, readings: Readings, places: Mapping[str, int]) -> dict[str, Floats]:
    """The columns of the records, less what is out of date, such as the fix of a ping."""
    is_whole = len(entry.rows) == len(readings)
    columns = {n: each if is_whole else each[entry.rows] for n, each in readings.columns.items()}
    if entry.is_old.any():
        for name, column in columns.items():
            is_of_fix = name in (*FIX_COLUMNS, "altitude_m") and "lat" in places
            place = places.get("lat" if is_of_fix else name)
            is_old = entry.roles == BARE_PING if place is None else entry.is_old[:, place]
            columns[name] = np.where(is_old, np.nan, column)
    return columns


def _companions(plan: Plan, source: str) -> frozenset[str]:
    """The other sources that a rule or a stage reads together with one that has many devices."""
    if not plan.sources[source].many_devices or len(plan.sources) == 1:
        return frozenset()
    readers = [*plan.streams.values(), *map(plan.stream_of, plan.rules_on(source))]
    return frozenset().union(*(each.sources for each in readers if source in each.pace)) - {source}


def _is_of_fix(variable: str, kinds: Mapping[str, Kind]) -> bool:
    """A field of the user's may take the name of a fix's detail."""
    kind = kinds.get(variable)
    return isinstance(kind, Number) and kind.sheet is None


def _field(kind: Kind) -> Field:
    if not (isinstance(kind, Number) and kind.sheet and not kind.sheet.is_exact):
        return Field()
    is_temperature = kind.unit.dimension == units.TEMPERATURE
    return Field(can_stick=True, resting=() if is_temperature else (0.0, 1.0))
