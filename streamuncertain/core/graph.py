"""The lazy graph: its nodes, and walks over it that never recurse."""

from collections.abc import Callable, Hashable, Iterable
from numbers import Number
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamuncertain.core.arrays import Ints
from streamuncertain.errors import InputError

Array: TypeAlias = NDArray[Any]
_new = object.__new__


class PerRow:
    """An array with one entry per row; a function receives the entries of the rows being drawn."""

    __slots__ = ("array", "rows")

    def __init__(self, array: ArrayLike) -> None:
        self.array: Array = np.asarray(array)
        self.rows: int | None = len(self.array)


class Node:
    """A function of its arguments, which are nodes, `PerRow` arrays and constants.

    A leaf has an `origin`, and leaves with the same origin draw the same noise. It is a hash of the
    key's name, or else a unique object. A leaf's function also gets a `Span` and a noise stream.
    """

    __slots__ = ("_arguments", "_function", "_label", "_origin", "rows")

    _function: Callable[..., Array]
    _arguments: tuple[Any, ...]
    _origin: Hashable | None
    _label: Any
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


def flatten(*roots: Node) -> tuple[list[Node], list[PerRow]]:
    """Every node once, after its arguments; and the per-row arrays that they read."""
    nodes: list[Node] = []
    tables: list[PerRow] = []
    seen = set()
    stack: list[Any] = [*roots[::-1]]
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
            elif len(arguments) == 2:
                stack += (item, stack, arguments[1], arguments[0])
            else:
                stack += (item, stack, *arguments[::-1])
        elif type(item) is PerRow:
            tables.append(item)
    return nodes, tables


def select_rows(root: Node, indices: Ints, rows: int | None) -> Any:
    """The graph of some rows alone. What all rows share stays the very same node."""
    nodes, tables = flatten(root)
    selected: dict[Any, Any] = {}
    for table in tables:
        if table.rows is not None:
            selected[table] = PerRow(table.array.take(indices, axis=0))
            selected[table].rows = rows
    for node in nodes:
        if node.rows is not None:
            selected[node] = _copy(node, selected, rows)
    return selected[root]


def substitute(root: Node, old: Node, new: Node) -> Any:
    """The same graph, reading one node in place of another."""
    replaced: dict[Any, Any] = {old: new}
    for node in flatten(root)[0]:
        if any(argument in replaced for argument in node._arguments):
            replaced[node] = _copy(node, replaced, common_rows((node, new)))
    return replaced.get(root, root)


def _copy(node: Node, replaced: dict[Any, Any], rows: int | None) -> Node:
    arguments = tuple(map(replaced.get, node._arguments, node._arguments))
    return node._of(node._function, arguments, rows, node._label, node._origin)
