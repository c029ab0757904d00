"""A live run: devices feed the pipeline, and its outcomes are saved and delivered."""

import logging
import signal
import sys
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing, nullcontext
from operator import methodcaller
from pathlib import Path

import trio

from streamuncertain.config.plan import Plan
from streamuncertain.delivery.delivery import Delivery, open_delivery
from streamuncertain.delivery.publishing import Publisher
from streamuncertain.engine.actors import Pipeline
from streamuncertain.engine.commands import (
    Acknowledge,
    Command,
    Reload,
    Reply,
    Status,
    parse_command,
)
from streamuncertain.engine.messages import Arrivals, Judgement, Observer, Start
from streamuncertain.engine.probe import probe
from streamuncertain.engine.supervision import Supervisor
from streamuncertain.errors import InputError
from streamuncertain.live.feed import LiveFeed
from streamuncertain.live.inbox import Inbox
from streamuncertain.live.latest import Latest
from streamuncertain.live.present import Present
from streamuncertain.live.recording import Recorder
from streamuncertain.live.reload import Reloader, UntilReload
from streamuncertain.live.status import status

_POLL_S = 0.5
_STOPPING = Reply("the pipeline is stopping.", ok=False)

log = logging.getLogger("streamuncertain")


class LiveRun:
    """Joins the feed, the pipeline and delivery, and takes commands."""

    def __init__(
        self, plan: Plan, feed: LiveFeed, delivery: Delivery, pipeline: Pipeline, inbox: Inbox
    ) -> None:
        self.plan, self.feed, self.delivery = plan, feed, delivery
        self._pipeline, self._inbox = pipeline, inbox
        self.present = Present(plan, feed, delivery)
        self.latest = Latest(plan, self.present, delivery)
        self._publishing = trio.CancelScope()
        self.reloader = Reloader(plan)
        self._askers = deque[trio.MemorySendChannel[Reply]]()
        """Commands come out of the pipeline in the order in which they went in."""

    async def watch(self, observers: Sequence[Observer] = ()) -> None:
        """Returns after `feed.stop()`, once all that was heard has been judged."""
        observers = [self.present, self.latest, *observers]
        displays = [Supervisor("a display", lambda o=o: o, live=True) for o in observers]  # type: ignore[misc]
        outbox, arrivals = trio.open_memory_channel[Arrivals](1)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._serve_other_terminals)
            nursery.start_soon(self._publish)
            nursery.start_soon(self.feed.run, outbox)
            nursery.start_soon(self.reloader.serve, self._ask_to_reload)
            heard = UntilReload(arrivals)
            while True:
                async for judgement in self._pipeline.start(nursery, heard):
                    await self._commit(judgement, nursery)
                    for display in displays:
                        display.call(methodcaller("__call__", judgement))
                if not heard.reload:
                    break
                await self._change_over(heard.reload)
                heard = UntilReload(arrivals, first=heard.reload)
            self.delivery.note_stop()
            nursery.cancel_scope.cancel()

    async def ask(self, command: Command) -> Reply:
        """Replies once the command has been obeyed, and its effect saved."""
        if isinstance(command, Status):  # It changes nothing, so is neither recorded nor waits.
            alerts = self.delivery.open_alerts()
            return Reply(status(self.plan, self.present, alerts, command.as_json))
        if isinstance(command, Reload):
            return await self.reloader.ask(command.config)
        return await self._reply() if self.feed.ask(command) else _STOPPING

    async def reload_on_hangup(self, task_status: trio.TaskStatus[None]) -> None:
        """Nobody waits for the reply to a signal, so the sinks hear of a refusal."""
        if sys.platform == "win32":
            task_status.started()
            return
        with trio.open_signal_receiver(signal.SIGHUP) as signals:
            task_status.started()
            async for _ in signals:
                if not (reply := await self.ask(Reload())).ok and reply is not _STOPPING:
                    log.error("%s", reply.text)
                    self.delivery.report_config(" ".join(reply.text.split()))

    async def stop_on_signal(self, task_status: trio.TaskStatus[None]) -> None:
        """The first Ctrl-C stops cleanly; a second one is Python's own."""
        with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
            task_status.started()
            await anext(signals)
        self.feed.stop()

    async def _reply(self) -> Reply:
        """To the command that has just been given to the feed."""
        asker, replies = trio.open_memory_channel[Reply](1)
        self._askers.append(asker)
        return await replies.receive()

    async def _ask_to_reload(self, plan: Plan, command: Reload) -> Reply:
        return await self._reply() if await self.feed.reload(plan.sources, command) else _STOPPING

    async def _change_over(self, arrivals: Arrivals) -> None:
        """The old pipeline has judged all that came before the reload, and the rest is waiting."""
        plan = self.reloader.changes.new
        start = Start(arrivals.wall_s, self.delivery.saved(), is_restart=False)
        self._pipeline = await trio.to_thread.run_sync(Pipeline, plan, start, True, self._pipeline)
        if plan.publish != self.plan.publish:
            self._publishing.cancel()
        self.plan = plan
        self.delivery.reconfigure(plan.sinks, plan.repeat_s)
        self.present.reconfigure(plan)
        self.latest.reconfigure(plan)

    async def _publish(self) -> None:
        """It begins again whenever a reload changes its settings."""
        report = self.delivery.report_publishing
        while True:
            with trio.CancelScope() as self._publishing:
                if settings := self.plan.publish:
                    name, identity = self.plan.path.stem, self.delivery.identity
                    await Publisher(settings, name, identity, self.latest, report).run()
                report(False, "the config no longer has `publish`")
                await trio.sleep_forever()

    async def _commit(self, judgement: Judgement, nursery: trio.Nursery) -> None:
        arrivals = judgement.frame.arrivals
        await self.delivery.commit(judgement.outcome)
        if arrivals.receipt:
            self.delivery.flush()
            nursery.start_soon(self._give_receipt, arrivals.receipt, self.delivery.is_saving)
        if arrivals.command:
            reply = judgement.reply or self._answer(arrivals.command)
            if reply.ok:
                log.info("%s", reply.text)
            self._askers.popleft().send_nowait(reply)

    async def _give_receipt(self, receipt: int, is_saved: bool) -> None:
        await self.delivery.synced()
        self.feed.receipts.give(receipt, is_saved)

    def _answer(self, command: Command) -> Reply:
        """No actor answers these: one concerns only who is told, and the other every actor."""
        if isinstance(command, Reload):
            return Reply(f"Reloaded: {self.reloader.changes}.")
        assert isinstance(command, Acknowledge)
        try:
            return Reply(self.delivery.acknowledge(**command.model_dump(exclude={"command"})))
        except InputError as error:
            return Reply.refusing(error)

    async def _serve_other_terminals(self) -> None:
        while True:
            await trio.sleep(_POLL_S)
            for number, request in self._inbox.requests():
                try:
                    reply = await self.ask(parse_command(request))
                except InputError as error:
                    reply = Reply.refusing(error)
                self._inbox.answer(number, reply.text, reply.ok)


@asynccontextmanager
async def open_live_run(
    plan: Plan, state: Path, record: Path | None = None, output_format: str = "text"
) -> AsyncIterator[LiveRun]:
    """Takes the state first, so that a second process is refused before it touches a port."""
    async with open_delivery(plan.sinks, state, plan.repeat_s, output_format) as delivery:
        # Loads the compiled code now, and not while the first fix waits.
        await trio.to_thread.run_sync(probe, plan)
        start = Start(time.time(), delivery.saved())
        pipeline = Pipeline(plan, start, live=True)
        recorder = Recorder(record, list(plan.sources), start, delivery.saved) if record else None
        with (
            closing(recorder) if recorder else nullcontext(),
            closing(Inbox(state.resolve())) as inbox,
        ):
            feed = LiveFeed(plan.sources, start, delivery.identity, recorder)
            yield LiveRun(plan, feed, delivery, pipeline, inbox)
