"""Selecting and joining the rows of readings."""

from collections.abc import Sequence

import numpy as np

from streamuncertain.core.arrays import Bools, Floats, Ints
from streamuncertain.pipeline.driver import Readings


def select(readings: Readings, rows: Ints, arrival_s: Floats | None = None) -> Readings:
    return Readings(
        readings.time_s[rows],
        readings.arrival_s[rows] if arrival_s is None else arrival_s,
        {name: column[rows] for name, column in readings.columns.items()},
        [readings.device[row] for row in rows.tolist()] if readings.device else None,
        None if readings.partial is None else readings.partial[rows],
        None if readings.retained is None else readings.retained[rows],
        readings.in_order,
    )


def concatenate(parts: Sequence[Readings]) -> Readings:
    """One after another. A column that a part lacks is NaN there."""
    if len(parts) == 1:
        return parts[0]

    def flags(each: Sequence[Bools | None]) -> Bools:
        given = zip(each, parts, strict=True)
        return np.concatenate([np.zeros(len(p), bool) if f is None else f for f, p in given])

    names = dict.fromkeys(name for part in parts for name in part.columns)
    return Readings(
        np.concatenate([part.time_s for part in parts]),
        np.concatenate([part.arrival_s for part in parts]),
        {
            name: np.concatenate([p.columns.get(name, np.full(len(p), np.nan)) for p in parts])
            for name in names
        },
        [name for part in parts for name in part.device or ()] or None,
        flags([part.partial for part in parts]),
        flags([part.retained for part in parts]),
        all(part.in_order for part in parts),
    )


def by_arrival(parts: Sequence[Readings]) -> Readings:
    """Merged, with rows that arrived together left in the order given."""
    readings = concatenate(parts)
    if (np.diff(readings.arrival_s) >= 0).all():
        return readings
    return select(readings, np.argsort(readings.arrival_s, kind="stable"))
