"""What a variable can be: its kind, known on load, and its value for each row of a batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from streamuncertain import units
from streamuncertain.core import Uncertain, certain, where
from streamuncertain.core.arrays import Bools, Floats, Ints
from streamuncertain.models import place
from streamuncertain.models.position import Position
from streamuncertain.models.sensor import DataSheet
from streamuncertain.pipeline.summaries import exact_spread, mode

NEW, STANDING, AWAITED, MISSING, STUCK = range(5)
"""A reading came with this record, or stands from an earlier one. If there is none, it is not yet
overdue, or it has gone stale, or the probe has repeated itself for too long to be believed."""

_DRAWS_FOR_A_MIDDLE, _DRAWS_FOR_A_NAME = 15, 400


@dataclass(frozen=True)
class Measurement:
    """What a device reported of one variable, in SI. NaN where no reading stands.

    A position's `reading` has two columns, the latitude and the longitude.
    """

    reading: Floats
    status: Ints

    @classmethod
    def of(cls, reading: Floats) -> "Measurement":
        """Readings that each stand for their own record alone."""
        return cls(reading, np.where(np.isnan(reading), MISSING, NEW))

    def __getitem__(self, rows: Ints) -> "Measurement":
        return Measurement(self.reading[rows], self.status[rows])

    def where(self, use: Bools, other: "Measurement | None") -> "Measurement":
        reading, status = (other.reading.T, other.status) if other else (np.nan, AWAITED)
        return Measurement(
            np.where(use, self.reading.T, reading).T, np.where(use, self.status, status)
        )


@dataclass(frozen=True)
class Category:
    """One of several named things. A draw indexes `labels`; -1 is none, and NaN is missing."""

    index: Uncertain
    labels: Sequence[str]
    names: Sequence[str] | None = None
    """What a message may call each label, such as a road's name; blank where it has none."""
    most_probable: Floats | None = None
    """Each row's likeliest `index`, with its `probability`, where those are known exactly."""
    probability: Floats | None = None

    def __getitem__(self, rows: Ints) -> "Category":
        exact = (self.most_probable, self.probability)
        taken = (None if column is None else column[rows] for column in exact)
        return Category(self.index[rows], self.labels, self.names, *taken)

    def likeliest_index(self, draws: int) -> tuple[Floats, Floats]:
        """Each row's most probable index, and its probability. Both are NaN where missing."""
        if self.most_probable is not None and self.probability is not None:
            return self.most_probable, self.probability
        return mode(self.index, draws)

    def likeliest(self, draws: int, spoken: bool = False) -> tuple[list[str], Floats]:
        """The same as labels, blank for none. If `spoken`, a label gives way to any name it has."""
        index, probability = self.likeliest_index(draws)
        names = self.names if spoken and self.names else self.labels
        places = np.nan_to_num(index, nan=-1).astype(int).tolist()
        return [(names[i] or self.labels[i]) if i >= 0 else "" for i in places], probability


Value = Uncertain | Position | Category


@dataclass(frozen=True)
class Kind:
    """What is known of a variable on load, and what can be done with any value of it."""

    summary_columns: ClassVar[Sequence[str]] = (".p",)
    """What each column of `summary` adds to the variable's name, in a trace."""

    def missing(self, rows: int) -> Value:
        return certain(np.full(rows, np.nan))

    def where(self, use: Bools, first: Any, second: Any) -> Value:
        """The first's rows where `use` holds, and the second's elsewhere."""
        return where(use, first, second)

    def summary(self, value: Any, draws: int) -> Sequence[Floats | list[str]]:
        return [value.sample(draws, seed=0).mean(axis=1)]

    def single(self, value: Any) -> object:
        """A value of one row, for a program to compute with."""
        return value[0]

    def as_reported(self, reading: Floats) -> Value:
        """A `Measurement`'s reading, taken as a fact."""
        return certain(reading)

    def as_fact(self, value: Any, measurement: Measurement | None) -> Value:
        """What the device reported, or else the middle of the estimate, with no doubt."""
        if measurement and not np.isnan(measurement.reading).any():
            return certain(measurement.reading)
        draws = np.sort(value.sample(_DRAWS_FOR_A_MIDDLE, seed=0), axis=1)
        middle = draws[:, _DRAWS_FOR_A_MIDDLE // 2].astype(float)
        if measurement:
            middle = np.where(np.isnan(measurement.reading), middle, measurement.reading)
        return certain(middle)


@dataclass(frozen=True)
class Number(Kind):
    """The kind of an `Uncertain` in SI. NaN draws are missing data.

    `unit` gives the dimension, and is how messages show it when a rule names no unit.
    If `absent` is set, a draw of +inf means that there is no such value, as is normal for the
    speed limit of many roads, and `absent` says so in words. `model` describes its error.
    """

    summary_columns: ClassVar[Sequence[str]] = ("", ".lo", ".hi")

    unit: units.Unit
    absent: str = ""
    model: str = ""
    always_absent: str = ""
    """Why it will never have a value, if that is known on load."""
    is_difference: bool = False
    """A difference of temperatures, to which a scale's zero point does not apply."""
    is_optional: bool = False
    """Most such sources never report it, so a trace leaves it out unless this one does."""
    sheet: DataSheet | None = None
    """Set only while the value is just this sheet's estimate from the column of the same name."""
    is_detail: bool = False
    """It describes a fix, as HDOP does. Rules can read it, and traces and plots leave it out."""

    def summary(self, value: Uncertain, draws: int) -> Sequence[Floats]:
        low, middle, high = exact_spread(value, draws, self.unit.dimension == units.ANGLE)
        return middle, low, high


@dataclass(frozen=True)
class Place(Kind):
    """The kind of a `Position`."""

    summary_columns: ClassVar[Sequence[str]] = (".lat", ".lon", ".r50", ".r95")

    model: str = ""

    def missing(self, rows: int) -> Position:
        return self.as_reported(np.full((rows, 2), np.nan))

    def where(self, use: Bools, first: Position, second: Position) -> Position:
        return first.where(use, second)

    def summary(self, value: Position, draws: int) -> Sequence[Floats]:
        return value.lat, value.lon, value.r50_m, value.r95_m

    def single(self, value: Position) -> object:
        return place.Place(value.lat[0], value.lon[0], value.east_m[0], value.north_m[0])

    def as_reported(self, reading: Floats) -> Position:
        return Position.exactly(reading[:, 0].copy(), reading[:, 1].copy())

    def as_fact(self, value: Position, measurement: Measurement | None) -> Position:
        if measurement:
            return self.as_reported(measurement.reading)
        return Position.exactly(value.lat, value.lon)


@dataclass(frozen=True)
class Label(Kind):
    """The kind of a `Category`. `labels` lists them all, where they are known on load."""

    summary_columns: ClassVar[Sequence[str]] = ("", ".p")

    labels: tuple[str, ...] | None = None

    def missing(self, rows: int) -> Category:
        return self.as_reported(np.full(rows, np.nan))

    def where(self, use: Bools, first: Category, second: Category) -> Category:
        return Category(where(use, first.index, second.index), first.labels, first.names)

    def summary(self, value: Category, draws: int) -> Sequence[Floats | list[str]]:
        return value.likeliest(draws)

    def single(self, value: Category) -> object:
        return value.likeliest(_DRAWS_FOR_A_NAME)[0][0]

    def as_reported(self, reading: Floats) -> Category:
        return Category(certain(reading), self.labels or ())

    def as_fact(self, value: Category, measurement: Measurement | None) -> Category:
        return replace(value, index=certain(value.likeliest_index(_DRAWS_FOR_A_MIDDLE)[0]))


@dataclass(frozen=True)
class Condition(Kind):
    """The kind of an `Uncertain` that is 1 where it holds, 0 where not, and NaN where unknown."""

    grounds: tuple[tuple[str, str], ...] = ()
    """Numbers of the same stream that a message shows in its place, each with its wording."""


Kinds = Mapping[str, Kind]


def derived(kind: Kind) -> Kind:
    """The kind of a value that was computed from one of this kind, so is no longer raw."""
    return replace(kind, sheet=None) if isinstance(kind, Number) else kind


def shown(kinds: Kinds) -> dict[str, Kind]:
    """The variables that traces and plots have."""
    return {
        n: kind for n, kind in kinds.items() if not (isinstance(kind, Number) and kind.is_detail)
    }


POSITION_KINDS: Kinds = {
    "position": Place(),
    "speed": Number(units.si_unit(units.SPEED)),
    "course": Number(units.si_unit(units.ANGLE)),
}
