"""What a file or a message states is used or refused, and each remedy gives the right values."""

import json
import math
from datetime import UTC, datetime

import numpy as np
import pytest

from streamuncertain.errors import InputError
from streamuncertain_drivers.mqtt import Mqtt
from streamuncertain_drivers.nmea import Nmea
from streamuncertain_drivers.sensor import Sensor
from tests.logs import read_whole
from tests.nmea_text import sentence

NINE_S = datetime(2026, 3, 14, 9, tzinfo=UTC).timestamp()
CELSIUS = {"unit": "degC"}


def probe(field=(), **settings):
    return Sensor(**{"fields": {"temperature": CELSIUS | dict(field)}, **settings})


def broker(**settings):
    return Mqtt(broker="localhost", topic="home/+", **settings)


def saved(*messages):
    lines = (f"{NINE_S + n} home/a {json.dumps(each)}\n" for n, each in enumerate(messages))
    return "".join(lines)


@pytest.fixture
def read(tmp_path):
    def save_and_read(driver, text, name="log.csv"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return read_whole(driver.read_log, path)

    return save_and_read


TWO_DAYS = [NINE_S, NINE_S + 86_400]
SENSOR_REFUSALS = [
    ("Date,Time,Temp\n2026-03-14,09:00 dop.,4\n2026-03-15,09:00 dop.,5", "time_format",
     {"time_format": "%Y-%m-%d %H:%M dop."}),
    ("Time,Temp\n26.03.14 09:00,4\n26.03.15 09:00,5", "time_format",
     {"time_format": "%y.%m.%d %H:%M"}),
    ("Time,Temp\n26.03.14 09:00,4\n26.03.15 09:00,5", "date_order: year_first",
     {"date_order": "year_first"}),
    ("Time,Temp\n2603140900,4\n2603150900,5", "time_format", {"time_format": "%y%m%d%H%M"}),
    ("Time,Temp\n2026-03-14 10:00 CET,4\n2026-03-15 10:00 CET,5", "time_zone",
     {"time_format": "%Y-%m-%d %H:%M CET", "time_zone": "Europe/Oslo"}),
    ("Time,TZ,Temp\n2026-03-14 12:00,MSK,4\n2026-03-15 12:00,MSK,5", "time_zone",
     {"time_zone": "Europe/Moscow"}),
    ("Time,Temp (Fht)\n1773478800,39.2\n1773565200,41", "the field's unit",
     {"field": {"unit": "degF", "column": 2}}),
    ("1773478800 temp=3.2 Re\n1773565200 temp=4 Re", "scale", {"field": {"scale": 1.25}}),
    ("1773478800 temp=4 inside\n1773565200 temp=5 inside", "key: 'temp'",
     {"field": {"key": "temp"}}),
    ('1773478800 {"t":39.2,"unit":"imperial"}\n1773565200 {"t":41,"unit":"imperial"}', "key: 't'",
     {"field": {"unit": "degF", "key": "t"}}),
    ("1773478800 <4>\n1773565200 <5>", "pattern", {"pattern": "<(.*)>"}),
    ("DATE,TIME,Temp\n260314,090000,4\n260315,090000,5", "time_format",
     {"time_format": "%y%m%d %H%M%S"}),
    ("Time,Temp\n260314090000,4\n260315090000,5", "time_format", {"time_format": "%y%m%d%H%M%S"}),
    ("Time,Temp (probe)\n1773478800,4\n1773565200,5", "column: 2",
     {"field": {"column": 2}}),
    ("Time,Temp (dC)\n1773478800,40\n1773565200,50", "scale", {"field": {"scale": 0.1}}),
    ("Time,Temp,Unit\n1773478800,3.2,Re\n1773565200,4,Re", "scale", {"field": {"scale": 1.25}}),
    ("Time (CET),Temp\n2026-03-14 10:00,4\n2026-03-15 10:00,5", "time_zone",
     {"time_zone": "Europe/Oslo"}),
    ("Time;Temp\n1773478800;4,000\n1773565200;5,000", "decimal", {"decimal": ","}),
    ("temp,at\n4,1773478800\n5,1773565200", "time_column", {"time_column": "at"}),
    ("1773478800 probe=4\n1773565200 probe=5", "key: 'probe'", {"field": {"key": "probe"}}),
    ("1773478800,ERR,60\n" * 30 + "1773478800,4,60\n1773565200,5,60", "column",
     {"field": {"column": 2}}),
    ("".join(f"[2026-03-{day} 09:00][D][sensor:094]: 'Cold Room': Sending state {value} °F with 1 "
             f"decimals of accuracy\n" for day, value in [(14, 39.2), (15, 41)]),
     "key: 'Cold Room'", {"field": {"key": "Cold Room"}}),
]  # fmt: skip


@pytest.mark.parametrize(("text", "advice", "settings"), SENSOR_REFUSALS)
def test_following_a_remedy_gives_a_sensors_right_values(read, text, advice, settings):
    with pytest.raises(InputError) as refusal:
        read(probe(), text)
    assert advice in refusal.value.remedy
    log = read(probe(**settings), text)
    assert (log.time_s, log.temperature) == (TWO_DAYS, pytest.approx([4, 5]))


@pytest.mark.parametrize(
    ("text", "advice", "settings"),
    [
        ("time,lat,lon\n03/04/2026 09:00,1.5,2.5", "date_order", {"date_order": "month_first"}),
        ("time,lat,lon\n26.03.04 09:00,1.5,2.5", "year_first", {"date_order": "year_first"}),
        ("time,lat,lon\n29543580,1.5,2.5", "time_unit", {"time_unit": "min"}),
        ("time,a,b\n1772614800,2.5,1.5", "columns", {"columns": {"lat": 3, "lon": 2}}),
    ],
)
def test_following_a_remedy_gives_the_right_fix(read, text, advice, settings):
    with pytest.raises(InputError) as refusal:
        read(Nmea(), text)
    assert advice in refusal.value.remedy
    log = read(Nmea(**settings), text)
    assert (log.time_s, log.lat, log.lon) == ([NINE_S - 10 * 86_400], [1.5], [2.5])


def test_a_log_with_no_times_is_read_once_it_has_an_interval(read):
    with pytest.raises(InputError, match="interval"):
        read(probe(), text := "4\nnan\n5\n")
    log = read(probe(interval="2 s"), text)
    assert (log.time_s, log.temperature) == ([0, 4], [4, 5])


def test_a_header_far_down_an_untimed_log_still_places_the_fields(read):
    text = "temp,hum\n" + "4,60\n" * 200 + "hum,temp\n60,5\n"
    source = Sensor(fields={"temperature": CELSIUS, "humidity": {}}, interval="1 s")
    assert read(source, text).temperature == [4] * 200 + [5]


@pytest.mark.parametrize(
    ("day", "order"),
    [("25.03.14", "year_first"), ("14.03.25", "day_first"), ("25/03/14", "year_first")],
)
def test_one_short_date_does_not_show_where_its_year_is(read, day, order):
    text = f"time,temp\n{day} 09:00,4\n{day} 09:00,4"
    with pytest.raises(InputError, match=f"date_order: .*{order}"):
        read(probe(), text)
    assert read(probe(date_order=order), text).time_s[0] == NINE_S - 365 * 86_400


@pytest.mark.parametrize(
    ("days", "wanted"),
    [
        (["14.03.26", "15.03.26"], TWO_DAYS),
        (["03/14/26"], [NINE_S]),
        (["26.03.26"], [NINE_S + 12 * 86_400]),
    ],
)
def test_a_short_date_is_read_where_the_log_shows_its_year_to_be_last(read, days, wanted):
    text = "Firmware 10.11.12\ntime,temp\n" + "".join(f"{day} 09:00,4\n" for day in days)
    assert read(probe(), text).time_s == wanted


def test_a_date_that_reads_alike_both_ways_settles_nothing(read):
    with pytest.raises(InputError, match="year first"):
        read(probe(), "time,temp\n25.03.25 23:00,4\n25.03.26 00:00,4")


def test_dotted_dates_are_never_read_both_ways(read):
    with pytest.raises(InputError, match="date_order"):
        read(probe(), text := "time,temp\n03.12.2026 09:00,4\n03.14.2026 09:00,4")
    assert read(probe(date_order="month_first"), text).time_s == [NINE_S - 2 * 86_400, NINE_S]


def test_a_column_of_zones_may_change_from_row_to_row(read):
    text = "time,UTC offset,temp\n2026-03-14 10:00,+01:00,4\n2026-03-15 11:00,+02:00,5"
    assert read(probe(), text).time_s == TWO_DAYS


def test_a_message_in_an_unknown_unit_is_refused_until_its_field_is_scaled(read):
    text = saved({"temperature": 4, "unit": "Re"})
    with pytest.raises(InputError, match=r"'Re'(.|\n)*scale"):
        read(broker(fields={"temperature": CELSIUS}), text)
    assert read(broker(fields={"temperature": CELSIUS | {"scale": 1.25}}), text).temperature == [5]


def test_a_messages_key_may_state_the_unit_and_a_value_may_be_of_another_quantity(read):
    by_key = broker(fields={"t": CELSIUS | {"key": "temperature_F"}})
    assert read(by_key, saved({"temperature_F": 41})).t == pytest.approx([5])
    mixed = saved({"value": 5, "unit": "°C"}, {"value": 60, "unit": "%"})
    assert read(broker(fields={"t": CELSIUS | {"key": "value"}}), mixed).t == [5]


@pytest.mark.parametrize(
    "text",
    [
        f"time,lat,lon,speed_km_h\n{NINE_S},1,2,36",
        f"time,lat,lon,speed,speed unit\n{NINE_S},1,2,36,km/h",
        f"time,lat,lon,speed (km/h),valid\n{NINE_S},1,2,36\0\0,SPS",
        f"time,lat,lon,Speed [km/u]\n{NINE_S},1,2,36",
        saved({"lat": 1, "lon": 2, "speed": 36, "speed_unit": "km/h"}),
    ],
)
def test_a_stated_unit_of_speed_is_used(read, text):
    assert read(broker(), text).speed_mps == pytest.approx([10])


@pytest.mark.parametrize(
    "text",
    [
        f"time,lat,lon,lat_dir,lon_dir\n{NINE_S},1.5,2.5,S,W",
        f"time,Latitude (°S),Longitude (°W)\n{NINE_S},1.5,2.5",
    ],
)
def test_a_stated_hemisphere_is_used(read, text):
    log = read(Nmea(), text)
    assert (log.lat, log.lon) == ([-1.5], [-2.5])


@pytest.mark.parametrize("headings", ["note,name", "note,Boat", "device,imei", "value,_field"])
def test_the_column_that_tells_series_apart_is_found(read, headings):
    rows = "".join(f"{NINE_S + n},same,{'ab'[n % 2]},10.5,20.5\n" for n in range(6))
    with pytest.raises(InputError, match="several devices"):
        read(Nmea(), f"time,{headings},lat,lon\n{rows}")


def test_the_legs_of_a_journey_are_no_devices(read):
    rows = "".join(f"{NINE_S + n},leg {n // 3},10.5,20.5\n" for n in range(6))
    assert len(read(Nmea(), f"time,name,lat,lon\n{rows}").lat) == 6


@pytest.mark.parametrize(
    ("heading", "number"),
    [
        ('"Abs Pres, psi (LGR S/N: 1, SEN S/N: 2)"', 14.5038),
        ("Pressure/kPa", 100),
        ("pressureInHg", 29.53),
        ("Pressure (in Hg)", 29.53),
    ],
)
def test_a_unit_is_found_anywhere_in_a_heading(read, heading, number):
    log = read(Sensor(fields={"pressure": {"unit": "hPa"}}), f"Time,{heading}\n{NINE_S},{number}")
    assert log.pressure == pytest.approx([100_000], abs=1)


@pytest.mark.parametrize(
    "text",
    [
        "time,a,b,hum,TempUnit\n12:00,41,41,50,F",
        "time,a,unit,b,unit,hum\n12:00,41,F,5,C,50",
        "time,a,b,hum,Temperature Unit,Humidity Unit\n12:00,41,41,50,F,%",
    ],
)
def test_each_field_finds_its_own_column_of_units(read, text):
    log = read(Sensor(fields={"a": CELSIUS, "b": CELSIUS, "hum": {"unit": "%"}}), text)
    assert [*log.a, *log.b, *log.hum] == pytest.approx([5, 5, 0.5])


def test_a_time_that_lost_its_leading_zeros_is_read_rightly(read):
    log = read(probe(time_format="%y%m%d %H%M%S"), "date,time,temp\n260314,203,4\n260314,10203,4")
    assert [time_s % 86_400 for time_s in log.time_s] == [123, 3723]


def test_a_vertical_accuracy_is_not_the_positions(read):
    text = f"time,lat,lon,accuracy (vertical),accuracy (horizontal)\n{NINE_S},1,2,9,30"
    assert read(Nmea(), text).accuracy_m == [30]


def test_a_columbus_file_is_sent_to_time_format_and_never_to_time_unit(read):
    text = (
        "INDEX,TAG,DATE,TIME,LATITUDE N/S,LONGITUDE E/W,HEADING\n1,T,260314,090000,44.5N,093.5W,90"
    )
    with pytest.raises(InputError, match="time_format") as refusal:
        read(Nmea(), text)
    assert "time_unit" not in refusal.value.remedy
    log = read(Nmea(time_format="%y%m%d %H%M%S"), text)
    assert (log.time_s, log.lat, log.lon, log.course_deg) == ([NINE_S], [44.5], [-93.5], [90])


@pytest.mark.parametrize("heading", ["speed", "speed (nd)"])
def test_the_speed_unit_that_is_advised_fits_a_sparse_track(read, heading):
    rows = "".join(f"{NINE_S + 180 * n},{1 + n * 3600 / 111_195},2,38.877\n" for n in range(9))
    with pytest.raises(InputError, match=r"speed_unit: .*kn"):
        read(Nmea(), text := f"time,lat,lon,{heading}\n{rows}")
    assert read(Nmea(speed_unit="kn"), text).speed_mps == pytest.approx([20] * 9, abs=0.001)


def test_a_spreadsheets_serials_follow_summer_time(read):
    log = read(probe(time_zone="Europe/Oslo"), "time,temp\n46095.4166666667,4\n46125.4166666667,4")
    assert log.time_s == [NINE_S, NINE_S + 30 * 86_400 - 3600]


def test_a_year_that_comes_first_shows_at_the_end_of_a_month_too(read):
    with pytest.raises(InputError, match="year first"):
        read(probe(), "time,temp\n26.04.30 23:00,4\n26.05.01 00:00,4")


def test_times_that_stop_being_readable_are_refused_and_not_dropped(read):
    rows = [f"14 {month} 2026 09:{n:02},4\n" for month in ("Apr", "Mai") for n in range(30)]
    with pytest.raises(InputError, match="'14 Mai 2026"):
        read(probe(), "time,temp\n" + "".join(rows))


@pytest.mark.parametrize(
    "text",
    [
        '"Date Time, GMT-07:00",Temp\n03/14/26 02:00:00 AM,4',
        "Time (UTC+5:30),Temp\n2026-03-14 14:30,4",
        "Time (gmt +2),Temp\n2026-03-14 11:00,4",
        "Time (UTC-0330),Temp\n2026-03-14 05:30,4",
        "Timestamp (+01:00),Temp\n2026-03-14 10:00,4",
        "Time (GMT+5.5),Temp\n2026-03-14 14:30,4",
        "Time (US/Eastern),Temp\n2026-03-14 05:00,4",
        "Time [Etc/GMT+1],Temp\n2026-03-14 08:00,4",
        "UTC+1,Temp\n2026-03-14 10:00,4",
        "Date (GMT+1),Time,Temp\n2026-03-14,10:00,4",
        "UTC DATE,UTC TIME,Temp\n2026-03-14,09:00,4",
        "Local Time,UTC Time,Temp\n2026-03-14 10:00,2026-03-14 09:00,4",
        "Time,Temp\n2026-03-14 10:00:00 GMT+1,4",
        "Time,Time Zone,Temp\n2026-03-14 10:00,Europe/Oslo,4",
        "Time Zone: GMT+01:00\nUnit: °F\nTime,Temp\n2026-03-14 10:00,39.2",
        "Time,Temperature (F) avg\n1773478800,39.2",
        "Time,TemperatureF_Avg\n1773478800,39.2",
        "Time,Temp-F\n1773478800,39.2",
        "Time,Temp(oF)\n1773478800,39.2",
        "Time,Temp (Â°F)\n1773478800,39.2",
        "Time,Temperature,Einheit\n1773478800,39.2,F",
        "1773478800,39.2,F",
        "TOA5,Shed\nTIMESTAMP,RECORD,Temp\nTS,RN,Deg F\n,,Smp\n1773478800,0,39.2",
        "Time,Scale,Temperature\n1773478800,F,39.2",
        "#,Time,Ch: 1 - Temperature   (°F)\n1,1773478800,39.2",
        "Logger,Time,Fahrenheit(°F),Dew Point(°F)\n1,1773478800,39.2,30",
        "All times are GMT+01:00\nTime,Temp\n2026-03-14 10:00,4",
        "place,timezone,timezone_abbreviation\nx,Europe/Berlin,CET\ntime,temp\n2026-03-14T10:00,4",
        '1773478800 x = {"StatusSNS":{"A":{"Temperature":39.2},"TempUnit":"F"}} (retained)',
        "1773478800 temp=39.2 (F)",
        "1773478800 temp[F]=39.2",
        "1773478800 temp=39.2 unit=F",
        '1773478800 {"temp":39.2,"units":{"temp":"F"}}',
        "Time (UTC),Temp\n2026-03-14 09:00,4",
        "Date,Time (America/New_York),Temp\n2026-03-14,05:00,4",
        "Time,Temperature_Fahrenheit(°F),DPT_Fahrenheit(°F)\n1773478800,39.2,30",
        "Time,Temperature（°F）\n1773478800,39.2",
        "Time,Temperature,Unit\n1773478800,39.2,F",
        "Time,Unit,Value\n1773478800,°F,39.2",
        "time temp (F)\n1773478800 39.2",
        '1773478800 MQT: tele/a/SENSOR = {"DS18B20":{"Temperature":39.2},"TempUnit":"F"}',
    ],
)
def test_a_stated_zone_or_unit_beats_the_settings(read, text):
    log = read(probe(time_zone="Asia/Tokyo"), text)
    assert (log.time_s, log.temperature) == ([NINE_S], pytest.approx([4]))


def test_a_unit_may_change_from_row_to_row_and_a_code_is_not_converted(read):
    text = "time,temp,unit\n12:00,41,F\n12:01,6,C\n12:02,-127,F\n12:03,185,F\n12:04,7,?"
    assert read(probe({"ignore": [85, -127]}), text).temperature == pytest.approx([5, 6])


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("temperature (F)\n41\n50\n", [5, 10]),
        ("4\nTemperature sensor not found\n5\n", [4, 5]),
        ("time,temp\n12:00,4\nTemperature,failed\n12:01,5\n", [4, 5]),
        ("time,temp\n12:00,4\ntime,temp\n12:01,5\n", [4, 5]),
        ("temp=4 OK\ntemp=5 HIGH\n", [4, 5]),
        ("temp=4\ntemp=5 rising\n", [4, 5]),
        ("4\n-327.68\n5\n", [4, 5]),
    ],
)
def test_words_and_impossible_values_among_numbers_cost_no_reading(read, text, wanted):
    assert read(probe(interval="1 s"), text).temperature == pytest.approx(wanted)


def test_joined_files_whose_headings_differ_are_refused(read):
    with pytest.raises(InputError, match="headings change"):
        read(probe(), "time,temp (C)\n12:00,4\n12:01,4\ntime,temp (F)\n12:02,41\n")


@pytest.mark.parametrize("heading", ["imei", "device", "sensor", "Tracker ID", "id"])
def test_bare_numbers_name_devices(read, heading):
    rows = "".join(f"{NINE_S + n},{n % 2},10.5,20.5\n" for n in range(6))
    with pytest.raises(InputError, match=r"several devices(.|\n)*mqtt"):
        read(Nmea(), text := f"time,{heading},lat,lon\n{rows}")
    assert read(broker(), text).device == ["0", "1"] * 3


def as_table(points):
    rows = (",".join(map(str, [NINE_S + n, *p.values()])) for n, p in enumerate(points))
    return "\n".join([",".join(["time", *points[0]]), *rows])


def as_gpx(points):
    def inside(n, point):
        tags = "".join(f"<{key}>{value}</{key}>" for key, value in point.items())
        return f'<trkpt lat="1" lon="2"><time>2026-03-14T09:00:0{n}Z</time>{tags}</trkpt>'

    return f"<gpx>{''.join(inside(*each) for each in enumerate(points))}</gpx>"


@pytest.mark.parametrize("write", [as_table, as_gpx, lambda points: saved(*points)])
@pytest.mark.parametrize(
    ("key", "values", "accuracies_m"),
    [
        ("gps_accuracy", [8, 1500], [8, 1500]),
        ("navionics_haccuracy", [4, 165], [4, 165]),
        ("horizontalAccuracy", [8, -1], [8]),
        ("accuracy", [8, -1], [8, math.nan]),
        ("provider", ["gps", "network"], [math.nan, 1000]),
        ("EPE", [8, 40], [8, 40]),
        ("valid", [True, False], [math.nan]),
        ("valid", ["t", "f"], [math.nan]),
        ("gps_qual", [1, 0, 6], [math.nan]),
        ("quality", [1, 0, "No fix"], [math.nan]),
        ("Status", ["A", "V", "void", "no fix", "Invalid", -1], [math.nan]),
        ("status", [0, 1, 6, "moored"], [math.nan] * 4),  # As AIS gives a ship's.
        ("gps_status", [1, 0], [math.nan]),
    ],
)
def test_accuracy_and_validity_have_the_same_names_in_every_format(
    read, write, key, values, accuracies_m
):
    log = read(broker(), write([{"lat": 1, "lon": 2, key: value} for value in values]))
    np.testing.assert_equal(getattr(log, "accuracy_m", [math.nan] * len(log.lat)), accuracies_m)


@pytest.mark.parametrize("write", [as_table, lambda points: saved(*points)])
@pytest.mark.parametrize(("beside", "used"), [({}, 5), ({"numSV": 9, "HDOP": 1}, 2)])
def test_a_bare_quality_is_nmeas_code_only_beside_the_rest_of_gga(read, write, beside, used):
    points = [{"lat": 1, "lon": 2, "quality": each} | beside for each in (5, 6.0, 7, 8, 9)]
    assert len(read(broker(), write(points)).lat) == used


def test_osmands_hdop_is_metres(read):
    text = as_gpx([{"hdop": 16}])
    assert read(Nmea(), text).hdop == [16]
    assert read(Nmea(), text.replace("<gpx", '<gpx creator="OsmAnd~ 4.9"')).accuracy_m == [16]


def test_a_heading_is_no_course_where_there_is_one(read):
    log = read(Nmea(), as_table([{"lat": 1, "lon": 2, "heading": 10, "cog": n} for n in (20, "")]))
    np.testing.assert_equal(log.course_deg, [20, math.nan])


@pytest.mark.parametrize(
    ("cells", "place"),
    [
        ("5236.0000,-518.0000", [52.6, -5.3]),
        ("5236.0000N,00518.0000W", [52.6, -5.3]),
        ("0030.0000,00118.0000", [0.5, 1.3]),
        ("-30.0000,3618.0000", [-0.5, 36.3]),
    ],
)
def test_degrees_and_minutes_are_never_taken_for_degrees(read, cells, place):
    log = read(Nmea(), f"time,lat,lon\n{NINE_S},{cells}")
    assert [*log.lat, *log.lon] == pytest.approx(place)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Latitude,Longitude,Altitude,Speed,Accuracy,(UTC)TimeInMs", "gps,1.5,2,12,0,4,{}"),
        (
            "LatitudeDegrees,LongitudeDegrees,SpeedMps,AccuracyMeters,BearingDegrees,"
            "UnixTimeMillis,SpeedAccuracyMps,elapsedRealtimeNanos,VerticalAccuracyMeters",
            "GPS,1.5,2,0,4,90,{},0.1,72000000000,9",
        ),
    ],
)
def test_gnsslogger_gives_the_receivers_own_fixes(read, header, row):
    top = f"# \n# Header Description:\n# Raw,Svid\n# Fix,Provider,{header}\n" + "Raw,7\n" * 20_000
    fix = f"Fix,{row.format(int(NINE_S * 1000))}\n"
    log = read(Nmea(), top + fix + "Fix,NLP" + fix[7:] + "NMEA,$GPGSA,A*00,1\n", "gnss.txt")
    assert (log.time_s, log.lat, log.accuracy_m) == ([NINE_S], [1.5], [4])
    with pytest.raises(InputError, match="GnssLogger"):
        read(Nmea(), top, "gnss.txt")


@pytest.mark.parametrize(
    "prefix",
    [
        "177347880{}000;N;",
        "2026-03-14T09:00:0{}Z ",
        "[2026-03-14 09:00:0{}] ",
        "2026/03/14 09:00:0{},",
        "2026-03-14 10:00:0{} +0100 ",
        "\\c:177347880{}*00\\",
    ],
)
def test_a_loggers_time_dates_sentences_and_is_their_arrival(read, prefix):
    lines = [sentence(f"GPGLL,1020.0,N,03040.0,W,09000{n},A,D").decode() for n in (0, 5)]
    log = read(Nmea(), prefix.format(0) + lines[0] + prefix.format(5) + lines[1], "raw.log")
    assert log.time_s == log.arrival_s == [NINE_S, NINE_S + 5]


def test_an_owntracks_recorder_file_is_named_for_its_folders(read):
    message = json.dumps({"_type": "location", "lat": 1, "lon": 2, "tst": NINE_S - 5})
    log = read(broker(), f"2026-03-14T09:00:00Z\t*   \t{message}\n", "ann/phone/2026-03.rec")
    assert (log.time_s, log.arrival_s, log.device) == ([NINE_S - 5], [NINE_S], ["ann/phone"])


@pytest.mark.parametrize(
    "message",
    [
        {"temperature": 41, "TempUnit": "F"},
        {"temperature": 41, "unit_of_measurement": "°F"},
        {"temperature": "41 °F"},
        {"temperature": 41, "temp_unit": "F"},
        {"temperature": 41, "attributes": {"unit_of_measurement": "°F"}},
        {"temperature": 5, "unit": 3},  # The number of the device.
        {"temperature": 5, "humidity": 60, "unit": "%"},
        {"temperature": 5, "temperature_unit": "fahrenheit"},  # Zigbee2MQTT: of the display only.
    ],
)
def test_a_messages_unit_is_used(read, message):
    text = f"{NINE_S} home/relay \n" + saved(message)
    assert read(broker(fields={"temperature": CELSIUS}), text).temperature == pytest.approx([5])


def test_a_local_time_is_placed_by_its_arrival_and_an_unset_clock_gives_way_to_it():
    decoder = broker(fields={"t": {}}, time_key="Time", time_zone="Europe/Berlin").decoder()
    first_s = datetime(2026, 10, 25, 0, 30, tzinfo=UTC).timestamp()
    for stated, late_s in [
        ("2026-10-25T02:30", 300),
        ("2026-10-25T02:30", 3601),
        ("1970-01-01", 4000),
    ]:
        decoder.read({"t": 1, "Time": stated}, first_s + late_s, "a")
    assert (decoder.take().time_s - first_s).tolist() == [0, 3600, 4000]


def test_key_paths_find_a_nested_position_and_what_stands_beside_it(read):
    message = {"home": {"lat": 9, "lon": 9}, "gps": {"y": 1, "x": 2, "accuracy": 7}}
    log = read(broker(keys={"lat": "gps.y", "lon": "gps.x"}), saved(message))
    assert (log.lat, log.lon, log.accuracy_m) == ([1], [2], [7])


def test_a_setting_says_that_a_status_is_the_fixs_or_that_a_quality_is_not(read):
    points = [
        {"lat": 1, "lon": 2, "status": 1, "quality": 7},
        {"lat": 3, "lon": 4, "status": 0, "quality": 0},
    ]
    for label, lats in (("status", [1]), (None, [1, 3])):
        source = broker(columns={"valid": label}, keys={"valid": label})
        assert read(source, as_table(points)).lat == read(source, saved(*points)).lat == lats


@pytest.mark.parametrize("write", [as_table, lambda points: saved(*points)])
def test_what_ais_calls_not_available_is_missing_and_its_accuracy_is_no_length(read, write):
    ship = {"mmsi": 257000000, "lat": 60, "lon": 5, "accuracy": 1}
    motions = [(102.3, 360), (3.6, 511), (3.6, 359.9)]
    log = read(broker(), write([ship | {"SOG": sog, "COG": cog} for sog, cog in motions]))
    assert log.speed_mps == pytest.approx([math.nan, 1.852, 1.852], nan_ok=True)
    np.testing.assert_equal(log.course_deg, [math.nan, math.nan, 359.9])
    assert np.isnan(log.accuracy_m).all()


def test_the_same_numbers_from_a_car_are_real(read):
    log = read(
        Nmea(), as_table([{"lat": 1, "lon": 2, "speed_kmh": 102.3, "course": 360, "acc": 1}])
    )
    assert [*log.speed_mps, *log.course_deg, *log.accuracy_m] == pytest.approx(
        [102.3 / 3.6, 360, 1]
    )


@pytest.mark.parametrize(
    ("more", "accuracy_m"),
    [
        ({"accuracy": {"vertical": 9, "horizontal": 30}}, 30),
        ({"Accuracy": {"HorizontalAccuracy": 30, "VerticalAccuracy": 9}}, 30),
        ({"accuracy": {"value": 100, "unit": "ft"}}, 30.48),
        ({"accuracy": 100, "accuracy_unit": "ft"}, 30.48),
        ({"gps": {"accuracy": 30}}, 30),
        ({"properties": {"accuracy": 30}}, 30),
        ({"modem": {"hAcc": 30}}, 30),
        ({"gps": {"accuracy": 9}, "accuracy": 30}, 30),
        ({"compass": {"accuracy": 3}, "speed": {"accuracy": 1}}, math.nan),
        ({"home": {"lat": 9, "lon": 9, "gps_accuracy": 5}}, math.nan),
    ],
)
def test_a_nested_accuracy_is_used_if_it_is_the_positions(read, more, accuracy_m):
    log = read(broker(), saved({"lat": 1, "lon": 2} | more))
    assert getattr(log, "accuracy_m", [math.nan]) == pytest.approx([accuracy_m], nan_ok=True)


def test_what_stands_above_a_nested_position_qualifies_it(read):
    place = {"location": {"lat": 1, "lng": 2, "speed": {"value": 36, "unit": "km/h"}}}
    text = saved(*({"up": place | {"accuracy": 1500, "fix": {"type": fix}}} for fix in (3, 0)))
    log = read(broker(keys={"lat": "up.location.lat"}), text)
    assert [*log.accuracy_m, *log.speed_mps] == pytest.approx([1500, 10])


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (None, [{"n": "hum", "u": "%RH", "v": 60}, {"n": "temperature", "u": "Cel", "v": 5}]),
        (None, [{"bn": "urn:dev:ow:1:", "bu": "K", "bv": 278}, {"n": "temperature", "v": 0.15}]),
        (None, {"n": "urn:dev:ow:1:temperature", "u": "Cel", "v": 5}),
        ("a/t", [{"bn": "a/", "n": "t", "u": "Cel", "v": 5}, {"bn": "b/", "n": "t", "v": 9}]),
        ("0.v", [{"n": "t", "u": "K", "v": 278.15}]),
        ("v", {"n": "t", "u": "Cel", "v": 5}),
        (None, {"temperature": 5, "u": "C"}),
    ],
)
def test_senmls_unit_is_used(read, key, message):
    source = broker(fields={"temperature": {"unit": "degF", "key": key}})
    assert read(source, saved(message)).temperature == pytest.approx([5])


def test_a_senml_pack_gives_a_record_for_each_of_its_times(read):
    def place(lat):
        return [{"u": "lat", "v": lat}, {"u": "lon", "v": 24}]

    def at(records, **time):
        return [each | time for each in records]

    dated = [{"bn": "van", "bt": NINE_S - 100}, *at(place(62), t=10), *place(61)]
    log = read(broker(), saved(dated, at(place(63), bn="van", t=-5)))
    assert (log.time_s, log.lat) == ([NINE_S - 100, NINE_S - 90, NINE_S - 4], [61, 62, 63])


def test_senml_records_of_other_devices_and_quantities_are_not_mixed(read):
    pack = [{"bn": name, "n": "t", "u": "Cel", "v": v} for name, v in (("a:", 4), ("b:", 5))]
    with pytest.raises(InputError, match="no usable message"):
        read(broker(fields={"t": CELSIUS}), saved(pack))
    log = read(broker(fields={"t": CELSIUS}, device_key="bn"), saved(pack))
    assert (log.device, log.t) == (["a:", "b:"], [4, 5])
    mixed = saved({"n": "t", "u": "Cel", "v": 5}, {"n": "h", "u": "%RH", "v": 60})
    assert read(broker(fields={"t": CELSIUS | {"key": "v"}}), mixed).t == [5]


def test_short_keys_alone_do_not_make_a_message_senml(read):
    text = saved({"t": 5, "u": "C", "v": 3.3}, {"n": "probe", "t": 6, "v": 3.3})
    log = read(broker(fields={"t": CELSIUS}), text)
    assert (log.t, log.time_s) == ([5, 6], [NINE_S, NINE_S + 1])


def test_a_senml_share_is_read_unless_it_could_be_a_ratio_or_a_percentage(read):
    shares = [("/", 0.8), ("%EL", 80), ("%", 80), ("%", 0.8)]
    text = saved(*([{"n": "level", "u": u, "v": v}] for u, v in shares))
    assert read(broker(fields={"level": {"unit": "%"}}), text).level == pytest.approx([0.8] * 3)


@pytest.mark.parametrize(
    ("stated", "settings", "age_s"),
    [
        ({"timestamp": (NINE_S - 600) * 1000}, {}, 600),
        ({"time": "2026-03-14T09:50:00+01:00"}, {}, 600),
        ({"Time": "2026-03-14T09:50:00"}, {"time_zone": "Europe/Oslo"}, 600),
        ({"Time": "2026-03-14T09:50:00"}, {}, 0),  # Tasmota's is local, in no stated zone.
        ({"time": 700_000_000}, {}, 0),  # Milliseconds since power-on.
        ({"time": "noon"}, {}, 0),
    ],
)
def test_a_messages_own_time_is_used_unasked_where_it_has_one_meaning(
    read, stated, settings, age_s
):
    log = read(broker(fields={"t": {}}, **settings), saved({"t": 1} | stated))
    assert log.time_s == [NINE_S - age_s]


def test_a_name_is_one_device_however_its_accents_are_encoded(read):
    composed, apart = "Zo\u00eb", "Zoe\u0308"
    source = broker(devices=[apart])
    message = f'{NINE_S} home/{apart} {{"lat": 1, "lon": 2}}'
    logs = [
        read(source, message),
        read(source, f"time,device,lat,lon\n{NINE_S},{apart},1,2"),
        read(source, f"time,lat,lon\n{NINE_S},1,2", f"{apart}.csv"),
    ]
    assert [log.device for log in logs] == [list(source.devices)] * 3 == [[composed]] * 3
