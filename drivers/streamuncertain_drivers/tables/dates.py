"""Times as logs write them, turned into seconds since 1970."""

import logging
import math
import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from itertools import dropwhile
from typing import Any, Literal

import numpy as np

from streamuncertain import units
from streamuncertain.core.arrays import Floats
from streamuncertain.errors import InputError
from streamuncertain.pipeline.driver import Log
from streamuncertain_drivers.lines import line_with, look_through
from streamuncertain_drivers.tables import numbers, stamps, time_zones
from streamuncertain_drivers.tables.options import TableOptions
from streamuncertain_drivers.tables.time_columns import time_unit_in

DAY_S = 86_400
_LATEST_S = 200 * 365 * DAY_S
_SPREADSHEET_DAY_ZERO = datetime(1899, 12, 30)

_ROUNDED = re.compile(r"\d[.,]\d{1,6}E\+(?:09|1\d)")  # 1.77349E+12
_DAY_AND_MONTH = re.compile(r"(?<![\d/-])(\d\d?)[-/](\d\d?)[-/]\d\d")  # 3/14/26
_NUMERIC_DATE = re.compile(r"(\d\d?)\D(\d\d?)\D(\d+)")  # 26.03.14
_SHORT_DATE = re.compile(r"(?<![\d./-])\d\d([-/.])\d\d\1\d\d(?![\d./-])")  # 25.03.26
_GIVE_FORMAT = "Give the source their layout, as for strptime: time_format: '%y.%m.%d %H:%M:%S'"


class TimeReader:
    """Reads one log's times in order. The odd one that cannot be read is NaN; many are refused."""

    def __init__(self, log: Log, options: TableOptions, heading: str = "", zone: str = "") -> None:
        self._log, self._options, self._unit = log, options, time_unit_in(heading)
        self.stated_zone = zone
        """The zone of the times that follow, in the log's own words."""
        self._date_order, self._has_noted_utc = options.date_order, False
        self.scale_s: float | None = None
        """What the times count, once they are known to be numbers."""
        self._is_serial = False
        self._decimal: str = options.decimal or "."
        self._previous_s = -math.inf
        self._knows_year, self._first_date = bool(options.date_order), ""
        self._counted = self._read = self._unread = 0
        self._day_of = lru_cache(maxsize=16)(self._parse_day)

    def read(self, cells: Any) -> Floats:
        if self.scale_s is None:
            sample = [cell.strip() for cell in cells[:200] if cell.strip()]
            counts = sum(numbers.is_number(c) and stamps.form_of(c) != "stamp" for c in sample[:20])
            if self._options.time_format or 2 * counts <= len(sample[:20]):
                return self._read_stamps(cells)
            self._decimal = self._options.decimal or numbers.decimal_mark(sample) or "."
            self.scale_s = self._choose_scale(sample)
        time_s = numbers.parse_numbers(cells, self._decimal) * self.scale_s
        time_s[(time_s < 0) | (time_s > _LATEST_S)] = np.nan
        # A spreadsheet counts local days, and only to a millisecond: 12:01 is 12:00:59.99999.
        for row in np.flatnonzero(~np.isnan(time_s)) if self._is_serial else ():
            time_s[row] = self._placed_s(_SPREADSHEET_DAY_ZERO + timedelta(0, time_s[row].round(3)))
        return time_s

    def count_off(self, records: int) -> Floats:
        """Times for the next records of a log that has none."""
        if self._options.interval is None:
            remedy = "Give the source the time between records, as in: interval: 1 s"
            more = "If it does have times, set time_column, or a group named time in pattern."
            raise InputError("has no times.", f"{remedy}\n  {more}")
        self._counted += records
        places = np.arange(self._counted - records, self._counted, dtype=np.float64)
        return places * self._options.interval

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
                "2026-03-14 09:00:00.\n  For a zone such as CET, put it in time_format, and set "
                "time_zone.",
                line=line_with(unread[-1].split()[-1], self._log),
            )
        return time_s

    def _choose_scale(self, sample: Sequence[str]) -> float:
        if all(map(_ROUNDED.fullmatch, sample)):
            cause = f"its times, such as {sample[-1]}, were rounded by a spreadsheet."
            raise InputError(cause, "Use the original file, or save that column as plain numbers.")
        usual = float(np.nanmedian(numbers.parse_numbers(sample, self._decimal)))
        unit = numbers.split_number(sample[-1], self._decimal)[1] or self._unit
        if (name := self._options.time_unit) and name != "spreadsheet":
            return units.UNITS[name].scale
        if not name and (scale_s := stamps.unix_scale(usual)) and not _spell_times(sample):
            return scale_s
        if not name and unit and unit.dimension == units.TIME:
            return unit.scale
        # A count of seconds may be as large as a serial, but is not written to a millionth.
        if name or (32_000 < usual < 73_000 and any(re.search(r"[.,]\d{7}", c) for c in sample)):
            self._is_serial = True
            return DAY_S
        raise InputError(
            f"its times, such as {sample[-1]}, do not say what they count.",
            "If they count from a start, give the source time_unit: s (or us, ms, min, h, "
            "spreadsheet).\n  If they spell a time, as 093000 does: time_format: '%H%M%S'",
        )

    def _instant_s(self, cell: str) -> float:
        try:
            return self._placed_s(self._parse(cell))
        except InputError:
            raise
        except (ValueError, OverflowError):
            return math.nan

    def _parse(self, cell: str) -> datetime | time:
        if layout := self._options.time_format:
            moment = stamps.parse_format(cell.strip(" " if "[" in layout else " []"), layout)
            if moment is None:
                raise ValueError(cell)
            is_dated = re.search("%[djcx]", layout)
            return moment.replace(year=max(moment.year, 1970)) if is_dated else moment.time()
        try:
            return datetime.fromisoformat(cell)
        except ValueError:
            if not (match := stamps.match_stamp(cell)):
                raise
        clock = stamps.parse_clock(match)
        return datetime.combine(self._day_of(match["date"]), clock) if match["date"] else clock

    def _placed_s(self, moment: datetime | time) -> float:
        if isinstance(moment, time):  # On the day nearest the previous record: midnight is no jump.
            time_s = datetime.combine(date(1970, 1, 1), moment, UTC).timestamp()
            days = math.ceil(max(0, (self._previous_s - time_s) / DAY_S - 0.25))
            self._previous_s = time_s + DAY_S * days
        elif moment.tzinfo:
            return moment.timestamp()
        else:
            self._previous_s = stamps.local_s(moment, self._zone(), self._previous_s)
        return self._previous_s

    def _zone(self) -> tzinfo:
        if self.stated_zone and (zone := time_zones.find_zone(self.stated_zone)):
            return zone
        if self.stated_zone and not self._options.time_zone:
            raise InputError(
                f"its times are in {self.stated_zone[:40]}, which could be more than one zone.",
                "Give the source the zone by name, as in time_zone: Europe/Oslo",
            )
        if not (self._options.time_zone or self._has_noted_utc):
            self._has_noted_utc = True
            message = "%s: its times state no zone, so are read as UTC. If not, set time_zone."
            logging.getLogger("streamuncertain").info(message, self._log.path)
        return self._options.zone

    def _parse_day(self, text: str) -> date:
        from dateutil import parser

        if not (numeric := _NUMERIC_DATE.fullmatch(text)):
            return parser.parse(text, dayfirst=not text[:4].isdigit()).date()
        order = self._date_order = self._date_order or self._find_date_order(text)
        if int(numeric[1 if order == "month_first" else 2]) > 12:
            raise InputError(
                f"the date {text} is not {order.replace('_', ' ')}.",
                "Check date_order, and that all dates are written one way, or set time_format.",
                line=line_with(text, self._log),
            )
        day = parser.parse(text, dayfirst=order == "day_first", yearfirst=order == "year_first")
        if len(numeric[1]) == len(numeric[3]) == 2 and not self._knows_year:
            self._check_year_is_last(text, day.date())
        return day.date()

    def _check_year_is_last(self, text: str, day: date) -> None:
        """`25.03.26` has two readings. Where the year is last, a log's next date is the nearer."""
        self._first_date = self._first_date or text
        other = _short_date(text, "ymd")
        if other == day:
            return
        if other and other <= datetime.now(UTC).date() + timedelta(1):
            with look_through(self._log) as lines:
                rows = dropwhile(lambda line: self._first_date not in line, lines)
                found = (_SHORT_DATE.search(row) for row in rows if text not in row)
                near = next((match[0] for match in found if match), text)
            near_day = _short_date(near, "dmy" if self._date_order == "day_first" else "mdy")
            near_other = _short_date(near, "ymd") or date.max
            if not near_day or abs(near_day - day) >= abs(near_other - other):
                raise InputError(
                    f"the date {text} may have the year first.",
                    f"Give the source date_order: year_first or {self._date_order}, or a "
                    "time_format.",
                    line=line_with(text, self._log),
                )
        self._knows_year = True

    def _find_date_order(self, text: str) -> Literal["day_first", "month_first"]:
        if "." in text:  # Dots are seldom written where the month comes first.
            return "month_first" if int(text.split(".")[1]) > 12 else "day_first"
        with look_through(self._log) as lines:
            for left, right in (pair for line in lines for pair in _DAY_AND_MONTH.findall(line)):
                if (int(left) > 12) != (int(right) > 12):
                    return "day_first" if int(left) > 12 else "month_first"
        raise InputError(
            f"the date {text} could have the day first or the month first.",
            "Give the source date_order: day_first, month_first or year_first",
            line=line_with(text, self._log),
        )


def _short_date(text: str, order: str) -> date | None:
    moment = stamps.parse_format(re.sub(r"\D", "", text), "%" + "%".join(order))
    return moment.date() if moment else None


def _spell_times(cells: Sequence[str]) -> bool:
    """2603140900 is 14 March 2026, though it would pass for a Unix time in 2052."""
    return any(
        all(re.fullmatch(r"2\d{9}", c) and stamps.parse_format(c, layout) for c in cells)
        for layout in ("%y%m%d%H%M", "%Y%m%d%H")
    )
