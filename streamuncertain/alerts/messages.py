"""Says what was measured, in the rule's own units."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo

import numpy as np

from streamuncertain import units
from streamuncertain.core import Uncertain
from streamuncertain.errors import InputError
from streamuncertain.models.position import Position
from streamuncertain.pipeline.stage import Scope
from streamuncertain.pipeline.summaries import spread
from streamuncertain.pipeline.values import Category, Number, Place, Value
from streamuncertain.rules import Expression, compile_expression
from streamuncertain.rules.terms import Batches

_FIELD = re.compile(r"\{\{|\}\}|\{([^{}:]*)(?::([^{}]*))?\}")
_BUILT_IN = ("alert", "device", "probability", "measured", "time")
_MAP = "https://www.openstreetmap.org/?mlat={lat:.5f}&mlon={lon:.5f}&zoom=17"
_DRAWS = 256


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
        name: str,
        condition: Expression,
        template: str | None,
        scope: Scope,
        sources: Iterable[str] = (),
        time_zone: tzinfo | None = None,
    ) -> None:
        self._time_zone = time_zone or UTC
        readable = list(dict.fromkeys([*condition.streams, *sources]))
        self._name, self._condition, self._template = name, condition, template
        self._fields = {
            match[0]: _field(match[1], match[2], readable, scope)
            for match in _FIELD.finditer(template or "")
            if match[1] is not None and match[1].strip() not in _BUILT_IN
        }

    def measured(self, batches: Batches) -> list[str]:
        """For each row: "41 m from the centre (±11 m)"."""
        columns = []
        for measure in self._condition.measures:
            value = measure.term.evaluate(batches)
            shown = _shown(value, measure.unit, offset=0.0)
            columns.append([measure.wording.replace("{}", text, 1) + band for text, band in shown])
        rows = len(next(iter(batches.values())))
        texts = [", ".join(column[row] for column in columns) for row in range(rows)]
        for variable in self._condition.optional:
            assert isinstance(variable.kind, Number)
            absent = np.mean(variable.evaluate(batches).sample(_DRAWS, seed=0) == np.inf, axis=1)
            for row in np.flatnonzero(absent > 0.5):
                texts[row] += f": {variable.kind.absent}"
        return texts

    def verdict(self, measured: str, probability: float) -> str:
        return f"{measured}, {percentage(probability)} {self._condition.claim}"

    def firing(
        self, batches: Batches, row: int, measured: str, device: str, chance: float, time_s: float
    ) -> str:
        if self._template is None:
            return f"{self._name}: {self.verdict(measured, chance)}"
        time = f"{datetime.fromtimestamp(time_s, self._time_zone):%H:%M %Z}"
        texts = self._name, device, percentage(chance), measured, time
        known = dict(zip(_BUILT_IN, texts, strict=True))
        one = {name: batch[np.array([row])] for name, batch in batches.items()}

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
            return _shown(field.expression.evaluate(one), field.unit, offset)[0][0]

        return _FIELD.sub(fill, self._template)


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


def _shown(value: Value, unit: units.Unit | None, offset: float) -> Sequence[tuple[str, str]]:
    """For each row, the value in words, and how far off it may be."""
    if isinstance(value, Position):
        return [
            ("unknown" if math.isnan(lat) else f"{lat:.5f},{lon:.5f}", "")
            for lat, lon in zip(value.lat.tolist(), value.lon.tolist(), strict=True)
        ]
    if isinstance(value, Category):
        labels, shares = value.likeliest(_DRAWS, spoken=True)
        blanks = np.where(np.isnan(shares), "unknown", "none").tolist()
        return [(label or blank, "") for label, blank in zip(labels, blanks, strict=True)]
    assert isinstance(value, Uncertain)
    if unit is None:
        shares = value.sample(_DRAWS, seed=0).mean(axis=1).tolist()
        return [("unknown" if math.isnan(share) else percentage(share), "") for share in shares]
    low, middle, high = (spread(value, _DRAWS) - offset) / unit.scale
    return [
        _with_band(centre, band, unit.symbol)
        for centre, band in zip(middle.tolist(), ((high - low) / 2).tolist(), strict=True)
    ]


def _with_band(centre: float, band: float, symbol: str) -> tuple[str, str]:
    """Rounded to the digits that the 95% band leaves meaningful."""
    if not math.isfinite(centre):
        return "unknown", ""
    unit = symbol if symbol in ("", "%", "°") else f" {symbol}"
    if not 1e-9 * abs(centre) < band < math.inf:
        return f"{centre:.6g}{unit}", ""
    places = max(0, -math.floor(math.log10(band / 2)))
    return f"{centre:z.{places}f}{unit}", f" (±{band:.{places}f}{unit})"
