"""The live page and /healthz, with a real browser, a pseudo-terminal GPS and a real broker."""

import gzip
import json
import re
import time

import pytest

from benchmarks.receivers import Mosquitto
from streamuncertain.engine.commands import Disarm, Mark, Reload
from streamuncertain.report.access import TOKEN_VARIABLE
from tests.conftest import program
from tests.pipelines import write
from tests.report.pages import PHONE, fits_its_screen, low_contrasts
from tests.report.watches import Gps, Watch, wait_for

expect = pytest.importorskip("playwright.sync_api").expect

BOAT = """
sources:
  gps: {driver: nmea, port: PORT, baud: 4800, stale_after: 1 h, error_model: paper}
zones:
  anchorage: {circle: {lat: 10.333333, lon: -30.666667, radius: 40 m}}
alerts:
  dragging: {when: "outside(gps.position, anchorage)", severity: critical, unknown_after: 1 h}
"""
UNMARKED = BOAT.replace("lat: 10.333333, lon: -30.666667, ", "")
PLACES = """
time_zone: UTC
sources:
  gps: {driver: nmea, port: PORT, baud: 4800, stale_after: 1 h, error_model: paper}
zones:
  places: {file: places.geojson}
alerts:
  visit: {when: "inside(gps.position, places)", each: places, severity: info}
  near: {when: "distance(gps.position, places) < 2000 m", each: places}
  late: {when: "inside(gps.position, places)", during: LATER 01:00-02:00}
"""
FLEET = """
sources:
  vans: {driver: mqtt, broker: "mqtt://ADDRESS", topic: vans/+}
alerts:
  fast: {when: vans.speed > 20 m/s}
"""


@pytest.fixture
def gps(tmp_path, monkeypatch):
    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)
    with Gps(tmp_path / "gps") as gps:
        yield gps


def watch_of(gps, config=BOAT):
    return Watch(gps.link.parent, config.replace("PORT", str(gps.link)))


def test_a_poor_fix_and_an_unplugged_gps_are_amber_before_any_alert(gps, browse):
    def look(page):
        status, amber = page.locator("#status"), page.locator("#status .warning")
        expect(status).to_contain_text("Nothing is firing")
        gps.hdop = "40"
        expect(amber).to_contain_text("dragging cannot tell, as its data is missing or too poor")
        assert watch.problems()[0].startswith("dragging cannot tell")
        gps.unplug()
        expect(amber).to_contain_text("gps is not connected")
        expect(status).not_to_contain_text("every source is receiving")
        assert watch.problems()[0].startswith("gps is not connected") and not watch.firing()
        assert low_contrasts(page) == []

        watch.ask(Disarm())
        assert watch.problems() == []
        expect(status).to_have_text("DisarmedNot watching dragging.")

    with watch_of(gps) as watch:
        browse(watch.url, look, **PHONE)


def test_a_receiver_that_loses_its_fix_is_unhealthy_long_before_it_is_stale(gps):
    with watch_of(gps) as watch:
        wait_for(lambda: not watch.problems())
        gps.has_fix = False
        [problem] = wait_for(watch.problems)
        assert re.fullmatch(r"gps has sent no valid record for \d+ s \(void fix\)", problem)
        assert not watch.firing()


def test_a_restart_with_the_gps_out_keeps_the_page_the_mark_and_the_night(gps, browse):
    def look(page):
        wait_for(lambda: watch.ask(Mark()).ok)
        gps.north_m = 200
        expect(page.locator("#status .open")).to_contain_text("dragging")
        gps.unplug()
        # A crash would leave the event too.
        wait_for(lambda: history.exists() and b'"firing"' in gzip.decompress(history.read_bytes()))
        watch.restart()

        expect(page.locator("#events")).to_contain_text("not watching for")
        expect(page.locator(".event", has_text="dragging")).to_contain_text("firing")
        expect(page.locator(".rule .badge")).to_have_text("firing")
        expect(page.locator("#lost")).to_be_hidden()
        expect(page.locator("#status")).to_contain_text("gps is not connected")
        expect(page.locator("#status")).not_to_contain_text("has not been marked")
        expect(page.locator("#map-circles")).to_contain_text("anchorage: 40 m around 10.33333")
        expect(page.locator("#map-readout")).to_contain_text("10.33514, -30.66667")
        page.get_by_role("button", name="Acknowledge").tap()
        wait_for(lambda: watch.firing()["dragging", "gps"])

        watch.__exit__()
        history.write_bytes(history.read_bytes()[:100])
        watch.__enter__()
        expect(page.locator("#map-readout")).to_have_text("No fix yet")
        expect(page.locator(".event", has_text="dragging")).to_contain_text("firing")
        page.locator(".rule").scroll_into_view_if_needed()
        expect(page.locator(".rule .readout").first).to_have_text("no data")
        expect(page.locator(".rule .main-svg").first).to_be_attached()

    history = gps.link.parent / "state.history"
    with watch_of(gps, UNMARKED) as watch:
        browse(watch.url, look, **PHONE)
    assert json.loads(gzip.decompress(history.read_bytes()))["format"] == 1
    assert history.stat().st_mode & 0o077 == 0


def test_the_page_returns_to_the_present_and_tells_it(gps, browse, monkeypatch):
    def look(page):
        status = page.locator("#status")
        gps.north_m = 100
        expect(status.locator(".open .present")).to_contain_text(re.compile(r"Now: 10\d m from"))
        page.locator(".event").first.tap()
        expect(page.locator("#subtitle")).to_have_text("Looking back, not live")
        expect(page.locator("#past")).to_be_in_viewport()

        gps.north_m = 300
        expect(status.locator(".open", has_text="adrift")).to_be_attached()
        expect(page.locator("#subtitle")).to_have_text("Live")
        expect(page.locator("#map-readout")).to_contain_text("10.33605")
        dragging = status.locator(".open", has_text="dragging")
        expect(dragging.locator(".present")).to_contain_text(re.compile(r"Now: (29|30)\d m from"))
        expect(status.locator(".pending")).to_contain_text(re.compile("gone.*fires at 60 min"))
        expect(page.locator(".rule", has_text="gone").locator(".badge")).to_have_text("pending")
        assert fits_its_screen(page) and low_contrasts(page) == []

        monkeypatch.setenv(TOKEN_VARIABLE, "another-long-secret")
        watch.restart()
        expect(page.locator("#lost")).to_contain_text("Wrong token")

    monkeypatch.setenv(TOKEN_VARIABLE, "the-first-long-secret")
    config = BOAT + '  adrift: {when: "distance(gps.position, anchorage) > 200 m"}\n'
    config += '  gone: {when: "outside(gps.position, anchorage)", for: 1 h}\n'
    login = {"username": "me", "password": "the-first-long-secret"}
    with watch_of(gps, config) as watch:
        browse(watch.url, look, http_credentials=login, color_scheme="dark", **PHONE)


def test_a_reload_keeps_the_events_and_the_track(gps, browse):
    def look(page):
        expect(page.locator(".event")).to_contain_text("dragging")
        changed = BOAT.replace("PORT", str(gps.link)) + "  fast: {when: gps.speed > 99 kn}\n"
        write(watch.folder, "config.yaml", changed)
        assert watch.ask(Reload()).ok
        expect(page.locator(".rule h2")).to_have_text(["dragging", "fast"])
        expect(page.locator(".event", has_text="dragging")).to_have_count(1)

    gps.north_m = 200
    with watch_of(gps) as watch:
        browse(watch.url, look, **PHONE)


def test_each_named_place_has_its_own_banner_and_present_value(gps, browse):
    def place(name, south, north):
        ring = [[-30.67, south], [-30.66, south], [-30.66, north], [-30.67, north], [-30.67, south]]
        outline = {"type": "Polygon", "coordinates": [ring]}
        return {"type": "Feature", "properties": {"name": name}, "geometry": outline}

    def look(page):
        def banner(name):
            return page.locator("#status .open", has=page.get_by_role("button", name=name))

        expect(banner("visit · Bay")).to_contain_text("Now: >99% sure to be at Bay")
        expect(banner("near · Bay")).to_contain_text(re.compile(r"Now: .* is 0 m"))
        expect(banner("near · Quay")).to_contain_text(re.compile(r"Now: .* is 7[34]\d m"))
        gps.north_m = 300
        expect(banner("near · Quay")).to_contain_text(re.compile(r"Now: .* is 4[34]\d m"))
        banner("near · Quay").locator(".acknowledge").tap()
        expect(banner("near · Quay").locator(".acknowledge")).to_have_text("Acknowledged")
        expect(banner("near · Bay").locator(".acknowledge")).to_have_text("Acknowledge")

        expect(page.locator("#status .muted.waiting")).to_contain_text("until its hours begin")
        expect(page.locator("#status .pending")).to_have_count(0)
        expect(page.locator("#firing")).to_have_class("warning primary")
        expect(page).to_have_title(re.compile(r"\(3\) near"))
        assert fits_its_screen(page) and low_contrasts(page) == []

    places = [place("Bay", 10.33, 10.339), place("Quay", 10.34, 10.35)]
    content = json.dumps({"type": "FeatureCollection", "features": places})
    write(gps.link.parent, "places.geojson", content)
    later = time.strftime("%a", time.gmtime(time.time() + 3 * 86_400))
    with watch_of(gps, PLACES.replace("LATER", later)) as watch:
        browse(watch.url, look, **PHONE)


def test_seven_vans_are_each_listed_and_a_stopped_broker_is_amber(tmp_path, browse, monkeypatch):
    def publish(van, speed_mps):
        fix = {"time": time.time(), "lat": 50 + van / 100, "lon": 0, "speed_mps": speed_mps}
        message = json.dumps(fix | {"accuracy": 5})
        publisher.single(f"vans/van{van}", message, 1, hostname="127.0.0.1", port=broker.port)

    def acknowledged():
        return {device for (_, device), is_done in watch.firing().items() if is_done}

    def look(page):
        expect(page.locator("#status")).to_contain_text("vans has sent nothing yet")
        for van in range(1, 8):
            publish(van, 60)
        banners = page.locator("#status .open")
        expect(banners).to_have_count(7)
        assert watch.problems() == []

        first = banners.first.locator(".acknowledge")
        expect(first).to_be_enabled()
        box = first.bounding_box()
        for _ in range(2):
            page.touchscreen.tap(box["x"] + 20, box["y"] + 20)
            expect(first).to_have_text("Acknowledged")
        assert acknowledged() == {"van1"}

        banners.last.get_by_role("button", name="fast · van7").tap()
        expect(page.locator("#map-readout")).to_contain_text(re.compile("van7 · .*50.07000"))
        expect(page.locator(".event")).to_have_count(1)

        # The eighth fires after the finger has come down, so nobody has seen it.
        held = []
        page.route("**/acknowledge", lambda route: held.append(route), times=1)
        page.get_by_role("button", name="Acknowledge these 7").tap()
        publish(8, 60)
        expect(banners).to_have_count(8)
        held[0].continue_()
        expect(banners.get_by_role("button", name="Acknowledged")).to_have_count(7)
        assert acknowledged() == {f"van{van}" for van in range(1, 8)}

        broker.stop()
        expect(page.locator("#status .problems")).to_contain_text("vans is not connected")
        assert watch.problems()[0].startswith("vans is not connected")
        assert not any(alert == "vans.stale" for alert, _ in watch.firing())
        broker.start()
        wait_for(lambda: not watch.problems())

    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)
    publisher, _ = pytest.importorskip("paho.mqtt.publish"), program("mosquitto")
    with (
        Mosquitto(tmp_path, "allow_anonymous true") as broker,
        Watch(tmp_path, FLEET.replace("ADDRESS", broker.address)) as watch,
    ):
        browse(watch.url, look, **PHONE)
