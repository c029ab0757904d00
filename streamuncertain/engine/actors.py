"""The pipeline: arrivals → sources → each stage → judge → whoever is listening.

Each step is an actor that owns its state and talks through bounded channels. Closing the first
channel ends them all in turn, with nothing lost. Live and replay differ only in what feeds it.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import trio

from streamuncertain.alerts.event import Memory
from streamuncertain.config.plan import Plan
from streamuncertain.engine.judge import Judge
from streamuncertain.engine.messages import Arrivals, Judgement
from streamuncertain.engine.sources import Sources
from streamuncertain.engine.stages import RunningStage

Feed = Callable[[trio.MemorySendChannel[Arrivals]], Awaitable[None]]
Listener = Callable[[Judgement], Awaitable[None]]


class Pipeline:
    """`start_s` is when the wait for each source's first record begins."""

    def __init__(
        self, plan: Plan, start_s: float, memories: Sequence[Memory] = (), live: bool = False
    ) -> None:
        sources = Sources(plan, memories, live)
        self.steps: list[Callable[[Any], Any]] = [
            sources,
            *(RunningStage(plan, name, live) for name in plan.stages),
            Judge(plan, sources.rosters(start_s), start_s, memories, live),
        ]

    async def run(self, feed: Feed, listener: Listener) -> None:
        async with trio.open_nursery() as actors:
            outbox, inbox = trio.open_memory_channel[Any](1)
            actors.start_soon(_feed, feed, outbox)
            for step in self.steps:
                outbox, next_inbox = trio.open_memory_channel[Any](1)
                actors.start_soon(_act, step, inbox, outbox)
                inbox = next_inbox
            async for judgement in inbox:
                await listener(judgement)


async def _feed(feed: Feed, outbox: trio.MemorySendChannel[Arrivals]) -> None:
    with outbox:
        await feed(outbox)


async def _act(
    step: Callable[[Any], Any],
    inbox: trio.MemoryReceiveChannel[Any],
    outbox: trio.MemorySendChannel[Any],
) -> None:
    with outbox:
        async for message in inbox:
            await outbox.send(step(message))
