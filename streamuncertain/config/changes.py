"""What differs between two configs, and so what a reload keeps."""

from dataclasses import dataclass

from streamuncertain.alerts.rule import ANNOUNCING, Rule
from streamuncertain.config.plan import Plan
from streamuncertain.pipeline.driver import CONNECTION_SETTINGS


@dataclass(frozen=True)
class Changes:
    """Compares the plan that is running with the one that is to follow it."""

    old: Plan
    new: Plan

    def keeps_source(self, name: str) -> bool:
        """Whether it has the same devices, though its settings may differ."""
        old, new = self.old.sources.get(name), self.new.sources[name]
        return old is not None and type(old) is type(new) and old.many_devices == new.many_devices

    def keeps_variable(self, source: str, variable: str) -> bool:
        """Whether its standing reading means what it did."""
        old, new = (
            (plan.streams[source].kinds.get(variable), plan.sources[source].settings_of(variable))
            for plan in (self.old, self.new)
        )
        return old == new

    def keeps_stream(self, name: str) -> bool:
        """Whether it has the same variables and devices, and for a stage the same meaning."""
        stream = self.new.streams[name]
        if self.old.streams.get(name) != stream or not all(map(self.keeps_source, stream.sources)):
            return False
        is_same = self.old.stage_fingerprints.get(name) == self.new.stage_fingerprints.get(name)
        return is_same and self._keeps("stages", name)

    def to_recheck(self) -> list[str]:
        """The sources whose standing readings must be judged again, as they may now mean more."""
        new = self.new
        streams = {name for name in new.streams if not self.keeps_stream(name)}
        streams |= {name for name in new.sources.keys() - streams if self._is_retuned(name)}
        for rule in filter(self._is_retested, new.rules.values()):
            streams.update(rule.condition.streams)
        return sorted({source for name in streams for source in new.streams[name].sources})

    def __str__(self) -> str:
        words = list[str]()
        for section in sorted({key[0] for key in (*self.old.digests, *self.new.digests)}):
            old, new = (
                [name for each, name in plan.digests if each == section]
                for plan in (self.old, self.new)
            )
            fates = {
                "added": [name for name in new if name not in old],
                "changed": [name for name in new if name in old and not self._keeps(section, name)],
                "removed": [name for name in old if name not in new],
            }
            words += (f"{section} {fate}: {', '.join(n)}" for fate, n in fates.items() if n)
        return "; ".join(words) or "nothing has changed"

    def _keeps(self, section: str, name: str) -> bool:
        return self.old.digests.get((section, name)) == self.new.digests.get((section, name))

    def _is_retuned(self, source: str) -> bool:
        return bool(
            self.new.sources[source].differences(self.old.sources[source]) - CONNECTION_SETTINGS
        )

    def _is_retested(self, rule: Rule) -> bool:
        if not (old := self.old.rules.get(rule.name)) or old.fingerprint != rule.fingerprint:
            return True
        settings = vars(rule.settings).items()
        if any(
            value != getattr(old.settings, key) for key, value in settings if key not in ANNOUNCING
        ):
            return True
        return not all(self._keeps("zones", zone) for zone in rule.condition.zones)
