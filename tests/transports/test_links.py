"""Serial ports, TCP and UDP, on pseudo-terminals and loopback sockets."""

import errno
import gc
import itertools
import os
import termios
import threading
from collections import Counter
from contextlib import asynccontextmanager

import pytest
import serial
import trio
from pydantic import ValidationError

from streamuncertain.config.load import load_config
from streamuncertain.errors import InputError
from streamuncertain.live import feed as live_feed
from streamuncertain.live.run import open_live_run
from streamuncertain.transports import listening, serial_link, serial_port
from streamuncertain.transports.listing import PortInfo
from streamuncertain_drivers.nmea import Nmea
from streamuncertain_drivers.sensor import Sensor
from tests.conftest import free_port
from tests.devices import Device, Ear, listening_to, until
from tests.nmea_text import rmc, sentence

FIX = rmc(43_200)


@pytest.fixture(params=["PolledPort", "ThreadedPort"])
def either_path(request, monkeypatch):
    monkeypatch.setattr(serial_port, "SerialPort", getattr(serial_port, request.param))


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    gc.collect()  # Earlier tests' sources would count as configured.
    monkeypatch.setattr(listening, "LISTEN_S", 0.1)


@asynccontextmanager
async def talking(*devices):
    async with trio.open_nursery() as nursery:
        for device in devices:
            nursery.start_soon(device.talk)
        yield
        nursery.cancel_scope.cancel()


async def failure_of(source, ear=None):
    with pytest.raises(InputError) as caught:
        await source.listen(ear or Ear())
    return str(caught.value)


async def test_bytes_arrive_unchanged_and_cancelling_frees_the_port(ports, either_path):
    with Device(ports / "gps") as device:
        source = Nmea(port=device.name, baud=4800)
        for _ in range(2):
            async with listening_to(source) as ear:
                device.say(bytes(range(256)))
                await until(lambda: len(ear.heard) >= 256)
            assert (ear.heard, ear.where) == (bytes(range(256)), f"{device.name} at 4800 baud")


async def test_a_hundred_replugs_leak_nothing(ports, either_path):
    async def cycle():
        ear = Ear()
        async with trio.open_nursery() as nursery:
            with Device(ports / "gps") as device:
                nursery.start_soon(unplugged, ear)
                await until(lambda: ear.where)
                device.say(FIX)
                await until(lambda: ear.heard == FIX)

    async def unplugged(ear):
        assert "unplugged" in await failure_of(source, ear)

    def usage():
        tasks = trio.lowlevel.current_statistics().tasks_living
        return len(os.listdir("/dev/fd")), tasks  # noqa: PTH208

    source = Nmea(port=str(ports / "gps"), baud=9600)
    await cycle()
    before, threads = usage(), threading.active_count()
    for _ in range(100):
        await cycle()
    assert usage() <= before
    assert threading.active_count() <= threads + 2  # trio keeps a few idle workers.


async def test_a_run_gets_its_receiver_back_while_another_source_goes_on(
    ports, tmp_path, monkeypatch
):
    monkeypatch.setattr(live_feed, "FIRST_RETRY_S", 0.005)
    (config := tmp_path / "boat.yaml").write_text(
        f"sources:\n  gps: {{driver: nmea}}\n"
        f"  probe: {{driver: sensor, port: {ports}/probe, fields: {{level: {{}}}}}}\n"
    )
    records, fixes = Counter(), map(rmc, itertools.count())

    def count(judgement):
        records.update({name: len(batch) for name, batch in judgement.frame.batches.items()})

    async def hear(source, device, lines):
        await until(lambda: device.say(next(lines)) or device.name in run.feed.connections[source])
        before = records[source]
        await until(lambda: device.say(next(lines)) or records[source] > before)

    with Device(ports / "probe") as probe:
        async with (
            open_live_run(load_config(config), tmp_path / "state") as run,
            trio.open_nursery() as nursery,
        ):
            nursery.start_soon(run.watch, [count])
            for number in range(10):
                with Device(ports / f"ttyUSB{number}") as receiver:
                    await hear("gps", receiver, fixes)
                await hear("probe", probe, itertools.repeat(b"1.5\n"))
                assert run.feed.connections["probe"].startswith("listening")
            run.feed.stop()


async def test_a_named_ports_baud_rate_is_found(ports):
    with Device(ports / "gps", FIX, baud=termios.B38400) as device:
        async with talking(device), listening_to(Nmea(port=device.name)) as ear:
            assert ear.where.endswith("at 38400 baud")


async def test_auto_picks_the_receiver_and_writes_to_nothing(ports, either_path):
    with (
        Device(ports / "a", b"21.5\r\n") as thermometer,
        Device(ports / "b", sentence("SDDPT,3.0,0")) as sounder,
        Device(ports / "c", FIX, baud=termios.B4800) as receiver,
    ):
        async with talking(thermometer, sounder, receiver), listening_to(Nmea()) as ear:
            assert ear.where == f"{receiver.name} at 4800 baud"
            await until(lambda: FIX in ear.heard)
        assert thermometer.received() + sounder.received() + receiver.received() == b""


async def test_auto_finds_the_receiver_again_under_a_new_name(ports):
    source = Nmea()
    assert "no port is free" in await failure_of(source)
    for name in ("ttyUSB0", "ttyUSB1"):
        with Device(ports / name, FIX) as device:
            async with talking(device), listening_to(source) as ear:
                assert ear.where.startswith(device.name)


async def test_auto_leaves_alone_the_ports_that_others_name_or_hold(ports):
    with Device(ports / "a", FIX) as a, Device(ports / "b", FIX) as b:
        _named_but_not_yet_open = Nmea(port=os.path.realpath(a.name))
        async with talking(a, b), listening_to(Nmea()) as ear:
            assert ear.where.startswith(b.name)
            assert "no port is free" in await failure_of(Nmea())


async def test_auto_does_not_keep_resetting_a_device_that_is_something_else(ports):
    source = Nmea(baud=9600)
    with Device(ports / "arduino", b"21.5\r\n") as device:
        async with talking(device):
            await failure_of(source)
        with serial.Serial(device.name, exclusive=True):  # Opening it now would fail as busy.
            assert "found no such device" in await failure_of(source)


async def test_a_named_usb_device_is_followed_to_its_new_name(ports, monkeypatch):
    source = Nmea(port=str(ports / "ttyUSB0"), baud=9600)
    for name in ("ttyUSB0", "ttyUSB1"):
        with Device(ports / name) as device:
            listed = [PortInfo(device.name, identity="0403:6001 A50285BI")]
            monkeypatch.setattr(serial_link, "list_ports", listed.copy)
            async with listening_to(source) as ear:
                assert ear.where.startswith(device.name)


async def test_a_device_is_polled(ports, either_path):
    with Device(ports / "probe") as device:
        source = Sensor(port=device.name, fields={"ph": {}}, poll={"send": "R", "every": "10 ms"})
        asked = bytearray()
        async with listening_to(source):
            await until(lambda: asked.extend(device.received()) or len(asked) >= 6)
        assert asked.startswith(b"R\r\nR\r\n")


async def test_a_port_that_cannot_be_opened_says_what_to_do(ports, monkeypatch):
    assert "Plug the device in" in await failure_of(Nmea(port=str(ports / "none")))
    (ports / "log").write_bytes(FIX)
    assert "replay" in await failure_of(Nmea(port=str(ports / "log")))
    assert "Add `port:`" in await failure_of(Sensor(fields={"ph": {}}))
    with Device(ports / "gps") as device:
        with serial.Serial(device.name, exclusive=True):
            assert "is busy" in await failure_of(Nmea(port=device.name))

        def forbid(*_):  # File modes do not stop root, as whom CI may run.
            raise PermissionError(errno.EACCES, "Permission denied")

        with monkeypatch.context() as patch:
            patch.setattr(os, "open", forbid)
            assert "usermod -aG" in await failure_of(Nmea(port=device.name))


@pytest.mark.parametrize("port", ["tcp://boat", "http://boat:80", "tcp://me:pw@boat:1", "udp://:0"])
def test_a_wrong_address_is_refused_on_load(port):
    with pytest.raises(ValidationError, match="tcp://"):
        Nmea(port=port)


def test_a_device_that_cannot_be_recognised_cannot_be_searched_for():
    with pytest.raises(ValidationError, match="Name the port"):
        Sensor(port="auto", fields={"ph": {}})


async def test_tcp_ends_when_the_server_does(nursery):
    async def serve(stream):
        await stream.send_all(FIX)

    listeners = await trio.open_tcp_listeners(0, host="127.0.0.1")
    await nursery.start(trio.serve_listeners, serve, listeners)
    ear, source = Ear(), Nmea(port=f"tcp://127.0.0.1:{listeners[0].socket.getsockname()[1]}")
    assert "has ended" in await failure_of(source, ear)
    assert ear.heard == FIX


async def test_tcp_says_when_nothing_listens():
    assert "nothing is listening" in await failure_of(Nmea(port=f"tcp://127.0.0.1:{free_port()}"))


async def test_udp_hears_datagrams_and_says_when_its_port_is_taken():
    port = free_port()
    source = Nmea(port=f"udp://127.0.0.1:{port}")
    async with listening_to(source) as ear:
        with trio.socket.socket(type=trio.socket.SOCK_DGRAM) as sender:
            await sender.sendto(FIX, ("127.0.0.1", port))
        await until(lambda: ear.heard == FIX)
        assert "Close the program" in await failure_of(source)


async def test_auto_searches_again_when_its_device_falls_silent(ports, monkeypatch):
    monkeypatch.setattr(serial_link, "SILENCE_S", 0.05)

    async def talk_until_heard():
        await until(lambda: device.say(FIX) or ear.where)

    with Device(ports / "gps") as device:
        ear = Ear()
        async with trio.open_nursery() as nursery:
            nursery.start_soon(talk_until_heard)
            assert "fallen silent" in await failure_of(Nmea(), ear)
