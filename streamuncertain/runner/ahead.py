"""Reads logs in a second process, since decoding them costs as much as all the rest."""

import logging
import multiprocessing
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from logging.handlers import QueueHandler
from multiprocessing.connection import Connection
from types import SimpleNamespace
from typing import Any

from streamuncertain.engine.messages import Arrivals, Run
from streamuncertain.errors import InputError
from streamuncertain.runner.logs import Logs

WORTHWHILE_BYTES = 4 << 20
"""Less is read sooner than a process starts."""

log = logging.getLogger("streamuncertain")


class LogsAhead:
    """Stands in for the `Logs` that the other process is reading."""

    def __init__(self, logs: Logs, pipe: Connection) -> None:
        self.files, self.total_bytes, self.rejected = logs.files, logs.total_bytes, logs.rejected
        self._pipe, self._bytes_read = pipe, 0

    def bytes_read(self) -> int:
        return self._bytes_read

    def __iter__(self) -> Iterator[Run]:
        for run in iter(self._receive, None):
            yield replace(run, arrivals=iter(self._receive, None))

    def _receive(self) -> Any:
        try:
            while isinstance(message := self._pipe.recv(), logging.LogRecord):
                log.handle(message)
        except (EOFError, OSError):
            raise ChildProcessError("The process that reads the logs has died.") from None
        item, self._bytes_read, rejected = message
        self.rejected.update(rejected)
        if isinstance(item, Exception):
            raise item
        return item


@contextmanager
def read_ahead(logs: Logs) -> Iterator[Logs | LogsAhead]:
    if logs.total_bytes < WORTHWHILE_BYTES or logs.are_read_whole:
        yield logs
        return
    ours, theirs = multiprocessing.Pipe(duplex=False)
    reader = multiprocessing.Process(target=_read, args=(logs, theirs, ours, log.level))
    with theirs:
        on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is ours to handle.
        try:
            reader.start()
        finally:
            signal.signal(signal.SIGINT, on_interrupt)
    with ours:
        try:
            yield LogsAhead(logs, ours)
        finally:
            reader.kill()
            reader.join()


def _read(logs: Logs, pipe: Connection, far_end: Connection, level: int) -> None:
    """Sends each run, its arrivals and `None`; then a last `None`, or else what went wrong."""

    def send(item: Run | Arrivals | Exception | None) -> None:
        pipe.send((item, logs.bytes_read(), logs.rejected))

    far_end.close()  # Or the pipe would not break when the command is killed.
    log.handlers = [QueueHandler(SimpleNamespace(put_nowait=pipe.send))]
    log.setLevel(level)
    with suppress(BrokenPipeError):
        try:
            for run in logs:
                send(replace(run, arrivals=iter(())))
                for arrivals in run.arrivals:
                    send(arrivals)
                send(None)
        except (InputError, OSError) as error:
            send(error)
        else:
            send(None)
