"""A live run: devices feed the pipeline, and its outcomes are saved and delivered."""

import logging
import signal
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing, nullcontext
from pathlib import Path

import trio

from streamuncertain.config.plan import Plan
from streamuncertain.delivery.delivery import Delivery, open_delivery
from streamuncertain.engine.actors import Pipeline
from streamuncertain.engine.intake import Packet
from streamuncertain.engine.messages import Judgement, Observer, Reply, Request
from streamuncertain.engine.probe import probe
from streamuncertain.engine.supervision import Supervised
from streamuncertain.live.feed import LiveFeed
from streamuncertain.live.recording import Recorder

_POLL_S = 0.5

log = logging.getLogger("streamuncertain")


class LiveRun:
    def __init__(self, plan: Plan, feed: LiveFeed, delivery: Delivery, pipeline: Pipeline) -> None:
        self.plan, self.feed, self.delivery, self._pipeline = plan, feed, delivery, pipeline
        self._awaited: dict[int, trio.MemorySendChannel[Reply]] = {}

    async def watch(self, observers: Sequence[Observer] = ()) -> None:
        """Returns after `feed.stop()`, once all that was heard has been judged."""
        guarded = [Supervised("a display", lambda o=o: o, live=True) for o in observers]  # type: ignore[misc]

        async def listener(judgement: Judgement) -> None:
            await self.delivery.commit(judgement.outcome)
            if reply := judgement.frame.reply:
                self._awaited.pop(id(reply.request)).send_nowait(reply)
            for observer in guarded:
                observer(judgement)

        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._serve_other_terminals)
            await self._pipeline.run(self.feed, listener)
            nursery.cancel_scope.cancel()

    async def ask(self, request: Request) -> Reply:
        """For a mark: `{"command": "mark", "zone": …, "source": …}`. Replies once it is saved."""
        self._awaited[id(request)], replies = trio.open_memory_channel[Reply](1)
        if not await self.feed.ask(request):
            return Reply(request, "the pipeline is stopping.", ok=False)
        reply = await replies.receive()
        if reply.ok:
            log.info("%s", reply.text)
        return reply

    async def stop_on_signal(self, task_status: trio.TaskStatus[None]) -> None:
        """The first Ctrl-C stops cleanly; a second one is Python's own."""
        with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
            task_status.started()
            await anext(signals)
        self.feed.stop()

    async def _serve_other_terminals(self) -> None:
        while True:
            await trio.sleep(_POLL_S)
            for request in self.delivery.requests():
                reply = await self.ask(request)
                self.delivery.answer(request, reply.text, reply.ok)


@asynccontextmanager
async def open_live_run(
    plan: Plan, state: Path, record: Path | None = None, output_format: str = "text"
) -> AsyncIterator[LiveRun]:
    """Takes the state first, so that a second process is refused before it touches a port."""
    repeat_s = {name: r.settings.repeat for name, r in plan.rules.items() if r.settings.repeat}
    async with open_delivery(plan.sinks, state, repeat_s, output_format) as delivery:
        probe(plan)  # Loads the compiled code now, and not while the first fix waits.
        start = Packet(time.time(), "start", payload=[vars(each) for each in delivery.memories])
        pipeline = Pipeline(plan, start.time_s, delivery.memories, live=True)
        recording = (
            closing(Recorder(record, list(plan.sources), start)) if record else nullcontext()
        )
        with recording as recorder:
            yield LiveRun(plan, LiveFeed(plan.sources, recorder), delivery, pipeline)
