"""Small versions of the trials that kill and flood the running command."""

import json
import sys

import httpx
import pytest

from benchmarks import floods, restarts
from benchmarks.running import running
from tests.conftest import free_port, is_listening, program, wait_until
from tests.pipelines import cli

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the trials read /proc")

PHONES = """
sources:
  phones: {{driver: http, listen: "127.0.0.1:{port}", token: "${{TOKEN}}"}}
zones:
  home: {{circle: {{lat: 50, lon: 5, radius: 500 m}}}}
alerts:
  away: {{when: "outside(phones.position, home)"}}
"""


@pytest.mark.parametrize("driver", restarts.TRIALS)
def test_a_kill_loses_no_report_that_was_acknowledged(driver):
    if driver == "mqtt":
        program("mosquitto")
    counts = restarts.TRIALS[driver](kills=1, seed=1)
    assert counts["reports"] > 0
    assert counts["reports lost"] == counts["events that no report called for"] == 0


def test_a_flood_of_large_messages_is_recorded_whole_under_a_memory_cap():
    program("mosquitto")
    recorded, _ = floods.large_messages(300, qos=1)
    assert recorded == 300


def test_a_recording_of_reports_replays_and_holds_no_token(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "t0ken-of-the-tests")
    port, record = free_port(), tmp_path / "record"
    with running(PHONES.format(port=port), tmp_path, "--record", str(record)) as live:
        wait_until(lambda: is_listening(port))
        for token, status in (("t0ken-mistyped", 401), ("t0ken-of-the-tests", 200)):
            url = f"http://127.0.0.1:{port}/?token={token}&id=ann&lat=51&lon=5&accuracy=8"
            assert httpx.get(url, trust_env=False, timeout=120).status_code == status
        assert live.has_raised("away", 60)
    written = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path for path in written if b"t0ken" in path.read_bytes()] == []
    monkeypatch.delenv("TOKEN")
    replayed = cli("replay", tmp_path / "live.yaml", record, "--format", "json").stdout
    events = [json.loads(line) for line in replayed.splitlines()]
    assert [(event["alert"], event["device"]) for event in events] == [("away", "ann")]
