"""The `fusion` stage: one estimate from redundant sensors, which survives one of them failing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from pydantic import Field

from streamuncertain import units
from streamuncertain.core import Uncertain, apply, certain, where
from streamuncertain.core.arrays import Floats
from streamuncertain.models import fusion
from streamuncertain.models.sensor import turned_near
from streamuncertain.pipeline.batch import Batch, Records, grown
from streamuncertain.pipeline.stage import Scope, Stage, Step
from streamuncertain.pipeline.values import Kinds, Number, Value
from streamuncertain.settings import AnyQuantity, SettingError
from streamuncertain.stages.number_input import NumberInput, Reference, stream_of


class Fusion(Stage):
    """Gives one `value` from sensors of the same quantity, leaving out any that has failed.

    If they disagree and nothing shows which is right, `value` is missing, so its rules become
    unknown, and `lowest` and `highest` give the two sides. `agreeing` counts those that agree.
    """

    input: list[Reference] = Field(
        min_length=2, max_length=16, description="The numbers: `[a.temperature, b.temperature]`."
    )
    tolerance: AnyQuantity | None = Field(
        None, description="How far sound sensors may differ beyond their errors, as when apart."
    )

    def inputs(self) -> Sequence[str]:
        return list(dict.fromkeys(map(stream_of, self.input)))

    def reads(self, variable: str) -> Sequence[str]:
        return self.input

    def variables(self, scope: Scope) -> Kinds:
        numbers = self._numbers(scope)
        model = f"fused from {', '.join(map(str, numbers))}"
        level = replace(numbers[0].kind, model=model, absent="", sheet=None)
        count = Number(units.si_unit(units.NUMBER))
        return {"value": level, "lowest": level, "highest": level, "agreeing": count}

    def plain(self, name: str, scope: Scope) -> Step:
        """With no way to tell a sound sensor from a failed one, the first is believed."""
        first = self._numbers(scope)[0]
        return lambda _, facts: {"value": first.value(facts[first.stream])}

    def start(self, name: str, scope: Scope) -> Step:
        return _Running(self._numbers(scope), self.tolerance.difference if self.tolerance else 0.0)

    def _numbers(self, scope: Scope) -> list[NumberInput]:
        numbers = [NumberInput.find(text, scope, "input", n) for n, text in enumerate(self.input)]
        unit = numbers[0].kind.unit
        for place, number in enumerate(numbers):
            if number in numbers[:place]:
                cause, remedy = f"{number} is listed twice.", "A sensor cannot vouch for itself."
            elif (dimension := number.kind.unit.dimension) != unit.dimension:
                cause = f"{number} is {dimension}, but {numbers[0]} is {unit.dimension}."
                remedy = "List sensors of one quantity."
            elif number.kind.sheet and number.kind.sheet.is_exact and not self.tolerance:
                cause = f"{number} states no error, so nothing says how closely it should agree."
                remedy = "Give the field its accuracy, or this stage a tolerance."
            else:
                continue
            raise SettingError(cause, remedy, "input", place)
        given = self.tolerance
        if given and (given.unit.dimension != unit.dimension or given.number < 0):
            remedy = f"For example: {abs(given.number):g} {unit.symbol}"
            raise SettingError(
                f"is {given}, but must be {unit.dimension}, above 0.", remedy, "tolerance"
            )
        return numbers


class _Running:
    def __init__(self, numbers: Sequence[NumberInput], tolerance: float) -> None:
        self._numbers, self._tolerance = numbers, tolerance
        self._states = [np.array([fusion.NEW_SENSOR]) for _ in numbers]

    def __call__(self, records: Records, batches: Mapping[str, Batch]) -> dict[str, Value]:
        budgets = [number.budget(batches[number.stream]) for number in self._numbers]
        centre = np.array([budget.centre for budget in budgets])
        variance = np.array([budget.variance for budget in budgets])
        stuck = np.empty(centre.shape, bool)
        for place, number in enumerate(self._numbers):
            state = grown(self._states[place], len(records.devices), fusion.NEW_SENSOR)
            time_s = batches[number.stream].records.time_s
            fusion.find_stuck(state, records.device, time_s, centre[place], stuck[place])
            self._states[place] = state

        are_angles = self._numbers[0].is_angle
        group, claimants = fusion.vote(centre, variance, stuck, self._tolerance, are_angles)
        is_tied = (claimants != group).any(axis=0)
        weights = np.where(is_tied, np.nan, fusion.weigh(variance, group, stuck))
        values = [number.value(batches[number.stream]) for number in self._numbers]
        if are_angles:
            turned = zip(values, fusion.on_one_turn(centre, weights), strict=True)
            values = [apply(turned_near, value, near_deg) for value, near_deg in turned]

        def side(sign: int) -> Uncertain:
            furthest = np.where(claimants, sign * centre, -np.inf).argmax(axis=0)
            alone = np.arange(len(values))[:, None] == furthest
            return _weighted_sum(values, np.where(is_tied, alone, weights))

        return {
            "value": _weighted_sum(values, weights),
            "lowest": side(-1),
            "highest": side(1),
            "agreeing": certain(group.sum(axis=0).astype(float)),
        }


def _weighted_sum(values: Sequence[Uncertain], weights: Floats) -> Uncertain:
    """Built on the inputs themselves, so each sensor's bias stays the same variable."""
    first, *rest = (
        where(weight == 0, 0.0, value * weight)  # Zero times a missing value would be missing.
        for value, weight in zip(values, weights, strict=True)
    )
    return sum(rest, first)
