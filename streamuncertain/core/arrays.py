"""Names for the array types used throughout."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def runs(starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """Every integer from each start to before its end, as (which start, the integer)."""
    counts = ends - starts
    run = np.repeat(np.arange(len(counts)), counts)
    return run, np.arange(len(run)) + (ends - counts.cumsum())[run]
