"""Counters: variables that only add up, and that nothing reads but the final quantity.

The expected quantity from a state is then A + B·counter, where A and B depend on the rest of the
state. So the chain need not hold the counter's value, and may be finite though that is unbounded.
"""

import math
from collections.abc import Collection, Sequence

from streamuncertain.programs.expressions import Expression
from streamuncertain.programs.instructions import Instruction


class NotACounter(Exception):
    """A variable that looked like a counter shrank or was multiplied, or has no start value."""


def find_counters(code: Sequence[Instruction], quantity: Expression) -> list[str]:
    """Those of the quantity's variables in which it, and every assignment, is linear."""
    counters: list[str] = []
    for name in sorted(quantity.reads):
        readers = [step for step in code if name in step.source.reads]
        adds_up = all(step.target == name and _degree(step.source, [name]) == 1 for step in readers)
        if readers and adds_up and _degree(quantity, [*counters, name]) == 1:
            counters.append(name)
    return counters


def _degree(expression: Expression, names: Collection[str]) -> float:
    """As a polynomial in these variables. Infinite if it is none."""
    if expression.reads.isdisjoint(names):
        return 0
    degrees = [_degree(operand, names) for operand in expression.operands]
    match expression.token.text, degrees:
        case _, []:
            return 1
        case "+" | "-", _:
            return max(degrees)
        case ("*", _) | ("/", [_, 0]):
            return sum(degrees)
    return math.inf
