"""Decodes what arrives live. A recording holds the same packets, and so gives the same events."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from streamuncertain.engine.messages import Arrivals, Gap, Request
from streamuncertain.pipeline.driver import Decoder, Driver
from streamuncertain.pipeline.timeline import Timeline

log = logging.getLogger("streamuncertain")


class Packet(NamedTuple):
    """`time_s` is the wall clock. It rises from each packet to the next, except at a gap."""

    time_s: float
    kind: Literal["start", "connected", "data", "pause", "tick", "gap", "request"]
    source: str = ""
    payload: Any = None
    """Bytes for data, seconds for a gap, JSON for a request, and the saved state for a start."""
    topic: str = ""


def hand_over(packet: Packet, decoder: Decoder) -> None:
    """Tell a source's decoder what one of its packets says."""
    if packet.kind == "data":
        decoder.feed(packet.payload, packet.time_s, packet.topic)
    elif packet.kind == "pause":
        decoder.pause(packet.time_s)
    else:
        decoder.connected()


class Intake:
    def __init__(self, drivers: Mapping[str, Driver]) -> None:
        self._drivers = drivers
        self._decoders = {name: driver.decoder() for name, driver in drivers.items()}
        self.rejected: dict[str, Counter[str]] = {n: d.rejected for n, d in self._decoders.items()}
        self._timelines = {name: Timeline(self.rejected[name]) for name in drivers}
        self._setback_s = 0.0
        self._clock_s = 0.0

    def take(self, packets: Iterable[Packet]) -> Iterator[Arrivals]:
        """All that the packets bring: in one piece, unless a gap or a request divides them."""
        for packet in packets:
            if packet.kind == "gap":
                yield self._collect()
                self._setback_s = max(self._setback_s, self._clock_s - packet.time_s)
            self._clock_s = packet.time_s + self._setback_s
            if packet.kind == "gap":
                yield self._collect(gap=Gap(packet.time_s, packet.payload))
            elif packet.kind == "request":
                yield self._collect(request=packet.payload)
            elif packet.source in self._decoders:
                self._decode(packet)
        yield self._collect()

    def _decode(self, packet: Packet) -> None:
        try:
            hand_over(packet, self._decoders[packet.source])
        except Exception:
            self._replace_decoder(packet.source)

    def _collect(self, gap: Gap | None = None, request: Request | None = None) -> Arrivals:
        settled = {}
        for name, decoder in self._decoders.items():
            try:
                readings = decoder.take()
            except Exception:
                readings = None
                self._replace_decoder(name)
            if readings and self._setback_s:
                readings = replace(readings, arrival_s=readings.arrival_s + self._setback_s)
            if readings := self._timelines[name].advance(readings, self._clock_s):
                settled[name] = readings
        return Arrivals(self._clock_s, settled, self.rejected, gap, request)

    def _replace_decoder(self, source: str) -> None:
        """A fault in one driver must not stop the others."""
        if not self.rejected[source]["decoder failed"]:
            log.exception("%s: its decoder failed, and is restarted whenever it does.", source)
        self.rejected[source]["decoder failed"] += 1
        self._decoders[source] = self._drivers[source].decoder()
        self._decoders[source].rejected = self.rejected[source]
