"""How long a command takes to start: for help, warm, and the first time after installing."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.timing import COMMAND, Result, best_s, call
from benchmarks.walks import CONFIG, write_walk

RULE_TESTS = Path(__file__).resolve().parents[1] / "replay"

# What a replay of NMEA uses.
IMPORTS = "import click, numba, numpy, pydantic.main, pynmea2, ruamel.yaml, serial, trio"


def run(seed: int) -> Iterator[Result]:
    yield Result("--help", best_s(partial(call, "--help"), 5), "s")
    with tempfile.TemporaryDirectory() as name:
        config, log = Path(name, "walk.yaml"), Path(name, "walk.nmea")
        config.write_text(CONFIG)
        write_walk(log, np.random.default_rng(seed), 20)
        replay = partial(subprocess.run, [COMMAND, "replay", config, log], capture_output=True)

        warm_s = best_s(partial(replay, check=True), 7)
        imports_s = best_s(partial(subprocess.run, [sys.executable, "-c", IMPORTS], check=True), 7)
        yield Result("replay of 20 fixes, warm", warm_s, "s", "imports", imports_s)
        cold = os.environ | {"NUMBA_CACHE_DIR": name, "PYTHONPYCACHEPREFIX": name}
        yield Result("the same, compiling", best_s(partial(replay, check=True, env=cold), 1), "s")
    yield from map(_first_test, ("anchor", "fleet"))


def _first_test(name: str) -> Result:
    """With no compiled code and no indexed map, as in a CI job that keeps no cache."""
    argv = [COMMAND, "test", RULE_TESTS / f"{name}.test.yaml"]
    with tempfile.TemporaryDirectory() as caches:
        empty = os.environ | {"NUMBA_CACHE_DIR": caches, "XDG_CACHE_HOME": caches}
        test = partial(subprocess.run, argv, capture_output=True, check=True, env=empty)
        first_s, warm_s = best_s(test, 1), best_s(test)
    return Result(f"the first test of {name}", first_s, "s", "warm", warm_s)
