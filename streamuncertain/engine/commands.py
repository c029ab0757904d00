"""What people ask of a running pipeline, from the command line, the page or Python alike.

A command enters at the front, among the readings, and is recorded with them. Each actor that it
concerns then obeys it in turn, so a replay repeats it.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from streamuncertain.errors import InputError


class _Command(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class Mark(_Command):
    """Centre a circle on the present position, and arm the alerts that read it."""

    command: Literal["mark"] = "mark"
    zone: str | None = None
    source: str | None = None


class Acknowledge(_Command):
    """End the reminders and escalation of an alert, or of all. With `for_s`, it is a snooze."""

    command: Literal["ack"] = "ack"
    alert: str | None = None
    device: str | None = None
    zone: str | None = None
    for_s: float | None = Field(None, gt=0)


class Arm(_Command):
    """Resume an alert, all that read a stage or a zone, or all."""

    command: Literal["arm"] = "arm"
    name: str | None = None


class Disarm(_Command):
    """Stop an alert, all that read a stage or a zone, or all."""

    command: Literal["disarm"] = "disarm"
    name: str | None = None


class Forget(_Command):
    """Retire a device, so that its silence is no longer missed."""

    command: Literal["forget"] = "forget"
    device: str
    source: str | None = None


Command = Mark | Acknowledge | Arm | Disarm | Forget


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
        place = " ".join(map(str, first["loc"]))
        raise InputError(
            f"that is not a valid command: {place} {first['msg']}.".replace("  ", " ")
        ) from None
