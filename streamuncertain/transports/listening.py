"""Finding a port's baud rate by listening. Nothing is ever written to it."""

import re
from collections.abc import Callable, Sequence

import pynmea2
import trio

from streamuncertain.transports.serial_port import PolledPort

NMEA_BAUDS = (9600, 4800, 38_400, 115_200, 57_600, 19_200, 230_400, 460_800)
"""The most common first."""
LISTEN_S = 1.3
"""Long enough to hear a device that speaks once a second."""

_ENOUGH_BYTES = 8192
# $GPGLL,4916.45,N,12311.12,W,225444,A*31
_SENTENCE = re.compile(rb"[$!](([A-Z][A-Z0-9]{2,7}),[ -#%-)+-~]{0,240})\*([0-9A-Fa-f]{2})")


def nmea_addresses(heard: bytes) -> list[str]:
    """The kinds of intact sentence in these bytes, such as GPGGA."""
    return list(
        dict.fromkeys(
            address.decode()
            for body, address, checksum in _SENTENCE.findall(heard)
            if pynmea2.NMEASentence.checksum(body.decode()) == int(checksum, 16)
        )
    )


async def hear(port: PolledPort, enough: Callable[[bytes], bool], first_byte_s: float) -> bytes:
    """What the port says in a short while, if it begins to within `first_byte_s`."""
    heard = b""
    with trio.move_on_after(first_byte_s):
        heard = await port.receive()
    with trio.move_on_after(LISTEN_S):
        while 0 < len(heard) < _ENOUGH_BYTES and not enough(heard):
            heard += await port.receive()
    return heard


async def find_baud(
    port: PolledPort,
    bauds: Sequence[int],
    recognises: Callable[[bytes], bool],
    first_byte_s: float = LISTEN_S,
) -> tuple[int | None, bytes]:
    """The rate at which the port makes sense, if any, and what was last heard."""
    heard = b""
    for baud in bauds:
        port.set_baud(baud)
        if recognises(heard := await hear(port, recognises, first_byte_s) or heard):
            return baud, heard
    return None, heard
