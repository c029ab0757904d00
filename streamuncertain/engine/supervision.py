"""Keeps one part's failure from ending a live run."""

import logging
from collections.abc import Callable
from typing import Generic, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

log = logging.getLogger("streamuncertain")


class Supervised(Generic[Arguments, Result]):
    """Live, a step that raises gives None and is started afresh.

    What depends on it then goes without data, and so raises `.stale` or `.unknown`.
    A replay has someone watching, so there the error ends the run.
    """

    def __init__(
        self, name: str, start: Callable[[], Callable[Arguments, Result]], live: bool
    ) -> None:
        self._name, self._start, self._live = name, start, live
        self._step: Callable[Arguments, Result] | None = start()
        self._has_failed = False

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result | None:
        try:
            self._step = self._step or self._start()
            return self._step(*args, **kwargs)
        except Exception:
            if not self._live:
                raise
            if not self._has_failed:
                log.exception("%s failed, and is restarted whenever it does.", self._name)
            self._step, self._has_failed = None, True
            return None
