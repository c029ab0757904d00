"""One boat's anchor watch, through its whole cycle: finding, watching, weighed."""

import math
from collections.abc import Mapping
from dataclasses import astuple, replace
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from streamuncertain.models.anchor.anchorage import Anchorage
from streamuncertain.models.anchor.drop import Drop
from streamuncertain.models.anchor.plane import Plane, direction
from streamuncertain.models.anchor.samples import (
    SAMPLE_S,
    BoatFix,
    Sample,
    mean_place_m,
    packed,
    unpacked,
)
from streamuncertain.models.anchor.stay import LYING_S, UNDER_WAY_MPS, Stay
from streamuncertain.models.anchor.tackle import Tackle

ARRIVING_S = 150.0  # The start of a stay may be the end of her approach.
REMIND_AFTER_S = 1200.0
FURTHER_M = 15.0  # An acknowledged drag has gone on when she is this much farther off.
LEFT_BEHIND_REACHES = 3.0
NOWHERE = complex(math.nan, math.nan)
HOPELESS_R50_M = 50.0
TYPED_R50_M = 3.0  # Coordinates come from some other receiver's fix.
JUDGED_SHARE = 0.12  # Of a distance and a bearing taken by eye.


class Phase(StrEnum):
    FINDING = "finding"
    WATCHING = "watching"
    WEIGHED = "weighed"


class News(StrEnum):
    """What the crew should be told."""

    FOUND = "found"
    UNWATCHED = "unwatched"
    ADRIFT = "adrift"
    FURTHER = "further"


class Outlook(NamedTuple):
    """What the watch believes after a fix. All is NaN unless it is watching."""

    dragging: float = math.nan
    lat: float = math.nan
    lon: float = math.nan
    r50_m: float = math.nan
    r95_m: float = math.nan
    reach_m: float = math.nan

    @property
    def place_text(self) -> str:
        return f"{self.lat:.6f}, {self.lon:.6f} (±{self.r95_m:.0f} m)"


class AnchorWatch:
    """Takes fixes and the crew's orders. `rigged` is the tackle of each new anchoring."""

    def __init__(self, rigged: Tackle) -> None:
        self.rigged, self.cable_m = rigged, rigged.cable_m
        self.phase = Phase.FINDING
        self.anchorage: Anchorage | None = None
        self.outlook = Outlook()
        self._plane: Plane | None = None
        self._stay = Stay()
        self._unsampled: list[BoatFix] = []
        self._clock_s, self._sampled_s, self._drifted_s = 0.0, -math.inf, 0.0
        self._place_m, self._acknowledged_m = 0j, NOWHERE

    def follow(self, step_s: float, fix: BoatFix) -> News | None:
        """`step_s` is the time since the last record, which need not have held a fix."""
        self._clock_s += min(step_s, LYING_S / 2)  # One gap does not make a stay.
        if math.isnan(fix.lat + fix.r50_m):
            return None
        self._unsampled.append(fix)
        if self._clock_s - self._sampled_s < SAMPLE_S - 0.01:
            return None
        self._plane = self._plane or Plane.about(fix.lat, fix.lon)
        fixes = self._unsampled if step_s < SAMPLE_S else [fix]
        sample = Sample.of(fixes, self._clock_s, self._plane)
        self._unsampled, self._sampled_s = [], self._clock_s
        return self._watch(sample) if self.anchorage else self._wait(sample)

    def let_go(self, fix: BoatFix, cable_m: float | None = None) -> None:
        """The anchor is dropped from the bow, now."""
        drop = Drop(self.rigged.bow_to_gps_m, fix.r50_m)
        self._anchor(Plane.about(fix.lat, fix.lon), drop, cable_m, direction(fix.heading_deg))

    def set_at(self, lat: float, lon: float, cable_m: float | None = None) -> None:
        self._anchor(Plane.about(lat, lon), Drop(0.0, TYPED_R50_M), cable_m)

    def set_off(
        self, fix: BoatFix, bearing_deg: float, distance_m: float, cable_m: float | None = None
    ) -> None:
        """The anchor lies on this true bearing from the antenna."""
        lat_lon = Plane.about(fix.lat, fix.lon).lat_lon(distance_m * direction(bearing_deg))
        drop = Drop(0.0, math.hypot(fix.r50_m, JUDGED_SHARE * distance_m))
        self._anchor(Plane.about(*lat_lon), drop, cable_m)

    def veer(self, cable_m: float) -> None:
        self.cable_m = cable_m
        if self.anchorage:
            self.anchorage.veer(cable_m)
            self._look()

    def weigh(self) -> None:
        self._lift(Phase.WEIGHED)
        self.cable_m = self.rigged.cable_m

    def find(self) -> None:
        """Look for the anchor by the swing. The time that she has already lain still counts."""
        if self.phase == Phase.WEIGHED:
            self.phase = Phase.FINDING

    def acknowledge(self, is_snooze: bool = False) -> None:
        """The crew knows of the drag so far. Unless they chose a time, they hear if it goes on."""
        self._acknowledged_m = NOWHERE if is_snooze else self._place_m

    @property
    def is_left_behind(self) -> bool:
        """The alarm was acknowledged far from this anchor, so she may now lie to another."""
        if not (self.anchorage and self.outlook.dragging > 0.5):
            return False
        away_m = abs(self._acknowledged_m - self.anchorage.anchor.place_m)
        return away_m > LEFT_BEHIND_REACHES * self.outlook.reach_m

    @property
    def _tackle(self) -> Tackle:
        return replace(self.rigged, cable_m=self.cable_m)

    @property
    def _unmarked_drop(self) -> Drop:
        return Drop(1.1 * self._tackle.reach_m + 15)

    def _anchor(
        self, plane: Plane, drop: Drop, cable_m: float | None, heading: complex = 0j
    ) -> None:
        self._lift(Phase.WATCHING)
        self.cable_m = cable_m or self.rigged.cable_m
        self._plane, self.anchorage = plane, Anchorage(self._tackle, drop, self._clock_s, heading)
        self._look()

    def _lift(self, phase: Phase) -> None:
        self.phase, self.anchorage, self.outlook = phase, None, Outlook()
        self._plane, self._stay, self._unsampled, self._drifted_s = None, Stay(), [], 0.0
        self._place_m, self._acknowledged_m = 0j, NOWHERE

    def _wait(self, sample: Sample) -> News | None:
        lasted_s = self._stay.lasted_s
        if not self._stay.follow(sample, self._tackle.reach_m):
            return self._move_on(sample)
        if self.phase == Phase.FINDING and self._stay.lasted_s >= LYING_S:
            self._find_from_stay()
            return News.FOUND
        if self.phase == Phase.WEIGHED and lasted_s < REMIND_AFTER_S <= self._stay.lasted_s:
            return News.UNWATCHED
        return None

    def _move_on(self, sample: Sample) -> News | None:
        """Begin another stay.

        A boat that drags from the start ends each one, but slowly. She would never be watched, so
        her anchor is taken to be within reach of where the last one began.
        """
        lasted_s = self._stay.lasted_s
        is_adrift = self.phase == Phase.FINDING and abs(sample.place_m) < UNDER_WAY_MPS * lasted_s
        self._drifted_s = self._drifted_s + lasted_s if is_adrift else 0.0
        if self._drifted_s >= LYING_S:
            assert self._plane
            self._anchor(self._plane, self._unmarked_drop, self.cable_m)
            return News.ADRIFT
        self._plane, self._stay = None, Stay()
        return None

    def _find_from_stay(self) -> None:
        assert self._plane
        lying = [s for s in self._stay.samples if s.time_s >= self._clock_s - LYING_S + ARRIVING_S]
        middle_m = mean_place_m(lying)
        plane = Plane.about(*self._plane.lat_lon(middle_m))
        self._lift(Phase.WATCHING)
        drop = self._unmarked_drop
        self._plane, self.anchorage = plane, Anchorage(self._tackle, drop, lying[0].time_s)
        for sample in lying:
            self.anchorage.follow(sample._replace(place_m=sample.place_m - middle_m))
        self._look()

    def _watch(self, sample: Sample) -> News | None:
        assert self.anchorage
        self.anchorage.follow(sample)
        self._look()
        self._place_m, anchor_m = sample.place_m, self.anchorage.anchor.place_m
        further_m = abs(self._place_m - anchor_m) - abs(self._acknowledged_m - anchor_m)
        has_left = abs(self._place_m - self._acknowledged_m) > self.outlook.reach_m
        if self.outlook.dragging < 0.5:  # The acknowledgement stands, as the alert may too.
            if sample.r50_m > max(HOPELESS_R50_M, self.outlook.reach_m):
                self.outlook = self.outlook._replace(dragging=math.nan)
        elif has_left or further_m > max(FURTHER_M, 2 * sample.r50_m):
            self._acknowledged_m = NOWHERE
            return News.FURTHER
        return None

    def _look(self) -> None:
        assert self.anchorage and self._plane
        place_m, r50_m, r95_m = self.anchorage.anchor
        dragging, reach_m = self.anchorage.probability, self.anchorage.tackle.reach_m
        self.outlook = Outlook(dragging, *self._plane.lat_lon(place_m), r50_m, r95_m, reach_m)

    def saved(self) -> dict[str, Any]:
        return {
            "phase": self.phase.value,
            "anchorage": self.anchorage and self.anchorage.saved(),
            "plane": self._plane,
            "stay": [packed(self._stay.samples), self._stay.since_s],
            "clock_s": self._clock_s,
            "sampled_s": self._sampled_s,
            "drifted_s": self._drifted_s,
            "unsampled": list(self._unsampled),
            "cable_m": self.cable_m,
            "rigged": astuple(self.rigged),
            "places_m": np.array([self._place_m, self._acknowledged_m]).view(float),
        }

    def restore(self, saved: Mapping[str, Any]) -> None:
        """Tackle that has been rigged otherwise since then applies to the anchor that is down."""
        self.phase, self._clock_s = Phase(saved["phase"]), saved["clock_s"]
        self._plane = saved["plane"] and Plane(*saved["plane"])
        self._stay = Stay(unpacked(saved["stay"][0]), saved["stay"][1])
        self._sampled_s, self._drifted_s = saved["sampled_s"], saved["drifted_s"]
        self._unsampled = [BoatFix(*fix) for fix in saved["unsampled"]]
        self._place_m, self._acknowledged_m = np.array(saved["places_m"]).view(complex).tolist()
        if saved["rigged"][0] == self.rigged.cable_m:
            self.cable_m = saved["cable_m"]
        if saved["anchorage"]:
            self.anchorage = Anchorage.restored(saved["anchorage"])
            if not np.array_equal(saved["rigged"], astuple(self.rigged), equal_nan=True):
                self.anchorage.veer(self.cable_m)
                self.anchorage.tackle = self._tackle
            self._look()
