"""The NMEA decoder, against gpsd's reading of real receivers and sentences written by hand."""

import csv
import io
import math
import random
import tracemalloc
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamuncertain.pipeline.driver import Log
from streamuncertain.pipeline.rows import concatenate
from streamuncertain_drivers.nmea import Nmea
from streamuncertain_drivers.nmea.decoder import NmeaDecoder
from tests.logs import with_values
from tests.nmea_text import gga, rmc, sentence, stamp
from tests.records import records_at

JUNE_15_S = datetime(2024, 6, 15, tzinfo=UTC).timestamp()
NOON = 43_200
KNOT_MPS = 0.514444


def read(content, rejected=None):
    stream = io.BufferedReader(io.BytesIO(content))
    log = Log(Path("test.nmea"), stream, Counter() if rejected is None else rejected)
    return with_values(concatenate(list(Nmea().read_log(log))))


def decode(pieces):
    decoder = NmeaDecoder()
    for piece in pieces:
        decoder.feed(piece, math.nan)
    decoder.finish()
    readings = decoder.take()
    return readings and {"time": readings.time_s, **readings.columns}, decoder.rejected


def cut(content, rng):
    start = 0
    while start < len(content):
        yield content[start : (start := start + rng.choice([1, 2, 7, 80, 900]))]


def test_real_receivers_and_known_faults_give_the_expected_fixes(data):
    with (data / "nmea/FLAGS.tsv").open() as flags:
        spread_m = {
            (flag["log"], float(flag["time_of_day_s"])): float(flag["detail"])
            for flag in csv.DictReader(flags, delimiter="\t")
        }
    checked = 0
    for log in [*data.glob("nmea/*.log"), *data.glob("faults/*.log")]:
        wanted = list(csv.DictReader(log.with_suffix(".expected.csv").read_text().splitlines()))
        if not wanted:
            continue
        fixes = read(log.read_bytes())
        if log.parent.name == "faults":
            assert len(fixes) == len(wanted), log.name
        for want in wanted:
            second, lat = float(want["time_of_day_s"]), float(want["lat"])
            east = (fixes.columns["lon"] - float(want["lon"])) * math.cos(math.radians(lat))
            off_m = np.hypot(fixes.columns["lat"] - lat, east) * 111_320
            agrees = abs(fixes.time_s % 86_400 - second) < 0.021
            agrees &= off_m < 0.25 + spread_m.get((log.name, second), 0)
            if want["date"]:
                agrees &= fixes.time_s // 86_400 == np.datetime64(want["date"]).astype(int)
            if want["speed_mps"]:
                agrees &= abs(fixes.columns["speed_mps"] - float(want["speed_mps"])) < 0.06
            assert agrees.any(), (log.name, want)
            checked += 1
    assert checked > 1800


def test_real_logs_read_the_same_however_they_are_cut(data):
    rng = random.Random(1)
    for log in [*data.glob("nmea/*.log"), *data.glob("faults/*.log")]:
        content = log.read_bytes()[:20_000]
        np.testing.assert_equal(decode(cut(content, rng)), decode([content]), log.name)


SAMPLES = [gga(NOON), rmc(NOON + 1), sentence("SDDPT,3.1,0.5"), sentence("GPZDA,120000,15,06,2024")]
FIELDS = ["", "A", "V", "N", "W", "1", "-1", "nan", "1e999", "120001", "1020.5", "9" * 30]
KINDS = "GGA RMC GLL GNS GST VTG GSA ZDA DPT DBT MWV VWR HDG HDT MTW MWD XDR"
odd_sentences = st.builds(
    lambda kind, fields: sentence(f"GP{kind},{','.join(fields)}"),
    st.sampled_from(KINDS.split()),
    st.lists(st.sampled_from(FIELDS), max_size=18),
)


@given(st.lists(st.binary() | st.sampled_from(SAMPLES) | odd_sentences, max_size=60), st.randoms())
def test_any_bytes_cut_anywhere_give_the_same_sane_fixes(parts, rng):
    content = b"".join(parts)
    whole = decode([content])
    np.testing.assert_equal(decode(cut(content, rng)), whole)
    if fixes := whole[0]:
        assert np.isfinite(fixes["time"]).all()
        assert not (abs(fixes["lat"]) > 90).any()


@pytest.mark.parametrize(
    "filler", [b"9" * 4096, b"$GPGGA," * 600, random.Random(0).randbytes(4096)]
)
def test_endless_noise_does_not_grow_memory(filler):
    decoder = NmeaDecoder()
    decoder.feed(b"$GPGGA,", 0.0)
    tracemalloc.start()
    for _ in range(100):
        decoder.feed(filler, 0.0)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 100_000
    assert decoder.take() is None


def vtg(_):
    return sentence("GPVTG,90.0,T,,M,5.0,N,9.3,K,A")


def gsa(_):
    return sentence("GPGSA,A,3,04,05,,,,,,,,,,,2.5,1.3,2.1")


def gst(second):
    return sentence(f"GPGST,{stamp(second)},1.0,,,,3.0,4.0,6.2")


def gsa_now_and_then(second):
    return gsa(second) if second % 5 == 0 else b""


@pytest.mark.parametrize(
    "burst",
    [
        [gga],
        [gga, rmc],
        [rmc, vtg, gga, gsa, gst],
        [gga, vtg],
        [rmc, gsa],
        [gga, rmc, gsa_now_and_then],
    ],
)
def test_a_live_fix_is_out_with_its_burst_and_equals_the_replayed_one(burst):
    bursts = [b"".join(write(second) for write in burst) for second in range(NOON, NOON + 20)]
    decoder, live = NmeaDecoder(), []
    for number, content in enumerate(bursts):
        for byte in content:
            decoder.feed(bytes([byte]), JUNE_15_S + NOON + number)
        assert decoder.waiting == 1 or number < 3, "only the first few wait for the pause"
        decoder.pause(JUNE_15_S + NOON + number + 0.25)
        live.append(decoder.take())
    live = concatenate(live)
    np.testing.assert_equal(live.columns, read(b"".join(bursts)).columns)
    np.testing.assert_equal(live.time_s, JUNE_15_S + NOON + np.arange(20))


def test_the_sentences_of_an_instant_merge():
    fix = read(rmc(NOON) + gga(NOON, quality=4, hdop="") + gsa(NOON) + gst(NOON))
    assert {name: column.item() for name, column in fix.columns.items()} == pytest.approx(
        {"lat": 10 + 20 / 60, "lon": -30 - 40 / 60, "speed_mps": 5 * KNOT_MPS, "course_deg": 90}
        | {"hdop": 1.3, "satellites": 8, "quality": 4, "sigma_north_m": 3, "sigma_east_m": 4}
        | {"altitude_m": 12}
    )


def test_the_empty_sentences_that_follow_a_gns_fix_do_not_void_it():
    fix = sentence("GNGNS,120000.00,1020.0,N,03040.0,W,RR,15,0.8,12.4,40.1,,")
    assert read(fix + sentence("GPGNS,120000.00,,,,,,9,,,,1.0,17")).columns["quality"] == [4]


def test_speed_that_leads_a_burst_is_not_lost_after_a_pause():
    decoder = NmeaDecoder()
    for second in range(NOON, NOON + 8):
        decoder.feed(vtg(second) + gga(second), second)
        decoder.pause(second + 0.25)
    assert decoder.take().columns["speed_mps"][1:] == pytest.approx([5 * KNOT_MPS] * 7)


def test_unmeasured_and_damaged_fixes_are_counted_and_not_used():
    rejected = Counter()
    fixes = read(
        (rmc(NOON) + gga(NOON, quality=6))
        + (gga(NOON + 1) + rmc(NOON + 1, status="V"))
        + gga(NOON + 2, quality=8)
        + gga(NOON + 3).replace(b"1020", b"1021")
        + gga(NOON + 4, minutes=61)
        + rmc(NOON + 5)
        + rmc(NOON + 6)[:30],
        rejected,
    )
    assert fixes.time_s.tolist() == [JUNE_15_S + NOON + 5]
    reasons = "estimated fix,void fix,simulated fix,bad checksum,damaged field,no checksum"
    assert rejected == Counter(reasons.split(","))


def test_a_log_with_no_date_counts_days_from_1970():
    assert read(gga(86_399) + gga(0) + gga(1)).time_s.tolist() == [86_399, 86_400, 86_401]


@pytest.mark.parametrize("undated", [3, 5000])
def test_a_late_first_date_reaches_back_across_midnight(undated):
    content = b"".join(gga(second) for second in range(86_402 - undated, 86_402)) + rmc(2)
    np.testing.assert_equal(read(content).time_s, JUNE_15_S + np.arange(2 - undated, 3))


def test_zda_dates_fixes_that_have_no_rmc():
    content = gga(NOON) + sentence("GPZDA,120000.00,15,06,2024,,") + gga(NOON + 1)
    assert read(content).time_s.tolist() == [JUNE_15_S + NOON, JUNE_15_S + NOON + 1]


@pytest.mark.parametrize(
    ("bodies", "wanted"),
    [
        (["SDDBT,10.0,f,,M,,F"], {"depth": 3.048}),
        (["SDDPT,3.0,-1.2", "SDDBT,9.8,f,3.0,M,1.6,F"], {"depth": 1.8}),
        (["SDDPT,3.0,0", "SDDPT,,0", "SDDBT,,f,2.0,M,,F"], {"depth": 2}),
        (["WIMWV,270,R,36,K,A"], {"wind_speed": 10, "wind_angle": -90}),
        (["WIMWV,270,R,36,K,V"], {"wind_speed": math.nan, "wind_angle": math.nan}),
        (["WIMWV,270,T,10,N,A"], {"true_wind_speed": 10 * KNOT_MPS, "wind_speed": math.nan}),
        (["IIVWR,30,L,10,N,,M,,K"], {"wind_speed": 10 * KNOT_MPS, "wind_angle": -30}),
        (["HCHDG,359,1,W,4,E"], {"heading": 2}),
        (["HEHDT,10,T", "HCHDM,15,M"], {"heading": 10}),
        (["IIVWR,35,R,,N,7.0,M,,K"], {"wind_speed": 7, "wind_angle": 35}),
        (["SDDBT,0.0,f,0.0,M,0.0,F"], {"depth": math.nan}),
        (["WIMWD,310,T,305,M,,N,8,M"], {"wind_direction": 310, "true_wind_speed": 8}),
        (
            ["IIXDR,C,19.5,C,AirTemp,P,1.0132,B,Barometer,C,85,C,ENGINE#0,A,-12,D,ROLL"],
            {"air_temperature": 19.5, "air_pressure": 101_320, "heel": -12},
        ),
        (["IIXDR,C,85,C,ENGINE#0,P,1.1,B,ENGOILP#0"], {"water_temperature": math.nan}),
        (["YXMTW,12.6,C"], {"water_temperature": 12.6}),
    ],
)
def test_instruments_ride_on_the_fix(bodies, wanted):
    columns = read(b"".join(map(sentence, bodies)) + rmc(NOON)).columns
    said = {name: columns.get(name, [math.nan])[0] for name in wanted}
    assert said == pytest.approx(wanted, nan_ok=True)


@pytest.mark.parametrize(
    ("body", "name", "true_deg"),
    [
        ("HCHDM,5,M", "heading", 353),
        ("HCHDG,5,1,E,,", "heading", 354),
        ("HCHDG,5,,,4,E", "heading", 9),
        ("HEHDT,5,T", "heading", 5),
        ("WIMWD,,T,305,M,,N,8,M", "wind_direction", 293),
        ("WIMWD,310,T,305,M,,N,8,M", "wind_direction", 310),
    ],
)
def test_a_magnetic_direction_is_made_true_by_the_receivers_variation(body, name, true_deg):
    fix = "GPRMC,12000{},A,1020.0,N,03040.0,W,5.0,90.0,150624,{},A"
    first, second = fix.format(0, "12.0,W"), fix.format(1, ",")
    columns = read(b"".join(map(sentence, [first, body, second, body]))).columns
    assert columns[name].tolist() == [true_deg] * 2


def test_readings_between_two_fixes_are_each_given_once_and_evenly_spaced():
    depths = b"".join(sentence(f"SDDPT,{depth},0") for depth in (3, 1, 4, 5))
    settled = b"".join(rmc(NOON + n) for n in range(-4, 1))
    readings = read(settled + depths + rmc(NOON + 8) + rmc(NOON + 9))
    assert (readings.time_s - JUNE_15_S - NOON).tolist()[4:] == [0, 2, 4, 6, 8, 9]
    np.testing.assert_equal(readings.columns["depth"][4:], [np.nan, 3, 1, 4, 5, np.nan])


def told_s(content):
    log = Log(Path("test.nmea"), io.BufferedReader(io.BytesIO(content)), Counter())
    readings = concatenate(list(Nmea().read_log(log)))
    np.testing.assert_equal(readings.partial, np.isnan(readings.columns["lat"]))
    return (readings.time_s - JUNE_15_S - NOON).tolist()


def test_void_fixes_tell_the_time_before_the_first_fix_and_after_the_last():
    seconds = {-4: "V", -2: "V", 0: "A", 1: "V", 300: "V"}
    assert told_s(b"".join(rmc(NOON + n, status) for n, status in seconds.items())) == [*seconds]


def test_a_power_on_clock_tells_only_how_long_there_was_no_fix():
    cold = b"".join(rmc(second, "V", date="060180") for second in (10, 11, 12))
    assert told_s(cold + rmc(NOON) + cold + rmc(NOON + 9)) == [-3, -2, -1, 0, 1, 2, 9]


def test_depth_goes_on_while_the_fix_is_void_in_a_log():
    statuses = enumerate("AAVVA")
    readings = read(b"".join(sentence(f"SDDPT,{n},0") + rmc(NOON + n, s) for n, s in statuses))
    np.testing.assert_equal(readings.time_s, JUNE_15_S + NOON + np.arange(5))
    assert readings.partial.tolist() == [False, False, True, True, False]
    np.testing.assert_equal(readings.columns["depth"], [1, 2, 3, 4, np.nan])


def test_depth_goes_on_while_the_receiver_is_silent():
    decoder = NmeaDecoder()
    decoder.feed(rmc(NOON), 500.0)
    decoder.pause(500.0)
    for n in range(1, 6):
        decoder.feed(sentence(f"SDDPT,{n},0"), 500.0 + n)
    decoder.feed(rmc(NOON + 4.5), 505.1)
    decoder.pause(505.4)
    readings = decoder.take()
    seconds = readings.time_s - JUNE_15_S - NOON
    assert seconds == pytest.approx([0, 2 / 3, 4 / 3, 2, 3, 4, 4.5]), "a late fix is in order"
    np.testing.assert_equal(readings.columns["depth"], [np.nan, 1, 2, 3, 4, 5, np.nan])
    assert readings.partial.tolist() == [False, *[True] * 5, False]


def test_instruments_alone_keep_their_source_alive():
    source = Nmea(gps=False)
    decoder = source.decoder()
    decoder.feed(sentence("SDDPT,4.0,0"), 500.0)
    readings = decoder.take()
    assert (readings.time_s.tolist(), readings.partial) == ([500.0], None)
    assert "position" not in source.variables()


def test_a_moored_boats_instruments_are_read(data):
    columns = read((data / "gps/plain/boat-moored.nmea").read_bytes()).columns
    assert np.isfinite(columns["lat"]).sum() == 142
    assert np.nanmedian(columns["depth"]) == pytest.approx(1.0, abs=0.1)
    assert np.nanmedian(columns["air_pressure"]) == pytest.approx(102_600, abs=100)
    assert np.nanmedian(columns["heading"]) == pytest.approx(182.3, abs=1)
    assert np.isfinite(columns["wind_speed"]).sum() >= 141


def test_an_instruments_error_can_be_overridden():
    readings = read(sentence("SDDPT,3.0,0") + rmc(NOON))
    records = records_at(readings.time_s)
    depths = [
        source.estimator("boat")(records, readings.columns)["depth"].sample(4000, seed=1)
        for source in (Nmea(), Nmea(instruments={"depth": {"noise": "1 m"}}))
    ]
    assert [depth.mean() for depth in depths] == pytest.approx([3, 3], abs=0.1)
    assert 0.02 < depths[0].std() < 0.2
    assert depths[1].std() == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("period", [2, 5])
def test_a_sentence_that_ends_only_some_bursts_soon_delays_none_of_the_others(period):
    decoder, log = NmeaDecoder(), b""
    for number in range(60):
        second = NOON + number
        log += (content := gga(second) + rmc(second) + gst(second) * (number % period == 0))
        decoder.feed(content, JUNE_15_S + second)
        assert decoder.waiting == number + 1 or number <= 4 * period
        decoder.pause(JUNE_15_S + second + 0.25)
    columns = decoder.take().columns
    assert np.flatnonzero(columns["sigma_east_m"] > 0).tolist() == list(range(0, 60, period))
    np.testing.assert_equal(columns, read(log).columns)


@pytest.mark.parametrize(
    ("date", "days_early"), [("301004", 0), ("160385", 0), ("150624", 0), ("150610", 5114)]
)
def test_live_a_date_that_has_rolled_over_is_put_right_and_no_other(date, days_early):
    decoder = NmeaDecoder()
    decoder.feed(rmc(NOON, date=date), JUNE_15_S + NOON + 7200)
    decoder.pause(JUNE_15_S + NOON + 7200)
    assert decoder.take().time_s.tolist() == [JUNE_15_S + NOON - days_early * 86_400]


def test_a_depth_from_before_a_dropped_connection_is_not_carried_after_it():
    decoder = NmeaDecoder()
    decoder.feed(sentence("SDDPT,4.0,0"), 500.0)
    decoder.connected()
    decoder.feed(rmc(NOON), 9000.0)
    decoder.pause(9000.0)
    assert "depth" not in decoder.take().columns
