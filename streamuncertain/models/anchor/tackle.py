"""The ground tackle, and how far it lets the boat go."""

import math
from dataclasses import dataclass
from typing import Any

from streamuncertain.models.anchor.samples import Sample

SHORTEST_CABLE_M, LONGEST_CABLE_M = 2.0, 1000.0
LONG_SCOPE = 7.0
"""Cable for each metre of depth, where the depth is unknown. Most boats let out less."""
SHORTEST_SCOPE = 2.0
"""No anchor holds on less, so a greater depth is that of somewhere else."""


@dataclass(frozen=True)
class Tackle:
    """The cable that is out, where the antenna is, and the least depth known, or NaN."""

    cable_m: float
    bow_to_gps_m: float
    depth_m: float = math.nan

    @property
    def reach_m(self) -> float:
        """The farthest that the antenna can be from the anchor, with the cable bar taut."""
        depth_m = self.cable_m / LONG_SCOPE if math.isnan(self.depth_m) else self.depth_m
        depth_m = min(max(depth_m, 0.0), self.cable_m / SHORTEST_SCOPE)
        return math.sqrt(self.cable_m**2 - depth_m**2) + self.bow_to_gps_m

    def reach_needed_m(self, sample: Sample, anchors_m: Any) -> Any:
        """The reach that the boat needs to lie there, for an anchor or an array of them.

        With no compass she has the benefit of the doubt, and is taken to point at the anchor.
        """
        bow_m = sample.place_m + self.bow_to_gps_m * sample.heading
        return abs(bow_m - anchors_m) + (self.bow_to_gps_m if sample.heading else 0.0)
