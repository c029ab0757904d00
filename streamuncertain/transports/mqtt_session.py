"""An open connection to an MQTT broker.

paho speaks the protocol, but trio drives its socket: there is no thread to hand messages over
from, and a reader that falls behind simply stops reading.
"""

import math
import socket
import ssl
from collections.abc import Iterable
from typing import Any, NamedTuple

import trio

from streamuncertain.errors import InputError

ANSWER_S = 10.0
KEEPALIVE_S = 30
GATHER_S = 0.1
"""Messages that come faster than this are handed on together, which keeps a busy topic cheap."""
GATHER_UNACKNOWLEDGED_S = 0.005
"""The same while the broker awaits our acknowledgement, without which it may send only 20."""

_MOST_AT_ONCE, _MOST_BYTES_AT_ONCE = 5000, 2_000_000
_UNSUPPORTED_VERSION, _INVALID_CLIENT_ID, _TAKEN_OVER = 132, 133, 142


class Message(NamedTuple):
    topic: str
    payload: bytes
    retained: bool
    """The broker had kept it from some earlier time."""
    packet_id: int = 0
    """By which to acknowledge it; 0 at QoS 0, which needs no acknowledgement."""


class VersionRefused(InputError):
    """The broker refused this version of MQTT, or hung up on it as some old ones do."""


class Session:
    """Publishes and receives messages at QoS 1. Get one from `Broker.connect`."""

    def __init__(self, client: Any, where: str) -> None:
        self._client, self._where = client, where
        self._answers: dict[int, Any] = {}
        """The broker's answer to each request, by its packet id; the login has 0."""
        self._answered = trio.Event()
        self._waiting = trio.CancelScope()
        self._messages: list[Message] = []
        self._bytes = 0
        self._ending: Any = None
        self.leaves_will = False
        """If set, `close` says no goodbye, so the broker publishes the will however it ends."""
        self._deliver, self._delivered = trio.open_memory_channel[list[Message]](1)
        client.on_connect = lambda _c, _u, _flags, code, _p: self._answer(0, code)
        client.on_publish = lambda _c, _u, number, code, _p: self._answer(number, code)
        client.on_subscribe = lambda _c, _u, number, codes, _p: self._answer(number, codes[0])
        client.on_message = lambda _c, _u, message: self._keep(message)
        client.on_disconnect = lambda _c, _u, _flags, code, _p: setattr(self, "_ending", code)
        # With this set, paho leaves all writing to `pump`, which must be woken for it.
        client.on_socket_register_write = lambda *_: self._waiting.cancel()

    async def publish(self, topic: str, payload: bytes | str, retain: bool = False) -> None:
        """Returns once the broker has acknowledged it."""
        number = self._client.publish(topic, payload, qos=1, retain=retain).mid
        await self._granted(number, f"publishing to {topic}")

    async def subscribe(self, topic: str) -> None:
        """Has no time limit, since the answer waits behind any backlog."""
        number = self._client.subscribe(topic, qos=1)[1]
        await self._granted(number, f"subscribing to {topic}", math.inf)

    async def receive(self) -> list[Message]:
        """The messages that have come, at least one. Each must be acknowledged, in order."""
        return await self._delivered.receive()

    def acknowledge(self, packet_ids: Iterable[int]) -> None:
        """Let the broker forget these messages. It sends any others again at the next login."""
        for packet_id in filter(None, packet_ids):
            self._client.ack(packet_id, 1)

    async def log_in(self) -> None:
        """Reads no further than the broker's answer, which a backlog may follow at once."""
        self._client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        with trio.move_on_after(ANSWER_S):
            while 0 not in self._answers:
                await self._ready()
                if (self._client.loop_write() or self._client.loop_read()) and not self._answers:
                    remedy = "Check that this is an MQTT broker, and whether it needs mqtts://."
                    raise VersionRefused(f"{self._where} hung up on the login.", remedy)
        self._check(self._answers.pop(0, None), "the login")

    async def pump(self) -> None:
        """Move packets both ways, and keep the connection alive."""
        client, has_failed = self._client, False
        while not has_failed and client.socket() is not None:
            await self._ready()
            has_failed = client.loop_write() or self._read() or client.loop_misc()
            is_behind = self._is_full()
            messages, self._messages, self._bytes = self._messages, [], 0
            if messages:
                await self._deliver.send(messages)
            if messages and not is_behind:
                is_awaited = any(message.packet_id for message in messages)
                await trio.sleep(GATHER_UNACKNOWLEDGED_S if is_awaited else GATHER_S)
        await trio.sleep(0.1)  # A refused request may also close the socket, and says more.
        if self._ending == _TAKEN_OVER:
            remedy = "Give each program, source and sink a `client_id` of its own."
            raise InputError(f"another client of {self._where} has the same client id.", remedy)
        raise InputError(f"the connection to {self._where} has ended.")

    def close(self) -> None:
        if (connection := self._client.socket()) is not None:
            if not self.leaves_will:
                self._client.disconnect()
            self._client.loop_write()
            connection.close()

    async def _ready(self) -> None:
        """Wait until there is something to read or write, or a keep-alive may be due."""
        connection = self._client.socket()
        self._waiting = trio.move_on_after(0 if _has_decrypted(connection) else KEEPALIVE_S / 4)
        with self._waiting:
            if self._client.want_write():
                await trio.lowlevel.wait_writable(connection)
            else:
                await trio.lowlevel.wait_readable(connection)

    def _read(self) -> bool:
        """Read until a packet brings no message. Returns whether the connection has failed."""
        while not self._is_full():
            before = len(self._messages)
            if self._client.loop_read():
                return True
            if len(self._messages) == before:
                break
        return False

    def _is_full(self) -> bool:
        return len(self._messages) >= _MOST_AT_ONCE or self._bytes >= _MOST_BYTES_AT_ONCE

    def _keep(self, message: Any) -> None:
        try:
            topic = message.topic
        except UnicodeDecodeError:
            topic = ""  # It matches no subscription, but must still be acknowledged.
        packet_id = message.mid if message.qos else 0
        self._messages.append(Message(topic, message.payload, bool(message.retain), packet_id))
        self._bytes += len(topic) + len(message.payload)

    def _answer(self, number: int, code: Any) -> None:
        self._answers[number] = code
        self._answered.set()
        self._answered = trio.Event()

    async def _granted(self, number: int, request: str, within_s: float = ANSWER_S) -> None:
        with trio.move_on_after(within_s):
            while number not in self._answers:
                await self._answered.wait()
        self._check(self._answers.pop(number, None), request)

    def _check(self, code: Any, request: str) -> None:
        if code is None:
            remedy = "Check that this is an MQTT broker, and whether it needs mqtts://."
            raise InputError(f"{self._where} did not answer {request}.", remedy)
        cause = f"{self._where} refused {request}: {str(code).lower()}."
        if code == _UNSUPPORTED_VERSION:
            raise VersionRefused(cause, "It must speak MQTT 5 or 3.1.1.")
        if code == _INVALID_CLIENT_ID:
            raise InputError(cause, "Set `client_id` to one that the broker allows.")
        if code.is_failure:
            remedy = "Check `username`, `password` and `client_id`, and what the broker allows."
            raise InputError(cause, remedy)


def _has_decrypted(connection: object) -> bool:
    """TLS may hold bytes that polling the socket does not show."""
    return isinstance(connection, ssl.SSLSocket) and connection.pending() > 0
