"""Compiles on several cores what some work is about to need.

numba compiles a function at its first call, one at a time. A small rehearsal of the work, run as
plain Python, shows which calls are coming. Processes then share them out, and fill the cache on
disk. The rehearsal's results are thrown away, and what it misses is compiled when it is called.
"""

import multiprocessing
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numba
import numpy as np

from streamuncertain.core.compile_cache import awaits_code
from streamuncertain.core.compile_passes import load_compiler, replacing
from streamuncertain.core.compiled import Deferred

MOST_PROCESSES = 3
"""More would only wait for the largest function, and each takes memory."""


class Call(NamedTuple):
    """A compiled function, and the types of its arguments."""

    function: Deferred
    signature: tuple[Any, ...]


def needs_compiling(function: Any) -> bool:
    """Whether this function has never been compiled, though its code could be kept."""
    return awaits_code(function.dispatcher._cache)


def calls_of(rehearsal: Callable[[], object]) -> list[Call]:
    """Its calls from Python to compiled code, largest first. No other thread may be making any."""
    reached: dict[Call, set[Deferred]] = {}
    stack: list[Call] = []

    def interpret(function: Deferred, *arguments: Any) -> Any:
        call = stack[0] if stack else Call(function, tuple(map(numba.typeof, arguments)))
        reached.setdefault(call, set()).add(function)
        stack.append(call)
        try:
            return function.function(*map(_with_attributes, arguments))
        finally:
            stack.pop()

    with (
        replacing(Deferred, "__call__", property(lambda f: partial(interpret, f))),
        np.errstate(all="ignore"),
        suppress(Exception),  # The real work will report it.
    ):
        rehearsal()
    return sorted(reached, key=lambda call: -sum(map(_size, reached[call])))


def _size(function: Deferred) -> int:
    return len(function.function.__code__.co_code)


class _Record(np.record):  # type: ignore[misc]
    """Has its fields as attributes, as in compiled code. numpy's would hide one named `mean`."""

    def __getattribute__(self, name: str) -> Any:
        if name != "dtype" and name in (self.dtype.names or ()):
            return _with_attributes(self[name])
        return super().__getattribute__(name)


def _with_attributes(argument: Any) -> Any:
    if isinstance(argument, np.ndarray | np.void) and argument.dtype.names:
        return argument.view((_Record, argument.dtype))
    if isinstance(argument, tuple) and hasattr(argument, "_make"):  # A named tuple.
        return argument._make(map(_with_attributes, argument))
    return argument


def compile_together(calls: list[Call]) -> None:
    """Returns once all are in the cache. Call it before starting threads, since it may fork."""
    load_compiler()  # Once, and not in each process.
    taken = multiprocessing.Value("i", 0)
    count = min(os.cpu_count() or 1, len(calls), MOST_PROCESSES) - 1
    others = [multiprocessing.Process(target=_assist, args=(calls, taken)) for _ in range(count)]
    for process in others:
        process.daemon = True
        process.start()
    _compile_untaken(calls, taken)
    for process in others:
        process.join()


def _assist(calls: list[Call], taken: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the first process to handle.
    with suppress(Exception):
        _compile_untaken(calls, taken)


def _compile_untaken(calls: list[Call], taken: Any) -> None:
    while True:
        with taken.get_lock():
            number, taken.value = taken.value, taken.value + 1
        if number >= len(calls):
            return
        function, signature = calls[number]
        function.dispatcher.compile(signature)
