"""A small HTTP server for devices' reports: httptools parses them, on trio's sockets."""

import base64
import errno
import math
import socket
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import NamedTuple

import httptools
import trio

from streamuncertain.errors import InputError

LONGEST_HEAD, LONGEST_BODY = 16_384, 65_536
REQUEST_S = 30.0
"""How long a connection may take to bring a whole request."""
MOST_CONNECTIONS = 500
"""Half of the 1,024 files that a process may usually have open."""
_ACCEPTED_AT_ONCE = 100


class Request(NamedTuple):
    method: str
    target: str
    """The path and the query, as sent."""
    headers: Mapping[str, str]
    """By their names in lower case."""
    body: bytes
    keep_alive: bool


class Response(NamedTuple):
    status: int = 200
    text: str = ""
    headers: tuple[tuple[str, str], ...] = (("Content-Type", "text/plain; charset=utf-8"),)


class Refused(Exception):
    """Raised to answer a request with an error. `reason` is shown, so never quotes the request."""

    def __init__(self, status: int, reason: str, *headers: tuple[str, str]) -> None:
        super().__init__(reason)
        self.response = Response(status, f"{reason}\n", (*Response().headers, *headers))


class Server:
    """Answers each request with `answer`, and tells `on_refusal` of each that is refused."""

    def __init__(
        self, answer: Callable[[Request], Awaitable[Response]], on_refusal: Callable[[str], None]
    ) -> None:
        self._answer, self._on_refusal = answer, on_refusal
        self._connections = 0
        self._reading: dict[trio.CancelScope, None] = {}
        """The connections that have yet to bring a whole request, the longest waiting first."""

    async def serve(
        self, host: str, port: int, on_listening: Callable[[], Awaitable[None]]
    ) -> None:
        try:
            listeners = await trio.open_tcp_listeners(port, host=host)
        except OSError as error:
            remedy = f"Name an address of this computer, such as 0.0.0.0:{port} for all of them."
            if error.errno in (errno.EADDRINUSE, errno.EACCES):
                remedy = "Choose a port above 1023 that no other program or source is using."
            cause = f"cannot listen on port {port} of {host}: {str(error.strerror).lower()}."
            raise InputError(cause, remedy) from error
        async with trio.open_nursery() as nursery:
            for listener in listeners:
                nursery.start_soon(self._accept, socket.socket(fileno=listener.socket.detach()))
            await on_listening()

    async def _accept(self, listener: socket.socket) -> None:
        """Takes all who wait at once. trio takes one for each turn of its loop, which is slow."""
        with listener:
            listener.setblocking(False)
            async with trio.open_nursery() as connections:
                while True:
                    await trio.lowlevel.wait_readable(listener)
                    try:
                        for _ in range(_ACCEPTED_AT_ONCE):
                            connections.start_soon(self._serve_and_close, listener.accept()[0])
                    except (BlockingIOError, ConnectionError):
                        pass
                    except OSError:  # Out of files or memory, for now.
                        await trio.sleep(0.1)

    async def _serve_and_close(self, client: socket.socket) -> None:
        with trio.socket.from_stdlib_socket(client) as connection:
            await self._serve_connection(trio.SocketStream(connection))

    async def _serve_connection(self, stream: trio.SocketStream) -> None:
        if self._connections >= MOST_CONNECTIONS:
            if not self._reading:
                return
            # The longest idle makes room, so that idle connections cannot keep a device out.
            del self._reading[idle := next(iter(self._reading))]
            idle.cancel()
        self._connections += 1
        try:
            reader = _RequestReader(stream)
            with suppress(trio.BrokenResourceError):
                while await self._exchange(stream, reader):
                    pass
        finally:
            self._connections -= 1

    async def _exchange(self, stream: trio.SocketStream, reader: "_RequestReader") -> bool:
        """One request and its response. Returns whether another may follow."""
        request = None
        try:
            with trio.move_on_after(REQUEST_S) as reading:
                self._reading[reading] = None
                try:
                    request = await reader.read()
                finally:
                    self._reading.pop(reading, None)
            if request is None:
                return False
            response = await self._answer(request)
        except Refused as refusal:
            self._on_refusal(str(refusal))
            response = refusal.response
        with trio.move_on_after(REQUEST_S):
            await stream.send_all(_response_bytes(request, response))
            if request is not None:
                return request.keep_alive
            await _drain(stream)
        return False


class _RequestReader:
    """Reads one connection's requests. httptools calls the `on_` methods as it parses."""

    def __init__(self, stream: trio.SocketStream) -> None:
        self._stream, self._parser = stream, httptools.HttpRequestParser(self)
        self._whole: deque[Request] = deque()
        self.on_message_begin()

    async def read(self) -> Request | None:
        """None if the client has gone."""
        received = 0
        while not self._whole:
            if self._headers.pop("expect", "").lower() == "100-continue":
                await self._stream.send_all(b"HTTP/1.1 100 Continue\r\n\r\n")
            if not (data := await self._stream.receive_some(LONGEST_HEAD)):
                return None
            try:
                self._parser.feed_data(data)
            except httptools.HttpParserUpgrade:
                # The parser passes over the body of such a request.
                length = self._headers.get("content-length", "0")
                if length != "0" or "transfer-encoding" in self._headers:
                    raise Refused(400, "it asks to change protocol. Use HTTP/1.1.") from None
            except httptools.HttpParserError:
                raise Refused(400, "it is not an HTTP request. https:// needs a proxy.") from None
            if len(self._body) > LONGEST_BODY:
                raise Refused(413, f"its body is over {LONGEST_BODY:,} bytes, which is the limit.")
            if (received := received + len(data)) - len(self._body) > LONGEST_HEAD:
                raise Refused(431, f"its headers are over {LONGEST_HEAD:,} bytes.")
        return self._whole.popleft()

    def on_message_begin(self) -> None:
        self._target, self._body = b"", b""
        self._headers: dict[str, str] = {}

    def on_url(self, part: bytes) -> None:
        self._target += part

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.decode("latin-1").lower()] = value.decode("latin-1").strip()

    def on_body(self, part: bytes) -> None:
        self._body += part

    def on_message_complete(self) -> None:
        self._headers.pop("expect", None)
        method, target = self._parser.get_method().decode(), self._target.decode(errors="replace")
        keep_alive = self._parser.should_keep_alive() and not self._parser.should_upgrade()
        self._whole.append(Request(method, target, self._headers, self._body, keep_alive))


class RateLimit:
    """A token bucket that allows `per_second` reports a second, and as many at once."""

    def __init__(self, per_second: float) -> None:
        self._per_second, self._tokens, self._time_s = per_second, per_second, -math.inf

    def check(self, count: int) -> None:
        now_s = trio.current_time()
        earned = (now_s - self._time_s) * self._per_second
        self._tokens, self._time_s = min(self._tokens + earned, self._per_second), now_s
        if self._tokens < count:
            reason = f"over {self._per_second:,} reports came in a second, which is the limit."
            raise Refused(429, reason, ("Retry-After", "1"))
        self._tokens -= count


def offered_token(headers: Mapping[str, str]) -> bytes:
    """A program sends a token as a bearer's, and a browser or OwnTracks as a password."""
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    with suppress(ValueError):
        if scheme.lower() == "basic":
            return base64.b64decode(credentials).partition(b":")[2]
        if scheme.lower() == "bearer":
            return credentials.encode("latin-1")
    return b""


def _response_bytes(request: Request | None, response: Response) -> bytes:
    body = b"" if request and request.method == "HEAD" else response.text.encode()
    lines = [
        f"HTTP/1.1 {response.status} {HTTPStatus(response.status).phrase}",
        *map(": ".join, response.headers),
        f"Content-Length: {len(body)}",
        f"Connection: {'keep-alive' if request and request.keep_alive else 'close'}",
    ]
    return "\r\n".join([*lines, "", ""]).encode() + body


async def _drain(stream: trio.SocketStream) -> None:
    """Closing with the rest of a request unread would reset the connection, and lose our answer."""
    await stream.send_eof()
    with trio.move_on_after(1):
        async for _ in stream:
            pass
