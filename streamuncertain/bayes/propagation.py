"""Questions that eliminate every variable and then go back: all marginals, and explanations."""

import math
from collections.abc import Callable, Collection, Sequence
from functools import reduce

import numpy as np

from streamuncertain.bayes.elimination import (
    MOST_KEPT_ENTRIES,
    SAFE_TOTAL,
    Factor,
    Scope,
    Step,
    aligned,
    eliminate,
    in_logs,
    log_product,
    plan,
    split_logs,
    sum_out_logs,
)
from streamuncertain.core.arrays import Floats

_Split = Callable[[list[Factor], Scope, int], tuple[Floats, Floats]]


def all_marginals(
    factors: list[Factor], sizes: Sequence[int], most_work: int
) -> dict[int, Floats] | None:
    """Each variable's distribution, or None if the factors' product is 0 everywhere.

    Eliminating a variable gives its distribution given the rest of its clique. Going back, the
    rest lies within a clique whose joint distribution is already known.
    """
    steps = plan(factors, (), sizes, most_work)
    turn = {variable: place for place, (variable, _) in enumerate(steps)}
    # With the axes of all tables in one order, none is ever transposed.
    steps = [(variable, tuple(sorted(scope, key=turn.__getitem__))) for variable, scope in steps]
    cliques, left = _conditionals(factors, steps, _split)
    if not math.prod(float(table) for _, table in left) > SAFE_TOTAL:
        cliques, left = _conditionals(in_logs(factors), steps, split_logs)
        if log_product(left, ()) == -math.inf:
            return None
    marginals = {}
    for variable, scope in reversed(steps):
        clique = cliques[variable]
        if scope:
            parent = scope[0]
            clique *= _summed_to(cliques[parent], (parent, *steps[turn[parent]][1]), scope)
        marginals[variable] = clique.reshape(len(clique), -1).sum(axis=1)
    return marginals


def _conditionals(
    factors: list[Factor], steps: list[Step], split: _Split
) -> tuple[dict[int, Floats], list[Factor]]:
    tables = {}

    def keep(bucket: list[Factor], variable: int, scope: Scope) -> Floats:
        tables[variable], summed = split(bucket, (variable, *scope), 0)
        return summed

    return tables, eliminate(factors, steps, keep)


def _split(bucket: list[Factor], onto: Scope, axis: int) -> tuple[Floats, Floats]:
    """As `split_logs`, but many times quicker, for factors whose product does not underflow."""
    smallest_first = sorted(bucket, key=lambda factor: factor[1].size)
    joint = np.ascontiguousarray(
        reduce(np.multiply, [aligned(each, onto) for each in smallest_first])
    )
    summed = joint.sum(axis=axis)
    return joint / np.maximum(summed, math.ulp(0)), summed


def _summed_to(table: Floats, scope: Scope, kept: Scope) -> Floats:
    """One run of axes at a time, since numpy is slow to sum over many short ones at once."""
    shape, before, run = [], 1, 1
    for variable, size in zip(scope, table.shape, strict=True):
        if variable not in kept:
            run *= size
            continue
        if run > 1:
            table, run = np.ones(run) @ table.reshape(before, run, -1), 1
        before *= size
        shape.append(size)
    return (table.reshape(before, run) @ np.ones(run) if run > 1 else table).reshape(shape)


def most_probable(
    factors: list[Factor], asked: Collection[int], sizes: Sequence[int]
) -> tuple[dict[int, int], float]:
    """The asked variables' likeliest states with all others summed out, and their log weight."""
    logs = eliminate(in_logs(factors), plan(factors, asked, sizes), sum_out_logs)
    steps, best = plan(logs, (), sizes, MOST_KEPT_ENTRIES), {}

    def maximise(bucket: list[Factor], variable: int, scope: Scope) -> Floats:
        joint = log_product(bucket, (variable, *scope))
        best[variable] = joint.argmax(axis=0)
        largest: Floats = joint.max(axis=0)
        return largest

    log_weight = float(log_product(eliminate(logs, steps, maximise), ()))
    states: dict[int, int] = {}
    for variable, scope in reversed(steps):
        states[variable] = int(best[variable][tuple(states[other] for other in scope)])
    return states, log_weight
