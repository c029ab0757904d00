"""The anchor stage and its commands, through the whole pipeline."""

import json
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest

from streamuncertain.alerts.saved import Saved, to_json
from streamuncertain.engine.actors import Pipeline
from streamuncertain.engine.commands import parse_command
from streamuncertain.engine.messages import Arrivals, Gap, Start
from streamuncertain.errors import InputError
from streamuncertain.examples import REPLAY
from streamuncertain.pipeline.driver import Readings
from tests import fixes
from tests.pipelines import NOON_S, cli, plan_of, write

CONFIG = """
sources: {gps: {driver: nmea}}
stages: {anchorage: {use: anchor, input: gps, cable: 40 m, bow_to_gps: 8 m}}
alerts: {dragging: {when: anchorage.dragging, severity: critical}}
"""
CIRCLE = """
sources: {gps: {driver: nmea}}
zones: {yard: {circle: {radius: 40 m}}}
alerts: {left: {when: "outside(gps.position, yard)"}}
"""


class Boat:
    """Sails a pipeline, with a fix each second. Places are metres east + north · i."""

    def __init__(self, folder, config=CONFIG, batch=10_000):
        self.folder, self.batch = folder, batch
        self.now_s, self.place_m, self.events, self.state = NOON_S, 0j, [], {}
        self.restart(config)

    def restart(self, config=CONFIG, old=None):
        saved = [Saved(**json.loads(to_json(vars(each)))) for each in self.state.values()]
        start = Start(self.now_s, [each for each in saved if each.state is not None])
        self.pipeline = Pipeline(plan_of(self.folder, config), start, live=True, old=old)

    def go(self, to_m, seconds, hdop=1.0):
        path_m = np.linspace(self.place_m, to_m, seconds + 1)
        for rows in np.array_split(np.arange(seconds), -(-seconds // self.batch)):
            time_s, way_mps = self.now_s + 1 + np.arange(len(rows)), np.diff(path_m)[rows]
            columns = fixes.lat_lon(path_m[rows + 1]) | {"hdop": np.full(len(rows), hdop)}
            columns |= {"speed_mps": abs(way_mps), "course_deg": fixes.bearing_deg(way_mps)}
            self._send(time_s[-1], {"gps": Readings(time_s, time_s, columns)})
        self.place_m = to_m

    def lie(self, seconds, **fix):
        self.go(self.place_m, seconds, **fix)

    def hear_nothing(self, seconds, **gap):
        self._send(self.now_s + seconds, {}, **gap)

    def order(self, command, ok=True, **options):
        reply = self._send(self.now_s, {}, command=parse_command({"command": command, **options}))
        assert reply is None or reply.ok == ok, reply.text
        return reply and reply.text

    def anchor(self, to_m=-46j, **options):
        self.lie(30)
        self.order("mark", **options)
        self.go(to_m, 200)
        self.lie(400)

    def news(self):
        events, self.events = self.events, []
        return [(e.alert, e.state, e.severity) for e in events if e.alert != "pipeline.gap"]

    def _send(self, now_s, readings, **command):
        self.now_s = float(now_s)
        self.judged = self.pipeline(Arrivals(self.now_s, readings, {}, **command))
        outcome = self.judged.outcome
        self.events += outcome.events
        self.state |= {each.key: each for each in (*outcome.saved, *outcome.checkpoints)}
        return self.judged.reply


FIRES, RESOLVES = ("dragging", "firing", "critical"), ("dragging", "resolved", "critical")


def test_under_way_it_raises_no_unknown_and_then_finds_the_anchor(tmp_path):
    boat = Boat(tmp_path)
    boat.go(2000, 1000)
    assert boat.judged.frame.anchors["anchorage"].phase == "finding"
    boat.lie(800)
    assert boat.news() == [("anchorage.found", "firing", "info")]


@pytest.mark.parametrize("drag_mps", [0.2, 0.3, 0.45])
def test_a_boat_that_drags_before_the_anchor_is_found_raises_the_alarm(tmp_path, drag_mps):
    boat = Boat(tmp_path)
    boat.go(3000 * drag_mps, 3000)
    notice, alarm = boat.events
    assert "she is dragging" in notice.message
    assert alarm.time_s - NOON_S < 1200
    assert boat.news() == [
        ("anchorage.found", "firing", "info"),
        ("dragging", "firing", "critical"),
    ]


def test_the_second_anchorage_is_watched_with_its_own_cable(tmp_path):
    boat = Boat(tmp_path)
    boat.anchor()
    assert "anchorage is weighed" in boat.order("disarm")
    boat.go(1000, 500)
    boat.anchor(1000 - 76j, cable_m=70)
    assert boat.news() == []
    boat.go(1000 - 110j, 170)
    assert "with a reach of 77 m" in boat.events[0].message
    assert boat.news() == [FIRES]


def test_veering_moves_no_anchor_and_raises_no_alarm(tmp_path):
    boat = Boat(tmp_path)
    boat.anchor()
    boat.order("veer", cable_m=60)
    boat.go(-66j, 100)
    boat.lie(300)
    assert fixes.miss_m(boat.judged.frame.anchors["anchorage"].outlook, 8j) < 8
    assert boat.news() == []


def test_after_weighing_the_gps_may_be_switched_off_but_not_once_armed_again(tmp_path):
    boat = Boat(tmp_path)
    boat.anchor()
    boat.order("disarm")
    boat.hear_nothing(600)
    assert boat.news() == [("gps.stale", "firing", "info")]
    boat.restart()
    boat.order("arm")
    assert {event.severity for event in boat.events[:-1]} == {"info"}
    assert boat.news()[-1] == ("gps.stale", "firing", "critical")
    boat.order("disarm")
    assert boat.news() == [("gps.stale", "resolved", "critical"), ("gps.stale", "firing", "info")]


@pytest.mark.parametrize(
    ("snooze", "to_m", "again"),
    [({}, -110j, [FIRES]), ({}, 55 - 60j, [FIRES]), ({"for_s": 600}, -150j, [])],
)
def test_an_acknowledged_drag_fires_again_only_if_it_goes_on(tmp_path, snooze, to_m, again):
    boat = Boat(tmp_path)
    boat.anchor()
    boat.go(-80j, 170)
    boat.order("ack", **snooze)
    boat.lie(300)
    assert boat.news() == [FIRES]
    boat.restart()
    boat.go(to_m, 350)
    assert boat.news() == again


def test_a_gps_that_keeps_dropping_out_does_not_hide_a_drag(tmp_path):
    boat = Boat(tmp_path)
    boat.anchor()
    for _ in range(7):
        boat.hear_nothing(14)
        boat.go(boat.place_m - 6j, 12)
    assert boat.news() == [FIRES]


@pytest.mark.parametrize(
    ("command", "options"),
    [("veer", {"cable_m": 75}), ("mark", {"bearing_deg": 0, "distance_m": 45})],
)
def test_an_acknowledged_drag_that_goes_on_after_the_crew_acts_fires_again(
    tmp_path, command, options
):
    boat = Boat(tmp_path, CONFIG.replace("severity", "keep_firing_for: 5 min, severity"))
    boat.anchor()
    boat.go(-80j, 170)
    boat.order("ack")
    boat.news()
    boat.order(command, **options)
    boat.go(-160j, 200)
    assert FIRES in boat.news()


def test_setting_the_anchor_afterwards_keeps_the_cable_that_is_out(tmp_path):
    boat = Boat(tmp_path)
    boat.anchor(-66j, cable_m=60)
    assert "on 60 m" in boat.order("mark", bearing_deg=0, distance_m=66)
    assert "on 40 m" in boat.order("mark")


def test_an_anchor_that_was_never_weighed_does_not_pass_for_the_next_one(tmp_path):
    boat = Boat(tmp_path)
    boat.anchor()
    boat.go(1000, 400)
    assert not boat.judged.frame.anchors["anchorage"].is_left_behind
    boat.order("ack")
    assert "is still down at" in boat.order("arm")
    assert boat.judged.frame.anchors["anchorage"].is_left_behind


def test_a_mark_names_the_alerts_that_weighing_left_disarmed(tmp_path):
    boat = Boat(tmp_path, CONFIG.replace("alerts: {", "alerts: {fast: {when: gps.speed > 9 kn}, "))
    boat.lie(5)
    boat.order("disarm")
    assert boat.order("mark").endswith("The watch is set.\nStill disarmed: fast.")


@pytest.mark.parametrize("is_reload", [False, True])
def test_a_restart_keeps_the_anchor_and_takes_up_a_new_cable(tmp_path, is_reload):
    boat = Boat(tmp_path)
    boat.anchor()
    boat.restart(CONFIG.replace("40 m", "70 m"), boat.pipeline if is_reload else None)
    boat.go(-70j, 120)
    assert boat.news() == []
    boat.go(-110j, 200)
    assert boat.news() == [FIRES]


def test_the_events_do_not_depend_on_the_batches(tmp_path):
    stories = []
    for batch in (7, 10_000):
        boat = Boat(tmp_path, batch=batch)
        boat.lie(700)
        boat.go(150, 500)
        stories.append(boat.events)
    assert len(stories[0]) == 2
    assert stories[0] == stories[1]


@pytest.mark.parametrize("config", [CONFIG, CIRCLE], ids=["anchor", "circle"])
def test_a_mark_refuses_an_old_fix_or_a_poor_one(tmp_path, config):
    boat = Boat(tmp_path, config)
    assert "no present position" in boat.order("mark", ok=False)
    boat.lie(5)
    boat.hear_nothing(22)
    assert "22 s old" in boat.order("mark", ok=False)
    boat.lie(5)
    boat.hear_nothing(0, gap=Gap(boat.now_s, 3600))
    assert "no present position" in boat.order("mark", ok=False)
    boat.lie(5, hdop=50.0)
    assert "too poor" in boat.order("mark", ok=False)
    assert "48.100000, 11.500000" in boat.order("mark", at="48°06.000'N 011°30.000'E")


def test_it_is_set_afterwards_by_bearing_and_a_slip_in_typing_is_refused(tmp_path):
    boat = Boat(tmp_path)
    boat.lie(5)
    boat.order("mark", bearing_deg=90, distance_m=40)
    assert "from the boat" in boat.order("mark", ok=False, at="48.2,11.5")
    assert fixes.miss_m(boat.judged.frame.anchors["anchorage"].outlook, 40 + 0j) < 0.5
    with pytest.raises(InputError, match="go together"):
        boat.order("mark", bearing_deg=90)


def test_a_circle_keeps_the_radius_of_its_mark_across_a_restart(tmp_path):
    boat = Boat(tmp_path, CIRCLE)
    boat.lie(5)
    boat.order("mark", radius_m=100, bearing_deg=0, distance_m=50)
    boat.restart(CIRCLE)
    boat.go(130j, 130)
    assert boat.news() == []
    boat.go(200j, 70)
    assert boat.news() == [("left", "firing", "warning")]


def test_a_rule_test_can_mark_and_checks_the_words_and_the_severity(tmp_path):
    write(tmp_path, "yard.yaml", CIRCLE)
    text = """
    config: yard.yaml
    tests:
      - name: it leaves
        readings:
          gps:
            - {time: 0 s, lat: 50, lon: 5, hdop: 1, for: 60 s}
            - {time: 61 s, lat: 50.01, lon: 5, hdop: 1, for: 60 s}
        commands: [{time: 10 s, do: mark}]
        expect: [{time: 90 s, within: 30 s, alert: left, severity: warning, message: the centre}]
    """
    for old, new, complaint in [
        ("", "", ""),
        ("warning", "critical", "it is warning, not critical"),
        ("the centre", "the edge", "lacks 'the edge'"),
        ("do: mark", "do: mark, cable: 9 m", "refused  mark: yard is a circle"),
        ("time: 10 s", "time: 1 h", "unsent   mark"),
    ]:
        result = cli("test", write(tmp_path, "yard.test.yaml", text.replace(old, new)))
        assert result.exit_code == bool(complaint)
        assert complaint in result.output


def test_a_message_has_the_local_time_and_a_link_with_no_space(tmp_path):
    message = "message: '{time} {gps.position:map} geo:{gps.position}', severity"
    boat = Boat(tmp_path, "time_zone: Europe/Oslo" + CONFIG.replace("severity", message))
    boat.anchor()
    boat.go(-100j, 200)
    time, zone, link, place = boat.events[0].message.split()
    assert (time, zone) == (f"14:{(boat.events[0].time_s - NOON_S) // 60:.0f}", "CEST")
    query = dict(parse_qsl(urlsplit(link).query))
    assert place == f"geo:{query['mlat']},{query['mlon']}"
    assert float(query["mlat"]) == pytest.approx(48.0994, abs=3e-4)


def test_lines_for_people_have_the_local_time_and_json_has_utc(tmp_path):
    config = write(tmp_path, "boat.yaml", "time_zone: America/Halifax" + CONFIG)
    night = REPLAY / "anchor.nmea.gz"
    assert cli("replay", config, night).stdout.startswith("2026-04-30 21:10:00 ADT  notice")
    assert '"2026-05-01T00:10:00Z"' in cli("replay", config, night, "--format", "json").stdout
