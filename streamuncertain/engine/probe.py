"""Passes made-up readings through a pipeline of its own, to see its graphs and load its code."""

from collections.abc import Mapping

import numpy as np

from streamuncertain.alerts import lifecycle
from streamuncertain.config.plan import Plan
from streamuncertain.core import student_t, uniform
from streamuncertain.core.arrays import Floats
from streamuncertain.diagnostics import overheard
from streamuncertain.engine.actors import Pipeline
from streamuncertain.engine.messages import Arrivals, Judgement, Start
from streamuncertain.pipeline.devices import records_of
from streamuncertain.pipeline.driver import Readings

_FIX = {"lat": 0.0, "lon": 0.0, "speed_mps": 1.0, "course_deg": 90.0, "hdop": 1.0}


def probe(plan: Plan, rows: int = 3, given: Mapping[str, Mapping[str, Floats]] = {}) -> Judgement:
    """Each source gives `rows` readings a second apart: a plain fix, and 1 for each variable.

    `given` replaces columns, by source. A part that cannot use such readings gives no batch.
    """
    time_s, readings = np.arange(float(rows)), {}
    for name, driver in plan.sources.items():
        values = dict.fromkeys([*plan.streams[name].kinds, *driver.other_columns], 1.0) | _FIX
        columns = {column: np.full(rows, value) for column, value in values.items()}
        devices = ["device"] * rows if driver.many_devices else None
        readings[name] = Readings(time_s, time_s, columns | dict(given.get(name, {})), devices)

    with overheard(muted=True):  # What it would say of made-up readings is noise.
        pipeline = Pipeline(plan, Start(0.0), live=True)
        judgement = pipeline(Arrivals(float(time_s[-1]), readings, {}))
        lifecycle.load_compiled_code(records_of("", Readings(time_s, time_s, {})))
        (student_t(4.0) > uniform()).pr(seed=0)  # Made-up readings may need no draws.
    return judgement
