"""The messages between actors. None is changed once it has been sent.

Each covers all that happened up to its watermark, on the pipeline's clock. No later one holds a
record from before that, so timers may safely run up to it.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from streamuncertain.alerts.event import Event, Stamped
from streamuncertain.alerts.rows import Assessment
from streamuncertain.alerts.saved import Saved
from streamuncertain.delivery.outcome import Outcome
from streamuncertain.engine.commands import Command, Reply
from streamuncertain.models.anchor.watch import Outlook, Phase
from streamuncertain.models.zones import Zone
from streamuncertain.pipeline.batch import Batch, Records
from streamuncertain.pipeline.driver import Readings
from streamuncertain.pipeline.silence import Silence


@dataclass(frozen=True)
class Gap:
    """The machine slept or stalled, or its clock was set, so the wall clock moved by `span_s`."""

    time_s: float
    span_s: float


@dataclass(frozen=True)
class Arrivals:
    """From the intake, or from logs. A gap or a command takes effect after the readings."""

    watermark_s: float
    readings: Mapping[str, Readings]
    rejected: Mapping[str, Counter[str]]
    """For each source, all that its decoder has not used so far, by reason."""
    offset_s: float = 0.0
    """How far the wall clock leads the pipeline's."""
    gap: Gap | None = None
    command: Command | None = None
    receipt: int = 0
    """If not 0, someone waits to hear that all up to here is on disk."""

    @property
    def wall_s(self) -> float:
        return self.watermark_s + self.offset_s


@dataclass(frozen=True)
class Start:
    """How a pipeline begins: when, by the wall clock, and with what saved state."""

    wall_s: float
    saved: Sequence[Saved] = ()
    is_restart: bool = True
    """False if it goes on from the middle of a run, as a later file of a recording does."""

    @cached_property
    def clock(self) -> Mapping[str, float]:
        """The earlier run's last `watermark_s`, its `offset_s`, and whether it `has_stopped`."""
        return next((each.state or {} for each in self.saved if each.part == "clock"), {})

    @property
    def offset_s(self) -> float:
        """The pipeline's clock goes on from the earlier run's, even if the wall clock went back."""
        if not self.clock:
            return 0.0
        return min(self.clock["offset_s"], self.wall_s - self.clock["watermark_s"])

    @property
    def clock_s(self) -> float:
        return self.wall_s - self.offset_s


@dataclass(frozen=True)
class Run:
    """What one pipeline heard. A recording has one for each time that `run` was started."""

    start: Start
    arrivals: Iterator[Arrivals]


@dataclass(frozen=True)
class SourceNews:
    """What became of one source's devices in a frame."""

    count: int = 0
    """How many records they gave."""
    heard: Records | None = None
    """The records that show a device to be alive."""
    silences: Sequence[Silence] = ()
    refused: tuple[str, float] | None = None
    """The first device that was turned away at the cap, and when."""
    forgotten: Mapping[str, str] = field(default_factory=dict)
    """The devices that were retired, each with the reason in words."""
    unused: Counter[str] = field(default_factory=Counter)
    """All readings so far that were decoded and then not used, by reason."""


@dataclass(frozen=True)
class AnchorNews:
    """How an anchor stage stands at the end of a frame."""

    phase: Phase
    cable_m: float
    outlook: Outlook
    idle_until_s: float
    """Until then it had no anchor to watch, which is no reason for an `.unknown`."""
    further_s: float | None
    """When a drag that had been acknowledged was seen to go on."""
    is_left_behind: bool


@dataclass(frozen=True)
class Frame:
    """From the sources and stages. One with nothing new has no batch."""

    arrivals: Arrivals
    batches: Mapping[str, Batch]
    news: Mapping[str, SourceNews]
    events: Sequence[Event] = ()
    saved: Sequence[Saved] = ()
    checkpoints: Sequence[Saved] = ()
    reply: Reply | None = None
    marked: str = ""
    """The circle or the anchor that a mark, or a veer, is meant for."""
    anchors: Mapping[str, AnchorNews] = field(default_factory=dict)
    notices: Sequence[Stamped] = ()
    marks: Mapping[str, Zone] = field(default_factory=dict)
    """The zones that `mark` has moved, by the end of this frame."""

    @property
    def command(self) -> Command | None:
        """The one to obey, unless an earlier actor has refused it."""
        return None if self.reply and not self.reply.ok else self.arrivals.command

    def rejected(self, source: str) -> Counter[str]:
        return self.arrivals.rejected.get(source, Counter()) + self.news[source].unused


@dataclass(frozen=True)
class Judgement:
    """From the judge, for whoever prints, saves, sends or plots."""

    frame: Frame
    outcome: Outcome
    assessments: Mapping[str, Assessment] = field(default_factory=dict)
    disarmed: frozenset[str] = frozenset()
    reply: Reply | None = None


Observer = Callable[[Judgement], object]
