"""The `mqtt` driver: JSON readings and OwnTracks positions, from one device or thousands."""

import re
from typing import ClassVar

from pydantic import Field, field_validator, model_validator

from streamuncertain.errors import InputError
from streamuncertain.pipeline.driver import Inlet
from streamuncertain.settings import SettingError
from streamuncertain.transports.mqtt import Broker
from streamuncertain_drivers.messages.decoder import LONGEST_MESSAGE
from streamuncertain_drivers.messages.source import MessageSource
from streamuncertain_drivers.mqtt.decoder import MqttDecoder, topics_matching

_TOPIC = re.compile(r"(?:(?:\+|[^/+#\0]*)/)*(?:[+#]|[^/+#\0]*)")  # tele/+/SENSOR


class Mqtt(MessageSource, Broker):
    """Messages from an MQTT broker: positions as OwnTracks sends them, or JSON readings."""

    settings_of_meaning: ClassVar[frozenset[str]] = MessageSource.settings_of_meaning.union(
        ["device_key", "speed_unit"]
    )

    topic: str = Field(
        min_length=1,
        max_length=1000,
        description="What to subscribe to, such as `owntracks/+/+`. What `+` and `#` match names "
        "the device, and each device has its own state and alerts.",
    )

    only: str | None = Field(
        None,
        min_length=1,
        max_length=1000,
        description="Subscribe to this part of `topic` alone, such as `fleet/north/+`, so that "
        "several processes can share a fleet. Devices keep the names that `topic` gives them.",
    )

    @field_validator("topic", "only")
    @classmethod
    def _check_topic(cls, topic: str | None) -> str | None:
        if topic and not _TOPIC.fullmatch(topic):
            remedy = "`+` stands for one whole level, and `#` for the rest: sensors/+/state"
            raise InputError("is not a topic pattern.", remedy)
        return topic

    @model_validator(mode="after")
    def _check_part(self) -> "Mqtt":
        if self.only and not topics_matching(self.topic).fullmatch(self.only):
            remedy = "Write `topic` again, with a name in place of a + or #."
            raise SettingError(f"is no part of {self.topic}.", remedy, "only")
        return self

    @property
    def many_devices(self) -> bool:
        return bool(self.device_key or {"+", "#"} & set(self.topic))

    @property
    def guesses_times(self) -> bool:
        return self.time_key is None

    def prepare(self) -> None:
        self._client()

    async def listen(self, inlet: Inlet) -> None:
        # Enough of a message that is too long to refuse it, and not to swell a recording.
        await self.relay(self.only or self.topic, inlet, most_bytes=LONGEST_MESSAGE + 1)

    def decoder(self) -> MqttDecoder:
        return MqttDecoder(self, self.topic)
