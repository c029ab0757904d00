"""Who may use the dashboard. It can silence an alarm, so no other site or machine may by chance."""

import hmac
import ipaddress
import os
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from streamuncertain.errors import InputError
from streamuncertain.transports.http_server import offered_token

TOKEN_VARIABLE = "STREAMUNCERTAIN_DASHBOARD_TOKEN"
SHORTEST_TOKEN = 16
DEFAULT_PORT = 8765
_THIS_MACHINE = ("127.0.0.1", "::1", "localhost")
_MAKE_TOKEN = f"For example: export {TOKEN_VARIABLE}=$(openssl rand -hex 16)"


class Refusal(NamedTuple):
    status: int
    text: str


class Access:
    """`address` is HOST, PORT or HOST:PORT. `names` are more that browsers may call it by."""

    def __init__(self, address: str = "", names: Sequence[str] = ()) -> None:
        self.host, self.port = _split(address)
        self._token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not self._token and (names or self.host not in _THIS_MACHINE):
            cause = f"a dashboard at {names[0] if names else self.host} needs a token."
            raise InputError(f"{cause} Set {TOKEN_VARIABLE}.", _MAKE_TOKEN)
        if 0 < len(self._token) < SHORTEST_TOKEN:
            cause = f"{TOKEN_VARIABLE} has fewer than {SHORTEST_TOKEN} characters."
            raise InputError(cause, _MAKE_TOKEN)
        self._names = {*_THIS_MACHINE, self.host, *(name.lower() for name in names)}
        if self._token:
            own = socket.gethostname().lower()
            self._names |= {own, f"{own.partition('.')[0]}.local"}

    def refusal(self, method: str, headers: Mapping[str, str]) -> Refusal | None:
        host = headers.get("host", "").lower()
        # Another site can point its own name at this machine, but cannot change the Host it sends.
        if not self._is_ours(host):
            return Refusal(403, "Unknown host. To allow its name, give run --dashboard-name.")
        if (origin := headers.get("origin")) and origin.lower().partition("://")[2] != host:
            return Refusal(403, "Requests from other sites are refused.")
        if self._token and not hmac.compare_digest(
            offered_token(headers), os.fsencode(self._token)
        ):
            return Refusal(401, "Give the token as the password, with any user name.")
        # No form can send JSON, and another site's script must first ask, with its Origin.
        is_json = headers.get("content-type", "").startswith("application/json")
        return Refusal(415, "Send application/json.") if method == "POST" and not is_json else None

    def _is_ours(self, host: str) -> bool:
        with suppress(ValueError):
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._names or bool(self._token and ipaddress.ip_address(name))
        return False


def _split(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//:{address}" if address.isdecimal() else f"//{address}")
        if parts.netloc.strip(":") == address.strip(":"):
            port = DEFAULT_PORT if parts.port is None else parts.port
            return parts.hostname or _THIS_MACHINE[0], port
    except ValueError:
        pass
    remedy = "Write a port, or a host and port: 9000, 0.0.0.0:9000 or [::1]:9000"
    raise InputError(f"{address!r} is not an address to listen on.", remedy)
