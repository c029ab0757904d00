"""Boils each kind of value down to a few columns, and keeps them for the page."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from streamuncertain.alerts.rows import Assessment
from streamuncertain.core import Uncertain
from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.models.position import Position
from streamuncertain.pipeline.batch import Records
from streamuncertain.pipeline.summaries import exact_spread, spread
from streamuncertain.pipeline.values import Category, Condition, Kind, Label, Number, Place
from streamuncertain.report.packing import packed, unpacked
from streamuncertain.report.subjects import Subject
from streamuncertain.report.thinning import SLOT, TIME, VALUES, Allowance, Extremes, Series, links
from streamuncertain.rules.terms import Batches

DRAWS = 400
_THINNED_DRAWS = 120
_COSTLY_DRAWS = 79
_ROUGH_DRAWS = 7
_CALM_DRAWS = 2000
_FEW_ROWS = 32


class Rows(NamedTuple):
    """Some records to plot: whose they are, our estimates, and the raw readings behind those."""

    records: Records
    slots: Ints
    estimates: Batches
    facts: Batches


class Trace:
    """One series, and how the page is to draw it. `form` names the way."""

    form: ClassVar[str] = "probability"
    columns: ClassVar[Sequence[str]] = ("value",)
    extremes: ClassVar[Extremes] = ((0, 1), (0, -1))

    def __init__(self, name: str, title: str, many_devices: bool) -> None:
        self.name, self.title, self.many_devices = name, title, many_devices
        self.series = Series(len(self.columns), self.extremes)

    def as_json(self, slot: int | None) -> dict[str, Any]:
        """The rows of one device, or of all."""
        table = self.series.table()
        if self.many_devices and slot is not None:
            table = table[:, table[SLOT] == slot]
        values = zip(self.columns, table[VALUES:], strict=True)
        return {
            "name": self.name,
            "title": self.title,
            "form": self.form,
            "thinned": self.series.is_thinned,
            "time": packed(table[TIME], precise=True),
            "slot": packed(table[SLOT]) if self.many_devices else None,
            "link": packed(links(table)),
            **{n: packed(column, n.lower().endswith(("lat", "lon"))) for n, column in values},
        }

    def saved(self) -> dict[str, Any]:
        table = [packed(column, precise=True) for column in self.series.table()]
        return {"columns": self.columns, "table": table, "widths_s": self.series.widths_s}

    def restore(self, saved: Mapping[str, Any], since_s: float) -> None:
        if tuple(saved["columns"]) == self.columns:
            table = np.array([unpacked(column) for column in saved["table"]])
            self.series.restore(table, saved["widths_s"], since_s)

    def _is_crowded(self, rows: Ints) -> bool:
        """Few of these rows will outlast the thinning, so they are worth fewer draws."""
        return self.series.is_thinned and len(rows) > _FEW_ROWS


class RuleTrace(Trace):
    """A rule's probability. Its test stops after a few draws, so a calm line needs more."""

    def hear(self, rows: Rows, seen: Assessment, taken: Ints, allowance: Allowance) -> None:
        """`taken` are the assessment's rows that are plotted."""

        def refine(kept: Ints) -> Floats:
            chance, at = seen.probability[taken[kept]], taken[kept]
            unsure = np.flatnonzero(np.isin(at, seen.tested))
            for draws in (_COSTLY_DRAWS, DRAWS if self._is_crowded(kept) else _CALM_DRAWS):
                if len(unsure) and isinstance(seen.truth, Uncertain):
                    chance[unsure] = (seen.truth[at[unsure]].sample(draws, seed=0) == 1).mean(1)
                    unsure = unsure[(chance[unsure] > 0) & (chance[unsure] < 1)]
            return chance

        self.series.add(rows.records, rows.slots, seen.probability[None, taken], allowance, refine)


class SubjectTrace(Trace):
    """The share of draws in which a condition holds, and the base of the other subjects."""

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject.name, subject.title, subject.many_devices)
        self._subject = subject

    def hear(self, rows: Rows, allowance: Allowance) -> None:
        value = self._subject.evaluate(rows.estimates)
        if not isinstance(value, float):
            self.series.add(rows.records, rows.slots, self._summary(value, rows), allowance)

    def _summary(self, value: Any, rows: Rows) -> Floats:
        return np.array([value.sample(_THINNED_DRAWS, seed=0).mean(axis=1)])


class PositionTrace(SubjectTrace):
    form = "position"
    columns = ("lat", "lon", "r95", "rawLat", "rawLon")
    extremes = ((0, 1), (0, -1), (1, 1), (1, -1), (2, 1))

    def _summary(self, value: Position, rows: Rows) -> Floats:
        raw = self._subject.evaluate(rows.facts)
        return np.array([value.lat, value.lon, value.r95_m, raw.lat, raw.lon])


class AnchorTrace(SubjectTrace):
    """Where an anchor was believed to lie, and how far its cable reached."""

    form = "anchor"
    columns = ("lat", "lon", "r95", "reach")
    extremes = ((0, 1), (1, 1), (3, 1))

    def _summary(self, value: Position, rows: Rows) -> Floats:
        [batch] = rows.estimates.values()
        reach = batch.values["reach"]
        assert isinstance(reach, Uncertain)
        return np.array([value.lat, value.lon, value.r95_m, spread(reach, 1)[1]])


class CategoryTrace(SubjectTrace):
    form = "category"
    columns = ("index", "value")
    extremes = ((0, 1), (0, -1), (1, -1))

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject)
        self._labels = {-1: "none"}

    def _summary(self, value: Category, rows: Rows) -> Floats:
        index, chance = value.likeliest_index(_THINNED_DRAWS)
        for each in np.unique(index[index >= 0]).astype(int).tolist():
            self._labels[each] = (value.names and value.names[each]) or value.labels[each]
        return np.array([index, chance])

    def as_json(self, slot: int | None) -> dict[str, Any]:
        return super().as_json(slot) | {"labels": self._labels_in_use()}

    def saved(self) -> dict[str, Any]:
        return super().saved() | {"labels": self._labels_in_use()}

    def restore(self, saved: Mapping[str, Any], since_s: float) -> None:
        super().restore(saved, since_s)
        self._labels |= {int(index): label for index, label in saved.get("labels", {}).items()}

    def _labels_in_use(self) -> dict[int, str]:
        used = np.unique(self.series.table()[VALUES]).astype(int).tolist()
        return {index: self._labels[index] for index in used}


class NumberTrace(SubjectTrace):
    """Where quantiles must be drawn, a few draws of every row pick the rows worth many."""

    form = "number"
    columns = ("value", "low", "high", "reported")
    extremes = ((0, 1), (0, -1), (1, -1), (2, 1), (3, 1), (3, -1))

    def hear(self, rows: Rows, allowance: Allowance) -> None:
        value = self._subject.evaluate(rows.estimates)
        if not isinstance(value, Uncertain):
            return
        raw = self._subject.evaluate(rows.facts)
        raw = spread(raw, 1)[1] if isinstance(raw, Uncertain) else raw
        reported = np.broadcast_to(raw, len(rows.records))

        def refine(kept: Ints) -> Floats:
            draws = _THINNED_DRAWS if self._is_crowded(kept) else DRAWS
            draws = _COSTLY_DRAWS if self._subject.is_costly else draws
            return self._columns(exact_spread(value[kept], draws), reported[kept])

        rough = self._columns(exact_spread(value, _ROUGH_DRAWS), reported)
        self.series.add(rows.records, rows.slots, rough, allowance, refine)

    def as_json(self, slot: int | None) -> dict[str, Any]:
        assert self._subject.unit is not None
        return super().as_json(slot) | {"unit": self._subject.unit.symbol}

    def saved(self) -> dict[str, Any]:
        return super().saved() | {"unit": repr(self._subject.unit)}

    def restore(self, saved: Mapping[str, Any], since_s: float) -> None:
        if saved.get("unit") == repr(self._subject.unit):
            super().restore(saved, since_s)

    def _columns(self, points: Floats, reported: Floats) -> Floats:
        unit, (low, middle, high) = self._subject.unit, points
        assert unit is not None
        return (np.array([middle, low, high, reported]) - unit.offset) / unit.scale


TRACES: dict[type[Kind], type[SubjectTrace]] = {
    Number: NumberTrace,
    Place: PositionTrace,
    Label: CategoryTrace,
    Condition: SubjectTrace,
}
