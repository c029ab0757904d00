import gzip
import json
import os
import signal
import subprocess
import sys
import tty
from contextlib import asynccontextmanager

import numpy as np
import pytest
import trio

from streamuncertain.engine.intake import Packet
from streamuncertain.engine.messages import Start
from streamuncertain.live.packets import Stamper
from streamuncertain.live.recording import Recorder
from streamuncertain.live.run import open_live_run
from streamuncertain.runner.replay import replay_events
from tests.conftest import wait_until
from tests.pipelines import NOON_S, cli, plan_of, story, write
from tests.runner.test_replay import TOUCHY, WALK

NMEA = gzip.decompress(WALK.read_bytes())
LINES = NMEA.splitlines(keepends=True)
PROBE = """
sources:
  probe: {driver: sensor, port: PORT, stale_after: 60 s, fields: {t: {unit: degC}}}
alerts:
  warm: {when: probe.t > 5 degC}
"""


@pytest.fixture
def port():
    """A pseudo-terminal: the descriptor to write to, and the device's name."""
    near, far = os.openpty()
    tty.setraw(far)
    yield near, os.ttyname(far)
    os.close(near)
    os.close(far)


class Session:
    def __init__(self, run, descriptor):
        self.run, self._descriptor, self.events, self.records = run, descriptor, [], 0

    def __call__(self, judgement):
        self.events += judgement.outcome.events
        self.records += sum(map(len, judgement.frame.arrivals.readings.values()))

    async def send(self, data):
        await trio.to_thread.run_sync(os.write, self._descriptor, data)

    async def until(self, condition):
        with trio.fail_after(60):
            while not condition():
                await trio.sleep(0.01)

    def told(self):
        """All but the word of a restart."""
        return [(each.alert, each.state) for each in self.events if each.alert != "pipeline.gap"]


@asynccontextmanager
async def live(plan, folder, descriptor, record=None):
    async with open_live_run(plan, folder / "state", record) as run, trio.open_nursery() as nursery:
        session = Session(run, descriptor)
        nursery.start_soon(run.watch, [session])
        await session.until(lambda: all("listening" in c for c in run.feed.connections.values()))
        yield session
        run.feed.stop()


def replayed(plan, log):
    return trio.to_thread.run_sync(replay_events, plan, [log])


async def test_a_log_gives_the_same_events_live_and_from_its_recording(tmp_path, port):
    plan = plan_of(tmp_path, TOUCHY.replace("nmea}", f"nmea, port: {port[1]}, baud: 9600}}"))
    async with live(plan, tmp_path, port[0], tmp_path / "rec") as session:
        cuts = np.random.default_rng(0).integers(0, len(NMEA), 400)
        for piece in np.split(np.frombuffer(NMEA, np.uint8), np.sort(cuts)):
            await session.send(piece.tobytes())
        await session.until(lambda: session.records == 600)
    assert session.events == await replayed(plan, WALK)
    assert session.events == await replayed(plan, tmp_path / "rec")


async def test_a_recording_gives_the_stale_events_and_spans_a_restart(tmp_path, port):
    plan = plan_of(tmp_path, PROBE.replace("PORT", port[1]).replace("60 s", "0.5 s"))
    async with live(plan, tmp_path, port[0], tmp_path / "rec") as first:
        await first.send(b"\n9\n9\n")
        await first.until(
            lambda: first.told()[-2:] == [("warm", "firing"), ("probe.stale", "firing")]
        )
    async with live(plan, tmp_path, port[0], tmp_path / "rec") as second:
        await second.send(b"\n9\n1\n")
        await second.until(lambda: ("warm", "resolved") in second.told())
    assert second.told()[:2] == [("probe.stale", "resolved"), ("warm", "resolved")]
    assert await replayed(plan, tmp_path / "rec") == first.events + second.events


async def test_a_changed_rule_does_not_inherit_the_old_ones_state(tmp_path, port):
    config = PROBE.replace("PORT", port[1])
    told = []
    for limit in ("5 degC", "6 degC"):
        plan = plan_of(tmp_path, config.replace("5 degC", limit))
        async with live(plan, tmp_path, port[0]) as session:
            await session.send(b"\n9\n9\n")
            await session.until(lambda s=session: ("warm", "firing") in s.told())
        told += [event for event in session.events if event.alert == "warm"]
    assert [event.state for event in told] == ["firing", "resolved", "firing"]
    assert "config changed" in told[1].message


async def test_a_mark_takes_effect_at_once_and_survives_a_restart(tmp_path, port):
    config = f"""
        sources: {{gps: {{driver: nmea, port: {port[1]}, baud: 9600}}}}
        zones: {{here: {{circle: {{radius: 50 m}}}}}}
        alerts: {{left: {{when: "outside(gps.position, here)"}}}}
        """
    plan = plan_of(tmp_path, config)

    def mark(*more):
        return trio.to_thread.run_sync(cli, "mark", plan.path, "--state", tmp_path / "state", *more)

    async with live(plan, tmp_path, port[0], tmp_path / "rec") as first:
        assert "no present position" in (await mark()).stderr
        await first.send(b"".join(LINES[:20]))
        await first.until(lambda: first.records == 10)
        assert "Did you mean here?" in (await mark("her")).stderr
        assert "here is centred on 50.154" in (await mark()).stdout
        await first.send(b"".join(LINES[20:40]))
        await first.until(lambda: first.records == 20)
    async with live(plan, tmp_path, port[0], tmp_path / "rec") as second:
        await second.send(b"".join(LINES[40:200]))
        await second.until(lambda: second.records == 80)
    assert (first.told(), second.told()) == ([], [("left", "firing")])
    assert await replayed(plan, tmp_path / "rec") == second.events


@pytest.mark.parametrize(
    ("wall_s", "steady_s", "gaps"),
    [(1, 1, []), (3601, 1, [3601]), (-3599, 1, [-3600]), (100, 100, [100])],
    ids=["usual", "slept", "set back", "stalled"],
)
def test_sleep_and_clock_jumps_are_noticed(wall_s, steady_s, gaps):
    packets = Stamper(0, 0).stamp([Packet(wall_s, "tick")], wall_s, steady_s)
    assert [packet.payload for packet in packets if packet.kind == "gap"] == gaps


def test_a_recording_survives_a_torn_line_and_keeps_gaps(tmp_path):
    recorder = Recorder(tmp_path / "rec", ["probe"], Start(NOON_S), list)
    recorder.write([Packet(NOON_S + 1, "data", "probe", b"1\n\xff\n")])
    woke_s = NOON_S + 7200
    recorder.write([Packet(woke_s, "gap", payload=7199)])
    recorder.write([Packet(woke_s + 1, "data", "probe", b"9\n"), Packet(woke_s + 70, "tick")])
    recorder.close()
    with next((tmp_path / "rec").iterdir()).open("ab") as file:
        file.write(b'[1777644002.0, "da')
    assert story(plan_of(tmp_path, PROBE), tmp_path / "rec") == [
        (7200, "pipeline.gap", "firing"),
        (7200, "pipeline.gap", "resolved"),
        (7201, "warm", "firing"),
        (7261, "probe.stale", "firing"),
    ]


def test_a_recording_of_format_1_opens(tmp_path):
    recording = """\
        {"format": "streamuncertain recording", "version": 1, "sources": ["probe"]}
        [1777636800.0, "start", "", [], ""]
        [1777636801.0, "connected", "probe", null, ""]
        [1777636802.0, "data", "probe", ".5\\r\\n9.5\\r\\n", ""]
        [1777636870.0, "tick"]
        """
    plan = plan_of(tmp_path, PROBE)
    events = story(plan, write(tmp_path, "old.jsonl", recording))
    assert events == [(2, "warm", "firing"), (62, "probe.stale", "firing")]
    newer = write(tmp_path, "new.jsonl", recording.replace('"version": 1', '"version": 3'))
    assert "Upgrade" in cli("replay", plan.path, newer).stderr


def test_the_command_waits_for_a_missing_port_and_stops_cleanly_on_ctrl_c(tmp_path, port):
    link, out, err = tmp_path / "ttyUSB0", tmp_path / "out", tmp_path / "err"
    config = write(tmp_path, "c.yaml", PROBE.replace("PORT", str(link)))
    argv = [sys.executable, "-m", "streamuncertain", "run", config, "--format", "json"]
    with out.open("w") as stdout, err.open("w") as stderr:
        process = subprocess.Popen(argv, stdout=stdout, stderr=stderr)
    try:
        wait_until(lambda: "Trying again" in err.read_text())
        link.symlink_to(port[1])
        wait_until(lambda: os.write(port[0], b"9\n") and out.read_text().endswith("\n"))
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0
    finally:
        process.kill()
    assert json.loads(out.read_text())["alert"] == "warm"
    assert "Traceback" not in err.read_text()
