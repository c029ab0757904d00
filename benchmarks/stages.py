"""The cost of a record in the window and fusion stages, and of a live 1 kHz sensor."""

import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.running import running
from benchmarks.timing import Result, best_s
from streamuncertain.stages.fusion import Fusion
from streamuncertain.stages.window import Window
from tests import probes
from tests.devices import Device

ERRORS = {"noise": "0.3 degC", "accuracy": "0.5 degC"}
LIVE_S = 10
LIVE_CONFIG = """
sources:
  probe:
    driver: sensor
    port: {port}
    fields:
      temperature: {{unit: degC, noise: 0.3 degC, accuracy: 0.5 degC}}
alerts:
  hot: {{when: probe.temperature > 30 degC}}
"""


def run(seed: int) -> Iterator[Result]:
    rng = np.random.default_rng(seed)
    stages = {
        "window of 10 records": Window(input="probe.a", over="10 s"),
        "window of 10,000 records": Window(input="probe.a", over="10000 s"),
        "fusion of three sensors": Fusion(input=["probe.a", "probe.b", "probe.c"]),
    }
    for count in (20_000, 200_000):
        columns = dict(zip("abc", rng.normal(20, 0.3, (3, count)), strict=True))
        scope, batch = probes.probes(np.arange(count), ERRORS, **columns)
        for name, stage in stages.items():
            span_s = best_s(partial(probes.run, stage, scope, batch))
            yield Result(f"{name}, {count:,} records", 1e6 * span_s / count, "µs/record")
    if Path("/proc/self/stat").exists():
        yield Result("a live sensor at 1 kHz", 100 * _live_load(rng), "% of a core")


def _live_load(rng: np.random.Generator) -> float:
    """Write a line each millisecond to a pseudo-terminal that `run` is reading."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Device(Path(folder, "probe")) as probe,
        running(LIVE_CONFIG.format(port=probe.name), Path(folder)) as live,
    ):
        while not live.has_raised("hot", 0.1):  # Compilation is not the steady load.
            probe.say(b"40\n")
        start_s, cpu_s = time.monotonic(), live.cpu_s()
        for count, value in enumerate(rng.normal(20, 0.3, 1000 * LIVE_S)):
            time.sleep(max(0, start_s + count / 1000 - time.monotonic()))
            probe.say(b"%.2f\n" % value)
        load = (live.cpu_s() - cpu_s) / (time.monotonic() - start_s)
        assert live.has_raised("hot", 1), "it has not resolved"
        probe.say(b"40\n")
        assert live.has_raised("hot", 1), "it has not kept up"
    return load
