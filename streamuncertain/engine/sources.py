"""Turns each source's readings into estimates."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from streamuncertain.alerts.event import Memory
from streamuncertain.alerts.stale_watch import known_devices
from streamuncertain.alerts.watch import Roster
from streamuncertain.config.plan import Plan
from streamuncertain.engine.marks import Marks
from streamuncertain.engine.messages import Arrivals, Frame
from streamuncertain.engine.supervision import Supervised
from streamuncertain.pipeline.batch import Batch
from streamuncertain.pipeline.register import Register


class Sources:
    def __init__(self, plan: Plan, memories: Sequence[Memory], live: bool) -> None:
        self._registers, self._estimators = {}, {}
        self._marks = Marks(plan, memories)
        for name, driver in plan.sources.items():
            known = known_devices(m for m in memories if m.alert == f"{name}.stale")
            if not driver.many_devices:
                known = {device: known[device] for device in known.keys() & {name}}
            self._registers[name] = Register(
                name, driver.stale_after, known, driver.usual_interval_s
            )
            self._estimators[name] = Supervised(name, partial(driver.estimator, name), live)

    def rosters(self, start_s: float) -> dict[str, Roster]:
        return {
            name: Roster(register.devices.names, start_s + register.patience_s())
            for name, register in self._registers.items()
        }

    def __call__(self, arrivals: Arrivals) -> Frame:
        batches, signs_of_life = {}, {}
        for name, readings in arrivals.readings.items():
            records = self._registers[name].enter(readings)
            if (values := self._estimators[name](records, readings.columns)) is None:
                continue
            batches[name] = Batch(records, values, readings.columns, self._marks.zones)
            if readings.partial is None or not readings.partial.any():
                signs_of_life[name] = records
            elif not readings.partial.all():
                signs_of_life[name] = records[np.flatnonzero(~readings.partial)]
        self._marks.observe(batches)
        if arrivals.request is None:
            return Frame(arrivals, batches, signs_of_life)
        memories, reply = self._marks.mark(arrivals.request, arrivals.until_s)
        return Frame(arrivals, batches, signs_of_life, memories, reply)
