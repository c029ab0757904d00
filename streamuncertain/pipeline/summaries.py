"""Boils a variable down to a few numbers for each row, for messages, traces and plots."""

import numpy as np

from streamuncertain.core import Uncertain
from streamuncertain.core.arrays import Floats
from streamuncertain.core.known_quantiles import quantiles_by_form
from streamuncertain.models.sensor import turned_near

_LEVELS = np.array([0.025, 0.5, 0.975])


def spread(value: Uncertain, draws: int, is_angle: bool = False) -> Floats:
    """The 2.5%, 50% and 97.5% points, shape (3, rows), of the draws that have a value.

    NaN for a row where most draws have none. An angle's may pass the end of its dial.
    """
    drawn = value.sample(draws, seed=0).astype(float, copy=False)
    drawn = np.where(np.isinf(drawn), np.nan, drawn)
    points = _points(drawn)
    if is_angle and (wraps := np.fmax.reduce(drawn, 1) - np.fmin.reduce(drawn, 1) > 180).any():
        points[:, wraps] = _points_on_a_dial(drawn[wraps])
    return points


def _points_on_a_dial(drawn_deg: Floats) -> Floats:
    """Taken about the mean direction, or draws on both sides of north would span the dial."""
    mean_deg = np.angle(np.nansum(np.exp(1j * np.radians(drawn_deg)), axis=1), deg=True)
    points_deg = _points(turned_near(drawn_deg, mean_deg[:, None]))
    middle_deg = np.where((drawn_deg < 0).any(axis=1), 0.0, 180.0)  # Of the dial that it uses.
    turned_deg: Floats = points_deg + (turned_near(points_deg[1], middle_deg) - points_deg[1])
    return turned_deg


def _points(drawn: Floats) -> Floats:
    ordered, draws = np.sort(drawn, axis=1), drawn.shape[1]
    known = draws - np.isnan(ordered).sum(axis=1)
    places = (_LEVELS[:, None] * known).astype(int)
    return np.where(2 * known > draws, ordered[np.arange(len(ordered)), places], np.nan)


def exact_spread(value: Uncertain, draws: int, is_angle: bool = False) -> Floats:
    """As `spread`, but it draws only where the form of the value does not give the answer."""
    points = quantiles_by_form(value, _LEVELS, lambda part: spread(part, draws, is_angle).T).T
    return np.where(np.isinf(points), np.nan, points)


def mode(value: Uncertain, draws: int) -> tuple[Floats, Floats]:
    """Each row's commonest draw, and its share. Both are NaN where that is missing."""
    ordered = np.sort(value.sample(draws, seed=0).astype(float, copy=False), axis=1)
    places = np.arange(draws)
    begins = np.diff(ordered, axis=1, prepend=np.nan) != 0
    run = places - np.maximum.accumulate(places * begins, axis=1) + 1
    index = ordered[np.arange(len(ordered)), run.argmax(axis=1)]
    return index, np.where(np.isnan(index), np.nan, run.max(axis=1) / draws)
