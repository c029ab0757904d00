"""Quantile regression of each formula's weights, on the logs and their variants."""

from collections import Counter
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from scipy import stats

from refit.tracks import Track
from refit.variants import variant
from streamuncertain.models.gps import formulas
from streamuncertain.models.position import VELOCITY_DF

Weights = dict[str, float]

# Plain guesses. The fit is drawn towards them, since a few dozen receivers settle little alone.
FIX_GUESS = {
    "usual": 0.8,
    "usual_hdop": 0.5,
    "usual_shortage": 0.5,
    "usual_flat_fix": 1.0,
    "usual_tail": 1.0,
    "usual_tail_shortage": 0.5,
    "usual_tail_no_hdop": 0.0,
    "floor": 0.0,
    "floor_hdop": 0.3,
    "recent_wander": 0.3,
    "worst_wander": 0.5,
    "rough_wander": 1.0,
    "gain": 0.7,
    "gain_hdop": 0.0,
    "gain_shortage": 0.3,
    "gain_interval": -0.3,
    "gain_lately_worse": 0.5,
    "shown_tail": 0.0,
    "shown_tail_shortage": 0.0,
    "distrust": -1.0,
    "distrust_held": 0.7,
}
ESTIMATE_GUESS = {
    "lasting_r95": 0.5,
    "held_r50": 0.5,
    "held_r95": 0.5,
    "straying_r50": 0.3,
    "straying_r95": 0.3,
    "correction_r50": 0.5,
    "correction_r95": 0.5,
    "least_r50": 0.0,
    "least_r95": 1.3,
}
SPEED_GUESS = {
    "speed_rough": 0.3,
    "speed_lag_s": 0.3,
    "speed_sky": 0.03,
    "speed_unseen": 0.3,
    "speed_filter": 0.7,
    "speed_sparse": 0.5,
    "speed_filter_lag_s": 0.5,
    "speed_unsteady": 0.5,
}
SHRINKAGE = 0.01
KIND_SHARES = {"static": 0.45, "moving": 0.4, "sparse": 0.15}
VARIANTS = 24
REAL_SHARE = 0.3  # Of a log's say in the fit; its variants have the rest.
SIMULATED_SPEED_SAY = 0.1  # A still receiver's speed errs less than a moving one's.


class Excerpt(NamedTuple):
    """The rows of a track that the fit looks at, and the say of each."""

    track: Track
    rows: np.ndarray
    say: float


def excerpts_of(tracks: Sequence[Track]) -> list[Excerpt]:
    """Logs count equally in their kind, however long they are."""
    counts, excerpts = Counter(track.kind for track in tracks), []
    for track in tracks:
        rng = np.random.default_rng(crc32(track.name.encode()))
        versions = [(track, 1.0, 100)]
        if len(track) > 100:
            versions = [
                (variant(track, rng), (1 - REAL_SHARE) / VARIANTS, 16) for _ in range(VARIANTS)
            ]
            versions.append((track, REAL_SHARE, 100))
        for version, share, most in versions:
            known = np.isfinite(version.truth_m) & ~np.isin(version.reported["quality"], (4, 5))
            if len(rows := rng.permutation(np.flatnonzero(known))[:most]):
                say = share * KIND_SHARES[track.kind] / counts[track.kind] / len(rows)
                excerpts.append(Excerpt(version, rows, say))
    return excerpts


def fit(excerpts: Sequence[Excerpt]) -> Weights:
    """First the error of the raw fixes, which the filter needs; then that of what it gives."""
    weights = FIX_GUESS | ESTIMATE_GUESS | SPEED_GUESS
    seen = _Seen.under(weights, excerpts)
    features = _columns(seen.estimates.features)
    usual, radii = _plain(formulas.log_usual_r50), _plain(formulas.fix_radii_m)
    weights |= _regress(
        FIX_GUESS, lambda w: radii(w, features, usual(w, features)), seen.fix_error_m, seen.say
    )

    seen = _Seen.under(weights, excerpts)
    estimates, radii = _columns(seen.estimates), _plain(formulas.estimate_radii_m)
    weights |= _regress(ESTIMATE_GUESS, lambda w: radii(w, estimates), seen.error_m, seen.say)

    is_moving = (seen.true_speed_mps > 0.5) & np.isfinite(seen.estimates.speed_mps)
    moving, scale = _columns(seen.estimates[is_moving]), _plain(formulas.speed_scale_mps)
    half_width = stats.t.ppf(0.975, VELOCITY_DF)
    error_mps = abs(moving.speed_mps - seen.true_speed_mps[is_moving])
    say = (seen.say * np.where(seen.has_really_moved, 1.0, SIMULATED_SPEED_SAY))[is_moving]
    weights |= _regress(
        SPEED_GUESS, lambda w: [half_width * scale(w, moving)], error_mps, say, [0.95]
    )
    return {name: float(f"{weight:.4g}") for name, weight in weights.items()}


class _Seen(NamedTuple):
    """The model's estimates for the rows of all the excerpts, beside the truth."""

    estimates: np.recarray
    fix_error_m: np.ndarray
    error_m: np.ndarray
    true_speed_mps: np.ndarray
    say: np.ndarray
    has_really_moved: np.ndarray

    @classmethod
    def under(cls, weights: Weights, excerpts: Sequence[Excerpt]) -> "_Seen":
        parts = []
        for track, rows, say in excerpts:
            estimates, place_m = track.follow(weights)
            errors_m = (abs(way_m[rows] - track.truth_m[rows]) for way_m in (track.fix_m, place_m))
            speed_mps = track.true_speed_mps[rows]
            parts.append(
                (
                    estimates[rows],
                    *errors_m,
                    speed_mps,
                    np.full(len(rows), say),
                    np.full(len(rows), track.kind == "moving"),
                )
            )
        estimates, *rest = map(np.concatenate, zip(*parts, strict=True))
        return cls(estimates.view(np.recarray), *rest)


def _columns(table: np.recarray) -> SimpleNamespace:
    return SimpleNamespace(
        **{
            name: _columns(table[name]) if table.dtype[name].names else table[name].copy()
            for name in table.dtype.names
        }
    )


def _plain(formula: Any) -> Any:
    """The formula uncompiled, so that it takes whole columns."""
    return formula.__wrapped__


def _regress(
    guess: Weights,
    quantiles: Callable[[Any], Any],
    error: np.ndarray,
    say: np.ndarray,
    levels: Sequence[float] = (0.5, 0.95),
) -> Weights:
    """Minimise the pinball loss of the logarithms of the quantiles, by Gauss-Newton.

    That is a proper scoring rule, and in logarithms a good receiver counts as much as a bad one.
    """
    start, target = np.array(list(guess.values())), np.log(error + 0.01)
    level = np.array(levels)[:, None]
    say = say / say.sum() / np.sqrt(4 * level * (1 - level))  # Or the tail would hardly count.

    def predict(values: np.ndarray) -> np.ndarray:
        return np.log(quantiles(SimpleNamespace(**dict(zip(guess, values, strict=True)))))

    def loss(values: np.ndarray) -> float:
        miss = target - predict(values)
        pinball = np.hypot(miss, 0.1) / 2 + (level - 0.5) * miss  # With its corner rounded.
        return np.sum(say * pinball) + SHRINKAGE * np.sum((values - start) ** 2)

    values, best, unit = start, loss(start), np.eye(len(start))
    curvature = (say * stats.norm.pdf(stats.norm.ppf(level)) / 0.8).ravel()
    for _ in range(20):
        centre = predict(values)
        slopes = np.array([(predict(values + 1e-6 * way) - centre).ravel() * 1e6 for way in unit])
        pull = say * ((target - centre) / np.hypot(target - centre, 0.1) / 2 + level - 0.5)
        gradient = 2 * SHRINKAGE * (values - start) - slopes @ pull.ravel()
        step = np.linalg.solve((slopes * curvature) @ slopes.T + 2 * SHRINKAGE * unit, gradient)
        trials = [values - size * step for size in (1.0, 0.5, 0.2, 0.05)]
        losses = [loss(trial) for trial in trials]
        if not min(losses) < best - 1e-5:
            break
        values, best = trials[np.nanargmin(losses)], min(losses)
    return dict(zip(guess, values, strict=True))
