"""Runs a plan on logs. No sink is ever opened, so nobody is notified."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from streamuncertain.alerts.event import Event
from streamuncertain.config.plan import Plan
from streamuncertain.engine.actors import Pipeline
from streamuncertain.engine.messages import Arrivals, Observer, Run
from streamuncertain.pipeline.batch import Batch
from streamuncertain.pipeline.rows import select
from streamuncertain.runner.logs import Logs

_PACED_STEP_S = 0.05


def replay(
    plan: Plan, logs: Iterable[Run], observers: Sequence[Observer], speed: float | None = None
) -> None:
    """Show each judgement to the observers: flat out, or at `speed` times the log's own pace.

    If a log breaks off, all that came before is judged first.
    """
    for run in logs:
        pipeline = Pipeline(plan, run.start)
        for arrivals in _paced(run, speed) if speed else run.arrivals:
            span_s = pipeline.longest_span_s(arrivals)
            for part in _divide(arrivals, span_s) if span_s < np.inf else [arrivals]:
                judgement = pipeline(part)
                for observer in observers:
                    observer(judgement)


def replay_events(plan: Plan, logs: Sequence[str | Path], folder: Path = Path()) -> list[Event]:
    """The events that some logs give; each is `PATH` or `SOURCE=PATH`."""
    events: list[Event] = []
    replay(
        plan, Logs(plan, logs, folder), [lambda judgement: events.extend(judgement.outcome.events)]
    )
    return events


def replay_batches(plan: Plan, logs: Sequence[str | Path], stream: str) -> list[Batch]:
    """The estimates of one source or stage, for analysis. Each value has a row for each record."""
    plan.check_stream(stream)
    found: list[Batch | None] = []
    replay(plan, Logs(plan, logs), [lambda seen: found.append(seen.frame.batches.get(stream))])
    return [batch for batch in found if batch]


def _paced(run: Run, speed: float) -> Iterator[Arrivals]:
    began_s = time.monotonic()
    for arrivals in run.arrivals:
        for part in _divide(arrivals, speed * _PACED_STEP_S):
            due_s = began_s + (part.watermark_s - run.start.clock_s) / speed
            time.sleep(max(due_s - time.monotonic(), 0.0))
            yield part


def _divide(arrivals: Arrivals, span_s: float) -> Iterator[Arrivals]:
    """The same arrivals, in pieces that each cover `span_s` of the log."""
    slots = {name: each.arrival_s // span_s for name, each in arrivals.readings.items()}
    for slot in np.unique(np.concatenate([[], *slots.values()])):
        rows = {name: np.flatnonzero(each == slot) for name, each in slots.items()}
        readings = {n: select(arrivals.readings[n], each) for n, each in rows.items() if len(each)}
        watermark_s = max(float(each.arrival_s[-1]) for each in readings.values())
        yield Arrivals(watermark_s, readings, arrivals.rejected, arrivals.offset_s)
    yield replace(arrivals, readings={})
