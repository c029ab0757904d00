"""How often the 95% region of `ahead` holds the later value, for simulated sensors or real tracks.

    python -m benchmarks.forecasts FOLDER/*.nmea.gz

A track with `NAME.truth.csv` beside it is judged against that, and any other against its own fixes.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path

import numpy as np

from benchmarks.timing import Result
from streamuncertain.config.load import load_config
from streamuncertain.models.earth import Ground, length
from streamuncertain.pipeline.summaries import spread
from streamuncertain.runner.replay import replay_batches

HORIZONS_S = (10, 30, 120)
NOISE, DEVICES, SECONDS, START_S = 0.1, 12, 1500, 1_777_600_000

Course = Callable[[np.random.Generator, np.ndarray], np.ndarray]
COURSES: dict[str, Course] = {
    "still": lambda rng, t: 0.0 * t,
    "ramp": lambda rng, t: rng.normal(0, 0.003) * t,
    "random walk": lambda rng, t: rng.normal(0, 0.02, len(t)).cumsum(),
    "wandering trend": lambda rng, t: rng.normal(0, 3e-4, len(t)).cumsum().cumsum(),
    "thermostat": lambda rng, t: 2 * np.sin(t / rng.uniform(100, 300) + rng.uniform(0, 7)),
}


def forecasts(source: dict[str, object], variable: str, horizon_s: int, log: Path) -> list:
    stage = {"use": "expression", "define": {"x": f"ahead(s.{variable}, {horizon_s} s)"}}
    plan = load_config({"sources": {"s": source}, "stages": {"later": stage}}, live=False)
    return replay_batches(plan, [log], "later")


def sensor_coverage(course: Course, horizon_s: int, seed: int, folder: Path) -> float:
    rng, t = np.random.default_rng(seed), np.arange(SECONDS)
    truth = 20 + np.column_stack([course(rng, t) for _ in range(DEVICES)])
    readings = truth + rng.normal(0, NOISE, truth.shape)
    rows = (f"{START_S + s},d{d},{x:.4f}\n" for (s, d), x in np.ndenumerate(readings))
    (log := folder / "s.csv").write_text("time,device,level\n" + "".join(rows))
    field = {"level": {"unit": "m", "noise": f"{NOISE} m"}}
    source = {"driver": "mqtt", "broker": "localhost", "topic": "t/+", "fields": field}
    batches = forecasts(source, "level", horizon_s, log)
    low, _, high = np.hstack([spread(batch.values["x"], 200) for batch in batches])
    later = truth[horizon_s:].ravel()
    return float(np.mean((low[: len(later)] <= later) & (later <= high[: len(later)])))


def track_coverage(log: Path, horizon_s: int) -> float:
    """Of the forecasts for which the later position is known to within a second."""
    batches = forecasts({"driver": "nmea"}, "position", horizon_s, log)
    due_s = np.concatenate([batch.records.time_s for batch in batches]) + horizon_s
    foreseen_m = np.hstack([batch.values["x"].ground.point_m for batch in batches])
    r95_m = np.concatenate([batch.values["x"].r95_m for batch in batches])
    time_s, point_m = later_positions(log)
    at = time_s.searchsorted(due_s - 1.01).clip(max=len(time_s) - 1)
    is_known = (abs(time_s[at] - due_s) <= 1.01) & np.isfinite(r95_m)
    later_m = np.array([np.interp(due_s, time_s, axis) for axis in point_m])
    return float(np.mean((length(later_m - foreseen_m) <= r95_m)[is_known]))


def later_positions(log: Path) -> tuple[np.ndarray, np.ndarray]:
    if (truth := log.with_name(log.name.partition(".")[0] + ".truth.csv")).exists():
        cells = [line.split(",") for line in truth.read_text().splitlines()[1:]]
        rows = [(datetime.fromisoformat(t).timestamp(), lat, lon) for t, lat, lon, *_ in cells]
        time_s, lat, lon = np.array(rows, float).T
    else:
        plan = load_config({"sources": {"s": {"driver": "nmea"}}}, live=False)
        parts = [
            (b.records.time_s, b.columns["lat"], b.columns["lon"])
            for b in replay_batches(plan, [log], "s")
        ]
        time_s, lat, lon = (fixes := np.hstack(parts))[:, np.isfinite(fixes[1])]
    return time_s, Ground.at(lat, lon).point_m


def run(seed: int) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        for name, course in COURSES.items():
            for horizon_s in HORIZONS_S:
                share = sensor_coverage(course, horizon_s, seed, Path(folder))
                yield Result(f"simulated {name}, {horizon_s} s ahead, covered", 100 * share, "%")


if __name__ == "__main__":
    table = np.array([[track_coverage(Path(log), h) for h in HORIZONS_S] for log in sys.argv[1:]])
    for name, shares in zip([*sys.argv[1:], "mean"], [*table, table.mean(axis=0)], strict=True):
        print(*(f"{share:6.1%}" for share in shares), name)
