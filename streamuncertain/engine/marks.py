"""`mark`: chooses the circle or the anchor that is meant, and centres a circle."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streamuncertain.alerts.saved import Saved, SavedState
from streamuncertain.config.plan import Plan
from streamuncertain.coordinates import lat_lon
from streamuncertain.engine.commands import Mark
from streamuncertain.errors import InputError, did_you_mean
from streamuncertain.models.anchor.plane import Plane, direction
from streamuncertain.models.position import Position
from streamuncertain.models.zones import Circle, Zone
from streamuncertain.pipeline.batch import Batch
from streamuncertain.pipeline.values import NEW
from streamuncertain.stages.anchor import Anchor
from streamuncertain.times import spoken_duration

OLDEST_FIX_S = 10.0
POOR_FIX_M = 30.0
"""A fix is too poor if its 95% radius is more than both this and the size of what it marks."""


class Fix(NamedTuple):
    lat: float
    lon: float
    r50_m: float
    r95_m: float


class LatestFix:
    """A stream's newest fix, and whether that is fit to mark a place by."""

    def __init__(self, stream: str) -> None:
        self._stream = stream
        self.fix: Fix | None = None
        self.clock_s = -math.inf

    def observe(self, batch: Batch) -> int | None:
        """Gives the row of the batch's newest fix, if it has one."""
        position, said = batch.values["position"], batch.measurements.get("position")
        assert isinstance(position, Position)
        is_new = np.isfinite(position.lat) & (said.status == NEW if said else True)
        if not is_new.any():
            return None
        row = int(np.flatnonzero(is_new)[-1])
        self.fix = Fix(*(float(getattr(position, each)[row]) for each in Fix._fields))
        self.clock_s = float(batch.records.clock_s[row])
        return row

    def forget(self) -> None:
        """After a gap: the pipeline's clock stood still, so it does not show the fix's age."""
        self.fix = None

    def fit_for(self, size_m: float, now_s: float) -> Fix:
        remedy = "Wait for a good fix and retry, or give the place with --at."
        if self.fix is None:
            raise InputError(f"{self._stream} has no present position.", remedy)
        if (age_s := now_s - self.clock_s) > OLDEST_FIX_S:
            cause = f"its last fix is {spoken_duration(round(age_s))} old"
            raise InputError(f"{self._stream} has no present position: {cause}.", remedy)
        if self.fix.r95_m > max(size_m, POOR_FIX_M):
            cause = f"is too poor to mark by (±{self.fix.r95_m:.0f} m)"
            raise InputError(f"the fix of {self._stream} {cause}.", remedy)
        return self.fix


class Marks:
    """`zones` is replaced, never changed, so a batch on its way keeps the marks of its time."""

    def __init__(self, plan: Plan, saved: SavedState) -> None:
        self._circles = {name: z for name, z in plan.zones.items() if isinstance(z, Circle)}
        self.anchors = [name for name, stage in plan.stages.items() if isinstance(stage, Anchor)]
        self._latest = {
            name: LatestFix(name)
            for name, driver in plan.sources.items()
            if "position" in plan.streams[name].kinds and not driver.many_devices
        }
        self.zones: Mapping[str, Zone] = {}
        for name, circle in self._circles.items():
            for state in saved.claim("mark", name, self._fingerprint(name)).values():
                # A radius that was given with the mark holds until the config's own changes.
                holds = state.get("configured_m") == circle.radius_m
                radius_m = state["radius_m"] if holds else circle.radius_m
                self._place(name, Fix(*(state[each] for each in Fix._fields)), radius_m)

    def inherit(self, old: "Marks") -> None:
        self._latest = {name: old._latest.get(name, new) for name, new in self._latest.items()}

    def observe(self, batches: Mapping[str, Batch], ends_in_gap: bool) -> None:
        for name, latest in self._latest.items():
            if ends_in_gap:
                latest.forget()
            elif name in batches:
                latest.observe(batches[name])

    def meant_by(self, command: Mark) -> str:
        movable = self.anchors + [name for name, z in self._circles.items() if not z.placed]
        if command.zone or not movable or command.radius_m:
            movable = [*self.anchors * bool(command.zone), *self._circles] or self.anchors
        return choose("circle or anchor", command.zone, movable)

    def centre(self, name: str, command: Mark, now_s: float) -> tuple[Saved, str]:
        """What to save, and what to say. A refusal is an `InputError`."""
        if command.cable_m:
            raise InputError(f"{name} is a circle, and has no cable.", "Give it a --radius.")
        configured_m = self._circles[name].radius_m
        radius_m = command.radius_m or configured_m
        if command.at:
            fix = Fix(*lat_lon(command.at), 0.0, 0.0)
        else:
            source = choose("position source", command.source, list(self._latest))
            fix = self._latest[source].fit_for(radius_m, now_s)
        if command.bearing_deg is not None and command.distance_m is not None:
            way_m = command.distance_m * direction(command.bearing_deg)
            fix = Fix(*Plane.about(fix.lat, fix.lon).lat_lon(way_m), fix.r50_m, fix.r95_m)
        self._place(name, fix, radius_m)
        text = f"{name} is centred on {fix.lat:.6f}, {fix.lon:.6f} (±{fix.r95_m:.1f} m)"
        text += f", with a radius of {radius_m:.0f} m." if command.radius_m else "."
        state = fix._asdict() | {"radius_m": radius_m, "configured_m": configured_m}
        return Saved("mark", name, "", self._fingerprint(name), state), text

    def _place(self, name: str, fix: Fix, radius_m: float) -> None:
        circle = replace(self._circles[name], radius_m=radius_m).centred(*fix)
        self.zones = {**self.zones, name: circle}

    def _fingerprint(self, name: str) -> str:
        """A new radius keeps the mark; a new centre in the config overrules it."""
        return repr((self._circles[name].lat, self._circles[name].lon))


def choose(noun: str, wanted: str | None, names: Sequence[str]) -> str:
    """The one that is named, or else the only one."""
    if wanted in names or (not wanted and len(names) == 1):
        return wanted or names[0]
    if not names:
        raise InputError(f"the config has no {noun}.")
    cause = f"there is no {noun} named {wanted}." if wanted else f"name the {noun} to use."
    raise InputError(cause, did_you_mean(wanted or "", names))
