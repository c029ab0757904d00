"""What is known of the anchor's place before the boat has swung: the prior."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from streamuncertain.core.arrays import Floats

Places = NDArray[np.complex128]

CANDIDATES = 800
GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
HEADINGS = np.exp(2j * np.pi * np.arange(36) / 36)
STRAY_HEADING = 0.004  # Beside the likeliest: she may have let go while running downwind.
ERROR_DF = 5.0


@dataclass(frozen=True)
class Drop:
    """The anchor lies `offset_m` from the plane's origin, give or take a fix's error `r50_m`.

    With no `r50_m`, nobody marked it, and it is anywhere within `offset_m`.
    """

    offset_m: float
    r50_m: float | None = None

    @cached_property
    def candidates(self) -> tuple[Places, Floats]:
        """Places in a sunflower spiral, closest about a mark, and the area that each stands for."""
        share = np.sqrt((np.arange(CANDIDATES) + 0.5) / CANDIDATES)
        if self.r50_m is None:
            radius_m = self.offset_m * share
        else:
            inner_m = self.offset_m + 2 * self.r50_m + 1
            radius_m = inner_m * np.sinh(np.arcsinh(2 + 25 / inner_m) * share)
        turns = np.exp(1j * GOLDEN_ANGLE * np.arange(CANDIDATES))
        return radius_m * turns, np.pi * np.gradient(radius_m**2)

    @lru_cache(maxsize=8)  # noqa: B019
    def log_prior(self, scale_m: float, heading: complex) -> Floats:
        """For each candidate. The length of `heading` is its von Mises concentration."""
        places_m, areas_m2 = self.candidates
        if self.r50_m is None:
            return np.log(areas_m2)
        chances = np.exp((HEADINGS * heading.conjugate()).real - abs(heading)) + STRAY_HEADING
        misses = abs(places_m[:, None] - self.offset_m * HEADINGS) / scale_m
        density = (1 + misses**2 / ERROR_DF) ** -(ERROR_DF / 2 + 1)
        log_prior: Floats = np.log(areas_m2 * (density @ chances))
        return log_prior
