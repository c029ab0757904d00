"""Publishes events to an MQTT broker."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import quote

from pydantic import Field, field_validator

from streamuncertain.alerts.event import Event
from streamuncertain.alerts.sinks.sink import Send, Sink, json_bytes
from streamuncertain.errors import InputError
from streamuncertain.transports.mqtt import Broker

_PLACEHOLDER = re.compile(r"\{(alert|device|severity)\}")
_LONGEST_LEVEL = 1000


class Mqtt(Broker, Sink):
    """Publishes each event as JSON, with QoS 1."""

    topic: str = Field(
        "streamuncertain/events",
        min_length=1,
        description="May hold `{alert}`, `{device}` and `{severity}`, each percent-encoded.",
    )
    retain: bool = Field(False, description="Have the broker keep each topic's latest event.")

    @field_validator("topic")
    @classmethod
    def _check_topic(cls, topic: str) -> str:
        if stray := re.search(r"[+#{}\x00-\x1f]", _PLACEHOLDER.sub("", topic)):
            remedy = "The only placeholders are {alert}, {device} and {severity}."
            raise InputError(f"cannot hold {stray[0]!r}.", remedy)
        return topic

    def prepare(self) -> None:
        self._client()

    @asynccontextmanager
    async def sending(self) -> AsyncIterator[Send]:
        async with self.connect() as session:
            yield lambda event: session.publish(self._topic(event), json_bytes(event), self.retain)

    def _topic(self, event: Event) -> str:
        def level(name: re.Match[str]) -> str:
            return quote(getattr(event, name[1]), safe="", errors="replace")[:_LONGEST_LEVEL] or "-"

        return _PLACEHOLDER.sub(level, self.topic)
