"""The pipeline: arrivals → sources → each stage → judge.

Each actor owns its state, has no clock and does no I/O. A replay calls them one after another.
Live, each computes in a thread, between bounded channels, so that none holds up the reading of
bytes. Closing the first channel ends them all in turn, with nothing lost.
"""

from collections.abc import AsyncIterable, Callable
from typing import TypeVar

import trio

from streamuncertain.alerts.saved import SavedState
from streamuncertain.config.changes import Changes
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
    """One run of a plan. Only a `live` one survives its parts' faults, and gives state to save.

    At a reload it begins from saved state, as at a restart. Each part that has not changed then
    inherits the rest from its namesake in the `old` pipeline, which must have ended.
    """

    def __init__(
        self, plan: Plan, start: Start, live: bool = False, old: "Pipeline | None" = None
    ) -> None:
        self._plan, saved = plan, SavedState(start.saved)
        self._sources = Sources(plan, start, saved, live)
        self._stages = [
            (RunningAnchor if isinstance(stage, Anchor) else RunningStage)(plan, name, saved, live)
            for name, stage in plan.stages.items()
        ]
        if old:
            changes = Changes(old._plan, plan)
            self._sources.inherit(old._sources, changes, start)
            stages = dict(zip(old._plan.stages, old._stages, strict=True))
            for name, stage in zip(plan.stages, self._stages, strict=True):
                stage.inherit(stages[name] if changes.keeps_stream(name) else None)
        devices = {name: source.devices for name, source in self._sources.running.items()}
        self._judge = Judge(plan, devices, start, saved, live)
        if old:
            self._judge.inherit(old._judge)

    def __call__(self, arrivals: Arrivals) -> Judgement:
        frame = self._sources(arrivals)
        for stage in self._stages:
            frame = stage(frame)
        return self._judge(frame)

    def longest_span_s(self, arrivals: Arrivals) -> float:
        """Arrivals that cover more time than this, as a log's may, should be given in parts."""
        return min(source.longest_span_s(arrivals) for source in self._sources.running.values())

    def start(
        self, nursery: trio.Nursery, arrivals: AsyncIterable[Arrivals]
    ) -> trio.MemoryReceiveChannel[Judgement]:
        frames = _start_actor(nursery, self._sources, arrivals)
        for stage in self._stages:
            frames = _start_actor(nursery, stage, frames)
        return _start_actor(nursery, self._judge, frames)


def _start_actor(
    nursery: trio.Nursery, step: Callable[[Heard], Said], inbox: AsyncIterable[Heard]
) -> trio.MemoryReceiveChannel[Said]:
    outbox, results = trio.open_memory_channel[Said](1)

    async def act() -> None:
        with outbox:
            async for message in inbox:
                await outbox.send(await trio.to_thread.run_sync(step, message))

    nursery.start_soon(act)
    return results
