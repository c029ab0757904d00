"""Saves what the pipeline decided, and then sees that every sink hears of it.

Memory holds the working copy and the state file follows it, so a full disk silences nothing.
"""

import itertools
import logging
import math
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import Any, Literal

import trio

from streamuncertain.alerts.event import Event, Memory, Outcome, event_id
from streamuncertain.alerts.sinks.console import Console, line, printable
from streamuncertain.alerts.sinks.heartbeat import Heartbeat
from streamuncertain.alerts.sinks.sink import Sink, Undelivered
from streamuncertain.delivery.courier import Courier, attempt
from streamuncertain.delivery.inbox import Inbox
from streamuncertain.delivery.routing import UNDELIVERED, OpenAlert, Router
from streamuncertain.delivery.store import Store, damage_reported, open_store
from streamuncertain.errors import InputError

UNSAVED = "pipeline.unsaved"
TICK_S = 0.5
DRAIN_S = 3.0
ALIVE_WITHIN_S = 10.0
BEAT_AGAIN_S = 10.0

_log = logging.getLogger("streamuncertain")


class Delivery:
    def __init__(
        self,
        sinks: Mapping[str, Sink],
        store: Store,
        inbox: Inbox,
        repeat_s: Mapping[str, float],
        clock: Callable[[], float],
    ) -> None:
        self._store, self._inbox, self._clock = store, inbox, clock
        self._heartbeats = {name: s for name, s in sinks.items() if isinstance(s, Heartbeat)}
        sinks = {name: sink for name, sink in sinks.items() if name not in self._heartbeats}
        self._router = Router(sinks, repeat_s, store.firing)
        self._couriers = {
            name: Courier(name, sink, self._settle, self._report) for name, sink in sinks.items()
        }
        self._committed_s = -math.inf
        self._unsynced = trio.Event()
        self._disk_failed = False
        self.memories = [Memory(**saved) for saved in store.memories.take_found().values()]

        backlog = store.outbox.take_found()
        self._numbers = itertools.count(max(backlog, default=0) + 1)
        for number, (name, saved) in backlog.items():
            if name in self._couriers:
                self._couriers[name].add(number, Event(**saved))
            else:
                store.outbox.remove(number)
                text = line(Event(**saved), "text")
                _log.error("%s is no longer a sink, and never received: %s", name, text)
        # The sink may have been mended since. If it has not, its next failure is then news.
        for event in (alert.event for alert in self.open_alerts()):
            courier = self._couriers.get(event.device)
            if event.alert == UNDELIVERED and not (courier and courier.waiting):
                text = f"{event.device}: nothing is waiting after a restart"
                self._announce(UNDELIVERED, event.device, "resolved", text)
        self._save()

    async def commit(self, outcome: Outcome) -> None:
        """Waits for neither a sink nor the disk. Each call also shows the pipeline to be alive."""
        self._committed_s = trio.current_time()
        if not (outcome.events or outcome.memories):
            return
        for memory in outcome.memories:
            key = event_id(memory.alert, memory.device)
            if memory.state is None:
                self._store.memories.remove(key)
            else:
                self._store.memories.put(key, vars(memory) | {"state": dict(memory.state)})
        for event in outcome.events:
            self._post(event)
        self._save()  # No courier has run since: nothing above awaits.
        await trio.lowlevel.checkpoint()

    def open_alerts(self) -> list[OpenAlert]:
        return sorted(self._router.firing.values(), key=lambda alert: alert.since_s)

    def acknowledge(self, alert: str | None, device: str | None = None) -> str:
        """End the reminders and escalation of an alert, or of all. Says what was done."""
        events = self._router.acknowledge(alert, device)
        self._save()
        lines = [printable(f"Acknowledged {event.alert} [{event.device}].") for event in events]
        return "\n".join(lines) or "Nothing is firing."

    def requests(self) -> list[dict[str, Any]]:
        """What other terminals have asked since the last call. Each awaits an `answer`."""
        others = []
        for request in self._inbox.requests():
            if request.get("command") != "ack":
                others.append(request)
                continue
            try:
                done = self.acknowledge(request.get("alert"), request.get("device"))
            except InputError as error:
                self.answer(request, str(error), ok=False)
            else:
                _log.info("%s", done)
                self.answer(request, done, ok=True)
        return others

    def answer(self, request: dict[str, Any], text: str, ok: bool) -> None:
        self._inbox.answer(request, text, ok)

    async def serve(self, scope: trio.CancelScope) -> None:
        with scope:
            async with trio.open_nursery() as nursery:
                for courier in self._couriers.values():
                    nursery.start_soon(courier.run)
                for name, heartbeat in self._heartbeats.items():
                    nursery.start_soon(self._beat, name, heartbeat)
                nursery.start_soon(self._sync)
                nursery.start_soon(self._remind)

    async def drain(self) -> None:
        with trio.move_on_after(DRAIN_S, shield=True):
            while any(courier.is_sending for courier in self._couriers.values()):
                await trio.sleep(0.01)
        self._save(even_after_failure=True)
        fate = "are lost" if self._disk_failed else "will be sent by the next run"
        for name, courier in self._couriers.items():
            if courier.waiting:
                _log.warning("%s: %d undelivered event(s) %s.", name, len(courier.waiting), fate)

    def _post(self, event: Event) -> None:
        for name in self._router.route(event, self._clock()):
            self._enqueue(name, event)
        if not self._router.takers(event):
            _log.warning("No sink takes: %s", line(event, "text"))

    def _enqueue(self, name: str, event: Event) -> None:
        number = next(self._numbers)
        self._store.outbox.put(number, (name, vars(event)))
        self._couriers[name].add(number, event)

    def _settle(self, number: int) -> None:
        self._store.outbox.remove(number)

    def _report(self, sink: str, trouble: str | None) -> None:
        """The other sinks are told of one that fails."""
        if bool(trouble) != self._router.is_firing(UNDELIVERED, sink):
            text = f"{sink}: {trouble or 'delivering again'}"
            self._announce(UNDELIVERED, sink, "firing" if trouble else "resolved", text)
        self._save()

    def _announce(
        self, alert: str, device: str, state: Literal["firing", "resolved"], text: str
    ) -> None:
        now_s = self._clock()
        identity = event_id(alert, device, state, now_s)
        self._post(
            Event(identity, now_s, alert, state, "warning", None, device, f"{alert}: {text}")
        )

    def _save(self, even_after_failure: bool = False) -> None:
        if not self._store.has_changes or (self._disk_failed and not even_after_failure):
            return
        try:
            self._store.save()
        except (OSError, sqlite3.Error) as error:
            text = f"alerts still go out, but are not being saved ({error})"
            if not self._disk_failed:
                _log.error("%s: %s. A restart would forget them.", self._store.path, text)
            self._disk_failed = True
            if not self._router.is_firing(UNSAVED, ""):
                self._announce(UNSAVED, "", "firing", text)
            return
        self._unsynced.set()
        if self._router.is_firing(UNSAVED, ""):
            self._announce(UNSAVED, "", "resolved", "alerts are being saved again")
            self._save(even_after_failure=True)
        else:
            self._disk_failed = False

    async def _sync(self) -> None:
        while True:
            await self._unsynced.wait()
            self._unsynced = trio.Event()
            await trio.to_thread.run_sync(self._store.sync)

    async def _remind(self) -> None:
        while True:
            await trio.sleep(TICK_S)
            idle = [name for name, courier in self._couriers.items() if not courier.waiting]
            for name, event in self._router.due(self._clock(), idle):
                self._enqueue(name, event)
            self._save(even_after_failure=True)

    async def _beat(self, name: str, heartbeat: Heartbeat) -> None:
        """Only while alerts would be both decided and delivered. A late beat would be a lie."""
        failing = False
        while True:
            alive = trio.current_time() - self._committed_s < ALIVE_WITHIN_S
            unheard = (self._router.is_unacknowledged(UNDELIVERED, sink) for sink in self._couriers)
            if not alive or any(unheard):
                await trio.sleep(TICK_S)
                continue
            next_s = trio.current_time() + heartbeat.every
            try:
                async with attempt(heartbeat) as send:
                    await send(heartbeat.beat(self._clock()))
                failing = False
            except Undelivered as failure:
                if not failing:
                    _log.warning("%s: %s. Will keep trying.", name, failure.reason)
                failing, next_s = True, min(next_s, trio.current_time() + BEAT_AGAIN_S)
            await trio.sleep_until(next_s)


def prepare_sinks(sinks: Mapping[str, Sink]) -> None:
    """Refuse a sink that could never work on this computer."""
    for name, sink in sinks.items():
        try:
            sink.prepare()
        except InputError as error:
            raise InputError(f"sinks.{name}: {error.cause}", error.remedy) from None


@asynccontextmanager
async def open_delivery(
    sinks: Mapping[str, Sink],
    state: Path,
    repeat_s: Mapping[str, float],
    output_format: str,
    clock: Callable[[], float] = time.time,
) -> AsyncIterator[Delivery]:
    """However the block ends, sinks get a few seconds to take what is waiting."""
    sinks = {name: _formatted(sink, output_format) for name, sink in sinks.items()}
    prepare_sinks(sinks)
    with open_store(state) as store, closing(Inbox(store.path)) as inbox:
        with damage_reported(store.path):
            delivery = Delivery(sinks, store, inbox, repeat_s, clock)
        serving = trio.CancelScope(shield=True)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(delivery.serve, serving)
            try:
                yield delivery
            finally:
                try:
                    await delivery.drain()
                finally:
                    serving.cancel()


def _formatted(sink: Sink, output_format: str) -> Sink:
    is_undecided = isinstance(sink, Console) and sink.format is None
    return sink.model_copy(update={"format": output_format}) if is_undecided else sink
