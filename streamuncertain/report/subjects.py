"""What is worth plotting in a plan: its variables, and whatever its rules measure."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from streamuncertain import units
from streamuncertain.alerts.rule import Rule
from streamuncertain.config.plan import Plan
from streamuncertain.models.zones import Circle
from streamuncertain.pipeline.values import Kind, Number, shown
from streamuncertain.rules.compiler import Measure
from streamuncertain.rules.syntax import COMPARISONS
from streamuncertain.rules.terms import Batches


@dataclass(frozen=True)
class Subject:
    """Subjects with one `key` are one series, however many rules measure it."""

    key: str
    name: str
    kind: Kind
    unit: units.Unit | None
    evaluate: Callable[[Batches], Any]
    many_devices: bool
    limits: tuple[float, ...] = ()
    """What a rule compares it with, in `unit`."""
    is_costly: bool = False
    """The distance to a polygon takes several times as long to draw as anything else."""


def variables(plan: Plan, name: str) -> Iterator[Subject]:
    """Those of a source or stage, but for angles: a band about one that wraps says nothing."""
    stream = plan.streams[name]
    for variable, kind in shown(stream.kinds).items():
        unit = kind.unit if isinstance(kind, Number) else None
        if not unit or unit.dimension != units.ANGLE:
            text = f"{name}.{variable}"
            yield Subject(text, text, kind, unit, _reader(name, variable), stream.many_devices)


def measures(plan: Plan, rule: Rule) -> Iterator[Subject]:
    """What a rule tests, in the unit in which the rule is written."""
    stream = plan.stream_of(rule)
    is_costly = any(not isinstance(plan.zones[zone], Circle) for zone in rule.condition.zones)
    for measure in rule.condition.measures:
        term, unit = measure.term, measure.unit and replace(measure.unit, offset=0.0)
        name, limits = _name_and_limits(plan, rule, measure)
        key = f"{name} in {unit.symbol if unit else 'itself'} at {stream.device}"
        yield Subject(
            key, name, term.kind, unit, term.evaluate, stream.many_devices, limits, is_costly
        )


def _reader(stream: str, variable: str) -> Callable[[Batches], Any]:
    return lambda batches: batches[stream].values[variable]


def _name_and_limits(plan: Plan, rule: Rule, measure: Measure) -> tuple[str, tuple[float, ...]]:
    text, limits = measure.term.text, []
    for node in rule.condition.tree.walk():
        if node.text == text and node.word in ("inside", "outside"):
            position, zone = node.operands[0].text, plan.zones[node.operands[1].word]
            name = f"{position} from {zone.measured_from} of {node.operands[1].word}"
            return name, (zone.radius_m,) if isinstance(zone, Circle) else ()
        if measure.unit and node.word in COMPARISONS and text in (n.text for n in node.operands):
            written = (side.quantity for side in node.operands if side.quantity)
            limits += [quantity.difference / measure.unit.scale for quantity in written]
    return text, tuple(limits)
