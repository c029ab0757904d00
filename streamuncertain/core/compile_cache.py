"""numba's cache on disk, made so that no trouble with it can stop a program.

numba has no public way to do this, which is why pyproject.toml bounds its version.
"""

import logging
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core import caching, serialize
from numba.core.runtime import rtsys


def open_cache(function: Callable[..., Any]) -> Any:
    """The cache for a function, which stores nothing if no folder can be written."""
    try:
        return _ForgivingCache(function)
    except (RuntimeError, OSError):
        _warn_unsaved()
        return caching.NullCache()


def awaits_code(cache: Any) -> bool:
    """Whether this cache could hold code, and has none yet."""
    return isinstance(cache, _ForgivingCache) and not Path(cache._cache_file._index_path).exists()


class _Checksummed(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """Damaged machine code would crash the process, so it is stored with zlib's checksum."""

    def reduce(self, result: Any) -> bytes:
        return zlib.compress(serialize.dumps(super().reduce(result)), level=0)

    def rebuild(self, context: Any, stored: bytes) -> Any:
        return super().rebuild(context, pickle.loads(zlib.decompress(stored)))


class _ForgivingCache(caching.FunctionCache):  # type: ignore[misc]
    """Compiles again what it cannot load, and goes on without what it cannot save."""

    _impl_class = _Checksummed

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # numba would first import all that its compiler needs: a quarter of a short command.
            rtsys.initialize(context)
            return self._load_overload(signature, context)
        except Exception:  # Unpickling a damaged file raises all kinds.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        try:
            super().save_overload(signature, result)
        except Exception:
            _warn_unsaved()


@cache
def _warn_unsaved() -> None:
    logging.getLogger("streamuncertain").warning(
        "Compiled code cannot be saved, so every start will be slow.\n"
        "  Name a folder that can be written in NUMBA_CACHE_DIR."
    )
