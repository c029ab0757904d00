"""What a prior provides: a belief about a record's variables."""

from collections.abc import Callable, Mapping
from typing import ClassVar

from streamuncertain.core.arrays import Floats
from streamuncertain.core.density import Density
from streamuncertain.pipeline.batch import Batch
from streamuncertain.pipeline.values import Kinds, Value
from streamuncertain.settings import Plugin

LogDensity = Callable[[Floats], Floats]
"""Elementwise, of values in SI, and up to a constant."""

Refiner = Callable[[Batch], Mapping[str, Value]]
"""Gives the posterior of the variables that it replaces or adds. May keep state by device."""


class Prior(Plugin):
    """A kind of prior. Most only give densities, which add up in any order."""

    group: ClassVar[str] = "streamuncertain.priors"

    def variables(self, given: Kinds) -> Kinds:
        """Any variables that it adds. Raises `SettingError` if the input lacks what it needs."""
        return {}

    def log_densities(self) -> Mapping[str, LogDensity]:
        """Its belief about each variable that it has one about."""
        return {}

    def landmarks(self) -> Mapping[str, tuple[float, float]]:
        """The centre and width of any belief so narrow that a vague estimate could step over it."""
        return {}

    def exceptions_beyond(self) -> Mapping[str, tuple[float, float]]:
        """The range of a variable outside which it believes next to nothing.

        The stage sets a belief aside for a device whose readings stay out there.
        """
        return {}

    def start(self, name: str, beliefs: Mapping[str, Density]) -> Refiner | None:
        """For a prior that links records, as a road map does: a new running instance.

        `beliefs` is the product of all the priors' densities. The refiner weighs them in for each
        variable that it returns, so that those stay dependent; the stage does so for the rest.
        """
        return None
