"""Learns a receiver's error along the cable, where an anchored boat hardly moves."""

import math
from dataclasses import dataclass

LAG_S = 15.0
"""Half the span of a second difference. A steady drag adds nothing to it, so cannot hide itself."""
USUAL_MEMORY_S = 700.0
RECENT_MEMORY_S = 30.0
ASSUMED_M = 3.5  # Until a minute or two has been seen.
ASSUMED_FOR_S = 60.0

# Each PER_ is the scale of the error, for each metre of the thing that it names.
FLOOR_M = 0.5
PER_STATED = 0.25  # Small, since most of the stated error lasts, and shifts the anchor too.
PER_USUAL = 2.8
PER_RECENT = 3.7
WITH_DOPPLER = 0.65  # The GPS model has then checked the fixes, so more of the roughness is hers.
OWN_M = 0.15  # Any boat surges this much.
OUTWARD_SHARE = 0.4  # A drag too begins by gathering way outwards, but only error turns back.

PER_UNMEASURED = 1.3
DOPPLER_SLACK_MPS = 0.3
UNMEASURED_MEMORY_S = 120.0
MOST_UNMEASURED_M = 20.0  # So that a receiver whose speed is stuck cannot hide a drag.
LONGEST_STRAY_S = 90.0  # Fixes that outrun Doppler by more are doubted for this long, at most.
FASTEST_DRAG_MPS = 2.0
LONGEST_LEAP_S = 20.0  # Fixes that outrun any drag for longer show a boat under way.


@dataclass
class Scatter:
    """Running mean squares of how roughly the distance from the anchor changes."""

    usual_m2: float = ASSUMED_M**2
    recent_m2: float = 0.0
    age_s: float = ASSUMED_FOR_S
    unmeasured_m: float = 0.0
    """How far the fixes have lately moved beyond what Doppler allows."""
    strayed_m: float = 0.0
    """The same, with no limit, but only while the speed changes: one that does not is stuck.

    A leap that is too fast for a drag counts too, whatever speed the receiver reports.
    """
    strayed_s: float = 0.0
    """For how long that has been past the limit."""
    doppler_mps: float = 0.0
    leaping_s: float = 0.0

    def learn(self, step_s: float, rough_m: float) -> None:
        """`rough_m` is a second difference, scaled to the σ of white noise that would give it.

        It is negative where she seemed to turn back towards the anchor.
        """
        rough_m = math.copysign(max(abs(rough_m) - OWN_M, 0.0), rough_m)
        self.age_s = min(self.age_s + step_s, USUAL_MEMORY_S)
        clipped_m2 = min(rough_m**2, 15 * self.usual_m2 + 1)  # One burst says little of the night.
        self.usual_m2 += (clipped_m2 - self.usual_m2) * step_s / self.age_s
        recent_m2 = rough_m**2 * (OUTWARD_SHARE if rough_m > 0 else 1.0)
        self.recent_m2 += (recent_m2 - self.recent_m2) * min(step_s / RECENT_MEMORY_S, 1.0)

    def check(self, step_s: float, moved_m: float, doppler_mps: float) -> None:
        """Set a move of the fixes against the measured speed, and against the fastest drag."""
        kept = math.exp(-step_s / UNMEASURED_MEMORY_S)
        self.unmeasured_m, self.strayed_m = kept * self.unmeasured_m, kept * self.strayed_m
        leap_m = max(moved_m - FASTEST_DRAG_MPS * step_s, 0.0)
        self.leaping_s = self.leaping_s + step_s if leap_m else 0.0
        denied_m = 0.0
        if doppler_mps > 0:
            excess_m = max(moved_m - (doppler_mps + DOPPLER_SLACK_MPS) * step_s, 0.0)
            self.unmeasured_m = min(self.unmeasured_m + excess_m, MOST_UNMEASURED_M)
            denied_m = 0.0 if math.isclose(doppler_mps, self.doppler_mps) else excess_m
            self.doppler_mps = doppler_mps
        is_under_way = self.leaping_s > LONGEST_LEAP_S and denied_m < leap_m
        self.strayed_m = 0.0 if is_under_way else self.strayed_m + max(denied_m, leap_m)
        self.strayed_s = self.strayed_s + step_s if self.strayed_m > MOST_UNMEASURED_M else 0.0

    def explains(self, beyond_m: float) -> bool:
        """Whether the fixes have just gone this far beyond reach without the boat.

        The scale allows for a small stray. A large one soon comes back, as a drag does not.
        """
        is_large = MOST_UNMEASURED_M < beyond_m < 2 * self.strayed_m
        return is_large and 0 < self.strayed_s <= LONGEST_STRAY_S

    def scale_m(self, r50_m: float, has_doppler: bool) -> float:
        """Of the present error along the cable, for a fix with this stated median error."""
        learnt_m2 = PER_USUAL**2 * self.usual_m2 + PER_RECENT**2 * self.recent_m2
        learnt_m2 *= WITH_DOPPLER**2 if has_doppler else 1.0
        learnt_m2 += (PER_UNMEASURED * self.unmeasured_m) ** 2
        return math.sqrt(FLOOR_M**2 + (PER_STATED * r50_m) ** 2 + learnt_m2)


def roughness_m(times_s: tuple[float, ...], distances_m: tuple[float, ...]) -> float:
    """How far the middle of three distances is from the line through the others, as a σ."""
    (start_s, middle_s, end_s), (first_m, middle_m, last_m) = times_s, distances_m
    share = (middle_s - start_s) / (end_s - start_s)
    miss_m = first_m + share * (last_m - first_m) - middle_m
    return miss_m / math.sqrt(1 + share**2 + (1 - share) ** 2)
