"""The Markov chain of the states that a program can reach, and what it comes to."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from heapq import heappop, heappush
from typing import Any

from streamuncertain.errors import InputError
from streamuncertain.programs.counters import NotACounter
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

# Each step makes a state a little less urgent, so that one endless path cannot take all the search.
_DISCOUNT = 0.998

_STEPS, _QUANTITY = -4, -5
_ENDS = (FINISHED, REJECTED, DIVERGED)

_Key = tuple[str | None, int, tuple[Any, ...]]
"""A state: the counter whose coefficient it is, if any; the instruction; the live values."""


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
    counters: Sequence[str] = (),
) -> Totals:
    """`reads` names the variables on which the quantity depends. See `find_counters`."""
    chain = _Chain(code, quantity, reads, counters)
    try:
        rows, keys = chain.explore(start, entry)
    except NotACounter:
        return expectations(code, start, quantity, reads, entry)

    def trapped(state: int) -> Row:
        return {} if keys[state][0] else {DIVERGED: 1}

    complete = chain.complete
    states = len(rows) if complete else min(len(rows), _STATES_FOR_A_BOUND)
    while (solution := solve(_first(rows, states), trapped, complete)) is None:
        states, complete = min(states // 4, _STATES_FOR_A_BOUND), False
    row, exact = solution
    total = defaultdict(Fraction, {column: Fraction(entry) for column, entry in row.items()})
    return Totals(total[_QUANTITY], total[_STEPS], total[REJECTED], total[DIVERGED], exact)


class _Chain:
    """Finds the states that a program can reach, likeliest first, and the row of each.

    With counters, a state's worth is A + B·counter. Each B is a state too, which A enters with the
    amount added to the counter in place of a probability.
    """

    def __init__(
        self,
        code: Sequence[Instruction],
        quantity: Callable[[State], Number],
        reads: frozenset[str],
        counters: Sequence[str],
    ) -> None:
        self._code, self._quantity, self._zeros = code, quantity, dict.fromkeys(counters, 0)
        self._live = live_variables(code, reads)
        self._held = [tuple(names.difference(counters)) for names in self._live]
        self._transitions, self.complete = 0, True

    def explore(self, start: State, entry: int) -> tuple[list[Row], list[_Key]]:
        """The rows and their states, in the order explored. The first row only leads in."""
        values = tuple(map(start.get, self._held[entry]))
        first: dict[Any, Number] = {(None, entry, values): 1}
        for name in self._live[entry].intersection(self._zeros):
            first[name, entry, values] = _amount(start.get(name))
        keys: list[_Key] = [(None, entry, ())]
        rows, numbers = [first], dict[Any, int]()
        mass = dict.fromkeys(first, 1.0)
        queue = [(-1.0, order, key) for order, key in enumerate(first)]
        pushed = len(queue)
        while queue and self._transitions <= MOST_TRANSITIONS:
            key = heappop(queue)[2]
            if key in numbers:
                continue
            numbers[key] = len(keys)
            keys.append(key)
            try:
                rows.append(self._row(*key))
            except TooLarge:
                rows.append({})
                self.complete = False
            reaching = mass.pop(key) * _DISCOUNT
            for to, chance in rows[-1].items():
                if type(to) is tuple and to not in numbers:
                    share = chance.numerator / chance.denominator if chance < 1 else 1
                    mass[to] = mass.get(to, 0.0) + reaching * share
                    heappush(queue, (-mass[to], pushed := pushed + 1, to))
        self.complete &= not mass
        numbers.update((column, column) for column in (_STEPS, _QUANTITY, *_ENDS))
        return [{numbers[to]: n for to, n in row.items() if to in numbers} for row in rows], keys

    def _row(self, counter: str | None, index: int, values: tuple[Any, ...]) -> dict[Any, Number]:
        state = dict(zip(self._held[index], values, strict=True)) | self._zeros
        if index < 0:
            if counter:
                return {_QUANTITY: _amount(self._end(state | {counter: 1}) - self._end(state))}
            return {index: 1, _QUANTITY: self._end(state) if index == FINISHED else 0}
        instruction = self._code[index]
        target = instruction.target
        outcomes: Sequence[Any] = [None]
        chances: Sequence[Number] | None = [1]
        if not target or target in self._live[instruction.exits[0]]:
            distribution = instruction.outcomes(state)
            outcomes, chances = distribution.values, distribution.probabilities
            if target in self._zeros and target in instruction.source.reads:
                at_one = instruction.source.evaluate(state | {target: 1})
                if _amount(at_one) - _amount(outcomes[0]) != 1:
                    raise NotACounter
        # Wide states count for more, so that the limit bounds memory too.
        width = sum([len(value) if type(value) is tuple else 1 for value in values])
        self._transitions += len(outcomes) * (1 + width // _ELEMENTS_A_TRANSITION)
        if self._transitions > MOST_TRANSITIONS:
            raise TooLarge
        row: dict[Any, Number] = {} if counter else {_STEPS: 1}
        chances = chances or [Fraction(1, len(outcomes))] * len(outcomes)
        for value, chance in zip(outcomes, chances, strict=True):
            if not chance:
                continue
            after = instruction.follow(value, state)
            held = tuple(map(state.get, self._held[after]))
            if not counter or counter in self._live[after]:
                key = (counter, after, held)
                row[key] = row[key] + chance if key in row else chance
            if not counter and target in self._zeros and value is not None and _amount(value):
                key = (target, after, held)
                row[key] = row.get(key, 0) + chance * value
        return row

    def _end(self, state: State) -> Number:
        try:
            return self._quantity(state)
        except InputError:
            if self._zeros:  # It may be wrong only because the counters stand at 0.
                raise NotACounter from None
            raise


def _amount(value: Any) -> Number:
    if not isinstance(value, int | Fraction) or value < 0:
        raise NotACounter
    return value


def _first(rows: list[Row], states: int) -> list[Row]:
    """A copy of the first rows, in which all later states lead nowhere and are worth nothing."""
    return [{to: entry for to, entry in row.items() if to < states} for row in rows[:states]]
