"""The Markov chain of the states that a program can reach, and what it comes to."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from streamuncertain.programs.equations import Row, solve
from streamuncertain.programs.expressions import Number, State, TooLarge
from streamuncertain.programs.instructions import (
    DIVERGED,
    FINISHED,
    REJECTED,
    Instruction,
    live_variables,
)

MOST_TRANSITIONS = 300_000
# An answer that can only be a lower bound is computed from at most this many states.
_STATES_FOR_A_BOUND = 20_000
_ELEMENTS_A_TRANSITION = 50

_STEPS, _QUANTITY = -4, -5


@dataclass(frozen=True)
class Totals:
    """Expectations over all runs. Unless `exact`, each is only a lower bound."""

    quantity: Fraction
    """Of the quantity at the end; a run that does not finish counts as 0."""
    steps: Fraction
    """Means nothing unless `diverged` is 0."""
    rejected: Fraction
    diverged: Fraction
    exact: bool


def expectations(
    code: Sequence[Instruction],
    start: State,
    quantity: Callable[[State], Number],
    reads: frozenset[str],
    entry: int = 0,
) -> Totals:
    """`reads` names the variables on which the quantity depends."""
    rows, complete = _explore(code, start, quantity, reads, entry)
    states = len(rows) if complete else min(len(rows), _STATES_FOR_A_BOUND)
    while (solution := solve(_first(rows, states), DIVERGED, complete)) is None:
        states, complete = min(states // 4, _STATES_FOR_A_BOUND), False
    row, exact = solution
    total = defaultdict(Fraction, {column: Fraction(entry) for column, entry in row.items()})
    return Totals(total[_QUANTITY], total[_STEPS], total[REJECTED], total[DIVERGED], exact)


def _explore(
    code: Sequence[Instruction],
    start: State,
    quantity: Callable[[State], Number],
    reads: frozenset[str],
    entry: int,
) -> tuple[list[Row], bool]:
    """A row for each state, nearest first, and whether that is all of them."""
    live = [tuple(names) for names in live_variables(code, reads)]
    found: list[tuple[int, tuple[Any, ...]]] = [(entry, tuple(map(start.get, live[entry])))]
    numbers = {found[0]: 0}
    rows: list[Row] = []
    transitions, complete = 0, True
    for index, values in found:
        state = dict(zip(live[index], values, strict=True))
        try:
            if index < 0:
                rows.append({index: 1, _QUANTITY: quantity(state) if index == FINISHED else 0})
                continue
            instruction = code[index]
            if instruction.target and instruction.target not in live[instruction.exits[0]]:
                outcomes: Sequence[Any] = [None]
                chances: Sequence[Number] | None = [1]
            else:
                distribution = instruction.outcomes(state)
                outcomes, chances = distribution.values, distribution.probabilities
        except TooLarge:
            rows.append({})
            complete = False
            continue
        # Wide states count for more, so that the limit bounds memory too.
        width = sum([len(value) if type(value) is tuple else 1 for value in values])
        transitions += len(outcomes) * (1 + width // _ELEMENTS_A_TRANSITION)
        if transitions > MOST_TRANSITIONS:
            return [*rows, {}], False
        row: Row = {_STEPS: 1}
        chances = chances or [Fraction(1, len(outcomes))] * len(outcomes)
        for value, chance in zip(outcomes, chances, strict=True):
            if chance:
                after = instruction.follow(value, state)
                key = (after, tuple(map(state.get, live[after])))
                if (number := numbers.setdefault(key, len(found))) == len(found):
                    found.append(key)
                row[number] = row[number] + chance if number in row else chance
        rows.append(row)
    return rows, complete


def _first(rows: list[Row], states: int) -> list[Row]:
    """A copy of the first rows, in which all later states lead nowhere and are worth nothing."""
    return [{to: entry for to, entry in row.items() if to < states} for row in rows[:states]]
