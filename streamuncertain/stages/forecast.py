"""The stage behind `ahead(variable, duration)`. The loader adds one for each that a rule names."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streamuncertain.core import PerRow, apply, normal
from streamuncertain.core.arrays import Floats
from streamuncertain.errors import InputError
from streamuncertain.filtering import trend
from streamuncertain.filtering.trend import LEVEL
from streamuncertain.models import track_record
from streamuncertain.models.earth import Ground, length
from streamuncertain.models.position import Position, Velocity
from streamuncertain.models.sensor import SIGMAS_IN_95
from streamuncertain.models.track_record import Forecasts
from streamuncertain.pipeline.batch import Batch, Records, grown, restore_row, saved_rows
from streamuncertain.pipeline.stage import Scope, Stage, Step
from streamuncertain.pipeline.values import NEW, Kinds, Number, Place, Value
from streamuncertain.rules.compiler import kind_of
from streamuncertain.stages.filter import ReadyStep, of_regime
from streamuncertain.stages.number_input import NumberInput, stream_of

# The first guess at a position's 95% radius is so many spreads of its velocity over the horizon,
# plus the way that it will go, a little more for a long horizon. Fitted to real drives and boats.
_SIGMAS, _GROWTH, _USUAL_HORIZON_S = 8.0, 0.2, 30.0
_POSITION_TAIL, _NUMBER_TAIL = 3.2, 3.7
"""The 95% radius of the errors, over their geometric mean."""
_NUMBER_WIDENING = (0.3, 5.0)
"""The filter follows a change of pace sooner than its record can, so is overruled only so far."""
_NEW = np.zeros((), track_record.STATE)


class Forecast(Stage):
    """Gives the `forecast` of a number or a position."""

    input: str
    horizon_s: float

    def inputs(self) -> Sequence[str]:
        return [stream_of(self.input)]

    def reads(self, variable: str) -> Sequence[str]:
        return [self.input]

    def variables(self, scope: Scope) -> Kinds:
        kind, model = kind_of(self.input, scope), f"{self.input}, carried on at its present rate"
        if isinstance(kind, Number):
            return {"forecast": replace(kind, model=model, absent="", sheet=None)}
        if not isinstance(kind, Place):
            raise InputError(f"ahead needs numbers or positions, and {self.input} is neither.")
        return {"forecast": Place(model)}

    def start(self, name: str, scope: Scope) -> Step:
        if isinstance(kind_of(self.input, scope), Place):
            return _PositionStep(name, self.input, self.horizon_s)
        return _NumberStep(name, NumberInput.find(self.input, scope), self.horizon_s)


class _TrackRecords:
    """Each device's record of how its forecasts turned out."""

    def __init__(self, horizon_s: float, tail: float) -> None:
        self._horizon_s, self._tail = horizon_s, tail
        self._states = np.zeros(1, track_record.STATE)

    def saved(self, device: int) -> Mapping[str, Any]:
        return saved_rows(self._states, [device])[0]

    def restore(self, device: int, saved: Mapping[str, Any]) -> None:
        self._states = grown(self._states, device + 1, _NEW)
        restore_row(self._states[device], saved)

    def radii(self, records: Records, forecasts: Forecasts) -> Floats:
        self._states = states = grown(self._states, len(records.devices), _NEW)
        states[records.device[np.isinf(records.step_s)]] = _NEW
        device, elapsed_s = records.device, records.elapsed_s
        return track_record.radii(states, device, elapsed_s, forecasts, self._horizon_s, self._tail)


class _PositionStep(_TrackRecords):
    """It holds its velocity, give or take as much as its earlier forecasts were out by."""

    def __init__(self, name: str, variable: str, horizon_s: float) -> None:
        super().__init__(horizon_s, _POSITION_TAIL)
        self._name, (self._stream, _, self._variable) = name, variable.partition(".")

    def __call__(self, records: Records, batches: Mapping[str, Batch]) -> dict[str, Value]:
        batch, horizon_s = batches[self._stream], self._horizon_s
        now = batch.values[self._variable]
        assert isinstance(now, Position)
        ground, velocity = now.ground, now.velocity or Velocity.unknown(len(batch))
        way_mps = ground.east * velocity.mean_east_mps + ground.north * velocity.mean_north_mps
        fixes_m = ground.point_m
        if fixes := batch.measurements.get(self._variable):  # The filter would flatter itself.
            fixes_m = np.where(fixes.status == NEW, Ground.at(*fixes.reading.T).point_m, np.nan)
        forecasts = Forecasts(
            now=fixes_m.T,
            foreseen=(ground.point_m + way_mps * horizon_s).T,
            radius=_SIGMAS * velocity.sigma_mps * horizon_s,
            lingering=length(way_mps) * horizon_s * (horizon_s / _USUAL_HORIZON_S) ** _GROWTH,
            known=now.r95_m,
        )
        r95_m = self.radii(records, forecasts)
        return {"forecast": now.ahead(horizon_s, r95_m, records.key(self._name))}


class _NumberStep:
    """A filter of its level and trend, carried forward with the wander that it has shown."""

    def __init__(self, name: str, number: NumberInput, horizon_s: float) -> None:
        self._name, self._number, self._horizon_s = name, number, horizon_s
        self._filter = ReadyStep(name, number, None, 0.0, 0.0, is_wary=True)
        self._records = _TrackRecords(horizon_s, _NUMBER_TAIL)

    def saved(self, device: int) -> Mapping[str, Any]:
        return {"filter": self._filter.saved(device), "record": self._records.saved(device)}

    def restore(self, device: int, saved: Mapping[str, Any]) -> None:
        self._filter.restore(device, saved["filter"])
        self._records.restore(device, saved["record"])

    def __call__(self, records: Records, batches: Mapping[str, Batch]) -> dict[str, Value]:
        mixtures, regime, lasting = self._filter.follow(records, batches)
        means, added = trend.projected(mixtures, self._horizon_s)
        levels, present = mixtures["means"][..., LEVEL], mixtures["covariances"][..., LEVEL, LEVEL]

        def pooled(values: Floats) -> Floats:
            mean: Floats = (mixtures["weights"] * values).sum(axis=1)
            return mean

        # The geometric mean, since the least likely regimes have by far the widest spreads.
        guess, known = (SIGMAS_IN_95 * np.exp(pooled(np.log(v)) / 2) for v in (added, present))
        now = np.where(self._number.is_new(batches[self._number.stream]), pooled(levels), np.nan)
        points = (np.outer(each, (1, 0, 0)) for each in (now, pooled(means)))
        radius = self._records.radii(
            records, Forecasts(next(points), next(points), guess, 0 * guess, known)
        )
        widening = np.clip(radius / guess, *_NUMBER_WIDENING)[:, None]
        sigmas = np.sqrt(present + widening**2 * added)
        noise = normal(0, 1, key=records.key(self._name))
        drawn = apply(_drawn, PerRow(means), PerRow(sigmas), regime, noise, name="forecast")
        return {"forecast": drawn + lasting}


def _drawn(means: Floats, sigmas: Floats, regime: Floats, noise: Floats) -> Floats:
    return of_regime(means, regime) + of_regime(sigmas, regime) * noise
