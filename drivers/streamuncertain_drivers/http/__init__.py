"""The `http` driver: reports from tracking apps, and from anything else that can send JSON."""

import json
import logging
from contextlib import suppress
from functools import cache, partial
from typing import Any, Self
from urllib.parse import parse_qsl, unquote, urlsplit

import trio
from pydantic import Field, SecretStr, field_validator, model_validator

from streamuncertain.errors import InputError
from streamuncertain.pipeline.driver import Inlet
from streamuncertain.settings import SettingError
from streamuncertain.transports.http_server import RateLimit, Refused, Request, Response, Server
from streamuncertain_drivers.http import access, reports
from streamuncertain_drivers.http.decoder import ReportDecoder
from streamuncertain_drivers.messages.decoder import LONGEST_MESSAGE, is_device_name
from streamuncertain_drivers.messages.source import MessageSource

SHORTEST_TOKEN = 8
MOST_REPORTS_PER_S = 10_000
SAVING_S = 25.0
"""A report that is not safe by then is answered with an error, and so is sent again."""

_OWNTRACKS_REPLY = Response(200, "[]", (("Content-Type", "application/json"),))
"""It expects a list of messages for itself."""
_MAKE_TOKEN = "Add `token: ${TOKEN}`, and make one: export TOKEN=$(openssl rand -hex 16)"


class Http(MessageSource):
    """Reports over HTTP: from OsmAnd, Traccar Client, OwnTracks or GPSLogger, or as plain JSON."""

    address: str = Field(
        "127.0.0.1:5055",
        alias="listen",
        description="Where to listen, as `host:port`. Any address but this computer's own "
        "loopback, such as `0.0.0.0:5055`, needs `token`.",
    )
    token: SecretStr | None = Field(
        None,
        description="The secret that each request must hold: as a part of its path, as the "
        "parameter `token`, as its password, or as a bearer token. Best given as `${VARIABLE}`.",
    )

    @field_validator("address", mode="before")
    @classmethod
    def _check_address(cls, given: Any) -> str:
        address = f"127.0.0.1:{given}" if str(given).isdecimal() else str(given)
        with suppress(ValueError):
            parts = urlsplit(f"//{address}")
            if parts.netloc == address and parts.hostname and parts.port and "@" not in address:
                return address
        raise InputError("is not an address to listen on.", "For example: 127.0.0.1:5055")

    @model_validator(mode="after")
    def _check_token(self) -> Self:
        if self.token is None and not access.is_loopback(self._host_and_port[0]):
            cause = "is open to other computers, so needs a token."
            raise SettingError(cause, _MAKE_TOKEN, "listen")
        if self.token is not None and (len(self._token) < SHORTEST_TOKEN or self._token.isdigit()):
            cause = f"must have at least {SHORTEST_TOKEN} characters, and not only digits."
            raise SettingError(cause, _MAKE_TOKEN, "token")
        return self

    @property
    def many_devices(self) -> bool:
        return True

    def decoder(self) -> ReportDecoder:
        return ReportDecoder(self)

    async def listen(self, inlet: Inlet) -> None:
        @cache
        def warn_once(reason: str) -> None:
            logging.getLogger("streamuncertain").warning(
                "A request to %s was refused: %s", self.address, reason
            )

        server = Server(partial(self._answer, inlet, RateLimit(MOST_REPORTS_PER_S)), warn_once)
        await server.serve(*self._host_and_port, lambda: inlet.connected(f"http://{self.address}"))

    async def _answer(self, inlet: Inlet, limit: RateLimit, request: Request) -> Response:
        """Apps drop their copy on a success, and send it again and again after anything else.

        So a success waits until the report is safe, and a report that only lacks a usable value
        succeeds too: or it would hold back all that follow it.
        """
        path_text, _, query_text = request.target.partition("?")
        path = [unquote(part) for part in path_text.split("/") if part]
        if self.token is None:
            access.check_local(request.headers)
        else:
            offered = [value for key, value in parse_qsl(query_text) if key.lower() == "token"]
            access.check_token(self._token, request.headers, [*path, *offered])
            path = [part for part in path if part != self._token]
        if request.method not in ("GET", "POST", "PUT"):
            raise Refused(405, "its method is not GET, POST or PUT.", ("Allow", "GET, POST, PUT"))
        query = reports.parameters(query_text)
        agent = request.headers.get("user-agent", "")
        messages = reports.messages_in(query, request.body, self.speed_unit is not None, agent)
        limit.check(len(messages))
        packets = [
            self._packet(message, reports.device_of(message, query, request.headers, path))
            for message in messages
        ]
        is_safe = False
        with trio.move_on_after(SAVING_S):
            for data, device in packets:
                await inlet.send(data, device)
            is_safe = await inlet.taken()
        if not is_safe:
            raise Refused(503, "it could not be saved.", ("Retry-After", "10"))
        is_owntracks = b'"_type"' in request.body or "x-limit-d" in request.headers
        return _OWNTRACKS_REPLY if is_owntracks else Response()

    def _packet(self, message: Any, device: str) -> tuple[bytes, str]:
        """As it is recorded, and so without the token, wherever an app may have put it."""
        text = json.dumps(message, separators=(",", ":"))
        if self.token is not None:
            text = text.replace(json.dumps(self._token)[1:-1], "TOKEN")
            device = device.replace(self._token, "TOKEN")
        if len(text) > LONGEST_MESSAGE:
            raise Refused(413, f"it is over {LONGEST_MESSAGE:,} bytes as JSON, which is the limit.")
        if not (self.device_key or is_device_name(device)):
            raise Refused(400, "it gives no usable name for its device. Add ?id=NAME to the URL.")
        return text.encode(), device

    @property
    def _host_and_port(self) -> tuple[str, int]:
        parts = urlsplit(f"//{self.address}")
        return parts.hostname or "", parts.port or 0

    @property
    def _token(self) -> str:
        return self.token.get_secret_value() if self.token else ""
