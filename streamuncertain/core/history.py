"""Keeps the draws of a running value, so that testing it at each step does not redraw its past.

Draws are a pure function of the seed and of the numbers given to unnamed leaves. A history keeps
both, so a node that is drawn again agrees with those that were kept.

A test with a seed must give what it would without a history. Leaves are numbered depth first, so
that holds if the history is taken up on the graph's spine: its chain of first arguments.
"""

from collections.abc import Hashable, Iterator
from itertools import islice
from threading import Lock

from streamuncertain.core.arrays import Ints
from streamuncertain.core.evaluate import BLOCK_CELLS, Program, Span
from streamuncertain.core.graph import Array, Node, nearest
from streamuncertain.core.noise import stream_seeded
from streamuncertain.core.operations import limit_draws

LONG_GRAPH = 100
MOST_ROWS = 128  # All rows share one block, which then holds enough draws to accept at 0.95.
_FIRST_DRAWS = 1024
_KEPT_NODES = 256
_KEPT_CELLS = 2**22  # 32 MB.


class _History:
    """The first `count` draws of the newest nodes of one running value."""

    def __init__(self, seed: int | None, rows: int | None) -> None:
        self.given_seed = seed
        self.count = min(_FIRST_DRAWS, BLOCK_CELLS // (rows or 1))
        self.seed = stream_seeded(None) if seed is None else seed
        self.unnamed: dict[Hashable, int] = {}
        self.blocks: dict[Node, Array] = {}
        self.numbered: dict[Node, int] = {}
        """With a seed: how many unnamed leaves each node of the last spine has."""
        self.has_run_on = False
        self.lock = Lock()

    def extend(self, program: Program) -> Array:
        """Draw a program that starts from the kept nodes, and keep its newest instead."""
        height = program.tallest or program.root.rows or 1
        most = min(_KEPT_NODES, _KEPT_CELLS // (self.count * height))
        newest = program.nodes[-most:]
        leaves = len(self.unnamed) if self.blocks else 0
        span = Span(self.seed, 0, self.count, self.unnamed)
        blocks = self.blocks | program.trace(span, None, newest)
        for node in list(islice(blocks, max(len(blocks) - most, 0))):
            del blocks[node]
        self.blocks = blocks
        for node in newest:
            if node._origin is None:  # A leaf may be shared by many running values.
                node._history = self
        if self.given_seed is not None:
            spine = set(_spine(program.root, len(newest)))
            for node in program.nodes:
                leaves = max(leaves, self.unnamed.get(node._origin, -1) + 1)
                if node in spine:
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

    __slots__ = ("_draws", "_history")

    def __init__(self, root: Node, history: _History) -> None:
        super().__init__(root, history.blocks)
        self._history = history
        self._draws: Array | None = history.blocks.get(root)

    @property
    def kept(self) -> int:
        return self._history.count

    def run(self, span: Span, rows: Ints | None = None) -> Array:
        history, stop = self._history, span.start + span.count
        with history.lock:
            if self._draws is None and stop <= history.count and self._known is history.blocks:
                self._draws = history.extend(self) if self.fits_draws(history.count) else None
            if self._draws is None or stop > self._draws.shape[1]:
                whole = Program(self.root)
                count = min(max(4 * history.count, stop), BLOCK_CELLS // (self.root.rows or 1))
                if stop > count or not whole.fits_draws(count):
                    later = Span(history.seed, span.start, span.count, history.unnamed)
                    return whole.draw(later, rows)
                history.count, history.blocks = count, {}
                self._draws = history.extend(whole)
        block = self._draws[:, span.start : stop]
        return block if rows is None or self.root.rows is None else block[rows]


def resume(condition: Node, seed: int | None) -> Program:
    """A program for a condition with a long graph."""
    history = _unseeded(condition) if seed is None else _seeded(condition, seed)
    program = _Resumed(condition, history)
    if seed is None and history.blocks and not history.has_run_on:
        history.has_run_on = len(program.nodes) > 1
        if not history.has_run_on:  # The same value is being tested again, which takes new draws.
            program = _Resumed(condition, _History(None, condition.rows))
    for node in program.nodes:
        # Every test must see a limit on draws; and a leaf with parts numbers those out of sight.
        if node._function is limit_draws or (seed is not None and hasattr(node._function, "parts")):
            return Program(condition)
    return program


def _unseeded(condition: Node) -> _History:
    for node in nearest(condition, 4 * _KEPT_NODES):
        history: _History | None = getattr(node, "_history", None)
        if history and history.given_seed is None:
            return history
    return _History(None, condition.rows)


def _seeded(condition: Node, seed: int) -> _History:
    for node in _spine(condition, _KEPT_NODES):
        history: _History | None = getattr(node, "_history", None)
        if history and history.given_seed == seed:
            with history.lock:
                if node in history.numbered and node in history.blocks:
                    history.rewind(node)
                    return history
    return _History(seed, condition.rows)


def _spine(root: Node, most: int) -> Iterator[Node]:
    node: Node | None = root
    while node is not None and (most := most - 1) >= 0:
        yield node
        node = next((argument for argument in node._arguments if isinstance(argument, Node)), None)
