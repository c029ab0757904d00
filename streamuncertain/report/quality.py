"""How well a source is doing: what it sent, what was not used, and where it fell silent."""

import heapq
import math
from collections import Counter
from typing import Any

from streamuncertain.engine.messages import SourceNews

_GAPS_LISTED = 5


class Quality:
    """One source's counts. A gap is a silence long enough for a device to have gone stale."""

    def __init__(self) -> None:
        self.records = self.gaps = self.devices = 0
        self.rejected = Counter[str]()
        self.heard_s = self.fresh_until_s = -math.inf
        self._longest: list[tuple[float, float, str]] = []

    def hear(self, news: SourceNews, rejected: Counter[str]) -> None:
        self.records, self.rejected = self.records + news.count, rejected
        if heard := news.heard:
            self.devices = max(self.devices, len(heard.devices) - 1, 1)
            self.heard_s = float(heard.clock_s[-1])
            self.fresh_until_s = max(self.fresh_until_s, float(heard.fresh_until_s.max()))
        ended = [(s.lasted_s, s.time_s, s.device) for s in news.silences if s.has_ended]
        self.gaps += len(news.silences) - len(ended)
        self._longest = heapq.nlargest(_GAPS_LISTED, [*self._longest, *ended])

    def as_json(self, now_s: float) -> dict[str, Any]:
        return {
            "records": self.records,
            "devices": self.devices,
            "silence": now_s - self.heard_s if self.devices else None,
            "rejected": (+self.rejected).most_common(),
            "gaps": self.gaps,
            "longestGaps": [
                {"from": end_s - span_s, "to": end_s, "device": device}
                for span_s, end_s, device in self._longest
            ],
        }
