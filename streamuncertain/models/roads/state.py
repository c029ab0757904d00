"""What the matcher remembers of a vehicle, as records that compiled code changes in place."""

import numpy as np

from streamuncertain.core.compiled import compiled
from streamuncertain.filtering import kalman
from streamuncertain.models.roads.network import Record

KEPT = 8
"""The most hypotheses that a vehicle has on the road."""

FIX = np.dtype(
    [
        ("device", "i8"),
        ("step_s", "f8"),
        ("lat", "f8"),  # NaN: the record has no position.
        ("lon", "f8"),
        ("sigma_m", "f8"),  # The receiver's error on each axis.
        ("velocity_mps", "c16"),  # East + north · i, or NaN.
        ("sigma_mps", "f8"),
        ("is_measured", "i8"),  # Whether the velocity was measured apart from the positions.
        ("is_standing", "i8"),  # Whether it only repeats the vehicle's last fix.
    ]
)

ALONG, SPEED, BIAS_EAST, BIAS_NORTH = range(4)
HYPOTHESIS = np.dtype(
    [
        ("arc", "i8"),
        ("weight", "f8"),  # Of the path that leads along this arc.
        ("last_along_m", "f8"),  # At the fix before.
        # It may reach past the arc's ends, so waiting at a junction wears nothing away.
        ("mean", "f8", (4,)),
        ("covariance", "f8", (4, 4)),
    ]
)

VEHICLE = np.dtype(
    [
        ("fixes", "i8"),  # Since it was last started afresh.
        ("lat", "f8"),  # Of the last fix.
        ("lon", "f8"),
        ("step_s", "f8"),  # That led to it.
        ("missed_s", "f8"),  # Passed since then in records without a new position.
        ("off_road", "f8"),  # A probability.
        ("returning", "f8"),  # Probability of having joined a road, not yet given to any.
        ("count", "i8"),  # Of its hypotheses.
    ]
)

STEP = np.dtype(
    [
        ("lat", "f8"),
        ("lon", "f8"),
        ("m_per_lon", "f8"),
        ("step_s", "f8"),
        ("span_m", "f8"),  # The length of road for which the fix speaks.
        ("verge_m2", "f8"),  # The squared distance from a road at which it is as likely off it.
        ("noise_m2", "f8"),
        ("bias_m2", "f8"),  # The lasting offset of fixes from the map's lines, on each axis.
        ("bias_kept", "f8"),  # The share of it that lasts from the fix before.
        ("velocity_mps", "c16"),
        ("velocity_variance", "f8"),
        ("speed_mps", "f8"),  # NaN unless it was measured.
        ("course", "c16"),  # A unit vector.
        ("course_variance", "f8"),  # In rad²; inf without a course.
        ("h", "f8", (4,)),  # Scratch space for `observe`.
        ("cross", "f8", (4,)),
    ]
)
"""The fix in hand, with what all its hypotheses need to know of it."""


@compiled
def observe(
    state: Record, h: tuple[float, float, float, float], value: float, noise: float, step: Record
) -> tuple[float, float]:
    """Condition on `value` = h·state + noise. Gives the residual and its variance."""
    step.h[0], step.h[1], step.h[2], step.h[3] = h
    residual, variance = kalman.innovate(state.mean, state.covariance, step.h, value, step.cross)
    kalman.update(state.mean, state.covariance, step.cross, residual, variance + noise)
    return residual, variance + noise


@compiled
def reset(state: Record, variances: tuple[float, float, float, float]) -> None:
    """Make the four components independent, about zero."""
    for i in range(4):
        state.mean[i] = 0.0
        for j in range(4):
            state.covariance[i, j] = variances[i] if i == j else 0.0
