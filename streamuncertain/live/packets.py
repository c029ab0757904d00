"""Packets on their way in: their queue, their stamps, and receipts for them."""

import trio

from streamuncertain.engine.intake import Packet

MOST_QUEUED_BYTES = 4 << 20
_BYTES_OF_A_PACKET = 500
"""What one costs besides its data, in memory and in the time to decode it."""
CLOCK_JUMP_S, STALL_S = 5.0, 30.0


class PacketQueue:
    """Bounded in bytes: a driver that fills it waits until the pipeline has caught up."""

    def __init__(self) -> None:
        self._packets: list[Packet] = []
        self._bytes, self._is_closed = 0, False
        self._has_news, self._has_room = trio.Event(), trio.Event()

    async def send(self, packet: Packet) -> None:
        self.add(packet)
        self._bytes += _BYTES_OF_A_PACKET + len(packet.payload or b"") + len(packet.topic)
        if self._bytes > MOST_QUEUED_BYTES:
            await self._has_room.wait()

    def add(self, packet: Packet) -> bool:
        """Without waiting. False once closed."""
        if not self._is_closed:
            self._packets.append(packet)
            self.wake()
        return not self._is_closed

    def wake(self) -> None:
        self._has_news.set()

    def close(self) -> None:
        self._is_closed = True
        self.wake()

    async def gather(self, deadline: float) -> list[Packet] | None:
        """All that is waiting, or else the first to come by the deadline. None after the last."""
        if not self._is_closed:
            with trio.move_on_at(deadline):
                await self._has_news.wait()
        packets, self._packets, self._bytes = self._packets, [], 0
        self._has_room.set()
        self._has_news, self._has_room = trio.Event(), trio.Event()
        return None if self._is_closed and not packets else packets


class Receipts:
    """Lets a driver wait until what it has sent is on disk. Those who ask together share one."""

    def __init__(self) -> None:
        self._sent, self._is_asked, self._given, self._saved = 0, False, 0, 0
        self._changed = trio.Event()

    def ask(self) -> int:
        self._is_asked = True
        return self._sent + 1

    def take_asked(self) -> int:
        """The receipt to send down the pipeline with the packets just gathered, or 0."""
        is_asked, self._is_asked = self._is_asked, False
        self._sent += is_asked
        return self._sent * is_asked

    def give(self, receipt: int, is_saved: bool) -> None:
        self._given = max(self._given, receipt)
        self._saved = max(self._saved, receipt * is_saved)
        self._changed.set()
        self._changed = trio.Event()

    async def wait_for(self, receipt: int) -> bool:
        """False if the packets were judged, but the disk could not take the outcome."""
        while self._given < receipt:
            await self._changed.wait()
        return self._saved >= receipt


class Stamper:
    """Keeps packets' times rising, and notices when the wall clock and the steady one part."""

    def __init__(self, wall_s: float, steady_s: float) -> None:
        self._stamp_s, self._wall_s, self._steady_s = wall_s, wall_s, steady_s

    def stamp(self, packets: list[Packet], wall_s: float, steady_s: float) -> list[Packet]:
        passed_s, felt_s = wall_s - self._wall_s, steady_s - self._steady_s
        self._wall_s, self._steady_s = wall_s, steady_s
        stamped = []
        if abs(passed_s - felt_s) > CLOCK_JUMP_S or felt_s > STALL_S:
            span_s = passed_s if passed_s >= felt_s - CLOCK_JUMP_S else passed_s - felt_s
            stamped.append(Packet(wall_s, "gap", payload=span_s))
            self._stamp_s = wall_s
        for packet in packets:
            self._stamp_s = max(min(packet.time_s, wall_s), self._stamp_s + 1e-6)
            stamped.append(packet._replace(time_s=self._stamp_s))
        return stamped
