"""What people ask of a running pipeline, from the command line, the page or Python alike.

A command enters at the front, among the readings, and is recorded with them. Each actor that it
concerns then obeys it in turn, so a replay repeats it.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from streamuncertain.errors import InputError, did_you_mean
from streamuncertain.models.anchor.tackle import LONGEST_CABLE_M, SHORTEST_CABLE_M
from streamuncertain.settings import composed

_DeviceName = Annotated[str, AfterValidator(composed)]


class _Command(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class Mark(_Command):
    """Let go an anchor or centre a circle, and arm the alerts that read it.

    The place is the present position, or a bearing and distance from it, or `at` as it was typed.
    """

    command: Literal["mark"] = "mark"
    zone: str | None = None
    source: str | None = None
    cable_m: float | None = Field(None, ge=SHORTEST_CABLE_M, le=LONGEST_CABLE_M)
    radius_m: float | None = Field(None, gt=0, le=1e6)
    at: str | None = Field(None, min_length=1, max_length=80)
    bearing_deg: float | None = Field(None, ge=0, le=360)
    distance_m: float | None = Field(None, ge=0, le=1e4)

    @model_validator(mode="after")
    def _check_place(self) -> "Mark":
        if (self.bearing_deg is None) != (self.distance_m is None):
            raise ValueError("a bearing and a distance go together")
        if self.at and self.distance_m is not None:
            raise ValueError("give coordinates, or a bearing and a distance, but not both")
        return self


class Veer(_Command):
    """Change the length of cable on an anchor that stays where it is."""

    command: Literal["veer"] = "veer"
    name: str | None = None
    cable_m: float = Field(ge=SHORTEST_CABLE_M, le=LONGEST_CABLE_M)


class Status(_Command):
    """Say what is armed, pending, firing and silent, and each rule's present value."""

    command: Literal["status"] = "status"
    as_json: bool = False


class Acknowledge(_Command):
    """End the reminders and escalation of an alert, or of all. With `for_s`, it is a snooze."""

    command: Literal["ack"] = "ack"
    alert: str | None = None
    device: _DeviceName | None = None
    zone: str | None = None
    for_s: float | None = Field(None, gt=0)


class Arm(_Command):
    """Resume an alert, all that read a stage or a zone, or all."""

    command: Literal["arm"] = "arm"
    name: str | None = None


class Disarm(_Command):
    """Stop an alert, all that read a stage or a zone, or all. It weighs an anchor."""

    command: Literal["disarm"] = "disarm"
    name: str | None = None


class Forget(_Command):
    """Retire a device, so that its silence is no longer missed."""

    command: Literal["forget"] = "forget"
    device: _DeviceName
    source: str | None = None


class Reload(_Command):
    """Take a changed config: the one that is running, unless `config` names another file.

    Only one that was accepted is recorded. It then holds nothing of the config, which may have
    secrets, but names the sources whose standing readings were judged again.
    """

    command: Literal["reload"] = "reload"
    config: str | None = None
    recheck: tuple[str, ...] = ()


Command = Mark | Veer | Status | Acknowledge | Arm | Disarm | Forget | Reload


@dataclass(frozen=True)
class Reply:
    text: str
    ok: bool = True

    @classmethod
    def refusing(cls, error: InputError) -> "Reply":
        return cls(str(error), ok=False)


def parse_command(data: Any) -> Command:
    """From JSON. One that is unknown or malformed is an `InputError`."""
    reader: TypeAdapter[Command] = TypeAdapter(Annotated[Command, Field(discriminator="command")])
    try:
        return reader.validate_python(data)
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "union_tag_invalid":
            names = (each.model_fields["command"].default for each in get_args(Command))
            cause = f"{data['command']} is not a valid command."
            raise InputError(cause, did_you_mean(data["command"], names)) from None
        place = " ".join(map(str, first["loc"]))
        cause = f"{place}: {first['msg'].removeprefix('Value error, ')}".removeprefix(": ")
        raise InputError(f"that is not a valid command: {cause}.") from None
