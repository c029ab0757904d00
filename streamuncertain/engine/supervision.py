"""Keeps one part's failure from ending a live run."""

import logging
from collections.abc import Callable
from typing import Generic, TypeVar

Part = TypeVar("Part")
Result = TypeVar("Result")

log = logging.getLogger("streamuncertain")


class Supervisor(Generic[Part]):
    """Live, a part that raises is thrown away, and a new one is started for the next call.

    What depends on it goes without data meanwhile, and so raises `.stale` or `.unknown`.
    A replay has someone watching, so there the error ends the run.
    """

    def __init__(self, name: str, start: Callable[[], Part], live: bool) -> None:
        self._name, self._start, self._live = name, start, live
        self._part: Part | None = start()
        self._has_failed = False

    def put(self, part: Part) -> None:
        """Use this one until it fails."""
        self._part = part

    def call(self, work: Callable[[Part], Result]) -> Result | None:
        """What `work` makes of the part, or None if that failed."""
        try:
            if self._part is None:
                self._part = self._start()
            return work(self._part)
        except Exception:
            if not self._live:
                raise
            if not self._has_failed:
                log.exception("%s failed, and is restarted whenever it does.", self._name)
            self._part, self._has_failed = None, True
            return None
