"""Messages as a person reads them."""

import pytest

from streamuncertain.errors import InputError
from streamuncertain.rules.syntax import parse
from streamuncertain.rules.words import statement
from tests.cities import VANS, VISIT, fix, site, sites_file
from tests.runs import THAWING, Watch, mqtt


def messages(watch):
    return [event.message for event in watch.events]


def test_a_resolved_message_is_filled_and_checked_as_a_message_is():
    thaw = {"when": THAWING, "resolved_message": "{device} is at {s.temperature:degF} again"}
    watch = Watch(mqtt(), {"thaw": thaw})
    watch.say(1, temperature=0)
    watch.say(2, temperature=-20)
    assert messages(watch)[0].startswith("thaw: s temperature is")
    assert messages(watch)[1] == "a is at -4.0 °F again"
    with pytest.raises(InputError, match=r"(?s)resolved_message.*no variable s.heat"):
        Watch(mqtt(), {"thaw": thaw | {"resolved_message": "{s.heat}"}})


def test_a_speed_is_shown_in_the_unit_of_its_devices_limit():
    source = VANS | {"parameters": {"limit": "50 km/h"}}
    watch = Watch(source, {"fast": {"when": "s.speed > s.limit"}})
    for time_s in range(5):
        watch.say(time_s, **fix(20 * time_s), speed_mps=20, course=90)
    assert messages(watch)[0].startswith("fast: s speed is 72")
    assert "s limit is 50 km/h" in messages(watch)[0]


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("van.speed_limit + 5 km/h", "van speed limit plus 5 km/h is {}"),
        ("raw(a.t) - 2.5 degC", "a t as read minus 2.5 °C is {}"),
        ("ahead(freezer.temperature, 1 h)", "freezer temperature in 1 h will be {}"),
        ("distance(boat.position, tender.position)", "boat distance from tender is {}"),
    ],
)
def test_what_a_rule_measures_is_put_in_words(rule, words):
    assert statement(parse(rule), {}) == words


def test_an_exact_value_needs_no_probability():
    watch = Watch(
        mqtt({"door": {"values": ["open", "shut"]}}), {"ajar": {"when": 's.door == "open"'}}
    )
    watch.say(1, door="open")
    watch.say(2, door="shut")
    watch.wait(3)
    assert messages(watch) == ["ajar: s door is open", "ajar: s door is shut"]


def test_a_course_near_north_has_its_true_band():
    watch = Watch(VANS, {"turned": {"when": "s.course < 90 deg or s.course > 270 deg"}})
    for time_s in range(5):
        watch.say(time_s, **fix(20j * time_s), speed_mps=20, course=0)
    course = watch.events[0].values["s.course"]
    assert course["low"] < course["value"] < course["high"] < course["low"] + 30
    assert min(course["value"], 360 - course["value"]) < 3


def test_a_forecast_is_not_told_as_the_present(tmp_path):
    soon = {"when": "inside(ahead(s.position, 1 min), sites)", "each": "sites"}
    watch = Watch(VANS, {"soon": soon}, zones=sites_file(tmp_path, [site("Quay", 0, 9000)]))
    for time_s in range(5):
        watch.say(time_s, **fix(0), speed_mps=0)
    assert messages(watch)[0].startswith("soon: Quay: in 1 min, ")


def test_a_van_that_was_there_before_the_hours_began_did_not_just_arrive(tmp_path):
    visit = VISIT | {"during": "12:10-13:00"}
    zones = sites_file(tmp_path, [site("Quay", 0)])
    watch = Watch(VANS | {"stale_after": "1 d"}, {"visit": visit}, zones=zones, time_zone="UTC")
    watch.say(1, "early", **fix(0))
    watch.say(900, "late", **fix(0))
    assert messages(watch) == ["visit: early is at Quay", "visit: late arrived at Quay"]


def test_an_arrival_on_a_reading_from_before_a_restart_is_still_an_arrival(tmp_path):
    source = dict(VANS)
    watch = Watch(
        source, {"visit": VISIT | {"for": "10 min"}}, zones=sites_file(tmp_path, [site("Quay", 0)])
    )
    watch.say(1, **fix(0))
    source["stale_after"] = "1 min"  # So that the reading is not judged again.
    watch.start(500)
    watch.start(510)
    watch.wait(700)
    assert "visit: a arrived at Quay" in messages(watch)


def test_the_end_of_a_doubt_does_not_deny_a_visit(tmp_path):
    watch = Watch(VANS, {"visit": VISIT}, zones=sites_file(tmp_path, [site("Quay", 0)]))
    for time_s, accuracy_m in ((1, 5), (1500, 3000), (1700, 3000), (1800, 5)):
        watch.say(time_s, **fix(0, accuracy_m))
    assert messages(watch)[-1] == "visit.unknown: it can tell again"
