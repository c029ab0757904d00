"""Indexing by a random variable, as in `P[state.k]`.

An index must be one plain number. So the step is run once for each combination of indices that
some particle has, always from the same random state, and each particle keeps its own run.
"""

from collections.abc import Callable
from dataclasses import fields, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from streamuncertain.core.arrays import Bools, Floats
from streamuncertain.errors import InputError
from streamuncertain.filtering.belief import Belief, Drawn, Scaled
from streamuncertain.filtering.conjugate import Prior

MOST_BRANCHES = 10_000


class Outcome(NamedTuple):
    """What one run of the model comes to. `inherited` are the step's copies of earlier priors."""

    belief: Belief
    log_likelihood: Floats
    inherited: list[Prior]
    drew: bool


class Branch:
    """One run's choice of indices. `members` are the particles that agree with it so far."""

    def __init__(self, chosen: tuple[int, ...] = ()) -> None:
        self._chosen, self._asked = chosen, 0
        self.members: Any = None
        self.others: list[Branch] = []

    def index(self, values: Floats) -> int:
        if self.members is None:
            self.members = np.ones(len(values), bool)
        if self._asked == len(self._chosen):
            first, *rest = np.unique(values[self.members]).astype(int).tolist()
            self.others += [Branch((*self._chosen, other)) for other in rest]
            self._chosen += (first,)
        index, self._asked = self._chosen[self._asked], self._asked + 1
        self.members = self.members & (values == index)
        return index


def over_branches(run: Callable[[Branch], Outcome], rng: np.random.Generator) -> Outcome:
    start = rng.bit_generator.state
    branches, merged = [Branch()], None
    for branch in branches:
        rng.bit_generator.state = start
        outcome = run(branch)
        merged = outcome if merged is None else _merged(branch.members, outcome, merged)
        branches += branch.others
        if len(branches) > MOST_BRANCHES:
            cause = f"the particles use over {MOST_BRANCHES:,} combinations of indices in a step."
            raise InputError(cause, "Compute the value from the variable, or use where().")
    assert merged is not None
    rng.bit_generator.advance(2**64)  # type: ignore[attr-defined]  # Past what any run has used.
    return merged


def _merged(members: Bools, own: Outcome, others: Outcome) -> Outcome:
    """`own` in these particles, and `others` in the rest."""
    a, b = _with_numbers_drawn(own.belief, others.belief)
    priors = [list(dict.fromkeys(each.belief.priors() + each.inherited)) for each in (own, others)]
    if _layout(a, priors[0]) != _layout(b, priors[1]) or not _same_plain(a.plain, b.plain):
        raise InputError(
            "a random index changes what the state holds, or which of its variables are exact.",
            "Let it choose only among numbers, or among variables of one kind; or use where().",
        )

    def pick(first: Any, second: Any) -> Any:
        if first is None or second is None:
            return None
        shared = np.shape(first) == np.shape(second) and np.array_equal(first, second)
        return first if shared else np.where(members, first, second)

    merged: dict[Prior, Any] = {}
    for first, second in zip(*priors, strict=True):
        names = [field.name for field in fields(first) if field.name != "identity"]
        numbers = {name: pick(getattr(first, name), getattr(second, name)) for name in names}
        merged[first] = replace(first, **numbers)
    drawn = {
        name: Drawn(pick(value, b.drawn[name].value), pick(ancestry, b.drawn[name].ancestry))
        for name, (value, ancestry) in a.drawn.items()
    }
    belief = replace(
        a,
        means=pick(a.means, b.means),
        covariances=np.ascontiguousarray(pick(a.covariances.T, b.covariances.T).T),
        precisions={row: merged[prior] for row, prior in a.precisions.items()},
        scaled={
            name: Scaled(merged[prior], index, pick(factor, b.scaled[name].factor), exponent)
            for name, (prior, index, factor, exponent) in a.scaled.items()
        },
        drawn=drawn,
    )
    log_likelihood = pick(own.log_likelihood, others.log_likelihood)
    return Outcome(belief, log_likelihood, [merged[prior] for prior in own.inherited], True)


def _with_numbers_drawn(a: Belief, b: Belief) -> tuple[Belief, Belief]:
    """A plain number that differs between runs, as `state.level = LEVELS[k]` does, is a draw."""
    for name in (*a.plain, *b.plain):
        held: list[Any] = [
            each.drawn[name].value if name in each.drawn else each.plain.get(name)
            for each in (a, b)
        ]
        numbers = all(
            name in each.drawn or isinstance(each.plain.get(name), Real) for each in (a, b)
        )
        if numbers and (name in a.drawn or name in b.drawn or held[0] != held[1]):
            a, b = (
                replace(
                    each,
                    plain={key: kept for key, kept in each.plain.items() if key != name},
                    drawn={name: Drawn(value + 0.0)} | each.drawn,
                )
                for each, value in zip((a, b), held, strict=True)
            )
    return a, b


def _layout(belief: Belief, priors: list[Prior]) -> Any:
    return (
        belief.rows,
        belief.drawn.keys(),
        {row: priors.index(prior) for row, prior in belief.precisions.items()},
        {name: (priors.index(s.prior), s.index, s.exponent) for name, s in belief.scaled.items()},
        [(type(prior), prior.size, prior.value is None) for prior in priors],
    )


def _same_plain(first: dict[str, Any], second: dict[str, Any]) -> bool:
    return first.keys() == second.keys() and all(
        value is second[name] or np.array_equal(value, second[name])
        for name, value in first.items()
    )
