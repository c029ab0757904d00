"""Telling which format a log of positions has."""

import re
from collections.abc import Sequence
from itertools import islice

from streamuncertain.errors import InputError
from streamuncertain.pipeline.driver import Decoder, Log
from streamuncertain_drivers.gpsd_output import REPORT, PipeDecoder
from streamuncertain_drivers.lines import ArrivalLog, first_lines, look_through
from streamuncertain_drivers.sensor.fields import Fields
from streamuncertain_drivers.table_logs import TableDecoder
from streamuncertain_drivers.tracks.gpx import GpxDecoder
from streamuncertain_drivers.tracks.options import TrackOptions

_XML = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:\?xml|!|(?:\w+:)?gpx)")  # <?xml
_GNSS_LOGGER = re.compile(rb"(?m)^# *(?:Header Description:|Fix,Provider,)")
_SENTENCE = re.compile(rb"[$!][A-Z]{4,6},")  # $GPRMC,
# Latitude, or 47.6123,-122.3456
_COORDINATES = re.compile(rb'(?i)\blat(?:itude)?\b|\d[.,]\d{3}"?[,;\t| ]+"?-?\d{1,3}[.,]\d{3}')
# 1778745600000;N;$GPGLL,… or [2026-05-14 08:00:00.25] $GPGLL,… or \s:gps,c:1778745600*6C\$GPGLL,…
_LOGGED_SENTENCE = re.compile(
    r'(?:(?:["\[(]|\\[^\\]{0,80}?c:)?'
    r"(?P<time>\d{10,16}(?:\.\d+)?|"
    r"\d{4}[-/]\d\d[-/]\d\d[T ][\d:]{8}(?:[.,]\d+)?(?:Z| ?[-+]\d\d(?::?\d\d)?)?))?"
    r"(?P<data>.*)"
)


def position_decoder(
    log: Log,
    nmea: Decoder,
    options: TrackOptions,
    fields: Fields,
    device_headings: Sequence[str] = (),
) -> Decoder:
    """A decoder for GPX or a table, or else `nmea` for a receiver's own output."""
    if _XML.match(head := log.head()):
        return GpxDecoder(log, options)
    if _GNSS_LOGGER.search(head):
        return _GnssLoggerDecoder(log, options)
    if _SENTENCE.search(head):
        lines = [_LOGGED_SENTENCE.fullmatch(line) for line in first_lines(log) if "$" in line]
        stamped = sum(bool(line and line["time"]) for line in lines)
        if 2 * stamped > len(lines):
            nmea = ArrivalLog(nmea, _LOGGED_SENTENCE, options.zone)
        return PipeDecoder(nmea) if REPORT.search(head) else nmea
    is_named_so = {".csv", ".tsv", ".gpx"} & {suffix.lower() for suffix in log.path.suffixes}
    if is_named_so or _COORDINATES.search(head):
        return TableDecoder(log, options, fields, options, device_headings)
    return nmea


class _GnssLoggerDecoder(TableDecoder):
    """Android's GnssLogger writes several tables into one file, with their headers in comments."""

    def __init__(self, log: Log, options: TrackOptions) -> None:
        with look_through(log) as lines:
            found = list(islice(filter(re.compile("(?:# *)?Fix,").match, lines), 150))
        headers = [line.lstrip("# ") for line in found if line.startswith("#")]
        # Each provider has an account of its own of the same moment.
        has_gps = any(line.upper().startswith("FIX,GPS,") for line in found)
        self._is_wanted = re.compile("Fix,(?i:gps)," if has_gps else "Fix,").match
        if not (headers and (rows := list(filter(self._is_wanted, found)))):
            remedy = "In the app's settings, turn on Location, and record again."
            raise InputError("is a GnssLogger file with no `Fix` rows under a header.", remedy)
        super().__init__(log, options, {}, options, lines=[headers[0], *rows])

    def read_lines(self, lines: list[str], arrival_s: float) -> None:
        super().read_lines(list(filter(self._is_wanted, lines)), arrival_s)
