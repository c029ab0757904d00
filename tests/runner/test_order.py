"""Logs whose rows do not run forwards."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamuncertain.pipeline.driver import Readings
from streamuncertain.runner import in_order as ordering
from streamuncertain.runner.in_order import in_order

YEAR = 3e7


def settle(times, size=4096, devices=None, values=None):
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
    parts = list(in_order(pieces, rejected))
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
    used, dropped = settle(times, size=32)
    assert dropped == 1
    assert [time for time, _ in used] == [*range(1000), *range(200, 900), *range(901, 1500)]
    assert np.diff([clock for _, clock in used]).max() == 2


@given(
    st.lists(st.tuples(st.sampled_from([0, 1, 1, 1, -2, 500, -500]), st.booleans()), min_size=1),
    st.integers(1, 20),
    st.booleans(),
)
def test_the_clock_never_goes_back_however_the_log_is_cut(rows, size, is_fleet):
    times = np.cumsum([step for step, _ in rows])
    devices = ["ab"[which] for _, which in rows] if is_fleet else None
    used, dropped = settle(times, devices=devices)
    assert settle(times, size, devices) == (used, dropped)
    assert len(used) + dropped == len(times)
    assert np.all(np.diff([clock for _, clock in used]) >= 0)
