"""gpsd's output: NMEA sentences, with its own JSON reports between them."""

import json
import math
import re
from typing import Any

from streamuncertain.errors import InputError
from streamuncertain.pipeline.driver import Decoder, Readings

REPORT = re.compile(rb'\{"class":"(VERSION|TPV|ERROR)"')  # {"class":"TPV","mode":3}
# $GPGGA,120049.00,0000.5426,N,00000.0253,E,6,09,,-17.16,M,17.235,M,,*6D
_ESTIMATED_GGA = re.compile(rb"\$(GPGGA(?:,[\w.]*){5}),6,(\d*)(,[\w.,-]*)\*([0-9A-F]{2})")
_SATELLITES_AND_DEAD_RECKONING = (6, 3)
"""`status` and `mode` in gpsd's TPV report. Dead reckoning alone has the status 5, but gpsd 3.22
can keep a 6 from before, and then only the mode of 2 shows the change."""
_LEAST_SATELLITES = 4
_LONGEST_LINE, _MOST_HELD_LINES = 65_536, 50


class Sentences:
    """Picks out gpsd's NMEA, and acts on the JSON reports that come between the sentences.

    Before 2025, gpsd gives a fix from satellites aided by dead reckoning the GGA quality 6, which
    means a mere estimate. Such a fix waits for the TPV report that tells the two apart. If none
    comes, its GSA sentence does, since gpsd calls dead reckoning alone a 2D fix.
    """

    def __init__(self) -> None:
        self._tail = b""
        self._held: list[bytes] = []

    def within(self, data: bytes) -> bytes:
        *lines, tail = (self._tail + data).split(b"\n")
        self._tail = tail[-_LONGEST_LINE:]
        return b"".join(self._read(line + b"\n") for line in lines)

    def rest(self) -> bytes:
        return self.within(b"\n") + self._release()

    def _read(self, line: bytes) -> bytes:
        """The sentences that can be passed on, now that this line has come."""
        if b'{"class":' in line:
            report = REPORT.search(line)
            return self._read_report(line[report.start() :]) if report else b""
        is_next_fix = b"$GPGGA" in line
        released = self._release() if is_next_fix or len(self._held) >= _MOST_HELD_LINES else b""
        if self._held or (is_next_fix and _ESTIMATED_GGA.search(line)):
            self._held.append(line)
            return released
        return released + line

    def _read_report(self, text: bytes) -> bytes:
        try:
            report: dict[str, Any] = json.loads(text)
        except (ValueError, RecursionError):
            return b""
        if report["class"] == "ERROR":
            remedy = "`gpspipe -w -n 2` lists gpsd's devices. Give `device` exactly as it does."
            raise InputError(f"gpsd answered {report.get('message')!r}.", remedy)
        return self._release(report)

    def _release(self, report: dict[str, Any] | None = None) -> bytes:
        text, self._held = b"".join(self._held), []
        if not (gga := _ESTIMATED_GGA.search(text)):
            return text
        if report:
            is_aided = (report.get("status"), report.get("mode")) == _SATELLITES_AND_DEAD_RECKONING
        else:
            is_aided = b"$GPGSA,A,3," in text and float(gga[2] or 0) >= _LEAST_SATELLITES
        # The checksum is changed along with the digit, so a damaged sentence stays damaged.
        checksum = int(gga[4], 16) ^ ord("6") ^ ord("1")
        measured = b"$%s,1,%s%s*%02X" % (gga[1], gga[2], gga[3], checksum)
        return text.replace(gga[0], measured) if is_aided else text


class PipeDecoder(Decoder):
    """Reads a log from `gpspipe -r`, which holds what a live connection to gpsd brings."""

    def __init__(self, nmea: Decoder) -> None:
        super().__init__()
        self._nmea, self._sentences, self.rejected = nmea, Sentences(), nmea.rejected

    def feed(self, data: bytes, arrival_s: float, topic: str = "") -> None:
        self._nmea.feed(self._sentences.within(data), arrival_s)

    def finish(self) -> None:
        self._nmea.feed(self._sentences.rest(), math.nan)
        self._nmea.finish()

    def take(self) -> Readings | None:
        return self._nmea.take()

    def why_nothing(self) -> tuple[str, str]:
        return self._nmea.why_nothing()
