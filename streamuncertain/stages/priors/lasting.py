"""Lets lasting evidence overrule a belief, which weighs each reading as if it stood alone."""

import math

import numpy as np

from streamuncertain.core import Uncertain, where
from streamuncertain.core.arrays import Bools, Floats, Ints
from streamuncertain.core.compiled import compiled
from streamuncertain.pipeline.batch import Records, Table, grown

MEMORY_S = 5.0
FEWEST_READINGS = 3.0
BEGINS, ENDS = 0.75, 0.3  # As shares of recent readings that were clearly outside.
_DRAWS = 8
_DEVICE = np.dtype([("share", float), ("is_lasting", bool)], align=True)


class LastingException:
    """Notices the devices whose readings have for some time been outside a usual range."""

    def __init__(self, low: float, high: float) -> None:
        self._low, self._high = low, high
        self._devices = np.zeros(1, _DEVICE)

    def overrule(self, records: Records, given: Uncertain, sharpened: Uncertain) -> Uncertain:
        """The sharpened value, or the given one in the rows of those devices."""
        draws = given.sample(_DRAWS, seed=0).reshape(-1, _DRAWS)
        # A vague reading mostly misses a narrow range, but on both sides.
        is_outside = (draws.max(axis=1) < self._low) | (draws.min(axis=1) > self._high)
        outside = np.where(np.isnan(draws[:, 0]), np.nan, is_outside)
        self._devices = grown(self._devices, len(records.devices), np.zeros(1, _DEVICE))
        is_lasting = np.zeros(len(records), np.bool_)
        outside = np.zeros(len(records)) + outside
        _follow(self._devices, records.device, records.step_s, outside, is_lasting)
        return where(is_lasting, given, sharpened) if is_lasting.any() else sharpened


@compiled
def _follow(
    devices: Table, number: Ints, step_s: Floats, outside: Floats, is_lasting: Bools
) -> None:
    """Fill in `is_lasting`. A missing reading leaves its device as it was."""
    for row in range(len(number)):
        device = devices[number[row]]
        if step_s[row] == math.inf:  # A new device.
            device.share = 0.0
        if not math.isnan(outside[row]):
            rate = min(step_s[row] / MEMORY_S, 1 / FEWEST_READINGS)
            device.share += (outside[row] - device.share) * rate
        is_lasting[row] = device.is_lasting = device.share > (ENDS if device.is_lasting else BEGINS)
