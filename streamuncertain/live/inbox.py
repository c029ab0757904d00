"""How other terminals reach a running pipeline: through a small database beside its state.

It has no journal and is overwritten in place, so an alarm can be silenced on a full disk.
"""

import json
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from streamuncertain.delivery.store import is_in_use
from streamuncertain.errors import InputError

_SCHEMA = "CREATE TABLE requests (id INTEGER PRIMARY KEY AUTOINCREMENT, request, answer, ok)"


class Inbox:
    """Trouble here must not end the watch; the other terminal reports the lack of an answer."""

    def __init__(self, state: Path) -> None:
        self._path = _beside(state)
        self._db: sqlite3.Connection | None = None
        self._last_request = 0
        self._start_afresh()

    def requests(self) -> list[tuple[int, Any]]:
        """Each is returned once, as JSON, with the number by which to answer it."""
        if not self._db:
            self._start_afresh()
        rows = self._try("SELECT id, request FROM requests WHERE id > ?", self._last_request)
        self._last_request = max([self._last_request, *(number for number, _ in rows)])
        return [(number, json.loads(request)) for number, request in rows]

    def answer(self, number: int, text: str, ok: bool) -> None:
        statement = "UPDATE requests SET answer = ?, ok = ? WHERE id = ?"
        self._try(statement, json.dumps(text), ok, number)

    def close(self) -> None:
        if self._db:
            self._db.close()
        with suppress(OSError):
            self._path.unlink()

    def _start_afresh(self) -> None:
        """What was asked of an earlier run must not be done now."""
        with suppress(OSError, sqlite3.Error):
            self._path.unlink(missing_ok=True)
            self._path.touch(mode=0o600)
            with closing(_connect(self._path)) as db:
                db.execute(_SCHEMA)
            self._db = _connect(self._path)

    def _try(self, statement: str, *values: object) -> list[Any]:
        if self._db:
            with suppress(sqlite3.Error):
                return self._db.execute(statement, values).fetchall()
        return []


def ask(
    state: Path, request: dict[str, Any], timeout_s: float = 15.0, config: Path | None = None
) -> str:
    """Put a request to the running pipeline. Its refusal, or its absence, is an `InputError`.

    Give `config` if the state is that config's default, whose path would mean nothing to the user.
    """
    state = state.resolve()
    try:
        if not _beside(state).exists() or not is_in_use(state):
            cause = f"no pipeline is running on this {'config' if config else 'state'}."
            remedy = "Start one with `run`. If one is running, use the same user and --state."
            raise InputError(cause, remedy, config or state)
        with closing(_connect(_beside(state), timeout_s=5.0)) as db:
            insert = "INSERT INTO requests (request) VALUES (?)"
            row = (db.execute(insert, (json.dumps(request),)).lastrowid,)
            try:
                deadline_s = time.monotonic() + timeout_s
                select = "SELECT answer, ok FROM requests WHERE id = ? AND answer IS NOT NULL"
                while not (found := db.execute(select, row).fetchall()):
                    if time.monotonic() > deadline_s:
                        remedy = "See what it has printed, and try again."
                        raise InputError("the pipeline did not answer.", remedy, state)
                    time.sleep(0.05)
            finally:
                db.execute("DELETE FROM requests WHERE id = ?", row)
    except sqlite3.Error as error:
        remedy = "Run this as the pipeline's user, and check that the disk has room."
        raise InputError(f"the pipeline cannot be reached: {error}.", remedy, state) from None
    text: str = json.loads(found[0][0])
    if not found[0][1]:
        raise InputError(text)
    return text


def _beside(state: Path) -> Path:
    return Path(f"{state}.inbox")


def _connect(path: Path, timeout_s: float = 0.5) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=timeout_s, isolation_level=None)
    db.executescript("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF")
    return db
