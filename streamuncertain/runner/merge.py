"""Merges logs by time."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

import numpy as np

from streamuncertain.engine.messages import Arrivals, Run
from streamuncertain.errors import InputError
from streamuncertain.pipeline.driver import Readings
from streamuncertain.pipeline.timeline import Timeline, concatenate, select

Rejected = Mapping[str, Counter[str]]

_ROWS_AT_A_TIME = 4096


def merged(logs: Sequence[tuple[str, Iterable[Readings]]], rejected: Rejected) -> Iterator[Run]:
    """One run over all the logs, each given with its source; none if they are all empty."""
    arrivals = _interleave(logs, rejected)
    if first := next(arrivals, None):
        start_s = min(float(readings.arrival_s[0]) for readings in first.readings.values())
        yield Run(start_s, (), chain([first], arrivals))


def _interleave(
    logs: Sequence[tuple[str, Iterable[Readings]]], rejected: Rejected
) -> Iterator[Arrivals]:
    """Read on in the log that is furthest behind, and pass on what all have gone beyond."""
    readers = [_in_order(log, rejected[source]) for source, log in logs]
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
            by_source = {source: _by_time(parts) for source, parts in due.items()}
            until_s = max(float(readings.arrival_s[-1]) for readings in by_source.values())
            yield Arrivals(until_s, by_source, rejected)


def _in_order(log: Iterable[Readings], rejected: Counter[str]) -> Iterator[Readings]:
    """Streams a log, unless it has many devices: the next record in time may then be anywhere."""
    timeline = Timeline(rejected)
    pieces: Iterator[Readings] = filter(None, log)
    whole: list[Readings] = []
    try:
        if first := next(pieces, None):
            pieces = chain([first], pieces)
            if first.device:
                whole.extend(pieces)
            yield from filter(None, map(timeline.advance, pieces))
    except InputError:  # What came before the break is still judged.
        yield from _rest(timeline, whole)
        raise
    yield from _rest(timeline, whole)


def _rest(timeline: Timeline, pieces: list[Readings]) -> Iterator[Readings]:
    readings = concatenate(pieces) if pieces else None
    pieces.clear()
    if readings := timeline.advance(readings, math.inf):
        for start in range(0, len(readings), _ROWS_AT_A_TIME):
            yield select(readings, np.arange(start, min(start + _ROWS_AT_A_TIME, len(readings))))


def _by_time(parts: Sequence[Readings]) -> Readings:
    if len(parts) == 1:
        return parts[0]
    readings = concatenate(parts)
    return select(readings, np.argsort(readings.arrival_s, kind="stable"))
