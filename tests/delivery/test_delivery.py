"""Routes, reminders and outages, on a virtual clock."""

import gc
import sqlite3
import tracemalloc
from contextlib import closing
from dataclasses import replace

import pytest
import trio

from streamuncertain.alerts.saved import Saved
from streamuncertain.alerts.sinks.sink import Undelivered
from streamuncertain.delivery import courier, delivery
from streamuncertain.delivery.delivery import open_delivery
from streamuncertain.delivery.outcome import Outcome
from streamuncertain.errors import InputError
from tests.alerts.notifying import Plugged, event, listener


@pytest.fixture
def running(tmp_path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda file: None)  # Virtual time would race past the disk.

    def start(repeat_s=None, **sinks):
        return open_delivery(sinks, tmp_path / "state", repeat_s or {}, "text", trio.current_time)

    return start


async def tell(outbox, *events):
    await outbox.commit(Outcome(list(events)))


def alerts(heard):
    return [event.alert for _, event in heard]


def timeline(heard):
    return [(time_s, event.state) for time_s, event in heard]


async def test_routes_choose_by_severity_and_by_alert(autojump_clock, running):
    (phone, on_phone), (cook, to_cook) = listener(severity="critical"), listener(alerts="thaw")
    engineer, to_engineer = listener(alerts=["probe.stale"])
    mild = [event(name, severity="warning") for name in ("thaw", "thaw.unknown", "probe.stale")]
    async with running(phone=phone, cook=cook, engineer=engineer) as outbox:
        await tell(outbox, event("drag"), *mild, event("gps.stale"))
    assert alerts(on_phone) == ["drag", "gps.stale"]
    assert alerts(to_cook) == ["thaw", "thaw.unknown", "gps.stale"]
    assert alerts(to_engineer) == ["probe.stale", "gps.stale"]


async def test_a_dead_source_reaches_someone_and_no_event_vanishes(autojump_clock, running, caplog):
    phone, heard = listener(severity="critical")
    async with running(phone=phone) as outbox:
        await tell(outbox, event("gps.stale", severity="warning"), event("slow", severity="info"))
    assert alerts(heard) == ["gps.stale"]
    assert "No sink takes" in caplog.text and "slow" in caplog.text


async def test_reminders_repeat_under_one_id_until_acknowledged(autojump_clock, running):
    phone, heard = listener()
    async with running({"drag": 60.0}, phone=phone) as outbox:
        await tell(outbox, event())
        await trio.sleep(150)
        assert outbox.acknowledge("drag") == "Acknowledged drag [gps]."
        await trio.sleep(150)
        await tell(outbox, event(state="resolved"), event(time_s=300.0))
        await trio.sleep(70)
    assert [time_s for time_s, _ in heard] == [0, 60, 120, 300, 300, 360]
    assert len({event.id for _, event in heard[:3]}) == 1
    assert heard[1][1].message == "far (still firing after 60 s)"


async def test_only_what_lasts_unacknowledged_is_escalated(autojump_clock, running):
    skipper, heard = listener(after="5 min")
    async with running(skipper=skipper) as outbox:
        await tell(outbox, event("brief"), event("seen"), event("ignored"))
        await trio.sleep(100)
        await tell(outbox, event("brief", "resolved"))
        outbox.acknowledge("seen")
        await trio.sleep(300)
        await tell(outbox, event("seen", "resolved"), event("ignored", "resolved"))
    assert alerts(heard) == ["ignored", "ignored"]
    assert timeline(heard) == [(300, "firing"), (400, "resolved")]


async def test_escalation_and_acknowledgement_outlast_a_restart(autojump_clock, running):
    skipper, heard = listener(after="5 min")
    async with running(skipper=skipper) as outbox:
        await tell(outbox, event(device="one"), event(device="two"))
        outbox.acknowledge("drag", "one")
        await trio.sleep(200)
    async with running(skipper=skipper) as outbox:
        assert {a.event.device for a in outbox.open_alerts() if a.acknowledged} == {"one"}
        await trio.sleep(200)
    assert [(time_s, event.device) for time_s, event in heard] == [(300, "two")]


async def test_one_named_place_is_acknowledged_and_stays_so(autojump_clock, running):
    visits = [replace(event("visit"), id=zone, zone=zone, each=True) for zone in ("Quay", "Port")]
    async with running(phone=listener()[0]) as outbox:
        await tell(outbox, *visits)
        assert outbox.acknowledge("visit", zone="Quay") == "Acknowledged visit [gps at Quay]."
    async with running(phone=listener()[0]) as outbox:
        found = {alert.event.zone: alert.acknowledged for alert in outbox.open_alerts()}
        assert found == {"Quay": True, "Port": False}


async def test_acknowledging_what_is_not_firing_is_refused(autojump_clock, running):
    async with running(phone=listener()[0]) as outbox:
        assert outbox.acknowledge(None) == "Nothing is firing."
        await tell(outbox, event())
        with pytest.raises(InputError, match="Did you mean drag"):
            outbox.acknowledge("darg")
        with pytest.raises(InputError, match="drag is not firing for van"):
            outbox.acknowledge("drag", "van")


@pytest.mark.parametrize("fault", ["hangs", "fails", "has a bug"])
async def test_an_hours_outage_delays_nothing_else_and_loses_nothing(
    autojump_clock, running, monkeypatch, fault
):
    monkeypatch.setattr(delivery, "TICK_S", 10)
    (steady, heard), late, tries = listener(), [], []

    async def take(event):
        if trio.current_time() < 3600:
            tries.append(trio.current_time())
            if fault == "hangs":
                await trio.sleep_forever()
            raise Undelivered("down") if fault == "fails" else KeyError("secret")
        late.append(event)

    events = [event(state=("firing", "resolved")[n % 2], time_s=n * 60.0) for n in range(60)]
    async with running({"drag": 90.0}, flaky=Plugged(take=take), steady=steady) as outbox:
        for each in events:
            await trio.sleep_until(each.time_s)
            await tell(outbox, each)
            assert trio.current_time() == each.time_s
        await trio.sleep(200)
    assert late == events
    assert [pair for pair in heard if pair[1].alert == "drag"] == [(e.time_s, e) for e in events]
    notices = [event for _, event in heard if event.alert == "pipeline.undelivered"]
    assert [notice.state for notice in notices] == ["firing", "resolved"]
    assert "secret" not in notices[0].message
    assert 40 <= len(tries) <= 130  # It backs off, but never for over a minute.


async def test_retry_after_is_honoured(autojump_clock, running):
    tries = []

    async def take(event):
        tries.append(trio.current_time())
        if len(tries) == 1:
            raise Undelivered("busy", retry_after_s=120)

    async with running(busy=Plugged(take=take)) as outbox:
        await tell(outbox, event())
        await trio.sleep(130)
    assert tries == [0, 120]


async def test_a_refusal_is_loud_and_blocks_nothing(autojump_clock, running, caplog):
    (other, heard), taken = listener(), []

    async def take(event):
        if event.alert == "odd":
            raise Undelivered("not allowed", attempts=1)
        taken.append(event.alert)

    async with running(picky=Plugged(take=take), other=other) as outbox:
        await tell(outbox, event("odd"), event("next"))
    assert taken == ["next"]
    assert "picky: odd firing was NOT DELIVERED: not allowed" in caplog.text
    assert alerts(heard) == ["odd", "next", "pipeline.undelivered", "pipeline.undelivered"]


async def refuse(event):
    raise Undelivered("not allowed", attempts=1)


async def test_two_sinks_that_refuse_do_not_accuse_each_other_for_ever(
    autojump_clock, running, caplog
):
    async with running(one=Plugged(take=refuse), two=Plugged(take=refuse)) as outbox:
        await tell(outbox, event())
        await trio.sleep(60)
    assert caplog.text.count("NOT DELIVERED") == 4  # The alert, and the notice of the other.


async def test_a_failing_sink_is_reported_past_the_routes_until_a_restart(autojump_clock, running):
    phone, heard = listener(severity="critical")
    async with running(log=Plugged(take=refuse), phone=phone) as outbox:
        await tell(outbox, event("slow", severity="info"))
    async with running(log=Plugged(take=refuse), phone=phone):
        pass
    assert [(event.alert, event.device, event.state) for _, event in heard] == [
        ("pipeline.undelivered", "log", "firing"),
        ("pipeline.undelivered", "log", "resolved"),
    ]


async def test_a_long_retry_after_is_reported_at_once(autojump_clock, running):
    async def later(event):
        raise Undelivered("busy", retry_after_s=3000)

    other, heard = listener()
    async with running(busy=Plugged(take=later), other=other) as outbox:
        await tell(outbox, event())
        await trio.sleep(1)
        assert alerts(heard) == ["drag", "pipeline.undelivered"]


async def never(event):
    raise Undelivered("down")


async def test_a_backlog_and_memories_wait_for_the_next_run(autojump_clock, running):
    events = [event(f"rule{n}") for n in range(12)]
    kept, dropped = (
        Saved("alert", "a", "gps", "f", {"since": 1.5}),
        Saved("alert", "b", "gps", "f", {}),
    )
    async with running(phone=Plugged(take=never)) as outbox:
        await outbox.commit(Outcome(events, [kept, dropped]))
        await outbox.commit(Outcome([], [Saved("alert", "b", "gps", "f", None)]))
    phone, heard = listener()
    async with running(phone=phone) as outbox:
        assert outbox.saved() == [kept]
    async with running(phone=phone):
        pass
    assert [event for _, event in heard] == events


async def test_the_backlog_of_a_removed_sink_is_shown(autojump_clock, running, caplog):
    async with running(old=Plugged(take=never)) as outbox:
        await tell(outbox, event())
    new, heard = listener()
    async with running(new=new):
        await trio.sleep(1)
    assert "old is no longer a sink" in caplog.text
    assert alerts(heard) == ["drag"]


async def test_a_backlog_is_bounded(autojump_clock, running, monkeypatch, caplog):
    monkeypatch.setattr(courier, "MOST_WAITING", 3)
    async with running(phone=Plugged(take=never)) as outbox:
        await tell(outbox, *(event(name) for name in "abcdef"))
    phone, heard = listener()
    async with running(phone=phone):
        pass
    assert alerts(heard) == ["a", "e", "f"]
    assert caplog.text.count("dropping the oldest") == 1


async def test_cancelling_lets_sinks_finish(autojump_clock, running):
    taken = []

    async def slowly(event):
        await trio.sleep(1)
        taken.append(event)

    with trio.move_on_after(0.1):
        async with running(slow=Plugged(take=slowly)) as outbox:
            await tell(outbox, event())
            await trio.sleep_forever()
    assert taken == [event()]


async def test_a_simulated_week_leaves_memory_and_the_state_file_flat(
    autojump_clock, running, tmp_path, monkeypatch
):
    monkeypatch.setattr(delivery, "TICK_S", 600)

    async def take(event):
        await trio.lowlevel.checkpoint()

    held, sizes = [], []
    tracemalloc.start()
    async with running({"drag": 600.0}, phone=Plugged(take=take)) as outbox:
        for _day in range(7):
            for step in range(96):
                state = ("firing", "resolved")[step % 2]
                memory = Saved("alert", "drag", "gps", "f", None if step % 2 else {"firing": True})
                changed = event(state=state, time_s=trio.current_time())
                await outbox.commit(Outcome([changed], [memory]))
                await trio.sleep(900)
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
            sizes.append(sum(path.stat().st_size for path in tmp_path.glob("state*")))
    tracemalloc.stop()
    assert held[-1] - held[1] < 50_000  # Keeping the events would take 200 kB.
    assert sizes[-1] <= sizes[2] + 50_000 < 5_000_000
    assert (tmp_path / "state").stat().st_size < 50_000


async def test_an_event_is_on_disk_before_any_sink_hears_of_it(autojump_clock, running, tmp_path):
    found = []

    async def take(event):
        with closing(sqlite3.connect(tmp_path / "state")) as db:
            found.extend(event.id in row for (row,) in db.execute("SELECT value FROM outbox"))

    async with running(phone=Plugged(take=take)) as outbox:
        await tell(outbox, event())
    assert found == [True]


async def test_a_stale_source_reaches_the_sinks_and_reminders_of_the_rules_it_blinds(
    autojump_clock, running
):
    (cook, to_cook), (valet, to_valet) = listener(alerts="thaw.unknown"), listener(alerts="dent")
    engineer, to_engineer = listener(alerts="probe.stale")
    async with running({"thaw": 60.0}, cook=cook, valet=valet, engineer=engineer) as outbox:
        await tell(outbox, replace(event("probe.stale"), blinds=("thaw",)))
        await trio.sleep(90)
    assert [len(heard) for heard in (to_cook, to_valet, to_engineer)] == [2, 0, 2]


async def test_a_snooze_ends_even_across_a_restart(autojump_clock, running):
    phone, heard = listener()
    async with running(phone=phone) as outbox:
        await tell(outbox, event())
        assert outbox.acknowledge("drag", for_s=600) == "Acknowledged drag [gps] for 10 min."
        await trio.sleep(100)
    async with running(phone=phone):
        await trio.sleep(1000)
    assert timeline(heard) == [(0, "firing"), (600, "firing")]
