from dataclasses import replace

import numpy as np
import pytest

from streamuncertain.report.thinning import (
    AT_EVENT,
    SLOT,
    STRETCH,
    TIME,
    VALUES,
    Allowance,
    Series,
    moment,
)
from tests.records import records_at

NO_EVENTS = {}


def thinned(time_s, values, allowance, batch=997, slots=None, refine=None):
    records = records_at(time_s)
    records = replace(records, fresh_until_s=records.clock_s + 30)
    slots = np.zeros(len(time_s), int) if slots is None else slots
    series = Series(1, [(0, 1), (0, -1)])
    for first in range(0, len(time_s), batch):
        rows = np.arange(first, min(first + batch, len(time_s)))
        better = refine and (lambda kept, rows=rows: refine(rows[kept]))
        series.add(records[rows], slots[rows], values[None, rows], allowance, better)
        assert series.table().shape[1] <= allowance.rows
    return series.table()


@pytest.mark.parametrize("batch", [50, 997, 60_000])
@pytest.mark.parametrize("devices", [1, 3])
def test_every_lone_peak_and_trough_of_every_device_survives(batch, devices):
    rng = np.random.default_rng(batch)
    values, slots = rng.normal(size=60_000), np.arange(60_000) % devices
    spikes = np.arange(1000, 60_000, 5000) + rng.integers(0, 500, 12)
    values[spikes] = rng.choice([-1, 1], 12) * rng.uniform(6, 60, 12)

    table = thinned(np.arange(60_000.0), values, Allowance(2000, NO_EVENTS), batch, slots)

    kept = table[TIME].astype(int)
    assert set(spikes) | {0, 59_999} <= set(kept)
    assert np.array_equal(table[VALUES], values[kept])
    assert np.array_equal(table[SLOT], slots[kept])


def test_all_records_around_an_event_are_kept():
    values = np.random.default_rng(0).normal(size=100_000)
    allowance = Allowance(2000, {AT_EVENT: moment(0, np.array([40_000.0]))})
    table = thinned(np.arange(100_000.0), values, allowance)
    assert set(range(39_900, 40_100)) <= set(table[TIME])


def test_among_many_events_the_record_of_each_is_kept():
    values, events_s = np.random.default_rng(0).normal(size=100_000), np.arange(7.0, 100_000, 300)
    table = thinned(np.arange(100_000.0), values, Allowance(2000, {AT_EVENT: moment(0, events_s)}))
    assert set(events_s) <= set(table[TIME])


def test_no_line_crosses_a_silence_or_a_missing_value():
    time_s = np.arange(50_000.0) + 100 * (np.arange(50_000) >= 10_000)
    values = np.ones(50_000)
    values[30_000] = np.nan
    table = thinned(time_s, values, Allowance(400, NO_EVENTS))
    expected = np.searchsorted([10_050, 30_100], table[TIME])
    assert np.array_equal(table[STRETCH] - table[STRETCH, 0], expected)


def test_few_rows_are_refined_and_all_that_are_kept_were():
    values, refined = np.random.default_rng(0).normal(size=200_000), []

    def refine(rows):
        refined.extend(rows)
        return values[None, rows] + 100

    table = thinned(np.arange(200_000.0), values, Allowance(2000, NO_EVENTS), 4000, refine=refine)
    assert len(refined) < 20_000
    assert table[VALUES].min() > 90


@pytest.mark.parametrize("step_s", [0.0, 1e-4, 3600.0])
def test_memory_is_bounded_at_any_pace(step_s):
    values = np.random.default_rng(0).normal(size=20_000)
    table = thinned(np.arange(20_000) * step_s, values, Allowance(400, NO_EVENTS))
    assert table[VALUES].max() == values.max()


def test_old_rows_are_forgotten():
    table = thinned(np.arange(5000.0), np.ones(5000), Allowance(400, NO_EVENTS, since_s=3000))
    assert table[TIME].min() == 3000
