"""Two nights at anchor, on a phone, with the command itself running on a pseudo-terminal GPS."""

import json
import re
import signal
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from itertools import count

import httpx
import pytest

from tests.conftest import free_port, is_listening, wait_until
from tests.devices import Device
from tests.nmea_text import sentence, stamp
from tests.pipelines import cli, write
from tests.reader import BIN
from tests.report.pages import PHONE, fits_its_screen

expect = pytest.importorskip("playwright.sync_api").expect

CONFIG = """
sources: {gps: {driver: nmea, port: PORT, stale_after: 5 min}}
stages:
  anchorage: {use: anchor, input: gps, cable: 40 m, bow_to_gps: 8 m}
  kedge: {use: anchor, input: gps, cable: 90 m, bow_to_gps: 8 m}
alerts: {dragging: {when: anchorage.dragging, severity: critical}}
sinks: {log: {use: file, path: events.jsonl}}
"""
COUNT_TONES = """
window.tones = 0;
const start = OscillatorNode.prototype.start;
OscillatorNode.prototype.start = function (when) { window.tones++; start.call(this, when); };
"""
METRES_PER_MINUTE = 1843.5


class Boat(threading.Thread):
    """Moves north and south. Her clock runs fast, and much faster while she moves."""

    def __init__(self, device):
        super().__init__()
        self._device, self._stopping = device, threading.Event()
        self._north_m, self._course = 0.0, (0.0, 0.0)

    def go(self, north_m, speed_mps):
        self._course = north_m, speed_mps
        wait_until(lambda: abs(self._north_m - north_m) < 1e-6)

    def run(self):
        for second in count():
            to_m, speed_mps = self._course
            step_m = max(-speed_mps, min(speed_mps, to_m - self._north_m))
            self._north_m += step_m
            place = f"10{20 + self._north_m / METRES_PER_MINUTE:08.5f},N,03040.0000,W"
            way = f"{abs(step_m) * 3600 / 1852:.2f},{180 * (step_m < 0)}"
            self._device.say(
                sentence(f"GPGGA,{stamp(second)},{place},1,10,0.9,12,M,20,M,,")
                + sentence(f"GPRMC,{stamp(second)},A,{place},{way},150624,,,A")
            )
            if self._stopping.wait(0.002 if step_m else 0.05):
                return

    def stop(self):
        self._stopping.set()
        self.join()


@contextmanager
def running(folder, port):
    options = ["--record", "nights", "--dashboard-address", str(port)]
    with subprocess.Popen(
        [BIN / "streamuncertain", "run", "boat.yaml", *options], cwd=folder
    ) as run:
        try:
            wait_until(lambda: run.poll() is not None or is_listening(port))
            httpx.get(f"http://127.0.0.1:{port}/healthz", timeout=180, trust_env=False)
            yield
        finally:
            run.send_signal(signal.SIGINT)
    assert run.returncode == 0


def cruise(page, boat, restart):
    headline, distance = page.locator("#anchor h2"), page.locator("#anchor-distance")

    def press(*names):
        for name in names:
            page.get_by_role("button", name=name, exact=True).tap()

    def order(opener, confirmation, **fields):
        press(opener)
        for label, value in fields.items():
            page.get_by_role("dialog").get_by_label(label).fill(value)
        press(confirmation)
        expect(page.get_by_role("dialog")).to_have_count(0)

    def let_go(cable):
        expect(page.locator("#anchor .readings")).to_contain_text("speed 0.0")
        order("Let go", "Let go now", Cable=cable)

    let_go("30")
    boat.go(-28, 0.2)
    expect(headline).to_have_text("All is well")
    press("kedge")
    expect(headline).to_have_text("The watch is off")
    press("anchorage")
    expect(page.locator("#anchor-bearing")).to_have_text(re.compile("^(35|00)"))
    press("Adjust")
    page.get_by_label("Coordinates").fill("11°20.0'N 30°40.0'W")
    press("Set the anchor there")
    expect(page.locator(".refusal")).to_contain_text("m from the boat")
    press("Cancel")
    order("Adjust", "Change the cable", Cable="45")
    boat.go(-43, 0.2)
    expect(page.locator("#anchor .verdict")).to_contain_text("set, on 45 m of cable")
    order("Weigh", "Weigh now")
    expect(headline).to_have_text("The watch is off")

    boat.go(500, 3)
    press("Units: m, kn", "Sound")
    let_go("200")
    boat.go(442, 0.3)
    expect(page.locator("#anchor .verdict")).to_contain_text("set, on 200 ft of cable")
    expect(distance).to_have_text(re.compile(r"^(19|2[012])\d ft"))
    expect(page.locator("#anchor .note")).to_contain_text("sound")
    assert page.evaluate("tones") == 1

    boat.go(410, 0.2)
    expect(headline).to_have_text("Dragging")
    wait_until(lambda: page.evaluate("tones") > 1)
    box = page.locator("#anchor .note").bounding_box()
    assert box["y"] + box["height"] <= 720
    assert fits_its_screen(page)
    press("Snooze 10 min")
    expect(page.locator("#anchor .verdict")).to_contain_text("silenced")

    press("Night")
    restart()
    page.reload()
    expect(page.locator("#anchor .verdict")).to_contain_text("silenced")
    expect(distance).to_have_text(re.compile(r"^(29|3[0-3])\d ft"))
    expect(page.locator("body")).to_have_css("background-color", "rgb(0, 0, 0)")
    order("Weigh", "Weigh now")
    expect(headline).to_have_text("The watch is off")


def test_two_anchorages_a_drag_a_snooze_and_a_restart(tmp_path, browse):
    port = free_port()
    with Device(tmp_path / "gps") as device, ExitStack() as sailing, ExitStack() as run:
        config = write(tmp_path, "boat.yaml", CONFIG.replace("PORT", device.name))
        boat = Boat(device)
        run.enter_context(running(tmp_path, port))
        boat.start()
        sailing.callback(boat.stop)

        def restart():
            run.close()
            run.enter_context(running(tmp_path, port))

        def look(page):
            page.evaluate(f"() => {{ {COUNT_TONES} }}")
            cruise(page, boat, restart)

        phone = PHONE | {"viewport": {"width": 390, "height": 720}}
        browse(f"http://127.0.0.1:{port}/", look, **phone)

    sent = list(map(json.loads, (tmp_path / "events.jsonl").read_text().splitlines()))
    alarms = [(each["alert"], each["state"]) for each in sent if each["severity"] == "critical"]
    assert alarms == [("dragging", "firing"), ("dragging", "resolved")]
    replayed = cli("replay", config, tmp_path / "nights", "--format", "json").stdout
    assert list(map(json.loads, replayed.splitlines())) == sent


def test_a_silenced_drag_does_not_hide_a_dead_gps(tmp_path, browse):
    port = free_port()
    with Device(tmp_path / "gps") as device, ExitStack() as sailing:
        text = CONFIG.replace("PORT", device.name).replace("5 min", "10 s")
        config, boat = write(tmp_path, "boat.yaml", text), Boat(device)
        sailing.enter_context(running(tmp_path, port))
        boat.start()
        sailing.callback(boat.stop)

        def look(page):
            verdict = page.locator("#anchor .verdict")
            wait_until(lambda: cli("mark", config, "anchorage").exit_code == 0)
            boat.go(-90, 0.2)
            expect(verdict).to_contain_text("Dragging")
            assert cli("ack", config).exit_code == 0
            boat.stop()
            expect(verdict).to_contain_text("silenced. The GPS is silent.", timeout=30_000)
            expect(verdict).to_contain_text("Not watching", timeout=30_000)

        browse(f"http://127.0.0.1:{port}/", look, **PHONE)
