import gzip
import sys

import numpy as np
import pytest

from streamuncertain.report import fleet, plots, scenery
from tests.nmea_text import rmc
from tests.pipelines import NOON_S, cli, sensor_log, write
from tests.report.pages import content_of, series_named
from tests.report.reports import ANCHOR, FLEET, PROBE, report, write_rows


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


def test_the_probability_is_a_calm_line(tmp_path):
    """A reading half a standard deviation under the limit is over it with a chance of 31%."""
    log = sensor_log(tmp_path, "probe", [(second, 4.75) for second in range(100)])
    content = content_of(report(tmp_path, write(tmp_path, "c.yaml", PROBE), log)[0])
    assert series_named(content, "warm")["value"] == pytest.approx(0.3085, abs=0.045)


def test_a_plain_threshold_takes_the_speed_between_fixes_where_none_is_stated(tmp_path):
    config = """
    sources: {gps: {driver: nmea}}
    stages: {walker: {use: priors, input: gps, priors: [walking_speed]}}
    alerts: {running: {when: walker.speed > 7 mph}}
    """
    north_m = 1.0 * np.arange(100) + 6 * (np.arange(100) % 30 == 20)
    rows = [(NOON_S + n, 50 + each / 111_230, 0) for n, each in enumerate(north_m)]
    log = write_rows(tmp_path / "walk.csv", "time lat lon", rows)
    content = content_of(report(tmp_path, write(tmp_path, "c.yaml", config), log)[0])
    assert (content["fired"], content["plain"]["fired"]) == ({}, {"running": 3})
    assert series_named(content, "walker.speed")["reported"].max() == pytest.approx(15.66, abs=0.05)
    assert series_named(content, "gps.speed")["unit"] == "mph"
