"""The operators and functions on numbers, and what each does to a dimension."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from streamuncertain import units
from streamuncertain.core.arrays import Floats
from streamuncertain.errors import InputError
from streamuncertain.pipeline.values import Number
from streamuncertain.rules.terms import Term, combine


def common_unit(left: Term, right: Term) -> units.Unit:
    """The unit of two terms that must be alike. Zero is zero in any unit but a temperature's."""
    for number, other in ((right, left), (left, right)):
        if number.unit.dimension == other.unit.dimension:
            return left.unit if left.constant is None else right.unit
        if number.constant is not None and not number.unit.symbol:
            if number.constant == 0 and other.unit.dimension != units.TEMPERATURE:
                return other.unit
            raise InputError(
                f"`{number.text}` needs a unit, since {other}.",
                f"For example: {number.text} {other.unit.symbol}",
            )
    remedy = f"Use a unit such as {left.unit.symbol or '%'} on both sides."
    raise InputError(f"{left}, but {right}.", remedy)


def _measured_in(dimension: units.Dimension) -> Number:
    return Number(units.si_unit(dimension))


def _is_direction(term: Term) -> bool:
    """Whether it is a variable that goes round the compass, unlike an angle of heel."""
    is_named_so = term.text.endswith(("course", "heading", "bearing", "direction"))
    is_variable = bool(term.stream) and is_named_so and term.unit.dimension == units.ANGLE
    return is_variable or term.is_direction


def _turned(direction_deg: Floats, angle_deg: Floats) -> Floats:
    return (direction_deg + angle_deg) % 360


def _turn_between(to_deg: Floats, from_deg: Floats) -> Floats:
    return (to_deg - from_deg + 180) % 360 - 180


def _add(text: str, left: Term, right: Term) -> Term:
    kind = Number(common_unit(left, right))
    if any(map(_is_direction, (left, right))) and left.constant is right.constant is None:
        return combine(text, kind, _turned, left, right)
    return combine(text, kind, np.add, left, right, levels=left.levels + right.levels)


def _subtract(text: str, left: Term, right: Term) -> Term:
    kind = Number(common_unit(left, right))
    if _is_direction(left) and _is_direction(right):
        return combine(text, kind, _turn_between, left, right)
    return combine(text, kind, np.subtract, left, right, levels=left.levels - right.levels)


def _multiply(text: str, left: Term, right: Term) -> Term:
    kind = _measured_in(left.unit.dimension * right.unit.dimension)
    levels = left.levels * (right.constant or 0) + right.levels * (left.constant or 0)
    return combine(text, kind, np.multiply, left, right, levels=levels)


def _divide(text: str, left: Term, right: Term) -> Term:
    if right.constant == 0:
        raise InputError(f"`{text}` divides by zero.")
    kind = _measured_in(left.unit.dimension / right.unit.dimension)
    return combine(text, kind, np.divide, left, right, levels=left.levels / (right.constant or 1))


def _power(text: str, base: Term, exponent: Term) -> Term:
    _expect(exponent, units.NUMBER)
    if exponent.constant is None:
        _expect(base, units.NUMBER)
    kind = _measured_in(base.unit.dimension ** (exponent.constant or 0))
    return combine(text, kind, np.power, base, exponent)


def _negative(text: str, term: Term) -> Term:
    return combine(text, Number(term.unit), np.negative, term, levels=-term.levels)


def _absolute(text: str, term: Term) -> Term:
    return combine(text, Number(term.unit), np.abs, term)


def _square_root(text: str, term: Term) -> Term:
    return combine(text, _measured_in(term.unit.dimension**0.5), np.sqrt, term)


def _fold(function: np.ufunc, text: str, first: Term, second: Term, *more: Term) -> Term:
    def pair(left: Term, right: Term) -> Term:
        kind, levels = Number(common_unit(left, right)), max(left.levels, right.levels)
        return combine(text, kind, function, left, right, levels=levels)

    return reduce(pair, (second, *more), first)


def _plain(function: Callable[..., Any], taken: units.Dimension, text: str, term: Term) -> Term:
    return combine(text, _measured_in(units.NUMBER), function, _expect(term, taken))


def _angle_between(text: str, first: Term, second: Term) -> Term:
    angles = (_expect(term, units.ANGLE) for term in (first, second))
    return combine(text, _measured_in(units.ANGLE), angle_between, *angles)


def _expect(term: Term, dimension: units.Dimension) -> Term:
    if term.unit.dimension != dimension:
        remedy = f"Divide by a unit to drop it: {term.text} / 1 {term.unit.symbol}"
        raise InputError(
            f"{term}, but {dimension} is needed.", remedy * (dimension == units.NUMBER)
        )
    return term


def sin(angle_deg: Floats) -> Floats:
    return np.sin(np.radians(angle_deg))


def cos(angle_deg: Floats) -> Floats:
    return np.cos(np.radians(angle_deg))


def angle_between(first_deg: Floats, second_deg: Floats) -> Floats:
    return np.abs((first_deg - second_deg + 180) % 360 - 180)


ARITHMETIC: dict[str, Callable[..., Term]] = {
    "+": _add,
    "-": _subtract,
    "*": _multiply,
    "/": _divide,
    "**": _power,
    "negative": _negative,
    "abs": _absolute,
    "sqrt": _square_root,
    "min": partial(_fold, np.minimum),
    "max": partial(_fold, np.maximum),
    "hypot": partial(_fold, np.hypot),
    "exp": partial(_plain, np.exp, units.NUMBER),
    "log": partial(_plain, np.log, units.NUMBER),
    "sin": partial(_plain, sin, units.ANGLE),
    "cos": partial(_plain, cos, units.ANGLE),
    "angle_between": _angle_between,
}
