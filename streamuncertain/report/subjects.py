"""What is worth plotting in a plan: its variables, and whatever its rules measure."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from streamuncertain import units
from streamuncertain.alerts.rule import Rule
from streamuncertain.config.plan import Plan
from streamuncertain.models.zones import Circle
from streamuncertain.pipeline.values import Kind, Number, shown
from streamuncertain.rules.compiler import Measure, compile_expression, variables_in
from streamuncertain.rules.syntax import COMPARISONS, Node
from streamuncertain.rules.terms import Batches
from streamuncertain.rules.words import spoken, spoken_distance, spoken_name
from streamuncertain.stages.anchor import Anchor


@dataclass(frozen=True)
class Subject:
    """Something to plot. Subjects with one `key` are one series, however many rules measure it."""

    key: str
    name: str
    """As a rule would write it."""
    title: str
    kind: Kind
    unit: units.Unit | None
    evaluate: Callable[[Batches], Any]
    many_devices: bool
    limits: tuple[float, ...] = ()
    """What a rule compares it with, in `unit`."""
    circle: str = ""
    """The circle whose radius is its limit, which a mark may change."""
    is_costly: bool = False
    """The distance to a polygon takes several times as long to draw as anything else."""


def variables(plan: Plan, name: str) -> Iterator[Subject]:
    """Those of a source or stage, but for angles: a band about one that wraps says nothing."""
    stream = plan.streams[name]
    is_hidden = not name.isidentifier()  # A forecast's stage, which its rule's chart shows.
    for variable, kind in () if is_hidden else shown(stream.kinds).items():
        unit = _familiar_unit(plan, kind) if isinstance(kind, Number) else None
        if not unit or unit.dimension != units.ANGLE:
            text, read = f"{name}.{variable}", _reader(name, variable)
            yield Subject(text, text, spoken_name(text), kind, unit, read, stream.many_devices)


def measures(plan: Plan, rule: Rule) -> Iterator[Subject]:
    """What a rule tests, in the unit in which the rule is written."""
    stream = plan.stream_of(rule)
    is_costly = any(not isinstance(plan.zones[zone], Circle) for zone in rule.condition.zones)
    for measure in rule.condition.measures:
        term, unit = measure.term, measure.unit and replace(measure.unit, offset=0.0)
        node = next((each for each in rule.condition.tree.walk() if each.text == term.text), None)
        name, title, circle = term.text, spoken_name(term.text), ""
        if node and node.word in ("inside", "outside"):
            position, zone = node.operands[0].text, node.operands[1].word
            name, title = f"distance({position}, {zone})", spoken_distance(node, plan.zones)
            circle = zone if isinstance(plan.zones[zone], Circle) else ""
        elif node:
            title = spoken(node, plan.zones)
        key = f"{name} in {unit.symbol if unit else 'itself'} at {stream.device}"
        subject = Subject(key, name, title, term.kind, unit, term.evaluate, stream.many_devices)
        limits = tuple(_limits(plan, rule.condition.tree, measure))
        yield replace(subject, limits=limits, circle=circle, is_costly=is_costly)


def _reader(stream: str, variable: str) -> Callable[[Batches], Any]:
    return lambda batches: batches[stream].values[variable]


def _limits(plan: Plan, tree: Node, measure: Measure) -> Iterator[float]:
    for node in tree.walk():
        if node.word in COMPARISONS and measure.term.text in (side.text for side in node.operands):
            for side in node.operands:
                if measure.unit and not variables_in(side):
                    limit = compile_expression(side.text, plan.scope).term.constant
                    yield from () if limit is None else [measure.unit.from_si(limit)]


def _familiar_unit(plan: Plan, kind: Number) -> units.Unit:
    """Speeds and temperatures are shown as the config's rules write them, and few think in m/s."""
    unit, trees = kind.unit, (rule.condition.tree for rule in plan.rules.values())
    if unit.dimension not in (units.SPEED, units.TEMPERATURE) or kind.is_difference:
        return unit
    written = (node.quantity.unit for tree in trees for node in tree.walk() if node.quantity)
    if unit == units.si_unit(units.SPEED) and not kind.sheet:
        is_afloat = any(isinstance(stage, Anchor) for stage in plan.stages.values())
        is_travelling = any("position" in stream.kinds for stream in plan.streams.values())
        unit = units.parse_unit("kn" if is_afloat else "km/h") if is_travelling else unit
    return next((each for each in written if each.dimension == unit.dimension), unit)
