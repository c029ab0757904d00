"""An alert as configured, and as checked against the rest of the config."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import Field, model_validator

from streamuncertain.alerts.event import SEVERITIES, Severity
from streamuncertain.alerts.messages import Wording
from streamuncertain.alerts.schedule import Hours
from streamuncertain.pipeline.parameters import Parameter
from streamuncertain.rules import Expression
from streamuncertain.rules.terms import Vicinity
from streamuncertain.settings import Duration, Names, Probability, SettingError, Settings

UNKNOWN_GRACE_S = 120.0
UNSURE_GRACE_S = 600.0
"""Errors that drift, as GPS errors do, often make a rule likely for some minutes."""
FINEST_PROBABILITY = 1e-5
"""A test takes draws in inverse proportion to its threshold's distance from 0 or 1."""
ANNOUNCING = frozenset({"when", "message", "resolved_message", "severity", "repeat"})
"""The settings that play no part in testing a rule, once its condition has been compiled."""


class Alert(Settings):
    """Fires when there is enough evidence that a condition holds."""

    when: str = Field(description="The condition, in the rule language.")
    each: str | None = Field(
        None,
        description="A zone that `when` names. Keep an alert for each of its named places, and not "
        "one for them all: it fires on arrival and resolves on departure.",
    )
    probability: Probability = Field(0.95, description="Fire when it is more probable than this.")
    clear_probability: Probability | None = Field(
        None,
        description="Resolve when it is less probable than this. By default 0.5, or half of "
        "`probability` if that is 0.5 or less.",
    )
    for_s: Duration = Field(0.0, alias="for", description="How long it must hold before firing.")
    keep_firing_for: Duration = Field(
        0.0, description="How long it must be seen not to hold before resolving."
    )
    unknown_after: Duration | None = Field(
        None,
        description="Raise `<alert>.unknown` when for this long the rule cannot be evaluated, or "
        "stays quiet though it is more likely true than not. By default `for` plus 2 min for the "
        "first, and plus 10 min for the second.",
    )
    during: Hours | None = Field(
        None,
        description='Fire only at these times, in the config\'s `time_zone`: `"22:00-05:00"`, '
        '`"Mon-Fri 08:00-17:00"`, or a list of such. It resolves when they end.',
    )
    devices: Names | None = Field(
        None,
        min_length=1,
        description="Watch only these devices of a source that has many. They are then expected, "
        "so one that is never heard from is missed.",
    )
    severity: Severity = Field("warning", description="Sinks can be chosen by it.")
    repeat: Duration | None = Field(
        None, ge=1, description="Notify again this often, until resolved or acknowledged."
    )
    message: str | None = Field(
        None,
        description="Replaces the message on firing. `{gps.speed:kn}` is a value in a unit; "
        "`{gps.position:map}` is a link to a map; `{alert}`, `{device}`, `{zone}`, `{time}`, "
        "`{probability}` and `{measured}` are also known.",
    )

    resolved_message: str | None = Field(
        None, description="Replaces the message on resolving. It is written as `message` is."
    )

    @model_validator(mode="after")
    def _check_thresholds(self) -> "Alert":
        for name in ("probability", "clear_probability"):
            value = getattr(self, name) or 0.5
            if not FINEST_PROBABILITY <= value <= 1 - FINEST_PROBABILITY:
                remedy = "Keep it between 0.00001 and 0.99999. For fewer alarms, lengthen `for`."
                raise SettingError("is too near to certainty to test in time.", remedy, name)
        if self.clear_below >= self.probability:
            raise SettingError(
                f"is {self.clear_below:g}, but must be below probability ({self.probability:g}).",
                "The gap between the two is what keeps an alert from flapping.",
                "clear_probability",
            )
        return self

    @property
    def clear_below(self) -> float:
        return self.clear_probability or (0.5 if self.probability > 0.5 else self.probability / 2)

    @property
    def unknown_after_s(self) -> float:
        return self.for_s + UNKNOWN_GRACE_S if self.unknown_after is None else self.unknown_after

    @property
    def unsure_after_s(self) -> float:
        return self.for_s + UNSURE_GRACE_S if self.unknown_after is None else self.unknown_after


@dataclass(frozen=True)
class Rule:
    """`fingerprint` changes with what the rule means, and not with how it is announced."""

    name: str
    settings: Alert
    condition: Expression
    wording: Wording
    fingerprint: str
    unplaced_zones: Sequence[str]
    """Those of its zones that have no place until they are marked."""
    readings: Sequence[tuple[str, str]]
    """Each source and variable that it rests on, also through stages."""
    stages: Sequence[str]
    """Those that it rests on."""
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    """Those of its readings that the config sets for each device."""
    receivers: Sequence[str] = ()
    """The connected sources whose position it reads. A first fix from one may be wild, and the
    next is a second away, so the rule does not fire on it. A tracker may send no other."""

    def watches(self, device: str) -> bool:
        return self.settings.devices is None or device in self.settings.devices

    @property
    def vicinity(self) -> Vicinity | None:
        """Where alone it can hold. With `each`, that is about each of its places."""
        each = self.settings.each
        return next((near for near in self.condition.vicinities if each in (None, near.zone)), None)

    @property
    def sole_zone(self) -> str:
        """The zone that its events name, unless they name one of its places."""
        zones = self.condition.zones
        return zones[0] if len(zones) == 1 and not self.settings.each else ""


def gravest(rules: Iterable[Rule]) -> Severity:
    """Losing a source is as grave as the gravest rule that needs it, or else a warning."""
    return max([SEVERITIES[1], *(rule.settings.severity for rule in rules)], key=SEVERITIES.index)
