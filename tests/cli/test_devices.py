"""`devices` and `simulate`, on pseudo-terminals."""

import io
import json
import subprocess
import sys
import termios
from contextlib import suppress

import serial
import trio
from click.testing import CliRunner

from streamuncertain.cli.main import main
from streamuncertain.cli.simulate import paced_lines
from tests.devices import Device
from tests.nmea_text import gga, rmc, sentence


async def test_devices_says_what_each_port_is(ports, nursery):
    with (
        Device(ports / "a", gga(0) + rmc(0), baud=termios.B4800) as receiver,
        Device(ports / "b", b"\x1b[2J\r\nt=21.5\r\nt=21.5\r\n") as thermometer,
        Device(ports / "c") as busy,
        serial.Serial(busy.name, exclusive=True),
    ):
        for device in (receiver, thermometer):
            nursery.start_soon(device.talk)
        call = (CliRunner().invoke, main, ["devices", "--format", "json"])
        a, b, c = map(json.loads, (await trio.to_thread.run_sync(*call)).stdout.splitlines())
        nursery.cancel_scope.cancel()
        assert receiver.received() + thermometer.received() == b""
    assert (a["driver"], a["baud"]) == ("nmea", 4800)
    assert a["says"] == "NMEA GPGGA GPRMC; at 10.33333, -30.66667"
    assert (b["driver"], b["says"]) == ("sensor", "t=21.5 ⏎ t=21.5 ⏎ t=21.5")
    assert "is busy" in c["says"]


def test_devices_says_when_there_are_none():
    assert "No serial port" in CliRunner().invoke(main, ["devices"]).stderr


def test_simulate_plays_every_byte_and_then_unplugs(tmp_path):
    log, link = tmp_path / "walk.nmea", tmp_path / "gps"
    log.write_bytes(b"".join(gga(n) + rmc(n) for n in range(50)))
    argv = [sys.executable, "-m", "streamuncertain", "simulate", log, "--link", link]
    heard = b""
    with subprocess.Popen([*argv, "--speed", "500"], stdout=subprocess.PIPE, text=True) as player:
        with serial.Serial(player.stdout.readline().strip(), timeout=60) as port, suppress(OSError):
            while data := port.read(port.in_waiting or 1):
                heard += data
        assert player.wait(60) == 0
    assert heard == log.read_bytes()
    assert not link.is_symlink()


def test_simulate_paces_by_the_logs_times_or_else_by_the_interval():
    def waits(content):
        return [wait_s for wait_s, _ in paced_lines(io.BytesIO(content), 2.0)]

    assert waits(gga(86_399) + rmc(86_399) + gga(0.5) + gga(0)) == [0, 0, 1.5, 0]
    assert waits(rmc(5, "V") + rmc(7, "V") + rmc(8)) == [0, 2, 1]
    assert waits(b"21.5\n21.6\n") == [2, 2]
    assert waits((sentence("SDDPT,3,0") + sentence("SDMTW,9,C")) * 2) == [2, 0, 2, 0]


def test_simulate_refuses_a_file_that_no_device_would_send(tmp_path):
    (log := tmp_path / "walk.gpx").write_text("<gpx></gpx>")
    argv = [sys.executable, "-m", "streamuncertain", "simulate", log]
    assert "--speed 1" in subprocess.run(argv, capture_output=True, text=True, timeout=60).stderr
