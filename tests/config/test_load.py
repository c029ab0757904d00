import pytest

from streamuncertain.config.load import load_config
from streamuncertain.errors import InputError
from tests.pipelines import cli, write

GPS = "sources:\n  gps: {driver: nmea, port: auto}\n"


def complaint(tmp_path, text):
    with pytest.raises(InputError) as caught:
        load_config(write(tmp_path, "c.yaml", text))
    return str(caught.value).replace(f"{tmp_path}/", "")


def test_every_mistake_is_reported_at_once_with_its_line(tmp_path):
    config = """\
        sources:
          gps: {driver: nmea, port: auto}
          aux: {driver: nmae}
        zones:
          yard:
            circle: {lat: 1, lon: 2, radus: 30 m}
        alerts:
          fast:
            when: gps.sped > 7 mph
            probability: 95
            for: 5 m
          left:
            when: outside(gps.position, yard) and aux.speed > 1 kn
            severity: critcal
        sink: {}
        """
    result = cli("validate", write(tmp_path, "c.yaml", config))
    assert result.exit_code == 2
    assert result.stderr.replace(f"{tmp_path}/", "").splitlines() == [
        "c.yaml:3: sources.aux.driver: there is no driver named 'nmae'.",
        "  Did you mean nmea?",
        "c.yaml:6: zones.yard.circle.radus is not a setting.",
        "  Did you mean radius?",
        "c.yaml:9: alerts.fast.when: there is no variable gps.sped.",
        "  Did you mean gps.speed?",
        "c.yaml:10: alerts.fast.probability is 95, but must lie between 0 and 1, ends excluded.",
        "  For 95%, write 0.95",
        "c.yaml:11: alerts.fast.for: 5 m is a length, but a duration is needed.",
        "  Did you mean 5 min?",
        "c.yaml:14: alerts.left.severity is 'critcal', which is not a choice.",
        "  Did you mean critical?",
        "c.yaml:15: sink is not a section.",
        "  Did you mean sinks?",
    ]


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25))
MERGES = "a0: &a0 {k: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40)
)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "needs at least one source"),
        ("- a\n- b", "is not a config"),
        ("sources:\n\tgps: 1", "c.yaml:2: is not valid YAML"),
        (GPS + "  gps: {driver: nmea}", "Remove or rename"),
        (GPS + "  my-gps: {driver: nmea}", "as in my_gps"),
        (GPS + "alerts:\n  - when: x", "must hold named entries"),
        (GPS + "alerts: {a: {when: gps.speed}}", "a condition is needed"),
        (GPS + "alerts: {a: {when: 1 > 0}}", "reads no source"),
        (GPS + "alerts: {a: {}}", "alerts.a.when is missing"),
        (GPS + "alerts: {a: {when: gps.speed > 0, clear_probability: 0.99}}", "must be below"),
        (GPS + "alerts: {a: {when: gps.speed > 0, message: '{gps.speed:ft}'}}", "shown in ft"),
        (GPS + "stages: {w: {use: priors, input: gsp, priors: [walking_speed]}}", "mean gps"),
        (
            GPS + "stages: {a: {use: expression, define: {x: b.x}},"
            " b: {use: expression, define: {x: a.x}}}",
            "in a circle",
        ),
        (GPS + "sinks: {ops: {use: webhook, url: '${NOT_SET}'}}", "NOT_SET is not set"),
        (ALIASES, "aliases"),
        (MERGES, "aliases"),
        ("a: &a [*a]", "nested"),
        ("[" * 600, "nested"),
        ("\x00\x01", "is not YAML"),
    ],
    ids=lambda text: text[-30:],
)
def test_a_bad_config_is_refused_plainly(tmp_path, text, said):
    assert said in complaint(tmp_path, text)


@pytest.mark.parametrize(
    ("alerts", "said"),
    [
        ("{when: gps.speed > 1 kn}", "where a name is needed"),
        ("{a: {when: max(gps.speed, 1 kn) > 2 kn}}", "quote a value that holds a comma"),
        ("{a: {when: gps.speed > 1 kn for 5 s}}", "a setting of its own"),
        ("{a: {when: gps.speed > 1 kn, for: }}", "for is left blank"),
        ("{a: {when: gps.speed > 1 kn, for: 1h30m}}", "one number and one unit"),
        ("{a: {when: [gps.speed > 1 kn]}}", "not a list"),
        ("{a: {when: gps.speed > 1 kn, probability: 0.9999999999}}", "too near to certainty"),
        ("{}\nstages: {s: {use: expression, define: {a: s.b}}}", "cannot read itself"),
        ("{}\n---\nzones:", "one document"),
        ("{}\nzones: {a: {lat: 1, lon: 2, radius: 9 m}}", "outside any circle"),
        ("{}\nzones: {a: {circle: {lat: 50°09.24'N, lon: 2, radius: 9 m}}}", "decimal degrees"),
        ("{}\nzones: {a: {circle: {lat: -122, lon: 47, radius: 9 m}}}", "±90 for lat"),
    ],
)
def test_an_ordinary_slip_is_named(tmp_path, alerts, said):
    assert said in complaint(tmp_path, f"{GPS}alerts: {alerts}")


def test_letter_case_does_not_matter_in_settings_and_choices(tmp_path):
    text = """
        Sources: {Gps: {Driver: NMEA, Port: auto}}
        Zones: {Yard: {Circle: {Lat: 1, Lon: 2, Radius: 3 m}}}
        ALERTS: {Fast: {When: Gps.speed > 1 kn, For: 0, Severity: Critical}}
        """
    plan = load_config(write(tmp_path, "c.yaml", text))
    assert (plan.rules["Fast"].settings.severity, plan.zones["Yard"].lon) == ("critical", 2)


@pytest.mark.parametrize("password", ["*hunter2", "!hunter2"])
def test_a_password_that_looks_like_syntax_is_not_echoed(tmp_path, password):
    assert "hunter2" not in complaint(tmp_path, f"sinks:\n  a:\n    password: {password}\n")


@pytest.mark.parametrize("secret", ["hunter2hunter2", "hunter2\\'\"x"])
def test_a_secret_is_never_echoed(tmp_path, monkeypatch, secret):
    monkeypatch.setenv("TOKEN", secret)
    said = complaint(tmp_path, GPS + "sinks: {ops: {use: console, severity: '${TOKEN}'}}")
    assert "hunter2" not in said
    assert "${TOKEN}" in said


def test_a_replay_needs_no_secrets(tmp_path):
    text = "sources: {gps: {driver: nmea, port: '${A}'}}\nsinks: {o: {use: webhook, url: '${B}'}}"
    assert list(load_config(write(tmp_path, "c.yaml", text), live=False).sources) == ["gps"]


def test_a_replay_needs_no_broker_but_does_need_what_changes_its_events(tmp_path):
    text = "sources: {v: {driver: mqtt, broker: '${UNSET}', topic: a/+, accuracy: 5 m}}"
    assert list(load_config(write(tmp_path, "c.yaml", text), live=False).sources) == ["v"]
    for bad in (text.replace("5 m", "'${WIDTH}'"), "sources: {v: ['${WIDTH}']}"):
        with pytest.raises(InputError, match="WIDTH is not set"):
            load_config(write(tmp_path, "c.yaml", bad), live=False)


def test_stages_run_after_their_inputs_in_any_written_order(tmp_path):
    stages = """stages:
      second: {use: expression, define: {x: first.x * 2}}
      first: {use: expression, define: {x: gps.speed}}"""
    assert list(load_config(write(tmp_path, "c.yaml", GPS + stages)).stages) == ["first", "second"]


def test_a_fingerprint_follows_meaning_and_not_spelling(tmp_path):
    def fingerprint(alert):
        config = write(tmp_path, "c.yaml", f"{GPS}alerts: {{a: {{{alert}}}}}")
        return load_config(config).rules["a"].fingerprint

    first = fingerprint("when: gps.speed > 2 kn")
    assert fingerprint("when: (gps.speed>2 knots), severity: critical") == first
    assert fingerprint("when: gps.speed > 2.0000001 kn") != first
    assert fingerprint("when: gps.speed > 2 kn, for: 1 s") == first


def test_a_fingerprint_follows_a_zones_file_and_a_sources_fields_but_not_its_port(tmp_path):
    def fingerprint(probe="port: COM1, fields: {t: {unit: degC, key: a}}", north=1):
        ring = f"[[0, 0], [1, 0], [0, {north}], [0, 0]]"
        write(tmp_path, "z.geojson", f'{{"type": "Polygon", "coordinates": [{ring}]}}')
        text = f"{GPS}  p: {{driver: sensor, {probe}}}\nzones: {{z: {{file: z.geojson}}}}\n"
        text += "alerts: {a: {when: 'inside(gps.position, z) and p.t > 1 degC'}}"
        return load_config(write(tmp_path, "c.yaml", text)).rules["a"].fingerprint

    first = fingerprint()
    assert fingerprint("fields: {t: {key: a, unit: degC}}, port: COM2, stale_after: 1 h") == first
    assert fingerprint("port: COM1, fields: {t: {unit: degC, key: b}}") != first
    assert fingerprint(north=2) != first


def test_a_log_in_the_configs_place_is_called_so(tmp_path):
    assert "before any log" in complaint(tmp_path, "time,t\n0,1\n")


def test_an_unset_variable_is_one_mistake(tmp_path):
    said = complaint(tmp_path, GPS + "sinks: {o: {use: webhook, url: '${UNSET}'}}")
    assert said.count("sinks.o.url") == 1


@pytest.mark.parametrize(
    "source",
    [
        "{driver: mqtt, broker: localhost, topic: a, username: ann, password:hunter2}",
        "{driver: mqtt, broker: localhost, topic: a, username: ann, Password=hunter2}",
        "{driver: mqtt, broker: localhost, topic: a, username: ann, pasword:hunter2}",
        "{driver: mqtt, broker: localhost, topic: a, username: ann, password hunter2}",
        "{driver: mqtt, broker: localhost, topic: a, username: ann, password: a,b,hunter2}",
        "{driver: mqtt, broker: localhost, topic: a, username: ann, password:a,hunter2}",
        "{driver: mqtt, password:hunter2, password:hunter2}",
        "{driver: mqtt password:hunter2}",
        "\n    driver: mqtt\n      password:hunter2",
        "\n    driver: mqtt\n    password:hunter2\n    topic: a",
    ],
)
def test_a_mistyped_password_is_not_shown(tmp_path, source):
    text = complaint(tmp_path, f"sources:\n  home: {source}\n")
    assert text.startswith("c.yaml:") and "hunter2" not in text


def test_a_missing_space_is_named(tmp_path):
    assert complaint(tmp_path, "sources:\n  gps: {driver: nmea, port:COM3}\n").splitlines() == [
        "c.yaml:2: sources.gps.port:… is not a setting.",
        "  Put a colon and a space after the name: `port: …`",
    ]


def test_the_time_zone_is_checked_and_its_letter_case_is_free(tmp_path):
    plan = load_config(write(tmp_path, "c.yaml", f"Time_Zone: europe/oslo\n{GPS}"))
    assert plan.time_zone.key == "Europe/Oslo"
    assert load_config(write(tmp_path, "c.yaml", GPS)).time_zone is None
    assert complaint(tmp_path, f"{GPS}time_zone: Europe/Olso\n").splitlines() == [
        "c.yaml:3: time_zone: 'Europe/Olso' is not a time zone.",
        "  Did you mean Europe/Oslo?",
    ]
