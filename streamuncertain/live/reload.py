"""Checks a changed config beside the running one, and finds the place at which to change over."""

import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace

import trio

from streamuncertain.config.changes import Changes
from streamuncertain.config.load import Config, load_config
from streamuncertain.config.plan import Plan
from streamuncertain.delivery.delivery import prepare_sinks
from streamuncertain.diagnostics import overheard
from streamuncertain.engine.commands import Reload, Reply
from streamuncertain.engine.messages import Arrivals
from streamuncertain.engine.probe import probe
from streamuncertain.errors import InputError

_Request = tuple[Config | None, trio.MemorySendChannel[Reply]]

log = logging.getLogger("streamuncertain")


class Reloader:
    """Does one reload at a time, and to its end even if whoever asked has stopped waiting."""

    def __init__(self, plan: Plan) -> None:
        self.load: Callable[[Config], Plan] = load_config
        self.changes = Changes(plan, plan)
        """Those of the latest config that was accepted."""
        self._ask, self._requests = trio.open_memory_channel[_Request](0)

    async def ask(self, config: Config | None) -> Reply:
        asker, replies = trio.open_memory_channel[Reply](1)
        await self._ask.send((config, asker))
        return await replies.receive()

    async def serve(self, change_over: Callable[[Plan, Reload], Awaitable[Reply]]) -> None:
        async for config, asker in self._requests:
            try:
                self.changes, command, warnings = await trio.to_thread.run_sync(
                    self._checked, config, abandon_on_cancel=True
                )
            except InputError as error:
                reply = Reply.refusing(error)
            except Exception as error:  # Whatever is wrong with it, the watch must go on.
                log.exception("The config could not be loaded.")
                reply = Reply(f"the config could not be loaded ({type(error).__name__}).", ok=False)
            else:
                reply = await change_over(self.changes.new, command)
                reply = replace(reply, text="\n".join([reply.text, *warnings]))
            asker.send_nowait(reply)

    def _checked(self, config: Config | None) -> tuple[Changes, Reload, list[str]]:
        running = self.changes.new
        # Whoever asked may be at another terminal, and not see the run's own warnings.
        with overheard(muted=False) as warnings:
            changes = Changes(running, self.load(running.path if config is None else config))
        prepare_sinks(changes.new.sinks)
        probe(changes.new)
        return changes, Reload(recheck=tuple(changes.to_recheck())), warnings


class UntilReload:
    """The arrivals that one pipeline hears. The next `reload` is the `first` of its successor's."""

    def __init__(
        self, channel: trio.MemoryReceiveChannel[Arrivals], first: Arrivals | None = None
    ) -> None:
        self._channel, self._first = channel, first
        self.reload: Arrivals | None = None

    def __aiter__(self) -> "UntilReload":
        return self

    async def __anext__(self) -> Arrivals:
        if first := self._first:
            self._first = None
            return first
        if isinstance((arrivals := await anext(self._channel)).command, Reload):
            self.reload = arrivals
            raise StopAsyncIteration
        return arrivals
