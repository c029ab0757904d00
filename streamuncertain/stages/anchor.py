"""The `anchor` stage: where a boat's anchor lies, and whether it has moved."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
from pydantic import Field, model_validator

from streamuncertain import units
from streamuncertain.core import Key, apply, certain, gamma, normal, uniform
from streamuncertain.core.arrays import Floats
from streamuncertain.models.anchor.samples import BoatFix
from streamuncertain.models.anchor.tackle import LONGEST_CABLE_M, SHORTEST_CABLE_M, Tackle
from streamuncertain.models.anchor.watch import AnchorWatch, News, Outlook
from streamuncertain.models.position import Position
from streamuncertain.models.round_error import RoundError
from streamuncertain.pipeline.batch import Batch, Records
from streamuncertain.pipeline.stage import Scope, Stage, Step
from streamuncertain.pipeline.values import NEW, Condition, Kinds, Number, Place, Value
from streamuncertain.settings import Length, SettingError

_INSTRUMENTS = ("heading", "depth", "wind_speed", "speed")


class Anchor(Stage):
    """Infers where the anchor lies, from a mark or from the swing, and whether it is `dragging`.

    It also gives the anchor's `position`, its `distance` and `bearing` from the antenna, and the
    `reach` that the cable allows. It uses any heading, depth and wind that its input has.
    """

    follows_one_device: ClassVar[bool] = True

    input: str = Field(description="The boat's GPS.")
    cable: Length = Field(
        ge=SHORTEST_CABLE_M,
        le=LONGEST_CABLE_M,
        description="The chain and rope that is usually out, from the bow. Add no margin. "
        "`mark --cable` and `veer` change it for one anchorage.",
    )
    bow_to_gps: Length = Field(le=400, description="How far aft of the bow the antenna is.")
    depth: Length | None = Field(
        None,
        gt=0,
        description="The depth at low water, which shortens the reach. By default, the least "
        "that a sounder shows, or else a seventh of the cable.",
    )

    @model_validator(mode="after")
    def _check_depth(self) -> "Anchor":
        if self.depth and self.depth >= self.cable:
            raise SettingError("is more than the cable can reach.", "Check both.", "depth")
        return self

    def inputs(self) -> Sequence[str]:
        return [self.input]

    def reads(self, variable: str) -> Sequence[str]:
        return [f"{self.input}.position"]

    def definition(self, variable: str) -> str:
        """New tackle in the config neither lifts the anchor nor ends its alarm."""
        return f"anchor of {self.input}"

    def variables(self, scope: Scope) -> Kinds:
        if not isinstance(scope.streams[self.input].get("position"), Place):
            raise SettingError("has no position.", "Name the source that has the GPS.", "input")
        metres = units.si_unit(units.LENGTH)
        grounds = (("distance", "{} from the anchor"), ("reach", "with a reach of {}"))
        return {
            "dragging": Condition(grounds),
            "position": Place("weighed by the mark, the cable and the swing"),
            "distance": Number(metres, model="between the uncertain fix and the uncertain anchor"),
            "bearing": Number(units.si_unit(units.ANGLE), model="from the boat to the anchor"),
            "reach": Number(metres, model="the taut cable, and the way from the bow to the GPS"),
        }

    def plain(self, name: str, scope: Scope) -> Step:
        def step(records: Records, facts: Mapping[str, Batch]) -> dict[str, Value]:
            fix, anchor = facts[self.input].values["position"], facts[name].values["position"]
            assert isinstance(fix, Position) and isinstance(anchor, Position)
            return {"distance": certain(np.hypot(*fix.ground.way_to(anchor.ground.point_m)))}

        return step

    def start(self, name: str, scope: Scope) -> "AnchorStep":
        tackle = Tackle(self.cable, self.bow_to_gps, self.depth or np.nan)
        return AnchorStep(name, self.input, AnchorWatch(tackle))


class AnchorStep:
    """Takes one boat's fixes through her `watch`. `news` is that of the last batch, by row."""

    def __init__(self, name: str, source: str, watch: AnchorWatch) -> None:
        self._name, self._source, self.watch = name, source, watch
        self.news: list[tuple[int, News, Outlook]] = []
        self.beyond_reach = np.zeros(0)
        """What a plain circle about the same anchor says of each raw fix, for comparison."""

    def __call__(self, records: Records, batches: Mapping[str, Batch]) -> dict[str, Value]:
        batch, self.news, outlooks = batches[self._source], [], []
        for row, step in enumerate(zip(records.step_s.tolist(), boat_fixes(batch), strict=True)):
            if news := self.watch.follow(*step):
                self.news.append((row, news, self.watch.outlook))
            outlooks.append(self.watch.outlook)
        chance, lat, lon, r50_m, r95_m, reach_m = np.array(outlooks).T.copy()
        boat, anchor = batch.values["position"], self._anchor(lat, lon, r50_m, r95_m)
        assert isinstance(boat, Position)
        east_m, north_m = boat.ground.way_to(anchor.ground.point_m)
        way_m = anchor.east_m - boat.east_m + east_m, anchor.north_m - boat.north_m + north_m
        said = batch.measurements.get("position")
        raw = Position.exactly(*said.reading.T) if said else boat
        raw_m = np.hypot(*raw.ground.way_to(anchor.ground.point_m))
        self.beyond_reach = np.heaviside(raw_m - reach_m, 0)
        luck = uniform(0.0, 1.0, key=records.key(f"{self._name}.dragging"))
        return {
            "dragging": apply(_happens, luck, chance + 0 * boat.lat, name="anchor has moved"),
            "position": anchor,
            "distance": apply(np.hypot, *way_m, name="distance"),
            "bearing": apply(_bearing_deg, *way_m, name="bearing"),
            "reach": certain(np.round(reach_m)),
        }

    def _anchor(self, lat: Floats, lon: Floats, r50_m: Floats, r95_m: Floats) -> Position:
        """The belief as a round error with its two radii. All rows share its draws."""

        def key(part: str) -> Key:
            return Key(f"{self._name}.anchor.{part}", None)

        error = RoundError.with_radii(r50_m, r95_m)
        df = np.nan_to_num(error.df, nan=2.0)
        scale_m = error.scale_m / gamma(df / 2, 2 / df, key=key("precision")) ** 0.5
        east_m, north_m = normal(key=key("east")) * scale_m, normal(key=key("north")) * scale_m
        return Position(lat, lon, east_m, north_m, r50_m, r95_m, error.reach_m)


def boat_fixes(batch: Batch) -> list[BoatFix]:
    """One for each row. Where an earlier fix merely stands, it has no latitude."""
    position, said = batch.values["position"], batch.measurements
    assert isinstance(position, Position)
    is_new = said["position"].status == NEW if "position" in said else True
    blank = np.full(len(batch), np.nan)
    columns = [np.where(is_new, position.lat, np.nan), position.lon, position.r50_m]
    columns += (said[name].reading if name in said else blank for name in _INSTRUMENTS)
    return list(map(BoatFix._make, np.array(columns).T.tolist()))


def _happens(luck: Floats, chance: Floats) -> Floats:
    return np.where(np.isnan(chance), np.nan, luck < chance)


def _bearing_deg(east_m: Floats, north_m: Floats) -> Floats:
    return np.degrees(np.arctan2(east_m, north_m)) % 360
