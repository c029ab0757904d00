"""Running a user's model function in a `filter` stage: one filter for each device."""

import ast
import hashlib
import importlib
import inspect
import logging
import math
import runpy
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import filterfalse
from pathlib import Path
from typing import Any

import numpy as np

from streamuncertain.errors import InputError, did_you_mean
from streamuncertain.filtering.belief import Belief
from streamuncertain.filtering.failures import FilterError
from streamuncertain.filtering.filter import Filter, Model
from streamuncertain.filtering.posterior import as_uncertain
from streamuncertain.filtering.state import State
from streamuncertain.filtering.vocabulary import normal, observe
from streamuncertain.pipeline.batch import Batch, Records
from streamuncertain.pipeline.devices import name_identity
from streamuncertain.pipeline.values import Value
from streamuncertain.stages.number_input import NumberInput

FAILURES_BEFORE_RESTART = 3
log = logging.getLogger("streamuncertain")


@dataclass(frozen=True)
class Reading:
    """A model's second argument: the value in SI, and the standard deviations of its error."""

    value: float
    noise: float
    bias: float
    _state: State

    def observe(self, expected: Any) -> None:
        """Say that the sensor measured `expected`. Its bias joins the state, and so is kept."""
        if self.bias:
            if "_bias" not in vars(self._state):
                self._state._bias = normal(0, 1)
            expected = expected + self.bias * self._state._bias
        observe(normal(expected, self.noise), self.value)


def load_model(reference: str, folder: Path | None) -> Model:
    """The function named as `file.py:function`, beside the config, or `package.module:function`."""
    place, _, name = reference.rpartition(":")
    try:
        if place.endswith(".py"):
            names = runpy.run_path(str((folder or Path()) / place))
        else:
            names = vars(importlib.import_module(place))
    except Exception as error:
        raise InputError(f"{place} could not be loaded: {_told(error)}") from error
    functions = {each: value for each, value in names.items() if inspect.isfunction(value)}
    if name not in functions:
        raise InputError(f"{place} has no function {name!r}.", did_you_mean(name, functions))
    try:
        inspect.signature(functions[name]).bind("state", "reading")
    except TypeError as error:
        remedy = f"Write: def {name}(state, reading):"
        raise InputError(f"{name} must take two arguments.", remedy) from error
    return functions[name]


@lru_cache(maxsize=16)
def version_of(model: Model) -> str:
    """A digest of the code in the model's file, apart from its comments and layout.

    It is kept, since a module is imported only once, however its file is edited later.
    """
    try:
        code = ast.unparse(ast.parse(Path(inspect.getfile(model)).read_bytes()))
    except (OSError, SyntaxError, ValueError):
        return ""
    return hashlib.blake2b(code.encode(), digest_size=12).hexdigest()


@dataclass
class _Device:
    filter: Filter
    unused_s: float = 0.0
    """The time since the last reading that the filter took in."""
    failures: int = 0
    belief: Belief | None = None


class OwnModelStep:
    """A reading that is missing, impossible or collapses the filter gives unknown values."""

    def __init__(
        self, name: str, number: NumberInput, model: Model, outputs: Sequence[str], particles: int
    ) -> None:
        self._name, self._number, self._model = name, number, model
        self._outputs, self._particles = outputs, particles
        self._devices: dict[int, _Device] = {}
        self._version, self._has_warned = version_of(model), False

    def saved(self, device: int) -> Mapping[str, Any]:
        own = self._devices[device]
        try:
            state = {"version": self._version, "filter": own.filter.saved()}
        except InputError as error:  # The watch must go on, even if it cannot survive a restart.
            if not self._has_warned:
                log.warning("%s: %s", self._name, error)
            self._has_warned = True
            return {}
        return state | {"unused_s": own.unused_s, "failures": own.failures}

    def restore(self, device: int, saved: Mapping[str, Any]) -> None:
        """An edited model starts afresh, since its variables may no longer mean the same."""
        self._devices.pop(device, None)
        if saved.get("version") == self._version:
            own = Filter(self._run, self._particles)
            own.restore(saved["filter"])
            belief = own.belief if own.steps else None
            self._devices[device] = _Device(own, saved["unused_s"], saved["failures"], belief)

    def __call__(self, records: Records, batches: Mapping[str, Batch]) -> dict[str, Value]:
        budget = self._number.budget(batch := batches[self._number.stream])
        # An error that may or may not last is allowed for both ways.
        noise, bias = np.hypot(budget.noise, budget.drift), np.hypot(budget.bias, budget.drift)
        readings = np.column_stack([budget.centre, noise, bias]).tolist()
        rows = enumerate(zip(readings, self._number.is_new(batch).tolist(), strict=True))
        beliefs = [self._step(records, row, reading, is_new) for row, (reading, is_new) in rows]
        values = as_uncertain(beliefs, self._outputs, lambda k: records.key(f"{self._name}.{k}"))
        return {name: values[name] for name in self._outputs}

    def _step(
        self, records: Records, row: int, reading: list[float], is_new: bool
    ) -> Belief | None:
        number = int(records.device[row])
        device = self._devices.get(number)
        is_first = math.isinf(records.step_s[row])
        if device is None or is_first or device.failures >= FAILURES_BEFORE_RESTART:
            seed = np.random.SeedSequence([name_identity(self._name), int(records.identity[row])])
            device = self._devices[number] = _Device(Filter(self._run, self._particles, seed))
        else:
            device.unused_s += float(records.step_s[row])
        if not math.isfinite(sum(reading)):
            return None
        if not is_new and device.belief:
            return device.belief
        try:
            device.filter.step(*reading, step_s=device.unused_s)
        except FilterError as error:
            if not device.failures:
                log.warning("%s is unknown for %s: %s", self._name, records.devices[number], error)
            device.failures += 1
            return None
        except Exception as error:
            cause = f"the model of the stage {self._name} failed: {_told(error, self._model)}"
            raise InputError(cause) from error
        device.unused_s, device.failures = 0.0, 0
        belief = device.belief = device.filter.belief
        for name in filterfalse(belief.has_number, self._outputs):
            raise InputError(
                f"the model of the stage {self._name} left no single number in state.{name}.",
                "Set it at every step, or take it out of outputs.",
            )
        return belief

    def _run(self, state: State, value: float, noise: float, bias: float) -> None:
        self._model(state, Reading(value, noise, bias, state))


def _told(error: Exception, model: Model | None = None) -> str:
    """The error, with its line in the model's file if it has one."""
    file = inspect.getfile(model) if model else None
    frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename == file]
    place = f"{file}:{frames[-1].lineno}: " if frames else ""
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    return f"{place}{kind}{error}"
