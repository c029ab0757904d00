"""The `mqtt` driver: JSON readings and OwnTracks positions, from one device or thousands."""

import re

from pydantic import Field, field_validator

from streamuncertain.errors import InputError
from streamuncertain.pipeline.driver import Inlet
from streamuncertain.transports.mqtt import Broker
from streamuncertain_drivers.messages.decoder import LONGEST_MESSAGE
from streamuncertain_drivers.messages.source import MessageSource
from streamuncertain_drivers.mqtt.decoder import MqttDecoder

_TOPIC = re.compile(r"(?:(?:\+|[^/+#\0]*)/)*(?:[+#]|[^/+#\0]*)")  # tele/+/SENSOR


class Mqtt(MessageSource, Broker):
    """Messages from an MQTT broker: positions as OwnTracks sends them, or JSON readings."""

    topic: str = Field(
        min_length=1,
        max_length=1000,
        description="What to subscribe to, such as `owntracks/+/+`. What `+` and `#` match names "
        "the device, and each device has its own state and alerts.",
    )

    @field_validator("topic")
    @classmethod
    def _check_topic(cls, topic: str) -> str:
        if not _TOPIC.fullmatch(topic):
            remedy = "`+` stands for one whole level, and `#` for the rest: sensors/+/state"
            raise InputError("is not a topic pattern.", remedy)
        return topic

    @property
    def many_devices(self) -> bool:
        return bool(self.device_key or {"+", "#"} & set(self.topic))

    def prepare(self) -> None:
        self._client()

    async def listen(self, inlet: Inlet) -> None:
        # Enough of a message that is too long to refuse it, and not to swell a recording.
        await self.relay(self.topic, inlet, most_bytes=LONGEST_MESSAGE + 1)

    def decoder(self) -> MqttDecoder:
        return MqttDecoder(self, self.topic)
