"""Conditioning by rejection, and what it costs: 1 / P(evidence) trials a draw (Katoen)."""

import math
import time
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.core.evaluate import BLOCK_CELLS, Program, Span, pages
from streamuncertain.core.graph import ALL_ROWS, Array, Node, flatten
from streamuncertain.core.noise import branch, stream_named
from streamuncertain.core.operations import require_condition
from streamuncertain.errors import InputError

MOST_TRIALS = 100_000
_MOST_DEPTH = 12  # Each level of rejection within rejection about doubles the time of a draw.
_PILOT_WORK = 2**25  # Draws times nodes that a pilot may spend on one row.
_PILOT_HITS = 100
# A user's sampler may be slow however few its nodes, so a fruitless search also has a time limit.
_SEARCH_CPU_S = 0.3
_UNTIMED_DRAWS = 16_384
_PILOT_SEED = stream_named("pilot")


def pilot_spans(program: Program, is_hopeless: Callable[[], Any]) -> Iterator[Span]:
    """Growing spans for a pilot run. They are the same every time, but end early if hopeless."""
    most = int(min(max(_PILOT_WORK / _work(program), 256), 40 * MOST_TRIALS))
    span = Span(_PILOT_SEED, 0, min(most, 1024), {})
    yield span  # Not timed, since it may load compiled code.
    deadline_s = time.thread_time() + _SEARCH_CPU_S
    while (start := span.start + span.count) < most:
        if start >= _UNTIMED_DRAWS and time.thread_time() > deadline_s and is_hopeless():
            return
        span.start = start
        span.count = min(3 * start, BLOCK_CELLS - start % BLOCK_CELLS, most - start)
        yield span


def _work(program: Program) -> float:
    """Steps for each draw, counting those of the trials within it."""
    return sum(n._function.work if isinstance(n._function, Rejection) else 1 for n in program.nodes)


def trials_within(*values: Node) -> Any:
    """Trials for one draw of these values, per row: that of their costliest conditioned part."""
    trials = np.ones(1)
    for nodes, tables in map(flatten, values):
        for node in nodes:
            if isinstance(node._function, Rejection):
                rows = node._arguments[0]
                own = node._function.all_trials[0 if rows is None else rows.array]
                trials = np.maximum(trials, own.max(initial=1) if ALL_ROWS in tables else own)
    return trials


class _Pilot:
    """A pilot run, which counts how often the evidence holds in each row."""

    def __init__(self, evidence: Node) -> None:
        self._program = Program(evidence)
        self.rows = 1 if evidence.rows is None else evidence.rows
        self._hits, self._draws = np.zeros((2, self.rows))

    def trials(self) -> Iterator[tuple[Ints, Floats]]:
        """Groups of rows, with their trials per accepted draw. Those with none come first."""
        for group in self._growing_groups():
            self._count(group, islice(self._spans(), 1), 1)
            for row in group[self._hits[group] == 0, None]:
                self._count(row, self._spans(hopeless=True), 1)
                if not self._hits[row]:
                    yield row, np.array([math.inf])
        for group in self._growing_groups():
            if len(met := group[self._hits[group] > 0]):
                self._count(met, self._spans(), _PILOT_HITS)
                yield met, self._draws[met] / self._hits[met]

    def _spans(self, hopeless: bool = False) -> Iterator[Span]:
        return pilot_spans(self._program, lambda: hopeless)

    def _growing_groups(self) -> Iterator[Ints]:
        """Rows in groups that double, so that impossible evidence is refused early."""
        top = 0
        while top < self.rows:
            yield np.arange(top, top := min(self.rows, 2 * top + 1))

    def _count(self, rows: Ints, spans: Iterator[Span], enough_hits: int) -> None:
        """Take each row on from where it stopped."""
        for span in spans:
            due = rows[(self._draws[rows] == span.start) & (self._hits[rows] < enough_hits)]
            if len(due):
                for down, _, block in self._program.blocks(span, due):
                    self._hits[due[down]] += np.count_nonzero(require_condition(block), axis=1)
                self._draws[due] += span.count
            if not len(rows := rows[self._hits[rows] < enough_hits]):
                return


def expected_trials(evidence: Node) -> Any:
    """About how many trials each draw given this evidence takes: a number, or one per row.

    It is within about 10% up to 40,000, and infinite where a pilot run never met the evidence.
    """
    pilot = _Pilot(evidence)
    trials = np.empty(pilot.rows)
    for rows, found in pilot.trials():
        trials[rows] = found
    trials *= trials_within(evidence)
    return trials.item() if evidence.rows is None else trials


def require_affordable(evidence: Node, value: Node) -> Floats:
    """Each row's trials for this evidence alone, if they and those within are few enough."""
    pilot, within = _Pilot(evidence), trials_within(evidence, value).max(initial=1)
    found = np.empty(pilot.rows)
    for group, trials in pilot.trials():
        if (worst := trials.max() * within) > MOST_TRIALS:
            place = "" if evidence.rows is None else f" in row {group[trials.argmax()]}"
            cause = f"too rare to sample: about {worst:,.0f} trials for each draw"
            if worst == math.inf:
                cause = "impossible, or too rare to sample: it never held in a pilot run"
            raise InputError(
                f"the evidence{place} is {cause}.",
                "Widen it, or state a measurement as an estimate and use with_prior().",
            )
        found[group] = trials
    return found


class Rejection:
    """Draws a leaf: the trials of a value in which the evidence holds, in order."""

    def __init__(self, value: Node, evidence: Node, trials: Floats, rows: int | None) -> None:
        self.parts = (evidence, value)
        self.program = Program(Node._of(_pair, (evidence, value), rows))
        within = (n._function for n in self.program.nodes if isinstance(n._function, Rejection))
        self.depth: int = 1 + max((inner.depth for inner in within), default=0)
        if self.depth > _MOST_DEPTH:
            raise InputError(
                f"this value is conditioned over {_MOST_DEPTH} times, which is too slow to draw.",
                "Let a running value forget its history at each step: "
                "x = from_samples(x.sample(10_000)).",
            )
        self._trials = np.broadcast_to(trials, 1 if rows is None else rows)
        self.all_trials = self._trials * trials_within(evidence, value)
        self.work = self._trials.max(initial=1) * _work(self.program)

    def of_value(self, value: Node) -> "Rejection":
        """Another value in the same trials."""
        return Rejection(value, self.parts[0], self._trials, self.program.root.rows)

    def __call__(self, span: Span, stream: int, rows: Ints | None) -> Array:
        rows = np.zeros(1, np.int64) if rows is None else rows
        parts = [
            self._first(Span(branch(stream, first), 0, 0, span.unnamed), rows, part.stop)[:, part]
            for first, _, part in pages(span)
        ]
        return np.concatenate(parts, axis=1)

    def _first(self, span: Span, rows: Ints, wanted: int) -> Array:
        """Each row's first accepted trials."""
        out = None
        filled = np.zeros(len(rows), np.int64)
        wanting = np.arange(len(rows))
        while out is None or len(wanting):
            needed = (wanted - filled[wanting]) * self._trials[rows[wanting]]
            span.start += span.count
            span.count = int(min(1.1 * needed.min(initial=BLOCK_CELLS) + 64, BLOCK_CELLS))
            for down, _, block in self.program.blocks(span, rows[wanting]):
                if out is None:
                    out = np.empty((len(rows), wanted), block["value"].dtype)
                at, samples = np.nonzero(block["held"])
                hits = np.bincount(at, minlength=len(block))
                owners = wanting[down]
                places = np.arange(len(at)) + (filled[owners] + hits - hits.cumsum())[at]
                kept = places < wanted
                out[owners[at[kept]], places[kept]] = block["value"][at[kept], samples[kept]]
                filled[owners] += hits
            wanting = wanting[filled[wanting] < wanted]
        return out


def _pair(held: Array, value: Array) -> Array:
    shape = np.broadcast_shapes(held.shape, value.shape)
    pairs = np.empty(shape, [("value", value.dtype), ("held", bool)])
    pairs["value"], pairs["held"] = value, held
    return pairs
