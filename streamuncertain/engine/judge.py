"""The last actor: puts each frame before every rule, and orders the events."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streamuncertain.alerts.event import SEVERITIES, AlertKind, Event, Severity, Stamped
from streamuncertain.alerts.rule_watch import Assessment, RuleWatch
from streamuncertain.alerts.saved import Saved, SavedState
from streamuncertain.alerts.source_watch import SourceWatch
from streamuncertain.config.plan import Plan
from streamuncertain.core.arrays import Bools
from streamuncertain.delivery.outcome import Outcome
from streamuncertain.engine import lapses
from streamuncertain.engine.commands import Arm, Disarm, Mark, Reply
from streamuncertain.engine.messages import Frame, Judgement, Start
from streamuncertain.engine.supervision import Supervisor
from streamuncertain.errors import InputError, did_you_mean
from streamuncertain.pipeline.batch import Records
from streamuncertain.pipeline.devices import Devices, name_identity
from streamuncertain.pipeline.join import Join
from streamuncertain.rules.terms import Batches


class _Rows(NamedTuple):
    """A frame, lined up for all the rules that read the same streams."""

    records: Records
    inputs: Batches
    is_unheard: Bools
    """One of the sources is stale or has yet to speak, which is for its `.stale` to tell."""

    def of_devices(self, names: Sequence[str] | None) -> "_Rows | None":
        """The rows of these devices, if there are any. None stands for all devices."""
        if names is None:
            return self
        wanted = [name_identity(name) for name in names]
        is_wanted = np.isin(self.records.device_identity, np.array(wanted, np.uint64))
        rows = np.flatnonzero(is_wanted)
        inputs = {name: batch[rows] for name, batch in self.inputs.items() if len(rows)}
        return _Rows(self.records[rows], inputs, self.is_unheard[rows]) if inputs else None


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
        self._full: set[str] = set()
        self._joins = {
            streams: Join(plan.streams, streams)
            for streams in {tuple(rule.condition.streams) for rule in plan.rules.values()}
        }
        self._watches = {name: self._restored(name, devices, start, saved) for name in plan.rules}
        self._conditions = {
            name: Supervisor(name, lambda rule=rule: rule.condition.term, live)  # type: ignore[misc]
            for name, rule in plan.rules.items()
        }
        saved.claim("clock", "")
        outdated = saved.outdated()
        self._events = list(lapses.restart_events(start, self._gravest))
        self._events += (e for each in outdated for e in lapses.outdated_events(each, start.wall_s))
        self._saved = [each.erased() for each in outdated]

    def __call__(self, frame: Frame) -> Judgement:
        arrivals, assessments = frame.arrivals, {}
        stamped = [
            self._sources[name].stale(silence)
            for name, news in frame.news.items()
            for silence in news.silences
        ]
        stamped += frame.notices
        is_stale = {
            name: self._stale_rows(frame, name) for name in frame.batches.keys() & self._sources
        }
        aligned = {key: self._align(join, frame, is_stale) for key, join in self._joins.items()}
        for name, watch in self._watches.items():
            if name in self._disarmed:
                continue
            rows = aligned[tuple(watch.rule.condition.streams)]
            if rows and (rows := rows.of_devices(watch.rule.settings.devices)):
                heard, assessments[name] = self._hear(watch, rows, frame)
                stamped += heard
            stamped += watch.expire(arrivals.watermark_s, arrivals.offset_s)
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

    def _restored(
        self, name: str, devices: Mapping[str, Devices], start: Start, saved: SavedState
    ) -> RuleWatch:
        rule = self._plan.rules[name]
        stream = self._plan.stream_of(rule)
        table = devices[stream.device] if stream.many_devices else Devices(stream.device)
        watch = RuleWatch(rule, table.names)
        known = table.numbers if stream.many_devices else {stream.device: 0}
        if rule.settings.devices:
            known = {device: known[device] for device in rule.settings.devices}
        for (device, _), state in saved.claim("alert", name, rule.fingerprint, known).items():
            watch.restore(known[device], state, start.clock_s if start.is_restart else -np.inf)
        return watch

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

    def _align(self, join: Join, frame: Frame, is_stale: Mapping[str, Bools]) -> _Rows | None:
        if not (aligned := join.align(frame.batches, frame.arrivals.offset_s)):
            return None
        records, inputs = aligned
        if len(join.stream.sources) == 1:
            return _Rows(records, inputs, is_stale[join.stream.device])
        # What the rows show stands only as long as the first of their parts.
        fresh_until_s = np.array(
            [inputs[name].records.fresh_until_s for name in join.stream.sources]
        )
        records = replace(records, fresh_until_s=np.fmin.reduce(fresh_until_s))
        return _Rows(records, inputs, np.isnan(fresh_until_s).any(axis=0))

    def _hear(
        self, watch: RuleWatch, rows: _Rows, frame: Frame
    ) -> tuple[list[Stamped], Assessment]:
        """A rule that cannot be evaluated, for a fault in its code, cannot tell."""
        offset_s, further_s = frame.arrivals.offset_s, None
        for anchor in filter(None, map(frame.anchors.get, watch.rule.stages)):
            is_idle = rows.records.clock_s < anchor.idle_until_s
            rows = rows._replace(is_unheard=rows.is_unheard | is_idle)
            further_s = anchor.further_s or further_s
        firing = watch.firing() if further_s else []
        heard = self._conditions[watch.rule.name].call(
            lambda condition: watch.hear(condition.evaluate(rows.inputs), *rows, offset_s)
        )
        events, assessment = heard or watch.hear(np.nan, *rows, offset_s)
        if further_s and all(each.clock_s > further_s for each in events):
            events += watch.fire_again(firing, assessment, further_s)
        return events, assessment

    def _device_events(self, frame: Frame) -> Iterator[Event]:
        now_s = frame.arrivals.wall_s
        for name, news in frame.news.items():
            source = self._sources[name]
            if news.refused and name not in self._full:
                self._full.add(name)
                self._saved.append(Saved("full", name, state={"severity": source.severity}))
                yield source.full(*news.refused)
            if not news.forgotten:
                continue
            why = "the device was forgotten"
            source.silent.discard(news.forgotten)
            if news.was_stale:
                yield source.event(AlertKind.STALE, news.forgotten, "resolved", now_s, why)
            for rule in self._plan.rules_on(name):
                yield from self._watches[rule.name].end(now_s, why, news.forgotten)
            if name in self._full:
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
                self._arm(self._readers(frame.marked, by_rule=False), True, frame)
        return None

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
            if not armed:
                self._events += self._watches[name].end(frame.arrivals.wall_s, "disarmed")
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
        for watch in self._watches.values():
            subjects, has_turned = watch.watch.take_touched()
            (saved if has_turned else checkpoints).extend(map(watch.saved, subjects))
        return Outcome(events, [*saved, *frame.saved], checkpoints)


def _in_time_order(stamped: Stamped) -> tuple[float, int, str, str]:
    """What the clock brought about has no place among the records, so goes by name."""
    by_name = (stamped.event.device, stamped.event.key.rule) if stamped.rank < 0 else ("", "")
    return stamped.clock_s, stamped.rank, *by_name
