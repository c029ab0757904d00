"""Boils a variable down to a few numbers for each row, for messages, traces and plots."""

import numpy as np

from streamuncertain.core import Uncertain
from streamuncertain.core.arrays import Floats
from streamuncertain.core.known_quantiles import quantiles_by_form

_LEVELS = np.array([0.025, 0.5, 0.975])


def spread(value: Uncertain, draws: int) -> Floats:
    """The 2.5%, 50% and 97.5% points, shape (3, rows), of the draws that have a value.

    NaN for a row where most draws have none.
    """
    ordered = value.sample(draws, seed=0).astype(float, copy=False)
    ordered = np.sort(np.where(np.isinf(ordered), np.nan, ordered), axis=1)
    known = draws - np.isnan(ordered).sum(axis=1)
    places = (_LEVELS[:, None] * known).astype(int)
    return np.where(2 * known > draws, ordered[np.arange(len(ordered)), places], np.nan)


def exact_spread(value: Uncertain, draws: int) -> Floats:
    """As `spread`, but it draws only where the form of the value does not give the answer."""
    points = quantiles_by_form(value, _LEVELS, lambda part: spread(part, draws).T).T
    return np.where(np.isinf(points), np.nan, points)


def mode(value: Uncertain, draws: int) -> tuple[Floats, Floats]:
    """Each row's commonest draw, and its share. Both are NaN where that is missing."""
    ordered = np.sort(value.sample(draws, seed=0).astype(float, copy=False), axis=1)
    places = np.arange(draws)
    begins = np.diff(ordered, axis=1, prepend=np.nan) != 0
    run = places - np.maximum.accumulate(places * begins, axis=1) + 1
    index = ordered[np.arange(len(ordered)), run.argmax(axis=1)]
    return index, np.where(np.isnan(index), np.nan, run.max(axis=1) / draws)
