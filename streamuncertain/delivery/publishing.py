"""Keeps an MQTT broker up to date with estimates, probabilities and the states of alerts.

It has a connection of its own and no queue. It sends what is newest when it can, so a slow or
absent broker loses old values and delays nothing else.
"""

import json
import logging
import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Protocol
from urllib.parse import quote

import trio
from pydantic import Field, field_validator

from streamuncertain.delivery.courier import STUCK_AFTER_S
from streamuncertain.delivery.home_assistant import Discovery
from streamuncertain.delivery.published import Item, Snapshot
from streamuncertain.errors import InputError
from streamuncertain.settings import Duration
from streamuncertain.times import spoken_duration
from streamuncertain.transports.mqtt import Broker, Message, Session

FIRST_RETRY_S, LAST_RETRY_S = 1.0, 30.0
MOST_DEVICES = 100

_TOPIC = re.compile(r"[^/+#$\x00-\x1f]+(/[^/+#\x00-\x1f]+)*")  # streamuncertain/cellar

log = logging.getLogger("streamuncertain")


class Publishing(Broker):
    """Where to publish the present state of a live run."""

    topic: str | None = Field(
        None,
        max_length=200,
        description="What every topic begins with. No two runs may share it. By default "
        "`streamuncertain/` and the name of the config's file.",
    )
    every: Duration = Field(
        5.0, ge=0.1, description="The least time between updates. An event causes one at once."
    )
    home_assistant: bool = Field(True, description="Whether to announce it all to Home Assistant.")
    discovery_prefix: str = Field("homeassistant", description="As set in Home Assistant.")
    most_devices: int = Field(
        MOST_DEVICES,
        ge=1,
        description="Of each source, here and in `/metrics`. Listed ones go first.",
    )

    @field_validator("topic", "discovery_prefix")
    @classmethod
    def _check_topic(cls, topic: str | None) -> str | None:
        if topic is not None and not _TOPIC.fullmatch(topic := topic.rstrip("/")):
            raise InputError("is not a topic to publish to.", "For example: home/cellar")
        return topic

    def prepare(self) -> None:
        self._client()


class Board(Protocol):
    """Has the present state."""

    @property
    def is_alive(self) -> bool: ...

    async def snapshot(self) -> Snapshot: ...

    async def changed(self, rest_s: float) -> None:
        """Wait for an event, or for other news once `rest_s` has passed."""


class Publisher:
    """Publishes each item, retained, whenever it differs from what the broker was last sent.

    `report` is told, with words for it, whether publishing has been failing for long.
    """

    def __init__(
        self,
        settings: Publishing,
        name: str,
        identity: str,
        board: Board,
        report: Callable[[bool, str], None],
    ) -> None:
        self._report, self._failing_since_s = report, math.inf
        self._settings, self._identity, self._board = settings, identity, board
        self._topic = settings.topic or f"streamuncertain/{_level(name)}"
        self._status = f"{self._topic}/status"
        self._discovery = Discovery(settings.discovery_prefix, self._topic, self._status)
        self._sent: dict[str, str] = {}
        self._configs: dict[Item, dict[str, str]] = {}

    async def run(self) -> None:
        retry_s, told = FIRST_RETRY_S, ""
        while True:
            try:
                await self._keep_up()
            except* Exception as errors:
                error = errors.exceptions[0]
                trouble = str(error) if isinstance(error, InputError) else repr(error)
            if any(self._sent.values()):
                retry_s, told = FIRST_RETRY_S, ""
            if trouble != told:
                log.warning("publish: %s\n  Trying again until it works.", told := trouble)
            self._failing_since_s = min(self._failing_since_s, trio.current_time())
            if trio.current_time() - self._failing_since_s >= STUCK_AFTER_S:
                span = spoken_duration(STUCK_AFTER_S)
                self._report(True, f"no value or alert state has reached the broker for {span}")
            self._sent = dict.fromkeys(self._sent, "")  # The broker may have lost them.
            await trio.sleep(retry_s)
            retry_s = min(2 * retry_s, LAST_RETRY_S)

    async def _keep_up(self) -> None:
        """Under one client id, an earlier connection's will cannot come after this one's birth."""
        will = Message(self._status, b"offline", retained=True)
        async with (
            self._settings.connect(f"{self._identity} {self._topic}", will) as session,
            trio.open_nursery() as nursery,
        ):
            session.leaves_will = True
            await self._update(session)
            self._failing_since_s = math.inf
            self._report(False, "publishing again")
            nursery.start_soon(self._remove_outdated, session)
            while True:
                await self._board.changed(self._settings.every)
                await self._update(session)

    async def _update(self, session: Session) -> None:
        wanted = dict(self._messages(await self._board.snapshot()))
        for topic in [each for each in reversed(self._sent) if each not in wanted]:
            await session.publish(topic, "", retain=True)
            del self._sent[topic]
        for topic, payload in wanted.items():
            if self._sent.get(topic) != payload:
                await session.publish(topic, payload, retain=True)
                self._sent[topic] = payload

    def _messages(self, snapshot: Snapshot) -> Iterator[tuple[str, str]]:
        """The status comes last, so that an earlier run's values are never shown as live."""
        self._configs = {
            item: self._configs.get(item) or self._described(item) for item in snapshot
        }
        for item, state in snapshot.items():
            yield self._topic_of(item), json.dumps(state)
            yield from self._configs[item].items()
        yield self._status, "online" if self._board.is_alive else "offline"

    def _described(self, item: Item) -> dict[str, str]:
        if not self._settings.home_assistant:
            return {}
        configs = self._discovery.configs(item, self._topic_of(item))
        return {topic: json.dumps(config) for topic, config in configs}

    def _topic_of(self, item: Item) -> str:
        levels = ["values", item.stream] if item.stream else ["alerts"]
        return "/".join(
            [self._topic, *map(_level, filter(None, [*levels, item.name, item.device]))]
        )

    async def _remove_outdated(self, session: Session) -> None:
        """An entity of an earlier config would otherwise show its last state for ever."""

        async def subscribe() -> None:
            with suppress(InputError):  # A broker may let us publish and nothing more.
                await session.subscribe(self._discovery.pattern)

        async with trio.open_nursery() as nursery:
            nursery.start_soon(subscribe)
            while True:
                messages = await session.receive()
                session.acknowledge(each.packet_id for each in messages)
                for topic in (each.topic for each in messages if each.retained):
                    self._sent.setdefault(topic, "")  # The next update removes it, unless wanted.


def _level(name: str) -> str:
    return quote(name, safe="", errors="replace")
