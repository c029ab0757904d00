"""Tells a dead-man's switch that the watch is being kept."""

from pydantic import Field, model_validator

from streamuncertain.alerts.event import Event, event_id
from streamuncertain.alerts.sinks.sink import Sink
from streamuncertain.alerts.sinks.webhook import Webhook
from streamuncertain.settings import Duration, SettingError


class Heartbeat(Webhook):
    """POSTs to a URL while the pipeline is deciding and no sink is stuck. It takes no events."""

    every: Duration = Field(60.0, ge=1, description="The time between beats.")

    @model_validator(mode="after")
    def _check_no_route(self) -> "Heartbeat":
        if routed := self.model_fields_set & Sink.model_fields.keys() - {"timeout"}:
            raise SettingError("does not apply: a heartbeat takes no events.", "", min(routed))
        return self

    def beat(self, now_s: float) -> Event:
        alert = "pipeline.heartbeat"
        return Event(event_id(alert, now_s), now_s, alert, "firing", "info", None, "", "watching")
