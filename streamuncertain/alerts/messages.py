"""Says what was measured, in the rule's own units."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Any, NamedTuple

import numpy as np

from streamuncertain import units
from streamuncertain.alerts.event import AlertKey
from streamuncertain.core import Uncertain
from streamuncertain.core.arrays import Ints
from streamuncertain.errors import InputError
from streamuncertain.models.position import Position
from streamuncertain.pipeline.stage import Scope
from streamuncertain.pipeline.summaries import spread
from streamuncertain.pipeline.values import Category, Number, Place, Value
from streamuncertain.rules import Expression, compile_expression
from streamuncertain.rules.syntax import ForecastName
from streamuncertain.rules.terms import Batches

_FIELD = re.compile(r"\{\{|\}\}|\{([^{}:]*)(?::([^{}]*))?\}")  # {gps.speed:kn}, or {{
_BUILT_IN = ("alert", "device", "probability", "measured", "time", "zone")
_MAP = "https://www.openstreetmap.org/?mlat={lat:.5f}&mlon={lon:.5f}&zoom=17"
_DRAWS = 256


class Shown(NamedTuple):
    """One value in words, how far off it may be, and the same as an event's fields."""

    text: str
    band: str
    fields: Mapping[str, Any]


_UNKNOWN = Shown("unknown", "", {"value": None})


class Measured(NamedTuple):
    """What a rule measured at one record: in words, and as an event's fields."""

    text: str
    values: Mapping[str, Mapping[str, Any]]
    position: Mapping[str, float] | None


@dataclass(frozen=True)
class _Field:
    expression: Expression
    unit: units.Unit | None
    is_link: bool = False


class Wording:
    """The messages of one rule. A template is filled in one pass, so devices' text stays text.

    It may show the streams that the rule reads, and the `sources` behind those.
    """

    def __init__(
        self,
        condition: Expression,
        scope: Scope,
        sources: Sequence[str] = (),
        time_zone: tzinfo | None = None,
        each: str | None = None,
    ) -> None:
        self._time_zone = time_zone or UTC
        self._readable = list(dict.fromkeys([*condition.streams, *sources]))
        self._condition, self._scope = condition, scope
        self._position = _position_of(condition, sources, scope)
        tree = condition.tree
        self.is_visit = bool(each) and tree.word == "inside" and tree.operands[0].form == "name"
        """Its events are arrivals and departures, which need no measure to explain them."""
        self._fields: dict[str, _Field] = {}

    def prepare(self, template: str | None) -> None:
        """Check a template, and compile its fields for `fill`."""
        self._fields |= {
            match[0]: _field(match[1], match[2], self._readable, self._scope)
            for match in _FIELD.finditer(template or "")
            if match[1] is not None and match[1].strip() not in _BUILT_IN
        }

    def positions(self, batches: Batches, rows: Ints) -> Sequence[dict[str, float] | None]:
        """Where the device was at each of these rows, if it has a position."""
        if not self._position:
            return [None] * len(rows)
        at = batches[self._position[0]].values[self._position[1]]
        assert isinstance(at, Position)
        columns = at.lat[rows].round(7), at.lon[rows].round(7), at.r95_m[rows].round(1)
        return [
            {"lat": lat, "lon": lon, "accuracy_m": r95_m} if math.isfinite(lat + r95_m) else None
            for lat, lon, r95_m in np.column_stack(columns).tolist()
        ]

    def show(self, batches: Batches) -> list[tuple[Sequence[Shown], str]]:
        """For each row: all that the rule measures, and a note of what has no value there."""
        columns = [
            _shown(measure.term.evaluate(batches), measure.unit, offset=0.0)
            for measure in self._condition.measures
        ]
        notes = [""] * len(next(iter(batches.values())))
        for variable in self._condition.optional:
            assert isinstance(variable.kind, Number)
            absent = np.mean(variable.evaluate(batches).sample(_DRAWS, seed=0) == np.inf, axis=1)
            for row in np.flatnonzero(absent > 0.5):
                notes[row] += f": {variable.kind.absent}"
        return [([column[row] for column in columns], note) for row, note in enumerate(notes)]

    def describe(
        self, row: tuple[Sequence[Shown], str], position: dict[str, float] | None = None
    ) -> Measured:
        """A row of `show`, which may be that of another rule of the same family."""
        pairs, note = list(zip(self._condition.measures, row[0], strict=True)), row[1]
        texts = (measure.wording.replace("{}", each.text, 1) + each.band for measure, each in pairs)
        values = {measure.name: each.fields for measure, each in pairs}
        return Measured(", ".join(texts) + note, values, position)

    def measured(self, batches: Batches) -> list[str]:
        """For each row: "41 m from the centre (±11 m)"."""
        return [self.describe(row).text for row in self.show(batches)]

    def verdict(self, measured: str, probability: float) -> str:
        """What was measured, and how probable that makes the condition."""
        if measured and "±" not in measured and not 0.01 <= probability <= 0.99:
            return measured  # An exact value, such as a door's state, speaks for itself.
        claim, text = self._condition.claim, f"{measured}, {percentage(probability)} likely"
        is_news = claim and not measured.endswith(f" is {claim}")
        return f"{text} to be {claim}" if is_news else text

    def fill(
        self,
        template: str,
        one: Batches,
        key: AlertKey,
        measured: str,
        chance: float,
        time_s: float,
    ) -> str:
        """The template, with the values of one row."""
        time = f"{datetime.fromtimestamp(time_s, self._time_zone):%H:%M %Z}"
        zone, measured = (
            key.zone or " and ".join(self._condition.zones),
            measured or f"at {key.zone}",
        )
        texts = key.rule, key.device, percentage(chance), measured, time, zone
        known = dict(zip(_BUILT_IN, texts, strict=True))

        def fill(match: re.Match[str]) -> str:
            if match[1] is None:
                return match[0][0]
            if not (field := self._fields.get(match[0])):
                return known[match[1].strip()]
            if field.is_link:
                return _map_link(field.expression.evaluate(one))
            kind = field.expression.kind
            is_level = isinstance(kind, Number) and not kind.is_difference
            offset = field.unit.offset if field.unit and is_level else 0.0
            return _shown(field.expression.evaluate(one), field.unit, offset)[0].text

        return _FIELD.sub(fill, template)


def percentage(probability: float) -> str:
    """Never 0% or 100%, which no sample can show."""
    if probability > 0.99:
        return ">99%"
    return "<1%" if probability < 0.01 else f"{probability:.0%}"


def _field(text: str, symbol: str | None, readable: Sequence[str], scope: Scope) -> _Field:
    expression = compile_expression(text, scope)
    if not expression.streams:
        raise InputError(f"{{{text}}} names no variable.", "For a plain brace, write two.")
    if foreign := [name for name in expression.streams if name not in readable]:
        remedy = f"A message can show the variables of {' and '.join(readable)}."
        raise InputError(f"{{{text}}} reads {foreign[0]}, which the rule does not.", remedy)
    if not isinstance(expression.kind, Number):
        is_link = isinstance(expression.kind, Place) and (symbol or "").strip() == "map"
        return _Field(expression, None, is_link)
    unit = units.parse_unit(symbol.strip()) if symbol else expression.kind.unit
    if unit.dimension != expression.kind.unit.dimension:
        remedy = f"Use a unit such as {expression.kind.unit.symbol}."
        raise InputError(f"{expression.term}, and cannot be shown in {symbol}.", remedy)
    return _Field(expression, unit)


def _map_link(position: Value) -> str:
    assert isinstance(position, Position)
    lat, lon = position.lat[0], position.lon[0]
    return "unknown" if math.isnan(lat) else _MAP.format(lat=lat, lon=lon)


def _position_of(
    condition: Expression, sources: Iterable[str], scope: Scope
) -> tuple[str, str] | None:
    """The present position that the rule names, or else that of a source behind it."""
    named = (each for each in condition.variables if not ForecastName.of(each.partition(".")[0]))
    for name in (*named, *(f"{source}.position" for source in sources)):
        stream, _, variable = name.partition(".")
        if isinstance(scope.streams[stream].get(variable), Place):
            return stream, variable
    return None


def _shown(value: Value, unit: units.Unit | None, offset: float) -> Sequence[Shown]:
    if isinstance(value, Position):
        return [
            _UNKNOWN if math.isnan(lat) else Shown(f"{lat:.5f},{lon:.5f}", "", {})
            for lat, lon in zip(value.lat.tolist(), value.lon.tolist(), strict=True)
        ]
    if isinstance(value, Category):
        labels, shares = value.likeliest(_DRAWS, spoken=True)
        return [
            _UNKNOWN if math.isnan(share) else Shown(label or "none", "", {"value": label})
            for label, share in zip(labels, shares.tolist(), strict=True)
        ]
    assert isinstance(value, Uncertain)
    if unit is None:
        return [
            _UNKNOWN if math.isnan(p) else Shown(percentage(p), "", {"value": round(p, 4)})
            for p in value.sample(_DRAWS, seed=0).mean(axis=1).tolist()
        ]
    points = (spread(value, _DRAWS, unit.dimension == units.ANGLE) - offset) / unit.scale
    return [_with_band(low, centre, high, unit.symbol) for low, centre, high in points.T.tolist()]


def _with_band(low: float, centre: float, high: float, symbol: str) -> Shown:
    """Rounded to the digits that the 95% band leaves meaningful."""
    if not math.isfinite(centre):
        return _UNKNOWN
    unit, band = symbol if symbol in ("", "%", "°") else f" {symbol}", (high - low) / 2
    if not 1e-9 * abs(centre) < band < math.inf:
        exact = dict.fromkeys(("value", "low", "high"), float(f"{centre:.12g}"))
        return Shown(f"{centre:.6g}{unit}", "", exact | {"unit": symbol})
    places = max(0, -math.floor(math.log10(band / 2)))
    low, middle, high = (round(each, places + 1) for each in (low, centre, high))
    fields = {"value": middle, "low": low, "high": high, "unit": symbol}
    return Shown(f"{centre:z.{places}f}{unit}", f" (±{band:.{places}f}{unit})", fields)
