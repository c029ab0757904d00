"""What a driver provides: bytes from a device, readings from bytes, estimates from readings."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, BinaryIO, ClassVar, Protocol, Self

from pydantic import BeforeValidator, Field

from streamuncertain.core.arrays import Bools, Floats
from streamuncertain.pipeline.batch import Records
from streamuncertain.pipeline.values import Kinds, Value
from streamuncertain.settings import Duration, Plugin, Settings

FIX_COLUMNS = (
    "lat",
    "lon",
    "speed_mps",  # As the receiver reported it, usually from Doppler.
    "course_deg",
    "hdop",
    "satellites",
    "quality",  # As in GGA: 1 plain, 2 differential, 4 RTK fixed, 5 RTK float.
    "accuracy_m",  # As an app or a file states it.
    "sigma_east_m",  # From GST.
    "sigma_north_m",
)
"""The columns of a position source. Only `lat` and `lon` must be present."""

CONNECTION_SETTINGS = frozenset(
    "port baud host device broker username password token ca_file listen client_id".split()  # noqa: SIM905
)
"""The settings that say how to reach a device, which a replay does without."""
_WATCH_SETTINGS = frozenset(["devices", "parameters", "most_devices", "stale_after"])
"""Those that the pipeline reads, and no driver."""


@dataclass(frozen=True)
class Readings:
    """Valid records as the device gave them, in SI and in the order read. NaN: not reported."""

    time_s: Floats
    """Seconds since 1970. Live, a record that has no time of its own takes its arrival's."""
    arrival_s: Floats
    """When the data that completed the record arrived; NaN in a log that does not say."""
    columns: Mapping[str, Floats]
    device: Sequence[str] | None = None
    """Each record's device, from a source that has many."""
    partial: Bools | None = None
    """Records that do not show the source to be alive: a depth, while the GPS has no fix. One
    with no value at all tells only the time and the device."""
    retained: Bools | None = None
    """Records that a broker had kept from before we connected. They are as old as their time."""
    in_order: bool = False
    """Set by the pipeline, once it has put in order a log that has no times of arrival."""

    def __len__(self) -> int:
        return len(self.time_s)


class Decoder(ABC):
    """Turns bytes into readings, with no I/O and no clock, however the bytes are cut.

    A recording is replayed by making the same calls again.
    """

    connected_s = math.nan
    """When the live connection last opened, by the clock of arrivals. The pipeline sets it."""

    def __init__(self) -> None:
        self.rejected: Counter[str] = Counter()
        """What was not used, by a reason such as "bad checksum"."""

    @abstractmethod
    def feed(self, data: bytes, arrival_s: float, topic: str = "") -> None:
        """Take in bytes. Bad ones are counted, never raised, and never grow memory."""

    @abstractmethod
    def take(self) -> Readings | None:
        """The records completed since the last call, if any."""

    def feed_retained(self, data: bytes, arrival_s: float, topic: str) -> None:  # noqa: B027
        """Take in a message that a broker had kept. Use it only if it states its time."""

    def connected(self) -> None:  # noqa: B027
        """A live connection has opened, so what comes next may begin in mid-record."""

    def pause(self, arrival_s: float) -> None:  # noqa: B027
        """The connection has been quiet for a moment: complete any record that only waits."""

    def finish(self) -> None:
        """A file has ended: complete every record."""
        self.pause(math.nan)

    def why_nothing(self) -> tuple[str, str]:
        """The cause and the remedy, for a file that gave no reading."""
        return "has no reading", "Check that this is the log you meant."


class Inlet(Protocol):
    """Where a driver puts what it hears. The pipeline stamps, records and decodes it."""

    @property
    def identity(self) -> str:
        """The same in every run of this source on this state file, and in no other."""

    async def connected(self, where: str) -> None:
        """Say that the connection is open. `where` is shown to the user, so has no secret."""

    async def send(self, data: bytes, topic: str = "", retained: bool = False) -> None:
        """Pass on bytes at once. Waits only if the pipeline is behind."""

    async def taken(self) -> bool:
        """Wait until all that was sent so far has been judged, and its effects are on disk.

        False if it was judged, but the disk could not be written.
        """


@dataclass(frozen=True)
class Log:
    """An open file to replay, already decompressed. `stream` can `peek` and `seek(0)`."""

    path: Path
    stream: BinaryIO
    rejected: Counter[str]
    """For the reader to count what it did not use, by reason."""

    def head(self) -> bytes:
        """The file's first bytes, by which to tell its format."""
        start = self.stream.read(1 << 16)
        self.stream.seek(0)
        return start


ErrorModel = Callable[[Records, Mapping[str, Floats]], Mapping[str, Value]]
"""From the columns of some readings to the source's variables. May keep state by device."""


def _by_name(devices: Any) -> Any:
    if isinstance(devices, list) and all(isinstance(name, str | int) for name in devices):
        devices = dict.fromkeys(devices)
    if isinstance(devices, dict):
        return {str(name): parameters or {} for name, parameters in devices.items()}
    return devices


class ManyDevices(Settings):
    """Settings of a driver whose readings can name their device."""

    devices: Annotated[
        dict[str, dict[str, Any]],
        BeforeValidator(
            _by_name, json_schema_input_type=list[str] | dict[str, dict[str, Any] | None]
        ),
    ] = Field(
        {},
        description="The devices that are expected, so that one never heard from is missed. Each "
        "may have parameters, which rules read as variables: `van7: {limit: 90 km/h}`.",
    )
    parameters: dict[str, Any] = Field(
        {}, description="The parameters of any device that does not set its own."
    )
    most_devices: int = Field(
        10_000,
        ge=1,
        description="Further names are refused, with the alert `<source>.full`, so that a flood "
        "cannot fill memory.",
    )


class Driver(Plugin):
    """A kind of source. The fields of a subclass are its settings in YAML."""

    group: ClassVar[str] = "streamuncertain.drivers"
    other_columns: ClassVar[Sequence[str]] = ()
    """Any columns that its readings have besides its variables and `FIX_COLUMNS`."""
    takes_messages: ClassVar[bool] = False
    """Its devices send messages when they choose, as phones do. So the first may be long in
    coming, and one that repeats an old fix is a ping."""
    settings_of_meaning: ClassVar[frozenset[str]] = frozenset()
    """Settings that `listen` does not use, so a reload changes them and keeps the connection."""

    stale_after: Duration | None = Field(
        None,
        gt=0,
        description="Raise `<source>.stale` after this long without a valid record. By default "
        "ten usual intervals and at least 30 s, and 30 min until an interval is known.",
    )

    @property
    def many_devices(self) -> bool:
        """Whether readings name their device."""
        return False

    @property
    def usual_interval_s(self) -> float:
        """The time between records, as far as the settings tell it."""
        return 1.0

    @property
    def guesses_times(self) -> bool:
        """Whether what it takes for a record's time may be another, such as that of power-on."""
        return False

    def prepare(self) -> None:
        """Before a live run: raise `InputError` for what no retry could mend. Opens nothing."""

    def running(self) -> AbstractContextManager[None]:
        """Surrounds all of a run's calls of `listen`, for state that outlives one connection."""
        return nullcontext()

    def settings_of(self, variable: str) -> object:
        """The settings that give a variable its meaning. A change starts its alerts afresh."""
        sections = (each for each in vars(self).values() if isinstance(each, Mapping))
        found = [each[variable] for each in sections if isinstance(each.get(variable), Settings)]
        return [
            {key: getattr(each, key) for key in sorted(each.model_fields_set)} for each in found
        ]

    def differences(self, other: Self) -> set[str]:
        """The settings in which they differ, as they are spelt in a config."""
        fields = type(self).model_fields.items()
        return {
            f.alias or name for name, f in fields if getattr(self, name) != getattr(other, name)
        }

    def decodes_as(self, other: "Driver") -> bool:
        return type(other) is type(self) and self.differences(other) <= _WATCH_SETTINGS

    def connects_as(self, other: "Driver") -> bool:
        unused = _WATCH_SETTINGS | self.settings_of_meaning
        return type(other) is type(self) and self.differences(other) <= unused

    def estimator_after(self, name: str, old: Self, model: ErrorModel) -> ErrorModel | None:
        """At a reload: one that knows what the old settings' `model` had learnt, if that holds."""
        return model if self.differences(old) <= _WATCH_SETTINGS | CONNECTION_SETTINGS else None

    @abstractmethod
    def variables(self) -> Kinds:
        """What rules can ask of this source."""

    @abstractmethod
    async def listen(self, inlet: Inlet) -> None:
        """Connect, and pass on bytes until cancelled.

        Returning or raising ends this connection only: it is tried again, with back-off.
        Raise `InputError` for a failure that the user can do something about.
        """

    @abstractmethod
    def decoder(self) -> Decoder:
        """A new decoder for what `listen` passes on."""

    def log_decoder(self, log: Log) -> Decoder:
        """A new decoder for a file. Override it if logs come in other formats than the device's."""
        return self.decoder()

    def read_log(self, log: Log) -> Iterator[Readings]:
        """A file's records, a few thousand at a time. Raises `InputError` if it has none."""
        from streamuncertain.pipeline.file_transport import decode_file

        return decode_file(log, self.log_decoder)

    @abstractmethod
    def estimator(self, name: str) -> ErrorModel:
        """A new error model for the source called `name`."""
