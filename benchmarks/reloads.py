"""Reloads a live pipeline again and again, while simulated devices go on reporting.

Tanks report over HTTP, and a probe over a serial line whose lines are cut in two. Each reading
flips an alert, so each must give exactly one event. For the full trial, run
`python -m benchmarks.reloads 200`.
"""

import http.client
import itertools
import json
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import tty
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

from benchmarks.restarts import Tanks
from benchmarks.running import resident_mb
from benchmarks.timing import COMMAND, Result
from tests.conftest import free_port, is_listening, wait_until

BAD_EVERY = 5
LINE_EVERY_S = 0.004


def config_of(port: int, tty_name: str, chance: random.Random) -> dict[str, Any]:
    """The alerts `full` and `warm` are always the same, and all around them comes and goes."""

    def perhaps(**entries: Any) -> dict[str, Any]:
        return {name: entry for name, entry in entries.items() if chance.random() < 0.5}

    level = {"level": {"unit": "m", "noise": "1 m"}, **perhaps(battery={"unit": "%"})}
    tanks = {"driver": "http", "listen": port, "time_key": "time", "fields": level}
    fields = {"t": {"unit": "degC"}, **perhaps(humidity={"unit": "%"})}
    probe = {"driver": "sensor", "port": tty_name, "baud": 9600, "fields": fields}
    return {
        "sources": {"tanks": tanks | perhaps(devices=["tank0"]), "probe": probe},
        "stages": perhaps(smooth={"use": "filter", "input": "tanks.level"}),
        "alerts": {
            "full": {"when": "tanks.level > 50 m", **perhaps(severity="critical")},
            "warm": {"when": "probe.t > 50 degC"},
            "steady": {"when": "probe.t > -5 degC"},
            **perhaps(hot={"when": f"probe.t > {chance.randint(200, 300)} degC"}),
        },
        "sinks": {
            "log": {"use": "file", "path": "events", **perhaps(timeout="40 s")},
            **perhaps(other={"use": "file", "path": "others"}),
        },
    }


class Probe(threading.Thread):
    """Each write ends one line and begins the next, so a reload always falls inside a line."""

    def __init__(self, descriptor: int) -> None:
        super().__init__(daemon=True)
        self.lines, self.stop, self._descriptor = 0, threading.Event(), descriptor

    def run(self) -> None:
        os.write(self._descriptor, b"\nt=")
        while not self.stop.wait(LINE_EVERY_S):
            os.write(self._descriptor, b"0\nt=" if self.lines % 2 else b"100\nt=")
            self.lines += 1


def trial(reloads: int, seed: int) -> dict[str, float]:
    near, far = os.openpty()
    tty.setraw(far)
    port, chance = free_port(), random.Random(seed)

    def send(device: str, message: bytes) -> None:
        """It never tries again, so a connection that a reload dropped would show."""
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("POST", f"/?id={device}", message)
            assert connection.getresponse().status == 200

    with tempfile.TemporaryDirectory() as name:
        config, log = Path(name, "watch.yaml"), Path(name, "log")
        config.write_text(json.dumps(config_of(port, os.ttyname(far), chance)))
        argv = [COMMAND, "run", "watch.yaml", "--state", "state", "--record", "record"]
        with log.open("wb") as file, subprocess.Popen(argv, cwd=name, stderr=file) as run:
            try:
                wait_until(lambda: _is_ready(near, port, log), 300)
                tanks, probe, waits_s, sizes_mb = Tanks(send), Probe(near), [], []
                probe.start()
                for number in range(1, reloads + 1):
                    is_bad = number % BAD_EVERY == 2
                    good = json.dumps(config_of(port, os.ttyname(far), chance))
                    config.write_text(good.replace("50 m", "50 kg") if is_bad else good)
                    began_s = time.monotonic()
                    run.send_signal(signal.SIGHUP)
                    wait_until(lambda n=number: _answers(log) == n, 300)  # type: ignore[misc]
                    waits_s.append(time.monotonic() - began_s)
                    sizes_mb.append(resident_mb(run.pid))
                tanks.stop()
                probe.stop.set()
                probe.join()
                _wait_for_events(name, len(tanks.reports) + probe.lines)
            finally:
                run.terminate()
                os.close(near)
                os.close(far)
        config.write_text(good)
        return _counts(name, len(tanks.reports), probe.lines) | {
            "median ms for a reload": 1000 * statistics.median(waits_s),
            "MB grown in the second half": sizes_mb[-1] - sizes_mb[len(sizes_mb) // 2],
        }


def _is_ready(descriptor: int, port: int, log: Path) -> bool:
    os.write(descriptor, b"\n")
    return "probe: listening" in log.read_text() and is_listening(port)


def _answers(log: Path) -> int:
    return sum(map(log.read_text().count, ("Reloaded", "alerts.full.when")))


def _wait_for_events(folder: str, wanted: int) -> None:
    """Until they are all there, or no more come."""
    count, changed_s = 0, time.monotonic()
    while count < wanted and time.monotonic() < changed_s + 20:
        time.sleep(0.2)
        if (now := len(_live_events(folder, "full", "warm"))) > count:
            count, changed_s = now, time.monotonic()


def _live_events(folder: str, *alerts: str) -> list[dict[str, Any]]:
    lines = Path(folder, "events").read_text().split("\n")[:-1]
    return [event for event in map(json.loads, lines) if event["alert"] in alerts]


def _counts(folder: str, reports: int, lines: int) -> dict[str, float]:
    unchanged = ("full", "warm", "steady")
    live, due = _live_events(folder, *unchanged), Counter(full=reports, warm=lines, steady=1)
    argv = [COMMAND, "replay", "watch.yaml", "record", "--format", "json"]
    replay = subprocess.run(argv, cwd=folder, capture_output=True, check=True).stdout
    replayed = list(map(json.loads, replay.splitlines()))
    # A line's time depends on whether its source has a second field to wait for, and so its id.
    pairs = [
        pair
        for alert, part in {"full": "id", "warm": "state", "steady": "state"}.items()
        for pair in itertools.zip_longest(
            *([e[part] for e in events if e["alert"] == alert] for events in (live, replayed))
        )
    ]
    found = Counter(event["alert"] for event in live)
    refusals = _live_events(folder, "pipeline.reload")
    return {
        "readings": reports + lines,
        "refusals told": sum(event["state"] == "firing" for event in refusals),
        "readings lost": (due - found).total(),
        "events repeated": (found - due).total(),
        "events that the replay has otherwise": sum(a != b for a, b in pairs),
    }


def run(seed: int) -> list[Result]:
    return [Result(f"20 reloads: {case}", value, "") for case, value in trial(20, seed).items()]


if __name__ == "__main__":
    print(json.dumps(trial(int(sys.argv[1]), random.randrange(10**6)), indent=2))
