"""An uncertainty budget: how much of a value's spread comes from each of its inputs."""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from streamuncertain.core.density import family_of
from streamuncertain.core.display import title
from streamuncertain.core.evaluate import Program, Span
from streamuncertain.core.graph import ALL_ROWS, NO_NOISE, Node, PerRow, flatten, substitute
from streamuncertain.core.means import require_whole_spread
from streamuncertain.core.numpy_functions import JOINED
from streamuncertain.core.summaries import explain_nan
from streamuncertain.core.uncertain import Uncertain
from streamuncertain.errors import InputError

_DRAWS = 100_000
_MOST_INPUTS = 200

_Source = tuple[Hashable, int | None]
"""One independent source of noise: a leaf's origin and, if its rows are independent, a record."""


class Contribution(NamedTuple):
    """The variance that would be left if all other inputs were known: Sobol's total effect.

    `sigma` is its root, which for a linear model is the GUM's |c|·u. `share` is its part of the
    whole variance. Inputs that act together each count their joint part, so shares can exceed 1.
    """

    sigma: float
    share: float


class Budget(dict[str, Contribution]):
    """Each input's contribution, largest first. It prints as a table."""

    def __repr__(self) -> str:
        width = max(map(len, ["input", *self]))
        lines = (f"{name:<{width}}  {c.sigma:9.3g}  {c.share:6.1%}" for name, c in self.items())
        return "\n".join([f"{'input':<{width}}  {'sigma':>9}  {'share':>6}", *lines])


def budget(value: Uncertain, inputs: Mapping[str, Node], seed: int) -> Budget:
    """Jansen's estimator: half the mean square of the change when one input is drawn afresh."""
    if value.rows is not None:
        raise InputError("a budget is for a single value.", "Take one row: value[0].budget().")
    program, span = Program(value), Span(seed, 0, _DRAWS, {})
    leaves = _leaves(value)
    groups = _named_groups(value, inputs) if inputs else _group_for_each_origin(leaves)
    if len(groups) > _MOST_INPUTS:
        cause = f"this value has {len(groups):,} inputs, and a budget at most {_MOST_INPUTS}."
        raise InputError(cause, "Name groups of them: value.budget(noise=a, bias=b).")
    draws = program.draw(span).astype(float)
    if np.isnan(draws).any():
        explain_nan(program, span, np.zeros(1, np.int64))
    require_whole_spread(value, draws, seed, "budget")
    found = []
    for name, sources in groups.items():
        redrawn = (leaf for leaf in leaves if not sources.isdisjoint(_sources_of(leaf)))
        afresh = dict.fromkeys(redrawn, partial(_afresh, sources))
        variance = np.mean((Program(substitute(value, afresh)).draw(span) - draws) ** 2) / 2
        share = variance / draws.var() if variance else 0.0
        found.append((name, Contribution(float(variance) ** 0.5, float(share))))
    return Budget(sorted(found, key=lambda item: -item[1].sigma))


def _afresh(sources: set[_Source], leaf: Node) -> Node:
    """The leaf, with new noise for those of its rows that are among the sources."""
    new = leaf._of(leaf._function, leaf._arguments, leaf.rows, leaf._label, (leaf._origin, "new"))
    chosen = [[source in sources] for source in _sources_of(leaf)]
    return new if np.all(chosen) else Node._of(np.where, (PerRow(chosen), new, leaf), leaf.rows)


def _leaves(value: Node, stop_at: tuple[Node, ...] = ()) -> list[Node]:
    return [node for node in flatten(value, stop_at)[0] if node._origin not in (None, NO_NOISE)]


def _sources_of(leaf: Node) -> list[_Source]:
    records = leaf._arguments[0]
    if records is None or not family_of(leaf):
        return [(leaf._origin, None)]
    return [(leaf._origin, record) for record in records.array.tolist()]


def _sources(value: Node, stop_at: tuple[Node, ...] = ()) -> set[_Source]:
    return {source for leaf in _leaves(value, stop_at) for source in _sources_of(leaf)}


def _group_for_each_origin(leaves: list[Node]) -> dict[str, set[_Source]]:
    names: dict[Hashable, str] = {}
    groups: dict[str, set[_Source]] = {}
    for leaf in leaves:
        unique = f"{title(leaf)} #{len(groups) + 1}" if title(leaf) in groups else title(leaf)
        groups.setdefault(names.setdefault(leaf._origin, unique), set()).update(_sources_of(leaf))
    return groups


def _named_groups(value: Node, inputs: Mapping[str, Node]) -> dict[str, set[_Source]]:
    """The sources behind each named input, and behind the rest."""
    everything = _sources(value)
    groups: dict[str, set[_Source]] = {}
    for name, given in inputs.items():
        own = everything & _sources(given)
        if not own:
            raise InputError(f"this value does not depend on {name}, or {name} is not uncertain.")
        for other in (other for other, sources in groups.items() if sources & own):
            raise _entangled(f"{other} and {name} come from the same leaf")
        groups[name] = own
    for name, given in inputs.items():
        if not _stands_for_its_sources(given, value):
            raise _entangled(f"{name} and another part of this value come from the same leaf")
    rest = everything.difference(*groups.values())
    return groups | ({"(the rest)": rest} if rest else {})


def _stands_for_its_sources(given: Node, value: Node) -> bool:
    """Whether the effect of an input's sources is that of the input, and not of others too."""
    parts = given._arguments[:-1] if given._label == JOINED else ()
    reached_otherwise = _sources(value, (given, *(p for p in parts if isinstance(p, Node))))
    if reached_otherwise.isdisjoint(_sources(given)):
        return True
    if parts:
        return all(_stands_for_its_sources(p, value) for p in parts if isinstance(p, Node))
    # A slice is a copy, which the value's graph need not hold. One distribution is told by itself.
    leaf, *others = _leaves(given)
    return not others and family_of(leaf) is not None and ALL_ROWS not in flatten(given)[1]


def _entangled(cause: str) -> InputError:
    return InputError(
        f"{cause}, so their parts cannot be told apart.",
        "Name them as one input, such as both=np.stack([a, b]), or name the independent "
        "distributions that they were made from.",
    )
