"""Kills a live pipeline, and restarts its broker, while simulated devices go on reporting.

Each report states its time and flips its device's alert, so each must give exactly one event.
For the full trial, run `python -m benchmarks.restarts mqtt 100` or `… http 100`.
"""

import http.client
import json
import random
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from benchmarks.receivers import Mosquitto
from benchmarks.timing import COMMAND, Result
from tests.conftest import free_port, wait_until

DEVICES = 5
REPORT_EVERY_S = 0.03
KILLS_FOR_EACH_BROKER_RESTART = 5

Report = tuple[str, int, str]
"""A device, a time in milliseconds, and the state in which that puts its alert."""
Send = Callable[[str, bytes], None]
"""Returns once a device's message has been acknowledged."""


class Tanks:
    """Devices that report in turn, and forget a report once it is acknowledged."""

    def __init__(self, send: Send) -> None:
        self.reports: list[Report] = []
        self._send, self._stop = send, threading.Event()
        self._thread = threading.Thread(target=self._report, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        self._thread.join()

    def _report(self) -> None:
        while not self._stop.wait(REPORT_EVERY_S):
            turn, number = divmod(len(self.reports), DEVICES)
            state, level = ("resolved", 0) if turn % 2 else ("firing", 100)
            device, time_ms = f"tank{number}", int(1000 * time.time())
            self._send(device, json.dumps({"time": time_ms, "level": level}).encode())
            self.reports.append((device, time_ms, state))


class Watch:
    """The command, which is run again and again on one state file."""

    def __init__(self, folder: Path, source: dict[str, str]) -> None:
        fields = {"level": {"unit": "m", "noise": "1 m"}}
        config = {
            "sources": {"tanks": source | {"fields": fields, "time_key": "time"}},
            "alerts": {"full": {"when": "tanks.level > 50 m"}},
            "sinks": {"log": {"use": "file", "path": "events"}},
        }
        (folder / "watch.yaml").write_text(json.dumps(config))
        (folder / "events").touch()
        self._folder = folder

    @contextmanager
    def until_killed(self) -> Iterator[None]:
        argv, log = [COMMAND, "run", "watch.yaml", "--state", "state"], self._folder / "log"
        with log.open("wb") as file, subprocess.Popen(argv, cwd=self._folder, stderr=file) as run:
            try:
                yield
            finally:
                has_ended = run.poll() is not None
                run.kill()
                if has_ended:
                    raise RuntimeError(log.read_text()[-3000:])

    def events(self) -> dict[str, Report]:
        """By their ids, since delivery is at least once."""
        found = {}
        for line in (self._folder / "events").read_text().splitlines():
            with suppress(ValueError):  # A kill can cut a line short.
                if (event := json.loads(line))["alert"] == "full":
                    time_ms = round(1000 * datetime.fromisoformat(event["time"]).timestamp())
                    found[event["id"]] = (event["device"], time_ms, event["state"])
        return found

    def has_heard(self) -> bool:
        log = (self._folder / "log").read_text()
        return "tanks: listening" in log or "tanks: receiving" in log

    def wait_for_events(self, more: int) -> None:
        wanted = len(self.events()) + more
        wait_until(lambda: len(self.events()) >= wanted, 120)


def mqtt_trial(kills: int, seed: int) -> dict[str, int]:
    with tempfile.TemporaryDirectory() as name:
        folder, broker_log = Path(name), Path(name, "broker.log")
        settings = ["allow_anonymous true", "persistence true", f"persistence_location {folder}/"]
        settings += [f"log_dest file {broker_log}", "log_type subscribe"]
        with Mosquitto(folder, *settings) as broker, _publishing(broker.port) as send:
            watch = Watch(folder, {"driver": "mqtt", "broker": broker.address, "topic": "tanks/+"})
            with watch.until_killed():  # A broker keeps nothing before the first subscription.
                wait_until(lambda: "tanks/+" in broker_log.read_text())
            restarts = []

            def restart_broker() -> None:
                broker.stop()
                broker.start()
                restarts.append(broker.process.pid)

            counts = _trial(watch, Tanks(send), kills, random.Random(seed), restart_broker)
    return {"broker restarts": len(restarts)} | counts


def http_trial(kills: int, seed: int) -> dict[str, int]:
    port = free_port()

    def send(device: str, message: bytes) -> None:
        while True:
            with (
                suppress(OSError, http.client.HTTPException),
                closing(http.client.HTTPConnection("127.0.0.1", port)) as connection,
            ):
                connection.request("POST", f"/?id={device}", message)
                if connection.getresponse().status == 200:
                    return
            time.sleep(REPORT_EVERY_S)

    with tempfile.TemporaryDirectory() as folder:
        watch = Watch(Path(folder), {"driver": "http", "listen": f"127.0.0.1:{port}"})
        return _trial(watch, Tanks(send), kills, random.Random(seed))


def _trial(
    watch: Watch,
    tanks: Tanks,
    kills: int,
    chance: random.Random,
    restart_broker: Callable[[], None] | None = None,
) -> dict[str, int]:
    """Counts of what happened. Those after "reports" are faults."""
    for kill in range(kills):
        restart = restart_broker if kill % KILLS_FOR_EACH_BROKER_RESTART == 0 else None
        with watch.until_killed():
            if kill % 3 == 0:  # While it is judging the backlog.
                _spin_until(watch.has_heard)
                time.sleep(chance.uniform(0.005, 0.02))
            else:
                watch.wait_for_events(1)
                if restart:
                    restart()
            if kill % 3 == 1:  # At any moment.
                time.sleep(chance.uniform(0, 0.5))
            elif kill % 3 == 2:  # Straight after a device's report was acknowledged.
                wanted = len(tanks.reports) + DEVICES
                _spin_until(lambda wanted=wanted: len(tanks.reports) >= wanted)
        if restart and kill % 3 == 0:  # Some restarts of the broker come while the watch is down.
            restart()
    with watch.until_killed():
        tanks.stop()
        with suppress(AssertionError):
            wait_until(lambda: set(watch.events().values()) >= set(tanks.reports), 30)
    events = list(watch.events().values())
    lost = set(tanks.reports) - set(events)
    return {
        "kills": kills,
        "reports": len(tanks.reports),
        "reports lost": len(lost),
        "alarms missed": sum(state == "firing" for *_, state in lost),
        "events that no report called for": len(events) - len(tanks.reports) + len(lost),
    }


def _spin_until(condition: Callable[[], bool]) -> None:
    """Looks often, since the moment that matters lasts only milliseconds."""
    deadline_s = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline_s:
            raise TimeoutError
        time.sleep(0.0005)


@contextmanager
def _publishing(port: int) -> Iterator[Send]:
    import paho.mqtt.client as paho

    client, acknowledged = paho.Client(paho.CallbackAPIVersion.VERSION2), threading.Semaphore(0)
    client.on_publish = lambda *_: acknowledged.release()
    client.reconnect_delay_set(0.05, 0.2)
    client.connect("127.0.0.1", port)
    client.loop_start()

    def send(device: str, message: bytes) -> None:
        client.publish(f"tanks/{device}", message, qos=1)
        acknowledged.acquire()

    try:
        yield send
    finally:
        client.disconnect()
        client.loop_stop()


TRIALS = {"mqtt": mqtt_trial, "http": http_trial}


def run(seed: int) -> Iterator[Result]:
    for driver, trial in TRIALS.items():
        for case, count in trial(10, seed).items():
            yield Result(f"{driver}: {case}", count, "")


if __name__ == "__main__":
    for case, count in TRIALS[sys.argv[1]](int(sys.argv[2]), seed=1).items():
        print(f"{case}: {count}")
