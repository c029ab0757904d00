"""Chooses between the speed that a receiver reports and the speed that its fixes show."""

import math
from typing import Any

import numpy as np

from streamuncertain.core.compiled import compiled
from streamuncertain.models.gps import formulas
from streamuncertain.models.gps.features import length
from streamuncertain.models.gps.fix import DENSE_S, SLOW_MPS, UNDER_WAY_MPS, Fix

SPEEDS = np.dtype(
    [
        ("filtered_mps", float),  # At the last fix.
        ("discord_mps", float),  # The running mean of that, less the reported speed.
        ("frozen_m", float),  # The way reported since the position last changed.
    ],
    align=True,
)

ZERO_MPS = 0.02  # Many receivers report zero, or nearly, for any slow motion or for none known.
DISCORD_S, MOST_DISCORD_MPS = 10.0, 2.0
LONGEST_FROZEN_STEP_S = 90.0  # A slower tracker often repeats its last fix whole when parked.
WILD_MPS = 6.0  # The most that one fix counts for in a running mean.


@compiled
def frozen_m(speeds: Any, fix: Fix, step_s: float, moved_m: complex) -> float:
    """How far the receiver says it has gone while its position stayed put to the last digit."""
    if moved_m != 0 or step_s == 0:
        speeds.frozen_m = 0.0
    elif step_s < LONGEST_FROZEN_STEP_S and fix.speed_mps > SLOW_MPS / 2:
        speeds.frozen_m += fix.speed_mps * step_s
    return float(speeds.frozen_m)


@compiled
def is_believed(speeds: Any, fix: Fix, step_s: float, filtered_mps: float, was_mps: float) -> bool:
    """Whether to take the reported speed: not if it has stuck, or if its zero means "unknown".

    `was_mps` is the speed that was given for the last fix.
    """
    last_mps, speeds.filtered_mps = speeds.filtered_mps, filtered_mps
    if not fix.speed_mps >= 0:
        return False
    if step_s < DENSE_S:
        discord_mps = min(max(filtered_mps - fix.speed_mps, -WILD_MPS / 2), WILD_MPS / 2)
        discord_mps *= speeds.frozen_m == 0
        speeds.discord_mps += (discord_mps - speeds.discord_mps) * step_s / DISCORD_S
        if abs(speeds.discord_mps) >= MOST_DISCORD_MPS:
            return False
    # What has really stopped since the last fix has made less way than it did before.
    least_mps = UNDER_WAY_MPS if step_s < DENSE_S else SLOW_MPS
    before_mps = was_mps if step_s < DENSE_S or last_mps == 0 else last_mps
    has_kept_going = before_mps > least_mps and filtered_mps > max(0.8 * before_mps, least_mps)
    return fix.speed_mps >= ZERO_MPS or not has_kept_going


@compiled
def describe(
    w: Any, estimate: Any, fix: Fix, step_s: float, velocity: complex, in_doubt_m: float
) -> None:
    """Fill in the speed and course, from the fix or from the filter's `velocity`."""
    filtered_mps, is_zero = length(velocity), fix.speed_mps < ZERO_MPS
    speed_mps = fix.speed_mps if estimate.is_reported else filtered_mps
    change_mps = abs(speed_mps - estimate.speed_mps) if step_s and estimate.speed_mps >= 0 else 0.0
    estimate.speed_mps, estimate.acceleration_mps2 = speed_mps, change_mps / max(step_s, 1.0)
    estimate.unsteady_mps += (min(change_mps, WILD_MPS) - estimate.unsteady_mps) / 4

    unseen_mps = 0.0
    if estimate.is_reported and is_zero and step_s < DENSE_S:
        unseen_mps = filtered_mps / 2  # A zero may be hiding slow motion.
    elif not estimate.is_reported and step_s >= DENSE_S:
        unseen_mps = in_doubt_m / step_s / 2  # A jump may be the start of a journey.
    scale_mps = math.sqrt(formulas.speed_scale_mps(w, estimate) ** 2 + unseen_mps**2)
    estimate.speed_scale_mps = scale_mps

    if estimate.is_reported and not is_zero and not math.isnan(fix.course_deg):
        estimate.course_deg, estimate.firmness = fix.course_deg, speed_mps / scale_mps
    else:
        estimate.course_deg = math.degrees(math.atan2(velocity.real, velocity.imag))
        sigma_mps = math.sqrt(estimate.velocity_sigma_mps**2 + formulas.SPEED_FLOOR_MPS**2)
        estimate.firmness = filtered_mps / sigma_mps
    if step_s == 0 and not estimate.is_reported:  # One position says nothing of either.
        estimate.speed_mps = estimate.course_deg = math.nan
