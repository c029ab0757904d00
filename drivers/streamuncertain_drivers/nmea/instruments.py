"""A boat's instruments: depth, wind, heading, weather and attitude."""

import math
import re
from collections import deque
from collections.abc import Callable

from streamuncertain_drivers.nmea.fields import KNOT_MPS, number

_PREFERRED_FOR_S = 10.0
"""After the preferred sentence has been missing for this long, another may give its value."""
_MOST_ROUNDS = 50_000

Values = dict[str, float]

_SPEED_UNITS = {"N": KNOT_MPS, "M": 1.0, "K": 1 / 3.6, "S": 0.44704}
_LEAST_DEPTH = 0.001
"""A sounder that has lost the bottom may send a depth of zero."""
# Each maker has its own names, such as AirTemp, TempAir or ENV_OUTAIR_T. An engine's temperature
# and pressure come in the same sentence, and only the name tells them apart.
_TRANSDUCERS: dict[str, tuple[str, str, dict[str, float], float, float]] = {
    "water_temperature": ("C", "^(ENV_|SEA_?|TEMP)?WATER|^WTHI", {"C": 1}, -10, 100),
    "air_temperature": ("C", "^(ENV_)?(TEMP|OUT)?AIR|^(ENV_)?OUTSIDE", {"C": 1}, -90, 70),
    "air_pressure": ("P", "BARO|ATMOS", {"B": 1e5, "P": 1}, 50_000, 120_000),
    "humidity": ("H", "^(?!.*(INSIDE|CABIN))", {"P": 0.01}, 0, 1),
    "heel": ("A", "ROLL|HEEL", {"D": 1}, -180, 180),
    "pitch": ("A", "^(M5_)?(PI?TCH|TRIM)$", {"D": 1}, -90, 90),
}


class _Magnetic(float):
    """A direction by the compass, which the variation has yet to make true."""


def _east_deg(size: str = "", side: str = "") -> float:
    return number(size, 0, 180) * {"E": 1, "W": -1}.get(side, math.nan)


def _in_any_unit(fields: list[str], scales: dict[int, float], low: float, high: float) -> float:
    """In SI, from the first that is filled in of the fields that give it in different units."""
    for index, scale in scales.items():
        if index < len(fields) and fields[index]:
            return number(fields[index], low / scale, high / scale) * scale
    return math.nan


def _dpt(fields: list[str]) -> Values:
    """As the sounder displays it: its offset leads to the waterline or, if negative, the keel."""
    offset_m = number(fields[1] or "0", -100, 100) if len(fields) > 1 else 0.0
    return {"depth": number(fields[0], _LEAST_DEPTH, 12_000) + offset_m}


def _dbt(fields: list[str]) -> Values:
    return {"depth": _in_any_unit(fields, {2: 1.0, 0: 0.3048, 4: 1.8288}, _LEAST_DEPTH, 12_000)}


def _mwv(fields: list[str]) -> Values:
    valid = 1.0 if fields[4:5] != ["V"] else math.nan
    speed_mps = number(fields[2], 0, 500) * _SPEED_UNITS.get(fields[3], math.nan) * valid
    if fields[1] == "T":
        return {"true_wind_speed": speed_mps}
    angle_deg = 180 - (180 - number(fields[0], -180, 360)) % 360
    return {"wind_speed": speed_mps, "wind_angle": angle_deg * valid}


def _vwr(fields: list[str]) -> Values:
    side = {"R": 1.0, "L": -1.0}.get(fields[1], math.nan)
    return {
        "wind_speed": _in_any_unit(fields, {2: KNOT_MPS, 4: 1.0, 6: 1 / 3.6}, 0, 250),
        "wind_angle": number(fields[0], 0, 180) * side,
    }


def _mwd(fields: list[str]) -> Values:
    """Where the true wind comes from: by true north, or else by the compass."""
    direction_deg = _in_any_unit(fields, {0: 1.0, 2: 1.0}, 0, 360) % 360
    return {
        "wind_direction": direction_deg if fields[0] else _Magnetic(direction_deg),
        "true_wind_speed": _in_any_unit(fields, {4: KNOT_MPS, 6: 1.0}, 0, 250),
    }


def _xdr(fields: list[str]) -> Values:
    """Each transducer has a type, value, unit and name. Some makers put stray fields between."""
    values = {}
    for kind, value, unit, name in zip(*(fields[n:] for n in range(4)), strict=False):
        for column, (wanted, names, scales, low, high) in _TRANSDUCERS.items():
            if kind == wanted and unit in scales and re.search(names, name.upper()):
                values[column] = _in_any_unit([value], {0: scales[unit]}, low, high)
    return values


def _hdt(fields: list[str]) -> Values:
    return {"heading": number(fields[0], 0, 360) % 360}


def _hdg(fields: list[str]) -> Values:
    """The compass's reading, plus its deviation and the variation where they are given."""
    heading_deg = number(fields[0], 0, 360)
    if not math.isnan(deviation_deg := _east_deg(*fields[1:3])):
        heading_deg += deviation_deg
    if math.isnan(variation_deg := _east_deg(*fields[3:5])):
        return {"heading": _Magnetic(heading_deg % 360)}
    return {"heading": (heading_deg + variation_deg) % 360}


def _hdm(fields: list[str]) -> Values:
    return _hdg(fields[:1])


def _mtw(fields: list[str]) -> Values:
    return {"water_temperature": number(fields[0], -10, 100) if fields[1] == "C" else math.nan}


SENTENCES: dict[str, Callable[[list[str]], Values]] = {
    "DPT": _dpt,
    "DBT": _dbt,
    "MWV": _mwv,
    "VWR": _vwr,
    "MWD": _mwd,
    "HDT": _hdt,
    "HDG": _hdg,
    "HDM": _hdm,
    "MTW": _mtw,
    "XDR": _xdr,
}
"""Where two give the same value, the earlier is preferred, so that it does not flicker."""

_RANKS = {kind: rank for rank, kind in enumerate(SENTENCES)}


class Instruments:
    """Gathers what the instruments have said since the last record."""

    def __init__(self) -> None:
        self.heard = False
        """Whether this source has instruments at all."""
        self.rounds: deque[Values] = deque(maxlen=_MOST_ROUNDS)
        """A new round begins whenever an instrument speaks again."""
        self._variation_deg = 0.0
        self._sources: dict[str, tuple[int, float]] = {}
        """For each value: the rank of the sentence that gives it, and when that last did."""

    def read(self, kind: str, fields: list[str], time_s: float) -> None:
        self.heard, rank = True, _RANKS[kind]
        for name, value in SENTENCES[kind](fields).items():
            best, since_s = self._sources.get(name, (rank, time_s))
            if rank > best and not abs(time_s - since_s) > _PREFERRED_FOR_S:
                self._sources[name] = best, time_s if math.isnan(since_s) else since_s
            elif math.isnan(value):  # A sounder that has lost the bottom, say.
                self._sources.pop(name, None)
            else:
                if not self.rounds or (name in self.rounds[-1] and rank == best):
                    self.rounds.append({})
                self.rounds[-1][name], self._sources[name] = value, (rank, time_s)

    def take(self, can_spread: bool, variation: list[str]) -> list[Values]:
        """At least one round. Only one, of the latest values, if their times cannot be told."""
        if not math.isnan(variation_deg := _east_deg(*variation)):
            self._variation_deg = variation_deg
        rounds = list(self.rounds) or [{}]
        for each in rounds:
            for name, value in each.items():
                if isinstance(value, _Magnetic):
                    each[name] = (value + self._variation_deg) % 360
        self.rounds.clear()
        return rounds if can_spread else [{n: v for each in rounds for n, v in each.items()}]
