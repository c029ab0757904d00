"""Delayed sampling beside filterpy's Kalman filter and the bootstrap filter of `particles`."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np
from filterpy.kalman import KalmanFilter
from scipy.special import ndtr

from benchmarks.scientific import side_by_side
from benchmarks.timing import Result
from examples import linear_model, mixed_model
from streamuncertain.filtering import Filter, State, multivariate_normal, normal, observe, trend

RUNS = [(100, 30), (1000, 50), (10_000, 5), (100_000, 2)]  # Particles, and repeats.
VOLATILITY = -1.0, 0.97, 0.178  # The log variance's mean, persistence and noise.
MOTION = np.eye(4) + np.eye(4, k=2)
MOTION_NOISE = np.kron([[1 / 3, 1 / 2], [1 / 2, 1]], np.eye(2))


def moving(state: State, y: Any) -> None:
    before = normal(np.zeros(4), 1) if state.first else state.x
    state.x = multivariate_normal(MOTION @ before, MOTION_NOISE)
    observe(normal(state.x[:2], 1), y)


def ours_kalman(model: Any, y: Any) -> None:
    kalman = Filter(model)
    for each in y:
        kalman.step(each)


def filterpy_kalman(matrices: Any, y: Any, with_evidence: bool) -> None:
    transition, noise, sensor = map(np.atleast_2d, matrices)
    kalman, log_evidence = KalmanFilter(len(transition), len(sensor)), 0.0
    kalman.F, kalman.Q, kalman.H = transition, noise, sensor
    for each in y:
        kalman.predict()
        kalman.update(each)
        if with_evidence:
            log_evidence += kalman.log_likelihood


def beside_filterpy(case: str, model: Any, matrices: Any, y: Any) -> Iterator[Result]:
    for peer, evidence in (("filterpy", False), ("filterpy, evidence too", True)):
        theirs = partial(filterpy_kalman, matrices, y, evidence)
        runs = side_by_side(case, peer, partial(ours_kalman, model, y), theirs, 20_000 // len(y))
        rates = len(y) * runs.value, len(y) * (runs.peer_value or 0)
        yield Result(f"{case}, {len(y)} steps", rates[0], "steps/s", peer, rates[1])


def volatility(state: State, y: float) -> None:
    mean, kept, sigma = VOLATILITY
    if state.first:
        state.x = normal(mean, sigma / (1 - kept**2) ** 0.5)
    else:
        state.x = normal(mean + kept * (state.x - mean), sigma)
    observe(normal(0, np.exp(state.x / 2)), y)


def ours_particles(model: Any, y: list[list[float]], count: int, seed: int) -> tuple[float, float]:
    """The time taken, and the log evidence."""
    start_s = time.process_time()
    particles = Filter(model, count, seed, collapse_below=0)
    for row in y:
        particles.step(*row)
    return time.process_time() - start_s, particles.log_evidence


def peer_particles(
    job: dict[str, Any], y: list[list[float]], seed: int
) -> list[tuple[float, list[float]]]:
    """`particles` pins numpy below 2, so uv gives it an environment of its own."""
    uv = [str(Path(sys.executable).with_name("uv")), "run", "--isolated", "--no-project"]
    script = Path(__file__).parent / "peers" / "particles_models.py"
    output = subprocess.check_output(
        [*uv, "--quiet", "--with", "particles", "python", str(script)],
        input=json.dumps(job | {"y": y, "seed": seed, "runs": RUNS}),
        text=True,
    )
    return json.loads(output)


def beside_particles(
    name: str, model: Any, job: dict[str, Any], rows: list[list[float]], seed: int
) -> Iterator[Result]:
    peers = peer_particles(job, rows, seed)
    for (count, repeats), (peer_s, evidences) in zip(RUNS, peers, strict=True):
        runs = [ours_particles(model, rows, count, seed + k) for k in range(repeats)]
        spans_s, ours = np.transpose(runs)
        case = f"{name}, {count} particles"
        yield Result(case, 100 / spans_s.min(), "steps/s", "particles", 100 / peer_s)
        if repeats >= 50:
            yield Result(case, ours.var(), "log evidence variance", "particles", np.var(evidences))


def ready_models(seed: int) -> Iterator[Result]:
    """The error of each ready model's level, and how often its 95% interval holds the truth."""
    time_s, rng = np.arange(4000.0), np.random.default_rng(seed)
    truths = {
        "still": 0 * time_s,
        "random walk": rng.normal(0, 0.05, 4000).cumsum(),
        "steps": 5 * (time_s // 500 % 2),
        "sine": 3 * np.sin(time_s / 40),
    }
    for label, truth in truths.items():
        inputs = np.zeros(4000, np.int64), np.ones(4000), rng.normal(truth, 0.5), np.full(4000, 0.5)
        for model, intensity in {"level": trend.FIXED, "level_and_trend": 0.0}.items():
            regimes = trend.follow(np.zeros(1, trend.STATE), *inputs, 0.0, intensity, 0.0)
            weights, errors = regimes["weights"], regimes["means"][..., 0] - truth[:, None]
            ranks = (weights * ndtr(errors / np.sqrt(regimes["covariances"][..., 0, 0]))).sum(
                axis=1
            )
            case = f"{model}, {label}"
            yield Result(case, np.sqrt(np.mean((weights * errors).sum(axis=1) ** 2)), "RMS error")
            yield Result(case, 100 * np.mean(abs(ranks - 0.5) < 0.475), "% covered")


def slow_leaks(seed: int) -> Iterator[Result]:
    """How long after a ramp begins the trend is 95% sure to be over half of it, for 60 readings."""
    rng, ones = np.random.default_rng(seed), np.ones(5000)
    for slope in (1, 0.1, 0.01):
        delays = []
        for _ in range(9):
            readings = rng.normal(slope * np.maximum(np.arange(5000) - 2000, 0))
            inputs = np.zeros(5000, np.int64), ones, readings, ones
            regimes = trend.follow(np.zeros(1, trend.STATE), *inputs, 0.0, 0.0, 0.0)[2000:]
            above = ndtr(
                (regimes["means"][..., 1] - slope / 2) / np.sqrt(regimes["covariances"][..., 1, 1])
            )
            held = np.convolve((regimes["weights"] * above).sum(axis=1) > 0.95, ones[:60], "valid")
            delays.append(np.argmax(held == 60) if 60 in held else np.inf)
        yield Result(f"ramp of {slope} sigma a reading", np.median(delays), "readings to be sure")


def run(seed: int) -> Iterator[Result]:
    for steps in (1000, 10_000):
        y = linear_model.simulate(steps, seed)[1].tolist()
        yield from beside_filterpy("linear model", linear_model.linear, (0.8, 1.0, 1.0), y)
    points = np.random.default_rng(seed).normal(size=(1000, 2))
    matrices = MOTION, MOTION_NOISE, np.eye(2, 4)
    yield from beside_filterpy("constant velocity in a plane", moving, matrices, points)

    job: dict[str, Any] = {
        "transition": mixed_model.TRANSITION.tolist(),
        "noise": mixed_model.NOISE,
    }
    rows = mixed_model.simulate(100, seed)[1].tolist()
    yield from beside_particles("mixed model", mixed_model.mixed, job, rows, seed)
    rows = np.random.default_rng(seed).normal(0, 0.6, (100, 1)).tolist()
    job = {"volatility": VOLATILITY}
    yield from beside_particles("stochastic volatility", volatility, job, rows, seed)

    yield from ready_models(seed)
    yield from slow_leaks(seed)

    kalman, blocks = Filter(linear_model.linear), []
    for steps in (100_000, 900_000):
        for each in islice(cycle(y), steps):
            kalman.step(each)
        blocks.append(sys.getallocatedblocks())
    yield Result("linear model, steps 100,000 to 1,000,000", blocks[1] - blocks[0], "blocks gained")
