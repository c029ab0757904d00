"""Values whose density is known, and arithmetic on those densities."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamuncertain.core import operations
from streamuncertain.core.arrays import Floats
from streamuncertain.core.families import CERTAIN, NORMAL, UNIFORM, Family, special
from streamuncertain.core.graph import ALL_ROWS, LongGraph, Node, PerRow, flatten

_MOST_NODES = 200
_ABOVE = (operations.greater, operations.greater_equal)
_BELOW = (operations.less, operations.less_equal)
_LinearForm = tuple[dict[Node, Any], Any]


@dataclass(frozen=True)
class Density:
    """A log density up to a constant, `log(x, *parameters)`, that is zero outside [low, high].

    `landmarks` are (centre, scale) pairs near which its mass may lie. Every number here is a
    float or a (rows, 1) array.
    """

    log: Callable[..., Any]
    parameters: tuple[Any, ...] = ()
    low: Any = -math.inf
    high: Any = math.inf
    landmarks: tuple[tuple[Any, Any], ...] = ()

    def at(self, x: Floats, *parameters: Any) -> Floats:
        """Takes low, high and then the parameters, for the same rows as `x`."""
        low, high, *rest = parameters
        return np.where((x < low) | (x > high), -np.inf, self.log(x, *rest))

    def times(self, other: "Density") -> "Density":
        return Density(
            _Product(self._factors() + other._factors()),
            self.parameters + other.parameters,
            np.maximum(self.low, other.low),
            np.minimum(self.high, other.high),
            self.landmarks + other.landmarks,
        )

    def _factors(self) -> tuple[tuple[Callable[..., Any], int], ...]:
        is_product = isinstance(self.log, _Product)
        return self.log.factors if is_product else ((self.log, len(self.parameters)),)  # type: ignore[attr-defined]

    def stretched(self, factor: Any, offset: Any) -> "Density":
        """The density of `factor * x + offset`."""
        log, ends = self.log, (factor * self.low + offset, factor * self.high + offset)
        return Density(
            lambda y, factor, offset, *rest: log((y - offset) / factor, *rest),
            (factor, offset, *self.parameters),
            np.minimum(*ends),
            np.maximum(*ends),
            tuple((factor * at + offset, abs(factor) * scale) for at, scale in self.landmarks),
        )

    def folded(self) -> "Density":
        """The density of `abs(x)`."""
        bounded = np.isfinite(self.low).any() or np.isfinite(self.high).any()
        log, ends = (self.at, (self.low, self.high)) if bounded else (self.log, ())
        return Density(
            lambda y, *values: _log_sum(log(y, *values), log(-y, *values)),
            (*ends, *self.parameters),
            np.maximum(0.0, np.maximum(self.low, -self.high)),
            np.maximum(self.high, -self.low),
            tuple((abs(at), scale) for at, scale in self.landmarks),
        )

    def between(self, low: Any, high: Any) -> "Density":
        low, high = np.maximum(self.low, low), np.minimum(self.high, high)
        centre, scale = self.landmarks[0]
        nearest = (np.clip(centre, low, high), scale)
        return replace(self, low=low, high=high, landmarks=(*self.landmarks, nearest))


@dataclass(frozen=True)
class _Product:
    """A sum of log densities, each with its number of parameters. It never nests."""

    factors: tuple[tuple[Callable[..., Any], int], ...]

    def __call__(self, x: Floats, *parameters: Any) -> Any:
        total, first = None, 0
        for log, count in self.factors:
            own = log(x, *parameters[first : (first := first + count)])
            total = own if total is None else total + own
        return total


def _log_sum(first: Floats, second: Floats) -> Any:
    """np.logaddexp, in functions that numpy vectorises."""
    return np.maximum(first, second) + np.log1p(np.exp(np.fmax(-abs(first - second), -40)))


def numbers(argument: Any) -> Any:
    return argument.array if isinstance(argument, PerRow) else argument


def family_of(value: Node) -> Family | None:
    return value._label[0] if isinstance(value._label, tuple) else None


def density_of(value: Node) -> Density | None:
    """The density of a continuous leaf, or of a sum of normals and at most one uniform.

    Shifts, multiples and absolute values of these have one too, as has the length of a vector of
    two equally wide normals.
    """
    try:
        nodes, tables = flatten(value, most=_MOST_NODES)
    except LongGraph:
        return None
    if ALL_ROWS in tables or not _are_independent(nodes):
        return None
    weights, offset = _linear_form(nodes)
    if len(weights) != 1 or family_of(*weights) is NORMAL:
        return _density_of_sum(weights, offset)
    ((term, weight),) = weights.items()
    density = _density_of_term(term)
    if density is None or term is value:
        return density
    return density.stretched(weight, offset) if np.all(weight != 0) else None


def as_interval(evidence: Node) -> tuple[Node, Density, Density] | None:
    """If the evidence only bounds a variable with a density: it, the density, and what is left."""
    subject, low, high = None, -math.inf, math.inf
    stack = [evidence]
    while stack:
        node = stack.pop()
        operands = [argument for argument in node._arguments if isinstance(argument, Node)]
        if node._function is operations.bitwise_and and len(operands) == 2:
            stack += operands
            continue
        if node._function not in _ABOVE + _BELOW or len(operands) != 1:
            return None
        if subject is not None and operands[0] is not subject:
            return None
        subject, on_left = operands[0], operands[0] is node._arguments[0]
        bound = numbers(node._arguments[1 if on_left else 0])
        if (node._function in _ABOVE) == on_left:
            low = np.maximum(low, bound)
        else:
            high = np.minimum(high, bound)
    if subject is None or (density := density_of(subject)) is None:
        return None
    return subject, density, density.between(low, high)


def _are_independent(nodes: list[Node]) -> bool:
    """Leaves of one origin are one variable wherever their records agree."""
    leaves = [node for node in nodes if node._origin is not None and family_of(node) is not CERTAIN]
    for first, second in itertools.combinations(leaves, 2):
        if first._origin == second._origin:
            records = (numbers(leaf._arguments[0] or 0) for leaf in (first, second))
            if np.equal(*records).any():
                return False
    return True


def _density_of_term(term: Node) -> Density | None:
    if term._function is operations.hypot:
        return _density_of_length(*term._arguments)
    if term._function is np.absolute:
        signed = density_of(term._arguments[0])
        return signed and signed.folded()
    if hasattr(term._function, "density"):  # It is tabulated, and has kept what it came from.
        kept: Density = term._function.density(*map(numbers, term._arguments[1:]))
        return kept
    family = family_of(term)
    if family is None or family.log_density is None or family.extent is None:
        return None
    parameters = tuple(map(numbers, term._arguments[1:]))
    low, high, *marks = family.extent(*parameters)
    landmarks = tuple(zip(marks[::2], marks[1::2], strict=True))
    return Density(family.log_density, parameters, low, high, landmarks)


def _linear_form(nodes: list[Node]) -> _LinearForm:
    """The last node as a weighted sum of terms that are not themselves sums, plus an offset."""
    forms: dict[Node, _LinearForm] = {}
    for node in nodes:
        function = node._function
        parts = [forms[a] if isinstance(a, Node) else ({}, numbers(a)) for a in node._arguments]
        if family_of(node) is CERTAIN:
            forms[node] = parts[1]
        elif function is operations.add or function is operations.subtract:
            forms[node] = _weighted(parts, (1.0, 1.0 if function is operations.add else -1.0))
        elif function is np.negative:
            forms[node] = _weighted(parts, (-1.0,))
        elif function is np.multiply and not parts[0][0]:
            forms[node] = _weighted(parts[1:], (parts[0][1],))
        elif function in (np.multiply, np.divide) and not parts[1][0]:
            forms[node] = _weighted(parts[:1], (function(1.0, parts[1][1]),))
        else:
            forms[node] = ({node: 1.0}, 0.0)
    return forms[nodes[-1]]


def _weighted(forms: list[_LinearForm], factors: tuple[Any, ...]) -> _LinearForm:
    weights: dict[Node, Any] = {}
    offset = 0.0
    for (own_weights, own_offset), factor in zip(forms, factors, strict=True):
        offset = offset + factor * own_offset
        for term, weight in own_weights.items():
            weights[term] = weights.get(term, 0.0) + factor * weight
    return weights, offset


def _density_of_sum(weights: dict[Node, Any], mean: Any) -> Density | None:
    """A sensor's reading is such a sum: noise, bias and rounding."""
    variance, half_widths = 0.0, []
    for term, weight in weights.items():
        if (family := family_of(term)) is not NORMAL and family is not UNIFORM:
            return None
        first, second = map(numbers, term._arguments[1:])
        if family is NORMAL:
            mean, variance = mean + weight * first, variance + (weight * second) ** 2
        else:
            mean = mean + weight * (first + second) / 2
            half_widths.append(abs(weight) * (second - first) / 2)
    if len(half_widths) > 1:
        return None
    sigma = np.sqrt(variance)
    if not half_widths:
        assert NORMAL.log_density
        return Density(NORMAL.log_density, (mean, sigma), landmarks=((mean, sigma),))
    parameters = (mean, sigma, half_widths[0])
    return Density(log_blurred_uniform, parameters, landmarks=((mean, np.hypot(*parameters[1:])),))


def _density_of_length(first: Any, second: Any) -> Density | None:
    """Rice's distribution, which is that of the distance between two fixes."""
    if not (isinstance(first, Node) and isinstance(second, Node)):
        return None
    forms = [_linear_form(flatten(side)[0]) for side in (first, second)]
    east, north = (_density_of_sum(*form) for form in forms)
    if not (east and north and east.log is north.log is NORMAL.log_density):
        return None
    (east_mean, sigma), (north_mean, other_sigma) = east.parameters, north.parameters
    if set(forms[0][0]) & set(forms[1][0]) or np.any(abs(sigma - other_sigma) > 1e-9 * sigma):
        return None
    centre = np.hypot(east_mean, north_mean)
    return Density(_log_rice, (centre, sigma), low=0.0, landmarks=((centre, sigma),))


def _log_rice(x: Floats, centre: Any, sigma: Any) -> Any:
    return np.log(x * special().i0e(x * centre / sigma**2)) - 0.5 * ((x - centre) / sigma) ** 2


def log_blurred_uniform(x: Floats, mean: Any, sigma: Any, half_width: Any) -> Any:
    half_width, distance = np.maximum(half_width, 1e-6 * sigma), abs(x - mean)
    near, far = (
        special().log_ndtr((edge - distance) / sigma) for edge in (half_width, -half_width)
    )
    return near + np.log(-np.expm1(far - near))
