"""Feeds a pipeline from files: plain logs merged by time, or a recording."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from glob import glob
from itertools import chain, groupby, islice
from pathlib import Path
from typing import BinaryIO

from streamuncertain.config.plan import Plan
from streamuncertain.engine.intake import Intake, Packet
from streamuncertain.engine.messages import Arrivals, Run, Start
from streamuncertain.errors import InputError, did_you_mean
from streamuncertain.files import open_bytes
from streamuncertain.live.recording import read_packets, recorded_sources, recording_files
from streamuncertain.pipeline.driver import Log, Readings
from streamuncertain.runner.merge import merged
from streamuncertain.runner.skim import runs_forwards

LONG_BYTES, _USUAL_EXPANSION = 4 << 20, 4
_PACKETS_AT_A_TIME = 4096

log = logging.getLogger("streamuncertain")


class Logs:
    """The logs named on a command line, each as `PATH` or `SOURCE=PATH`."""

    def __init__(self, plan: Plan, arguments: Sequence[str | Path], folder: Path = Path()) -> None:
        self._config, self._sources = plan.path, plan.sources
        self.rejected = {name: Counter[str]() for name in plan.sources}
        self._plain: list[tuple[str, Path]] = []
        self._recording: list[Path] = []
        for argument in expand_stars(arguments, folder):
            source, path = self._split(argument, folder)
            if path.exists() and not (path.is_file() or path.is_dir()):
                remedy = "Save a pipe's output to a file first. For a device, use `run`."
                raise InputError("is not a file.", remedy, path)
            if files := recording_files(path):
                self._recording += files
            else:
                self._plain.append((source or self._source_of(path), path))
        if self._plain and self._recording:
            cause = "a recording holds all of its sources, and cannot be mixed with other logs."
            raise InputError(cause, "Replay them one at a time.", self._plain[0][1])
        self._check_sources()
        self.files = self._recording or [path for _, path in self._plain]
        self.total_bytes = sum(file.stat().st_size for file in self.files)
        self.are_read_whole = not self._recording and all(
            self._sources[source].many_devices for source, _ in self._plain
        )
        """Whether no record is given until all are read, since they may be in any order."""
        self._finished_bytes = 0
        self._open: list[BinaryIO] = []

    def bytes_read(self) -> int:
        places = (os.lseek(stream.fileno(), 0, os.SEEK_CUR) for stream in self._open)
        return self._finished_bytes + sum(places)

    def __iter__(self) -> Iterator[Run]:
        if self._recording:
            return self._recorded_runs()
        logs = [(name, self._read(name, path)) for name, path in self._plain]
        return merged(logs, self.rejected, self._streamed())

    def _streamed(self) -> set[int]:
        """Short logs are read whole and sorted, and so is a long one that does not run forwards."""
        packed_bytes = sum(file.stat().st_size for file in self.files if file.suffix == ".gz")
        if self.total_bytes + _USUAL_EXPANSION * packed_bytes < LONG_BYTES:
            return set()
        drivers = ((self._sources[name], path) for name, path in self._plain)
        return {
            place
            for place, (driver, path) in enumerate(drivers)
            if not driver.many_devices and runs_forwards(driver, path)
        }

    def _split(self, argument: str, folder: Path) -> tuple[str, Path]:
        source, equals, path = argument.partition("=")
        if not equals or not source.isidentifier() or (folder / argument).exists():
            return "", folder / argument
        if source not in self._sources:
            remedy = did_you_mean(source, self._sources)
            raise InputError(f"there is no source named {source}.", remedy, self._config)
        return source, folder / Path(path).expanduser()

    def _source_of(self, path: Path) -> str:
        if (stem := path.name.partition(".")[0]) in self._sources:
            return stem
        first, *others = self._sources
        if others:
            cause = f"could belong to any of the sources {', '.join(self._sources)}."
            raise InputError(cause, f"Say which, as in {first}={path}", path)
        return first

    def _check_sources(self) -> None:
        heard = {source for source, _ in self._plain}
        heard.update(source for file in self._recording for source in recorded_sources(file))
        if not heard & self._sources.keys():
            cause = (
                f"records the sources {', '.join(sorted(heard))}, and the config has none of them."
            )
            raise InputError(cause, "Give the sources the same names.", self._recording[0])
        for name in self._sources.keys() - heard:
            log.warning("%s has no log, so it will go stale. Give it one as %s=LOG.", name, name)

    @contextmanager
    def _reading(self, path: Path) -> Iterator[BinaryIO]:
        with open_bytes(path) as stream:
            self._open.append(stream)
            try:
                yield stream
            finally:
                self._open.remove(stream)
                self._finished_bytes += path.stat().st_size

    def _read(self, source: str, path: Path) -> Iterator[Readings]:
        with self._reading(path) as stream:
            yield from self._sources[source].read_log(Log(path, stream, self.rejected[source]))

    def _recorded_runs(self) -> Iterator[Run]:
        started, latest_s = 0, None

        def run_number(packet: Packet) -> int:
            """A file that does not follow on from the last begins from the state that it holds."""
            nonlocal started, latest_s
            started += packet.kind == "start" or (
                packet.kind == "resume" and packet.time_s != latest_s
            )
            latest_s = packet.time_s
            return started

        for _, packets in groupby(self._packets(), run_number):
            first = next(packets)
            start = first.payload if first.kind in ("start", "resume") else Start(first.time_s)
            yield Run(start, self._decode(start, chain([first], packets)))  # noqa: B031

    def _packets(self) -> Iterator[Packet]:
        for file in self._recording:
            with self._reading(file) as stream:
                yield from read_packets(stream, file, next(iter(self.rejected.values())))

    def _decode(self, start: Start, packets: Iterator[Packet]) -> Iterator[Arrivals]:
        intake = Intake(self._sources, start.clock_s, start.offset_s)
        for first in packets:
            yield from intake.take(chain([first], islice(packets, _PACKETS_AT_A_TIME)))
        for name, counts in intake.rejected.items():
            self.rejected[name] += counts


def expand_stars(arguments: Sequence[str | Path], folder: Path = Path()) -> Iterator[str]:
    """No shell does so in a rule test, or after `SOURCE=`. What matches nothing is kept."""
    for argument in map(str, arguments):
        source, equals, pattern = argument.rpartition("=")
        # Unlike Path.glob, this takes an absolute pattern.
        found = glob(pattern, root_dir=folder) if "*" in pattern else []  # noqa: PTH207
        yield from [source + equals + path for path in sorted(found)] or [argument]
