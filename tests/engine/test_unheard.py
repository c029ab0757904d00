"""A rule on two sources, one of which has never spoken."""

import json

import pytest

import streamuncertain as su
from streamuncertain.engine.intake import Packet
from tests.pipelines import NOON_S, write
from tests.runs import THAWING, Watch, mqtt


@pytest.mark.parametrize(("degrees", "told"), [(-25, []), (0, ["thaw.unknown"])])
def test_a_source_that_never_spoke_is_missed_once_the_answer_depends_on_it(tmp_path, degrees, told):
    config = """
        sources:
          probe: {driver: sensor, fields: {t: {unit: degC}}}
          door: {driver: sensor, stale_after: 25 h, fields: {state: {values: [open, closed]}}}
        alerts: {thaw: {when: probe.t > -12 degC and door.state == "closed"}}
    """
    rows = "".join(f"{1.78e9 + 60 * minute:.0f},{degrees}\n" for minute in range(120))
    log = write(tmp_path, "probe.csv", "time,t\n" + rows)
    events = su.replay(write(tmp_path, "config.yaml", config), log).events
    assert [event.alert for event in events] == told
    assert all(event.time_s - 1.78e9 == 33 * 60 for event in events)


def test_a_source_that_goes_stale_early_is_told_of_only_once():
    door = mqtt({"state": {"values": ["open", "closed"]}}, "door", stale_after="25 h")
    thaw = {"when": f'{THAWING} and door.state == "closed"'}
    watch = Watch(None, {"thaw": thaw}, sources={"s": mqtt(), "door": door})
    long_ago = json.dumps({"state": "closed", "timestamp": NOON_S - 200_000}).encode()
    watch.take(Packet(1, "retained", "door", long_ago, "door"))
    for time_s in range(60, 3600, 60):
        watch.say(time_s, temperature=0)
    assert watch.story() == [(1, "door.stale", "firing")]
