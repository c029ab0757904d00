"""Posts events over HTTP."""

import logging
import math
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from functools import cached_property
from http import HTTPStatus
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import trio
from pydantic import AfterValidator, Field, SecretStr

from streamuncertain.alerts.event import Event
from streamuncertain.alerts.sinks.sink import Send, Sink, Undelivered, json_bytes
from streamuncertain.errors import InputError
from streamuncertain.settings import ExistingFile
from streamuncertain.transports.tls import trusting

if TYPE_CHECKING:
    import httpx

_TRY_LATER = (408, 425, 429)
_BODY_S, _BODY_BYTES = 2.0, 10_000
"""How much of a successful answer is read."""


def _check_url(url: SecretStr) -> SecretStr:
    text = url.get_secret_value().strip()
    with suppress(ValueError):
        parts = urlsplit(text)
        is_http = parts.scheme in ("http", "https")
        if is_http and parts.hostname and parts.port != 0 and text.isprintable():
            return SecretStr(text)
    raise InputError("is not a web address.", "For example: https://example.org/hook")


def _check_header(value: SecretStr) -> SecretStr:
    text = value.get_secret_value().strip()
    if not (text.isascii() and text.isprintable()):
        raise InputError("cannot be sent in a header.", "Use one line of ASCII.")
    return SecretStr(text)


HeaderName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")]


class Webhook(Sink):
    """POSTs each event as JSON. A 2xx answer means that it was taken."""

    url: Annotated[SecretStr, AfterValidator(_check_url)] = Field(
        description="Where to post. Write `${NAME}` to take it from the environment."
    )
    headers: dict[HeaderName, Annotated[SecretStr, AfterValidator(_check_header)]] = Field(
        {}, description="Further headers, such as `Authorization`."
    )
    ca_file: ExistingFile | None = Field(
        None, description="The certificate to trust, for a server that has a private one."
    )

    def prepare(self) -> None:
        import httpx

        logging.getLogger("httpx").setLevel(logging.WARNING)  # Below that, it logs each URL.
        try:
            self._client()
        except InputError:
            raise
        except (ImportError, ValueError, httpx.InvalidURL):  # Their words hold the proxy's URL.
            remedy = "Give an http:// proxy in ALL_PROXY and HTTPS_PROXY, or unset them."
            raise InputError(
                "the proxy that the environment names cannot be used.", remedy
            ) from None

    @asynccontextmanager
    async def sending(self) -> AsyncIterator[Send]:
        async with self._client() as client:

            async def send(event: Event) -> None:
                url = self.url.get_secret_value()
                async with client.stream("POST", url, content=json_bytes(event)) as response:
                    if not response.is_success:
                        raise refusal(response.status_code, response.headers.get("Retry-After", ""))
                    _check_not_ignored(await _short_body(response))

            yield send

    def _client(self) -> "httpx.AsyncClient":
        import httpx

        headers = httpx.Headers({"Content-Type": "application/json", "Accept-Encoding": "identity"})
        headers.update({name: value.get_secret_value() for name, value in self.headers.items()})
        proxy = _proxy_for(self.url.get_secret_value())
        return httpx.AsyncClient(
            headers=headers, verify=self._tls, timeout=None, proxy=proxy, trust_env=False
        )

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        import httpx

        return trusting(self.ca_file) if self.ca_file else httpx.create_ssl_context()


def _proxy_for(url: str) -> str | None:
    """As the standard library chooses it: httpx fails on a NO_PROXY such as `[::1]`."""
    from urllib.request import getproxies, proxy_bypass

    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or any(map(proxy_bypass, (parts.netloc.rpartition("@")[2], parts.hostname or ""))):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


async def _short_body(response: "httpx.Response") -> bytes:
    """Reading it to its end also keeps the connection for the next event."""
    import httpx

    body = b""
    with trio.move_on_after(_BODY_S), suppress(httpx.TransportError):
        async with aclosing(response.aiter_raw()) as chunks:  # type: ignore[type-var]
            async for chunk in chunks:
                if len(body := body + chunk) > _BODY_BYTES:
                    break
    return body.strip()


def _check_not_ignored(body: bytes) -> None:
    """Healthchecks.io answers 200 even to a ping that it ignores, and says so only in the body."""
    if body == b"OK (not found)":
        raise Undelivered("Healthchecks has no check with the UUID in `url`", attempts=1)
    if body == b"OK (rate limited)":
        raise Undelivered("Healthchecks ignored it, as it takes 5 pings a minute", retry_after_s=12)


def refusal(status: int, retry_after: str = "") -> Undelivered:
    """Final, unless the status says that the server may take the event later."""
    phrase = {known.value: known.phrase for known in HTTPStatus}.get(status, "")
    reason = f"the server answered {status} {phrase}".rstrip()
    if 300 <= status < 400:
        reason += "; set `url` to where it redirects"
    attempts = math.inf if status >= 500 or status in _TRY_LATER else 1
    return Undelivered(reason, attempts, _wait_s(retry_after))


def _wait_s(retry_after: str) -> float:
    """The header holds either seconds or a date."""
    from email.utils import parsedate_to_datetime

    if retry_after.isdecimal():
        return float(retry_after)
    with suppress(ValueError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0.0
