"""What actors pass along: whatever records have arrived, as columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamuncertain.core import Key
from streamuncertain.core.arrays import Bools, Floats, Ints
from streamuncertain.models.zones import Zone
from streamuncertain.pipeline.values import STANDING, Measurement, Value

Table = NDArray[Any]
"""State with a row for each device, usually with named fields."""


@dataclass(frozen=True)
class Records:
    """When each row was measured, and by which device. Devices' rows may be interleaved."""

    time_s: Floats
    """The record's own time, in seconds since 1970. It goes back if the device's clock does."""
    step_s: Floats
    """Time since the device's previous record: never negative, and inf for its first."""
    elapsed_s: Floats
    """The device's time with the faults of its clock taken out, which is what timers count."""
    clock_s: Floats
    """The pipeline's clock: the time of arrival, or else the log's. It never goes back, and it
    stands still while the computer sleeps."""
    fresh_until_s: Floats
    """When, on that clock, the record becomes too old to stand for the present."""
    device: Ints
    """Indexes `devices`, so state for each device can be a row of a table that grows."""
    devices: Sequence[str]
    """The names of all devices seen so far. A source with one device gives its own name."""
    identity: NDArray[np.uint64]
    """Tells records apart, by their device and time alone."""
    device_identity: NDArray[np.uint64]
    """Tells devices apart, in whatever order they appeared."""

    def __len__(self) -> int:
        return len(self.time_s)

    def __getitem__(self, rows: Ints) -> "Records":
        columns = {name: column[rows] for name, column in vars(self).items() if name != "devices"}
        return Records(devices=self.devices, **columns)

    def key(self, name: str) -> Key:
        """For a leaf that is new with each record. Begin `name` with the source's or stage's."""
        return Key(name, self.identity)

    def device_key(self, name: str) -> Key:
        """For a leaf that all of a device's records share, such as its bias."""
        return Key(name, self.device_identity)


@dataclass(frozen=True)
class Batch:
    """The variables of one source or stage, for one or more records."""

    records: Records
    values: Mapping[str, Value]
    columns: Mapping[str, Floats] = field(default_factory=dict)
    """For a source: what the device said, in SI, as in `Readings.columns`."""
    marks: Mapping[str, Zone] = field(default_factory=dict)
    """Zones that `mark` had moved by the time of these records."""
    measurements: Mapping[str, Measurement] = field(default_factory=dict)
    """The readings behind those variables that a device reports."""

    def __len__(self) -> int:
        return len(self.records)

    def is_standing(self, variable: str) -> Bools:
        """The rows that only repeat a reading which a model has already been given."""
        if variable not in self.measurements:
            return np.zeros(len(self), np.bool_)
        is_repeat: Bools = self.measurements[variable].status == STANDING
        return is_repeat & (self.records.step_s < np.inf)

    def __getitem__(self, rows: Ints) -> "Batch":
        view = self.view(rows)
        parts = dict(view.values), dict(view.columns), self.marks, dict(view.measurements)
        return Batch(view.records, *parts)

    def view(self, rows: Ints) -> "Batch":
        """Those rows, cut from only the variables that are read. It keeps all of this in memory."""
        values, columns = _RowsOf(self.values, rows), _RowsOf(self.columns, rows)
        return Batch(
            self.records[rows], values, columns, self.marks, _RowsOf(self.measurements, rows)
        )


class _RowsOf(Mapping[str, Any]):
    def __init__(self, whole: Mapping[str, Any], rows: Ints) -> None:
        self._whole, self._rows, self._cut = whole, rows, dict[str, Any]()

    def __getitem__(self, name: str) -> Any:
        if name not in self._cut:
            self._cut[name] = self._whole[name][self._rows]
        return self._cut[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._whole)

    def __len__(self) -> int:
        return len(self._whole)


class FirstSteps:
    """For a model that joins a running pipeline, to which every device is new."""

    def __init__(self) -> None:
        self._has_met = np.zeros(0, np.bool_)

    def __call__(self, records: Records) -> Records:
        """With an infinite step at the first record of each device that it has not met."""
        self._has_met = grown(self._has_met, len(records.devices), False)
        if self._has_met[records.device].all():
            return records
        devices, firsts = np.unique(records.device, return_index=True)
        step_s = records.step_s.copy()
        step_s[firsts[~self._has_met[devices]]] = np.inf
        self._has_met[devices] = True
        return replace(records, step_s=step_s)


def grown(table: Table, rows: int, fresh: Any) -> Table:
    """A table of state for each device, lengthened with `fresh` rows to at least `rows`."""
    if len(table) >= rows:
        return table
    longer = np.empty((max(rows, len(table) + len(table) // 4), *table.shape[1:]), table.dtype)
    whole_rows(longer)[: len(table)] = whole_rows(table)
    whole_rows(longer)[len(table) :] = whole_rows(np.array(fresh, table.dtype, ndmin=1))
    return longer


def whole_rows(table: Table) -> Table:
    """numpy copies rows with named fields one field at a time, and plain bytes all at once."""
    return table.view(f"V{table.itemsize}") if table.dtype.names else table


def saved_rows(table: Table, rows: Sequence[int]) -> list[dict[str, Any]]:
    """Copies of some rows, by the names of their fields."""
    names = table.dtype.names or ()
    return [dict(zip(names, row, strict=True)) for row in table[list(rows)].tolist()]


def restore_row(row: np.void, saved: Mapping[str, Any]) -> None:
    """A field that an earlier release did not save keeps its value."""
    for name in saved.keys() & set(row.dtype.names or ()):
        row[name] = saved[name]
