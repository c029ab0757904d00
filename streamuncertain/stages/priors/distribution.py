"""A user's own belief about a number, written as a distribution."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from streamuncertain.core.arrays import Floats
from streamuncertain.errors import InputError, did_you_mean
from streamuncertain.pipeline.priors.prior import LogDensity, Prior
from streamuncertain.pipeline.values import Kinds, Number
from streamuncertain.settings import AnyQuantity, Probability, SettingError, Settings
from streamuncertain.units import Quantity


class _Shape(Settings):
    @abstractmethod
    def height(self, values: Floats) -> Floats:
        """The density, as a share of its peak."""

    @abstractmethod
    def landmark(self) -> tuple[float, float]:
        """Its centre and width."""

    @abstractmethod
    def usual(self) -> tuple[float, float]:
        """The range that holds nearly all of it."""


class Normal(_Shape):
    """Values near a mean."""

    mean: AnyQuantity = Field(description="The most likely value.")
    sigma: AnyQuantity = Field(description="The standard deviation.")

    @model_validator(mode="after")
    def _has_width(self) -> Self:
        if self.sigma.difference <= 0:
            raise SettingError("must be above zero.", "", "sigma")
        return self

    def height(self, values: Floats) -> Floats:
        return np.exp(-(((values - self.mean.level) / self.sigma.difference) ** 2) / 2)

    def landmark(self) -> tuple[float, float]:
        return self.mean.level, self.sigma.difference

    def usual(self) -> tuple[float, float]:
        reach = 2 * self.sigma.difference
        return self.mean.level - reach, self.mean.level + reach


class Lognormal(_Shape):
    """Positive values, as often twice the median as half of it."""

    median: AnyQuantity = Field(description="The middle value.")
    factor: float = Field(gt=1, description="Two values in three lie within this factor of it.")

    @model_validator(mode="after")
    def _is_positive(self) -> Self:
        if self.median.level <= 0:
            raise SettingError("must be above zero.", "", "median")
        return self

    def height(self, values: Floats) -> Floats:
        sigma, ratio = np.log(self.factor), np.maximum(values / self.median.level, 1e-300)
        height: Floats = np.exp(-((np.log(ratio) / sigma + sigma) ** 2) / 2)
        return height

    def landmark(self) -> tuple[float, float]:
        return self.median.level, self.median.level * (1 - 1 / self.factor)

    def usual(self) -> tuple[float, float]:
        return self.median.level / self.factor**2, self.median.level * self.factor**2


class Uniform(_Shape):
    """Any value in a range."""

    low: AnyQuantity = Field(description="The lowest usual value.")
    high: AnyQuantity = Field(description="The highest usual value.")

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.low.level >= self.high.level:
            raise SettingError(f"must be above low, which is {self.low}.", "", "high")
        return self

    def height(self, values: Floats) -> Floats:
        return ((self.low.level <= values) & (values <= self.high.level)).astype(float)

    def landmark(self) -> tuple[float, float]:
        return (self.low.level + self.high.level) / 2, (self.high.level - self.low.level) / 2

    def usual(self) -> tuple[float, float]:
        return self.low.level, self.high.level


class Distribution(Prior):
    """Your own belief about one of the input's numbers. Give one of the three shapes."""

    of: str = Field(description="The variable, such as `speed` or `temperature`.")
    normal: Normal | None = Field(None, description="Values near a mean.")
    lognormal: Lognormal | None = Field(None, description="Positive values near a median.")
    uniform: Uniform | None = Field(None, description="Any value in a range.")
    exceptions: Probability = Field(
        0.01,
        description="How likely any other value remains, beside the most likely one. "
        "It lets firm evidence overrule the belief.",
    )

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        if len(self._shapes()) != 1:
            raise InputError(
                "needs exactly one of normal, lognormal and uniform.",
                "For example: normal: {mean: 5 kn, sigma: 2 kn}",
            )
        return self

    def variables(self, given: Kinds) -> Kinds:
        numbers = {name: kind for name, kind in given.items() if isinstance(kind, Number)}
        if self.of not in numbers:
            remedy = did_you_mean(self.of, numbers)
            raise SettingError(f"the input has no number named {self.of!r}.", remedy, "of")
        dimension = numbers[self.of].unit.dimension
        [(name, shape)] = self._shapes().items()
        for setting, value in shape:
            if isinstance(value, Quantity) and value.unit.dimension != dimension:
                cause = f"{value} is {value.unit.dimension}, but {self.of} is {dimension}."
                remedy = f"For example: {value.number:g} {numbers[self.of].unit.symbol}"
                raise SettingError(cause, remedy.rstrip(), name, setting)
        return {}

    def log_densities(self) -> Mapping[str, LogDensity]:
        [shape] = self._shapes().values()
        return {self.of: lambda values: np.log(shape.height(values) + self.exceptions)}

    def landmarks(self) -> Mapping[str, tuple[float, float]]:
        [shape] = self._shapes().values()
        return {self.of: shape.landmark()}

    def exceptions_beyond(self) -> Mapping[str, tuple[float, float]]:
        [shape] = self._shapes().values()
        return {self.of: shape.usual()}

    def _shapes(self) -> dict[str, _Shape]:
        return {name: value for name, value in self if isinstance(value, _Shape)}
