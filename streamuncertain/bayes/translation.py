"""A network's rejection sampler as a pGCL program, and what one trial of that program costs."""

import re
from collections.abc import Iterator, Mapping
from fractions import Fraction

import numpy as np

from streamuncertain.bayes.structure import Structure
from streamuncertain.core.arrays import Floats
from streamuncertain.programs.tokens import KEYWORDS


def steps_per_trial(network: Structure) -> float:
    """1 + ert(body): the test of the evidence, and each node's guards and draw."""
    steps = 1.0
    for (scope, table), row_order in zip(network.factors, network.row_orders, strict=True):
        steps += 2 if table.shape[-1] == 2 else 1
        rows = len(row_order)
        if rows <= 2:
            steps += rows - 1
        else:
            # The last row is the `else`, which tests nothing further.
            guards = np.minimum(np.arange(1, rows + 1), rows - 1)
            steps += float(network.prior(scope[:-1]).ravel()[list(row_order)] @ guards)
    return steps


def program_text(network: Structure, observed: Mapping[int, int]) -> str:
    names = identifiers(network.names)
    lines = [line for place in range(len(names)) for line in _node_lines(network, place, names)]
    body = "".join(f"  {line}\n" for line in lines)
    return f"repeat {{\n{body}}} until ({_condition(observed, names)})\n"


def identifiers(names: tuple[str, ...]) -> list[str]:
    """The nodes' names, changed only where a program or a rule could not name them."""
    taken, chosen = set(KEYWORDS), []
    for name in names:
        identifier = re.sub(r"\W|^(?=\d)|^$", "_", name)
        while identifier in taken:
            identifier += "_"
        taken.add(identifier)
        chosen.append(identifier)
    return chosen


def _condition(states: Mapping[int, int], names: list[str]) -> str:
    return " && ".join(f"{names[place]} == {state}" for place, state in states.items()) or "true"


def _node_lines(network: Structure, place: int, names: list[str]) -> Iterator[str]:
    (scope, table), row_order = network.factors[place], network.row_orders[place]
    legend = ", ".join(f"{i} {s}" for i, s in enumerate(network.states(network.names[place])))
    yield f"// {names[place]}: {' '.join(legend.split())}"
    if len(row_order) == 1:
        yield f"{_draw(names[place], table.ravel())};"
        return
    for turn, row in enumerate(row_order):
        states = tuple(map(int, np.unravel_index(row, table.shape[:-1])))
        draw = f"{{ {_draw(names[place], table[states])} }}"
        if turn == len(row_order) - 1:
            yield f"else {draw};"
        else:
            guard = _condition(dict(zip(scope, states, strict=False)), names)
            yield f"{'else if' if turn else 'if'} ({guard}) {draw}"


def _draw(name: str, row: Floats) -> str:
    # Fifteen digits give back the decimals that were written, without binary rounding.
    weights = [f"{probability:.15g}" for probability in row]
    if len(weights) != 2:
        return f"{name} := categorical({', '.join(weights)})"
    first, second = map(Fraction, weights)
    chance = weights[0] if first + second == 1 else first / (first + second)
    return f"{{{name} := 0}} [{chance}] {{{name} := 1}}"
