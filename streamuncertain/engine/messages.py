"""The messages between actors. Each covers all that happened up to `until_s` on the pipeline's
clock. No later one holds a record from before that, so timers may safely run up to it.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from streamuncertain.alerts.event import Memory, Outcome
from streamuncertain.alerts.rule_watch import Finding
from streamuncertain.pipeline.batch import Batch, Records
from streamuncertain.pipeline.driver import Readings

Request = Mapping[str, Any]
"""What another terminal asks of the running pipeline, as JSON."""


@dataclass(frozen=True)
class Gap:
    """The machine slept or stalled, or its clock was set, so the wall clock moved by `span_s`."""

    time_s: float
    span_s: float


@dataclass(frozen=True)
class Reply:
    request: Request
    text: str
    ok: bool


@dataclass(frozen=True)
class Arrivals:
    """From the intake. A gap or a request takes effect after the readings."""

    until_s: float
    readings: Mapping[str, Readings]
    rejected: Mapping[str, Counter[str]]
    """For each source, all that it has not used so far, by reason."""
    gap: Gap | None = None
    request: Request | None = None


@dataclass(frozen=True)
class Run:
    """What one pipeline heard. A recording has one for each time that `run` was started."""

    start_s: float
    memories: Sequence[Memory]
    arrivals: Iterator[Arrivals]


@dataclass(frozen=True)
class Frame:
    """From the sources and stages. One with nothing new has no batch."""

    arrivals: Arrivals
    batches: Mapping[str, Batch]
    signs_of_life: Mapping[str, Records]
    memories: Sequence[Memory] = ()
    reply: Reply | None = None


@dataclass(frozen=True)
class Judgement:
    """From the judge, for whoever prints, saves, sends or plots."""

    frame: Frame
    outcome: Outcome
    findings: Mapping[str, Finding] = field(default_factory=dict)


Observer = Callable[[Judgement], object]
