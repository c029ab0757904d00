"""`su.watch`, and what a live run promises: prompt stamps, supervision, and whole recordings."""

import asyncio
import itertools
import json
import subprocess
import sys
import time
from contextlib import ExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import trio

import streamuncertain as su
from streamuncertain.config.load import load_config
from streamuncertain.errors import InputError
from streamuncertain.live import feed, packets, recording
from streamuncertain.live.run import open_live_run
from streamuncertain.runner.replay import replay_events
from tests.devices import Device, until
from tests.nmea_text import sentence
from tests.pipelines import NOON_S, write

MODELS = """
import time
from streamuncertain.filtering import normal

def slow(state, reading):
    time.sleep(reading.value)
    state.level = normal(reading.value, 1)

def fragile(state, reading):
    state.level = normal(1 / reading.value, 0.01)
"""


def probe(device):
    return {"driver": "sensor", "port": device.name, "fields": {"x": {"noise": 0.01}}}


def own_filter(tmp_path, model):
    model = f"{write(tmp_path, 'models.py', MODELS)}:{model}"
    return {"use": "filter", "input": "a.x", "model": model, "outputs": {"level": None}}


def fix(second, minutes=0.0):
    clock = f"12{second // 60:02}{second % 60:02}.00"
    return sentence(f"GPRMC,{clock},A,50{minutes:07.4f},N,00500.0000,E,0.0,0.0,010526,,,A")


@pytest.fixture
def devices(tmp_path):
    with ExitStack() as stack:
        yield [stack.enter_context(Device(tmp_path / name)) for name in ("ttyA", "ttyB")]


@asynccontextmanager
async def running(plan, tmp_path, record=None):
    """Gives the run and all of its judgements, once every source is connected."""
    seen = []
    async with open_live_run(plan, tmp_path / "state", record) as run, trio.open_nursery() as tasks:
        tasks.start_soon(run.watch, [seen.append])
        await until(lambda: run.feed.connected == set(plan.sources))
        yield run, seen
        run.feed.stop()


def events_of(seen):
    return [event for judgement in seen for event in judgement.outcome.events]


def told(seen):
    return [(event.alert, event.state) for event in events_of(seen)]


async def keep_saying(device, line, condition):
    with trio.fail_after(60):
        while not condition():
            device.say(line)
            await trio.sleep(0.02)


async def test_a_program_reads_estimates_and_events_and_gives_commands(devices, nursery, capfd):
    async def talk():
        for second in range(3000):
            devices[0].say(fix(second, 0.01 * max(second - marked_at, 0)))
            now[:] = [second]
            await trio.sleep(0.02)

    marked_at, now = 3000, []
    config = {
        "sources": {"gps": {"driver": "nmea", "port": devices[0].name, "baud": 9600}},
        "zones": {"here": {"circle": {"radius": "50 m"}}},
        "alerts": {"left": {"when": "outside(gps.position, here)"}},
    }
    async with su.watch(config) as run:
        nursery.start_soon(talk)
        record = await run.next("gps")
        assert record.speed < 5 and not record.speed > 5
        assert su.position(50, 5, accuracy=1).distance(record.position) < 50
        with pytest.raises(InputError, match="not a valid command"):
            await run.command("launch")
        assert "here is centred" in await run.command("mark")
        marked_at = now[0]
        async for event in run.events:
            assert (event.alert, event.state) == ("left", "firing")
            break
    assert capfd.readouterr().out == ""


async def test_an_error_in_the_block_is_raised_as_it_was(devices):
    with pytest.raises(KeyError):
        async with su.watch({"sources": {"a": probe(devices[0])}}):
            raise KeyError


async def test_a_slow_stage_does_not_delay_another_sources_stamp(tmp_path, devices):
    sources = {"a": probe(devices[0]), "b": probe(devices[1])}
    plan = load_config({"sources": sources, "stages": {"f": own_filter(tmp_path, "slow")}})
    async with running(plan, tmp_path) as (_, seen):
        devices[0].say(b"\n3\n")
        due_s = time.time() + 0.3
        await trio.to_thread.run_sync(lambda: (time.sleep(0.3), devices[1].say(b"\n7\n")))
        await until(lambda: any("b" in each.frame.batches for each in seen))
    [batch] = [each.frame.batches["b"] for each in seen if "b" in each.frame.batches]
    assert batch.records.time_s[0] < due_s + 1.5  # Behind the stage, it would be 2.7 s late.


async def test_a_stage_that_fails_makes_its_rule_unknown_and_is_started_anew(tmp_path, devices):
    config = {
        "sources": {"a": probe(devices[0])},
        "stages": {"f": own_filter(tmp_path, "fragile")},
        "alerts": {"high": {"when": "f.level > 5", "unknown_after": "0.05 s"}},
    }
    async with running(load_config(config), tmp_path) as (_, seen):
        await keep_saying(devices[0], b"0\n", lambda: told(seen))
        await keep_saying(devices[0], b"0.1\n", lambda: len(told(seen)) == 3)
    assert told(seen) == [
        ("high.unknown", "firing"),
        ("high", "firing"),
        ("high.unknown", "resolved"),
    ]


async def test_a_decoder_that_fails_is_started_anew(tmp_path, devices):
    plan = load_config({"sources": {"a": probe(devices[0])}, "alerts": {"on": {"when": "a.x > 5"}}})
    failures = []

    class Brittle(type(plan.sources["a"])):
        def decoder(self):
            decoder = super().decoder()
            if not failures:
                decoder.feed = lambda *_: failures.append(1) or 1 / 0
            return decoder

    settings = {key: value for key, value in probe(devices[0]).items() if key != "driver"}
    async with running(replace(plan, sources={"a": Brittle(**settings)}), tmp_path) as (_, seen):
        await keep_saying(devices[0], b"9\n", lambda: told(seen))
    assert (failures, told(seen)) == ([1], [("on", "firing")])


async def test_a_stop_is_reported_at_the_next_start_and_so_is_an_emptied_state(tmp_path, devices):
    plan, messages = load_config({"sources": {"a": probe(devices[0])}}), []
    for is_emptied in (False, False, True):
        if is_emptied:
            (tmp_path / "state").write_bytes(b"")
        async with running(plan, tmp_path) as (_, seen):
            await until(lambda seen=seen: seen)
        messages.append(" ".join(event.message for event in events_of(seen)))
    assert messages[0] == ""
    assert "it was stopped" in messages[1]
    assert "state file was empty" in messages[2]


async def test_each_file_of_a_recording_stands_alone(tmp_path, devices, monkeypatch):
    monkeypatch.setattr(recording, "ROTATE_AFTER_BYTES", 500)
    monkeypatch.setattr(feed, "TICK_S", 0.05)
    config = {
        "sources": {"gps": {"driver": "nmea", "port": devices[0].name, "baud": 9600}},
        "zones": {"here": {"circle": {"radius": "50 m"}}},
        "alerts": {"left": {"when": "outside(gps.position, here)", "unknown_after": "5 s"}},
    }
    plan = load_config(config)
    async with running(plan, tmp_path, tmp_path / "rec") as (run, seen):
        for second in range(70):
            devices[0].say(fix(second, 0.01 * max(second - 50, 0)))
            await until(lambda n=second: sum(each.frame.news["gps"].count for each in seen) >= n)
            await trio.sleep(0.01)
            if second == 3:
                assert (await run.ask(recording.parse_command({"command": "mark"}))).ok
    assert told(seen) == [("left", "firing")]
    files = sorted((tmp_path / "rec").iterdir())
    assert replay_events(plan, files) == events_of(seen)
    assert len(files) > 4
    for kept in (files[2:], [files[0], *files[3:]]):
        assert [(e.alert, e.state) for e in replay_events(plan, kept)] == told(seen)


@pytest.mark.parametrize(("command", "fires"), [("mark", False), ("ack", True), ("launch", True)])
def test_only_a_mark_in_a_recording_moves_the_circle(tmp_path, command, fires):
    lines = [{"format": "streamuncertain recording", "version": 1, "sources": ["gps"]}]
    lines.append([NOON_S, "start", "", [], ""])
    for second in range(20):
        lines.append([NOON_S + second + 0.1, "data", "gps", fix(second, 1.0).decode(), ""])
        if second == 5:
            lines.append([NOON_S + 5.5, "request", "", {"command": command, "id": 1}, ""])
    log = write(tmp_path, "run.jsonl", "\n".join(map(json.dumps, lines)))
    config = {
        "sources": {"gps": {"driver": "nmea"}},
        "zones": {"here": {"circle": {"lat": 50, "lon": 5, "radius": "50 m"}}},
        "alerts": {"left": {"when": "outside(gps.position, here)", "for": "10 s"}},
    }
    assert bool(su.replay(config, log).events) == fires


async def test_a_driver_that_floods_waits_once_the_queue_holds_its_bytes(autojump_clock):
    queue, sent = packets.PacketQueue(), 0
    with trio.move_on_after(1):
        for sent in range(8000):  # noqa: B007
            await queue.send(feed.Packet(0.0, "data", "s", bytes(60_000)))
    assert np.isclose(sent * 60_000, packets.MOST_QUEUED_BYTES, rtol=0.05)
    assert len(await queue.gather(0)) == sent + 1


async def test_the_papers_walking_program_runs_on_a_receiver(ports):
    example = Path(__file__).parents[2] / "examples" / "gps_walking_live.py"
    argv = [sys.executable, "-u", example]
    with Device(ports / "ttyUSB0") as receiver:
        async with trio.open_nursery() as nursery:
            process = await nursery.start(partial(trio.run_process, argv, stdout=subprocess.PIPE))
            said = b""
            with trio.fail_after(120):
                for second in itertools.count():
                    receiver.say(fix(second % 3600))
                    with trio.move_on_after(0.1):
                        said += await process.stdout.receive_some()
                    if b"Speed up!" in said:
                        break
            nursery.cancel_scope.cancel()
    assert b"Good job" not in said


def test_under_asyncio_it_says_that_it_needs_trio():
    async def enter():
        async with su.watch({"sources": {"gps": {"driver": "nmea"}}}):
            pass

    with pytest.raises(InputError, match="needs trio"):
        asyncio.run(enter())
