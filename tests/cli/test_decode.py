"""`decode`, as a user calls it."""

import gzip
import json
import random
import subprocess
import sys

import pytest
from click.testing import CliRunner

from streamuncertain.cli.main import main
from streamuncertain.engine.intake import Packet
from streamuncertain.engine.messages import Start
from streamuncertain.live.recording import Recorder
from tests.nmea_text import gga, rmc, sentence

HEADER = "time,lat,lon,speed_mps"


@pytest.fixture
def decode(tmp_path):
    def call(content, *options, name="log.nmea"):
        if content is not None:
            (tmp_path / name).write_bytes(content)
        arguments = ["decode", str(tmp_path / name), *options]
        return CliRunner().invoke(main, arguments, catch_exceptions=False)

    return call


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_prints_a_row_for_each_fix_and_counts_the_rest(decode, pack):
    result = decode(pack(gga(0) + rmc(0) + rmc(1, "V") + gga(2.5)))
    header, *rows = result.stdout.splitlines()
    assert header.startswith(HEADER)
    assert rows == [
        "2024-06-15T00:00:00Z,10.333333333,-30.666666667,2.5722,90,0.9,8,1,,,",
        "2024-06-15T00:00:02.500Z,10.333333333,-30.666666667,,,0.9,8,1,,,",
    ]
    assert "void fix: 1" in result.stderr


def test_a_log_with_no_date_gives_times_of_day(decode):
    lines = decode(gga(86_399) + gga(0.25), "--format", "json").stdout.splitlines()
    fixes = [json.loads(line) for line in lines]
    assert [fix["time"] for fix in fixes] == ["23:59:59.000", "00:00:00.250"]
    assert fixes[0]["speed_mps"] is None


def test_a_setting_settles_an_ambiguous_csv(decode):
    content = b"time,lat,lon\n01/02/2024 12:00:00,10.5,20.25\n"
    assert decode(content, name="a.csv").exit_code == 2
    result = decode(content, "--set", "date_order: month_first", name="a.csv")
    assert result.stdout.splitlines()[1].startswith("2024-01-02T12:00:00Z,10.5,20.25,")
    assert "date_order" in decode(content, "--set", "date_order=soon", name="a.csv").stderr


FAULTS = {
    "Check the path": None,
    "is empty": b"",
    "wrong baud rate": random.Random(0).randbytes(5000),
    "NMEA, GPX or CSV": b"Dear diary\n",
    "cut short or damaged": rmc(0)[:40],
    "gzip data is cut short": gzip.compress(rmc(0) * 9)[:-12],
    "view of the sky": rmc(0, "V"),
    "--record": sentence("SDDPT,3.0,0"),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_log_with_no_fix_says_why(decode, message):
    result = decode(FAULTS[message])
    assert result.exit_code == 2
    assert message in result.stderr
    assert FAULTS[message] is None or result.stdout.startswith(HEADER)


def test_the_fixes_before_a_cut_in_a_gzip_file_are_printed(decode):
    result = decode(gzip.compress(b"".join(map(rmc, range(3000))))[:-100])
    assert len(result.stdout.splitlines()) > 2900
    assert "cut short" in result.stderr


def test_a_gzip_bomb_is_refused(decode):
    result = decode(gzip.compress(b"$GPGGA,") + gzip.compress(b"9" * 2**20) * 5000)
    assert result.exit_code == 2
    assert "limit" in result.stderr


def test_a_recording_is_decoded_one_source_at_a_time(tmp_path):
    recorder = Recorder(tmp_path, ["gps", "probe"], Start(1.8e9), list)
    content = rmc(0) + rmc(1)
    for source, data in [("gps", content[:30]), ("probe", b"21.5\n"), ("gps", content[30:])]:
        recorder.write([Packet(1.8e9, "data", source, data)])
    recorder.close()
    results = [
        CliRunner().invoke(main, ["decode", str(tmp_path), *options], catch_exceptions=False)
        for options in ([], ["--source", "probe"], ["--source", "gps"])
    ]
    assert [result.exit_code for result in results] == [2, 2, 0]
    assert "--source" in results[0].stderr
    assert results[2].stdout.count("2024-06-15T00:00:0") == 2


def test_decode_does_not_pay_for_importing_numba(tmp_path):
    (log := tmp_path / "one.nmea").write_bytes(rmc(0))
    argv = [sys.executable, "-X", "importtime", "-m", "streamuncertain", "decode", log]
    imports = subprocess.run(argv, capture_output=True, text=True, check=True).stderr
    assert "pynmea2" in imports
    assert "numba" not in imports
