"""Finds the nearest point on flat shapes' edges. shapely would make a geometry of each draw."""

from typing import Any

import numpy as np
import shapely

from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.core.compiled import compiled
from streamuncertain.models.zones.trees import DEEPEST, box_trees


class Edges:
    """A tree of the segments of each shape's boundary."""

    def __init__(self, shapes: Any) -> None:
        lines, shape = shapely.get_parts(shapely.boundary(shapes), return_index=True)
        corners, line = shapely.get_coordinates(lines, return_index=True)
        is_joined = line[:-1] == line[1:]
        segments = np.stack([corners[:-1], corners[1:]], axis=1)[is_joined]
        owner = shape[line[1:][is_joined]]
        self._nodes, self._first, _ = box_trees(segments, segments[:, 0], owner)

    def nearest(self, shape: Ints, xy: Floats) -> Floats:
        """For each point, on the edge of its own shape."""
        found, stack = np.full(xy.shape, np.nan), np.empty(DEEPEST, np.int64)
        _search(self._nodes, self._first, shape, np.ascontiguousarray(xy), found, stack)
        return found


@compiled
def _search(
    nodes: Floats, first: Ints, shape: Ints, xy: Floats, found: Floats, stack: Ints
) -> None:
    """Depth first and the nearer child first, so that most boxes are too far to be opened."""
    for place in range(len(xy)):
        tree = nodes[first[shape[place]] : first[shape[place] + 1]]
        x, y = xy[place, 0], xy[place, 1]
        least = np.inf
        stack[0], depth = 1, 1
        while depth:
            depth -= 1
            node = stack[depth]
            if not _squared_gap(tree, node, x, y) < least:
                continue
            if 2 * node < len(tree):
                left, right = 2 * node, 2 * node + 1
                if _squared_gap(tree, left, x, y) < _squared_gap(tree, right, x, y):
                    left, right = right, left
                stack[depth], stack[depth + 1] = left, right
                depth += 2
                continue
            from_x, from_y = tree[node, 0, 0], tree[node, 0, 1]
            by_x, by_y = tree[node, 1, 0] - from_x, tree[node, 1, 1] - from_y
            along = ((x - from_x) * by_x + (y - from_y) * by_y) / (by_x**2 + by_y**2 + 1e-30)
            along = min(max(along, 0.0), 1.0)
            at_x, at_y = from_x + along * by_x, from_y + along * by_y
            squared = (at_x - x) ** 2 + (at_y - y) ** 2
            if squared < least:
                least, found[place, 0], found[place, 1] = squared, at_x, at_y


@compiled
def _squared_gap(tree: Floats, node: int, x: float, y: float) -> float:
    x0, y0, x1, y1 = tree[node, 0, 0], tree[node, 0, 1], tree[node, 1, 0], tree[node, 1, 1]
    gap_x = max(min(x0, x1) - x, x - max(x0, x1), 0.0)
    gap_y = max(min(y0, y1) - y, y - max(y0, y1), 0.0)
    return float(gap_x**2 + gap_y**2)
