"""A checked part of a rule, and the three-valued logic of conditions: 1, 0, or NaN for unknown."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from streamuncertain import units
from streamuncertain.core import Uncertain, apply
from streamuncertain.core.arrays import Floats
from streamuncertain.errors import InputError
from streamuncertain.pipeline.batch import Batch
from streamuncertain.pipeline.values import Condition, Kind, Label, Number, Place

Batches = Mapping[str, Batch]


class Vicinity(NamedTuple):
    """Where any of some positions is in a zone, or within a margin of it."""

    zone: str
    positions: tuple["Term", ...]
    margin_m: float = 0.0

    def union(self, other: "Vicinity") -> "Vicinity":
        """Of the same zone."""
        positions = {each.text: each for each in (*self.positions, *other.positions)}
        return Vicinity(self.zone, tuple(positions.values()), max(self.margin_m, other.margin_m))


@dataclass(frozen=True)
class Term:
    """`evaluate` gives a value of the kind, or a float where all rows are surely the same."""

    text: str
    kind: Kind
    evaluate: Callable[[Batches], Any]
    constant: float | None = None
    levels: float = 0
    """How many points on a temperature scale it sums: 1 for a reading, 0 for a difference."""
    stream: str = ""
    """The source or stage, if it is just one of their variables."""
    is_direction: bool = False
    vicinities: tuple[Vicinity, ...] = ()
    """A condition is false outside any of these. For a distance: what it is measured between."""
    against: Callable[[float], "Term"] | None = None
    """Gives a cheaper term, which is only sure to be on the same side of that number."""

    @property
    def unit(self) -> units.Unit:
        if not isinstance(self.kind, Number):
            raise self.mismatch("a number")
        return self.kind.unit

    def __str__(self) -> str:
        nouns = {Place: "a position", Label: "a category", Condition: "a condition"}
        return f"`{self.text}` is {nouns.get(type(self.kind)) or self.unit.dimension}"

    def mismatch(self, wanted: str) -> InputError:
        remedies = {
            Place: f"Use it as in outside({self.text}, ZONE) or distance({self.text}, ZONE).",
            Label: f'Compare it with a name: {self.text} == "NAME"',
            Number: f"Compare it with something: {self.text} > …",
        }
        return InputError(f"{self}, but {wanted} is needed.", remedies.get(type(self.kind), ""))

    def expect(self, kind: type[Kind], wanted: str) -> "Term":
        if not isinstance(self.kind, kind):
            raise self.mismatch(wanted)
        return self


def constant(text: str, kind: Kind, value: float) -> Term:
    return Term(text, kind, lambda _: value, value)


def combine(
    text: str, kind: Kind, function: Callable[..., Any], *operands: Term, levels: float = 0
) -> Term:
    """The term that applies an elementwise function to its operands."""

    def evaluate(batches: Batches) -> Uncertain | float:
        return lift(function, *(operand.evaluate(batches) for operand in operands))

    if any(operand.constant is None for operand in operands):
        return Term(text, kind, evaluate, levels=levels)
    value = float(evaluate({}))
    if not np.isfinite(value):
        raise InputError(f"`{text}` has no finite value.", "Check for a division by zero.")
    return constant(text, kind, value)


def lift(function: Callable[..., Any], *arguments: Any) -> Uncertain | float:
    if any(isinstance(argument, Uncertain) for argument in arguments):
        return apply(function, *arguments, name=function.__name__)
    with np.errstate(all="ignore"):
        return float(function(*arguments))


def _truth(holds: Any, difference: Floats) -> Floats:
    return np.where(np.isnan(difference), np.nan, holds)


def over(left: Floats, right: Floats) -> Floats:
    difference = np.subtract(left, right)
    return _truth(difference > 0, difference)


def under(left: Floats, right: Floats) -> Floats:
    return over(right, left)


def at_least(left: Floats, right: Floats) -> Floats:
    return 1 - over(right, left)


def at_most(left: Floats, right: Floats) -> Floats:
    return 1 - over(left, right)


def equal(left: Floats, right: Floats) -> Floats:
    difference = np.subtract(left, right)
    return _truth(difference == 0, difference)


def unequal(left: Floats, right: Floats) -> Floats:
    return 1 - equal(left, right)


def both(left: Floats, right: Floats) -> Floats:
    """False if either is, even when the other is unknown."""
    return np.where((left == 0) | (right == 0), 0.0, left * right)


def either(left: Floats, right: Floats) -> Floats:
    """True if either is, even when the other is unknown."""
    return np.where((left == 1) | (right == 1), 1.0, left + right)


def opposite(truth: Floats) -> Floats:
    return 1.0 - truth
