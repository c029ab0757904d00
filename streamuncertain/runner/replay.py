"""Runs a plan on logs. No sink is ever opened, so nobody is notified."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import trio

from streamuncertain.alerts.event import Event
from streamuncertain.config.plan import Plan
from streamuncertain.engine.actors import Pipeline
from streamuncertain.engine.messages import Arrivals, Judgement, Observer, Run
from streamuncertain.errors import InputError, did_you_mean
from streamuncertain.pipeline.batch import Batch
from streamuncertain.pipeline.timeline import select
from streamuncertain.runner.logs import Logs

_PACED_STEP_S = 0.05


def replay(
    plan: Plan, logs: Iterable[Run], observers: Sequence[Observer], speed: float | None = None
) -> None:
    """Show each judgement to the observers: flat out, or at `speed` times the log's own pace.

    If a log breaks off, all that came before is judged first.
    """
    broken: list[InputError] = []

    async def listener(judgement: Judgement) -> None:
        for observer in observers:
            observer(judgement)

    async def feed(run: Run, outbox: trio.MemorySendChannel[Arrivals]) -> None:
        began = trio.current_time()
        try:
            for arrivals in run.arrivals:
                for part in _divide(arrivals, speed * _PACED_STEP_S) if speed else [arrivals]:
                    if speed:
                        await trio.sleep_until(began + (part.until_s - run.start_s) / speed)
                    await outbox.send(part)
        except InputError as error:
            broken.append(error)

    for run in logs:
        try:
            trio.run(Pipeline(plan, run.start_s, run.memories).run, partial(feed, run), listener)
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        if broken:
            raise broken[0]


def replay_events(plan: Plan, logs: Sequence[str | Path], folder: Path = Path()) -> list[Event]:
    """The events that some logs give; each is `PATH` or `SOURCE=PATH`."""
    events: list[Event] = []
    replay(
        plan, Logs(plan, logs, folder), [lambda judgement: events.extend(judgement.outcome.events)]
    )
    return events


def replay_batches(plan: Plan, logs: Sequence[str | Path], stream: str) -> list[Batch]:
    """The estimates of one source or stage, for analysis. Each value has a row for each record."""
    if stream not in plan.streams:
        cause = f"there is no source or stage named {stream}."
        raise InputError(cause, did_you_mean(stream, plan.streams), plan.path)
    found: list[Batch | None] = []
    replay(plan, Logs(plan, logs), [lambda seen: found.append(seen.frame.batches.get(stream))])
    return [batch for batch in found if batch]


def _divide(arrivals: Arrivals, span_s: float) -> Iterator[Arrivals]:
    """The same arrivals, in pieces that each cover `span_s` of the log."""
    slots = {name: each.arrival_s // span_s for name, each in arrivals.readings.items()}
    for slot in np.unique(np.concatenate([[], *slots.values()])):
        rows = {name: np.flatnonzero(each == slot) for name, each in slots.items()}
        readings = {n: select(arrivals.readings[n], each) for n, each in rows.items() if len(each)}
        until_s = max(float(each.arrival_s[-1]) for each in readings.values())
        yield Arrivals(until_s, readings, arrivals.rejected)
    yield Arrivals(arrivals.until_s, {}, arrivals.rejected, arrivals.gap, arrivals.request)
