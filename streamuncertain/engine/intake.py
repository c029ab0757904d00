"""Decodes what arrives live. A recording holds the same packets, and so gives the same events."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from operator import methodcaller
from typing import Any, Literal, NamedTuple

from streamuncertain.engine.commands import Command, Reload
from streamuncertain.engine.messages import Arrivals, Gap
from streamuncertain.engine.supervision import Supervisor
from streamuncertain.pipeline.driver import Decoder, Driver

_PACKETS_OF_CONTEXT = 256
"""More than any one record is cut into."""


class Packet(NamedTuple):
    """`time_s` is the wall clock. It rises from each packet to the next, except at a gap."""

    time_s: float
    kind: Literal[
        "start", "resume", "connected", "data", "retained", "pause", "tick", "gap", "request"
    ]
    source: str = ""
    payload: Any = None
    """Bytes for data, seconds for a gap, a command for a request, and a `Start` for a beginning."""
    topic: str = ""


def hand_over(packet: Packet, decoder: Decoder) -> None:
    """Tell a source's decoder what one of its packets says."""
    if packet.kind == "data":
        decoder.feed(packet.payload, packet.time_s, packet.topic)
    elif packet.kind == "retained":
        decoder.feed_retained(packet.payload, packet.time_s, packet.topic)
    elif packet.kind == "pause":
        decoder.pause(packet.time_s)
    else:
        decoder.connected_s = packet.time_s
        decoder.connected()


def _catch_up(packets: Iterable[Packet], rejected: Counter[str], decoder: Decoder) -> None:
    """Tell a new decoder what the old one last heard, so it can end a record that has begun."""
    for packet in packets:
        hand_over(packet, decoder)
    decoder.pause(math.nan)  # As the old one was made to, so both have given the same records.
    decoder.take()
    decoder.rejected.clear()
    decoder.rejected.update(rejected)


class Intake:
    """Turns packets into arrivals, on the pipeline's clock, which leaves out every gap."""

    def __init__(self, drivers: Mapping[str, Driver], clock_s: float, offset_s: float) -> None:
        self.rejected: dict[str, Counter[str]] = {}
        self.next_drivers = drivers
        """Those to decode for, from the next `Reload` on."""
        self._drivers: Mapping[str, Driver] = {}
        self._decoders: dict[str, Supervisor[Decoder]] = {}
        self._recent = defaultdict[str, deque[Packet]](lambda: deque(maxlen=_PACKETS_OF_CONTEXT))
        self._change_drivers()
        self._watermark_s, self._offset_s = clock_s, offset_s

    def take(self, packets: Iterable[Packet]) -> Iterator[Arrivals]:
        """All that the packets bring: in one piece, unless a gap or a command divides them."""
        for packet in packets:
            if packet.kind == "gap":
                yield self._collect()
                self._offset_s = packet.time_s - self._watermark_s
                yield self._collect(gap=Gap(packet.time_s, packet.payload))
                continue
            self._watermark_s = max(packet.time_s - self._offset_s, self._watermark_s)
            if packet.kind == "request":
                if isinstance(packet.payload, Reload):  # What came before is the old config's.
                    for name in self._decoders.keys() - self._unchanged():
                        self._decoders[name].call(methodcaller("pause", packet.time_s))
                    yield self._collect()
                    self._change_drivers()
                yield self._collect(command=packet.payload)
            elif packet.source in self._decoders:
                self._recent[packet.source].append(packet)
                self._decoders[packet.source].call(partial(hand_over, packet))
        yield self._collect()

    def _unchanged(self) -> set[str]:
        old, new = self._drivers, self.next_drivers
        return {name for name in old.keys() & new.keys() if new[name].decodes_as(old[name])}

    def _change_drivers(self) -> None:
        self._decoders = {name: self._decoders[name] for name in sorted(self._unchanged())}
        old, self._drivers = self._drivers, self.next_drivers
        for name, driver in self._drivers.items():
            if name in self._decoders:
                continue
            counts = self.rejected.setdefault(name, Counter()).copy()
            start = partial(self._new_decoder, name, driver)
            self._decoders[name] = Supervisor(f"{name}'s decoder", start, live=True)
            if name in old and driver.connects_as(old[name]):
                self._decoders[name].call(partial(_catch_up, self._recent[name], counts))

    def _new_decoder(self, source: str, driver: Driver) -> Decoder:
        decoder = driver.decoder()
        decoder.rejected.update(self.rejected[source])  # Its parts may hold on to its counter.
        self.rejected[source] = decoder.rejected
        return decoder

    def _collect(self, gap: Gap | None = None, command: Command | None = None) -> Arrivals:
        decoded = {}
        for name, decoder in self._decoders.items():
            if readings := decoder.call(lambda each: each.take()):
                clock_s = (readings.arrival_s - self._offset_s).clip(None, self._watermark_s)
                decoded[name] = replace(readings, arrival_s=clock_s)
        rejected = {name: counts.copy() for name, counts in self.rejected.items()}
        return Arrivals(self._watermark_s, decoded, rejected, self._offset_s, gap, command)
