"""Cutting bytes into lines of text, for every format that has a record on each line."""

import io
import math
import re
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import tzinfo
from itertools import islice

from streamuncertain.pipeline.driver import Decoder, Log, Readings
from streamuncertain.pipeline.file_transport import MOST_BARREN_LINES
from streamuncertain_drivers.tables.stamps import instant_s


class LineDecoder(Decoder):
    """The base of a decoder that wants whole lines."""

    longest_line = 1 << 14

    def __init__(self) -> None:
        super().__init__()
        self._tail = b""

    @abstractmethod
    def read_lines(self, lines: list[str], arrival_s: float) -> None:
        """Take in lines without their ends. Some may be empty."""

    def connected(self) -> None:
        self._tail = b""

    def feed(self, data: bytes, arrival_s: float, topic: str = "") -> None:
        # Some instruments end a record with ETX.
        data = (self._tail + data).replace(b"\r", b"\n").replace(b"\x03", b"\n")
        whole, ended, tail = data.rpartition(b"\n")
        self._tail = tail[: 4 * self.longest_line + 4]  # A character has up to four bytes.
        lines = whole.decode(errors="replace").replace("\ufeff", "").split("\n")
        if max(map(len, lines)) > self.longest_line:
            short = [line for line in lines if len(line) <= self.longest_line]
            reason = f"line longer than the limit of {self.longest_line:,} characters"
            self.rejected[reason] += len(lines) - len(short)
            lines = short
        if ended:
            self.read_lines(lines, arrival_s)

    def finish(self) -> None:
        self.feed(b"\n", math.nan)
        super().finish()


class ArrivalLog(LineDecoder):
    """Plays to a decoder the messages that a logger saved, each after its time of arrival.

    `layout` matches a line, with the groups `time`, `data` and optionally `topic`. A line with
    no time came with the one before it.
    """

    longest_line = 1 << 18

    def __init__(
        self, decoder: Decoder, layout: re.Pattern[str], zone: tzinfo, topic: str = ""
    ) -> None:
        super().__init__()
        self._decoder, self._layout, self._zone = decoder, layout, zone
        self._topic, self._arrival_s = topic, math.nan
        self.rejected = decoder.rejected

    def read_lines(self, lines: list[str], arrival_s: float) -> None:
        for line in filter(None, lines):
            match = self._layout.fullmatch(line)
            last_s = arrival_s = self._arrival_s
            if match and match["time"]:
                arrival_s = instant_s(match["time"], self._zone, last_s)
            if not match or math.isnan(arrival_s):
                self.rejected["line with no time of arrival"] += 1
                continue
            if arrival_s > last_s + 1:  # Some loggers write only whole seconds.
                self._decoder.pause(last_s)
            self._arrival_s = arrival_s
            topic = match.groupdict().get("topic", self._topic)
            self._decoder.feed(match["data"].encode(), arrival_s, topic)

    def pause(self, arrival_s: float) -> None:
        self._decoder.pause(self._arrival_s)

    def take(self) -> Readings | None:
        return self._decoder.take()

    def why_nothing(self) -> tuple[str, str]:
        return self._decoder.why_nothing()


@contextmanager
def look_through(log: Log) -> Iterator[Iterator[str]]:
    """The file's lines from its start, without disturbing whoever is reading it."""
    place = log.stream.tell()
    log.stream.seek(0)
    text = io.TextIOWrapper(log.stream, "utf-8-sig", "replace")
    lines = iter(lambda: text.readline(LineDecoder.longest_line), "")
    try:
        yield (line.removesuffix("\n") for line in islice(lines, MOST_BARREN_LINES))
    finally:
        text.detach().seek(place)


def first_lines(log: Log) -> list[str]:
    """Enough of the lines that are not blank to show how a file is laid out."""
    with look_through(log) as lines:
        return list(islice(filter(str.strip, lines), 150))


def line_with(text: str, log: Log) -> int | None:
    with look_through(log) as lines:
        return next((number for number, line in enumerate(lines, 1) if text in line), None)
