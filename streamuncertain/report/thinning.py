"""Keeps a series of any length in bounded memory, by choosing rows and never by averaging them."""

import math
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from streamuncertain.core.arrays import Bools, Floats, Ints
from streamuncertain.pipeline.batch import Records, grown

CLOCK, TIME, SLOT, STRETCH, ORDINAL, TIER, VALUES = range(7)
"""The columns of a table. A device's stretch counts its gaps so far, and its ordinal its rows."""

GAP, DIRECT, THINNED = range(3)
"""What lies between a row and the one before it: no data, nothing, or rows that were dropped."""

AT_EVENT, NEAR_EVENT, AT_PLAIN_ALARM, ELSEWHERE = range(4)
_FILLED_UP_TO = {AT_EVENT: 0.45, NEAR_EVENT: 0.62, AT_PLAIN_ALARM: 0.7, ELSEWHERE: 0.875}
"""The share of the allowance that the latest rows, a tier and the tiers before it may fill."""
_LATEST_SHARE = 0.2

NEAR_S = 120.0
_LEAD_UP_ROWS = 128
_MOST_MOMENTS = 1000
_FINEST_S = 2.0**-6
_SLOTS_APART_S = 2.0**34
_REACHES = {
    AT_EVENT: (AT_EVENT, _FINEST_S),
    NEAR_EVENT: (AT_EVENT, NEAR_S),
    AT_PLAIN_ALARM: (AT_PLAIN_ALARM, _FINEST_S),
}
"""For each tier, the moments that give it, and how near to one a row must be."""

Extremes = Sequence[tuple[int, int]]
"""Which rows matter: (value column, 1) for its highest, and (value column, -1) for its lowest."""


@dataclass(frozen=True)
class Allowance:
    """How many rows a series may keep, and since when; `moments` are where detail matters."""

    rows: int
    moments: Mapping[int, Floats]
    since_s: float = -np.inf


def moment(slot: Floats | int, time_s: Floats | float) -> Floats:
    """One number for a time on one device, so that a single search finds the nearest."""
    return np.asarray(slot * _SLOTS_APART_S + time_s)


class Moments:
    """When the latest events and plain alarms were. A row's tier outlasts them."""

    def __init__(self) -> None:
        self._latest = {t: deque[float](maxlen=_MOST_MOMENTS) for t in (AT_EVENT, AT_PLAIN_ALARM)}
        self._sorted: dict[int, Floats] | None = None

    def add(self, slot: int, time_s: float, tier: int = AT_EVENT) -> None:
        self._latest[tier].append(float(moment(slot, time_s)))
        self._sorted = None

    def in_order(self) -> Mapping[int, Floats]:
        if self._sorted is None:
            self._sorted = {tier: np.sort(each) for tier, each in self._latest.items()}
        return self._sorted


def links(table: Floats) -> Floats:
    """For each row, `GAP`, `DIRECT` or `THINNED`."""
    step = np.diff(table[:VALUES], axis=1, prepend=np.nan)
    is_joined = (step[SLOT] == 0) & (step[STRETCH] == 0) & (step[TIME] >= 0)
    return np.where(is_joined, np.where(step[ORDINAL] == 1, DIRECT, THINNED), GAP)


class Series:
    """Time is cut into buckets, which double in width whenever there are too many rows.

    Each device keeps each bucket's first, last and extreme rows. A wide bucket's extremes are among
    those of its halves, so a peak outlives every doubling. Rows at an event, and rows near one,
    have narrower buckets of their own, and the latest are left alone.
    """

    def __init__(self, columns: int, extremes: Extremes) -> None:
        self._extremes = extremes
        self._tables: list[Floats] = [np.zeros((VALUES + columns, 0))]
        self._devices = np.zeros((0, 3))
        """For each slot, its latest row's stretch and ordinal, and until when that row stands."""
        self.widths_s = [0.0] * len(_FILLED_UP_TO)
        """Of each tier's buckets."""
        self._held = 0
        self.seen = 0

    @property
    def is_thinned(self) -> bool:
        return any(self.widths_s)

    def add(
        self,
        records: Records,
        slots: Ints,
        rough: Floats,
        allowance: Allowance,
        refine: Callable[[Ints], Floats] | None = None,
    ) -> None:
        """`rough` is (columns, rows), NaN in its first column where a value is missing.

        It decides which rows are kept, and `refine` is then asked for those alone.
        """
        rows = np.argsort(slots, kind="stable")
        known = ~np.isnan(rough[0, rows])
        counts = self._number(records, rows, slots[rows], known)
        if not len(rows := rows[known]):
            return
        heading = records.clock_s[rows], records.time_s[rows], slots[rows], counts[:, known]
        table = np.vstack([*heading, np.full(len(rows), ELSEWHERE), rough[:, rows]])
        _promote(table, allowance.moments)
        self.seen += len(rows)
        if self.is_thinned and len(rows) > _LEAD_UP_ROWS:
            # The end of a batch may turn out to lead up to an event in the next.
            kept = rows >= len(records) - _LEAD_UP_ROWS
            for tier, width_s in enumerate(self.widths_s):
                kept[self._choose(table, table[TIER] == tier, width_s)] = True
            table, rows = table[:, kept], rows[kept]
        if refine:
            table[VALUES:] = refine(rows)
        self._tables.append(table)
        self._held += len(rows)
        if self._held > allowance.rows:
            self.thin(allowance)

    def table(self) -> Floats:
        """All rows kept: device by device, and each device's in order of arrival."""
        if len(self._tables) > 1:
            table = np.hstack(self._tables)
            self._tables = [table[:, np.argsort(table[SLOT], kind="stable")]]
        return self._tables[0]

    def restore(self, table: Floats, widths_s: Sequence[float], since_s: float) -> None:
        table = table[:, table[CLOCK] >= since_s]
        self._tables, self._held, self.seen = [table], table.shape[1], table.shape[1]
        if self.seen:
            self.widths_s, slots = list(widths_s), table[SLOT].astype(int)
            self._devices = np.zeros((slots[-1] + 1, 3))
            self._devices[slots, :2] = table[[STRETCH, ORDINAL]].T

    def thin(self, allowance: Allowance) -> None:
        if self._held <= allowance.rows:
            return
        table = self.table()
        kept = np.zeros(table.shape[1], np.bool_)
        latest = math.ceil(_LATEST_SHARE * allowance.rows)
        kept[np.argsort(table[CLOCK], kind="stable")[-latest:]] = True
        older = ~kept & (table[CLOCK] >= allowance.since_s)
        _promote(table, allowance.moments)
        for tier, share in _FILLED_UP_TO.items():
            among, most = older & (table[TIER] == tier), share * allowance.rows - kept.sum()
            rows, self.widths_s[tier] = self._fit(table, among, self.widths_s[tier], most)
            kept[rows] = True
        self._tables, self._held = [table[:, kept]], int(kept.sum())

    def _number(self, records: Records, rows: Ints, slots: Ints, known: Bools) -> Floats:
        """Each row's stretch and ordinal. `rows` puts the records in order of their `slots`."""
        self._devices = grown(self._devices, slots[-1] + 1, 0.0)
        firsts, fresh_until_s = np.searchsorted(slots, slots), records.fresh_until_s[rows]
        is_first = firsts == np.arange(len(slots))
        # As for `<source>.stale`, it is the record before a silence that says how long it may be.
        due_s = np.where(is_first, self._devices[slots, 2], np.roll(fresh_until_s, 1))
        breaks = (records.clock_s[rows] > due_s) | np.isinf(records.step_s[rows]) | ~known
        steps = np.array([breaks, known]).T
        so_far = np.cumsum(steps, axis=0)
        counts: Floats = self._devices[slots, :2] + so_far - (so_far - steps)[firsts]
        self._devices[slots] = np.c_[counts, fresh_until_s]
        return counts.T

    def _fit(self, table: Floats, among: Bools, width_s: float, most: float) -> tuple[Ints, float]:
        """The rows of the narrowest buckets that leave no more than `most`, and that width."""
        while len(rows := self._choose(table, among, width_s)) > max(most, 1):
            clock_s = table[CLOCK, rows]
            if width_s > np.ptp(clock_s) + _FINEST_S:
                break
            usual_s = max(float(np.median(np.diff(clock_s))), _FINEST_S)
            width_s = 2 * width_s or 2.0 ** math.ceil(math.log2(usual_s))
        return rows, width_s

    def _choose(self, table: Floats, among: Bools, width_s: float) -> Ints:
        rows: Ints = np.flatnonzero(among)
        if not width_s or not len(rows):
            return rows
        buckets = np.floor(table[CLOCK, rows] / width_s)
        begins = np.append(True, (np.diff(buckets) != 0) | (np.diff(table[SLOT, rows]) != 0))
        firsts, bucket = np.flatnonzero(begins), np.cumsum(begins) - 1
        kept = begins | np.roll(begins, -1)
        for column, sign in self._extremes:
            heights = sign * table[VALUES + column, rows]
            peaks = np.flatnonzero(heights == np.fmax.reduceat(heights, firsts)[bucket])
            kept[peaks[np.diff(bucket[peaks], prepend=-1) != 0]] = True
        return np.compress(kept, rows)


def _promote(table: Floats, moments: Mapping[int, Floats]) -> None:
    """Move rows up to the tier of their nearest event."""
    at = moment(table[SLOT], table[TIME])
    for tier, (of, reach_s) in _REACHES.items():
        if len(times := moments.get(of, ())):
            within = np.searchsorted(times, at - reach_s) < np.searchsorted(times, at + reach_s)
            table[TIER, within] = np.minimum(table[TIER, within], tier)
