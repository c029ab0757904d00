"""Lets lasting evidence overrule a belief, which weighs each reading as if it stood alone."""

import math

import numpy as np

from streamuncertain.core import Uncertain, where
from streamuncertain.core.arrays import Bools, Floats, Ints
from streamuncertain.core.compiled import compiled
from streamuncertain.pipeline.batch import Records, Table, grown
from streamuncertain.pipeline.summaries import exact_spread

MEMORY_S = 5.0
FEWEST_READINGS = 3.0
BEGINS, ENDS = 0.75, 0.3  # As shares of recent readings that were clearly outside.
_DRAWS = 16
_DEVICE = np.dtype([("share", float), ("waited_s", float), ("is_lasting", bool)], align=True)


class LastingException:
    """Notices the devices whose readings have for some time been outside a usual range."""

    def __init__(self, low: float, high: float) -> None:
        self._low, self._high = low, high
        self._devices = np.zeros(1, _DEVICE)

    def overrule(
        self, records: Records, is_new: Bools, given: Uncertain, sharpened: Uncertain
    ) -> Uncertain:
        """The sharpened value, or the given one in the rows of those devices."""
        low, middle, high = exact_spread(given, _DRAWS)
        is_outside = (high < self._low) | (low > self._high)  # With all of its 95% interval.
        outside = np.where(is_new & ~np.isnan(middle), is_outside, np.nan)
        self._devices = grown(self._devices, len(records.devices), np.zeros(1, _DEVICE))
        is_lasting = np.zeros(len(records), np.bool_)
        _follow(self._devices, records.device, records.step_s, outside, is_lasting)
        return where(is_lasting, given, sharpened) if is_lasting.any() else sharpened


@compiled
def _follow(
    devices: Table, number: Ints, step_s: Floats, outside: Floats, is_lasting: Bools
) -> None:
    """Fill in `is_lasting`. A row with no new reading leaves its device as it was."""
    for row in range(len(number)):
        device = devices[number[row]]
        if step_s[row] == math.inf:  # A new device.
            device.share = 0.0
        device.waited_s += step_s[row]
        if not math.isnan(outside[row]):
            rate, device.waited_s = min(device.waited_s / MEMORY_S, 1 / FEWEST_READINGS), 0.0
            device.share += (outside[row] - device.share) * rate
        is_lasting[row] = device.is_lasting = device.share > (ENDS if device.is_lasting else BEGINS)
