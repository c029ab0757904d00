"""Times as logs write them, turned into seconds since 1970."""

import logging
import math
import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import Any, Literal
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from streamuncertain import units
from streamuncertain.core.arrays import Floats
from streamuncertain.errors import InputError
from streamuncertain.pipeline.driver import Log
from streamuncertain_drivers.lines import line_with, look_through
from streamuncertain_drivers.tables import numbers
from streamuncertain_drivers.tables.options import TableOptions
from streamuncertain_drivers.tables.stamps import (
    UNIX_TIMES_S,
    ZONE_IN_HEADING,
    form_of,
    local_s,
    match_stamp,
    parse_clock,
    parse_format,
    unix_scale,
)
from streamuncertain_drivers.tables.time_columns import time_unit_in

DAY_S = 86_400
_SPREADSHEET_1970 = 25_569

_ROUNDED = re.compile(r"\d[.,]\d{1,6}E\+(?:09|1\d)")  # 1.77349E+12
_DAY_AND_MONTH = re.compile(r"(?<![\d/-])(\d\d?)[-/](\d\d?)[-/]\d\d")  # 3/14/26
_SHORT_DATE = re.compile(r"\d\d\D\d\d\D\d\d")  # 26.03.14
_GIVE_FORMAT = "Give the source their layout, as for strptime: time_format: '%y.%m.%d %H:%M:%S'"


class TimeReader:
    """Reads one log's times in order. The odd one that cannot be read is NaN; many are refused."""

    def __init__(self, log: Log, options: TableOptions, heading: str = "") -> None:
        self._log, self._options, self._unit = log, options, time_unit_in(heading)
        stated_zone = _zone_in(heading, options)
        self._zone, self._date_order = stated_zone or options.zone, options.date_order
        self._zone_is_settled = bool(stated_zone or options.time_zone)
        self._scale_and_origin_s: tuple[float, float] | None = None
        self._decimal: str = options.decimal or "."
        self._previous_s = -math.inf
        self._previous_day: date | None = None
        self._counted = self._read = self._unread = 0
        self._day_of = lru_cache(maxsize=16)(self._parse_day)

    @property
    def reads_numbers(self) -> bool:
        return self._scale_and_origin_s is not None

    def read(self, cells: Any) -> Floats:
        if self._scale_and_origin_s is None:
            sample = [cell for cell in cells[:200] if cell.strip()]
            counts = sum(
                numbers.is_number(cell) and form_of(cell) != "stamp" for cell in sample[:20]
            )
            if self._options.time_format or 2 * counts <= len(sample[:20]):
                return self._read_stamps(cells)
            self._decimal = self._options.decimal or numbers.decimal_mark(sample) or "."
            self._scale_and_origin_s = self._choose_scale(sample)
        scale_s, origin_s = self._scale_and_origin_s
        time_s = numbers.parse_numbers(cells, self._decimal) * scale_s + origin_s
        if origin_s:  # A spreadsheet's serial is good to a millisecond: 12:01 is 12:00:59.99999.
            time_s = time_s.round(3)
        return np.where((time_s >= 0) & (time_s < UNIX_TIMES_S[1]), time_s, np.nan)

    def count_off(self, records: int) -> Floats:
        """Times for the next records of a log that has none."""
        if self._options.interval is None:
            remedy = "Give the source the time between records, as in: interval: 1 s"
            more = "If it does have times, set time_column, or a group named time in pattern."
            raise InputError("has no times.", f"{remedy}\n  {more}")
        self._counted += records
        return (
            np.arange(self._counted - records, self._counted, dtype=float) * self._options.interval
        )

    def _read_stamps(self, cells: Sequence[str]) -> Floats:
        time_s = np.array([self._instant_s(cell) for cell in cells], float)
        lacking = numbers.unreadable(cells, np.isnan(time_s))
        unread = [text for text in lacking if re.search(r"\d", text)]
        self._read += len(cells) - int(np.isnan(time_s).sum())
        self._unread += len(unread)
        if unread and self._unread > min(5 + self._read // 10, 5 * self._read):
            raise InputError(
                f"its times, such as {unread[-1][:80]!r}, cannot be read.",
                f"{_GIVE_FORMAT}\n  Or name another column with time_column, or save them as "
                "2026-03-14 09:00:00.",
                line=line_with(unread[-1].split()[-1], self._log),
            )
        return time_s

    def _choose_scale(self, sample: Sequence[str]) -> tuple[float, float]:
        if all(_ROUNDED.fullmatch(cell.strip()) for cell in sample):
            cause = f"its times, such as {sample[-1].strip()}, were rounded by a spreadsheet."
            remedy = "Use the original file, or save it with that column formatted as a number."
            raise InputError(cause, remedy)
        values = numbers.parse_numbers(sample, self._decimal)
        usual = float(np.nanmedian(values))
        name = self._options.time_unit
        unit = numbers.split_number(sample[-1], self._decimal)[1] or self._unit
        if name is None and (scale_s := unix_scale(usual)):
            return scale_s, 0
        if name is None and unit and unit.dimension == units.TIME:
            return unit.scale, 0
        # A count of seconds may be as large, but is not written to a millionth.
        is_serial = 32_000 < usual < 73_000 and any(re.search(r"[.,]\d{7}", c) for c in sample)
        if name == "spreadsheet" or (name is None and is_serial):
            self._note_zone()
            shown = datetime.fromtimestamp(np.clip(usual - _SPREADSHEET_1970, 0, 1e5) * DAY_S, UTC)
            offset = shown.replace(tzinfo=self._zone).utcoffset()
            return DAY_S, -_SPREADSHEET_1970 * DAY_S - (offset.total_seconds() if offset else 0)
        if name is None:
            raise InputError(
                f"its times, such as {sample[-1].strip()}, do not say what they count.",
                "If they count from a start, give the source time_unit: s (or us, ms, min, h, "
                "spreadsheet).\n  If they spell a time, as 093000 does: time_format: '%H%M%S'",
            )
        return units.UNITS[name].scale, 0

    def _instant_s(self, cell: str) -> float:
        try:
            if layout := self._options.time_format:
                return self._formatted_s(cell, layout)
            moment = datetime.fromisoformat(cell)
        except ValueError:
            if not (match := match_stamp(cell)):
                return math.nan
            try:
                clock = parse_clock(match)
                if not match["date"]:
                    return self._undated_s(clock)
                moment = datetime.combine(self._day_of(match["date"]), clock)
            except InputError:
                raise
            except (ValueError, OverflowError):
                return math.nan
        return moment.timestamp() if moment.tzinfo else self._local_s(moment)

    def _formatted_s(self, cell: str, layout: str) -> float:
        if not (moment := parse_format(cell, layout) or parse_format(cell.strip("[]"), layout)):
            return math.nan
        if not re.search("%[djcx]", layout):
            return self._undated_s(moment.time())
        moment = moment.replace(year=max(moment.year, 1970))
        return moment.timestamp() if moment.tzinfo else self._local_s(moment)

    def _local_s(self, moment: datetime) -> float:
        self._note_zone()
        self._previous_s = local_s(moment, self._zone, self._previous_s)
        return self._previous_s

    def _undated_s(self, clock: time) -> float:
        """On the day that puts it nearest the previous record, so midnight is no jump."""
        time_s = datetime.combine(date(1970, 1, 1), clock, UTC).timestamp()
        if self._previous_s > 0:
            time_s += DAY_S * max(0, math.ceil((self._previous_s - time_s) / DAY_S - 0.25))
        self._previous_s = time_s
        return time_s

    def _note_zone(self) -> None:
        if not self._zone_is_settled:
            self._zone_is_settled = True
            message = "%s: its times state no zone, so are read as UTC. If not, set time_zone."
            logging.getLogger("streamuncertain").info(message, self._log.path)

    def _parse_day(self, text: str) -> date:
        from dateutil import parser

        if _DAY_AND_MONTH.match(text):
            self._date_order = self._date_order or self._find_date_order(text)
            day_first = self._date_order == "day_first"
            if int(re.split("[-/]", text)[day_first]) > 12:
                raise InputError(
                    f"the date {text} is not {self._date_order.replace('_', ' ')}.",
                    "Check date_order, and that all dates are written one way, or set time_format.",
                )
        else:  # Dots are written only where the day comes first, unless the year does.
            day_first = not text[:4].isdigit() and self._date_order != "month_first"
        day = parser.parse(text, dayfirst=day_first).date()
        previous, self._previous_day = self._previous_day, day
        # Where the year really comes first, the next day reads as the same one a year later.
        is_a_year_on = previous and previous.day == day.day and abs(day - previous).days > 300
        if is_a_year_on and _SHORT_DATE.fullmatch(text):
            cause = f"the date {text} seems to have the year first."
            raise InputError(cause, _GIVE_FORMAT, line=line_with(text, self._log))
        return day

    def _find_date_order(self, text: str) -> Literal["day_first", "month_first"]:
        with look_through(self._log) as lines:
            for left, right in (pair for line in lines for pair in _DAY_AND_MONTH.findall(line)):
                if (int(left) > 12) != (int(right) > 12):
                    return "day_first" if int(left) > 12 else "month_first"
        raise InputError(
            f"the date {text} could have the day first or the month first.",
            "Give the source date_order: day_first or month_first. For year first: time_format",
            line=line_with(text, self._log),
        )


def _zone_in(heading: str, options: TableOptions) -> tzinfo | None:
    if not (stated := ZONE_IN_HEADING.search(heading)):
        return None
    if not (name := stated["name"]):
        offset = timedelta(
            hours=int(stated["hours"] or 0) % 24, minutes=int(stated["minutes"] or 0)
        )
        return timezone(offset if stated["sign"] == "+" else -offset)
    if "/" in name and name in available_timezones():
        return ZoneInfo(name)
    if options.time_zone is None:
        cause = f"its times are in {name}, which could be more than one zone."
        raise InputError(cause, "Give the source the zone by name, as in time_zone: Europe/Oslo")
    return None
