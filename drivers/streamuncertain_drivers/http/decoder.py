"""Reading the messages of tracking apps, which have their own names for the parts of a fix."""

from typing import Any

from streamuncertain_drivers.messages.decoder import MessageDecoder

_COORDS_NAMES = {"speed": "speed (m/s)", "heading": "bearing"}


class ReportDecoder(MessageDecoder):
    """Reads a report as any message, after giving Traccar's nested keys their usual names."""

    trusts_time_keys = True

    def read(self, message: Any, arrival_s: float, sender: str = "") -> None:
        if isinstance(message, dict):
            message = _from_location(message.get("location")) | message
        super().read(message, arrival_s, sender)


def _from_location(location: Any) -> dict[str, Any]:
    """The keys that Traccar's two formats keep under `location`."""
    match location:
        case {"coords": dict(coords)}:
            said = {_COORDS_NAMES.get(key) or key: each for key, each in coords.items()}
            if "timestamp" in location:
                said["timestamp"] = location["timestamp"]
            return said | _battery(location)
        case str() if location.count(",") == 1:
            return dict(zip(("lat", "lon"), location.split(","), strict=True))
    return {}


def _battery(location: dict[str, Any]) -> dict[str, str]:
    """As the other apps send it: `batt`, in percent. The level is -1 where it is unknown."""
    try:
        level = float(location["battery"]["level"])
    except (KeyError, TypeError, ValueError):
        return {}
    return {"batt": f"{100 * level:g}"} if level >= 0 else {}
