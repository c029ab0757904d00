"""Holds a fix that no movement explains in doubt, until later ones bear it out.

The filter follows the jump, and the way back is kept beside it with the odds that the jump was
false. The position is then a mixture of the two places, and a jump back ends the doubt at once.
"""

import math
from typing import Any

import numpy as np

from streamuncertain.core.arrays import Floats
from streamuncertain.core.compiled import compiled
from streamuncertain.models.gps.features import length
from streamuncertain.models.gps.fix import DENSE_S, SLOW_MPS, UNDER_WAY_MPS, Fix
from streamuncertain.models.round_error import RoundError

JUMPS = np.dtype(
    [
        ("back_m", complex),  # To where the receiver is, if the jumps in doubt were false.
        ("odds", float),  # That they were.
        ("jumping_s", float),  # How long every fix has been a jump.
        ("step_s", float),  # The one before.
        ("top_mps", float),  # The fading peak of the speed.
        ("is_slip", float),  # 1 if the jump in doubt came between dense fixes under way.
        ("slipped_m", float),  # The fading peak of such jumps that lasted,
        ("slipping_m", float),  # and of those that came after another.
    ],
    align=True,
)

EXPLAINED, JUMPED, SET_OFF = range(3)
"""What `screen` makes of a fix. It has set off if it has gone further than a jump would."""

JUMP_SIGMAS = 5.0
HARDEST_MPS2 = 3.0
UNSEEN_HASTE = 2.0  # How much faster than lately a vehicle may have gone between fixes.
TOP_S = 120.0
MISTIMED_S = 1.2  # A fix that is stamped this much wrong is no speed, but its place is sound.
SLIDE_S = 2.5  # A receiver that smooths its fixes spreads one jump over several.
EVEN_S = 90.0  # A jump over a step of about this length is as likely real as false.
SHORT_S = 30.0  # Over much shorter steps the odds grow no further.
FAST_MPS = 60.0  # A jump that needs more speed than this is all the less likely.
# After an outage, or under way among buildings, a jump of up to this is more often to the truth.
REACQUIRING_M, REACQUIRING_ODDS = 500.0, 0.5
JOURNEY_M, JOURNEY_SHARE = 1000.0, 0.15  # A sound fix seldom errs by so much.
WOKEN_STEPS = 2.5  # A tracker that was silent for this many of its steps has been asleep.
SCHEDULE_SLACK = 0.1  # A step within this share of the one before is on schedule.
PATIENCE_S = 400.0  # A parked tracker's next fix is worth waiting for if it is due this soon.
MOST_ODDS, LEAST_ODDS = 600.0, 0.005
BELIEVED_ODDS, IMPOSSIBLE_ODDS = 0.1, 10.0
SLIP_S = 300.0
CONFIRMING_S = 2.0  # The odds fall by e for each such time that the fixes stay,
ONE_FIX_S = 10.0  # but one fix speaks for no longer than this,
FAULTY_FIX_S = 7.0  # or than this while it stays in an impossible place.


@compiled
def screen(
    jumps: Any, fix: Fix, step_s: float, miss_m: complex, noise_m: float, speed_mps: float
) -> int:
    """Judge a fix that is `miss_m` from its prediction, where error explains about `noise_m`."""
    faded_mps = jumps.top_mps * (1 - min(step_s, 5.0) / TOP_S)
    jumps.top_mps = max(speed_mps if speed_mps > SLOW_MPS / 2 else 0.0, faded_mps)
    if jumps.odds > 0:
        longest_s = FAULTY_FIX_S if jumps.odds > IMPOSSIBLE_ODDS else ONE_FIX_S
        jumps.odds *= math.exp(-min(step_s, longest_s) / CONFIRMING_S)
    _note_slips(jumps, step_s)
    is_back = jumps.odds > 0 and length(jumps.back_m - miss_m) < length(jumps.back_m) / 4
    if jumps.odds < LEAST_ODDS and not is_back:
        jumps.odds, jumps.back_m = 0.0, 0j

    last_step_s, jumps.step_s = jumps.step_s, step_s
    limit_m = JUMP_SIGMAS * noise_m
    manoeuvre_m = min(HARDEST_MPS2 * step_s, UNSEEN_HASTE * jumps.top_mps) * step_s
    if length(miss_m) <= limit_m + manoeuvre_m:
        jumps.jumping_s = 0.0
        return EXPLAINED

    was_m, jumps.back_m = length(jumps.back_m), jumps.back_m - miss_m
    odds = _odds_against(fix, length(miss_m), step_s, last_step_s)
    if length(jumps.back_m) < max(limit_m, was_m / 4):
        jumps.odds = jumps.jumping_s = 0.0
    elif odds < BELIEVED_ODDS or (jumps.jumping_s > SLIDE_S and length(jumps.back_m) > was_m):
        jumps.odds, jumps.back_m = 0.0, 0j
        return SET_OFF
    elif length(jumps.back_m) < limit_m + MISTIMED_S * speed_mps:
        jumps.jumping_s += step_s
    else:
        jumps.odds = min(max(jumps.odds, odds), MOST_ODDS)
        jumps.is_slip = step_s < DENSE_S and jumps.top_mps > UNDER_WAY_MPS
        jumps.jumping_s += step_s
    return JUMPED


@compiled
def _note_slips(jumps: Any, step_s: float) -> None:
    """Among buildings, fixes slide away unseen and then jump back. Twice makes it a habit."""
    fading, jump_m = SLIP_S / (SLIP_S + step_s), length(jumps.back_m)
    jumps.slipped_m, jumps.slipping_m = jumps.slipped_m * fading, jumps.slipping_m * fading
    if jumps.is_slip and 0 < jumps.odds < 1 and jump_m < REACQUIRING_M:
        jumps.slipping_m = max(jumps.slipping_m, min(jump_m, 2 * jumps.slipped_m))
        jumps.slipped_m, jumps.is_slip = max(jumps.slipped_m, jump_m), False


@compiled
def _odds_against(fix: Fix, jump_m: float, step_s: float, last_step_s: float) -> float:
    """That a jump is false, before any later fix has been seen."""
    # A phone or a woken tracker may send no second fix, so a journey is believed more readily.
    is_vouched_for = fix.accuracy_m > 0
    has_woken, share = step_s > WOKEN_STEPS * last_step_s, 1.0
    if has_woken or is_vouched_for:
        share = max(1 / (1 + (jump_m / JOURNEY_M) ** 2), JOURNEY_SHARE)
    is_on_schedule = abs(step_s - last_step_s) <= SCHEDULE_SLACK * last_step_s
    if is_vouched_for and not is_on_schedule and step_s >= SHORT_S:
        share = 0.0  # It speaks when it has moved, so only an impossible speed counts against it.
    haste = jump_m / (FAST_MPS * max(step_s, 1.0))
    odds = EVEN_S**2 / (SHORT_S**2 + step_s**2) * (share + haste**4)

    is_parked = share == 1 and fix.speed_mps < SLOW_MPS and step_s < PATIENCE_S
    is_reacquiring = 0 < last_step_s < DENSE_S and not (is_vouched_for and step_s > EVEN_S)
    if jump_m < REACQUIRING_M and (is_parked or is_reacquiring):
        return max(odds, REACQUIRING_ODDS)
    return odds


@compiled
def describe(jumps: Any, estimate: Any) -> complex:
    """Fill in the doubt. Gives the way from the filter's place to the likelier end of the jump."""
    odds = jumps.odds
    if jumps.top_mps > UNDER_WAY_MPS and length(jumps.back_m) < REACQUIRING_M:
        odds = min(odds, REACQUIRING_ODDS)
    estimate.doubt = min(odds, 1.0) / (1 + odds)
    estimate.other_end_m = -jumps.back_m if odds > 1 else jumps.back_m * (odds > 0)
    return complex(jumps.back_m if odds > 1 else 0j)


def mixture_radii_m(estimates: Any) -> tuple[Floats, Floats]:
    """r50 and r95 about the likelier end of each jump, of both ends together."""
    doubt, r50_m, r95_m = estimates["doubt"], estimates["r50_m"], estimates["r95_m"]
    if not (doubt > 0).any():
        return r50_m, r95_m
    near, apart_m = RoundError.with_radii(r50_m, r95_m), np.abs(estimates["other_end_m"])

    def radius_m(probability: float, own_m: Floats) -> Floats:
        """Either the likelier end holds enough alone, or the radius must reach the other."""
        alone_m = near.radius_m(np.minimum(probability / (1 - doubt), 1 - 1e-12))
        return np.where(doubt > 0, np.minimum(alone_m, np.hypot(own_m, apart_m)), own_m)

    return radius_m(0.5, r50_m), radius_m(0.95, r95_m)
