"""What a person sees while a pipeline runs: events on stdout, and all else on stderr."""

import logging
import multiprocessing
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import tzinfo
from functools import cache
from logging.handlers import QueueHandler, QueueListener
from queue import SimpleQueue

from streamuncertain.alerts.sinks.console import line
from streamuncertain.config.plan import Plan
from streamuncertain.engine.messages import Judgement, Observer
from streamuncertain.runner.ahead import LogsAhead
from streamuncertain.runner.logs import Logs

MOST_UNPRINTED = 10_000

log = logging.getLogger("streamuncertain")


def print_events(output_format: str, zone: tzinfo | None = None) -> Observer:
    def observe(judgement: Judgement) -> None:
        if events := judgement.outcome.events:
            print("\n".join(line(event, output_format, zone) for event in events), flush=True)

    return observe


class Tally:
    """Counts records and alerts, so that a silent run is seen to have done something."""

    def __init__(self, plan: Plan) -> None:
        self._records = dict.fromkeys(plan.sources, 0)
        self._unused = {name: Counter[str]() for name in plan.sources}
        self._fired = 0

    def __call__(self, judgement: Judgement) -> None:
        for name, news in judgement.frame.news.items():
            self._records[name] = self._records.get(name, 0) + news.count
            self._unused[name] = news.unused
        events = judgement.outcome.events
        self._fired += sum(each.state == "firing" and not each.is_notice for each in events)

    def report(self, rejected: Mapping[str, Counter[str]]) -> None:
        for name, count in self._records.items():
            counts = (rejected[name] + self._unused[name]).most_common()
            unused = ", ".join(f"{n:,} {reason}" for reason, n in counts)
            log.info("%s: %s%s", name, counted(count, "record"), unused and f"; not used: {unused}")
        log.info("%s fired.", counted(self._fired, "alert"))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@contextmanager
def progress_bar(logs: Logs | LogsAhead) -> Iterator[Observer]:
    """Shown only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True, soft_wrap=True)
    with Progress(console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as progress:
        task = progress.add_task("Replaying", total=logs.total_bytes)
        yield lambda _: progress.update(task, completed=logs.bytes_read())


@contextmanager
def diagnostics_in_background() -> Iterator[None]:
    """Printing blocks on a paused terminal or a full pipe, and that must not stop the watch."""
    unprinted = SimpleQueue[logging.LogRecord]()
    printers, log.handlers = log.handlers, [QueueHandler(unprinted)]
    log.handlers[0].addFilter(lambda _: unprinted.qsize() < MOST_UNPRINTED)
    listener = QueueListener(unprinted, *printers)
    listener.start()
    try:
        yield
    finally:
        log.handlers = printers
        listener.stop()


@cache
def announce_compiling() -> None:
    """Explain the wait on the first run after installing."""
    import numba.core.event

    class Announcer(numba.core.event.Listener):  # type: ignore[misc]
        has_spoken = False

        def on_start(self, event: object) -> None:
            if not self.has_spoken and not multiprocessing.parent_process():
                self.has_spoken = True
                log.info("Compiling, once only; this takes a few seconds.")

        def on_end(self, event: object) -> None:
            pass

    numba.core.event.register("numba:compile", Announcer())
