"""Named places, and many rules on many zones."""

import csv
import json

import numpy as np
import pytest
import shapely
import trio

from streamuncertain.alerts import rule_watch
from streamuncertain.alerts.sinks.file import File
from streamuncertain.config.load import load_config
from streamuncertain.engine.messages import Run
from streamuncertain.errors import InputError
from streamuncertain.runner.logs import Logs
from streamuncertain.runner.replay import _divide, replay
from tests import cities
from tests.cities import VANS, VISIT, fix, site, sites_file
from tests.pipelines import cli, write
from tests.runs import Watch

AWAY = -800


@pytest.fixture
def harbour(tmp_path):
    return sites_file(tmp_path, [site("Quay", 0), site("Depot", 400), site("Port", 200, 900)])


def stay(watch, begin_s, end_s, place_m, device="van7", **more):
    """The second fix soon bears out the first, which alone might be a stray."""
    for time_s in (begin_s, *range(begin_s + 5, end_s, 60)):
        watch.say(time_s, device, **fix(place_m, **more))


def messages(watch):
    return [event.message for event in watch.events if event.alert != "pipeline.gap"]


def test_a_named_point_that_could_never_fire_is_refused_and_a_label_is_not(tmp_path):
    def pin(name, **more):
        point = {"type": "Point", "coordinates": [11.5, 48.1]}
        return {"type": "Feature", "properties": {"name": name, **more}, "geometry": point}

    def load(*pins):
        zones = sites_file(tmp_path, [*pins, site("Quay", 0)])
        config = {"sources": {"s": VANS}, "zones": zones, "alerts": {"visit": VISIT}}
        return load_config(config, live=False).zones["sites"].names

    with pytest.raises(InputError, match=r"(?s)'School'.*`radius`"):
        load(pin("School"))
    assert load(pin("School", radius="80 m"), pin("Quay")) == ["School", "Quay"]


def test_a_tracker_that_counts_satellites_is_believed_at_its_first_fix(harbour):
    watch = Watch(VANS | {"topic": "home/van7"}, {"visit": VISIT}, zones=harbour)
    watch.say(60, "van7", **fix(400), satellites=9)
    assert any("Depot" in message for message in messages(watch))


def test_a_van_arrives_at_each_place_and_leaves_it(harbour):
    watch = Watch(VANS, {"visit": VISIT}, zones=harbour)
    for begin_min, end_min, place_m in [(1, 43, 0), (43, 48, 400), (48, 51, AWAY)]:
        stay(watch, 60 * begin_min, 60 * end_min, place_m)
    times_s = [event.time_s for event in watch.events]
    assert messages(watch) == [
        "visit: van7 arrived at Quay",
        "visit: van7 arrived at Port",
        "visit: van7 left Quay after 42 min",
        "visit: van7 arrived at Depot",
        f"visit: van7 left Depot after {(times_s[4] - times_s[3]) / 60:.0f} min",
        "visit: van7 left Port after 47 min",
    ]
    first = watch.events[0].as_json()
    assert (first["device"], first["zone"]) == ("van7", "Quay")
    assert (first["position"]["lat"], first["position"]["lon"]) == pytest.approx(
        cities.ORIGIN, abs=1e-4
    )
    assert len({event.id for event in watch.events}) == 6
    assert not [key for key in watch.state if key[0] == "alert"]


def test_for_is_dwell_and_ends_by_the_clock(harbour):
    visit = VISIT | {"for": "5 min", "message": "{device} is at {zone}"}
    watch = Watch(VANS, {"visit": visit}, zones=harbour)
    stay(watch, 0, 120, 0)
    stay(watch, 120, 240, 400)
    watch.wait(900)
    assert messages(watch) == ["van7 is at Port", "van7 is at Depot"]
    assert watch.events[0].time_s == 300


def test_a_vague_fix_between_two_places_names_neither(tmp_path):
    zones = sites_file(tmp_path, [site("Quay", 0), site("Depot", 200)])
    watch = Watch(VANS, {"visit": VISIT}, zones=zones)
    stay(watch, 0, 600, 100, accuracy=600)
    assert [(event.alert, event.zone) for event in watch.events] == [("visit.unknown", "")]
    stay(watch, 600, 720, 200)
    assert [(event.alert, event.state, event.zone) for event in watch.events[1:]] == [
        ("visit.unknown", "resolved", ""),
        ("visit", "firing", "Depot"),
    ]


def test_a_van_parked_on_an_edge_raises_one_unknown_and_one_well_inside_none(harbour):
    watch = Watch(VANS, {"visit": VISIT | {"unknown_after": "3 min"}}, zones=harbour)
    for time_s in range(0, 600, 60):
        watch.say(time_s, "edge", **fix(-86, accuracy=12))
        watch.say(time_s, "middle", **fix(0, accuracy=12))
    doubts = [(e.device, e.zone) for e in watch.events if e.alert == "visit.unknown"]
    assert doubts == [("edge", "")]


def test_a_visit_survives_a_restart_and_a_change_to_other_places(tmp_path, harbour):
    watch = Watch(VANS, {"visit": VISIT}, zones=harbour)
    stay(watch, 0, 600, 0)
    sites_file(tmp_path, [site("New", 5000), site("Quay", 0)])
    watch.start(620)
    stay(watch, 660, 1200, 0)
    stay(watch, 1200, 1380, AWAY)
    assert messages(watch)[2:] == [
        "visit: Port: no longer watched as it was, since the config changed",
        "visit: van7 left Quay after 20 min",
    ]


def test_any_rule_has_its_zone_position_and_values_as_fields(harbour):
    watch = Watch(
        VANS, {"fast": {"when": "s.speed > 20 km/h and inside(s.position, sites)"}}, zones=harbour
    )
    for time_s in range(5):
        watch.say(time_s, "van7", **fix(10 * time_s), speed_mps=10, course=90)
    [event] = watch.events
    speed = event.values["s.speed"]
    assert speed["low"] < speed["value"] == pytest.approx(36, abs=1) and speed["unit"] == "km/h"
    assert (event.zone, event.key.zone) == ("sites", "")
    assert event.position["lat"] == pytest.approx(48.1, abs=1e-4)


def test_a_csv_file_has_the_same_columns_in_every_row(tmp_path, harbour):
    watch = Watch(VANS, {"visit": VISIT}, zones=harbour)
    stay(watch, 0, 60, 800)
    watch.wait(3000)
    old = write(tmp_path, "old.csv", "id,time,alert,state,severity,probability,device,message\n")

    async def send_all(path):
        async with File(path=path).sending() as send:
            for event in watch.events:
                await send(event)

    for path in (old, tmp_path / "new.csv"):
        trio.run(send_all, path)
        assert len({len(row) for row in csv.reader(path.read_text().splitlines())}) == 1
    assert [row["zone"] for row in csv.DictReader(path.read_text().splitlines())] == ["Port", ""]


def test_each_must_name_a_zone_of_the_condition(harbour):
    with pytest.raises(InputError, match="each must be a zone that `when` names"):
        Watch(VANS, {"visit": {"when": "s.speed > 1 kn", "each": "sites"}}, zones=harbour)


def test_a_rule_test_tells_places_apart(tmp_path, harbour):
    config = {"sources": {"s": VANS}, "zones": harbour, "alerts": {"visit": VISIT}}
    write(tmp_path, "c.yaml", json.dumps(config))
    lat, lon = cities.lat_lon(800)

    def run(zone, silent):
        case = {
            "name": "in port",
            "readings": {"s": [{"time": "0 s", "device": "van7", "lat": lat, "lon": lon}]},
            "expect": [{"time": "0 s", "alert": "visit", "zone": zone}],
            "silence": [{"zone": silent}],
        }
        tests = json.dumps({"config": "c.yaml", "tests": [case]})
        return cli("test", write(tmp_path, "c.test.yaml", tests)).output

    assert "FAIL" not in run("Port", "Quay")
    assert "missing" in (wrong := run("Quay", "Port")) and "noisy" in wrong
    assert "no zone or place Kay" in run("Port", "Kay")


def test_disarming_or_marking_one_rule_leaves_its_likes_alone():
    gps = VANS | {"topic": "home/a"}
    zones = {name: {"circle": fix(0) | {"radius": "100 m"}} for name in "abc"}
    for zone in zones.values():
        del zone["circle"]["accuracy"]
    watch = Watch(
        gps, {f"in_{n}": {"when": f"inside(s.position, {n})"} for n in zones}, zones=zones
    )
    stay(watch, 0, 60, 0, "a")
    watch.ask(30, "disarm", name="in_a")
    stay(watch, 600, 900, 1000, "a")
    watch.ask(850, "mark", zone="b")
    stay(watch, 900, 960, 1000, "a")
    assert [each[1:] for each in watch.story()][3:] == [
        ("in_a", "resolved"),
        ("in_b", "resolved"),
        ("in_c", "resolved"),
        ("in_b", "firing"),
    ]


class City:
    """Twelve vans among 30 sites, with a poor fix now and then."""

    def __init__(self, folder):
        rng = np.random.default_rng(1)
        centres_m = cities.scattered(rng, 30, 2000)
        self.features = [site(f"z{n}", centre_m) for n, centre_m in enumerate(centres_m)]
        self.zones = sites_file(folder, self.features)
        for number, feature in enumerate(self.features):
            self.zones |= sites_file(folder, [feature], f"z{number}")
        places_m = cities.drives(rng, 12, 40, 2000)
        accuracy = np.where(rng.random(places_m.shape) < 0.1, 300, 8)
        self.log = cities.write_log(folder / "s.csv", places_m, accuracy)

    def events(self, alerts, span_s=None):
        plan = load_config({"sources": {"s": VANS}, "zones": self.zones, "alerts": alerts}, False)
        runs, events = Logs(plan, [self.log]), []
        if span_s:
            runs = (Run(r.start, (p for a in r.arrivals for p in _divide(a, span_s))) for r in runs)
        replay(plan, runs, [lambda judgement: events.extend(judgement.outcome.events)])
        return events


@pytest.fixture(scope="module")
def city(tmp_path_factory):
    return City(tmp_path_factory.mktemp("city"))


def test_each_arrival_is_in_the_site_that_it_names(city):
    shapes = {
        each["properties"]["name"]: shapely.geometry.shape(each["geometry"])
        for each in city.features
    }
    arrivals = [
        e for e in city.events({"visit": VISIT}) if (e.alert, e.state) == ("visit", "firing")
    ]
    assert len(arrivals) > 30
    for event in arrivals:
        assert shapely.contains_xy(shapes[event.zone], event.position["lon"], event.position["lat"])


def test_places_and_alike_rules_give_what_each_rule_gives_when_tested_everywhere(city):
    def story(alerts, name):
        events = (each for each in city.events(alerts) if not each.key.kind)
        return sorted((e.time_s, e.device, name(e), e.state) for e in events)

    def one_by_one(text):
        alike = {"clear_probability": 0.5}  # Or an unindexed rule would hold its relapses.
        alerts = {f"z{n}": {"when": text.format(f"z{n}")} | alike for n in range(30)}
        return story(alerts, lambda event: event.alert)

    unindexed = one_by_one("not outside(s.position, {})")
    assert one_by_one("inside(s.position, {})") == unindexed
    assert story({"visit": VISIT}, lambda event: event.zone) == unindexed
    near = {"when": "distance(s.position, sites) < 60 m", "each": "sites"}
    assert story({"near": near}, lambda event: event.zone) == one_by_one(
        "not distance(s.position, {}) >= 60 m"
    )


def test_events_do_not_depend_on_how_records_are_cut(city, monkeypatch):
    slow = {"for": "15 s", "keep_firing_for": "25 s", "unknown_after": "0 s"}
    alerts = {"visit": VISIT, "stay": VISIT | slow}
    alerts["soon"] = VISIT | {"when": "inside(ahead(s.position, 2 s), sites)", "probability": 0.6}
    alerts |= {f"a{n}": {"when": f"inside(s.position, z{n})"} | slow for n in range(20)}
    whole = city.events(alerts)
    assert {each.alert for each in whole} >= {"visit", "stay", "stay.unknown", "soon"}
    assert city.events(alerts, span_s=7) == whole
    monkeypatch.setattr(rule_watch, "_MOST_WALKED", 500)
    assert city.events(alerts) == whole
