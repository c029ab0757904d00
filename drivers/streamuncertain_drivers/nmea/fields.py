"""The values in NMEA fields. A damaged one never passes for a number."""

import math
from datetime import date
from functools import lru_cache

KNOT_MPS = 1852 / 3600
DAY_S = 86_400
DAMAGE = (ValueError, LookupError)
"""What reading a damaged or missing field raises."""

_NORTH = {"N": 1.0, "S": -1.0}
_EAST = {"E": 1.0, "W": -1.0}
_DAY_ZERO = date(1970, 1, 1).toordinal()


def number(text: str, low: float, high: float) -> float:
    """A value that may be left out: NaN if it is, or makes no sense."""
    try:
        value = float(text) if text else math.nan
    except ValueError:
        return math.nan
    return value if low <= value <= high else math.nan


def coordinates(lat: str, north: str, lon: str, east: str) -> tuple[float, float]:
    """Degrees from `ddmm.mm,N,dddmm.mm,E`."""
    lat_deg, lat_min = divmod(float(lat), 100.0)
    lon_deg, lon_min = divmod(float(lon), 100.0)
    lat_deg += lat_min / 60.0
    lon_deg += lon_min / 60.0
    if not (0.0 <= lat_deg <= 90.0 and 0.0 <= lon_deg <= 180.0 and lat_min < 60.0 > lon_min):
        raise ValueError("out of range")
    if not (lat_deg or lon_deg):
        raise ValueError("a placeholder")
    return lat_deg * _NORTH[north], lon_deg * _EAST[east]


def time_of_day_s(text: str) -> float:
    """Seconds since midnight from `hhmmss.ss`."""
    seconds = float(text[4:])
    if not 0.0 <= seconds < 61.0:
        raise ValueError("out of range")
    return _minute_s(text[:4]) + seconds


@lru_cache(maxsize=4)
def _minute_s(text: str) -> float:
    hours, minutes = divmod(int(text), 100)
    if not (0 <= hours < 24 and minutes < 60):
        raise ValueError("out of range")
    return hours * 3600.0 + minutes * 60.0


@lru_cache(maxsize=4)
def midnight_s(text: str) -> float | None:
    """When the day `ddmmyy` or `ddmmyyyy` began, in seconds since 1970."""
    try:
        year = int(text[4:])
        if len(text) == 6:
            year += 1900 if year >= 80 else 2000
        day = date(year, int(text[2:4]), int(text[:2])).toordinal() - _DAY_ZERO
    except (ValueError, OverflowError):
        return None
    return float(day * DAY_S) if 1980 <= year < 2200 else None
