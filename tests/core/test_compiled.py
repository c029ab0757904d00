"""Compiling: its cache, which no trouble may make stop a program, and its rehearsal."""

import importlib.util
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from streamuncertain.config.load import load_config
from streamuncertain.core import compile_ahead, compile_cache
from streamuncertain.core.compiled import compiled
from streamuncertain.engine.probe import probe

SOURCE = """
from streamuncertain.core.compiled import compiled, elementwise

@compiled
def twice(x):
    return 2 * x

def plus(x, y):
    return x + y

def answers():
    return twice(21.0), elementwise(plus)(40.0, 2.0)
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Imports a module afresh and runs it. Gives whether its code came from the cache."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    compile_cache._warn_unsaved.cache_clear()
    (path := tmp_path / "sums.py").write_text(SOURCE)

    def start():
        spec = importlib.util.spec_from_file_location("sums", path)
        spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
        monkeypatch.setitem(sys.modules, "sums", module)
        assert module.answers() == (42, 42)
        return bool(module.twice.dispatcher.stats.cache_hits)

    return start


def zero_the_middle(content):
    return content[:1000] + bytes(500) + content[1500:]


@pytest.mark.parametrize(
    ("files", "damage"),
    [("*.nbi", lambda _: b""), ("*.nbc", lambda _: b""), ("*.nbc", zero_the_middle)],
)
def test_a_damaged_file_is_replaced(start, tmp_path, files, damage):
    assert not start()
    paths = list(tmp_path.rglob(files))
    assert len(paths) == 2
    for path in paths:
        path.write_bytes(damage(path.read_bytes()))
    assert not start()
    assert start()


def test_with_no_folder_to_write_in_it_runs_and_warns_once(start, tmp_path, monkeypatch, caplog):
    (blocked := tmp_path / "__pycache__").touch()  # A file in its place stops even root.
    for variable in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(blocked / "home"))
    assert not start()
    assert caplog.text.count("NUMBA_CACHE_DIR") == 1


def test_cached_code_runs_in_a_process_that_has_compiled_nothing(start, tmp_path):
    start()
    code = "import sys, sums; sums.twice(1.0); assert 'scipy.linalg' not in sys.modules\n"
    environment = {name: text for name, text in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    argv = [sys.executable, "-c", code + "assert sums.answers() == (42, 42)"]
    assert subprocess.run(argv, cwd=tmp_path, env=environment).returncode == 0


STATE = np.dtype([("mean", float), ("inner", [("count", int)])])


@compiled
def _count(inner):
    inner.count += 1
    return inner.count


@compiled
def _average(states, value):
    state = states[0]
    state.mean += (value - state.mean) / _count(state.inner)


@compiled
def _same(array):
    return array


@compiled
def _first(array):
    return _same(array)[0]


def test_a_rehearsal_finds_the_calls_from_python_and_compiles_nothing():
    states = np.zeros(1, STATE)

    def rehearsal():
        _average(states, 2.0)
        _average(states, 4.0)
        raise ValueError("it ends the rehearsal, and no more")

    [call] = compile_ahead.calls_of(rehearsal)
    assert call.function is _average
    assert states.tolist() == [(3.0, (2,))]
    assert not _average.dispatcher.signatures

    _average(states, 6.0)
    assert states.tolist() == [(4.0, (3,))]
    assert _average.dispatcher.signatures == [call.signature]


def test_a_function_that_counts_no_references_may_not_return_an_array():
    with pytest.raises(Exception, match="use compiled_allocating"):
        _first(np.ones(1))


@pytest.mark.parametrize("name", ["anchor", "fleet"])
def test_a_rehearsal_runs_through_the_whole_pipeline(name):
    """Or the first run would compile the rest one function at a time."""
    plan = load_config(Path(__file__).parents[2] / "configs" / f"{name}.yaml", live=False)
    judgements = []
    calls = compile_ahead.calls_of(lambda: judgements.append(probe(plan)))
    assert judgements[0].frame.batches.keys() == plan.streams.keys()
    assert pickle.loads(pickle.dumps(calls)) == calls  # As where processes are spawned.
