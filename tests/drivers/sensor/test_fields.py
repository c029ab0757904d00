"""Fields of text and switches; scale, offset and range; and what cannot be read."""

import json
import math

import numpy as np
import pytest
from click.testing import CliRunner
from pydantic import ValidationError

from streamuncertain.cli.main import main
from streamuncertain_drivers.mqtt import Mqtt
from streamuncertain_drivers.sensor import Sensor
from tests.logs import read_whole

DOOR = {"door": {"values": ["open", "closed"]}}
SHED = {"temp": {"unit": "degC"}, **DOOR}


def heard(fields, *lines):
    decoder = Sensor(fields=fields).decoder()
    decoder.feed("".join(f"{line}\n" for line in lines).encode(), 0.0)
    return {name: column.tolist() for name, column in decoder.take().columns.items()}


@pytest.mark.parametrize(
    "line",
    [
        "4,{}",
        "4 {}",
        "door={} temp=4",
        "Temp: 4 C Door: {}",
        "Door: {}\nTemp: 4",
        '{{"door": "{}", "temp": 4}}',
        "12:00,4,{}",
    ],
)
def test_a_word_is_read_as_its_place_among_the_values(tmp_path, line):
    lines, wanted = [line.format("closed"), line.format("OPEN")], {"temp": [4, 4], "door": [1, 0]}
    assert heard(SHED, *lines) == wanted
    (tmp_path / "log").write_text("\n".join(lines))
    log = read_whole(Sensor(fields=SHED, interval="1 s").read_log, tmp_path / "log")
    assert {"temp": log.temp, "door": log.door} == wanted


@pytest.mark.parametrize(
    ("field", "payloads", "wanted"),
    [
        ({"values": ["ON", "OFF"]}, ["ON", "online", "off", "true", '{"x": "OFF"}'], [0, 1, 0, 1]),
        ({"values": {True: "closed", False: "open"}}, ['{"x": false}', '{"x": true}'], [1, 0]),
        ({}, ["ON", "OFF", "true", '{"x": false}', "7"], [1, 0, 1, 0, 7]),
    ],
)
def test_a_switch_is_read_from_messages(field, payloads, wanted):
    decoder = Mqtt(broker="localhost", topic="pump", fields={"x": field}).decoder()
    for payload in payloads:
        decoder.feed(payload.encode(), 0.0, "pump")
    assert decoder.take().columns["x"].tolist() == wanted


def test_a_rule_compares_a_field_with_a_word(tmp_path):
    source = {"driver": "sensor", "fields": DOOR}
    config = {"sources": {"shed": source}, "alerts": {"ajar": {"when": 'shed.door == "open"'}}}
    (tmp_path / "c.yaml").write_text(json.dumps(config))
    (tmp_path / "log").write_text("time,door\n0:00:01,closed\n0:00:02,open\n0:00:03,closed\n")
    arguments = ["replay", f"{tmp_path}/c.yaml", f"{tmp_path}/log", "--format", "json"]
    events = map(json.loads, CliRunner().invoke(main, arguments).stdout.splitlines())
    assert [(e["time"][-3:-1], e["state"]) for e in events] == [
        ("02", "firing"),
        ("03", "resolved"),
    ]


def test_a_word_before_a_plain_number_is_its_label_and_not_a_switch():
    assert heard({"count": {}}, "Reading: count 5", "count: ON") == {"count": [5, 1]}


def test_scale_then_offset_then_range():
    field = {"unit": "degF", "scale": 0.1, "offset": "-1 degC", "range": ["-1 degC", "50 degC"]}
    got = heard({"t": field | {"ignore": 500}, "n": {}}, "320,1", "410,1", "500,1", "1270,1")
    assert got["t"] == pytest.approx([-1, 4, math.nan, math.nan], nan_ok=True)


@pytest.mark.parametrize(
    ("lines", "warning"),
    [
        (["4,open", "4,ajar", "4,ajar"], "door cannot be read from 'ajar'"),
        (["temp=4 door=ajar"], "door cannot be read from 'ajar'"),
        (['{"temp": "warm", "door": "open"}'], "temp cannot be read from 'warm'"),
        (['{"temp": 4, "contact": "open"}'] * 60, "door is in none of the first 50 records"),
    ],
)
def test_a_field_that_cannot_be_read_is_named_once(caplog, lines, warning):
    assert np.isnan(heard(SHED, *lines)[warning[:4]][-1])
    [message] = caplog.messages
    assert warning in message


@pytest.mark.parametrize(
    ("field", "complaint"),
    [
        ({"values": ["a"], "unit": "m"}, "no meaning"),
        ({"values": "open"}, "must list"),
        ({"scale": 0}, "cannot be 0"),
        ({"unit": "m", "range": ["2 m", "1 m"]}, "lower limit first"),
        ({"unit": "m", "range": [0, "1 m"]}, "needs a unit"),
        ({"unit": "m", "offset": "1 kg"}, "is a length"),
    ],
)
def test_wrong_settings_are_refused(field, complaint):
    with pytest.raises(ValidationError, match=complaint):
        Sensor(fields={"x": field})
