"""`given(value, condition)`, which is drawn by rejection and so must be affordable."""

import numpy as np

from streamuncertain.core import Uncertain, apply, where
from streamuncertain.core.arrays import Bools, Floats

MOST_TRIALS = 1000
"""For each draw. A record whose evidence is rarer than this makes the rule unknown."""

_PILOT_DRAWS = 4 * MOST_TRIALS
_PILOT_ROWS = 256


def trials_for(evidence: Uncertain) -> Floats:
    """Each row's trials for one draw, from a short pilot: inf where the evidence never held."""
    holds, rows = apply(np.equal, evidence, 1.0), evidence.rows or 0
    parts = (holds[top : top + _PILOT_ROWS] for top in range(0, rows, _PILOT_ROWS))
    share = np.concatenate([part.sample(_PILOT_DRAWS, seed=0).mean(axis=1) for part in parts])
    with np.errstate(divide="ignore"):
        trials: Floats = 1 / share
    return trials


def conditioned(value: Uncertain | float, evidence: Uncertain | float) -> Uncertain | float:
    if not isinstance(evidence, Uncertain):
        return value if evidence == 1 else np.nan
    too_rare = trials_for(evidence) > MOST_TRIALS
    return where(too_rare, np.nan, value).given(apply(holds_unless, evidence, too_rare))


def holds_unless(truth: Floats, excused: Floats) -> Bools:
    holds: Bools = np.logical_or(truth == 1, excused)
    return holds
