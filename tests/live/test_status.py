"""`status`, of a live run on a pseudo-terminal."""

import json
from datetime import UTC, datetime
from itertools import count

import httpx
import trio

import streamuncertain as su
from tests.conftest import free_port
from tests.devices import Device
from tests.nmea_text import gga, rmc


async def test_a_rule_outside_its_hours_is_waiting(tmp_path):
    hour = datetime.now(UTC).hour
    alert = {
        "when": "gps.speed < 99 kn",
        "during": f"{(hour + 3) % 24:02}:00-{(hour + 4) % 24:02}:00",
    }
    with Device(tmp_path / "gps") as gps:
        sources = {"gps": {"driver": "nmea", "port": gps.name}}
        async with su.watch(
            {"time_zone": "UTC", "sources": sources, "alerts": {"a": alert}}
        ) as run:
            assert "outside its hours" in await run.command("status")


async def test_a_phone_that_goes_by_another_name_shows_at_once():
    address = f"127.0.0.1:{free_port()}"
    phones = {"driver": "http", "listen": address, "devices": ["anna", "ben"]}
    config = {"sources": {"phones": phones}, "alerts": {"a": {"when": "phones.speed > 99 kn"}}}
    async with su.watch(config) as run, httpx.AsyncClient(trust_env=False) as client:
        with trio.fail_after(60):
            while "connected" in await run.command("status"):
                await trio.sleep(0.02)
        for name in ("anna", "ben/pixel"):
            await client.post(f"http://{address}", json={"id": name, "lat": 50, "lon": -5})
        wanted = "from anna; not in the config: ben/pixel; not heard since the start: ben\n"
        assert wanted in await run.command("status")


async def test_a_siren_that_cannot_sound_shows_before_any_alarm(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    sources = {"gps": {"driver": "nmea", "port": str(tmp_path / "gps")}}
    async with su.watch({"sources": sources, "sinks": {"siren": {"use": "sound"}}}) as run:
        assert "siren cannot sound: install" in await run.command("status")
        (tmp_path / "aplay").touch(mode=0o755)
        assert "siren" not in await run.command("status")


async def test_status_has_each_state_and_the_present_value(tmp_path):
    seconds = count()

    async def until(wanted, minutes=20.0):
        """Sends fixes, unless `minutes` is None, until the lines have these states."""
        with trio.fail_after(60):
            while True:
                lines = map(json.loads, (await run.command("status", as_json=True)).splitlines())
                if [line["state"] for line in lines] == wanted.split():
                    return await run.command("status")
                for second in (next(seconds) for _ in range(10 if minutes else 0)):
                    gps.say(
                        gga(second, minutes=minutes) + rmc(second, knots="0.0", minutes=minutes)
                    )
                await trio.sleep(0.02)

    with Device(tmp_path / "gps") as gps:
        config = {
            "sources": {"gps": {"driver": "nmea", "port": gps.name}},
            "stages": {
                "hook": {"use": "anchor", "input": "gps", "cable": "40 m", "bow_to_gps": "8 m"}
            },
            "alerts": {
                "dragging": {"when": "hook.dragging"},
                "far": {"when": "hook.distance > 100 m", "for": "10 h"},
            },
        }
        async with su.watch(config) as run:
            assert "it needs gps" in await until("silent finding unknown unknown", None)
            await until("heard finding waiting waiting")
            await run.command("mark")
            assert "m from the anchor" in await until("heard watching quiet quiet")
            await until("heard watching firing pending", 20.1)
            await run.command("ack", for_s=600)
            assert "snoozed for 10 min more" in await run.command("status")
            await run.command("disarm")
            await until("heard weighed disarmed disarmed", 20.1)


async def test_a_source_is_silent_as_soon_as_its_outage_is_told():
    address = f"127.0.0.1:{free_port()}"
    phones = {"driver": "http", "listen": address, "stale_after": "8 s"}
    config = {"sources": {"phones": phones}, "alerts": {"a": {"when": "phones.speed > 99 kn"}}}
    async with su.watch(config) as run, httpx.AsyncClient(trust_env=False) as client:
        with trio.fail_after(60):
            while "connected" in await run.command("status"):
                await trio.sleep(0.02)
            for name in ("ben", "anna", "ben"):  # The first may wait for the compiler.
                await client.post(f"http://{address}", json={"id": name, "lat": 50, "lon": -5})
                await trio.sleep(0.5)
            while "heard" in (status := await run.command("status")):
                assert "silent:" not in status
                await trio.sleep(0.1)
        assert "phones  silent" in status and "it needs phones" in status
