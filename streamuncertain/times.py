"""How times are written: ISO 8601 in UTC, to the millisecond, or for people in their own zone."""

import math
from datetime import datetime, tzinfo

import numpy as np

from streamuncertain.core.arrays import Floats

FIRST_DATE_S = 3652 * 86_400.0
"""1980, when GPS began. An earlier time counts from a switch-on, or an undated log's start."""


def iso_times(time_s: Floats) -> list[str]:
    """Seconds since 1970 as text; a whole second is written without a fraction."""
    stamps = np.round(time_s * 1000).astype("datetime64[ms]")
    texts: list[str] = np.datetime_as_string(stamps, timezone="UTC").tolist()
    return [text.replace(".000Z", "Z") for text in texts]


def iso_time(time_s: float) -> str:
    """One of `iso_times`, at a tenth of the cost of making an array of it."""
    if not math.isfinite(time_s):
        return "NaT"
    return str(np.datetime64(round(time_s * 1000), "ms")).removesuffix(".000") + "Z"


def local_time(time_s: float, zone: tzinfo | None) -> str:
    """As in "2026-05-01 03:41:07 BST"; with no zone, as `iso_time`."""
    if zone is None:
        return iso_time(time_s)
    return f"{datetime.fromtimestamp(time_s, zone):%Y-%m-%d %H:%M:%S %Z}"


def spoken_duration(span_s: float) -> str:
    """A duration as a person would say it: 45 s, 12 min, 3 h 30 min."""
    if span_s < 120:
        return f"{span_s:.3g} s"
    if span_s < 7200:
        return f"{span_s / 60:.0f} min"
    if span_s < 172_800:
        hours, minutes = divmod(round(span_s / 60), 60)
        return f"{hours} h" + f" {minutes} min" * bool(minutes)
    return f"{span_s / 86400:,.0f} days"
