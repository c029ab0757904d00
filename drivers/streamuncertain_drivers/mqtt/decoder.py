"""Telling MQTT messages' devices by their topics."""

import re

from streamuncertain_drivers.messages.decoder import MessageDecoder
from streamuncertain_drivers.messages.source import MessageSource


class MqttDecoder(MessageDecoder):
    """A message's device is named by the levels of its topic that the wildcards match."""

    def __init__(self, layout: MessageSource, pattern: str) -> None:
        self._topics = topics_matching(pattern)
        super().__init__(layout)

    def feed(self, data: bytes, arrival_s: float, topic: str = "") -> None:
        if match := self._topics.fullmatch(topic):
            levels = [level for level in match.groups() if level is not None]
            super().feed(data, arrival_s, "/".join(levels) or topic)
        else:  # A log may hold other sources' messages too.
            self.rejected["another topic"] += 1


def topics_matching(pattern: str) -> re.Pattern[str]:
    """With a group for each wildcard. A shared subscription's come without its `$share/GROUP/`."""
    levels = re.escape(re.sub(r"^\$share/[^/]*/", "", pattern)).replace(r"\+", "([^/]*)")
    return re.compile(levels.replace(r"/\#", "(?:/(.*))?").replace(r"\#", "(.*)"))
