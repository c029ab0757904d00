"""Hears what one thread logs, while a live run may go on logging beside it."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def overheard(*, muted: bool) -> Iterator[list[str]]:
    """Collects this thread's warnings. If `muted`, nothing that it logs goes any further."""
    log, thread, warnings = logging.getLogger("streamuncertain"), threading.get_ident(), list[str]()

    def passes(record: logging.LogRecord) -> bool:
        if record.thread != thread:
            return True
        if record.levelno >= logging.WARNING:
            warnings.append(record.getMessage())
        return not muted

    log.addFilter(passes)
    try:
        yield warnings
    finally:
        log.removeFilter(passes)
