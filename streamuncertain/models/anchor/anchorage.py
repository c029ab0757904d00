"""One anchoring: where the anchor lies, and the odds that it has moved."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from streamuncertain.models.anchor.drop import Drop
from streamuncertain.models.anchor.samples import SAMPLE_S, Sample, mean_place_m, packed, unpacked
from streamuncertain.models.anchor.scatter import LAG_S, Scatter, roughness_m
from streamuncertain.models.anchor.swing import Swing
from streamuncertain.models.anchor.tackle import Tackle

LEG_S = 30.0
QUARANTINE_S = 120.0  # A leg teaches only once it is plain that no drag began on it.
SAMPLES_KEPT = round((QUARANTINE_S + 3 * LEG_S) / SAMPLE_S)
SETTLING_S = 240.0  # After letting go she falls back along the cable, and is not yet sheering.
FALLEN_BACK = 0.3  # The share of the cable at which the direction of her fall is plain.
FALL_CONCENTRATION = 12.0  # Of her heading at the mark, about the reverse of that direction.
COMPASS_CONCENTRATION = 30.0
MARK_PER_STATED = 0.8  # The scale of the mark's error, as in `scatter`.
MARK_PER_USUAL = 1.2
MARK_FLOOR_M = 0.7

REACQUIRING = 4  # The samples after an outage that cannot raise the alarm.
MOST_EXCUSED = 2 * REACQUIRING  # In a row.
BARELY_SCALES = 10.0  # Farther beyond reach than this, a lasting alarm is no mistake.

DRAWS = 40  # Of the belief, for the test.
ERROR_DF = 30.0
DRAGS_PER_S = 1e-4
EVEN_TAIL = 0.055  # A place this likely under holding is evidence of neither.
EVIDENCE_PER_LOG = 8.0
MOST_EVIDENCE = 6.0  # So that no one sample raises the alarm.
MOST_RELIEF = 1.0  # So that a dragging boat that sheers back does not end it.
MOST_LOG_ODDS = 10.0


class Estimate(NamedTuple):
    """The anchor's mean place, and the radii about it that hold 50% and 95% of the belief."""

    place_m: complex
    r50_m: float
    r95_m: float


class Anchorage:
    """Follows a boat from one drop of her anchor, which is about the origin of the samples.

    `heading` is the compass at the mark, if there was one.
    """

    def __init__(self, tackle: Tackle, drop: Drop, start_s: float, heading: complex = 0j) -> None:
        self.tackle, self.drop, self.start_s = tackle, drop, start_s
        self.log_odds = -MOST_LOG_ODDS
        self.scale_m = math.nan
        self._heading = heading * COMPASS_CONCENTRATION
        self._swing, self._scatter = Swing.unseen(), Scatter()
        self._recent: list[Sample] = []
        self._learnt_s = start_s
        self._mark_scale_m = self._present_mark_scale_m()
        self._revise()

    @property
    def probability(self) -> float:
        """That the anchor has moved."""
        return 1 / (1 + math.exp(-self.log_odds))

    def follow(self, sample: Sample) -> None:
        step_s = min(sample.time_s - self._recent[-1].time_s, LEG_S) if self._recent else LEG_S
        self._sound(sample.depth_m)
        self._learn_scatter(sample, step_s)
        self.scale_m = self._scatter.scale_m(sample.r50_m, sample.doppler_mps >= 0)
        self._recent = [*self._recent[-SAMPLES_KEPT:], sample._replace(scale_m=self.scale_m)]
        self._test(sample, step_s)
        self._learn_swing(sample.time_s)

    def veer(self, cable_m: float) -> None:
        """Let out cable, or take it in. What the swing has shown of the anchor's place stands."""
        gained_m = cable_m - self.tackle.cable_m
        self.tackle = replace(self.tackle, cable_m=cable_m)
        self._swing.farthest_m = self._swing.farthest_m + gained_m
        self._recent, self.log_odds = [], -MOST_LOG_ODDS

    def _sound(self, depth_m: float) -> None:
        """Keep the least depth: the tide may fall, and the anchor may lie in shallower water."""
        if depth_m > 0 and not depth_m >= self.tackle.depth_m:
            self.tackle = replace(self.tackle, depth_m=depth_m)

    def _learn_scatter(self, sample: Sample, step_s: float) -> None:
        if self._recent and step_s < LAG_S:
            moved_m = abs(sample.place_m - self._recent[-1].place_m)
            self._scatter.check(step_s, moved_m, sample.doppler_mps)
        three = [sample]
        for earlier in reversed(self._recent):
            if three[0].time_s - earlier.time_s >= LAG_S - 0.5:
                three.insert(0, earlier)
            if len(three) == 3:
                distances_m = tuple(abs(each.place_m - self._likeliest_m) for each in three)
                rough_m = roughness_m(tuple(each.time_s for each in three), distances_m)
                self._scatter.learn(step_s, rough_m)
                return

    def _test(self, sample: Sample, step_s: float) -> None:
        """Shiryaev's test for a change, on how well error explains her being beyond reach."""
        beyond_m = self.tackle.reach_needed_m(sample, self._draws_m) - self.tackle.reach_m
        squared = (np.maximum(beyond_m, 0) / self.scale_m) ** 2
        tail = float(((1 + squared / ERROR_DF) ** (-ERROR_DF / 2)).sum()) / DRAWS
        evidence = min(EVIDENCE_PER_LOG * math.log(EVEN_TAIL / max(tail, 1e-30)), MOST_EVIDENCE)
        if self.log_odds > 0:
            evidence = max(evidence, -MOST_RELIEF)
        if self._is_reacquiring() or self._scatter.explains(float(beyond_m.min())):
            evidence = min(evidence, 0.0)
        odds = math.exp(self.log_odds) + DRAGS_PER_S * step_s
        self.log_odds = min(math.log(odds) + evidence, MOST_LOG_ODDS)

    def _is_reacquiring(self) -> bool:
        """The first fixes after an outage are often far out.

        A receiver that keeps dropping out gives no others, so it is not excused for long.
        """
        counts = range(len(self._recent), len(self._recent) - MOST_EXCUSED - 1, -1)
        excused = (_follows_outage(self._recent[: max(count, 0)]) for count in counts)
        return next(excused) and not all(excused)

    def _learn_swing(self, now_s: float) -> None:
        until_s = now_s - min(QUARANTINE_S, (now_s - self.start_s) / 3)
        if self.log_odds > 0 and not self._may_be_mistaken():  # Or the anchor would follow her.
            self._learnt_s = now_s
        if until_s < self._learnt_s + LEG_S:
            return
        before = [each for each in self._recent if each.time_s <= until_s]
        leg = [each for each in before if each.time_s >= self._learnt_s]
        if not leg or leg[-1].time_s == self._learnt_s:
            return
        minute = [each for each in before if each.time_s >= leg[-1].time_s - 2 * LEG_S]
        around = [each for each in self._recent if 0 <= each.time_s - minute[0].time_s <= 3 * LEG_S]
        anchors_m, _ = self.drop.candidates
        self._swing.bound(anchors_m, self.tackle, minute, max(each.scale_m for each in around))
        if len(leg) > 1 and (leg[-1].time_s > self.start_s + SETTLING_S or not self.drop.r50_m):
            scale_m = sum(each.scale_m for each in leg) / len(leg)
            self._swing.sheer(anchors_m, self.tackle, leg[0], leg[-1], scale_m)
        fall_m = mean_place_m(minute)
        if not self._heading and abs(fall_m) > FALLEN_BACK * self.tackle.cable_m:
            self._heading = -fall_m / abs(fall_m) * FALL_CONCENTRATION
        self._learnt_s, self._mark_scale_m = leg[-1].time_s, self._present_mark_scale_m()
        self._revise()

    def _may_be_mistaken(self) -> bool:
        """She has gone no farther for minutes, and is barely too far: the belief may be wrong."""
        then, now = (
            abs(mean_place_m(minute) - self._likeliest_m)
            for minute in (self._recent[: SAMPLES_KEPT // 3], self._recent[-SAMPLES_KEPT // 3 :])
        )
        most_m = min(then + 1, self.tackle.reach_m + BARELY_SCALES * self.scale_m)
        return len(self._recent) > SAMPLES_KEPT and now < most_m

    def _present_mark_scale_m(self) -> float:
        """Of the mark's error, as the receiver has since shown it. In steps, to reuse a prior."""
        stated_m, usual_m = self.drop.r50_m or 0.0, math.sqrt(self._scatter.usual_m2)
        scale_m = math.hypot(MARK_FLOOR_M, MARK_PER_STATED * stated_m, MARK_PER_USUAL * usual_m)
        return math.exp(round(math.log(scale_m), 1))

    def _revise(self) -> None:
        """Weigh the candidates afresh."""
        anchors_m, areas_m2 = self.drop.candidates
        log_prior = self.drop.log_prior(self._mark_scale_m, self._heading)
        log_weights = log_prior + self._swing.log_likelihood(self.tackle.reach_m)
        weights = np.exp(log_weights - log_weights.max())
        weights /= weights.sum()
        self._likeliest_m = complex(anchors_m[np.argmax(weights / areas_m2)])
        self._draws_m = anchors_m[weights.cumsum().searchsorted((np.arange(DRAWS) + 0.5) / DRAWS)]
        mean_m = complex(weights @ anchors_m)
        misses_m = np.sqrt(abs(anchors_m - mean_m) ** 2 + areas_m2 / np.pi)
        order = np.argsort(misses_m)
        r50_m, r95_m = misses_m[order[weights[order].cumsum().searchsorted([0.5, 0.95])]].tolist()
        self.anchor = Estimate(mean_m, r50_m, r95_m)

    def saved(self) -> dict[str, Any]:
        return {
            "tackle": asdict(self.tackle),
            "drop": asdict(self.drop),
            "swing": dict(vars(self._swing)),
            "scatter": asdict(self._scatter),
            "recent": packed(self._recent),
            "heading": [self._heading.real, self._heading.imag],
            "start_s": self.start_s,
            "learnt_s": self._learnt_s,
            "mark_scale_m": self._mark_scale_m,
            "log_odds": self.log_odds,
        }

    @classmethod
    def restored(cls, saved: Mapping[str, Any]) -> "Anchorage":
        self = cls(Tackle(**saved["tackle"]), Drop(**saved["drop"]), saved["start_s"])
        swing: Any = {k: np.array(x) if np.ndim(x) else x for k, x in saved["swing"].items()}
        self._swing, self._scatter = Swing(**swing), Scatter(**saved["scatter"])
        self._recent, self._heading = unpacked(saved["recent"]), complex(*saved["heading"])
        self._learnt_s, self._mark_scale_m = saved["learnt_s"], saved["mark_scale_m"]
        self.log_odds = saved["log_odds"]
        self._revise()
        return self


def _follows_outage(samples: Sequence[Sample]) -> bool:
    steps_s = [b.time_s - a.time_s for a, b in pairwise(samples[-REACQUIRING - 2 :])]
    return any(after > 3 * before for before, after in pairwise(steps_s))
