"""Gives one log's readings in time order, with no more of it in memory than its disorder needs."""

import logging
import pickle
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from tempfile import SpooledTemporaryFile

import numpy as np

from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.errors import InputError
from streamuncertain.pipeline.driver import Readings
from streamuncertain.pipeline.file_transport import BATCH_RECORDS
from streamuncertain.pipeline.rows import by_arrival, select
from streamuncertain.runner.ordering import copies, is_suspect, log_clock, rein_in
from streamuncertain.times import iso_time

LOOK_AHEAD_ROWS = 20_000
"""How far ahead a streamed log is read, in case something later belongs earlier."""
_MOST_BYTES_UNSPOOLED = 32 << 20

log = logging.getLogger("streamuncertain")


def in_order(
    batches: Iterable[Readings], rejected: Counter[str], is_streamed: bool = False
) -> Iterator[Readings]:
    """Each reading's `arrival_s` is then the pipeline's clock. What precedes a break is given.

    The whole log is read first, unless it has one device and `is_streamed`.
    """
    broken: list[InputError] = []

    def unbroken() -> Iterator[Readings]:
        try:
            yield from map(_with_arrivals, filter(None, batches))
        except InputError as error:
            broken.append(error)

    pieces = unbroken()
    if first := next(pieces, None):
        pieces = chain([first], pieces)
        # With many devices the next record in time may be anywhere, as when they are grouped.
        yield from (_streamed if is_streamed and not first.device else _sorted)(pieces, rejected)
    if broken:
        raise broken[0]


def _with_arrivals(readings: Readings) -> Readings:
    is_unknown = np.isnan(readings.arrival_s)
    arrival_s = np.where(is_unknown, readings.time_s, readings.arrival_s)
    return replace(readings, arrival_s=arrival_s, in_order=bool(is_unknown.all()))


def _streamed(pieces: Iterator[Readings], rejected: Counter[str]) -> Iterator[Readings]:
    held, is_tidy, tidy_rows = deque[Readings](), True, 0
    shift_s, latest_s, covered_s = 0.0, -np.inf, -np.inf
    for piece in pieces:
        held.append(piece := replace(piece, arrival_s=piece.arrival_s + shift_s))
        if is_suspect(np.diff(piece.arrival_s, prepend=latest_s)).any():
            is_tidy, tidy_rows = False, 0
        else:
            tidy_rows += len(piece)
        latest_s = piece.arrival_s[-1]
        if not is_tidy and tidy_rows > LOOK_AHEAD_ROWS:
            ordered = deque(_sorted(held, rejected, covered_s))
            # The rest of the log goes on from its latest row, on whatever clock that now has.
            moved_s = ordered[-1].arrival_s[-1] - latest_s
            if ordered[-1].time_s[-1] == piece.time_s[-1]:
                held, is_tidy, shift_s, latest_s = (
                    ordered,
                    True,
                    shift_s + moved_s,
                    latest_s + moved_s,
                )
            tidy_rows = 0
        while is_tidy and sum(map(len, held)) - len(held[0]) > LOOK_AHEAD_ROWS:
            covered_s = held[0].arrival_s[-1]
            yield held.popleft()
    yield from held if is_tidy else _sorted(held, rejected, covered_s)


def _sorted(
    pieces: Iterable[Readings], rejected: Counter[str], covered_s: float = -np.inf
) -> Iterator[Readings]:
    """The pieces wait on disk while their times are looked at."""
    with SpooledTemporaryFile(_MOST_BYTES_UNSPOOLED) as spool:
        places, times_s = [], []
        for piece in pieces:
            places.append(spool.tell())
            pickle.dump(piece, spool)
            times_s.append(piece.arrival_s)
        cuts = np.cumsum([len(each) for each in times_s])[:-1]
        clock_s = np.concatenate(times_s)
        del times_s
        if is_suspect(np.diff(clock_s, prepend=covered_s)).any():
            spool.seek(0)
            _correct(clock_s, *_identities(pickle.load(spool) for _ in places), covered_s)
            rejected += {"repeated or out of time order": int(np.isnan(clock_s).sum())}

        # Taken by their earliest rows, only pieces that overlap in time are in memory together.
        clocks_s = np.split(clock_s, cuts)
        earliest_s = np.array([np.fmin.reduce(each, initial=np.inf) for each in clocks_s])
        order = np.argsort(earliest_s, kind="stable").tolist()
        horizons = [*((earliest_s[number], number) for number in order[1:]), (np.inf, 0)]
        waiting: dict[int, Readings] = {}
        for number, horizon in zip(order, horizons, strict=True):
            spool.seek(places[number])
            piece, own_s = pickle.load(spool), clocks_s[number]
            if len(kept := np.flatnonzero(~np.isnan(own_s))) == len(piece):
                waiting[number] = replace(piece, arrival_s=own_s)
            elif len(kept):
                waiting[number] = select(piece, kept, own_s[kept])
            yield from _release(waiting, *horizon)


def _identities(pieces: Iterable[Readings]) -> tuple[Ints, Ints]:
    """A number for each row's device, and one for its values."""
    devices, contents, numbers = [], [], dict[str, int]()
    for piece in pieces:
        named = [numbers.setdefault(name, len(numbers)) for name in piece.device or ()]
        devices.append(np.array(named, np.int32) if named else np.zeros(len(piece), np.int8))
        contents.append(_digests(piece))
    return np.concatenate(devices), np.concatenate(contents)


def _digests(piece: Readings) -> Ints:
    """A number for each row that is the same for rows with the same values."""
    digest = np.zeros(len(piece), np.int64)
    for name in sorted(piece.columns):
        values = np.nan_to_num(piece.columns[name], nan=0.0).astype(float)
        digest = np.where(values == 0, digest, digest * 1_000_003 + values.view(np.int64))
    return digest


def _correct(clock_s: Floats, device: Ints, content: Ints, covered_s: float) -> None:
    """In place, for each device whose rows do not run forwards."""
    if device.max() > 1:
        rein_in(clock_s)
    order = np.argsort(device, kind="stable")
    device, has_warned = device[order], False
    goes_back = is_suspect(np.diff(clock_s[order])) & (np.diff(device) == 0)
    for number in np.unique(device[1:][goes_back] if covered_s == -np.inf else device):
        rows = order[device.searchsorted(number) : device.searchsorted(number, side="right")]
        is_copy = copies(clock_s[rows], content[rows])
        clock_s[rows[is_copy]], rows = np.nan, rows[~is_copy]
        times_s, clock_s[rows] = clock_s[rows], log_clock(clock_s[rows], covered_s)
        if not has_warned and (is_moved := clock_s[rows] > times_s).any():
            has_warned = True
            text = "A log's clock goes back, to %s. Its rows are judged in the file's order."
            log.warning(text, iso_time(times_s[is_moved][0]))


def _release(waiting: dict[int, Readings], horizon_s: float, coming: int) -> Iterator[Readings]:
    """Take out, in order, the rows that precede the piece numbered `coming`, and its first time."""
    due = list[Readings]()
    for number in sorted(waiting):
        piece = waiting[number]
        is_due = piece.arrival_s <= horizon_s if number < coming else piece.arrival_s < horizon_s
        if is_due.all():
            due.append(waiting.pop(number))
        elif is_due.any():
            due.append(select(piece, np.flatnonzero(is_due)))
            waiting[number] = select(piece, np.flatnonzero(~is_due))
    if not due:
        return
    if len(readings := by_arrival(due)) <= 2 * BATCH_RECORDS:
        yield readings
        return
    del due
    for start in range(0, len(readings), BATCH_RECORDS):
        yield select(readings, np.arange(start, min(start + BATCH_RECORDS, len(readings))))
