"""`status`: what is armed, pending, firing and silent, and each rule's present value."""

import json
import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from streamuncertain.alerts.lifecycle import Doubt, Phase
from streamuncertain.alerts.rule_watch import Assessment, RuleWatch
from streamuncertain.alerts.sinks.console import printable
from streamuncertain.alerts.source_watch import SourceWatch
from streamuncertain.engine.messages import AnchorNews, Frame
from streamuncertain.models.anchor.watch import Phase as AnchorPhase

Entry = dict[str, Any]
_MOST_NAMED = 5


class StatusBoard:
    """Keeps the latest of what the judge has seen, to describe it when asked."""

    def __init__(
        self, sources: Mapping[str, SourceWatch], watches: Mapping[str, RuleWatch]
    ) -> None:
        self._sources, self._watches = sources, watches
        self._heard = set[str]()
        self._latest: dict[str, Assessment] = {}

    def note(self, frame: Frame, assessments: Mapping[str, Assessment]) -> None:
        self._heard.update(name for name, news in frame.news.items() if news.heard)
        self._latest.update(assessments)

    def describe(self, frame: Frame, disarmed: Collection[str], as_json: bool) -> str:
        entries = [
            *map(self._source, self._sources),
            *(_anchor(name, news) for name, news in frame.anchors.items()),
            *(self._alert(name, frame, name in disarmed) for name in self._watches),
        ]
        if as_json:
            return "\n".join(map(json.dumps, entries))
        width = max(len(entry["name"]) for entry in entries)
        lines = (
            f"{e['kind']:6}  {e['name']:{width}}  {e['state']:9}  {e['detail']}" for e in entries
        )
        return "\n".join(printable(line.rstrip()) for line in lines)

    def _source(self, name: str) -> Entry:
        silent = sorted(self._sources[name].silent)
        state = "silent" if silent else "heard" if name in self._heard else "waiting"
        detail = _listed([device for device in silent if device != name])
        return {"kind": "source", "name": name, "state": state, "detail": detail}

    def _alert(self, name: str, frame: Frame, is_disarmed: bool) -> Entry:
        entry = {"kind": "alert", "name": name, "armed": not is_disarmed, "probability": None}
        if is_disarmed:
            return entry | {"state": "disarmed", "detail": ""}
        watch, seen = self._watches[name], self._latest.get(name)
        state, detail = "unknown", "no present value"
        if seen and frame.arrivals.watermark_s <= seen.records.fresh_until_s[-1]:
            last = {
                stream: batch[np.array([len(batch) - 1])] for stream, batch in seen.inputs.items()
            }
            if not math.isnan(chance := float(seen.probability[-1])):
                wording, entry["probability"] = watch.rule.wording, round(chance, 4)
                state, detail = "quiet", wording.verdict(wording.measured(last)[0], chance)
            if len(seen.records.devices) > 1:
                detail += f" [{seen.records.devices[seen.records.device[-1]]}]"
        for stage in frame.anchors.keys() & set(watch.rule.stages):
            if frame.anchors[stage].phase != AnchorPhase.WATCHING:
                state, detail = "waiting", f"{stage} has no anchor yet"
        troubles = Counter(_troubles(watch))
        state = next((each for each in ("firing", "pending", "unknown") if troubles[each]), state)
        if troubles.total() > 1:
            detail = f"{', '.join(f'{n} {each}' for each, n in troubles.items())}; {detail}"
        return entry | {"state": state, "detail": detail}


def _troubles(watch: RuleWatch) -> Iterator[str]:
    for state in watch.watch.states.values():
        if state.phase != Phase.QUIET:
            yield "pending" if state.phase == Phase.PENDING else "firing"
        elif state.doubt == Doubt.UNKNOWN:
            yield "unknown"


def _anchor(name: str, news: AnchorNews) -> Entry:
    detail = {
        AnchorPhase.WATCHING: f"at {news.outlook.place_text}, on {news.cable_m:.0f} m of cable",
        AnchorPhase.FINDING: "the watch is not set until the boat has lain to her anchor",
        AnchorPhase.WEIGHED: "the watch is off",
    }[news.phase]
    return {"kind": "anchor", "name": name, "state": news.phase.value, "detail": detail}


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)
