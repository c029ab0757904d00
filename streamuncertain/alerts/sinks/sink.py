"""What every sink has: its share of the events, and a way to send one."""

import math
import weakref
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Collection
from contextlib import AbstractAsyncContextManager
from datetime import tzinfo
from typing import ClassVar, Self, TypeVar

import trio
from pydantic import Field

from streamuncertain.alerts.event import Event, Severity
from streamuncertain.alerts.schedule import Hours
from streamuncertain.errors import did_you_mean
from streamuncertain.settings import Duration, Names, Plugin, SettingError

Send = Callable[[Event], Awaitable[None]]
Result = TypeVar("Result")

_threads = trio.lowlevel.RunVar[dict[int, trio.CapacityLimiter]]("sink threads")
"""Each sink's thread, by the sink's `id`. It belongs to the run: settings hold no state."""


class Undelivered(Exception):
    """A send failed. `reason` is shown and saved, so it must hold no secret.

    The event is given up after `attempts` such failures: 1 for a permanent refusal.
    """

    def __init__(self, reason: str, attempts: float = math.inf, retry_after_s: float = 0.0) -> None:
        super().__init__(reason)
        self.reason, self.attempts, self.retry_after_s = reason, attempts, retry_after_s


class Sink(Plugin):
    """Settings that every sink has."""

    group: ClassVar[str] = "streamuncertain.sinks"
    attempts_after_timeout: ClassVar[float] = math.inf
    is_alarm: ClassVar[bool] = False
    """An alarm says only that something is wrong now: it has no backlog and no all-clear."""

    severity: Severity = Field("info", description="Take only alerts this severe or worse.")
    alerts: Names | None = Field(
        None,
        description="Take only these alerts, each with its `.unknown`. A built-in alert such as "
        "`gps.stale` is taken too, unless another sink lists it. By default, all.",
    )
    devices: Names | None = Field(
        None,
        min_length=1,
        description="Take only these devices' alerts, and those about the watch as a whole.",
    )
    quiet_hours: Hours | None = Field(
        None,
        description="Hold all but critical events at these times, and send them afterwards. "
        "Written as an alert's `during` is.",
    )
    after: Duration = Field(
        0.0, description="Escalate: take an alert once it has fired this long unacknowledged."
    )
    repeat: Duration | None = Field(
        None, ge=1, description="Notify again this often, until resolved or acknowledged."
    )
    timeout: Duration = Field(30.0, gt=0, description="How long one attempt to send may take.")

    _time_zone: tzinfo | None = None

    def in_time_zone(self, zone: tzinfo | None) -> Self:
        """A copy that writes any times meant for people in this zone."""
        copy = self.model_copy()
        copy._time_zone = zone
        return copy

    def check(self, alert_names: Collection[str]) -> None:
        """`alert_names` are the rules and each `<source>.stale`."""
        rules = [name for name in alert_names if "." not in name]
        known = [*alert_names, *(f"{rule}.unknown" for rule in rules)]
        for place, name in enumerate(self.alerts or []):
            if name not in known and not name.startswith("pipeline."):
                remedy = did_you_mean(name, known)
                raise SettingError(f"there is no alert {name}.", remedy, "alerts", place)

    def holds(self, event: Event, now_s: float) -> bool:
        """Whether the event must wait for the end of the quiet hours."""
        quiet = self.quiet_hours
        return quiet is not None and event.severity != "critical" and quiet.covers(now_s)

    def prepare(self) -> None:
        """Do slow imports before the watch begins; raise `InputError` if it can never work."""

    def trouble(self) -> str:
        """Why a send would fail, if that is known without trying: words to follow its name."""
        return ""

    @abstractmethod
    def sending(self) -> AbstractAsyncContextManager[Send]:
        """Entered whenever events are waiting. A send returns once its event has been taken."""

    async def in_thread(self, work: Callable[[], Result]) -> Result:
        """One at a time, so that work that hangs neither piles up threads nor is overtaken."""
        _threads.set(threads := _threads.get({}))
        if not (limiter := threads.get(id(self))):
            limiter = threads[id(self)] = trio.CapacityLimiter(1)
            weakref.finalize(self, threads.pop, id(self))  # A reload may replace the sink.
        return await trio.to_thread.run_sync(work, abandon_on_cancel=True, limiter=limiter)


def json_bytes(event: Event) -> bytes:
    """Half of a surrogate pair, which a device's JSON can hold, goes back to being an escape."""
    return event.json_line().encode(errors="backslashreplace")
