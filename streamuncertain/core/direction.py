"""A direction in degrees, whose summaries allow for 359° lying next to 0°."""

from typing import Any

import numpy as np

from streamuncertain.core.uncertain import Uncertain

_DRAWS = 1024


def _about_its_centre(name: str) -> Any:
    def summary(self: "Direction", *arguments: Any, **options: Any) -> Any:
        return getattr(self.unwrapped(), name)(*arguments, **options)

    summary.__doc__ = getattr(Uncertain, name).__doc__
    return summary


class Direction(Uncertain):
    """It draws from 0 to 360. Near north, an interval may run from -5 to 5, or from 355 to 365."""

    __slots__ = ()

    @classmethod
    def of(cls, degrees: Uncertain) -> "Direction":
        return cls._of(np.remainder, (degrees, 360.0), degrees.rows)

    def unwrapped(self) -> Uncertain:
        """The same direction, but always within half a turn of its circular mean."""
        arrows = np.exp(1j * np.radians(self.sample(_DRAWS, seed=0)))
        opposite = np.angle(arrows.sum(axis=-1), deg=True) % 360 - 180
        unwrapped: Uncertain = (self - opposite) % 360 + opposite
        return unwrapped

    def expected_value(self, seed: int | None = None, *, tolerance: float | None = None) -> Any:
        return self.unwrapped().expected_value(seed, tolerance=tolerance) % 360

    mean = expected_value
    std, quantile, interval, correlation, budget, plot = map(
        _about_its_centre, ("std", "quantile", "interval", "correlation", "budget", "plot")
    )
    __repr__, _repr_html_ = map(_about_its_centre, ("__repr__", "_repr_html_"))
