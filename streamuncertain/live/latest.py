"""The newest estimate of each variable and the state of each alert, for publishing."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import trio

from streamuncertain.alerts.event import AlertKey, AlertKind
from streamuncertain.alerts.rows import Assessment
from streamuncertain.alerts.rule import Rule
from streamuncertain.config.plan import Plan
from streamuncertain.core import Uncertain
from streamuncertain.delivery.delivery import ALIVE_WITHIN_S, Delivery
from streamuncertain.delivery.published import Form, Item, Snapshot
from streamuncertain.delivery.publishing import MOST_DEVICES
from streamuncertain.engine.messages import Judgement
from streamuncertain.live.present import Present
from streamuncertain.pipeline.batch import Batch, Records
from streamuncertain.pipeline.join import Stream
from streamuncertain.pipeline.values import Kind, Label, Number, Place, shown
from streamuncertain.times import iso_time

_DRAWS = 1000
_LEAST_REST_S = 0.1

State = dict[str, Any]


class _Row(NamedTuple):
    """A device's newest row. It is boiled down only if someone asks, and then only once."""

    within: Any
    """A stream's `Batch`, or the assessments of a frame."""
    row: int
    fresh_until_s: float
    found: dict[str, Any]


class Latest:
    """An observer that only keeps references, so the pipeline never waits for it."""

    def __init__(self, plan: Plan, present: Present, delivery: Delivery) -> None:
        self._plan, self._present, self._delivery, self._now_s = plan, present, delivery, -math.inf
        self._rows: dict[tuple[str | tuple[str, ...], str], _Row] = {}
        """By stream, or by the streams that some rules read; and by device."""
        self._devices: dict[str, dict[str, None]] = {}
        self._spoken: set[tuple[str, str]] = set()
        """Those of the optional variables that have had a value."""
        self._has_news, self._has_event = trio.Event(), trio.Event()
        self.reconfigure(plan)

    def reconfigure(self, plan: Plan) -> None:
        """Rows that still fit are kept, so that a reload makes nothing blink to unknown."""
        old, self._plan = self._plan, plan
        self._most = plan.publish.most_devices if plan.publish else MOST_DEVICES
        self._streams: dict[str | tuple[str, ...], Stream] = dict(plan.streams.items())
        self._readers = defaultdict[tuple[str, ...], list[Rule]](list)
        for rule in plan.rules.values():
            self._readers[streams := tuple(rule.condition.streams)].append(rule)
            self._streams[streams] = self._streams.get(streams) or plan.stream_of(rule)
        kept = self._streams.keys() - {
            name
            for name in old.streams.keys() & plan.streams.keys()
            for variable, kind in plan.streams[name].kinds.items()
            if old.streams[name].kinds.get(variable, kind) != kind
        }
        self._rows = {key: row for key, row in self._rows.items() if key[0] in kept}
        for name in plan.sources:
            names = [*plan.expected(name), *self._devices.get(name, ())]
            names += self._delivery.saved_devices(name)
            self._devices[name] = dict.fromkeys(list(dict.fromkeys(names))[: self._most])
        self._has_event.set()
        self._has_news.set()

    def __call__(self, judgement: Judgement) -> None:
        frame, assessments = judgement.frame, judgement.assessments
        self._now_s = frame.arrivals.watermark_s
        for name, batch in frame.batches.items():
            self._note(name, batch.records, batch)
        for streams, rules in self._readers.items() if assessments else ():
            if seen := next(filter(None, (assessments.get(each.name) for each in rules)), None):
                self._note(streams, seen.records, assessments)
        for name, news in frame.news.items():
            if news.forgotten:
                self._forget(name, news.forgotten)
        if judgement.outcome.events or frame.command:
            self._has_event.set()
        if frame.batches or self._has_event.is_set():
            self._has_news.set()

    @property
    def is_alive(self) -> bool:
        return self._present.idle_s <= ALIVE_WITHIN_S

    async def changed(self, rest_s: float) -> None:
        """Wait for an event, or for other news once `rest_s` has passed."""
        await trio.sleep(_LEAST_REST_S)
        with trio.move_on_after(max(rest_s - _LEAST_REST_S, 0)):
            await self._has_event.wait()
        with trio.move_on_after(ALIVE_WITHIN_S / 2):  # Values also go stale with no news.
            await self._has_news.wait()
        self._has_news, self._has_event = trio.Event(), trio.Event()

    async def snapshot(self) -> Snapshot:
        """What it rests on is gathered at one instant. The draws are then made in a thread."""
        variables, alerts = list(self._variables()), list(self._alerts())

        def summarise() -> Snapshot:
            states = {item: _alert_state(item, state, row) for item, state, row in alerts}
            for item, kind, row in variables:
                state = _estimate(item, kind, row)
                if state.get("value") is not None or not (
                    isinstance(kind, Number) and kind.is_optional
                ):
                    self._spoken.add((item.stream, item.name))
                if (item.stream, item.name) in self._spoken:
                    states[item] = state
            return states

        return await trio.to_thread.run_sync(summarise, abandon_on_cancel=True)

    def _forget(self, source: str, devices: Iterable[str]) -> None:
        keys = [key for key, stream in self._streams.items() if stream.device == source]
        for device in devices:
            self._devices[source].pop(device, None)
            for key in keys:
                self._rows.pop((key, device), None)
        self._has_event.set()

    def _note(self, key: str | tuple[str, ...], records: Records, within: object) -> None:
        stream = self._streams[key]
        last_rows = {device: row for row, device in enumerate(records.device.tolist())}
        for number, row in last_rows.items():
            device = records.devices[number] if stream.many_devices else ""
            if device and device not in (tracked := self._devices[stream.device]):
                if len(tracked) >= self._most:
                    continue
                tracked[device] = None
            self._rows[key, device] = _Row(within, row, float(records.fresh_until_s[row]), {})

    def _fresh_rows(self, key: str | tuple[str, ...]) -> Iterator[tuple[str, _Row | None]]:
        stream = self._streams[key]
        for device in self._devices[stream.device] if stream.many_devices else [""]:
            row = self._rows.get((key, device))
            yield device, row if row and self._now_s <= row.fresh_until_s else None

    def _variables(self) -> Iterator[tuple[Item, Kind, _Row | None]]:
        for name, stream in self._plan.streams.items():
            parameters = self._plan.parameters.get(name, {})
            for variable, kind in shown(stream.kinds).items() if _is_users(name) else ():
                if variable not in parameters:
                    for device, row in self._fresh_rows(name):
                        yield _item_of(kind, name, variable, device), kind, row

    def _alerts(self) -> Iterator[tuple[Item, State, _Row | None]]:
        firing = defaultdict[tuple[str, str], list[str]](list)
        for key in (each.event.key for each in self._delivery.open_alerts()):
            firing[key.name, key.device].append(key.zone)
        pending = {(key.rule, key.device) for key in self._present.pending()}
        for source in self._plan.sources:
            name = AlertKey(source, AlertKind.STALE).name
            for device, _ in self._fresh_rows(source):
                state = (
                    "firing" if (name, device) in firing or (name, source) in firing else "quiet"
                )
                yield Item("alert", "", name, device, is_problem=True), {"state": state}, None
        for streams, rules in self._readers.items():
            for device, row in self._fresh_rows(streams):
                own = device or self._streams[streams].device
                for rule in (each for each in rules if each.watches(own)):
                    states = {
                        "disarmed": rule.name in self._present.disarmed,
                        "firing": (rule.name, own) in firing,
                        "unknown": (AlertKey(rule.name, AlertKind.UNKNOWN).name, own) in firing,
                        "pending": (rule.name, own) in pending,
                        "quiet": True,
                    }
                    found: State = {"state": next(each for each in states if states[each])}
                    if rule.settings.each:
                        found["places"] = sorted(firing.get((rule.name, own), []))
                    yield _item_of_rule(rule, device), found, row


def _is_users(stream: str) -> bool:
    """The loader adds stages of its own, under names that no config could give."""
    return stream.isidentifier()


def _item_of(kind: Kind, stream: str, variable: str, device: str) -> Item:
    if isinstance(kind, Number):
        return Item("number", stream, variable, device, kind.unit.symbol, not kind.is_difference)
    forms: dict[type[Kind], Form] = {Place: "position", Label: "label"}
    return Item(forms.get(type(kind), "condition"), stream, variable, device)


def _item_of_rule(rule: Rule, device: str) -> Item:
    is_problem, has_places = rule.settings.severity != "info", bool(rule.settings.each)
    return Item("alert", "", rule.name, device, "", True, is_problem, True, has_places)


def _estimate(item: Item, kind: Kind, row: _Row | None) -> State:
    if row is None or item.name not in row.within.values:
        return _state(kind, kind.summary(kind.missing(1), 1), None)
    if item.name not in row.found:
        batch: Batch = row.within
        value, time_s = batch.values[item.name][np.array([row.row])], batch.records.time_s[row.row]
        row.found[item.name] = _state(kind, kind.summary(value, _DRAWS), iso_time(time_s))
    state: State = row.found[item.name]
    return state


def _state(kind: Kind, summary: Iterable[Any], time: str | None) -> State:
    parts = [column[0] for column in summary]
    if isinstance(kind, Number):
        zero = 0.0 if kind.is_difference else kind.unit.offset
        value, low, high = _rounded(*((each - zero) / kind.unit.scale for each in parts))
        return {"value": value, "low": low, "high": high, "unit": kind.unit.symbol, "time": time}
    if isinstance(kind, Place):
        lat, lon, _, r95_m = map(float, parts)
        fix = {
            "latitude": round(lat, 6),
            "longitude": round(lon, 6),
            "gps_accuracy": round(r95_m, 1),
        }
        return {**(fix if math.isfinite(lat + r95_m) else {}), "time": time}
    label = {"value": parts[0] or None} if isinstance(kind, Label) else {}
    return {**label, "probability": _share(parts[-1]), "time": time}


def _rounded(value: float, low: float, high: float) -> list[float | None]:
    """To the digits that the interval leaves meaningful, and one more."""
    if not math.isfinite(value + low + high):
        return [None] * 3
    if high - low <= 1e-9 * abs(value):
        return [float(f"{value:.9g}")] * 3
    places = max(0, 1 - math.floor(math.log10(high - low)))
    return [round(float(each), places) for each in (value, low, high)]


def _share(probability: float) -> float | None:
    return None if math.isnan(probability) else round(float(probability), 3)


def _alert_state(item: Item, state: State, row: _Row | None) -> State:
    """An alert that cannot tell is never shown as quiet."""
    if not item.has_probability:
        return state
    if row and item.name not in row.found:
        assessments: Mapping[str, Assessment] = row.within
        seen = assessments.get(item.name)
        row.found[item.name] = _share(_probability(seen, row.row)) if seen else None
    probability = row.found[item.name] if row else None
    is_blind = probability is None and state["state"] in ("quiet", "pending")
    return state | {"probability": probability} | ({"state": "unknown"} if is_blind else {})


def _probability(seen: Assessment, row: int) -> float:
    """A test stops at its first sure answer, so its own estimate is a coarse one."""
    coarse = float(seen.probability[row])
    if math.isnan(coarse) or row not in seen.tested or not isinstance(seen.truth, Uncertain):
        return coarse
    return float(np.mean(seen.truth[np.array([row])].sample(_DRAWS, seed=0) == 1))
