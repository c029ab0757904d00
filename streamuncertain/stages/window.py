"""The `window` stage: a number's mean, extremes and rate of change over the recent past."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field

from streamuncertain import units
from streamuncertain.core import Uncertain, normal, student_t, uniform
from streamuncertain.models import window
from streamuncertain.models.sensor import ErrorBudget, shared_bias
from streamuncertain.pipeline.batch import Batch, Records, grown
from streamuncertain.pipeline.stage import Scope, Stage, Step
from streamuncertain.pipeline.values import Kinds, Number, Value
from streamuncertain.settings import Duration
from streamuncertain.stages.number_input import NumberInput, Reference, stream_of
from streamuncertain.times import spoken_duration


class Window(Stage):
    """Gives a number's `mean`, `min`, `max` and `rate` of change over the recent past.

    Each reading counts for as long as it stood. A sensor's noise averages out.
    Its bias stays in the mean, and cancels in the rate.
    """

    input: Reference = Field(description="The number, such as `freezer.temperature`.")
    over: Duration = Field(ge=0.001, description="How far back the window reaches.")

    def inputs(self) -> Sequence[str]:
        return [stream_of(self.input)]

    @property
    def recheck_s(self) -> float:
        return max(self.over / 10, 30.0)

    def reads(self, variable: str) -> Sequence[str]:
        return [self.input]

    def variables(self, scope: Scope) -> Kinds:
        number = NumberInput.find(self.input, scope, "input")
        model = f"{number} over {spoken_duration(self.over)}"
        level = replace(number.kind, model=model, absent="", sheet=None)
        unit = number.kind.unit
        per, per_s = ("min", 60) if self.over >= 60 else ("s", 1)
        rate = units.Unit(f"{unit.symbol}/{per}", unit.dimension / units.TIME, unit.scale / per_s)
        return {"mean": level, "min": level, "max": level, "rate": Number(rate, model=model)}

    def start(self, name: str, scope: Scope) -> Step:
        return _Running(name, NumberInput.find(self.input, scope), self.over)


class _Running:
    def __init__(self, name: str, number: NumberInput, over_s: float) -> None:
        self._name, self._number, self._over_s = name, number, over_s
        self._period = 360.0 if number.is_angle else 0.0
        self._states = np.array([window.NEW_STATE])

    def __call__(self, records: Records, batches: Mapping[str, Batch]) -> dict[str, Value]:
        self._states = grown(self._states, len(records.devices), window.NEW_STATE)
        batch = batches[self._number.stream]
        sums = window.WindowSums(
            self._states,
            records.device,
            records.step_s,
            records.fresh_until_s - records.clock_s,
            self._number.budget(batch),
            self._number.is_new(batch),
            self._over_s,
            self._period,
        )
        bias = shared_bias(np.ones(len(records)), records.device_key(str(self._number)))

        def estimate(variable: str, budget: ErrorBudget) -> Uncertain:
            sigma = np.hypot(budget.noise, budget.drift)
            value = normal(budget.centre, sigma, key=records.key(f"{self._name}.{variable}"))
            return value + bias * budget.bias if self._has_bias else value

        def extreme(variable: str, which: int, inward: int) -> Uncertain:
            # The highest of n readings is a real peak, or luck worth up to √(2 ln n) of noise.
            budget = sums.extreme(which)
            luck = np.sqrt(2 * np.log(sums.count)) * budget.noise
            luck = np.minimum(luck, sums.beyond_mean(which))  # No peak is lower than the mean.
            key = records.key(f"{self._name}.{variable}.luck")
            share = uniform(np.zeros(len(records)), 1.0, key=key)
            value: Uncertain = estimate(variable, budget) + share * (inward * luck)
            return value

        slope = sums.slope()
        freedom = np.nan_to_num(slope.freedom, nan=1)
        scatter = student_t(freedom, 0.0, 1.0, key=records.key(f"{self._name}.scatter"))
        return {
            "mean": estimate("mean", sums.mean()),
            "min": extreme("min", window.LOWEST, 1),
            "max": extreme("max", window.HIGHEST, -1),
            "rate": estimate("rate", slope.budget) + scatter * slope.scatter,
        }

    def saved(self, device: int) -> Mapping[str, Any]:
        return {"buckets": base64.b64encode(self._states[device].astype("<f8")).decode()}

    def restore(self, device: int, saved: Mapping[str, Any]) -> None:
        self._states = grown(self._states, device + 1, window.NEW_STATE)
        self._states[device].flat = np.frombuffer(base64.b64decode(saved["buckets"]), "<f8")

    @property
    def _has_bias(self) -> bool:
        sheet = self._number.kind.sheet
        return bool(sheet and (sheet.accuracy or sheet.share_of_reading))
