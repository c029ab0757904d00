"""The `filter` stage: follows a noisy number with a ready model, or with the user's own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PlainValidator, ValidationInfo, WithJsonSchema

from streamuncertain import units
from streamuncertain.core import PerRow, Uncertain, apply, categorical, normal
from streamuncertain.core.arrays import Floats
from streamuncertain.errors import InputError, did_you_mean
from streamuncertain.filtering import trend
from streamuncertain.filtering.trend import LEVEL, TREND
from streamuncertain.models.sensor import shared_bias
from streamuncertain.pipeline.batch import Batch, Records, grown, restore_row, saved_rows
from streamuncertain.pipeline.fields import Latest
from streamuncertain.pipeline.stage import Scope, Stage, Step
from streamuncertain.pipeline.values import MISSING, NEW, STANDING, Kinds, Number, Place, Value
from streamuncertain.settings import AnyQuantity, AnyUnit, Duration, Name, SettingError
from streamuncertain.stages.number_input import NumberInput, Reference, stream_of
from streamuncertain.stages.own_model import OwnModelStep, load_model, version_of

# The name of each ready model's rate of change, and the settings that it takes.
READY: dict[str, tuple[str | None, set[str]]] = {
    "level": (None, {"drift", "over"}),
    "level_and_trend": ("trend", {"drift", "trend_drift", "over"}),
    "constant_velocity": ("velocity", {"trend_drift", "over"}),
}


def _find_model(text: object, info: ValidationInfo) -> Any:
    if isinstance(text, str) and ":" in text:
        return load_model(text, (info.context or {}).get("folder"))
    if not isinstance(text, str) or text not in READY:
        remedy = f"{did_you_mean(text, READY)} Your own is written file.py:function."
        raise InputError(f"there is no ready model named {text!r}.", remedy)
    return text


class Filter(Stage):
    """Follows a number through its noise, and gives its `level`.

    `level_and_trend` also gives `trend`, and `constant_velocity` gives `velocity`. The ready models
    learn how fast the number changes, and follow a jump at once. A sensor's bias stays in `level`.
    """

    input: Reference = Field(description="The number, such as `freezer.temperature`.")
    model: Annotated[Any, PlainValidator(_find_model), WithJsonSchema({"type": "string"})] = Field(
        "level",
        description="`level`, `level_and_trend`, `constant_velocity`, or a model function of your "
        "own, as `file.py:function` or `package.module:function`. Loading the config runs it.",
    )
    drift: AnyQuantity | None = Field(
        None, description="Assume that the level wanders by at least this much in `over`."
    )
    trend_drift: AnyQuantity | None = Field(
        None, description="The same for the trend or velocity, such as `0.1 degC/min`."
    )
    over: Duration = Field(60.0, gt=0, description="The time that the drifts are stated for.")
    outputs: dict[Name, AnyUnit | None] = Field(
        {},
        description="For your own model: the variables of its state that rules may use, each with "
        "the unit to show it in, or nothing for a plain number. The model itself works in SI.",
    )
    particles: int = Field(
        1000, ge=1, le=100_000, description="For your own model, if it needs to sample."
    )

    def inputs(self) -> Sequence[str]:
        return [stream_of(self.input)]

    @property
    def code_version(self) -> str:
        return "" if self.model in READY else version_of(self.model)

    def reads(self, variable: str) -> Sequence[str]:
        return [self.input]

    def variables(self, scope: Scope) -> Kinds:
        stream, _, variable = self.input.partition(".")
        if isinstance(scope.streams[stream].get(variable or "position"), Place):
            raise SettingError(
                "a filter follows one number; a position source already filters its own fixes.",
                f"Use {stream}.position as it is, sharpen it with priors, or name {stream}.speed.",
                "input",
            )
        number = NumberInput.find(self.input, scope, "input")
        rate_name, allowed = READY.get(self.model, (None, {"outputs", "particles"}))
        for setting in sorted(self.model_fields_set - allowed - {"input", "model"}):
            remedy = f"It takes: {', '.join(sorted(allowed))}."
            raise SettingError("does not apply to this model.", remedy, setting)
        if self.model not in READY:
            if not self.outputs:
                remedy = "Name the variables that rules may use, as in: outputs: {level: degC}"
                raise SettingError("a model of your own needs outputs.", remedy, "model")
            plain, said = units.si_unit(units.NUMBER), f"{number} through {self.model.__name__}"
            return {name: Number(unit or plain, model=said) for name, unit in self.outputs.items()}

        unit, said = number.kind.unit, f"{number} through a {self.model} filter"
        rate = units.Unit(f"{unit.symbol}/s", unit.dimension / units.TIME, unit.scale)
        for setting, like in (("drift", unit), ("trend_drift", rate)):
            given = getattr(self, setting)
            if given and given.unit.dimension != like.dimension:
                cause = f"{given} is {given.unit.dimension}, but {like.dimension} is needed."
                raise SettingError(cause, f"For example: {given.number:g} {like.symbol}", setting)
        kinds = {"level": replace(number.kind, model=said, absent="", sheet=None)}
        return kinds | ({rate_name: Number(rate, model=said)} if rate_name else {})

    def plain(self, name: str, scope: Scope) -> Step:
        number = NumberInput.find(self.input, scope)
        return lambda _, facts: {"level": number.value(facts[number.stream])}

    def start(self, name: str, scope: Scope) -> Step:
        number = NumberInput.find(self.input, scope)
        if self.model not in READY:
            return OwnModelStep(name, number, self.model, list(self.outputs), self.particles)
        rate_name, allowed = READY[self.model]

        def intensity(setting: str) -> float:
            given = getattr(self, setting)
            least = given.difference**2 / self.over if given else 0.0
            return least if setting in allowed else trend.FIXED

        return ReadyStep(name, number, rate_name, intensity("drift"), intensity("trend_drift"))


class ReadyStep:
    """Runs a ready model for each device."""

    def __init__(
        self,
        name: str,
        number: NumberInput,
        rate_name: str | None,
        level_intensity: float,
        trend_intensity: float,
        is_wary: bool = False,
    ) -> None:
        self._name, self._number, self._rate_name = name, number, rate_name
        period = 360.0 if number.kind.unit.dimension == units.ANGLE else 0.0
        self._model = level_intensity, trend_intensity, period, is_wary
        self._states, self._latest = np.zeros(1, trend.STATE), Latest()

    def saved(self, device: int) -> Mapping[str, Any]:
        [latest] = saved_rows(self._latest.of(device), [0])
        return saved_rows(self._states, [device])[0] | {"latest": latest}

    def restore(self, device: int, saved: Mapping[str, Any]) -> None:
        self._states = grown(self._states, device + 1, np.zeros((), trend.STATE))
        restore_row(self._states[device], saved)
        latest = np.zeros(1, trend.MIXTURE)
        restore_row(latest[0], saved["latest"])
        self._latest.put(device, latest)

    def follow(
        self, records: Records, batches: Mapping[str, Batch]
    ) -> tuple[Any, Uncertain, Uncertain]:
        """Each row's mixture, the regime drawn from it, and the error that no filter removes."""
        self._states = grown(self._states, len(records.devices), np.zeros((), trend.STATE))
        batch = batches[self._number.stream]
        readings, is_new = self._number.budget(batch), self._number.is_new(batch)
        centre, noise = (
            np.where(is_new, readings.centre, np.nan),
            np.hypot(readings.noise, readings.drift),
        )
        regimes = trend.follow(
            self._states, records.device, records.step_s, centre, noise, *self._model
        )
        status = np.select([np.isnan(readings.centre), is_new], [MISSING, NEW], STANDING)
        regimes = self._latest.carry(records, status, regimes)
        regime = categorical(
            np.nan_to_num(regimes["weights"], nan=1), key=records.key(f"{self._name}.regime")
        )
        # What may last from reading to reading is put back whole: no filter can remove it.
        lasting = shared_bias(readings.bias, records.device_key(str(self._number)))
        if readings.drift.any():
            lasting += normal(0, readings.drift, key=records.key(f"{self._name}.drift"))
        return regimes, regime, lasting

    def __call__(self, records: Records, batches: Mapping[str, Batch]) -> dict[str, Value]:
        regimes, regime, lasting = self.follow(records, batches)
        first, second = (normal(0, 1, key=records.key(f"{self._name}.{k}")) for k in "12")
        table = PerRow(regimes)
        values: dict[str, Value] = {
            "level": apply(_level, table, regime, first, name="filtered level") + lasting
        }
        if self._rate_name:
            values[self._rate_name] = apply(_rate, table, regime, first, second, name="its rate")
        return values


def of_regime(values: Floats, regime: Floats) -> Floats:
    return np.take_along_axis(values, regime.astype(np.intp), axis=1)


def _level(regimes: Any, regime: Floats, first: Floats) -> Floats:
    mean, variance = regimes["means"][..., LEVEL], regimes["covariances"][..., LEVEL, LEVEL]
    return of_regime(mean, regime) + of_regime(np.sqrt(variance), regime) * first


def _rate(regimes: Any, regime: Floats, first: Floats, second: Floats) -> Floats:
    covariances = regimes["covariances"]
    shared = covariances[..., LEVEL, TREND] / np.sqrt(covariances[..., LEVEL, LEVEL])
    own = np.sqrt(np.maximum(covariances[..., TREND, TREND] - shared**2, 0))
    mean = of_regime(regimes["means"][..., TREND], regime)
    return mean + of_regime(shared, regime) * first + of_regime(own, regime) * second
