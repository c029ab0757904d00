"""The base of every driver that reports positions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from streamuncertain.core import Key
from streamuncertain.core.arrays import Floats
from streamuncertain.models.gps import draws, paper
from streamuncertain.models.gps.estimate import ESTIMATE
from streamuncertain.models.gps.fix import Fix
from streamuncertain.models.gps.receiver import Receivers
from streamuncertain.models.position import Position
from streamuncertain.pipeline.batch import Records
from streamuncertain.pipeline.driver import Driver, ErrorModel
from streamuncertain.pipeline.fields import Latest
from streamuncertain.pipeline.values import POSITION_KINDS, Kinds, Number, Place, Value
from streamuncertain.settings import Length
from streamuncertain.units import LENGTH, NUMBER, si_unit

FIX_STATUS = "fix_status"
"""A column that the pipeline adds: whether each row's fix is new, or an earlier one stands."""
REPORTED_AS = {
    "speed": "speed_mps",
    "course": "course_deg",
    "hdop": "hdop",
    "satellites": "satellites",
    "accuracy": "accuracy_m",
    "altitude": "altitude_m",
}
"""The column that has the receiver's own word for each number of a fix."""
_DETAILS = {"hdop": NUMBER, "satellites": NUMBER, "accuracy": LENGTH, "altitude": LENGTH}

_MODELS = {
    "calibrated": {
        "position": "Student-t about the filtered fix, as wide as the receiver has been wandering",
        "speed": "Student-t about the Doppler speed, or else the filtered speed of the fixes",
        "course": "the direction of the uncertain velocity: any at all when still",
    },
    "paper": {
        "position": "an independent Rayleigh error for each fix (Bornholt)",
        "speed": "the distance between two uncertain fixes, over the time between them",
        "course": "the bearing between two uncertain fixes",
    },
}


class PositionSource(Driver):
    """A source of `position`, `speed` and `course`, from readings with `FIX_COLUMNS`."""

    settings_of_meaning: ClassVar[frozenset[str]] = frozenset(["accuracy", "error_model"])

    accuracy: Length | None = Field(
        None,
        gt=0,
        description="The radius that holds 95% of fixes, to assume where a record states "
        "neither HDOP nor its accuracy. By default it is learnt, from about 10 m.",
    )
    error_model: Literal["calibrated", "paper"] = Field(
        "calibrated",
        description="`paper` selects Bornholt's independent Rayleigh errors, for comparison.",
    )

    def variables(self) -> Kinds:
        models = _MODELS[self.error_model]
        kinds = {
            name: replace(kind, model=models[name])
            for name, kind in POSITION_KINDS.items()
            if isinstance(kind, Number | Place)
        }
        return kinds | {
            name: Number(si_unit(dimension), model="as the receiver states it", is_detail=True)
            for name, dimension in _DETAILS.items()
        }

    def settings_of(self, variable: str) -> object:
        is_of_fix = variable in POSITION_KINDS
        return (self.accuracy, self.error_model) if is_of_fix else super().settings_of(variable)

    def estimator(self, name: str) -> ErrorModel:
        model = _Paper if self.error_model == "paper" else _Calibrated
        return model(name, self.accuracy or 0.0)


class _Calibrated:
    def __init__(self, name: str, assumed_r95_m: float) -> None:
        self._name = name
        self._receivers = Receivers(assumed_r95_m)
        self._latest = Latest()

    def __call__(self, records: Records, columns: Mapping[str, Floats]) -> Mapping[str, Value]:
        blank = np.full(len(records), np.nan)
        fixes = np.array([columns.get(name, blank) for name in Fix._fields], float)
        estimates = self._receivers.follow(records.device, records.step_s, fixes)
        if FIX_STATUS in columns:
            # numpy copies plain rows ten times faster than records.
            rows = estimates.view(float).reshape(-1, ESTIMATE.itemsize // 8)
            estimates = self._latest.carry(records, columns[FIX_STATUS], rows).view(ESTIMATE)[:, 0]
        position = draws.position(estimates, lambda part: records.key(f"{self._name}.{part}"))
        return _variables(position)


def _variables(position: Position) -> Mapping[str, Value]:
    assert position.velocity
    velocity = position.velocity
    return {"position": position, "speed": velocity.speed, "course": velocity.course}


class _Paper:
    def __init__(self, name: str, assumed_r95_m: float) -> None:
        self._name = name
        self._assumed_r95_m = assumed_r95_m if assumed_r95_m > 0 else paper.USUAL_R95_M
        self._latest: dict[int, tuple[tuple[float, ...], int]] = {}
        self._standing = Latest()

    def __call__(self, records: Records, columns: Mapping[str, Floats]) -> Mapping[str, Value]:
        blank = np.full(len(records), np.nan)
        stated_m, hdop = columns.get("accuracy_m", blank), columns.get("hdop", blank)
        r95_m = np.where(hdop > 0, paper.R95_PER_HDOP_M * hdop, self._assumed_r95_m)
        r95_m = np.where(stated_m > 0, stated_m, r95_m)
        fixes = np.array(
            [columns.get("lat", blank), columns.get("lon", blank), r95_m, records.time_s]
        )

        before, identity = np.full_like(fixes, np.nan), np.zeros_like(records.identity)
        for row, device in enumerate(records.device.tolist()):
            if records.step_s[row] == np.inf:
                self._latest.pop(device, None)
            if not np.isnan(fixes[0, row]):
                if device in self._latest:
                    before[:, row], identity[row] = self._latest[device]
                self._latest[device] = (tuple(fixes[:, row]), records.identity[row])
        if FIX_STATUS in columns:
            pairs = np.vstack([fixes, before]).T.copy()
            fixes, before = np.split(self._standing.carry(records, columns[FIX_STATUS], pairs).T, 2)

        start = paper.position(before[0], before[1], before[2], Key(self._name, identity))
        end = paper.position(fixes[0], fixes[1], fixes[2], records.key(self._name))
        velocity = paper.velocity(start, end, fixes[3] - before[3])
        return _variables(replace(end, velocity=velocity))
