"""From messages to readings, each with the name of its device."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from streamuncertain.pipeline.driver import Decoder, Readings
from streamuncertain_drivers.messages.source import MessageSource
from streamuncertain_drivers.records import as_readings
from streamuncertain_drivers.sensor.values import FieldReader, json_cells, parse_json
from streamuncertain_drivers.tables.stamps import instant_s
from streamuncertain_drivers.tracks import fixes

LONGEST_MESSAGE = 65_536
LONGEST_NAME = 200


class Unusable(Exception):
    """Why a message gives no record."""


def is_device_name(text: str) -> bool:
    return 0 < len(text) <= LONGEST_NAME and text.isprintable()


class MessageDecoder(Decoder):
    """Each `feed` is one JSON message. Other encodings are parsed first, and given to `read`."""

    time_keys: ClassVar[Sequence[str]] = ()
    """The keys that are taken for a message's time, unless `time_key` names one."""

    def __init__(self, layout: MessageSource) -> None:
        super().__init__()
        self._layout, self._many_devices, self._zone = layout, layout.many_devices, layout.zone
        self._keys = {name: (field.key or name).lower() for name, field in layout.fields.items()}
        self._reader = FieldReader(layout.fields, None, self.rejected)
        self._rows: list[tuple[float, float, str, dict[str, float], dict[str, str]]] = []
        """Each message's time, arrival, device, fields, and the cells of its fix."""

    def feed(self, data: bytes, arrival_s: float, topic: str = "") -> None:
        if len(data) > LONGEST_MESSAGE:
            self.rejected["message too long"] += 1
            return
        try:
            self.read(parse_json(data.decode("utf-8-sig")), arrival_s, topic)
        except (ValueError, RecursionError):
            self.rejected["not JSON"] += 1

    def read(self, message: Any, arrival_s: float, sender: str = "") -> None:
        """Take in one parsed message. It is from the device `sender`, unless it names another."""
        cells = {path.lower(): cell for path, cell in json_cells(message).items()}
        try:
            values, fix = self._fields_in(cells), self._fix_in(cells)
            if not (values or fix):
                raise Unusable("no position" if self._layout.has_position else "no reading")
            time_s = self._time_in(cells, arrival_s)
            self._rows.append((time_s, arrival_s, self.device_of(cells, sender), values, fix))
        except Unusable as reason:
            self.rejected[str(reason)] += 1

    def device_of(self, cells: dict[str, str], sender: str) -> str:
        key = self._layout.device_key
        device = cells.get(key.lower(), "") if key else sender
        if self._many_devices and not is_device_name(device):
            raise Unusable("unusable device name" if device else "no device name")
        return device

    def take(self) -> Readings | None:
        if not self._rows:
            return None
        time_s, arrival_s, devices, values, points = zip(*self._rows, strict=True)
        self._rows = []
        columns = self._reader.columns(values)
        if self._layout.has_position:
            keys = set[str]().union(*points)
            named = {key: fixes.Part(role, key) for key in keys if (role := fixes.role_of(key))}
            columns |= fixes.read_fixes(fixes.read_points(points, named, self._layout), len(points))
        names = devices if self._many_devices else None
        return as_readings(np.array(time_s), np.array(arrival_s), columns, self.rejected, names)

    def why_nothing(self) -> tuple[str, str]:
        remedy = "Check `topic`, and that the names under `fields` are the messages' keys."
        return "has no usable message", remedy

    def _fields_in(self, cells: dict[str, str]) -> dict[str, float]:
        if "" in cells and len(self._keys) == 1 and not self._layout.has_position:
            cells = dict.fromkeys(self._keys.values(), cells[""])  # A bare value.
        keys = self._keys.items()
        return {name: self._reader.cell(name, cells[key]) for name, key in keys if key in cells}

    def _fix_in(self, cells: dict[str, str]) -> dict[str, str]:
        # OwnTracks' waypoints have coordinates too, of places where the phone is not.
        if not self._layout.has_position or cells.get("_type", "location") != "location":
            return {}
        roles = {key: role for key in cells if "." not in key and (role := fixes.role_of(key))}
        return {key: cells[key] for key in roles} if "lat" in roles.values() else {}

    def _time_in(self, cells: dict[str, str], arrival_s: float) -> float:
        usual = ("tst",) if "_type" in cells else self.time_keys
        key = self._layout.time_key or next((key for key in usual if key in cells), None)
        if not key:
            return arrival_s
        if math.isnan(time_s := instant_s(cells.get(key.lower(), ""), self._zone, arrival_s)):
            raise Unusable("no time")
        return time_s
