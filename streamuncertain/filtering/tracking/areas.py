"""Counting uncertain objects in polygons."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.core.compiled import compiled_allocating

Counts = NDArray[np.uint16]


class Areas:
    """Polygons, each a list of (x, y) corners. `blur` is the sigma of an error in position that
    all of an object's detections share, and which the tracker therefore cannot average away."""

    def __init__(self, polygons: Sequence[ArrayLike] = (), blur: float = 0.0) -> None:
        outlines = [np.asarray(polygon, float) for polygon in polygons]
        self.corners = np.concatenate([np.zeros((0, 2)), *outlines])
        self.starts = np.cumsum([0, *map(len, outlines)], dtype=np.int64)
        self.blur = blur


@compiled_allocating
def count_objects(
    members: Ints,
    offsets: Ints,
    pool: Ints,
    existence: Floats,
    points: Floats,
    spreads: Floats,
    corners: Floats,
    starts: Ints,
    noise: Floats,
    first_noise: int,
) -> Counts:
    """Draw the objects of each particle in the pool, and count them: in all, then in each area.

    A row of `noise` holds a uniform and two normals.
    """
    counts = np.zeros((len(starts), len(pool)), np.uint16)
    row = first_noise
    for draw, particle in enumerate(pool):
        for place in range(offsets[particle], offsets[particle + 1]):
            track = members[place]
            row = row + 1 if row + 1 < len(noise) else 0
            if noise[row, 0] >= existence[track]:
                continue
            counts[0, draw] += 1
            slope = spreads[track, 0, 1] / spreads[track, 0, 0]
            across = math.sqrt(spreads[track, 0, 0]) * noise[row, 1]
            along = math.sqrt(spreads[track, 1, 1] - slope * spreads[track, 0, 1]) * noise[row, 2]
            x, y = points[track, 0] + across, points[track, 1] + slope * across + along
            for area in range(1, len(starts)):
                inside, last = False, starts[area] - 1
                for corner in range(starts[area - 1], starts[area]):
                    x0, y0 = corners[last, 0], corners[last, 1]
                    x1, y1 = corners[corner, 0], corners[corner, 1]
                    if (y0 > y) != (y1 > y) and x < x0 + (y - y0) * (x1 - x0) / (y1 - y0):
                        inside = not inside
                    last = corner
                counts[area, draw] += inside
    return counts
