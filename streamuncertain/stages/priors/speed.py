"""Beliefs about how fast people walk and drive."""

from collections.abc import Mapping

import numpy as np
from pydantic import Field

from streamuncertain import units
from streamuncertain.core.arrays import Floats
from streamuncertain.pipeline.priors.prior import LogDensity, Prior
from streamuncertain.pipeline.values import Kinds, Number
from streamuncertain.settings import SettingError, Speed

_FADE = 0.25  # The σ of the fall beyond the usual top speed, as a share of it.
_FADED = 10.0  # Nothing is left of it at so many σ, and exp is slow where it underflows.
_EXCEPTIONS = 0.01  # How likely any faster speed remains, beside a usual one.


class _SpeedPrior(Prior):
    """Any speed up to the usual top one is as likely as any other; beyond it, belief fades."""

    up_to: Speed = Field(description="The fastest usual speed. Each prior has its own default.")

    def variables(self, given: Kinds) -> Kinds:
        speed = given.get("speed")
        if not isinstance(speed, Number) or speed.unit.dimension != units.SPEED:
            raise SettingError("needs an input that has a speed.", "Use a position source.")
        return {}

    def log_densities(self) -> Mapping[str, LogDensity]:
        return {"speed": self._log_density}

    def exceptions_beyond(self) -> Mapping[str, tuple[float, float]]:
        return {"speed": (0.0, self.up_to * (1 + 1.5 * _FADE))}

    def _log_density(self, speed_mps: Floats) -> Floats:
        excess = np.clip((speed_mps - self.up_to) * (1 / (self.up_to * _FADE)), 0, _FADED)
        return np.log(np.exp(excess * excess * -0.5) + _EXCEPTIONS)


class WalkingSpeed(_SpeedPrior):
    """For people on foot: discounts the sprints that GPS jitter implies, but not a bus ride."""

    up_to: Speed = Field(1.8, gt=0, description="The fastest usual pace.")


class DrivingSpeed(_SpeedPrior):
    """For road vehicles: discounts speeds that few of them reach, unless the evidence is firm."""

    up_to: Speed = Field(36.0, gt=0, description="The fastest usual speed.")
