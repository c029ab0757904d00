"""A smoothed log's values, drawn together along the whole path.

In each particle the Gaussians' errors form a Markov chain. It is drawn by bisection, each step
given one on either side, so that a value needs the noise of log(steps) others, and not of all.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from streamuncertain.core import Uncertain, apply, normal, uniform
from streamuncertain.core.arrays import Floats
from streamuncertain.core.covariance import matrix_power
from streamuncertain.filtering.belief import Belief, Name, times


class Path:
    """`gains[t]` is the regression of step t - 1 on step t. Steps beyond the ends are empty."""

    def __init__(self, beliefs: Sequence[Belief], gains: Sequence[Floats]) -> None:
        self._beliefs, self._gains = beliefs, gains
        self._pick = uniform(0, 1)
        self._normals = defaultdict[tuple[int, int], Uncertain](lambda: normal(0, 1))
        self._uniforms = defaultdict[tuple[object, int], Uncertain](lambda: uniform(0, 1))
        self._gain, self._bridge = cache(self._find_gain), cache(self._find_bridge)

    def value(self, step: int, name: Name) -> Uncertain:
        belief, spans = self._beliefs[step], list(self._spans(step))
        noise = [
            self._normals[middle, row]
            for _, middle, _ in spans
            for row in self._beliefs[middle].rows.values()
        ]
        noise += [self._uniforms[p.identity, k] for p in belief.priors() for k in range(p.size)]

        def sample(*blocks: Floats) -> Floats:
            unused = np.concatenate(np.broadcast_arrays(*blocks))
            particles, unused = belief.particles_at(unused[0]), unused[1:]
            errors = dict.fromkeys((-1, len(self._beliefs)), unused[:0])
            for low, middle, high in spans:
                normals, unused = np.split(unused, [len(self._beliefs[middle].rows)])
                given = np.concatenate([errors[low], errors[high], normals])
                errors[middle] = times(self._bridge(low, high), particles, given)
            draws = belief.sample(name, particles, errors[step], unused)
            return np.full(blocks[0].shape, draws)

        value = apply(sample, self._pick, *noise, name=f"smoothed {name}")
        return value.limit_draws(belief.effective_size)

    def _spans(self, step: int) -> Iterator[tuple[int, int, int]]:
        low, middle, high = -1, -1, len(self._beliefs)
        while middle != step:
            middle = (low + high) // 2
            yield low, middle, high
            low, high = (middle, high) if middle < step else (low, middle)

    def _find_gain(self, low: int, high: int) -> Floats:
        if high == len(self._beliefs):
            return np.zeros((1, self._covariance(low, low).shape[1], 0))
        if high == low + 1:
            return self._gains[high]
        middle = (low + high) // 2
        return self._gain(low, middle) @ self._gain(middle, high)

    def _covariance(self, one: int, other: int) -> Floats:
        if one > other:
            return self._covariance(other, one).mT
        if one < other:
            return self._gain(one, other) @ self._covariance(other, other)
        inside = 0 <= one < len(self._beliefs)
        return self._beliefs[one].covariances if inside else np.zeros((1, 0, 0))

    def _find_bridge(self, low: int, high: int) -> Floats:
        """The matrix that takes the errors at both ends, and fresh normals, to the middle's."""
        steps = low, high, (low + high) // 2
        blocks = [[self._covariance(one, other) for other in steps] for one in steps]
        groups = max(len(block) for row in blocks for block in row)
        joint = np.block([[each.repeat(groups // len(each), 0) for each in row] for row in blocks])
        ends = joint.shape[1] - blocks[2][2].shape[1]
        gain = regression(joint, ends)
        # Subtracting square roots, not variances, keeps rounding from making one negative.
        factor = matrix_power(joint, 0.5)
        rest = factor[:, ends:] - gain @ factor[:, :ends]
        return np.concatenate([gain, matrix_power(rest @ rest.mT, 0.5)], axis=2)


def regression(covariances: Floats, count: int) -> Floats:
    """The matrix that predicts the later variables from the first `count`."""
    whiten = matrix_power(covariances[:, :count, :count], -0.5)
    return covariances[:, count:, :count] @ whiten @ whiten.mT
