"""A large log is read by a second process, and that changes nothing but the time taken."""

import multiprocessing
import os
import signal
import subprocess
import sys

import pytest

from streamuncertain.engine.intake import Packet
from streamuncertain.engine.messages import Start
from streamuncertain.examples import CONFIGS, REPLAY
from streamuncertain.live.recording import Recorder
from streamuncertain.runner import ahead
from tests.pipelines import NOON_S, cli, write

WALK = (REPLAY / "walk.nmea.gz").read_bytes()
PROBE = """
sources: {a: {driver: sensor, fields: {t: {unit: degC, noise: 1 degC}}}}
alerts: {hot: {when: a.t > 30 degC}}
"""


@pytest.fixture
def both_ways(monkeypatch):
    """The reader is spawned, as on macOS and Windows, which asks more of it than a fork."""
    monkeypatch.setattr(ahead, "multiprocessing", multiprocessing.get_context("spawn"))

    def replay(*arguments):
        results = [cli("replay", *arguments)]
        monkeypatch.setattr(ahead, "WORTHWHILE_BYTES", 0)
        results.append(cli("replay", *arguments))
        alone, helped = ((each.exit_code, each.stdout, each.stderr) for each in results)
        assert helped[:2] == alone[:2]
        assert alone[2].endswith(helped[2])  # Only the first may have had to compile.
        return helped

    return replay


@pytest.mark.parametrize("log", ["fleet.csv", "freezer.csv", "presence.bin.gz"])
def test_each_driver_can_be_sent_to_the_reader(both_ways, log):
    assert both_ways(CONFIGS / f"{log.partition('.')[0]}.yaml", REPLAY / log)[1]


def test_each_run_of_a_recording_is_replayed(both_ways, tmp_path):
    for start_s in (NOON_S, NOON_S + 600):
        recorder = Recorder(tmp_path / "rec", ["a"], Start(start_s), list)
        recorder.write([Packet(start_s + 1, "data", "a", b"\n40\n"), Packet(start_s + 9, "tick")])
        recorder.close()
    _, events, _ = both_ways(write(tmp_path, "a.yaml", PROBE), tmp_path / "rec")
    assert len(events.splitlines()) == 2


def test_a_log_that_breaks_off_gives_the_same_events_and_error(both_ways, tmp_path):
    (log := tmp_path / "cut.nmea.gz").write_bytes(WALK[:-100])
    code, events, messages = both_ways(CONFIGS / "walk.yaml", log)
    assert code == 2 and "firing" in events.lower() and "cut short" in messages


def test_counts_and_notes_come_back(both_ways, tmp_path):
    log = write(tmp_path, "a.csv", "time,t\n2026-05-01 12:00,20\nnever,20\n2026-05-01 12:01,40\n")
    code, events, messages = both_ways(write(tmp_path, "a.yaml", PROBE), log)
    assert code == 0 and "hot" in events and "not used: 1" in messages and "UTC" in messages


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
@pytest.mark.parametrize(("send", "how"), [(os.killpg, "SIGINT"), (os.kill, "SIGKILL")])
def test_the_reader_ends_quietly_with_the_command(tmp_path, send, how):
    (log := tmp_path / "long.nmea.gz").write_bytes(WALK * (ahead.WORTHWHILE_BYTES // len(WALK) + 1))
    argv = [sys.executable, "-m", "streamuncertain", "replay", CONFIGS / "walk.yaml", log]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(argv, process_group=0, **pipes) as command:
        assert command.stdout.readline()
        send(command.pid, signal.Signals[how])
        _, messages = command.communicate(timeout=60)  # The reader holds these pipes too.
    assert command.returncode and b"Traceback" not in messages
