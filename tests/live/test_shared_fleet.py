"""A fleet shared between several processes, by the broker's own topics."""

import json
import time
from contextlib import ExitStack

import numpy as np
import paho.mqtt.publish

from benchmarks.running import running
from tests import cities
from tests.conftest import wait_until

DEPOTS = ("north", "south")


def test_two_processes_give_the_events_of_one(tmp_path, mosquitto):
    rng, vans = np.random.default_rng(3), 8
    sites = [cities.site(f"z{n}", at) for n, at in enumerate(cities.scattered(rng, 12, 1200))]
    zones = cities.sites_file(tmp_path, [*sites, cities.site("Garage", -5000)])
    places_m = np.vstack([cities.drives(rng, vans, 20, 1200), np.full((4, vans), -5000)])
    source = cities.VANS | {
        "broker": f"127.0.0.1:{mosquitto}",
        "topic": "fleet/+/+",
        "time_key": "t",
    }
    shares = {"all": {}} | {depot: {"only": f"fleet/{depot}/+"} for depot in DEPOTS}

    def events(name, of="/v"):
        path = tmp_path / name / "events.jsonl"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        found = (event for event in map(json.loads, lines) if of in event["device"])
        return sorted(found, key=lambda event: event["id"])

    def in_garage(*names):
        return sum(event.get("zone") == "Garage" for name in names for event in events(name))

    def publish(messages):
        paho.mqtt.publish.multiple(messages, hostname="127.0.0.1", port=mosquitto)

    def all_have_subscribed():
        message = json.dumps(cities.fix(-5000) | {"t": time.time()})
        publish([(f"fleet/{depot}/scout", message, 1) for depot in DEPOTS])
        return all(events(name, of="/scout") for name in shares)

    with ExitStack() as stack:
        for name, share in shares.items():
            (folder := tmp_path / name).mkdir()
            sinks = {"log": {"use": "file", "path": "events.jsonl"}}
            config = {"sources": {"s": source | share}, "zones": zones, "sinks": sinks}
            config["alerts"] = {"visit": cities.VISIT}
            stack.enter_context(running(json.dumps(config), folder))
        wait_until(all_have_subscribed)
        start_s = round(time.time()) - 10 * len(places_m)
        messages = [
            (
                f"fleet/{DEPOTS[van % 2]}/v{van}",
                json.dumps(cities.fix(at) | {"t": start_s + 10 * step}),
                1,
            )
            for (step, van), at in np.ndenumerate(places_m)
        ]
        publish(messages)
        wait_until(lambda: in_garage("all") == in_garage(*DEPOTS) == vans)

    north, south = map(events, DEPOTS)
    assert min(len(north), len(south)) > 10
    assert sorted(north + south, key=lambda event: event["id"]) == events("all")
