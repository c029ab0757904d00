"""Reads latitudes and longitudes as people type them and plotters show them."""

import math
import re

from streamuncertain.errors import InputError

_PART = r"(?<!\d)(\d+(?:[.,]\d+)?)"
# 47°36'12.5"N, or W 122 20.5
_DEGREES = re.compile(
    rf"""([-+NSEW]?) ?{_PART}[°º\ufffd ]*(?:{_PART}['′’ ]*(?:{_PART}["″”' ]*)?)?([NSEW]?)"""
)
# Where "50°09.24'N, 005°01.08'W" or "50.154 -5.018" may be cut in two.
_BETWEEN = re.compile(r"\s*[,;/]\s*|\s+|(?<=[NSEW])|(?=[NSEW])")
# As charts print it, 50°09'.241N
_MARK_BEFORE_POINT = re.compile(r"(?<=\d)(['′’])(\.\d+)")
# As navigational warnings give it, 50-09.241N
_HYPHEN = re.compile(r"(?<=\d)-(?=[\d.-]+ ?[NSEW])")
_LONGEST = 40


def degrees(text: str) -> float:
    """One coordinate, with any minutes, seconds and hemisphere; NaN if it is not one."""
    match = _DEGREES.fullmatch(text.strip().upper()) if len(text) < _LONGEST else None
    if not match:
        return math.nan
    parts = [float(part.replace(",", ".")) for part in match.groups()[1:4] if part]
    if any(part >= 60 for part in parts[1:]) or any(part % 1 for part in parts[:-1]):
        return math.nan
    sign = -1 if {match[1], match[5]} & {"-", "S", "W"} else 1
    return sign * sum(part / 60**place for place, part in enumerate(parts))


def lat_lon(text: str) -> tuple[float, float]:
    """A pair. One that could mean two different places is refused, like one that means none."""
    typed = " ".join(text.upper().replace("−", "-").split())[: 2 * _LONGEST]
    typed = _HYPHEN.sub(" ", _MARK_BEFORE_POINT.sub(r"\2\1", typed))
    cuts = [(typed[: cut.start()], typed[cut.end() :]) for cut in _BETWEEN.finditer(typed)]
    places = {place for halves in cuts if (place := _pair(*halves))}
    if len(places) != 1:
        remedy = "Write it as 50.154,-5.018 or as 50°09.240'N 005°01.080'W."
        raise InputError(f"{text!r} is not clearly one latitude and longitude.", remedy)
    return places.pop()


def _pair(first: str, second: str) -> tuple[float, float] | None:
    letters = ["".join(re.findall("[NSEW]", half)) for half in (first, second)]
    if letters[0] in ("E", "W"):
        first, second, letters = second, first, letters[::-1]
    if letters != ["", ""] and (letters[0] not in ("N", "S") or letters[1] not in ("E", "W")):
        return None
    lat, lon = degrees(first), degrees(second)
    return (lat, lon) if abs(lat) <= 90 and abs(lon) <= 180 else None
