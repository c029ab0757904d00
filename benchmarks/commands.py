"""What each command, and the page, costs a live run of 1,000 simulated phones, and of 10,000.

The run serves the page and publishes, and a tenth of its phones have an alert firing. A figure is
the run's own CPU time, less what it uses when idle, since that is what could delay an alarm.
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx
import numpy as np

from benchmarks.receivers import Mosquitto
from benchmarks.running import Running, running
from benchmarks.timing import Result, call
from tests import cities
from tests.conftest import free_port, is_listening, wait_until

PHONES, SITES, SIDE_M, REPEATS, IDLE_S = 1000, 1000, 14_000, 5, 10
CONFIG = """
sources:
  s: {{driver: http, listen: "127.0.0.1:{port}", stale_after: 1 h, most_devices: 20000}}
zones:
  sites: {{file: sites.geojson}}
alerts:
  visit: {{when: "inside(s.position, sites)", each: sites}}
  fast: {{when: s.speed > 90 km/h}}
publish: {{broker: "{broker}"}}
sinks:
  log: {{use: file, path: events.jsonl}}
"""


def run(seed: int) -> Iterator[Result]:
    usual, large = (_costs_ms(np.random.default_rng(seed), n) for n in (PHONES, 10 * PHONES))
    for case, cost_ms in large.items():
        yield Result(f"{case}, among 10,000 phones", cost_ms, "ms", "among 1,000", usual[case])


def _costs_ms(rng: np.random.Generator, phones: int) -> dict[str, float]:
    port, page = free_port(), free_port()
    with (
        tempfile.TemporaryDirectory() as name,
        Mosquitto(Path(name), "allow_anonymous true") as broker,
        httpx.Client(timeout=60) as client,
    ):
        folder, centres_m = Path(name), cities.scattered(rng, SITES, SIDE_M)
        cities.sites_file(folder, [cities.site(f"z{n}", at) for n, at in enumerate(centres_m)])
        config, state = CONFIG.format(port=port, broker=broker.address), folder / "state"

        def command(name: str, *arguments: object) -> None:
            call(name, folder / "live.yaml", *arguments, "--state", state)

        def get(path: str) -> None:
            client.get(f"http://127.0.0.1:{page}/{path}").read()

        def report(phone: int, place_m: complex) -> None:
            query = {"id": phone, "timestamp": time.time(), "speed": 0, **cities.fix(place_m)}
            client.post(f"http://127.0.0.1:{port}", params=query).raise_for_status()

        with running(config, folder, "--dashboard-address", str(page), "--dashboard") as live:
            wait_until(lambda: is_listening(port))
            with ThreadPoolExecutor(16) as threads:
                list(threads.map(report, range(phones), cities.scattered(rng, phones, SIDE_M)))
            time.sleep(IDLE_S)  # Until their events are sent.
            retired = iter(range(phones))
            work = {
                "`status`": partial(command, "status"),
                "`ack`": partial(command, "ack"),
                "`forget`": lambda: command("forget", next(retired)),
                "`disarm` and `arm`": lambda: [command(each, "fast") for each in ("disarm", "arm")],
                "`reload`": partial(command, "reload"),
                "the page's data": partial(get, "snapshot"),
                "`/metrics`": partial(get, "metrics"),
                "`/healthz`": partial(get, "healthz"),
            }
            began_s = live.cpu_s()
            time.sleep(IDLE_S)
            idle = (live.cpu_s() - began_s) / IDLE_S
            costs_ms = {case: _cost_ms(live, each, idle) for case, each in work.items()}
            return {"an idle second": 1000 * idle} | costs_ms


def _cost_ms(live: Running, work: Callable[[], object], idle: float) -> float:
    cpu_s, began_s = live.cpu_s(), time.monotonic()
    for _ in range(REPEATS):
        work()
        time.sleep(1)
    return 1000 * max(live.cpu_s() - cpu_s - idle * (time.monotonic() - began_s), 1e-3) / REPEATS
