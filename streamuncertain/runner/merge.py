"""Merges logs by time."""

import math
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import chain

import numpy as np

from streamuncertain.engine.messages import Arrivals, Run, Start
from streamuncertain.pipeline.driver import Readings
from streamuncertain.pipeline.rows import by_arrival, concatenate, select
from streamuncertain.runner.in_order import in_order

Rejected = Mapping[str, Counter[str]]


def merged(
    logs: Sequence[tuple[str, Iterable[Readings]]],
    rejected: Rejected,
    streamed: Container[int] = (),
) -> Iterator[Run]:
    """One run over all the logs, each given with its source; none if they are all empty.

    `streamed` has the places of the logs that may be judged before their ends have been read.
    """
    arrivals = _interleave(logs, rejected, streamed)
    if first := next(arrivals, None):
        start_s = min(float(readings.arrival_s[0]) for readings in first.readings.values())
        yield Run(Start(start_s), chain([first], arrivals))


def _interleave(
    logs: Sequence[tuple[str, Iterable[Readings]]], rejected: Rejected, streamed: Container[int]
) -> Iterator[Arrivals]:
    """Read on in the log that is furthest behind, and pass on what all have gone beyond."""
    readers = [
        in_order(log, rejected[source], n in streamed) for n, (source, log) in enumerate(logs)
    ]
    reached_s = dict.fromkeys(range(len(logs)), -math.inf)
    unsent: dict[int, Readings] = {}
    while reached_s:
        behind = min(reached_s, key=reached_s.__getitem__)
        if readings := next(readers[behind], None):
            reached_s[behind] = readings.arrival_s[-1]
            unsent[behind] = concatenate([*filter(None, [unsent.get(behind)]), readings])
        else:
            del reached_s[behind]
        # Records of one instant stay together, since a rule may need them side by side.
        horizon_s = min(reached_s.values(), default=math.inf) if len(logs) > 1 else math.inf
        due: dict[str, list[Readings]] = {}
        for number, readings in sorted(unsent.items()):
            count = int(np.searchsorted(readings.arrival_s, horizon_s))
            if count == len(readings):
                due.setdefault(logs[number][0], []).append(unsent.pop(number))
            elif count:
                rows = np.arange(len(readings))
                due.setdefault(logs[number][0], []).append(select(readings, rows[:count]))
                unsent[number] = select(readings, rows[count:])
        if due:
            by_source = {source: by_arrival(parts) for source, parts in due.items()}
            watermark_s = max(float(readings.arrival_s[-1]) for readings in by_source.values())
            yield Arrivals(watermark_s, by_source, rejected)
