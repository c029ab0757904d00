"""An MQTT broker's settings, and logging in to it, for sources and sinks alike."""

import hashlib
import math
import secrets
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any, Self
from urllib.parse import urlsplit

import trio
from pydantic import Field, SecretStr, field_validator, model_validator

from streamuncertain.errors import InputError, import_extra
from streamuncertain.pipeline.driver import Inlet
from streamuncertain.settings import ExistingFile, SettingError, Settings
from streamuncertain.transports.mqtt_session import (
    ANSWER_S,
    KEEPALIVE_S,
    Message,
    Session,
    VersionRefused,
)
from streamuncertain.transports.tls import trusting

__all__ = ["Broker", "Message", "Session"]

SESSION_EXPIRY_S = 7 * 86_400
"""How long the broker is asked to keep messages for a source that has gone."""
MOST_UNACKNOWLEDGED = 2000
LARGEST_PACKET = 1_000_000
"""Under MQTT 5 the broker drops a larger message, which would otherwise be read whole."""

_PORTS = {"mqtt": 1883, "mqtts": 8883}


class Broker(Settings):
    """Where an MQTT broker is, and how to log in."""

    broker: str = Field(
        description="`mqtt://host`, or `mqtts://host` for TLS, with `:port` if not 1883 or 8883."
    )
    username: str | None = Field(None, description="For a broker that asks for a login.")
    password: SecretStr | None = Field(None, description="Best given as `${VARIABLE}`.")
    client_id: str | None = Field(
        None,
        min_length=1,
        description="For a broker that allows only certain ids. No two connections may share one. "
        "By default one is made, which for a source stays the same across restarts.",
    )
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

    async def relay(self, topic: str, inlet: Inlet, most_bytes: int) -> None:
        """Pass on the first `most_bytes` of each message on a topic, until the connection ends.

        The broker keeps the subscription while we are away, and each message until the pipeline
        has judged it and saved the outcome.
        """
        unacknowledged, due = trio.open_memory_channel[list[int]](math.inf)

        async def subscribe() -> None:
            await session.subscribe(topic)
            await inlet.connected(f"{topic} on {self.where}")

        async def acknowledge() -> None:
            async for packet_ids in due:
                for _ in range(due.statistics().current_buffer_used):
                    packet_ids += due.receive_nowait()
                await inlet.taken()
                session.acknowledge(packet_ids)

        # A session keeps its old subscriptions, so another topic is another session.
        async with (
            self.connect(f"{inlet.identity} {topic}") as session,
            trio.open_nursery() as tasks,
        ):
            tasks.start_soon(subscribe)  # The backlog comes before the broker's answer.
            tasks.start_soon(acknowledge)
            while True:
                messages = await session.receive()
                for each in messages:
                    await inlet.send(each.payload[:most_bytes], each.topic, retained=each.retained)
                if packet_ids := [each.packet_id for each in messages if each.packet_id]:
                    unacknowledged.send_nowait(packet_ids)

    @asynccontextmanager
    async def connect(
        self, identity: str | None = None, will: Message | None = None
    ) -> AsyncIterator[Session]:
        """If the connection drops, the block ends with an `InputError`.

        With an `identity`, it resumes the session that the broker kept for that identity.
        The broker publishes `will` if the connection ends other than by leaving the block.
        """
        try:
            session = await self._log_in(identity, will, is_version_5=True)
        except VersionRefused:
            session = await self._log_in(identity, will, is_version_5=False)
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(session.pump)
                yield session
                nursery.cancel_scope.cancel()
        except ExceptionGroup as failures:
            first: Exception = failures
            while isinstance(first, ExceptionGroup):
                first = first.exceptions[0]
            raise first from None
        finally:
            session.close()

    def _client(self, identity: str | None = None, is_version_5: bool = True) -> Any:
        paho = import_extra("paho.mqtt.client", "mqtt")
        # Every broker must accept 23 letters and digits.
        digits = hashlib.sha256(identity.encode()).hexdigest() if identity else secrets.token_hex()
        client = paho.Client(
            paho.CallbackAPIVersion.VERSION2,
            client_id=self.client_id or f"streamunc{digits[:14]}",
            clean_session=None if is_version_5 else identity is None,
            protocol=paho.MQTTv5 if is_version_5 else paho.MQTTv311,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        client.connect_timeout = ANSWER_S
        if self.username is not None:
            client.username_pw_set(
                self.username, self.password and self.password.get_secret_value()
            )
        if self.broker.startswith("mqtts"):
            client.tls_set_context(trusting(self.ca_file))
        return client

    async def _log_in(
        self, identity: str | None, will: Message | None, is_version_5: bool
    ) -> Session:
        client, url = self._client(identity, is_version_5), urlsplit(self.broker)
        if will:
            client.will_set(will.topic, will.payload, qos=1, retain=will.retained)
        session = Session(client, self.where)
        options = _version_5_options(is_kept=identity is not None) if is_version_5 else {}
        port = url.port or _PORTS[url.scheme]
        dial = partial(client.connect, url.hostname, port, KEEPALIVE_S, **options)
        try:
            try:
                await trio.to_thread.run_sync(dial, abandon_on_cancel=True)
            except OSError as error:
                raise self._why_unreachable(error) from error
            await session.log_in()
        except BaseException:
            session.close()
            raise
        return session

    def _why_unreachable(self, error: OSError) -> InputError:
        reason, remedy = error.strerror, "Check the address, and that the broker is running."
        if isinstance(error, ssl.SSLCertVerificationError):
            reason = error.verify_message.rstrip(".")
            if "mismatch" in reason:
                remedy = "In `broker`, give the name that its certificate was made for."
            elif "expired" in reason or "not yet valid" in reason:
                remedy = "Check this computer's clock, or renew the certificate."
            elif self.ca_file:
                remedy = "`ca_file` must be the certificate that signed the broker's own."
            else:
                remedy = "If its certificate is privately signed, give the signer's as `ca_file`."
        return InputError(f"cannot connect to {self.where}: {reason or 'no answer'}.", remedy)


def _version_5_options(is_kept: bool) -> dict[str, Any]:
    from paho.mqtt.packettypes import PacketTypes
    from paho.mqtt.properties import Properties

    properties: Any = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
    properties.SessionExpiryInterval = SESSION_EXPIRY_S if is_kept else 0
    properties.ReceiveMaximum = MOST_UNACKNOWLEDGED
    properties.MaximumPacketSize = LARGEST_PACKET
    return {"clean_start": not is_kept, "properties": properties}
