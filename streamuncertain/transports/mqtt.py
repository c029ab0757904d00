"""A connection to an MQTT broker, for sources and sinks alike.

paho speaks the protocol, but trio drives its socket: there is no thread to hand messages over
from, and a reader that falls behind simply stops reading.
"""

import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple, Self
from urllib.parse import urlsplit

import trio
from pydantic import Field, SecretStr, field_validator, model_validator

from streamuncertain.errors import InputError, import_extra
from streamuncertain.settings import ExistingFile, SettingError, Settings

ANSWER_S = 10.0
KEEPALIVE_S = 30
GATHER_S = 0.1
"""Messages that come faster than this are handed on together, which keeps a busy topic cheap."""

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_MOST_AT_ONCE = 5000


class Message(NamedTuple):
    topic: str
    payload: bytes
    retained: bool
    """The broker had kept it from some earlier time."""


class Broker(Settings):
    """Where an MQTT broker is, and how to log in."""

    broker: str = Field(
        description="`mqtt://host`, or `mqtts://host` for TLS, with `:port` if not 1883 or 8883."
    )
    username: str | None = Field(None, description="For a broker that asks for a login.")
    password: SecretStr | None = Field(None, description="Best given as `${VARIABLE}`.")
    ca_file: ExistingFile | None = Field(
        None,
        description="For `mqtts://`: the certificate that signed the broker's own, if private.",
    )

    @field_validator("broker")
    @classmethod
    def _check_address(cls, address: str) -> str:
        if "@" in address:
            raise InputError("must not hold a login.", "Give `username` and `password` instead.")
        with suppress(ValueError):
            url = urlsplit(address if "://" in address else f"mqtt://{address}")
            if url.scheme in _PORTS and url.hostname and url.path in ("", "/") and url.port != 0:
                return f"{url.scheme}://{url.netloc}"
        raise InputError("is not a broker's address.", "For example: mqtt://192.168.1.10:1883")

    @model_validator(mode="after")
    def _check_login(self) -> Self:
        if self.ca_file and not self.broker.startswith("mqtts"):
            cause = "is set, but mqtt:// is not encrypted."
            raise SettingError(cause, "Begin `broker` with mqtts://", "ca_file")
        if self.password and self.username is None:
            raise SettingError("is never sent without a user.", "Add `username`.", "password")
        return self

    @property
    def where(self) -> str:
        return self.broker

    @asynccontextmanager
    async def connect(self) -> AsyncIterator["Session"]:
        """If the connection drops, the block ends with an `InputError`."""
        session = Session(self._client(), self.where)
        try:
            await session.open()
            async with trio.open_nursery() as nursery:
                nursery.start_soon(session.pump)
                await session.logged_in()
                yield session
                nursery.cancel_scope.cancel()
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        finally:
            session.close()

    def _client(self) -> Any:
        paho = import_extra("paho.mqtt.client", "mqtt")
        client = paho.Client(paho.CallbackAPIVersion.VERSION2, reconnect_on_failure=False)
        client.connect_timeout = ANSWER_S
        if self.username is not None:
            client.username_pw_set(
                self.username, self.password and self.password.get_secret_value()
            )
        if self.broker.startswith("mqtts"):
            try:
                client.tls_set_context(ssl.create_default_context(cafile=self.ca_file))
            except OSError as error:
                remedy = "`ca_file` must be a certificate in PEM form."
                raise InputError("cannot be used.", remedy, self.ca_file) from error
        return client


class Session:
    """An open connection. Get one from `Broker.connect`."""

    def __init__(self, client: Any, where: str) -> None:
        self._client, self._where = client, where
        self._answers: dict[int, Any] = {}
        """The broker's verdict on each request, by its number; the login is number 0."""
        self._answered = trio.Event()
        self._waiting = trio.CancelScope()
        self._messages: list[Message] = []
        self._deliver, self._delivered = trio.open_memory_channel[list[Message]](4)
        client.on_connect = lambda _c, _u, _flags, code, _p: self._answer(0, code)
        client.on_publish = lambda _c, _u, number, code, _p: self._answer(number, code)
        client.on_subscribe = lambda _c, _u, number, codes, _p: self._answer(number, codes[0])
        client.on_message = lambda _c, _u, message: self._keep(message)
        # With this set, paho leaves all writing to `pump`, which must be woken for it.
        client.on_socket_register_write = lambda *_: self._waiting.cancel()

    async def publish(self, topic: str, payload: bytes | str, retain: bool = False) -> None:
        """Returns once the broker has acknowledged it."""
        number = self._client.publish(topic, payload, qos=1, retain=retain).mid
        await self._verdict(number, f"publishing to {topic}")

    async def subscribe(self, topic: str) -> None:
        await self._verdict(self._client.subscribe(topic)[1], f"subscribing to {topic}")

    async def receive(self) -> list[Message]:
        """The messages that have come, at least one."""
        return await self._delivered.receive()

    async def open(self) -> None:
        url = urlsplit(self._where)
        address = (url.hostname, url.port or _PORTS[url.scheme], KEEPALIVE_S)
        try:
            await trio.to_thread.run_sync(self._client.connect, *address, abandon_on_cancel=True)
        except OSError as error:
            remedy = "Check the address, and that the broker is running."
            if isinstance(error, ssl.SSLCertVerificationError):
                remedy = "If its certificate is privately signed, give the signer's as `ca_file`."
            cause = f"cannot connect to {self._where}: {error.strerror or 'no answer'}."
            raise InputError(cause, remedy) from error

    async def logged_in(self) -> None:
        await self._verdict(0, "the login")

    async def pump(self) -> None:
        """Move packets both ways, and keep the connection alive."""
        client, is_behind = self._client, False
        while (socket := client.socket()) is not None:
            self._waiting = trio.move_on_after(0 if is_behind else KEEPALIVE_S / 4)
            with self._waiting:
                if client.want_write():
                    await trio.lowlevel.wait_writable(socket)
                else:
                    await trio.lowlevel.wait_readable(socket)
            has_failed = client.loop_write() or self._read() or client.loop_misc()
            messages, self._messages = self._messages, []
            is_behind = len(messages) >= _MOST_AT_ONCE
            if messages:
                await self._deliver.send(messages)
                await trio.sleep(0 if is_behind else GATHER_S)
            if has_failed:
                break
        await trio.sleep(0.1)  # A refused login also closes the socket, and says more.
        raise InputError(f"the connection to {self._where} has ended.")

    def close(self) -> None:
        if (socket := self._client.socket()) is not None:
            self._client.disconnect()
            self._client.loop_write()
            socket.close()

    def _read(self) -> bool:
        """Read until a packet brings no message. Returns whether the connection has failed."""
        while len(self._messages) < _MOST_AT_ONCE:
            before = len(self._messages)
            if self._client.loop_read():
                return True
            if len(self._messages) == before and not _has_decrypted(self._client.socket()):
                break
        return False

    def _keep(self, message: Any) -> None:
        with suppress(UnicodeDecodeError):
            self._messages.append(Message(message.topic, message.payload, bool(message.retain)))

    def _answer(self, number: int, code: Any) -> None:
        self._answers[number] = code
        self._answered.set()
        self._answered = trio.Event()

    async def _verdict(self, number: int, request: str) -> None:
        with trio.move_on_after(ANSWER_S):
            while number not in self._answers:
                await self._answered.wait()
        if (code := self._answers.pop(number, None)) is None:
            remedy = "Check that this is an MQTT broker, and whether it needs mqtts://."
            raise InputError(f"{self._where} did not answer {request}.", remedy)
        if code.is_failure:
            remedy = "Check `username` and `password`, and what the broker allows that user."
            raise InputError(f"{self._where} refused {request}: {str(code).lower()}.", remedy)


def _has_decrypted(socket: object) -> bool:
    """TLS may hold bytes that polling the socket does not show."""
    return isinstance(socket, ssl.SSLSocket) and socket.pending() > 0
