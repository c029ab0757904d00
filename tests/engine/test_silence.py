"""Silent devices, and what a restart must not forget."""

import json

import numpy as np
import pytest

from streamuncertain.config.load import load_config
from streamuncertain.engine.actors import Pipeline
from streamuncertain.engine.intake import Intake, Packet
from streamuncertain.engine.messages import Start
from tests.pipelines import NOON_S
from tests.runs import THAWING, THERMOMETER, Watch, mqtt

HOUR_S = 3600


def freezers(**source):
    return Watch(mqtt(**source), {"thaw": {"when": THAWING}})


@pytest.mark.parametrize(
    ("times_s", "allowed_s"),
    [
        ([0], 1800),
        ([0, 5], 1800),
        (range(10), 30),
        ([0, 60, 120], 600),
        ([*range(10), 309, 609, 909, 1209], 30),
        ([0, 0.1, 0.2, 60, 60.1, 60.2, 120, 120.1], 600),
        ([0, 2, 300, 302, 600, 602], 2950),
        ([0, 900, 908], 8920),
        ([0, 3600], 36_000),
        ([0, 86_400], 1800),
        ([*range(10), *range(309, 3305, 300)], 3000),
    ],
    ids="first two fast slow outages bursts pairs door hourly outage-first slowed".split(),  # noqa: SIM905
)
def test_a_device_is_stale_after_ten_usual_intervals(times_s, allowed_s):
    watch = freezers()
    for time_s in times_s:
        watch.say(time_s, temperature=-19)
    watch.wait(10**6)
    assert watch.story()[-1] == (
        pytest.approx(times_s[-1] + allowed_s, rel=0.01),
        "s.stale",
        "firing",
    )


def test_one_silence_under_fifty_rules_is_two_events():
    alerts = {f"rule{n}": {"when": f"s.temperature > {n} degC"} for n in range(50)}
    alerts["rule7"]["severity"] = "critical"
    watch = Watch(mqtt(stale_after="10 min"), alerts)
    watch.say(0, temperature=-19)
    watch.say(7200, temperature=-19)
    assert watch.story() == [(600, "s.stale", "firing"), (7200, "s.stale", "resolved")]
    assert (watch.events[0].blinds, watch.events[0].severity) == (tuple(alerts), "critical")
    assert "rule0, rule1, rule2, rule3, rule4 and 45 more cannot tell" in watch.events[0].message


def test_silence_adds_up_across_nightly_reboots_and_each_is_reported():
    watch = freezers(stale_after="30 h")
    watch.say(0, temperature=-19)
    for day in range(1, 4):
        watch.wait(day * 24 * HOUR_S - 120)
        watch.start(day * 24 * HOUR_S)
    assert watch.story() == [(30 * HOUR_S, "s.stale", "firing")]
    gaps = [e.message for e in watch.events if (e.alert, e.state) == ("pipeline.gap", "firing")]
    assert len(gaps) == 3
    assert "not watching for up to 2 min" in gaps[0]


def test_a_device_gets_its_chance_to_speak_after_a_long_stop():
    watch = freezers()
    for time_s in (0, 300, 600):
        watch.say(time_s, temperature=-19)
    watch.start(10 * HOUR_S)
    watch.say(10 * HOUR_S + 290, temperature=-19)
    assert watch.story() == []


def test_an_expected_device_that_never_speaks_is_missed():
    watch = freezers(devices=["a", "b"], stale_after="10 min")
    for time_s in range(0, 1000, 100):
        watch.say(time_s, "a", temperature=-19)
    assert [(e.time_s, e.alert, e.device) for e in watch.events] == [(600, "s.stale", "b")]
    assert "config expects b" in watch.ask(1000, "forget", device="b").text


def test_the_cap_is_an_event_and_forgetting_a_device_makes_room():
    watch = freezers(most_devices=2, stale_after="10 min")
    for time_s, device in enumerate("abcd"):
        watch.say(time_s, device, temperature=-5 if device == "a" else -19)
    watch.say(500, "b", temperature=-19)
    assert "Did you mean" not in watch.ask(700, "forget", device="a").text
    watch.say(701, "c", temperature=-19)
    watch.start(702)
    assert [(e.alert, e.device, e.state) for e in watch.events if e.alert != "pipeline.gap"] == [
        ("thaw", "a", "firing"),
        ("s.full", "s", "firing"),
        ("s.stale", "a", "firing"),
        ("s.stale", "a", "resolved"),
        ("thaw", "a", "resolved"),
        ("s.full", "s", "resolved"),
    ]
    assert {each.device for each in watch.state.values()} == {"", "b", "c"}
    assert not watch.ask(703, "forget", device="a").ok


def test_a_timer_that_a_restart_interrupts_still_ends_by_the_clock():
    watch = Watch(mqtt(stale_after="2 h"), {"thaw": {"when": THAWING, "for": "2 min"}})
    watch.say(10, temperature=-5)
    watch.start(60)
    watch.wait(1000)
    assert watch.story() == [(130, "thaw", "firing")]


def test_a_backlog_is_still_history_after_a_restart():
    watch = freezers(time_key="t")
    watch.say(500, t=1.7777e9, temperature=-5)
    watch.start(510)
    watch.say(511, t=1.7777e9 - 600, temperature=-19)
    assert [event[1:] for event in watch.story()] == [("thaw", "firing")]


def test_a_restart_keeps_the_window_that_a_firing_alert_rests_on():
    stages = {"hour": {"use": "window", "input": "s.temperature", "over": "1 h"}}
    watch = Watch(mqtt(), {"peak": {"when": "hour.max > -12 degC"}}, stages=stages)
    for time_s in range(0, 5000, 60):
        if time_s == 900:
            watch.start(890)
        watch.say(time_s, temperature=-5 if time_s == 600 else -19)
    (_, _, fired), (resolved_s, _, _) = watch.story()
    assert fired == "firing"
    assert 660 + HOUR_S <= resolved_s <= 660 + HOUR_S + 180


@pytest.mark.parametrize("when", [THAWING, "named.warm", "sharp.temperature > -12 degC"])
@pytest.mark.parametrize("is_related", [False, True])
def test_only_a_change_in_what_a_rule_reads_starts_it_afresh(when, is_related):
    prior = {
        "distribution": {"of": "temperature", "uniform": {"low": "-40 degC", "high": "40 degC"}}
    }
    stages = {"named": {"use": "expression", "define": {"warm": THAWING}}}
    stages["sharp"] = {"use": "priors", "input": "s", "priors": [prior]}
    watch = Watch(mqtt(), {"thaw": {"when": when}}, stages=stages)
    watch.say(0, temperature=-5)
    fields = THERMOMETER | {"humidity": {"unit": "%"}}
    if is_related:
        fields["temperature"] = {"unit": "degF"}
    watch.config["sources"]["s"] = mqtt(fields, position=True)
    stages["named"]["define"]["damp"] = "s.humidity > 80 %"
    watch.start(10)
    assert [state for _, _, state in watch.story()] == ["firing", *["resolved"] * is_related]


def test_a_disarmed_alert_is_resolved_and_stays_silent_until_it_is_armed():
    watch = freezers()
    watch.say(0, temperature=-5)
    assert "Did you mean thaw" in watch.ask(5, "disarm", name="thaww").text
    watch.ask(10, "disarm", name="thaw")
    watch.start(20)
    watch.say(30, temperature=-5)
    watch.ask(40, "arm")
    watch.say(50, temperature=-5)
    assert watch.story() == [
        (0, "thaw", "firing"),
        (10, "thaw", "resolved"),
        (40, "thaw", "firing"),
    ]


DOOR = {"door": {"values": ["open", "closed"]}}
OPEN = 's.door == "open"'


def door(**alert):
    return Watch(mqtt(DOOR | THERMOMETER, stale_after="1 d"), {"open": {"when": OPEN, **alert}})


def test_arming_looks_at_the_reading_that_stands():
    watch = door(**{"for": "2 min"})
    watch.ask(5, "disarm")
    watch.say(10, door="open")
    watch.ask(30, "arm")
    watch.wait(1000)
    assert watch.story() == [(150, "open", "firing")]


def test_a_rule_that_is_new_at_a_restart_looks_at_it_too():
    watch = door()
    watch.say(10, door="closed", temperature=-5)
    watch.config["alerts"]["thaw"] = {"when": THAWING}
    watch.start(100)
    watch.wait(1000)
    assert watch.story() == [(104, "thaw", "firing")]


def test_a_reading_does_not_stand_once_its_field_has_another_meaning():
    watch = door()
    watch.say(10, door="closed")
    watch.config["sources"]["s"]["fields"] = {"door": {"values": ["closed", "open"]}}
    watch.start(100)
    watch.wait(1000)
    assert watch.story() == []


def test_an_alert_that_was_clearing_resolves_after_a_restart():
    watch = door(keep_firing_for="5 min")
    watch.say(10, door="open")
    watch.say(300, door="closed")
    watch.start(400)
    watch.wait(5000)
    assert watch.story() == [(10, "open", "firing"), (600, "open", "resolved")]


@pytest.mark.parametrize("is_forgotten", [False, True])
def test_a_window_moves_on_through_a_silence_and_a_restart_until_forgotten(is_forgotten):
    stages = {"hour": {"use": "window", "input": "s.temperature", "over": "1 h"}}
    watch = Watch(
        mqtt(stale_after="1 d"), {"warm": {"when": "hour.mean > -12 degC"}}, stages=stages
    )
    watch.say(0, temperature=-20)
    watch.say(4000, temperature=0)
    watch.start(4310)
    if is_forgotten:
        watch.ask(4400, "forget", device="a")
    watch.wait(30_000)
    assert watch.story() == [(5800, "warm", "firing")] * (not is_forgotten)


def test_a_parked_phones_fix_stands_across_a_restart():
    zones = {"home": {"circle": {"lat": 50, "lon": 5, "radius": "200 m"}}}
    watch = Watch(
        mqtt({}), {"out": {"when": "outside(s.position, home)", "for": "1 h"}}, zones=zones
    )
    for time_s in range(0, 9000, 300):
        if time_s == 1200:
            watch.start(1100)
        watch.say(time_s, _type="location", tst=NOON_S, lat=50.01, lon=5, acc=10)
    assert watch.story() == [(3600, "out", "firing")]


def fleet(watch, start_s, end_s, names="abcde"):
    """Each device speaks once a minute, 10 s after the one before."""
    for time_s in range(start_s, end_s, 60):
        for name in names:
            watch.say(time_s + 10 * "abcde".index(name), name, temperature=-19)


def silences(watch):
    return [(round(e.time_s), e.device, e.state) for e in watch.events if e.alert == "s.stale"]


@pytest.mark.parametrize("take_up", [Watch.wait, Watch.start, Watch.reload])
@pytest.mark.parametrize("back_s", [1155, 6000])
def test_a_dead_broker_is_one_event_and_a_device_that_stays_away_is_another(back_s, take_up):
    watch = freezers()
    fleet(watch, 0, 600)
    watch.wait(1145)
    take_up(watch, 1146)
    fleet(watch, back_s, back_s + 900, "abde")
    assert silences(watch) == [
        (1140, "s", "firing"),
        (back_s, "s", "resolved"),
        (back_s + 180, "c", "firing"),
    ]
    assert "from any device for 9 min" in watch.events[0].message
    assert watch.events[0].blinds == ("thaw",)


def test_a_broker_that_is_dead_from_the_start_is_one_event():
    watch = freezers(devices=list("abc"))
    watch.wait(9000)
    assert silences(watch) == [(1800, "s", "firing")]


def test_devices_that_die_while_another_speaks_are_each_named():
    watch = freezers()
    fleet(watch, 0, 600)
    fleet(watch, 600, 2000, "e")
    assert [device for _, device, _ in silences(watch)] == list("abcd")


def test_a_device_is_named_while_the_only_other_is_one_that_seldom_speaks():
    watch = freezers()
    for time_s in (0, 1800, 3600):
        watch.say(time_s, "door", temperature=-19)
    fleet(watch, 3600, 4200, "a")
    watch.wait(9000)
    assert silences(watch) == [(4740, "a", "firing")]


def test_a_source_that_leaves_the_config_in_an_outage_resolves_only_what_was_told():
    watch = freezers()
    fleet(watch, 0, 600)
    watch.wait(3000)
    watch.config = {"sources": {"other": mqtt()}}
    watch.start(3001)
    assert silences(watch) == [(1140, "s", "firing"), (3001, "s", "resolved")]


@pytest.mark.parametrize("seed", range(4))
def test_silences_do_not_depend_on_how_messages_are_cut_into_batches(seed):
    rng, packets = np.random.default_rng(seed), []
    steps_s = rng.choice([1, 10, 40, 400, 1800], 400, p=[0.1, 0.5, 0.3, 0.07, 0.03])
    for time_s in np.cumsum(steps_s * rng.random(400)):
        late_s = int(rng.choice([0, 30, 700], p=[0.8, 0.1, 0.1]))
        message = {"t": NOON_S + time_s - late_s, "door": "open", "temperature": rng.normal(-12, 3)}
        del message[rng.choice(["door", "temperature"])]
        topic = f"home/{rng.choice(list('abcd'))}"
        packets.append(Packet(NOON_S + time_s, "data", "s", json.dumps(message).encode(), topic))
    source = mqtt(DOOR | THERMOMETER, time_key="t", stale_after="5 min")
    plan = load_config({"sources": {"s": source}, "alerts": {"a": {"when": THAWING}}}, live=False)

    def events(size):
        intake, pipeline = Intake(plan.sources, NOON_S, 0.0), Pipeline(plan, Start(NOON_S))
        parts = (intake.take(packets[at : at + size]) for at in range(0, len(packets), size))
        return [event for part in parts for each in part for event in pipeline(each).outcome.events]

    assert {"s", *"abcd"} <= {each.device for each in events(400) if each.alert == "s.stale"}
    assert events(1) == events(7) == events(400)


def test_an_outage_ends_though_the_source_now_has_one_device():
    watch = freezers()
    fleet(watch, 0, 600)
    watch.wait(1200)
    watch.config["sources"]["s"]["topic"] = "home/a"
    watch.start(1201)
    fleet(watch, 1210, 1500, "a")
    watch.start(1500)
    watch.ask(1501, "disarm")
    assert silences(watch) == [(1140, "s", "firing"), (1210, "s", "resolved")]
