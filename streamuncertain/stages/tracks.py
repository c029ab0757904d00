"""The `tracks` stage: how many people a radar's detections come from, in all and in each area."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from streamuncertain import units
from streamuncertain.core import PerRow, apply, uniform
from streamuncertain.core.arrays import Floats
from streamuncertain.errors import InputError
from streamuncertain.filtering.tracking import Areas, Room, Tracker
from streamuncertain.filtering.tracking.areas import Counts
from streamuncertain.pipeline.batch import Batch, Records
from streamuncertain.pipeline.devices import name_identity
from streamuncertain.pipeline.stage import Scope, Stage, Step
from streamuncertain.pipeline.values import Kinds, Number, Value
from streamuncertain.settings import (
    Duration,
    Length,
    MeasuredIn,
    Name,
    Probability,
    SettingError,
    Settings,
)

LONGEST_GAP_S = 5.0
WARM_UP_FRAMES = 10

Coordinate = Annotated[float, MeasuredIn(units.LENGTH)]
Pair = tuple[Coordinate, Coordinate]


class Area(Settings):
    """A box or a polygon in the radar's own frame: `y` points straight ahead, and `x` across."""

    x: Pair | None = Field(None, description="A box's extent across, such as `[-1 m, 0.5 m]`.")
    y: Pair | None = Field(None, description="A box's extent ahead.")
    polygon: list[Pair] | None = Field(
        None, min_length=3, max_length=1000, description="Corners in order, each `[x, y]`."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        from shapely import Polygon

        if self.model_fields_set not in ({"x", "y"}, {"polygon"}) or not self.corners():
            remedy = "For example: {x: [-1 m, 1 m], y: [2 m, 3 m]}"
            raise InputError("an area needs either x and y, or a polygon.", remedy)
        if not Polygon(self.corners()).is_valid:
            remedy = "Give it some width, and list a polygon's corners in order round its edge."
            raise InputError("the area is empty, or its edge crosses itself.", remedy)
        return self

    def corners(self) -> list[Pair]:
        if self.x and self.y:
            (left, right), (near, far) = self.x, self.y
            return [(left, near), (right, near), (right, far), (left, far)]
        return self.polygon or []


class Tracks(Stage):
    """Follows the people that a radar detects. Gives their `count`, and a count for each area.

    It allows for ghosts, missed detections, and people whom the radar loses while they keep still.
    """

    input: str = Field(description="The radar: a source with the driver `ld2450`.")
    areas: dict[Name, Area] = Field(
        {}, max_length=32, description="Each gives a count, under its own name."
    )
    noise: Length = Field(
        Room.noise_m, gt=0, description="The standard deviation of a detection's position."
    )
    detection_probability: Probability = Field(
        Room.detection_probability, description="The chance that a frame shows someone in view."
    )
    clutter: float = Field(
        Room.clutter_rate, gt=0, le=3, description="False detections in a frame, on average."
    )
    lost_for: Duration = Field(
        Room.lost_for_s,
        gt=0,
        description="How long the radar usually loses someone who keeps still. Raise it for a "
        "sofa or a bed: someone who vanishes at rest is counted for about five times this.",
    )
    particles: int = Field(
        1000, ge=100, le=100_000, description="An alert at probability 0.99 needs about 3,000."
    )

    def inputs(self) -> Sequence[str]:
        return [self.input]

    def variables(self, scope: Scope) -> Kinds:
        if "targets" not in scope.streams[self.input]:
            remedy = "Name a source with the driver ld2450."
            raise SettingError(f"{self.input} gives no detections.", remedy, "input")
        if "count" in self.areas:
            raise SettingError("is the name of the total.", "Rename the area.", "areas", "count")
        kind = Number(units.si_unit(units.NUMBER), model=f"people tracked in {self.input}")
        return dict.fromkeys(["count", *self.areas], kind)

    def start(self, name: str, scope: Scope) -> Step:
        return _Running(name, self)


@dataclass
class _Device:
    tracker: Tracker
    frames: int = 0


class _Running:
    def __init__(self, name: str, settings: Tracks) -> None:
        self._name, self._settings = name, settings
        self._room = Room(
            settings.noise, settings.detection_probability, settings.clutter, settings.lost_for
        )
        # A radar smooths its own reports, so much of their error lasts from frame to frame.
        self._areas = Areas([area.corners() for area in settings.areas.values()], settings.noise)
        self._devices: dict[int, _Device] = {}

    def __call__(self, records: Records, batches: Mapping[str, Batch]) -> dict[str, Value]:
        names = ["count", *self._settings.areas]
        counts = np.zeros((len(names), len(records), self._settings.particles), np.uint16)
        sizes, unknown = np.full(len(records), math.inf), np.full(len(records), np.nan)
        frames = _detections(self._settings.input, batches[self._settings.input].columns)
        for row, (detections, step_s) in enumerate(zip(frames, records.step_s, strict=True)):
            device = self._device(records, row)
            # Frames that arrive together were still measured apart.
            device.tracker.step(detections, min(max(step_s, 0.02), LONGEST_GAP_S))
            device.frames += 1
            # Until tracks have had time to form, having none does not mean that nobody is there.
            if device.frames > WARM_UP_FRAMES:
                counts[:, row] = device.tracker.counts(self._areas)
                sizes[row], unknown[row] = device.tracker.effective_size, 0.0
        pick = uniform(0, 1, key=records.key(f"{self._name}.particle"))
        return {
            name: apply(_draw, PerRow(pool), pick, unknown, name="people").limit_draws(sizes)
            for name, pool in zip(names, counts, strict=True)
        }

    def _device(self, records: Records, row: int) -> _Device:
        """A gap starts afresh, since anyone may have come or gone."""
        number = int(records.device[row])
        if number not in self._devices or records.step_s[row] > LONGEST_GAP_S:
            seed = np.random.SeedSequence([name_identity(self._name), int(records.identity[row])])
            self._devices[number] = _Device(Tracker(self._room, self._settings.particles, seed))
        return self._devices[number]


def _detections(source: str, columns: Mapping[str, Floats]) -> Floats:
    """Shape (frames, slots, 2), from the columns `x1_m`, `y1_m`, `x2_m` and so on."""
    slots = list(takewhile(lambda slot: f"x{slot}_m" in columns, count(1)))
    if not slots:
        raise InputError(f"{source} gives no detections.", "A tracks stage needs a radar.")
    return np.transpose([[columns[f"{axis}{slot}_m"] for slot in slots] for axis in "xy"])


def _draw(pool: Counts, pick: Floats, unknown: Floats) -> Floats:
    return np.take_along_axis(pool, (pick * pool.shape[1]).astype(np.intp), axis=1) + unknown
