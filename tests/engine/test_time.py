"""Devices that speak on change, late records, and faulty clocks."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamuncertain.engine.intake import Packet
from tests.pipelines import NOON_S
from tests.runs import THAWING, THERMOMETER, Watch, mqtt

HOME = {"home": {"circle": {"lat": 50, "lon": 5, "radius": "200 m"}}}
AT_HOME = {"_type": "location", "lat": 50, "lon": 5, "acc": 10}
AWAY = AT_HOME | {"lat": 50.02}


def freezer(source={}, **alert):  # noqa: B006
    return Watch(mqtt(**source), {"thaw": {"when": THAWING, **alert}})


def phone(**alert):
    alerts = {"left": {"when": "outside(s.position, home)", **alert}}
    alerts["flat"] = {"when": "s.batt < 15 %"}
    source = mqtt({"batt": {"unit": "%"}}, position=True, stale_after="1 h")
    return Watch(source, alerts, zones=HOME)


def test_both_timers_end_by_the_clock():
    watch = freezer({"stale_after": "2 h"}, **{"for": "2 min", "keep_firing_for": "5 min"})
    for time_s, value in ((0, -19), (100, -5), (219, -19), (300, -5), (2000, -19)):
        watch.say(time_s, temperature=value)
    watch.wait(3000)
    assert watch.story() == [(420, "thaw", "firing"), (2300, "thaw", "resolved")]
    assert "-5.0 °C" in watch.events[0].message


def test_a_reading_that_goes_stale_first_ends_no_timer():
    watch = freezer({"stale_after": "3 min"}, **{"for": "20 min"})
    watch.say(0, temperature=-5)
    watch.wait(5000)
    assert watch.story() == [(180, "s.stale", "firing")]


@pytest.mark.parametrize(("dip", "fires_at"), [(-11.9, 60), (-15, 100)])
def test_doubt_does_not_restart_a_timer_but_contrary_evidence_does(dip, fires_at):
    watch = freezer(**{"for": "1 min"})
    for time_s in range(0, 200, 10):
        watch.say(time_s, temperature=dip if time_s == 30 else -5)
    assert watch.story() == [(fires_at, "thaw", "firing")]


def test_a_backlog_neither_resolves_nor_fires():
    watch = phone()
    for time_s, place in ((0, AT_HOME), (60, AT_HOME), (1500, AWAY), (1560, AWAY)):
        watch.say(time_s, tst=NOON_S + time_s, batt=80, **place)
    for number in range(20):
        watch.say(1561 + 0.7 * number, tst=NOON_S + 120 + 60 * number, batt=5, **AT_HOME)
    watch.say(1620, tst=NOON_S + 1620, batt=80, **AWAY)
    assert [event[1:] for event in watch.story()] == [("left", "firing")]


def test_a_ping_keeps_its_fix_standing_and_its_other_fields_count():
    watch = phone(**{"for": "90 min"})
    for time_s in range(0, 8000, 900):
        watch.say(time_s, tst=NOON_S, batt=50 - time_s / 200, **AWAY)
    assert watch.story() == [(5400, "left", "firing"), (7200, "flat", "firing")]


@pytest.mark.parametrize("error_s", [-3600, -NOON_S, 45, 3600, 3e7])
@pytest.mark.parametrize("records", [1, 100])
def test_no_fault_of_a_devices_clock_shortens_or_stops_a_timer(error_s, records):
    watch = freezer({"time_key": "t"}, **{"for": "5 min"})
    for number, time_s in enumerate(range(0, 900, 20)):
        stated_s = NOON_S + time_s + error_s * (12 <= number < 12 + records)
        watch.say(time_s, t=int(stated_s), temperature=-5 if time_s >= 200 else -19)
        if not watch.events:
            quiet_s = time_s
    assert (quiet_s, [event[1:] for event in watch.story()]) == (480, [("thaw", "firing")])


@pytest.mark.parametrize("step_s", [3600, -3600])
def test_a_step_of_the_computers_clock_is_one_event_and_shortens_nothing(step_s):
    watch = freezer(**{"for": "5 min"})
    for time_s in range(0, 100, 10):
        watch.say(time_s, temperature=-5)
    watch.take(Packet(100 + step_s, "gap", payload=step_s))
    for time_s in range(100, 400, 10):
        watch.say(time_s + step_s, temperature=-5)
    assert watch.story() == [(310 + step_s, "thaw", "firing")]
    assert len(watch.story("pipeline.gap")) == 2


def test_fields_that_come_apart_are_read_together():
    fields = THERMOMETER | {"humidity": {"unit": "%"}}
    watch = Watch(mqtt(fields), {"open": {"when": f"{THAWING} and s.humidity > 80 %"}})
    for time_s in range(0, 3000, 300):
        watch.say(time_s, temperature=-5 if time_s >= 1500 else -19)
        watch.say(time_s + 1, humidity=90 if time_s >= 1200 else 50)
    assert watch.story() == [(1500, "open", "firing")]


@pytest.mark.parametrize(("last_s", "unknown_at"), [(600, 1380), (-1, 1980)])
def test_a_field_that_dies_or_never_comes_is_unknown_though_its_device_lives(last_s, unknown_at):
    watch = freezer({"fields": THERMOMETER | {"humidity": {}}})
    for time_s in range(0, 2400, 60):
        watch.say(time_s, humidity=50, **{"temperature": -19} if time_s <= last_s else {})
    assert watch.story() == [(unknown_at, "thaw.unknown", "firing")]


def test_a_mean_weighs_by_time_and_moves_on_during_a_silence():
    stages = {"hour": {"use": "window", "input": "s.temperature", "over": "1 h"}}
    watch = Watch(
        mqtt(stale_after="3 h"), {"warm": {"when": "hour.mean > -15 degC"}}, stages=stages
    )
    watch.say(0, temperature=-19)
    for time_s in range(4000, 4120, 4):
        watch.say(time_s, temperature=-3)
    watch.say(4120, temperature=-19)
    watch.say(9000, temperature=-3)
    watch.wait(12_000)
    [(time_s, alert, _)] = watch.story()
    assert alert == "warm"
    assert 9000 + 900 < time_s <= 9000 + 1080  # A quarter of the hour, and then the next recheck.


@pytest.mark.parametrize("stage", [{"use": "window", "over": "10 s"}, {"use": "filter"}])
def test_lines_that_waited_out_a_stall_are_no_steep_rate(stage):
    rate = "d.rate" if stage["use"] == "window" else "d.trend"
    stage = stage | {"input": "s.level"} | ({} if "over" in stage else {"model": "level_and_trend"})
    source = mqtt({"level": {"unit": "m", "noise": "0.001 m"}})
    watch = Watch(source, {"fast": {"when": f"abs({rate}) > 0.02 m/s"}}, stages={"d": stage})
    for second in range(120):
        arrival_s = 80 + second * 1e-4 if 60 <= second < 80 else second + 0.1
        watch.say(arrival_s, level=0.01 * second)
    assert watch.story() == []


def test_a_probe_that_sticks_does_not_read_as_safe_but_a_steady_one_does():
    watch, rng = freezer(), np.random.default_rng(0)
    for time_s in range(0, 14_400, 60):
        watch.say(
            time_s, "stuck", temperature=round(rng.normal(-19, 0.2), 1) if time_s < 6000 else -19
        )
        watch.say(time_s, "steady", temperature=-19)
    [event] = watch.events
    assert (event.alert, event.device, "stuck" in event.message) == ("thaw.unknown", "stuck", True)


def test_rules_can_read_a_raw_reading_and_a_fixs_details():
    source = mqtt({"t": {"unit": "degC", "accuracy": "5 degC"}}, position=True)
    rules = {"raw": "raw(s.t) > 33 degF", "sure": "s.t > 33 degF", "vague": "s.accuracy > 50 m"}
    watch = Watch(source, {name: {"when": when} for name, when in rules.items()})
    watch.say(0, t=1, lat=50, lon=5, acc=80)
    assert watch.story() == [(0, "raw", "firing"), (0, "vague", "firing")]


def test_a_retained_message_is_as_old_as_its_time():
    watch = freezer({"time_key": "t", "stale_after": "1 h"})
    watch.say(1, "ancient", "retained", t=NOON_S - 90_000, temperature=-5)
    watch.say(2, "recent", "retained", t=NOON_S - 3000, temperature=-5)
    watch.say(500, "recent", "retained", t=NOON_S - 3000, temperature=-5)  # After a reconnection.
    watch.wait(1000)
    assert [(round(e.time_s), e.alert, e.device) for e in watch.events] == [
        (1, "s.stale", "ancient"),
        (-3000, "thaw", "recent"),
        (600, "s.stale", "recent"),
    ]


FOR_S, STALE_S = 300, 1200
spells = st.tuples(
    st.booleans(),
    st.sampled_from([20, 60, 250, 330, 700, 2000]),
    st.sampled_from(["", "", "backlog", "device clock", "computer clock", "restart"]),
    st.sampled_from([-86_400, -3600, -40, 40, 3600, 86_400]),
    st.sampled_from([10, 60, 10_000]),
)


@settings(max_examples=60)
@given(st.lists(spells, min_size=1, max_size=6))
def test_what_holds_for_long_enough_is_told_and_nothing_is_told_sooner(story):
    """In each spell the freezer is warm or not. It says so at once, and then `every_s`."""
    watch = freezer({"time_key": "t", "stale_after": f"{STALE_S} s"}, **{"for": f"{FOR_S} s"})
    now_s, device_error_s, computer_error_s, warm_since_s = 0, 0, 0, None
    told = False

    def check():
        nonlocal told
        for event in watch.events:
            if event.state == "firing":
                told = True
                if event.alert == "thaw":
                    assert warm_since_s is not None and now_s - warm_since_s >= FOR_S
        watch.events.clear()

    def say(is_warm, age_s=0):
        stated_s = NOON_S + now_s + device_error_s - age_s
        watch.say(now_s + computer_error_s, t=stated_s, temperature=-5 if is_warm else -19)

    for is_warm, lasts_s, fault, size_s, every_s in [(False, 60, "", 0, 10), *story]:
        if not is_warm:
            warm_since_s, told = None, False
        elif warm_since_s is None:
            warm_since_s = now_s
        for passed_s in range(0, lasts_s, 10):
            if passed_s % every_s == 0:
                say(is_warm)
            if passed_s == 10 and fault == "backlog":
                for age_s in (5000, 4000, 3000):
                    say(not is_warm, age_s)
            elif passed_s == 10 and fault == "device clock":
                device_error_s += size_s
                for _ in range(2):  # A clock that is set back shows itself by going on.
                    now_s += 10
                    say(is_warm)
            elif passed_s == 10 and fault == "computer clock":
                watch.wait(now_s + computer_error_s)
                computer_error_s += size_s
                watch.take(Packet(now_s + computer_error_s, "gap", payload=size_s))
            elif passed_s == 10 and fault == "restart":
                watch.start(now_s + computer_error_s)
            check()
            now_s += 10
            watch.wait(now_s + computer_error_s - 0.001)
            check()
        if is_warm and now_s - warm_since_s > FOR_S + 20:
            assert told or any(
                each.state["phase"] >= 2 for each in watch.state.values() if each.part == "alert"
            )


@pytest.mark.parametrize(("apart_s", "sent_every_s"), [(10, 1), (10, 10)])
def test_a_backlog_that_drains_slowly_is_still_history(apart_s, sent_every_s):
    watch = Watch(mqtt({}), {"left": {"when": "outside(s.position, home)"}}, zones=HOME)
    for time_s in (*range(0, 600, 10), 4000, 4001):
        watch.say(time_s, tst=NOON_S + time_s, **AWAY if time_s > 600 else AT_HOME)
    for number in range(1, 200):
        watch.say(4001 + number * sent_every_s, tst=NOON_S + 600 + number * apart_s, **AT_HOME)
    assert [state for _, _, state in watch.story("left")] == ["firing"]


def test_a_backlog_in_order_keeps_its_own_times_though_a_window_was_rechecked():
    stages = {"w": {"use": "window", "input": "s.temperature", "over": "10 min"}}
    source = mqtt(time_key="t", stale_after="1 h")
    watch = Watch(source, {"thaw": {"when": THAWING, "for": "5 min"}}, stages=stages)
    for time_s in range(0, 1801, 60):
        arrival_s = time_s if time_s <= 600 else 1800 + time_s / 1e4
        watch.say(arrival_s, t=NOON_S + time_s, temperature=0 if 720 <= time_s <= 1320 else -20)
    assert watch.story() == [(1020, "thaw", "firing"), (1380, "thaw", "resolved")]


@pytest.mark.parametrize("wrong_records", [1, 2, 30])
def test_a_clock_that_is_set_soon_after_booting_shortens_no_timer(wrong_records):
    watch = freezer({"time_key": "t"}, **{"for": "5 min"})
    for number in range(99):
        stated_s = NOON_S + 3 * number - 3600 * (number < wrong_records)
        watch.say(3 * number, t=stated_s, temperature=-5)
    assert watch.story() == []


def test_a_first_stamp_from_the_future_does_not_make_the_next_history():
    watch = freezer({"time_key": "t"})
    watch.say(0, t=NOON_S + 86_400, temperature=-19)
    watch.say(600, t=NOON_S + 600, temperature=-5)
    assert watch.story() == [(600, "thaw", "firing")]


DOOR = {"door": {"values": ["open", "shut"]}}


def door():
    """It was last used at 1000 s, and its clock was then right."""
    source = mqtt(DOOR | THERMOMETER, time_key="t", stale_after="1 d")
    watch = Watch(source, {"open": {"when": 's.door == "open"'}})
    for time_s in (0, 130, 1000):
        watch.say(time_s, t=NOON_S + time_s, door="shut")
    return watch


def test_the_end_of_summer_time_loses_no_message():
    watch = door()
    watch.say(1700, t=NOON_S + 1700 - 3600, door="open")
    watch.wait(9000)
    assert watch.story() == [(1700, "open", "firing")]


def test_a_fast_clock_that_is_put_right_loses_no_message():
    watch = freezer({"time_key": "t"})
    watch.say(0, t=NOON_S + 50, temperature=-19)
    watch.say(20, t=NOON_S + 20, temperature=-5)
    assert watch.story() == [(20, "thaw", "firing")]


@pytest.mark.parametrize("take_up", [Watch.wait, Watch.start, Watch.reload])
def test_a_lone_old_record_never_reads_as_all_is_well(take_up):
    watch = door()
    watch.say(1700, t=NOON_S + 1700 - 2500, door="open")
    take_up(watch, 1700)
    watch.say(3000, t=NOON_S + 3000 - 2500, door="open")
    assert watch.story() == [
        (1820, "s.stale", "firing"),
        (3000, "s.stale", "resolved"),
        (3000, "open", "firing"),
    ]
    assert any("may have been set back, so open cannot tell" in e.message for e in watch.events)


@pytest.mark.parametrize(
    "records",
    [[(1700, 130), (1700.1, 1000)], [(1700, 500), (1760, 1760)], [(1001, 500), (1002, 600)]],
    ids=["sent again", "followed by the present", "backlog"],
)
def test_an_old_record_that_is_explained_raises_nothing(records):
    watch = door()
    for time_s, stated_s in records:
        watch.say(time_s, t=NOON_S + stated_s, door="open" if stated_s < 1000 else "shut")
    watch.wait(9000)
    assert watch.story() == []


@pytest.mark.parametrize("take_up", [Watch.wait, Watch.start, Watch.reload])
@pytest.mark.parametrize("kind", ["data", "retained"])
@pytest.mark.parametrize("behind_s", [0, 5, 900])
def test_a_fields_newest_value_counts_though_another_field_is_newer(behind_s, kind, take_up):
    watch = door()
    watch.say(2000, t=NOON_S + 2000, temperature=-19)
    take_up(watch, 2050)
    watch.say(2200, "a", kind, t=NOON_S + 2000 - behind_s, door="open", temperature=-19)
    watch.say(2201, "a", kind, t=NOON_S + 1050, door="shut")
    watch.wait(9000)
    assert watch.story() == [(2200, "open", "firing")]


@pytest.mark.parametrize("behind_s", [0, 20])
def test_a_fix_counts_though_its_phone_has_since_reported_its_battery(behind_s):
    watch = phone()
    watch.say(0, tst=NOON_S, batt=80, **AT_HOME)
    watch.say(900, tst=NOON_S + 900, batt=80)
    watch.say(905, tst=NOON_S + 900 - behind_s, batt=5 if behind_s else 80, **AWAY)
    assert watch.story() == [(905, "left", "firing")]


@pytest.mark.parametrize(("first_s", "phase_s"), [(0, 0), (270, 0), (100, 17)])
def test_a_coarse_clock_neither_goes_stale_nor_bends_a_timer(first_s, phase_s):
    watch = freezer({"time_key": "t"}, **{"for": "2 min"})
    for time_s in range(first_s, 3000, 10):
        stated_s = NOON_S + (time_s - phase_s) // 300 * 300 + phase_s
        watch.say(time_s, t=stated_s, temperature=-5 if time_s >= 1490 else -19)
        if not watch.events:
            quiet_s = time_s
    assert (quiet_s, [event[1:] for event in watch.story()]) == (1600, [("thaw", "firing")])
    watch.wait(4000)
    assert watch.story()[-1] == (pytest.approx(3090, abs=10), "s.stale", "firing")


@pytest.mark.parametrize(("tick_s", "stale_at"), [(10, 3000 + 60 + 100), (300, 3000 + 600 + 100)])
def test_a_clock_that_stops_goes_stale_however_coarse_it_is(tick_s, stale_at):
    watch = freezer({"time_key": "t"})
    for time_s in range(0, 5000, 10):
        watch.say(time_s, t=NOON_S + min(time_s, 3000) // tick_s * tick_s, temperature=-19)
    assert watch.story() == [(stale_at, "s.stale", "firing")]


@pytest.mark.parametrize("take_up", [Watch.wait, Watch.start])
@pytest.mark.parametrize("tick_s", [3600, 10**6], ids=["hourly", "of power-on"])
def test_a_time_that_was_only_guessed_at_loses_no_reading_by_standing_still(tick_s, take_up):
    watch = freezer()
    for time_s in range(0, 9060, 60):
        if time_s == 6000:
            take_up(watch, 5990)
        stated_s = NOON_S + time_s // tick_s * tick_s
        watch.say(time_s, timestamp=stated_s, temperature=-5 if time_s == 9000 else -19)
    assert watch.story() == [(9000, "thaw", "firing")]


def test_a_wrong_time_can_be_turned_off():
    watch = freezer({"time_key": False})
    watch.say(10, timestamp=NOON_S + 7210, temperature=-5)
    assert watch.story() == [(10, "thaw", "firing")]


@pytest.mark.parametrize("take_up", [Watch.wait, Watch.start, Watch.reload])
def test_a_fix_at_another_place_counts_though_its_time_is_the_same(take_up):
    watch = phone()
    for time_s in range(0, 3000, 300):
        if time_s == 1200:
            take_up(watch, 1100)
        watch.say(time_s, tst=NOON_S, batt=80, **AT_HOME | {"lon": 5.03 if time_s > 1400 else 5})
    assert watch.story() == [(1500, "left", "firing")]
    statuses = (each.frame.batches["s"] for each in watch.judgements if each.frame.batches)
    assert sum(np.isfinite(each.columns.get("lat", np.nan)).sum() for each in statuses) == 2


@pytest.mark.parametrize("zone_h", [-5, 5.5])
def test_a_device_that_sends_its_local_time_as_unix_time_keeps_to_the_hours(zone_h):
    watch = Watch(mqtt(), {"day": {"when": THAWING, "during": "11:00-13:00"}}, time_zone="UTC")
    for time_s in range(0, 1200, 60):
        stated_s = NOON_S + time_s + 3600 * zone_h + 2
        watch.say(time_s, timestamp=stated_s, temperature=-5 if time_s >= 900 else -19)
    assert watch.story() == [(900, "day", "firing")]


def test_a_backlog_that_passes_a_whole_hour_keeps_its_times():
    watch = Watch(mqtt(), {"thaw": {"when": THAWING}})
    for age_s in range(3700, 3500, -1):
        watch.say(4000, timestamp=NOON_S + 4000 - age_s, temperature=-19 if age_s > 3600 else -5)
    assert [each for each in watch.story() if each[1] == "thaw"] == [(400, "thaw", "firing")]


def test_a_late_message_from_a_device_on_local_time_counts():
    watch = freezer({"stale_after": "25 h"})
    for time_s, late_s, value in ((0, 0, -19), (600, 0, -19), (1200, 30, -5), (1800, 0, -19)):
        watch.say(time_s + late_s, timestamp=NOON_S + time_s - 5 * 3600, temperature=value)
    assert watch.story() == [(1230, "thaw", "firing"), (1800, "thaw", "resolved")]


def test_a_backlog_that_begins_half_an_hour_back_is_heard_and_later_times_are_kept():
    watch = freezer({"stale_after": "25 h"})
    for age_s in range(1800, -1, -60):
        watch.say(4000, timestamp=NOON_S + 4000 - age_s, temperature=-5 if age_s < 900 else -19)
    watch.say(4300, timestamp=NOON_S + 4200, temperature=-19)
    assert [each[2] for each in watch.story()] == ["firing", "resolved"]
    assert watch.story()[-1][0] == 4200
