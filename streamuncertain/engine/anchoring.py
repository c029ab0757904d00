"""The actor of an anchor stage, which also takes the crew's orders and tells them its news."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from streamuncertain.alerts.event import AlertKey, AlertKind, Event, Stamped
from streamuncertain.alerts.saved import Saved, SavedState
from streamuncertain.config.plan import Plan
from streamuncertain.coordinates import lat_lon
from streamuncertain.engine.commands import Acknowledge, Arm, Disarm, Mark, Reply, Veer
from streamuncertain.engine.marks import LatestFix
from streamuncertain.engine.messages import AnchorNews, Frame
from streamuncertain.engine.supervision import Supervisor
from streamuncertain.errors import InputError
from streamuncertain.models.anchor.plane import Plane
from streamuncertain.models.anchor.samples import BoatFix
from streamuncertain.models.anchor.watch import REMIND_AFTER_S, AnchorWatch, News, Outlook, Phase
from streamuncertain.pipeline.batch import Batch, Records
from streamuncertain.pipeline.values import Measurement
from streamuncertain.stages.anchor import Anchor, AnchorStep, boat_fixes
from streamuncertain.times import spoken_duration


class RunningAnchor:
    """Its watch is restored at the start, and not with the first fix, so it obeys with no GPS."""

    def __init__(self, plan: Plan, name: str, saved: SavedState, live: bool) -> None:
        stage = plan.stages[name]
        assert isinstance(stage, Anchor)
        self._name, self._input, self._live = name, stage.input, live
        self._fingerprint = stage.definition("")
        self._rules = {rule.name for rule in plan.rules.values() if name in rule.stages}
        self._latest, self._boat = LatestFix(stage.input), BoatFix(math.nan, math.nan, math.nan)
        found = saved.claim("stage", name, self._fingerprint)
        self._state: Mapping[str, Any] | None = next(iter(found.values()), None)

        def start() -> AnchorStep:
            step = stage.start(name, plan.scope)
            if self._state:
                step.watch.restore(self._state)
            return step

        self._step = Supervisor(name, start, live)

    def inherit(self, old: object) -> None:
        """At a reload: the watch itself comes from saved state, so that it takes any new tackle."""
        if isinstance(old, RunningAnchor):
            self._latest, self._boat = old._latest, old._boat

    def __call__(self, frame: Frame) -> Frame:
        if done := self._step.call(partial(self._run, frame)):
            return done
        failed = Reply(f"{self._name} has failed; see what the pipeline has printed.", ok=False)
        return replace(frame, reply=failed) if frame.marked == self._name else frame

    def _run(self, frame: Frame, step: AnchorStep) -> Frame:
        watch, times_s = step.watch, dict[News, float]()
        idle_until_s = -math.inf if watch.phase == Phase.WATCHING else math.inf
        if batch := frame.batches.get(self._input):
            frame = self._follow(frame, batch, step)
            times_s = {news: float(batch.records.clock_s[row]) for row, news, _ in step.news}
        if frame.arrivals.gap:
            self._latest.forget()
        try:
            text = self._obey(frame, watch)
        except InputError as error:
            text, frame = None, replace(frame, reply=Reply.refusing(error))
        if text:
            said = f"{frame.reply.text}\n" if frame.reply else ""
            frame = replace(frame, reply=Reply(said + text))
        if self._live and (batch or frame.command):
            self._state = watch.saved()
            state = [Saved("stage", self._name, "", self._fingerprint, self._state)]
            if frame.command or times_s:
                frame = replace(frame, saved=[*frame.saved, *state])
            frame = replace(frame, checkpoints=[*frame.checkpoints, *state])
        idle_until_s = times_s.get(News.FOUND, times_s.get(News.ADRIFT, idle_until_s))
        further_s = times_s.get(News.FURTHER)
        news = AnchorNews(
            watch.phase, watch.cable_m, watch.outlook, idle_until_s, further_s, watch.is_left_behind
        )
        return replace(frame, anchors={**frame.anchors, self._name: news})

    def _follow(self, frame: Frame, boat: Batch, step: AnchorStep) -> Frame:
        values = step(boat.records, {self._input: boat})
        if (row := self._latest.observe(boat)) is not None:
            self._boat = boat_fixes(boat)[row]
        said = {"dragging": Measurement.of(step.beyond_reach)}
        batch = Batch(boat.records, values, marks=boat.marks, measurements=said)
        notices = [
            self._notice(boat.records, *each) for each in step.news if each[1] != News.FURTHER
        ]
        batches = {**frame.batches, self._name: batch}
        return replace(frame, batches=batches, notices=[*frame.notices, *notices])

    def _notice(self, records: Records, row: int, news: News, outlook: Outlook) -> Stamped:
        kind = AlertKind.UNWATCHED if news == News.UNWATCHED else AlertKind.FOUND
        key = AlertKey(self._name, kind, records.devices[records.device[row]])
        text = {
            News.FOUND: f"the watch is set, and the anchor is at about {outlook.place_text}",
            News.UNWATCHED: f"the boat has lain still for {spoken_duration(REMIND_AFTER_S)} with "
            "no anchor watch. If she is anchored, set it with `arm` or `mark`",
            News.ADRIFT: "the watch is set, though the boat keeps moving slowly. If she is "
            "anchored, she is dragging, or has more cable out than was given. If not, `disarm`",
        }[news]
        event = Event.of(key, "firing", float(records.time_s[row]), "info", f"{key.name}: {text}")
        return Stamped(float(records.clock_s[row]), 0, event)

    def _obey(self, frame: Frame, watch: AnchorWatch) -> str | None:
        match frame.command:
            case Mark() as mark if frame.marked == self._name:
                return self._mark(mark, watch, frame.arrivals.watermark_s)
            case Veer(cable_m=cable_m) if frame.marked == self._name:
                if watch.phase == Phase.WEIGHED:
                    raise InputError(f"{self._name} is weighed.", "Let go with `mark --cable`.")
                watch.veer(cable_m)
                return f"{self._name} has {cable_m:.0f} m of cable out."
            case Disarm(name=name) if name in (None, self._name):
                watch.weigh()
                return f"{self._name} is weighed, and the watch is off."
            case Arm(name=name) if name in (None, self._name, *self._rules):
                return self._arm(watch)
            case Acknowledge(alert=alert, for_s=for_s) if alert in (None, *self._rules):
                watch.acknowledge(is_snooze=bool(for_s))
        return None

    def _arm(self, watch: AnchorWatch) -> str:
        watch.find()
        if watch.phase == Phase.FINDING:
            return (
                f"{self._name} will find the anchor once the boat lies to it. "
                "The watch is not set until it says so."
            )
        return (
            f"{self._name} is still down at {watch.outlook.place_text}. If you have anchored "
            "again, `mark` it, or else `disarm` and then `arm`."
        )

    def _mark(self, mark: Mark, watch: AnchorWatch, now_s: float) -> str:
        if mark.radius_m:
            raise InputError(f"{self._name} is an anchor, and has no radius.", "Give its --cable.")
        is_afterwards = mark.at or mark.bearing_deg is not None
        cable_m = mark.cable_m or (watch.cable_m if is_afterwards else watch.rigged.cable_m)
        reach_m = replace(watch.rigged, cable_m=cable_m).reach_m
        if mark.at:
            place = lat_lon(mark.at)
            if (fix := self._latest.fix) and now_s - self._latest.clock_s < 60:
                _check_within(abs(Plane.about(*place).place_m(*fix[:2])) - fix.r95_m, reach_m)
            watch.set_at(*place, cable_m)
        else:
            self._latest.fit_for(reach_m, now_s)
            if mark.bearing_deg is None or mark.distance_m is None:
                watch.let_go(self._boat, cable_m)
            else:
                _check_within(mark.distance_m, reach_m)
                watch.set_off(self._boat, mark.bearing_deg, mark.distance_m, cable_m)
        down = f"{self._name} is down at {watch.outlook.place_text} on {cable_m:.0f} m of cable."
        return f"{down} {'The watch is set' if self._rules else 'No alert watches it'}."


def _check_within(distance_m: float, reach_m: float) -> None:
    """A slip in typing would otherwise lose the anchor that was set, and sound the alarm."""
    if distance_m > 1.5 * reach_m:
        cause = f"that is {distance_m:,.0f} m from the boat, and the cable reaches {reach_m:.0f} m."
        raise InputError(cause, "Check the place, and the length of cable.")
