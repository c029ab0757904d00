"""What the pipeline has to say: an alert fired, or it resolved."""

import hashlib
import json
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Literal, NamedTuple, get_args

from streamuncertain.times import iso_time

Severity = Literal["info", "warning", "critical"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
State = Literal["firing", "resolved"]

PIPELINE = "pipeline"


class AlertKind(StrEnum):
    """A rule's own alert, or one that is built in. Its value follows the dot in an alert's name."""

    RULE = ""
    UNKNOWN = "unknown"
    STALE = "stale"
    FULL = "full"
    GAP = "gap"
    UNSAVED = "unsaved"
    UNDELIVERED = "undelivered"
    FOUND = "found"
    UNWATCHED = "unwatched"


NOTICES = AlertKind.FOUND, AlertKind.UNWATCHED
"""A stage's news, which is said once: it neither stays firing nor resolves."""


class AlertKey(NamedTuple):
    """One alert, which fires and resolves on its own. `rule` is a rule, a source or `PIPELINE`."""

    rule: str
    kind: AlertKind = AlertKind.RULE
    device: str = ""
    zone: str = ""

    @property
    def name(self) -> str:
        """As people see it and write it: `dragging`, `dragging.unknown` or `gps.stale`."""
        return f"{self.rule}.{self.kind}" if self.kind else self.rule

    @property
    def is_of_a_rule(self) -> bool:
        return self.kind in (AlertKind.RULE, AlertKind.UNKNOWN)

    @property
    def is_notice(self) -> bool:
        return self.kind in NOTICES


@dataclass(frozen=True)
class Event:
    """An alert fired or resolved. `alert` is the name of its key."""

    id: str
    time_s: float
    alert: str
    state: State
    severity: Severity
    probability: float | None
    device: str
    message: str
    zone: str = ""
    blinds: tuple[str, ...] = ()
    """The rules that cannot tell while a source is stale or full."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "blinds", tuple(self.blinds))  # JSON gives a list back.

    @classmethod
    def of(
        cls,
        key: AlertKey,
        state: State,
        time_s: float,
        severity: Severity,
        message: str,
        instant: object = None,
        probability: float | None = None,
        blinds: tuple[str, ...] = (),
    ) -> "Event":
        """`instant` tells it from the alert's other events, if its time may not."""
        instant = round(time_s * 1000) if instant is None else instant
        identity = event_id(key.name, key.device, key.zone, state, instant)
        rest = (severity, probability, key.device, message, key.zone, blinds)
        return cls(identity, time_s, key.name, state, *rest)

    @property
    def key(self) -> AlertKey:
        rule, _, kind = self.alert.partition(".")
        return AlertKey(rule, AlertKind(kind), self.device, self.zone)

    @property
    def is_notice(self) -> bool:
        """A test or a heartbeat has no `key` to ask."""
        return self.alert.partition(".")[2] in NOTICES

    def as_json(self) -> dict[str, Any]:
        rest = {name: value for name, value in vars(self).items() if name not in ("id", "time_s")}
        for name in ("zone", "blinds"):
            if not rest[name]:
                del rest[name]
        return {"id": self.id, "time": iso_time(self.time_s), **rest}

    def json_line(self) -> str:
        return json.dumps(self.as_json(), ensure_ascii=False)


class Stamped(NamedTuple):
    """An event, with what orders it among the others of its frame."""

    clock_s: float
    rank: int
    event: Event


def event_id(*identity: object) -> str:
    """The same for the same event on every replay and redelivery."""
    return hashlib.blake2b(repr(identity).encode(), digest_size=10).hexdigest()
