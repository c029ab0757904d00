"""A config that has passed every check."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from zoneinfo import ZoneInfo

from streamuncertain.alerts.event import Severity
from streamuncertain.alerts.rule import Rule, gravest
from streamuncertain.alerts.sinks.sink import Sink
from streamuncertain.delivery.publishing import Publishing
from streamuncertain.errors import InputError, did_you_mean
from streamuncertain.models.zones import Zone
from streamuncertain.pipeline.driver import Driver, ManyDevices
from streamuncertain.pipeline.join import Stream
from streamuncertain.pipeline.parameters import Parameter
from streamuncertain.pipeline.stage import Scope, Stage


@dataclass(frozen=True)
class Plan:
    """Holds no running state, so any number of pipelines can be started from one."""

    path: Path
    sources: Mapping[str, Driver]
    stages: Mapping[str, Stage]
    """Each after its inputs."""
    streams: Mapping[str, Stream]
    """The sources and the stages."""
    zones: Mapping[str, Zone]
    rules: Mapping[str, Rule]
    sinks: Mapping[str, Sink]
    has_own_sinks: bool = False
    """If not, `sinks` has the console alone."""
    stage_fingerprints: Mapping[str, str] = field(default_factory=dict)
    time_zone: ZoneInfo | None = None
    """That of schedules and of messages. Without one, messages give times in UTC."""
    parameters: Mapping[str, Mapping[str, Parameter]] = field(default_factory=dict)
    """For each source, those of its variables that the config sets for each device."""
    digests: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """For each section and name, what changes whenever that entry is edited."""
    publish: Publishing | None = None

    @property
    def scope(self) -> Scope:
        kinds = {name: stream.kinds for name, stream in self.streams.items()}
        return Scope(kinds, self.zones, self.sources)

    @property
    def repeat_s(self) -> dict[str, float]:
        """The time between reminders, for each alert that has them."""
        return {name: each for name, rule in self.rules.items() if (each := rule.settings.repeat)}

    def stream_of(self, rule: Rule) -> Stream:
        """The records at which a rule is tested."""
        return Stream.over([self.streams[name] for name in rule.condition.streams], {})

    def rules_on(self, source: str) -> list[Rule]:
        """Those that cannot tell without it."""
        return [
            rule
            for rule in self.rules.values()
            if any(source in self.streams[name].sources for name in rule.condition.streams)
        ]

    def expected(self, source: str) -> list[str]:
        """The devices that it lists, and those that its alerts do: a misspelt one is missed."""
        driver = self.sources[source]
        if not (isinstance(driver, ManyDevices) and driver.many_devices):
            return []
        named = (name for rule in self.rules_on(source) for name in rule.settings.devices or ())
        return list(dict.fromkeys([*driver.devices, *named]))

    def severity_of(self, source: str) -> Severity:
        """Of its silence, while the alerts that need it are armed."""
        return gravest(self.rules_on(source))

    def recheck_s(self, source: str) -> float:
        """How often the stages on a source need a row while one of its devices is silent."""
        stages = (each for n, each in self.stages.items() if source in self.streams[n].pace)
        return min((stage.recheck_s for stage in stages), default=math.inf)

    def check_stream(self, name: str) -> None:
        if name not in self.streams:
            cause = f"there is no source or stage named {name}."
            raise InputError(cause, did_you_mean(name, self.streams), self.path)
