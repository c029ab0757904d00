"""A live `run` as its own process, and what it uses. It reads /proc, so it needs Linux."""

import json
import os
import resource
import select
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.timing import COMMAND
from tests.conftest import wait_until


def resident_mb(pid: int) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 2**20


class Running:
    def __init__(self, process: "subprocess.Popen[bytes]", messages: Path) -> None:
        assert process.stdout
        self._events, self._pid = process.stdout, process.pid
        self._proc = Path(f"/proc/{process.pid}")
        self.messages = messages

    def cpu_s(self) -> float:
        ticks = (self._proc / "stat").read_text().rpartition(")")[2].split()[11:13]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    def limit_memory(self, most_bytes: int) -> None:
        """Its address space, as `ulimit -v` does."""
        resource.prlimit(self._pid, resource.RLIMIT_AS, (most_bytes, most_bytes))

    def peak_mb(self) -> float:
        return int((self._proc / "status").read_text().partition("VmHWM:")[2].split()[0]) / 1024

    def usage(self) -> dict[str, float]:
        return {
            "descriptors": len(list((self._proc / "fd").iterdir())),
            "threads": len(list((self._proc / "task").iterdir())),
            "MB": resident_mb(self._pid),
        }

    def has_raised(self, alert: str, within_s: float) -> bool:
        while select.select([self._events], [], [], within_s)[0]:
            if json.loads(self._events.readline())["alert"] == alert:
                return True
        return False


@contextmanager
def running(config: str, folder: Path, *options: str) -> Iterator[Running]:
    path, messages = folder / "live.yaml", folder / "messages"
    path.write_text(config)
    argv = [COMMAND, "run", str(path), "--state", str(folder / "state"), "--format", "json"]
    with (
        messages.open("wb") as stderr,
        subprocess.Popen(
            [*argv, *options], stdout=subprocess.PIPE, stderr=stderr, bufsize=0
        ) as process,
    ):
        try:
            wait_until(lambda: "Watching" in messages.read_text())
            yield Running(process, messages)
        finally:
            process.terminate()
