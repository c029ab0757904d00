"""How far the tails of a graph's leaves move its value, where the graph does not show that.

A function given to `apply` may hide a jump, but its inputs are known. So each leaf in turn is put
ever farther out in each of its tails, while the others are drawn as usual.
"""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import Any

import numpy as np

from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.core.distributions import drawn_family
from streamuncertain.core.evaluate import Program, Span
from streamuncertain.core.families import BERNOULLI, CATEGORICAL
from streamuncertain.core.graph import NO_NOISE, Array, Node, PerRow, substitute
from streamuncertain.core.rare import RareEvent, summed_change

_TAILS = 2.0 ** -np.arange(13, 40, 2)  # From what 65,536 draws can hardly miss, to 2e-12.
_MOST_TURNS, _TURNS_OF_A_LEAF, _MOST_ROUNDS = 512, 32, 64
# Every tail moves a value somewhat. So unlike other events, which count from a tenth of the
# tolerance, it counts only if it would move the mean by the whole of it.
_WEIGHT = 0.1
_FORCED_ALREADY = BERNOULLI, CATEGORICAL  # By `rare_events`.


def tail_events(program: Program, span: Span, rows: Ints) -> Iterator[RareEvent]:
    """An event for each depth into the tails, whose effect is what that depth adds."""
    leaves = {
        node: family.quantile
        for node in program.nodes
        if (family := drawn_family(node)) and family.quantile and family not in _FORCED_ALREADY
    }
    if not leaves:
        return
    turn_of, turns = _turns(list(leaves))
    rounds = min(_MOST_TURNS // turns, _MOST_ROUNDS)
    span = Span(span.seed, 0, 2 * turns * rounds, span.unnamed)
    place = Node._of(partial(_place_in_round, 2 * turns), (None,), None, origin=NO_NOISE)

    def forced(tail: float, leaf: Node, drawn: Node) -> Node:
        arguments = (place, turn_of[leaf], drawn, *drawn._arguments[1:])
        return Node._of(partial(_in_tail, leaves[leaf], tail), arguments, drawn.rows)

    before = np.zeros(len(rows))
    for tail in _TAILS:
        changed = substitute(program.root, {leaf: partial(forced, tail, leaf) for leaf in leaves})
        try:
            effect = summed_change(program.root, changed, span, rows) / rounds
        except Exception:  # A user's function may fail in any way on inputs so far out.
            return
        yield RareEvent(_WEIGHT * np.maximum(effect - before, 0), np.full(len(rows), 2 * tail))
        before = np.maximum(before, effect)


def _turns(leaves: list[Node]) -> tuple[dict[Node, Any], int]:
    """When each leaf's rows are forced, and how many turns that makes. Copies share a turn."""
    numbers: dict[Hashable, int] = {}
    turn_of: dict[Node, Any] = {}
    for leaf in leaves:
        records = leaf._arguments[0]
        groups = [0] if records is None else (records.array % _TURNS_OF_A_LEAF).tolist()
        own = [numbers.setdefault((leaf._origin, group), len(numbers)) for group in groups]
        turns = np.array(own)[:, None] % _MOST_TURNS
        turn_of[leaf] = turns.item() if leaf.rows is None else PerRow(turns)
    return turn_of, min(len(numbers), _MOST_TURNS)


def _place_in_round(length: int, span: Span, stream: int, records: None) -> Ints:
    return np.arange(span.start, span.start + span.count)[None] % length


def _in_tail(
    quantile: Callable[..., Any], tail: float, place: Ints, turn: Any, drawn: Array, *numbers: Any
) -> Floats:
    """The leaf's draws, with one from each tail in the two places of its turn."""
    is_due = np.broadcast_to(place // 2 == turn, drawn.shape)
    out = drawn.copy()
    if is_due.any():
        shares = np.where(place % 2, 1 - tail, tail)
        due = (np.broadcast_to(each, drawn.shape)[is_due, None] for each in (shares, *numbers))
        out[is_due] = quantile(*due)[:, 0]
    return out
