import csv
import gzip
import json
import sys
from pathlib import Path

import numpy as np
import pytest

from streamuncertain.report import fleet, plots, scenery
from tests.nmea_text import rmc
from tests.pipelines import NOON_S, cli, sensor_log, write
from tests.report.pages import MARKUP, PHONE, content_of, fits_its_screen, series_named

expect = pytest.importorskip("playwright.sync_api").expect

ROOT = Path(__file__).parents[2]
ANCHOR = ROOT / "configs/anchor.yaml", ROOT / "replay/anchor.nmea.gz"
PROBE = """
sources:
  probe: {driver: sensor, fields: {t: {unit: degC, noise: 0.5 degC}}}
alerts:
  warm: {when: probe.t > 41 degF}
"""
FLEET = """
sources:
  vans: {driver: mqtt, broker: "mqtt://localhost", topic: vans/+}
alerts:
  fast: {when: vans.speed > 20 m/s}
"""


def report(folder, *arguments):
    """The page's path, and the events that the command printed."""
    result = cli("replay", *arguments, "--report", folder / "report.html", "--format", "json")
    assert result.exit_code == 0, result.output
    return folder / "report.html", [json.loads(line) for line in result.stdout.splitlines()]


def write_rows(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header.split(), *rows])
    return path


def test_values_are_in_the_rules_unit_with_the_band_of_the_data_sheet(tmp_path):
    log = sensor_log(
        tmp_path, "probe", [(second, 0 if second < 50 else 10) for second in range(99)]
    )
    content = content_of(report(tmp_path, write(tmp_path, "c.yaml", PROBE), log)[0])

    series = series_named(content, "probe.t")
    assert series["unit"] == "°F"
    assert content["rules"][0]["measures"][0]["limits"] == [pytest.approx(41)]
    assert series["reported"] == pytest.approx([32] * 50 + [50] * 49)
    assert series["value"] == pytest.approx(series["reported"], abs=0.3)
    assert np.mean(series["high"] - series["low"]) == pytest.approx(2 * 1.96 * 0.9, rel=0.05)
    assert series_named(content, "warm")["value"].tolist() == [0] * 50 + [1] * 49


def test_a_long_log_keeps_each_peak_and_event(tmp_path):
    values = np.random.default_rng(0).normal(-10, 0.5, 70_000).round(2)
    peaks, alarms = np.arange(1234, 70_000, 5000), np.arange(3210, 70_000, 20_000)
    values[peaks], values[alarms] = -6, 20
    rows = zip(NOON_S + np.arange(70_000), values, strict=True)
    log = write_rows(tmp_path / "probe.csv", "time t", rows)
    path, events = report(tmp_path, write(tmp_path, "c.yaml", PROBE), log)

    content = content_of(path)
    series = series_named(content, "probe.t")
    assert series["thinned"] and len(series["time"]) <= 20_000
    assert set(series["time"][series["value"] > 19] - NOON_S) == {*peaks, *alarms}
    assert [event[-1] for event in content["events"]] == [event["message"] for event in events]
    assert len(events) == 2 * len(alarms) and path.stat().st_size < 4e6
    assert set(NOON_S + alarms[-1] + np.arange(-100, 100)) <= set(series["time"])


def test_a_flapping_rule_takes_no_detail_from_another_rules_event(tmp_path, monkeypatch):
    monkeypatch.setattr("streamuncertain.report.report.BUDGET", plots.Budget(800, 200, 5000))
    config = PROBE.replace("fields: {", "fields: {door: {unit: m, noise: 1 cm}, ")
    config += "  open: {when: probe.door > 1 m}\n"
    rows = [(n, 2 * (n // 5 % 2), 10 * (1002 <= n < 1013)) for n in range(3000)]
    log = sensor_log(tmp_path, "probe", rows, "door,t")
    series = series_named(
        content_of(report(tmp_path, write(tmp_path, "c.yaml", config), log)[0]), "probe.t"
    )
    assert series["thinned"] and {1002, 1013} <= set(series["time"] - NOON_S)


def test_a_device_beyond_the_limit_is_plotted_once_it_raises_an_alert(tmp_path, monkeypatch):
    monkeypatch.setattr(fleet, "FIRST_PLOTTED", 50)
    rows = [
        (NOON_S + second, f"van{van}", 50 + speed * second / 111_000, van / 100, speed)
        for second in range(10)
        for van, speed in enumerate([5] * 299 + [40])
    ]
    log = write_rows(tmp_path / "vans.csv", "time device lat lon speed_mps", rows)
    content = content_of(report(tmp_path, write(tmp_path, "c.yaml", FLEET), log)[0])

    assert np.sum(~np.isnan(content["fleet"]["plottedSince"])) <= 51
    assert content["sources"]["vans"]["devices"] == 300
    series = series_named(content, "vans.speed")
    fast = series["slot"] == content["fleet"]["names"].index("van299") + 1
    assert set(series["reported"][fast]) == {40} and set(series["reported"][~fast]) == {5}


def test_of_many_rules_those_that_stir_are_plotted(tmp_path):
    rules = "".join(f"  r{n}: {{when: probe.t > {300 - n} degC}}\n" for n in range(200))
    log = sensor_log(tmp_path, "probe", [(0, 0), (1, 100.9), (2, 0)])
    content = content_of(report(tmp_path, write(tmp_path, "c.yaml", PROBE + rules), log)[0])
    plotted = [rule["name"] for rule in content["rules"] if rule["plotted"]]
    assert len(content["rules"]) == 201
    assert "r199" in plotted and len(plotted) <= plots.FIRST_RULES + 2


def test_rejected_sentences_and_gaps_are_counted(tmp_path):
    lines = [rmc(second) for second in (*range(20), *range(120, 140))]
    lines[5] = lines[5].replace(b"90.0", b"91.0")
    (log := tmp_path / "gps.nmea").write_bytes(b"".join(lines))
    quality = content_of(report(tmp_path, ANCHOR[0], log)[0])["sources"]["gps"]
    assert (quality["records"], quality["rejected"]) == (39, [["bad checksum", 1]])
    assert [gap["to"] - gap["from"] for gap in quality["longestGaps"]] == [101]


def test_a_log_that_breaks_off_is_reported_up_to_there(tmp_path):
    packed = gzip.compress(b"".join(rmc(second) for second in range(40_000)), 1)
    (log := tmp_path / "gps.nmea.gz").write_bytes(packed[:-100])
    assert cli("replay", ANCHOR[0], log, "--report", tmp_path / "r.html").exit_code == 2
    content = content_of(tmp_path / "r.html")
    assert "cut short" in content["trouble"] and content["sources"]["gps"]["records"] > 0


def test_a_huge_outline_is_simplified():
    turn = np.linspace(0, 2 * np.pi, 3 * scenery.MOST_POINTS)
    [(_, points)] = scenery._simplified([("lake", np.c_[np.cos(turn), np.sin(turn)])])
    assert 100 < len(points) <= scenery.MOST_POINTS


def test_a_missing_extra_is_named_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly", None)
    result = cli("replay", *ANCHOR, "--report", tmp_path / "report.html")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "[report]" in result.stderr


@pytest.mark.parametrize("name", ["night.nmea", "night.nmea/report.html"])
def test_a_path_that_cannot_take_the_report_is_refused_before_any_work(tmp_path, name):
    log = write(tmp_path, "night.nmea", "precious")
    result = cli("replay", *ANCHOR, "--report", tmp_path / name)
    assert (result.exit_code, result.stdout, log.read_text()) == (2, "", "precious")
    assert "--report" in result.stderr


def test_the_page_shows_the_night_and_zooms_as_one(tmp_path, browse):
    path, events = report(tmp_path, *ANCHOR)
    ranges = (
        "[...document.querySelectorAll('.rule .js-plotly-plot')].map(p => p.layout.xaxis.range)"
    )

    def look(page):
        expect(page.locator(".event")).to_have_count(len(events))
        expect(page.locator(".rule .js-plotly-plot")).to_have_count(2)
        drawn = page.evaluate(
            "document.querySelector('.rule .js-plotly-plot').data.map(t => t.name)"
        )
        assert {"dragging", "firing", "plain"} <= set(drawn)
        whole = page.evaluate(ranges)[0]

        page.locator(".frame").first.scroll_into_view_if_needed()
        box = page.locator(".frame").first.bounding_box()
        page.mouse.move(box["x"] + 200, box["y"] + 60)
        page.mouse.down()
        page.mouse.move(box["x"] + 300, box["y"] + 60, steps=2)
        page.mouse.up()
        expect(page.locator("#all")).to_have_attribute("aria-pressed", "false")
        first, second = page.evaluate(ranges)
        assert first == second and np.ptp(first) < np.ptp(whole) / 4

        page.click("#all")
        page.locator(".event").last.click()
        expect(page.locator("#map-readout")).to_contain_text(events[-1]["time"][11:19])

    browse(path.as_uri(), look, viewport={"width": 1280, "height": 800})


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
