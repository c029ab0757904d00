"""What a road's tags say about driving on it, in OpenStreetMap's terms."""

import math
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from streamuncertain.units import UNITS

_MAIN_ROADS = {"motorway", "trunk", "primary", "secondary", "tertiary"}
DRIVABLE = frozenset(
    _MAIN_ROADS
    | {f"{kind}_link" for kind in _MAIN_ROADS}
    | {"unclassified", "residential", "living_street", "service", "track", "road", "busway"}
)
_OTHER_LINES = {"railway", "waterway", "aerialway", "boundary", "barrier", "power", "natural"}

_FORWARD_ONLY = {"yes", "y", "true", "1"}
_BACKWARD_ONLY = {"-1", "reverse"}
_LIMIT = re.compile(r"(?:[a-z]{2}:zone:?)?(\d{1,3}(?:\.\d+)?)\s*(km/h|kmh|kph|mph|knots)?")
# Codes that stand for a country's default, where that is one number for cars in all its regions.
_DEFAULT_LIMITS = {
    **{f"{country}:urban": "50" for country in ("at", "ch", "cz", "de", "fr", "it", "ro")},
    "at:rural": "100",
    "ch:rural": "80",
    "cz:rural": "90",
    "de:rural": "100",
    "it:rural": "90",
    "ro:rural": "90",
    "ru:urban": "60",
    "ru:rural": "90",
    "ru:motorway": "110",
    "gb:nsl_single": "60 mph",
    "gb:nsl_dual": "70 mph",
    "gb:motorway": "70 mph",
}


class Traffic(NamedTuple):
    """The rules along a line's own direction and against it. An unknown limit is inf."""

    forward_allowed: bool
    backward_allowed: bool
    forward_limit_mps: float
    backward_limit_mps: float


def is_drivable(tags: Mapping[str, str]) -> bool:
    """A line with no `highway` tag counts: a map that is not OpenStreetMap's has only roads."""
    if "highway" not in tags:
        return _OTHER_LINES.isdisjoint(tags)
    kinds = tags["highway"].lower().split(";")
    return not DRIVABLE.isdisjoint(kinds) and tags.get("area") != "yes"


def traffic(tags: Mapping[str, str]) -> Traffic:
    """A reversible road is open both ways, since the map does not say when it turns."""
    is_circle = tags.get("junction") in {"roundabout", "circular"}
    implied = "yes" if is_circle or tags.get("highway") == "motorway" else "no"
    oneway = tags.get("oneway", implied).strip().lower()
    limit = tags.get("maxspeed", "")
    return Traffic(
        oneway not in _BACKWARD_ONLY,
        oneway not in _FORWARD_ONLY,
        limit_mps(tags.get("maxspeed:forward", limit)),
        limit_mps(tags.get("maxspeed:backward", limit)),
    )


@lru_cache(maxsize=1024)
def limit_mps(maxspeed: str) -> float:
    """The highest of a list, so that only a speed above them all is speeding; inf if unknown."""
    return max(_one_limit_mps(part.strip()) for part in re.split("[;|]", maxspeed.lower()))


def _one_limit_mps(text: str) -> float:
    match = _LIMIT.fullmatch(_DEFAULT_LIMITS.get(text, text))
    usual = "mph" if text.startswith(("gb:", "uk:", "us:")) else "km/h"
    if not match or not float(match[1]):
        return math.inf
    return UNITS[match[2] or usual].to_si(float(match[1]))
