from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from streamuncertain.config.load import load_config
from streamuncertain.engine.intake import Packet
from streamuncertain.errors import InputError
from streamuncertain.runner.replay import replay_events
from streamuncertain.times import iso_time
from tests.pipelines import NOON_S, write
from tests.runs import Watch, mqtt

DOOR = {"driver": "sensor", "stale_after": "7 d", "fields": {"door": {"values": ["open", "shut"]}}}


def plan_with(during, zone="Europe/Oslo", source=DOOR, **alert):
    alerts = {"night": {"when": 's.door == "open"', "during": during, **alert}}
    config = {"sources": {"s": source}, "alerts": alerts}
    return load_config(config | ({"time_zone": zone} if zone else {}), live=False)


def schedule(during, zone="Europe/Oslo"):
    return plan_with(during, zone).rules["night"].settings.during


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()


@pytest.mark.parametrize("zone", ["Europe/Oslo", "America/Santiago", "Australia/Lord_Howe"])
def test_it_agrees_with_the_local_clock_all_year(zone):
    hours = schedule(["Fri-Sun 22:00-05:00", "Wed 08:30-17:00"], zone)
    times_s = utc("2026-01-01") + np.arange(0, 365 * 86_400, 1800.0)

    def by_the_clock(time_s):
        now = datetime.fromtimestamp(time_s, ZoneInfo(zone)).replace(tzinfo=None)
        hour, evening = now.hour + now.minute / 60, (now - timedelta(hours=12)).weekday()
        return (evening >= 4 and not 5 <= hour < 22) or (now.weekday() == 2 and 8.5 <= hour < 17)

    covered = hours.edges(times_s).searchsorted(times_s, side="right") % 2
    assert covered.tolist() == list(map(by_the_clock, times_s))


@pytest.mark.parametrize(
    ("during", "day", "begins", "ends"),
    [
        ("02:30-06:00", "2026-03-29", "01:00", "04:00"),  # 02:30 is skipped.
        ("01:00-02:30", "2026-03-29", "00:00", "01:00"),
        ("02:15-02:45", "2026-10-25", "00:15", "01:45"),  # Both come twice.
    ],
)
def test_a_time_that_is_skipped_or_repeated_gives_one_unbroken_span(during, day, begins, ends):
    edges = schedule(during).edges([utc(day)])
    edges = edges[(edges >= utc(day)) & (edges < utc(f"{day} 12:00"))]
    assert edges.tolist() == [utc(f"{day} {begins}"), utc(f"{day} {ends}")]


@pytest.mark.parametrize(
    "typed",
    [
        "mon-fri 22:00 – 5:00",
        "Weekdays 10pm-5am",
        "Monday to Friday, 22.00 to 05.00",
        "2200-0500 Mon,Tues,Wed Thu, Fri",
        ["Mon-Wed 22-05", "Thu-Fri: 10 PM - 5 AM"],
    ],
)
def test_schedules_as_people_type_them(typed):
    assert schedule(typed) == schedule("Mon-Fri 22:00-05:00")


@pytest.mark.parametrize(
    ("typed", "complaint"),
    [
        ("22:00", "is not a schedule"),
        ("", "is not a schedule"),
        ("22:00-25:00", "a time that no clock shows"),
        ("Mon-Fry", "'fry', in 'Mon-Fry', is not a day"),
        ("9-5", "morning or evening"),
        ("9-5pm", "morning or evening"),
        ("00:00-24:00", "covers every hour"),
        (22, "must give days, hours or both"),
    ],
)
def test_a_bad_schedule_is_refused(typed, complaint):
    with pytest.raises(InputError, match=complaint):
        schedule(typed)


def test_a_schedule_needs_the_time_zone():
    with pytest.raises(InputError, match=r"alerts\.night\.during needs a time zone"):
        schedule("22:00-05:00", zone=None)


def told(folder, plan, *rows):
    """Times are in UTC on days of May 2026, when Oslo is two hours ahead."""
    lines = [f"2026-05-{time.replace(' ', 'T')}:00Z,{door}" for time, door in rows]
    events = replay_events(plan, [write(folder, "s.csv", "\n".join(["time,door", *lines, ""]))])
    return [(iso_time(e.time_s)[8:16].replace("T", " "), e.alert, e.state) for e in events]


def test_a_door_that_says_nothing_more_fires_each_night_that_it_is_open(tmp_path):
    plan = plan_with("22:00-05:00", **{"for": "2 min"})
    assert told(tmp_path, plan, ("01 12:00", "open"), ("02 21:00", "shut")) == [
        ("01 20:00", "night", "firing"),
        ("02 03:00", "night", "resolved"),
        ("02 20:00", "night", "firing"),
        ("02 21:00", "night", "resolved"),
    ]


def test_outside_its_hours_it_is_silent_and_a_for_may_not_end_there(tmp_path):
    plan = plan_with("22:00-05:00", **{"for": "10 min"})
    day = [("01 12:00", "open"), ("01 19:59", "shut")]
    dawn = [("02 02:55", "open"), ("02 04:00", "shut")]
    night = [("02 19:55", "open"), ("02 20:30", "shut")]
    assert told(tmp_path, plan, *day, *dawn, *night) == [
        ("02 20:05", "night", "firing"),
        ("02 20:30", "night", "resolved"),
    ]


def test_a_reading_that_has_gone_stale_does_not_fire_when_the_hours_begin(tmp_path):
    plan = plan_with("22:00-05:00", source=DOOR | {"stale_after": "1 h"})
    assert told(tmp_path, plan, ("01 12:00", "open"), ("01 22:00", "shut")) == [
        ("01 13:00", "s.stale", "firing"),
        ("01 22:00", "s.stale", "resolved"),
    ]


HOUR_S = 3600


def watching():
    """It starts at noon in UTC, so its hours begin 8 h later and end after 15 h."""
    alerts = {"night": {"when": 's.door == "open"', "during": "22:00-05:00"}}
    source = mqtt(DOOR["fields"], stale_after="7 d", time_key="time")
    return Watch(source, alerts, time_zone="Europe/Oslo")


def test_the_hours_begin_and_end_across_restarts():
    watch = watching()
    watch.say(1, door="open", time=NOON_S + 1)
    for hour in (1, 9):
        watch.start(hour * HOUR_S)
        watch.wait((hour + 7.5) * HOUR_S)
        watch.wait((hour + 8) * HOUR_S)
    assert watch.story() == [(8 * HOUR_S, "night", "firing"), (15 * HOUR_S, "night", "resolved")]
    assert watch.events[-1].message == "night: its hours have ended"


def test_the_hours_go_on_while_the_computer_sleeps():
    watch = watching()
    watch.say(1, door="open", time=NOON_S + 1)
    watch.take(Packet(9 * HOUR_S, "gap", payload=9 * HOUR_S - 1))
    watch.wait(9 * HOUR_S + 5)
    assert watch.story() == [(9 * HOUR_S, "night", "firing")]


def test_a_backlog_is_judged_by_its_own_times():
    watch = watching()
    for place, (hour, door) in enumerate([(7, "open"), (7.5, "shut"), (14, "open"), (16, "open")]):
        watch.say(20 * HOUR_S + place, door=door, time=NOON_S + hour * HOUR_S)
    assert watch.story("night") == [
        (14 * HOUR_S, "night", "firing"),
        (15 * HOUR_S, "night", "resolved"),
    ]


def test_a_record_that_is_late_at_an_edge_causes_no_flapping():
    watch = watching()
    watch.say(1, door="open", time=NOON_S + 1)
    for edge_s in (8 * HOUR_S, 15 * HOUR_S):
        watch.wait(edge_s + 5)
        watch.say(edge_s + 10, door="open", time=NOON_S + edge_s - 10)
        watch.wait(edge_s + 60)
    assert watch.story() == [(8 * HOUR_S, "night", "firing"), (15 * HOUR_S, "night", "resolved")]
