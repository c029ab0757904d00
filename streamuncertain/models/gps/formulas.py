"""The fitted part of the model: how wide each error is, given the features of its fix.

The weights `w` are in weights.json. Each formula takes one record when compiled, and a whole
table when it is being fitted. Sizes are fitted as logarithms, which keeps them positive.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from streamuncertain.core.compiled import compiled

WEIGHTS_FILE = Path(__file__).with_name("weights.json")

GAUSSIAN_R50, GAUSSIAN_R95 = 1.1774, 2.4477
"""The radii of a round Gaussian error, in σ."""
SPEED_FLOOR_MPS = 0.06
"""Not fitted: a receiver at rest mostly says exactly zero, which shows nothing of its error."""


def as_record(weights: dict[str, float]) -> Any:
    return np.rec.array([tuple(weights.values())], [(name, float) for name in weights])


@cache
def shipped_weights() -> dict[str, float]:
    return dict(json.loads(WEIGHTS_FILE.read_text(encoding="utf-8")))


@compiled
def log_usual_r50(w: Any, f: Any) -> Any:
    """For a raw fix under the sky that the features `f` describe, by any receiver."""
    sky = w.usual_hdop * f.log_hdop + w.usual_shortage * f.shortage + w.usual_flat_fix * f.flat_fix
    return w.usual + sky


@compiled
def fix_radii_m(w: Any, f: Any, usual: Any) -> tuple[Any, Any]:
    """r50 and r95 of a raw fix with the features `f`.

    They lie between the `usual` for such a sky and what this receiver has shown.
    """
    usual_tail = w.usual_tail + w.usual_tail_shortage * f.shortage
    usual_tail += w.usual_tail_no_hdop * f.no_hdop

    floor = w.floor + w.floor_hdop * f.log_hdop
    wander_m = f.wander_m + w.recent_wander * f.recent_wander_m + w.worst_wander * f.worst_wander_m
    wander_m += w.rough_wander * f.rough_mps
    gain = w.gain + w.gain_hdop * f.log_hdop + w.gain_shortage * f.shortage
    gain += w.gain_interval * f.log_interval + w.gain_lately_worse * f.lately_worse
    shown = np.log(np.exp(2 * floor) + (np.exp(gain) * wander_m) ** 2) / 2
    shown_tail = w.shown_tail + w.shown_tail_shortage * f.shortage

    trust = f.watched / (f.watched + np.exp(w.distrust) * (1 - f.watched))
    trust *= 1 - w.distrust_held * f.held
    r50_m = np.exp(trust * shown + (1 - trust) * usual)
    tail = np.exp(trust * shown_tail + (1 - trust) * usual_tail)
    r95_m = r50_m * (GAUSSIAN_R95 / GAUSSIAN_R50 + tail)
    return (
        np.sqrt(r50_m**2 + (GAUSSIAN_R50 * f.white_m) ** 2),
        np.sqrt(r95_m**2 + (GAUSSIAN_R95 * f.white_m) ** 2),
    )


@compiled
def estimate_radii_m(w: Any, e: Any) -> tuple[Any, Any]:
    """r50 and r95 of the filter's estimate `e`.

    Averaging narrows them, but not for a fix that is only repeated, nor while the estimate is
    straying, nor below the constant error that no number of fixes reveals.
    """
    held = e.features.held
    kept_r50 = e.variance_left + (w.held_r50 * held) ** 2 + (w.straying_r50 * e.straying) ** 2
    kept_r95 = e.variance_left + (w.held_r95 * held) ** 2 + (w.straying_r95 * e.straying) ** 2
    kept_r95 += w.lasting_r95**2
    r50_m = np.sqrt(kept_r50 * e.fix_r50_m**2 + (w.correction_r50 * e.correction_m) ** 2)
    r95_m = np.sqrt(kept_r95 * e.fix_r95_m**2 + (w.correction_r95 * e.correction_m) ** 2)
    return (
        np.maximum(r50_m, np.minimum(e.fix_r50_m, np.exp(w.least_r50))),
        np.maximum(r95_m, np.minimum(e.fix_r95_m, np.exp(w.least_r95))),
    )


@compiled
def speed_scale_mps(w: Any, e: Any) -> Any:
    """The scale of the error of a reported speed, or else of the filter's."""
    fix_m = np.minimum(e.fix_r50_m, 30.0)
    reflected_m = fix_m**2 / (fix_m + 20)  # Great errors come of reflections, which spoil Doppler.
    reported = (
        (w.speed_rough * e.features.rough_mps) ** 2
        + (w.speed_lag_s * e.acceleration_mps2) ** 2
        + (w.speed_sky * reflected_m) ** 2 * np.minimum(e.speed_mps, 10.0)
        + (w.speed_unseen * e.sparseness) ** 2 * np.minimum(e.speed_mps, 3.0)
    )
    filtered = (
        (w.speed_filter * e.velocity_sigma_mps) ** 2
        + (w.speed_sparse * e.sparseness) ** 2 * e.speed_mps
        + (w.speed_filter_lag_s * e.acceleration_mps2) ** 2
        + (w.speed_unsteady * e.unsteady_mps) ** 2
    )
    return np.sqrt(SPEED_FLOOR_MPS**2 + e.is_reported * reported + (1 - e.is_reported) * filtered)
