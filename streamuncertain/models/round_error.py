"""An error on the ground that is as likely in any direction: a bivariate Student-t."""

from typing import NamedTuple

import numpy as np

from streamuncertain.core.arrays import Floats


class RoundError(NamedTuple):
    """A Gaussian of σ = `scale_m` / √precision on each axis, with precision ~ Gamma(df/2, 2/df)."""

    scale_m: Floats
    df: Floats

    @classmethod
    def with_radii(cls, r50_m: Floats, r95_m: Floats) -> "RoundError":
        """The one that holds 50% and 95% of errors within these radii."""
        ratio = r95_m / np.maximum(r50_m, 1e-12)
        scale_m = r50_m * np.interp(ratio, _RATIOS, _SCALES_PER_R50)
        return cls(scale_m, 1 / np.interp(ratio, _RATIOS, _INVERSE_DFS))

    def radius_m(self, probability: float | Floats) -> Floats:
        """The radius that holds the error with this probability."""
        growth: Floats = np.expm1(-2 * np.log1p(-probability) / self.df)
        return self.scale_m * np.sqrt(self.df * growth)

    @property
    def reach_m(self) -> Floats:
        return self.radius_m(1 - 1e-6)

    def beyond(self, distance_m: Floats) -> Floats:
        """The probability of an error longer than this."""
        return (1 + (distance_m / self.scale_m) ** 2 / self.df) ** (-self.df / 2)

    def log_density(self, distance_m: Floats) -> Floats:
        """Of an error of this length in a given direction, for each square metre."""
        tail = (self.df / 2 + 1) * np.log1p((distance_m / self.scale_m) ** 2 / self.df)
        return -np.log(2 * np.pi * self.scale_m**2) - tail


# From nearly Gaussian to the heaviest tail that is told apart, in rising order of r95 / r50.
_SHAPES = RoundError(np.ones(400), np.geomspace(1000, 0.5, 400))
_RATIOS = _SHAPES.radius_m(0.95) / _SHAPES.radius_m(0.5)
_SCALES_PER_R50, _INVERSE_DFS = 1 / _SHAPES.radius_m(0.5), 1 / _SHAPES.df
