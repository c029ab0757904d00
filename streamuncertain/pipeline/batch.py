"""What actors pass along: whatever records have arrived, as columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamuncertain.core import Key
from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.models.zones import Zone
from streamuncertain.pipeline.values import Value


@dataclass(frozen=True)
class Records:
    """When each row was measured, and by which device. Devices' rows may be interleaved."""

    time_s: Floats
    """The record's own time, in seconds since 1970. It goes back if the device's clock does."""
    step_s: Floats
    """Time since the device's previous record: never negative, and inf for its first."""
    clock_s: Floats
    """The pipeline's clock, which never goes back: the time of arrival, or else the log's."""
    fresh_until_s: Floats
    """When, on that clock, the record becomes too old to stand for the present."""
    device: Ints
    """Indexes `devices`, so state for each device can be a row of a table that grows."""
    devices: Sequence[str]
    """The names of all devices seen so far. A source with one device gives its own name."""
    identity: NDArray[np.uint64]
    """Tells records apart, however they were cut into batches."""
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
    """What the device said, in SI, as in `Readings.columns`. A stage passes on its input's."""
    marks: Mapping[str, Zone] = field(default_factory=dict)
    """Zones that `mark` had moved by the time of these records."""

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, rows: Ints) -> "Batch":
        return Batch(
            self.records[rows],
            {name: value[rows] for name, value in self.values.items()},
            {name: column[rows] for name, column in self.columns.items()},
            self.marks,
        )


def grown(table: NDArray[Any], rows: int, fresh: Any) -> NDArray[Any]:
    """A table of state for each device, lengthened with `fresh` rows to at least `rows`."""
    if len(table) >= rows:
        return table
    more = np.broadcast_to(fresh, (max(rows - len(table), len(table)), *table.shape[1:]))
    return np.concatenate([table, more])
