"""Carries one sink's share of the outbox to it: in order, and at least once."""

import logging
import os
import random
import socket
import ssl
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from operator import itemgetter

import trio

from streamuncertain.alerts.event import AlertKind, Event
from streamuncertain.alerts.sinks.sink import Send, Sink, Undelivered
from streamuncertain.errors import InputError

MOST_WAITING = 100_000
LONGEST_BACKOFF_S = 60.0
LONGEST_RETRY_AFTER_S = 3600.0
STUCK_AFTER_S = 300.0

_log = logging.getLogger("streamuncertain")


class Courier:
    """`settle` takes an event out of the outbox. `report` says what is wrong, if anything."""

    def __init__(
        self,
        name: str,
        sink: Sink,
        settle: Callable[[int], None],
        report: Callable[[str, str | None], None],
        clock: Callable[[], float],
    ) -> None:
        self._name, self._sink, self._settle, self._report = name, sink, settle, report
        self._clock = clock
        self.waiting: deque[tuple[int, Event]] = deque()
        self.held: list[tuple[int, Event]] = []
        """What waits for the end of the sink's quiet hours. It stays in the outbox meanwhile."""
        self._arrival = trio.Event()
        self._failures = 0
        self._failing_since_s = 0.0
        self._overflowing = self._is_retired = False
        self._resting = trio.CancelScope()

    @property
    def is_sending(self) -> bool:
        return bool(self.waiting) and not self._failures

    def add(self, number: int, event: Event) -> None:
        is_held = self._sink.holds(event, self._clock())
        if self._sink.is_alarm and (self.waiting or is_held or event.state == "resolved"):
            self._settle(number)
            return
        if is_held:
            self.held.append((number, event))
            return
        self.waiting.append((number, event))
        self._arrival.set()
        if len(self.waiting) > MOST_WAITING:
            self._settle(self.waiting[1][0])  # The very first may be on its way.
            del self.waiting[1]
            if not self._overflowing:
                _log.error(
                    "%s: over %d events wait; dropping the oldest.", self._name, MOST_WAITING
                )
            self._overflowing = True

    def release(self) -> list[Event]:
        """Send what was held, if the quiet hours are over. Gives those events."""
        if not self.held or self._sink.holds(self.held[0][1], self._clock()):
            return []
        released, self.held = sorted(self.held, key=itemgetter(0)), []
        self.waiting += released
        self._arrival.set()
        return [event for _, event in released]

    def change(self, sink: Sink) -> None:
        """What waits goes to the sink as it now is, and at once: it may have been mended."""
        self._sink, self._failures = sink, 0
        self._resting.cancel()

    def retire(self) -> None:
        """Make one more attempt at what waits, and end."""
        self._is_retired = True
        self._resting.cancel()
        self._arrival.set()

    async def run(self) -> None:
        is_last = False
        while not is_last:
            await self._arrival.wait()
            is_last = self._is_retired
            try:
                await self._send()
            except Undelivered as failure:
                if self.waiting:
                    await self._failed(failure)
            if not (self.waiting or self._is_retired):
                self._arrival, self._overflowing = trio.Event(), False

    async def _send(self) -> None:
        if self._has_next():
            async with attempt(sink := self._sink) as send:
                while sink is self._sink and self._has_next():
                    await send(self.waiting[0][1])
                    self._delivered()

    def _has_next(self) -> bool:
        """A backlog from before the quiet hours is held too."""
        now_s, backlog = self._clock(), self.waiting
        if backlog and self._sink.holds(backlog[0][1], now_s):
            self.waiting = deque()
            for entry in backlog:
                (self.held if self._sink.holds(entry[1], now_s) else self.waiting).append(entry)
        return bool(self.waiting)

    def _delivered(self) -> None:
        if self._failures:
            _log.info("%s: delivering again, with %d waiting.", self._name, len(self.waiting))
        self._move_on()
        self._report(self._name, None)

    async def _failed(self, failure: Undelivered) -> None:
        self._failures += 1
        event = self.waiting[0][1]
        if self._failures >= failure.attempts:
            lost = f"{event.alert} {event.state} was NOT DELIVERED: {failure.reason}"
            _log.error("%s: %s. Giving up on event %s.", self._name, lost, event.id)
            self._move_on()
            if event.key.kind != AlertKind.UNDELIVERED:  # Or two sinks could accuse each other.
                self._report(self._name, lost)
            return
        if self._failures == 1:
            self._failing_since_s = trio.current_time()
            _log.warning("%s: %s. Will keep trying.", self._name, failure.reason)
        backoff_s = min(2.0 ** min(self._failures - 1, 10), LONGEST_BACKOFF_S)
        asked_s = min(failure.retry_after_s, LONGEST_RETRY_AFTER_S)
        if trio.current_time() + asked_s - self._failing_since_s >= STUCK_AFTER_S:
            self._report(self._name, f"notifications are not getting through: {failure.reason}")
        if not self._is_retired:
            with trio.CancelScope() as self._resting:
                await trio.sleep(max(backoff_s * random.uniform(0.5, 1), asked_s))

    def _move_on(self) -> None:
        self._failures = 0
        self._settle(self.waiting.popleft()[0])


@asynccontextmanager
async def attempt(sink: Sink) -> AsyncIterator[Send]:
    """A connection on which each send has its time limit, and any failure is `Undelivered`."""
    try:
        with trio.move_on_after(sink.timeout) as limit:
            async with sink.sending() as send:

                async def send_in_time(event: Event) -> None:
                    await send(event)
                    limit.deadline = trio.current_time() + sink.timeout

                yield send_in_time
    except Exception as error:
        raise _explained(error) from None
    if limit.cancelled_caught:
        raise Undelivered(f"no answer in {sink.timeout:g} s", sink.attempts_after_timeout)


def _explained(error: BaseException) -> Undelivered:
    """A library's own words may quote a URL or a password, so only the kind of error is used."""
    cause: BaseException | None = error
    while cause:
        match cause:
            case BaseExceptionGroup():
                return _explained(cause.exceptions[0])
            case Undelivered():
                return cause
            case InputError():
                return Undelivered(cause.cause.rstrip("."))
            case ssl.SSLError():
                return Undelivered(f"TLS failed ({cause.reason})")
            case socket.gaierror():
                return Undelivered("the host is unknown")
            case OSError(errno=int(number)):
                return Undelivered(os.strerror(number))
        cause = cause.__cause__ or cause.__context__
    return Undelivered(f"sending failed ({type(error).__name__})")
