"""Giving each fix its date, which most sentences leave out."""

import math

from streamuncertain.times import FIRST_DATE_S
from streamuncertain_drivers.nmea.fields import DAY_S

_ROLLOVER_S = 1024 * 7 * DAY_S
"""Old firmware counts weeks in ten bits, so reports a date that is this much too early."""

_LATE_S = 3600.0
"""A time of day that goes back by more than this belongs to the next day."""


class Calendar:
    """Carries the last stated date forward, across midnight."""

    def __init__(self) -> None:
        self.time_s = math.nan
        """Of the latest fix."""
        self.undated_shift_s = 0.0
        """What the times from before the first stated date turned out to lack."""

    def following(self, time_of_day_s: float, arrival_s: float) -> float:
        """The moment with this time of day that follows on from the latest fix."""
        if math.isnan(self.time_s):
            return nearest(time_of_day_s, arrival_s) if arrival_s > 0 else time_of_day_s
        return nearest(time_of_day_s, self.time_s + DAY_S / 2 - _LATE_S)

    def advance(self, time_of_day_s: float, midnight_s: float | None, arrival_s: float) -> float:
        """The time of a new fix, whose own date may be known."""
        if midnight_s is None:
            time_s = self.following(time_of_day_s, arrival_s)
        else:
            time_s = midnight_s + time_of_day_s
            if (behind_s := arrival_s - time_s + DAY_S) > 0 and behind_s % _ROLLOVER_S < 2 * DAY_S:
                time_s += behind_s // _ROLLOVER_S * _ROLLOVER_S
            if self.time_s < FIRST_DATE_S:
                lack_s = time_s - self.following(time_of_day_s, arrival_s)
                self.undated_shift_s = round(lack_s / DAY_S) * DAY_S
        self.time_s = time_s
        return time_s


def nearest(time_of_day_s: float, moment_s: float) -> float:
    return round((moment_s - time_of_day_s) / DAY_S) * DAY_S + time_of_day_s
