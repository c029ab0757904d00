"""Simulated vans among 1,000 sites in one 20 km city: the cost of places, rules and devices.

Replays are whole processes, by CPU time. The script beside them tests bare points with shapely's
STRtree, and has no probabilities. Live figures are one message through the pipeline, with no I/O.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from benchmarks.timing import COMMAND, Result
from streamuncertain.config.load import load_config
from streamuncertain.engine.actors import Pipeline
from streamuncertain.engine.intake import Intake, Packet
from streamuncertain.engine.messages import Start
from tests import cities
from tests.pipelines import NOON_S

SIDE_M, SITES, FIXES = 20_000, 1000, 400_000
SOURCES = {"s": cities.VANS | {"most_devices": 200_000}}
BY_HAND = """
import json, sys, numpy as np, shapely
columns = {"names": ["time", "van", "lat", "lon", "accuracy"], "formats": ["f8", "U9", "f8", "f8", "f8"]}
fixes = np.loadtxt(sys.argv[1], columns, delimiter=",", skiprows=1)
sites = [shapely.geometry.shape(each["geometry"]) for each in json.load(open(sys.argv[2]))["features"]]
rows, numbers = shapely.STRtree(sites).query(shapely.points(fixes["lon"], fixes["lat"]), "within")
seen_s = {}
for (time_s, van), site in zip(fixes[["time", "van"]][rows].tolist(), numbers.tolist()):
    if time_s - seen_s.get((van, site), 0) > 15:
        print(json.dumps({"time": time_s, "device": van, "zone": site}))
    seen_s[van, site] = time_s
"""  # noqa: E501


def process(*argv: object) -> tuple[float, float, list[dict[str, Any]]]:
    """Its CPU seconds, its peak megabytes, and the JSON lines that it printed."""
    with tempfile.TemporaryFile("w+") as output:
        child = subprocess.Popen(list(map(str, argv)), stdout=output, stderr=subprocess.DEVNULL)
        _, child.returncode, usage = os.wait4(child.pid, 0)
        if child.returncode:
            raise subprocess.CalledProcessError(child.returncode, child.args)
        output.seek(0)
        return (
            usage.ru_utime + usage.ru_stime,
            usage.ru_maxrss / 1024,
            list(map(json.loads, output)),
        )


def replayed(config: dict[str, Any], log: Path) -> tuple[float, float, list[dict[str, Any]]]:
    (path := log.with_name("fleet.yaml")).write_text(json.dumps(config, indent=1))
    return process(COMMAND, "replay", path, log, "--format", "json")


def live_ms(config: dict[str, Any], places_m: np.ndarray, idle: int = 0) -> float:
    """The mean for one van's fixes, after `idle` others have each spoken once."""
    plan, rng = load_config(config, live=False), np.random.default_rng(0)
    intake, pipeline = Intake(plan.sources, NOON_S, 0.0), Pipeline(plan, Start(NOON_S), live=True)

    def hear(time_s: float, fixes: dict[str, complex]) -> None:
        packets = [
            Packet(NOON_S + time_s, "data", "s", json.dumps(cities.fix(at)).encode(), f"home/{van}")
            for van, at in fixes.items()
        ]
        for arrivals in intake.take(packets):
            pipeline(arrivals)

    hear(0, {f"idle{n}": at for n, at in enumerate(cities.scattered(rng, idle, SIDE_M))})
    spans_s = []
    for step, at in enumerate(places_m):
        began_s = time.process_time()
        hear(10 + step, {"van": at})
        spans_s.append(time.process_time() - began_s)
    return 1000 * float(np.mean(spans_s[len(spans_s) // 4 :]))


def run(seed: int) -> Iterator[Result]:
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as name:
        folder, centres_m = Path(name), cities.scattered(rng, SITES, SIDE_M)
        sites = [cities.site(f"z{n}", at, rng.uniform(50, 100)) for n, at in enumerate(centres_m)]
        each = {"sources": SOURCES, "zones": cities.sites_file(folder, sites)}
        each["alerts"] = {"visit": cities.VISIT}

        def one_by_one(count: int) -> dict[str, Any]:
            zones: dict[str, Any] = {}
            for number in range(count):
                zones |= cities.sites_file(folder, [sites[number]], f"z{number}")
            alerts = {f"in_{zone}": {"when": f"inside(s.position, {zone})"} for zone in zones}
            return {"sources": SOURCES, "zones": zones, "alerts": alerts}

        def log(vans: int, fixes: int) -> Path:
            places_m = cities.drives(rng, vans, fixes // vans, SIDE_M)
            return cities.write_log(folder / f"{vans}-{fixes}.csv", places_m)

        short, few = log(1000, FIXES // 10), log(1000, FIXES)
        replayed(each, short)  # Compiles, if need be.
        by_hand_s, _, bare = process(sys.executable, "-c", BY_HAND, few, folder / "sites.geojson")
        few_s, _, events = replayed(each, few)
        yield Result("1,000 named places, 400,000 fixes", few_s, "s", "bare points", by_hand_s)
        no_rule_s = replayed({"sources": SOURCES}, few)[0]
        yield Result("the same fixes with no rule", no_rule_s, "s", "bare points", by_hand_s)
        arrivals = [e for e in events if (e["alert"], e["state"]) == ("visit", "firing")]
        yield Result("arrivals found", len(arrivals), "", "bare points", len(bare))
        shapes = np.array([shapely.geometry.shape(site["geometry"]) for site in sites])
        named = [(int(e["zone"][1:]), e["position"]["lon"], e["position"]["lat"]) for e in arrivals]
        number, lon, lat = np.array(named).T
        is_right = shapely.contains_xy(shapes[number.astype(int)], lon, lat)
        yield Result("arrivals whose position is in the named site", 100 * is_right.mean(), "%")

        many_s, peak_mb, _ = replayed(each, log(100_000, FIXES))
        yield Result("the same fixes from 100,000 vans", many_s, "s", "1,000 vans", few_s)
        yield Result("peak memory with 100,000 vans", peak_mb, "MB")
        ten_s, all_s = (replayed(one_by_one(count), short)[0] for count in (10, SITES))
        yield Result("1,000 rules of one site, 40,000 fixes", all_s, "s", "10 rules", ten_s)

        drive_m = cities.drives(rng, 1, 1200, SIDE_M, step_s=1)[:, 0]
        ten_ms, all_ms = (live_ms(one_by_one(count), drive_m) for count in (10, SITES))
        yield Result("one live fix under 1,000 rules", all_ms, "ms", "10 rules", ten_ms)
        few_ms, many_ms = (live_ms(each, drive_m, idle) for idle in (1000, 50_000))
        yield Result("one live fix among 50,000 idle vans", many_ms, "ms", "among 1,000", few_ms)
