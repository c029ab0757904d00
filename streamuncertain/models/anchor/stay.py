"""Tells a boat that lies in one place from one that is under way."""

from dataclasses import dataclass, field

from streamuncertain.models.anchor.samples import Sample

LYING_S = 600.0
"""How long she must have kept to one place."""
UNDER_WAY_MPS = 0.5
"""Made good over two minutes, which is long enough for sheering and GPS error to cancel."""
MADE_GOOD_OVER_S = 120.0


@dataclass
class Stay:
    """The latest samples for which the boat has stayed within a swinging circle, and slowly."""

    samples: list[Sample] = field(default_factory=list)
    since_s: float = 0.0

    def follow(self, sample: Sample, reach_m: float) -> bool:
        """Whether the stay goes on. If not, the caller begins another."""
        if not self.samples:
            self.since_s = sample.time_s
        self.samples.append(sample)
        while len(self.samples) > 2 and sample.time_s - self.samples[1].time_s >= LYING_S:
            del self.samples[0]
        if abs(sample.place_m) > 2 * (reach_m + sample.r50_m):
            return False
        for earlier in reversed(self.samples):
            if (span_s := sample.time_s - earlier.time_s) >= MADE_GOOD_OVER_S:
                return abs(sample.place_m - earlier.place_m) < UNDER_WAY_MPS * span_s
        return True

    @property
    def lasted_s(self) -> float:
        return self.samples[-1].time_s - self.since_s if self.samples else 0.0
