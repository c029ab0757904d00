import csv
import gzip
import json
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from streamuncertain.examples import CONFIGS, REPLAY
from streamuncertain.files import open_bytes
from streamuncertain.pipeline.driver import Log
from streamuncertain.pipeline.rows import concatenate, select
from streamuncertain.runner.merge import merged
from streamuncertain.runner.replay import replay, replay_batches, replay_events
from tests.pipelines import cli, plan_of, sensor_log, story, write

WALK = REPLAY / "walk.nmea.gz"
# Thresholds close to the truth, so that any change in the draws would change the events.
TOUCHY = """
sources:
  gps: {driver: nmea}
stages:
  walker: {use: priors, input: gps, priors: [walking_speed]}
zones:
  park: {circle: {lat: 50.154, lon: -5.016, radius: 200 m}}
alerts:
  brisk: {when: walker.speed > 1.38 m/s, probability: 0.6, clear_probability: 0.5}
  relapsing: {when: walker.speed > 1.5 m/s, probability: 0.6}
  left: {when: "outside(gps.position, park)", for: 3 s}
"""
PAIR = """
sources:
  a: {driver: sensor, fields: {t: {unit: degC, noise: 0.3 degC}}}
  b: {driver: sensor, fields: {t: {unit: degC, noise: 0.3 degC}}}
stages:
  pair: {use: expression, define: {gap: a.t - b.t}}
alerts:
  apart: {when: a.t - b.t > 9 degF}
  named: {when: pair.gap > 9 degF and a.t > 0 degC}
"""


def in_random_chunks(plan, logs, rng):
    chunked = []
    for source, path in logs:
        with open_bytes(path) as stream:
            whole = concatenate(list(plan.sources[source].read_log(Log(path, stream, Counter()))))
        cuts = np.unique([0, *rng.integers(0, len(whole), len(whole) // 6), len(whole)])
        chunked.append((source, [select(whole, np.arange(a, b)) for a, b in pairwise(cuts)]))
    events = []
    runs = merged(chunked, {name: Counter() for name in plan.sources})
    replay(plan, runs, [lambda judgement: events.extend(judgement.outcome.events)])
    return events


def test_events_do_not_depend_on_how_a_log_is_cut(tmp_path):
    plan = plan_of(tmp_path, TOUCHY)
    whole = replay_events(plan, [WALK])
    assert len(whole) > 10
    assert len({event.id for event in whole}) == len(whole)
    assert in_random_chunks(plan, [("gps", WALK)], np.random.default_rng(1)) == whole


def test_nor_do_those_of_rules_over_several_sources(tmp_path):
    rng, plan = np.random.default_rng(2), plan_of(tmp_path, PAIR)
    for name, level in (("a", 15), ("b", 10)):
        times = np.cumsum(rng.choice([0, 1, 1, 2, 3, 200], 200, p=[0.1, 0.3, 0.3, 0.2, 0.09, 0.01]))
        sensor_log(tmp_path, name, zip(times, rng.normal(level, 1, 200).round(2), strict=True))
    logs = [(name, tmp_path / f"{name}.csv") for name in "ab"]
    whole = replay_events(plan, [path for _, path in logs])
    assert len(whole) > 20
    assert [event.time_s for event in whole] == sorted(event.time_s for event in whole)
    assert in_random_chunks(plan, logs, rng) == whole


FLEET_AND_WIND = """
sources:
  doors: {driver: mqtt, broker: localhost, topic: a/+, stale_after: 1 h, fields: {t: {}}}
  wind: {driver: sensor, stale_after: 1 h, fields: {t: {}}}
alerts:
  banging: {when: doors.t > 0 and wind.t > 30, for: 1 min}
"""


def test_a_rule_on_a_silent_fleet_follows_the_other_source(tmp_path):
    doors = sensor_log(tmp_path, "doors", [(5, "shed", 1), (6, "barn", 0)], "device,t")
    wind = sensor_log(tmp_path, "wind", [(0, 40), (20, 9), (500, 40), (900, 9), (999, 9)])
    found = story(plan_of(tmp_path, FLEET_AND_WIND), doors, wind)
    assert found == [(560, "banging", "firing"), (900, "banging", "resolved")]


def test_nor_does_that_depend_on_how_the_logs_are_cut(tmp_path):
    rng, plan = np.random.default_rng(3), plan_of(tmp_path, FLEET_AND_WIND)
    times = np.cumsum(rng.choice([0, 10, 300, 2000], 100))
    rows = zip(
        times, rng.integers(0, 2 + np.arange(100) // 30), rng.integers(0, 2, 100), strict=True
    )
    sensor_log(tmp_path, "doors", rows, "device,t")
    times = np.cumsum(rng.choice([0, 10, 30, 500], 400))
    sensor_log(tmp_path, "wind", zip(times, rng.choice([9, 40], 400), strict=True))
    logs = [(name, tmp_path / f"{name}.csv") for name in ("doors", "wind")]
    whole = replay_events(plan, [path for _, path in logs])
    assert len(whole) > 40
    assert in_random_chunks(plan, logs, rng) == whole


def test_a_large_silent_fleet_is_rechecked_a_little_at_a_time(tmp_path):
    rows = [(n / 1000, f"door{n}", int(n == 7)) for n in range(2000)]
    doors = sensor_log(tmp_path, "doors", rows, "device,t")
    wind = sensor_log(tmp_path, "wind", [(at, 40 * (at == 3000)) for at in range(0, 3500, 20)])
    plan = plan_of(tmp_path, FLEET_AND_WIND.replace(", for: 1 min", ""))
    sizes = [len(each) for each in replay_batches(plan, [doors, wind], "doors")]
    assert max(sizes) < 60_000 < 200_000 < sum(sizes)
    assert story(plan, doors, wind) == [(3000, "banging", "firing"), (3030, "banging", "resolved")]


def test_adding_a_rule_changes_no_other_rules_events(tmp_path):
    before = replay_events(plan_of(tmp_path, TOUCHY), [WALK])
    more = TOUCHY.replace("alerts:", "alerts:\n  extra: {when: gps.speed > 1.4 m/s}")
    after = replay_events(plan_of(tmp_path, more), [WALK])
    assert len(after) > len(before)
    assert [event for event in after if not event.alert.startswith("extra")] == before


def test_a_rule_over_two_sources_uses_the_latest_fresh_record_of_the_other(tmp_path):
    a = sensor_log(tmp_path, "a", [(t, 20 if t < 100 else 5) for t in range(0, 400, 2)])
    b = sensor_log(tmp_path, "b", [(1, 20), (3, 20), (5, 10), (7, 10), (9, 10), (301, 10)])
    events = story(plan_of(tmp_path, PAIR), a, b)
    assert [event for event in events if not event[1].startswith("named")] == [
        (5, "apart", "firing"),
        (39, "b.stale", "firing"),
        (301, "b.stale", "resolved"),
        (301, "apart", "resolved"),
        (331, "b.stale", "firing"),
    ]
    assert (5, "named", "firing") in events


def test_a_source_without_a_log_goes_stale(tmp_path):
    a = sensor_log(tmp_path, "a", [(t, 20) for t in range(0, 200, 10)])
    assert (120, "b.stale", "firing") in story(plan_of(tmp_path, PAIR), a)


def test_logs_of_one_source_merge_by_time(tmp_path):
    lines = gzip.decompress(WALK.read_bytes()).decode().splitlines(keepends=True)
    halves = [write(tmp_path, f"{n}.nmea", "".join(lines[n * 600 :][:600])) for n in (1, 0)]
    plan = plan_of(tmp_path, TOUCHY)
    assert replay_events(plan, halves) == replay_events(plan, [WALK])


def test_a_log_that_runs_newest_first_gives_the_same_events(tmp_path):
    plan = plan_of(tmp_path, PAIR + "  warm: {when: a.t > 5 degC, for: 10 s}")
    rows = [(t, 9 if t % 3000 > 100 else 1) for t in range(6000)]
    clean = story(plan, sensor_log(tmp_path, "a", rows))
    assert (111, "warm", "firing") in clean
    assert story(plan, sensor_log(tmp_path, "a", rows[::-1])) == clean


def test_a_fleet_log_gives_events_in_time_order_however_its_rows_are_grouped(tmp_path):
    plan = plan_of(
        tmp_path,
        """
        sources: {v: {driver: mqtt, broker: localhost, topic: a/+, fields: {t: {unit: degC}}}}
        alerts: {warm: {when: v.t > 5 degC}}
        """,
    )
    rows = [(t, "busy", t // 4000 % 2 * 9) for t in range(10_000)] + [(100.5, "once", 9)]
    grouped, timed = (
        story(plan, sensor_log(tmp_path, "v", each, "device,t")) for each in (rows, sorted(rows))
    )
    assert grouped == timed == sorted(timed, key=lambda event: event[0])
    assert timed[:2] == [(100.5, "warm", "firing"), (1900.5, "v.stale", "firing")]


def test_events_of_one_instant_keep_their_order_however_the_logs_are_cut(tmp_path):
    plan = plan_of(tmp_path, PAIR + "  ha: {when: a.t > 5 degC}\n  hb: {when: b.t > 5 degC}")
    for name, step in (("a", 1), ("b", 2)):
        sensor_log(tmp_path, name, [(t, t // 2 % 2 * 9) for t in range(0, 200, step)])
    logs = [(name, tmp_path / f"{name}.csv") for name in "ab"]
    whole = replay_events(plan, [path for _, path in logs])
    assert in_random_chunks(plan, logs, np.random.default_rng(0)) == whole


def test_a_slowly_polled_sensor_is_not_stale_before_its_second_reading(tmp_path):
    config = "sources: {a: {driver: sensor, fields: {t: {}}, poll: {send: R, every: 5 min}}}"
    assert story(plan_of(tmp_path, config), sensor_log(tmp_path, "a", [(0, 1), (300, 1)])) == []


def test_a_named_distance_between_temperatures_is_a_difference(tmp_path):
    config = PAIR.replace("a.t - b.t}", "abs(a.t - 4 degC)}").replace(" and a.t > 0 degC", "")
    events = story(plan_of(tmp_path, config), sensor_log(tmp_path, "a", [(0, 5), (1, 12)]))
    assert events == [(1, "named", "firing")]


def test_a_value_given_a_far_zone_is_unknown_as_it_is_near_one(tmp_path):
    config = """
        sources: {gps: {driver: nmea}}
        zones: {far: {circle: {lat: 10, lon: 10, radius: 50 m}}}
        alerts: {a: {when: "given(gps.speed, inside(gps.position, far)) > 1 kn"}}
        """
    (event,) = replay_events(plan_of(tmp_path, config), [WALK])
    assert event.message.startswith("a.unknown: the data has been missing")


def test_json_output_and_trace_have_the_stated_shape(tmp_path):
    config = write(tmp_path, "c.yaml", TOUCHY)
    result = cli("replay", config, WALK, "--format", "json", "--trace", tmp_path / "t")
    event = json.loads(result.stdout.splitlines()[0])
    keys = ["id", "time", "alert", "state", "severity", "probability", "device", "message"]
    assert list(event) == [*keys, "position", "values"]
    assert cli("replay", config, WALK, "--format", "json", "--speed", 5000).stdout == result.stdout

    rows = list(csv.DictReader((tmp_path / "t" / "walker.csv").read_text().splitlines()))
    assert len(rows) == 600
    row = rows[100]
    assert row["time"] == "2026-05-01T00:01:40Z"
    assert 0 < float(row["speed.lo"]) < float(row["speed"]) < float(row["speed.hi"]) < 5
    assert 0 < float(row["position.r50"]) < float(row["position.r95"]) < 40


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (None, "Check the path"),
        (b"", "empty"),
        (np.random.default_rng(0).bytes(5000), "NMEA"),
        (WALK.read_bytes()[:3000], "cut short"),
    ],
    ids=["missing", "empty", "binary", "truncated"],
)
def test_a_bad_log_gets_a_clear_message(tmp_path, content, said):
    log = tmp_path / "log"
    if content is not None:
        log.write_bytes(content)
    result = cli("replay", CONFIGS / "walk.yaml", log)
    assert result.exit_code == 2
    assert said in result.stderr
    assert result.stderr.count(f"{log}:") == 1


def test_the_demo_raises_one_true_alarm_where_a_plain_threshold_raises_more():
    output = cli("demo").stdout
    assert output.count("FIRING    critical  [gps] dragging:") == 1
    assert int(output.partition("plain circle of the same reach raises ")[2].split()[0]) > 1


def test_a_notebook_gets_each_record_as_an_uncertain_value(tmp_path):
    plan = plan_of(tmp_path, "sources: {probe: {driver: sensor, fields: {t: {noise: 2}}}}")
    log = sensor_log(tmp_path, "probe", [(0, 10), (1, 20), (2, 30)])
    batches = replay_batches(plan, [log], "probe")
    draws = np.concatenate([batch.values["t"].sample(10_000, seed=1) for batch in batches])
    assert draws.mean(axis=1) == pytest.approx([10, 20, 30], abs=0.1)
    assert draws.std(axis=1) == pytest.approx([2, 2, 2], abs=0.1)
