"""The lazy graph: its nodes, and walks over it that never recurse."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from itertools import islice, takewhile
from numbers import Number
from operator import itemgetter
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamuncertain.core.arrays import Ints
from streamuncertain.errors import InputError

Array: TypeAlias = NDArray[Any]
_new = object.__new__
NO_NOISE = 0
"""The origin of every leaf that is certain."""
TALL = 32
"""A node with so many levels beneath it may be the past of a running value."""


class PerRow:
    """An array with one entry per row; a function receives the entries of the rows being drawn."""

    __slots__ = ("array", "rows")

    def __init__(self, array: ArrayLike) -> None:
        self.array: Array = np.asarray(array)
        self.rows: int | None = len(self.array)


class _AllRows(PerRow):
    def __reduce__(self) -> str:
        return "ALL_ROWS"


ALL_ROWS = _AllRows([0])
"""The last argument of each node that reads across rows, so it is among such a graph's tables."""
ALL_ROWS.rows = None


class AcrossRows:
    """The function of a node whose rows depend on other rows, such as a sum or a shift."""

    def __init__(self, function: Callable[..., Array], operands: Iterable[Any]) -> None:
        self._function = function
        self._heights = [getattr(operand, "rows", None) for operand in operands]

    def __call__(self, *blocks: Any) -> Array:
        """Calls the function on arrays of (all rows, samples). A single value has one row."""
        width = max(np.shape(block)[-1] if np.ndim(block) else 1 for block in blocks)
        shapes = ((1 if rows is None else rows, width) for rows in self._heights)
        return np.atleast_2d(self._function(*map(np.broadcast_to, blocks, shapes)))


class LongGraph(Exception):
    """A walk met more nodes than it was allowed."""


class Node:
    """A function of its arguments, which are nodes, `PerRow` arrays and constants.

    A leaf has an `origin`, and leaves with the same origin draw the same noise. It is a hash of the
    key's name, or else a unique object. A leaf's function also gets a `Span` and a noise stream.
    """

    __slots__ = ("_arguments", "_function", "_height", "_history", "_label", "_origin", "rows")

    _function: Callable[..., Array]
    _arguments: tuple[Any, ...]
    _origin: Hashable | None
    _label: Any
    _height: int  # Set only in long graphs, by `height_of`.
    _history: Any  # Set only on nodes whose draws `history.py` keeps.
    rows: int | None

    @classmethod
    def _of(
        cls,
        function: Callable[..., Array],
        arguments: tuple[Any, ...],
        rows: int | None,
        label: object = None,
        origin: Hashable | None = None,
    ) -> Self:
        node = _new(cls)
        node._function = function
        node._arguments = arguments
        node.rows = rows
        node._label = label
        node._origin = origin
        return node

    def __deepcopy__(self, memo: object) -> Self:
        """A node never changes, and a copy with leaves of its own would be another variable."""
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles as a list, since pickle would recurse."""
        nodes = flatten(self)[0]
        places = {node: _Place(at) for at, node in enumerate(nodes)}
        steps = []
        for node in nodes:
            function = None if isinstance(node._label, tuple) else node._function  # Its family's.
            arguments = [places.get(argument, argument) for argument in node._arguments]
            steps.append((type(node), function, arguments, node.rows, node._label, node._origin))
        return _rebuild, (steps,)


class _Place(int):
    """Stands for an earlier node in a pickle."""


def _rebuild(steps: list[tuple[Any, ...]]) -> Node:
    nodes: list[Node] = []
    for kind, function, arguments, rows, label, origin in steps:
        arguments = tuple(nodes[a] if type(a) is _Place else a for a in arguments)
        nodes.append(kind._of(function or label[0].draw, arguments, rows, label, origin))
    return nodes[-1]


def as_argument(value: Any) -> Any:
    """A user's operand as a node holds it. Arrays are copied, since the graph reads them later."""
    if isinstance(value, (float, Node, int, PerRow, str)):
        return value
    array = np.array(value)
    if array.dtype == object and all(isinstance(item, Number) for item in array.flat):
        array = array.astype(float)  # Fractions and decimals, which numpy's functions do not take.
    if array.ndim > 1:
        raise InputError(
            f"an array of shape {array.shape} is neither a number nor one number per row.",
            "Pass one column at a time, or give apply() a PerRow(array).",
        )
    return PerRow(array[:, None]) if array.ndim else array[()]


def common_rows(arguments: Iterable[Any]) -> int | None:
    rows = None
    for argument in arguments:
        if (own := getattr(argument, "rows", None)) is not None:
            if rows is not None and own != rows:
                raise InputError(f"cannot combine {rows} rows with {own} rows.")
            rows = own
    return rows


def flatten(
    root: Node, known: Iterable[Node] = (), most: int = 2**29
) -> tuple[list[Node], list[PerRow]]:
    """Every node once, after its arguments; and the per-row arrays that they read.

    The walk stops at `known` nodes, and raises `LongGraph` after about `most`.
    """
    nodes: list[Node] = []
    tables: list[PerRow] = []
    seen = {*known}
    stack: list[Any] = [root]
    while stack:
        item = stack.pop()
        if item is stack:  # A marker: the arguments of the node beneath it are done.
            nodes.append(stack.pop())
        elif isinstance(item, Node):
            if item in seen:
                continue
            seen.add(item)
            arguments = item._arguments
            if item._origin is not None and arguments[0] is None:
                nodes.append(item)  # A leaf without records has only constants.
            elif len(seen) > most:
                raise LongGraph
            elif len(arguments) == 2:
                stack += (item, stack, arguments[1], arguments[0])
            else:
                stack += (item, stack, *arguments[::-1])
        elif type(item) is PerRow or item is ALL_ROWS:
            tables.append(item)
    return nodes, tables


def height_of(root: Node) -> int:
    """How many levels lie beneath a node. Each node is measured only once."""
    stack = [root]
    while not hasattr(root, "_height"):
        below = [argument for argument in stack[-1]._arguments if isinstance(argument, Node)]
        if unmeasured := [node for node in below if not hasattr(node, "_height")]:
            stack += unmeasured
        else:
            stack.pop()._height = max([node._height + 1 for node in below], default=0)
    return root._height


def spine(root: Node) -> Iterator[Node]:
    """The way down into a running value's past: by the first tall argument, or else the first."""
    height_of(root)
    node: Node | None = root
    while node is not None:
        yield node
        above, node = node, None
        for argument in above._arguments:
            if isinstance(argument, Node) and (
                node is None or node._height < TALL <= argument._height
            ):
                node = argument


def runs_by_first_arguments(root: Node) -> bool:
    """Whether its spine does, as it usually does. Only the foot need be measured to tell."""
    way = list[Node]()
    arguments: tuple[Any, ...] = (root,)
    while arguments:
        for argument in arguments:
            if isinstance(argument, Node):
                way.append(argument)
                arguments = argument._arguments
                break
        else:
            break
    foot = way[-TALL - 1 :]
    return all(a is b for a, b in zip(spine(foot[0]), foot, strict=False))


def spine_first(root: Node, known: Collection[Node]) -> list[Node]:
    """As `flatten`, but a running value's past comes before its latest step.

    Its old leaves then keep their numbers as it runs on, however the step is written.
    """
    upwards = [*takewhile(lambda node: node not in known, spine(root))][::-1]
    return flatten(Node._of(np.stack, tuple(upwards), None), known)[0][:-1]


def nearest(root: Node, most: int) -> Iterator[Node]:
    """Up to so many nodes, breadth first."""
    found, seen = [root], {root}
    for node in islice(found, most):
        yield node
        for argument in node._arguments:
            if isinstance(argument, Node) and argument not in seen:
                seen.add(argument)
                found.append(argument)


def select_rows(root: Node, index: Any, copies: dict[Any, Any] | None = None) -> Any:
    """Some rows of a value, or one.

    As a rule this copies the graph for those rows alone, which lets the others go undrawn. A graph
    that reads across rows cannot be cut so, and one that already holds copies would keep doubling:
    there a node picks the rows from the whole value's draws.

    Values that are cut by one index may share `copies`, so that their common nodes are drawn once.
    """
    assert root.rows is not None
    is_array = isinstance(index, np.ndarray) and index.dtype.kind == "i"
    chosen = index if is_array else np.arange(root.rows)[index]
    indices, rows = chosen.ravel(), len(chosen) if chosen.ndim else None
    if is_array or not any(type(node._function) is AcrossRows for node in nearest(root, 8)):
        nodes, tables = flatten(root)
        if ALL_ROWS not in tables and not (2 * len(indices) > root.rows and _holds_copies(nodes)):
            return _copy_rows(nodes, tables, indices, rows, {} if copies is None else copies)
    pick = AcrossRows(itemgetter(index if type(index) is slice else indices.copy()), [root])
    return root._of(pick, (root, ALL_ROWS), rows, "some rows")


def _holds_copies(nodes: list[Node]) -> bool:
    """Leaves with a key are allowed more, since a stream's values often repeat a key."""
    origins = [node._origin for node in nodes if node._origin is not None and node.rows]
    if len(set(origins)) == len(origins):
        return False
    copies = Counter(origin for origin in origins if origin != NO_NOISE)
    return any(count >= (64 if type(origin) is int else 2) for origin, count in copies.items())


def _copy_rows(
    nodes: list[Node], tables: list[PerRow], indices: Ints, rows: int | None, copies: dict[Any, Any]
) -> Any:
    """What all rows share stays the very same node."""
    for table in tables:
        if table.rows is not None and table not in copies:
            copies[table] = PerRow(table.array.take(indices, axis=0))
            copies[table].rows = rows
    for node in nodes:
        if node.rows is not None and node not in copies:
            copies[node] = _copy(node, copies, rows)
    return copies[nodes[-1]]


def substitute(root: Node, changes: Mapping[Node, Callable[[Any], Node]]) -> Any:
    """The same graph, reading in place of each of some nodes what its function makes of it."""
    replaced: dict[Any, Any] = {}
    for node in flatten(root)[0]:
        if changed := [argument for argument in node._arguments if argument in replaced]:
            grown = (replaced[old] for old in changed if replaced[old].rows != old.rows)
            replaced[node] = _copy(node, replaced, common_rows((node, *grown)))
        if node in changes:
            replaced[node] = changes[node](replaced.get(node, node))
    return replaced.get(root, root)


def _copy(node: Node, replaced: dict[Any, Any], rows: int | None) -> Node:
    arguments = tuple(map(replaced.get, node._arguments, node._arguments))
    return node._of(node._function, arguments, rows, node._label, node._origin)
