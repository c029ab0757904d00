"""From messages to readings, each with the name of its device."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from streamuncertain.pipeline.driver import Decoder, Readings
from streamuncertain_drivers.messages.source import MessageSource
from streamuncertain_drivers.records import as_readings
from streamuncertain_drivers.sensor.values import FieldReader, json_cells, parse_json, unit_in_json
from streamuncertain_drivers.tables.stamps import UNIX_TIMES_S, instant_s, parse_format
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
        self._takes_bare_values = len(layout.fields) == 1 and not layout.has_position
        self._parts_of = lru_cache(maxsize=64)(self._find_parts)
        self._rows: list[tuple[float, float, str, dict[str, float], dict[fixes.Part, str]]] = []
        """Each message's time, arrival, device, fields, and the cells of its fix."""
        self._retained_rows: list[int] = []

    def feed(self, data: bytes, arrival_s: float, topic: str = "") -> None:
        if len(data) > LONGEST_MESSAGE:
            self.rejected["message too long"] += 1
            return
        try:
            self.read(parse_json(data.decode("utf-8-sig")), arrival_s, topic)
        except RecursionError:
            self.rejected["not JSON"] += 1
        except ValueError:
            if self._takes_bare_values and not data.lstrip().startswith((b"{", b"[")):
                self.read(data.decode(errors="replace"), arrival_s, topic)
            else:
                self.rejected["not JSON"] += 1

    def feed_retained(self, data: bytes, arrival_s: float, topic: str) -> None:
        row = len(self._rows)
        self.feed(data, arrival_s, topic)
        if len(self._rows) > row and self._rows[row][0] != arrival_s:
            self._retained_rows.append(row)
        elif len(self._rows) > row:  # It may be years old, and would pass for a sign of life.
            self._rows.pop()
            self.rejected["retained with no time"] += 1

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
        retained = np.zeros(len(time_s), bool)
        retained[self._retained_rows] = True
        self._rows, self._retained_rows = [], []
        columns = self._reader.columns(values)
        if self._layout.has_position:
            columns |= fixes.read_fixes(fixes.read_points(points, self._layout), len(points))
        names = devices if self._many_devices else None
        return as_readings(
            np.array(time_s), np.array(arrival_s), columns, self.rejected, names, retained
        )

    def why_nothing(self) -> tuple[str, str]:
        if refusal := self._reader.refusal:
            return refusal.cause.rstrip("."), refusal.remedy
        remedy = "Check `topic`, and that the names under `fields` are the messages' keys."
        return "has no usable message", remedy

    def _fields_in(self, cells: dict[str, str]) -> dict[str, float]:
        if self._takes_bare_values and (bare := cells.get("")):
            values = {name: self._reader.cell(name, bare) for name in self._keys}
            # Other words, such as `online`, come from topics that are not the field's.
            return values if self._reader.is_value(bare) else {}
        fields = self._layout.fields
        return {
            name: self._reader.labelled(
                name, cells[key], key, unit_in_json(cells, key, fields[name])
            )
            for name, key in self._keys.items()
            if key in cells
        }

    def _fix_in(self, cells: dict[str, str]) -> dict[fixes.Part, str]:
        # OwnTracks' waypoints have coordinates too, of places where the phone is not.
        if not self._layout.has_position or cells.get("_type", "location") != "location":
            return {}
        fix = {part: cells[key] for key, part in self._parts_of(tuple(cells)).items()}
        if symbol := cells.get("speed_unit") or cells.get("speedunit"):
            fix |= {part: f"{fix[part]} {symbol}" for part in fix if part.label == "speed"}
        return fix

    def _find_parts(self, paths: tuple[str, ...]) -> dict[str, fixes.Part]:
        given = {role: path.lower() for role, path in self._layout.keys.items()}
        folder = (lat := given.get("lat", ""))[: lat.rfind(".") + 1]
        beside = [path.removeprefix(folder) for path in paths if path.startswith(folder)]
        found = fixes.find_parts(name for name in beside if "." not in name and len(name) < 40)
        parts = {folder + name: part for name, part in found.items() if part.role not in given}
        for role, path in given.items():
            if path in paths:
                parts[path] = fixes.Part(role, path.rpartition(".")[2])
        return parts if any(part.role == "lat" for part in parts.values()) else {}

    def _time_in(self, cells: dict[str, str], arrival_s: float) -> float:
        usual = ("tst",) if "_type" in cells else self.time_keys
        key = self._layout.time_key or next((key for key in usual if key in cells), None)
        if not key:
            return arrival_s
        text = cells.get(key.lower(), "")
        if self._layout.time_format and (moment := parse_format(text, self._layout.time_format)):
            text = moment.isoformat()
        # Of the two hours that share their local times, the one that is nearer the arrival.
        time_s = instant_s(text, self._zone, arrival_s - 1800)
        if time_s < UNIX_TIMES_S[0] or (text.isdigit() and len(text) < 9):
            return arrival_s  # A clock that has not been set counts from 1970.
        if not time_s < UNIX_TIMES_S[1]:
            raise Unusable("no time")
        return time_s
