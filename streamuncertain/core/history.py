"""Keeps the draws of a running value, so that testing it at each step does not redraw its past.

Draws are a pure function of the seed and of the numbers given to unnamed leaves. A history keeps
both, so a node that is drawn again agrees with those that were kept.

A test with a seed must give what it would without a history. Leaves are numbered from the foot of
the graph's `spine` upwards, so that holds if the history is taken up on the spine.

Keeping draws is dear where few of them are read: among many rows, or in a graph that is tested only
once. So a history starts empty, and grows only when redrawing has cost as much as growing will.
"""

from collections.abc import Hashable, Sequence
from itertools import islice, takewhile
from threading import Lock

from streamuncertain.core.arrays import Ints
from streamuncertain.core.evaluate import BLOCK_CELLS, LONG_GRAPH, Program, Span
from streamuncertain.core.graph import TALL, Array, Node, height_of, nearest, spine
from streamuncertain.core.noise import stream_seeded
from streamuncertain.core.operations import limit_draws

_KEPT_CELLS = 2**24  # 128 MB.
_FEWEST_NODES, _MOST_NODES = 8, 256
MOST_ROWS = _KEPT_CELLS // (_FEWEST_NODES * 128)  # Each then has enough draws to accept at 0.9.
_CALL_CELLS = 1024  # So many take as long to compute as the call of a node's function does.


class _History:
    """The first `count` draws of the newest nodes of one running value."""

    def __init__(self, seed: int | None, spent_cells: int = 0) -> None:
        self.given_seed = seed
        self.seed = stream_seeded(None) if seed is None else seed
        self.count = self.drawn_nodes = 0
        self.spent_cells = spent_cells
        """What redrawing the past has cost for each node, since the history last grew."""
        self.unnamed: dict[Hashable, int] = {}
        self.blocks: dict[Node, Array] = {}
        self.numbered: dict[Node, int] = {}
        """With a seed: how many unnamed leaves each node of the last spine has."""
        self.has_run_on = False
        self.lock = Lock()

    def claim(self, nodes: Sequence[Node]) -> None:
        for node in nodes[-_MOST_NODES:]:
            if node._origin is None:  # A leaf may be shared by many running values.
                node._history = self

    def extend(self, program: Program) -> Array:
        """Draw a program that starts from the kept nodes, and keep its newest instead."""
        cells = self.count * program.all_rows
        most = max(_FEWEST_NODES, min(_MOST_NODES, _KEPT_CELLS // 4 // cells))
        newest = program.nodes[-most:]
        leaves = len(self.unnamed) if self.blocks else 0
        # Not beneath a kept node: what is drawn again there no longer comes in the spine's order.
        on_spine = set(takewhile(lambda node: node not in self.blocks, spine(program.root)))
        span = Span(self.seed, 0, self.count, self.unnamed)
        blocks = self.blocks | program.trace(span, None, newest)
        for node in list(islice(blocks, max(len(blocks) - most, 0))):
            del blocks[node]
        self.blocks = blocks
        self.drawn_nodes += len(program.nodes)
        self.claim(newest)
        if self.given_seed is not None:
            for node in program.nodes:
                leaves = max(leaves, self.unnamed.get(node._origin, -1) + 1)
                if node in on_spine and node in blocks:
                    self.numbered[node] = leaves
        return blocks[program.root]

    def rewind(self, node: Node) -> None:
        """Forget all that was drawn after this node of the spine."""
        self.numbered, self.blocks = {node: self.numbered[node]}, self.blocks.copy()
        while len(self.unnamed) > self.numbered[node]:
            self.unnamed.popitem()
        while next(reversed(self.blocks)) is not node:
            self.blocks.popitem()


class _Resumed(Program):
    """Draws only the nodes that its history lacks, with that history's seed and not the span's."""

    __slots__ = ("_draws", "_history", "_whole")

    def __init__(self, root: Node, history: _History) -> None:
        super().__init__(root, history.blocks)
        self._history = history
        self._draws: Array | None = history.blocks.get(root)
        self._whole: Program | None = None

    @property
    def kept(self) -> int:
        return self._history.count

    def run(self, span: Span, rows: Ints | None = None) -> Array:
        history, stop = self._history, span.start + span.count
        with history.lock:
            if self._draws is None and stop <= history.count and self._known is history.blocks:
                self._draws = history.extend(self) if self.fits_draws(history.count) else None
            if self._draws is None or stop > self._draws.shape[1]:
                whole = self._whole = self._whole or Program(self.root)
                height = whole.all_rows
                drawn_rows = height if rows is None or whole.tallest else len(rows)
                history.spent_cells += _CALL_CELLS + drawn_rows * span.count
                count = max(2 * history.count, stop, _CALL_CELLS // height)
                count = min(count, BLOCK_CELLS, _KEPT_CELLS // (_FEWEST_NODES * height))
                pays = history.spent_cells >= count * height
                if stop > count or not pays or not whole.fits_draws(count):
                    later = Span(history.seed, span.start, span.count, history.unnamed)
                    return whole.draw(later, rows)
                history.count, history.blocks = count, {}
                history.spent_cells = history.drawn_nodes = 0
                self._draws = history.extend(whole)
        block = self._draws[:, span.start : stop]
        return block if rows is None or self.root.rows is None else block[rows]


def resume(condition: Node, seed: int | None) -> Program:
    """A program for a condition with a long graph."""
    if condition.rows is not None and height_of(condition) <= 2 * TALL:
        return Program(condition)  # A stream's batch is wide, and does not run on.
    history = _unseeded(condition) if seed is None else _seeded(condition, seed)
    if history is None:
        return _first_test(condition, seed)
    if not history.blocks:
        history = _History(seed, history.spent_cells)
    program = _Resumed(condition, history)
    for node in program.nodes:
        # Every test must see a limit on draws; and a leaf with parts numbers those out of sight.
        if node._function is limit_draws or (seed is not None and hasattr(node._function, "parts")):
            return Program(condition)
    if not history.blocks:
        history.claim(program.nodes)
        return program
    history.has_run_on |= len(program.nodes) > 1
    is_repeated = seed is None and not history.has_run_on  # That takes new draws.
    is_of_no_use = len(program.nodes) > max(LONG_GRAPH, history.drawn_nodes // 2)
    return _first_test(condition, seed) if is_repeated or is_of_no_use else program


def _first_test(condition: Node, seed: int | None) -> Program:
    """Draws as usual, but leaves an empty history for the next test to find."""
    program = Program(condition)
    _History(seed).claim(program.nodes)
    return program


def _unseeded(condition: Node) -> _History | None:
    for node in nearest(condition, 4 * _MOST_NODES):
        history: _History | None = getattr(node, "_history", None)
        if history and history.given_seed is None:
            return history
    return None


def _seeded(condition: Node, seed: int) -> _History | None:
    for node in islice(spine(condition), _MOST_NODES):
        history: _History | None = getattr(node, "_history", None)
        if history and history.given_seed == seed:
            with history.lock:
                if not history.blocks:
                    return history
                if node in history.numbered and node in history.blocks:
                    history.rewind(node)
                    return history
    return None
