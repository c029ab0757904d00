"""The state file: what a pipeline must not forget."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs

from streamuncertain.alerts.event import Event
from streamuncertain.alerts.saved import from_format_1, to_json
from streamuncertain.errors import InputError
from streamuncertain.settings import composed

SCHEMA_VERSION = 2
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

    def load(self, rows: Iterable[tuple[Any, str]]) -> None:
        self._found = {key: json.loads(value) for key, value in rows}
        self.saved = set(self._found)

    def replace_found(self, found: dict[str, Any]) -> None:
        """For a migration: these take the place of what was loaded."""
        for key in self._found:
            self.remove(key)
        for key, value in found.items():
            self.put(key, value)
        self._found = found

    @property
    def found(self) -> Iterable[Any]:
        return self._found.values()

    def take_found(self) -> dict[Any, Any]:
        """What earlier runs left, in order of key."""
        found, self._found = self._found, {}
        return found

    def put(self, key: str | int, value: object) -> None:
        self.unsaved[key] = to_json(value)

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
        self._is_current = False
        self.was_lost = path.exists() and not path.stat().st_size
        """Ours is never empty, so something has wiped it, as a power cut may."""
        if path.exists():
            try:
                self._load("NORMAL")
            except sqlite3.OperationalError:  # With the disk full, no index file can be made.
                self._load("EXCLUSIVE")

    def _load(self, locking: str) -> None:
        with closing(sqlite3.connect(self.path)) as db:
            db.execute(f"PRAGMA locking_mode = {locking}")
            if version := _version(db, self.path):
                for name, table in self._tables.items():
                    table.load(db.execute(f"SELECT key, value FROM {name} ORDER BY key"))
        if version == 1:
            saved, firing = from_format_1(self.memories.found), self.firing.found
            for each in firing:  # Or it would never meet the event that resolves it.
                each["event"]["device"] = composed(each["event"]["device"])
            self.memories.replace_found({row_key(each.key): vars(each) for each in saved})
            self.firing.replace_found(
                {row_key(Event(**each["event"]).key): each for each in firing}
            )

    @property
    def has_changes(self) -> bool:
        return self._db is None or any(table.unsaved for table in self._tables.values())

    def save(self) -> None:
        """One transaction, safe at once from a crash, and from a power cut after `sync`."""
        db = self._db = self._db or self._connect()
        with db:
            db.execute("BEGIN IMMEDIATE")
            if not self._is_current:  # In the same transaction as the rows that were migrated.
                db.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
            for name, table in self._tables.items():
                for key, value in table.unsaved.items():
                    if value is None:
                        db.execute(f"DELETE FROM {name} WHERE key = ?", (key,))
                    else:
                        db.execute(f"REPLACE INTO {name} VALUES (?, ?)", (key, value))
        self._is_current = True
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
        if not self.path.exists() or not self.path.stat().st_size:
            _create(self.path)
        db = sqlite3.connect(self.path, timeout=0.1)
        try:
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("PRAGMA synchronous = NORMAL")
            db.execute("PRAGMA journal_size_limit = 4194304")
            if not _version(db, self.path):
                db.executescript(_SCHEMA)
        except sqlite3.Error:
            db.close()
            raise
        return db


def row_key(key: Iterable[str]) -> str:
    return json.dumps(list(key))


def _create(path: Path) -> None:
    """Made beside its place and then moved there, so that it is never found empty."""
    draft = Path(f"{path}.new")
    for leftover in (draft, Path(f"{path}-wal"), Path(f"{path}-shm")):
        leftover.unlink(missing_ok=True)
    draft.touch(mode=0o600)  # It tells where people and boats are.
    with closing(sqlite3.connect(draft)) as db:
        db.execute("PRAGMA auto_vacuum = FULL")  # Shrink again after a backlog.
        db.executescript(_SCHEMA)
        db.execute("PRAGMA journal_mode = WAL")
    draft.replace(path)


@contextmanager
def open_store(path: Path) -> Iterator[Store]:
    """Refuses a file that another pipeline is using, or that is not ours."""
    path = path.resolve()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = _lock(path, timeout_s=1.0)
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
        if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY:
            remedy = "Close the program that is writing to it, and try again. Keep the file."
            raise InputError("the state is locked by another program.", remedy, path) from None
        cause = error if isinstance(error, sqlite3.Error) else "it is damaged"
        raise InputError(f"the state cannot be read: {cause}.", _ELSEWHERE, path) from None


def is_in_use(state: Path) -> bool:
    if lock := _lock(state, timeout_s=0.0):
        lock.close()
    return lock is None


def default_state_path(config: Path) -> Path:
    """Each config has its own, from whichever folder it is run."""
    config = config.resolve()
    digest = hashlib.blake2b(os.fsencode(config), digest_size=4).hexdigest()
    folder = platformdirs.user_state_path("streamuncertain", appauthor=False)
    return folder / f"{config.stem}-{digest}.sqlite"


def _version(db: sqlite3.Connection, path: Path) -> int:
    """0 for a database with nothing in it."""
    if not db.execute("SELECT 1 FROM sqlite_master").fetchall():
        return 0
    if db.execute("PRAGMA application_id").fetchall() != [(_APPLICATION_ID,)]:
        raise InputError("this is another program's database.", _ELSEWHERE, path)
    [(version,)] = db.execute("PRAGMA user_version").fetchall()
    if version > SCHEMA_VERSION:
        cause = f"the state has version {version}, but this release reads up to {SCHEMA_VERSION}."
        raise InputError(cause, f"Upgrade streamuncertain. Or: {_ELSEWHERE}", path)
    return int(version)


def _lock(state: Path, timeout_s: float) -> sqlite3.Connection | None:
    """A transaction on an empty database: a lock on any system, which ends with its process."""
    lock = sqlite3.connect(f"{state}.lock", timeout=timeout_s)
    try:
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        lock.close()
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            return None
        raise
    return lock
