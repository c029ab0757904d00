"""Telling MQTT messages' devices by their topics."""

import logging
import re

from streamuncertain_drivers.messages.decoder import MessageDecoder, Unusable
from streamuncertain_drivers.messages.source import MessageSource


class MqttDecoder(MessageDecoder):
    """A message's device is named by the levels of its topic that the wildcards match."""

    def __init__(self, layout: MessageSource, pattern: str, most_devices: int) -> None:
        # The topics of a shared subscription come without its `$share/GROUP/`.
        levels = re.escape(re.sub(r"^\$share/[^/]*/", "", pattern)).replace(r"\+", "([^/]*)")
        self._topics = re.compile(levels.replace(r"/\#", "(?:/(.*))?").replace(r"\#", "(.*)"))
        super().__init__(layout)
        self._pattern, self._most_devices = pattern, most_devices
        self._known: set[str] = set()

    def feed(self, data: bytes, arrival_s: float, topic: str = "") -> None:
        if match := self._topics.fullmatch(topic):
            levels = [level for level in match.groups() if level is not None]
            super().feed(data, arrival_s, "/".join(levels) or topic)
        else:  # A log may hold other sources' messages too.
            self.rejected["another topic"] += 1

    def device_of(self, cells: dict[str, str], sender: str) -> str:
        """A flood of new names is refused, and costs the known devices nothing."""
        device = super().device_of(cells, sender)
        if device not in self._known and len(self._known) >= self._most_devices:
            if not self.rejected[reason := "too many devices"]:
                logging.getLogger("streamuncertain").error(
                    "More than %d devices publish to %s. New ones, from %r on, are NOT watched."
                    "\n  Narrow `topic`, or raise `most_devices`.",
                    *(self._most_devices, self._pattern, device),
                )
            raise Unusable(reason)
        self._known.add(device)
        return device
