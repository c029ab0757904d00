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


SURE, JUST_BELOW = 12, 4.3


def alerts(folder, *spells, settings=""):
    """As `unknowns`, for the alert itself."""
    readings = [reading for minutes, reading in spells for _ in range(minutes * 6)]
    log = sensor_log(folder, "probe", [(10 * n, reading) for n, reading in enumerate(readings)])
    plan = plan_of(folder, PROBE.replace("> 5 degC", f"> 5 degC{settings}"))
    return [time_s / 60 for time_s, alert, _ in story(plan, log) if alert == "warm"]


def test_a_relapse_resolves_only_when_the_condition_has_clearly_ceased(tmp_path):
    spells = [(2, SURE), (2, JUST_BELOW)] * 5
    assert alerts(tmp_path, *spells, (5, SAFE)) == [0, 2, 4, 20]


def test_or_when_it_has_been_unlikely_for_half_an_hour(tmp_path):
    spells = [(2, SURE), (2, JUST_BELOW), (2, SURE), (40, JUST_BELOW)]
    assert alerts(tmp_path, *spells) == pytest.approx([0, 2, 4, 36], abs=0.2)


def test_what_clearly_comes_and_goes_is_told_each_time(tmp_path):
    assert alerts(tmp_path, *[(2, SURE), (2, SAFE)] * 3) == [0, 2, 4, 6, 8, 10]


def test_a_users_own_threshold_for_resolving_is_kept(tmp_path):
    spells = [(2, SURE), (2, JUST_BELOW)] * 3
    assert alerts(tmp_path, *spells, settings=", clear_probability: 0.5") == [0, 2, 4, 6, 8, 10]
