"""Learns a receiver's error along the cable, where an anchored boat hardly moves."""

import math
from dataclasses import dataclass

LAG_S = 20.0
"""Half the span of a second difference. A steady drag adds nothing to it, so cannot hide itself."""
USUAL_MEMORY_S = 800.0
RECENT_MEMORY_S = 30.0
ASSUMED_M = 5.0  # Until a minute or two has been seen.
ASSUMED_FOR_S = 60.0

FLOOR_M = 0.4
PER_STATED = 0.25  # Small, since most of the stated error lasts, and shifts the anchor too.
PER_USUAL = 2.0
PER_RECENT = 2.6


@dataclass
class Scatter:
    """Running mean squares of how roughly the distance from the anchor changes."""

    usual_m2: float = ASSUMED_M**2
    recent_m2: float = 0.0
    age_s: float = ASSUMED_FOR_S

    def learn(self, step_s: float, rough_m: float) -> None:
        """`rough_m` is a second difference, scaled to the σ of white noise that would give it."""
        self.age_s = min(self.age_s + step_s, USUAL_MEMORY_S)
        clipped_m2 = min(rough_m**2, 9 * self.usual_m2 + 1)  # One burst says little of the night.
        self.usual_m2 += (clipped_m2 - self.usual_m2) * step_s / self.age_s
        self.recent_m2 += (rough_m**2 - self.recent_m2) * min(step_s / RECENT_MEMORY_S, 1.0)

    def scale_m(self, r50_m: float) -> float:
        """Of the present error along the cable, for a fix with this stated median error."""
        learnt_m2 = PER_USUAL**2 * self.usual_m2 + PER_RECENT**2 * self.recent_m2
        return math.sqrt(FLOOR_M**2 + (PER_STATED * r50_m) ** 2 + learnt_m2)


def roughness_m(times_s: tuple[float, ...], distances_m: tuple[float, ...]) -> float:
    """How far the middle of three distances is from the line through the others, as a σ."""
    (start_s, middle_s, end_s), (first_m, middle_m, last_m) = times_s, distances_m
    share = (middle_s - start_s) / (end_s - start_s)
    miss_m = first_m + share * (last_m - first_m) - middle_m
    return miss_m / math.sqrt(1 + share**2 + (1 - share) ** 2)
