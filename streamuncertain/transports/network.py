"""Bytes over TCP and UDP."""

import errno
import socket
import sys
from contextlib import suppress
from urllib.parse import urlsplit

import trio

from streamuncertain.errors import InputError
from streamuncertain.transports.polling import ByteInlet, Request, converse

CONNECT_S = 10.0
_KEEPALIVE = {"TCP_KEEPIDLE": 10, "TCP_KEEPALIVE": 10, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 3}
"""A Wi-Fi gateway that restarts closes nothing, so a quiet link is probed. macOS has its own name
for the idle time."""


def split_address(url: str) -> tuple[str, int]:
    """The host and port of `tcp://host:port` or `udp://host:port`."""
    try:
        parts = urlsplit(url)
        if parts.port and parts.username is None and (parts.hostname or parts.scheme == "udp"):
            return parts.hostname or "0.0.0.0", parts.port
    except ValueError:
        pass
    remedy = "For example: tcp://192.168.4.1:10110, or udp://0.0.0.0:10110 to hear broadcasts."
    raise InputError("needs a host and a port number, and nothing else.", remedy)


async def listen_tcp(
    url: str,
    inlet: ByteInlet,
    request: Request | None = None,
    greeting: bytes = b"",
    remedy: str = "Check the address, that the device is on, and that you are on its network.",
) -> None:
    try:
        with trio.fail_after(CONNECT_S):
            stream = await trio.open_tcp_stream(*split_address(url))
    except (OSError, trio.TooSlowError) as error:
        raise InputError(f"cannot connect to {url}: {_reason(error)}.", remedy) from error

    async with stream:
        stream.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
        for option, setting in _KEEPALIVE.items():
            if hasattr(socket, option):
                stream.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), setting)
        await inlet.connected(url)
        with suppress(trio.BrokenResourceError):
            await stream.send_all(greeting)
            await converse(stream.receive_some, stream.send_all, inlet, request)
    raise InputError(f"the connection to {url} has ended.", "It is opened again by itself.")


async def listen_udp(url: str, inlet: ByteInlet) -> None:
    host, port = split_address(url)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with trio.socket.socket(family, socket.SOCK_DGRAM) as receiver:
        # A broadcast reaches every listener. Any other datagram reaches only one of them, so any
        # other address is not shared.
        if host.endswith(".255"):
            receiver.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            host = "0.0.0.0" if sys.platform == "win32" else host  # Windows binds no broadcast.
        try:
            await receiver.bind((host, port))
        except OSError as error:
            remedy = f"Name this computer, not the sender: udp://0.0.0.0:{port}"
            if error.errno == errno.EADDRINUSE:
                remedy = (
                    "Close the program that is using this port, or send to another. To share "
                    f"broadcasts with it, name their address, as in udp://192.168.1.255:{port}"
                )
            raise InputError(f"cannot listen on {url}: {_reason(error)}.", remedy) from error
        await inlet.connected(url)
        while True:
            if datagram := await receiver.recv(65_536):
                await inlet.send(datagram)


def _reason(error: BaseException) -> str:
    while isinstance(error.__cause__, OSError | BaseExceptionGroup):
        error = error.__cause__
        if isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
    code = getattr(error, "errno", None)
    if code == errno.ECONNREFUSED:
        return "nothing is listening there"
    return (getattr(error, "strerror", None) or "no answer").lower()
