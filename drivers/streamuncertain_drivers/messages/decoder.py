"""From messages to readings, each with the name of its device."""

import math
import re
from functools import lru_cache, partial
from typing import Any, ClassVar

import numpy as np

from streamuncertain.pipeline.driver import Decoder, Readings
from streamuncertain_drivers.messages import senml
from streamuncertain_drivers.messages.fix_keys import find_fix_keys
from streamuncertain_drivers.messages.source import MessageSource
from streamuncertain_drivers.records import as_readings
from streamuncertain_drivers.sensor.values import FieldReader, json_cells, parse_json, unit_in_json
from streamuncertain_drivers.tables.stamps import UNIX_TIMES_S, instant_s, parse_format
from streamuncertain_drivers.tracks import fixes

LONGEST_MESSAGE = 65_536
LONGEST_NAME = 200

_TIME_KEYS = ("timestamp", "time", "tst")
_PLACED_TIME = re.compile(r"[\d.]+|.+:.+(?:Z|[-+][\d:]+)")  # 1773478800, or 2026-03-14T09:00Z
_PLAUSIBLE_S = 30 * 86_400
_ZONE_STEP_S, _WIDEST_ZONE_S, _CLOCK_ERROR_S = 1800, 14 * 3600, 10


class Unusable(Exception):
    """Why a message gives no record."""


def is_device_name(text: str) -> bool:
    return 0 < len(text) <= LONGEST_NAME and text.isprintable()


class MessageDecoder(Decoder):
    """Each `feed` is one JSON message. Other encodings are parsed first, and given to `read`."""

    trusts_time_keys: ClassVar[bool] = False
    """Whether a usual key for a time always holds one. Otherwise it is used if it plainly does."""

    def __init__(self, layout: MessageSource) -> None:
        super().__init__()
        self._layout, self._many_devices, self._zone = layout, layout.many_devices, layout.zone
        self._keys = {name: (field.key or name).lower() for name, field in layout.fields.items()}
        self._reader = FieldReader(layout.fields, None, self.rejected)
        self._takes_bare_values = len(layout.fields) == 1 and not layout.has_position
        self._fix_keys = lru_cache(maxsize=64)(partial(find_fix_keys, layout.keys))
        self._rows: list[tuple[float, float, str, dict[str, float], dict[fixes.Part, str]]] = []
        """Each message's time, arrival, device, fields, and the cells of its fix."""
        self._retained_rows: list[int] = []
        self._zoned_since_s: dict[str, float] = {}
        """Since when each device's clock has been a time zone's offset from the arrivals. It is
        -inf for one that is taken to keep local time."""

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
        times_s = [each[0] for each in self._rows[row:]]
        if arrival_s in times_s:  # It may be years old, and would pass for a sign of life.
            del self._rows[row:]
            self.rejected["retained with no time"] += 1
        self._retained_rows += range(row, len(self._rows))

    def read(self, message: Any, arrival_s: float, sender: str = "") -> None:
        """Take in one parsed message. It is from the device `sender`, unless it names another."""
        cells = {path.lower(): cell for path, cell in json_cells(message).items()}
        if not senml.is_pack(message):
            self._add(cells, arrival_s, sender)
            return
        layout, own = self._layout, cells if isinstance(message, dict) else {}
        for time_s, named in senml.instants(message, arrival_s, layout.device_key == "bn"):
            self._add(own | named, arrival_s, sender, time_s if layout.time_key is None else 0)

    def _add(self, cells: dict[str, str], arrival_s: float, sender: str, time_s: float = 0) -> None:
        try:
            values, fix = self._fields_in(cells), self._fix_in(cells)
            if not (values or fix):
                raise Unusable("no position" if self._layout.has_position else "no reading")
            device = self.device_of(cells, sender)
            time_s = time_s or self._time_in(cells, arrival_s, device)
            if not 0 <= time_s < UNIX_TIMES_S[1]:
                raise Unusable("no time")
            self._rows.append((time_s, arrival_s, device, values, fix))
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
        return {
            part: f"{cells[path]} {cells[unit_path]}".rstrip() if unit_path else cells[path]
            for path, part, unit_path in self._fix_keys(tuple(cells))
        }

    def _time_in(self, cells: dict[str, str], arrival_s: float, device: str) -> float:
        layout, usual = self._layout, ("tst",) if "_type" in cells else _TIME_KEYS
        key = layout.time_key or next((key for key in usual if key in cells), None)
        if not key or layout.time_key is False:
            return arrival_s
        text = cells.get(key.lower(), "")
        if layout.time_format and (moment := parse_format(text, layout.time_format)):
            text = moment.isoformat()
        # Of the two hours that share their local times, the one that is nearer the arrival.
        time_s = instant_s(text, self._zone, arrival_s - 1800)
        if not (layout.time_key or self.trusts_time_keys or "_type" in cells):
            # It may be a count since power-on, or a local time in a zone that nothing states.
            is_placed = layout.time_zone or _PLACED_TIME.fullmatch(text)
            is_near = is_placed and abs(time_s - arrival_s) < _PLAUSIBLE_S
            is_true = is_near and not self._keeps_local_time(device, time_s - arrival_s, arrival_s)
            return time_s if is_true else arrival_s
        if time_s < UNIX_TIMES_S[0] or (text.isdigit() and len(text) < 9):
            return arrival_s  # A clock that has not been set counts from 1970.
        return time_s

    def _keeps_local_time(self, device: str, lead_s: float, arrival_s: float) -> bool:
        """Many a device adds its zone to a Unix time. A backlog has that lag only in passing.

        It then does so until its clock is right, or a late message would seem to be hours old.
        """
        if len(since_s := self._zoned_since_s) > self._layout.most_devices:
            since_s.clear()
        is_zoned = abs(math.remainder(lead_s, _ZONE_STEP_S)) < _CLOCK_ERROR_S < abs(lead_s)
        is_zoned &= abs(lead_s) < _WIDEST_ZONE_S + _CLOCK_ERROR_S
        if is_zoned:
            began_s = min(since_s.get(device, -math.inf), arrival_s)
            since_s[device] = -math.inf if arrival_s - began_s > 2 * _CLOCK_ERROR_S else began_s
        elif since_s.get(device) != -math.inf or abs(lead_s) <= _CLOCK_ERROR_S:
            since_s[device] = math.inf
        return since_s[device] == -math.inf
