"""How well a source is doing: what it sent, what was not used, and where it fell silent."""

import heapq
import math
from collections import Counter
from typing import Any

import numpy as np

from streamuncertain.engine.messages import SourceNews
from streamuncertain.pipeline.batch import Records
from streamuncertain.pipeline.values import Kinds, Label
from streamuncertain.report.pauses import Pauses

_GAPS_LISTED = 5


class Quality:
    """One source's counts. A gap is a silence in which a device went stale, or an unusual pause."""

    def __init__(self, kinds: Kinds) -> None:
        # A state, such as a door's, is sent when it changes, and stands through any pause.
        has_state = any(isinstance(kind, Label) for kind in kinds.values())
        self._pauses = Pauses() if "position" in kinds or not has_state else None
        self.after_pauses = np.zeros(0, np.uint64)
        """The identities of the latest frame's records that ended a pause."""
        self.records = self.gaps = self.devices = 0
        self.rejected = Counter[str]()
        self.heard_s = self.fresh_until_s = -math.inf
        self._longest: list[tuple[float, float, str]] = []

    def hear(self, news: SourceNews, rejected: Counter[str]) -> None:
        self.records, self.rejected = self.records + news.count, rejected
        ended = {(s.device, s.time_s): s.lasted_s for s in news.silences if s.has_ended}
        self.gaps += sum(not silence.has_ended for silence in news.silences)
        self.after_pauses = self.after_pauses[:0]
        if heard := news.heard:
            self.devices = max(self.devices, len(heard.devices) - 1, 1)
            self.heard_s = float(heard.clock_s[-1])
            self.fresh_until_s = max(self.fresh_until_s, float(heard.fresh_until_s.max()))
            paused = self._pauses_in(heard)
            self.gaps += len(paused.keys() - ended.keys())
            ended = paused | ended
        gaps = ((lasted_s, end_s, device) for (device, end_s), lasted_s in ended.items())
        self._longest = heapq.nlargest(_GAPS_LISTED, [*self._longest, *gaps])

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

    def _pauses_in(self, heard: Records) -> dict[tuple[str, float], float]:
        """How long each lasted, by its device and the time at which it ended."""
        if not self._pauses:
            return {}
        rows, lasted_s = self._pauses.ended_by(heard)
        self.after_pauses = heard.identity[rows]
        return {
            (heard.devices[heard.device[row]], float(heard.time_s[row])): span_s
            for row, span_s in zip(rows.tolist(), lasted_s.tolist(), strict=True)
        }
