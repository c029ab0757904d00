"""From NMEA bytes to one record for each instant, live and in logs alike."""

import math
from collections.abc import Collection

import numpy as np

from streamuncertain.pipeline.driver import Decoder, Readings
from streamuncertain.times import FIRST_DATE_S
from streamuncertain_drivers.nmea import burst, instruments
from streamuncertain_drivers.nmea.burst import NO_FIX, POSITION, TIMED, UNTIMED, Burst, Rhythm
from streamuncertain_drivers.nmea.calendar import Calendar, nearest
from streamuncertain_drivers.nmea.fields import DAMAGE, DAY_S, midnight_s, time_of_day_s
from streamuncertain_drivers.nmea.frames import Framer
from streamuncertain_drivers.nmea.talkers import Talkers

_FIX_OVERDUE_S = 2.5
"""After this long without a fix, instruments get records of their own."""
_INSTRUMENT_INTERVAL_S = 0.9
_LATENESS_S = 1.0
"""Time kept by arrivals stays this far behind, so that a fix that comes late is still in order."""
_SAME_CLOCK_S = 60.0
_MOST_UNDATED = 50_000
_ROW = 2 + len(burst.COLUMNS)


class NmeaDecoder(Decoder):
    """Merges the sentences of each instant. `has_gps` is false for instruments alone."""

    def __init__(self, has_gps: bool = True, talkers: Collection[str] = ()) -> None:
        super().__init__()
        self.calendar = Calendar()
        self._has_sentences = self._has_binary = self._has_text = False
        self._may_wait_for_date = True
        self._has_gps = has_gps
        self._framer = Framer([*TIMED, *UNTIMED, "ZDA", *instruments.SENTENCES], self.rejected)
        self._talkers = Talkers(talkers)
        self._rhythm = Rhythm()
        self._instruments = instruments.Instruments()
        self._burst = Burst(math.nan)
        self._stamp: str | None = None
        self._opener = ""
        self._early: dict[str, str] | None = None
        """After a pause: sentences without a time, which lead the next burst."""
        self._clock_s = math.nan
        """The time in the latest ZDA."""
        self._last = (math.nan, math.nan)
        """The latest record's time and arrival."""
        self._told = (math.nan, math.nan)
        """The time of day in the latest burst, and the time that it was taken for."""
        self._receiver_spoke_last = False
        self._due_s = math.nan
        self._rows: list[float] = []
        self._instrument_rows: list[instruments.Values] = []

    @property
    def waiting(self) -> int:
        """How many records `take` would give."""
        return len(self._rows) // _ROW

    def feed(self, data: bytes, arrival_s: float, topic: str = "") -> None:
        sentences = self._framer.feed(data)
        self._has_sentences |= bool(sentences)
        if not self._has_sentences:
            self._has_text |= bool(data.strip())
            self._has_binary |= not data.isascii() or b"\0" in data
        for sentence in sentences:
            self._read(sentence, arrival_s)
        if self._instruments.rounds:
            self._report_instruments(arrival_s)

    def pause(self, arrival_s: float) -> None:
        self._pass_on(arrival_s)
        if self._early is None:
            self._early = {}

    def connected(self) -> None:
        self._framer.restart()
        self._instruments.rounds.clear()  # Or the next fix, hours later, would carry it as fresh.

    def finish(self) -> None:
        self._framer.restart()
        self._pass_on(math.nan)
        self._may_wait_for_date = False

    def take(self) -> Readings | None:
        if not self._rows or self._waits_for_date():
            return None
        time_s, arrival_s, *fixes = np.array(self._rows).reshape(-1, _ROW).T.copy()
        time_s += self.calendar.undated_shift_s * (time_s < FIRST_DATE_S) * np.isnan(arrival_s)
        columns = dict(zip(burst.COLUMNS, fixes, strict=True))
        partial = np.isnan(columns["lat"])
        if said := self._instrument_rows:
            said = [{}] * (len(time_s) - len(said)) + said
            for name in sorted(set[str]().union(*said)):
                columns[name] = np.array([values.get(name, math.nan) for values in said])
        if not self._has_gps:
            partial = np.array([not values for values in said or [{}] * len(time_s)])
        self._rows, self._instrument_rows = [], []
        return Readings(time_s, arrival_s, columns, partial=partial if partial.any() else None)

    def why_nothing(self) -> tuple[str, str]:
        if any(reason.endswith((" fix", " sentence")) for reason in self.rejected):
            remedy = "The receiver had no position yet. Record for longer, in view of the sky."
            return "has no usable fix", remedy
        if self.rejected["other talker"]:
            return "has no fix from the chosen talkers", "Correct `talkers`, or leave it out."
        if self.rejected:
            remedy = "It is cut short or damaged, or the device sends no checksums: turn them on."
            return "has no whole sentence with a position", remedy
        if self._has_sentences:
            return (
                "has NMEA sentences, but none with both a time and a position",
                "Turn on the receiver's RMC or GGA. For instruments alone, keep the times of "
                "arrival: streamuncertain run CONFIG --record DIR",
            )
        if self._has_binary:
            return (
                "holds binary data, and no NMEA sentence",
                "Save a spreadsheet as CSV in UTF-8. A receiver may have been recorded at the wrong"
                " baud rate, or in a binary protocol; `streamuncertain devices` shows which.",
            )
        if self._has_text:
            return "has no NMEA sentence with a position", "A position log is NMEA, GPX or CSV."
        return "is empty", "Record it again; `streamuncertain devices` shows what a port sends."

    def _waits_for_date(self) -> bool:
        """A file's first fixes are held until a sentence states the date, and so dates them."""
        is_undated = math.isnan(self._last[1]) and not self.calendar.time_s >= FIRST_DATE_S
        self._may_wait_for_date &= is_undated and self.waiting < _MOST_UNDATED
        return self._may_wait_for_date

    def _read(self, sentence: str, arrival_s: float) -> None:
        kind = sentence[2:5]
        try:
            if sentence[:2] != self._talkers.sole and not self._talkers.admits(sentence):
                self.rejected["other talker"] += 1
                return
            if timed := TIMED.get(kind):
                reader, time_field = timed
                fields = sentence[6:].split(",")
                if fields[time_field] != self._stamp:
                    if not fields[time_field]:
                        self.rejected["void sentence"] += 1
                        return
                    self._move_to(fields[time_field], kind, arrival_s)
            elif untimed := UNTIMED.get(kind):
                reader, part = untimed
                if self._early is not None:
                    self._early[kind] = sentence
                    return
                if self._burst.parts & part:
                    return
                fields = sentence[6:].split(",")
            else:
                self._read_other(kind, sentence[6:].split(","))
                return
            self._add(reader(self._burst, fields), arrival_s)
            if self._early is not None:
                early, self._early = self._early, None
                for sentence in early.values():
                    self._read(sentence, arrival_s)
        except DAMAGE:
            self.rejected["damaged field"] += 1

    def _read_other(self, kind: str, fields: list[str]) -> None:
        if kind != "ZDA":
            self._instruments.read(kind, fields, self._last[0])
        elif (midnight := midnight_s("".join(fields[1:4]))) is not None:
            self._clock_s = midnight + time_of_day_s(fields[0])

    def _move_to(self, stamp: str, kind: str, arrival_s: float) -> None:
        """A sentence spells its time differently from the last, so it may begin a burst."""
        time_s = time_of_day_s(stamp)
        self._stamp = stamp
        step_s = abs(time_s - self._burst.time_s)
        if step_s < burst.SAME_INSTANT_S and (kind != self._opener or not step_s):
            return
        self._pass_on(arrival_s)
        self._rhythm.ended(self._burst.parts)
        self._burst, self._opener = Burst(time_s), kind

    def _add(self, parts: int, arrival_s: float) -> None:
        current = self._burst
        if parts & ~current.parts:
            self._rhythm.went_on(current.parts)
            current.parts |= parts
            if self._rhythm.is_end[current.parts]:
                self._pass_on(arrival_s)

    def _pass_on(self, arrival_s: float) -> None:
        current = self._burst
        if current.passed_on or not current.parts & POSITION:
            return
        current.passed_on = True
        if current.fault:
            self.rejected[current.fault] += 1
            self._clock_s = math.nan  # Without a fix it may be the date of a cold start.
            self._report_without_fix(current, arrival_s)
            return
        midnight = current.midnight_s
        if midnight is None and self._clock_s > 0:
            time_s = nearest(current.time_s, self._clock_s)
            if abs(time_s - self._clock_s) < _SAME_CLOCK_S:
                midnight = float(round(time_s - current.time_s))
        is_first = math.isnan(self.calendar.time_s)
        time_s = self.calendar.advance(current.time_s, midnight, arrival_s)
        if is_first and self._rows and math.isnan(arrival_s):
            self._date_void_rows(time_s, current.time_s)
        self._told = current.time_s, time_s
        self._record(time_s, arrival_s, current.fix, from_receiver=True)

    def _report_without_fix(self, void: Burst, arrival_s: float) -> None:
        """Without a fix a receiver's clock may be anything, so it only tells how time passes.

        It is believed outright while its date follows on from the last fix.
        """
        step_s = (void.time_s - self._told[0]) % DAY_S
        time_s = self._told[1] + step_s
        if math.isnan(time_s):
            time_s = arrival_s if arrival_s > 0 else void.time_s
        elif step_s > _SAME_CLOCK_S and void.midnight_s != round(time_s - void.time_s):
            time_s = self._told[1]
        self._told = void.time_s, time_s
        if not time_s <= self._last[0]:
            if not math.isnan(self.calendar.time_s):
                self.calendar.time_s = time_s
            self._record(time_s, arrival_s, NO_FIX, from_receiver=True)

    def _date_void_rows(self, time_s: float, time_of_day: float) -> None:
        """Make those that began a file lead up to its first fix."""
        step_s = (time_of_day - self._told[0]) % DAY_S
        shift_s = time_s - (step_s if step_s <= _SAME_CLOCK_S else 1.0) - self._told[1]
        self._rows[::_ROW] = [each + shift_s for each in self._rows[::_ROW]]
        self._last = self._last[0] + shift_s, self._last[1]

    def _report_instruments(self, arrival_s: float) -> None:
        """While the receiver is silent, time runs on from its last by the clock of arrivals."""
        if math.isnan(self._due_s):
            self._due_s = arrival_s + _FIX_OVERDUE_S * self._has_gps
        if arrival_s >= self._due_s:
            time_s = self._last[0] + (arrival_s - self._last[1])
            time_s -= _LATENESS_S * self._receiver_spoke_last
            time_s = arrival_s if math.isnan(time_s) else time_s
            self._record(time_s, arrival_s, NO_FIX, from_receiver=False)

    def _record(
        self, time_s: float, arrival_s: float, fix: list[float], from_receiver: bool
    ) -> None:
        if self._instruments.heard:
            # Readings that came between two records have no times, so are spaced evenly.
            step_s = time_s - self._last[0]
            rounds = self._instruments.take(0 < step_s < DAY_S, self._burst.variation)
            self._instrument_rows += rounds
            for early in range(len(rounds) - 1, 0, -1):
                self._rows += time_s - step_s * early / len(rounds), arrival_s, *NO_FIX
        self._last, self._receiver_spoke_last = (time_s, arrival_s), from_receiver
        self._due_s = arrival_s + (_FIX_OVERDUE_S if from_receiver else _INSTRUMENT_INTERVAL_S)
        self._rows += self._last
        self._rows += fix
