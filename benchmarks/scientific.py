"""Jobs whose cost could grow faster than their size, each beside numpy or scipy, in CPU time."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import stats

import streamuncertain as su
from benchmarks.timing import Result

DRAWS = 1000


def side_by_side(
    case: str, peer: str, ours: Callable[[], Any], theirs: Callable[[], Any], repeats: int = 4
) -> Result:
    """Jobs a second of CPU time, at best. The two take turns, so that a busy moment slows both."""
    spans_s = np.empty((repeats, 2))
    for repeat in range(repeats):
        for side, work in enumerate((ours, theirs)):
            start_s = time.process_time()
            work()
            spans_s[repeat, side] = time.process_time() - start_s
    rate, peer_rate = 1 / spans_s.min(axis=0)
    return Result(case, rate, "jobs/s", peer, peer_rate)


def priors_in_a_row(rng: np.random.Generator, count: int) -> Result:
    readings = rng.normal(3, 1, count).tolist()

    def ours() -> Any:
        value = su.normal(0.0, 10.0)
        for reading in readings:
            value = value.with_prior(su.student_t(3, reading, 1))
        return value.sample(DRAWS)

    def on_a_grid() -> Any:
        grid = np.linspace(-40, 40, 20_001)
        logs = -((grid / 10) ** 2) / 2
        for reading in readings:
            logs -= 2 * np.log1p((grid - reading) ** 2 / 3)
        mass = np.exp(logs - logs.max()).cumsum()
        return np.interp(rng.random(DRAWS), mass / mass[-1], grid)

    return side_by_side(f"{count:,} Student-t priors in a row", "a numpy grid", ours, on_a_grid)


def smoothing(rng: np.random.Generator, passes: int) -> Result:
    means = rng.normal(size=1000)

    def smoothed(r: Any) -> Any:
        for _ in range(passes):
            r = (r[1:] + r[:-1]) / 2
        return r

    return side_by_side(
        f"averaging 1,000 neighbouring rows, {passes} times",
        "numpy",
        lambda: smoothed(su.normal(means, 1)).sample(DRAWS),
        lambda: smoothed(rng.normal(means[:, None], 1, (len(means), DRAWS))),
    )


def running_value(rng: np.random.Generator, steps: int, seed: int | None) -> Result:
    def ours() -> None:
        x = su.normal()
        for _ in range(steps):
            x = 0.9 * x + su.normal()
            (x > 2).pr(0.9, seed)

    def theirs() -> None:
        x = rng.normal(size=DRAWS)
        for _ in range(steps):
            x = 0.9 * x + rng.normal(size=DRAWS)
            _ = np.mean(x > 2) > 0.9

    return side_by_side(
        f"a running value, tested at each of {steps:,} steps, seed {seed}", "numpy", ours, theirs
    )


def per_row(rng: np.random.Generator, rows: int, draws: int) -> Iterator[Result]:
    means, shape = rng.uniform(1, 50, rows), (rows, draws)
    size = f"{rows:,} rows of {draws:,} draws"
    yield side_by_side(
        f"poisson, {size}",
        "numpy",
        lambda: su.poisson(means).sample(draws),
        lambda: rng.poisson(means[:, None], shape),
    )
    yield side_by_side(
        f"skewnorm, {size}",
        "scipy",
        lambda: su.from_scipy(stats.skewnorm(means)).sample(draws),
        lambda: stats.skewnorm(means[:, None]).rvs(shape, rng),
    )


def run(seed: int) -> Iterator[Result]:
    rng = np.random.default_rng(seed)
    yield from (priors_in_a_row(rng, count) for count in (160, 1600))
    yield from (smoothing(rng, passes) for passes in (12, 120))
    yield from (running_value(rng, steps, own) for own in (None, seed) for steps in (1600, 16_000))
    yield from per_row(rng, 1000, 1000)
    yield from per_row(rng, 10_000, 100)
