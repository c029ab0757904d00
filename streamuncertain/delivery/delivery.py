"""Saves what the pipeline decided, and then sees that every sink hears of it.

Memory holds the working copy and the state file follows it, so a full disk silences nothing.
"""

import itertools
import json
import logging
import math
import platform
import sqlite3
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import trio

from streamuncertain.alerts.event import PIPELINE, AlertKey, AlertKind, Event, State, event_id
from streamuncertain.alerts.saved import Saved, to_json
from streamuncertain.alerts.sinks.console import Console, line, printable
from streamuncertain.alerts.sinks.heartbeat import Heartbeat
from streamuncertain.alerts.sinks.sink import Sink, Undelivered
from streamuncertain.delivery.courier import Courier, attempt
from streamuncertain.delivery.outcome import Outcome
from streamuncertain.delivery.routing import OpenAlert, Router
from streamuncertain.delivery.store import Store, damage_reported, open_store, row_key
from streamuncertain.errors import InputError
from streamuncertain.times import spoken_duration

UNSAVED = AlertKey(PIPELINE, AlertKind.UNSAVED)
REFUSED = AlertKey(PIPELINE, AlertKind.RELOAD)
UNPUBLISHED = AlertKey(PIPELINE, AlertKind.UNPUBLISHED)
CHECKPOINT_S = 10.0
TICK_S = 0.5
DRAIN_S = 3.0
ALIVE_WITHIN_S = 10.0
BEAT_AGAIN_S = 10.0

_log = logging.getLogger("streamuncertain")


def undelivered(sink: str) -> AlertKey:
    return AlertKey(PIPELINE, AlertKind.UNDELIVERED, sink)


class Delivery:
    """Commits each outcome to the state file, and keeps a courier going for each sink."""

    def __init__(
        self,
        sinks: Mapping[str, Sink],
        store: Store,
        repeat_s: Mapping[str, float],
        output_format: str,
        clock: Callable[[], float],
    ) -> None:
        self._store, self._clock = store, clock
        self.path = store.path
        self.identity = event_id(platform.node(), str(store.path))[:12]
        """Tells this state file from every other, for a broker to know us by."""
        self._output_format = output_format
        self._to_start, self._tasks = trio.open_memory_channel[Callable[[], Awaitable[None]]](
            math.inf
        )
        self._sinks: dict[str, Sink] = {}
        self._couriers: dict[str, Courier] = {}
        self._heartbeats: dict[str, trio.CancelScope] = {}
        self._router = Router({}, {}, store.firing)
        self._take_sinks(sinks, repeat_s)
        self._committed_s = -math.inf
        self._unsynced, self._next_sync = trio.Event(), trio.Event()
        self._disk_failed = False
        found = (Saved(**each) for each in store.memories.take_found().values())
        self._state = {each.key: each for each in found}
        self._unwritten: dict[tuple[str, ...], Saved] = {}
        self._flushed_s = -math.inf
        if store.was_lost:
            clock_state = {"watermark_s": clock(), "offset_s": 0.0, "was_lost": True}
            self._note([Saved("clock", "", state=clock_state)])

        backlog = store.outbox.take_found()
        self._numbers = itertools.count(max(backlog, default=0) + 1)
        for number, (name, saved) in backlog.items():
            if name in self._couriers:
                self._couriers[name].add(number, Event(**saved))
            else:
                self._abandon(name, number, Event(**saved))
        # The sink may have been mended since. If it has not, its next failure is then news.
        for event in (alert.event for alert in self.open_alerts()):
            courier = self._couriers.get(event.device)
            if event.key.kind == AlertKind.UNDELIVERED and not (courier and courier.waiting):
                text = f"{event.device}: nothing is waiting after a restart"
                self._announce(event.key, "resolved", text)
        self.report_config(None)

    def reconfigure(self, sinks: Mapping[str, Sink], repeat_s: Mapping[str, float]) -> None:
        """Take a reloaded config's sinks. One that keeps its name keeps its queue."""
        self._take_sinks(sinks, repeat_s)
        for key in [key for key in self._router.firing if key.kind == AlertKind.UNDELIVERED]:
            if key.device not in self._couriers:
                self._announce(key, "resolved", f"{key.device} is no longer a sink")
        self.report_config(None)

    def report_config(self, trouble: str | None) -> None:
        """Tell the sinks that a changed config was refused; or, with None, that one was taken."""
        if trouble:
            self._announce(REFUSED, "firing", f"refused, so the old config goes on. {trouble}")
        elif REFUSED in self._router.firing:
            self._announce(REFUSED, "resolved", "the config has been taken")
        self._save()

    def report_publishing(self, is_failing: bool, text: str) -> None:
        """Automations may hang on what is published, so the sinks hear when that has stopped."""
        if is_failing != (UNPUBLISHED in self._router.firing):
            self._announce(UNPUBLISHED, "firing" if is_failing else "resolved", text)
            self._save()

    async def commit(self, outcome: Outcome) -> None:
        """Waits for neither a sink nor the disk. Each call also shows the pipeline to be alive."""
        self._committed_s = trio.current_time()
        self._note([*outcome.saved, *outcome.checkpoints])
        if outcome.events or outcome.saved or self._committed_s - self._flushed_s > CHECKPOINT_S:
            for event in outcome.events:
                self._post(event)
            self.flush()  # No courier has run since: nothing above awaits.
            await trio.lowlevel.checkpoint()

    def flush(self) -> None:
        """Write all that has been committed, checkpoints too."""
        for key, saved in self._unwritten.items():
            if saved.state is None:
                self._store.memories.remove(row_key(key))
            else:
                self._store.memories.put(row_key(key), vars(saved))
        self._unwritten, self._flushed_s = {}, trio.current_time()
        self._save()

    @property
    def is_saving(self) -> bool:
        """False while the state file cannot be written."""
        return not self._disk_failed

    async def synced(self) -> None:
        """Wait until what has been written would outlast a power cut, if the disk allows."""
        self._unsynced.set()
        await self._next_sync.wait()

    def saved(self) -> list[Saved]:
        """The pipeline's whole state, as a new run would find it."""
        return [
            Saved(**each) for each in json.loads(to_json(list(map(vars, self._state.values()))))
        ]

    def saved_devices(self, source: str) -> list[str]:
        found = (each for each in self._state.values() if each.part == "device")
        return [each.device for each in found if each.name == source and each.device]

    def open_alerts(self) -> list[OpenAlert]:
        return sorted(self._router.firing.values(), key=lambda alert: alert.since_s)

    def acknowledge(
        self,
        alert: str | None,
        device: str | None = None,
        zone: str | None = None,
        for_s: float | None = None,
    ) -> str:
        """End the reminders and escalation of an alert, or of all. Says what was done."""
        events = self._router.acknowledge(alert, device, zone, for_s and self._clock() + for_s)
        self._save()
        span = f" for {spoken_duration(for_s)}" if for_s else ""
        lines = [printable(f"Acknowledged {each.alert} [{each.subject}]{span}.") for each in events]
        return "\n".join(lines) or "Nothing is firing."

    async def serve(self, scope: trio.CancelScope) -> None:
        with scope:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._sync)
                nursery.start_soon(self._remind)
                async for task in self._tasks:
                    nursery.start_soon(task)

    async def drain(self) -> None:
        with trio.move_on_after(DRAIN_S, shield=True):
            while any(courier.is_sending for courier in self._couriers.values()):
                await trio.sleep(0.01)
        self.flush()
        self._save(even_after_failure=True)
        fate = "are lost" if self._disk_failed else "will be sent by the next run"
        for name, courier in self._couriers.items():
            if count := len(courier.waiting) + len(courier.held):
                _log.warning("%s: %d undelivered event(s) %s.", name, count, fate)

    def note_stop(self) -> None:
        """Let the next run know that this one did not crash."""
        clocks = [each for each in self._state.values() if each.part == "clock"]
        self._note(
            replace(each, state={**(each.state or {}), "has_stopped": True}) for each in clocks
        )

    def _take_sinks(self, sinks: Mapping[str, Sink], repeat_s: Mapping[str, float]) -> None:
        old, new = self._sinks, {n: _formatted(s, self._output_format) for n, s in sinks.items()}
        self._sinks = {name: old[name] if old.get(name) == s else s for name, s in new.items()}
        routed = {name: s for name, s in self._sinks.items() if not isinstance(s, Heartbeat)}
        self._router.configure(routed, repeat_s)
        for name in self._couriers.keys() - routed.keys():
            self._couriers.pop(name).retire()
        for name in [each for each in self._heartbeats if self._sinks.get(each) is not old[each]]:
            self._heartbeats.pop(name).cancel()
        for name, sink in self._sinks.items():
            if sink is old.get(name):
                continue
            if isinstance(sink, Heartbeat):
                self._heartbeats[name] = scope = trio.CancelScope()
                self._to_start.send_nowait(partial(self._beat_within, scope, name, sink))
            elif name in self._couriers:
                self._couriers[name].change(sink)
            else:
                self._couriers[name] = Courier(name, sink, self._settle, self._report, self._clock)
                self._to_start.send_nowait(partial(self._carry, name, self._couriers[name]))

    async def _carry(self, name: str, courier: Courier) -> None:
        await courier.run()
        for number, event in (*courier.waiting, *courier.held):
            self._abandon(name, number, event)

    def _abandon(self, sink: str, number: int, event: Event) -> None:
        self._settle(number)
        _log.error("%s is no longer a sink, and never received: %s", sink, line(event, "text"))

    def _note(self, changes: Iterable[Saved]) -> None:
        for saved in changes:
            self._state[saved.key] = self._unwritten[saved.key] = saved
            if saved.state is None:
                del self._state[saved.key]

    def _post(self, event: Event) -> None:
        for name in self._router.route(event, self._clock()):
            self._enqueue(name, event)
        if self._couriers and not self._router.takers(event):
            _log.warning("No sink takes: %s", line(event, "text"))

    def _enqueue(self, name: str, event: Event) -> None:
        self._release(name)
        number, sink = next(self._numbers), self._sinks[name]
        if sink.quiet_hours and sink.holds(event, self._clock()):
            note = f"held since {sink.quiet_hours.clock_time(self._clock())}"
            event = replace(event, message=f"{event.message} ({note})")
        self._store.outbox.put(number, (name, vars(event)))
        self._couriers[name].add(number, event)

    def _release(self, name: str) -> None:
        self._router.note_told(name, self._couriers[name].release(), self._clock())

    def _settle(self, number: int) -> None:
        self._store.outbox.remove(number)

    def _report(self, sink: str, trouble: str | None) -> None:
        """The other sinks are told of one that fails."""
        if sink in self._couriers and bool(trouble) != (undelivered(sink) in self._router.firing):
            text = f"{sink}: {trouble or 'delivering again'}"
            self._announce(undelivered(sink), "firing" if trouble else "resolved", text)
        self._save()

    def _announce(self, key: AlertKey, state: State, text: str) -> None:
        now_s = self._clock()
        self._post(Event.of(key, state, now_s, "warning", f"{key.name}: {text}", instant=now_s))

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
            if UNSAVED not in self._router.firing:
                self._announce(UNSAVED, "firing", text)
            return
        self._unsynced.set()
        if UNSAVED in self._router.firing:
            self._announce(UNSAVED, "resolved", "alerts are being saved again")
            self._save(even_after_failure=True)
        else:
            self._disk_failed = False

    async def _sync(self) -> None:
        while True:
            await self._unsynced.wait()
            this_sync, self._unsynced, self._next_sync = self._next_sync, trio.Event(), trio.Event()
            await trio.to_thread.run_sync(self._store.sync)
            this_sync.set()

    async def _remind(self) -> None:
        while True:
            await trio.sleep(TICK_S)
            for name in self._couriers:
                self._release(name)
            idle = [name for name, courier in self._couriers.items() if not courier.waiting]
            for name, event in self._router.due(self._clock(), idle):
                self._enqueue(name, event)
            self._save(even_after_failure=True)

    async def _beat_within(self, scope: trio.CancelScope, name: str, heartbeat: Heartbeat) -> None:
        with scope:
            await self._beat(name, heartbeat)

    async def _beat(self, name: str, heartbeat: Heartbeat) -> None:
        """Only while alerts would be both decided and delivered. A late beat would be a lie."""
        failing = False
        while True:
            alive = trio.current_time() - self._committed_s < ALIVE_WITHIN_S
            unheard = (self._router.is_unacknowledged(undelivered(sink)) for sink in self._couriers)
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
    prepare_sinks(sinks)
    with open_store(state) as store:
        with damage_reported(store.path):
            delivery = Delivery(sinks, store, repeat_s, output_format, clock)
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
