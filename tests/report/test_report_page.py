"""A report in a real browser, by mouse, by touch and by keyboard."""

import io
import json
import re
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from streamuncertain.report import plots
from streamuncertain.report.thinning import GAP
from tests.nmea_text import rmc
from tests.pipelines import NOON_S, cli, sensor_log, write
from tests.report.pages import (
    MARKUP,
    PHONE,
    content_of,
    fits_its_screen,
    low_contrasts,
    series_named,
)
from tests.report.reports import ANCHOR, FLEET, PROBE, ROOT, report, write_rows
from tests.report.watches import wait_for

expect = pytest.importorskip("playwright.sync_api").expect

DESKTOP = {"viewport": {"width": 1280, "height": 900}}
BOAT = """
sources:
  gps: {driver: nmea}
zones:
  anchorage: {circle: {radius: 40 m}}
alerts:
  dragging: {when: "outside(gps.position, anchorage)"}
"""
FREEZER = """
time_zone: Europe/Oslo
sources:
  probe: {driver: sensor, fields: {t: {unit: degC, noise: 2 degC}}}
stages:
  smooth: {use: filter, input: probe.t, model: level, drift: 0.2 degC}
alerts:
  thawing: {when: smooth.level > -12 degC}
"""


def drawn(chart, name):
    """The lines that a chart has drawn under that name, each as rows of x and y."""
    plot = chart.locator(".js-plotly-plot")
    points = plot.evaluate("(p, name) => p.data.find((t) => t.name === name)", name)
    table = np.array([points["x"], points["y"]], float).T
    lines = np.split(table, np.flatnonzero(np.isnan(table[:, 0])) + 1)
    return [line[:-1] for line in lines if len(line) > 1]


def test_the_night_is_told_counted_explained_and_zoomed_as_one(tmp_path, browse):
    path = tmp_path / "night.html"
    printed = cli("replay", *ANCHOR, "--report", path)
    [count] = re.findall(r"(\d+ alerts) fired", printed.stderr)
    [dragged] = re.findall(r"T(\S+)Z +FIRING.*dragging:", printed.stdout)
    ranges = (
        "[...document.querySelectorAll('.rule .js-plotly-plot')].map(p => p.layout.xaxis.range)"
    )

    def look(page):
        story = page.locator("#status")
        expect(story).to_contain_text(f"{count} fired")
        expect(story).to_contain_text(f"dragging fired at {dragged} UTC, and was still firing")
        expect(page.locator(".event")).to_have_count(len(printed.stdout.splitlines()))
        expect(page.locator(".rule .js-plotly-plot")).to_have_count(2)
        expect(page.locator("#map")).to_contain_text(re.compile(r"anchorage.*N.*\d+ m.*50\.15"))
        whole = page.evaluate(ranges)[0]
        assert low_contrasts(page) == []

        box = page.locator(".frame").first.bounding_box()
        page.mouse.move(box["x"] + 200, box["y"] + 60)
        page.mouse.down()
        page.mouse.move(box["x"] + 300, box["y"] + 60, steps=2)
        page.mouse.up()
        expect(page.locator("#all")).to_have_attribute("aria-pressed", "false")
        first, second = page.evaluate(ranges)
        assert first == second and np.ptp(first) < np.ptp(whole) / 4

        story.get_by_role("button", name="alarms").click()
        spared = page.locator(".event", has_text="spared").first
        expect(spared).to_contain_text(
            re.compile(r"read [\d.]+ m; allowing for error.*short of 95%")
        )
        spared.click()
        expect(page.locator("#map-readout")).to_contain_text(
            spared.locator("time").inner_text()[6:]
        )
        page.click("#theme")
        assert low_contrasts(page) == []

    browse(path.as_uri(), look, **DESKTOP)


def test_a_freezer_by_touch_and_by_keyboard(tmp_path, browse):
    """It warms by a degree a minute from 600 s, after eight lone spikes."""
    readings = [
        (n, -11.5 if n % 60 == 30 and n < 480 else -16 + max(n - 600, 0) / 60) for n in range(1500)
    ]
    path, events = report(
        tmp_path, write(tmp_path, "c.yaml", FREEZER), sensor_log(tmp_path, "probe", readings)
    )
    assert [event["state"] for event in events] == ["firing"]

    def instant_s(page):
        hours, minutes, seconds = map(int, re.findall(r"\d\d", page.inner_text("#period"))[-3:])
        return 3600 * (hours - 14) + 60 * minutes + seconds

    def reads_its_instant(page, chart):
        reading = float(chart.locator(".readout").inner_text().split()[0])
        return reading == pytest.approx(-16 + max(instant_s(page) - 600, 0) / 60, abs=0.9)

    def look(page):
        expect(page.locator(".rule")).to_contain_text("plain threshold: 9")
        expect(page.locator(".rule .words")).to_contain_text("smooth level is over −12 °C")
        expect(page.locator(".event time")).to_contain_text(re.compile(r"14:.* (CEST|GMT\+2)"))
        assert (
            page.locator("#events").bounding_box()["y"] < page.locator(".rule").bounding_box()["y"]
        )

        page.locator(".event").tap()
        chart = page.locator(".chart", has_text="Smooth level (°C)")
        [limit] = drawn(chart, "limit")
        assert limit[:, 1] == pytest.approx(-12)
        fired_s = instant_s(page)
        page.tap("#earlier")
        assert instant_s(page) == fired_s - 120 and reads_its_instant(page, chart)

        zoomed = drawn(chart, "limit")[0][:, 0].tolist()
        for _ in range(2):
            chart.locator(".frame").tap(position={"x": 55, "y": 60})
        assert instant_s(page) == pytest.approx(fired_s - 240, abs=2)
        assert reads_its_instant(page, chart) and drawn(chart, "limit")[0][:, 0].tolist() == zoomed

        chart.get_by_role("slider").press("End")
        chart.get_by_role("slider").press("Shift+ArrowLeft")
        assert instant_s(page) == fired_s - 24 and reads_its_instant(page, chart)

    browse(path.as_uri(), look, **PHONE)


def test_any_of_sixty_vans_can_be_found_and_followed(tmp_path, browse, monkeypatch):
    monkeypatch.setattr("streamuncertain.report.report.BUDGET", plots.Budget(9000, 500, 500))
    speeds = np.full((60, 200), 10.0)
    speeds[2, 50:70] = speeds[57, 150:] = 30
    lats = 50 + np.cumsum(speeds, axis=1) / 111_230
    rows = [
        (NOON_S + second, f"van{van + 1}", lats[van, second], van / 100, speeds[van, second])
        for second in range(200)
        for van in range(60)
    ]
    log = write_rows(tmp_path / "vans.csv", "time device lat lon speed_mps", rows)
    config = FLEET.replace("20 m/s", "72 km/h")
    path, _ = report(tmp_path, write(tmp_path, "c.yaml", config), log)

    def look(page):
        devices, readout = page.locator("#devices .device b"), page.locator("#map-readout")
        expect(readout).to_contain_text("60 devices")
        assert devices.all_inner_texts()[:4] == ["van58", "van3", "van1", "van2"]

        page.locator(".event", has_text="van58").click()
        expect(readout).to_contain_text(re.compile(r"van58 · 12:02:3\d UTC · 50\.01\d+, 0\.57000"))
        expect(page.locator(".event")).to_have_count(1)
        page.click("#all")
        page.get_by_role("slider").first.press("Home")
        expect(readout).to_contain_text("van58 · 12:00:00 UTC · 50.000")
        expect(page.locator(".rule h3").last).to_have_text("Vans speed (km/h)")

        page.fill("#device-search", "N60")
        expect(devices).to_have_text(["van60"])
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(readout).to_contain_text("van60")
        expect(page.locator("#events")).to_have_text("None.")
        expect(page.locator("#map-legend")).to_contain_text("not the way taken")

    browse(path.as_uri(), look, **DESKTOP)


def test_each_drag_is_shown_with_the_circle_of_its_time(tmp_path, browse):
    lines = [{"format": "streamuncertain recording", "version": 2, "sources": ["gps"]}]
    lines.append([NOON_S, "start"])
    for second in range(120):
        fix = rmc(43_200 + second, date="010526", knots="0.0", minutes=20 + second // 30 / 10)
        lines += [[NOON_S + second, "data", "gps", fix.decode()], [NOON_S + second, "pause", "gps"]]
        if second in (20, 80):
            lines.append([NOON_S + second + 0.5, "request", "", {"command": "mark"}])
    log = write(tmp_path, "night.jsonl", "".join(f"{json.dumps(line)}\n" for line in lines))
    path, _ = report(tmp_path, write(tmp_path, "c.yaml", BOAT), log, "--tiles", tile_file(tmp_path))

    def look(page):
        drags = page.locator(".event", has_text="firing")
        for drag, centre in ((drags.first, "10.33333"), (drags.last, "10.33667")):
            drag.tap()
            expect(page.locator("#map-circles")).to_contain_text(f"40 m around {centre}")
        expect(page.locator("#map")).to_contain_text("© The harbour office")
        expect(page.locator(".leaflet-tile-loaded[src^='data:image/png']")).to_be_visible()

    browse(path.as_uri(), look, **PHONE)


def test_overlapping_places_are_told_apart_over_tiles_from_a_server(tmp_path, browse):
    def square(name, north):
        ring = [[-0.01, 50], [0.01, 50], [0.01, north], [-0.01, north], [-0.01, 50]]
        geometry = {"type": "Polygon", "coordinates": [ring]}
        return {"type": "Feature", "properties": {"name": name}, "geometry": geometry}

    features = [square("Depot", 50.003), square("Town", 50.012)]
    write(tmp_path, "s.geojson", json.dumps({"type": "FeatureCollection", "features": features}))
    config = FLEET.replace("vans.speed > 20 m/s", '"inside(vans.position, sites)", each: sites')
    config = config.replace("fast", "visit") + "zones: {sites: {file: s.geojson}}"
    rows = [(NOON_S + second, "van", 50.001 + second / 10_000, 0, 11) for second in range(90)]
    log = write_rows(tmp_path / "vans.csv", "time device lat lon speed_mps", rows)

    def look(page):
        expect(page.locator("#devices .badge")).to_have_text(["visit · Town"])
        expect(page.locator(".event", has_text="resolved")).to_contain_text("van · Depot")
        expect(page.locator("#map")).to_contain_text("Tiles from 127.0.0.1")
        page.get_by_role("button", name="Zoom out").click(click_count=2)
        expect(page.locator("#map")).to_contain_text("Depot")
        assert re.fullmatch(r"/1\d/\d+/\d+.png", wait_for(lambda: asked)[0])

    class Tiles(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with ThreadingHTTPServer(("127.0.0.1", 0), Tiles) as server:
        asked, origin = [], f"http://127.0.0.1:{server.server_port}"
        tiles = ["--tiles", origin + "/{z}/{x}/{y}.png"]
        path, _ = report(tmp_path, write(tmp_path, "c.yaml", config), log, *tiles)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            browse(path.as_uri(), look, may_fetch=(origin,), **PHONE)
        finally:
            server.shutdown()


def tile_file(folder):
    """One tile: that of zoom 12 at 10.33° N, 30.67° W, which is column 1699 and row 1929."""
    from matplotlib.image import imsave

    imsave(image := io.BytesIO(), np.ones((256, 256, 3)) * [0.7, 0.85, 1], format="png")
    with closing(sqlite3.connect(folder / "bay.mbtiles")) as db, db:
        db.execute("CREATE TABLE metadata (name, value)")
        db.execute("CREATE TABLE tiles (zoom_level, tile_column, tile_row, tile_data)")
        db.execute(
            "INSERT INTO metadata VALUES ('attribution', '&copy; <a>The harbour office</a>')"
        )
        db.execute("INSERT INTO tiles VALUES (12, 1699, ?, ?)", (4095 - 1929, image.getvalue()))
    return folder / "bay.mbtiles"


@pytest.mark.parametrize("tiles", ["missing.mbtiles", "c.yaml", "https://tiles.example/{z}.png"])
def test_tiles_that_cannot_be_used_are_refused_before_any_work(tmp_path, monkeypatch, tiles):
    monkeypatch.chdir(tmp_path)
    result = cli(
        "replay", write(tmp_path, "c.yaml", BOAT), ANCHOR[1], "--report", "r.html", "--tiles", tiles
    )
    assert (result.exit_code, result.stdout) == (2, "") and "--tiles" in result.stderr


def test_two_gaps_in_a_row_are_both_drawn_and_an_undated_log_shows_elapsed_time(tmp_path, browse):
    """A lone record lies between two silences, of which the second is the longer."""
    times_s = np.cumsum([0, *[1] * 26, 41, 49, 1, 1, 1])
    rows = [(f"10:{each // 60:02}:{each % 60:02}", 3) for each in times_s]
    log = write_rows(tmp_path / "probe.csv", "time t", rows)
    path, events = report(tmp_path, write(tmp_path, "c.yaml", PROBE), log)
    assert [event["state"] for event in events] == ["firing", "resolved"] * 2
    assert content_of(path)["sources"]["probe"]["gaps"] == 2

    def look(page):
        expect(page.locator("#sources button")).to_have_text(
            ["0:01:07 elapsed 49 s", "0:00:26 elapsed 41 s"]
        )
        lines = drawn(page.locator(".chart", has_text="Probe t"), "probe.t")
        assert [round(line[0, 0] - lines[0][0, 0]) for line in lines] == [0, 67, 116]
        assert max(np.ptp(line[:, 0]) for line in lines) == 26
        assert "1970" not in page.inner_text("body")

    browse(path.as_uri(), look, **DESKTOP)


def test_a_drive_at_an_uneven_pace_shows_its_two_long_pauses(tmp_path, browse, data):
    log = data / "gps/plain/etrex-drive.gpx"
    config = "sources: {gps: {driver: nmea}}\nalerts: {fast: {when: gps.speed > 200 km/h}}"
    path, events = report(tmp_path, write(tmp_path, "c.yaml", config), log)
    assert "gps.stale" not in [event["alert"] for event in events]
    track = series_named(content_of(path), "gps.position")
    assert np.diff(track["time"])[track["link"][1:] == GAP].tolist() == [41, 49]

    def look(page):
        expect(page.locator("#sources button")).to_contain_text(["49 s", "41 s"])
        expect(page.locator("#sources .row", has_text="Gaps")).to_have_text("Gaps2")
        lines = drawn(page.locator(".chart", has_text="GPS speed"), "gps.speed")
        assert len(lines) == 3

    browse(path.as_uri(), look, **DESKTOP)


def test_the_home_report_is_as_grave_as_its_worst_alert_and_a_door_opens_at_once(tmp_path, browse):
    logs = (f"{name}={ROOT}/replay/home-{name}.txt" for name in ("freezer", "door"))
    path, _ = report(tmp_path, ROOT / "configs/home.yaml", *logs)

    def look(page):
        expect(page.locator("#status .critical")).to_contain_text(re.compile(r"fired\s*thawing"))
        expect(page.locator("#rules")).to_contain_text("freezer temperature in 1 h is over −12 °C")
        assert "3600s" not in page.inner_text("body")
        plot = page.locator(".rule", has_text="left_open").locator(".js-plotly-plot").first
        assert plot.evaluate("(p) => p.data.find((t) => t.name === 'left_open').line.shape") == "hv"

    browse(path.as_uri(), look, **DESKTOP)


def test_the_family_report_says_whom_and_when_each_rule_watches(tmp_path, browse, monkeypatch):
    monkeypatch.setenv("PHONES_TOKEN", "0123456789abcdef")
    path, _ = report(tmp_path, ROOT / "configs/family.yaml", ROOT / "replay/family.csv")

    def look(page):
        late = page.locator(".rule", has_text="out_late")
        expect(late).to_contain_text("22:00–06:00 on Mon, Tue, Wed, Thu, Sun; 23:30–06:00 on Fri")
        expect(page.locator(".rule", has_text="too_fast")).to_contain_text("top speed (km/h)")
        expect(page.locator("#map-legend")).to_contain_text("firing, for information")
        page.locator(".event", has_text="anna arrived at School").tap()
        expect(late).to_contain_text("It does not watch anna.")
        expect(late.locator(".chart")).to_have_count(0)
        assert fits_its_screen(page) and low_contrasts(page) == []

    browse(path.as_uri(), look, **PHONE)


def test_markup_in_names_stays_text_on_a_phone_in_the_dark(tmp_path, browse):
    line = {"type": "LineString", "coordinates": [[0, 49.99], [0, 50.05]]}
    road = {"type": "Feature", "id": "1", "properties": {"name": MARKUP}, "geometry": line}
    write(tmp_path, "map.geojson", json.dumps({"type": "FeatureCollection", "features": [road]}))
    stage = "stages:\n  van: {use: priors, input: vans, priors: [roads: {map: map.geojson}]}"
    rows = [
        (NOON_S + second, name, 50 + speed * second / 111_230, 0, speed)
        for second in range(30)
        for name, speed in (("slow", 5), (MARKUP, 30))
    ]
    log = write_rows(tmp_path / "vans.csv", "time device lat lon speed_mps", rows)
    path, _ = report(tmp_path, write(tmp_path, "c.yaml", FLEET + stage), log)

    def look(page):
        expect(page.locator("#devices .device").first).to_contain_text(MARKUP)
        expect(page.locator("#map")).to_contain_text(MARKUP)
        expect(page.locator(".event")).to_contain_text(MARKUP)
        chart = page.locator(".chart", has_text="van road")
        chart.scroll_into_view_if_needed()
        expect(chart.locator(".readout")).to_contain_text(MARKUP)
        expect(chart.locator(".ytick").last).to_contain_text(MARKUP[:6])
        assert page.locator("#injected").count() == 0
        assert fits_its_screen(page)
        expect(page.locator(".rule")).to_contain_text("Of all devices")
        assert page.locator("html[data-theme=dark]").count() == 1

        page.locator("#notes").scroll_into_view_if_needed()
        page.click(".event")
        expect(page.locator(".rule h2")).to_be_in_viewport()

        page.locator("#devices .device", has_text="slow").tap()
        page.locator(".rule .chart").first.scroll_into_view_if_needed()
        expect(page.locator(".rule .readout").first).to_have_text("<1%")

    browse(path.as_uri(), look, color_scheme="dark", **PHONE)


def test_each_device_of_a_dead_source_is_shown_silent_since_it_was_heard(tmp_path, browse):
    config = """
    sources:
      doors: {driver: mqtt, broker: localhost, topic: a/+, stale_after: 10 min, fields: {t: {}}}
      winds: {driver: mqtt, broker: localhost, topic: b/+, fields: {t: {}}}
      tide: {driver: sensor, fields: {t: {}}}
    alerts: {flooding: {when: doors.t > 0 and tide.t > 5}}
    """
    logs = [
        sensor_log(tmp_path, "doors", [(0, "shed", 0), (5, "barn", 0)], "device,t"),
        sensor_log(tmp_path, "winds", [(at, "mast", 0) for at in range(0, 900, 60)], "device,t"),
        sensor_log(tmp_path, "tide", [(at, 0) for at in range(0, 900, 60)]),
    ]
    path, _ = report(tmp_path, write(tmp_path, "c.yaml", config), *logs)
    assert sorted(content_of(path)["fleet"]["heard"] - NOON_S) == [0, 5, 840]

    def look(page):
        rows = page.locator("#devices .device")
        expect(rows).to_contain_text(["barn", "shed", "mast"])
        expect(rows.locator(".badge")).to_have_text(["doors.stale"] * 2)

    browse(path.as_uri(), look, **DESKTOP)
