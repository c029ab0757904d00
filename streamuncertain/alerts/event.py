"""What the pipeline has to say: an alert fired, or it resolved."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, NamedTuple, get_args

from streamuncertain.times import iso_time

Severity = Literal["info", "warning", "critical"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
State = Literal["firing", "resolved"]

PIPELINE = "pipeline"

PLAIN_FIELDS = [
    "id",
    "time",
    "alert",
    "state",
    "severity",
    "probability",
    "device",
    "message",
    "zone",
]
_to_json = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


class AlertKind(StrEnum):
    """A rule's own alert, or one that is built in. Its value follows the dot in an alert's name."""

    RULE = ""
    UNKNOWN = "unknown"
    STALE = "stale"
    FULL = "full"
    GAP = "gap"
    UNSAVED = "unsaved"
    UNDELIVERED = "undelivered"
    UNPUBLISHED = "unpublished"
    RELOAD = "reload"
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
    def heading(self) -> str:
        """How its messages begin."""
        return f"{self.name}: {self.zone}" if self.zone else self.name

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
    position: Mapping[str, float] | None = field(default=None, hash=False)
    """Where the device was: `lat`, `lon`, and the 95% radius as `accuracy_m`."""
    values: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, hash=False)
    """What the rule measured: each a `value`, and for a number its `low`, `high` and `unit`."""
    each: bool = False
    """The rule keeps an alert for each place, so `zone` is part of the key."""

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
        zone: str = "",
        **measured: Any,
    ) -> "Event":
        """`instant` tells it from the alert's other events, if its time may not.

        `zone` is the one that the rule names, if its key has none.
        """
        instant = round(time_s * 1000) if instant is None else instant
        identity = event_id(name := key.name, key.device, key.zone, state, instant)
        rest = (severity, probability, key.device, message, key.zone or zone, blinds)
        return cls(identity, time_s, name, state, *rest, each=bool(key.zone), **measured)

    @property
    def key(self) -> AlertKey:
        rule, _, kind = self.alert.partition(".")
        return AlertKey(rule, AlertKind(kind), self.device, self.zone if self.each else "")

    @property
    def is_notice(self) -> bool:
        """A test or a heartbeat has no `key` to ask."""
        return self.alert.partition(".")[2] in NOTICES

    @property
    def subject(self) -> str:
        """Whose alert it is: `van7`, or with `each`, `van7 at Quay`."""
        return f"{self.device} at {self.zone}" if self.each else self.device

    def as_json(self) -> dict[str, Any]:
        fields = {"id": self.id, "time": iso_time(self.time_s), **vars(self)}
        del fields["time_s"], fields["each"]
        for name in ("zone", "blinds", "position", "values"):
            if not fields[name]:
                del fields[name]
        return fields

    def as_cells(self) -> dict[str, Any]:
        """The same names for every event, each with a number, a text or None."""
        fields, position = self.as_json(), self.position or {}
        cells = {name: fields.get(name) for name in PLAIN_FIELDS}
        cells |= {name: position.get(name) for name in ("lat", "lon", "accuracy_m")}
        return cells | {"values": _to_json(self.values) if self.values else None}

    def json_line(self) -> str:
        return _to_json(self.as_json())


class Stamped(NamedTuple):
    """An event, with what orders it among the others of its frame."""

    clock_s: float
    rank: int
    event: Event


def event_id(*identity: object) -> str:
    """The same for the same event on every replay and redelivery."""
    return hashlib.blake2b(repr(identity).encode(), digest_size=10).hexdigest()
