"""How bytes reach a driver: a serial port, named or found, TCP or UDP."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, Field, model_validator

from streamuncertain.errors import InputError
from streamuncertain.pipeline.driver import Driver, Inlet
from streamuncertain.settings import SettingError
from streamuncertain.transports.network import listen_tcp, listen_udp, split_address
from streamuncertain.transports.polling import Request
from streamuncertain.transports.serial_link import AUTO, SerialLink

__all__ = ["AUTO", "Linked", "Port"]

_running: dict[int, SerialLink] = {}
"""The link of each source that is running, by the `id` of its settings, which hold no state."""


def _check_port(port: str) -> str:
    if not (url := re.fullmatch(r"(\w+):(//.*)", port)):
        return AUTO if port.lower() == AUTO else port
    if url[1].lower() not in ("tcp", "udp"):
        raise InputError(f"{url[1]}:// is not a kind of port.", "Use tcp:// or udp://.")
    split_address(port := f"{url[1].lower()}:{url[2]}")
    return port


Port = Annotated[str, Field(min_length=1), AfterValidator(_check_port)]


class Linked(Driver):
    """A driver whose device is on a serial port or the network. It has only to decode."""

    bauds: ClassVar[tuple[int, ...]] = (9600,)
    """The rates to try when `baud` is not set. More than one needs `recognises`."""

    port: Port | None = Field(
        None,
        description="A serial port such as `/dev/ttyUSB0` or `COM3`; `tcp://host:port` to connect "
        "to; `udp://0.0.0.0:port` to listen on; or, for devices that can be recognised, `auto`. "
        "A replay never opens it.",
    )
    baud: int | None = Field(
        None,
        ge=50,
        le=4_000_000,
        description="The serial port's speed. By default the usual one for this kind of device; "
        "for NMEA it is found by listening.",
    )

    def request(self) -> Request | None:
        """For a device that must be asked: what to write, and every how many seconds."""
        return None

    def recognises(self, heard: bytes) -> bool:
        """Whether these bytes can only be from this kind of device. Override to allow `auto`."""
        return False

    @contextmanager
    def running(self) -> Iterator[None]:
        if id(self) in _running:
            yield
            return
        bauds = (self.baud,) if self.baud else self.bauds
        with SerialLink(self.port or "", bauds, self.recognises) as _running[id(self)]:
            try:
                yield
            finally:
                del _running[id(self)]

    @model_validator(mode="after")
    def _check_link(self) -> Self:
        if self.port == AUTO and type(self).recognises is Linked.recognises:
            cause = "cannot be auto: nothing in its output tells this device from another."
            raise SettingError(cause, "Name the port; see `streamuncertain devices`.", "port")
        if self.request() and (self.port or "").startswith("udp://"):
            cause = "is UDP, which only listens, so the device cannot be polled."
            raise SettingError(cause, "Use a serial port or tcp://.", "port")
        return self

    async def listen(self, inlet: Inlet) -> None:
        if self.port is None:
            raise InputError(
                "no port is set, so this source can only be replayed.",
                "Add `port:`; `streamuncertain devices` lists the ports.",
            )
        if self.port.startswith("tcp://"):
            await listen_tcp(self.port, inlet, self.request())
        elif self.port.startswith("udp://"):
            await listen_udp(self.port, inlet)
        else:
            with self.running():
                await _running[id(self)].listen(inlet, self.request())
