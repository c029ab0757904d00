"""Road snapping on a simulated town, beside fastmm, and loading a large map."""

import importlib.util
import json
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.timing import Result, best_s
from streamuncertain.core import normal
from streamuncertain.core.arrays import Floats
from streamuncertain.models.position import Position, Velocity
from streamuncertain.models.roads.cache import load_map
from streamuncertain.models.roads.matcher import Matcher
from streamuncertain.models.roads.network import METRES_PER_DEGREE
from streamuncertain.models.roads.state import FIX
from streamuncertain.models.roads.tracker import Tracker

BLOCK_M = 120.0
SEGMENTS_PER_STREET = 4
SPEED_MPS = 11.0
SIGMA_M = 4.0
BATCH = 4096
CASES = ("match {:,} fixes, results unread", "a road and a point for each of {:,} fixes")


def town(blocks: int, rng: np.random.Generator) -> tuple[Floats, list[tuple[int, int]]]:
    """An uneven grid at the equator: its junctions in metres, and the streets between them."""
    grid = np.indices((blocks, blocks)).reshape(2, -1).T * BLOCK_M
    streets = [(a, a + 1) for a in range(blocks**2) if (a + 1) % blocks]
    streets += [(a, a + blocks) for a in range(blocks**2 - blocks)]
    return grid + rng.uniform(-25, 25, grid.shape), streets


def write_map(path: Path, junctions: Floats, streets: list[tuple[int, int]]) -> Floats:
    lines = np.linspace(*junctions[np.array(streets).T], SEGMENTS_PER_STREET + 1, axis=1)
    geometries = (
        {"type": "LineString", "coordinates": line}
        for line in (lines / METRES_PER_DEGREE).round(7).tolist()
    )
    features = [{"type": "Feature", "geometry": geometry} for geometry in geometries]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return lines


def drive(
    junctions: Floats, streets: list[tuple[int, int]], fixes: int, rng: np.random.Generator
) -> Floats:
    """Noisy fixes, a second apart, of a car that turns at random."""
    neighbours: dict[int, list[int]] = {}
    for a, b in streets:
        neighbours.setdefault(a, []).append(b)
        neighbours.setdefault(b, []).append(a)
    route = list(streets[0])
    for _ in range(int(2 * fixes * SPEED_MPS / BLOCK_M)):
        route.append(rng.choice([each for each in neighbours[route[-1]] if each != route[-2]]))
    corners = junctions[route]
    along_m = np.append(0, np.hypot(*np.diff(corners, axis=0).T).cumsum())
    true = [np.interp(np.arange(fixes) * SPEED_MPS, along_m, axis) for axis in corners.T]
    return np.column_stack(true) + rng.normal(0, SIGMA_M, (fixes, 2))


def our_times_s(path: Path, fixes_m: Floats) -> tuple[float, float]:
    """For matching alone, and for all that the prior does: roads, limits and snapped positions."""
    road_map = load_map(path)
    fixes = np.zeros(len(fixes_m), FIX)
    fixes["lon"], fixes["lat"] = fixes_m.T / METRES_PER_DEGREE
    fixes["step_s"], fixes["sigma_m"], fixes["velocity_mps"] = 1.0, SIGMA_M, np.nan
    batches = np.split(fixes, range(BATCH, len(fixes), BATCH))

    def match() -> None:
        matcher = Matcher(road_map.network)
        for batch in batches:
            matcher.match(batch)

    def snap() -> None:
        tracker = Tracker(road_map)
        for batch in batches:
            errors = (normal(0.0, batch["sigma_m"]) for _ in range(2))
            radii_m = np.outer([1.18, 2.45, 5.3], batch["sigma_m"])
            speed = normal(np.full(len(batch), SPEED_MPS), 1.0)
            velocity = replace(Velocity.unknown(len(batch)), speed=speed)
            position = Position(batch["lat"], batch["lon"], *errors, *radii_m, velocity)
            tracker.follow(batch["device"], batch["step_s"], position)

    return best_s(match), best_s(snap)


def fastmm_times_s(
    lines: Floats, streets: list[tuple[int, int]], fixes_m: Floats, folder: Path
) -> tuple[float, float]:
    """For its `match` call alone, and from an array of fixes to each one's road and point.

    It sees the whole trace. Its table of shortest paths is built beforehand, as our index is.
    """
    import fastmm

    with muted():
        network = fastmm.Network()
        for index, ((a, b), line) in enumerate(zip(streets, lines.tolist(), strict=True)):
            points = [tuple(point) for point in line]
            network.add_edge(2 * index, source=a, target=b, geom=points)
            network.add_edge(2 * index + 1, source=b, target=a, geom=points[::-1])
        network.finalize()
        mode = fastmm.TransitionMode.SHORTEST
        matcher = fastmm.FastMapMatch(network, mode, 300.0, cache_dir=folder / "fastmm")

    def read() -> Any:
        return fastmm.Trajectory.from_xy_tuples(list(zip(*fixes_m.T.tolist(), strict=True)))

    def match(trace: Any) -> Any:
        return matcher.match(trace, 8, 50.0, 10.0, reverse_tolerance=20.0)

    def snap() -> None:
        steps = (step for part in match(read()).subtrajectories for step in part.segments)
        found = [(step.edges[-1].edge_id, (end := step.p1).x, end.y) for step in steps]
        assert len(found) > 0.99 * len(fixes_m)

    return best_s(partial(match, read())), best_s(snap)


@contextmanager
def muted() -> Iterator[None]:
    """fastmm logs from C++ to standard output, where the table goes."""
    sys.stdout.flush()
    saved = os.dup(1)
    with tempfile.TemporaryFile() as sink:
        os.dup2(sink.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(saved, 1)
            os.close(saved)


def run(seed: int) -> Iterator[Result]:
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as name, patch.dict(os.environ, XDG_CACHE_HOME=name):
        path = Path(name, "town.geojson")
        junctions, streets = town(40, rng)
        lines = write_map(path, junctions, streets)
        for count in (10_000, 100_000):
            fixes_m = drive(junctions, streets, count, rng)
            peers_s: tuple[float | None, ...] = (None, None)
            if importlib.util.find_spec("fastmm"):
                peers_s = fastmm_times_s(lines, streets, fixes_m, Path(name))
            for case, ours_s, peer_s in zip(
                CASES, our_times_s(path, fixes_m), peers_s, strict=True
            ):
                peer = count / peer_s if peer_s else None
                yield Result(case.format(count), count / ours_s, "fixes/s", "fastmm", peer)
        for blocks in (113, 355):
            segments = len(write_map(path, *town(blocks, rng))) * SEGMENTS_PER_STREET
            start = time.perf_counter()
            load_map(path)
            yield Result(f"index {segments:,} segments", time.perf_counter() - start, "s")
            yield Result("load them from the cache", best_s(lambda: load_map(path)), "s")
