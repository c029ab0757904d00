"""Checks a rule's tree against the config, and turns it into a builder of `Uncertain` graphs."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from streamuncertain import units
from streamuncertain.core import Uncertain, certain
from streamuncertain.core.arrays import Floats
from streamuncertain.errors import InputError, did_you_mean
from streamuncertain.pipeline.stage import Scope
from streamuncertain.pipeline.values import Category, Condition, Kind, Label, Number, Place, Value
from streamuncertain.rules import geometry, terms
from streamuncertain.rules.arithmetic import ARITHMETIC, common_unit
from streamuncertain.rules.given import conditioned
from streamuncertain.rules.syntax import COMPARISONS, Node, parse
from streamuncertain.rules.terms import Batches, Term, Vicinity, combine, lift
from streamuncertain.rules.words import spoken, statement

_CELSIUS = units.si_unit(units.TEMPERATURE)
_LOGIC: dict[str, Callable[..., Floats]] = {
    "and": terms.both,
    "or": terms.either,
    "not": terms.opposite,
}
_GEOMETRY = ("inside", "outside", "distance", "bearing")
_RELATIONS = {
    ">": terms.over,
    "<": terms.under,
    ">=": terms.at_least,
    "<=": terms.at_most,
    "==": terms.equal,
    "!=": terms.unequal,
}


@dataclass(frozen=True)
class Measure:
    """Something that a rule tests, and how a message shows it: `wording` has `{}` for the value.

    The term's values count from the zero of `unit`, so only its scale is left to apply.
    """

    term: Term
    wording: str
    unit: units.Unit | None = None
    name: str = ""
    """What an event's `values` call it."""


@dataclass(frozen=True)
class Expression:
    """A checked rule, or a checked definition of a variable."""

    tree: Node
    term: Term
    streams: Sequence[str]
    zones: Sequence[str]
    measures: Sequence[Measure]
    claim: str
    """What its probability is of, in a word or two: "outside" or "over 7 mph". It may be blank."""
    optional: Sequence[Term]
    """The variables in it that may normally have no value, such as a speed limit."""
    evidence: Sequence[Term]
    """The condition of each `given` in it."""
    vicinities: Sequence[Vicinity]
    """For a condition on being in or near zones: it can hold only within each of these."""

    @property
    def kind(self) -> Kind:
        return self.term.kind

    @property
    def variables(self) -> list[str]:
        return variables_in(self.tree)

    def evaluate(self, batches: Batches) -> Value:
        """Its value for each row of the aligned batches."""
        return _for_each_row(self.term.evaluate(batches), batches)


def variables_in(tree: Node) -> list[str]:
    """Each `stream.variable` that a rule names, in order."""
    names = (node.word for node in tree.walk() if node.form == "name" and "." in node.word)
    return list(dict.fromkeys(names))


def streams_in(text: str) -> list[str]:
    """The sources and stages that a rule names, in order."""
    return list(dict.fromkeys(name.partition(".")[0] for name in variables_in(parse(text))))


def compile_expression(text: str, scope: Scope) -> Expression:
    tree, compiler = parse(text), _Compiler(scope)
    scale = _temperature_scale(tree, strict=False)
    term = compiler.term(tree, scale)
    vicinities = term.vicinities if isinstance(term.kind, Condition) else ()
    if isinstance(term.kind, Number) and term.unit.dimension == units.TEMPERATURE:
        is_level = np.isclose(term.levels, 1) or term.constant is not None
        term = replace(term, kind=replace(term.kind, is_difference=not is_level))
        term = _shifted(term, scale.offset * is_level)
    if isinstance(term.kind, Condition):
        for variable in compiler.optional:
            term = combine(term.text, term.kind, false_where_absent, term, variable)
    elif isinstance(term.kind, Number):
        for variable in compiler.optional:
            assert isinstance(variable.kind, Number) and isinstance(term.kind, Number)
            kind = replace(term.kind, absent=variable.kind.absent)
            term = combine(term.text, kind, absent_where_absent, term, variable)
    is_simple = tree.word in (*COMPARISONS, "inside", "outside")
    return Expression(
        tree,
        term,
        streams_in(text),
        list(dict.fromkeys(compiler.zones)),
        list({(each.wording, each.name): each for each in compiler.measures}.values()),
        compiler.claim if is_simple else "",
        compiler.optional,
        compiler.evidence,
        vicinities,
    )


class _Compiler:
    """Temperatures are worked out on the scale in which a comparison is written, so that
    `abs(t - 40 degF) > 3 degF` means what it says, though one is a level and one a difference.
    """

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self.zones: list[str] = []
        self.measures: list[Measure] = []
        self.optional: list[Term] = []
        self.evidence: list[Term] = []
        self.claim = ""

    def term(self, node: Node, scale: units.Unit) -> Term:
        if node.quantity:
            return terms.constant(node.text, Number(node.quantity.unit), node.quantity.difference)
        if node.form == "name":
            return self._variable(node, scale)
        if node.form == "text":
            remedy = f"Compare a category with it: car.road == {node.text}"
            raise InputError(f"the text {node.text} cannot be used here.", remedy)
        if node.word in COMPARISONS:
            return self._comparison(node)
        if node.word in _GEOMETRY:
            return self._geometry(node)
        if node.word == "given":
            return self._given(node, scale)
        if node.word == "ahead":  # The parser has put forecasts in place of its variables.
            return replace(self.term(node.operands[0], scale), text=node.text)
        if node.word == "raw":
            return self._raw(node, scale)
        if node.word not in ARITHMETIC | _LOGIC:
            functions = [*filter(str.isidentifier, ARITHMETIC), *_GEOMETRY, "ahead", "given", "raw"]
            raise InputError(
                f"there is no function {node.word}.", did_you_mean(node.word, functions)
            )
        operands = [self.term(operand, scale) for operand in node.operands]
        if node.word in _LOGIC:
            conditions = (operand.expect(Condition, "a condition") for operand in operands)
            term = combine(node.text, Condition(), _LOGIC[node.word], *conditions)
            return replace(term, vicinities=geometry.vicinities_of_logic(node.word, operands))
        try:
            inspect.signature(ARITHMETIC[node.word]).bind(node.text, *operands)
        except TypeError:
            amount = "few" if len(operands) == 1 else "many"
            raise InputError(f"`{node.text}` gives {node.word} too {amount} values.") from None
        return ARITHMETIC[node.word](node.text, *operands)

    def _variable(self, node: Node, scale: units.Unit, is_raw: bool = False) -> Term:
        stream, _, variable = node.word.partition(".")
        name, kind = node.text, kind_of(node.word, self._scope)
        term = Term(name, kind, lambda batches: batches[stream].values[variable], stream=stream)
        if is_raw:
            term = replace(
                term, text=f"raw({name})", evaluate=partial(_reading, stream, variable, kind)
            )
        if isinstance(kind, Condition) and not kind.grounds:
            wording = f"the chance of {statement(node, self._scope.zones)}"
            self.measures.append(Measure(term, wording, name=name))
        for ground, wording in kind.grounds if isinstance(kind, Condition) else ():
            number = self._variable(parse(f"{stream}.{ground}"), scale)
            self.measures.append(Measure(number, wording, number.unit, number.text))
        if not isinstance(kind, Number):
            return term
        if kind.absent:
            self.optional.append(term)
            term = combine(name, kind, unknown_where_absent, term)
        if kind.unit.dimension == units.TEMPERATURE and not kind.is_difference:
            term = replace(_shifted(term, -scale.offset), levels=1)
        return term

    def _raw(self, node: Node, scale: units.Unit) -> Term:
        name = node.operands[0].word if [each.form for each in node.operands] == ["name"] else ""
        term = self._variable(node.operands[0], scale, is_raw=True) if name else None
        if not term or name.partition(".")[0] not in self._scope.sources:
            remedy = "For example: raw(freezer.temperature)"
            raise InputError(f"`{node.text}` needs one variable of a source.", remedy)
        return term

    def _comparison(self, node: Node) -> Term:
        first, second = node.operands
        if "text" in (first.form, second.form):
            return self._match(
                node, *((first, second) if second.form == "text" else (second, first))
            )
        scale = _temperature_scale(node, strict=True)
        left, right = self.term(first, scale), self.term(second, scale)
        unit = common_unit(left, right)
        # A count is a plain number; a measurement never equals anything exactly.
        if node.word in ("==", "!=") and (left.unit.symbol or right.unit.symbol):
            raise InputError(
                f"`{node.text}` tests a measurement for equality, which never holds exactly.",
                f"Give a tolerance: abs({left.text} - {right.text}) < 0.5 {unit.symbol}",
            )
        written = (each.quantity.unit for each in node.walk() if each.quantity)
        # Where no number is written, a limit such as `vans.limit` has the unit that people use.
        chosen = (side.unit for side in (right, left) if side.stream and side.unit.scale != 1)
        unit = next((u for u in (*written, *chosen) if u.dimension == unit.dimension), unit)
        if unit.dimension == units.TEMPERATURE:
            unit = scale
        zones = self._scope.zones
        for side, operand in ((left, first), (right, second)):
            if side.constant is None:
                self.measures.append(Measure(side, statement(operand, zones), unit, side.text))
        relation = _RELATIONS[node.word]
        if left.constant is None:
            word = {"==": "equal to", "!=": "other than"}.get(node.word, relation.__name__)
            self.claim = f"{word.replace('_', ' ')} {spoken(second, zones)}"
        if left.against and right.constant is not None:
            left = left.against(right.constant)
        if right.against and left.constant is not None:
            right = right.against(left.constant)
        term = combine(node.text, Condition(), relation, left, right)
        return replace(term, vicinities=geometry.vicinities_of_comparison(node.word, left, right))

    def _match(self, node: Node, subject: Node, label: Node) -> Term:
        category = self.term(subject, _CELSIUS).expect(Label, "a category")
        assert isinstance(category.kind, Label)
        if node.word not in ("==", "!="):
            raise InputError(f"`{node.text}` orders names.", "Use == or != with a category.")
        if (labels := category.kind.labels) and label.word not in labels:
            raise InputError(
                f"{subject.text} is never {label.text}.", did_you_mean(label.word, labels)
            )
        wording = statement(subject, self._scope.zones)
        self.measures.append(Measure(category, wording, name=subject.text))
        self.claim = label.word if node.word == "==" else f"other than {label.word or 'none'}"
        found: list[Any] = [None, -2]

        def evaluate(batches: Batches) -> Uncertain | float:
            value: Category = category.evaluate(batches)
            if found[0] is not value.labels:  # A map has a million labels: search them once.
                known = label.word in value.labels
                found[:] = value.labels, value.labels.index(label.word) if known else -2
            return lift(_RELATIONS[node.word], value.index, found[1] if label.word else -1)

        return Term(node.text, Condition(), evaluate)

    def _given(self, node: Node, scale: units.Unit) -> Term:
        if len(node.operands) != 2:
            remedy = "For example: given(tank.level, tank.level > 0 m)"
            raise InputError(f"`{node.text}` needs a value and a condition.", remedy)
        value, evidence = (self.term(operand, scale) for operand in node.operands)
        if isinstance(value.kind, Place | Label):
            raise value.mismatch("a number or a condition")
        self.evidence.append(evidence.expect(Condition, "a condition"))

        def evaluate(batches: Batches) -> Value:
            result = conditioned(value.evaluate(batches), evidence.evaluate(batches))
            return _for_each_row(result, batches)

        return Term(node.text, value.kind, evaluate, levels=value.levels)

    def _geometry(self, node: Node) -> Term:
        last = node.operands[-1]
        is_position = last.form == "call" or (last.form == "name" and "." in last.word)
        if node.word in ("distance", "bearing") and len(node.operands) == 2 and is_position:
            start, end = (
                self.term(each, _CELSIUS).expect(Place, "a position") for each in node.operands
            )
            return geometry.between(node.text, start, end, node.word == "bearing")
        if node.word == "bearing":
            remedy = "For example: bearing(boat.position, tender.position)"
            raise InputError(f"`{node.text}` needs two positions.", remedy)
        if len(node.operands) != 2 or node.operands[1].form not in ("name", "text"):
            remedy = f"For example: {node.word}(gps.position, harbour)"
            raise InputError(f"`{node.text}` needs a position and a zone.", remedy)
        place = self.term(node.operands[0], _CELSIUS).expect(Place, "a position")
        name = node.operands[1].word
        if name not in self._scope.zones:
            raise InputError(f"there is no zone {name}.", did_you_mean(name, self._scope.zones))
        self.zones.append(name)
        configured = self._scope.zones[name]
        inside, distance = geometry.in_zone(node.text, place, name, configured)
        if node.word == "distance":
            return distance
        of_zone = f" of {name}" * (len(set(self.zones)) > 1)
        wording = f"{{}} from {configured.measured_from}{of_zone}"
        if node.operands[0].word == "ahead":
            wording = f"in {node.operands[0].operands[1].text}, {wording}"
        called = f"distance({place.text}, {name})"
        self.measures.append(Measure(distance, wording, distance.unit, called))
        self.claim = node.word
        return (
            inside
            if node.word == "inside"
            else combine(node.text, inside.kind, terms.opposite, inside)
        )


def kind_of(name: str, scope: Scope) -> Kind:
    """Of the variable `stream.variable`."""
    streams = scope.streams
    stream, _, variable = name.partition(".")
    if variable not in streams.get(stream, ()):
        known = [f"{each}.{member}" for each in streams for member in streams[each]]
        if stream in streams:
            known = [each for each in known if each.startswith(f"{stream}.")]
        raise InputError(f"there is no variable {name}.", did_you_mean(name, known))
    return streams[stream][variable]


def _reading(source: str, variable: str, kind: Kind, batches: Batches) -> Value:
    measurement = batches[source].measurements.get(variable)
    return (
        kind.as_reported(measurement.reading) if measurement else kind.missing(len(batches[source]))
    )


def _for_each_row(value: Value | float, batches: Batches) -> Value:
    if isinstance(value, float):
        return certain(np.full(len(next(iter(batches.values()))), value))
    return value


def _temperature_scale(node: Node, strict: bool) -> units.Unit:
    written = {each.quantity.unit for each in node.walk() if each.quantity}
    scales = {unit.symbol: unit for unit in written if unit.dimension == units.TEMPERATURE}
    if strict and {"°C", "°F"} <= scales.keys():
        raise InputError(f"`{node.text}` mixes °C and °F.", "Write the comparison in one of them.")
    return next((scales[symbol] for symbol in ("°C", "°F", "K") if symbol in scales), _CELSIUS)


def _shifted(term: Term, offset: float) -> Term:
    if not offset:
        return term
    return combine(term.text, term.kind, np.add, term, terms.constant("", term.kind, offset))


def unknown_where_absent(value: Floats) -> Floats:
    return np.where(value == np.inf, np.nan, value)


def false_where_absent(truth: Floats, variable: Floats) -> Floats:
    """A rule that hangs on a speed limit where there is none does not hold, and that is normal."""
    return np.where(np.isnan(truth) & (variable == np.inf), 0.0, truth)


def absent_where_absent(value: Floats, variable: Floats) -> Floats:
    return np.where(variable == np.inf, np.inf, value)
