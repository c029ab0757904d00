"""The state file: what a pipeline must not forget."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs

from streamuncertain.errors import InputError

SCHEMA_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"StUn")
_TABLES = ("memories", "firing", "outbox")
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE memories (key TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE firing (key TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE outbox (key INTEGER PRIMARY KEY, value TEXT NOT NULL);
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {SCHEMA_VERSION};
    COMMIT;
"""
_ELSEWHERE = "Move it away to start afresh, or choose another file with --state."


class Table:
    """JSON values by key. Changes wait here, and only the last of each key, until a save works."""

    def __init__(self) -> None:
        self.saved: set[str | int] = set()
        self.unsaved: dict[str | int, str | None] = {}
        self._found: dict[Any, Any] = {}

    def load(self, rows: sqlite3.Cursor) -> None:
        self._found = {key: json.loads(value) for key, value in rows}
        self.saved = set(self._found)

    def take_found(self) -> dict[Any, Any]:
        """What earlier runs left, in order of key."""
        found, self._found = self._found, {}
        return found

    def put(self, key: str | int, value: object) -> None:
        self.unsaved[key] = json.dumps(value)

    def remove(self, key: str | int) -> None:
        if key in self.saved:
            self.unsaved[key] = None
        else:
            self.unsaved.pop(key, None)

    def mark_saved(self) -> None:
        for key, value in self.unsaved.items():
            (self.saved.discard if value is None else self.saved.add)(key)
        self.unsaved = {}


class Store:
    """It carries on when the file cannot be written."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.memories, self.firing, self.outbox = tables = Table(), Table(), Table()
        self._tables = dict(zip(_TABLES, tables, strict=True))
        self._db: sqlite3.Connection | None = None
        if path.exists():
            # In exclusive mode SQLite needs no index file, so this works on a full disk too.
            with closing(sqlite3.connect(path)) as db:
                db.execute("PRAGMA locking_mode = EXCLUSIVE")
                if _has_schema(db, path):
                    for name, table in self._tables.items():
                        table.load(db.execute(f"SELECT key, value FROM {name} ORDER BY key"))

    @property
    def has_changes(self) -> bool:
        return self._db is None or any(table.unsaved for table in self._tables.values())

    def save(self) -> None:
        """One transaction, safe at once from a crash, and from a power cut after `sync`."""
        db = self._db = self._db or self._connect()
        with db:
            for name, table in self._tables.items():
                for key, value in table.unsaved.items():
                    if value is None:
                        db.execute(f"DELETE FROM {name} WHERE key = ?", (key,))
                    else:
                        db.execute(f"REPLACE INTO {name} VALUES (?, ?)", (key, value))
        for table in self._tables.values():
            table.mark_saved()

    def sync(self) -> None:
        """The wait for the disk that `synchronous = FULL` would add to `save`; for a thread.

        Closing a file drops the process's POSIX locks on it, but SQLite keeps none on its journal.
        """
        with suppress(OSError), Path(f"{self.path}-wal").open("rb+") as journal:
            os.fsync(journal)

    def close(self) -> None:
        if self._db:
            self._db.close()

    def _connect(self) -> sqlite3.Connection:
        self.path.touch(mode=0o600)  # It tells where people and boats are.
        db = sqlite3.connect(self.path, timeout=0.1)
        try:
            db.execute("PRAGMA auto_vacuum = FULL")  # Shrink again after a backlog.
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = NORMAL")
            db.execute("PRAGMA journal_size_limit = 4194304")
            if not _has_schema(db, self.path):
                db.executescript(_SCHEMA)
        except sqlite3.Error:
            db.close()
            raise
        return db


@contextmanager
def open_store(path: Path) -> Iterator[Store]:
    """Refuses a file that another pipeline is using, or that is not ours."""
    path = path.resolve()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = _lock(path, patience_s=1.0)
    except (OSError, sqlite3.Error) as error:
        cause = f"state cannot be kept here: {getattr(error, 'strerror', error)}."
        raise InputError(cause, "Choose another file with --state.", path) from None
    if lock is None:
        remedy = "Stop that one, or give this one its own state with --state."
        raise InputError("another pipeline is running on this state.", remedy, path)
    with closing(lock):
        with damage_reported(path):
            store = Store(path)
        with closing(store):
            yield store


@contextmanager
def damage_reported(path: Path) -> Iterator[None]:
    """For reading the file: damage may leave it no database, or its rows in another shape."""
    try:
        yield
    except InputError:
        raise
    except (sqlite3.Error, ValueError, TypeError, KeyError) as error:
        cause = error if isinstance(error, sqlite3.Error) else "it is damaged"
        raise InputError(f"the state cannot be read: {cause}.", _ELSEWHERE, path) from None


def is_in_use(state: Path) -> bool:
    if lock := _lock(state, patience_s=0.0):
        lock.close()
    return lock is None


def default_state_path(config: Path) -> Path:
    """Each config has its own, from whichever folder it is run."""
    config = config.resolve()
    digest = hashlib.blake2b(os.fsencode(config), digest_size=4).hexdigest()
    folder = platformdirs.user_state_path("streamuncertain", appauthor=False)
    return folder / f"{config.stem}-{digest}.sqlite"


def _has_schema(db: sqlite3.Connection, path: Path) -> bool:
    if not db.execute("SELECT 1 FROM sqlite_master").fetchall():
        return False
    if db.execute("PRAGMA application_id").fetchall() != [(_APPLICATION_ID,)]:
        raise InputError("this is another program's database.", _ELSEWHERE, path)
    [(version,)] = db.execute("PRAGMA user_version").fetchall()
    if version != SCHEMA_VERSION:
        cause = f"the state has version {version}, but this release reads {SCHEMA_VERSION}."
        raise InputError(cause, f"Upgrade streamuncertain. Or: {_ELSEWHERE}", path)
    return True


def _lock(state: Path, patience_s: float) -> sqlite3.Connection | None:
    """A transaction on an empty database: a lock on any system, which ends with its process."""
    lock = sqlite3.connect(f"{state}.lock", timeout=patience_s)
    try:
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        lock.close()
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            return None
        raise
    return lock
