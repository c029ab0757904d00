"""The `roads` prior: vehicles are mostly on the roads of a map."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np
from pydantic import Field

from streamuncertain import units
from streamuncertain.core.arrays import Floats
from streamuncertain.core.density import Density
from streamuncertain.models.position import Position
from streamuncertain.models.roads.cache import load_map
from streamuncertain.models.roads.network import RoadLine, RoadMap
from streamuncertain.models.roads.tracker import MAP_MARGIN_M, Tracker
from streamuncertain.pipeline.batch import Batch
from streamuncertain.pipeline.priors.prior import Prior, Refiner
from streamuncertain.pipeline.values import Category, Kinds, Label, Number, Place, Value
from streamuncertain.settings import ExistingFile, SettingError

log = logging.getLogger("streamuncertain")


class Roads(Prior):
    """For road vehicles: draws `position` towards a map's roads; adds `road` and `speed_limit`."""

    map: ExistingFile = Field(
        description="The roads: GeoJSON, or OpenStreetMap XML or PBF, plain or gzipped."
    )

    @cached_property
    def road_map(self) -> RoadMap:
        return load_map(self.map)

    def variables(self, given: Kinds) -> Kinds:
        if not isinstance(given.get("position"), Place) or "speed" not in given:
            raise SettingError("needs an input with a position and speed.", "Use a GPS source.")
        limit = Number(units.si_unit(units.SPEED), absent="the road has no known speed limit")
        if np.isinf(self.road_map.network.arcs["limit_mps"]).all():
            limit = replace(limit, always_absent=f"no road in {self.map.name} has a `maxspeed`")
        return {"road": Label(tuple(self.road_map.ids)), "speed_limit": limit}

    def lines_near(self, lat: Floats, lon: Floats, margin_m: float = 200.0) -> list[RoadLine]:
        """The roads around a track, for drawing under it."""
        return self.road_map.lines_near(lat, lon, margin_m)

    def start(self, name: str, beliefs: Mapping[str, Density]) -> Refiner:
        road_map = self.road_map
        tracker = Tracker(road_map, beliefs.get("speed"))
        told: set[str] = set()

        def refine(batch: Batch) -> Mapping[str, Value]:
            records = batch.records
            position = cast(Position, batch.values["position"])
            key = records.key(f"{name}.road")
            is_standing = batch.is_standing("position")
            found = tracker.follow(records.device, records.step_s, position, key, is_standing)
            off_map = {records.devices[each] for each in np.unique(records.device[found.off_map])}
            for device in sorted(off_map - told):
                told.add(device)
                log.warning(
                    "%s: %s is off the map: %s has no road within %.0f m of it. "
                    "Its road and speed limit are unknown while that lasts.",
                    *(name, device, self.map.name, MAP_MARGIN_M),
                )
            exact = (found.likeliest_road, found.road_probability)
            return {
                "position": found.position,
                "speed": found.speed,
                "road": Category(found.road, road_map.ids, road_map.names, *exact),
                "speed_limit": found.speed_limit,
            }

        return refine
