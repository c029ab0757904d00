"""Serial ports, TCP and UDP, on pseudo-terminals and loopback sockets."""

import errno
import itertools
import os
import socket
import subprocess
import termios
import threading
from collections import Counter
from contextlib import asynccontextmanager, contextmanager

import pytest
import serial
import trio
from pydantic import ValidationError

from streamuncertain.config.load import load_config
from streamuncertain.errors import InputError
from streamuncertain.live import feed as live_feed
from streamuncertain.live.run import open_live_run
from streamuncertain.transports import listening, port_users, serial_link, serial_port
from streamuncertain.transports.listing import PortInfo
from streamuncertain_drivers.nmea import Nmea
from streamuncertain_drivers.sensor import Sensor
from tests.conftest import free_port, program
from tests.devices import Device, Ear, listening_to, until
from tests.nmea_text import rmc, sentence

FIX = rmc(43_200)


@pytest.fixture(params=["PolledPort", "ThreadedPort"])
def either_path(request, monkeypatch):
    monkeypatch.setattr(serial_port, "SerialPort", getattr(serial_port, request.param))


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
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
    with (
        Device(ports / "a", FIX) as a,
        Device(ports / "b", FIX) as b,
        Nmea(port=os.path.realpath(a.name)).running(),
    ):
        async with talking(a, b), listening_to(Nmea()) as ear:
            assert ear.where.startswith(b.name)
            assert "no port is free" in await failure_of(Nmea())


async def test_a_plan_takes_no_port_until_it_runs_and_keeps_nothing_after(ports, tmp_path):
    with Device(ports / "gps", FIX) as device:
        config = tmp_path / "boat.yaml"
        config.write_text(f"sources:\n  gps: {{driver: nmea, port: {device.name}}}\n")
        named = load_config(config).sources["gps"]
        async with talking(device):
            for source in (Nmea(), named, Nmea()):
                async with listening_to(source) as ear:
                    assert ear.where.startswith(device.name)
    assert named == load_config(config).sources["gps"]


@contextmanager
def another_program(device, flags):
    """It has the port open without a lock, as most programs do."""
    port = os.open(device.name, flags | os.O_NOCTTY)
    with subprocess.Popen(["sleep", "600"], stdin=port) as process:
        os.close(port)
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("port", ["auto", "named"])
async def test_a_port_that_another_program_reads_keeps_its_bytes_and_settings(ports, port):
    with Device(ports / "autopilot") as device, another_program(device, os.O_RDWR) as other:
        before = device.settings()
        device.say(FIX)
        failure = await failure_of(Nmea(port=port.replace("named", device.name)))
        assert f"is busy: sleep (process {other.pid}) has it open" in failure
        assert (device.settings(), device.unread()) == (before, FIX)


async def test_a_program_that_only_writes_may_share_a_named_port_but_is_never_probed(ports):
    with Device(ports / "gps", FIX) as device, another_program(device, os.O_WRONLY):
        assert "is busy" in await failure_of(Nmea())
        async with talking(device), listening_to(Nmea(port=device.name)) as ear:
            await until(lambda: FIX in ear.heard)


async def test_a_lock_file_counts_while_its_program_runs(ports, tmp_path, monkeypatch):
    monkeypatch.setattr(port_users, "LOCK_FOLDER", tmp_path)
    with Device(ports / "gps") as device:
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
            (tmp_path / f"LCK..{device.link.resolve().name}").write_text(f"{other.pid:10}\n")
            assert "is busy: cat" in await failure_of(Nmea())
        assert port_users.other_users(device.name) == []


def test_lsof_finds_the_other_program_where_there_is_no_proc(ports):
    program("lsof")
    with Device(ports / "gps") as device, another_program(device, os.O_RDWR) as other:
        assert other.pid in [user.pid for user in port_users._from_lsof(device.link.resolve())]


async def test_a_search_puts_back_the_settings_of_a_port_that_it_tried(ports):
    with Device(ports / "autopilot", b"21.5\r\n") as device:
        before = device.settings()
        async with talking(device):
            assert "found no such device" in await failure_of(Nmea())
        assert device.settings() == before


async def test_auto_does_not_keep_resetting_a_device_that_is_something_else(ports):
    source = Nmea(baud=9600)
    with Device(ports / "arduino", b"21.5\r\n") as device, source.running():
        async with talking(device):
            await failure_of(source)
        with serial.Serial(device.name, exclusive=True):  # Opening it now would fail as busy.
            assert "found no such device" in await failure_of(source)


async def test_a_named_usb_device_is_followed_to_its_new_name(ports, monkeypatch):
    source = Nmea(port=str(ports / "ttyUSB0"), baud=9600)
    with source.running():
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


def sharing_listener(port):
    """As a chart plotter listens."""
    listener = socket.socket(type=socket.SOCK_DGRAM)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.settimeout(30)
    try:
        listener.bind(("0.0.0.0", port))
    except OSError:
        listener.close()
        raise
    return listener


async def test_udp_neither_takes_datagrams_from_another_listener_nor_loses_them_to_one():
    port = free_port()
    source = Nmea(port=f"udp://0.0.0.0:{port}")
    with sharing_listener(port):
        assert ".255:" in await failure_of(source)
    async with listening_to(source):
        with pytest.raises(OSError, match="in use"):
            sharing_listener(port)


async def test_udp_shares_a_broadcast_address():
    port = free_port()
    with sharing_listener(port) as plotter, socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        async with listening_to(Nmea(port=f"udp://127.255.255.255:{port}")) as ear:
            sender.sendto(b"for the plotter", ("127.0.0.1", port))
            sender.sendto(FIX, ("127.255.255.255", port))
            await until(lambda: ear.heard == FIX)
        assert {plotter.recv(1000), plotter.recv(1000)} == {b"for the plotter", FIX}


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
