"""Files of format 1 must open whole in every later release, so never make format_1/ anew.

It holds two simulated runs. In the first, the anchorage is marked, the boat leaves, `dragging`
fires and is acknowledged, `adrift` is pending, and the phone is down. state.sqlite is what that
left. In the second, the boat comes back and the machine stalls. recording/ has both.
"""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from streamuncertain.config.load import load_config
from streamuncertain.delivery.delivery import open_delivery
from streamuncertain.delivery.store import open_store
from streamuncertain.engine.actors import Pipeline
from streamuncertain.runner.logs import Logs
from streamuncertain.runner.replay import replay_events
from tests.alerts.notifying import listener

FOLDER = Path(__file__).with_name("format_1")
STORY = [
    ("dragging", "firing"),
    ("adrift", "firing"),
    ("dragging", "resolved"),
    ("adrift", "resolved"),
    ("pipeline.gap", "firing"),
    ("pipeline.gap", "resolved"),
]
SECOND_RUNS_FIRST_FIX = "2024-06-15T00:01:20Z"


def check_story(events):
    assert [(event.alert, event.state) for event in events] == STORY
    assert events[1].as_json()["time"] == SECOND_RUNS_FIRST_FIX  # Its timer went on running.


def test_a_recording_opens_whole():
    plan = load_config(FOLDER / "boat.yaml", live=False)
    check_story(replay_events(plan, [FOLDER / "recording"]))


async def test_a_state_file_opens_whole(tmp_path):
    plan, (phone, heard) = load_config(FOLDER / "boat.yaml", live=False), listener()
    state = Path(shutil.copy(FOLDER / "state.sqlite", tmp_path))
    second_run = next(iter(Logs(plan, [max((FOLDER / "recording").iterdir())])))
    async with open_delivery({"phone": phone}, state, {}, "text") as delivery:
        [alert] = delivery.open_alerts()
        assert (alert.event.alert, alert.acknowledged) == ("dragging", True)
        pipeline = Pipeline(plan, replace(second_run.start, saved=delivery.saved()), live=True)
        for arrivals in second_run.arrivals:
            await delivery.commit(pipeline(arrivals).outcome)
        assert delivery.open_alerts() == []
    check_story([event for _, event in heard])
    async with open_delivery({"phone": phone}, state, {}, "text") as delivery:
        assert delivery.open_alerts() == []
        assert {each.part for each in delivery.saved()} == {"mark", "device", "clock"}


def test_what_is_firing_takes_the_same_form_of_a_name_as_its_state(tmp_path):
    state = Path(shutil.copy(FOLDER / "state.sqlite", tmp_path))
    with closing(sqlite3.connect(state)) as db, db:
        for table, path in (("firing", "$.event.device"), ("memories", "$.device")):
            db.execute(f"UPDATE {table} SET value = json_set(value, ?, ?)", (path, "Zoe\u0308"))
    with open_store(state) as store:
        assert {each["device"] for each in store.memories.found if each["part"] == "alert"} == {
            each["event"]["device"] for each in store.firing.found
        }
