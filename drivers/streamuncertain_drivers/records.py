"""The last step of every text format: from columns of values to `Readings`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np

from streamuncertain.core.arrays import Bools, Floats
from streamuncertain.pipeline.driver import Readings


def as_readings(
    time_s: Floats,
    arrival_s: Floats,
    columns: Mapping[str, Floats],
    rejected: Counter[str],
    devices: Sequence[str] | None = None,
    retained: Bools | None = None,
) -> Readings | None:
    """The rows that have a time and a value. The others are counted."""
    void = np.logical_and.reduce([np.isnan(column) for column in columns.values()])
    untimed = np.isnan(time_s)
    reason = "no valid position" if "lat" in columns else "no reading"
    rejected += {reason: int(void.sum()), "unreadable time": int((untimed & ~void).sum())}
    kept = ~(untimed | void)
    if not kept.any():
        return None
    return Readings(
        time_s[kept],
        arrival_s[kept],
        {name: column[kept] for name, column in columns.items()},
        None if devices is None else list(compress(devices, kept.tolist())),
        retained=None if retained is None else retained[kept],
    )
