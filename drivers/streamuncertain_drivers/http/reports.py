"""From an app's HTTP request to JSON messages, each with the name of its device."""

import json
import logging
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any
from urllib.parse import parse_qsl

from streamuncertain.transports.http_server import Refused
from streamuncertain_drivers.messages import senml

_DEVICE_KEYS = ("id", "deviceid", "device_id", "device", "ser", "aid")
"""Traccar's and OsmAnd's, then GPSLogger's serial number and Android id."""
_USUAL_NAMES = {
    "heading": "bearing",
    "direction": "bearing",
    "dir": "bearing",
    "spd": "speed (m/s)",
    "s": "speed (m/s)",
    "prov": "provider",
}
"""For the parameters of Traccar's protocol and of GPSLogger."""


def messages_in(
    query: Mapping[str, str], body: bytes, has_speed_unit: bool, agent: str = ""
) -> list[Any]:
    """What a request reports, in its query, a form or JSON. A JSON list holds several reports."""
    text = body.decode("utf-8-sig", "replace").strip()
    if not text.startswith(("{", "[")):
        if text and "=" not in text:
            return [_parse(text) if text.startswith('"') else text]  # A bare value.
        form = {**query, **parameters(text)}
        return [_in_usual_names(form, has_speed_unit, agent)] if form else []
    content = _parse(text)
    if senml.is_pack(content):  # Its records share their base name, unit and time.
        return [content]
    match content:
        case {"location": [{"coords": _}, *_] as batch}:  # Traccar Client's, when it sends several.
            content = [content | {"location": each} for each in batch]
    reports = content if isinstance(content, list) else [content]
    if not all(isinstance(each, dict) for each in reports):
        raise Refused(400, "its JSON is neither an object nor a list of objects.")
    return [{**query, **each} for each in reports]


def parameters(text: str) -> dict[str, str]:
    """Those of a query or a form, but for any token."""
    return {key.lower(): value for key, value in parse_qsl(text) if key.lower() != "token"}


def device_of(
    message: Any, query: Mapping[str, str], headers: Mapping[str, str], path: Sequence[str]
) -> str:
    """The name that a report gives its device, or else its path; blank if it has neither."""
    said = message if isinstance(message, dict) else {}
    names = [each.get(key) for each in (query, said) for key in _DEVICE_KEYS]
    if "_type" in said:  # OwnTracks. As over MQTT, it is user/device.
        user, device = (query.get(key) or headers.get(f"x-limit-{key}") for key in "ud")
        from_topic = "/".join(str(said.get("topic", "")).split("/")[1:3])
        names = [query.get("id"), user and device and f"{user}/{device}", from_topic, device]
        names.append(said.get("tid"))
    usable = (str(name) for name in names if isinstance(name, str | int) and name != "")
    return next(usable, "/".join(path))


def _parse(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise Refused(400, "its body is not valid JSON.") from None


def _in_usual_names(form: dict[str, str], has_speed_unit: bool, agent: str) -> dict[str, str]:
    """Apps give the same parameters different meanings, so these are spelt out."""
    is_traccars = form.keys() & {"id", "deviceid"} and form.keys() & {"lat", "location"}
    is_in_milliseconds = len(form.get("timestamp", "")) == 13
    if "hdop" in form and is_in_milliseconds and not form.keys() & {"accuracy", "acc"}:
        # The OsmAnd app: its "hdop" is Android's accuracy in metres, and its speed is in m/s.
        form["accuracy"] = form.pop("hdop")
    elif is_traccars and "speed" in form and not has_speed_unit:
        if agent.lower().startswith("okhttp"):
            # GPSLogger has no speed in knots to put in Traccar's URL, but other such apps do.
            form["unread_speed"] = form.pop("speed")
            _warn_of_speed()
        else:  # The OsmAnd protocol, as Traccar defines it and Traccar Client sends it.
            form["speed (kn)"] = form.pop("speed")
    return {usual: form[own] for own, usual in _USUAL_NAMES.items() if own in form} | form


@cache
def _warn_of_speed() -> None:
    logging.getLogger("streamuncertain").warning(
        "An app sends `speed` in no known unit, so its speed is worked out from its positions.\n"
        "  In GPSLogger's URL write spd=%SPD, or give the source speed_unit."
    )
