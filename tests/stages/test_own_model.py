"""A user's own filter across restarts and reloads, through the whole pipeline."""

import json
import sys

import numpy as np
import pytest

from streamuncertain.alerts.saved import Saved, to_json
from streamuncertain.engine.actors import Pipeline
from streamuncertain.engine.messages import Arrivals, Start
from streamuncertain.pipeline.driver import Readings
from tests.pipelines import NOON_S, plan_of, write

CONFIG = """
sources: {meter: {driver: sensor, fields: {flow: {noise: 0.1}}}}
stages: {tank: {use: filter, input: meter.flow, model: "tank.py:tank", outputs: {used: }}}
alerts: {empty: {when: tank.used > 15.5}}
"""
MODEL = """
from streamuncertain.filtering import normal

def tank(state, reading):
    flow = normal(0, 100)
    reading.observe(flow)
    state.used = flow + (0 if state.first else state.used)
"""


class Tank:
    """One unit flows out each second."""

    def __init__(self, folder, model=MODEL, config=CONFIG):
        self.folder, self.config, self.seconds, self.state = folder, config, 0, {}
        self.restart(model)

    def restart(self, model=MODEL, is_reload=False):
        write(self.folder, "tank.py", model)
        saved = [Saved(**json.loads(to_json(vars(each)))) for each in self.state.values()]
        start = Start(NOON_S + self.seconds, [each for each in saved if each.state is not None])
        old = self.pipeline if is_reload else None
        self.pipeline = Pipeline(plan_of(self.folder, self.config), start, live=True, old=old)

    def drain(self, seconds):
        """The seconds at which the alert fires."""
        time_s = NOON_S + self.seconds + np.arange(1.0, seconds + 1)
        self.seconds += seconds
        readings = {"meter": Readings(time_s, time_s, {"flow": np.ones(seconds)})}
        outcome = self.pipeline(Arrivals(time_s[-1], readings, {})).outcome
        self.state |= {each.key: each for each in (*outcome.saved, *outcome.checkpoints)}
        return [event.time_s - NOON_S for event in outcome.events if event.alert == "empty"]


@pytest.mark.parametrize("is_reload", [False, True])
@pytest.mark.parametrize("model", [MODEL, f"{MODEL}\n# Only a comment is new."], ids=["same", "#"])
def test_a_total_survives_a_restart(tmp_path, model, is_reload):
    tank = Tank(tmp_path)
    assert tank.drain(10) == []
    tank.restart(model, is_reload)
    assert tank.drain(10) == [17]  # 17 ± 0.41 is the first total that is 95% sure to be over 15.5.


@pytest.mark.parametrize("is_reload", [False, True])
def test_an_edited_model_starts_afresh(tmp_path, is_reload):
    tank = Tank(tmp_path)
    tank.drain(10)
    tank.restart(MODEL.replace("= flow +", "= 2 * flow +"), is_reload)
    assert tank.drain(10) == [19]  # 18 ± 0.6, after nine readings.


def test_a_reload_keeps_the_total_of_a_module_whose_edit_it_cannot_take_up(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    tank = Tank(tmp_path, config=CONFIG.replace("tank.py", "tank"))
    try:
        tank.drain(10)
        tank.restart(MODEL.replace("= flow +", "= 2 * flow +"), is_reload=True)
        assert tank.drain(10) == [17]
    finally:
        del sys.modules["tank"]


def test_a_state_that_cannot_be_saved_is_reported_once_and_still_raises_alerts(tmp_path, caplog):
    tank = Tank(tmp_path, f"{MODEL}    state.note = range(3)\n")
    assert tank.drain(10) + tank.drain(10) == [17]
    assert caplog.text.count("holds a range, which cannot be saved") == 1
