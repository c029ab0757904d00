"""Passing on what a device says, and asking for it where the device must be asked."""

from collections.abc import Awaitable, Callable
from typing import Protocol

import trio

Request = tuple[bytes, float]
"""What to write, and every how many seconds."""
Send = Callable[[bytes], Awaitable[None]]


class ByteInlet(Protocol):
    """The part of an `Inlet` that a stream of bytes needs."""

    async def connected(self, where: str) -> None: ...

    async def send(self, data: bytes) -> None: ...


async def converse(
    receive: Callable[[], Awaitable[bytes | bytearray]],
    send: Send,
    inlet: ByteInlet,
    request: Request | None,
) -> None:
    """Returns when the stream ends."""
    try:
        async with trio.open_nursery() as nursery:
            if request:
                nursery.start_soon(_poll, send, *request)
            while data := await receive():
                await inlet.send(bytes(data))
            nursery.cancel_scope.cancel()
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None  # When a link breaks, both directions may say so.


async def _poll(send: Send, line: bytes, interval_s: float) -> None:
    while True:
        next_s = trio.current_time() + interval_s
        await send(line)
        await trio.sleep_until(next_s)
