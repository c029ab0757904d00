"""The causal matcher: a sum of Kalman filters on the arcs of a map, and one off the road."""

import math
from typing import NamedTuple

import numpy as np

from streamuncertain.core.arrays import Ints
from streamuncertain.core.compiled import compiled
from streamuncertain.models.roads import search
from streamuncertain.models.roads.hypothesis import (
    CANDIDATE,
    OFF_ROAD_COST_PER_M,
    correct,
    dot,
    point_on,
    predict,
    take_speed,
    turn_round,
    weigh,
)
from streamuncertain.models.roads.network import Indices, Network, Record, Table
from streamuncertain.models.roads.state import (
    ALONG,
    HYPOTHESIS,
    KEPT,
    SPEED,
    STEP,
    VEHICLE,
)
from streamuncertain.models.roads.vehicle import begin_step

U_TURN_CHANCE = 0.007
LEAVING_PER_M = 5e-6  # The chance of leaving the road, for each metre of a fix's span.
JOINING_PER_M = 0.2
MEMORY_M = 700.0
LEAST_RETURNING = 0.01  # The grid is searched once this much probability waits for a road.
LEAST_SHARE = 1e-3

OUTCOME = np.dtype(
    [
        ("probability", "f8"),
        ("share", "f4"),  # The filter's own, before `_temper`.
        ("arc", "i4"),  # -1 off the road, and in a place that is not used.
        ("east_m", "f4"),  # From the fix to the road.
        ("north_m", "f4"),
        ("speed_mps", "f4"),
        ("speed_sigma_mps", "f4"),
        ("detour", "f4"),  # The way from the fix before, over the straight line: 1 or more.
    ],
    align=True,
)
"""A hypothesis after a fix. A fix has KEPT + 1: off the road, then on it in falling order."""


class _Scratch(NamedTuple):
    step: Table
    parents: Table
    """Predicted hypotheses, those turned round, and seeds."""
    queue: Table
    best: Table
    """The best candidate on each of the best arcs, in falling order."""
    segments: Ints


class Matcher:
    """Follows any number of vehicles. Each fix's outcomes depend only on that vehicle's past."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._vehicles = np.zeros(0, VEHICLE)
        self._hypotheses = np.zeros((0, KEPT), HYPOTHESIS)
        self._latest = np.zeros((0, KEPT + 1), OUTCOME)
        self._scratch = _Scratch(
            np.zeros(1, STEP),
            np.zeros(256, HYPOTHESIS),
            np.zeros(512, CANDIDATE),
            np.zeros(KEPT, CANDIDATE),
            np.zeros(4096, np.int64),
        )

    def match(self, fixes: Table) -> Table:
        """From rows of `FIX` to rows of `OUTCOME`s. A missing fix has none on the road.

        A standing fix has those it had before. Each `step_s` becomes the time between fixes.
        """
        if (lacking := fixes["device"].max(initial=0) + 1 - len(self._vehicles)) > 0:
            more = max(lacking, len(self._vehicles))
            self._vehicles = np.concatenate([self._vehicles, np.zeros(more, VEHICLE)])
            fresh = np.zeros((more, KEPT), HYPOTHESIS)
            self._hypotheses = np.concatenate([self._hypotheses, fresh])
            self._latest = np.concatenate([self._latest, np.zeros((more, KEPT + 1), OUTCOME)])
        outcomes = np.zeros((len(fixes), KEPT + 1), OUTCOME)
        outcomes["arc"] = -1
        remembered = (self._vehicles, self._hypotheses, self._latest)
        _match(self._network, fixes, *remembered, self._scratch, outcomes)
        return outcomes


@compiled
def _match(
    network: Network,
    fixes: Table,
    vehicles: Table,
    hypotheses: Table,
    latest: Table,
    scratch: _Scratch,
    outcomes: Table,
) -> None:
    arcs, exits, step = network.arcs, network.exits, scratch.step[0]
    parents, queue, best = scratch.parents, scratch.queue, scratch.best
    for row in range(len(fixes)):
        fix = fixes[row]
        vehicle, kept = vehicles[fix.device], hypotheses[fix.device]
        if math.isnan(fix.lat):
            vehicle.missed_s += fix.step_s
            outcomes[row, 0].probability = 1.0
            continue
        if fix.is_standing and vehicle.fixes and vehicle.missed_s < math.inf:
            vehicle.missed_s += fix.step_s
            fix.step_s = vehicle.step_s
            _copy(latest[fix.device], outcomes[row])
            continue
        fix.step_s += vehicle.missed_s
        vehicle.step_s, vehicle.missed_s = fix.step_s, 0.0
        begin_step(vehicle, fix, step)
        count = _carry_on(arcs, exits, vehicle, kept, step, parents, queue, best)
        off_road = _weigh_off_road(vehicle, step, best)
        returning = off_road * vehicle.returning / vehicle.off_road
        if returning > LEAST_RETURNING * (off_road + best[0].share):
            # What has joined a road does not pay for being off it.
            prior = returning * math.exp(OFF_ROAD_COST_PER_M * step.span_m)
            _seed(network, prior, count, scratch)
            vehicle.returning = 0.0
        _keep_best(arcs, vehicle, kept, off_road, step, parents, best, outcomes[row])
        _copy(outcomes[row], latest[fix.device])


@compiled
def _copy(source: Table, target: Table) -> None:
    """A loop compiles far sooner than the assignment of a slice."""
    for index in range(len(source)):
        target[index] = source[index]


@compiled
def _carry_on(
    arcs: Table,
    exits: Indices,
    vehicle: Record,
    kept: Table,
    step: Record,
    parents: Table,
    queue: Table,
    best: Table,
) -> int:
    """Offer each way that each hypothesis may have gone. Gives the number of parents."""
    for place in range(len(best)):
        best[place].arc, best[place].share = -1, 0.0
    count = 0
    for index in range(vehicle.count):
        hypothesis = kept[index]
        predict(hypothesis, step)
        parents[count] = hypothesis
        count += 1
        if hypothesis.mean[SPEED] < math.sqrt(hypothesis.covariance[SPEED, SPEED]):
            parents[count] = hypothesis
            turn_round(parents[count], arcs[hypothesis.arc])
            parents[count].weight *= U_TURN_CHANCE
            count += 1
    for index in range(count):
        take_speed(parents[index], step)
        for way in range(search.explore(arcs, exits, parents[index], index, step, queue)):
            _offer(best, queue[way])
    return count


@compiled
def _offer(best: Table, candidate: Record) -> bool:
    """Rank the candidate, unless a better one has its arc. Of many ways there, one is kept."""
    if not candidate.share > best[KEPT - 1].share:
        return False
    place = 0
    while place < KEPT - 1 and best[place].arc != candidate.arc and best[place].share > 0:
        place += 1
    if candidate.share <= best[place].share:
        return False
    while place > 0 and best[place - 1].share < candidate.share:
        best[place] = best[place - 1]
        place -= 1
    best[place] = candidate
    return True


@compiled
def _weigh_off_road(vehicle: Record, step: Record, best: Table) -> float:
    """The weight of being off the road, on the scale of the candidates' shares.

    Any motion is possible there, so the fix fits as well as on the road: only distance decides.
    """
    if vehicle.fixes == 1:
        vehicle.returning = 1.0
        return 1.0
    on_road = 0.0
    for place in range(KEPT):
        if best[place].share > 0:
            on_road += best[place].share / best[place].nearness
    likelihood = on_road / max(1 - vehicle.off_road, 1e-9) + 1e-20
    vehicle.off_road += (1 - vehicle.off_road) * LEAVING_PER_M * step.span_m
    vehicle.returning += vehicle.off_road * min(JOINING_PER_M * step.span_m, 1.0)
    return float(vehicle.off_road * likelihood * math.exp(-OFF_ROAD_COST_PER_M * step.span_m))


@compiled
def _seed(network: Network, prior: float, count: int, scratch: _Scratch) -> None:
    """Offer the arcs near the fix, as parents after the first `count`."""
    step, parents, way = scratch.step[0], scratch.parents, scratch.queue[0]
    arcs, segments, best = network.arcs, scratch.segments, scratch.best
    for place in range(2 * search.segments_near(network, step, segments)):
        index = 2 * segments[place // 2] + place % 2
        way.parent, way.arc, way.offset_m = count, index, 0.0
        way.prior = prior * search.seed(parents[count], index, arcs[index], step)
        if way.prior > 0:
            weigh(way, parents[count], arcs[index], step)
            if _offer(best, way) and count < len(parents) - 2:
                count += 1


@compiled
def _keep_best(
    arcs: Table,
    vehicle: Record,
    kept: Table,
    off_road: float,
    step: Record,
    parents: Table,
    best: Table,
    outcomes: Table,
) -> None:
    total, count = off_road + 1e-300, 0
    while count < KEPT and best[count].share > LEAST_SHARE * total:
        total += best[count].share
        count += 1
    vehicle.count, vehicle.off_road = count, (off_road + 1e-300) / total
    # Parallel roads differ by an error that repeats, so old evidence between them must fade.
    remembered = math.exp(-step.span_m / MEMORY_M)
    free = outcomes[0]
    free.share, free.detour = vehicle.off_road, 1.0
    free.speed_mps, free.speed_sigma_mps = abs(step.velocity_mps), math.sqrt(step.velocity_variance)
    for index in range(count):
        candidate, outcome = best[index], outcomes[index + 1]
        kept[index] = parents[candidate.parent]
        hypothesis, arc = kept[index], arcs[candidate.arc]
        last_m = point_on(arcs[hypothesis.arc], hypothesis.last_along_m, step)
        correct(hypothesis, candidate, arc, step)
        hypothesis.weight = (hypothesis.weight / total) ** remembered
        outcome.share, outcome.arc = candidate.share / total, candidate.arc
        place_m = point_on(arc, hypothesis.mean[ALONG], step)
        outcome.east_m, outcome.north_m = place_m.real, place_m.imag
        outcome.speed_mps = abs(hypothesis.mean[SPEED])
        outcome.speed_sigma_mps = math.sqrt(hypothesis.covariance[SPEED, SPEED])
        way_m = hypothesis.mean[ALONG] + candidate.offset_m - hypothesis.last_along_m
        line_m2 = dot(place_m - last_m, place_m - last_m)
        outcome.detour = max(way_m / math.sqrt(line_m2 + 1.0), 1.0)
    _temper(outcomes, count, arcs)


@compiled
def _flattening(share: float) -> float:
    """The factor that raises a share to the power 3/4."""
    return 1 / math.sqrt(math.sqrt(share))


@compiled
def _temper(outcomes: Table, count: int, arcs: Table) -> None:
    """Flatten the odds between roads: on real drives the filter is surer than it is right."""
    total = outcomes[0].probability = outcomes[0].share * _flattening(outcomes[0].share)
    for index in range(1, count + 1):
        road, road_share = arcs[outcomes[index].arc].road, 0.0
        for other in range(1, count + 1):
            if arcs[outcomes[other].arc].road == road:
                road_share += outcomes[other].share
        outcomes[index].probability = outcomes[index].share * _flattening(road_share)
        total += outcomes[index].probability
    for index in range(count + 1):
        outcomes[index].probability /= total
