import json

import pytest
from click.testing import CliRunner

from streamuncertain.cli.main import main

FILES = {
    "lawn.yaml": "nodes: {rain: {table: 0.2}, wet: {parents: [rain], table: {yes: 1, no: 0.25}}}",
    "die.pgcl": "x := uniform(1..n);\nobserve(x > 2)",
    "square.pgcl": "x := 2; while (x > 0) { x := x * x }",
    "stuck.pgcl": "diverge",
}


@pytest.fixture
def infer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return lambda arguments: CliRunner().invoke(main, ["infer", *arguments.split()])


def by_measure(result):
    return {line["measure"]: line for line in map(json.loads, result.stdout.splitlines())}


def test_a_network_gives_posteriors_and_costs(infer):
    assert "yes 0.5, no 0.5" in infer("lawn.yaml --given wet=yes").stdout
    lines = by_measure(infer("lawn.yaml rain -g wet=yes --format json"))
    assert lines["posterior"]["value"] == pytest.approx({"yes": 0.5, "no": 0.5})
    assert lines["expected_trials"]["value"] == pytest.approx(2.5)
    assert lines["expected_sampling_time"]["value"] == pytest.approx(15)


def test_a_network_gives_a_joint_and_its_likeliest_combination(infer):
    lines = map(json.loads, infer("lawn.yaml rain wet --joint --format json").stdout.splitlines())
    joint = {tuple(line["of"].values()): line["value"] for line in lines if "of" in line}
    assert joint == pytest.approx(
        {("yes", "yes"): 0.2, ("yes", "no"): 0, ("no", "yes"): 0.2, ("no", "no"): 0.6}
    )
    assert "rain=no, wet=no (0.6)" in infer("lawn.yaml --most-probable").stdout
    assert "--joint needs a network" in infer("die.pgcl --joint").output


def test_a_networks_program_can_be_solved_in_turn(infer, tmp_path):
    (tmp_path / "lawn.pgcl").write_text(infer("lawn.yaml -g wet=yes --program").stdout)
    lines = by_measure(infer("lawn.pgcl rain==0 --format json"))
    assert [lines[each]["exact"] for each in ("ert", "expected_trials", "wp")] == [
        "15",
        "5/2",
        "1/2",
    ]


def test_a_program_gives_fractions_bounds_or_infinity(infer):
    text = " ".join(infer("die.pgcl x -g n=6").stdout.split())
    assert "wp(x) 3 cwp(x) 9/2 (4.5)" in text and "expected trials 3/2" in text
    assert "at least" in infer("square.pgcl").stdout
    assert by_measure(infer("square.pgcl --format json"))["ert"]["lower_bound"]
    stuck = by_measure(infer("stuck.pgcl --format json"))["ert"]
    assert (stuck["value"], stuck["exact"]) == (None, "inf")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("lawn.yaml -g rain=yes -g wet=no", "impossible"),
        ("lawn.yaml -g rain", "NAME=VALUE"),
        ("lawn.yaml snow", "no node named 'snow'"),
        ("absent.bif", "cannot be read"),
        ("die.pgcl x", "die.pgcl:1:17: n has no value"),
        ("die.pgcl -g m=6", "no variable m"),
    ],
)
def test_wrong_calls_exit_with_a_reason(infer, arguments, words):
    result = infer(arguments)
    assert (result.exit_code, result.stdout) == (2, "") and words in result.stderr
