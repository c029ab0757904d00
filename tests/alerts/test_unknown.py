"""When doubt is worth waking someone for."""

import pytest

from tests.pipelines import plan_of, sensor_log, story

PROBE = """
    sources: {probe: {driver: sensor, fields: {t: {unit: degC, accuracy: 2 degC}}}}
    alerts: {warm: {when: probe.t > 5 degC}}
"""
SAFE, LIKELY = 0, 6


def unknowns(folder, *spells):
    """The minutes at which `.unknown` fires and resolves, for spells of (minutes, reading)."""
    readings = [reading for minutes, reading in spells for _ in range(minutes * 6)]
    log = sensor_log(folder, "probe", [(10 * n, reading) for n, reading in enumerate(readings)])
    events = story(plan_of(folder, PROBE), log)
    return [time_s / 60 for time_s, alert, _ in events if alert == "warm.unknown"]


def test_being_likely_for_a_few_minutes_is_no_news(tmp_path):
    assert unknowns(tmp_path, *[(5, SAFE), (8, LIKELY)] * 3) == []


def test_being_likely_for_long_is(tmp_path):
    assert unknowns(tmp_path, (5, SAFE), (60, LIKELY), (5, SAFE)) == pytest.approx([15, 65])


def test_doubt_that_keeps_returning_is_told_twice_and_ends_after_a_calm(tmp_path):
    spells = [(12, LIKELY), (3, SAFE)] * 6
    found = unknowns(tmp_path, *spells, (40, SAFE))
    assert found == pytest.approx([10, 12, 25, 87 + 30], abs=0.2)
