"""Binary trees of bounding boxes, built many at a time."""

import numpy as np

from streamuncertain.core.arrays import Floats, Ints

DEEPEST = 128
"""Room for the stack of a depth-first search."""
_LAST_CELL = 2**16 - 1


def box_trees(leaves: Floats, xy: Floats, tree: Ints) -> tuple[Floats, Ints, Ints]:
    """The nodes of all trees, where each tree's begin and the last end, and the leaves' order.

    A leaf is two points, and any other node is two opposite corners of the box around its children.
    A tree of n leaves is laid out as a heap: its root is at 1, and its leaves from n on. `tree`
    says, in rising order, which one each leaf is in, and `xy` lays the leaves out on a plane.
    """
    sizes = np.bincount(tree)
    starts = sizes.cumsum() - sizes
    corner = np.minimum.reduceat(xy, starts)
    extent = (np.maximum.reduceat(xy, starts) - corner).max(axis=1, keepdims=True) + 1e-9
    order = np.lexsort((_hilbert((xy - corner[tree]) / extent[tree]), tree))

    first, within = 2 * starts[tree], np.arange(len(tree)) - starts[tree]
    nodes = np.zeros((2 * len(tree), *leaves.shape[1:]))
    nodes[first + sizes[tree] + within] = leaves[order]
    depth = np.frexp(within)[1]
    for level in range(depth.max(), 0, -1):
        parents = np.flatnonzero(depth == level)
        left = first[parents] + 2 * within[parents]
        children = np.concatenate([nodes[left], nodes[left + 1]], axis=1)
        boxes = np.stack([children.min(axis=1), children.max(axis=1)], axis=1)
        nodes[first[parents] + within[parents]] = boxes
    return nodes, np.append(2 * starts, len(nodes)), order


def _hilbert(xy: Floats) -> Ints:
    """How far along a curve that fills the unit square with no jump, so any run has a small box."""
    x, y = (xy * _LAST_CELL).astype(np.int64).T
    along = np.zeros(len(xy), np.int64)
    for bit in reversed(range(_LAST_CELL.bit_length())):
        right, upper = x >> bit & 1, y >> bit & 1
        along = 4 * along + (3 * right ^ upper)
        x, y = np.where(upper, (x, y), np.where(right, (~y, ~x), (y, x)))
    return along
