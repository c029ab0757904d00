"""The quantile function of a Poisson or binomial count, with other parameters in each row."""

from collections.abc import Callable
from typing import Any

import numpy as np

from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.core.compiled import compiled
from streamuncertain.core.graph import Array

_TERMS_A_DRAW = 4000  # A longer table costs more than bisecting the CDF for each draw.


def count_quantile(
    unit: Floats, cdf: Callable[..., Any], parameters: tuple[Any, ...], mean: Any, a: Any, b: Any
) -> Array:
    """The least count whose `cdf(count, *parameters)` reaches each draw; NaN where `mean` is.

    The probabilities must follow Panjer's recursion: P(k + 1) / P(k) = (a − b·k) / (k + 1).
    """
    cells = np.broadcast_shapes(np.shape(mean), (len(unit), 1))
    mean, a, b, *columns = (
        np.full(cells, each, float).ravel() for each in (mean, a, b, *parameters)
    )
    draws = unit.reshape(len(mean), -1 if len(mean) else 0)
    missing = np.isnan(mean)
    centre = np.floor(np.where(missing, 0, mean))
    reach = int(9 * np.sqrt(centre.max(initial=0))) + 40  # Further than any 52-bit draw goes.
    if reach <= _TERMS_A_DRAW * min(draws.shape[1], 1000):
        found = np.empty(draws.shape, np.int64)
        at, before = cdf(centre, *columns), np.where(centre > 0, cdf(centre - 1, *columns), 0.0)
        _search_tables(found, draws, centre, at, before, a, b, np.empty(2 * reach + 1))
    else:
        low, high = np.maximum(centre - reach, -1)[:, None], (centre + reach)[:, None] + 0 * draws
        while (high - low > 1).any():
            middle = np.ceil((low + high) / 2)
            reached = (cdf(middle, *(each[:, None] for each in columns)) >= draws) | (
                middle == high
            )
            low, high = np.where(reached, low, middle), np.where(reached, middle, high)
        found = high.astype(np.int64)
    return (np.where(missing[:, None], np.nan, found) if missing.any() else found).reshape(
        unit.shape
    )


@compiled
def _search_tables(
    found: Ints,
    unit: Floats,
    centres: Floats,
    cdf_at: Floats,
    cdf_before: Floats,
    a: Floats,
    b: Floats,
    table: Floats,
) -> None:
    """Tabulate each row's CDF outwards from its centre, only as far as its draws go, and bisect."""
    middle = len(table) // 2
    for row in range(len(unit)):
        least, most = 1.0, 0.0
        for draw in unit[row]:
            least, most = min(least, draw), max(most, draw)
        first = last = middle
        table[middle] = cdf_at[row]
        count, mass = centres[row], cdf_at[row] - cdf_before[row]
        while first > 0 and count > 0 and table[first] - mass >= least:
            table[first - 1] = table[first] - mass
            mass *= count / (a[row] - b[row] * (count - 1))
            first, count = first - 1, count - 1
        count, mass = centres[row], cdf_at[row] - cdf_before[row]
        while last < 2 * middle and table[last] < most:
            mass *= (a[row] - b[row] * count) / (count + 1)
            if not mass > 0:
                break
            table[last + 1] = table[last] + mass
            last, count = last + 1, count + 1
        for sample in range(unit.shape[1]):
            place, size = first, last - first + 1
            while size > 1:
                half = size >> 1
                place += half * (table[np.uint64(place + half - 1)] < unit[row, sample])
                size -= half
            found[row, sample] = int(centres[row]) + place - middle
