"""Finding the arcs that a vehicle may be on: along the network, or afresh from the grid."""

import math

from streamuncertain.core.arrays import Ints
from streamuncertain.core.compiled import compiled
from streamuncertain.models.roads.hypothesis import cross, direction_of, dot, point_on, weigh
from streamuncertain.models.roads.network import (
    CELLS_PER_DEGREE,
    CELLS_PER_ROW,
    METRES_PER_DEGREE,
    SAMPLE_M,
    Indices,
    Network,
    Record,
    Table,
)
from streamuncertain.models.roads.state import ALONG, SPEED, reset

REACH_SIGMAS = 2.0
LEAST_PRIOR = 1e-4  # Of a way, as a share of its parent's weight.

# Costs are negative log weights for a right angle. Over a long step, there is time to brake.
TURN_COST = 1.2
TURN_COST_PER_MPS = 0.3
BEND_COST_PER_MPS = 0.4
BRAKING_S = 5.0
JUNCTION_CHANCE = 0.2
WRONG_WAY_CHANCE = 0.15

SEED_SIGMAS = 4.0
FARTHEST_SEED_M = 200.0
SEED_ALONG_M = 100.0  # Wide enough to leave the place along the arc to the fix.
SEED_HEADING_RAD = 0.2
SEED_SPEED_MPS = 3.0  # Joining a road takes a turn.


@compiled
def explore(
    arcs: Table, exits: Indices, parent: Record, index: int, step: Record, queue: Table
) -> int:
    """Fill `queue` with the ways that a hypothesis may have gone, weighed. Gives their number."""
    reach_m = parent.mean[ALONG] + REACH_SIGMAS * math.sqrt(parent.covariance[ALONG, ALONG])
    slack_m = SEED_SIGMAS * math.sqrt(step.bias_m2 + step.noise_m2)
    speed_mps = max(parent.mean[SPEED], 0.0) / (1 + step.step_s / BRAKING_S)
    _begin(queue[0], index, parent.arc, parent.weight)
    done, count = 0, 1
    while done < count:
        way = queue[done]
        arc = arcs[way.arc]
        done += 1
        weigh(way, parent, arc, step)
        offset_m = way.offset_m + arc.length_m
        end_m = point_on(arc, arc.length_m, step)
        if offset_m > reach_m or dot(end_m, end_m) > (reach_m - offset_m + slack_m) ** 2:
            continue
        is_junction = arc.end_exit - arc.first_exit > 2
        for place in range(arc.first_exit, arc.end_exit):
            onto = exits[place]
            if onto == way.arc ^ 1 or count == len(queue):
                continue
            bend = 1.0 - dot(direction_of(arc), direction_of(arcs[onto]))
            prior = way.prior * _turn_chance(bend, is_junction, speed_mps)
            if arc.allowed and not arcs[onto].allowed:
                prior *= WRONG_WAY_CHANCE
            is_known = False
            for earlier in range(count):
                is_known |= queue[earlier].arc == onto and queue[earlier].prior >= prior
            if prior > LEAST_PRIOR * parent.weight and not is_known:
                _begin(queue[count], index, onto, prior)
                queue[count].offset_m = offset_m
                count += 1
    return count


@compiled
def _turn_chance(bend: float, is_junction: bool, speed_mps: float) -> float:
    if is_junction:
        return JUNCTION_CHANCE * math.exp(-bend * (TURN_COST + TURN_COST_PER_MPS * speed_mps))
    return math.exp(-bend * BEND_COST_PER_MPS * speed_mps)


@compiled
def _begin(way: Record, parent: int, arc: int, prior: float) -> None:
    way.parent, way.arc, way.prior, way.offset_m = parent, arc, prior, 0.0


@compiled
def segments_near(network: Network, step: Record, found: Ints) -> int:
    """Fill `found` with the segments that the fix may be from, some twice. Gives their number."""
    cells, count = network.cells, 0
    sigma_m = math.sqrt(step.bias_m2 + step.noise_m2)
    radius_m = min(SEED_SIGMAS * sigma_m, FARTHEST_SEED_M) + SAMPLE_M / 2
    row, column = (step.lat + 90) * CELLS_PER_DEGREE, (step.lon + 180) * CELLS_PER_DEGREE
    rows = radius_m / METRES_PER_DEGREE * CELLS_PER_DEGREE
    columns = radius_m / max(step.m_per_lon, 1000.0) * CELLS_PER_DEGREE
    for each in range(int(row - rows), int(row + rows) + 1):
        first = each * CELLS_PER_ROW + int(column - columns)
        last = each * CELLS_PER_ROW + int(column + columns)
        low, high = 0, len(cells)
        while low < high:  # np.searchsorted takes a second to compile.
            middle = (low + high) // 2
            low, high = (middle + 1, high) if cells[middle] < first else (low, middle)
        while low < len(cells) and cells[low] <= last and count < len(found):
            found[count] = network.cell_segments[low]
            low, count = low + 1, count + 1
    return count


@compiled
def seed(hypothesis: Record, index: int, arc: Record, step: Record) -> float:
    """Put a vehicle that has been off the road on an arc. Gives the prior weight of doing so."""
    direction, velocity = direction_of(arc), step.velocity_mps
    along_m = -dot(point_on(arc, 0.0, step), direction)
    beyond_m = max(-along_m, along_m - arc.length_m, 0.0)
    aside_m, variance_m2 = point_on(arc, along_m, step), step.bias_m2 + step.noise_m2
    if dot(aside_m, aside_m) + beyond_m**2 > SEED_SIGMAS**2 * variance_m2:
        return 0.0
    speed_variance = step.velocity_variance + SEED_SPEED_MPS**2
    reset(hypothesis, (SEED_ALONG_M**2, speed_variance, step.bias_m2, step.bias_m2))
    hypothesis.arc, hypothesis.mean[ALONG], hypothesis.last_along_m = index, along_m, along_m
    hypothesis.mean[SPEED], sideways_mps = dot(velocity, direction), cross(velocity, direction)
    spread = speed_variance + SEED_HEADING_RAD**2 * dot(velocity, velocity)
    chance = math.exp(-(sideways_mps**2) / (2 * spread))
    chance *= 1.0 if arc.allowed else WRONG_WAY_CHANCE
    # The scale undoes that of the fix's density, which the off-road weight already holds.
    return float(chance * SEED_ALONG_M * math.sqrt(variance_m2))
