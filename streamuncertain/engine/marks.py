"""`mark`: centres a circle on the present position, with that position's own uncertainty."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from streamuncertain.alerts.saved import Saved, SavedState
from streamuncertain.config.plan import Plan
from streamuncertain.engine.commands import Mark
from streamuncertain.errors import InputError, did_you_mean
from streamuncertain.models.position import Position
from streamuncertain.models.zones import Circle, Zone
from streamuncertain.pipeline.batch import Batch


class _Fix(NamedTuple):
    lat: float
    lon: float
    r50_m: float
    r95_m: float


class Marks:
    """`zones` is replaced, never changed, so a batch on its way keeps the marks of its time."""

    def __init__(self, plan: Plan, saved: SavedState) -> None:
        self._circles = {name: z for name, z in plan.zones.items() if isinstance(z, Circle)}
        self._sources = [
            name
            for name, driver in plan.sources.items()
            if "position" in plan.streams[name].kinds and not driver.many_devices
        ]
        self._latest: dict[str, tuple[_Fix, float]] = {}
        self.zones: Mapping[str, Zone] = {}
        for name in self._circles:
            for state in saved.claim("mark", name, self._fingerprint(name)).values():
                self._place(name, _Fix(**state))

    def observe(self, batches: Mapping[str, Batch]) -> None:
        for name in batches.keys() & self._sources:
            position = batches[name].values["position"]
            assert isinstance(position, Position)
            if len(known := np.isfinite(position.lat).nonzero()[0]):
                fix = _Fix(*(float(getattr(position, each)[known[-1]]) for each in _Fix._fields))
                self._latest[name] = fix, batches[name].records.fresh_until_s[known[-1]]

    def mark(self, command: Mark, now_s: float) -> tuple[Saved, str]:
        """What to save, and what to say. A refusal is an `InputError`."""
        unplaced = [name for name, circle in self._circles.items() if not circle.placed]
        candidates = unplaced if unplaced and not command.zone else list(self._circles)
        name = _choose("circle", command.zone, candidates)
        source = _choose("position source", command.source, self._sources)
        fix, fresh_until_s = self._latest.get(source, (None, -np.inf))
        if fix is None or now_s > fresh_until_s:
            raise InputError(f"{source} has no present position.", "Wait for a fix, and retry.")
        self._place(name, fix)
        text = f"{name} is centred on {fix.lat:.6f}, {fix.lon:.6f} (±{fix.r95_m:.1f} m)."
        return Saved("mark", name, "", self._fingerprint(name), fix._asdict()), text

    def _place(self, name: str, fix: _Fix) -> None:
        self.zones = {**self.zones, name: self._circles[name].centred(*fix)}

    def _fingerprint(self, name: str) -> str:
        """A new radius keeps the mark; a new centre in the config overrules it."""
        return repr((self._circles[name].lat, self._circles[name].lon))


def _choose(noun: str, wanted: str | None, names: Sequence[str]) -> str:
    if wanted in names or (not wanted and len(names) == 1):
        return wanted or names[0]
    cause = f"there is no {noun} named {wanted}." if wanted else f"name the {noun} to use."
    raise InputError(cause, did_you_mean(wanted or "", names))
