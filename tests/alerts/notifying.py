"""What the tests of delivery and of sinks share."""

from collections.abc import Callable
from contextlib import asynccontextmanager

import trio

from streamuncertain.alerts.event import Event, event_id
from streamuncertain.alerts.sinks.sink import Sink
from streamuncertain.delivery.courier import attempt

AWKWARD = "=1+1 \"a\" 'b',\n$(touch pwned) `id` {} {device} %s <b>&#+/ \x1b[2J\x00 é\ud800"


def event(alert="drag", state="firing", severity="critical", device="gps", time_s=0.0, text="far"):
    identity = event_id(alert, state, device, time_s)
    return Event(identity, time_s, alert, state, severity, 0.97, device, text)


class Plugged(Sink):
    """A third party's sink, which hands each event to a function."""

    take: Callable

    @asynccontextmanager
    async def sending(self):
        yield self.take


def listener(**settings):
    """A sink, and the list of when it heard what."""
    heard = []

    async def take(event):
        heard.append((round(trio.current_time()), event))

    return Plugged(take=take, **settings), heard


async def send(sink, *events):
    sink.prepare()
    async with attempt(sink) as send_one:
        for each in events:
            await send_one(each)


async def eventually(condition):
    with trio.fail_after(60):
        while not condition():
            await trio.sleep(0.01)
