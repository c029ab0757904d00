"""Live runs under a flood: of large MQTT messages, and of simulated phones' HTTP reports.

Both read /proc, so they need Linux.
"""

import json
import random
import selectors
import socket
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.receivers import Mosquitto
from benchmarks.running import Running, running
from benchmarks.timing import Result
from tests.conftest import free_port, is_listening, wait_until

MEMORY_CAP_BYTES = 10**9
REPORTS_PER_S, PHONES, SECONDS = 2000, 2000, 10
MOST_IN_FLIGHT = 400

CAMERAS = """
sources:
  cameras: {{driver: mqtt, broker: "{address}", topic: cameras/+, fields: {{level: {{}}}}}}
alerts:
  high: {{when: cameras.level > 5}}
"""
FLEET = """
sources:
  vans: {{driver: http, listen: "127.0.0.1:{port}"}}
zones:
  depot: {{circle: {{lat: 50, lon: 5, radius: 500 m}}}}
alerts:
  away: {{when: "outside(vans.position, depot)"}}
"""


def run(seed: int) -> Iterator[Result]:
    for qos in (0, 1):
        recorded, peak_mb = large_messages(8000, qos)
        yield Result(f"8,000 messages of 60 KB at QoS {qos}: recorded", recorded, "")
        yield Result(f"8,000 messages of 60 KB at QoS {qos}: peak memory", peak_mb, "MB")
    for case, keep_alive in (("a connection each", False), ("connections kept open", True)):
        rate, load = http_reports(random.Random(seed), keep_alive)
        yield Result(f"HTTP reports, {case}: taken", rate, "a second")
        yield Result(f"HTTP reports, {case}: load", 100 * load, "% of a core")


def large_messages(count: int, qos: int) -> tuple[int, float]:
    """How many a recording run under the memory cap recorded, and its peak resident MB."""
    import paho.mqtt.publish

    with tempfile.TemporaryDirectory() as name:
        folder, log = Path(name), Path(name, "broker.log")
        settings = ["allow_anonymous true", "max_queued_messages 0"]
        with Mosquitto(folder, *settings, f"log_dest file {log}", "log_type subscribe") as broker:
            config, record = CAMERAS.format(address=broker.address), folder / "record"
            with running(config, folder, "--record", str(record)) as live:
                live.limit_memory(MEMORY_CAP_BYTES)
                wait_until(lambda: "cameras/+" in log.read_text())
                large = json.dumps({"level": 1, "image": "x" * 60_000})
                messages = [("cameras/yard", large, qos)] * count
                last = ("cameras/last", '{"level": 9}', 1)
                paho.mqtt.publish.multiple([*messages, last], "127.0.0.1", broker.port)
                assert live.has_raised("high", 120), live.messages.read_text()
                peak_mb = live.peak_mb()
        files = record.glob("*.jsonl")
        return sum(file.read_bytes().count(b'"cameras/yard"') for file in files), peak_mb


def http_reports(chance: random.Random, keep_alive: bool) -> tuple[float, float]:
    """The reports that succeeded each second, and the share of a core that they took."""
    port = free_port()
    with (
        tempfile.TemporaryDirectory() as folder,
        running(FLEET.format(port=port), Path(folder)) as live,
    ):
        wait_until(lambda: is_listening(port))
        _report(port, live, chance, keep_alive, 3)  # Loads the compiled code.
        return _report(port, live, chance, keep_alive, SECONDS)


def _report(
    port: int, live: Running, chance: random.Random, keep_alive: bool, seconds: int
) -> tuple[float, float]:
    count, sent, successes = seconds * REPORTS_PER_S, 0, 0
    idle: list[socket.socket] = []
    start_s, cpu_s = time.monotonic(), live.cpu_s()
    with selectors.DefaultSelector() as waiting:
        while sent < count or waiting.get_map():
            due = min((time.monotonic() - start_s) * REPORTS_PER_S, count)
            while sent < due and len(waiting.get_map()) < MOST_IN_FLIGHT:
                phone = idle.pop() if idle else socket.create_connection(("127.0.0.1", port))
                phone.sendall(_request(sent % PHONES, chance))
                waiting.register(phone, selectors.EVENT_READ, phone)
                sent += 1
            for ready, _ in waiting.select(0.001):
                waiting.unregister(phone := ready.data)
                successes += phone.recv(4096).startswith(b"HTTP/1.1 200")
                if keep_alive:
                    idle.append(phone)
                else:
                    phone.close()
    took_s = time.monotonic() - start_s
    for phone in idle:
        phone.close()
    return successes / took_s, (live.cpu_s() - cpu_s) / took_s


def _request(phone: int, chance: random.Random) -> bytes:
    """As Traccar Client 8 sends it."""
    place = f"lat={chance.gauss(50, 3e-5):.7f}&lon={chance.gauss(5, 3e-5):.7f}"
    query = f"id={phone}&timestamp={time.time():.3f}&{place}&speed=0&bearing=0&accuracy=8&batt=80"
    headers = "Host: localhost\r\nUser-Agent: Dalvik/2.1.0\r\nContent-Length: 0\r\n"
    return f"POST /?{query} HTTP/1.1\r\n{headers}\r\n".encode()
