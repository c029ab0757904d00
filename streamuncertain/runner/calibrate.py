"""Fits a device's error to a log that was made while nothing changed."""

import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from streamuncertain.config.plan import Plan
from streamuncertain.core.arrays import Floats
from streamuncertain.errors import InputError
from streamuncertain.models import calibration
from streamuncertain.models.sensor import turned_near
from streamuncertain.pipeline.driver import Driver, Readings
from streamuncertain.pipeline.rows import concatenate, select
from streamuncertain.pipeline.values import Number
from streamuncertain.runner.logs import Logs
from streamuncertain.times import spoken_duration
from streamuncertain.units import ANGLE, UNITS, Unit

_MOVING_MPS = 1.0
NOT_STILL = "Record for longer, with the device and what it measures kept still."

log = logging.getLogger("streamuncertain")


@dataclass
class Fit:
    """The error found in one field, or in a source's position. Sizes are in SI."""

    source: str
    field: str | None
    unit: Unit
    time_s: Floats
    scatter: calibration.Scatter
    settings: dict[str, float]
    notes: list[str]

    def size(self, value: float) -> str:
        return f"{float(f'{value / self.unit.scale:.3g}'):g} {self.unit.symbol}".rstrip()

    def yaml_lines(self) -> list[str]:
        span_s, scatter = self.time_s[-1] - self.time_s[0], self.scatter
        notes = [f"From {len(self.time_s):,} records over {spoken_duration(span_s)}."]
        if scatter.drift:
            notes.append(
                f"Noise {self.size(scatter.noise)}; drift {self.size(scatter.drift)}, with a "
                f"correlation time of {spoken_duration(scatter.correlation_s)} (not a setting)."
            )
        if scatter.correlation_s > span_s / 10:
            notes.append(f"The drift has not settled. {NOT_STILL}")
        lines = [f"# {note}" for note in notes + self.notes]
        return lines + [f"{key}: {self.size(value)}" for key, value in self.settings.items()]

    def json_line(self) -> str:
        about = {"source": self.source, "field": self.field, "records": len(self.time_s)}
        return json.dumps(about | vars(self.scatter) | self.settings)


def read_logs(plan: Plan, logs: Sequence[str]) -> dict[str, Readings]:
    parts: dict[str, list[Readings]] = {}
    for run in Logs(plan, logs):
        for arrivals in run.arrivals:
            for source, readings in arrivals.readings.items():
                parts.setdefault(source, []).append(readings)
    return {source: concatenate(each) for source, each in parts.items()}


def fit_source(source: str, driver: Driver, readings: Readings) -> Iterator[Fit]:
    kinds, fields = driver.variables(), getattr(driver, "fields", {})
    if readings.device:
        devices, counts = np.unique(readings.device, return_counts=True)
        device = devices[counts.argmax()]
        log.info("%s: fitting %s, the device with the most records.", source, device)
        readings = select(readings, np.flatnonzero(np.array(readings.device) == device))
    for name, column in readings.columns.items():
        kind, rows = kinds.get(name), np.flatnonzero(~np.isnan(column))
        if len(rows) < calibration.FEWEST_READINGS:
            continue
        if name == "lat":
            yield _fit_position(source, select(readings, rows))
        elif isinstance(kind, Number) and name in fields:
            yield _fit_number(source, name, kind.unit, readings.time_s[rows], column[rows])


def _fit_number(source: str, name: str, unit: Unit, time_s: Floats, values: Floats) -> Fit:
    if unit.dimension == ANGLE:
        values = turned_near(values, np.quantile(values, 0.5, method="lower"))
    ordinary = calibration.is_ordinary(values)
    notes = ["A still log cannot show bias: take accuracy from the data sheet."]
    if not ordinary.all():
        odd = f"{unit.from_si(values[~ordinary][0]):g}"
        notes.append(
            f"Left out {(~ordinary).sum():,} far off, such as {odd}. If a code, ignore it."
        )
    time_s, values = time_s[ordinary], values[ordinary]
    if not np.ptp(values):
        notes.append("It never changed, so its noise is below its resolution: state that.")
    scatter = calibration.fit_scatter(time_s, values[None])
    resolution = calibration.find_resolution(values)
    noise = max(scatter.noise**2 - resolution**2 / 12, 0) ** 0.5
    settings = {"noise": noise, "drift": scatter.drift, "resolution": resolution}
    shown = {key: size for key, size in settings.items() if size}
    return Fit(source, name, unit, time_s, scatter, shown, notes)


def _fit_position(source: str, fixes: Readings) -> Fit:
    columns = fixes.columns
    offsets_m = calibration.offsets_from_median_m(columns["lat"], columns["lon"])
    distance_m = np.hypot(*offsets_m)
    ordinary = calibration.is_ordinary(distance_m)
    scatter = calibration.fit_scatter(fixes.time_s[ordinary], offsets_m[:, ordinary])
    accuracy_m = max(float(np.quantile(distance_m, 0.95)), 0.01)
    speed_mps = columns.get("speed_mps", np.zeros(1))
    if np.mean(speed_mps > _MOVING_MPS) > 0.4 or accuracy_m > 200:
        cause = (
            f"{source} was moving: its fixes lie up to {distance_m.max():,.0f} m from their middle."
        )
        raise InputError(cause, NOT_STILL)
    notes = ["95% of fixes lay this near their median. A constant offset would not show."]
    if any(np.isfinite(columns.get(name, np.nan)).any() for name in ("hdop", "accuracy_m")):
        notes.append("This receiver states its HDOP or accuracy, which is used in place of this.")
    return Fit(source, None, UNITS["m"], fixes.time_s, scatter, {"accuracy": accuracy_m}, notes)
