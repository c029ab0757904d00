"""Commands written in a test, put among its readings at their times."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from streamuncertain.engine.commands import Command
from streamuncertain.engine.messages import Arrivals, Run
from streamuncertain.pipeline.rows import select
from streamuncertain.runner.ruletests.spec import Case


def with_orders(runs: Iterable[Run], case: Case) -> Iterator[Run]:
    """An order comes just after any reading of the same instant."""
    waiting = None
    for run in runs:
        if waiting is None:
            start_s = case.start_s(run.start.wall_s)
            orders = ((each.time.after(start_s), each.command) for each in case.commands)
            waiting = sorted(orders, key=lambda order: order[0])
        yield Run(run.start, _interleaved(run.arrivals, waiting))


def _interleaved(
    arrivals: Iterator[Arrivals], waiting: list[tuple[float, Command]]
) -> Iterator[Arrivals]:
    for rest in arrivals:
        while waiting and waiting[0][0] <= rest.wall_s:
            time_s, command = waiting.pop(0)
            clock_s = time_s - rest.offset_s
            due = _between(rest, (-np.inf, clock_s))
            yield replace(due, watermark_s=clock_s, gap=None, command=command)
            rest = _between(rest, (clock_s, np.inf))
        yield rest


def _between(arrivals: Arrivals, span_s: Sequence[float]) -> Arrivals:
    readings = {}
    for name, each in arrivals.readings.items():
        if len(rows := np.arange(*each.arrival_s.searchsorted(span_s, side="right"))):
            readings[name] = select(each, rows)
    return replace(arrivals, readings=readings)
