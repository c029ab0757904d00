"""What a reload keeps and what it changes: on a simulated clock, and then live."""

import copy
import json
import sys

import numpy as np
import pytest
import trio

import streamuncertain as su
from benchmarks import reloads
from benchmarks.running import running
from streamuncertain.engine.intake import Packet
from streamuncertain.errors import InputError
from tests.conftest import free_port, is_listening
from tests.nmea_text import rmc
from tests.pipelines import NOON_S, cli
from tests.runs import THAWING, THERMOMETER, Watch, mqtt

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="the trials read /proc")


def freezer(**alert):
    return Watch(mqtt(copy.deepcopy(THERMOMETER)), {"thaw": {"when": THAWING, **alert}})


def test_timers_run_on_and_their_events_are_as_without_a_reload():
    told = []
    for is_reloaded in (False, True):
        watch = freezer(**{"for": "1 min", "keep_firing_for": "1 min"})
        for time_s, temperature in ((1, 0), (100, -20)):
            watch.say(time_s, temperature=temperature)
            if is_reloaded:
                watch.reload(time_s + 30)
            watch.wait(time_s + 90)
        told.append(watch.events)
    assert told[0] == told[1]
    assert watch.story() == [(61, "thaw", "firing"), (160, "thaw", "resolved")]


def test_a_new_or_changed_rule_is_judged_on_the_reading_that_stands():
    watch = freezer()
    watch.say(1, temperature=0)
    watch.config["alerts"] = {
        "thaw": {"when": "s.temperature > -10 degC"},
        "soft": {"when": "s.temperature > -5 degC"},
    }
    watch.reload(10)
    del watch.config["alerts"]["soft"]
    watch.reload(20)
    assert watch.story() == [
        (1, "thaw", "firing"),
        (10, "thaw", "resolved"),
        (10, "thaw", "firing"),
        (10, "soft", "firing"),
        (20, "soft", "resolved"),
    ]


def test_one_devices_new_limit_touches_no_other_and_a_new_device_is_missed():
    source = mqtt(parameters={"limit": "-12 degC"}, stale_after="5 min")
    watch = Watch(source, {"thaw": {"when": "s.temperature > s.limit"}})
    for device in "ab":
        watch.say(1, device, temperature=0)
    source["devices"] = {"b": {"limit": "8 degC"}, "c": None}
    watch.reload(100)
    for device in "ab":
        watch.say(250, device, temperature=0)
    watch.wait(500)
    assert [(round(e.time_s), e.alert, e.device, e.state) for e in watch.events][2:] == [
        (100, "thaw", "b", "resolved"),
        (400, "s.stale", "c", "firing"),
    ]


@pytest.mark.parametrize("take_up", [Watch.reload, Watch.start])
def test_a_missing_device_goes_with_its_listing_and_one_that_speaks_stays(take_up):
    source = mqtt(devices=["sold", "speaking"], stale_after="5 min")
    watch = Watch(source, {"thaw": {"when": THAWING}})
    watch.say(1, "sold", temperature=0)
    watch.say(200, "speaking", temperature=0)
    source["devices"].append("misspelt")
    take_up(watch, 210)
    watch.wait(390)
    del source["devices"], watch.events[:]
    take_up(watch, 400)
    watch.wait(2000)
    assert [(e.alert, e.device, e.state) for e in watch.events if e.device] == [
        ("s.stale", "sold", "resolved"),
        ("thaw", "sold", "resolved"),
        ("s.stale", "speaking", "firing"),
    ]
    assert {each.device for each in watch.state.values()} == {"", "speaking"}


def test_forgetting_a_device_that_another_source_expects_changes_nothing():
    watch = Watch(mqtt(stale_after="5 min"), {"thaw": {"when": THAWING}})
    watch.config["sources"]["other"] = mqtt(topic="shed/+", devices=["a"], stale_after="1 d")
    watch.reload(1)
    watch.say(2, temperature=0)
    assert not watch.ask(3, "forget", device="a").ok
    watch.wait(400)
    assert watch.story() == [(2, "thaw", "firing"), (302, "s.stale", "firing")]


def test_a_reading_does_not_stand_once_its_field_means_something_else():
    source = mqtt({"door": {"values": ["open", "shut"]}})
    watch = Watch(source, {"ajar": {"when": 's.door == "open"'}})
    watch.say(1, door="shut")
    source["fields"] = {"door": {"values": ["shut", "open"]}}
    watch.reload(10)
    assert watch.story() == []


@pytest.mark.parametrize("names", [("t", "t rh"), ("t rh", "t")])
def test_a_line_that_waits_for_another_field_is_given_once_when_the_fields_change(names):
    def source(fields):
        return {"driver": "sensor", "fields": {name: {} for name in fields.split()}}

    watch = Watch(source(names[0]), {})
    watch.take(Packet(1, "data", "s", b"t=1\nt=2\nt="))
    watch.config["sources"]["s"] = source(names[1])
    watch.reload(2)
    watch.take(Packet(3, "data", "s", b"3\n"))
    watch.take(Packet(4, "pause", "s"))
    readings = [each.frame.arrivals.readings.get("s") for each in watch.judgements]
    assert [t for each in readings if each for t in each.columns["t"]] == [1, 2, 3]


def test_stale_full_and_disarmed_are_not_told_again():
    watch = Watch(mqtt(most_devices=1, stale_after="1 min"), {"thaw": {"when": THAWING}})
    for device in "ab":
        watch.say(1, device, temperature=-20)
    watch.ask(100, "disarm", name="thaw")
    before = watch.story()
    watch.reload(110)
    watch.say(120, "b", temperature=0)
    assert {alert for _, alert, _ in before} == {"s.full", "s.stale"}
    assert watch.story() == before and watch.judgements[-1].disarmed == {"thaw"}


def test_the_gps_model_and_a_filter_go_on_as_if_there_had_been_no_reload():
    estimates = []
    for is_reloaded in (False, True):
        source = mqtt(copy.deepcopy(THERMOMETER), position=True, time_key="time")
        stages = {"smooth": {"use": "filter", "input": "s.temperature"}}
        watch, noise = Watch(source, {}, stages=stages), np.random.default_rng(0)
        for time_s in range(1, 21):
            lat, temperature = noise.normal([50, -18], [3e-5, 0.3])
            watch.say(time_s, time=NOON_S + time_s, lat=lat, lon=5, temperature=temperature)
            if is_reloaded and time_s == 18:
                source["fields"]["battery"] = {"unit": "%"}
                watch.reload(18)
        batches = watch.judgements[-1].frame.batches
        position, smooth = batches["s"].values["position"], batches["smooth"].values.values()
        draws = [each.sample(200, seed=0).mean() for each in smooth]
        estimates.append([position.lat[0], position.r95_m[0], *draws])
    assert estimates[1] == pytest.approx(estimates[0], rel=1e-9)


async def test_python_reloads_a_dict_and_a_bad_one_leaves_the_old(tmp_path):
    ports = free_port(), free_port()

    def config(port, **more):
        return {"sources": {"phones": {"driver": "http", "listen": port}}, **more}

    async with su.watch(config(ports[0])) as run:
        with pytest.raises(InputError, match=r"there is no variable phones\.sped"):
            await run.reload(config(ports[1], alerts={"fast": {"when": "phones.sped > 1 kn"}}))
        assert is_listening(ports[0])
        assert await run.reload(config(ports[1])) == "Reloaded: sources changed: phones."
        with trio.fail_after(60):
            while not is_listening(ports[1]):
                await trio.sleep(0.01)
        assert not is_listening(ports[0])


async def test_the_reply_has_the_new_configs_warnings():
    phones = {"driver": "http", "listen": free_port(), "devices": ["ben"]}
    fast = {"when": "s.speed > 9 m/s", "devices": ["ben"]}
    config = {"sources": {"s": phones}, "alerts": {"fast": fast}}
    async with su.watch(config) as run:
        phones["devices"] = ["benjamin"]
        assert "no source lists ben." in await run.reload(config)


@on_linux
def test_the_command_says_what_changed_or_why_not(tmp_path):
    text = f"sources: {{phones: {{driver: http, listen: {free_port()}}}}}\n"
    with running(text, tmp_path):
        config, state = tmp_path / "live.yaml", ("--state", tmp_path / "state")
        config.write_text(text + "alerts: {fast: {when: phones.speed > 9 kg}}")
        refusal = cli("reload", config, *state)
        assert refusal.exit_code == 2 and "live.yaml:2: alerts.fast.when" in refusal.stderr
        config.write_text(text + "alerts: {fast: {when: phones.speed > 9 kn}}")
        assert cli("reload", config, *state).stdout == "Reloaded: alerts added: fast.\n"
        assert "fast" in cli("status", config, *state).stdout


@on_linux
def test_reloads_under_load_lose_no_reading_and_repeat_no_event():
    counts = reloads.trial(6, seed=1)
    assert counts["readings"] > 20 and counts["refusals told"] == 1
    assert counts["readings lost"] == counts["events repeated"] == 0
    assert counts["events that the replay has otherwise"] == 0


async def test_a_cancelled_block_is_a_stop_and_its_events_end(tmp_path):
    config = {"sources": {"phones": {"driver": "http", "listen": free_port()}}}
    with trio.CancelScope() as scope:
        async with su.watch(config, state=tmp_path / "state") as run:
            await run.reload(config)
            scope.cancel()
            await trio.sleep_forever()
    assert [event async for event in run.events] == []
    async with su.watch(config, state=tmp_path / "state") as run:
        await run.reload(config)
    assert not [event async for event in run.events if "crash" in event.message]


def test_a_new_place_is_judged_at_once_and_ends_no_other_visit(tmp_path):
    def draw(*names):
        square = [[[4.99, 49.99], [5.01, 49.99], [5.01, 50.01], [4.99, 50.01], [4.99, 49.99]]]
        shape = {"type": "Feature", "geometry": {"type": "Polygon", "coordinates": square}}
        features = [shape | {"properties": {"name": name}} for name in names]
        file.write_text(json.dumps({"type": "FeatureCollection", "features": features}))

    file = tmp_path / "places.geojson"
    draw("Town")
    alerts = {"visit": {"when": "inside(s.position, places)", "each": "places"}}
    watch = Watch(mqtt({}), alerts, zones={"places": {"file": str(file)}})
    watch.say(1, lat=50, lon=5, acc=10)
    draw("Market", "Town")
    watch.reload(10)
    watch.wait(11)
    assert [(e.time_s, e.zone, e.state) for e in watch.events] == [
        (1, "Town", "firing"),
        (10, "Market", "firing"),
    ]


async def test_a_reload_that_changes_how_sentences_are_read_keeps_the_connection():
    [listener] = await trio.open_tcp_listeners(0, host="127.0.0.1")
    gps = {"driver": "nmea", "port": f"tcp://127.0.0.1:{listener.socket.getsockname()[1]}"}
    changes = {"talkers": ["GP"], "instruments": {"depth": {"accuracy": "1 m"}}, "time_zone": "UTC"}
    with trio.fail_after(120):
        async with (
            listener,
            su.watch({"sources": {"gps": gps}}) as run,
            await listener.accept() as device,
        ):
            await device.send_all((line := rmc(0))[:20])
            await run.reload({"sources": {"gps": gps | changes}})
            await device.send_all(line[20:])
            assert (await run.next("gps")).position.lat == pytest.approx(10 + 20 / 60)
