"""Recordings: every packet of a live run, as JSON Lines in files that are begun anew each hour.

Each line is handed to the operating system before it is decoded, so a kill loses nothing that
led to an event. A line torn by a kill is skipped on reading. Each file begins with the
pipeline's whole state, so it needs no earlier one.
"""

import json
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO, get_args, get_type_hints

import trio

from streamuncertain.alerts.saved import Saved, from_format_1, to_json
from streamuncertain.engine.commands import parse_command
from streamuncertain.engine.intake import Packet
from streamuncertain.engine.messages import Start
from streamuncertain.errors import InputError
from streamuncertain.files import open_bytes

VERSION = 2
ROTATE_AFTER_S = 3600.0
ROTATE_AFTER_BYTES = 64 * 2**20
LONGEST_LINE = 16 * 2**20

_SIGNATURE = b'{"format": "streamuncertain recording"'
_KINDS = get_args(get_type_hints(Packet)["kind"])

log = logging.getLogger("streamuncertain")


class Recorder:
    """A full disk stops the recording, loudly, and never the alerts."""

    def __init__(
        self,
        folder: Path,
        sources: Sequence[str],
        start: Start,
        saved: Callable[[], Sequence[Saved]],
    ) -> None:
        """`saved` gives the pipeline's state, once it has judged all that was written."""
        self._folder, self._saved, self._latest_s = folder, saved, start.wall_s
        self._header = {
            "format": "streamuncertain recording",
            "version": VERSION,
            "sources": sources,
        }
        self._failing = self._has_new_sources = False
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._begin(start)
        except OSError as error:
            cause = f"cannot record here: {error.strerror}."
            raise InputError(
                cause, "Give --record a folder that you can write to.", folder
            ) from error

    def write(self, packets: Sequence[Packet]) -> None:
        self._latest_s = packets[-1].time_s
        try:
            self._file.write(b"\n" * self._failing + b"".join(map(_encode, packets)))
        except OSError as error:
            self._complain(error)
        else:
            self._failing = False

    def note_sources(self, sources: Sequence[str]) -> None:
        """A file's header lists them, so a reload that changes them calls for a new file."""
        self._has_new_sources |= sources != self._header["sources"]
        self._header["sources"] = sources

    def is_due(self, wall_s: float) -> bool:
        """Whether it is time for a new file."""
        is_large = self._file.tell() - self._state_bytes > ROTATE_AFTER_BYTES
        return is_large or self._has_new_sources or abs(wall_s - self._begun_s) > ROTATE_AFTER_S

    async def rotate(self) -> None:
        self._has_new_sources = False
        previous, start = self._file, Start(self._latest_s, self._saved(), is_restart=False)
        try:
            await trio.to_thread.run_sync(self._begin, start)
        except OSError as error:
            self._begun_s = start.wall_s
            self._complain(error)
        else:
            previous.close()

    def close(self) -> None:
        self._file.close()

    def _begin(self, start: Start) -> None:
        # Numbered, so that names sort in the order written even if the clock is set back.
        taken = (path.name.partition("-")[0] for path in self._folder.glob("*-*.jsonl*"))
        number = 1 + max((int(each) for each in taken if each.isdigit()), default=0)
        name = f"{number:06}-{datetime.fromtimestamp(start.wall_s, UTC):%Y%m%dT%H%M%SZ}.jsonl"
        lines = [self._header, *([start.wall_s, "saved", "", vars(each)] for each in start.saved)]
        lines.append([start.wall_s, "start" if start.is_restart else "resume"])
        content = "".join(f"{to_json(line)}\n" for line in lines).encode()
        with (self._folder / name).open("xb") as file:
            file.write(content)
        self._file = (self._folder / name).open("ab", buffering=0)
        self._begun_s, self._state_bytes = start.wall_s, len(content)

    def _complain(self, error: OSError) -> None:
        if not self._failing:
            log.error("%s: not recording (%s). Alerts go on.", self._folder, error.strerror)
        self._failing = True


def recording_files(path: Path) -> list[Path]:
    """The recording's files in order; none if `path` is some other log."""
    files = sorted(path.glob("*.jsonl*")) if path.is_dir() else [path]
    files = [file for file in files if _is_recording(file)]
    if path.is_dir() and not files:
        remedy = "Name the logs in it, or a folder written by `run --record`."
        raise InputError("is a folder with no recording.", remedy, path)
    return files


def recorded_sources(file: Path) -> list[str]:
    with open_bytes(file) as stream:
        return _read_header(stream, file)[1]


def read_packets(stream: BinaryIO, file: Path, rejected: Counter[str]) -> Iterator[Packet]:
    (version, _), saved = _read_header(stream, file), list[Saved]()
    while line := stream.readline(LONGEST_LINE):
        if len(line) == LONGEST_LINE:
            cause = f"has a line of over {LONGEST_LINE // 2**20} MB."
            raise InputError(cause, "The recording is damaged: cut that line out.", file)
        try:
            if packet := _decode(json.loads(line), version, saved):
                yield packet
        except InputError:
            rejected["unknown command in the recording"] += 1
        except (ValueError, TypeError, AttributeError, LookupError):
            rejected["damaged line of the recording"] += 1


def _is_recording(file: Path) -> bool:
    with open_bytes(file) as stream:
        return stream.read(len(_SIGNATURE)) == _SIGNATURE


def _read_header(stream: BinaryIO, file: Path) -> tuple[int, list[str]]:
    try:
        header = json.loads(stream.readline(LONGEST_LINE))
        version, sources = header["version"], list(header["sources"])
    except (ValueError, KeyError, TypeError):
        raise InputError("has a damaged header.", "Leave this file out.", file, 1) from None
    if version not in range(1, VERSION + 1):
        cause = f"is a recording of version {version}, and this release reads up to {VERSION}."
        raise InputError(cause, "Upgrade streamuncertain.", file, 1)
    return version, sources


def _encode(packet: Packet) -> bytes:
    # Latin-1 maps bytes to text one for one, and leaves NMEA readable.
    if packet.kind in ("data", "retained"):
        packet = packet._replace(payload=packet.payload.decode("latin-1"))
    elif packet.kind == "request":
        packet = packet._replace(payload=packet.payload.model_dump(exclude_none=True))
    return json.dumps(packet[:2] if packet.kind == "tick" else packet).encode() + b"\n"


def _decode(line: list[Any], version: int, saved: list[Saved]) -> Packet | None:
    """`saved` gathers the lines of state that come before a beginning."""
    if line[1] == "saved":
        saved.append(Saved(**line[3]))
        return None
    packet = Packet(*line)
    if packet.kind not in _KINDS or not 0 <= packet.time_s < 1e11:
        raise ValueError(packet.kind)
    match packet.kind:
        case "data" | "retained":
            return packet._replace(payload=packet.payload.encode("latin-1"))
        case "request":
            packet.payload.pop("id", None)  # Format 1 kept the number that it had in the inbox.
            return packet._replace(payload=parse_command(packet.payload))
        case "start" | "resume":
            state = list(from_format_1(packet.payload or ()) if version == 1 else saved)
            return packet._replace(payload=Start(packet.time_s, state, packet.kind == "start"))
    return packet
