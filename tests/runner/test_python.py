"""`su.replay`."""

import asyncio

import pandas as pd
import pytest
from scipy.stats import norm

import streamuncertain as su
from streamuncertain.errors import InputError
from streamuncertain.examples import CONFIGS, REPLAY
from tests.pipelines import cli, sensor_log

CONFIG = {
    "sources": {
        "probe": {"driver": "sensor", "fields": {"t": {"unit": "degC", "noise": "1 degC"}}}
    },
    "alerts": {"warm": {"when": "probe.t > 5 degC"}},
}
TIMES = pd.date_range("2026-05-01 14:00", periods=4, freq="10s", tz="Europe/Oslo")
VALUES = [0, 4.5, 9, 0]


@pytest.mark.parametrize(
    "frame",
    [pd.DataFrame({"time": TIMES, "t": VALUES}), pd.DataFrame({"t": VALUES}, index=TIMES)],
    ids=["column", "index"],
)
def test_a_dict_and_a_dataframe_give_events_and_each_rules_probability(frame):
    result = su.replay(CONFIG, {"probe": frame})
    assert [(e.time_s, e.state) for e in result.events] == [
        (TIMES[2].timestamp(), "firing"),
        (TIMES[3].timestamp(), "resolved"),
    ]
    table = result.table("warm")
    assert list(table["time"]) == list(TIMES)
    assert list(table["probability"]) == pytest.approx(norm.sf(5, VALUES), abs=0.08)
    with pytest.raises(InputError, match="Did you mean warm"):
        result.table("wram")


def test_a_table_is_the_trace(tmp_path):
    config, log = CONFIGS / "walk.yaml", REPLAY / "walk.nmea.gz"
    cli("replay", config, log, "--trace", tmp_path)
    trace = pd.read_csv(tmp_path / "walker.csv", parse_dates=["time"])
    table = su.replay(config, log).table("walker")
    pd.testing.assert_frame_equal(table, trace, check_dtype=False, rtol=1e-4)


async def test_a_replay_runs_inside_trio(tmp_path):
    assert len(su.replay(CONFIG, [sensor_log(tmp_path, "probe", [(0, 9)])]).events) == 1


def test_a_replay_runs_inside_asyncio(tmp_path):
    async def main():
        return su.replay(CONFIG, sensor_log(tmp_path, "probe", [(0, 9)])).events

    assert len(asyncio.run(main())) == 1


def test_a_mistake_in_a_dict_is_named_by_its_keys():
    with pytest.raises(
        InputError, match=r"^config: alerts.warm.when: there is no variable probe.x"
    ):
        su.replay(CONFIG | {"alerts": {"warm": {"when": "probe.x > 1"}}}, "unused.csv")


def test_starting_later_changes_no_event(tmp_path):
    rows = [(t, 5 + 2.5 * (t // 20 % 2) - 0.7) for t in range(400)]
    whole = su.replay(
        CONFIG, sensor_log(tmp_path, "probe", [(t, v - 5 * (t // 40 % 2)) for t, v in rows])
    )
    later = su.replay(
        CONFIG, sensor_log(tmp_path, "probe", [(t, v - 5 * (t // 40 % 2)) for t, v in rows[120:]])
    )
    assert len(later.events) > 4
    assert whole.events[-len(later.events) :] == later.events
