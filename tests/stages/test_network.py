import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.stats import norm

from streamuncertain import units
from streamuncertain.cli.main import main
from streamuncertain.config.load import load_config
from streamuncertain.core import normal
from streamuncertain.errors import InputError
from streamuncertain.pipeline.batch import Batch
from streamuncertain.pipeline.stage import Scope
from streamuncertain.pipeline.values import Label, Number
from streamuncertain.stages.network import Network
from tests.pipelines import plan_of, sensor_log, story
from tests.records import records_at

SMOKE = Path(__file__).parents[2] / "configs" / "smoke.yaml"
SCOPE = Scope({"bilge": dict.fromkeys(("level", "pump"), Number(units.si_unit(units.NUMBER)))}, {})
NODES = {
    "leak": {"table": 0.1},
    "water": {"parents": ["leak"], "table": {"yes": 0.9, "no": 0.1}},
    "pumping": {"parents": ["water"], "table": {"yes": 0.8, "no": 0}},
    "wet feet": {"parents": ["leak"], "table": {"yes": 1, "no": 0}},
}
EVIDENCE = {"water": "bilge.level > 0", "pumping": "bilge.pump > 0"}


def draws(level, pump, rows=slice(None), samples=8000, **settings):
    """Each node's draws, and the level's, for readings with a noise of 1."""
    stage = Network.model_validate({"nodes": NODES, "evidence": EVIDENCE} | settings)
    records = records_at(np.arange(len(level)))
    readings = {
        name: normal(np.array(means, dtype=float), 1.0, key=records.key(name))
        for name, means in {"level": level, "pump": pump}.items()
    }
    batch = Batch(records, readings)[np.arange(len(level))[rows]]
    nodes = stage.start("hull", SCOPE)(batch.records, {"bilge": batch})
    values = {name: node.index for name, node in nodes.items()} | {"level": batch.values["level"]}
    return {name: value.sample(samples, seed=1) for name, value in values.items()}


def test_soft_evidence_mixes_the_exact_posteriors():
    level = np.array([-50, -0.5, 0, 1, 50])
    drawn = draws(level, [-50] * 5)
    exact = norm.cdf(level) * 0.5 + norm.cdf(-level) * 0.01 / 0.82
    assert (drawn["leak"] == 0).mean(axis=1) == pytest.approx(exact, abs=0.025)


def test_nodes_stay_dependent_on_each_other_and_on_the_readings():
    drawn = draws([0, 1], [-50, -50])
    assert np.array_equal(drawn["leak"], drawn["wet_feet"])
    assert np.array_equal(drawn["water"] == 0, drawn["level"] > 0)


def test_impossible_evidence_makes_every_node_unknown():
    drawn = draws([-50, 50, 0], [50, 50, 50])
    for node in ("leak", "water", "pumping", "wet_feet"):
        assert np.isnan(drawn[node]).mean(axis=1) == pytest.approx([1, 0, 0.5], abs=0.025)


def test_a_node_is_unknown_as_far_as_missing_evidence_could_change_it():
    drawn = draws([np.nan, 50, np.nan], [-50, np.nan, np.nan])
    wet, dry = 0.5, 0.01 / 0.82  # The chance of a leak. The pump says no more, given the water.
    for node in ("leak", "wet_feet"):
        assert (drawn[node] == 0).mean(axis=1) == pytest.approx([dry, wet, dry], abs=0.02)
        unknown = np.isnan(drawn[node]).mean(axis=1)
        assert unknown == pytest.approx([wet - dry, 0, wet - dry], abs=0.02)
    assert np.isnan(drawn["water"]).mean(axis=1).tolist() == [1, 0, 1]
    assert np.isnan(drawn["pumping"]).mean(axis=1).tolist() == [0, 1, 1]


def test_a_sensor_that_suffices_raises_the_alert_while_another_is_dead(tmp_path):
    plan = plan_of(
        tmp_path,
        """
        sources:
          bilge: {driver: sensor, fields: {level: {noise: 1}, pump: {noise: 1, ignore: [-99]}}}
        stages:
          hull:
            use: network
            nodes:
              leak: {table: 0.01}
              water: {parents: [leak], table: {yes: 0.9, no: 0.00001}}
              pumping: {parents: [leak], table: {yes: 0.9, no: 0.00001}}
            evidence: {water: bilge.level > 10, pumping: bilge.pump > 10}
        alerts: {leaking: {when: hull.leak == "yes"}}
        """,
    )
    rows = [(second, 50 * (300 <= second < 400), -99 * (second >= 20)) for second in range(600)]
    events = story(plan, sensor_log(tmp_path, "bilge", rows, "level,pump"))
    assert [each for each in events if each[1] == "leaking"] == [(300, "leaking", "firing")]
    assert events[0][1:] == ("leaking.unknown", "firing")  # The pump might have shown a leak.


def test_draws_belong_to_the_record_and_not_to_the_batch():
    whole, part = (draws([50] * 4, [50] * 4, rows, 200)["leak"] for rows in (slice(4), slice(2, 3)))
    assert np.array_equal(whole[2:3], part) and not np.array_equal(whole[0], whole[1])


def test_the_first_condition_that_holds_gives_the_state():
    nodes = {"depth": {"states": ["dry", "damp", "deep"], "table": [0.5, 0.3, 0.2]}}
    shown = {"deep": "bilge.pump > 0", "damp": "bilge.level > 0"}
    level, pump = [50, 50, -50, np.nan, 50], [50, -50, -50, 50, np.nan]
    drawn = draws(level, pump, samples=1, nodes=nodes, evidence={"depth": shown})
    np.testing.assert_equal(drawn["depth"].ravel(), [2, 1, 0, 2, np.nan])


def test_the_network_may_come_from_a_file(tmp_path):
    (tmp_path / "hull.yaml").write_text("nodes: {water: {states: [False, True], table: 0.9}}")
    settings = {
        "nodes": None,
        "file": tmp_path / "hull.yaml",
        "evidence": {"water": "bilge.level > 0"},
    }
    assert Network(**settings).variables(SCOPE) == {"water": Label(("False", "True"))}
    assert draws([50, -50], [0, 0], samples=1, **settings)["water"].ravel().tolist() == [1, 0]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("[0.8, 0.15, 0.05]", "[0.8, 0.15, 0.5]", "sum to 1.45"),
        ("fire: {table: 0.001}", "fire: {parents: [heat], table: {default: 0.1}}", "cycle"),
        ("smoke: kitchen.smoke > 300 ppm", "smok: kitchen.smoke > 300 ppm", "Did you mean smoke"),
        ("smoke: kitchen.smoke > 300 ppm", "smoke: kitchen.smoke", "not a condition"),
        ("smoke: kitchen.smoke > 300 ppm", "sensor: kitchen.smoke > 0", "{faulty: CONDITION}"),
        ("> 26 degC", "> 26 m", "length"),
        ("> 26 degC", "> > 26", "evidence.heat.warm"),
        ('room.fire == "yes"', 'room.fire == "yse"', "yes"),
    ],
)
def test_mistakes_in_a_config_name_their_line(tmp_path, old, new, words):
    text = SMOKE.read_text()
    (tmp_path / "smoke.yaml").write_text(text.replace(old, new))
    with pytest.raises(InputError) as caught:
        load_config(tmp_path / "smoke.yaml")
    line = text[: text.index(old)].count("\n") + 1
    assert words in str(caught.value) and f"smoke.yaml:{line}: " in str(caught.value)


def test_the_ready_config_tells_toast_from_a_fault_and_from_a_fire():
    """The log has toast from 18:05, a stuck sensor from 18:16 to 18:19, and a fire from 18:24."""
    log = SMOKE.parents[1] / "replay" / "smoke.csv"
    result = CliRunner().invoke(main, ["replay", str(SMOKE), str(log), "--format", "json"])
    events = map(json.loads, result.stdout.splitlines())
    assert [(event["time"][11:16], event["alert"], event["state"]) for event in events] == [
        ("18:16", "unexplained_smoke", "firing"),
        ("18:19", "unexplained_smoke", "resolved"),
        ("18:25", "fire", "firing"),
        ("18:28", "lasting_smoke", "firing"),
    ]
