"""Moving a receiver's estimate towards each road that it may be on, and summing up the result."""

import math

import numpy as np

from streamuncertain.core.arrays import Floats
from streamuncertain.core.compiled import compiled
from streamuncertain.models.roads.network import Record, Table
from streamuncertain.models.roads.vehicle import MAP_ERROR_M

LANE_M = 2.5
"""The standard deviation of a vehicle's true distance from its road's line on the map."""
ASIDE_ODDS = 0.1
"""That it is well aside of the line instead: parked, or on a road that is badly drawn."""
R50_PER_SIGMA = math.sqrt(2 * math.log(2))
_LOGIT_95 = math.log(19)
_NEGLIGIBLE = 1e-3

ESTIMATE = np.dtype(
    [
        ("east_m", "f8"),  # How far its centre has been moved.
        ("north_m", "f8"),
        ("r50_m", "f8"),
        ("r95_m", "f8"),
        ("reach_m", "f8"),
        ("road", "f8"),  # The most probable; -1 is none.
        ("probability", "f8"),
    ]
)

SHIFT_EAST, SHIFT_NORTH, ACROSS_EAST, ACROSS_NORTH, SQUEEZE = range(5)
"""A move takes an error e to shift + e − squeeze · (e · across) · across."""


def snap(outcomes: Table, arcs: Table, estimates: Table) -> Floats:
    """Turn the receiver's `estimates` into snapped ones, in place. Gives each outcome's move."""
    moves = np.zeros((*outcomes.shape, 5))
    _snap(outcomes, arcs, estimates, moves, np.zeros((3, outcomes.shape[1])))
    return moves


def moved(axis: int, chosen: Floats, east_m: Floats, north_m: Floats, moves: Floats) -> Floats:
    """Draws of the receiver's error, east (0) or north (1), after the chosen outcomes' moves."""
    move = moves[np.arange(len(moves))[:, None], chosen.astype(np.intp)]
    across_m = east_m * move[..., ACROSS_EAST] + north_m * move[..., ACROSS_NORTH]
    squeezed_m = move[..., SQUEEZE] * across_m * move[..., ACROSS_EAST + axis]
    return move[..., SHIFT_EAST + axis] + (north_m if axis else east_m) - squeezed_m


@compiled
def _snap(outcomes: Table, arcs: Table, estimates: Table, moves: Floats, laws: Floats) -> None:
    for row in range(len(outcomes)):
        estimate, each, move = estimates[row], outcomes[row], moves[row]
        count = 1
        while count < len(each) and each[count].arc >= 0:
            _move(each[count], arcs[each[count].arc], estimate, move[count])
            count += 1
        best = _choose_road(each, count, arcs, estimate)
        east_m, north_m = move[best, SHIFT_EAST], move[best, SHIFT_NORTH]
        estimate.east_m, estimate.north_m = east_m, north_m
        farthest_m, weighty = 0.0, 0
        for index in range(count):
            move[index, SHIFT_EAST] -= east_m
            move[index, SHIFT_NORTH] -= north_m
            apart_m = math.sqrt(move[index, SHIFT_EAST] ** 2 + move[index, SHIFT_NORTH] ** 2)
            farthest_m = max(farthest_m, apart_m)
            if each[index].probability > _NEGLIGIBLE:
                laws[0, weighty] = each[index].probability
                laws[1, weighty], laws[2, weighty] = _radii(estimate, apart_m, move[index, SQUEEZE])
                weighty += 1
        estimate.reach_m += farthest_m
        estimate.r50_m, estimate.r95_m = _radius(laws, weighty, 0.0), _radius(laws, weighty, 1.0)


@compiled
def _move(outcome: Record, arc: Record, estimate: Record, move: Floats) -> None:
    """Bayes' rule across the road. Along it, the road adds nothing to what the receiver says."""
    east, north = float(arc.north), -float(arc.east)
    aside_m = outcome.east_m * east + outcome.north_m * north
    variance = (estimate.r50_m / R50_PER_SIGMA) ** 2
    lane_m2, verge_m2 = variance + LANE_M**2, variance + MAP_ERROR_M**2
    # A gap too wide for the receiver's error is real. Each case is a Student's t, ν = 5.
    misfit = (5 + aside_m**2 / lane_m2) / (5 + aside_m**2 / verge_m2)
    in_lane = 1 / (1 + ASIDE_ODDS * math.sqrt(lane_m2 / verge_m2) * misfit**3)
    lane_gain, verge_gain = variance / lane_m2, variance / verge_m2
    gain = in_lane * lane_gain + (1 - in_lane) * verge_gain
    left_m2 = variance * (1 - gain)
    left_m2 += in_lane * (1 - in_lane) * ((lane_gain - verge_gain) * aside_m) ** 2
    move[SHIFT_EAST], move[SHIFT_NORTH] = gain * aside_m * east, gain * aside_m * north
    move[ACROSS_EAST], move[ACROSS_NORTH] = east, north
    move[SQUEEZE] = 1 - math.sqrt(min(left_m2 / (variance + 1e-18), 1.0))


@compiled
def _choose_road(outcomes: Table, count: int, arcs: Table, estimate: Record) -> int:
    """Note the most probable road, over all its arcs. Gives its most probable outcome."""
    best, estimate.road, estimate.probability = 0, -1, outcomes[0].probability
    for index in range(1, count):
        road, total = arcs[outcomes[index].arc].road, 0.0
        for other in range(index, count):
            if arcs[outcomes[other].arc].road == road:
                total += outcomes[other].probability
        if total > estimate.probability:
            best, estimate.road, estimate.probability = index, road, min(total, 1.0)
    return best


@compiled
def _radii(estimate: Record, apart_m: float, squeeze: float) -> tuple[float, float]:
    """ln r50 and ln r95 of a squeezed error about a point apart: fits to the Gaussian case."""
    kept = 1 - squeeze
    r50_m = estimate.r50_m * (0.574 + 0.426 * kept * math.sqrt(kept)) + 1e-9
    r95_m = estimate.r95_m * (0.8 + 0.2 * kept * kept) + 2e-9
    outer_m = max(math.sqrt(r95_m**2 + apart_m**2), apart_m + 0.67 * kept * r95_m + 1e-6)
    return math.log(r50_m**2 + apart_m**2) / 2, math.log(outer_m)


@compiled
def _radius(laws: Floats, count: int, level: float) -> float:
    """r50 (level 0) or r95 (level 1) of a mixture. `laws` holds weights, ln r50s and ln r95s.

    Each part is taken as log-logistic, and the answer lies between the parts' own.
    """
    low, high = math.inf, -math.inf
    for part in range(count):
        own = laws[1, part] + level * (laws[2, part] - laws[1, part])
        low, high = min(low, own), max(high, own)
    while high - low > 0.04:
        middle, excess = (low + high) / 2, 0.0
        for part in range(count):
            place = (middle - laws[1, part]) / (laws[2, part] - laws[1, part])
            excess += laws[0, part] * (1 / (1 + math.exp(-_LOGIT_95 * place)) - 0.5 - 0.45 * level)
        low, high = (low, middle) if excess > 0 else (middle, high)
    return math.exp((low + high) / 2)
