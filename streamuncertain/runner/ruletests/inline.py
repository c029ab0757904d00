"""Readings written in a test, made into what a driver would have given."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamuncertain import units
from streamuncertain.config.plan import Plan
from streamuncertain.errors import InputError, did_you_mean
from streamuncertain.pipeline.driver import Readings
from streamuncertain.pipeline.rows import concatenate, select
from streamuncertain.pipeline.values import Kinds, Label, Number
from streamuncertain.runner.ruletests.spec import Reading
from streamuncertain.settings import SettingError

MOST_REPEATS = 1_000_000

_FIX = {
    "lat": ("lat", units.NUMBER),
    "lon": ("lon", units.NUMBER),
    "speed": ("speed_mps", units.SPEED),
    "course": ("course_deg", units.ANGLE),
    "hdop": ("hdop", units.NUMBER),
    "satellites": ("satellites", units.NUMBER),
    "accuracy": ("accuracy_m", units.LENGTH),
    "altitude": ("altitude_m", units.LENGTH),
}


def inline_readings(plan: Plan, source: str, written: Sequence[Reading]) -> Readings:
    if source not in plan.sources:
        raise InputError(f"there is no source named {source}.", did_you_mean(source, plan.sources))
    stream, parts = plan.streams[source], []
    for place, reading in enumerate(written):
        try:
            values = _columns(stream.kinds, reading.model_extra or {})
            count = math.floor(reading.lasting / reading.every + 1e-9) + 1
            if count > MOST_REPEATS:
                raise InputError(f"repeats over {MOST_REPEATS:,} times.", "Raise `every`.")
        except InputError as error:
            raise SettingError(error.cause, error.remedy, place) from error
        time_s = reading.time.seconds + reading.every * np.arange(count)
        columns = {name: np.full(count, value) for name, value in values.items()}
        devices = [reading.device or "device"] * count if stream.many_devices else None
        parts.append(Readings(time_s, np.full(count, np.nan), columns, devices))
    readings = concatenate(parts)
    return select(readings, np.argsort(readings.time_s, kind="stable"))


def _columns(kinds: Kinds, written: dict[str, Any]) -> dict[str, float]:
    known = {name: (name, k.unit.dimension) for name, k in kinds.items() if isinstance(k, Number)}
    if "position" in kinds:
        known |= _FIX
        if not {"lat", "lon"} <= written.keys():
            raise InputError("needs lat and lon.", "For example: lat: 50.154, lon: -5.018")
    labels = {name: kind.labels or () for name, kind in kinds.items() if isinstance(kind, Label)}
    columns, names = dict[str, float](), [*known, *labels]
    for name, text in written.items():
        if name in labels:
            columns[name] = _place_among(labels[name], name, str(text))
        elif name in known:
            column, dimension = known[name]
            columns[column] = units.parse_quantity(text, dimension).level
        else:
            raise InputError(f"the source has no variable {name}.", did_you_mean(name, names))
    if "position" in kinds and not (abs(columns["lat"]) <= 90 and abs(columns["lon"]) <= 180):
        raise InputError("is not a place on Earth.", "Give lat and lon in decimal degrees.")
    if not columns:
        raise InputError("gives no value.", f"Give one of: {', '.join(names)}.")
    return columns


def _place_among(labels: Sequence[str], name: str, text: str) -> int:
    places = {label.lower(): place for place, label in enumerate(labels)}
    if text.lower() not in places:
        raise InputError(f"{name} is never {text}.", did_you_mean(text, labels))
    return places[text.lower()]
