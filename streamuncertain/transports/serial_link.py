"""One source's serial device: finding it, its baud rate, and its new name after a replug."""

import math
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

import trio

from streamuncertain.errors import InputError
from streamuncertain.pipeline.driver import Inlet
from streamuncertain.transports.listening import find_baud
from streamuncertain.transports.listing import PortInfo, list_ports
from streamuncertain.transports.polling import Request, converse
from streamuncertain.transports.serial_port import PolledPort, open_port

AUTO = "auto"
FIRST_BYTE_S = 6.0
"""How long a named port may be silent before the next baud rate is tried."""
SILENCE_S = 60.0
"""A device that was found and then stays this quiet may have moved to another adapter."""
LEAVE_ALONE_S = 60.0
"""How long a search passes over a device that said something else: opening resets an Arduino."""

_links: "set[SerialLink]" = set()
"""Those of all running sources, so that each leaves the others' devices alone."""


@dataclass(eq=False)
class SerialLink:
    """Connects a source to its serial device, and remembers the device between connections.

    Inside a `with`, other sources leave its port alone.
    """

    name: str
    bauds: Sequence[int]
    recognises: Callable[[bytes], bool]
    _held: str = ""
    _identity: str = ""
    _passed_over: dict[PortInfo, float] = field(default_factory=dict)

    def __enter__(self) -> Self:
        _links.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        _links.remove(self)

    async def listen(self, inlet: Inlet, request: Request | None) -> None:
        ports = await trio.to_thread.run_sync(list_ports)
        try:
            if self.name == AUTO:
                await self._search(ports, inlet, request)
            else:
                await self._open_named(ports, inlet, request)
        finally:
            self._held = ""

    async def _open_named(
        self, ports: list[PortInfo], inlet: Inlet, request: Request | None
    ) -> None:
        info = self._follow(ports)
        async with open_port(info.name, self.bauds[0], beside_writer=True) as port:
            self._held = info.name
            baud: int | None = self.bauds[0]
            heard = b""
            if len(self.bauds) > 1:
                baud, heard = await find_baud(port, self.bauds, self.recognises, FIRST_BYTE_S)
            if baud is None:
                says = "makes no sense" if heard else "is silent"
                raise InputError(
                    f"{info.name} {says} at every usual baud rate.",
                    "See what it sends with `streamuncertain devices`, or set `baud`.",
                )
            await self._use(port, info, baud, heard, inlet, request)

    def _follow(self, ports: list[PortInfo]) -> PortInfo:
        """The device that this name first led to, under whatever name it has now."""
        same = [port for port in ports if self._identity and port.identity == self._identity]
        named = [port for port in ports if _same_port(port.name, self.name)]
        if len(same) == 1 and same != named:  # Clones may share one serial number.
            return same[0]
        identity = named[0].identity if named else ""
        if self._identity and identity not in ("", self._identity) and self._is_known(identity):
            cause = f"{self.name} now leads to another source's device."
            raise InputError(cause, "Plug this source's device in again.")
        return PortInfo(self.name, identity=identity)

    async def _search(self, ports: list[PortInfo], inlet: Inlet, request: Request | None) -> None:
        """Listen to all free ports at once, and keep the first that is recognised."""
        now_s = trio.current_time()
        self._passed_over = {
            port: until_s
            for port, until_s in self._passed_over.items()
            if port in ports and until_s > now_s
        }
        free = [port for port in ports if not self._is_taken(port)]
        probes = {port: trio.CancelScope() for port in free if port not in self._passed_over}
        failures: list[tuple[PortInfo, InputError]] = []

        async def probe(info: PortInfo) -> None:
            try:
                with probes[info]:
                    async with open_port(info.name, self.bauds[0]) as port:
                        baud, heard = await find_baud(port, self.bauds, self.recognises)
                        if baud and not self._held:
                            for other in probes.keys() - {info}:
                                probes[other].cancel()
                            await self._use(port, info, baud, heard, inlet, request)
                        elif heard and not baud:
                            self._passed_over[info] = trio.current_time() + LEAVE_ALONE_S
            except InputError as error:
                failures.append((info, error))

        async with trio.open_nursery() as nursery:
            for info in probes:
                nursery.start_soon(probe, info)
        raise self._why_ended(free, failures)

    def _why_ended(
        self, free: list[PortInfo], failures: list[tuple[PortInfo, InputError]]
    ) -> InputError:
        # A built-in port that cannot be opened is no news; a USB device that cannot be is.
        for info, error in failures:
            if info.name == self._held or (not self._held and (info.identity or len(free) == 1)):
                return error
        tried = f"on {', '.join(port.name for port in free)}" if free else "(no port is free)"
        return InputError(
            f"`port: auto` found no such device {tried}.",
            "Plug it in, and it is picked up. `streamuncertain devices` shows what each port says.",
        )

    async def _use(
        self,
        port: PolledPort,
        info: PortInfo,
        baud: int,
        heard: bytes,
        inlet: Inlet,
        request: Request | None,
    ) -> None:
        self._held, self._identity = info.name, info.identity
        self.bauds = sorted(self.bauds, key=lambda other: other != baud)
        await inlet.connected(f"{info.name} at {baud} baud")
        if heard:
            await inlet.send(heard)

        async def receive() -> bytes:
            with trio.move_on_after(SILENCE_S if self.name == AUTO else math.inf):
                return await port.receive()
            raise InputError(f"{info.name} has fallen silent.", "All ports are searched again.")

        await converse(receive, port.send, inlet, request)

    def _is_taken(self, port: PortInfo) -> bool:
        names = [name for link in _links - {self} for name in (link.name, link._held) if name]
        return self._is_known(port.identity) or any(_same_port(port.name, name) for name in names)

    def _is_known(self, identity: str) -> bool:
        return bool(identity) and any(link._identity == identity for link in _links - {self})


def _same_port(one: str, other: str) -> bool:
    """Also through a link such as /dev/serial/by-id/…, and by either of a Mac's two names."""
    with suppress(OSError, ValueError):
        one, other = os.path.realpath(one), os.path.realpath(other)
    return one.lower().replace("/cu.", "/tty.") == other.lower().replace("/cu.", "/tty.")
