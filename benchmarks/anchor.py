"""The anchor watch on real GPS error: false alarms, and how far the anchor drags before an alarm.

It needs the real logs in ../shared/data.
"""

import itertools
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.timing import Result
from streamuncertain.models.anchor.tackle import Tackle
from streamuncertain.models.anchor.watch import AnchorWatch
from tests import boats, fixes
from tests.boats import REAL_NIGHTS, RealLog

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
DRAG_S, MISS_M = 900, 60.0
CIRCLES = list(itertools.product(range(0, 61, 2), (0, 10, 30, 60, 120)))


def run(seed: int) -> Iterator[Result]:
    if not DATA.is_dir():
        return
    yield from _real_nights()
    logs = [RealLog(path) for path in sorted(DATA.glob("gps*/static/*.nmea.gz"))]
    usable = [x for x in logs if x.time_s[-1] > 2400 and np.percentile(abs(x.place_m), 95) < 30]
    for case, marked, compass in (("marked", 1, 0), ("marked, compass", 1, 1), ("unmarked", 0, 0)):
        rng = np.random.default_rng(seed)
        scenes = [_scene(rng, log, marked, compass) for log in usable for _ in range(3)]
        ours, circles, held = (np.mean(part, axis=0) for part in zip(*scenes, strict=True))
        as_quiet = circles[circles[:, 0] <= max(ours[0], 0.1, circles[:, 0].min())]
        yield Result(f"{case}: false alarms", ours[0], "in 8 h")
        yield Result(f"{case}: dragged", ours[1], "m", "best circle", as_quiet[:, 1].min())
        yield Result(f"{case}: anchor in its 95% region", 100 * held, "%")


def _real_nights() -> Iterator[Result]:
    for name, cable_m in REAL_NIGHTS.items():
        log = RealLog(DATA / "gps-wide" / "boats" / f"{name}.nmea.gz")
        night, began_s = log.fixes(), time.process_time()
        dragging, _ = boats.keep_watch(AnchorWatch(Tackle(cable_m, 5)), night, log.step_s)
        case = f"{name}, {log.time_s[-1] / 3600:.1f} h, {cable_m} m of cable"
        yield Result(f"{case}: cost", 1e6 * (time.process_time() - began_s) / len(night), "µs/fix")
        yield Result(f"{case}: highest probability", 100 * np.nanmax(dragging), "%")
        dragged_m = [log.dragged_m(cable_m, 1j**quarter) for quarter in range(4)]
        yield Result(f"{case}: dragged, mean of four directions", np.mean(dragged_m), "m")


def _scene(rng: np.random.Generator, log: RealLog, marked: int, compass: int) -> tuple:
    """A simulated boat that carries a still receiver's real error, and drags at the end."""
    cable_m, bow_to_gps_m = rng.uniform(20, 60), rng.uniform(2, 11)
    time_s, second = log.time_s, np.arange(int(log.time_s[-1]) + 2)
    place_m, heading_deg = boats.swinging(
        rng, len(second), cable_m, bow_to_gps_m, rng.normal(0, 90)
    )
    drag_s, drag_mps = time_s[-1] - DRAG_S, np.exp(rng.uniform(*np.log([0.05, 0.5])))
    downwind = place_m[-DRAG_S:].mean()
    place_m += np.maximum(second - drag_s, 0) * drag_mps * downwind / abs(downwind)
    path_m, rows = np.interp(time_s, second, place_m), time_s.astype(int)
    night = log.fixes(path_m, heading_deg=heading_deg[rows] + 5 if compass else np.nan)
    let_go, split = time_s.searchsorted([boats.LET_GO_S, drag_s])
    first = 0 if marked else time_s.searchsorted(600)

    watch, step_s = AnchorWatch(Tackle(cable_m, bow_to_gps_m)), log.step_s
    let_go_at = let_go if marked else None
    holding, _ = boats.keep_watch(watch, night[first:split], step_s[first:split], let_go_at)
    held = fixes.miss_m(watch.outlook, 0j) < watch.outlook.r95_m
    dragging, _ = boats.keep_watch(watch, night[split:], step_s[split:])

    def figures(alarm: np.ndarray) -> tuple[float, float]:
        """Each five minutes with an alarm in them counts as one false alarm."""
        false = len(set(time_s[:split][alarm[:split]] // 300)) * 8 * 3600 / drag_s
        dragged_m = (time_s[split:][alarm[split:]] - drag_s) * drag_mps
        return false, dragged_m.min(initial=MISS_M)

    raw_m = log.place_m + path_m
    beyond_m = abs(raw_m - raw_m[let_go]) - cable_m - bow_to_gps_m
    last_in_s = {m: np.maximum.accumulate(np.where(beyond_m <= m, time_s, 0)) for m, _ in CIRCLES}
    circles = [figures(time_s - last_in_s[margin] > hold_s) for margin, hold_s in CIRCLES]
    return figures(np.r_[np.zeros(first), holding, dragging] > 0.95), circles, held
