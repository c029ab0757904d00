"""Exact draws given evidence, however rare, from the factors that elimination leaves behind.

Summing a variable out gives its distribution given the variables that go after it. Read backwards,
those are a new network with the evidence built in, which is drawn parents first with no rejection.
"""

import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from streamuncertain.bayes.elimination import (
    MOST_AXES,
    MOST_ENTRIES,
    MOST_KEPT_ENTRIES,
    Factor,
    Scope,
    eliminate,
    in_logs,
    log_product,
    plan,
    split_logs,
)
from streamuncertain.bayes.structure import Evidence, Structure
from streamuncertain.core import Key, Uncertain, apply, certain, uniform
from streamuncertain.core.arrays import Bools, Floats
from streamuncertain.errors import InputError

_Unknown = dict[tuple[int, ...], Bools]
"""For each set of a table's axes: the draws in which just those are unknown."""


class Variables(Mapping[str, Uncertain]):
    """Each node's state, as an index into `network.states(name)`, drawn together with the rest."""

    def __init__(self, network: Structure, indices: Mapping[int, Uncertain]) -> None:
        self._network, self._indices = network, indices

    def __getitem__(self, name: str) -> Uncertain:
        return self._indices[self._network.place(name)]

    def __contains__(self, name: object) -> bool:
        return name in self._network.names

    def __iter__(self) -> Iterator[str]:
        return iter(self._network.names)

    def __len__(self) -> int:
        return len(self._indices)

    def match(self, states: Evidence) -> Uncertain:
        """The condition that each of these nodes is in the state named."""
        tests = [self._indices[at] == state for at, state in self._network.observed(states).items()]
        return reduce(operator.and_, tests) if tests else certain(True)


@dataclass(frozen=True)
class _Conditional:
    """Draws a state by inverting its cumulative distribution given the states of `parents`.

    Where a parent is unknown, so is the draw, unless it comes out the same whatever that parent is.
    """

    place: int
    parents: Scope
    cumulative: Floats

    def __call__(self, noise: Floats, *states: Floats) -> Floats:
        rows, unknown = _indices(states), _unknown_axes(states)
        drawn = noise * 0  # NaN where the noise is.
        for state in range(self.cumulative.shape[-1] - 1):
            table = self.cumulative[..., state]
            is_past = noise >= _look_up(table, rows, unknown, np.fmax)
            drawn = drawn + is_past
            if unknown:
                may_be_past = noise >= _look_up(table, rows, unknown, np.fmin)
                drawn = np.where(is_past == may_be_past, drawn, np.nan)
        return drawn


class Sampler:
    """Draws a network given `observed` states, and given those of the `soft` nodes in each draw."""

    def __init__(
        self, network: Structure, observed: Mapping[int, int], soft: Sequence[int] = ()
    ) -> None:
        self._network, self._observed, self._soft = network, observed, tuple(soft)
        if len(soft) > MOST_AXES or math.prod(network.sizes[at] for at in soft) > MOST_ENTRIES:
            cause = f"the evidence has more than {MOST_ENTRIES:,} combinations of states."
            raise InputError(cause, "Give evidence on fewer nodes.")
        self._conditionals: list[_Conditional] = []
        factors = in_logs(network.relevant_factors(soft, observed))
        steps = plan(factors, soft, network.sizes, MOST_KEPT_ENTRIES)
        left = eliminate(factors, steps, self._keep_conditional)
        self._conditionals.reverse()
        possible = log_product(left, self._soft) > -math.inf
        if not possible.any():
            raise network.impossible(observed)
        self._nan_if_impossible = np.where(possible, 0.0, np.nan)

        informed = set(network.ancestry([*observed, *soft]))
        for place, (scope, table) in enumerate(network.factors):
            if place not in informed:
                self._conditionals.append(_Conditional(place, scope[:-1], _cumulative(table)))

    def variables(self, states: Sequence[Uncertain] = (), key: Key | None = None) -> Variables:
        """`states` are the soft nodes'. Where they cannot be so together, every node is NaN."""
        names = self._network.names
        indices = {place: certain(float(state)) for place, state in self._observed.items()}
        gate = apply(self._gate, *states, name="possible") if states else None
        for place, state in zip(self._soft, states, strict=True):
            indices[place] = apply(np.add, state, gate, name=names[place])
        for conditional in self._conditionals:
            name = names[conditional.place]
            noise = uniform(0.0, 1.0, key=key and Key(f"{key.name}.{name}", key.record))
            if gate is not None:
                noise = noise + gate
            parents = [indices[parent] for parent in conditional.parents]
            indices[conditional.place] = apply(conditional, noise, *parents, name=name)
        return Variables(self._network, indices)

    def _gate(self, *states: Floats) -> Floats:
        return _look_up(self._nan_if_impossible, _indices(states), _unknown_axes(states), np.fmin)

    def _keep_conditional(self, bucket: list[Factor], variable: int, scope: Scope) -> Floats:
        table, summed = split_logs(bucket, (*scope, variable), axis=-1)
        with np.errstate(invalid="ignore"):  # Rows of probability 0 are never reached.
            self._conditionals.append(_Conditional(variable, scope, _cumulative(table)))
        return summed


def _cumulative(table: Floats) -> Floats:
    """Ends at exactly 1, so that rounding never gives a last state of probability 0 a chance."""
    sums: Floats = table.cumsum(axis=-1)
    return sums / sums[..., -1:]


def _indices(states: Sequence[Floats]) -> tuple[np.ndarray, ...]:
    """Drawn states as indices. NaN stands in as 0."""
    return tuple(np.fmax(state, 0).astype(np.intp) for state in states)


def _unknown_axes(states: Sequence[Floats]) -> _Unknown:
    if not any(np.isnan(state).any() for state in states):
        return {}
    masks = np.array(sum(np.isnan(state) * (1 << axis) for axis, state in enumerate(states)))
    return {
        tuple(axis for axis in range(len(states)) if mask >> axis & 1): masks == mask
        for mask in np.unique(masks[masks > 0]).tolist()
    }


def _look_up(
    table: Floats, rows: tuple[np.ndarray, ...], unknown: _Unknown, extreme: np.ufunc
) -> Floats:
    """The table's entries, or else the least or greatest along the axes that are unknown."""
    found: Floats = table[rows]
    for axes, cells in unknown.items():
        extremes = np.broadcast_to(extreme.reduce(table, axes, keepdims=True), table.shape)
        found = np.where(cells, extremes[rows], found)
    return found
