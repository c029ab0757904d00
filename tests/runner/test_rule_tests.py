import pytest
from junitparser import JUnitXml

from streamuncertain.examples import CONFIGS
from tests.pipelines import cli, write

CONFIG = """
sources: {probe: {driver: sensor, fields: {t: {unit: degC}}}}
alerts: {warm: {when: probe.t > 5 degC}}
"""
TESTS = """\
# A comment that must survive.
config: config.yaml
tests:
  - name: a <warm> spell
    readings:
      probe:
        - {time: 0 s, t: 0 degC, for: 59 s}
        - {time: 1 min, t: 50 degF, for: 59 s}
        - {time: 2 min, t: 0 degC}
    expect:
      - {time: 62 s, alert: warm}
      - {time: 2 min, alert: warm, state: resolved}
"""


def check(tmp_path, text, *options):
    write(tmp_path, "config.yaml", CONFIG)
    return cli("test", write(tmp_path, "t.yaml", text), *options)


@pytest.mark.parametrize("template", [path.stem for path in CONFIGS.glob("*.yaml")])
def test_init_writes_a_config_whose_test_passes(tmp_path, monkeypatch, template):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PHONES_TOKEN", "token-of-the-tests")
    assert cli("init", template).exit_code == 0
    assert cli("validate", f"{template}.yaml").exit_code == 0
    result = cli("test", f"{template}.test.yaml")
    assert result.exit_code == 0, result.output
    assert "already here" in cli("init", template).stderr


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (TESTS.replace("62 s", "40 s"), "late     1970-01-01T00:00:40Z  warm firing"),
        (TESTS.replace("62 s", "62 s, within: 1 s"), "2 s early"),
        (TESTS + "      - {time: 3 min, alert: warm}\n", "missing  1970-01-01T00:03:00Z"),
        (TESTS.rpartition("      - {time: 2 min, alert")[0], "extra    1970-01-01T00:02:00Z"),
    ],
    ids=["late", "early", "missing", "extra"],
)
def test_a_difference_fails_until_it_is_accepted(tmp_path, text, said):
    result = check(tmp_path, text, "--junit", tmp_path / "junit.xml")
    assert result.exit_code == 1
    assert said in result.stdout
    (suite,) = JUnitXml.fromfile(str(tmp_path / "junit.xml"))
    (case,) = suite
    assert (suite.failures, case.name) == (1, "a <warm> spell")
    assert said in case.result[0].text

    assert check(tmp_path, text, "--update").exit_code == 0
    assert cli("test", tmp_path / "t.yaml").exit_code == 0
    assert (tmp_path / "t.yaml").read_text().startswith(TESTS.partition("    expect")[0])


def test_a_silence_is_broken_by_an_alert_still_firing_and_cannot_be_accepted(tmp_path):
    assert check(tmp_path, TESTS + "    silence: [{until: 50 s}, {from: 2 min}]\n").exit_code == 0
    result = check(tmp_path, TESTS + "    silence: [{from: 90 s, until: 100 s}]\n", "--update")
    assert result.exit_code == 1
    assert "noisy" in result.stdout


def test_an_update_that_a_silence_forbids_says_so_and_lists_each_event_once(tmp_path):
    text = TESTS.partition("      - {time: 62")[0] + "    silence: [{alert: warm}]\n"
    result = check(tmp_path, text, "--update")
    assert (result.exit_code, result.stdout.count("warm firing")) == (1, 1)
    assert "never updated" in result.stderr
    assert "updating" not in result.stderr
    assert (tmp_path / "t.yaml").read_text() == text


def test_mistakes_in_a_test_are_all_named_with_their_lines(tmp_path):
    result = check(tmp_path, TESTS.replace("t: 50 degF", "t: 50") + "    silence: [{alert: wram}]")
    assert result.exit_code == 2
    assert "t.yaml:8: tests[0].readings.probe[1]: 50 needs a unit" in result.stderr
    assert "t.yaml:13: tests[0].silence[0].alert: there is no alert wram" in result.stderr


def test_readings_and_events_count_from_the_same_zero(tmp_path):
    assert (
        check(
            tmp_path,
            TESTS.replace("time: 0 s", "time: 30 s").replace("0 degC, for: 59", "0 degC, for: 29"),
        ).exit_code
        == 0
    )


def test_a_reading_may_be_text_and_a_wrong_word_is_named(tmp_path):
    text = f"""
        config: {CONFIGS / "home.yaml"}
        tests:
          - name: the door
            readings:
              door: [{{time: 0 min, state: open}}, {{time: 5 min, state: Closed}}]
            expect:
              - {{time: 2 min, alert: left_open}}
              - {{time: 5 min, alert: left_open, state: resolved}}
    """
    assert (result := check(tmp_path, text)).exit_code == 0, result.output
    assert (
        "state is never opne" in check(tmp_path, text.replace("state: open", "state: opne")).stderr
    )


def test_a_blank_expect_is_filled_in(tmp_path):
    text = TESTS.partition("      - {time: 62")[0].replace("tests:", "Tests:")
    assert check(tmp_path, text, "--update").exit_code == 0
    assert "alert: warm" in (tmp_path / "t.yaml").read_text()


@pytest.mark.parametrize("silence", ["device: prboe", "from: 50 s, until: 0"])
def test_a_silence_that_nothing_could_break_fails(tmp_path, silence):
    result = check(tmp_path, f"{TESTS}    silence: [{{{silence}}}]\n")
    assert (result.exit_code, "void" in result.stdout) == (1, True)
