"""Drawing from any one-dimensional density, by an inverse CDF that adapts to each row.

Between knots the density is taken as exponential, so a posterior is as accurate far out in its
estimate's tail as near its centre.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.core.density import Density
from streamuncertain.core.evaluate import Span
from streamuncertain.core.families import Family, count_below, draw_unit
from streamuncertain.core.noise import Records
from streamuncertain.errors import InputError

# Knots, in scales from a centre: close together near it, and reaching far into a heavy tail.
_SIDE = np.array([0.4, 0.85, 1.4, 2.1, 3, 4.3, 6.5, 11, 24, 70, 500, 2e4, 1e7])
_OFFSETS = np.concatenate([-_SIDE[::-1], [0.0], _SIDE])
_SEARCH_OFFSETS = np.sinh(np.linspace(-14, 14, 16_001))
_CLOSE_OFFSETS = np.sinh(np.sinh(np.linspace(-3.5, 3.5, 2049)))
_ROUNDS, _SPLITS = 60, 12
_TOLERANCE = 0.01  # On a pessimistic misfit; the CDF is then right to about 0.003.
_ROWS_AT_ONCE = 384
_LOG_ZERO = -1e300  # Finite, so that differences are never NaN.
_TABLES = 4
FEW_LANDMARKS = 4


def tabulate(density: Density, rows: int | None) -> tuple[Family, list[Any]]:
    """A family that draws from this density, and its parameters. A row with no mass draws NaN."""
    if rows is None:
        return Family("posterior", _DrawOne(density)), []
    # The density's own numbers travel with the tables, so that a further prior can multiply it.
    marks = [number for landmark in density.landmarks for number in landmark]
    numbers = [density.low, density.high, *marks, *density.parameters]
    family = Family("posterior", _DrawRows(density.log, len(marks)))
    return family, [*_tables(density, rows)[:_TABLES], *numbers]


def log_mass(density: Density, rows: int | None) -> Floats:
    """The log of each row's integral."""
    logs: Floats = _tables(density, rows)[_TABLES, :, 0]
    return logs


def quantiles(density: Density, rows: int, levels: Floats) -> Floats:
    """Shape (rows, levels)."""
    return _quantiles(levels, *_tables(density, rows)[:_TABLES])


class _DrawOne:
    """Draws a single value. It tabulates only then, so a chain of priors tabulates once."""

    def __init__(self, density: Density) -> None:
        self._density = density

    def density(self) -> Density:
        return self._density

    @cached_property
    def _tables(self) -> Floats:
        tables = _tables(self._density, None)
        missing = np.isnan(sum(centre + scale for centre, scale in self._density.landmarks))
        if (
            np.isnan(tables[2, 0, 0])
            and not missing
            and len(self._density.landmarks) > FEW_LANDMARKS
        ):
            raise InputError("the priors rule out every value.", "Check their limits and units.")
        return tables[:_TABLES]

    def __call__(self, span: Span, stream: int, records: Records) -> Floats:
        return _draw(span, stream, records, *self._tables)


class _DrawRows:
    """Draws rows from their tables, which are parameters, so that a slice takes its own."""

    def __init__(self, log: Callable[..., Any], marks: int) -> None:
        self._log, self._marks = log, marks

    def density(self, *values: Any) -> Density:
        low, high, *rest = values[_TABLES:]
        marks, parameters = rest[: self._marks], tuple(rest[self._marks :])
        landmarks = tuple(zip(marks[::2], marks[1::2], strict=True))
        return Density(self._log, parameters, low, high, landmarks)

    def __call__(self, span: Span, stream: int, records: Records, *values: Any) -> Floats:
        return _draw(span, stream, records, *values[:_TABLES])

    def quantiles(self, levels: Floats, records: Records, *values: Any) -> Floats:
        return _quantiles(levels, *values[:_TABLES])


@np.errstate(all="ignore")
def _tables(density: Density, rows: int | None) -> Floats:
    """The tables that `_draw` reads and then the log mass, each of shape (rows, segments)."""
    # A single value can afford knots so close that they find a prior's narrow peaks unaided.
    offsets, rows = (_CLOSE_OFFSETS, 1) if rows is None else (_OFFSETS, rows)
    if len(density.landmarks) > 2 * FEW_LANDMARKS:
        density = _with_fewer_landmarks(density, rows)
    pieces = list(_refine(density, offsets, np.arange(rows)))
    width = max((found[0].shape[0] for _, found in pieces), default=1)
    tables = np.ones((_TABLES + 1, rows, width))
    for done, found in pieces:
        for table, columns in zip(tables, found, strict=True):
            table[done, : len(columns)] = columns.T
    return tables


def _with_fewer_landmarks(density: Density, rows: int) -> Density:
    """Keep those where the density is highest, and some from across their range."""
    column = np.zeros((rows, 1))
    centres, scales = (
        np.hstack([number + column for number in numbers])
        for numbers in zip(*density.landmarks, strict=True)
    )
    heights = density.log(np.clip(centres, density.low, density.high), *density.parameters)
    evenly = np.linspace(0, centres.shape[1] - 1, FEW_LANDMARKS).astype(int)
    kept = np.hstack([(-heights).argsort()[:, :FEW_LANDMARKS], centres.argsort()[:, evenly]])
    columns = (np.take_along_axis(each, kept, 1).T[:, :, None] for each in (centres, scales))
    return replace(density, landmarks=tuple(zip(*columns, strict=True)))


# From here to `_draw`, arrays are (knots, rows): numpy is fastest along the longer axis.


def _for_rows(number: Any, rows: Ints) -> Any:
    return number[rows, 0] if np.size(number) > 1 else number


def _log_at(density: Density, x: Floats, rows: Ints) -> Floats:
    logs = density.log(x, *(_for_rows(parameter, rows) for parameter in density.parameters))
    finite: Floats = np.fmax(logs, _LOG_ZERO, out=np.empty_like(x))
    finite[finite == np.inf] = _LOG_ZERO  # A pole has no mass itself; the knots close in on it.
    return finite


def _around(density: Density, offsets: Floats, rows: Ints) -> Floats:
    low, high = _for_rows(density.low, rows), _for_rows(density.high, rows)
    possible = np.where(low <= high, np.zeros(len(rows)), np.nan)
    points = [
        _for_rows(centre, rows) + possible + _for_rows(scale, rows) * offsets[:, None]
        for centre, scale in density.landmarks
    ]
    within = points[0] if len(points) == 1 else np.sort(np.concatenate(points), axis=0)
    clipped: Floats = np.minimum(np.maximum(within, low), high)
    return clipped


def _refine(density: Density, offsets: Floats, rows: Ints) -> Iterator[tuple[Ints, list[Floats]]]:
    """Halve the segments that fit worst, and yield rows with their tables as they get accurate."""
    knots = None
    for rounds_left in range(_ROUNDS, -1, -1):
        unfinished = []
        for left in range(0, len(rows), _ROWS_AT_ONCE):
            part = rows[left : left + _ROWS_AT_ONCE]
            own = (
                _around(density, offsets, part)
                if knots is None
                else knots[:, left:][:, : len(part)]
            )
            tables, misfit, rough = _fit(density, own, part, is_first=knots is None)
            if not rounds_left or not rough.any():
                yield part, tables
                continue
            yield part[~rough], [table[:, ~rough] for table in tables]
            more = _split(density, own[:, rough], misfit, part[rough])
            unfinished.append((part[rough], more))
        if not unfinished:
            return
        rows, knots = (np.concatenate(parts, axis=-1) for parts in zip(*unfinished, strict=True))


def _fit(
    density: Density, knots: Floats, rows: Ints, is_first: bool
) -> tuple[list[Floats], Floats, Any]:
    """The tables; the log of each segment's misfit, in the rows that need more knots; and which."""
    logs = _log_at(density, np.concatenate([knots, (knots[1:] + knots[:-1]) / 2]), rows)
    peak = logs.max(axis=0)
    logs -= peak
    left, right, middle = logs[: len(knots) - 1], logs[1 : len(knots)], logs[len(knots) :]
    widths, top, rise = knots[1:] - knots[:-1], np.maximum(left, right), right - left
    drop = np.minimum(abs(rise) + 1e-9, 1e30)
    fall = np.expm1(-np.minimum(drop, 40))
    bend = np.minimum(np.maximum(middle - (left + right) / 2, -1), 1)
    # The middle's bend corrects each mass, as in Simpson's rule.
    mass = _exp(top + bend * (2 / 3)) * widths * (-fall / drop)
    bend = abs(bend)
    error, top = widths * bend * (4 * bend * bend + 0.15), np.maximum(top, middle)

    point, lost = knots[0] == knots[-1], (peak == _LOG_ZERO) & (knots[0] < knots[-1])
    mass[:, point] = 1
    cumulative = mass.cumsum(axis=0)
    total = cumulative[-1].copy()
    rough = (error * _exp(top)).sum(axis=0) > _TOLERANCE * total
    if is_first:
        rough |= lost
    # In logs, so that segments too low to have any mass yet still rank by their height.
    misfit = np.log(error[:, rough] + 1e-300) + top[:, rough]
    misfit[:, lost[rough]] = np.nan
    cumulative /= total
    anchors = np.where(rise > 0, knots[1:], knots[:-1])
    anchors[:, lost] = np.nan
    lengths = np.where(rise > 0, widths, -widths) / drop
    log_total = np.where(point | lost, -np.inf, np.log(total) + peak)
    return [cumulative, -fall * total / mass, anchors, lengths, log_total[None]], misfit, rough


def _exp(logs: Floats) -> Floats:
    return np.exp(np.maximum(logs, -600))  # It is slow where it underflows.


def _split(density: Density, knots: Floats, misfit: Floats, rows: Ints) -> Floats:
    worst = np.argpartition(misfit, -_SPLITS, axis=0)[-_SPLITS:]
    added = np.take_along_axis((knots[1:] + knots[:-1]) / 2, worst, axis=0)
    for at in np.flatnonzero(np.isnan(misfit[0])):
        # A prior that is zero outside a window may have fallen between all the knots.
        points = _around(density, _SEARCH_OFFSETS, rows[at : at + 1])
        added[0, at] = points[_log_at(density, points, rows[at : at + 1]).argmax(), 0]
    return np.sort(np.concatenate([knots, added]), axis=0)


def _draw(span: Span, stream: int, records: Records, cumulative: Floats, *shapes: Floats) -> Floats:
    out = draw_unit(span, stream, records)
    segment = _segments(out, cumulative)
    out -= cumulative.take(segment)
    return _within_segments(out, segment, *shapes)


@np.errstate(all="ignore")
def _quantiles(
    levels: Floats, cumulative: Floats, rates: Floats, anchors: Floats, lengths: Floats
) -> Floats:
    """As `_draw`, but in order: a draw may cross its segment from either end."""
    shares = np.tile(levels, (len(cumulative), 1))
    segment = _segments(shares, cumulative)
    before = np.where(segment % cumulative.shape[1], cumulative.take(segment - 1), 0.0)
    is_rising = lengths.take(segment) > 0
    offsets = np.where(is_rising, shares - cumulative.take(segment), before - shares)
    return _within_segments(offsets, segment, rates, anchors, lengths)


def _segments(shares: Floats, cumulative: Floats) -> Ints:
    """Where each share of its row's mass falls, as an index into the flattened tables."""
    segment = count_below(shares, cumulative)
    segment += np.arange(0, cumulative.size, cumulative.shape[1])[:, None]
    return segment


def _within_segments(
    out: Floats, segment: Ints, rates: Floats, anchors: Floats, lengths: Floats
) -> Floats:
    """Invert the exponential density, in place. `out` is minus the mass from the denser end."""
    out *= rates.take(segment)
    np.log1p(np.maximum(out, 1e-16 - 1, out=out), out=out)
    out *= lengths.take(segment)
    out += anchors.take(segment)
    return out
