"""Finds which of many places are near each of many fixes."""

from collections.abc import Sequence

import numpy as np

from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.core.compiled import compiled
from streamuncertain.models.earth import length, lon_lat
from streamuncertain.models.zones.trees import DEEPEST, box_trees
from streamuncertain.models.zones.zone import Balls

_FEW = 16
"""So few balls are all tried, and a small config has no search to compile."""


class SpatialIndex:
    """A tree of the boxes around some places' balls."""

    def __init__(self, balls: Sequence[Balls]) -> None:
        centres_m, radii_m, place = (np.hstack(parts) for parts in zip(*balls, strict=True))
        boxes_m = np.stack([centres_m - radii_m, centres_m + radii_m]).transpose(2, 0, 1)
        self._nodes, _, order = box_trees(boxes_m, lon_lat(centres_m), np.zeros_like(place))
        self._balls = Balls(centres_m[:, order], radii_m[order], place[order])

    def near(self, points_m: Floats, within_m: Floats) -> tuple[Ints, Ints]:
        """Each pair of a point's row and a place that may be so near it; by place, then by row."""
        centres_m, radii_m, place = self._balls
        if len(place) <= _FEW:
            gaps_m = length(points_m[:, :, None] - centres_m[:, None]) - radii_m
            row, ball = (gaps_m <= within_m[:, None]).nonzero()
        else:
            row, ball = self._overlapping(points_m, within_m)
            gaps_m = length(points_m[:, row] - centres_m[:, ball]) - radii_m[ball]
            row, ball = row[is_near := gaps_m <= within_m[row]], ball[is_near]
        pairs = np.sort(place[ball] * len(within_m) + row)
        place, row = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], len(within_m))
        return row, place

    def _overlapping(self, points_m: Floats, within_m: Floats) -> tuple[Ints, Ints]:
        queries, room = np.ascontiguousarray(np.vstack([points_m, within_m]).T), 2 * len(within_m)
        while True:
            found, stack = np.empty((2, room), np.int64), np.empty(DEEPEST, np.int64)
            if (count := _search(self._nodes, queries, found, stack)) <= room:
                return found[0, :count], found[1, :count]
            room = count


@compiled
def _search(tree: Floats, queries: Floats, found: Ints, stack: Ints) -> int:
    """Counts the leaves whose boxes overlap each query's, and notes those that have room."""
    count, leaves = 0, len(tree) // 2
    for row in range(len(queries)):
        x, y, z, within = queries[row, 0], queries[row, 1], queries[row, 2], queries[row, 3]
        stack[0], depth = 1, 1
        while depth:
            depth -= 1
            node = stack[depth]
            below = max(tree[node, 0, 0] - x, tree[node, 0, 1] - y, tree[node, 0, 2] - z)
            above = max(x - tree[node, 1, 0], y - tree[node, 1, 1], z - tree[node, 1, 2])
            if not max(below, above) <= within:
                continue
            if node < leaves:
                stack[depth], stack[depth + 1] = 2 * node, 2 * node + 1
                depth += 2
                continue
            if count < found.shape[1]:
                found[0, count], found[1, count] = row, node - leaves
            count += 1
    return count
