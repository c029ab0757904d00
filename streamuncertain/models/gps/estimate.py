"""What the model makes of one fix."""

import numpy as np

from streamuncertain.models.gps.features import FEATURES

ESTIMATE = np.dtype(
    [
        ("lat", float),
        ("lon", float),
        ("r50_m", float),
        ("r95_m", float),
        ("doubt", float),  # The probability, at most 1/2, of being at the other end of a jump,
        ("other_end_m", complex),  # and the way there.
        ("speed_mps", float),
        ("speed_scale_mps", float),
        ("is_reported", float),  # 1 if the speed is the receiver's own, and 0 if the filter's.
        ("course_deg", float),
        ("firmness", float),  # The length of the velocity that gives the course, over its σ.
        # The rest are inputs of the formulas.
        ("features", FEATURES),
        ("fix_r50_m", float),
        ("fix_r95_m", float),
        ("variance_left", float),  # The filter's variance of place, over the fix's.
        ("correction_m", float),  # How far the filter moved the fix.
        ("straying", float),  # How far the estimate has lately moved, if error could explain it.
        ("velocity_sigma_mps", float),  # The filter's.
        ("acceleration_mps2", float),
        ("unsteady_mps", float),  # The mean change of speed over the last few fixes.
        ("sparseness", float),  # From 0 for dense fixes to 1 for sparse ones.
    ],
    align=True,
)
