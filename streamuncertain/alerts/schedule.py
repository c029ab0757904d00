"""Days and hours by the local clock, for an alert's `during` and a sink's `quiet_hours`."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import Annotated, Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from pydantic import PlainValidator, ValidationInfo

from streamuncertain.core.arrays import Floats
from streamuncertain.errors import InputError

_DAY_S, _WEEK_S = 86_400, 7 * 86_400
_LAST_WEEK = 400_000
"""Near the year 9999, where Python's dates end."""

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_GROUPS = {"weekday": "mon-fri", "weekend": "sat-sun", "daily": "mon-sun"}
_DASH = re.compile(r"\s*(?:[-–—]|\bto\b)\s*")  # 22:00 to 05:00
_TIME = re.compile(r"(\d{1,2})(?:[:.]?([0-5]\d))? ?([ap]m)?")  # 22:00, 22.00, 2200 or 10 pm
_SPAN = re.compile(r"(\D*)(\d[\d:. ]*(?:[ap]m)?-\d[\d:.]*(?: ?[ap]m)?)?(\D*)")  # sat,sun 9-17
_EXAMPLE = 'For example: "22:00-05:00", "Mon-Fri 08:00-17:00", or a list of these in [ ].'


class Span(NamedTuple):
    """Hours that begin on one day of the week, where Monday is 0. They may end on the next."""

    weekday: int
    from_s: int
    until_s: int


@dataclass(frozen=True)
class Schedule:
    """The same hours every week, in one time zone.

    Where the clocks go back, a span runs from the first time that they show its beginning to the
    last time that they show its end. A time that they skip is taken as the moment of the skip.
    """

    spans: tuple[Span, ...]
    zone: ZoneInfo

    def covers(self, time_s: float) -> bool:
        return bool(self.edges([time_s]).searchsorted(time_s, side="right") % 2)

    def edges(self, times_s: Floats | list[float], ahead_s: float = 0.0) -> Floats:
        """When it begins and ends, in turn, from a week before each time to a week after `ahead_s`.

        A last beginning at infinity gives every time a next edge.
        """
        weeks = np.unique(np.clip(np.asarray(times_s) // _WEEK_S, 0, _LAST_WEEK))
        around = range(-1, 3 + math.ceil(min(ahead_s / _WEEK_S, 52)))
        return _edges(self, frozenset(int(week) + more for week in weeks for more in around))

    def clock_time(self, time_s: float) -> str:
        """As a person would read it: Tue 23:10."""
        return f"{datetime.fromtimestamp(time_s, self.zone):%a %H:%M}"

    def _interval(self, day: date, span: Span) -> tuple[int, int]:
        midnight = datetime.combine(day, time())
        begins, ends = (midnight + timedelta(seconds=each) for each in span[1:])
        return self._instants(begins)[0], self._instants(ends)[1]

    def _instants(self, shown: datetime) -> tuple[int, int]:
        """The first and the last time at which the clocks show this."""
        first, last = (int(shown.replace(tzinfo=self.zone, fold=n).timestamp()) for n in (0, 1))
        if first > last:  # They never do, and skip it at some moment between the two.
            first = last = last + bisect_left(range(last, first), shown, key=self._shown_at)
        return first, last

    def _shown_at(self, time_s: int) -> datetime:
        return datetime.fromtimestamp(time_s, self.zone).replace(tzinfo=None)


@lru_cache(maxsize=1024)
def _edges(schedule: Schedule, weeks: frozenset[int]) -> Floats:
    days = (date(1970, 1, 1) + timedelta(7 * week + day) for week in weeks for day in range(7))
    intervals = (
        schedule._interval(day, span)
        for day in days
        for span in schedule.spans
        if span.weekday == day.weekday()
    )
    return np.array([*_merged(intervals), np.inf])


def _merged(intervals: Iterable[tuple[int, int]]) -> list[int]:
    edges: list[int] = []
    for begins, ends in sorted(intervals):
        if edges and begins <= edges[-1]:
            edges[-1] = max(edges[-1], ends)
        elif begins < ends:
            edges += begins, ends
    return edges


def _read(given: Any, info: ValidationInfo) -> Schedule:
    texts = given if isinstance(given, list) else [given]
    if not texts or not all(isinstance(text, str) for text in texts):
        raise InputError("must give days, hours or both.", _EXAMPLE)
    spans = tuple(sorted({span for text in texts for span in _spans(text)}))
    fortnight = _merged(
        (day * _DAY_S + span.from_s, day * _DAY_S + span.until_s)
        for span in spans
        for day in (span.weekday, span.weekday + 7)
    )
    if len(fortnight) == 2:
        raise InputError("covers every hour of the week.", "Remove it.")
    if not (zone := (info.context or {}).get("time_zone")):
        remedy = "Add one at the top of the config, as in: time_zone: Europe/Oslo"
        raise InputError("needs a time zone.", remedy)
    return Schedule(spans, zone)


def _spans(text: str) -> list[Span]:
    if not (text.strip() and (parts := _SPAN.fullmatch(_DASH.sub("-", text.lower())))):
        raise InputError(f"{text!r} is not a schedule.", _EXAMPLE)
    from_s, until_s = _hours(parts[2], text) if parts[2] else (0, _DAY_S)
    days = re.findall(r"[^\s,:]+", f"{parts[1]} {parts[3]}") or ["daily"]  # mon-wed, fri
    return [Span(day, from_s, until_s) for each in days for day in _weekdays(each, text)]


def _hours(hours: str, text: str) -> tuple[int, int]:
    ends = [_TIME.fullmatch(each.strip()) for each in hours.split("-")]
    seconds = []
    for end in ends:
        if not end or (clock := (int(end[1]), int(end[2] or 0))) > (
            (12, 59) if end[3] else (24, 0)
        ):
            raise InputError(f"{text!r} has a time that no clock shows.", _EXAMPLE)
        hour = clock[0] % 12 + 12 * (end[3] == "pm") if end[3] else clock[0]
        seconds.append(3600 * hour + 60 * clock[1])
    has_half = {bool(end and end[3]) for end in ends}
    if len(has_half) > 1 or (has_half == {False} and re.fullmatch(r"\d\d?-\d", hours.strip())):
        raise InputError(f"{text!r} could mean morning or evening.", _EXAMPLE)  # As 9-5 could.
    from_s, until_s = seconds[0] % _DAY_S, seconds[1]
    return from_s, until_s if until_s > from_s else until_s + _DAY_S


def _weekdays(days: str, text: str) -> list[int]:
    """Of `sat`, `weekends` or `fri-mon`."""
    numbers = []
    for word in _GROUPS.get(days.removesuffix("s"), days).split("-", 1):
        found = [n for n, day in enumerate(_DAYS) if len(word) > 1 and f"{day}s".startswith(word)]
        if not found:
            remedy = "The days are Mon, Tue, Wed, Thu, Fri, Sat, Sun, weekdays and weekends."
            raise InputError(f"{word!r}, in {text!r}, is not a day.", remedy)
        numbers += found
    return [(numbers[0] + step) % 7 for step in range((numbers[-1] - numbers[0]) % 7 + 1)]


Hours = Annotated[Schedule, PlainValidator(_read, json_schema_input_type=str | list[str])]
"""The type of a setting that is a schedule. It is read in the config's `time_zone`."""
