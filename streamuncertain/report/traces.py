"""Boils each kind of value down to a few columns, and keeps them for the page."""

import base64
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from streamuncertain.core import Uncertain, certain
from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.models.position import Position
from streamuncertain.pipeline.batch import Batch, Records
from streamuncertain.pipeline.summaries import spread
from streamuncertain.pipeline.values import Category, Condition, Kind, Label, Number, Place, Value
from streamuncertain.report.subjects import Subject
from streamuncertain.report.thinning import (
    SLOT,
    STRETCH,
    TIME,
    VALUES,
    Allowance,
    Extremes,
    Series,
)
from streamuncertain.rules.terms import Batches

DRAWS = 400
_THINNED_DRAWS = 120
_COSTLY_DRAWS = 79
_ROUGH_DRAWS = 7
_FEW_ROWS = 32


def packed(column: Floats, precise: bool = False) -> dict[str, str]:
    """A column as the page reads it. Writing numbers out would take a hundred times as long."""
    kind = "f8" if precise else "f4"
    if precise:  # Zeros compress, and this keeps a time to a microsecond, a place to a centimetre.
        column = np.round(column * 2**23) / 2**23
    with np.errstate(over="ignore"):
        return {kind: base64.b64encode(column.astype(f"<{kind}").tobytes()).decode()}


class Trace:
    """A probability over time, and the base of the other forms."""

    form: ClassVar[str] = "probability"
    columns: ClassVar[Sequence[str]] = ("value",)
    extremes: ClassVar[Extremes] = ((0, 1), (0, -1))

    def __init__(self, name: str, many_devices: bool) -> None:
        self.name, self.many_devices = name, many_devices
        self.series = Series(self.extremes)

    def as_json(self, slot: int | None) -> dict[str, Any]:
        """The rows of one device, or of all."""
        table = self.series.table()
        if self.many_devices and slot is not None:
            table = table[:, table[SLOT] == slot]
        values = zip(self.columns, table[VALUES:], strict=True)
        return {
            "name": self.name,
            "form": self.form,
            "thinned": self.series.is_thinned,
            "time": packed(table[TIME], precise=True),
            "slot": packed(table[SLOT]) if self.many_devices else None,
            "stretch": packed(table[STRETCH] % 2**24),
            **{name: packed(column, precise=name in ("lat", "lon")) for name, column in values},
        }


class SubjectTrace(Trace):
    """The share of draws in which a condition holds, and the base of the other subjects."""

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject.name, subject.many_devices)
        self._subject = subject

    def hear(self, records: Records, slots: Ints, inputs: Batches, allowance: Allowance) -> None:
        value = self._subject.evaluate(inputs)
        if not isinstance(value, float):
            self.series.add(records, slots, self._summary(value), allowance)

    def _summary(self, value: Any) -> Floats:
        return np.array([value.sample(_THINNED_DRAWS, seed=0).mean(axis=1)])


class PositionTrace(SubjectTrace):
    form = "position"
    columns = ("lat", "lon", "r95")
    extremes = ((0, 1), (0, -1), (1, 1), (1, -1), (2, 1))

    def _summary(self, value: Position) -> Floats:
        return np.array([value.lat, value.lon, value.r95_m])


class CategoryTrace(SubjectTrace):
    form = "category"
    columns = ("index", "value")
    extremes = ((0, 1), (0, -1), (1, -1))
    _names: Sequence[str] = ()
    _labels: Sequence[str] = ()

    def _summary(self, value: Category) -> Floats:
        self._names, self._labels = value.names or value.labels, value.labels
        return np.array(value.likeliest_index(_THINNED_DRAWS))

    def as_json(self, slot: int | None) -> dict[str, Any]:
        used = np.unique(self.series.table()[VALUES]).astype(int).tolist()
        labels = {i: (self._names[i] or self._labels[i]) if i >= 0 else "none" for i in used}
        return super().as_json(slot) | {"labels": labels}


class NumberTrace(SubjectTrace):
    """Sampling is the cost, so a few draws of every row pick the rows that are worth many."""

    form = "number"
    columns = ("value", "low", "high", "reported")
    extremes = ((0, 1), (0, -1), (1, -1), (2, 1), (3, 1), (3, -1))

    def hear(self, records: Records, slots: Ints, inputs: Batches, allowance: Allowance) -> None:
        value = self._subject.evaluate(inputs)
        if not isinstance(value, Uncertain):
            return
        rough = spread(value, _ROUGH_DRAWS)
        if np.isnan(rough[1]).all():
            self.series.add(records, slots, rough, allowance)
            return
        facts = self._subject.evaluate({name: _as_reported(b) for name, b in inputs.items()})
        reported = np.broadcast_to(spread(facts, 1)[1], len(records))

        def refine(rows: Ints) -> Floats:
            draws = _THINNED_DRAWS if self.series.is_thinned and len(rows) > _FEW_ROWS else DRAWS
            draws = _COSTLY_DRAWS if self._subject.is_costly else draws
            return self._columns(spread(value[rows], draws), reported[rows])

        self.series.add(records, slots, self._columns(rough, reported), allowance, refine)

    def _columns(self, points: Floats, reported: Floats) -> Floats:
        unit, (low, middle, high) = self._subject.unit, points
        assert unit is not None
        return (np.array([middle, low, high, reported]) - unit.offset) / unit.scale

    def as_json(self, slot: int | None) -> dict[str, Any]:
        assert self._subject.unit is not None
        return super().as_json(slot) | {"unit": self._subject.unit.symbol}


TRACES: dict[type[Kind], type[SubjectTrace]] = {
    Number: NumberTrace,
    Place: PositionTrace,
    Label: CategoryTrace,
    Condition: SubjectTrace,
}


def _as_reported(batch: Batch) -> Batch:
    """The batch with the device's own word for each number and position; NaN where it has none."""
    blank = np.full(len(batch), np.nan)

    def reported(variable: str, value: Value) -> Value:
        measurement = batch.measurements.get(variable)
        if isinstance(value, Position):
            return Place().as_reported(measurement.reading if measurement else np.c_[blank, blank])
        if isinstance(value, Category):
            return value
        return certain(measurement.reading if measurement else blank)

    return replace(batch, values={name: reported(name, v) for name, v in batch.values.items()})
