"""Publishing, to a real broker."""

import json
import re
import socket
from contextlib import asynccontextmanager
from functools import partial

import httpx
import pytest
import trio
from prometheus_client.parser import text_string_to_metric_families

import streamuncertain as su
from benchmarks.running import running
from streamuncertain.transports.mqtt import Broker
from tests.alerts.notifying import eventually
from tests.conftest import free_port, is_listening

FIELDS = {"t": {"unit": "degF", "noise": "1 degF"}, "door": {"values": ["open", "shut"]}}


def cellar(port, broker, **source):
    return {
        "sources": {"s": {"driver": "http", "listen": port, "fields": FIELDS, **source}},
        "alerts": {"warm": {"when": "s.t > 40 degF"}},
        "publish": {"broker": broker, "topic": "cellar", "every": "0.1 s"},
    }


async def report(port, device, **fields):
    await eventually(lambda: is_listening(port))
    async with httpx.AsyncClient(trust_env=False, timeout=60) as client:
        await client.post(f"http://127.0.0.1:{port}/", params={"id": device}, json=fields)


@asynccontextmanager
async def retained(broker):
    """What the broker holds, kept up to date."""
    held = {}

    async def follow():
        while messages := await session.receive():
            session.acknowledge(each.packet_id for each in messages)
            for topic, payload, *_ in messages:
                held[topic] = json.loads(payload) if payload[:1] == b"{" else payload.decode()
                if not payload:
                    del held[topic]

    async with Broker(broker=broker).connect() as session, trio.open_nursery() as nursery:
        nursery.start_soon(follow)
        await session.subscribe("#")
        yield held
        nursery.cancel_scope.cancel()


def names(held):
    return sorted(each["name"] for topic, each in held.items() if topic.endswith("/config"))


@pytest.fixture
def broker(mosquitto):
    return f"mqtt://127.0.0.1:{mosquitto}"


async def test_estimates_probabilities_and_states_and_the_will(broker):
    port, warm = free_port(), "cellar/alerts/warm/a%2Fb"
    async with retained(broker) as held:
        async with su.watch(cellar(port, broker)):
            await report(port, "a/b", t=39, door="shut")
            await eventually(lambda: len(names(held)) == 5 and "cellar/status" in held)
            estimate = held["cellar/values/s/t/a%2Fb"]
            found = [estimate[each] for each in ("low", "value", "high")]
            assert found == pytest.approx([39 - 1.96, 39, 39 + 1.96], abs=0.4)
            assert estimate["unit"] == "°F"
            assert held["cellar/values/s/door/a%2Fb"]["value"] == "shut"
            assert held[warm] == {"state": "quiet", "probability": pytest.approx(0.159, abs=0.05)}
            assert held["cellar/status"] == "online"
            await report(port, "a/b", t=60)
            await eventually(lambda: held[warm] == {"state": "firing", "probability": 1})
        await eventually(lambda: held["cellar/status"] == "offline")
    assert names(held) == ["s door", "s stale", "s t", "warm", "warm probability"]
    for topic in (each for each in held if each.endswith("/config")):
        assert re.fullmatch(r"homeassistant/\w+/[\w-]+/[\w-]+/config", topic, re.ASCII)
        assert held[topic]["state_topic"] in held


async def test_each_device_is_stale_while_one_event_stands_for_them_all(broker):
    port = free_port()
    async with retained(broker) as held, su.watch(cellar(port, broker, stale_after="3 s")):
        for device in "abc":
            await report(port, device, t=10)
        topics = [f"cellar/alerts/s.stale/{device}" for device in "abc"]
        await eventually(lambda: all(held.get(each) == {"state": "firing"} for each in topics))


async def test_a_silent_device_has_no_value_and_its_alert_is_not_quiet(broker):
    port = free_port()
    async with retained(broker) as held, su.watch(cellar(port, broker, stale_after="1 s")) as run:
        await report(port, "a", t=10)
        await eventually(lambda: held.get("cellar/alerts/s.stale/a") == {"state": "firing"})
        await eventually(lambda: held.get("cellar/values/s/t/a", {}).get("value", 0) is None)
        await eventually(lambda: held["cellar/alerts/warm/a"]["state"] == "unknown")
        await run.command("forget", device="a")
        await eventually(lambda: list(held) == ["cellar/status"])


async def test_entities_go_with_their_rule_at_a_reload_and_at_a_restart(broker):
    config = cellar(free_port(), broker, devices=["a"])
    config["alerts"]["ajar"] = {"when": 's.door == "open"'}
    async with retained(broker) as held:
        async with su.watch(config) as run:
            await eventually(lambda: len(names(held)) == 7)
            del config["alerts"]["ajar"]
            config["sources"]["s"]["fields"] = FIELDS | {"rh": {"unit": "%"}}
            await report(config["sources"]["s"]["listen"], "a", t=10)
            await run.reload(config)
            await eventually(lambda: len(names(held)) == 6)
            await eventually(lambda: held["cellar/values/s/t/a"]["value"] is not None)
        async with su.watch(config | {"alerts": {}}):
            await eventually(lambda: names(held) == ["s door", "s rh", "s stale", "s t"])


def test_metrics_have_each_devices_estimates_and_states(tmp_path):
    port, page = free_port(), free_port()
    config = cellar(port, "")
    del config["publish"]
    with running(json.dumps(config), tmp_path, "--dashboard-address", str(page)):
        trio.run(partial(report, port, 'a"b', t=39))
        text = httpx.get(f"http://127.0.0.1:{page}/metrics", trust_env=False, timeout=60).text
    samples = (each for family in text_string_to_metric_families(text) for each in family.samples)
    found = {
        (each.name.removeprefix("streamuncertain_"), each.labels.get("state")): each.value
        for each in samples
        if each.labels.get("device") == 'a"b'
    }
    assert found.pop(("rule_probability", None)) == pytest.approx(0.159, abs=0.05)
    assert found.pop(("alert_state", "quiet")) == 1
    assert list(found.values()) == pytest.approx([39, 39 - 1.96, 39 + 1.96], abs=0.4)


async def test_the_sinks_hear_when_publishing_stops_and_resumes(broker, tmp_path, monkeypatch):
    monkeypatch.setattr("streamuncertain.delivery.publishing.STUCK_AFTER_S", 0.0)
    told = tmp_path / "told.jsonl"
    config = cellar(free_port(), f"127.0.0.1:{free_port()}")
    config["sinks"] = {"log": {"use": "file", "path": str(told)}}
    async with su.watch(config) as run:
        await eventually(lambda: told.exists() and told.read_text())
        config["publish"]["broker"] = broker
        await run.reload(config)
        await eventually(lambda: "publishing again" in told.read_text())
    events = map(json.loads, told.read_text().splitlines())
    assert [(each["alert"], each["state"]) for each in events] == [
        ("pipeline.unpublished", "firing"),
        ("pipeline.unpublished", "resolved"),
    ]


async def test_a_broker_that_never_answers_delays_no_alert():
    port = free_port()
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        async with su.watch(cellar(port, f"127.0.0.1:{deaf.getsockname()[1]}")) as run:
            await report(port, "a", t=60)
            assert (await anext(run.events)).alert == "warm"
