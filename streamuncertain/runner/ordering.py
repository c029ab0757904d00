"""Where the rows of one device belong in time, when its log does not run forwards.

A file has no times of arrival to tell a backlog from a faulty clock, so the rows themselves must.
Those that fall in a stretch not yet covered are put in order. Those that repeat a covered stretch
are a clock set back. A few that are out of place and fit nowhere have a wrong time.
"""

from typing import Any

import numpy as np

from streamuncertain.core.arrays import Bools, Floats, Ints
from streamuncertain.pipeline.timeline import LEAP_S, LONGEST_BACKLOG_S

_MOST_STRAYS = 100
_SHARE_BACKWARD_IF_UNORDERED = 0.3
_FEWEST_REPEATS = 3
_NEIGHBOURS = 5
_MOST_WRONG_AT_AN_END = 10
_YEAR_S = 365 * 86_400.0


def is_suspect(steps_s: Floats) -> Bools:
    """The steps between rows that call for a closer look."""
    return (steps_s < 0) | ((steps_s > _YEAR_S) & (steps_s < np.inf))


def log_clock(time_s: Floats, covered_s: float = -np.inf) -> Floats:
    """Each row's place on a clock that is never set back; NaN for a row with a wrong time.

    All up to `covered_s` has already been passed on, so nothing can be put before it.
    """
    steps_s = np.diff(time_s)
    if len(leaps := np.flatnonzero(np.abs(steps_s) > _YEAR_S)):
        # A few rows at either end that are years from the rest have a wrong date.
        few = min(_MOST_WRONG_AT_AN_END, len(time_s) // 4)
        first = max(leaps[leaps < few] + 1, default=0)
        last = min(leaps[leaps >= len(steps_s) - few] + 1, default=len(time_s))
        if (
            last - first < len(time_s)
            and np.abs(time_s[[0, -1]] - np.median(time_s)).max() > _YEAR_S
        ):
            clock_s = np.full(len(time_s), np.nan)
            clock_s[first:last] = log_clock(time_s[first:last], covered_s)
            return clock_s
    if (steps_s >= 0).all():
        return time_s + max(covered_s - time_s[0], 0.0)
    if (steps_s < 0).sum() > _SHARE_BACKWARD_IF_UNORDERED * np.count_nonzero(steps_s) + 1:
        return time_s + max(covered_s - time_s.min(), 0.0)  # Newest first, or shuffled.
    forward_s = steps_s[steps_s > 0] if (steps_s > 0).any() else -steps_s[steps_s < 0]
    usual_s = float(np.quantile(forward_s, 0.5, method="lower"))
    is_stray = _strays(time_s, usual_s)
    in_place = np.flatnonzero(~is_stray)
    shift_s = _set_back_s(time_s[in_place], covered_s)
    if not is_stray.any():
        return time_s + shift_s
    latest_in_place = np.maximum(np.cumsum(~is_stray) - 1, 0)
    clock_s = time_s + shift_s[latest_in_place]
    fits = _fit(clock_s, is_stray, usual_s) & (clock_s >= covered_s)
    return np.where(is_stray & ~fits, np.nan, clock_s)


def copies(time_s: Floats, content: Ints) -> Bools:
    """Runs that only repeat earlier rows exactly, as where two exports overlap."""
    if np.diff(np.sort(time_s)).all():
        return np.zeros(len(time_s), np.bool_)
    _, firsts = np.unique(np.c_[time_s.view(np.int64), content], axis=0, return_index=True)
    is_copy = np.ones(len(time_s), np.bool_)
    is_copy[firsts] = False
    run = np.cumsum(np.diff(time_s, prepend=time_s[0]) < 0)
    is_behind = time_s <= np.maximum.accumulate(np.append(-np.inf, time_s[:-1]))
    has_news = np.bincount(run, is_behind & ~is_copy) > 0
    found: Bools = is_copy & (run > 0) & ~has_news[run]
    return found


def rein_in(clock_s: Floats) -> None:
    """In a fleet's log that is in time order, a row far ahead of its neighbours came with them."""
    from scipy.ndimage import median_filter

    usual_s = median_filter(clock_s, 2 * _NEIGHBOURS + 1, mode="mirror")
    if (np.maximum.accumulate(usual_s) - usual_s)[_NEIGHBOURS:-_NEIGHBOURS].max(initial=0) > LEAP_S:
        return  # It is grouped by device.
    later_s = np.append(usual_s[_NEIGHBOURS:], np.full(_NEIGHBOURS, usual_s[-1]))[: len(clock_s)]
    earliest_to_come_s = np.minimum.accumulate(clock_s[::-1])[::-1]
    is_ahead = clock_s > np.maximum(later_s, earliest_to_come_s) + LEAP_S
    latest_s = np.maximum.accumulate(np.where(is_ahead, clock_s.min(), clock_s))
    clock_s[is_ahead] = latest_s[is_ahead]


def _strays(time_s: Floats, usual_s: float) -> Bools:
    """Short runs that leap away, after which the log goes on from where it was."""
    is_stray, leap_s = np.zeros(len(time_s), np.bool_), 1.5 * usual_s
    padded: Any = np.concatenate([[-np.inf], time_s, [np.inf]]).data  # As quick as a list.
    for after in (np.flatnonzero(np.diff(time_s) < 0) + 2).tolist():
        for count in range(1, _MOST_STRAYS + 1):
            first, last = after - count, after + count - 1
            if last < len(padded) - 1 and padded[last] < padded[after - 1] <= padded[last + 1]:
                is_at_end = last == len(padded) - 2
                if count == 1 if is_at_end else padded[last + 1] - padded[last] > leap_s:
                    is_stray[after - 1 : last] = True
                    break
            if first > 0 and padded[first - 1] <= padded[after] < padded[first]:
                is_at_start = first == 1
                if count == 1 if is_at_start else padded[first] - padded[first - 1] > leap_s:
                    is_stray[first - 1 : after - 1] = True
                    break
    return is_stray if not is_stray.all() else ~is_stray


def _fit(clock_s: Floats, is_stray: Bools, usual_s: float) -> Bools:
    """The rows that fall in a hole among those in place, or just beyond them."""
    placed_s = np.concatenate([[-np.inf], np.sort(clock_s[~is_stray]), [np.inf]])
    after = placed_s.searchsorted(clock_s)
    before_s, after_s = clock_s - placed_s[after - 1], placed_s[after] - clock_s
    # Rows that left a hole of their own size behind them in the file belong in that hole.
    in_place, rows = np.flatnonzero(~is_stray), np.arange(len(clock_s))
    following = in_place.searchsorted(rows)
    first, last = (
        in_place[np.maximum(following - 1, 0)],
        in_place[np.minimum(following, len(in_place) - 1)],
    )
    left_a_hole = np.abs(clock_s[last] - clock_s[first] - usual_s * (last - first)) < 2 * usual_s
    is_a_run = last - first > 2
    reach_s = np.where(is_a_run & ~left_a_hole, LONGEST_BACKLOG_S, max(LEAP_S, 10 * usual_s))
    is_inside = np.isfinite(before_s + after_s)
    is_in_hole = (before_s + after_s > 1.5 * usual_s) & (after_s > 0)
    fits: Bools = np.where(is_inside, is_in_hole, np.minimum(before_s, after_s) <= reach_s)
    return fits


def _set_back_s(time_s: Floats, covered_s: float) -> Floats:
    """By how much the clock had been set back at each row."""
    steps_back = np.diff(time_s, prepend=np.inf) < 0
    starts, run = np.flatnonzero(steps_back), np.cumsum(steps_back) - 1
    # Sorted, a run that fills a hole stays in one piece, and one that repeats is interleaved.
    sorted_runs = run[np.argsort(time_s, kind="stable")]
    follows_earlier = sorted_runs[1:][np.diff(sorted_runs) > 0]
    pieces = np.bincount(follows_earlier, minlength=len(starts))

    shifts_s, shift_s, front_s = [], 0.0, covered_s
    for number, times_s in enumerate(np.split(time_s, starts[1:])):
        behind = min(int(times_s.searchsorted(front_s - shift_s)), starts[number])
        repeats = pieces[number] >= max(_FEWEST_REPEATS, behind / 4)
        is_too_old = times_s[0] + shift_s < max(covered_s, front_s - _YEAR_S)
        if repeats or is_too_old:
            shift_s = front_s - times_s[0]
        shifts_s.append(shift_s)
        front_s = max(front_s, times_s[-1] + shift_s)
    return np.take(shifts_s, run)
