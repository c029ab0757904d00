"""Passes made-up readings through a pipeline of its own, to see its graphs and load its code."""

import logging
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from streamuncertain.config.plan import Plan
from streamuncertain.core.arrays import Floats
from streamuncertain.engine.actors import Pipeline
from streamuncertain.engine.messages import Arrivals, Judgement
from streamuncertain.pipeline.driver import Readings
from streamuncertain.pipeline.timeline import Timeline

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
        made_up = Readings(time_s, time_s, columns | dict(given.get(name, {})), devices)
        if settled := Timeline(Counter()).advance(made_up):
            readings[name] = settled

    diagnostics = logging.getLogger("streamuncertain")
    level = diagnostics.level
    diagnostics.setLevel(logging.CRITICAL)  # What it would say of made-up readings is noise.
    try:
        message: Any = Arrivals(time_s[-1], readings, {})
        for step in Pipeline(plan, 0.0, live=True).steps:
            message = step(message)
    finally:
        diagnostics.setLevel(level)
    assert isinstance(message, Judgement)
    return message
