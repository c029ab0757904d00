"""Variable elimination. A variable is an index; a factor is a table with an axis for each."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial, reduce
from heapq import heapify, heappop, heappush
from operator import itemgetter
from string import ascii_letters

import numpy as np

from streamuncertain.core.arrays import Floats
from streamuncertain.errors import InputError

Scope = tuple[int, ...]
Factor = tuple[Scope, Floats]
Step = tuple[int, Scope]
"""A variable to sum out, and the variables of the factor that this leaves."""
Contraction = Callable[[list[Factor], int, Scope], Floats]

MOST_ENTRIES = 2**25
MOST_AXES = 32
MOST_WORK = 2**30  # Entries over all steps: a few seconds.
MOST_KEPT_ENTRIES = 2**27  # Where every step's table is kept: 1 GiB.
# Below this many entries a call to numpy costs more than its arithmetic.
_SMALL = 512
# What the search for a better order costs for each variable, in entries of arithmetic.
_SEARCH_COST = 10_000
# No entry exceeds 1, so whatever underflowed on the way to a total above this was negligible.
SAFE_TOTAL = 1e-250


class TooWide(InputError):
    """A question would need tables that are too large."""


def marginal(factors: list[Factor], keep: Scope, sizes: Sequence[int]) -> tuple[Floats, float]:
    """The factors' product summed down to `keep` and scaled to sum to 1, and the log of its sum.

    If the sum is 0, its log is -inf and the table means nothing.
    """
    variables = {variable for scope, _ in factors for variable in scope}
    if len(factors) < MOST_AXES and math.prod([sizes[v] for v in variables]) <= _SMALL:
        table = _einsum(factors, keep)
    else:
        left = eliminate(factors, plan(factors, keep, sizes), partial(_sum_out, sizes))
        table = _product(left, keep)
    total = float(table.sum())
    if total > SAFE_TOTAL:
        return table / total, math.log(total)
    left = eliminate(in_logs(factors), plan(factors, keep, sizes), sum_out_logs)
    logs = log_product(left, keep)
    log_total = float(np.logaddexp.reduce(logs, axis=None))
    return (logs if log_total == -math.inf else np.exp(logs - log_total)), log_total


def eliminate(factors: list[Factor], steps: list[Step], sum_out: Contraction) -> list[Factor]:
    """The factors left after the steps. Each waits in the bucket of its first variable to go."""
    end = len(steps)
    turn = {variable: place for place, (variable, _) in enumerate(steps)}.get
    buckets: list[list[Factor]] = [[] for _ in range(end + 1)]

    def file(factor: Factor) -> None:
        first = end
        for variable in factor[0]:
            if (place := turn(variable, end)) < first:
                first = place
        buckets[first].append(factor)

    for factor in factors:
        file(factor)
    for (variable, scope), bucket in zip(steps, buckets, strict=False):
        file((scope, sum_out(bucket, variable, scope)))
        bucket.clear()
    return buckets[end]


def plan(
    factors: list[Factor], keep: Collection[int], sizes: Sequence[int], most_work: int = MOST_WORK
) -> list[Step]:
    """An order in which to sum out all but `keep`: smallest factor first, or else least fill.

    On a grid both leave wide factors, so the order of the nodes, parents first, is tried too.
    """
    size_of = sizes.__getitem__

    def weight(variable: int, graph: dict[int, set[int]]) -> int:
        return math.prod(map(size_of, graph[variable]))

    def fill(variable: int, graph: dict[int, set[int]]) -> int:
        near = graph[variable]
        if len(near) > MOST_AXES:
            return MOST_ENTRIES * len(near)
        return sum([sizes[other] * sum(map(size_of, near - graph[other])) for other in near])

    def parents_first(variable: int, graph: dict[int, set[int]]) -> int:
        return variable

    steps, work = _greedy(factors, keep, sizes, weight)
    for score in (fill, parents_first):
        if work > _SEARCH_COST * len(steps):
            steps, work = min(
                (steps, work), _greedy(factors, keep, sizes, score), key=itemgetter(1)
            )
    if work > most_work:
        raise TooWide(
            "the network is too wide to solve exactly: this question needs a table of more than "
            f"{MOST_ENTRIES:,} entries, or {most_work:,} in all.",
            "Give evidence on fewer nodes, merge states, or remove weak links.",
        )
    return steps


def _greedy(
    factors: list[Factor],
    keep: Collection[int],
    sizes: Sequence[int],
    score: Callable[[int, dict[int, set[int]]], int],
) -> tuple[list[Step], float]:
    """The steps that take the lowest score each time, and how many entries they visit."""
    graph: dict[int, set[int]] = {}  # A variable counts among its own neighbours.
    for scope, _ in factors:
        for variable in scope:
            if variable in graph:
                graph[variable].update(scope)
            else:
                graph[variable] = set(scope)

    def bounded(variable: int) -> int:
        # A variable with so many neighbours cannot go yet, and is slow to score at each step.
        return score(variable, graph) if len(graph[variable]) <= MOST_AXES else 1 << 200

    scores = {variable: bounded(variable) for variable in graph if variable not in keep}
    queue = [(value, variable) for variable, value in scores.items()]
    heapify(queue)
    steps, work, size_of = list[Step](), 0, sizes.__getitem__
    while scores:
        value, variable = heappop(queue)
        if scores.get(variable) != value:
            continue
        del scores[variable]
        near = graph.pop(variable)
        entries = math.prod(map(size_of, near))
        if entries > MOST_ENTRIES or len(near) > MOST_AXES:
            return steps, math.inf
        work += entries
        near.remove(variable)
        steps.append((variable, tuple(near)))
        for other in near:
            graph[other] |= near
            graph[other].remove(variable)
        for other in near:
            if other in scores:
                scores[other] = value = bounded(other)
                heappush(queue, (value, other))
    return steps, work


def _einsum(factors: Iterable[Factor], keep: Scope) -> Floats:
    letters: dict[int, str] = {}
    words, tables = [], []
    for scope, table in factors:
        word = ""
        for variable in scope:
            if variable not in letters:
                letters[variable] = ascii_letters[len(letters)]
            word += letters[variable]
        words.append(word)
        tables.append(table)
    formula = f"{','.join(words)}->{''.join([letters[variable] for variable in keep])}"
    result: Floats = np.einsum(formula, *tables)
    return result


def aligned(factor: Factor, onto: Scope) -> Floats:
    """A view of the table with its axes in the order of `onto`, ready to broadcast."""
    scope, table = factor
    table = table.transpose([scope.index(variable) for variable in onto if variable in scope])
    return table[tuple([slice(None) if variable in scope else None for variable in onto])]


def _product(factors: list[Factor], onto: Scope) -> Floats:
    while len(factors) >= MOST_AXES:  # numpy takes only so many operands.
        some, factors = factors[: MOST_AXES - 1], factors[MOST_AXES - 1 :]
        scope = tuple({variable for scope, _ in some for variable in scope})
        factors.append((scope, _einsum(some, scope)))
    return _einsum(factors, onto)


def _multiplied(first: Factor, second: Factor) -> Factor:
    # numpy's innermost loop is longest when the last axes are all one table's.
    scope = (*[variable for variable in second[0] if variable not in first[0]], *first[0])
    return scope, aligned(first, scope) * aligned(second, scope)


def _sum_out(sizes: Sequence[int], bucket: list[Factor], variable: int, scope: Scope) -> Floats:
    if len(bucket) == 1 or sizes[variable] * math.prod([sizes[v] for v in scope]) <= 2 * _SMALL:
        return _product(bucket, scope)
    # Large tables go through a stack of matrix products, many times quicker than einsum.
    *small, (big_scope, big) = sorted(bucket, key=lambda factor: factor[1].size)
    rest = {other for scope, _ in small for other in scope} - {variable}
    shared = [other for other in big_scope if other in rest]
    rows = [other for other in big_scope if other not in rest and other != variable]
    columns = list(rest.difference(shared))
    left = aligned((big_scope, big), (*shared, *rows, variable))
    right = aligned(reduce(_multiplied, small), (*shared, variable, *columns))
    stack, inner = math.prod(left.shape[: len(shared)]), left.shape[-1]
    product = left.reshape(stack, -1, inner) @ right.reshape(stack, inner, -1)
    shape = left.shape[:-1] + right.shape[len(shared) + 1 :]
    return aligned(((*shared, *rows, *columns), product.reshape(shape)), scope)


def in_logs(factors: list[Factor]) -> list[Factor]:
    with np.errstate(divide="ignore"):
        return [(scope, np.log(table)) for scope, table in factors]


def log_product(factors: list[Factor], onto: Scope) -> Floats:
    return sum((aligned(factor, onto) for factor in factors), np.zeros(()))


def sum_out_logs(bucket: list[Factor], variable: int, scope: Scope) -> Floats:
    summed: Floats = np.logaddexp.reduce(log_product(bucket, (variable, *scope)))
    return summed


def split_logs(bucket: list[Factor], onto: Scope, axis: int) -> tuple[Floats, Floats]:
    """A product of log factors as one axis's distribution given the others, and its log sum."""
    joint = log_product(bucket, onto)
    summed = np.logaddexp.reduce(joint, axis=axis, keepdims=True)
    return np.exp(joint - np.where(summed > -math.inf, summed, 0)), summed.squeeze(axis)
