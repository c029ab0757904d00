"""Quantiles that follow from the form of a value, and so need no draws.

The choice rests on the graph alone and never on its numbers, so no row affects another's answer.
Results have the shape (rows, levels).
"""

from collections.abc import Callable
from functools import lru_cache
from statistics import NormalDist
from typing import Any

import numpy as np

from streamuncertain.core import operations, tabulate
from streamuncertain.core.arrays import Floats
from streamuncertain.core.density import (
    Density,
    density_of,
    family_of,
    log_blurred_uniform,
    numbers,
)
from streamuncertain.core.families import CERTAIN, NORMAL, STUDENT_T
from streamuncertain.core.graph import Node, PerRow, flatten

_ANGLES = np.linspace(0, np.pi / 2, 256, endpoint=False)


class ShapeTable:
    """The quantiles of a family whose shape is set by one ratio, interpolated in a table."""

    def __init__(self, density: Callable[[Floats], Density], is_symmetric: bool = False) -> None:
        self._density, self._is_symmetric = density, is_symmetric
        self._column = lru_cache(maxsize=16)(self._tabulate)

    def quantiles(self, levels: Floats, over: Any, under: Any) -> Floats:
        """For the ratio of these two, of which either or both may be zero."""
        angle = np.atleast_2d(np.arctan2(over, under))
        return np.hstack([np.interp(angle, _ANGLES, self._column(level)) for level in levels])

    def _tabulate(self, level: float) -> Floats:
        density, levels = self._density(np.tan(_ANGLES)[:, None]), np.array([level, 1 - level])
        own, mirrored = tabulate.quantiles(density, len(_ANGLES), levels).T
        column: Floats = (own - mirrored) / 2 if self._is_symmetric else own
        return column


def quantiles_by_form(value: Node, levels: Floats, otherwise: Callable[[Any], Floats]) -> Floats:
    """`otherwise` answers for the value, or any branch of it, whose form does not tell."""
    function, arguments = value._function, value._arguments
    if value.rows is None:
        return otherwise(value)
    if (
        function is operations.where
        and type(use := arguments[0]) is PerRow
        and use.array.dtype == bool
    ):
        first, second = (_of_branch(each, levels, otherwise) for each in arguments[1:])
        chosen: Floats = np.where(use.array, first, second)
        return chosen
    with np.errstate(invalid="ignore"):
        known = _known(value, levels)
    return otherwise(value) if known is None else np.broadcast_to(known, (value.rows, len(levels)))


def _of_branch(branch: Any, levels: Floats, otherwise: Callable[[Any], Floats]) -> Any:
    if isinstance(branch, Node):
        return quantiles_by_form(branch, levels, otherwise)
    return numbers(branch) + 0 * levels


def _known(value: Node, levels: Floats) -> Any:
    function, arguments = value._function, value._arguments
    if hasattr(function, "quantiles"):
        return function.quantiles(levels, *map(numbers, arguments))
    if function is np.absolute and family_of(arguments[0]) is STUDENT_T:
        df, centre, scale = map(numbers, arguments[0]._arguments[1:])
        if not np.ndim(df):
            return abs(centre) + scale * _folded_t(float(df)).quantiles(levels, abs(centre), scale)
    leaves = [node for node in flatten(value)[0] if node._origin is not None]
    origins = [leaf._origin for leaf in leaves if family_of(leaf) is not CERTAIN]
    if len(set(origins)) < len(origins) or (density := density_of(value)) is None:
        return None
    if density.log is NORMAL.log_density:
        mean, sigma = density.parameters
        return mean + sigma * np.array([NormalDist().inv_cdf(level) for level in levels])
    if density.log is log_blurred_uniform:
        mean, sigma, half_width = density.parameters
        return mean + np.hypot(sigma, half_width) * _ROUNDED.quantiles(levels, half_width, sigma)
    return None


@lru_cache(maxsize=4)
def _folded_t(df: float) -> ShapeTable:
    """By how many scales a Student-t's absolute value exceeds its centre, as a speed's does."""

    def excess(centre: Floats) -> Density:
        assert STUDENT_T.log_density
        signed = Density(STUDENT_T.log_density, (df, centre, 1.0), landmarks=((centre, 1.0),))
        return signed.folded().stretched(1.0, -centre)

    return ShapeTable(excess)


def _rounded_reading(half_width: Floats) -> Density:
    """A normal plus a uniform, scaled so that their two widths make a hypotenuse of 1."""
    size = np.hypot(half_width, 1.0)
    return Density(log_blurred_uniform, (0.0, 1 / size, half_width / size), landmarks=((0.0, 1.0),))


_ROUNDED = ShapeTable(_rounded_reading, is_symmetric=True)
