"""What a stage provides: new variables, from those of sources and other stages."""

import math
from abc import abstractmethod
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, runtime_checkable

from streamuncertain.models.zones import Zone
from streamuncertain.pipeline.batch import Batch, Records
from streamuncertain.pipeline.values import Kinds, Value
from streamuncertain.settings import Plugin


@dataclass(frozen=True)
class Scope:
    """What a stage or a rule may refer to: other streams' variables, and zones."""

    streams: Mapping[str, Kinds]
    zones: Mapping[str, Zone]
    sources: Container[str] = ()
    """Those of the streams that have raw readings."""


Step = Callable[[Records, Mapping[str, Batch]], Mapping[str, Value]]
"""Gives a stage's variables, one row for each of the records, and may keep state by device.

The batches are those of its inputs, aligned row for row with the records. With inputs from several
sources there is a row for each record of any of them, beside the latest fresh record of the others;
`batch.records` then describes the matched records, which repeat, and where there is none the values
and `time_s` are NaN.
"""


@runtime_checkable
class Remembering(Protocol):
    """A `Step` whose state for each device survives a restart."""

    def saved(self, device: int) -> Mapping[str, Any]:
        """A copy of its state, as JSON and numpy arrays."""

    def restore(self, device: int, saved: Mapping[str, Any]) -> None:
        """Called just before the device's first record. An array comes back as a list."""


class Stage(Plugin):
    """A kind of stage. The fields of a subclass are its settings in YAML."""

    group: ClassVar[str] = "streamuncertain.stages"

    follows_one_device: ClassVar[bool] = False
    """If so, it cannot read a source that has many."""

    @abstractmethod
    def inputs(self) -> Sequence[str]:
        """The names of the sources and stages that it reads. The loader checks that they exist."""

    @property
    def recheck_s(self) -> float:
        """If its values change with time alone: how often it needs a row during a silence."""
        return math.inf

    @property
    def code_version(self) -> str:
        """If it runs a user's code: what changes with that code, so that a reload takes it up."""
        return ""

    def reads(self, variable: str) -> Sequence[str]:
        """What one of its variables rests on: each a `stream.variable`, or a whole stream."""
        return self.inputs()

    def definition(self, variable: str) -> str | None:
        """All that gives a variable its meaning, if the stage's other settings have no part."""
        return None

    def plain(self, name: str, scope: Scope) -> Step:
        """For the comparison with a plain threshold: the variables that stand for a raw reading.

        The step is given its inputs as facts, and its own estimates under `name`.
        """
        return lambda records, facts: {}

    @abstractmethod
    def variables(self, scope: Scope) -> Kinds:
        """What it gives. Raises `SettingError` if its settings do not fit its inputs."""

    @abstractmethod
    def start(self, name: str, scope: Scope) -> Step:
        """A new running instance of the stage called `name`."""
