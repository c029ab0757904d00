"""What one estimate of a vehicle's position and velocity means for all its hypotheses."""

import math

from streamuncertain.core.compiled import compiled
from streamuncertain.models.roads.network import METRES_PER_DEGREE, Record

LONGEST_STEP_S = 120.0  # After a longer gap, a vehicle may be anywhere.
FASTEST_MPS = 100.0
UNKNOWN_SPEED_MPS = 15.0
OFF_ROAD_AT_FIRST = 0.03  # For a vehicle at rest.
OFF_ROAD_MPS = 2.0  # The speed that halves it.

# These are the map's errors, not the receiver's: lanes, cut corners and badly drawn roads.
SPEED_ERROR_MPS = 0.3
COURSE_ERROR_RAD = 0.3
QUICK_ERROR_M2 = 50.0
MAP_ERROR_M = 14.0
BIAS_S = 70.0  # The bias drifts with time, as a receiver's does,
BIAS_M = 1000.0  # and with distance, as a map's does.
VERGE_M = 28.0
SPAN_PER_S = 17.0  # Metres of road for which a second speaks, besides those travelled in it.
LONGEST_SPAN_M = 500.0


@compiled
def way_to(lat: float, lon: float, step: Record) -> complex:
    """Metres east + north · i from the fix, the short way round the Earth."""
    degrees = lon - step.lon
    if abs(degrees) > 180:
        degrees -= math.copysign(360.0, degrees)
    return complex(degrees * step.m_per_lon, (lat - step.lat) * METRES_PER_DEGREE)


@compiled
def begin_step(vehicle: Record, fix: Record, step: Record) -> None:
    """Take in a fix, and fill in `step`."""
    step.lat, step.lon, step.step_s = fix.lat, fix.lon, fix.step_s
    step.m_per_lon = METRES_PER_DEGREE * math.cos(math.radians(fix.lat))
    step.bias_m2 = MAP_ERROR_M**2 + fix.sigma_m**2
    moved_m = abs(way_to(vehicle.lat, vehicle.lon, step))
    vehicle.lat, vehicle.lon = fix.lat, fix.lon

    is_known = not math.isnan(fix.velocity_mps.real + fix.sigma_mps)
    step.velocity_mps = fix.velocity_mps if is_known else 0j
    step.velocity_variance = (
        SPEED_ERROR_MPS**2 + fix.sigma_mps**2 if is_known else UNKNOWN_SPEED_MPS**2
    )
    speed_mps = abs(step.velocity_mps)
    # A velocity that was worked out from the same positions would count them twice.
    is_measured = is_known and fix.is_measured
    step.speed_mps, step.course_variance = speed_mps if is_measured else math.nan, math.inf
    if is_measured and speed_mps > 0:
        step.course = step.velocity_mps * (1 / speed_mps)
        step.course_variance = COURSE_ERROR_RAD**2 + 4 * step.velocity_variance / speed_mps**2

    is_out_of_reach = moved_m**2 > (FASTEST_MPS * step.step_s) ** 2 + 50 * step.bias_m2
    if is_out_of_reach or vehicle.fixes == 0 or step.step_s > LONGEST_STEP_S:
        # A tracker that reports seldom starts afresh at every fix, so its speed has to count here.
        vehicle.off_road = OFF_ROAD_AT_FIRST / (1 + min(speed_mps, FASTEST_MPS) / OFF_ROAD_MPS)
        vehicle.fixes, vehicle.count, step.step_s = 0, 0, 0.0
    vehicle.fixes += 1

    # Fixes less than a second apart repeat each other's error, so each counts for less.
    rate_hz = 1 / min(max(step.step_s, 0.05), 1.0) if step.step_s else 1.0
    step.noise_m2 = fix.sigma_m**2 + QUICK_ERROR_M2 * rate_hz
    travel_m = speed_mps * step.step_s
    step.bias_kept = math.exp(-step.step_s / BIAS_S - travel_m / BIAS_M)
    span_m = travel_m + SPAN_PER_S * step.step_s
    step.span_m = span_m / (1 + span_m / LONGEST_SPAN_M)
    step.verge_m2 = VERGE_M**2 + 4 * fix.sigma_m**2
