"""Every variable as someone with no model of error would take it: the reading, as a fact."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from streamuncertain.config.plan import Plan
from streamuncertain.core.arrays import Floats
from streamuncertain.engine.messages import Frame
from streamuncertain.models.earth import Ground, length
from streamuncertain.models.zones import Circle, Zone
from streamuncertain.pipeline.batch import Batch, grown
from streamuncertain.pipeline.join import Join
from streamuncertain.pipeline.values import NEW, Kind, Label, Measurement, Number, Place, Value
from streamuncertain.rules.terms import Batches


class Facts:
    """Follows a run's frames, and gives each one's batches with raw readings for values.

    A stage says which readings its variables stand for (`Stage.plain`). A variable with no reading
    behind it is missing, or, if `or_estimates`, the middle of our own estimate.
    """

    def __init__(self, plan: Plan, or_estimates: bool) -> None:
        self._plan, self._or_estimates = plan, or_estimates
        self._speeds = {name: _SpeedsBetweenFixes() for name in plan.sources}
        self._stages = {
            name: (Join(plan.streams, stage.inputs()), stage.plain(name, plan.scope))
            for name, stage in plan.stages.items()
        }
        self._joins = {
            streams: Join(plan.streams, streams)
            for streams in {tuple(rule.condition.streams) for rule in plan.rules.values()}
        }
        self._aligned: dict[tuple[str, ...], Batches] = {}
        self.batches: dict[str, Batch] = {}
        self.with_readings = set[str]()
        """Each `stream.variable` for which there has been a raw reading."""

    def take(self, frame: Frame) -> None:
        offset_s, self.batches = frame.arrivals.offset_s, {}
        for name in self._plan.sources:
            if batch := frame.batches.get(name):
                self.batches[name] = self._as_facts(name, self._with_speed(name, batch), {})
        for name, (join, plain) in self._stages.items():
            if (aligned := join.align(self.batches, offset_s)) and name in frame.batches:
                (records, inputs), batch = aligned, frame.batches[name]
                readings = plain(records, inputs | {name: batch})
                self.batches[name] = self._as_facts(name, batch, readings)
        self._aligned = {
            streams: aligned[1]
            for streams, join in self._joins.items()
            if (aligned := join.align(self.batches, offset_s))
        }

    def inputs_of(self, rule: str) -> Batches:
        """Row for row with the rule's `Assessment` of the same frame."""
        return self._aligned[tuple(self._plan.rules[rule].condition.streams)]

    def _as_facts(self, stream: str, batch: Batch, readings: Mapping[str, Value]) -> Batch:
        self.with_readings.update(f"{stream}.{name}" for name in (*readings, *batch.measurements))
        values = {
            name: readings[name] if name in readings else self._fact(batch, name, kind)
            for name, kind in self._plan.streams[stream].kinds.items()
        }
        marks = {name: _exactly(zone) for name, zone in batch.marks.items()}
        return replace(batch, values=values, marks=marks)

    def _fact(self, batch: Batch, name: str, kind: Kind) -> Value:
        measurement = batch.measurements.get(name)
        is_detail = isinstance(kind, Number) and kind.is_detail
        if self._or_estimates and not is_detail:
            return kind.as_fact(batch.values[name], measurement)
        if isinstance(kind, Label):
            return batch.values[name]
        return kind.as_reported(measurement.reading) if measurement else kind.missing(len(batch))

    def _with_speed(self, source: str, batch: Batch) -> Batch:
        """Where a receiver states no speed, anyone would work it out from the fixes."""
        speed = batch.measurements.get("speed")
        has_fixes = isinstance(self._plan.streams[source].kinds.get("position"), Place)
        if not (has_fixes and speed and np.isnan(speed.reading).any()):
            return batch
        implied_mps = self._speeds[source](batch)
        reading = np.where(np.isnan(speed.reading), implied_mps, speed.reading)
        measurements = {**batch.measurements, "speed": Measurement(reading, speed.status)}
        return replace(batch, measurements=measurements)


class _SpeedsBetweenFixes:
    """The distance from each device's previous fix, over the time since it."""

    def __init__(self) -> None:
        self._previous = np.empty((0, 3))
        """For each device: the time, latitude and longitude."""

    def __call__(self, batch: Batch) -> Floats:
        records, fixes = batch.records, batch.measurements["position"]
        self._previous = grown(self._previous, len(records.devices), np.nan)
        rows = np.flatnonzero(fixes.status == NEW)
        rows = rows[np.argsort(records.device[rows], kind="stable")]
        device, now = records.device[rows], np.c_[records.elapsed_s[rows], fixes.reading[rows]]
        is_first = np.diff(device, prepend=-1) != 0
        before = np.where(is_first[:, None], self._previous[device], np.roll(now, 1, axis=0))
        self._previous[device] = now
        way_m = Ground.at(*now.T[1:]).point_m - Ground.at(*before.T[1:]).point_m
        span_s = now[:, 0] - before[:, 0]
        speed_mps = np.full(len(records), np.nan)
        speed_mps[rows] = length(way_m) / np.where(span_s > 0, span_s, np.nan)
        return speed_mps


def _exactly(zone: Zone) -> Zone:
    """A marked centre, without the error of the fix that placed it."""
    return replace(zone, centre_r50_m=0.0, centre_r95_m=0.0) if isinstance(zone, Circle) else zone
