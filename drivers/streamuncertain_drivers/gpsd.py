"""The `gpsd` driver: a receiver that other programs are using too."""

import json

from pydantic import Field

from streamuncertain.pipeline.driver import Inlet
from streamuncertain.transports.network import listen_tcp
from streamuncertain_drivers.gpsd_output import Sentences
from streamuncertain_drivers.nmea.source import NmeaSource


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


class _SentenceRelay:
    """An inlet that passes on only the sentences."""

    def __init__(self, inlet: Inlet) -> None:
        self._inlet, self._sentences = inlet, Sentences()

    async def connected(self, where: str) -> None:
        await self._inlet.connected(where)

    async def send(self, data: bytes) -> None:
        if sentences := self._sentences.within(data):
            await self._inlet.send(sentences)
