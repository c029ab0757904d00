"""Who may report. A false report can end an alarm, so no web page or stranger may send one."""

import hmac
import ipaddress
from collections.abc import Iterable, Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from streamuncertain.transports.http_server import Refused, offered_token


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def check_token(token: str, headers: Mapping[str, str], in_url: Iterable[str]) -> None:
    offers = [offered_token(headers), *(text.encode() for text in in_url)]
    if not any(hmac.compare_digest(offer, token.encode()) for offer in offers):
        reason = "its token is missing or wrong. Give it in the path, as `token`, or as a password."
        raise Refused(401, reason, ("WWW-Authenticate", 'Basic realm="streamuncertain"'))


def check_local(headers: Mapping[str, str]) -> None:
    """Without a token, only this computer's own programs may report.

    A proxy brings in strangers, and any web page can make a browser send a request to loopback.
    """
    is_proxied = not headers.keys().isdisjoint(("forwarded", "x-forwarded-for", "x-real-ip"))
    if is_proxied or not _names_loopback(headers.get("host", "localhost")):
        raise Refused(403, "it came through a proxy or another name, so the source needs `token`.")
    if (
        "origin" in headers
        or "referer" in headers
        or headers.get("sec-fetch-site", "none") != "none"
    ):
        raise Refused(403, "it came from a web page, so the source needs `token`.")


def _names_loopback(host_header: str) -> bool:
    with suppress(ValueError):
        return is_loopback(urlsplit(f"//{host_header}").hostname or "")
    return False
