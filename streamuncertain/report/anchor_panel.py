"""What the phone page shows of an anchor watch. `view/anchor.js` draws it."""

import math
from typing import Any

from pyproj import Geod

from streamuncertain.config.plan import Plan
from streamuncertain.engine.marks import LatestFix
from streamuncertain.engine.messages import AnchorNews, Judgement
from streamuncertain.models.anchor.watch import Phase
from streamuncertain.models.position import Position
from streamuncertain.stages.anchor import Anchor

_WGS84 = Geod(ellps="WGS84")


class AnchorPanel:
    """Follows each of the config's anchor stages."""

    def __init__(self, plan: Plan) -> None:
        self._watches = [
            _ShownWatch(plan, name, stage)
            for name, stage in plan.stages.items()
            if isinstance(stage, Anchor)
        ]

    def __call__(self, judgement: Judgement) -> None:
        for watch in self._watches:
            watch.follow(judgement)

    def as_json(self) -> dict[str, Any] | None:
        return {"watches": [each.as_json() for each in self._watches]} if self._watches else None


class _ShownWatch:
    """One anchor stage, and the boat that lies to it."""

    def __init__(self, plan: Plan, name: str, stage: Anchor) -> None:
        self._name, self._stage = name, stage
        self._rules = [rule.name for rule in plan.rules.values() if self._name in rule.stages]
        self._latest = LatestFix(stage.input)
        self._news: AnchorNews | None = None
        self._speed_mps = math.nan

    def follow(self, judgement: Judgement) -> None:
        self._news = judgement.frame.anchors.get(self._name)
        batch = judgement.frame.batches.get(self._stage.input)
        if batch and (row := self._latest.observe(batch)) is not None:
            position = batch.values["position"]
            assert isinstance(position, Position)
            if way := position.velocity:
                self._speed_mps = math.hypot(way.mean_east_mps[row], way.mean_north_mps[row])

    def as_json(self) -> dict[str, Any]:
        news, fix = self._news, self._latest.fix
        shown: dict[str, Any] = {
            "name": self._name,
            "input": self._stage.input,
            "rules": self._rules,
            "phase": news and news.phase.value,
            "cable": news.cable_m if news else self._stage.cable,
        }
        if fix:
            speed_mps = None if math.isnan(self._speed_mps) else self._speed_mps
            shown["boat"] = {"lat": fix.lat, "lon": fix.lon, "r95": fix.r95_m, "speed": speed_mps}
        if news and news.phase == Phase.WATCHING:
            _, lat, lon, _, r95_m, reach_m = news.outlook
            shown["anchor"] = {"lat": lat, "lon": lon, "r95": r95_m, "radius": reach_m}
            if fix:
                bearing_deg, _, distance_m = _WGS84.inv(fix.lon, fix.lat, lon, lat)
                shown |= {"bearing": bearing_deg % 360, "distance": distance_m}
        return shown
