"""Finding the other programs that have a serial port open.

Linux and macOS let any number of programs open one port, and each byte then reaches only one of
them. Windows refuses the second program by itself.
"""

import os
import stat
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

LOCK_FOLDER = Path("/run/lock")


class PortUser(NamedTuple):
    pid: int
    program: str
    reads: bool = True


def other_users(port: str) -> list[PortUser]:
    """Those that the system shows us, which for most accounts is only that account's programs."""
    if sys.platform == "win32" or not Path(port).is_char_device():
        return []
    device = Path(port).resolve()
    found = _from_proc(device) if sys.platform == "linux" else _from_lsof(device)
    return [user for user in (*found, *_from_lock_file(device)) if user.pid != os.getpid()]


def _from_proc(device: Path) -> Iterator[PortUser]:
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # It has ended, or is another account's.
            files = _open_files(process)
            # The program behind a pseudo-terminal plays the device, and may hold both ends.
            if device.parent.name == "pts" and any(name.endswith("/ptmx") for _, name in files):
                continue
            for descriptor, name in files:
                if name == str(device):
                    reads = bool(os.lstat(descriptor).st_mode & stat.S_IRUSR)
                    yield PortUser(int(process.name), _program(process), reads)


def _open_files(process: Path) -> list[tuple[str, str]]:
    files = []
    with os.scandir(process / "fd") as descriptors:
        for descriptor in descriptors:
            with suppress(OSError):
                files.append((descriptor.path, os.readlink(descriptor)))  # noqa: PTH115 (faster)
    return files


def _from_lsof(device: Path) -> Iterator[PortUser]:
    with suppress(OSError, subprocess.TimeoutExpired):
        listing = subprocess.run(["lsof", "-t", device], capture_output=True, timeout=10).stdout
        yield from (PortUser(int(pid), "another program") for pid in listing.split())


def _from_lock_file(device: Path) -> Iterator[PortUser]:
    """minicom, Qt and others name themselves in a UUCP lock file, which any account can read."""
    with suppress(OSError, ValueError, IndexError):
        pid = int((LOCK_FOLDER / f"LCK..{device.name}").read_text().split()[0])
        yield PortUser(pid, _program(Path(f"/proc/{pid}")))


def _program(process: Path) -> str:
    return (process / "comm").read_text(errors="replace").strip()
