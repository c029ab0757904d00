"""How far to move a fix towards the filter's place, and what that does to its error."""

from typing import Any

import numpy as np

from streamuncertain.core.compiled import compiled
from streamuncertain.models.gps import motion
from streamuncertain.models.gps.features import length
from streamuncertain.models.gps.fix import UNDER_WAY_MPS

CORRECTION = np.dtype(
    [
        ("pace_mps", complex),  # The running mean of the filter's velocity, which leaves out jumps,
        ("cruise_mps", float),  # and the fading peak of its length.
        ("way_m", complex),  # From the latest fix to the estimate,
        ("last_way_m", complex),  # and from the one before.
        ("strayed_m", complex),  # The fading sum of the estimate's steps.
    ],
    align=True,
)

PACE_S, CRUISE_S = 20.0, 120.0
STRAYING_S, STRAYING_R50S = 300.0, 3.0


@compiled
def heed(correction: Any, step_s: float, velocity: complex, fixes: float) -> float:
    """From 1 at rest to 0 under way, where the receiver's own filter knows more than ours."""
    rate = max(step_s / (step_s + PACE_S), 1 / fixes)
    correction.pace_mps += (velocity - correction.pace_mps) * rate
    faded_mps = correction.cruise_mps * (1 - min(step_s, 5.0) / CRUISE_S)
    correction.cruise_mps = max(length(correction.pace_mps), faded_mps)
    return float(1 / (1 + (correction.cruise_mps / UNDER_WAY_MPS) ** 4))


@compiled
def apply(correction: Any, modes: Any, estimate: Any, heeded: float, sigma_m: float) -> None:
    """`sigma_m` is the error of the fix, as the filter took it."""
    place_m, variance = motion.combine(modes, motion.PLACE)
    correction.last_way_m, correction.way_m = correction.way_m, place_m * heeded
    estimate.correction_m = length(correction.way_m)
    estimate.variance_left = 1 - heeded * max(1 - variance / sigma_m**2, 0.0)


@compiled
def note_straying(
    correction: Any, estimate: Any, heeded: float, step_s: float, moved_m: complex
) -> None:
    """An estimate that has moved by a few times the fixes' error may only have been led astray."""
    correction.strayed_m += moved_m + correction.way_m - correction.last_way_m if step_s else 0j
    correction.strayed_m *= STRAYING_S / (STRAYING_S + step_s)
    r50s = length(correction.strayed_m) / estimate.fix_r50_m
    estimate.straying = heeded * r50s / (1 + (r50s / STRAYING_R50S) ** 3)
