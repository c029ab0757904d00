"""Keeps the dashboard's history in a file beside the state, so that a restart loses no night.

It is no part of the state file: an alarm must not wait for a track to be written, nor depend on it.
"""

import gzip
import json
import logging
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import trio

from streamuncertain.config.plan import Plan
from streamuncertain.report.history import History
from streamuncertain.report.packing import gzipped_json
from streamuncertain.report.plots import Budget

FORMAT = 1
_LEAST_REST_S, _MOST_REST_S = 2.0, 120.0
_BYTES_PER_S, _BYTES_PER_S_AFTER_AN_EVENT = 4e3, 1e5
"""How fast the file may be rewritten, for the sake of SD cards."""

log = logging.getLogger("streamuncertain")


class Archive:
    """One gzipped JSON file. It holds what a `History` holds, so its size is as bounded."""

    def __init__(self, state: Path) -> None:
        self._path = Path(f"{state}.history")
        self._size, self._has_failed = 0, False

    def read(self, plan: Plan, budget: Budget) -> History:
        history = History(plan, budget)
        try:
            saved = json.loads(gzip.decompress(self._path.read_bytes()))
            if saved["format"] > FORMAT:
                raise ValueError("a later release wrote it")
            history.restore(saved, time.time())
        except FileNotFoundError:
            pass
        except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError) as error:
            log.warning("%s cannot be read (%s), so the page starts afresh.", self._path, error)
            return History(plan, budget)
        return history

    async def keep(self, current: Callable[[], History]) -> None:
        """Write it soon after each event, now and then otherwise, and on being cancelled."""
        written_at, events = trio.current_time(), current().event_count
        try:
            while True:
                await trio.sleep(_LEAST_REST_S / 4)
                pace = (
                    _BYTES_PER_S_AFTER_AN_EVENT if current().event_count != events else _BYTES_PER_S
                )
                rest_s = min(max(self._size / pace, _LEAST_REST_S), _MOST_REST_S)
                if trio.current_time() >= written_at + rest_s:
                    written_at, events = trio.current_time(), current().event_count
                    await trio.to_thread.run_sync(self._write, current().saved())
        finally:
            self._write(current().saved())

    def _write(self, saved: dict[str, Any]) -> None:
        draft = Path(f"{self._path}.new")
        try:
            draft.touch(mode=0o600)  # It tells where people and boats are.
            self._size = draft.write_bytes(gzipped_json({"format": FORMAT, **saved}, level=3))
            draft.replace(self._path)
            self._has_failed = False
        except (OSError, ValueError) as error:
            if not self._has_failed:
                log.warning("The page's history cannot be kept for a restart: %s", error)
            self._has_failed = True
