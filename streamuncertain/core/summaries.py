"""Summaries that come from a fixed number of draws: quantiles and intervals."""

import math
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.core.display import title
from streamuncertain.core.evaluate import Program, Span
from streamuncertain.core.graph import Array, Node
from streamuncertain.errors import InputError

_GROUP_CELLS = 2**17
_ACROSS_GROUP_CELLS = 2**24  # Larger, since every group then draws all the rows.
_TAIL_DRAWS, _FEWEST_TAIL_DRAWS = 50, 10  # Beyond the farthest quantile.
_MOST_DRAWS = 2**24  # All are held at once, to be sorted.


def all_rows(value: Node) -> Ints:
    return np.arange(1 if value.rows is None else value.rows)


def explain_nan(program: Program, span: Span, rows: Ints) -> None:
    """Say where these rows' NaN draws come from, unless they are missing data and so all NaN.

    For a single value that is an error. Among rows it is a warning, which spares the others.
    """
    first_draws = Span(span.seed, 0, 64, span.unnamed)
    row = rows[~np.isnan(program.draw(first_draws, rows)).all(axis=1)][:1]
    if not len(row):
        return
    for _, across, block in program.blocks(span, row):
        if np.isnan(block).any():
            draw = Span(
                span.seed, span.start + across.start + np.isnan(block).argmax(), 1, span.unnamed
            )
            blocks = program.trace(draw, row, program.nodes)
            source = next(node for node, own in blocks.items() if (own != own).any())
            error = InputError(
                f"{title(source)} gives NaN in some draws, so this summary is not defined.",
                "Keep its input in range, as in np.sqrt(x.given(x >= 0)) or "
                "np.sqrt(np.maximum(x, 0)), or leave those draws out: y.given(~np.isnan(y)).",
            )
            if program.root.rows is None:
                raise error
            warnings.warn(f"in row {row[0]}, {error}", RuntimeWarning, stacklevel=4)
            return


def row_groups(rows: Ints, samples: int, *programs: Program) -> Iterator[Ints]:
    cells = _ACROSS_GROUP_CELLS if any(program.tallest for program in programs) else _GROUP_CELLS
    height = max(1, cells // samples)
    return (rows[top : top + height] for top in range(0, len(rows), height))


def _require_some(samples: int) -> None:
    if samples < 1:
        raise InputError(f"samples is {samples}, but must be 1 or more.")


def _from_sorted(value: Node, seed: int, samples: int, count: int, read: Any) -> Floats:
    """`count` numbers for each row, which `read` takes from rows of ascending draws."""
    program, span, rows = Program(value), Span(seed, 0, samples, {}), all_rows(value)
    found, has_nan = np.empty((count, len(rows))), np.zeros(len(rows), bool)
    for group in row_groups(rows, samples, program):
        ordered = np.sort(program.draw(span, group))
        found[:, group], has_nan[group] = read(ordered), np.isnan(ordered[:, -1])
    if has_nan.any():
        found[:, has_nan] = np.nan
        explain_nan(program, span, rows[has_nan])
    return found


def _draws_to_reach(tail: float, usual: int) -> int:
    """More draws than usual for a far tail, where the last draw would be far too near."""
    if tail * _MOST_DRAWS < _FEWEST_TAIL_DRAWS:
        raise InputError(
            f"a tail of probability {tail:.2g} is too far out to find from {_MOST_DRAWS:,} draws.",
            "Ask the other way round, for the probability of a limit: value.cdf(limit).",
        )
    return max(usual, min(round(_TAIL_DRAWS / tail), _MOST_DRAWS))


def quantile(value: Node, levels: float | Sequence[float], seed: int, samples: int | None) -> Any:
    """Order statistics, which are values that can occur."""
    shares = np.asarray(levels, float)
    if not ((shares >= 0) & (shares <= 1)).all():
        raise InputError(f"cannot take the quantile {levels}.", "For 95%, write 0.95.")
    if samples is None:
        tails = np.minimum(shares, 1 - shares)
        tail = float(np.min(tails, initial=0.5, where=tails > 0))
        samples = _draws_to_reach(tail, 50_000 if value.rows is None else 2000)
    _require_some(samples)
    ranks = np.minimum((shares.ravel() * samples).astype(int), samples - 1)
    found = _from_sorted(value, seed, samples, len(ranks), lambda ordered: ordered.T[ranks])
    shaped = found.reshape(shares.shape + (() if value.rows is None else (value.rows,)))
    return shaped if shaped.ndim else shaped.item()


def interval(value: Node, probability: float, seed: int, samples: int | None) -> Any:
    """The shortest coverage interval (JCGM 101, 7.7.2)."""
    if not 0 < probability < 1:
        cause = f"cannot take an interval of probability {probability}."
        raise InputError(cause, "For 95%, write 0.95.")
    if samples is None:
        usual = 1_000_000 if value.rows is None else 10_000
        samples = _draws_to_reach((1 - probability) / 2, usual)
    _require_some(samples)
    held = math.ceil(probability * samples)

    @np.errstate(invalid="ignore")
    def shortest(ordered: Array) -> Array:
        ordered = np.asarray(ordered, float)
        widths = np.nan_to_num(
            ordered[:, held - 1 :] - ordered[:, : samples - held + 1], nan=np.inf
        )
        first, rows = widths.argmin(axis=1), np.arange(len(ordered))
        # The width is flat about its least, so the very least is noisy. Take the middle of those
        # within about a standard error of it, unless the least is at an end of the range.
        margin = 1 / math.sqrt(samples - held + 1)
        near = (widths <= widths[rows, first, None] * (1 + margin)).cumsum(axis=1)
        middle = (2 * near >= near[:, -1:]).argmax(axis=1)
        first = np.where((near[:, 0] == 0) & (near[:, -1] == near[:, -2:][:, 0]), middle, first)
        return np.array([ordered[rows, first], ordered[rows, first + held - 1]])

    found = _from_sorted(value, seed, samples, 2, shortest)
    return found[:, 0].tolist() if value.rows is None else found
