"""Runs one stage on each frame."""

from dataclasses import replace
from functools import partial

from streamuncertain.config.plan import Plan
from streamuncertain.engine.messages import Frame
from streamuncertain.engine.supervision import Supervised
from streamuncertain.pipeline.batch import Batch
from streamuncertain.pipeline.join import Join


class RunningStage:
    def __init__(self, plan: Plan, name: str, live: bool) -> None:
        stage = plan.stages[name]
        self._name = name
        self._join = Join({each: plan.streams[each] for each in stage.inputs()})
        self._step = Supervised(name, partial(stage.start, name, plan.scope), live)

    def __call__(self, frame: Frame) -> Frame:
        if not (aligned := self._join.align(frame.batches)):
            return frame
        records, inputs = aligned
        if (values := self._step(records, inputs)) is None:
            return frame
        first = next(iter(inputs.values()))
        batch = Batch(records, values, first.columns, first.marks)
        return replace(frame, batches={**frame.batches, self._name: batch})
