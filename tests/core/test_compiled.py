"""No trouble with the cache of compiled code stops a program."""

import importlib.util
import sys

import numba
import pytest

from streamuncertain.core import compile_cache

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
        return bool(module.twice._dispatcher.stats.cache_hits)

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
