"""`replay` and `backtest` as whole processes, beside the loop that a user would write by hand."""

import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pynmea2

from benchmarks.timing import COMMAND, Result, best_s, call
from benchmarks.walks import CONFIG, write_fleet, write_walk
from replay.simulate import ORIGIN

FIXES = 300_000
FEW = FIXES // 10


def run(seed: int) -> Iterator[Result]:
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        config = folder / "walk.yaml"
        config.write_text(CONFIG)
        logs = {n: write_walk(folder / f"{n}.nmea", rng, n) for n in (FEW, FIXES, 10 * FIXES)}
        call("replay", config, logs[FEW])

        lines = logs[FEW].read_text().splitlines()[:10_000]
        peer = "pynmea2, filterpy, numpy", 5000 / best_s(lambda: by_hand(rng, lines))
        for count, log in logs.items():
            span_s = best_s(partial(call, "replay", config, log), 1 if count > FIXES else 3)
            yield Result(f"replay, {count:,} fixes", count / span_s, "fixes/s", *peer)
        less, more = (_peak_mb("replay", config, logs[count]) for count in (FIXES, 10 * FIXES))
        yield Result(f"peak memory, {10 * FIXES:,} fixes", more, "MB", f"{FIXES:,} fixes", less)
        for count in (FEW, FIXES):
            plain, traced = (
                count / best_s(partial(call, "replay", config, logs[count], *options))
                for options in ((), ("--trace", folder))
            )
            yield Result(f"replay --trace, {count:,} fixes", traced, "fixes/s", "without", plain)
        yield from _rules(folder, logs[FEW])
        yield from _devices(folder, rng)

        archive = [shutil.copy(logs[FIXES], folder / f"copy{n}.nmea") for n in range(24)]
        one, two = (
            len(archive) * FIXES / best_s(partial(call, "backtest", config, *archive, *more), 1)
            for more in (("--workers", 1), ("--workers", 2))
        )
        yield Result(f"backtest, 24 logs of {FIXES:,}, 2 workers", two, "fixes/s", "1 worker", one)


def by_hand(rng: np.random.Generator, lines: list[str]) -> int:
    """The same two rules: a constant-velocity Kalman filter, and 1,000 draws for each fix."""
    from filterpy.kalman import KalmanFilter

    walker = KalmanFilter(dim_x=4, dim_z=2)
    walker.F += np.eye(4, k=2)
    walker.H = np.eye(2, 4)
    walker.P *= 1e4
    raised = 0
    for sentence in (pynmea2.parse(line, check=True) for line in lines):
        if isinstance(sentence, pynmea2.GGA):
            place_m = np.subtract((sentence.latitude, sentence.longitude), ORIGIN) * (111e3, 71e3)
            walker.predict()
            walker.update(place_m, R=6 * float(sentence.horizontal_dil) ** 2)
            draws = walker.x + np.linalg.cholesky(walker.P) @ rng.standard_normal((4, 1000))
            raised += np.mean(np.hypot(*draws[:2]) > 200) > 0.95
            raised += np.mean(np.hypot(*draws[2:]) > 1.79) > 0.95
    return raised


def _rules(folder: Path, log: Path) -> Iterator[Result]:
    config = folder / "rules.yaml"
    for count in (1, 10, 100, 1000):
        limits = np.linspace(2, 20, count)
        alerts = (f"  r{n}: {{when: gps.speed > {mps:.3f} m/s}}\n" for n, mps in enumerate(limits))
        config.write_text(f"sources: {{gps: {{driver: nmea}}}}\nalerts:\n{''.join(alerts)}")
        span_s = best_s(partial(call, "replay", config, log), 1)
        yield Result(f"replay, {FEW:,} fixes, {count:,} speed rules", span_s, "s")


def _devices(folder: Path, rng: np.random.Generator) -> Iterator[Result]:
    config = folder / "fleet.yaml"
    fleet = "driver: mqtt, broker: 'mqtt://localhost', topic: vans/+"
    config.write_text(CONFIG.replace("driver: nmea, port: auto", fleet))
    for devices in (1, 10, 100, 1000):
        log = write_fleet(folder / "fleet.csv", rng, devices, FIXES)
        span_s = best_s(partial(call, "replay", config, log), 1)
        yield Result(f"replay, {FIXES:,} CSV fixes, {devices:,} devices", FIXES / span_s, "fixes/s")


def _peak_mb(*arguments: object) -> float:
    """Of the command and its reader together. The usage that `wait` reports would include ours."""
    argv, peaks_kb = [COMMAND, *map(str, arguments)], {}
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        while process.poll() is None:
            with suppress(OSError, TypeError):  # One has just ended.
                for pid in (process.pid, *children.read_text().split()):
                    status = Path(f"/proc/{pid}/status").read_text()
                    peaks_kb[pid] = int(re.search(r"VmHWM:\s*(\d+)", status)[1])
            time.sleep(0.05)
    return sum(peaks_kb.values()) / 1024
