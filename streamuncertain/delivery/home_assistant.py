"""Describes what is published to Home Assistant, by its MQTT discovery."""

import re
from collections.abc import Iterator
from typing import Any

from streamuncertain.delivery.published import Item

_DEVICE_CLASSES = {
    "temperature": "°C °F K",
    "speed": "m/s km/h mph kn",
    "distance": "m mm cm km in ft yd mi",
    "pressure": "Pa hPa kPa bar psi inHg mmHg",
    "voltage": "V mV",
    "current": "A mA",
    "power": "W kW",
}
"""With one of these, Home Assistant can show a value in its user's own units."""
_CLASS_OF_UNIT = {unit: name for name, units in _DEVICE_CLASSES.items() for unit in units.split()}

# It takes the word None, which a template makes of JSON's null, for "unknown".
_VALUE = "{{ value_json.value }}"
_PERCENT = "{{ value_json.probability and (100 * value_json.probability) | round }}"
_ON_OR_OFF = "{{ {'firing': 'ON', 'quiet': 'OFF', 'pending': 'OFF'}.get(value_json.state) }}"
_PLACES = (
    "{{ value_json.places | join(', ') | truncate(250) "
    "or (None if value_json.state in ('unknown', 'disarmed') else 'elsewhere') }}"
)
_HAS_POSITION = "{{ 'online' if 'latitude' in value_json else 'offline' }}"

Config = dict[str, Any]


class Discovery:
    """Makes the config of each entity. All of a run's are under one node, named for its topic."""

    def __init__(self, prefix: str, topic: str, status_topic: str) -> None:
        self._prefix, self._node, self._status = prefix, _identifier(topic), status_topic
        self._title = topic.rpartition("/")[2]
        self.pattern = f"{prefix}/+/{self._node}/+/config"
        """Matches all of them, also those of an earlier config."""

    def configs(self, item: Item, state_topic: str) -> Iterator[tuple[str, Config]]:
        """The topic and the config of each entity that shows this item."""
        device = {
            "identifiers": [f"{self._node}-{_identifier(item.device)}"],
            "name": item.device or self._title,
            "manufacturer": "streamuncertain",
        }
        for component, aspect, own in _entities(item, state_topic):
            words = (item.stream, item.name, aspect)
            object_id = _identifier("\0".join([item.device, *words]))
            config = {
                "name": " ".join(filter(None, words)).replace("_", " ").replace(".", " "),
                "unique_id": f"{self._node}-{object_id}",
                "device": device,
                "origin": {"name": "streamuncertain"},
                "availability": [{"topic": self._status}, *own.pop("availability", [])],
                "availability_mode": "all",
            }
            yield f"{self._prefix}/{component}/{self._node}/{object_id}/config", config | own


def _entities(item: Item, topic: str) -> Iterator[tuple[str, str, Config]]:
    """Each as its component, a word for its name, and the settings that are its own."""
    attributes = {"json_attributes_topic": topic}
    percent = {"unit_of_measurement": "%", "state_class": "measurement"}

    def showing(template: str) -> Config:
        return {"state_topic": topic, "value_template": template}

    match item.form:
        case "number":
            measure = {"state_class": "measurement"}
            if item.unit:
                measure["unit_of_measurement"] = item.unit
            if item.is_level and item.unit in _CLASS_OF_UNIT:
                measure["device_class"] = _CLASS_OF_UNIT[item.unit]
            yield "sensor", "", showing(_VALUE) | attributes | measure
        case "label":
            yield "sensor", "", showing(_VALUE) | attributes
        case "condition":
            yield "sensor", "", showing(_PERCENT) | percent
        case "position":
            known = [{"topic": topic, "value_template": _HAS_POSITION}]
            yield "device_tracker", "", {**attributes, "source_type": "gps", "availability": known}
        case "alert":
            kind = {"device_class": "problem"} if item.is_problem else {}
            yield "binary_sensor", "", showing(_ON_OR_OFF) | attributes | kind
            if item.has_probability:
                yield "sensor", "probability", showing(_PERCENT) | percent
            if item.has_places:
                yield "sensor", "place", showing(_PLACES)


def _identifier(text: str) -> str:
    """It allows only letters, digits, `_` and `-`. No two texts give the same."""
    return re.sub(r"[^A-Za-z0-9_]", lambda other: f"-{ord(other[0]):x}-", text)  # anna/phone
