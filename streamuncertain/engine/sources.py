"""The first actor: turns every source's readings into estimates."""

from dataclasses import replace

from streamuncertain.alerts.saved import Saved, SavedState
from streamuncertain.config.changes import Changes
from streamuncertain.config.plan import Plan
from streamuncertain.engine.commands import Arm, Forget, Mark, Reply, Veer
from streamuncertain.engine.marks import Marks, choose
from streamuncertain.engine.messages import Arrivals, Frame, Start
from streamuncertain.engine.source import RunningSource
from streamuncertain.errors import InputError, did_you_mean


class Sources:
    """Runs the sources, and obeys the commands that concern devices and places."""

    def __init__(self, plan: Plan, start: Start, saved: SavedState, live: bool) -> None:
        self._live, self._marks = live, Marks(plan, saved)
        self.running = {
            name: RunningSource(plan, name, start, saved, live) for name in plan.sources
        }

    def inherit(self, old: "Sources", changes: Changes, start: Start) -> None:
        self._marks.inherit(old._marks)
        for name in filter(changes.keeps_source, self.running):
            self.running[name].inherit(old.running[name], changes, start)

    def __call__(self, arrivals: Arrivals) -> Frame:
        batches, news = {}, {}
        for name, source in self.running.items():
            batch, news[name] = source.take(arrivals)
            for device in source.take_unwanted():
                why = "the config no longer lists the device"
                news[name] = source.forget(device, why, news[name], arrivals)
            if batch:
                batches[name] = replace(batch, marks=self._marks.zones)
        self._marks.observe(batches, bool(arrivals.gap))
        frame = Frame(arrivals, batches, news)
        try:
            frame = self._obey(frame)
        except InputError as error:
            frame = replace(frame, reply=Reply.refusing(error))
        frame = replace(frame, marks=self._marks.zones)
        if not self._live:
            return frame
        checkpoints = [
            each for source in self.running.values() for each in source.take_checkpoints()
        ]
        erased = [
            Saved("device", name, device)
            for name, each in frame.news.items()
            for device in each.forgotten
        ]
        return replace(frame, checkpoints=checkpoints, saved=[*frame.saved, *erased])

    def _obey(self, frame: Frame) -> Frame:
        if isinstance(frame.command, Arm | Mark):
            for source in self.running.values():
                source.recheck(frame.arrivals.watermark_s)
        match frame.command:
            case Mark() as mark:
                if (name := self._marks.meant_by(mark)) in self._marks.anchors:
                    return replace(frame, marked=name)
                saved, text = self._marks.centre(name, mark, frame.arrivals.watermark_s)
                return replace(frame, marked=name, saved=[saved], reply=Reply(text))
            case Veer() as veer:
                return replace(frame, marked=choose("anchor", veer.name, self._marks.anchors))
            case Forget() as forget:
                return self._forget(frame, forget)
        return frame

    def _forget(self, frame: Frame, command: Forget) -> Frame:
        asked = {n: each for n, each in self.running.items() if command.source in (None, n)}
        having = {n: each for n, each in asked.items() if command.device in each.devices.numbers}
        if not having:
            known = [device for source in asked.values() for device in source.devices.numbers]
            remedy = did_you_mean(command.device, known) if known else "No source has many devices."
            raise InputError(f"there is no device {command.device}.", remedy)
        for source in having.values():
            source.check_unexpected(command.device)
        news = {
            name: source.forget(
                command.device, "the device was forgotten", frame.news[name], frame.arrivals
            )
            for name, source in having.items()
        }
        text = f"{command.device} is forgotten. If it speaks again, it is watched as a new device."
        return replace(frame, news={**frame.news, **news}, reply=Reply(text))
