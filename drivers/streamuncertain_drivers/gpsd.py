"""The `gpsd` driver: a receiver that other programs are using too."""

import json
import math
import re
from typing import Any

import pynmea2
from pydantic import Field

from streamuncertain.errors import InputError
from streamuncertain.pipeline.driver import Decoder, Inlet, Log, Readings
from streamuncertain.transports.network import listen_tcp
from streamuncertain_drivers.nmea.decoder import NmeaDecoder
from streamuncertain_drivers.nmea.source import NmeaSource

# $GPGGA,120049.00,0000.5426,N,00000.0253,E,6,09,,-17.16,M,17.235,M,,*6D
_ESTIMATED_GGA = re.compile(rb"\$(GPGGA(?:,[\w.]*){5}),6,([\w.,-]*)\*\w\w\s*")
_SATELLITES_AND_DEAD_RECKONING = (6, 3)
"""`status` and `mode` in gpsd's TPV report. Dead reckoning alone has the status 5, but gpsd 3.22
can keep a 6 from before, and then only the mode of 2 shows the change."""
_LONGEST_LINE, _MOST_HELD_LINES = 65_536, 50


class Gpsd(NmeaSource):
    """A receiver shared through gpsd, which also translates receivers' binary protocols."""

    host: str = Field("localhost", pattern=r"^[\w.:%-]+$", description="Where gpsd runs.")
    port: int = Field(2947, ge=1, le=65_535, description="gpsd's TCP port.")
    device: str | None = Field(
        None, description="Which receiver, such as `/dev/ttyACM0`, if gpsd has more than one."
    )

    async def listen(self, inlet: Inlet) -> None:
        # Asked for NMEA, gpsd relays it, so fixes are judged just as on a port of our own.
        watch: dict[str, object] = {"enable": True, "nmea": True, "json": True}
        if self.device:
            watch["device"] = self.device
        host = f"[{self.host}]" if ":" in self.host else self.host
        await listen_tcp(
            f"tcp://{host}:{self.port}",
            _SentenceRelay(inlet),
            greeting=f"?WATCH={json.dumps(watch)};\n".encode(),
            remedy="Check that gpsd is running, with -G if it is on another computer.",
        )

    def log_decoder(self, log: Log) -> Decoder:
        decoder = super().log_decoder(log)
        has_reports = isinstance(decoder, NmeaDecoder) and b'{"class":"TPV"' in log.head()
        return _PipeDecoder(decoder) if has_reports else decoder


class _SentenceRelay:
    """An inlet that passes on only the sentences."""

    def __init__(self, inlet: Inlet) -> None:
        self._inlet, self._sentences = inlet, _Sentences()

    async def connected(self, where: str) -> None:
        await self._inlet.connected(where)

    async def send(self, data: bytes) -> None:
        if sentences := self._sentences.within(data):
            await self._inlet.send(sentences)


class _PipeDecoder(Decoder):
    """Reads a log from `gpspipe -r -w`, which holds what the live connection brings."""

    def __init__(self, nmea: Decoder) -> None:
        super().__init__()
        self._nmea, self._sentences, self.rejected = nmea, _Sentences(), nmea.rejected

    def feed(self, data: bytes, arrival_s: float, topic: str = "") -> None:
        self._nmea.feed(self._sentences.within(data), arrival_s)

    def finish(self) -> None:
        self.feed(b"\n", math.nan)
        self._nmea.finish()

    def take(self) -> Readings | None:
        return self._nmea.take()

    def why_nothing(self) -> tuple[str, str]:
        return self._nmea.why_nothing()


class _Sentences:
    """Picks out gpsd's NMEA, and acts on the JSON reports that come between the sentences.

    Before 2025, gpsd gives a fix from satellites aided by dead reckoning the GGA quality 6, which
    means a mere estimate. The TPV report that follows tells the two apart, so such a fix waits.
    """

    def __init__(self) -> None:
        self._tail = b""
        self._held: list[bytes] = []

    def within(self, data: bytes) -> bytes:
        *lines, tail = (self._tail + data).split(b"\n")
        self._tail = tail[-_LONGEST_LINE:]
        return b"".join(sentence + b"\n" for line in lines for sentence in self._read(line))

    def _read(self, line: bytes) -> list[bytes]:
        """The sentences that can be passed on, now that this line has come."""
        if line.startswith((b'{"class":"TPV"', b'{"class":"ERROR"')):
            return self._read_report(line)
        if line.startswith(b"{"):
            return []
        released = []
        if line.startswith(b"$GPGGA") or len(self._held) >= _MOST_HELD_LINES:
            released, self._held = self._held, []
        is_held = self._held or _ESTIMATED_GGA.fullmatch(line)
        (self._held if is_held else released).append(line)
        return released

    def _read_report(self, line: bytes) -> list[bytes]:
        try:
            report: dict[str, Any] = json.loads(line)
        except ValueError:
            return []
        if report["class"] == "ERROR":
            remedy = "`gpspipe -w -n 2` lists gpsd's devices. Give `device` exactly as it does."
            raise InputError(f"gpsd answered {report.get('message')!r}.", remedy)
        released, self._held = self._held, []
        if (
            released
            and (report.get("status"), report.get("mode")) == _SATELLITES_AND_DEAD_RECKONING
        ):
            body = _ESTIMATED_GGA.sub(rb"\1,1,\2", released[0]).decode()
            released[0] = f"${body}*{pynmea2.NMEASentence.checksum(body):02X}\r".encode()
        return released
