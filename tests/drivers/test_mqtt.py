"""The MQTT driver, against a real broker and messages as devices send them."""

import io
import json
import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from streamuncertain.errors import InputError
from streamuncertain.pipeline.driver import Log
from streamuncertain_drivers.mqtt import Mqtt
from tests.devices import listening_to, until
from tests.logs import with_values
from tests.nmea_text import rmc

NOW_S = 1.8e9
PROBE = {"temperature": {"unit": "degF", "ignore": -127}}
PHONE = {"_type": "location", "lat": 47.6, "lon": -122.3, "tst": NOW_S - 5, "acc": 12, "vel": 36}


def source(topic="home/+/state", broker="localhost", **settings):
    return Mqtt(broker=broker, topic=topic, **settings)


def decode(mqtt, *messages):
    decoder = mqtt.decoder()
    for topic, message in messages:
        decoder.feed(json.dumps(message).encode(), NOW_S, topic)
    return with_values(decoder.take()), decoder.rejected


def read(mqtt, content, name="saved.log"):
    stream = io.BufferedReader(io.BytesIO(content))
    return list(map(with_values, mqtt.read_log(Log(Path(name), stream, Counter()))))


async def test_many_devices_come_through_a_broker_and_retained_messages_are_kept_apart(mosquitto):
    mqtt = source(broker=f"127.0.0.1:{mosquitto}", fields=PROBE)
    async with mqtt.connect() as publisher:
        await publisher.publish("home/dead/state", '{"temperature": 0}', retain=True)
        async with listening_to(mqtt) as ear:
            for number in range(50):
                await publisher.publish(f"home/{number}/state", '{"temperature": 212}', retain=True)
            await until(lambda: len(ear.messages) >= 50)
    readings = ear.decoded_by(mqtt)
    assert readings.device == [str(number) for number in range(50)]
    assert readings.columns["temperature"] == pytest.approx(100)
    assert [topic for _, topic in ear.retained] == ["home/dead/state"]


def test_owntracks_gives_locations_only():
    readings, rejected = decode(
        source("owntracks/#"),
        ("owntracks/ann/phone", PHONE | {"cog": -1}),
        ("owntracks/ann/phone/waypoint", PHONE | {"_type": "waypoint"}),
        ("owntracks/ann/phone", {"_type": "lwt", "tst": NOW_S}),
        ("owntracks/bo/phone", PHONE | {"lat": 91}),
    )
    assert (readings.device, readings.time_s.tolist()) == (["ann/phone"], [NOW_S - 5])
    assert {name: column.item() for name, column in readings.columns.items()} == pytest.approx(
        {"lat": 47.6, "lon": -122.3, "speed_mps": 10, "accuracy_m": 12} | {"course_deg": math.nan},
        nan_ok=True,
    )
    assert rejected == {"no position": 2, "no valid position": 1}


@pytest.mark.parametrize(
    ("key", "message"),
    [(None, 50), (None, {"Temperature": "50"}), ("AM2301.Temp", {"AM2301": {"Temp": 50}})],
)
def test_a_reading_is_found_as_devices_send_it(key, message):
    mqtt = source("probe", fields={"temperature": {"unit": "degF", "key": key}})
    readings, _ = decode(mqtt, ("probe", message))
    assert readings.columns["temperature"] == pytest.approx([10])
    assert readings.device is None


@pytest.mark.parametrize("value", [-127, None, "nan", "offline", [1]])
def test_an_invalid_value_is_no_record(value):
    readings, rejected = decode(source(fields=PROBE), ("home/a/state", {"temperature": value}))
    assert not readings
    assert rejected["no reading"] == 1


def test_an_error_code_names_its_device_but_a_message_without_the_field_does_not():
    decoder = source(fields=PROBE).decoder()
    decoder.feed(b'{"temperature": -127}', NOW_S, "home/shed/state")
    decoder.feed(b'{"brightness": 80}', NOW_S, "home/lamp/state")
    readings = decoder.take()
    assert (readings.device, readings.partial.tolist()) == (["shed"], [True])


@pytest.mark.parametrize("time", [1_718_452_800, 1_718_452_800_000, "2024-06-15T14:00:00+02:00"])
def test_a_message_may_name_its_device_and_time(time):
    mqtt = source("all", fields=PROBE, device_key="id", time_key="at")
    readings, _ = decode(mqtt, ("all", {"id": 7, "at": time, "temperature": 1}))
    assert (readings.device, readings.time_s.tolist()) == (["7"], [1_718_452_800])


scalars = st.none() | st.floats() | st.integers() | st.text(max_size=5) | st.just(10**400)
keys = st.sampled_from(["lat", "lon", "tst", "_type", "vel", "temperature"])
messages = st.recursive(scalars, lambda inner: st.dictionaries(keys, inner) | st.lists(inner))


@given(st.lists(st.binary() | messages.map(lambda m: json.dumps(m).encode()), max_size=8))
def test_any_message_is_used_or_counted(payloads):
    payloads += [b"[" * 60_000, b"1" * 70_000]
    decoder = source(fields=PROBE, position=True).decoder()
    for payload in payloads:
        decoder.feed(payload, NOW_S, "home/a/state")
    readings = with_values(decoder.take())
    del decoder.rejected["unreadable temperature"]
    assert len(readings or ()) + decoder.rejected.total() == len(payloads)
    assert not readings or np.isfinite(readings.time_s).all()


def test_saved_messages_replay():
    content = (
        b'1718452800.250000000 home/cold room/state {"temperature": 32}\n'
        b'1718452801.000000000 garden/shed {"temperature": 99}\n'
        b"2024-06-15T12:00:02+0000 home/b/state 50\n"
    )
    (readings,) = read(source(fields=PROBE), content)
    assert readings.device == ["cold room", "b"]
    assert readings.time_s.tolist() == [1_718_452_800.25, 1_718_452_802]
    with pytest.raises(InputError, match="mosquitto_sub"):
        read(source(fields=PROBE), b"home/a/state 1\n")


@pytest.mark.parametrize("content", [rmc(0), b"time,lat,lon\n2024-06-15T12:00:00Z,10.5,20.5\n"])
def test_a_track_replays_as_one_device(content):
    assert read(source(), content, "van.log")[0].device == ["van"]


@pytest.mark.parametrize("topic", ["home/#/state", "home/a+", ""])
def test_a_wrong_pattern_is_refused_on_load(topic):
    with pytest.raises(ValidationError):
        source(topic)


def test_a_table_gives_both_positions_and_fields():
    content = b"time,device,lat,lon,temperature\n1777636800,a,10.5,20.5,50\n"
    (readings,) = read(source(fields=PROBE, position=True), content, "vans.csv")
    row = {name: column.item() for name, column in readings.columns.items()}
    assert row == pytest.approx({"temperature": 10, "lat": 10.5, "lon": 20.5})


@pytest.mark.parametrize("fields", [{}, PROBE])
def test_a_table_names_its_devices(fields):
    content = (
        b"time,Device,lat,lon,temperature\n2024-06-15T12:00:00Z,a,10.5,20.5,32\n"
        b"2024-06-15T12:00:00Z,gone,,,\n2024-06-15T12:00:00Z,b,10.5,20.5,50\n"
    )
    (readings,) = read(source(fields=fields), content, "all.csv")
    assert readings.device == ["a", "b"]
    assert not fields or readings.columns["temperature"] == pytest.approx([0, 10])


def test_a_retained_message_is_used_only_if_it_states_its_time():
    decoder = source("owntracks/+").decoder()
    for device, message in (("undated", {"lat": 1, "lon": 2}), ("dated", PHONE), ("bad", [])):
        decoder.feed_retained(json.dumps(message).encode(), NOW_S, f"owntracks/{device}")
    decoder.feed(json.dumps(PHONE).encode(), NOW_S, "owntracks/live")
    readings = decoder.take()
    assert (readings.device, readings.retained.tolist()) == (["dated", "live"], [True, False])
    assert readings.time_s.tolist() == [NOW_S - 5] * 2


async def test_a_shared_subscription_names_devices_as_any_other(mosquitto):
    mqtt = source("$share/watchers/home/+/state", f"127.0.0.1:{mosquitto}", fields=PROBE)
    async with mqtt.connect() as publisher, listening_to(mqtt) as ear:
        await publisher.publish("home/shed/state", "212")
        await until(lambda: ear.messages)
    assert ear.decoded_by(mqtt).device == ["shed"]
