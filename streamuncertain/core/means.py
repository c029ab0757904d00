"""Means and standard deviations, which meet their tolerance or say that they cannot."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from streamuncertain.core import families, operations
from streamuncertain.core.arrays import Bools, Floats, Ints
from streamuncertain.core.density import family_of, numbers
from streamuncertain.core.evaluate import Program, Span
from streamuncertain.core.graph import Node
from streamuncertain.core.rare import NEGLIGIBLE, exact_probability, rare_events
from streamuncertain.core.summaries import all_rows, explain_nan
from streamuncertain.core.tails import tail_events
from streamuncertain.core.uncertain import Uncertain
from streamuncertain.errors import InputError

_FIRST_DRAWS = 2048
_CAREFUL_DRAWS = 2**16  # The least, where the graph does not show what could be rare.
_MOST_DRAWS = 2**26
_SEARCH_DRAWS = 2**20  # For an event that may be impossible, when no tolerance asks for more.
_RARE = 0.002
_RARE_HITS = 30
_SPREAD_MISMATCH = 0.1
_SKEWED_SHAPE = 0.01  # Below this, a gamma's or a beta's mean rests on few of its draws.
_JUMPS = {np.floor, np.ceil, np.rint, np.trunc, np.sign, np.heaviside, np.fmod}
_DIVISIONS = operations.floor_divide, operations.remainder

_Tolerance = Callable[[Floats, Floats], Any]
"""The standard error that is wanted, given the mean and the standard deviation."""


def expected_value(value: Node, seed: int, tolerance: float | None) -> Any:
    if tolerance is not None and not tolerance > 0:
        raise InputError(f"the tolerance is {tolerance}, but must be above 0.")

    def wanted(mean: Floats, spread: Floats) -> Any:
        return tolerance or np.maximum(0.001 * abs(mean), 0.004 * spread)

    return _Mean(value, seed, wanted, "mean", tolerance).estimate()


def std(value: Uncertain, seed: int) -> Any:
    share = 0.002 if value.rows is None else 0.02  # Of the variance, so twice that of its root.

    def wanted(variance: Floats, spread: Floats) -> Any:
        return np.maximum(share * variance, share / 2 * spread)

    # About a draw of the value and not its mean, whose own error could exceed a tiny spread.
    centre = _zero_if_infinite(value.quantile(0.5, seed, samples=1 + _FIRST_DRAWS))
    mean = _Mean(value - centre, seed, lambda _, spread: 0.02 * spread, "standard deviation")
    square = (value - _zero_if_infinite(centre + mean.estimate())) ** 2
    return _Mean(square, seed, wanted, "standard deviation").estimate() ** 0.5


def _zero_if_infinite(centre: Any) -> Any:
    """So that infinite draws give an infinite spread, and not the NaN of inf - inf."""
    return np.where(np.isinf(centre), 0.0, centre)


def require_whole_spread(value: Uncertain, draws: Floats, seed: int, noun: str) -> None:
    """Refuse a summary of these draws if they missed, or met by luck, what the spread rests on."""
    whole = std(value, seed)
    with np.errstate(invalid="ignore"):
        seen = (draws - draws.flat[0]).std()
    if abs(seen - whole) > _SPREAD_MISMATCH * whole or np.isinf(whole):
        raise InputError(
            f"the {noun} cannot be found from {draws.size:,} draws: their standard deviation is "
            f"{seen:.3g}, but rare events or long tails make the value's {whole:.3g}.",
            "Ask about the value without its rare event, or the logarithm of a long-tailed one.",
        )


class _Mean:
    """Doubles each row's sample until the standard error is small enough, and can be trusted."""

    def __init__(
        self, value: Node, seed: int, wanted: _Tolerance, noun: str, tolerance: float | None = None
    ) -> None:
        self._program, self._rows = Program(value), all_rows(value)
        self._wanted, self._noun, self._tolerance = wanted, noun, tolerance
        self._first = Span(seed, 0, _FIRST_DRAWS, {})
        self._search = _SEARCH_DRAWS if value.rows is None else _CAREFUL_DRAWS
        self._unseen = False
        self._means, self._centre, self._total = np.zeros((3, len(self._rows)))
        self._squares, self._distance, self._farthest = np.zeros((3, len(self._rows)))

    @np.errstate(all="ignore")
    def estimate(self) -> Any:
        program, rows = self._program, self._rows
        if not len(rows):
            return self._means
        example = program.draw(Span(self._first.seed, 0, 1, self._first.unnamed), rows[:1])
        if example.dtype.kind not in "fiub":
            raise InputError(f"this value is not a number, so it has no {self._noun}.")
        self._is_condition = example.dtype == bool
        self._may_jump = not self._is_condition and not all(map(_is_transparent, program.nodes))
        self._events = rare_events(program, self._first, rows)
        if self._may_jump:
            self._events += tail_events(program, self._first, rows)
        if self._is_condition:
            exact = exact_probability(program.root) + self._means
            rarer = np.minimum(exact, 1 - exact)  # It is integrated to about 1% of this.
            known = (rarer < _RARE) & (0.01 * rarer <= (self._tolerance or np.inf))
            self._means[known], rows = exact[known], rows[~known]
        self._refine(rows, 0, _FIRST_DRAWS)
        if self._unseen:
            advice = " Give a tolerance that says how much would matter." * (self._noun == "mean")
            warnings.warn(
                f"this {self._noun} depends on an event that never came in {self._search:,} draws. "
                f"If it is possible, with a probability below about {3 / self._search:.0e}, it is "
                f"left out.{advice}",
                RuntimeWarning,
                stacklevel=5,
            )
        return self._means.item() if program.root.rows is None else self._means

    def _refine(self, rows: Ints, start: int, count: int) -> None:
        while len(rows):
            if start >= _SEARCH_DRAWS and len(rows) > 1 and not self._program.tallest:
                for row in rows[:, None]:  # One by one, so that a refusal comes soon.
                    self._refine(row, start, count)
                return
            span = Span(self._first.seed, start, count, self._first.unnamed)
            self._add(span, rows)
            start = count = start + count
            self._means[rows] = self._centre[rows] + self._total[rows] / count
            if (has_nan := np.isnan(self._means[rows])).any():
                explain_nan(self._program, span, rows[has_nan])
            rows = rows[self._needs_more(rows, count)]

    def _add(self, span: Span, rows: Ints) -> None:
        for down, across, block in self._program.blocks(span, rows):
            own = rows[down]
            if span.start == across.start == 0:  # Sums about a typical draw do not cancel.
                typical = np.median(block[:, :15].astype(float), axis=1)
                self._centre[own] = np.nan_to_num(typical, posinf=0, neginf=0)
            offsets = block - self._centre[own, None]
            self._total[own] += offsets.sum(axis=1)
            self._squares[own] += np.einsum("ij,ij->i", offsets, offsets)
            self._distance[own] += np.abs(offsets, out=offsets).sum(axis=1)
            self._farthest[own] = np.maximum(self._farthest[own], offsets.max(axis=1))

    def _needs_more(self, rows: Ints, draws: int) -> Bools:
        means = self._means[rows]
        spread = np.sqrt(
            np.maximum(self._squares[rows] / draws - (self._total[rows] / draws) ** 2, 0)
        )
        wanted = self._wanted(means, spread)
        needed, search = np.nan_to_num((spread / wanted) ** 2), np.zeros(len(rows))
        for event in self._events:
            effect, chance = event.effect[rows], event.probability[rows]
            matters = chance * effect > np.maximum(wanted / 10, (wanted == 0) * NEGLIGIBLE * effect)
            # With no scale to judge it by, or only that of a probability, it is merely looked for.
            drawn = matters & (wanted > 0) & (not self._is_condition)
            needed = np.where(drawn, np.fmax(needed, _RARE_HITS / chance), needed)
            sought = (matters & ~drawn) | (np.isnan(chance) & (effect > 0))
            # An event not seen in n draws has a probability below 3 / n, with 95% confidence.
            search += np.where(sought, 3 * effect / wanted, 0)
        if self._may_jump and not self._tolerance:
            search[(spread == 0) & (means == 0) & (self._noun == "mean")] = np.inf
        if self._tolerance:
            needed = np.where(search <= _MOST_DRAWS, np.fmax(needed, search), needed)
        dominated = self._is_dominated(rows, draws)
        finite = np.isfinite(means)
        self._refuse_if_hopeless(draws, needed[finite], dominated[finite])
        if draws >= self._search:
            self._unseen |= bool((finite & ~dominated & (needed <= draws) & (search > draws)).any())
        careful = self._may_jump or (self._program.root.rows is None and not self._is_condition)
        needed = np.maximum(needed, np.minimum(search, self._search))
        more: Bools = finite & (dominated | (np.maximum(needed, careful * _CAREFUL_DRAWS) > draws))
        return more

    def _is_dominated(self, rows: Ints, draws: int) -> Bools:
        """Whether one draw weighs so much that the spread of the rest says nothing of the error.

        With tails as heavy as Cauchy's, that never stops being so.
        """
        farthest = self._farthest[rows]
        dominated: Bools = (
            (farthest > 0.005 * self._distance[rows])
            & (farthest**2 > 0.05 * self._squares[rows])
            & (farthest / draws > 0.01 * (self._tolerance or 0))
        )
        return dominated & (not self._is_condition)

    def _refuse_if_hopeless(self, draws: int, needed: Floats, dominated: Bools) -> None:
        if draws >= _MOST_DRAWS and dominated.any():
            raise InputError(
                f"the {self._noun} does not settle: after {draws:,} draws, one alone still "
                "sways it. The tails are too heavy, and it may not exist.",
                "Use quantile(0.5) and interval(). A ratio has no mean if its divisor can be 0.",
            )
        if draws >= _CAREFUL_DRAWS and needed.max(initial=0) > _MOST_DRAWS:
            within = f" to within {self._tolerance}" if self._tolerance else ""
            raise InputError(
                f"the {self._noun}{within} would take {needed.max():.1e} draws.",
                "Give expected_value a wider tolerance; if the tails are heavy, use quantile(0.5).",
            )


def _is_transparent(node: Node) -> bool:
    """Whether a node cannot hide a rare jump, other than one that `rare_events` finds."""
    if family := family_of(node):
        if family in (families.GAMMA, families.BETA):
            shapes = node._arguments[1 : 2 if family is families.GAMMA else 3]
            return not any(np.any(numbers(shape) < _SKEWED_SHAPE) for shape in shapes)
        return (
            family in (families.BERNOULLI, families.CERTAIN, families.POISSON)
            or family.log_constant is not None
        )
    if isinstance(node._function, np.ufunc):
        return node._function not in _JUMPS
    is_operation = getattr(node._function, "__module__", "") == operations.__name__
    return is_operation and node._function not in _DIVISIONS
