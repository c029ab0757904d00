"""A file of rule tests, as written."""

from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, ConfigDict, Field, PlainValidator, model_validator

from streamuncertain import units
from streamuncertain.alerts.event import Severity, State
from streamuncertain.config.document import Document
from streamuncertain.config.validation import validate
from streamuncertain.engine.commands import Command, parse_command
from streamuncertain.errors import InputError
from streamuncertain.settings import Duration, ExistingFile, Length, Settings


class Moment(NamedTuple):
    """A date and time, or a duration counted from the first record."""

    seconds: float
    is_relative: bool

    def after(self, start_s: float) -> float:
        return self.seconds + start_s * self.is_relative


def _read_moment(written: Any) -> Moment:
    if type(written) is date or (isinstance(written, str) and ":" in written):
        try:
            written = datetime.fromisoformat(str(written))
        except ValueError:
            remedy = "Write 2026-05-01T02:14:07Z, or a time since the first record: 5 min"
            raise InputError(f"{written!r} is not a time.", remedy) from None
    if isinstance(written, datetime):
        return Moment(written.replace(tzinfo=written.tzinfo or UTC).timestamp(), False)
    if str(written) == "0":
        return Moment(0.0, True)
    return Moment(units.parse_quantity(written, units.TIME).difference, True)


When = Annotated[Moment, PlainValidator(_read_moment)]
_MAY_BE_BLANK = BeforeValidator(lambda entries: [] if entries is None else entries)


class Expected(Settings):
    """An event that must come."""

    time: When = Field(description="A date and time, or a duration since the first record.")
    alert: str = Field(description="Its name, such as `dragging` or `gps.stale`.")
    state: State = Field("firing", description="Whether it fires or resolves.")
    device: str | None = Field(None, description="By default, any.")
    zone: str | None = Field(None, description="The named place. By default, any.")
    severity: Severity | None = Field(None, description="By default, any.")
    message: str | None = Field(None, description="Words that its message must hold.")
    within: Duration | None = Field(None, description="Replaces the file's `tolerance`.")


class Silence(Settings):
    """A span in which nothing may be firing. `--update` never accepts a change to that."""

    alert: str | None = Field(None, description="By default, every alert.")
    device: str | None = Field(None, description="By default, every device.")
    zone: str | None = Field(None, description="By default, every named place.")
    begin: When | None = Field(None, alias="from", description="By default, the start.")
    until: When | None = Field(None, description="By default, the end.")


class Reading(Settings):
    """An inline reading: its variables by name, with units. A position is `lat` and `lon`."""

    model_config = ConfigDict(extra="allow")

    time: When = Field(description="A date and time, or a duration since the start.")
    lasting: Duration = Field(0.0, alias="for", description="Repeat the reading for this long.")
    every: Duration = Field(1.0, gt=0, description="The time between those repeats.")
    device: str | None = Field(None, description="For a source that has many.")


class Order(Settings):
    """A command, as if it were typed at that time. The test fails if it is refused."""

    time: When = Field(description="A date and time, or a duration since the first record.")
    do: Literal["mark", "veer", "arm", "disarm", "ack"] = Field(description="The command.")
    name: str | None = Field(None, description="The anchor, circle or alert, if there are several.")
    cable: Length | None = Field(None, description="For `mark` and `veer`.")
    radius: Length | None = Field(None, description="For `mark`.")
    at: str | None = Field(None, description="For `mark`: a latitude and longitude.")
    bearing: float | None = Field(None, description="For `mark`, in degrees.")
    distance: Length | None = Field(None, description="For `mark`, with `bearing`.")

    @model_validator(mode="after")
    def _check_command(self) -> "Order":
        assert self.command
        return self

    @property
    def command(self) -> Command:
        given = {
            {"mark": "zone", "ack": "alert"}.get(self.do, "name"): self.name,
            "cable_m": self.cable,
            "radius_m": self.radius,
            "at": self.at,
            "bearing_deg": self.bearing,
            "distance_m": self.distance,
        }
        return parse_command(
            {"command": self.do} | {k: v for k, v in given.items() if v is not None}
        )


class Case(Settings):
    """One replay. Any event that is not listed under `expect` fails it."""

    name: str = Field(description="What it shows.")
    logs: Annotated[list[str], BeforeValidator(lambda x: [x] if isinstance(x, str) else x)] = Field(
        [], description="Each `LOG` or `SOURCE=LOG`, relative to this file. A name may hold `*`."
    )
    readings: dict[str, list[Reading]] = Field({}, description="In place of logs, by source.")
    commands: Annotated[list[Order], _MAY_BE_BLANK] = Field(
        [], description="Marks and other commands, each at its time."
    )
    expect: Annotated[list[Expected], _MAY_BE_BLANK] = Field(
        [], description="All the events that must come."
    )
    silence: Annotated[list[Silence], _MAY_BE_BLANK] = Field(
        [], description="Where there must be no alert."
    )

    @model_validator(mode="after")
    def _check_input(self) -> "Case":
        if bool(self.logs) == any(self.readings.values()):
            raise InputError("needs either logs or readings.", "For example: logs: [night.nmea]")
        if len(self._relative_readings()) > 1:
            raise InputError(
                "has readings both at dates and at durations.", "Use one kind of time."
            )
        return self

    def start_s(self, first_record_s: float) -> float:
        """What durations count from: the same zero as its readings', or else the first record."""
        return 0.0 if True in self._relative_readings() else first_record_s

    def _relative_readings(self) -> set[bool]:
        return {each.time.is_relative for written in self.readings.values() for each in written}


class RuleTests(Settings):
    """A file for `streamuncertain test`."""

    config: ExistingFile = Field(description="The config under test, relative to this file.")
    tolerance: Duration = Field(5.0, description="How early or late an event may be.")
    tests: list[Case] = Field(min_length=1, description="The replays.")


def read_tests(path: Path) -> tuple[RuleTests, Document]:
    document = Document(path)
    if isinstance(document.data, dict) and "sources" in document.data:
        remedy = "Name a file of tests, such as the NAME.test.yaml that `init` writes."
        raise InputError("is a config, not a file of rule tests.", remedy, path)
    tests = validate(document, RuleTests, document.data)
    document.check()
    assert tests is not None
    return tests, document
