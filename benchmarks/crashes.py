"""Kills a live pipeline at random moments, and checks what an HTTP server and mosquitto received.

A simulated sensor flips four alerts at random, and holds a fifth firing throughout.
For the full trial, run `python -m benchmarks.crashes 200`.
"""

import itertools
import json
import random
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from benchmarks.receivers import WebServer, subscription
from benchmarks.timing import COMMAND, Result

FLIPPING = ["a", "b", "c", "d"]
PATIENCE_S = 120

Event = dict[str, Any]


class Sensor:
    """Sends 50 readings a second to whoever connects."""

    def __init__(self, server: socket.socket, seed: int) -> None:
        self.port, self.calm = server.getsockname()[1], False
        self._server, self._random = server, random.Random(seed)
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self) -> None:
        levels = dict.fromkeys(FLIPPING, 0) | {"held": 100}
        with suppress(OSError):
            while connection := self._server.accept()[0]:
                with connection, suppress(ConnectionError):
                    while True:
                        levels[self._random.choice(FLIPPING)] = self._random.choice([0, 100])
                        reading = dict.fromkeys(levels, 0) if self.calm else levels
                        connection.sendall(json.dumps(reading).encode() + b"\n")
                        time.sleep(0.02)


class Pipeline:
    def __init__(self, folder: Path, sensor_port: int, url: str, broker_port: int) -> None:
        names = [*FLIPPING, "held"]
        fields = {name: {"unit": "m", "noise": "1 m"} for name in names}
        port = f"tcp://127.0.0.1:{sensor_port}"
        config = {
            "sources": {"probe": {"driver": "sensor", "port": port, "fields": fields}},
            "alerts": {name: {"when": f"probe.{name} > 50 m"} for name in names},
            "sinks": {
                "console": {"use": "console"},
                "web": {"use": "webhook", "url": url},
                "bus": {"use": "mqtt", "broker": f"mqtt://127.0.0.1:{broker_port}"},
            },
        }
        self._folder = folder
        (folder / "watch.yaml").write_text(json.dumps(config))

    @contextmanager
    def until_killed(self) -> Iterator[None]:
        argv = [COMMAND, "run", "watch.yaml", "--state", "state", "--format", "json"]
        with (
            (self._folder / "printed").open("ab") as printed,
            (self._folder / "log").open("ab") as log,
            subprocess.Popen(argv, cwd=self._folder, stdout=printed, stderr=log) as process,
        ):
            try:
                yield
            finally:
                ended_by_itself = process.poll() is not None
                process.kill()
                if ended_by_itself:
                    raise RuntimeError((self._folder / "log").read_text()[-3000:])

    def printed(self) -> list[Event]:
        return [
            json.loads(line) for line in (self._folder / "printed").read_text().split("\n")[:-1]
        ]

    def wait_for_events(self, more: int) -> None:
        wanted = len(self.printed()) + more
        _wait(lambda: len(self.printed()) >= wanted)

    def outbox(self) -> list[Event]:
        """Read from a copy, which leaves the recovery after a crash to the next run."""
        with tempfile.TemporaryDirectory() as copy:
            for path in self._folder.glob("state*"):
                shutil.copy(path, copy)
            with closing(sqlite3.connect(Path(copy, "state"))) as db:
                if not db.execute("SELECT 1 FROM sqlite_master").fetchall():
                    return []
                return [json.loads(value)[1] for (value,) in db.execute("SELECT value FROM outbox")]


def trial(kills: int, seed: int, broker_port: int) -> dict[str, int]:
    """Counts of what happened. Those after "duplicates" are faults."""
    chance, committed, with_backlog = random.Random(seed), set[str](), 0
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.create_server(("127.0.0.1", 0)) as server,
        WebServer() as web,
        subscription(broker_port) as published,
    ):
        web.answer = lambda: (time.sleep(chance.random() * 0.06) or 200, {})
        sensor = Sensor(server, seed)
        pipeline = Pipeline(Path(folder), sensor.port, web.url, broker_port)
        moments, start_up_s = random.Random(seed), 0.0
        for kill in range(kills):
            with pipeline.until_killed():
                if kill % 5 == 2:  # While it starts, recovers its state and resends its backlog.
                    time.sleep(moments.uniform(0.3, 1) * start_up_s)
                else:
                    started_s = time.monotonic()
                    pipeline.wait_for_events(6)
                    start_up_s = time.monotonic() - started_s
                    time.sleep(moments.uniform(0, 0.3))
            backlog = pipeline.outbox()
            committed |= {event["id"] for event in backlog}
            with_backlog += bool(backlog)

        def received() -> list[list[Event]]:
            return [pipeline.printed(), list(web.taken), [event for _, event in published]]

        def all_clear(events: list[Event]) -> bool:
            states = {event["alert"]: event["state"] for event in events}
            return set(states.values()) == {"resolved"} and "held" in states

        sensor.calm = True
        with pipeline.until_killed(), suppress(TimeoutError):
            _wait(lambda: all(map(all_clear, received())))
            _wait(lambda: len({events[-1]["id"] for events in received()}) == 1)
        return {"kills": kills, "kills with a backlog": with_backlog} | _audit(
            committed, received()
        )


def _audit(committed: set[str], sinks: list[list[Event]]) -> dict[str, int]:
    firsts = [list({event["id"]: event for event in events}.values()) for events in sinks]
    committed = committed | {event["id"] for events in firsts for event in events}
    versions = {json.dumps(event) for events in sinks for event in events}
    unpaired = 0
    for alert in [*FLIPPING, "held"]:
        states = ["resolved", *(e["state"] for e in firsts[1] if e["alert"] == alert), "firing"]
        unpaired += sum(a == b for a, b in itertools.pairwise(states))
    held = [event["state"] for event in firsts[1] if event["alert"] == "held"]
    return {
        "events": len(committed),
        "duplicates": sum(map(len, sinks)) - sum(map(len, firsts)),
        "lost": sum(len(committed - {event["id"] for event in events}) for events in firsts),
        "sinks out of order": sum(events != firsts[0] for events in firsts),
        "duplicates that differ": len(versions) - len({json.loads(v)["id"] for v in versions}),
        "forgotten": unpaired + (held != ["firing", "resolved"]),
    }


def _wait(condition: Callable[[], bool]) -> None:
    deadline_s = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline_s:
            raise TimeoutError
        time.sleep(0.05)


def run(seed: int, kills: int = 20) -> Iterator[Result]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    argv = [shutil.which("mosquitto") or "/usr/sbin/mosquitto", "-p", str(port)]
    with subprocess.Popen(argv, stderr=subprocess.DEVNULL) as broker:
        try:
            counts = trial(kills, seed, port)
        finally:
            broker.terminate()
    return (Result(case, count, "") for case, count in counts.items())


if __name__ == "__main__":
    for result in run(seed=1, kills=int(sys.argv[1])):
        print(f"{result.case}: {result.value}")
