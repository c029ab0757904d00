"""What a pipeline saves so that a restart forgets nothing, in the state file and in recordings."""

import json
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from streamuncertain.alerts.lifecycle import Doubt, Phase
from streamuncertain.settings import composed

Part = Literal["alert", "disarmed", "device", "full", "mark", "stage", "clock"]

ANY_FINGERPRINT = ""


@dataclass(frozen=True)
class Saved:
    """The state of one part of the pipeline, such as one alert for one device.

    `fingerprint` changes with the part's meaning, so that a changed part inherits nothing.
    `state` is JSON and numpy arrays; None means that there is nothing left to keep.
    """

    part: Part
    name: str
    device: str = ""
    fingerprint: str = ANY_FINGERPRINT
    state: Mapping[str, Any] | None = None
    zone: str = ""

    @property
    def key(self) -> tuple[str, ...]:
        return self.part, self.name, self.device, self.zone

    def erased(self) -> "Saved":
        return replace(self, state=None)


class SavedState:
    """All that an earlier run left. Each part claims its own, and the rest is outdated."""

    def __init__(self, saved: Iterable[Saved] = ()) -> None:
        self._unclaimed = defaultdict[tuple[Part, str], list[Saved]](list)
        for each in saved:
            self._unclaimed[each.part, each.name].append(each)

    def claim(
        self,
        part: Part,
        name: str,
        fingerprint: str = ANY_FINGERPRINT,
        devices: Container[str] | None = None,
        zones: Container[str] = ("",),
    ) -> dict[tuple[str, str], Mapping[str, Any]]:
        """The states that still apply, by device and zone; if given, only of these."""
        claimed = {}
        for each in self._unclaimed.pop((part, name), ()):
            fits = each.fingerprint in (fingerprint, ANY_FINGERPRINT) and each.zone in zones
            if fits and each.state is not None and (devices is None or each.device in devices):
                claimed[each.device, each.zone] = each.state
            else:
                self._unclaimed[part, name].append(each)
        return claimed

    def outdated(self) -> list[Saved]:
        return [each for group in self._unclaimed.values() for each in group]


def to_json(content: object) -> str:
    return json.dumps(content, default=lambda array: np.asarray(array).tolist())


def from_format_1(memories: Iterable[Mapping[str, Any]]) -> Iterator[Saved]:
    """Release 0.1's fingerprints were made in another way, so its alerts match by name alone."""
    for memory in memories:
        (name, _, kind), state = memory["alert"].partition("."), memory["state"]
        device = composed(memory["device"])
        if kind == "mark":
            yield Saved("mark", name, "", memory["fingerprint"], state)
        elif kind == "stale":
            known = {"is_stale": state["unknown"], "severity": state["severity"]}
            if (stale_after_s := state.get("patience_s", np.inf)) < np.inf:
                known |= {"usual_s": stale_after_s / 10, "learnt_span_s": stale_after_s}
                known |= {"intervals": 5}
            yield Saved("device", name, "" if device == name else device, state=known)
        else:
            since_s = state.get("pending_since_s")
            phase = Phase.QUIET if since_s is None else Phase.PENDING
            alert = {
                "phase": Phase.FIRING if state["firing"] else phase,
                "since_s": since_s or 0.0,
                "doubt": Doubt.UNKNOWN if state["unknown"] else Doubt.NONE,
                "severity": state["severity"],
            }
            yield Saved("alert", name, device, state=alert)
