"""The actor that runs one stage on each frame."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from streamuncertain.alerts.saved import Saved, SavedState
from streamuncertain.config.plan import Plan
from streamuncertain.engine.messages import Frame
from streamuncertain.engine.supervision import Supervisor
from streamuncertain.pipeline.batch import Batch, FirstSteps, Records
from streamuncertain.pipeline.join import Join
from streamuncertain.pipeline.stage import Remembering, Step


class RunningStage:
    """Lines up a stage's inputs, calls it, and saves and restores its state for each device."""

    def __init__(self, plan: Plan, name: str, saved: SavedState, live: bool) -> None:
        stage = plan.stages[name]
        self._name, self._live, self._fingerprint = name, live, plan.stage_fingerprints[name]
        self._first_input, self._pace = stage.inputs()[0], plan.streams[name].pace
        self._join = Join(plan.streams, stage.inputs())
        self._step = Supervisor(name, partial(stage.start, name, plan.scope), live)
        found = saved.claim("stage", name, self._fingerprint)
        self._unrestored = {device: state for (device, _), state in found.items()}
        self._first_steps: FirstSteps | None = None

    def inherit(self, old: object) -> None:
        """At a reload: go on from the same stage, if it is unchanged, or else start afresh."""
        if isinstance(old, RunningStage):
            self._join.inherit(old._join)
            self._step, self._unrestored = old._step, old._unrestored
        self._first_steps = old._first_steps if isinstance(old, RunningStage) else FirstSteps()

    def __call__(self, frame: Frame) -> Frame:
        if aligned := self._join.align(frame.batches, frame.arrivals.offset_s):
            frame = self._step.call(partial(self._run, frame, *aligned)) or frame
        for device in [each for source in self._pace for each in frame.news[source].forgotten]:
            self._unrestored.pop(device, None)
            ending = Saved("stage", self._name, device)
            frame = replace(frame, checkpoints=[*frame.checkpoints, ending])
        return frame

    def _run(
        self, frame: Frame, records: Records, inputs: Mapping[str, Batch], step: Step
    ) -> Frame:
        remembering = step if isinstance(step, Remembering) else None
        resumed = self._first_steps(records) if self._first_steps else records
        resumed = self._resume(remembering, resumed) if remembering else resumed
        values, first = step(resumed, inputs), inputs[self._first_input]
        # A variable that keeps its name, as under a prior, still has the same reading behind it.
        measurements = {name: m for name, m in first.measurements.items() if name in values}
        batch = Batch(records, values, {}, first.marks, measurements)
        checkpoints = list[Saved]()
        if remembering and self._live:
            checkpoints = self._checkpoints(remembering, records)
        return replace(
            frame,
            batches={**frame.batches, self._name: batch},
            checkpoints=[*frame.checkpoints, *checkpoints],
        )

    def _resume(self, step: Remembering, records: Records) -> Records:
        """Restore each device as it first speaks, and give that record its true step."""
        if not self._unrestored:
            return records
        step_s = records.step_s.copy()
        for row in np.flatnonzero(np.isinf(step_s)).tolist():
            device = int(records.device[row])
            if saved := self._unrestored.pop(records.devices[device], None):
                step.restore(device, saved["state"])
                step_s[row] = max(records.elapsed_s[row] - saved["elapsed_s"], 0.0)
        return replace(records, step_s=step_s)

    def _checkpoints(self, step: Remembering, records: Records) -> list[Saved]:
        latest = dict(zip(records.device.tolist(), records.elapsed_s.tolist(), strict=True))
        return [
            Saved(
                "stage",
                self._name,
                records.devices[device],
                self._fingerprint,
                {"elapsed_s": elapsed_s, "state": step.saved(device)},
            )
            for device, elapsed_s in latest.items()
        ]
