"""Prints events."""

import errno
import json
import re
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import tzinfo
from typing import Literal

from pydantic import Field

from streamuncertain.alerts.event import Event
from streamuncertain.alerts.sinks.sink import Send, Sink, Undelivered
from streamuncertain.times import local_time

# What a terminal would act on: controls (the escape in "\x1b[2J"), line separators and changes of
# writing direction.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Console(Sink):
    """Prints each event on standard output."""

    format: Literal["text", "json"] | None = Field(None, description="By default, as `--format`.")

    @asynccontextmanager
    async def sending(self) -> AsyncIterator[Send]:
        yield self._send

    async def _send(self, event: Event) -> None:
        text = line(event, self.format or "text", self._time_zone)
        await self.in_thread(lambda: self._print(text))

    def _print(self, text: str) -> None:
        """Past Python's buffer, whose lock would abort the exit if this write were blocked."""
        encoding = "utf-8" if self.format == "json" else sys.stdout.encoding
        rest = f"{text}\n".encode(encoding, errors="backslashreplace")
        output = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)
        try:
            while rest:
                rest = rest[output.write(rest) :]
        except OSError as error:
            if error.errno in (errno.EPIPE, errno.EIO):  # EIO: the terminal was closed.
                raise Undelivered("nothing is reading the output", attempts=1) from None
            raise


def line(event: Event, output_format: str, zone: tzinfo | None = None) -> str:
    if output_format == "json":
        return printable(event.json_line())
    state = "FIRING" if event.state == "firing" else "resolved"
    state = "notice" if event.is_notice else state
    columns = f"{local_time(event.time_s, zone)}  {state:8}  {event.severity:8}"
    named = event.message.startswith(f"{event.alert}:")
    message = event.message if named else f"{event.alert}: {event.message}"
    return printable(f"{columns}  {f'[{event.device}] ' if event.device else ''}{message}")


def printable(text: str) -> str:
    """Escaped as in JSON, so that a line of JSON keeps its meaning."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(
        lambda found: json.dumps(found[0])[1:-1].replace("\x7f", r"\u007f"), text
    )
