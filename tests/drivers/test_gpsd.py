"""The gpsd driver, against a real gpsd that gpsfake feeds."""

import os
import signal
import struct
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

from streamuncertain.errors import InputError
from streamuncertain_drivers.gpsd import Gpsd
from streamuncertain_drivers.nmea import Nmea
from tests.conftest import free_port, is_listening, program, wait_until
from tests.devices import Ear, listening_to, until
from tests.logs import read_whole
from tests.nmea_text import gga, rmc, sentence


@contextmanager
def gpsd_playing(folder, packets):
    log, port = folder / "receiver.log", free_port()
    log.write_bytes(b"".join(packets))
    argv = [program("gpsfake"), "-q", "-P", str(port), "-c", "0.01", str(log)]
    environment = os.environ | {"GPSD_HOME": str(Path(program("gpsd")).parent)}
    with subprocess.Popen(argv, env=environment, start_new_session=True) as fake:
        try:
            wait_until(lambda: is_listening(port))
            yield port
        finally:
            os.killpg(fake.pid, signal.SIGTERM)  # So that gpsd frees its shared memory.
            with suppress(subprocess.TimeoutExpired):
                fake.wait(1)
            with suppress(ProcessLookupError):
                os.killpg(fake.pid, signal.SIGKILL)


def ubx(kind, payload):
    body, low, high = struct.pack("<BBH", 1, kind, len(payload)) + payload, 0, 0
    for byte in body:
        low = (low + byte) % 256
        high = (high + low) % 256
    return b"\xb5\x62" + body + bytes([low, high])


def ubx_epoch(second, fix_type):
    """NAV-SOL and NAV-EOE, at this second after noon UTC on a Saturday."""
    week_ms = (6 * 86_400 + 43_200 + 18 + second) * 1000
    place_and_motion = (637_813_700, 100_000, 100_000, 200, 0, 100, 0, 10)
    solution = (week_ms, 0, 2318, fix_type, 0x0D, *place_and_motion, 150, 0, 9, 0)
    return ubx(6, struct.pack("<IihBBiiiIiiiIHBBI", *solution)) + ubx(
        97, struct.pack("<I", week_ms)
    )


async def test_satellites_with_dead_reckoning_are_a_fix_and_dead_reckoning_alone_is_not(tmp_path):
    aided, alone = 4, 1
    epochs = (ubx_epoch(n, aided if n % 10 < 5 else alone) for n in range(1000))
    with gpsd_playing(tmp_path, epochs) as port:
        source = Gpsd(host="127.0.0.1", port=port)
        async with listening_to(source) as ear:
            await until(lambda: ear.heard.count(b"RMC") > 22)
    fixes = ear.decoded_by(source)
    seconds = set(fixes.time_s[~np.isnan(fixes.columns["lat"])] % 10)
    assert seconds == {0, 1, 2, 3, 4}


async def test_fixes_come_through_gpsd_but_not_unknown_talkers_or_devices(tmp_path):
    unknown = sentence("XXDPT,3.0,0")
    bursts = (gga(n, minutes=n / 100) + rmc(n, minutes=n / 100) + unknown for n in range(3000))
    with gpsd_playing(tmp_path, bursts) as port:
        source = Gpsd(host="127.0.0.1", port=port)
        async with listening_to(source) as ear:
            await until(lambda: ear.heard.count(b"RMC") > 6)
        with pytest.raises(InputError, match="No such device as /dev/absent"):
            await Gpsd(host="127.0.0.1", port=port, device="/dev/absent").listen(Ear())
    assert b"XXDPT" not in ear.heard and b"{" not in ear.heard
    fixes = ear.decoded_by(source)
    assert len(fixes) >= 5
    np.testing.assert_allclose(fixes.columns["lat"], 10 + fixes.time_s % 86_400 / 6000, atol=1e-8)
    assert fixes.columns["speed_mps"] == pytest.approx(2.572, abs=0.001)


def test_a_gpspipe_log_keeps_the_aided_fixes_that_its_reports_vouch_for(tmp_path):
    def epoch(second, status):
        fix = sentence(f"GPGGA,12000{second}.00,1000.0,N,02000.0,E,6,09,,1,M,1,M,,")
        return fix + b'{"class":"TPV","status":%d,"mode":3}\r\n' % status

    (path := tmp_path / "gpspipe.log").write_bytes(epoch(1, 6) + epoch(2, 5) + epoch(3, 6))
    assert [time_s % 60 for time_s in read_whole(Gpsd().read_log, path).time_s] == [1, 3]


@pytest.mark.parametrize("driver", [Gpsd, Nmea])
@pytest.mark.parametrize("stamp", ["", "2024-06-15 12:00:0{}: "])
def test_a_gpspipe_log_without_reports_keeps_the_aided_fixes_too(tmp_path, driver, stamp):
    def epoch(second, mode, satellites):
        """As gpsd 3.22 writes them."""
        bodies = (
            f"GPGGA,12000{second}.00,1000.0,N,02000.0,E,6,{satellites:02},,1,M,1,M,,",
            f"GPRMC,12000{second}.00,A,1000.0,N,02000.0,E,1.9,90.0,150624,-4.8,W",
            f"GPGSA,A,{mode}" + "," * 15,
        )
        return b"".join(stamp.format(second).encode() + sentence(body) for body in bodies)

    epochs = epoch(1, 3, 9) + epoch(2, 2, 9) + epoch(3, 3, 0) + epoch(4, 3, 9)
    (path := tmp_path / "gpspipe.log").write_bytes(b'{"class":"VERSION"}\r\n' + epochs)
    assert [time_s % 60 for time_s in read_whole(driver().read_log, path).time_s] == [1, 4]


async def test_says_when_gpsd_is_not_running():
    with pytest.raises(InputError, match="gpsd is running"):
        await Gpsd(host="127.0.0.1", port=free_port()).listen(Ear())
