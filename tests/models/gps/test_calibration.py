"""The stated regions against the truth: on simulated error always, and on real logs if present."""

import numpy as np
import pytest
from scipy import stats

from refit.fitting import excerpts_of, fit
from refit.scoring import Score, score
from refit.tracks import REPORTED, Track, read_tracks
from refit.variants import DOPPLER, drifting, moved, swinging, walking
from streamuncertain.models.gps.formulas import shipped_weights
from tests import fixes


def simulated(seed, count=1500):
    """A still receiver with a constant bias, and a wander of which its HDOP says nothing."""
    rng = np.random.default_rng(seed)
    error_m = fixes.drifting_error(rng, count, sigma_m=np.exp(rng.uniform(-0.5, 2)))
    reported = dict.fromkeys(REPORTED, np.full(count, np.nan)) | {"hdop": np.ones(count)}
    reported["speed_mps"] = 0.03 * abs(fixes.noise(rng, count))
    fix_m, zeros = error_m + 0.7 * fixes.noise(rng, 1), np.zeros(count)
    return Track(f"sim{seed}", "static", np.arange(count * 1.0), fix_m, zeros + 0j, zeros, reported)


def scores(tracks, weights=None):
    return Score(*np.transpose([score(track, weights or shipped_weights()) for track in tracks]))


@pytest.mark.parametrize("interval_s", [1, 30])
@pytest.mark.parametrize("without", [(), DOPPLER])
@pytest.mark.parametrize("path", [None, drifting, swinging, walking])
def test_simulated_error_lies_in_the_regions(path, without, interval_s):
    tracks, rng = [simulated(seed) for seed in range(24)], np.random.default_rng(0)
    if path:
        tracks = [moved(track, path(track.time_s, rng), True) for track in tracks]
    found = scores(track.without(*without).thinned(interval_s) for track in tracks)
    passes_for_wander = path is swinging and without and interval_s > 1
    assert 0.3 < found.in_r50.mean() < (0.95 if passes_for_wander else 0.75)
    assert found.in_r95.mean() > 0.9
    assert stats.gmean(found.error_ratio) < 1.3


def test_a_refit_learns_that_receivers_are_worse_than_it_had_guessed():
    tracks = [simulated(seed, 200) for seed in range(6)]
    biased = [
        Track(**vars(track) | {"fix_m": track.fix_m + 6 * 1j**number})
        for number, track in enumerate(tracks)
    ]
    weights = fit(excerpts_of(biased))
    assert weights.keys() == shipped_weights().keys()
    assert scores(biased).in_r50.mean() < 0.3 < scores(biased, weights).in_r50.mean()


def test_real_error_lies_in_the_regions(data):
    tracks = read_tracks(data)
    for kind in ("static", "moving", "sparse"):
        found = scores(track for track in tracks if track.kind == kind)
        assert 0.40 <= found.in_r50.mean() <= 0.65
        assert 0.92 <= found.in_r95.mean() <= 0.98
        assert stats.gmean(found.loss) < 0.75
        assert found.error_ratio.max() < 1.15
        # One still receiver holds a position 21 m off for ten minutes, with no sign of it.
        assert np.sort(found.in_r95)[int(kind == "static")] >= 0.75
        assert found.in_r95.min() >= 0.6
    for interval_s in (1, 10, 60):
        found = scores(track.thinned(interval_s) for track in tracks if track.kind == "moving")
        assert found.in_r95.mean() > 0.92
        assert found.speed_in_band.mean() > 0.9
        assert interval_s > 1 or found.speed_in_band.min() > 0.75
