"""The least solution of a Markov chain's equations, by eliminating one state after another."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context
from fractions import Fraction
from heapq import heapify, heappop, heappush

from streamuncertain.programs.expressions import Number

Row = dict[int, Number]
"""A state's chance of moving to each other state and, under negative keys, what it earns."""

MOST_OPERATIONS = 2_000_000
MOST_FRACTION_BITS = 14_000
_OPERATIONS_FOR_A_BOUND = 300_000
_BITS_FOR_A_BOUND = 128


@dataclass(frozen=True)
class LowerBound:
    """The true answer is at least `value`. It is no number, so that it cannot pass for exact."""

    value: Fraction

    def __str__(self) -> str:
        digits = Context(prec=6, rounding=ROUND_FLOOR)
        return f"at least {digits.divide(self.value.numerator, self.value.denominator):g}"

    def __repr__(self) -> str:
        return f"<LowerBound: {self}>"


def solve(rows: list[Row], trapped: Callable[[int], Row], exact: bool) -> tuple[Row, bool] | None:
    """All that state 0 goes on to earn, and whether that is exact; None if it is too much work.

    A state that can never be left earns `trapped(state)`. Fractions that grow too long are
    rounded down, which keeps every result a lower bound, since nothing is negative.
    """
    sources: list[set[int]] = [set() for _ in rows]
    for state, row in enumerate(rows):
        for to in row:
            if to >= 0:
                sources[to].add(state)

    def cost(state: int) -> int:
        """The fill-in, less the state's number: that breaks ties, and can be read back."""
        return len(sources[state]) * len(rows[state]) * len(rows) - state

    # Cheapest first keeps the rows sparse. A stale cost is corrected when it is popped.
    queue = [cost(state) for state in range(1, len(rows))]
    heapify(queue)
    operations_left = MOST_OPERATIONS if exact else _OPERATIONS_FOR_A_BOUND
    while queue:
        stated = heappop(queue)
        state = -stated % len(rows)
        if cost(state) > stated:
            heappush(queue, cost(state))
            continue
        row = _without_self_loop(rows[state], state, trapped)
        sources[state].discard(state)
        for source in sources[state]:
            into = rows[source]
            chance = into.pop(state)
            for to, entry in row.items():
                total = entry if chance == 1 else chance * entry
                if to in into:
                    total += into[to]
                elif to >= 0:
                    sources[to].add(source)
                bits = total.denominator.bit_length()
                if bits > (MOST_FRACTION_BITS if exact else 2 * _BITS_FOR_A_BOUND):
                    total, exact = _rounded_down(total), False
                into[to] = total
                operations_left -= 1 + bits // 128
            if operations_left < 0:
                return None
        for to in row:
            if to >= 0:
                sources[to].remove(state)
        rows[state] = {}
    return _without_self_loop(rows[0] if rows else {}, 0, trapped), exact


def _without_self_loop(row: Row, state: int, trapped: Callable[[int], Row]) -> Row:
    """The geometric series: with a chance q of coming back, all else happens 1 / (1 - q) times."""
    staying = row.pop(state, 0)
    if staying == 1:
        return trapped(state)
    if staying == 0:
        return row
    visits = 1 / Fraction(1 - staying)
    return {to: entry * visits for to, entry in row.items()}


def _rounded_down(number: Number) -> Fraction:
    scale = 1 << _BITS_FOR_A_BOUND
    return Fraction(number.numerator * scale // number.denominator, scale)
