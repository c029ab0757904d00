"""A frame's records as the rules see them, and what one rule made of them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from streamuncertain.core import Uncertain
from streamuncertain.core.arrays import Bools, Floats, Ints
from streamuncertain.pipeline.batch import Records
from streamuncertain.rules.terms import Batches, Term


@dataclass(frozen=True)
class Rows:
    """A frame, lined up for all the rules that read the same streams."""

    records: Records
    inputs: Batches
    is_unheard: Bools
    """One of the sources is stale or has yet to speak, which is for its `.stale` to tell."""

    def __getitem__(self, rows: Ints) -> "Rows":
        inputs = {name: batch[rows] for name, batch in self.inputs.items()}
        return Rows(self.records[rows], inputs, self.is_unheard[rows])

    @cached_property
    def devices(self) -> set[int]:
        return set(self.records.device.tolist())

    @cached_property
    def of_device(self) -> dict[str, list[int]]:
        """The rows of each device, by its name."""
        rows = defaultdict[str, list[int]](list)
        for row, device in enumerate(self.records.device.tolist()):
            rows[self.records.devices[device]].append(row)
        return dict(rows)

    def of_devices(self, names: Sequence[str]) -> Ints:
        rows = (row for name in self.of_device.keys() & names for row in self.of_device[name])
        return np.array(sorted(rows), np.int64)

    def have_status(self, readings: Sequence[tuple[str, str]], status: int) -> Bools:
        """The rows at which any of these variables of sources has this status."""
        found = np.zeros(len(self.records), np.bool_)
        for source, variable in readings:
            if measurement := source in self.inputs and self.inputs[source].measurements.get(
                variable
            ):
                found |= measurement.status == status
        return found

    def first_fixes(self, receivers: Sequence[str]) -> Bools:
        """The rows at which any of these sources begins, with a fix that counts its satellites."""
        found = np.zeros(len(self.records), np.bool_)
        for batch in filter(None, map(self.inputs.get, receivers)):
            if satellites := batch.measurements.get("satellites"):
                found |= np.isinf(batch.records.step_s) & (satellites.reading > 0)
        return found


class Pairs(NamedTuple):
    """Rows, each with the number of a place; in order of place, and then of row."""

    row: Ints
    place: Ints

    @classmethod
    def all_of(cls, rows: Ints, places: int) -> "Pairs":
        return cls(np.tile(rows, places), np.arange(places).repeat(len(rows)))

    @classmethod
    def union(cls, parts: Sequence["Pairs"], rows: int) -> "Pairs":
        if len(parts) == 1:
            return parts[0]
        keys = np.unique(np.concatenate([each.place * rows + each.row for each in parts]))
        return cls(keys % rows, keys // rows)

    def only(self, chosen: Bools | Ints | slice) -> "Pairs":
        return Pairs(self.row[chosen], self.place[chosen])


NO_PAIRS = Pairs(np.zeros(0, np.int64), np.zeros(0, np.int64))


@dataclass(frozen=True)
class Assessment:
    """What one rule saw in one frame: the SPRT's `estimates` at the rows that it `tested`."""

    records: Records
    inputs: Batches
    tested: Ints
    estimates: Floats
    condition: Term | None = None

    @cached_property
    def truth(self) -> Uncertain | float:
        """The condition at every row, for a closer estimate. With `each`, that of any place."""
        if not self.condition or np.isnan(self.probability).all():
            return float(self.probability[0])
        truth: Uncertain | float = self.condition.evaluate(self.inputs)
        return truth

    @cached_property
    def probability(self) -> Floats:
        """For each row; NaN where unknown. With `each`, it is that of the likeliest place."""
        probability = np.zeros(len(self.records))
        with np.errstate(invalid="ignore"):
            np.maximum.at(probability, self.tested, self.estimates)
        return probability
