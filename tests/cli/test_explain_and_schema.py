import json
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML
from scipy import stats

from streamuncertain.examples import CONFIGS
from streamuncertain.runner.replay import replay_events
from tests.pipelines import cli, plan_of, sensor_log, story, write

TANK = """
sources:
  tank: {driver: sensor, interval: 1 s, fields: {level: {unit: m, noise: 1 m}}}
alerts:
  wet: {when: "given(tank.level, EVIDENCE) > 0.1 m", probability: 0.8}
"""


@pytest.mark.parametrize("config", sorted(CONFIGS.glob("*.yaml")), ids=lambda path: path.stem)
def test_explain_shows_each_ready_rules_graph_models_and_cost(config):
    for line in cli("explain", config, "--format", "json").stdout.splitlines():
        facts = json.loads(line)
        assert facts["graph"]
        assert all(facts["models"].values())
        draws = facts["clearing"]["expected_draws"]
        assert draws["0.001"] < draws["0.5"] <= facts["clearing"]["most_draws"]


def test_explain_reads_as_text():
    text = cli("explain", CONFIGS / "anchor.yaml", "dragging").stdout
    assert "Fires when Pr > 0.95." in text
    assert "anchorage.dragging ~ uniform" in text
    assert "Did you mean dragging?" in cli("explain", CONFIGS / "anchor.yaml", "drag").stderr


def test_given_conditions_a_rule_and_is_unknown_where_too_rare(tmp_path):
    plan = plan_of(tmp_path, TANK.replace("EVIDENCE", "tank.level > 0 m"))
    (event,) = replay_events(plan, [sensor_log(tmp_path, "tank", [(0, 0)], "level")])
    assert event.probability == pytest.approx(2 * stats.norm.sf(0.1), abs=0.08)
    absurd = sensor_log(tmp_path, "tank", [(t, -9) for t in range(0, 130, 10)], "level")
    assert story(plan, absurd) == [(120, "wet.unknown", "firing")]
    trials = json.loads(cli("explain", plan.path, "--format", "json").stdout)["expected_trials"]
    assert trials == {"tank.level > 0 m": pytest.approx(1 / stats.norm.cdf(1), rel=0.05)}


@pytest.mark.parametrize(
    ("evidence", "interval", "status"),
    [
        ("5 m < tank.level < 5.1 m", "1 s", 0),
        ("5 m < tank.level < 5.1 m", "1 ms", 2),
        ("5 m < tank.level < 5.00001 m", "1 s", 2),
        ("tank.level > 9 m and tank.level < 1 m", "1 s", 2),
    ],
)
def test_validate_rejects_evidence_too_rare_for_the_rate(tmp_path, evidence, interval, status):
    config = write(tmp_path, "c.yaml", TANK.replace("EVIDENCE", evidence).replace("1 s", interval))
    result = cli("validate", config)
    assert result.exit_code == status
    assert not status or "c.yaml:5: alerts.wet.when: the evidence" in result.stderr


def test_the_schema_accepts_the_ready_configs_and_not_a_misspelt_one():
    schema = json.loads(cli("schema").stdout)
    jsonschema.Draft202012Validator.check_schema(schema)
    for config in CONFIGS.glob("*.yaml"):
        jsonschema.validate(YAML(typ="safe").load(config), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"sources": {"gps": {"driver": "nmea", "prot": "auto"}}}, schema)


def test_the_reference_page_is_current():
    page = Path(__file__).parents[2] / "docs" / "settings.md"
    remedy = "run: streamuncertain schema --reference > docs/settings.md"
    assert page.read_text(encoding="utf-8") == cli("schema", "--reference").stdout, remedy
