"""What a mean's draws may have missed: conditions that never changed in them.

No spread among draws can reveal an event that is not among them. The graph can: each such
condition is turned over, to see how far it would move the value.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamuncertain.core.arrays import Bools, Floats, Ints
from streamuncertain.core.density import as_interval, family_of, numbers
from streamuncertain.core.evaluate import Program, Span
from streamuncertain.core.families import BERNOULLI
from streamuncertain.core.graph import Node, substitute
from streamuncertain.core.tabulate import log_mass
from streamuncertain.errors import InputError

_MOST_PROBES = 32  # Beyond this, conditions are turned over in groups.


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
    blocks = program.trace(Span(span.seed, 0, 1, span.unnamed), rows[:1], program.nodes)
    conditions = [node for node, block in blocks.items() if block.dtype == bool]
    events = []
    for first in range(min(len(conditions), _MOST_PROBES)):
        group = conditions[first::_MOST_PROBES]
        changed = substitute(program.root, dict.fromkeys(group, _turned_over))
        change = Program(Node._of(_distance, (program.root, changed), program.root.rows))
        effect = np.zeros(len(rows))
        with suppress(InputError):  # The condition guards what cannot be computed without it.
            for down, _, block in change.blocks(span, rows):
                effect[down] += block.sum(axis=1) / span.count
        if effect.any():
            alone = len(group) == 1 and (group[0].rows is None or not program.tallest)
            chance = exact_probability(group[0]) if alone else np.nan
            events.append(RareEvent(effect, np.minimum(chance, 1 - chance) + 0 * effect))
    return events


def _turned_over(condition: Node) -> Node:
    return Node._of(_negate_constant_rows, (condition,), condition.rows)


def _negate_constant_rows(block: Bools) -> Any:
    return block ^ (block == block[:, :1]).all(axis=1, keepdims=True)


def _distance(value: Any, changed: Any) -> Any:
    return np.nan_to_num(abs(np.subtract(value, changed, dtype=float)), posinf=0)
