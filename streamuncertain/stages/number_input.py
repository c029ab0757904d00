"""A number that a stage reads, named as in `freezer.temperature`, and what its error is made of."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import AfterValidator

from streamuncertain import units
from streamuncertain.core import Uncertain
from streamuncertain.core.arrays import Bools
from streamuncertain.errors import InputError, did_you_mean
from streamuncertain.models.sensor import SIGMAS_IN_95, ErrorBudget
from streamuncertain.pipeline.batch import Batch
from streamuncertain.pipeline.stage import Scope
from streamuncertain.pipeline.summaries import spread
from streamuncertain.pipeline.values import NEW, Number
from streamuncertain.settings import SettingError

_DRAWS = 256


def _check_reference(text: str) -> str:
    parts = text.split(".")
    if len(parts) > 2 or not all(map(str.isidentifier, parts)):
        raise InputError(
            f"{text!r} does not name a variable.",
            "Write one such as freezer.temperature; an expression stage can compute one first.",
        )
    return text


Reference = Annotated[str, AfterValidator(_check_reference)]


def stream_of(reference: str) -> str:
    return reference.partition(".")[0]


@dataclass(frozen=True)
class NumberInput:
    stream: str
    variable: str
    kind: Number

    @classmethod
    def find(cls, reference: str, scope: Scope, *keys: str | int) -> "NumberInput":
        """A stream with only one number need not name it."""
        stream, _, variable = reference.partition(".")
        kinds = scope.streams[stream]
        numbers = {name: kind for name, kind in kinds.items() if isinstance(kind, Number)}
        if not variable and len(numbers) == 1:
            [variable] = numbers
        if variable not in numbers:
            choices = [f"{stream}.{name}" for name in numbers]
            raise SettingError(
                f"{reference} is not a number.", did_you_mean(variable, choices), *keys
            )
        return cls(stream, variable, numbers[variable])

    def __str__(self) -> str:
        return f"{self.stream}.{self.variable}"

    @property
    def is_angle(self) -> bool:
        return self.kind.unit.dimension == units.ANGLE

    def value(self, batch: Batch) -> Uncertain:
        value = batch.values[self.variable]
        assert isinstance(value, Uncertain)
        return value

    def is_new(self, batch: Batch) -> Bools:
        """The rows that bring a reading, and do not merely let an earlier one stand."""
        measurement = batch.measurements.get(self.variable)
        return measurement.status == NEW if measurement else np.ones(len(batch), np.bool_)

    def budget(self, batch: Batch) -> ErrorBudget:
        """From the data sheet. Without one nothing shows how long an error lasts: all is drift."""
        if self.kind.sheet and (measurement := batch.measurements.get(self.variable)):
            return self.kind.sheet.budget(measurement.reading)
        low, centre, high = spread(self.value(batch), _DRAWS, self.is_angle)
        none = np.zeros(len(batch))
        return ErrorBudget(centre, none, none, (high - low) / (2 * SIGMAS_IN_95))
