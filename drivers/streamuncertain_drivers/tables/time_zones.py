"""Time zones as headings, titles and columns state them."""

import re
from contextlib import suppress
from datetime import UTC, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

# -07:00, +0530 or +5.5
_OFFSET = r"(?P<sign>[-+−]) ?(?P<hours>[01]?\d(?:\.\d\d?)?)(?::?(?P<minutes>[0-5]\d))?(?!\d)"
_NAME = (  # Europe/Oslo
    r"(?:Africa|America|Antarctica|Asia|Atlantic|Australia|Canada|Etc|Europe|Indian|Pacific|US)"
    r"/[A-Z][\w/+-]+"
)
# Date Time, GMT-07:00; Time (+01:00); Time (Europe/Oslo); Time (PDT); Time (Eastern Standard Time)
STATED = re.compile(
    rf"(?:(?<![A-Za-z])(?i:utc|gmt)|(?<=[a-z])(?:UTC|GMT)|(?<=[(\[])(?=[-+−]))(?: ?{_OFFSET})?"
    r"(?![a-gi-z])|(?<![A-Za-z])(?:"
    rf"{_NAME}|"
    r"[A-Z]{1,2}[SD]T|[CEW]ES?T|MES?Z|MSK|(?<=\()[A-Z]{2,3}T(?=\))"
    r"|[A-Z][a-z]+ (?:Standard|Daylight|Summer) Time)(?![A-Za-z])"
)
LABEL = re.compile(r"time[ _]?zone|tz|(?:utc|gmt|tz|time[ _]?zone)[ _]?offset", re.I)  # Time Zone
_TITLES = (
    # Time Zone: GMT+1
    re.compile(rf"^\W*(?:\w+ )?(?:{LABEL.pattern})\b\W*?([-+−\w].*?)[\s\",;]*$", re.I),
    re.compile(rf"(?i:\btimes (?:are )?(?:in )?)({STATED.pattern})"),  # All times are in UTC+1
    re.compile(rf"\b({_NAME})"),  # 52.5,13.4,Europe/Berlin
)


def in_titles(titles: list[str]) -> str:
    """What a line above the header gives as the zone; blank if none does."""
    matches = (pattern.search(line) for pattern in _TITLES for line in titles)
    return next((match[1] for match in matches if match), "")


def in_heading(heading: str) -> str:
    return next((match[0] for match in STATED.finditer(heading) if match[0]), "")


@lru_cache(maxsize=64)
def find_zone(text: str) -> tzinfo | None:
    """None for a word such as CST, which is not one zone."""
    text = in_heading(text) or text
    if text.upper() in ("UTC", "GMT", "Z", "0"):
        return UTC
    if match := re.fullmatch(rf"(?i:utc|gmt)? ?{_OFFSET}", text):
        offset = timedelta(hours=float(match["hours"]), minutes=int(match["minutes"] or 0))
        return timezone(offset if match["sign"] == "+" else -offset)
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(text) if "/" in text else None
    return None
