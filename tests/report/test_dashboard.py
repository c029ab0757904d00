import socket
import sys
from contextlib import ExitStack, asynccontextmanager
from functools import partial

import httpx
import pytest
import trio
from prometheus_client.parser import text_string_to_metric_families

from streamuncertain.errors import InputError
from streamuncertain.live.run import open_live_run
from streamuncertain.report.access import TOKEN_VARIABLE, Access
from streamuncertain.report.dashboard import Dashboard
from tests.devices import Device, until
from tests.nmea_text import rmc
from tests.pipelines import cli, plan_of, write
from tests.report.pages import PHONE, fits_its_screen

expect = pytest.importorskip("playwright.sync_api").expect

TOKEN = "correct-horse-battery"
BOAT = """
sources:
  gps: {driver: nmea, port: PORT, baud: 4800}
zones:
  anchorage: {circle: {lat: 10.34, lon: -30.6667, radius: 40 m}}
alerts:
  dragging: {when: "outside(gps.position, anchorage)", severity: critical}
"""


@pytest.fixture(autouse=True)
def no_token(monkeypatch):
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)


class Boat:
    """A live run whose receiver is 700 m from its anchorage."""

    def __init__(self, run, device, url, client):
        self.run, self._device, self.url, self.client = run, device, url, client
        self.serving = trio.CancelScope()

    async def send_fixes(self):
        for second in range(86_400):
            self._device.say(rmc(second, knots="0.0"))
            await trio.sleep(0.2)

    def firing(self):
        return {each.event.alert: each.acknowledged for each in self.run.delivery.open_alerts()}


@asynccontextmanager
async def boat_at(folder, config=BOAT):
    dashboard = Dashboard("0")

    async def serve(boat, task_status):
        with boat.serving:
            async with dashboard.serving(boat.run) as observer:
                task_status.started(observer)
                await trio.sleep_forever()

    with Device(folder / "gps") as device:
        plan = plan_of(folder, config.replace("PORT", device.name))
        async with (
            open_live_run(plan, folder / "state") as run,
            httpx.AsyncClient(base_url=dashboard.url, timeout=60, trust_env=False) as client,
            trio.open_nursery() as nursery,
        ):
            boat = Boat(run, device, dashboard.url, client)
            nursery.start_soon(run.watch, [await nursery.start(serve, boat)])
            boat.start_fixes = partial(nursery.start_soon, boat.send_fixes)
            yield boat
            nursery.cancel_scope.cancel()


async def test_health_and_metrics_follow_the_run(tmp_path):
    async with boat_at(tmp_path) as boat:
        health = await boat.client.get("healthz")
        assert health.status_code == 503
        assert health.json()["problems"][0].startswith("gps ")

        boat.start_fixes()
        await until(boat.firing)
        assert (await boat.client.get("healthz")).json() == {"ok": True, "problems": []}
        families = text_string_to_metric_families((await boat.client.get("metrics")).text)
    found = {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}
    assert found["streamuncertain_alerts_firing", "dragging"] == 1
    assert found["streamuncertain_alerts_fired_total", "gps.stale"] == 0
    assert found["streamuncertain_records_total", "gps"] >= 1


async def test_an_anchorage_with_no_place_is_not_healthy_until_marked(tmp_path):
    async with boat_at(tmp_path, BOAT.replace("lat: 10.34, lon: -30.6667, ", "")) as boat:
        await until(boat.run.present.problems)
        assert "anchorage has not been marked" in (await boat.client.get("healthz")).text
        assert not (await boat.client.post("mark", json={"zone": "anchorage"})).json()["ok"]
        boat.start_fixes()
        with trio.fail_after(60):
            while not (await boat.client.get("healthz")).is_success:
                await boat.client.post("mark", json={"zone": "anchorage"})
                await trio.sleep(0.3)


async def test_a_rule_that_cannot_tell_is_not_healthy(tmp_path):
    config = BOAT.replace("lat: 10.34", "lat: 10.333333").replace("-30.6667", "-30.666667")
    config = config.replace("40 m", "10 cm").replace("severity: critical", "unknown_after: 1 s")
    async with boat_at(tmp_path, config) as boat:
        boat.start_fixes()
        await until(lambda: "dragging.unknown" in boat.firing())
        health = await boat.client.get("healthz")
    [problem] = health.json()["problems"]
    assert health.status_code == 503 and problem.startswith("dragging cannot tell")


async def test_other_sites_and_bad_requests_change_nothing(tmp_path):
    async with boat_at(tmp_path) as boat:
        boat.start_fixes()
        await until(boat.firing)
        post, asked = partial(boat.client.post, "acknowledge"), {"alert": "dragging"}
        answers = [
            await boat.client.get("snapshot", headers={"host": "elsewhere.example"}),
            await post(json=asked, headers={"origin": "http://elsewhere.example"}),
            await post(json=asked, headers={"origin": "null"}),
            await post(data=asked),
            await boat.client.get("acknowledge"),
            await post(json={}),
            await post(json={"alert": "x" * 5000}),
        ]
        assert [each.status_code for each in answers] == [403, 403, 403, 415, 405, 400, 413]
        assert "dragging" in (await post(json={"alert": "draging"})).json()["text"]
        assert boat.firing() == {"dragging": False}


def test_any_other_address_needs_a_token(tmp_path, monkeypatch):
    config = write(tmp_path, "c.yaml", BOAT.replace("PORT", str(tmp_path / "gps")))
    result = cli("run", config, "--dashboard-address", "127.0.0.2:0")
    assert result.exit_code == 2 and TOKEN_VARIABLE in result.stderr
    monkeypatch.setenv(TOKEN_VARIABLE, "tiny-secret")
    result = cli("run", config, "--dashboard-address", "127.0.0.2:0")
    assert result.exit_code == 2 and "tiny-secret" not in result.stderr


async def test_a_token_guards_every_path_and_is_never_logged(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)
    caplog.set_level("INFO", "streamuncertain")
    async with boat_at(tmp_path) as boat:
        get = boat.client.get
        for path in ("", "snapshot", "scenery", "metrics", "healthz"):
            assert (await get(path)).status_code == 401
        assert (await boat.client.post("mark", json={"zone": "anchorage"})).status_code == 401
        assert (await get("metrics", auth=("me", TOKEN[:-1]))).status_code == 401
        assert (await get("metrics", auth=("me", TOKEN))).status_code == 200
        assert (await get("metrics", headers={"authorization": f"Bearer {TOKEN}"})).is_success
    assert boat.url in caplog.text and TOKEN not in caplog.text


@pytest.mark.parametrize(
    ("address", "meant"),
    [("", ("127.0.0.1", 8765)), ("9000", ("127.0.0.1", 9000)), ("[::1]:90", ("::1", 90))],
)
def test_it_listens_on_loopback_unless_told(address, meant):
    access = Access(address)
    assert (access.host, access.port) == meant


@pytest.mark.parametrize("address", ["99999", "localhost:http", "http://localhost:9000"])
def test_a_wrong_address_says_what_to_write(address):
    with pytest.raises(InputError, match="Write a port"):
        Access(address)


def test_a_taken_port_and_a_missing_extra_are_clear_errors(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as ours, pytest.raises(InputError, match="in use"):
        Dashboard(str(ours.getsockname()[1]))
    monkeypatch.setitem(sys.modules, "hypercorn", None)
    with pytest.raises(InputError, match=r"\[dashboard\]"):
        Dashboard("0")


async def test_browsers_that_never_read_delay_neither_decisions_nor_others(tmp_path):
    async with boat_at(tmp_path) as boat:
        with ExitStack() as stuck:
            for _ in range(8):
                browser = stuck.enter_context(socket.socket())
                browser.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
                browser.connect(("127.0.0.1", httpx.URL(boat.url).port))
                browser.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n" * 5)
            await boat.client.get("metrics")
            boat.start_fixes()
            await until(boat.firing)
            assert (await boat.client.get("snapshot")).json()["live"]["openCount"] == 1


async def test_a_phone_acknowledges_marks_and_sees_the_connection_go(tmp_path, browse, monkeypatch):
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)

    def look(page):
        expect(page.locator("#status")).to_contain_text("gps has sent nothing yet")
        trio.from_thread.run_sync(boat.start_fixes, trio_token=run_token)
        page.get_by_role("button", name="Acknowledge").click()
        expect(page.locator("#status")).to_contain_text("Acknowledged")
        expect(page.locator(".rule .badge")).to_have_text("firing")
        assert boat.firing() == {"dragging": True}

        page.click("#mark")
        page.get_by_role("button", name="Cancel").click()
        assert marks == []
        page.click("#mark")
        page.get_by_role("button", name="Move the zone").click()
        expect(page.locator("#toast")).to_contain_text("anchorage is centred on 10.3333")
        expect(page.locator("#status")).to_contain_text("Nothing is firing")
        expect(page.locator("#map")).to_contain_text("anchorage")
        assert len(marks) == 1 and fits_its_screen(page)

        trio.from_thread.run_sync(boat.serving.cancel, trio_token=run_token)
        expect(page.locator("#lost")).to_contain_text("Connection lost")
        expect(page.locator("#status")).not_to_contain_text("Nothing is firing")
        expect(page.locator("#mark")).to_be_disabled()

    def watching_marks(page):
        page.on("request", lambda asked: asked.url.endswith("/mark") and marks.append(asked))
        look(page)

    run_token, marks = trio.lowlevel.current_trio_token(), []
    login = {"username": "me", "password": TOKEN}
    async with boat_at(tmp_path) as boat:
        visit = partial(browse, boat.url, watching_marks, http_credentials=login, **PHONE)
        await trio.to_thread.run_sync(visit)
