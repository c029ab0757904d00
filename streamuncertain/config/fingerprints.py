"""What a rule or a stage rests on, and a fingerprint that changes only when that does."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from streamuncertain.alerts.rule import Alert
from streamuncertain.pipeline.driver import Driver
from streamuncertain.pipeline.parameters import Parameter
from streamuncertain.pipeline.stage import Stage
from streamuncertain.pipeline.values import Kinds
from streamuncertain.rules import Expression
from streamuncertain.settings import Settings

Variable = tuple[str, str]
"""A stream, and a name in it."""


@dataclass
class Grounds:
    """The parts of a config that have been loaded so far."""

    sources: Mapping[str, Driver]
    stages: Mapping[str, Stage]
    kinds: Mapping[str, Kinds]
    parameters: Mapping[str, Mapping[str, Parameter]]
    _written: dict[tuple[str, str], object] = field(default_factory=dict)

    def note(self, section: str, name: str, written: Any, settings: Settings) -> None:
        """A stage or zone means what was written of it, and what its files hold."""
        files = (each for each in vars(settings).values() if isinstance(each, Path))
        digests = [_digest(path.read_bytes()) for path in files if path.is_file()]
        self._written[section, name] = written, digests

    def behind(self, references: Iterable[str]) -> list[Variable]:
        """The variables referred to, and all that they rest on. A bare stream means all of its."""
        found, unseen = set[Variable](), list(references)
        while unseen:
            stream, _, name = unseen.pop().partition(".")
            kinds = self.kinds[stream]
            measured = kinds.keys() - self.parameters.get(stream, {}).keys()
            # A variable that its input lacks is one that a prior adds, as a road is to a position.
            for variable in (
                kinds.keys() & [name] or (name and kinds.keys() & ["position"]) or measured
            ):
                if (stream, variable) not in found and stream in self.stages:
                    unseen += self.stages[stream].reads(variable)
                found.add((stream, variable))
        return sorted(found)

    def of_rule(self, alert: Alert, condition: Expression) -> str:
        nodes = condition.tree.walk()
        return self._fingerprint(
            condition.variables,
            [(node.word, repr(node.quantity), len(node.operands)) for node in nodes],
            # Named places go by their names, so adding one to the file ends no other's visit.
            [name == alert.each or self._written["zones", name] for name in condition.zones],
            *filter(None, [alert.during]),
        )

    def digests(self, sections: Mapping[str, Mapping[str, Any]]) -> dict[tuple[str, str], str]:
        """Of each entry as written, with its files; and of a stage, with its zones and its code."""
        digests: dict[tuple[str, str], str] = {}
        for section, entries in sections.items():
            for name, written in entries.items():
                text = json.dumps(
                    self._written.get((section, name), written), sort_keys=True, default=str
                )
                words = sorted(set(re.findall(r"\w+", text))) if section == "stages" else []
                zones = [self._written.get(("zones", word)) for word in words]
                code = self.stages[name].code_version if section == "stages" else ""
                digests[section, name] = _digest(f"{text}{zones}{code}".encode())
        return digests

    def of_stage(self, name: str) -> str:
        return self._fingerprint([name])

    def _fingerprint(self, references: Iterable[str], *more: object) -> str:
        meaning = [
            self.sources[stream].settings_of(variable)
            if stream in self.sources
            else self.stages[stream].definition(variable) or self._written["stages", stream]
            for stream, variable in self.behind(references)
        ]
        return _digest(json.dumps([meaning, *more], sort_keys=True, default=str).encode())


def _digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=12).hexdigest()
