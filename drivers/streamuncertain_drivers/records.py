"""The last step of every text format: from columns of values to `Readings`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np

from streamuncertain.core.arrays import Bools, Floats
from streamuncertain.pipeline.driver import Readings
from streamuncertain.settings import composed


def as_readings(
    time_s: Floats,
    arrival_s: Floats,
    columns: Mapping[str, Floats],
    rejected: Counter[str],
    devices: Sequence[str] | None = None,
    retained: Bools | None = None,
) -> Readings | None:
    """The rows that have a time. Those that lack a time or a value are counted.

    A row with no value is kept as `partial`: it tells the time, and that its device exists.
    """
    void = np.logical_and.reduce([np.isnan(column) for column in columns.values()])
    kept = ~np.isnan(time_s)
    if void.any():
        rejected["no valid position" if "lat" in columns else "no reading"] += int(void.sum())
    if untimed := int((~kept & ~void).sum()):
        rejected["unreadable time"] += untimed
    if not kept.any():
        return None
    return Readings(
        time_s[kept],
        arrival_s[kept],
        {name: column[kept] for name, column in columns.items()},
        None if devices is None else _names(list(compress(devices, kept.tolist()))),
        partial=void[kept] if void.any() else None,
        retained=None if retained is None else retained[kept],
    )


def _names(devices: list[str]) -> list[str]:
    """One object for each name, so that it is hashed and stored once."""
    if not "".join(devices).isascii():
        devices = list(map(composed, devices))
    return list(map(dict[str, str]().setdefault, devices, devices))
