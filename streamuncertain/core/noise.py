"""Keyed noise: each draw is a pure function of (stream, record, sample index).

The generator is SplitMix64 (Steele, Lea and Flood, 2014) read as a counter, so any draw can be
made without those before it. A method that rejects takes further bits by hashing its last ones.
"""

import functools
import hashlib
import math
import operator
import os
import random
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.core.compiled import compiled

Records = NDArray[np.uint64]

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_STREAM_MASK = 2**63 - 1  # Streams fit an int64, so that each kernel has one signature.
_entropy = random.Random()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_entropy.seed)


@dataclass(frozen=True, eq=False)
class Key:
    """Names a leaf's noise: one name and record is one variable, in any graph or batch.

    With no `record`, every row shares the noise.
    """

    name: str
    record: Records | None = None


@functools.lru_cache(maxsize=4096)
def stream_named(name: str) -> int:
    digest = hashlib.blake2b(name.encode(), digest_size=8).digest()
    return int.from_bytes(digest) & _STREAM_MASK


def stream_seeded(seed: int | None) -> int:
    """The stream from which all others of one evaluation branch; a fresh one without a seed."""
    return _entropy.getrandbits(63) if seed is None else stream_named(str(operator.index(seed)))


def branch(stream: int, number: int) -> int:
    """Another stream, unrelated to this one and to its other branches."""
    mixed = (stream + number + 1) * 0x9E3779B97F4A7C15 & _STREAM_MASK
    return (mixed ^ mixed >> 31) * 0xBF58476D1CE4E5B9 + number * 0x94D049BB133111EB & _STREAM_MASK


def _ziggurat(layers: int, tail_start: float) -> tuple[Floats, Floats]:
    """Right edges and heights of equal-area layers under exp(-x²/2) (Marsaglia and Tsang, 2000)."""
    height = math.exp(-(tail_start**2) / 2)
    area = tail_start * height + math.sqrt(math.pi / 2) * math.erfc(tail_start / math.sqrt(2))
    edges = [area / height, tail_start]
    for _ in range(layers - 2):
        height += area / edges[-1]
        edges.append(math.sqrt(-2 * math.log(height)))
    right = np.array([*edges, 0.0])
    return right, np.exp(-(right**2) / 2)


_LAYERS = 1024
_TAIL_START = 4.038849846109505  # The value at which the top layer closes at the peak.
_EDGES, _HEIGHTS = _ziggurat(_LAYERS, _TAIL_START)


@compiled
def _mix(bits: np.uint64) -> np.uint64:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@compiled
def _counter(stream: int, record: np.uint64, sample: int) -> np.uint64:
    return _mix(_mix(np.uint64(stream)) + _mix(record + _GOLDEN)) + np.uint64(sample) * _GOLDEN


@compiled
def _unit(bits: np.uint64) -> float:
    """Strictly between 0 and 1."""
    return (np.int64(bits >> np.uint64(12)) + 0.5) * 2.0**-52


@compiled
def _normal_at_edge(bits: np.uint64) -> float:
    """The one draw in 230 that falls outside its layer's inner rectangle."""
    while True:
        layer = bits & np.uint64(_LAYERS - 1)
        above = layer + np.uint64(1)
        x = (np.int64(bits) >> 11) * 2.0**-52 * _EDGES[layer]
        if abs(x) < _EDGES[above]:
            return float(x)
        bits = _mix(bits + _GOLDEN)
        while layer == 0:
            excess = -math.log(_unit(bits)) / _TAIL_START
            bits = _mix(bits + _GOLDEN)
            if -2 * math.log(_unit(bits)) > excess * excess:
                return math.copysign(_TAIL_START + excess, x)
            bits = _mix(bits + _GOLDEN)
        height = _HEIGHTS[layer] + _unit(bits) * (_HEIGHTS[above] - _HEIGHTS[layer])
        if height < math.exp(-x * x / 2):
            return float(x)
        bits = _mix(bits + _GOLDEN)


@compiled
def _normal(bits: np.uint64) -> float:
    layer = bits & np.uint64(_LAYERS - 1)
    x: float = (np.int64(bits) >> 11) * 2.0**-52 * _EDGES[layer]
    return x if abs(x) < _EDGES[layer + np.uint64(1)] else _normal_at_edge(bits)


@compiled
def fill_uniform(out: Floats, stream: int, records: Records, start: int) -> None:
    for row in range(out.shape[0]):
        counter = _counter(stream, records[row], start)
        for sample in range(out.shape[1]):
            out[row, sample] = _unit(_mix(counter))
            counter += _GOLDEN


@compiled
def fill_normal(
    out: Floats, stream: int, records: Records, start: int, mean: float, sigma: float
) -> None:
    for row in range(out.shape[0]):
        counter = _counter(stream, records[row], start)
        for sample in range(out.shape[1]):
            out[row, sample] = mean + sigma * _normal(_mix(counter))
            counter += _GOLDEN


@compiled
def fill_gamma(out: Floats, stream: int, records: Records, start: int, shapes: Floats) -> None:
    """Marsaglia and Tsang's squeeze (2000), for shapes of at least 1. A NaN shape gives NaN."""
    for row in range(out.shape[0]):
        counter = _counter(stream, records[row], start)
        for sample in range(out.shape[1]):
            if sample < shapes.shape[1]:  # There is a shape for each row, or for each draw.
                d = shapes[row, sample] - 1 / 3
                c = 1 / math.sqrt(9 * d)
            bits = counter
            counter += _GOLDEN
            while True:
                bits = _mix(bits)
                z = _normal(bits)
                bits = _mix(~bits)  # Not the bits that the normal may have gone on to use.
                u, root, square = _unit(bits), 1 + c * z, z * z
                v = root * root * root
                if v <= 0:
                    continue
                if u < 1 - 0.0331 * square * square:
                    break
                if not math.log(u) > square / 2 + d * (1 - v + math.log(v)):
                    break
            out[row, sample] = d * v


@compiled
def search_rows(found: Ints, ascending: Floats, unit: Floats) -> None:
    """Bisect each row's table, or the only one.

    A row's draws take each step together, so that none waits for its own last comparison.
    """
    for row in range(unit.shape[0]):
        table, size = row % ascending.shape[0], ascending.shape[1]
        for sample in range(unit.shape[1]):
            found[row, sample] = 0
        while size > 1:
            half = size >> 1
            for sample in range(unit.shape[1]):
                middle = np.uint64(found[row, sample] + half - 1)
                found[row, sample] += half * (ascending[table, middle] < unit[row, sample])
            size -= half
