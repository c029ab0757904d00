"""Feeds a pipeline from devices: keeps each connected, and stamps what it hears."""

import logging
import time
from collections.abc import Mapping

import trio

from streamuncertain.engine.intake import Intake, Packet
from streamuncertain.engine.messages import Arrivals, Request
from streamuncertain.errors import InputError
from streamuncertain.live.recording import Recorder
from streamuncertain.pipeline.driver import Driver

TICK_S = 1.0
PAUSE_S = 0.25
"""A connection this quiet has ended its burst."""
REST_S = 0.008
"""After passing on records, let the next ones gather: a fast source then costs a batch each
time, not each record, and a slow one never waits."""
FIRST_RETRY_S, LAST_RETRY_S = 0.1, 3.0
CLOCK_JUMP_S, STALL_S = 5.0, 30.0
_PACKETS_IN_FLIGHT = 8192

log = logging.getLogger("streamuncertain")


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


class LiveFeed:
    def __init__(self, drivers: Mapping[str, Driver], recorder: Recorder | None = None) -> None:
        self._drivers, self._recorder = drivers, recorder
        self._intake = Intake(drivers)
        self.rejected = self._intake.rejected
        self._send, self._receive = trio.open_memory_channel[Packet](_PACKETS_IN_FLIGHT)
        self._listening = trio.CancelScope()
        self.connections = dict.fromkeys(drivers, "not yet connected")
        """The state of each source's connection, in words."""

    async def ask(self, request: Request) -> bool:
        """Requests join the packets, so that a recording has them in place. False once stopped."""
        try:
            await self._send.send(Packet(time.time(), "request", payload=request))
        except trio.ClosedResourceError:
            return False
        return True

    def stop(self) -> None:
        self._listening.cancel()

    async def __call__(self, outbox: trio.MemorySendChannel[Arrivals]) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._decode, outbox)
            with self._send, self._listening:
                async with trio.open_nursery() as connections:
                    for name in self._drivers:
                        connections.start_soon(self._keep_connected, name)

    async def _keep_connected(self, name: str) -> None:
        with self._drivers[name].running():
            await self._retry(name)

    async def _retry(self, name: str) -> None:
        retry_s, told = FIRST_RETRY_S, ""
        while True:
            inlet = _Inlet(name, self._send, self.connections)
            try:
                await self._drivers[name].listen(inlet)
                trouble = "the connection closed."
            except* Exception as errors:
                trouble = _in_words(errors)
            self.connections[name] = trouble
            if inlet.has_heard:
                retry_s, told = FIRST_RETRY_S, ""
            if trouble != told:
                log.warning("%s: %s\n  Trying again until it works.", name, told := trouble)
            await trio.sleep(retry_s)
            retry_s = min(2 * retry_s, LAST_RETRY_S)

    async def _decode(self, outbox: trio.MemorySendChannel[Arrivals]) -> None:
        stamper = Stamper(time.time(), time.monotonic())
        tick_at, pause_at = trio.current_time(), dict[str, float]()
        while (packets := await self._gather(min([tick_at, *pause_at.values()]))) is not None:
            now, wall_s = trio.current_time(), time.time()
            pause_at |= {each.source: now + PAUSE_S for each in packets if each.kind == "data"}
            for name in [name for name, deadline in pause_at.items() if deadline <= now]:
                del pause_at[name]
                packets.append(Packet(wall_s, "pause", name))
            is_tick = now >= tick_at
            if is_tick:
                tick_at = now + TICK_S
                packets.append(Packet(wall_s, "tick"))
            if not (packets := stamper.stamp(packets, wall_s, time.monotonic())):
                continue
            if self._recorder:
                self._recorder.write(packets)
            for arrivals in self._intake.take(packets):
                if is_tick or arrivals.readings or arrivals.gap or arrivals.request:
                    await outbox.send(arrivals)
                if arrivals.readings:
                    await trio.sleep_until(now + REST_S)

    async def _gather(self, deadline: float) -> list[Packet] | None:
        """All that is waiting, or else the first to come by the deadline. None once stopped."""
        packets = []
        with trio.move_on_at(deadline):
            try:
                packets.append(await self._receive.receive())
            except trio.EndOfChannel:
                return None
        waiting = self._receive.statistics().current_buffer_used
        return packets + [self._receive.receive_nowait() for _ in range(waiting)]


class _Inlet:
    def __init__(
        self, source: str, channel: trio.MemorySendChannel[Packet], connections: dict[str, str]
    ) -> None:
        self._source, self._channel, self._connections = source, channel, connections
        self._where = ""
        self.has_heard = False

    async def connected(self, where: str) -> None:
        self._connections[self._source] = self._where = f"listening on {where}"
        await self._channel.send(Packet(time.time(), "connected", self._source))

    async def send(self, data: bytes, topic: str = "") -> None:
        if not self.has_heard:
            self.has_heard = True
            log.info("%s: %s", self._source, self._where or "receiving")
        packet = Packet(time.time(), "data", self._source, bytes(data), topic)
        try:
            self._channel.send_nowait(packet)  # Saves a trip through the scheduler.
        except trio.WouldBlock:
            await self._channel.send(packet)


def _in_words(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) if isinstance(error, InputError | OSError) else repr(error)
