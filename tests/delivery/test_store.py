"""The state file: who may use it, how it is reached, and a disk that is full."""

import json
import sqlite3
from contextlib import closing, contextmanager

import pytest
import trio
from click.testing import CliRunner

from streamuncertain.alerts.event import Memory, Outcome
from streamuncertain.cli.ack import command as ack
from streamuncertain.delivery.delivery import open_delivery
from streamuncertain.delivery.inbox import Inbox, ask
from streamuncertain.delivery.store import default_state_path, open_store
from streamuncertain.errors import InputError
from tests.alerts.notifying import event, eventually, listener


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
    [("user_version = 2", "has version 2"), ("application_id = 7", "another program's")],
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
            ask(state, {"command": "mark"}, patience_s=0)
        assert inbox.requests() == []


def test_a_request_to_a_run_that_was_killed_is_not_put_to_the_next(state):
    with closing(Inbox(state)) as killed:
        with closing(sqlite3.connect(f"{state}.inbox", isolation_level=None)) as db:
            db.execute("""INSERT INTO requests (request) VALUES ('{"command": "mark"}')""")
        assert killed.requests() == [{"command": "mark", "id": 1}]
        with closing(Inbox(state)) as inbox:
            assert inbox.requests() == []


async def test_another_terminal_acknowledges_and_asks(tmp_path, nursery):
    config = tmp_path / "boat.yaml"
    state = default_state_path(config)

    async def poll():
        while True:
            for request in outbox.requests():
                outbox.answer(request, f"no zone {request['zone']}", ok=False)
            await trio.sleep(0.01)

    async with open_delivery({"phone": listener()[0]}, state, {}, "text") as outbox:
        await outbox.commit(Outcome(0.0, [event(), event("other")]))
        nursery.start_soon(poll)
        result = await trio.to_thread.run_sync(CliRunner().invoke, ack, [str(config), "drag"])
        assert result.output == "Acknowledged drag [gps].\n"
        arguments = [str(config), "drag", "--format", "json"]
        again = await trio.to_thread.run_sync(CliRunner().invoke, ack, arguments)
        assert json.loads(again.output) == {"message": "Acknowledged drag [gps]."}
        assert [alert.acknowledged for alert in outbox.open_alerts()] == [True, False]
        with pytest.raises(InputError, match="no zone bay"):
            await trio.to_thread.run_sync(ask, state, {"command": "mark", "zone": "bay"})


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


async def test_an_alert_is_acknowledged_though_no_file_can_grow(state, nursery, capsys):
    async def poll():
        while not outbox.requests():
            await trio.sleep(0.01)

    async with open_delivery({"phone": listener()[0]}, state, {}, "text") as outbox:
        await outbox.commit(Outcome(0.0, [event()]))
        nursery.start_soon(poll)
        with full_disk(room=state.with_suffix(".inbox").stat().st_size):
            answer = await trio.to_thread.run_sync(ask, state, {"command": "ack", "alert": "drag"})
        assert answer == "Acknowledged drag [gps]."
        assert [(a.event.alert, a.acknowledged) for a in outbox.open_alerts()] == [
            ("drag", True),
            ("pipeline.unsaved", False),
        ]
        nursery.cancel_scope.cancel()


async def test_alerts_go_out_with_the_disk_full_and_are_saved_once_there_is_room(state, capsys):
    (phone, heard), memory = listener(), Memory("drag", "gps", "f", {"firing": True})
    async with open_delivery({"phone": phone}, state, {}, "text") as outbox:
        with full_disk():
            await outbox.commit(Outcome(0.0, [event()], [memory]))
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
            assert outbox.memories == [memory]
            await outbox.commit(Outcome(0.0, [event(state="resolved")]))
    assert [event.alert for _, event in heard[3:]] == ["pipeline.unsaved", "drag"]
