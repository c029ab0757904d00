"""Fixes from the tracks of a GPX 1.0 or 1.1 file, read as a stream."""

from typing import NoReturn
from xml.parsers import expat

import numpy as np

from streamuncertain.errors import InputError
from streamuncertain.pipeline.driver import Decoder, Log, Readings
from streamuncertain_drivers.records import as_readings
from streamuncertain_drivers.tables.dates import TimeReader
from streamuncertain_drivers.tracks import fixes
from streamuncertain_drivers.tracks.options import TrackOptions

DEEPEST_NESTING = 64
MOST_BYTES_WITHOUT_POINT = 16 << 20


class GpxDecoder(Decoder):
    """Reads track points as a stream: it keeps only their text, and never builds a tree."""

    def __init__(self, log: Log, options: TrackOptions) -> None:
        super().__init__()
        self._options = options
        zone = {"time_zone": options.time_zone or "UTC", "time_format": None}
        self._clock = TimeReader(log, options.model_copy(update=zone))
        self._is_timed: bool | None = None
        self._barren_bytes, self._creator = 0, ""
        self._points: list[dict[str, str]] = []
        self._open: list[dict[str, str]] = []
        """The attributes of each open element. A point's also collect its children's text."""
        self._point: dict[str, str] | None = None
        self._text: list[str] = []
        self._parser = parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._text.append
        parser.StartDoctypeDeclHandler = self._check_doctype

    def feed(self, data: bytes, arrival_s: float, topic: str = "") -> None:
        self._barren_bytes += len(data)
        if self._parser.CurrentByteIndex <= 0 and self._barren_bytes == len(data):
            data = data.lstrip()
        try:
            # A logger that loses power leaves the rest of its block as zeros.
            self._parser.Parse(data.rstrip(b"\0"), False)
        except InputError:
            raise
        except expat.ExpatError as error:
            self._refuse(f"is not well-formed XML: {expat.ErrorString(error.code)}.")
        except (ValueError, LookupError):
            self._refuse("its encoding cannot be read.", "Save it as UTF-8.")
        if self._barren_bytes > MOST_BYTES_WITHOUT_POINT:
            limit_mb = MOST_BYTES_WITHOUT_POINT >> 20
            self._refuse(f"has no track point in {limit_mb} MB, which is the limit.")

    def finish(self) -> None:
        if self._open:  # As a logger leaves it when its battery dies.
            self.rejected["file cut short"] += 1

    def take(self) -> Readings | None:
        points, self._points = self._points, []
        if not points:
            return None
        stamps = [point.get("time", "") for point in points]
        if self._is_timed is None:  # Some exports give every point the same time, which is none.
            self._is_timed = any(stamps) and (len(set(stamps)) > 1 or not self._options.interval)
        time_s = self._clock.read(stamps) if self._is_timed else self._clock.count_off(len(points))
        # GPX 1.1 leaves speed, course and accuracy to extensions, so any usual name will do.
        # An extension's `heading` is the compass's, and OsmAnd's `hdop` is an accuracy in metres.
        named = fixes.find_parts(sorted(set[str]().union(*points) - {"heading"}))
        if "hdop" in named and self._creator.startswith("OsmAnd"):
            named["hdop"] = fixes.Part("accuracy", "hdop")
        parts = {
            part: part.read([point.get(name, "") for point in points], self._options)
            for name, part in named.items()
        }
        columns = fixes.read_fixes(parts, len(points))
        if readings := as_readings(time_s, np.full(len(points), np.nan), columns, self.rejected):
            fixes.check_speed_unit(readings, parts, self._options)
        return readings

    def why_nothing(self) -> tuple[str, str]:
        remedy = "Export a recorded track as GPX: routes and waypoints are plans, not fixes."
        return "has no track point", remedy

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._text.clear()
        self._open.append(attributes)
        if name.endswith("trkpt"):
            self._point = attributes
        elif len(self._open) == 1:
            self._creator = attributes.get("creator", "")
        if len(self._open) > DEEPEST_NESTING:
            self._refuse(f"its elements nest deeper than the limit of {DEEPEST_NESTING}.")

    def _end(self, name: str) -> None:
        closed, point = self._open.pop(), self._point
        if closed is point:
            self._points.append(closed)
            self._point, self._barren_bytes = None, 0
        elif point is not None:
            point.setdefault(name.rpartition(":")[2], "".join(self._text).strip())

    def _check_doctype(self, name: str, system: object, public: object, declares: bool) -> None:
        if declares:
            self._refuse("declares XML entities, which GPX never needs.", "Remove the DOCTYPE.")

    def _refuse(self, cause: str, remedy: str = "Mend it, or export it again.") -> NoReturn:
        raise InputError(cause, remedy, line=self._parser.CurrentLineNumber)
