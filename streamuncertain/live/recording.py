"""Recordings: every packet of a live run, as JSON Lines in files that are begun anew each hour.

Each line is handed to the operating system before it is decoded, so a kill loses nothing that
led to an event. A line torn by a kill is skipped on reading.
"""

import json
import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, get_args, get_type_hints

from streamuncertain.engine.intake import Packet
from streamuncertain.errors import InputError
from streamuncertain.files import open_bytes

VERSION = 1
ROTATE_AFTER_S = 3600.0
ROTATE_AFTER_BYTES = 64 * 2**20
LONGEST_LINE = 16 * 2**20

_SIGNATURE = b'{"format": "streamuncertain recording"'
_KINDS = get_args(get_type_hints(Packet)["kind"])

log = logging.getLogger("streamuncertain")


class Recorder:
    """A full disk stops the recording, loudly, and never the alerts."""

    def __init__(self, folder: Path, sources: Sequence[str], start: Packet) -> None:
        self._folder = folder
        header = {"format": "streamuncertain recording", "version": VERSION, "sources": sources}
        self._header = json.dumps(header).encode() + b"\n"
        self._failing = False
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._begin(start.time_s)
        except OSError as error:
            cause = f"cannot record here: {error.strerror}."
            raise InputError(
                cause, "Give --record a folder that you can write to.", folder
            ) from error
        self.write([start])

    def write(self, packets: Sequence[Packet]) -> None:
        lines = b"".join(map(_encode, packets))
        try:
            age_s = abs(packets[0].time_s - self._begun_s)
            if age_s > ROTATE_AFTER_S or self._file.tell() > ROTATE_AFTER_BYTES:
                self._begin(packets[0].time_s, self._file)
            self._file.write(b"\n" * self._failing + lines)
        except OSError as error:
            if not self._failing:
                log.error("%s: not recording (%s). Alerts go on.", self._folder, error.strerror)
            self._failing = True
        else:
            self._failing = False

    def close(self) -> None:
        self._file.close()

    def _begin(self, time_s: float, previous: BinaryIO | None = None) -> None:
        # Numbered, so that names sort in the order written even if the clock is set back.
        taken = (path.name.partition("-")[0] for path in self._folder.glob("*-*.jsonl*"))
        number = 1 + max((int(each) for each in taken if each.isdigit()), default=0)
        name = f"{number:06}-{datetime.fromtimestamp(time_s, UTC):%Y%m%dT%H%M%SZ}.jsonl"
        file = (self._folder / name).open("xb", buffering=0)
        if previous:
            previous.close()
        self._file, self._begun_s = file, time_s
        self._file.write(self._header)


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
        sources: list[str] = _read_header(stream, file)["sources"]
    return sources


def read_packets(stream: BinaryIO, file: Path, rejected: Counter[str]) -> Iterator[Packet]:
    _read_header(stream, file)
    while line := stream.readline(LONGEST_LINE):
        if len(line) == LONGEST_LINE:
            cause = f"has a line of over {LONGEST_LINE // 2**20} MB."
            raise InputError(cause, "The recording is damaged: cut that line out.", file)
        try:
            yield _decode(line)
        except (ValueError, TypeError, AttributeError):
            rejected["damaged line of the recording"] += 1


def _is_recording(file: Path) -> bool:
    with open_bytes(file) as stream:
        return stream.read(len(_SIGNATURE)) == _SIGNATURE


def _read_header(stream: BinaryIO, file: Path) -> dict[str, list[str]]:
    try:
        header = json.loads(stream.readline(LONGEST_LINE))
        version, sources = header["version"], list(header["sources"])
    except (ValueError, KeyError, TypeError):
        raise InputError("has a damaged header.", "Leave this file out.", file, 1) from None
    if version != VERSION:
        cause = f"is a recording of version {version}, and this release reads {VERSION}."
        raise InputError(cause, "Upgrade streamuncertain.", file, 1)
    return {"sources": sources}


def _encode(packet: Packet) -> bytes:
    if packet.kind == "data":  # Latin-1 maps bytes to text one for one, and leaves NMEA readable.
        packet = packet._replace(payload=packet.payload.decode("latin-1"))
    return json.dumps(packet[:2] if packet.kind == "tick" else packet).encode() + b"\n"


def _decode(line: bytes) -> Packet:
    packet = Packet(*json.loads(line))
    if packet.kind not in _KINDS or not 0 <= packet.time_s < 1e11:
        raise ValueError(packet.kind)
    if packet.kind == "data":
        return packet._replace(payload=packet.payload.encode("latin-1"))
    return packet
