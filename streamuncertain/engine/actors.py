"""The pipeline: arrivals → sources → each stage → judge.

Each actor owns its state, has no clock and does no I/O. A replay calls them one after another.
Live, each computes in a thread, between bounded channels, so that none holds up the reading of
bytes. Closing the first channel ends them all in turn, with nothing lost.
"""

from collections.abc import Callable
from typing import TypeVar

import trio

from streamuncertain.alerts.saved import SavedState
from streamuncertain.config.plan import Plan
from streamuncertain.engine.anchoring import RunningAnchor
from streamuncertain.engine.judge import Judge
from streamuncertain.engine.messages import Arrivals, Judgement, Start
from streamuncertain.engine.sources import Sources
from streamuncertain.engine.stages import RunningStage
from streamuncertain.stages.anchor import Anchor

Heard = TypeVar("Heard")
Said = TypeVar("Said")


class Pipeline:
    """One run of a plan. Only a `live` one survives its parts' faults, and gives state to save."""

    def __init__(self, plan: Plan, start: Start, live: bool = False) -> None:
        saved = SavedState(start.saved)
        self._sources = Sources(plan, start, saved, live)
        self._stages = [
            (RunningAnchor if isinstance(stage, Anchor) else RunningStage)(plan, name, saved, live)
            for name, stage in plan.stages.items()
        ]
        devices = {name: source.devices for name, source in self._sources.running.items()}
        self._judge = Judge(plan, devices, start, saved, live)

    def __call__(self, arrivals: Arrivals) -> Judgement:
        frame = self._sources(arrivals)
        for stage in self._stages:
            frame = stage(frame)
        return self._judge(frame)

    def start(
        self, nursery: trio.Nursery, arrivals: trio.MemoryReceiveChannel[Arrivals]
    ) -> trio.MemoryReceiveChannel[Judgement]:
        frames = _start_actor(nursery, self._sources, arrivals)
        for stage in self._stages:
            frames = _start_actor(nursery, stage, frames)
        return _start_actor(nursery, self._judge, frames)


def _start_actor(
    nursery: trio.Nursery, step: Callable[[Heard], Said], inbox: trio.MemoryReceiveChannel[Heard]
) -> trio.MemoryReceiveChannel[Said]:
    outbox, results = trio.open_memory_channel[Said](1)

    async def act() -> None:
        with outbox:
            async for message in inbox:
                await outbox.send(await trio.to_thread.run_sync(step, message))

    nursery.start_soon(act)
    return results
