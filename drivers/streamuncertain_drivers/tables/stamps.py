"""The ways in which one time is written."""

import math
import re
from datetime import datetime, time, tzinfo
from typing import Literal

UNIX_TIMES_S = (6e8, 4.2e9)  # From 1989 to 2103, so that the scale of a Unix time shows.

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DATE = (
    r"20\d\d[01]\d[0-3]\d(?!\d)|\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)"
    rf"|(?:[a-z]{{3,9}},? )?(?:\d\d?[-. ]+{_MONTH}[- ]|{_MONTH} \d\d?,? )(?:\d{{4}}|\d\d(?!:))"
)
_CLOCK = r"(?P<hour>\d\d?):(?P<minute>\d\d?)(?::(?P<second>\d\d?(?:[.,]\d+)?))? ?(?P<half>[ap]m\b)?"
_ZONE = r"(?P<zone> ?(?:z|utc|gmt)\b|(?: ?(?:utc|gmt))? ?[-+]\d\d:?(?:\d\d)?(?![\d.]))"
# [2026-03-14T09:00:00Z], 3/14/26 9:00 AM -08:00, 14 Mar 2026 or 09:00:00
STAMP = re.compile(rf"\[?(?P<date>{_DATE})?(?:(?(date)(?: at |[t_, ]+)){_CLOCK}{_ZONE}?)?\]?", re.I)
_RESPELLINGS = (
    (re.compile(r"(20\d{6})[_ -]?([0-2]\d)([0-5]\d)([0-5]\d)"), r"\1 \2:\3:\4"),  # 20260314090000
    (re.compile(r"(.+ ?(?:UTC|GMT)[-+])(\d(?::\d\d)?)"), r"\g<1>0\2"),  # 09:00 GMT+1
    # Sat Mar 14 09:00:00 2026
    (re.compile(r"(?i)[a-z]{3} ([a-z]{3} \d\d?) (\d\d:.*) (\d{4})"), r"\1 \3 \2"),
)

_DIGIT_PAIRS = re.compile("(?:%[ymdHMS]){2,}")  # %H%M%S

Form = Literal["stamp", "date", "clock"]


def form_of(cell: str) -> Form | None:
    """Whether the cell is a date with a time of day, or one without the other."""
    match = match_stamp(cell)
    if not match:
        return None
    return "clock" if not match["date"] else "stamp" if match["hour"] else "date"


def unix_scale(value: float) -> float | None:
    """The length in seconds of what a Unix time counts, if it is one."""
    for scale_s in (1, 1e-3, 1e-6, 1e-9):
        if UNIX_TIMES_S[0] < value * scale_s < UNIX_TIMES_S[1]:
            return scale_s
    return None


def instant_s(text: str, zone: tzinfo, near_s: float) -> float:
    """A time as programs write it: Unix time or ISO 8601. Anything else is NaN."""
    try:
        if "-" not in (text := text.replace("/", "-")):
            return (count := float(text)) * (unix_scale(count) or math.nan)
        moment = datetime.fromisoformat(text)
        return moment.timestamp() if moment.tzinfo else local_s(moment, zone, near_s)
    except (ValueError, OverflowError):
        return math.nan


def parse_format(text: str, layout: str) -> datetime | None:
    """A spreadsheet saves 010203 as 10203, which strptime alone would read as 10:20:03."""
    words, codes = text.split(), layout.split()
    if len(words) == len(codes):
        widths = (len(code) if _DIGIT_PAIRS.fullmatch(code) else 0 for code in codes)
        text = " ".join(map(str.zfill, words, widths))
    try:
        return datetime.strptime(text.strip(), layout)
    except ValueError:
        return None


def local_s(moment: datetime, zone: tzinfo, near_s: float) -> float:
    """An hour repeats when summer time ends. Its first pass is meant until `near_s` is past it."""
    time_s = moment.replace(tzinfo=zone).timestamp()
    return moment.replace(tzinfo=zone, fold=1).timestamp() if time_s < near_s - 60 else time_s


def match_stamp(cell: str) -> re.Match[str] | None:
    if len(cell := " ".join(cell.split())) >= 80:
        return None
    match = STAMP.fullmatch(cell)
    for spelling, usual in () if match else _RESPELLINGS:
        if other := spelling.fullmatch(cell):
            match = STAMP.fullmatch(other.expand(usual))
    return match if match and (match["date"] or match["hour"]) else None


def parse_clock(match: re.Match[str]) -> time:
    hour, minute, second, half, zone = match.group("hour", "minute", "second", "half", "zone")
    hours = int(hour or 0)
    if half:
        hours = hours % 12 + 12 * (half.lower() == "pm")
    whole, _, fraction = (second or "0").replace(",", ".").partition(".")
    offset = (re.sub("[a-zA-Z ]", "", zone) or "Z") if zone else ""
    return time.fromisoformat(f"{hours:02}:{minute or 0:0>2}:{whole:0>2}.{fraction or 0}{offset}")
