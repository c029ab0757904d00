import math
import os
from contextlib import suppress

import numpy as np
import pytest
import trio
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from streamuncertain.errors import InputError
from streamuncertain_drivers.sensor import Sensor
from tests.logs import read_whole, with_values

CELSIUS, PERCENT = {"unit": "degC"}, {"unit": "%"}
ONE, TWO = {"temperature": CELSIUS}, {"temperature": CELSIUS, "humidity": PERCENT}


def decode(data, fields=ONE, piece=1000, live=False, **settings):
    decoder = Sensor(fields=fields, **settings).decoder()
    if live:
        decoder.connected()
    for start in range(0, len(data), piece):
        decoder.feed(data[start : start + piece], 0.0)
    decoder.pause(0.0)
    readings = with_values(decoder.take())
    return {name: readings.columns[name].tolist() if readings else [] for name in fields}


def read(path, fields=ONE, **settings):
    return read_whole(Sensor(fields=fields, **settings).read_log, path)


@pytest.fixture
def read_text(tmp_path):
    def save_and_read(text, fields=ONE, **settings):
        (tmp_path / "log").write_bytes(text.encode())
        return read(tmp_path / "log", fields, **settings)

    return save_and_read


@pytest.mark.parametrize(
    "line",
    [
        "-21.5",
        " -21.5 C",
        "T=-21.5",
        "Temp=-21.5 C ",
        "Temperature: -21.50 *C",
        "Temperature -21.5",
        "Temperature (C): -21,5",
        "Temperature = -6.7 °F",
        "Temperature: -6.7 degrees F",
        "Temperature: -6.7 Fahrenheit",
        "Temp=-6.7'F",
        "-6.7 deg F",
        "Hum: 40 Temp (F): -6.7",
        "Setpoint: 4 C, Temp: -21.5 C",
        "value:-21.5",
        "Temperature is: -21.5",
        "The temperature is -6.7 F.",
        '{"tempF": -6.7}',
        '{"id": 7, "temperature": -21.5}',
        '{"DS18B20": {"Temperature": "-21.5"}, "ok": true}',
    ],
)
def test_one_field_needs_no_format_live_or_in_a_log(read_text, line):
    text = f"Booting v1.2\r\nSensors found: 1\r\n{line}\r\nError: 3\r\n{line}\r\n"
    assert decode(text.encode())["temperature"] == pytest.approx([-21.5] * 2)
    log = read_text(text, interval="2 s")
    assert log.temperature == pytest.approx([-21.5] * 2)
    assert log.time_s == [0, 2]


@pytest.mark.parametrize(
    ("line", "settings"),
    [
        ("21.5,40", {}),
        ("21.5, 40,", {}),
        ("21,5;40", {}),
        ("21.5\t40", {}),
        ("21.5  40", {}),
        ("H:40 T:21.5", {}),
        ("Temp 21.5 Hum 40", {}),
        ("rh=40,temp=21.5", {}),
        ("Humidity: 40 %\nTemperature: 21.5 C", {}),
        ("12:00:01.250 -> Temperature: 21.5 C, Humidity: 40.0 %", {}),
        ("#40/21.5#", {"pattern": r"#(?P<humidity>.*)/(?P<temperature>.*)#"}),
        ("#21.5/40#", {"pattern": "#(.*)/(.*)#"}),
    ],
)
def test_several_fields_make_one_record(read_text, line, settings):
    text, wanted = f"{line}\n" * 2, {"temperature": [21.5] * 2, "humidity": [0.4] * 2}
    assert decode(text.encode(), TWO, **settings) == wanted
    log = read_text(text, TWO, interval="1 s", **settings)
    assert {"temperature": log.temperature, "humidity": log.humidity} == wanted


@pytest.mark.parametrize(
    "line",
    [
        "Humidity: 40",
        "Dew point: 4 C",
        "21.5,40",
        "21.521.6",
        "Temp=2\xff.5",
        "Temp=21.521.6",
        "Temperature is 5 degrees too high",
        "The temperature limit is 4",
    ],
)
def test_what_is_not_the_field_is_never_read_as_it(line):
    assert decode(f"{line}\n".encode("latin-1") * 5) == {"temperature": []}


def test_the_key_that_is_suggested_picks_one_probe_of_a_stock_sketch(read_text, caplog):
    key = "Temperature for the device 1 (index 0)"
    text = f"Requesting...DONE\n{key} is: -18.06\n" * 9
    assert decode(text.encode()) == {"temperature": []}
    [warning] = caplog.messages
    with pytest.raises(InputError) as refusal:
        read_text(text)
    assert warning.endswith(f"key: '{key}'")
    assert refusal.value.remedy in warning

    text += "Temperature for the device 2 (index 1) is: 4.00\n"
    fields = {"temperature": CELSIUS | {"key": key}}
    assert decode(text.encode(), fields)["temperature"] == [-18.06] * 9
    assert read_text(text, fields, interval="1 s").temperature == [-18.06] * 9


def test_a_binary_log_is_called_so(tmp_path):
    (tmp_path / "log").write_bytes(np.random.default_rng(1).bytes(100_000))
    with pytest.raises(InputError, match="binary data"):
        read(tmp_path / "log")


def test_a_missing_field_is_nan_and_a_line_of_them_is_no_record():
    columns = decode(b"nan,40\nnan,nan\n21.5,\n", TWO)
    np.testing.assert_equal(columns, {"temperature": [math.nan, 21.5], "humidity": [0.4, math.nan]})


def test_a_line_that_lost_bytes_does_not_shift_the_columns():
    fields = {"temperature": CELSIUS | {"column": 2}}
    assert decode(b"1,21.5,40\n1.5,40\n3,21.6,40\n", fields) == {"temperature": [21.5, 21.6]}


@pytest.mark.parametrize("piece", [1, 3, 5])
@pytest.mark.parametrize(
    ("name", "live", "wanted"),
    [
        ("split_line", False, [21.5, 21.56, 21.62, -3.25, 21.69]),
        ("partial_first_line", True, [21.5, 21.56, 21.62]),
        ("ds18b20_codes", False, [21.5, 21.56, 21.62, 21.69]),
        ("nan_inf_ovf", False, [21.5, 21.56, 21.62, 21.69]),
    ],
)
def test_commonly_reported_faults(data, name, live, wanted, piece):
    path = data / f"faults/sensor_{name}.txt"
    fields = {"temperature": CELSIUS | {"ignore": [85, -127]}}
    assert decode(path.read_bytes(), fields, piece, live)["temperature"] == wanted
    assert live or read(path, fields, interval="1 s").temperature == wanted


def test_real_logs(data):
    log = read(data / "sensors/ds18b20-key-value.log")
    assert (len(log.time_s), log.time_s[0], log.temperature[7]) == (769, 1601990830.315878, 24.812)

    log = read(data / "sensors/am2320-labelled.log", TWO)
    assert (len(log.time_s), log.time_s[:2], log.temperature[1]) == (2000, [20, 25], 25.4)

    fields = {"temperature": CELSIUS, "pressure": {"unit": "hPa"}, "humidity": PERCENT}
    log = read(data / "sensors/bme280-no-header.csv", fields, interval="1 min")
    assert (len(log.time_s), log.time_s[1], log.pressure[0]) == (184, 60, 97206)

    log = read(data / "sensors/ds18b20-four-probes.tsv", dict.fromkeys("abcd", CELSIUS))
    assert (len(log.time_s), log.time_s[0], log.a[0], log.d[0]) == (508, 1534701963, 16.31, 18.62)


def test_a_header_places_fields_and_gives_their_unit(read_text):
    log = read_text("Humidity;Temp (°F);millis\n40;212;1500\n41;32;2500\n", TWO)
    assert log.temperature == pytest.approx([100, 0])
    assert log.time_s == [1.5, 2.5]


@pytest.mark.parametrize("number", ['"101,321.5"', '"101.321,5"', '"101 321,5"', "1.013215e5"])
def test_thousands_may_be_grouped(read_text, number):
    assert read_text(f"time;p\n12:00;{number}\n", {"p": {"unit": "Pa"}}).p == [101321.5]


@pytest.mark.parametrize(
    ("text", "setting"),
    [
        ("21.5\n21.6\n", "interval"),
        ("21.5,40\n21.6,41\n", "column"),
        ("time,humidity\n12:00,40\n", "column"),
        ("time,sensor,value\n12:00,freezer,-18\n12:00,fridge,4\n", "several devices"),
        ("time,inside,outside\n12:00,1,2\n", "column"),
        ("12:00 temperature=1,234\n", "decimal"),
        ("probe=21.5\n", "key: 'probe'"),
        ("time;temperature\n12:00;1,234\n", "decimal"),
        ("time,temperature\n15,21.5\n", "time_unit"),
    ],
)
def test_an_unclear_log_names_the_setting_that_settles_it(read_text, text, setting):
    with pytest.raises(InputError, match=setting):
        read_text(text)


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"fields": {"t": CELSIUS | {"accuracy": "2 %"}}}, "percent_of_reading"),
        ({"fields": {"t": CELSIUS | {"noise": 0.5}}}, "0.5 °C"),
        ({"fields": {"t": {"noise": "0.5 degC"}}}, "unit: °C"),
        ({"fields": ONE, "pattern": "(?P<temprature>.*)"}, "Did you mean temperature"),
        ({"fields": ONE, "pattern": "("}, "not a regular expression"),
    ],
)
def test_wrong_settings_say_what_to_write(settings, remedy):
    with pytest.raises(ValidationError, match=remedy):
        Sensor(**settings)


WORDS = [b"21.5", b"temp", b"h", b"nan", b"1e999", b"12:00", b'{"t":', b"\r\n"]
NOISE = st.lists(st.sampled_from([*WORDS, *(bytes([b]) for b in b"\n=:,; [}-")]) | st.binary())


@given(NOISE.map(b"".join), st.integers(1, 9), st.sampled_from([ONE, TWO]))
def test_any_bytes_decode_alike_however_they_are_cut(data, piece, fields):
    np.testing.assert_equal(decode(data, fields, piece), decode(data, fields, len(data) + 1))


@given(NOISE.map(b"".join))
def test_any_log_gives_finite_readings_or_a_clear_error(read_text, data):
    with suppress(InputError):
        log = read_text(data.decode("latin-1"), interval="1 s")
        assert all(map(math.isfinite, log.temperature + log.time_s))


def test_an_endless_line_grows_no_memory_and_costs_one_record():
    decoder = Sensor(fields=ONE).decoder()
    for _ in range(200):
        decoder.feed(b"1" * 5000, 0.0)
    assert sum(len(each) for each in vars(decoder).values() if isinstance(each, bytes)) < 20_000
    decoder.feed(b"\n21.5\n", 1.0)
    assert decoder.take().columns["temperature"].tolist() == [21.5]
    assert decoder.rejected == {"line longer than the limit of 4,096 characters": 1}


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
async def test_a_polled_instrument_is_asked_and_heard():
    instrument, port = os.openpty()
    sensor = Sensor(fields=ONE, port=os.ttyname(port), poll={"send": "READ?", "every": "20 ms"})
    decoder, heard = sensor.decoder(), []

    class Inlet:
        async def connected(self, where):
            decoder.connected()

        async def send(self, data, topic=""):
            decoder.feed(data, 0.0)
            if readings := decoder.take():
                heard.extend(readings.columns["temperature"])

    with trio.fail_after(60):
        async with trio.open_nursery() as nursery, trio.lowlevel.FdStream(instrument) as device:
            nursery.start_soon(sensor.listen, Inlet())
            while not heard:
                if b"READ?\r\n" in await device.receive_some():
                    await device.send_all(b"21.5\r\n")
            nursery.cancel_scope.cancel()
    os.close(port)
    assert heard[0] == 21.5


@pytest.mark.parametrize(
    "header",
    [
        "Time,Temperature°F",
        "Time,Temperature (℉)",
        "Time,T/°F",
        "Time,Temp (Deg F)",
        "Time,Fahrenheit",
        '"Date Time, local","Temp, °F (LGR S/N: 123)"',
        "Zeitpunkt,Truhe (°F)",
    ],
)
def test_fahrenheit_in_a_heading_is_never_taken_for_celsius(read_text, header):
    log = read_text(f"Freezer\n{header}\n2026-03-14 12:00,-4\n2026-03-14 12:01,-4\n")
    assert (log.temperature, log.rejected) == (pytest.approx([-20, -20]), {})


@pytest.mark.parametrize(
    "text",
    [
        "00:00:{} -> 21.5,40\n",
        "[1970-01-01 00:00:{}] 21.5 40\n",
        "1970-01-01 00:00:{}: 21.5, 40\n",
        "temp=21.5 hum=40 time=1970-01-01T00:00:{}Z\n",
        "time temp hum\n1970-01-01 00:00:{} 21.5 40\n",
        "T1,H1\n21.5,40\n",
    ],
)
def test_a_time_beside_the_readings_is_kept_and_shifts_no_column(read_text, text):
    log = read_text(text.format("00") + text.format("05"), TWO, interval="5 s")
    assert (log.time_s, log.temperature, log.humidity) == ([0, 5], [21.5] * 2, [0.4] * 2)


def test_a_cell_that_cannot_be_read_is_counted(read_text):
    log = read_text("time,temp,hum\n12:00,2x.5,40\n12:01,21,40\n12:02,nan,40\n", TWO)
    assert log.rejected == {"unreadable temperature": 1}


def test_the_first_answer_of_a_polled_instrument_is_used():
    poll = {"send": "R", "every": "10 min"}
    assert decode(b"21.5\r\n", live=True, poll=poll) == {"temperature": [21.5]}
