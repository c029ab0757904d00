"""Each kind of rule at its usual size and ten times that: by library, by command, and live.

All data is simulated, and all times are CPU times. The library's includes making the rule's table,
and the command's includes starting. Live is the pipeline's work for one message, with no I/O.
"""

import json
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import streamuncertain as su
from benchmarks.fleet import process
from benchmarks.timing import COMMAND, Result
from streamuncertain.config.load import load_config
from streamuncertain.engine.actors import Pipeline
from streamuncertain.engine.intake import Intake, Packet
from streamuncertain.engine.messages import Start
from tests import boats, cities
from tests.pipelines import NOON_S

DEVICES, RECORDS_EACH, SITES, NIGHT_S = 20, 1000, 100, 30_000
SIDE_M, LIVE_MESSAGES = 10_000, 300
FREEZERS = cities.VANS | {
    "stale_after": "2 h",
    "fields": {
        "temperature": {"unit": "degC", "accuracy": "0.5 degC", "noise": "0.1 degC"},
        "door": {"values": ["open", "closed"]},
    },
}
VANS = cities.VANS | {"parameters": {"limit": "45 km/h"}}
BOAT = cities.VANS | {"topic": "home/d0"}


class Size(NamedTuple):
    """As multiples of the usual. A fleet that has more devices has more sites too."""

    length: int = 1
    breadth: int = 1


Log = Callable[[np.random.Generator, Size], pd.DataFrame]


def _by_step_and_device(step_s: float, **columns: Any) -> pd.DataFrame:
    steps, devices = np.shape(next(iter(columns.values())))
    row = np.arange(steps * devices)
    table = {"time": NOON_S + row * step_s / devices, "device": [f"d{n}" for n in row % devices]}
    cells = {
        name: np.broadcast_to(each, (steps, devices)).ravel() for name, each in columns.items()
    }
    return pd.DataFrame(table | cells).round(6)


def vans(rng: np.random.Generator, size: Size) -> pd.DataFrame:
    places_m = cities.drives(rng, DEVICES * size.breadth, RECORDS_EACH * size.length, SIDE_M)
    lat, lon = cities.lat_lon(places_m)
    return _by_step_and_device(10, lat=lat, lon=lon, accuracy=8)


def freezers(rng: np.random.Generator, size: Size) -> pd.DataFrame:
    shape = RECORDS_EACH * size.length, DEVICES * size.breadth
    cycle = np.sin(np.arange(shape[0])[:, None] / 40 + rng.uniform(0, 7, shape[1]))
    door = np.where(rng.random(shape) < 0.02, "open", "closed")
    temperature = (-17 + 4 * cycle + rng.normal(0, 0.1, shape)).round(1)
    return _by_step_and_device(300, temperature=temperature, door=door)


def boat(rng: np.random.Generator, size: Size) -> pd.DataFrame:
    place_m = boats.swinging(rng, NIGHT_S * size.length)[0]
    lat, lon = cities.lat_lon(
        place_m[:, None] + rng.normal(0, 0.5, (len(place_m), 2)) @ [[1], [1j]]
    )
    return _by_step_and_device(1, lat=lat, lon=lon, accuracy=4).drop(columns="device")


class Feature(NamedTuple):
    source: dict[str, Any]
    log: Log
    alert: dict[str, Any]
    stage: dict[str, Any] | None = None


FEATURES = {
    "the anchor watch": Feature(
        BOAT,
        boat,
        {"when": "t.dragging"},
        {"use": "anchor", "input": "s", "cable": "40 m", "bow_to_gps": "8 m"},
    ),
    "`each`, with `for`": Feature(VANS, vans, cities.VISIT | {"for": "10 s"}),
    "`ahead` of a position, with `each`": Feature(
        VANS, vans, {"when": "distance(ahead(s.position, 30 s), sites) < 300 m", "each": "sites"}
    ),
    "`during`, and a device's parameter": Feature(
        VANS, vans, {"when": "s.speed > s.limit", "during": "22:00-14:00", "for": "30 s"}
    ),
    "a text value, with `for`": Feature(
        FREEZERS, freezers, {"when": 's.door == "open"', "for": "2 min"}
    ),
    "`ahead` of a number": Feature(
        FREEZERS, freezers, {"when": "ahead(s.temperature, 1 h) > -14 degC"}
    ),
    "a `window` on sparse readings": Feature(
        FREEZERS,
        freezers,
        {"when": "t.mean > -14 degC"},
        {"use": "window", "input": "s.temperature", "over": "30 min"},
    ),
}


def _config(feature: Feature, rng: np.random.Generator, size: Size, folder: Path) -> Path:
    config = {"time_zone": "UTC", "sources": {"s": feature.source}, "alerts": {"a": feature.alert}}
    if feature.stage:
        config["stages"] = {"t": feature.stage}
    if "each" in feature.alert:
        centres_m = cities.scattered(rng, SITES * size.breadth, SIDE_M)
        sites = [cities.site(f"z{n}", at, rng.uniform(50, 100)) for n, at in enumerate(centres_m)]
        config["zones"] = cities.sites_file(folder, sites)
    (path := folder / "config.yaml").write_text(json.dumps(config, indent=1))
    return path


def _library_s(config: Path, log: pd.DataFrame) -> float:
    began_s = time.process_time()
    su.replay(config, log).table("a")
    return time.process_time() - began_s


def _command_s(config: Path, log: pd.DataFrame) -> float:
    log.to_csv(path := config.with_name("log.csv"), index=False)
    return process(COMMAND, "replay", config, path, "--format", "json")[0]


def _live_ms(config: Path, log: pd.DataFrame) -> float:
    """For the log's last messages, which come one by one after the rest have come in bulk."""
    plan = load_config(config, live=False)
    intake, pipeline = Intake(plan.sources, NOON_S, 0.0), Pipeline(plan, Start(NOON_S), live=True)
    packets = [
        Packet(row["time"], "data", "s", json.dumps(row).encode(), f"home/{device}")
        for row in log.to_dict("records")
        for device in [row.pop("device", "d0")]
    ]

    def hear(packets: list[Packet], at_a_time: int) -> None:
        for first in range(0, len(packets), at_a_time):
            for arrivals in intake.take(packets[first : first + at_a_time]):
                pipeline(arrivals)

    hear(packets[:-LIVE_MESSAGES], 4000)
    began_s = time.process_time()
    hear(packets[-LIVE_MESSAGES:], 1)
    return 1000 * (time.process_time() - began_s) / LIVE_MESSAGES


INTERFACES = {"library": (_library_s, "s"), "command": (_command_s, "s"), "live": (_live_ms, "ms")}


def run(seed: int) -> Iterator[Result]:
    for name, feature in FEATURES.items():
        rng, sizes = np.random.default_rng(seed), {"as long": Size(length=10)}
        if feature.source is not BOAT:
            sizes["the devices"] = Size(breadth=10)
        with tempfile.TemporaryDirectory() as folder:
            config, log = _config(feature, rng, Size(), Path(folder)), feature.log(rng, Size())
            _library_s(config, log)  # Compiles, if need be.
            usual = {way: cost(config, log) for way, (cost, _) in INTERFACES.items()}
            for growth, size in sizes.items():
                config, log = _config(feature, rng, size, Path(folder)), feature.log(rng, size)
                for way, (cost, unit) in INTERFACES.items():
                    case = f"{name}, {way}, ten times {growth}"
                    yield Result(case, cost(config, log), unit, "usual", usual[way])
