"""Feeds a pipeline from devices: keeps each connected, and stamps what it hears."""

import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import trio

from streamuncertain.engine.commands import Command, Reload
from streamuncertain.engine.intake import Intake, Packet
from streamuncertain.engine.messages import Arrivals, Start
from streamuncertain.errors import InputError
from streamuncertain.live.packets import PacketQueue, Receipts, Stamper
from streamuncertain.live.recording import Recorder
from streamuncertain.pipeline.driver import Driver

TICK_S = 1.0
PAUSE_S = 0.25
"""A connection this quiet has ended its burst."""
REST_S = 0.008
"""After passing on records, let the next ones gather: a fast source then costs a batch each
time, not each record, and a slow one never waits."""
FIRST_RETRY_S, LAST_RETRY_S = 0.1, 3.0
NOT_YET_CONNECTED = "not yet connected"

log = logging.getLogger("streamuncertain")


class _Link(NamedTuple):
    """The means to end the task that keeps one source connected, and to wait for its end."""

    scope: trio.CancelScope
    closed: trio.Event


class LiveFeed:
    """The one door by which bytes and commands enter a live pipeline."""

    def __init__(
        self,
        drivers: Mapping[str, Driver],
        start: Start,
        identity: str = "",
        recorder: Recorder | None = None,
    ) -> None:
        self._drivers, self._identity, self._recorder = drivers, identity, recorder
        self._intake = Intake(drivers, start.clock_s, start.offset_s)
        self.rejected = self._intake.rejected
        self._queue, self.receipts = PacketQueue(), Receipts()
        self._stamper = Stamper(start.wall_s, time.monotonic() - (time.time() - start.wall_s))
        self._stopped = trio.Event()
        self._nursery: trio.Nursery | None = None
        self._links: dict[str, _Link] = {}
        self.connections = dict.fromkeys(drivers, NOT_YET_CONNECTED)
        """The state of each source's connection, in words."""
        self.connected: set[str] = set()

    def ask(self, command: Command) -> bool:
        """Commands join the packets, so that a recording has them in place. False once stopped."""
        return self._queue.add(Packet(time.time(), "request", payload=command))

    async def reload(self, drivers: Mapping[str, Driver], command: Reload) -> bool:
        """Change over at one place among the packets, and reopen only the connections that differ.

        False once stopped. The caller must wait for the command's reply before it reloads again.
        """
        for name, old in self._drivers.items():
            is_kept = name in drivers and drivers[name].connects_as(old)
            if not is_kept and (link := self._links.pop(name, None)):
                link.scope.cancel()
                await link.closed.wait()
                self.connected.discard(name)
        self._drivers = self._intake.next_drivers = drivers
        if self._stopped.is_set() or not self.ask(command):
            return False
        if self._recorder:
            self._recorder.note_sources(list(drivers))
        self._connect()
        return True

    def stop(self) -> None:
        self._stopped.set()

    async def run(self, outbox: trio.MemorySendChannel[Arrivals]) -> None:
        with outbox:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._pass_on, outbox)
                async with trio.open_nursery() as self._nursery:
                    self._connect()
                    await self._stopped.wait()
                    self._nursery.cancel_scope.cancel()
                self._queue.close()

    def _connect(self) -> None:
        """Open each source that has no connection."""
        for name, driver in self._drivers.items():
            if self._nursery and name not in self._links:
                self._links[name] = link = _Link(trio.CancelScope(), trio.Event())
                self.connections[name] = NOT_YET_CONNECTED
                self._nursery.start_soon(self._hold, name, driver, link)

    async def _hold(self, name: str, driver: Driver, link: _Link) -> None:
        try:
            with link.scope:
                await self._keep_connected(name, driver)
        finally:
            link.closed.set()

    async def _keep_connected(self, name: str, driver: Driver) -> None:
        retry_s, told = FIRST_RETRY_S, ""
        with driver.running():
            while True:
                inlet = _Inlet(self, name, f"{self._identity}-{name}", self._queue, self._taken)
                try:
                    await driver.listen(inlet)
                    trouble = "the connection closed."
                except* Exception as errors:
                    trouble = _in_words(errors)
                self.connections[name] = trouble
                self.connected.discard(name)
                if inlet.has_heard:
                    retry_s, told = FIRST_RETRY_S, ""
                if trouble != told:
                    log.warning("%s: %s\n  Trying again until it works.", name, told := trouble)
                await trio.sleep(retry_s)
                retry_s = min(2 * retry_s, LAST_RETRY_S)

    async def _taken(self) -> bool:
        receipt = self.receipts.ask()
        self._queue.wake()
        return await self.receipts.wait_for(receipt)

    async def _pass_on(self, outbox: trio.MemorySendChannel[Arrivals]) -> None:
        tick_at, pause_at = trio.current_time(), dict[str, float]()
        while (packets := await self._queue.gather(min([tick_at, *pause_at.values()]))) is not None:
            now, wall_s = trio.current_time(), time.time()
            pause_at |= {each.source: now + PAUSE_S for each in packets if each.kind == "data"}
            for name in [name for name, deadline in pause_at.items() if deadline <= now]:
                del pause_at[name]
                packets.append(Packet(wall_s, "pause", name))
            if is_tick := now >= tick_at:
                tick_at = now + TICK_S
                packets.append(Packet(wall_s, "tick"))
            recorder = self._recorder
            must_rotate = recorder is not None and is_tick and recorder.is_due(wall_s)
            if must_rotate:
                self.receipts.ask()
            receipt = self.receipts.take_asked()
            packets = self._stamper.stamp(packets, wall_s, time.monotonic())
            *earlier, last = await trio.to_thread.run_sync(self._decode, packets)
            for arrivals in (*earlier, replace(last, receipt=receipt)):
                is_news = arrivals.readings or arrivals.gap or arrivals.command
                if is_tick or is_news or arrivals.receipt:
                    await outbox.send(arrivals)
            if recorder and must_rotate:  # A file begins with the state, which must catch up.
                await self.receipts.wait_for(receipt)
                await recorder.rotate()
            if last.readings or receipt:
                await trio.sleep_until(now + REST_S)

    def _decode(self, packets: list[Packet]) -> list[Arrivals]:
        if self._recorder and packets:
            self._recorder.write(packets)
        return list(self._intake.take(packets))


class _Inlet:
    def __init__(
        self,
        feed: LiveFeed,
        source: str,
        identity: str,
        queue: PacketQueue,
        taken: Callable[[], Awaitable[bool]],
    ) -> None:
        self._feed, self._source, self._queue, self._taken = feed, source, queue, taken
        self.identity, self.has_heard, self._where = identity, False, ""

    async def connected(self, where: str) -> None:
        self._feed.connections[self._source] = self._where = f"listening on {where}"
        self._feed.connected.add(self._source)
        await self._queue.send(Packet(time.time(), "connected", self._source))

    async def send(self, data: bytes, topic: str = "", retained: bool = False) -> None:
        if not self.has_heard:
            self.has_heard = True
            self._feed.connected.add(self._source)
            log.info("%s: %s", self._source, self._where or "receiving")
        packet = Packet(time.time(), "data", self._source, bytes(data), topic)
        await self._queue.send(packet._replace(kind="retained") if retained else packet)

    async def taken(self) -> bool:
        return await self._taken()


def _in_words(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) if isinstance(error, InputError | OSError) else repr(error)
