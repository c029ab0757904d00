"""The one way in which this project compiles a function."""

import zlib
from collections.abc import Callable
from functools import cache, cached_property, update_wrapper
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first use and cache on disk. Division by zero gives inf, as in numpy."""
    return cast(Function, update_wrapper(_Deferred(function), function))


@cache
def elementwise(function: Callable[[float, float], float]) -> Any:
    """A numpy ufunc, from a function of two numbers that calls no other of ours."""
    import numba

    from streamuncertain.core.compile_cache import open_cache

    vectorized = numba.vectorize(function)
    vectorized._dispatcher.cache = open_cache(function)
    vectorized.add("f8(f8, f8)")
    return vectorized.ufunc


class _Deferred:
    """Leaves importing numba to the first call, which many commands never make."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @cached_property
    def _dispatcher(self) -> Any:
        from streamuncertain.core.compile_cache import open_cache

        self._function.__qualname__ += f"_{_source_checksum()}"  # It names the file in the cache.
        dispatcher = self._jit(nogil=True)
        dispatcher._cache = open_cache(self._function)
        return dispatcher

    @cached_property
    def _numba_type_(self) -> Any:
        """How numba sees it in another compiled function, which needs no way in from Python."""
        self._callee = self._jit(no_cpython_wrapper=True, forceinline=True)
        return self._callee._numba_type_  # It refers to `_callee` only weakly.

    def _jit(self, **options: bool) -> Any:
        import numba

        return numba.njit(error_model="numpy", no_cfunc_wrapper=True, **options)(self._function)

    __call__ = property(attrgetter("_dispatcher"))  # A method would slow every decision by 3%.


@cache
def _source_checksum() -> str:
    """Changes with any source near compiled code.

    numba watches only a function's own file, so would keep old callees and constants from others.
    """
    sources = {path: path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))}
    folders = {path.parent for path, text in sources.items() if b"\n@compiled" in text}
    near = (text for path, text in sources.items() if path.parent in folders)
    return f"{zlib.crc32(b''.join(near)):08x}"
