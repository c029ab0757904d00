"""Logs whose rows do not run forwards."""

import json
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamuncertain.pipeline.driver import Readings
from streamuncertain.runner import in_order as ordering
from streamuncertain.runner import logs
from streamuncertain.runner.in_order import in_order
from streamuncertain.runner.skim import runs_forwards
from streamuncertain_drivers.sensor import Sensor
from tests.pipelines import plan_of, sensor_log, story

YEAR = 3e7


def settle(times, size=4096, devices=None, values=None, is_streamed=False):
    """The (own time, clock) of each row that is used, and the number dropped."""
    times, rejected = np.array(times, float), Counter()
    values = np.arange(len(times)) + 1.0 if values is None else np.array(values, float)
    pieces = [
        Readings(
            part,
            part * np.nan,
            {"x": values[start : start + size]},
            devices and devices[start : start + size],
        )
        for start in range(0, len(times), size)
        if len(part := times[start : start + size])
    ]
    parts = list(in_order(pieces, rejected, is_streamed))
    used = [pair for part in parts for pair in zip(part.time_s, part.arrival_s, strict=True)]
    return used, rejected.total()


@pytest.mark.parametrize(
    ("times", "kept"),
    [
        ([1, 2, YEAR, 4, 5], [1, 2, 4, 5]),
        ([1, 2, 3, YEAR, YEAR + 1, 6, 7, 8], [1, 2, 3, 6, 7, 8]),
        ([YEAR, 2, 3], [2, 3]),
        ([1, 2, -YEAR, 4], [1, 2, 4]),
        ([1, 2, 3, 4, 5, 6, 2.5, 7], [1, 2, 3, 4, 5, 6, 7]),
        ([1, 2, 4, 3, 5], [1, 2, 3, 4, 5]),
        ([1, 1, 1, 2], [1, 1, 1, 2]),
        ([0, 600, 1200, 9000], [0, 600, 1200, 9000]),
        ([5, 4, 3, 2, 1], [1, 2, 3, 4, 5]),
        ([*range(50, 90), *range(40)], [*range(40), *range(50, 90)]),
        ([*range(20), 60, 61, *range(20, 60), 62], list(range(63))),
        ([-9 * YEAR, *range(8), 9 * YEAR], list(range(8))),
        ([*range(50), *range(7250, 7290), *range(90, 150)], [*range(50), *range(90, 150)]),
        ([*range(50), *range(900, 940), *range(50, 99)], [*range(99), *range(900, 940)]),
        ([7], [7]),
    ],
)
def test_late_rows_are_put_in_order_and_wrong_times_cost_only_their_rows(times, kept):
    used, dropped = settle(times)
    assert used == [(time, time) for time in kept]
    assert dropped == len(times) - len(kept)


@pytest.mark.parametrize("back_to", [60, 95, -YEAR * 50])
def test_a_clock_set_back_loses_nothing_and_keeps_the_files_order(back_to):
    times = [*range(100), *np.arange(back_to, back_to + 50)]
    assert settle(times) == (list(zip(times, [*range(100), *range(99, 149)], strict=True)), 0)


def test_exports_that_overlap_count_once():
    times = [*range(100), *range(60, 200)]
    assert settle(times, values=times) == ([(time, time) for time in range(200)], 40)


def test_one_fast_clock_in_a_fleets_log_does_not_carry_the_log_past_its_end():
    times = [second + 7200 * (second % 4 == 0) for second in range(400)]
    used, dropped = settle(times, devices=["abcd"[second % 4] for second in range(400)])
    assert (dropped, used[-1][1]) == (0, 399)


def test_a_long_log_is_put_right_piece_by_piece(monkeypatch):
    monkeypatch.setattr(ordering, "LOOK_AHEAD_ROWS", 100)
    times = [*range(500), YEAR, *range(500, 1000), *range(200, 900), 902, 901, *range(903, 1500)]
    used, dropped = settle(times, size=32, is_streamed=True)
    assert dropped == 1
    assert [time for time, _ in used] == [*range(1000), *range(200, 900), *range(901, 1500)]
    assert np.diff([clock for _, clock in used]).max() == 2


@pytest.mark.parametrize(
    ("seconds", "is_long"),
    [
        ([*range(30_000, 60_000), *range(30_000)], True),
        ([*range(45_000), *range(5000, 60_000)], True),
        ([*range(900), *range(9000, 50_000), *range(900, 9000), *range(50_000, 60_000)], True),
        ([*range(900), *range(1100, 50_000), *range(900, 1100), *range(50_000, 60_000)], False),
    ],
    ids=["later month first", "exports overlap", "late upload", "small late upload"],
)
def test_rows_are_put_in_order_from_far_away(tmp_path, monkeypatch, seconds, is_long):
    monkeypatch.setattr(logs, "LONG_BYTES", 0 if is_long else logs.LONG_BYTES)
    config = """
    sources: {probe: {driver: sensor, fields: {t: {}}}}
    alerts: {warm: {when: probe.t > 5, for: 5 min}}
    """
    rows = ((at, 9 * (800 <= at < 1200 or 29_800 <= at < 30_200)) for at in seconds)
    assert story(plan_of(tmp_path, config), sensor_log(tmp_path, "probe", rows)) == [
        (1100, "warm", "firing"),
        (1200, "warm", "resolved"),
        (30_100, "warm", "firing"),
        (30_200, "warm", "resolved"),
    ]


def test_a_log_that_runs_forwards_is_streamed(tmp_path):
    plan = plan_of(tmp_path, "sources: {probe: {driver: sensor, fields: {t: {}}}}")
    sensor_log(tmp_path, "probe", ((at, 1) for at in range(30_000)))
    assert runs_forwards(plan.sources["probe"], tmp_path / "probe.csv")


def test_a_long_log_whose_driver_needs_all_of_it_is_still_read(tmp_path):
    class Document(Sensor):
        def read_log(self, log):
            times_s = np.array(json.load(log.stream), float)
            yield Readings(times_s, times_s, {"t": times_s})

    (path := tmp_path / "probe.json").write_text(json.dumps([*range(50_000)], indent=1))
    assert not runs_forwards(Document(fields={"t": {}}), path)


@pytest.mark.parametrize("ending", ["\r", "\r\n", " " * 3000 + "\n"], ids=["cr", "crlf", "long"])
def test_one_that_does_not_is_sorted_whatever_its_lines_are_like(tmp_path, ending):
    plan = plan_of(tmp_path, "sources: {probe: {driver: sensor, fields: {t: {}}}}")
    sensor_log(tmp_path, "probe", (((at + 1000) % 2000, 1) for at in range(2000)))
    (path := tmp_path / "probe.csv").write_bytes(path.read_text().replace("\n", ending).encode())
    assert not runs_forwards(plan.sources["probe"], path)


@given(
    st.lists(st.tuples(st.sampled_from([0, 1, 1, 1, -2, 500, -500]), st.booleans()), min_size=1),
    st.integers(1, 20),
    st.booleans(),
)
def test_the_clock_never_goes_back_however_the_log_is_cut(rows, size, is_fleet):
    times = np.cumsum([step for step, _ in rows])
    devices = ["ab"[which] for _, which in rows] if is_fleet else None
    used, dropped = settle(times, devices=devices)
    assert (
        settle(times, size, devices) == settle(times, size, devices, None, True) == (used, dropped)
    )
    assert len(used) + dropped == len(times)
    assert np.all(np.diff([clock for _, clock in used]) >= 0)
