"""From the GPS model's positions to dependent uncertain values on a road map."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from streamuncertain.core import Key, PerRow, Uncertain, apply, categorical
from streamuncertain.core.arrays import Bools, Floats, Ints
from streamuncertain.core.density import Density
from streamuncertain.models.position import Position, Velocity
from streamuncertain.models.roads.matcher import Matcher
from streamuncertain.models.roads.network import METRES_PER_DEGREE, RoadMap, Table, wrapped
from streamuncertain.models.roads.snapping import ESTIMATE, R50_PER_SIGMA, moved, snap
from streamuncertain.models.roads.state import FIX

MAP_MARGIN_M = 500.0
"""With no road this near, a vehicle is off the map and not just off the road."""
MOST_DETOUR = 3.0
# The middles of five equally likely slices of a standard normal.
_SLICES = np.array([-1.2816, -0.5244, 0.0, 0.5244, 1.2816])


@dataclass(frozen=True)
class OnRoads:
    """Each draw of these four values is made under one hypothesis, so they agree."""

    position: Position
    speed: Uncertain
    road: Uncertain
    """Indexes the map's ids: -1 off the road, and NaN off the map or without a fix."""
    speed_limit: Uncertain
    """inf where none is known, and NaN where `road` is."""
    likeliest_road: Floats
    road_probability: Floats
    off_map: Bools


class Tracker:
    """Follows vehicles over a map. `speed_belief` is over speed in m/s."""

    def __init__(self, road_map: RoadMap, speed_belief: Density | None = None) -> None:
        self._map, self._belief = road_map, speed_belief
        self._matcher = Matcher(road_map.network)

    def follow(
        self,
        device: Ints,
        step_s: Floats,
        position: Position,
        key: Key | None = None,
        is_standing: Bools | None = None,
    ) -> OnRoads:
        """`is_standing` marks the rows that only repeat their device's last fix."""
        velocity = position.velocity or Velocity.unknown(len(device))
        fixes, arcs = _fixes(device, step_s, position, velocity), self._map.network.arcs
        fixes["is_standing"] = False if is_standing is None else is_standing
        outcomes = self._matcher.match(fixes)
        if self._belief:
            _weigh_in(self._belief.log, outcomes)
        m_per_lon = METRES_PER_DEGREE * np.cos(np.radians(fixes["lat"]))
        estimates = np.zeros(len(fixes), ESTIMATE)
        for radius in ("r50_m", "r95_m", "reach_m"):
            estimates[radius] = getattr(position, radius)
        moves = snap(outcomes, arcs, estimates)

        missing = np.isnan(fixes["lat"])
        is_alone = outcomes["arc"][:, 1] < 0
        off_map = is_alone & ~missing
        if off_map.any():
            lat, lon = fixes["lat"][off_map], fixes["lon"][off_map]
            off_map[off_map] = ~self._map.covers(lat, lon, MAP_MARGIN_M)
        unknown = missing | off_map
        on_arcs = PerRow(outcomes["arc"])
        no_road, no_limit = (np.where(unknown, np.nan, none) for none in (-1.0, np.inf))

        chosen = categorical(outcomes["probability"], key=key)
        offsets = (chosen, position.east_m, position.north_m, PerRow(moves))
        snapped = {
            "lat": fixes["lat"] + estimates["north_m"] / METRES_PER_DEGREE,
            "lon": wrapped(fixes["lon"] + estimates["east_m"] / m_per_lon),
            **{radius: estimates[radius] for radius in ("r50_m", "r95_m", "reach_m")},
        }
        speed = self._speed(velocity.speed, fixes, outcomes, chosen)
        return OnRoads(
            replace(
                position.with_speed(speed),
                east_m=apply(partial(moved, 0), *offsets, name="snap east"),
                north_m=apply(partial(moved, 1), *offsets, name="snap north"),
                **{
                    name: np.where(is_alone, getattr(position, name), column)
                    for name, column in snapped.items()
                },
            ),
            speed,
            apply(partial(_of_arc, arcs["road"]), chosen, on_arcs, no_road, name="road"),
            apply(partial(_of_arc, arcs["limit_mps"]), chosen, on_arcs, no_limit, name="limit"),
            np.where(unknown, np.nan, estimates["road"]),
            np.where(unknown, np.nan, estimates["probability"]),
            off_map,
        )

    def _speed(self, given: Uncertain, fixes: Table, outcomes: Table, by: Uncertain) -> Uncertain:
        """Speed from sparse fixes follows the straight line, so each road adds its own detour."""
        sparse = np.clip((fixes["step_s"] - 2) / 8, 0, 1) * (1 - fixes["is_measured"])
        detours, likeliest = outcomes["detour"], outcomes["probability"].argmax(axis=1)
        usual = _stretch(likeliest[:, None], detours, sparse[:, None])[:, 0]
        speed: Uncertain = given * usual
        if self._belief:
            speed = speed.with_prior(self._belief)
        speed *= apply(_stretch, by, PerRow(detours), sparse, name="detour") / usual
        return speed


def _fixes(device: Ints, step_s: Floats, position: Position, velocity: Velocity) -> Table:
    fixes = np.zeros(len(device), FIX)
    fixes["device"], fixes["step_s"] = device, step_s
    fixes["lat"], fixes["lon"] = position.lat, position.lon
    fixes["velocity_mps"] = velocity.mean_east_mps + 1j * velocity.mean_north_mps
    fixes["sigma_mps"], fixes["is_measured"] = velocity.sigma_mps, velocity.is_measured
    fixes["sigma_m"] = np.maximum(position.r50_m / R50_PER_SIGMA, 0.01)
    fixes["lat"][~np.isfinite(position.lat + fixes["lon"] + fixes["sigma_m"])] = np.nan
    return fixes


def _weigh_in(belief: Callable[[Floats], Floats], outcomes: Table) -> None:
    """Reweigh each outcome by how believable its speed is. No belief rules one out altogether."""
    probability = outcomes["probability"]
    live = probability > 0
    speed_mps, sigma_mps = outcomes["speed_mps"][live], outcomes["speed_sigma_mps"][live]
    log_fit = np.full(probability.shape, -np.inf)
    with np.errstate(divide="ignore"):
        logs = np.fmax(belief(np.abs(speed_mps + sigma_mps * _SLICES[:, None])), -1e300)
    peak = logs.max(axis=0)
    log_fit[live] = peak + np.log(np.exp(logs - peak).sum(axis=0))
    probability *= np.exp(np.maximum(log_fit - log_fit.max(axis=1, keepdims=True), -5))
    probability /= probability.sum(axis=1, keepdims=True)


def _of_arc(column: Floats, chosen: Floats, arcs: Ints, off_road: Floats) -> Floats:
    arc = np.take_along_axis(arcs, chosen.astype(np.intp), axis=1)
    return np.where(arc < 0, off_road, column[arc])


def _stretch(chosen: Floats, detours: Floats, sparse: Floats) -> Floats:
    detour = np.take_along_axis(detours, chosen.astype(np.intp), axis=1)
    return np.asarray(1 + sparse * (detour.clip(1, MOST_DETOUR) - 1))
