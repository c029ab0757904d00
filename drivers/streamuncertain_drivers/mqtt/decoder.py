"""Telling MQTT messages' devices by their topics."""

import re

from streamuncertain_drivers.messages.decoder import MessageDecoder
from streamuncertain_drivers.messages.source import MessageSource


class MqttDecoder(MessageDecoder):
    """A message's device is named by the levels of its topic that the wildcards match."""

    def __init__(self, layout: MessageSource, pattern: str) -> None:
        # The topics of a shared subscription come without its `$share/GROUP/`.
        levels = re.escape(re.sub(r"^\$share/[^/]*/", "", pattern)).replace(r"\+", "([^/]*)")
        self._topics = re.compile(levels.replace(r"/\#", "(?:/(.*))?").replace(r"\#", "(.*)"))
        super().__init__(layout)

    def feed(self, data: bytes, arrival_s: float, topic: str = "") -> None:
        if match := self._topics.fullmatch(topic):
            levels = [level for level in match.groups() if level is not None]
            super().feed(data, arrival_s, "/".join(levels) or topic)
        else:  # A log may hold other sources' messages too.
            self.rejected["another topic"] += 1
