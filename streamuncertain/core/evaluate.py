"""The evaluator: runs a flattened graph on (rows × samples) blocks that fit the cache."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator
from contextvars import Context
from itertools import accumulate
from operator import itemgetter, methodcaller
from typing import Any

import numpy as np

from streamuncertain.core.arrays import Ints
from streamuncertain.core.graph import (
    ALL_ROWS,
    TALL,
    Array,
    Node,
    flatten,
    height_of,
    runs_by_first_arguments,
    spine_first,
)

BLOCK_CELLS = 32_768
LONG_GRAPH = 100
_LIVE_CELLS = 2**25  # Over all the blocks alive at once: 256 MB.
_ACROSS_CELLS = 2**18  # For a block of all rows, which would otherwise be only a few draws wide.
_SMALL_CELLS = 16_384  # Below this over the whole graph, freeing costs more than it saves.
_FEW_ROWS = 64
_NOTHING: dict[Node, Array] = {}

# As `np.errstate`, which would add a twentieth to the time of a decision.
_WITHOUT_WARNINGS = Context()
_WITHOUT_WARNINGS.run(np.seterr, all="ignore")


class Span:
    """Which draws are wanted: sample indices from `start`, under one seed.

    `unnamed` numbers the leaves that have no key as they are met, so that a seed gives the same
    draws however many other values the process has built.
    """

    __slots__ = ("count", "seed", "start", "unnamed")

    def __init__(self, seed: int, start: int, count: int, unnamed: dict[Hashable, int]) -> None:
        self.seed = seed
        self.start = start
        self.count = count
        self.unnamed = unnamed


class Program:
    """A graph as a list of steps. `known` holds the blocks of nodes that need not be drawn.

    If it reads across rows, `tallest` is the most rows that a node has, and every block draws all.
    """

    __slots__ = ("_cells", "_known", "_last_reader", "nodes", "root", "tables", "tallest")

    def __init__(self, root: Node, known: dict[Node, Array] = _NOTHING, most: int = 2**29) -> None:
        self.root, self._known = root, known
        self.nodes, self.tables = flatten(root, known, most)
        self._last_reader: dict[Node, Node] | None = None
        self._cells, self.tallest = BLOCK_CELLS, 0
        if ALL_ROWS in self.tables:
            self.tallest = max(node.rows or 1 for node in self.nodes)
            self._cells = max(_ACROSS_CELLS, 8 * self.tallest)
        may_turn = known or (len(self.nodes) > LONG_GRAPH and not runs_by_first_arguments(root))
        if may_turn and height_of(root) > TALL:
            self.nodes = spine_first(root, known)
        if len(self.nodes) * self._cells > _LIVE_CELLS:
            self._cells = max(16, min(self._cells, _LIVE_CELLS // self._most_alive()))

    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self.root,)

    @property
    def kept(self) -> int:
        """How many of the first draws come cheaply, since a history holds their past."""
        return 0

    @property
    def all_rows(self) -> int:
        """How many rows a draw of all of them takes."""
        return self.tallest or self.root.rows or 1

    def fits(self, cells: int) -> bool:
        return cells <= self._cells and not self.tallest

    def fits_draws(self, count: int) -> bool:
        """Whether there is room to make so many draws of all rows at once."""
        cells = count * self.all_rows
        return cells <= self._cells or cells * self._most_alive() <= _LIVE_CELLS

    def run(self, span: Span, rows: Ints | None = None) -> Array:
        """One block of draws, for the given rows or else all."""
        height = len(rows) if rows is not None else self.root.rows
        shape = (1 if height is None else height, span.count)
        last_reader = self._last_reader
        if shape[0] * shape[1] * len(self.nodes) > _SMALL_CELLS or self.tallest:
            last_reader = self._last_readers()
        values = _WITHOUT_WARNINGS.copy().run(self._run, span, rows, last_reader)
        block: Array = values[self.root]
        if self.tallest and rows is not None and len(block) > 1:
            block = block[rows]
        return block if block.shape == shape else np.broadcast_to(block, shape).copy()

    def trace(self, span: Span, rows: Ints | None, nodes: Collection[Node]) -> dict[Node, Array]:
        """As `run`, but gives the blocks of any of the graph's nodes."""
        last_reader = self._last_readers() | dict.fromkeys(nodes)
        values = _WITHOUT_WARNINGS.copy().run(self._run, span, rows, last_reader)
        return {node: values[node] for node in nodes}

    def _run(self, span: Span, rows: Ints | None, last_reader: Any) -> dict[Any, Any]:
        values: dict[Any, Any] = self._known.copy()
        if self.tables:
            cut = _cutting(None if self.tallest else rows)
            for table in self.tables:
                values[table] = table.array if table.rows is None else cut(table.array)
        value_of, seed, unnamed = values.get, span.seed, span.unnamed
        for node in self.nodes:
            function, arguments, origin = node._function, node._arguments, node._origin
            # The commonest calls are spelt out, since Python takes twice as long over `f(*x)`.
            if origin is None and len(arguments) == 2:
                left, right = arguments
                values[node] = function(value_of(left, left), value_of(right, right))
            elif origin is None:
                values[node] = function(*map(value_of, arguments, arguments))
            else:
                if type(origin) is not int:
                    origin = unnamed.setdefault(origin, len(unnamed))
                if arguments[0] is None and len(arguments) == 3:
                    values[node] = function(span, seed ^ origin, None, arguments[1], arguments[2])
                else:
                    values[node] = function(
                        span, seed ^ origin, *map(value_of, arguments, arguments)
                    )
            if last_reader:
                for argument in node._arguments:
                    if last_reader.get(argument) is node:
                        values[argument] = None
        return values

    def blocks(self, span: Span, rows: Ints | None = None) -> Iterator[tuple[slice, slice, Array]]:
        """A span of any size, block by block, each with its place among the rows and samples."""
        if rows is None:
            rows = np.arange(1 if self.root.rows is None else self.root.rows)
        width = max(1, min(span.count, self._cells // (self.tallest or 1)))
        height = max(len(rows), 1) if self.tallest else self._cells // width
        for top in range(0, max(len(rows), 1), height):
            down = slice(top, top + height)
            for left in range(0, max(span.count, 1), width):
                count = min(width, span.count - left)
                part = Span(span.seed, span.start + left, count, span.unnamed)
                yield down, slice(left, left + count), self.run(part, rows[down])

    def draw(self, span: Span, rows: Ints | None = None) -> Array:
        """A span of any size, as one array."""
        height = len(rows) if rows is not None else 1 if self.root.rows is None else self.root.rows
        if self.fits(height * span.count):
            return self.run(span, rows)
        out = None
        for down, across, block in self.blocks(span, rows):
            if out is None:
                out = np.empty((height, span.count), block.dtype)
            elif block.dtype != out.dtype:
                out = out.astype(np.result_type(out, block), copy=False)
            out[down, across] = block
        assert out is not None
        return out

    def _last_readers(self) -> dict[Node, Node]:
        """For each node, the step after which its block can be freed."""
        if self._last_reader is None:
            self._last_reader = {
                argument: node
                for node in self.nodes
                for argument in node._arguments
                if isinstance(argument, Node)
            }
        return self._last_reader

    def _most_alive(self) -> int:
        """How many blocks are held at once."""
        freed = Counter(self._last_readers().values())
        return 1 + max(accumulate([1 - freed.get(node, 0) for node in self.nodes]))


def _cutting(rows: Ints | None) -> Callable[[Array], Array]:
    """Takes those rows of a table. A run of them, as in a test's first blocks, is not copied."""
    if rows is None:
        return lambda table: table
    if len(rows) > _FEW_ROWS and rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) > 0).all():
        return itemgetter(slice(rows[0], rows[-1] + 1))
    return methodcaller("take", rows, 0)


def pages(span: Span) -> Iterator[tuple[int, int, slice]]:
    """Cover a span with pages, or fixed ranges of draws: (first index, size, the part wanted).

    A source that can only draw in sequence starts afresh on each page, so that its draws too are
    a function of the sample index alone.
    """
    at, stop = span.start, span.start + span.count
    while True:
        size = 256 if at < 256 else min(1 << at.bit_length() - 1, BLOCK_CELLS)
        first = at - at % size
        yield first, size, slice(at - first, min(stop - first, size))
        if (at := first + size) >= stop:
            return
