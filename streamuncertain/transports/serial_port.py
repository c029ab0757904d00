"""A serial port for trio, with errors that say what to do."""

import errno
import os
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path

import serial
import trio

from streamuncertain.errors import InputError
from streamuncertain.transports.port_users import other_users

if sys.platform == "win32":
    _FAILURES: tuple[type[Exception], ...] = (OSError,)
else:
    import termios

    _FAILURES = (OSError, termios.error)

_SEE_DEVICES = "`streamuncertain devices` lists the ports."


class PolledPort:
    """Waits for bytes in trio's own event loop."""

    read_timeout_s: float | None = 0

    def __init__(self, port: serial.Serial) -> None:
        self._port = port

    async def receive(self) -> bytes:
        """Whatever has arrived, as soon as anything has."""
        with self._unplugging():
            while not (data := await self._read()):
                pass
        return data

    async def send(self, data: bytes) -> None:
        with self._unplugging():
            await trio.to_thread.run_sync(self._port.write, data)

    def set_baud(self, baud: int) -> None:
        with self._unplugging():
            self._port.baudrate = baud

    async def _read(self) -> bytes:
        await trio.lowlevel.wait_readable(self._port.fileno())
        return self._port.read(4096)

    @contextmanager
    def _unplugging(self) -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            cause = f"{self._port.port} has been unplugged, or another program is reading it."
            raise InputError(cause, "It is picked up again once it is back.") from error


class ThreadedPort(PolledPort):
    """Waits in a thread, since Windows and macOS cannot poll a serial port."""

    read_timeout_s = 1.0  # Bounds the wait should a cancellation come just before the read.

    async def _read(self) -> bytes:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._interrupt_when_cancelled, done := trio.Event())
            # A limiter of its own, or many quiet ports would use up trio's threads.
            outcome = await trio.to_thread.run_sync(self._blocking_read, limiter=_one_thread())
            done.set()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _blocking_read(self) -> bytes | Exception:
        try:
            return self._port.read(self._port.in_waiting or 1)
        except _FAILURES as error:
            return error

    async def _interrupt_when_cancelled(self, done: trio.Event) -> None:
        try:
            await done.wait()
        finally:
            if not done.is_set():
                self._port.cancel_read()


def _one_thread() -> trio.CapacityLimiter:
    return trio.CapacityLimiter(1)


SerialPort = PolledPort if sys.platform == "linux" else ThreadedPort


@asynccontextmanager
async def open_port(name: str, baud: int, beside_writer: bool = False) -> AsyncIterator[PolledPort]:
    """The port, unless another program has it open. Its settings are put back afterwards.

    `beside_writer` allows a program that only writes, such as one that sends RTK corrections.
    Opening and closing can take seconds, so they happen in a thread.
    """
    port = serial.Serial(
        baudrate=baud, timeout=SerialPort.read_timeout_s, write_timeout=2, exclusive=True
    )
    port.port = name
    closing = ExitStack()

    def open_if_free() -> None:
        for user in other_users(name):
            if user.reads or not beside_writer:
                raise _busy(name, f"{user.program} (process {user.pid})")
        _open(port, name, closing)

    try:
        try:
            await trio.to_thread.run_sync(open_if_free)
        except InputError:
            raise
        except (*_FAILURES, ValueError) as error:
            raise _explain(name, error) from error
        yield SerialPort(port)
    finally:
        with trio.CancelScope(shield=True), suppress(*_FAILURES):
            await trio.to_thread.run_sync(closing.close)


def _open(port: serial.Serial, name: str, closing: ExitStack) -> None:
    closing.callback(port.close)
    if sys.platform == "win32":
        port.open()
        return
    # pyserial changes the settings as it opens, so they are read through another descriptor.
    descriptor = os.open(name, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)
    try:
        settings = termios.tcgetattr(descriptor)
        port.open()
    finally:
        os.close(descriptor)
    closing.callback(termios.tcsetattr, port.fileno(), termios.TCSANOW, settings)


def _busy(name: str, user: str) -> InputError:
    remedy = "Close that program. If it is gpsd, share the receiver with `driver: gpsd`."
    return InputError(f"{name} is busy: {user} has it open.", remedy)


def _explain(name: str, error: Exception) -> InputError:
    code = getattr(error, "errno", None)
    # On Windows pyserial gives the cause as text only, and a busy port is "access denied".
    if code in (errno.ENOENT, errno.ENODEV, errno.ENXIO) or "FileNotFoundError" in str(error):
        return InputError(f"there is no port {name}.", f"Plug the device in. {_SEE_DEVICES}")
    if code in (errno.EBUSY, errno.EAGAIN) or "PermissionError" in str(error):
        return _busy(name, "another program")
    if code in (errno.EACCES, errno.EPERM):
        return InputError(
            f"there is no permission to open {name}.",
            f"Run `sudo usermod -aG {_group_of(name)} $USER`, then log in again.",
        )
    if os.path.isfile(name):  # noqa: PTH113 (never raises)
        remedy = f"To run on a log: streamuncertain replay CONFIG {name}"
        return InputError(f"{name} is a file, not a serial port.", remedy)
    return InputError(f"{name} cannot be used as a serial port: {error}.", _SEE_DEVICES)


def _group_of(name: str) -> str:
    """The group that may use the port; never advise joining root's."""
    with suppress(OSError, KeyError):
        if (group := Path(name).group()) != "root":
            return group
    return "dialout"
