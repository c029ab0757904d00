"""An uncertainty budget: how much of a value's spread comes from each of its inputs."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from streamuncertain.core.display import title
from streamuncertain.core.evaluate import Program, Span
from streamuncertain.core.graph import NO_NOISE, Node, flatten, substitute
from streamuncertain.core.summaries import explain_nan
from streamuncertain.errors import InputError

_DRAWS = 100_000
_MOST_INPUTS = 200


class Contribution(NamedTuple):
    """The variance that would go if an input were known: Sobol's total effect.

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


def budget(value: Node, inputs: Mapping[str, Node], seed: int) -> Budget:
    """Jansen's estimator: half the mean square of the change when one input is drawn afresh."""
    if value.rows is not None:
        raise InputError("a budget is for a single value.", "Take one row: value[0].budget().")
    program, span = Program(value), Span(seed, 0, _DRAWS, {})
    leaves = _leaves(program.nodes)
    groups = _groups(leaves, inputs)
    if len(groups) > _MOST_INPUTS:
        cause = f"this value has {len(groups):,} inputs, and a budget at most {_MOST_INPUTS}."
        raise InputError(cause, "Name groups of them: value.budget(noise=a, bias=b).")
    draws = program.draw(span).astype(float)
    if np.isnan(draws).any():
        explain_nan(program, span, np.zeros(1, np.int64))
    found = []
    for name, origins in groups.items():
        afresh = {leaf: _afresh for origin in origins for leaf in leaves[origin]}
        variance = np.mean((Program(substitute(value, afresh)).draw(span) - draws) ** 2) / 2
        share = variance / draws.var() if variance else 0.0
        found.append((name, Contribution(float(variance) ** 0.5, float(share))))
    return Budget(sorted(found, key=lambda item: -item[1].sigma))


def _afresh(leaf: Node) -> Node:
    return leaf._of(leaf._function, leaf._arguments, leaf.rows, leaf._label, (leaf._origin, "new"))


def _leaves(nodes: list[Node]) -> dict[Hashable, list[Node]]:
    leaves: dict[Hashable, list[Node]] = {}
    for node in nodes:
        if node._origin not in (None, NO_NOISE):
            leaves.setdefault(node._origin, []).append(node)
    return leaves


def _groups(
    leaves: Mapping[Hashable, list[Node]], inputs: Mapping[str, Node]
) -> dict[str, set[Hashable]]:
    """The origins behind each named input and behind the rest, or else each origin by its title."""
    groups: dict[str, set[Hashable]] = {}
    for name, given in inputs.items():
        own = leaves.keys() & _leaves(flatten(given)[0])
        if not own:
            raise InputError(f"this value does not depend on {name}, or {name} is not uncertain.")
        for other in (other for other, origins in groups.items() if origins & own):
            raise InputError(
                f"{other} and {name} come from the same leaf, so their parts cannot be told apart.",
                "Name them as one input, such as both=np.stack([a, b]).",
            )
        groups[name] = own
    if inputs:
        rest = set(leaves).difference(*groups.values())
        return groups | ({"(the rest)": rest} if rest else {})
    for number, (origin, (leaf, *_)) in enumerate(leaves.items(), 1):
        groups[f"{title(leaf)} #{number}" if title(leaf) in groups else title(leaf)] = {origin}
    return groups
