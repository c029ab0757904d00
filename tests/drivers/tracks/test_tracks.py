import csv
import gzip
import math
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamuncertain.errors import InputError
from streamuncertain.files import open_bytes
from streamuncertain.pipeline.driver import Log
from streamuncertain_drivers.gpsd_output import PipeDecoder
from streamuncertain_drivers.nmea import Nmea
from streamuncertain_drivers.nmea.decoder import NmeaDecoder
from tests.logs import read_whole

NOON_S = datetime(2026, 3, 14, 12, tzinfo=UTC).timestamp()
CLEAN = "time,lat,lon\n2026-03-14T12:00:00Z,47.5125,-122.25\n2026-03-14T12:00:01Z,47.75,-122.5\n"


def read(path, **options):
    return read_whole(Nmea(**options).read_log, path)


@pytest.fixture
def read_text(tmp_path):
    def save_and_read(text, **options):
        (tmp_path / "track.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read(tmp_path / "track.csv", **options)

    return save_and_read


def gpx(*points):
    return f'<?xml version="1.0"?>\n<gpx><trk><trkseg>\n{"".join(points)}</trkseg></trk></gpx>'


def point(second, inside="", lat=47.5):
    time = f"<time>2026-03-14T12:00:{second:02}Z</time>"
    return f'<trkpt lat="{lat}" lon="8.5">{time}{inside}</trkpt>\n'


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", ", ").replace("\n", ",\n"),
        CLEAN.replace("-122", "−122"),
        "Walk, 14 March 2026\n\n" + CLEAN.upper() + ",,\nTotal,95.26,-244.75\n",
        CLEAN.partition("\n")[2],
        'Note,Longitude (deg),Latitude (deg),When\n"a,\nb",-122.25,47.5125,14 Mar 2026 12:00 PM\n'
        ",-122.5,47.75,14 Mar 2026 12:00:01 PM",
        "Date;Time;Lat;Lng\n14.03.2026;12:00:00;47,5125;-122,25\n14.03.2026;12:00:01;47,75;-122,5",
        "time,lat,lon\n3/14/26 4:00 AM -08:00,47.5125,-122.25\n3/14/26 17:30:01+0530,47.75,-122.5",
        CLEAN.replace("T", " ").replace(",", " "),
        CLEAN.replace(",", ";").replace("47.75", "47.750").replace("47.5", "47,5"),
        "date,time,lat,lon\n20260314,12:00:00,47.5125,-122.25\n20260314,12:00:01,47.75,-122.5",
        "time,lat,lon\n20260314120000,47.5125,-122.25\n20260314120001,47.75,-122.5",
        "time,lat,lon\nSat Mar 14 12:00:00 2026,47.5125,-122.25\n"
        "Sat Mar 14 14:00:01 GMT+02:00 2026,47.75,-122.5",
        "timestamp,lat,lon\n1773489600000,47.5125,-122.25\n1773489601000,47.75,-122.5",
        "time,lat,lon\n46095.5,47.5125,-122.25\n46095.5000115741,47.75,-122.5",
        "ts,lat,N/S,lon,E/W\n1773489600,47.5125,N,122.25,W\n1773489601,47.75,N,122.5,W",
        "ts,lat,lon\n1773489600,47°30'45\"N,122°15'W\n1773489601,N 47 45,W 122.5",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read_text, text):
    track = read_text(text)
    assert track.time_s == pytest.approx([NOON_S, NOON_S + 1], abs=1e-6, rel=0)
    assert track.lat == pytest.approx([47.5125, 47.75])
    assert track.lon == pytest.approx([-122.25, -122.5])


@pytest.mark.parametrize(
    ("text", "setting", "time_s"),
    [
        ("time,lat,lon\n01/02/1970 00:00,1,2", {"date_order": "day_first"}, 31 * 86400),
        ("time,lat,lon\n01/02/1970 00:00,1,2", {"date_order": "month_first"}, 86400),
        ("time,lat,lon\n1500,1,2", {"time_unit": "ms"}, 1.5),
        ("lat,lon\n1,2", {"interval": "5 s"}, 0),
        ("2026-03-14T12:00Z,2.0000,1.0000", {"columns": {"lat": 3, "lon": 2}}, NOON_S),
    ],
)
def test_what_is_ambiguous_names_the_setting_that_settles_it(read_text, text, setting, time_s):
    with pytest.raises(InputError, match=next(iter(setting))):
        read_text(text)
    track = read_text(text, **setting)
    assert (track.time_s, track.lat, track.lon) == ([time_s], [1], [2])


def test_a_date_far_down_the_file_settles_the_order(read_text):
    track = read_text("time,lat,lon\n" + "12/03/2026 12:00,1,2\n" * 15_000 + "14/03/2026 12:00,1,2")
    assert track.time_s == [NOON_S - 2 * 86400] * 15_000 + [NOON_S]


def test_local_times_run_on_through_the_hour_that_repeats(read_text):
    rows = "".join(f"2026-10-25 {clock},1,2\n" for clock in ("02:10", "02:50", "02:10", "03:10"))
    time_s = read_text("time,lat,lon\n" + rows, time_zone="europe/oslo").time_s
    first_s = datetime(2026, 10, 25, 0, 10, tzinfo=UTC).timestamp()
    assert time_s == [first_s + 60 * minutes for minutes in (0, 40, 60, 120)]


def test_times_of_day_run_on_past_midnight(read_text):
    assert read_text("time,lat,lon\n23:59:59,1,2\n00:00:01,1,2").time_s == [86399, 86401]


def test_speeds_in_another_unit_are_converted_or_refused(read_text):
    rows = "".join(f"{NOON_S + n},{1 + n * 10 / 111_195},2,36\n" for n in range(20))
    assert read_text("time,lat,lon,Speed (km/h)\n" + rows).speed_mps == pytest.approx([10] * 20)
    with pytest.raises(InputError, match="speed_unit: km/h"):
        read_text("time,lat,lon,speed\n" + rows)
    assert read_text("time,lat,lon,speed\n" + rows, speed_unit="km/h").speed_mps[0] == 10


def test_bad_rows_are_counted_and_cost_no_others(read_text):
    bad = ["1773489602,0,0", "1773489603,91,2", "1773489604,,2", "soon,1,2", "1773489605,1"]
    track = read_text("\n".join(["time,lat,lon", "1773489600,1,2", *bad, "1773489609,3,4"]))
    assert track.lat == [1, 3]
    assert track.rejected == {
        "no valid position": 3,
        "unreadable time": 1,
        "wrong number of columns": 1,
    }


def test_an_unclosed_quote_is_reported_at_its_line(read_text):
    with pytest.raises(InputError, match="csv:4: a quote"):
        read_text(CLEAN + '"oops\n' + CLEAN)


def test_gpx_takes_what_points_state_and_leaves_waypoints(read_text):
    extension = "<extensions><x:speed>1.5</x:speed></extensions><hdop>0.9</hdop>"
    text = gpx(point(0, extension), point(1, "<fix>none</fix>"), point(2, lat=48))
    track = read_text(text.replace("<trk>", '<wpt lat="1" lon="1"><time>2020</time></wpt><trk>'))
    assert (track.time_s, track.lat) == ([NOON_S, NOON_S + 2], [47.5, 48])
    assert (track.speed_mps[0], track.hdop[0]) == (1.5, 0.9)
    assert math.isnan(track.speed_mps[1])


def test_gpx_cut_short_keeps_its_points(read_text):
    track = read_text(gpx(point(0), point(1), point(2))[:-40])
    assert (len(track.lat), track.rejected) == (2, {"file cut short": 1})


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: f'<!DOCTYPE gpx [<!ENTITY e0 "ha">{LAUGHS}]><gpx>&e9;</gpx>', "entities"),
        (lambda: "<gpx>" + "<a>" * 100, "nest deeper"),
        (lambda: gzip.compress(b"<gpx>" + b" " * 20_000_000, 1), "limit"),
        (lambda: gzip.compress(b"1" * 1_000_000), "no rows"),
        (lambda: gzip.compress(CLEAN.encode() + b"\n" * 6_000_000), "limit"),
        (lambda: gpx(point(0), "<oops></trkpt>"), "track.csv:4: is not well-formed"),
        (lambda: '<gpx><rte><rtept lat="1" lon="2"/></rte></gpx>', "routes"),
        (lambda: gpx('<trkpt lat="1" lon="2"/>'), "interval"),
        (lambda: "", "no rows"),
        (lambda: "time,lat,lon\n1.77349E+12,1,2", "rounded by a spreadsheet"),
        (lambda: "time,lat,lon\n14:48.0,1,2", "such as '14:48.0', cannot be read"),
        (lambda: "ts,lat,lon,MMSI\n1773489600,1,2,7\n1773489601,3,4,8", "several devices"),
    ],
)
def test_refusals_name_their_cause(read_text, make, cause):
    with pytest.raises(InputError, match=cause):
        read_text(make())


PIECES = [*CLEAN.replace(",", " , ").split(" "), *'\n;"\t-:/.e9\0é', "1/2/03", "12:61", "<gpx>"]


@given(st.sampled_from(["", CLEAN, gpx(point(0))[:-25]]), st.lists(st.sampled_from(PIECES)))
def test_any_text_gives_valid_fixes_or_a_clear_error(read_text, start, pieces):
    with suppress(InputError):
        track = read_text(start + "".join(pieces))
        assert all(abs(lat) <= 90 for lat in track.lat)
        assert all(map(math.isfinite, track.time_s))


def test_real_gpx_files_match_a_tree_parser(data):
    paths = [*data.glob("gps/plain/*.gpx"), *data.glob("osm/*.gpx")]
    assert paths
    for path in paths:
        points, track = ElementTree.parse(path).findall(".//{*}trkpt"), read(path)
        assert track.lon == [float(each.get("lon")) for each in points]
        stamps = [datetime.fromisoformat(each.findtext("{*}time")) for each in points]
        assert track.time_s == [stamp.timestamp() for stamp in stamps]


def test_gpslogger_matches_its_own_unix_times(data):
    path = data / "gps/plain/gpslogger-walk.csv"
    rows, track = list(csv.DictReader(path.read_text().splitlines())), read(path)
    assert track.time_s == [int(row["timestamp_ms"]) / 1000 for row in rows]
    assert track.accuracy_m == [float(row["accuracy"]) for row in rows]


def test_a_file_with_no_header_uses_its_finer_time(data):
    track = read(data / "gps/plain/campus-walk.csv", date_order="month_first")
    first_s = datetime(2012, 12, 10, 22, 41, 31, tzinfo=UTC).timestamp()
    assert (track.time_s[:2], track.lat[0]) == ([first_s, first_s + 1], 47.64132029)


def test_no_receivers_log_is_taken_for_a_track(data):
    for path in [*data.glob("nmea/*.log*"), *data.glob("faults/*.log"), *data.glob("gps/plain/*")]:
        with open_bytes(path) as stream:
            decoder = Nmea().log_decoder(Log(path, stream, Counter()))
        is_nmea = isinstance(decoder, NmeaDecoder | PipeDecoder)
        assert is_nmea != (path.suffix in (".csv", ".gpx")), path


def test_a_position_that_its_logger_calls_void_is_no_fix(read_text):
    track = read_text("ts,lat,lon,VALID\n1773489600,1,2,FIXED\n1773489601,1,2,NO FIX\n")
    assert (track.time_s, track.rejected) == ([NOON_S], {"no valid position": 1})


def test_sog_is_in_knots_and_a_cell_that_cannot_be_read_is_counted(read_text):
    cells = ["3.6", "3.x6", "", "N/A"]
    rows = "".join(f"{NOON_S + n},1,2,{cell}\n" for n, cell in enumerate(cells))
    track = read_text("time,lat,lon,SOG\n" + rows)
    assert track.speed_mps == pytest.approx([1.852, *[math.nan] * 3], nan_ok=True)
    assert track.rejected == {"unreadable speed": 1}


def test_gpx_that_a_power_cut_padded_with_zeros_keeps_its_points(read_text):
    assert len(read_text(gpx(point(0), point(1), point(2))[:-40] + "\0" * 500).lat) == 2
