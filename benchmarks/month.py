"""A simulated month of a live fleet whose vans come and go, with reloads and restarts."""

import gc
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import trio

from benchmarks.running import resident_mb
from benchmarks.timing import Result
from replay.simulate import START_S
from streamuncertain.config.load import load_config
from streamuncertain.config.plan import Plan
from streamuncertain.delivery.delivery import open_delivery
from streamuncertain.engine.actors import Pipeline
from streamuncertain.engine.commands import Forget, Reload
from streamuncertain.engine.intake import Intake, Packet
from streamuncertain.engine.messages import Start

DAYS, DAYS_A_RUN, VANS, EVERY_S = 30, 5, 48, 300


def _plan(folder: Path, hour: int) -> Plan:
    fields = {"cargo": {"unit": "degC", "accuracy": "0.5 degC"}}
    vans = {"driver": "mqtt", "broker": "localhost", "topic": "vans/+", "position": True}
    return load_config(
        {
            "sources": {"vans": vans | {"fields": fields}},
            "stages": {"hour": {"use": "window", "input": "vans.cargo", "over": "1 h"}},
            "zones": {"depot": {"circle": {"lat": 50, "lon": 5, "radius": "500 m"}}},
            "alerts": {
                "out": {"when": "outside(vans.position, depot)", "for": "10 min"},
                "warm": {"when": f"hour.max > {7 + hour % 4} degC"},
            },
            "sinks": {"log": {"use": "file", "path": str(folder / "events.jsonl")}},
        }
    )


def _packets(rng: np.random.Generator, hour: int) -> Iterator[Packet]:
    """Each hour one van is new, and the oldest is forgotten."""
    begins_s = START_S + hour * 3600
    for time_s in range(int(begins_s), int(begins_s) + 3600, EVERY_S):
        for place, van in enumerate(range(hour, hour + VANS), 1):
            lat = 50 + 0.01 * np.sin(time_s / 5000 + van)
            message = {"lat": lat, "lon": 5, "acc": 10, "cargo": round(rng.normal(4, 2), 1)}
            yield Packet(
                time_s + place, "data", "vans", json.dumps(message).encode(), f"vans/{van}"
            )
    yield Packet(begins_s + 3599, "request", payload=Forget(device=str(hour)))


async def _month(folder: Path, rng: np.random.Generator) -> list[tuple[float, float]]:
    """The memory and the state file's size at the end of each day."""
    used = []
    for first in range(0, DAYS * 24, DAYS_A_RUN * 24):
        plan = _plan(folder, first)
        async with open_delivery(plan.sinks, folder / "state", {}, "json") as delivery:
            start = Start(START_S + first * 3600, delivery.saved())
            pipeline = Pipeline(plan, start, live=True)
            intake = Intake(plan.sources, start.clock_s, start.offset_s)
            for hour in range(first, first + DAYS_A_RUN * 24):
                packets = list(_packets(rng, hour))
                if hour % 6 == 5:
                    plan = _plan(folder, hour)
                    intake.next_drivers = plan.sources
                    packets.append(packets[-1]._replace(payload=Reload()))
                for arrivals in intake.take(packets):
                    if isinstance(arrivals.command, Reload):
                        start = Start(arrivals.wall_s, delivery.saved(), is_restart=False)
                        pipeline = Pipeline(plan, start, live=True, old=pipeline)
                    await delivery.commit(pipeline(arrivals).outcome)
                if hour % 24 == 23:
                    await delivery.drain()
                    gc.collect()
                    state_mb = sum(file.stat().st_size for file in folder.glob("state*")) / 2**20
                    used.append((resident_mb(os.getpid()), state_mb))
    return used


def run(seed: int) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        used = trio.run(_month, Path(folder), np.random.default_rng(seed))
    for name, early, late in zip(("memory", "state file"), used[4], used[-1], strict=True):
        yield Result(f"{name} after a simulated month", late, "MB", "after five days", early)
