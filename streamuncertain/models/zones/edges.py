"""Sets draws against flat shapes' edges, which shapely would take much longer over."""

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

    def enclose(self, table: Floats, east_m: Floats, north_m: Floats) -> Floats:
        """1 for each draw that is inside its row's shape, and else 0.

        A row of the table has the shape's number, whether the fix is inside, and the square of how
        far it can move without that changing. Then come its x and y, and the x and y of a step of
        one metre east and of one north.
        """
        found = np.empty(np.broadcast_shapes(east_m.shape, north_m.shape, (len(table), 1)))
        east_m, north_m = (
            np.ascontiguousarray(m, float)
            if m.shape == found.shape
            else np.full(found.shape, m, float)
            for m in (east_m, north_m)
        )
        table = table if len(table) == len(found) else table.repeat(len(found), axis=0)
        stack = np.empty(DEEPEST, np.int64)
        _enclose(self._nodes, self._first, table, east_m, north_m, found, stack)
        return found


@compiled
def _enclose(
    nodes: Floats,
    first: Ints,
    table: Floats,
    east_m: Floats,
    north_m: Floats,
    found: Floats,
    stack: Ints,
) -> None:
    for row in range(len(table)):
        own = table[row]
        tree = nodes[first[np.int64(own[0])] : first[np.int64(own[0]) + 1]]
        for draw in range(found.shape[1]):
            east, north = east_m[row, draw], north_m[row, draw]
            found[row, draw] = own[1]
            if east * east + north * north > own[2]:
                x, y = (
                    own[3] + own[5] * east + own[7] * north,
                    own[4] + own[6] * east + own[8] * north,
                )
                found[row, draw] = _crossings(tree, x, y, stack) % 2


@compiled
def _crossings(tree: Floats, x: float, y: float, stack: Ints) -> int:
    """How many segments a ray to the east of this point crosses."""
    count, stack[0], depth = 0, 1, 1
    while depth:
        depth -= 1
        node = stack[depth]
        x0, y0, x1, y1 = tree[node, 0, 0], tree[node, 0, 1], tree[node, 1, 0], tree[node, 1, 1]
        if (y0 > y) == (y1 > y) or (x0 < x and x1 < x):
            continue
        if 2 * node < len(tree):
            stack[depth], stack[depth + 1] = 2 * node, 2 * node + 1
            depth += 2
        else:
            count += x < x0 + (y - y0) * (x1 - x0) / (y1 - y0)
    return count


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
