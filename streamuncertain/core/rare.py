"""What a mean's draws may have missed: conditions, outcomes and limits that never came up in them.

No spread among draws can reveal an event that is not among them. The graph can: each such event
is forced to happen, to see how far it would move the value.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.core.density import as_interval, family_of, numbers
from streamuncertain.core.distributions import categorical, pick_from_pool
from streamuncertain.core.evaluate import Program, Span
from streamuncertain.core.families import BERNOULLI, BINOMIAL, CATEGORICAL, CERTAIN, POISSON
from streamuncertain.core.graph import NO_NOISE, Array, Node, PerRow, flatten, substitute
from streamuncertain.core.operations import bitwise_and, bitwise_or, greater, less
from streamuncertain.core.rejection import Rejection
from streamuncertain.core.tabulate import log_mass
from streamuncertain.errors import InputError

_MOST_PROBES = 32  # Beyond this, events are forced in groups.
NEGLIGIBLE = 1e-9
_RARE_OUTCOME = 2e-4
_RARE_IN_POOL = 2e-3
_LIMITS: dict[Any, Any] = {np.maximum: greater, np.fmax: greater, np.minimum: less, np.fmin: less}

_Probe = tuple[Callable[[Any], Node], Callable[[], Any]]
"""What makes a node's rare event happen, and what works out its probability."""


@dataclass(frozen=True)
class RareEvent:
    """For each row: how far the event would move the value, and its probability, or else NaN."""

    effect: Floats
    probability: Any


def exact_probability(condition: Node) -> Any:
    """That of a Bernoulli leaf, or of bounds on a value with a density. Otherwise NaN."""
    if family_of(condition) is BERNOULLI:
        return np.ravel(numbers(condition._arguments[1]))
    if (interval := as_interval(condition)) is None:
        return np.nan
    _, whole, part = interval
    with np.errstate(invalid="ignore"):
        share = np.exp(log_mass(part, condition.rows) - log_mass(whole, condition.rows))
    is_empty = np.ravel((part.low >= part.high) & (whole.landmarks[0][1] > 0))
    return np.where(is_empty, 0.0, np.minimum(share, 1))


def rare_events(program: Program, span: Span, rows: Ints) -> list[RareEvent]:
    probes = list(_probes(program, span))
    events = []
    for first in range(min(len(probes), _MOST_PROBES)):
        group = probes[first::_MOST_PROBES]
        changed = substitute(program.root, {node: force for node, (force, _) in group})
        effect = np.zeros(len(rows))
        with suppress(InputError):  # The condition guards what cannot be computed without it.
            effect = summed_change(program.root, changed, span, rows) / span.count
        if effect.any():
            node, (_, probability) = group[0]
            alone = len(group) == 1 and (node.rows is None or not program.tallest)
            chance = probability() if alone else np.nan
            events.append(RareEvent(effect, np.minimum(chance, 1 - chance) + 0 * effect))
    return events


def summed_change(value: Node, changed: Node, span: Span, rows: Ints) -> Floats:
    """For each row, the distance between two values, summed over the draws."""
    change, total = Program(Node._of(_distance, (value, changed), value.rows)), np.zeros(len(rows))
    for down, _, block in change.blocks(span, rows):
        total[down] += block.sum(axis=1)
    return total


def _probes(program: Program, span: Span) -> Iterator[tuple[Node, _Probe]]:
    one_draw = Span(span.seed, 0, 1, span.unnamed)
    for node, block in program.trace(one_draw, np.zeros(1, np.int64), program.nodes).items():
        if probe := _probe(node, block.dtype):
            yield node, probe
        elif node._function is pick_from_pool and block.dtype.kind in "fiu":
            yield from ((node, _outlier(node, side)) for side in (-1, 1))
        elif isinstance(node._function, Rejection):
            evidence, value = node._function.parts
            for inner, probe in _probes(Program(value), span):
                if not _rules_out(evidence, inner, probe, span):
                    yield node, _within_rejection(node._function, inner, probe)


def _rules_out(evidence: Node, node: Node, probe: _Probe, span: Span) -> bool:
    """Whether the evidence fails once the event is forced, as in `x.given(~fault)`."""
    forced = substitute(evidence, {node: probe[0]})
    with suppress(InputError):
        return forced is not evidence and not Program(forced).draw(span).any()
    return False


def _outlier(node: Node, side: int) -> _Probe:
    """The farthest of `from_samples`' values on one side, and the chance of coming half as far."""
    index, table = node._arguments
    pool = side * table.array.astype(float)
    chances: Any = 1 / pool.shape[1]
    if family_of(index) is CATEGORICAL:
        chances = np.diff(index._arguments[1].array, prepend=0)
    farthest = np.fmax.reduce(np.where(chances > 0, pool, np.nan), axis=1, keepdims=True)
    halfway = (farthest + np.nansum(chances * pool, axis=1, keepdims=True)) / 2
    chance = np.sum(chances * (pool >= halfway), axis=1, keepdims=True)
    forced = PerRow(np.where(chance < _RARE_IN_POOL, side * farthest, np.nan))
    forced.rows = table.rows
    return lambda picked: Node._of(_unless_nan, (forced, picked), picked.rows), chance.ravel


def _unless_nan(forced: Array, picked: Array) -> Any:
    return np.where(np.isnan(forced), picked, forced).astype(picked.dtype)


def _within_rejection(draw: Rejection, inner: Node, probe: _Probe) -> _Probe:
    """An event inside a value made by `given`, which is forced in the very same trials."""
    (evidence, value), (force, probability) = draw.parts, probe

    def forced(leaf: Node) -> Node:
        changed = draw.of_value(substitute(value, {inner: force}))
        return Node._of(changed, leaf._arguments, leaf.rows, leaf._label, leaf._origin)

    def conditional() -> Any:
        before = probability()
        if np.all(before * draw.all_trials.max() < NEGLIGIBLE):
            return 0.0
        own, observed = ({node._origin for node in flatten(each)[0]} for each in (inner, evidence))
        is_independent = own & observed <= {None, NO_NOISE}
        return before if is_independent and np.size(before) == 1 else np.nan

    return forced, conditional


def _probe(node: Node, dtype: np.dtype[Any]) -> _Probe | None:
    family, arguments = family_of(node), node._arguments
    if family is CERTAIN:
        return None
    if dtype == np.dtype(bool):
        return partial(_through, _negated), partial(_rarer_side, node)
    if family is CATEGORICAL:
        chances = np.diff(arguments[1].array, prepend=0)
        rare = np.where(chances < _RARE_OUTCOME, chances, 0)
        total = rare.sum(axis=1)
        weights = np.where(total[:, None] > 0, rare, 1)
        outcome = partial(categorical, weights if arguments[1].rows else weights[0])
        return (lambda _: outcome(), lambda: total) if total.any() else None
    if family is POISSON or family is BINOMIAL:
        mean = np.ravel(math.prod(map(numbers, arguments[1:])))
        return partial(_through, _one_more), lambda: np.where(mean < 1, mean, np.nan)
    if _is_another_count(node):
        return partial(_through, _one_more), lambda: np.nan
    is_limit = isinstance(node._function, np.ufunc) and node._function in _LIMITS
    if is_limit and sum(isinstance(each, Node) for each in arguments) == 1:
        passes = Node._of(_LIMITS[node._function], _random_first(node), node.rows)
        return _past_limit, partial(exact_probability, passes)
    return None


def _is_another_count(node: Node) -> bool:
    """A count with an uncertain parameter, or one of scipy's discrete distributions."""
    if family := family_of(node):
        return family.name.startswith("scipy") and family.log_density is None
    return node._origin is not None and node._label in (POISSON.name, BINOMIAL.name)


def _rarer_side(condition: Node) -> Any:
    """The exact probability, or else a bound on that of the rarer side if it is negligible."""
    exact = exact_probability(condition)
    if not np.isnan(exact).all():
        return exact
    bound = np.minimum(*_bounds(condition, 4))
    return np.where(bound < NEGLIGIBLE, bound, np.nan)


def _bounds(condition: Any, depth: int) -> tuple[Any, Any]:
    """Upper bounds on the probabilities that it is true, and that it is false."""
    if not isinstance(condition, Node) or not depth:
        return 1.0, 1.0
    function = condition._function
    if function is not bitwise_and and function is not bitwise_or and function is not np.invert:
        exact = exact_probability(condition)
        return np.fmin(exact, 1), np.fmin(1 - exact, 1)
    trues, falses = zip(*(_bounds(each, depth - 1) for each in condition._arguments), strict=True)
    if function is np.invert:
        return falses[0], trues[0]
    if function is bitwise_or:
        return sum(trues), np.minimum(*falses)
    return np.minimum(*trues), sum(falses)


def _through(function: Callable[[Array], Any], node: Node) -> Node:
    return Node._of(function, (node,), node.rows)


def _random_first(node: Node) -> tuple[Any, ...]:
    return node._arguments if isinstance(node._arguments[0], Node) else node._arguments[::-1]


def _past_limit(node: Node) -> Node:
    sign = 1 if _LIMITS[node._function] is greater else -1
    return Node._of(_beyond, (node, _random_first(node)[0], sign), node.rows)


def _is_constant(block: Array) -> Any:
    return (block == block[:, :1]).all(axis=1, keepdims=True)


def _negated(block: Array) -> Any:
    return block ^ _is_constant(block)


def _one_more(block: Array) -> Any:
    return block + _is_constant(block)


def _beyond(limited: Array, free: Array, sign: int) -> Any:
    """A draw that passes a far limit does so by about a quarter of a standard deviation."""
    return limited + _is_constant(limited) * free.std(axis=1, keepdims=True) * (sign / 4)


def _distance(value: Any, changed: Any) -> Any:
    return np.nan_to_num(abs(np.subtract(value, changed, dtype=float)), posinf=0)
