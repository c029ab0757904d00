"""A sink's quiet hours and devices, on a virtual clock that starts at midnight in UTC."""

import gc
import weakref
from zoneinfo import ZoneInfo

import pytest
import trio

from streamuncertain.alerts.sinks.sink import Undelivered
from streamuncertain.delivery.delivery import open_delivery
from streamuncertain.delivery.outcome import Outcome
from tests.alerts.notifying import Plugged, event, listener


@pytest.fixture
def running(tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda file: None)  # Virtual time would race past the disk.
    return lambda **sinks: open_delivery(sinks, tmp_path / "state", {}, "text", trio.current_time)


def quiet(take, hours, **settings):
    settings |= {"take": take, "quiet_hours": hours}
    return Plugged.model_validate(settings, context={"time_zone": ZoneInfo("UTC")})


def mild(alert, state="firing"):
    return event(alert, state, "warning")


def story(heard):
    return [(round(time_s / 60), each.alert, each.state) for time_s, each in heard]


async def test_quiet_hours_hold_all_but_the_critical_across_a_restart(autojump_clock, running):
    sink, heard = listener()
    phone = quiet(sink.take, "23:00-00:05", repeat="2 min")
    async with running(phone=phone) as outbox:
        await outbox.commit(Outcome([mild("door"), event("fire"), mild("door", "resolved")]))
        await outbox.commit(Outcome([event("fire", "resolved"), mild("damp")]))
        await trio.sleep(130)
    async with running(phone=phone):
        await trio.sleep(320)
    assert story(heard) == [
        (0, "fire", "firing"),
        (0, "fire", "resolved"),
        (5, "door", "firing"),
        (5, "door", "resolved"),
        (5, "damp", "firing"),
        (7, "damp", "firing"),
    ]
    assert heard[2][1].message == "far (held since Thu 00:00)"


async def test_a_backlog_from_before_the_quiet_hours_waits_too(autojump_clock, running):
    sink, heard = listener()

    async def take(event):
        if trio.current_time() < 70:
            raise Undelivered("down")
        await sink.take(event)

    async with running(phone=quiet(take, "00:01-00:05")) as outbox:
        await outbox.commit(Outcome([mild("door"), event("fire")]))
        await trio.sleep(310)
    assert [(each.alert, time_s >= 300) for time_s, each in heard] == [
        ("fire", False),
        ("door", True),
    ]


async def test_a_sink_with_devices_hears_of_no_other_but_hears_of_the_watch(
    autojump_clock, running
):
    customer, heard = listener(devices="van7")
    devices = {"fast": "van7", "slow": "van8", "vans.stale": "van8", "gps.stale": "gps"}
    events = [event(alert, device=device) for alert, device in devices.items()]
    async with running(customer=customer, owner=listener(alerts="fast")[0]) as outbox:
        await outbox.commit(Outcome([*events, event("pipeline.gap", device="")]))
    assert [each.alert for _, each in heard] == ["fast", "gps.stale", "pipeline.gap"]


async def test_a_silence_that_no_sink_is_open_to_goes_to_all(autojump_clock, running):
    customer, heard = listener(devices="van7")
    async with running(customer=customer) as outbox:
        await outbox.commit(
            Outcome([event(each, device="van8") for each in ("fast", "vans.stale")])
        )
        await outbox.commit(Outcome([event("vans.stale", "resolved", device="van8")]))
    assert story(heard) == [(0, "vans.stale", "firing"), (0, "vans.stale", "resolved")]


async def test_a_reload_sends_the_backlog_of_a_mended_sink_at_once(autojump_clock, running, caplog):
    async def fail(event):
        raise Undelivered("down")

    mended, heard = listener()
    async with running(phone=Plugged(take=fail), gone=Plugged(take=fail)) as outbox:
        await outbox.commit(Outcome([mild("door")]))
        await trio.sleep(100)
        outbox.reconfigure({"phone": mended}, {})
        await trio.sleep(100)
    assert [(time_s, each.alert) for time_s, each in heard] == [(100, "door")]
    assert "gone is no longer a sink, and never received" in caplog.text


async def test_a_sink_that_is_replaced_is_not_kept_for_its_thread():
    sink, _ = listener()
    await sink.in_thread(int)
    kept = weakref.ref(sink)
    del sink
    gc.collect()
    assert kept() is None
