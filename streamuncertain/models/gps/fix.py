"""One report of a receiver, and the error that it admits to."""

import math
from typing import NamedTuple

from streamuncertain.core.compiled import compiled

DENSE_S = 5.5
"""Between fixes further apart than this, a vehicle may have turned or stopped unseen."""
SLOW_MPS = 1.0
"""Below about this speed, many receivers report zero or leave out the course."""
UNDER_WAY_MPS = 2.5
"""Faster than anyone walks, or any boat swings."""

RTK_FIXED, RTK_FLOAT, DEAD_RECKONING = 4, 5, 6
DEAD_RECKONING_M = 15.0

# A stated accuracy is a 68% radius, as Android defines it. These are for a Student-t with ν = 3.
R50_PER_ACCURACY, R95_PER_ACCURACY = 0.72, 2.37


class Fix(NamedTuple):
    """NaN stands for whatever was not reported."""

    lat: float
    lon: float
    speed_mps: float
    course_deg: float
    hdop: float
    satellites: float
    quality: float
    accuracy_m: float
    sigma_east_m: float
    sigma_north_m: float


@compiled
def is_rtk(fix: Fix) -> bool:
    return fix.quality == RTK_FIXED or fix.quality == RTK_FLOAT


@compiled
def stated_accuracy_m(fix: Fix) -> float:
    """The 68% radius by the receiver's own account, or 0 if it gives none."""
    if 0 < fix.accuracy_m < math.inf:
        return fix.accuracy_m
    gst_m = math.hypot(fix.sigma_east_m, fix.sigma_north_m) / math.sqrt(2)
    if not gst_m < math.inf:
        gst_m = 0.0
    if is_rtk(fix):
        return math.hypot(0.08 if fix.quality == RTK_FIXED else 0.8, gst_m)
    return max(gst_m, DEAD_RECKONING_M) if fix.quality == DEAD_RECKONING else gst_m
