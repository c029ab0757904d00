"""What the boat's swing says of each place where the anchor might be: the likelihood."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamuncertain.core.arrays import Floats
from streamuncertain.models.anchor.drop import CANDIDATES, Places
from streamuncertain.models.anchor.samples import Sample
from streamuncertain.models.anchor.tackle import Tackle

CABLE_DOUBT = 0.014  # The share of the cable by which its reach is uncertain.
BOUND_PER_SCALE = 1.2
SLACK = 0.33  # The share of her reach by which a boat's farthest usually falls short of it.
FRESH_BREEZE_MPS = 8.0  # This straightens a cable, and halves the slack.
LIGHT_AIR_MPS = 2.5  # In less, she points anywhere.
SURGE = 0.018  # The share of her reach that she moves along the cable in a leg.
SURGE_PER_SCALE = 0.6
LEG_WEIGHT = 0.65
MOST_LEGS = 150.0  # However long the night, it counts for no more: a boat repeats her habits.
POINTING = 8.0  # The von Mises concentration of her mean heading about the anchor's bearing.
ASKEW = 0.15  # Beside that: wind against tide can hold her at any angle for hours.


@dataclass
class Swing:
    """Tallies for each candidate anchor, over the legs learnt so far. Arrays are never changed."""

    farthest_m: Floats
    overshoot: Floats
    """The farthest that she has been beyond reach, in scales of the error at the time."""
    surging: Floats
    """The sum of her squared moves along the cable, in scales, each with a ceiling."""
    pointing: Floats
    """The sum of the cosines between her heading and the candidate's bearing."""
    legs: int = 0
    headed_legs: int = 0
    has_blown: bool = False

    @classmethod
    def unseen(cls) -> "Swing":
        return cls(*np.zeros((4, CANDIDATES)))

    def bound(
        self, anchors_m: Places, tackle: Tackle, leg: Sequence[Sample], scale_m: float
    ) -> None:
        """The cable reached to where she was on this leg."""
        needed_m = sum(tackle.reach_needed_m(sample, anchors_m) for sample in leg) / len(leg)
        doubt_m = math.hypot(BOUND_PER_SCALE * scale_m, CABLE_DOUBT * tackle.cable_m)
        self.farthest_m = np.maximum(self.farthest_m, needed_m)
        self.overshoot = np.maximum(self.overshoot, (needed_m - tackle.reach_m) / doubt_m)

    def sheer(
        self, anchors_m: Places, tackle: Tackle, start: Sample, end: Sample, scale_m: float
    ) -> None:
        """Lying to her anchor, she moved across the cable more than along it, and faced it."""
        moved_m = tackle.reach_needed_m(end, anchors_m) - tackle.reach_needed_m(start, anchors_m)
        halved = (moved_m / math.hypot(SURGE_PER_SCALE * scale_m, SURGE * tackle.reach_m)) ** 2 / 2
        self.surging = self.surging + halved / (1 + halved / 3)
        self.legs += 1
        self.has_blown |= end.wind_mps >= FRESH_BREEZE_MPS
        if end.heading and not end.wind_mps < LIGHT_AIR_MPS:
            ahead = (anchors_m - end.place_m) * end.heading.conjugate()
            self.pointing = self.pointing + np.cos(np.angle(ahead))
            self.headed_legs += 1

    def log_likelihood(self, reach_m: float) -> Floats:
        total: Floats = -3 * np.log1p(self.overshoot**2 / 4)
        if self.legs:
            slack_m = SLACK * reach_m / (2 if self.has_blown else 1)
            total -= 2 * np.log1p((np.maximum(reach_m - self.farthest_m, 0) / slack_m) ** 2 / 3)
            total -= LEG_WEIGHT * self.surging / (1 + self.legs / MOST_LEGS)
        if self.headed_legs:
            askew = (self.pointing.max() - self.pointing) / (self.headed_legs + 4)
            total += np.log(np.exp(-POINTING * askew) + ASKEW)
        return total
