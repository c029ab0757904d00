"""Reads a config and checks all of it, so that every mistake is reported at once."""

import logging
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import Field

from streamuncertain.alerts.messages import Wording
from streamuncertain.alerts.rule import Alert, Rule
from streamuncertain.alerts.sinks.sink import Sink
from streamuncertain.config import devices
from streamuncertain.config.affordability import check_affordable
from streamuncertain.config.document import Document
from streamuncertain.config.fingerprints import Grounds
from streamuncertain.config.plan import Plan
from streamuncertain.config.validation import checking, lower_keys, validate, validate_plugin
from streamuncertain.config.zones import ZoneSettings
from streamuncertain.delivery.publishing import Publishing
from streamuncertain.errors import InputError, did_you_mean
from streamuncertain.models.zones import Zone
from streamuncertain.pipeline.driver import CONNECTION_SETTINGS, Driver
from streamuncertain.pipeline.join import Stream
from streamuncertain.pipeline.parameters import Parameter
from streamuncertain.pipeline.stage import Scope, Stage
from streamuncertain.pipeline.values import Condition, Kinds, Number
from streamuncertain.rules import Expression, compile_expression, streams_in
from streamuncertain.rules.syntax import ForecastName, parse
from streamuncertain.settings import Settings, TimeZone, check_name, find_plugin

SECTIONS = ("sources", "stages", "zones", "alerts", "sinks")

log = logging.getLogger("streamuncertain")


Config = str | PathLike[str] | Mapping[str, Any]


class General(Settings):
    """The settings that stand at the top of a config, beside its sections."""

    time_zone: TimeZone | None = Field(
        None,
        description="The zone, such as `Europe/Oslo`, of schedules, which need it, and of times in "
        "messages. JSON stays in UTC, and logs are read by their source's own `time_zone`.",
    )
    publish: Publishing | None = Field(
        None,
        description="An MQTT broker to keep up to date with estimates, probabilities and the "
        "states of alerts, also for Home Assistant.",
    )


def load_config(path: Config, live: bool = True) -> Plan:
    """Check a config, from a file or a dict.

    Unless it is to run `live`, the secrets for its connections may be unset.
    """
    document = Document(Path("config"), path) if isinstance(path, Mapping) else Document(Path(path))
    return _Loader(document, live).load()


class _Loader:
    """What has a mistake is left out, and what depends on it is passed over in silence."""

    def __init__(self, document: Document, live: bool) -> None:
        self._document, self._live = document, live
        self._sections = _sections(document)
        self._general = {k: v for k, v in document.data.items() if k in General.model_fields}
        self._sources: dict[str, Driver] = {}
        self._stages: dict[str, Stage] = {}
        self._streams: dict[str, Stream] = {}
        self._kinds: dict[str, Kinds] = {}
        self._zones: dict[str, Zone] = {}
        self._parameters: dict[str, Mapping[str, Parameter]] = {}
        self._grounds = Grounds(self._sources, self._stages, self._kinds, self._parameters)
        self._scope = Scope(self._kinds, self._zones, self._sources)
        self._declared = [*self._sections["sources"], *self._sections["stages"]]
        self._handle_unset()

    def load(self) -> Plan:
        general = self._load_general()
        for name, data in self._sections["zones"].items():
            if settings := validate(self._document, ZoneSettings, data, "zones", name):
                with checking(self._document, "zones", name):
                    self._zones[name] = settings.build(name)
                    self._grounds.note("zones", name, data, settings)
        for name, data in self._sections["sources"].items():
            self._load_source(name, data)
        self._load_stages()
        rules = {
            name: rule
            for name, data in self._sections["alerts"].items()
            if (rule := self._load_rule(name, data))
        }
        sinks = self._load_sinks()
        self._document.check()
        plan = Plan(
            self._document.path,
            self._sources,
            self._stages,
            self._streams,
            self._zones,
            rules,
            sinks
            or {"console": find_plugin(Sink, "console")().in_time_zone(self._document.time_zone)},
            has_own_sinks=bool(sinks),
            stage_fingerprints={name: self._grounds.of_stage(name) for name in self._stages},
            time_zone=self._document.time_zone,
            parameters=self._parameters,
            digests=self._grounds.digests({**self._sections, "settings": self._general}),
            publish=general.publish,
        )
        devices.check_lists(plan, self._document)
        return plan

    def _load_general(self) -> General:
        general = validate(self._document, General, self._general) or General(time_zone="UTC")
        self._document.time_zone = ZoneInfo(general.time_zone) if general.time_zone else None
        if general.publish and self._live:
            with checking(self._document, "publish"):
                general.publish.prepare()
        return general

    def _handle_unset(self) -> None:
        for keys, variable in self._document.unset:
            match [str(keys[0]).lower(), *keys[1:]]:
                case ["sinks", str(name), *_] if not self._live:
                    self._sections["sinks"].pop(name, None)
                case ["publish", *_] if not self._live:
                    self._general.pop("publish", None)
                case ["sources", str(name), "token"] if not self._live:  # An address may need one.
                    self._sections["sources"][name]["token"] = "unset-in-a-replay"
                case ["sources", str(name), "broker"] if not self._live:  # It cannot be left out.
                    self._sections["sources"][name]["broker"] = "mqtt://unset.invalid"
                case ["sources", str(name), "token"] if not self._live:  # `listen` may need it.
                    for key in ("token", "listen"):
                        self._sections["sources"][name].pop(key, None)
                case ["sources", str(name), key] if not self._live and key in CONNECTION_SETTINGS:
                    self._sections["sources"][name].pop(key, None)
                case _:
                    self._document.complain_unset(keys, variable)

    def _add_stream(self, name: str, stream: Stream) -> None:
        name = name if ForecastName.of(name) else check_name(name)
        self._streams[name], self._kinds[name] = stream, stream.kinds

    def _load_source(self, name: str, data: Any) -> None:
        if driver := validate_plugin(self._document, Driver, "driver", data, "sources", name):
            with checking(self._document, "sources", name):
                own, self._parameters[name] = frozenset([name]), devices.parameters_of(driver)
                kinds = {n: parameter.kind for n, parameter in self._parameters[name].items()}
                kinds = {**driver.variables(), **kinds}
                self._add_stream(name, Stream(kinds, own, own, driver.many_devices))
                self._sources[name] = driver
                if self._live:
                    driver.prepare()

    def _load_stages(self) -> None:
        waiting = {}
        for name, data in self._sections["stages"].items():
            if name in self._sections["sources"]:
                self._document.complain(("stages", name), "is also a source's name.", "Rename one.")
            elif stage := validate_plugin(self._document, Stage, "use", data, "stages", name):
                waiting[name] = stage
        for stage in list(waiting.values()):
            waiting |= self._forecasts(stage.inputs())
        while ready := [n for n, stage in waiting.items() if not waiting.keys() & stage.inputs()]:
            for name in ready:
                with checking(self._document, "stages", name):
                    self._load_stage(name, waiting.pop(name))
        if own := [name for name, stage in waiting.items() if name in stage.inputs()]:
            remedy = "To build on one of its variables, add a second stage."
            self._document.complain(("stages", own[0]), "a stage cannot read itself.", remedy)
        elif waiting:
            cause = f"the stages {', '.join(waiting)} wait on each other in a circle."
            self._document.complain(("stages", min(waiting)), cause, "Data must flow one way.")

    def _forecasts(self, streams: Iterable[str]) -> dict[str, Stage]:
        """The stages that `ahead` needs among these streams, unless they are there already."""
        stages: dict[str, Stage] = {}
        for name in streams:
            if (forecast := ForecastName.of(name)) and name not in self._declared:
                from streamuncertain.stages.forecast import Forecast

                stages[name] = Forecast(input=forecast.variable, horizon_s=forecast.horizon_s)
        self._declared += stages
        return stages

    def _load_stage(self, name: str, stage: Stage) -> None:
        if not stage.inputs():
            raise InputError("reads no source or stage.", "Name a variable, such as gps.speed.")
        for unknown in (each for each in stage.inputs() if each not in self._declared):
            remedy = did_you_mean(unknown, [each for each in self._declared if each != name])
            raise InputError(f"there is no source or stage named {unknown}.", remedy)
        if self._streams.keys() >= set(stage.inputs()):
            inputs = [self._streams[each] for each in stage.inputs()]
            if stage.follows_one_device and inputs[0].many_devices:
                cause = f"follows one device, and {stage.inputs()[0]} has many."
                raise InputError(cause, "Give the boat a source of her own.")
            self._add_stream(name, Stream.over(inputs, stage.variables(self._scope)))
            self._stages[name] = stage
            self._grounds.note("stages", name, self._sections["stages"].get(name, name), stage)

    def _load_rule(self, name: str, data: Any) -> Rule | None:
        document, keys = self._document, ("alerts", name)
        if "." in name or not name.isprintable() or not name:
            remedy = "Dots are kept for built-in alerts, such as gps.stale."
            document.complain(keys, "must be a name without a dot.", remedy)
        alert = validate(document, Alert, data, *keys)
        condition = None
        if isinstance(data, dict) and isinstance(data.get("when"), str):
            with checking(document, *keys, "when"):
                condition = self._condition(data["when"])
        if not alert or not condition:
            return None
        if alert.each is not None and alert.each not in condition.zones:
            remedy = f"For example: when: inside(vans.position, {alert.each})"
            if alert.each not in self._zones:
                remedy = did_you_mean(alert.each, self._zones)
            document.complain((*keys, "each"), "must be a zone that `when` names.", remedy)
            return None
        if alert.each and (pins := self._zones[alert.each].pins):
            cause = f"would never fire at {pins[0]!r}, which is a point with no area."
            remedy = "In the zone's file, give that point a `radius` property, or remove it."
            document.complain((*keys, "each"), cause, remedy)
        for variable in condition.optional:
            if isinstance(variable.kind, Number) and (why := variable.kind.always_absent):
                log.warning("%s can never fire on %s, since %s.", name, variable.text, why)
        with checking(document, *keys, "message"):
            sources = sorted(
                set[str]().union(*(self._streams[s].sources for s in condition.streams))
            )
            wording = Wording(condition, self._scope, sources, self._document.time_zone, alert.each)
            wording.prepare(alert.message)
            with checking(document, *keys, "resolved_message"):
                wording.prepare(alert.resolved_message)
            unplaced = [zone for zone in condition.zones if not self._zones[zone].placed]
            behind = self._grounds.behind(condition.variables)
            readings = [variable for variable in behind if variable[0] in self._sources]
            stages = sorted({stream for stream, _ in behind} & self._stages.keys())
            fingerprint = self._grounds.of_rule(alert, condition)
            parameters = {v: each for s, v in readings if (each := self._parameters[s].get(v))}
            located = (source for source, variable in readings if variable == "position")
            wired = [source for source in located if not self._sources[source].takes_messages]
            grounds = unplaced, readings, stages, parameters, wired
            return Rule(name, alert, condition, wording, fingerprint, *grounds)
        return None

    def _condition(self, text: str) -> Expression | None:
        for name, stage in self._forecasts(streams_in(text)).items():
            self._load_stage(name, stage)
        named = {node.word.partition(".")[0] for node in parse(text).walk() if node.form == "name"}
        for name in named - self._streams.keys() - self._zones.keys():
            if name in self._declared or name in self._sections["zones"]:
                return None
        condition = compile_expression(text, self._scope)
        condition.term.expect(Condition, "a condition")
        if not condition.streams:
            raise InputError("reads no source or stage.", "Name a variable, such as gps.speed.")
        Stream.over([self._streams[name] for name in condition.streams], {})
        check_affordable(condition, self._sources)
        return condition

    def _load_sinks(self) -> dict[str, Sink]:
        alerts = [
            *self._sections["alerts"],
            *(f"{name}.{kind}" for name in self._sections["sources"] for kind in ("stale", "full")),
        ]
        sinks = {}
        for name, data in self._sections["sinks"].items():
            if sink := validate_plugin(self._document, Sink, "use", data, "sinks", name):
                with checking(self._document, "sinks", name):
                    sink.check(alerts)
                    sinks[name] = sink.in_time_zone(self._document.time_zone)
        return sinks


def _sections(document: Document) -> dict[str, dict[str, Any]]:
    if not isinstance(data := document.data or {}, dict):
        remedy = "A config has `sources:` in it, and is named before any log."
        raise InputError("is not a config.", remedy, document.path)
    if {"config", "tests"} <= data.keys():
        remedy = f"Run it with: streamuncertain test {document.path}"
        raise InputError("is a file of rule tests, not a config.", remedy, document.path)
    lower_keys(data, known := [*SECTIONS, *General.model_fields])
    sections: dict[str, dict[str, Any]] = {name: {} for name in SECTIONS}
    for name, content in data.items():
        if name in General.model_fields:
            continue
        if name not in SECTIONS:
            document.complain((name,), "is not a section.", did_you_mean(name, known))
        elif isinstance(content, dict) and _is_one_entry(content):
            remedy = "Put a name of your own, as `name:`, above them, and indent them under it."
            document.complain((name,), "has settings where a name is needed.", remedy)
        elif isinstance(content, dict | None):
            sections[name] = content or {}
        else:
            remedy = "Give each entry a name, as `name:` on a line of its own, with no dash."
            document.complain((name,), "must hold named entries.", remedy)
    if not data.get("sources"):
        remedy = "For a USB GPS, write: sources: {gps: {driver: nmea, port: auto}}"
        document.complain((), "a config needs at least one source.", remedy)
    if not sections["sources"]:
        document.check()
    return sections


def _is_one_entry(section: dict[str, Any]) -> bool:
    return any(isinstance(section.get(key), str) for key in ("driver", "use", "when", "file"))
