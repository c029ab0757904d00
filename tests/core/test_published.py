"""Worked examples of JCGM 101:2008, the GUM's supplement on Monte Carlo methods, and of NIST."""

import numpy as np
import pytest

import streamuncertain as su


def rectangular(sigma):
    return su.uniform(-sigma * 3**0.5, sigma * 3**0.5)


@pytest.mark.parametrize(
    ("inputs", "sigma", "end"),
    [
        ([su.normal() for _ in range(4)], 2.00, 3.92),
        ([rectangular(1) for _ in range(4)], 2.00, 3.88),
        ([rectangular(sigma) for sigma in (1, 1, 1, 10)], 10.15, 17.0),
    ],
)
def test_the_additive_models_of_9_2(inputs, sigma, end):
    total = sum(inputs)
    assert total.std(seed=1) == pytest.approx(sigma, rel=0.004)
    found = total.quantile([0.025, 0.975], seed=1, samples=400_000)
    assert found == pytest.approx([-end, end], rel=0.008)


def test_the_mass_calibration_of_9_3():
    reference, difference = su.normal(100_000, 0.05), su.normal(1.234, 0.02)
    air, weight, standard = su.uniform(1.1, 1.3), su.uniform(7000, 9000), su.uniform(7950, 8050)
    excess = (reference + difference) * (1 + (air - 1.2) * (1 / weight - 1 / standard)) - 100_000
    assert excess.mean(seed=1, tolerance=5e-5) == pytest.approx(1.2341, abs=0.0003)
    assert excess.std(seed=1) == pytest.approx(0.0754, abs=0.0003)
    assert excess.interval(0.95, seed=1) == pytest.approx((1.0834, 1.3825), abs=0.002)
    budget = excess.budget(seed=1, reference=reference, difference=difference, air=air)
    assert budget["reference"].sigma == pytest.approx(0.05, rel=0.01)
    # To first order the air's density counts for nothing, and the GUM's own u is 0.0539.
    assert budget["air"].sigma == pytest.approx((0.0754**2 - 0.0539**2) ** 0.5, rel=0.02)


@pytest.mark.parametrize(
    ("real", "correlation", "mean", "sigma", "ends"),
    [
        (0.0, 0, 50, 50, (0, 150)),
        (0.01, 0, 150, 112, (0, 367)),
        (0.05, 0, 2550, 502, (1590, 3543)),
        (0.0, 0.9, 50, 67, (0, 185)),
        (0.01, 0.9, 150, 121, (13, 398)),
        (0.05, 0.9, 2550, 504, (1628, 3555)),
    ],
)
def test_the_comparison_loss_of_9_4(real, correlation, mean, sigma, ends):
    x = su.multivariate_normal([real, 0], 0.005**2 * np.array([[1, correlation], [correlation, 1]]))
    loss = 1e6 * (x @ x)
    assert loss.mean(seed=1) == pytest.approx(mean, abs=0.016 * sigma)
    assert loss.std(seed=1) == pytest.approx(sigma, rel=0.01)
    assert loss.interval(seed=1, samples=400_000) == pytest.approx(ends, abs=0.04 * sigma)


def test_the_gauge_block_of_9_5():
    def inexact_limits(half_width, doubt):
        return su.uniform(-1, 1) * su.uniform(half_width - doubt, half_width + doubt)

    standard = su.student_t(18, 50_000_623, 25)
    difference = su.student_t(24, 215, 6) + su.student_t(5, 0, 4) + su.student_t(8, 0, 7)
    expansion = su.uniform(9.5e-6, 13.5e-6)
    warmth = su.normal(-0.1, 0.2) + 0.5 * np.sin(su.uniform(0, 2 * np.pi))
    thermal = inexact_limits(1e-6, 1e-7) * warmth + expansion * inexact_limits(0.05, 0.025)
    excess_nm = standard + difference - standard * thermal - 50_000_000
    assert f"{excess_nm:.0f}" == "838 ± 36"
    assert excess_nm.interval(0.99, seed=1) == pytest.approx((745, 932), abs=2)


def test_the_thermal_expansion_of_nist_technical_note_1900():
    """Example E13. Each input is a Student-t of 3 degrees of freedom, given by its sigma."""
    cold_m, hot_m, cold_k, hot_k = (
        su.student_t(3, value, sigma / 3**0.5)
        for value, sigma in [(1.4999, 0.0001), (1.5021, 0.0002), (288.15, 0.02), (373.10, 0.05)]
    )
    per_megakelvin = 1e6 * (hot_m - cold_m) / (cold_m * (hot_k - cold_k))
    assert per_megakelvin.mean(seed=1) == pytest.approx(17.27, abs=0.03)
    assert per_megakelvin.std(seed=1) == pytest.approx(1.76, abs=0.05)


def test_the_falling_ball_viscometer_of_nist_technical_note_1900():
    """Example E3."""
    ball, solution, known = (su.normal(density, 0.5) for density in (2217, 1180, 810))
    times = su.normal(61, 6.1) / su.normal(36.6, 5.49)
    viscosity = su.normal(4.63, 0.0463) * (ball - solution) / (ball - known) * times
    assert (viscosity.mean(seed=1), viscosity.std(seed=1)) == pytest.approx((5.82, 1.11), abs=0.015)
    found = viscosity.quantile([0.025, 0.975], seed=1, samples=400_000)
    assert found == pytest.approx([4.05, 8.39], abs=0.03)
