"""Keeps to one receiver where several share a line, as through a boat's multiplexer."""

import logging
import math
from collections.abc import Collection
from dataclasses import dataclass

from streamuncertain_drivers.nmea.burst import LAT, LON, SAME_INSTANT_S, TIMED, UNTIMED, Burst
from streamuncertain_drivers.nmea.fields import time_of_day_s

log = logging.getLogger("streamuncertain")

_APART_M = 5.0  # One receiver's sentences agree better than this on one instant.
_TURNS = 6  # Taking turns this often, never on the same instant, shows two receivers.
_SILENT_S = 5.0
_STUCK_M = 15.0


@dataclass
class _Talker:
    name: str
    time_s: float = math.nan
    """Of its latest position, since midnight by its own clock."""
    place: tuple[float, float] = (math.nan, math.nan)
    rival: "_Talker | None" = None
    """The talker that is followed in its stead, if any."""
    alone_since_s: float = math.nan
    """Its time when that rival last gave a position,"""
    place_then: tuple[float, float] = (math.nan, math.nan)
    """and its place when the rival's last changed."""


class Talkers:
    """Follows each talker's positions on their own, and says whose sentences to use.

    One receiver may speak as several talkers (GNRMC with GPGGA), so all are used until two
    contradict each other. Then one is used until it falls silent or sticks.
    """

    def __init__(self, chosen: Collection[str] = ()) -> None:
        self.sole = ""
        """The only talker so far, whose sentences need no asking."""
        self._chosen = chosen
        self._talkers: dict[str, _Talker] = {}
        self._previous = _Talker("")
        self._turns = 0
        self._told: set[tuple[str, str]] = set()

    def admits(self, sentence: str) -> bool:
        """Whether to use a sentence, given without its `$`. Raises `DAMAGE` for a damaged field."""
        name, kind = sentence[:2], sentence[2:5]
        if kind not in TIMED and kind not in UNTIMED:
            return True
        if self._chosen:
            return name in self._chosen
        if kind not in TIMED:
            return name not in self._talkers or self._talkers[name].rival is None
        talker = self._talkers.setdefault(name, _Talker(name))
        self.sole = name if len(self._talkers) == 1 else ""
        read, time_field = TIMED[kind]
        fields = sentence[6:].split(",")
        if fields[time_field]:
            read(burst := Burst(time_of_day_s(fields[time_field])), fields)
            if not burst.fault and not math.isnan(burst.fix[LAT]):
                self._hear(talker, burst.time_s, (burst.fix[LAT], burst.fix[LON]))
        return talker.rival is None

    def _hear(self, talker: _Talker, time_s: float, place: tuple[float, float]) -> None:
        for other in self._talkers.values():
            if other.rival is talker:
                other.alone_since_s = other.time_s
                other.place_then = other.place_then if place == talker.place else other.place
        is_in_turn = abs(time_s - talker.time_s) < _SILENT_S
        talker.time_s, talker.place = time_s, place
        previous, self._previous = self._previous, talker

        if rival := talker.rival:
            if _SILENT_S < (time_s - talker.alone_since_s) % 86400 < 86400 - _SILENT_S:
                self._prefer(talker, rival, f"{rival.name} has fallen silent")
            elif _apart_m(place, talker.place_then) > _STUCK_M:
                self._prefer(talker, rival, f"the position of {rival.name} has stuck")
        elif previous.name and previous is not talker and not previous.rival:
            is_same_instant = abs(time_s - previous.time_s) < SAME_INSTANT_S
            self._turns = self._turns + 1 if is_in_turn and not is_same_instant else 0
            if self._turns >= _TURNS or (
                is_same_instant and _apart_m(place, previous.place) > _APART_M
            ):
                pair = sorted((previous, talker), key=self._rank)
                self._prefer(pair[0], pair[1], "both give positions")

    def _rank(self, talker: _Talker) -> tuple[bool, int]:
        """A satellite receiver before an instrument that repeats one, and then the first heard."""
        return not talker.name.startswith(("G", "BD")), list(self._talkers).index(talker.name)

    def _prefer(self, talker: _Talker, other: _Talker, reason: str) -> None:
        if (talker.name, reason) not in self._told:
            self._told.add((talker.name, reason))
            log.warning(
                "Using the talker %s and not %s, since %s. To choose, set talkers: [%s]",
                *(talker.name, other.name, reason, talker.name),
            )
        talker.rival, other.rival, self._turns = None, talker, 0
        other.alone_since_s, other.place_then = other.time_s, other.place


def _apart_m(a: tuple[float, float], b: tuple[float, float]) -> float:
    east = ((a[1] - b[1] + 180) % 360 - 180) * math.cos(math.radians(a[0]))
    return 111_195 * math.hypot(a[0] - b[0], east)
