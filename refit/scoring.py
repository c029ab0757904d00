"""How well the stated regions fit the truth."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from refit.fitting import Weights
from refit.tracks import KINDS, REPORTED, Track
from refit.variants import DOPPLER
from streamuncertain.models.gps.jumps import mixture_radii_m
from streamuncertain.models.position import VELOCITY_DF

LEAST_LOSS = 0.33  # A log's own median flatters a narrow region, so no log may count for less.


class Score(NamedTuple):
    """docs/gps-model.md defines each figure."""

    in_r50: float
    in_r95: float
    speed_in_band: float
    loss: float
    error_ratio: float


def score(track: Track, weights: Weights) -> Score:
    estimates, place_m = track.follow(weights)
    known = np.isfinite(track.truth_m)
    found, track = estimates[known], track[known]
    error_m, fix_error_m = abs(place_m[known] - track.truth_m), abs(track.fix_m - track.truth_m)
    r50_m, r95_m = mixture_radii_m(found)
    fixed_m = 2.5 * np.nan_to_num(track.reported["hdop"], nan=1.0).clip(0.3, 20)
    fixed_loss = _pinball(fix_error_m, fixed_m * 2**0.5, fixed_m * 38**0.5)
    band_mps = stats.t.ppf(0.975, VELOCITY_DF) * found.speed_scale_mps
    counts = (track.true_speed_mps > 0.5) & ~np.isnan(found.speed_mps)  # A first fix may have none.
    in_band = (abs(found.speed_mps - track.true_speed_mps) <= band_mps)[counts]
    return Score(
        np.mean(error_m <= r50_m),
        np.mean(error_m <= r95_m),
        in_band.mean() if len(in_band) else np.nan,
        max(_pinball(error_m, r50_m, r95_m) / fixed_loss, LEAST_LOSS),
        np.median(error_m) / np.median(fix_error_m),
    )


def _pinball(error_m: np.ndarray, r50_m: np.ndarray, r95_m: np.ndarray) -> float:
    misses = ((0.5, error_m - r50_m), (0.95, error_m - r95_m))
    return sum(np.mean(np.maximum(level * miss, (level - 1) * miss)) for level, miss in misses)


def table(tracks: Sequence[Track], weights: Mapping[str, Weights]) -> Iterator[str]:
    """Lines of Markdown. `weights` has those to use for each source."""
    static, moving, sparse = ([track for track in tracks if track.kind == kind] for kind in KINDS)
    groups = {
        "still": static,
        "moving": moving,
        "sparse": sparse,
        "still, no Doppler": [track.without(*DOPPLER) for track in static],
        "still, every 60 s": [track.thinned(60) for track in static],
        "moving, positions alone": [track.without(*REPORTED) for track in moving],
        "moving, every 10 s": [track.thinned(10) for track in moving],
        "moving, every 60 s": [track.thinned(60) for track in moving],
    }
    yield "| logs | in r50 | in r95 | worst log | speed in band | loss | error ratio | worst log |"
    yield "|---" * 8 + "|"
    losses = []
    for name, group in groups.items():
        if group:
            s = Score(*np.transpose([score(track, weights[track.source]) for track in group]))
            speed = f"{np.nanmean(s.speed_in_band):.0%}" if name.startswith("moving") else ""
            losses += [stats.gmean(s.loss)] if "," not in name else []
            yield (
                f"| {len(group)} {name} | {s.in_r50.mean():.0%} | {s.in_r95.mean():.0%} "
                f"| {s.in_r95.min():.0%} | {speed} | {stats.gmean(s.loss):.2f} "
                f"| {stats.gmean(s.error_ratio):.2f} | {s.error_ratio.max():.2f} |"
            )
    yield f"\nThe loss over the kinds of log is {stats.gmean(losses):.2f}."
