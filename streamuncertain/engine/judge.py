"""The last actor: puts each frame before every rule, and orders the events."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from streamuncertain.alerts.event import SEVERITIES, AlertKind, Event, Severity, Stamped
from streamuncertain.alerts.rows import Rows
from streamuncertain.alerts.saved import Saved, SavedState
from streamuncertain.alerts.source_watch import SourceWatch
from streamuncertain.config.plan import Plan
from streamuncertain.core.arrays import Bools
from streamuncertain.delivery.outcome import Outcome
from streamuncertain.engine import lapses
from streamuncertain.engine.commands import Arm, Disarm, Mark, Reply
from streamuncertain.engine.messages import Frame, Judgement, Start
from streamuncertain.engine.rules import Rules
from streamuncertain.errors import InputError, did_you_mean
from streamuncertain.pipeline.cadence import UNLEARNT_STALE_S
from streamuncertain.pipeline.devices import Devices
from streamuncertain.pipeline.join import Join


class Judge:
    """Owns the state of every alert."""

    def __init__(
        self,
        plan: Plan,
        devices: Mapping[str, Devices],
        start: Start,
        saved: SavedState,
        live: bool,
    ) -> None:
        self._plan, self._live = plan, live
        self._disarmed = frozenset(name for name in plan.rules if saved.claim("disarmed", name))
        self._sources = {
            name: SourceWatch(
                name, plan.rules_on(name), self._disarmed, devices[name].stale_names()
            )
            for name in plan.sources
        }
        self._fresh_until_s = dict.fromkeys(plan.sources, -np.inf)
        self._overdue_s = start.clock_s + UNLEARNT_STALE_S
        """From then until it goes stale, only a rule can tell of a source that has not spoken."""
        self._first_stale_s = {
            name: -np.inf if each.table["is_stale"][0] else np.inf for name, each in devices.items()
        }
        still_full = (
            name for name in plan.sources if devices[name].is_full and not start.is_restart
        )
        self._full = {name for name in still_full if saved.claim("full", name)}
        self._rules = Rules(plan, live)
        self._rules.disarm(self._disarmed)
        self._joins = {streams: Join(plan.streams, streams) for streams in self._rules.streams}
        self._restore(devices, start, saved)
        saved.claim("clock", "")
        outdated = saved.outdated()
        self._events = list(lapses.restart_events(start, self._gravest))
        self._events += (e for each in outdated for e in lapses.outdated_events(each, start.wall_s))
        self._saved = [each.erased() for each in outdated]

    def inherit(self, old: "Judge") -> None:
        """At a reload: take over what is not saved."""
        for streams in self._joins.keys() & old._joins.keys():
            self._joins[streams].inherit(old._joins[streams])
        self._fresh_until_s |= old._fresh_until_s
        self._rules.inherit(old._rules)

    def __call__(self, frame: Frame) -> Judgement:
        arrivals = frame.arrivals
        stamped = [
            self._sources[name].stale(silence)
            for name, news in frame.news.items()
            for silence in news.silences
        ]
        stamped += frame.notices
        for name, news in frame.news.items():
            for silence in news.silences:
                self._first_stale_s[name] = min(self._first_stale_s[name], silence.clock_s)
        is_stale = {
            name: self._stale_rows(frame, name) for name in frame.batches.keys() & self._sources
        }
        aligned = {
            streams: rows
            for streams, join in self._joins.items()
            if (rows := self._align(join, frame, is_stale))
        }
        heard, assessments = self._rules.hear(aligned, arrivals.offset_s, frame.anchors)
        stamped += heard + self._rules.expire(arrivals.watermark_s, arrivals.offset_s)
        self._events += (each.event for each in sorted(stamped, key=_in_time_order))
        self._events += [*frame.events, *self._device_events(frame)]
        if arrivals.gap:
            self._events += lapses.gap_events(arrivals.gap, self._gravest)
        try:
            reply = self._obey(frame) or frame.reply
        except InputError as error:
            reply = Reply.refusing(error)
        return Judgement(frame, self._outcome(frame), assessments, self._disarmed, reply)

    @property
    def _gravest(self) -> Severity:
        return max((each.severity for each in self._sources.values()), key=SEVERITIES.index)

    def _restore(self, devices: Mapping[str, Devices], start: Start, saved: SavedState) -> None:
        start_s = start.clock_s if start.is_restart else -np.inf
        for name, rule in self._plan.rules.items():
            stream = self._joins[tuple(rule.condition.streams)].stream
            names, known = [stream.device], {stream.device: 0}
            if stream.many_devices:
                names, known = devices[stream.device].names, devices[stream.device].numbers
            if rule.settings.devices:
                known = {device: known[device] for device in rule.settings.devices}
            self._rules.restore(name, saved, names, known, start_s)

    def _stale_rows(self, frame: Frame, source: str) -> Bools:
        """A receiver with no fix is stale, though its instruments still make records."""
        records, heard = frame.batches[source].records, frame.news[source].heard
        before_s = self._fresh_until_s[source]
        if heard:
            self._fresh_until_s[source] = float(heard.fresh_until_s[-1])
        if (heard and len(heard) == len(records)) or self._plan.streams[source].many_devices:
            return np.zeros(len(records), np.bool_)
        if not heard:
            return records.clock_s > before_s
        latest = heard.clock_s.searchsorted(records.clock_s, side="right")
        return records.clock_s > np.append(before_s, heard.fresh_until_s)[latest]

    def _align(self, join: Join, frame: Frame, is_stale: Mapping[str, Bools]) -> Rows | None:
        if not (aligned := join.align(frame.batches, frame.arrivals.offset_s)):
            return None
        records, inputs = aligned
        if len(join.stream.sources) == 1:
            return Rows(records, inputs, is_stale[join.stream.device])
        # What the rows show stands only as long as the first of their parts.
        fresh_until_s = np.array(
            [inputs[name].records.fresh_until_s for name in join.stream.sources]
        )
        records = replace(records, fresh_until_s=np.fmin.reduce(fresh_until_s))
        is_unheard = np.isnan(fresh_until_s)
        for name, own in zip(join.stream.sources, is_unheard, strict=True):
            stale_s = self._first_stale_s[name]
            own &= (records.clock_s <= self._overdue_s) | (records.clock_s > stale_s)
        return Rows(records, inputs, is_unheard.any(axis=0))

    def _device_events(self, frame: Frame) -> Iterator[Event]:
        now_s = frame.arrivals.wall_s
        for name, news in frame.news.items():
            source = self._sources[name]
            if news.refused and name not in self._full:
                self._full.add(name)
                self._saved.append(Saved("full", name, state={"severity": source.severity}))
                yield source.full(*news.refused)
            for device, why in news.forgotten.items():
                if device in source.silent:
                    source.silent.remove(device)
                    yield source.event(AlertKind.STALE, device, "resolved", now_s, why)
                rules = [rule.name for rule in self._plan.rules_on(name)]
                yield from self._rules.end(rules, now_s, why, device)
            if news.forgotten and name in self._full:
                self._full.remove(name)
                self._saved.append(Saved("full", name))
                yield source.event(AlertKind.FULL, name, "resolved", now_s, "there is room again")

    def _obey(self, frame: Frame) -> Reply | None:
        match frame.command:
            case Arm(name=name):
                return self._arm(self._readers(name), True, frame)
            case Disarm(name=name):
                return self._arm(self._readers(name), False, frame)
            case Mark():
                return self._marked(frame)
        return None

    def _marked(self, frame: Frame) -> Reply | None:
        readers = self._readers(frame.marked, by_rule=False)
        if frame.marked in frame.anchors:  # Or an answer to the old alarm would silence a new one.
            self._events += self._rules.end(readers, frame.arrivals.wall_s, "marked again")
        self._arm(readers, True, frame)
        if not (frame.reply and self._disarmed):
            return None
        return Reply(f"{frame.reply.text}\nStill disarmed: {', '.join(sorted(self._disarmed))}.")

    def _readers(self, name: str | None, by_rule: bool = True) -> list[str]:
        """The rule of that name, or those that read the stage or zone; or else all."""
        plan = self._plan
        if name is None or (by_rule and name in plan.rules):
            return list(plan.rules) if name is None else [name]
        if name not in (known := [*plan.rules, *plan.stages, *plan.zones]):
            raise InputError(f"there is no alert, stage or zone {name}.", did_you_mean(name, known))
        return [
            each.name
            for each in plan.rules.values()
            if name in (*each.stages, *each.condition.zones)
        ]

    def _arm(self, rules: list[str], armed: bool, frame: Frame) -> Reply:
        self._disarmed = self._disarmed - set(rules) if armed else self._disarmed | set(rules)
        for name in rules:
            self._saved.append(Saved("disarmed", name, state=None if armed else {}))
        self._rules.disarm(self._disarmed)
        if not armed:
            self._events += self._rules.end(rules, frame.arrivals.wall_s, "disarmed")
        for source in self._sources.values():
            self._events += source.rearm(self._disarmed, frame.arrivals.wall_s)
        said = f"{frame.reply.text}\n" if frame.reply else ""
        return Reply(f"{said}{'Armed' if armed else 'Disarmed'}: {', '.join(rules) or 'no alert'}.")

    def _outcome(self, frame: Frame) -> Outcome:
        events, saved, self._events, self._saved = self._events, self._saved, [], []
        if not self._live:
            return Outcome(events)
        clock = {"watermark_s": frame.arrivals.watermark_s, "offset_s": frame.arrivals.offset_s}
        checkpoints = [*frame.checkpoints, Saved("clock", "", state=clock)]
        for states, has_turned in self._rules.take_changed():
            (saved if has_turned else checkpoints).extend(states)
        return Outcome(events, [*saved, *frame.saved], checkpoints)


def _in_time_order(stamped: Stamped) -> tuple[float, int, tuple[str, ...]]:
    """What the clock brought about has no place among the records, so goes by name."""
    key = stamped.event.key if stamped.rank < 0 else None
    return stamped.clock_s, stamped.rank, (key.device, key.rule, key.zone) if key else ()
