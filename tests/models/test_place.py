import numpy as np
import pytest
from scipy import stats

import streamuncertain as su
from streamuncertain.errors import InputError


def test_the_accuracy_is_the_radius_that_holds_95_percent():
    here = su.position(47.62, -122.35, accuracy=4.0)
    error_m = here.distance(su.position(47.62, -122.35, accuracy=0))
    assert error_m.cdf(4, seed=1) == pytest.approx(0.95, abs=0.005)
    assert not here.distance(here).sample(5).any()


def test_a_short_distance_has_the_distribution_of_rice():
    step_m = su.position(0, 179.99998, 4).distance(su.position(0, -179.99998, 4))
    scale_m = 4 / np.log(20) ** 0.5
    exact = stats.rice(4.4528 / scale_m, scale=scale_m)
    assert stats.kstest(step_m.sample(20_000, seed=1), exact.cdf).pvalue > 1e-4
    assert step_m.with_prior(su.normal(1.4, 0.3)).expected_trials == 1


def test_a_long_way_is_vincentys_from_flinders_peak_to_buninyong():
    peak, town = su.position(-37.9510334, 144.4248679, 1), su.position(-37.6528211, 143.9264955, 1)
    assert peak.distance(town).mean(seed=1) == pytest.approx(54_972.271, abs=0.03)
    assert peak.bearing(town).mean(seed=1) == pytest.approx(306.86816, abs=1e-4)


def test_a_distance_is_the_same_both_ways_across_the_pole():
    a, b = su.position(89.9999, 0, 10), su.position(89.9999, 120, 10)
    assert abs(a.distance(b) - b.distance(a)).sample(100).max() < 1e-3


def test_a_track_has_a_place_in_each_row():
    track = su.position([0, 0.001, np.nan], 0, accuracy=1)
    steps_m = track[1:].distance(track[:-1]).quantile(0.5, seed=1)
    assert steps_m == pytest.approx([110.57, np.nan], abs=0.1, nan_ok=True)
    with pytest.raises(InputError, match="latitude first"):
        su.position(-122.35, 47.62, accuracy=4)


def test_a_bearing_near_north_is_summarised_across_it():
    """Each end has a sigma of 1 m on each axis, and they lie 110.6 m apart."""
    here = su.position(0, 0, accuracy=2.4477)
    bearings = here.bearing(su.position([0.001, -0.001], 0, accuracy=2.4477))
    sigma_deg = np.degrees(2**0.5 / 110.57)
    north = bearings[0]
    assert (bearings.mean(seed=1) + 90) % 360 == pytest.approx([90, 270], abs=0.05)
    assert bearings.std(seed=1) == pytest.approx(sigma_deg, rel=0.04)
    assert np.ptp(north.interval(seed=1)) == pytest.approx(3.92 * sigma_deg, rel=0.01)
    assert f"{north:.1f}".endswith("± 0.7")
    assert here.east_m.correlation(north, seed=1) == pytest.approx(-(0.5**0.5), abs=0.01)
    assert (north > 180).mean(seed=1) == pytest.approx(0.5, abs=0.01)
