"""What the sentences of one instant say together, and knowing when they have said it all."""

import math
from collections.abc import Callable

from streamuncertain.pipeline.driver import FIX_COLUMNS
from streamuncertain_drivers.nmea.fields import KNOT_MPS, coordinates, midnight_s, number

COLUMNS = (*(name for name in FIX_COLUMNS if name != "accuracy_m"), "altitude_m")
LAT, LON, SPEED, COURSE, HDOP, SATELLITES, QUALITY, SIGMA_EAST, SIGMA_NORTH, ALTITUDE = range(10)
NO_FIX = [math.nan] * len(COLUMNS)

# The parts of a fix that a sentence can bring, as bits.
POSITION, VELOCITY, DILUTION, GRADE, SPREAD, DATE = (1 << bit for bit in range(6))
ON_THE_SECOND = DATE << 1
"""Counts as a part, since a fast receiver often sends its other sentences only once a second."""

SAME_INSTANT_S = 0.0205
"""Some receivers stamp each sentence of a burst a little differently."""

_QUALITIES = {"1": 1.0, "2": 2.0, "3": 1.0, "4": 4.0, "5": 5.0, "9": 2.0}
_MODE_QUALITIES = {"R": 4.0, "F": 5.0, "D": 2.0, "P": 1.0, "A": 1.0}  # The best comes first.
_UNMEASURED = {"6": "estimated", "7": "manual", "8": "simulated"}
_UNMEASURED |= {"E": "estimated", "M": "manual", "S": "simulated", "N": "void"}
_FASTEST_KN = 2000.0


class Burst:
    """The sentences of one instant. Each method reads a sentence and returns the parts it has."""

    __slots__ = ("fault", "fix", "midnight_s", "parts", "passed_on", "time_s", "variation")

    def __init__(self, time_s: float) -> None:
        self.time_s = time_s
        """Since midnight."""
        self.fix = NO_FIX.copy()
        self.midnight_s: float | None = None
        self.parts = 0 if time_s % 1 else ON_THE_SECOND
        self.fault = ""
        """Why this is no fix. One sentence that says so overrules the others."""
        self.passed_on = False
        self.variation: list[str] = []
        """The compass's variation and its side, as RMC writes them."""

    def gga(self, fields: list[str]) -> int:
        if (quality := _QUALITIES.get(fields[5])) is None:
            return self._refuse(fields[5]) | GRADE
        return self._graded(fields, quality)

    def gns(self, fields: list[str]) -> int:
        if not fields[5]:  # After a fix, one for each constellation tells of its corrections.
            return 0
        for mode, quality in _MODE_QUALITIES.items():
            if mode in fields[5]:  # A letter for each constellation.
                return self._graded(fields, quality)
        return self._refuse(fields[5].strip("N")[:1]) | GRADE

    def rmc(self, fields: list[str]) -> int:
        # The last field of NMEA 4.1, navigational status, is V on most good fixes.
        mode = fields[11] if len(fields) > 11 else ""
        self.midnight_s = midnight_s(fields[8]) if len(fields) > 8 else None
        if fields[1] != "A" or mode in _UNMEASURED:
            return self._refuse(mode) | DATE
        self.variation = fields[9:11]
        if not self.parts & POSITION:
            self.fix[LAT], self.fix[LON] = coordinates(fields[2], fields[3], fields[4], fields[5])
        return POSITION | DATE | self._velocity(fields[6], fields[7])

    def gll(self, fields: list[str]) -> int:
        status, mode = [*fields[5:], "", ""][:2]
        if self.parts & POSITION:
            return 0
        if status == "V" or mode in _UNMEASURED:
            return self._refuse(mode)
        self.fix[LAT], self.fix[LON] = coordinates(*fields[:4])
        return POSITION

    def gst(self, fields: list[str]) -> int:
        north_m, east_m = number(fields[5], 1e-4, 1e5), number(fields[6], 1e-4, 1e5)
        if math.isnan(north_m + east_m):
            return 0
        self.fix[SIGMA_EAST], self.fix[SIGMA_NORTH] = east_m, north_m
        return SPREAD

    def vtg(self, fields: list[str]) -> int:
        if len(fields) == 4:  # Before NMEA 2, no letters stood between the values.
            return self._velocity(fields[2], fields[0])
        if len(fields) > 8 and fields[8] in _UNMEASURED:
            return 0
        knots = fields[4] or str(number(fields[6], 0.0, math.inf) / 1.852)
        return self._velocity(knots, fields[0])

    def gsa(self, fields: list[str]) -> int:
        self.fix[HDOP] = hdop = number(fields[15], 0.01, 1000.0)
        return DILUTION if hdop > 0 else 0

    def _graded(self, fields: list[str], quality: float) -> int:
        """GGA and GNS are laid out alike. Their position is the most precise, so it wins."""
        fix = self.fix
        fix[LAT], fix[LON] = coordinates(fields[1], fields[2], fields[3], fields[4])
        fix[QUALITY], fix[SATELLITES] = quality, number(fields[6], 1.0, 200.0)
        fix[ALTITUDE] = number(fields[8], -1e4, 1e6) if len(fields) > 8 else math.nan
        if (hdop := number(fields[7], 0.01, 1000.0)) > 0:
            fix[HDOP] = hdop
            return POSITION | GRADE | DILUTION
        return POSITION | GRADE

    def _velocity(self, knots: str, course: str) -> int:
        if not (speed_mps := number(knots, 0.0, _FASTEST_KN) * KNOT_MPS) >= 0:
            return 0
        self.fix[SPEED], self.fix[COURSE] = speed_mps, number(course, 0.0, 360.0)
        return VELOCITY

    def _refuse(self, flag: str) -> int:
        self.fault = f"{_UNMEASURED.get(flag, 'void')} fix"
        return POSITION


Reader = Callable[[Burst, list[str]], int]

TIMED: dict[str, tuple[Reader, int]] = {
    "GGA": (Burst.gga, 0),
    "RMC": (Burst.rmc, 0),
    "GNS": (Burst.gns, 0),
    "GST": (Burst.gst, 0),
    "GLL": (Burst.gll, 4),
}
"""Sentences that name their instant, and the field that does."""

UNTIMED: dict[str, tuple[Reader, int]] = {
    "VTG": (Burst.vtg, VELOCITY),
    "GSA": (Burst.gsa, DILUTION),
}
"""Sentences that belong to the burst around them, and the only part that they can add."""


class Rhythm:
    """Learns, from the bytes alone, at which point this receiver's bursts are complete.

    So a fix is passed on with the last sentence that adds to it, at any baud rate, and holds the
    same live as in a replay. A point is the set of parts heard so far. It counts as the end once
    a few bursts in a row have ended there, and for a long while not once a burst has gone on,
    unless bursts go on from it like clockwork, as with a sentence that is sent every fifth second.
    """

    PROOF = 3
    DOUBT = 100

    def __init__(self) -> None:
        points = ON_THE_SECOND << 1
        self.is_end = [False] * points
        self._endings = [0] * points
        """How many bursts have ended at each point since one went on."""
        self._runs: list[tuple[int, ...]] = [()] * points
        """How far that count got, the last three times."""

    def went_on(self, parts: int) -> None:
        if self._endings[parts] or self._runs[parts] != (0, 0, 0):
            self._runs[parts] = (*self._runs[parts][-2:], self._endings[parts])
            self._count(parts, 0)

    def ended(self, parts: int) -> None:
        if self._endings[parts] < self.DOUBT and parts & POSITION:
            self._count(parts, self._endings[parts] + 1)

    def _count(self, parts: int, endings: int) -> None:
        self._endings[parts], runs = endings, self._runs[parts]
        is_not_due = len(runs) == 3 and endings < min(runs) == max(runs)
        self.is_end[parts] = is_not_due or endings >= (self.DOUBT if runs else self.PROOF)
