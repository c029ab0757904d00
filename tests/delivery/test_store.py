"""The state file: who may use it, how it is reached, and a disk that is full."""

import sqlite3
from contextlib import closing, contextmanager
from dataclasses import replace

import httpx
import pytest
import trio

from streamuncertain.alerts.saved import Saved
from streamuncertain.config.load import load_config
from streamuncertain.delivery.delivery import open_delivery
from streamuncertain.delivery.outcome import Outcome
from streamuncertain.delivery.store import open_store
from streamuncertain.errors import InputError
from streamuncertain.live.inbox import Inbox, ask
from streamuncertain.live.run import open_live_run
from tests.alerts.notifying import event, eventually, listener
from tests.conftest import free_port


@pytest.fixture
def state(tmp_path):
    path = tmp_path / "state"
    with open_store(path) as store:
        store.save()
    return path


def test_a_second_pipeline_is_refused_even_by_another_name(state):
    (link := state.with_name("link")).symlink_to(state)
    with open_store(state), pytest.raises(InputError, match="another pipeline"), open_store(link):
        pass


@pytest.mark.parametrize(
    ("change", "complaint"),
    [("user_version = 3", "has version 3"), ("application_id = 7", "another program's")],
)
def test_a_foreign_database_is_left_alone(state, change, complaint):
    with closing(sqlite3.connect(state)) as db:
        db.execute(f"PRAGMA {change}")
    before = state.read_bytes()
    with pytest.raises(InputError, match=complaint), open_store(state):
        pass
    assert state.read_bytes() == before


def test_a_file_that_is_no_database_is_left_alone(state):
    state.write_text("sources: {}\n" * 20)
    with pytest.raises(InputError, match="cannot be read"), open_store(state):
        pass
    assert state.read_text() == "sources: {}\n" * 20


def test_asking_needs_a_running_pipeline(state):
    for path in (state, state.with_name("absent")):
        with pytest.raises(InputError, match="no pipeline is running"):
            ask(path, {})


def test_an_unanswered_request_is_withdrawn(state):
    with open_store(state), closing(Inbox(state)) as inbox:
        with pytest.raises(InputError, match="did not answer"):
            ask(state, {"command": "mark"}, timeout_s=0)
        assert inbox.requests() == []


def test_a_request_to_a_run_that_was_killed_is_not_put_to_the_next(state):
    with closing(Inbox(state)) as killed:
        with closing(sqlite3.connect(f"{state}.inbox", isolation_level=None)) as db:
            db.execute("""INSERT INTO requests (request) VALUES ('{"command": "mark"}')""")
        assert killed.requests() == [(1, {"command": "mark"})]
        with closing(Inbox(state)) as inbox:
            assert inbox.requests() == []


def test_a_reader_of_the_state_file_does_not_stop_a_run(state):
    with closing(sqlite3.connect(state)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM firing").fetchall()
        with open_store(state) as store:
            store.outbox.put(1, "waiting")
            store.save()
    with open_store(state) as store:
        assert store.outbox.take_found() == {1: "waiting"}


@contextmanager
def full_disk(room=0):
    """Every write to a file fails, beyond its first `room` bytes."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


async def test_an_alert_is_acknowledged_though_no_file_can_grow(state, capsys):
    def ask_from_another_terminal():
        with full_disk(room=state.with_suffix(".inbox").stat().st_size):
            return ask(state, {"command": "ack", "alert": "drag"})

    plan = replace(
        load_config({"sources": {"gps": {"driver": "nmea"}}}), sinks={"phone": listener()[0]}
    )
    async with open_live_run(plan, state) as run, trio.open_nursery() as nursery:
        await run.delivery.commit(Outcome([event()]))
        nursery.start_soon(run.watch)
        assert (
            await trio.to_thread.run_sync(ask_from_another_terminal) == "Acknowledged drag [gps]."
        )
        assert run.delivery.open_alerts()[0].acknowledged
        run.feed.stop()


async def test_a_report_is_judged_with_the_disk_full_but_succeeds_only_once_it_is_saved(state):
    port, (phone, heard) = free_port(), listener()
    source = {"driver": "http", "listen": port, "fields": {"level": {}}}
    config = {"sources": {"tank": source}, "alerts": {"low": {"when": "tank.level < 5"}}}
    plan = replace(load_config(config), sinks={"phone": phone})
    url = f"http://127.0.0.1:{port}/?id=a&level="
    async with (
        open_live_run(plan, state) as run,
        httpx.AsyncClient(trust_env=False, verify=False, timeout=60) as client,
        trio.open_nursery() as nursery,
    ):
        nursery.start_soon(run.watch)
        await eventually(lambda: run.feed.connected)
        assert (await client.get(f"{url}9")).status_code == 200
        with full_disk():
            assert (await client.get(f"{url}1")).status_code == 503
            await eventually(lambda: "low" in [event.alert for _, event in heard])
        await eventually(lambda: run.delivery.is_saving)
        assert (await client.get(f"{url}1")).status_code == 200
        run.feed.stop()
    assert [event.alert for _, event in heard].count("low") == 1


async def test_alerts_go_out_with_the_disk_full_and_are_saved_once_there_is_room(state, capsys):
    (phone, heard), memory = listener(), Saved("alert", "drag", "gps", "f", {"firing": True})
    async with open_delivery({"phone": phone}, state, {}, "text") as outbox:
        with full_disk():
            await outbox.commit(Outcome([event()], [memory]))
            await eventually(lambda: len(heard) == 2)
        await eventually(lambda: len(heard) == 3)
    assert [(event.alert, event.state) for _, event in heard] == [
        ("drag", "firing"),
        ("pipeline.unsaved", "firing"),
        ("pipeline.unsaved", "resolved"),
    ]
    assert "not being saved" in heard[1][1].message

    with full_disk():
        async with open_delivery({"phone": phone}, state, {}, "text") as outbox:
            assert outbox.saved() == [memory]
            await outbox.commit(Outcome([event(state="resolved")]))
    assert [event.alert for _, event in heard[3:]] == ["pipeline.unsaved", "drag"]
