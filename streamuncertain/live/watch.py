"""`su.watch`: a live run inside your own trio program."""

import tempfile
from collections import defaultdict, deque
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import trio

from streamuncertain.alerts.event import Event
from streamuncertain.config.load import Config, load_config
from streamuncertain.config.plan import Plan
from streamuncertain.core.arrays import Ints
from streamuncertain.delivery.store import default_state_path
from streamuncertain.engine.commands import Command, Reply, parse_command
from streamuncertain.engine.messages import Judgement
from streamuncertain.errors import InputError
from streamuncertain.live.run import LiveRun, open_live_run
from streamuncertain.pipeline.batch import Batch

MOST_UNREAD_EVENTS = 10_000
_STOPPING_S = 60.0


class Watching:
    """A running pipeline: its `events`, its estimates as they come, and its commands."""

    def __init__(self, run: LiveRun) -> None:
        self._run, self._has_ended = run, False
        self._unread, self._has_event = deque[Event](maxlen=MOST_UNREAD_EVENTS), trio.Event()
        self._waiting = defaultdict[tuple[str, str | None], list[trio.MemorySendChannel[Batch]]](
            list
        )

    @property
    def events(self) -> "Watching":
        """For `async for`. The latest 10,000 wait to be read, so none is missed between reads."""
        return self

    def __aiter__(self) -> "Watching":
        return self

    async def __anext__(self) -> Event:
        while not self._unread:
            if self._has_ended:
                raise StopAsyncIteration
            self._has_event = trio.Event() if self._has_event.is_set() else self._has_event
            await self._has_event.wait()
        return self._unread.popleft()

    async def next(self, stream: str, device: str | None = None) -> SimpleNamespace:
        """The next record of a source or stage: its variables, `time_s` and `device`."""
        self._run.plan.check_stream(stream)
        kinds = self._run.plan.streams[stream].kinds
        asker, answers = trio.open_memory_channel[Batch](1)
        self._waiting[stream, device].append(asker)
        try:
            batch = await answers.receive()
        finally:
            self._waiting[stream, device].remove(asker)
        values = {name: kind.single(batch.values[name]) for name, kind in kinds.items()}
        records = batch.records
        about = {"time_s": float(records.time_s[0]), "device": records.devices[records.device[0]]}
        return SimpleNamespace(**about | values)

    async def command(self, name: str, /, **options: object) -> str:
        """As on the command line: `await run.command("mark")`. A refusal is an `InputError`."""
        command: Command = parse_command({"command": name, **options})
        return _accepted(await self._run.ask(command))

    async def reload(self, config: Config | None = None) -> str:
        """Take a changed config: a path, a dict, or the same file. A refusal is an `InputError`."""
        return _accepted(await self._run.reloader.ask(config))

    async def keep_watch(self, scope: trio.CancelScope) -> None:
        """Run the pipeline to its end, which is also that of `events`."""
        try:
            with scope:
                await self._run.watch([self.observe])
        finally:
            self._has_ended = True
            self._has_event.set()

    def observe(self, judgement: Judgement) -> None:
        if judgement.outcome.events:
            self._unread += judgement.outcome.events
            self._has_event.set()
        for (stream, device), askers in self._waiting.items():
            if askers and (batch := judgement.frame.batches.get(stream)):
                rows = self._rows_of(judgement, stream, device)
                for asker in askers if len(rows) else ():
                    if not asker.statistics().current_buffer_used:
                        asker.send_nowait(batch[rows[-1:]])

    def _rows_of(self, judgement: Judgement, stream: str, device: str | None) -> Ints:
        """Those that bring news of the device: a depth between two fixes is no new fix."""
        records = judgement.frame.batches[stream].records
        news = (judgement.frame.news[name].heard for name in self._run.plan.streams[stream].pace)
        is_news = np.isin(records.identity, [i for each in news if each for i in each.identity])
        is_asked = [device in (None, records.devices[each]) for each in records.device.tolist()]
        return np.flatnonzero(is_news & is_asked)


def _accepted(reply: Reply) -> str:
    if not reply.ok:
        raise InputError(reply.text)
    return reply.text


def _load(config: Config) -> Plan:
    plan = load_config(config)
    return plan if plan.has_own_sinks else replace(plan, sinks={})


@asynccontextmanager
async def watch(
    config: Config, *, state: Path | str | None = None, record: Path | str | None = None
) -> AsyncIterator[Watching]:
    """Run a config, given as a path or a dict, for the length of the block.

    Its sinks are notified, as under `run`, but nothing is printed by default. A dict keeps no
    state from one run to the next unless `state` names a file.
    """
    try:
        trio.lowlevel.current_task()
    except RuntimeError:
        remedy = "Start it with trio.run; from asyncio, do that in a thread of its own."
        raise InputError("su.watch needs trio.", remedy) from None
    plan = _load(config)
    with ExitStack() as stack:
        if state is None and not isinstance(config, str | Path):
            state = Path(stack.enter_context(tempfile.TemporaryDirectory()), "state.sqlite")
        path = Path(state) if state else default_state_path(plan.path)
        try:
            async with (
                open_live_run(plan, path, Path(record) if record else None) as run,
                trio.open_nursery() as nursery,
            ):
                watching, run.reloader.load = Watching(run), _load
                # However the block is left, what was heard is judged, and the stop is no crash.
                nursery.start_soon(watching.keep_watch, scope := trio.CancelScope(shield=True))
                try:
                    yield watching
                finally:
                    run.feed.stop()
                    scope.deadline = trio.current_time() + _STOPPING_S
        except BaseExceptionGroup as group:  # The caller's own error is raised as it was.
            error: BaseException = group
            while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
                error = error.exceptions[0]
            raise error from error.__cause__
