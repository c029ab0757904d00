"""The one way in which this project compiles a function."""

import zlib
from collections.abc import Callable
from functools import cache, cached_property, update_wrapper
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first use and cache on disk. Division by zero gives inf, as in numpy.

    The function works in the arrays that it is given, and neither makes nor returns one. numba
    then counts no references, which would slow both the compiler and the code.
    """
    return cast(Function, update_wrapper(Deferred(function, allocates=False), function))


def compiled_allocating(function: Function) -> Function:
    """As `compiled`, for a function that makes arrays, or calls a method such as `max` on one."""
    return cast(Function, update_wrapper(Deferred(function, allocates=True), function))


@cache
def elementwise(function: Callable[[float, float], float]) -> Any:
    """A numpy ufunc, from a function of two numbers that calls no other of ours."""
    import numba

    from streamuncertain.core.compile_cache import open_cache
    from streamuncertain.core.compile_passes import load_compiler

    load_compiler()  # Its loop is compiled at each start.
    vectorized = numba.vectorize(function)
    vectorized._dispatcher.cache = open_cache(function)
    vectorized.add("f8(f8, f8)")
    return vectorized.ufunc


class Deferred:
    """Leaves importing numba to the first call, which many commands never make."""

    def __init__(self, function: Callable[..., Any], allocates: bool) -> None:
        self.function, self._allocates = function, allocates

    @cached_property
    def dispatcher(self) -> Any:
        from streamuncertain.core import compile_cache, compile_passes

        self.function.__qualname__ += f"_{_source_checksum()}"  # It names the file in the cache.
        dispatcher = compile_passes.entry(self.function, self._allocates)
        dispatcher._cache = compile_cache.open_cache(self.function)
        return dispatcher

    @cached_property
    def _numba_type_(self) -> Any:
        """How numba sees it in another compiled function, which needs no way in from Python."""
        from streamuncertain.core import compile_passes

        self._helper = compile_passes.helper(self.function, self._allocates)
        return self._helper._numba_type_  # It refers to `_helper` only weakly.

    def __reduce__(self) -> str:
        return self.function.__name__

    __call__ = property(attrgetter("dispatcher"))  # A method would slow each decision by 3%.


@cache
def _source_checksum() -> str:
    """Changes with any source near compiled code.

    numba watches only a function's own file, so would keep old callees and constants from others.
    """
    sources = {path: path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))}
    folders = {path.parent for path, text in sources.items() if b"\n@compiled" in text}
    near = (text for path, text in sources.items() if path.parent in folders)
    return f"{zlib.crc32(b''.join(near)):08x}"
