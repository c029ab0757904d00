"""What the watch is given: each fix, and the few seconds' mean of them that the model works on."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamuncertain.core.arrays import Floats
from streamuncertain.models.anchor.plane import Plane, direction

SAMPLE_S = 5.0
"""Fixes closer together than this repeat one another's error, so they are averaged."""


class BoatFix(NamedTuple):
    """One fix, with what the boat's instruments read then; NaN for those that she lacks."""

    lat: float
    lon: float
    r50_m: float
    heading_deg: float = math.nan
    depth_m: float = math.nan
    wind_mps: float = math.nan
    doppler_mps: float = math.nan


class Sample(NamedTuple):
    """The mean of the fixes of `SAMPLE_S`. `heading` is a unit vector, or zero with no compass."""

    time_s: float
    place_m: complex
    r50_m: float
    heading: complex
    depth_m: float
    wind_mps: float
    doppler_mps: float
    scale_m: float = math.nan
    """Of its error along the cable, once the anchorage has judged that."""

    @classmethod
    def of(cls, fixes: Sequence[BoatFix], time_s: float, plane: Plane) -> "Sample":
        place_m = sum(plane.place_m(fix.lat, fix.lon) for fix in fixes) / len(fixes)
        r50_m, last = sum(fix.r50_m for fix in fixes) / len(fixes), fixes[-1]
        doppler_mps = sum(fix.doppler_mps for fix in fixes) / len(fixes)
        return cls(time_s, place_m, r50_m, direction(last.heading_deg), *last[-3:-1], doppler_mps)


def mean_place_m(samples: Sequence[Sample]) -> complex:
    return sum(sample.place_m for sample in samples) / len(samples)


def packed(samples: Sequence[Sample]) -> Floats:
    """As real numbers, which JSON can hold."""
    return np.array(samples, complex).view(float)


def unpacked(table: Sequence[Sequence[float]]) -> list[Sample]:
    rows = np.array(table, float).view(complex).tolist()
    return [
        Sample(t.real, place, r.real, head, *(x.real for x in rest))
        for t, place, r, head, *rest in rows
    ]
