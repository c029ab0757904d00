"""Lets lasting evidence overrule a belief, which weighs each reading as if it stood alone."""

import math

import numpy as np

from streamuncertain.core import Uncertain, where
from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.core.compiled import compiled
from streamuncertain.pipeline.batch import Records, grown

MEMORY_S = 5.0
FEWEST_READINGS = 3.0
LASTING = 0.75
_DRAWS = 4


class LastingException:
    """Notices the devices whose readings have for some time been outside a usual range."""

    def __init__(self, low: float, high: float) -> None:
        self._low, self._high = low, high
        self._shares = np.zeros(1)
        """For each device, the running mean of the chance that it is outside."""

    def overrule(self, records: Records, given: Uncertain, sharpened: Uncertain) -> Uncertain:
        """The sharpened value, or the given one in the rows of those devices."""
        draws = given.sample(_DRAWS, seed=0).reshape(-1, _DRAWS)
        outside = ((draws < self._low) | (draws > self._high)).mean(axis=1) + 0 * draws[:, 0]
        self._shares = grown(self._shares, len(records.devices), 0.0)
        shares = np.zeros(len(records)) + outside
        _smooth(self._shares, records.device, records.step_s, shares)
        is_lasting = shares > LASTING
        return where(is_lasting, given, sharpened) if is_lasting.any() else sharpened


@compiled
def _smooth(means: Floats, device: Ints, step_s: Floats, values: Floats) -> None:
    """Replace each value with its device's running mean. A missing one leaves that as it was."""
    for row in range(len(values)):
        if step_s[row] == math.inf:  # A new device.
            means[device[row]] = 0.0
        if not math.isnan(values[row]):
            rate = min(step_s[row] / MEMORY_S, 1 / FEWEST_READINGS)
            means[device[row]] += (values[row] - means[device[row]]) * rate
        values[row] = means[device[row]]
