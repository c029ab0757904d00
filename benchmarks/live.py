"""Live: from a burst's last byte to its event, the CPU used meanwhile, and a simulated week."""

import os
import tempfile
import time
import tty
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import trio

from benchmarks.running import resident_mb, running
from benchmarks.timing import Result
from benchmarks.walks import CONFIG, path_m
from replay.simulate import START_S, nmea
from streamuncertain.config.load import load_config
from streamuncertain.delivery.delivery import open_delivery
from streamuncertain.engine.actors import Pipeline
from streamuncertain.engine.intake import Intake, Packet
from streamuncertain.engine.messages import Start

EVENTS = 500
IDLE_S = 10
DAY_S = 86_400
FIXES_A_BATCH = 10


def run(seed: int) -> Iterator[Result]:
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as folder:
        yield from _latency(Path(folder), rng)
    with tempfile.TemporaryDirectory() as folder:
        yield from trio.run(_week, Path(folder), rng)


def _latency(folder: Path, rng: np.random.Generator) -> Iterator[Result]:
    """A car circles at 15° a second, so that `turned` fires or resolves with each burst."""
    bearing = np.radians(15 * np.arange(EVENTS + IDLE_S + 20))
    bursts = iter(nmea(rng, 60 * np.c_[np.sin(bearing), np.cos(bearing)]))
    device, port = os.openpty()
    tty.setraw(port)
    config = CONFIG.replace("port: auto", f"port: {os.ttyname(port)}, baud: 9600")
    config += "  turned: {when: 'cos(12 * gps.course) > 0'}\n"
    with running(config, folder) as live:

        def load(send_each_second: bool) -> float:
            before_s = live.cpu_s()
            for _ in range(IDLE_S):
                os.write(device, next(bursts).encode() if send_each_second else b"")
                time.sleep(1)
            return 100 * (live.cpu_s() - before_s) / IDLE_S

        yield Result("CPU with a silent receiver", load(False), "% of a core")
        yield Result("CPU with a 1 Hz receiver", load(True), "% of a core")
        live.has_raised("", 0.1)  # Discards the events so far.
        delays_ms = []
        for _ in range(EVENTS):
            burst = next(bursts).encode()
            os.write(device, burst[:-8])
            time.sleep(0.03)
            start_s = time.perf_counter()
            os.write(device, burst[-8:])
            assert live.has_raised("turned", 5)
            delays_ms.append(1000 * (time.perf_counter() - start_s))
    os.close(device)
    os.close(port)
    for name, share in (("median", 50), ("99th percentile", 99)):
        yield Result(f"last byte to event, {name}", float(np.percentile(delays_ms, share)), "ms")


async def _week(folder: Path, rng: np.random.Generator) -> list[Result]:
    """The live intake, pipeline, state file and a file sink, fed a week's packets flat out."""
    config, state = folder / "week.yaml", folder / "state"
    config.write_text(CONFIG + "sinks: {log: {use: file, path: events.jsonl}}")
    plan, used = load_config(config), []
    intake = Intake(plan.sources, START_S, 0.0)

    async def feed(outbox: trio.MemorySendChannel) -> None:
        for start in range(0, 7 * DAY_S, 3600):
            bursts = nmea(rng, path_m(rng, 3600), start_s=START_S + start)
            packets = [
                Packet(START_S + start + second, "data", "gps", burst.encode())
                for second, burst in enumerate(bursts)
            ]
            for first in range(0, len(packets), FIXES_A_BATCH):
                for arrivals in intake.take(packets[first : first + FIXES_A_BATCH]):
                    await outbox.send(arrivals)
            state_mb = sum(file.stat().st_size for file in folder.glob("state*")) / 2**20
            used.append((resident_mb(os.getpid()), state_mb))
        outbox.close()

    async with open_delivery(plan.sinks, state, {}, "json") as delivery:
        outbox, arrivals = trio.open_memory_channel(1)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(feed, outbox)
            async for judgement in Pipeline(plan, Start(START_S), True).start(nursery, arrivals):
                await delivery.commit(judgement.outcome)
    return [
        Result(f"{name} after a simulated week", week, "MB", "after a day", day)
        for name, day, week in zip(("memory", "state file"), used[23], used[-1], strict=True)
    ]
