"""Parameters for each device, and alerts for only some."""

import json

import pytest

from streamuncertain.config.load import load_config
from streamuncertain.errors import InputError
from streamuncertain.runner.replay import replay_events
from tests.pipelines import NOON_S, write

FIELDS = {"t": {"unit": "degC"}}


def fleet(alert, topic="cold/+", **source):
    source = {"driver": "mqtt", "broker": "localhost", "topic": topic, "fields": FIELDS, **source}
    return load_config({"sources": {"s": source}, "alerts": {"warm": alert}}, live=False)


def events_of(folder, plan, **levels):
    """Each device holds its level for three minutes."""
    lines = [
        f"{NOON_S + time_s} cold/{device} {json.dumps({'t': level})}\n"
        for time_s in range(0, 200, 20)
        for device, level in levels.items()
    ]
    return replay_events(plan, [write(folder, "s.log", "".join(lines))])


def fired(folder, plan, **levels):
    return sorted((each.alert, each.device) for each in events_of(folder, plan, **levels))


def test_each_device_is_held_to_its_own_limit_in_any_unit(tmp_path):
    limits = {"freezer": {"limit": "5 degF"}, "fridge": {"limit": "8 degC"}}
    plan = fleet({"when": "s.t > s.limit"}, devices=limits)
    assert fired(tmp_path, plan, freezer=-14.9, fridge=7.9) == [("warm", "freezer")]
    assert fired(tmp_path, plan, freezer=-15.1, fridge=8.1) == [("warm", "fridge")]


def test_a_device_without_the_parameter_is_unknown_and_not_safe(tmp_path, caplog):
    plan = fleet({"when": "s.t > s.limit"}, devices={"a": {"limit": "8 degC"}, "b": None})
    assert "warm cannot tell for b, with no limit" in caplog.text
    assert [each.message for each in events_of(tmp_path, plan, a=1, b=1, stranger=1)] == [
        "warm.unknown: the config gives b no limit",
        "warm.unknown: the config gives stranger no limit",
    ]


def test_defaults_text_and_switches(tmp_path):
    plan = fleet(
        {"when": 's.t > s.limit and s.holds == "food" and not s.spare'},
        parameters={"limit": "8 degC", "holds": "food", "spare": False},
        devices={"a": {"limit": "20 degC"}, "b": {"holds": "7B"}, "c": {"spare": True}},
    )
    assert fired(tmp_path, plan, a=9, b=9, c=9, d=9) == [("warm", "d")]


def test_an_alert_watches_only_its_devices_and_misses_a_misspelt_one(tmp_path):
    plan = fleet({"when": "s.t > 8 degC", "devices": ["a", 7, "bb"]}, stale_after="1 min")
    found = fired(tmp_path, plan, a=9, b=9, **{"7": 9})
    assert found == [("s.stale", "bb"), ("warm", "7"), ("warm", "a")]


@pytest.mark.parametrize(
    ("devices", "complaint"),
    [
        (
            {"a": {"top": "8 degC"}, "b": {"top": 8}},
            "b.top is a plain number, but elsewhere a temp",
        ),
        ({"a": {"top": "8 dgC"}}, "a.top: 'dgC' is not a known unit"),
        ({"a": {"top": "8,5 degC"}}, "with a point for decimals"),
        ({"a": {"top": None}}, "a.top must be one value"),
        ({"a": {"t": "8 degC"}}, "a.t is already a variable"),
        ({"a": {"top limit": 1}}, "a rule could not refer to the name"),
    ],
)
def test_a_bad_parameter_is_refused(devices, complaint):
    with pytest.raises(InputError, match=complaint):
        fleet({"when": "s.t > 8 degC"}, devices=devices)


def test_devices_need_a_source_that_has_many():
    with pytest.raises(InputError, match=r"warm\.devices is set, but s has only one device"):
        fleet({"when": "s.t > 8 degC", "devices": "a"}, topic="cold")
