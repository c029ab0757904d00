"""A live pipeline on a simulated clock, which can be killed and started again."""

import json
from dataclasses import replace

from streamuncertain.alerts.saved import Saved, to_json
from streamuncertain.config.changes import Changes
from streamuncertain.config.load import load_config
from streamuncertain.engine.actors import Pipeline
from streamuncertain.engine.commands import Reload, parse_command
from streamuncertain.engine.intake import Intake, Packet
from streamuncertain.engine.messages import Start
from tests.pipelines import NOON_S

THERMOMETER = {"temperature": {"unit": "degC", "accuracy": "0.5 degC"}}
THAWING = "s.temperature > -12 degC"


def mqtt(fields=THERMOMETER, topic="home/+", **settings):
    return {"driver": "mqtt", "broker": "localhost", "topic": topic, "fields": fields, **settings}


class Watch:
    """Times are seconds after noon, by the computer's clock. The source is called `s`."""

    def __init__(self, source, alerts, **sections):
        self.config = {"sources": {"s": source}, "alerts": alerts, **sections}
        self.events, self.state, self.judgements = [], {}, []
        self.start(0)

    def start(self, time_s):
        """With what a state file would hold, so after a kill if it was running."""
        self._plan = plan = load_config(self.config, live=False)
        saved = [Saved(**json.loads(to_json(vars(each)))) for each in self.state.values()]
        start = Start(NOON_S + time_s, saved)
        self._intake = Intake(plan.sources, start.clock_s, start.offset_s)
        self._pipeline = Pipeline(plan, start, live=True)
        self.wait(time_s)

    def reload(self, time_s):
        """Take `config` as it now is, by the same steps as a live run."""
        old, self._plan = self._plan, load_config(self.config, live=False)
        self.wait(time_s)
        saved = [Saved(**json.loads(to_json(vars(each)))) for each in self.state.values()]
        start = Start(NOON_S + time_s, saved, is_restart=False)
        self._pipeline = Pipeline(self._plan, start, live=True, old=self._pipeline)
        self._intake.next_drivers = self._plan.sources
        command = Reload(recheck=Changes(old, self._plan).to_recheck())
        self.take(Packet(time_s, "request", payload=command))

    def say(self, time_s, device="a", kind="data", **message):
        self.take(Packet(time_s, kind, "s", json.dumps(message).encode(), f"home/{device}"))

    def wait(self, time_s):
        self.take(Packet(time_s, "tick"))

    def ask(self, time_s, command, **options):
        self.take(Packet(time_s, "request", payload=parse_command({"command": command, **options})))
        return next(each.reply for each in reversed(self.judgements) if each.reply)

    def take(self, packet):
        for arrivals in self._intake.take([packet._replace(time_s=NOON_S + packet.time_s)]):
            self.judgements.append(judgement := self._pipeline(arrivals))
            outcome = judgement.outcome
            self.events += (replace(each, time_s=each.time_s - NOON_S) for each in outcome.events)
            self.state |= {each.key: each for each in (*outcome.saved, *outcome.checkpoints)}
            self.state = {key: each for key, each in self.state.items() if each.state is not None}

    def story(self, *names):
        """Each event as (time, alert, state); of these alerts, or of all but `pipeline.gap`."""
        return [
            (round(event.time_s, 2), event.alert, event.state)
            for event in self.events
            if (event.alert in names if names else event.alert != "pipeline.gap")
        ]
