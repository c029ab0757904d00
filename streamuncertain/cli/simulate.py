"""`streamuncertain simulate`: a log played on a pseudo-terminal, as its device would send it."""

import logging
import os
import re
import select
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import click

from streamuncertain.cli.options import PATH, positive_number
from streamuncertain.errors import InputError
from streamuncertain.files import open_bytes
from streamuncertain.pipeline.driver import Decoder, Driver
from streamuncertain.settings import find_plugin
from streamuncertain.transports.listening import nmea_addresses

_SAVED_BY_A_PROGRAM = re.compile(rb'<\?xml|<gpx|"streamuncertain recording"')
_LONGEST_GAP_S = 3600.0
"""A longer step between two times is a jump of the clock, and is not waited for."""
_SETTLE_S = 0.3
"""A program empties a port as it opens it, and must read the last line before the port goes."""


@click.command()
@click.argument("log", type=PATH)
@click.option("--link", type=PATH, help="Also name the port so, for a config to use.")
@click.option(
    "--speed", type=positive_number, metavar="N", default=1.0, help="Play this many times as fast."
)
@click.option(
    "--interval",
    "interval_s",
    type=positive_number,
    metavar="SECONDS",
    default=1.0,
    help="Seconds between lines, for a log that has no NMEA times (default 1).",
)
@click.option("--loop", is_flag=True, help="Start again at the end.")
def command(log: Path, link: Path | None, speed: float, interval_s: float, loop: bool) -> None:
    """Play LOG on a pseudo-terminal, whose name is printed.

    It plays while a program has the port open, at the pace of the log's own times. At the end
    the port disappears, as if the device had been unplugged.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the link is removed.
    with open_bytes(log) as stream:
        if not (start := stream.read(200)):
            raise InputError("is empty.", "Name a log of what a device sent.", log)
        if _SAVED_BY_A_PROGRAM.search(start):
            remedy = f"Play it through a config: streamuncertain replay CONFIG {log} --speed 1"
            raise InputError("is not what a device sends.", remedy, log)
        with _pseudo_terminal(link) as (terminal, name), suppress(KeyboardInterrupt):
            click.echo(name)
            logging.getLogger("streamuncertain").info("Set `port: %s`. Ctrl-C stops.", name)
            _await_reader(terminal)
            while True:
                _play(terminal, paced_lines(stream, interval_s), speed)
                if not loop:
                    break
                time.sleep(interval_s / speed)
            time.sleep(_SETTLE_S)


def paced_lines(stream: BinaryIO, interval_s: float) -> Iterator[tuple[float, bytes]]:
    """Each line, with the time to wait before it."""
    nmea = find_plugin(Driver, "nmea")()
    stream.seek(0)
    is_timed = _time_in(start := stream.read(1 << 16), nmea.decoder()) is not None
    # Instruments send a round of different sentences, and then the first kind again.
    opener = b"" if is_timed else "".join(nmea_addresses(start)[:1]).encode()
    stream.seek(0)
    decoder, last_s = nmea.decoder(), None
    while line := stream.readline(4096):
        wait_s = interval_s if not is_timed and opener in line else 0.0
        if (time_s := _time_in(line, decoder)) is not None:
            step_s = 0.0 if last_s is None else (time_s - last_s) % 86_400
            wait_s, last_s = step_s if step_s < _LONGEST_GAP_S else 0.0, time_s
        yield wait_s, line


def _time_in(data: bytes, decoder: Decoder) -> float | None:
    """The time of the latest burst of sentences that begins in these bytes."""
    decoder.feed(data, 0.0)
    decoder.pause(0.0)
    return float(readings.time_s[-1]) if (readings := decoder.take()) else None


def _play(terminal: int, lines: Iterator[tuple[float, bytes]], speed: float) -> None:
    due_s = time.monotonic()
    for wait_s, line in lines:
        due_s += wait_s / speed
        time.sleep(max(0.0, due_s - time.monotonic()))
        while line:
            if not _is_open(terminal):
                _await_reader(terminal)
                due_s = time.monotonic()
            select.select([], [terminal], [], 0.1)
            with suppress(OSError):  # It is full, or has just been closed.
                line = line[os.write(terminal, line) :]


def _await_reader(terminal: int) -> None:
    while not _is_open(terminal):
        time.sleep(0.05)
    time.sleep(_SETTLE_S)


def _is_open(terminal: int) -> bool:
    """Whether a program has the other end. What it has written is discarded."""
    try:
        return bool(os.read(terminal, 4096))
    except OSError as error:
        return isinstance(error, BlockingIOError)


@contextmanager
def _pseudo_terminal(link: Path | None) -> Iterator[tuple[int, str]]:
    if sys.platform == "win32":
        remedy = "Play the log through a config instead: streamuncertain replay --speed 1"
        raise InputError("Windows has no pseudo-terminals.", remedy)
    import tty

    terminal, port = os.openpty()
    name = os.ttyname(port)
    tty.setraw(port)
    os.close(port)
    os.set_blocking(terminal, False)
    try:
        with _linked(link, name):
            yield terminal, str(link or name)
    finally:
        os.close(terminal)


@contextmanager
def _linked(link: Path | None, name: str) -> Iterator[None]:
    if link is None:
        yield
        return
    try:
        # A play that was killed leaves its link, which may by now lead to our own terminal.
        if link.is_symlink() and (not link.exists() or link.samefile(name)):
            link.unlink()
        link.symlink_to(name)
    except OSError as error:
        raise InputError(
            f"cannot be made: {error.strerror}.", "Choose another --link.", link
        ) from error
    try:
        yield
    finally:
        link.unlink(missing_ok=True)
