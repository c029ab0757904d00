"""Notifies people through apprise: ntfy, Telegram, e-mail and many more."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from typing import Any

from pydantic import Field, SecretStr

from streamuncertain.alerts.event import Event
from streamuncertain.alerts.sinks.console import printable
from streamuncertain.alerts.sinks.sink import Send, Sink, Undelivered
from streamuncertain.alerts.sinks.webhook import refusal
from streamuncertain.errors import InputError, import_extra
from streamuncertain.times import local_time

_KINDS = {"info": "info", "warning": "warning", "critical": "failure"}
# apprise gives an HTTP status only in its log. ntfy adds two digits of its own. It matches
# the end of "Failed to send JSON POST notification: Forbidden, error=403."
_STATUS = re.compile(r"\berror=([45]\d\d)(?:\d\d)?\.$")


class Apprise(Sink):
    """Sends each event to a service that apprise knows. Needs the extra `apprise`."""

    url: SecretStr = Field(description="One apprise URL, such as `ntfys://ntfy.sh/${TOPIC}`.")

    def prepare(self) -> None:
        if len(self._service) != 1:  # With several, one that is down would flood the others.
            remedy = "Give each service a sink. The forms: https://github.com/caronc/apprise/wiki"
            raise InputError("`url` is not one URL that apprise knows.", remedy)

    @asynccontextmanager
    async def sending(self) -> AsyncIterator[Send]:
        yield lambda event: self.in_thread(lambda: self._notify(event))

    def _notify(self, event: Event) -> None:
        device = f" [{event.device}]" if event.device else ""
        state = "" if event.is_notice else f" {event.state}"
        sent = self._service.notify(
            title=printable(f"{event.alert}{state}{device}"),
            body=f"{printable(event.message)}\n{local_time(event.time_s, self._time_zone)}",
            notify_type=_KINDS[event.severity] if event.state == "firing" else "success",
            body_format="text",  # So that it is escaped for services that take markup.
        )
        with sent:
            if not sent:
                found = (_STATUS.search(entry.message) for entry in sent.logs())
                failures = [refusal(int(status[1])) for status in found if status]
                unknown = Undelivered("the service could not be reached, or refused")
                raise max(failures, key=lambda failure: failure.attempts, default=unknown)

    @cached_property
    def _service(self) -> Any:
        return import_extra("apprise", "apprise").Apprise(self.url.get_secret_value())
