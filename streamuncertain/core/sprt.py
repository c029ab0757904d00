"""Wald's sequential probability ratio test, which decides every conditional."""

import functools
import math
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from streamuncertain.core.arrays import Bools, Ints
from streamuncertain.core.compiled import compiled
from streamuncertain.core.evaluate import BLOCK_CELLS, LONG_GRAPH, Program, Span
from streamuncertain.core.graph import Array, LongGraph, Node
from streamuncertain.core.history import MOST_ROWS, resume
from streamuncertain.core.noise import stream_seeded
from streamuncertain.core.operations import draw_limit, require_condition
from streamuncertain.errors import InputError

DELTA = 0.22
ERROR_RATE = 0.01

_REJECTED, _UNDECIDED, _ACCEPTED, _OPEN = -1, 0, 1, 2
_VERDICT, _SUCCESSES, _DRAWS, _LIMIT = range(4)  # The columns of a tally.
_PASS_CELLS = 384  # A smaller block costs as much, in Python's overhead.
_ROWS_PER_THREAD = 8192
_FIRST_ROW = np.zeros(1, np.int64)


@dataclass(slots=True, eq=False)
class Decision:
    """The outcome of a test: plain numbers for one value, arrays for one value per row.

    `verdict` is 1, -1 or 0 for accepted, rejected or undecided. `probability` is the share of the
    `samples` draws in which the condition held, and so is rough when the test stopped early.
    """

    verdict: Any
    probability: Any
    samples: Any

    @property
    def accepted(self) -> Any:
        return self.verdict == _ACCEPTED

    @property
    def rejected(self) -> Any:
        return self.verdict == _REJECTED

    @property
    def undecided(self) -> Any:
        return self.verdict == _UNDECIDED

    def __bool__(self) -> bool:
        if type(self.verdict) is not int:
            raise InputError(
                "there is one decision per row, so they are not true or false as a whole.",
                "Use .pr(threshold).accepted, which is an array, with .any() or .all().",
            )
        return self.verdict == _ACCEPTED

    def __repr__(self) -> str:
        if type(self.verdict) is int:
            word = ("undecided", "accepted", "rejected")[self.verdict]
            return f"Decision({word}: true in {self.probability:.1%} of {self.samples:,} draws)"
        return (
            f"Decision({self.accepted.sum():,} accepted, {self.rejected.sum():,} rejected, "
            f"{self.undecided.sum():,} undecided)"
        )


class Sprt:
    """Tests Pr > threshold, between two hypotheses `delta` either side of it in log-odds.

    At or below `low` it accepts with probability at most `alpha`; at or above `high` it rejects
    with probability at most `beta`. After `most_draws` it is undecided.
    """

    def __init__(
        self,
        threshold: float,
        delta: float = DELTA,
        alpha: float = ERROR_RATE,
        beta: float = ERROR_RATE,
    ) -> None:
        if not 1e-6 <= threshold <= 1 - 1e-6:
            raise InputError(
                f"the threshold is {threshold}, but must lie between 0.000001 and 0.999999.",
                "For 95%, write 0.95. No number of draws can show that something is certain.",
            )
        if not (0 < delta <= 10 and 0 < alpha < 0.5 and 0 < beta < 0.5):
            raise InputError("delta must lie between 0 and 10; alpha and beta between 0 and 0.5.")
        self.threshold, self.delta, self.alpha, self.beta = threshold, delta, alpha, beta
        odds_against = (1 - threshold) / threshold
        self.low = 1 / (1 + odds_against * math.exp(delta))
        self.high = 1 / (1 + odds_against * math.exp(-delta))
        self._gain = math.log(self.high / self.low)
        self._loss = math.log((1 - self.low) / (1 - self.high))
        self._upper, self._lower = math.log((1 - beta) / alpha), math.log(beta / (1 - alpha))
        variance = delta**2 * threshold * (1 - threshold)
        # The fewest draws that can reject, and that can accept.
        self._fewest = sorted(map(math.ceil, (-self._lower / self._loss, self._upper / self._gain)))
        widest = max(self._upper, -self._lower)
        self.most_draws = max(math.ceil(2 * widest**2 / variance), self._fewest[1])

    def expected_draws(self, probability: float) -> float:
        """Wald's approximation to the mean length of the test, given the true probability."""
        from scipy.optimize import brentq

        p, gain, loss = probability, self._gain, self._loss
        drift = p * gain - (1 - p) * loss
        if abs(drift) < 1e-4 * gain * loss:
            return min(self.most_draws, -self._upper * self._lower / (gain * loss))

        def excess(tilt: float) -> float:
            return (p * math.expm1(tilt * gain) + (1 - p) * math.expm1(-tilt * loss)) / tilt

        steepest = -math.copysign(20 / max(gain, loss, self._upper, -self._lower), drift)
        accepts = float(drift > 0)
        if excess(steepest) * drift < 0:
            tilt = brentq(excess, steepest * 1e-9, steepest)
            above, below = math.expm1(tilt * self._upper), math.expm1(tilt * self._lower)
            accepts = below / (below - above)
        return min(self.most_draws, (accepts * self._upper + (1 - accepts) * self._lower) / drift)

    def decide(self, condition: Node, seed: int | None) -> Decision:
        """`seed` is a noise stream. None stands for a new one, or that of a running value."""
        program: Program
        if condition.rows is not None and not 0 < condition.rows <= MOST_ROWS:
            program = Program(condition)
        else:
            try:
                program = Program(condition, most=LONG_GRAPH)
            except LongGraph:
                program = resume(condition, seed)
        if seed is None:
            seed = stream_seeded(None)
        limit = draw_limit(program, self.most_draws) if program.tables else self.most_draws
        if condition.rows is None:
            tally = np.zeros((1, 4), np.int64)
            tally[0, _LIMIT] = limit
            self._run(program, seed, tally, _FIRST_ROW)
            verdict, successes, draws, _ = tally.tolist()[0]
            return Decision(verdict, successes / draws, draws)
        tally = np.zeros((condition.rows, 4), np.int64)
        tally[:, _LIMIT] = limit
        rows = np.arange(condition.rows)
        if condition.rows >= 2 * _ROWS_PER_THREAD:
            run = functools.partial(self._run, program, seed, tally)
            parts = np.array_split(rows, min(os.cpu_count() or 1, len(rows) // _ROWS_PER_THREAD))
            with ThreadPoolExecutor(len(parts)) as threads:
                list(threads.map(run, parts))
        elif condition.rows:
            self._run(program, seed, tally, rows)
        counted = tally[:, _DRAWS]
        return Decision(tally[:, _VERDICT], tally[:, _SUCCESSES] / counted, counted)

    def _run(self, program: Program, seed: int, tally: Ints, rows: Ints) -> None:
        """Draw growing blocks, dropping rows as they are decided.

        A row stops at the very draw that decides it, so the block sizes affect only the speed.
        """
        span = Span(seed, 0, 0, {})
        sooner, later = self._fewest
        while True:
            start = span.start = span.start + span.count
            stop = sooner if start < sooner else later if start < later else start + start // 3
            if start and stop > 4 * start and len(rows) > 1:  # Many are decided on the way there.
                stop = 4 * start
            worthwhile = (_PASS_CELLS + 2 * start) // len(rows)
            # Not min() and max(), whose calls show in the time of one decision.
            count = stop - start if stop - start > worthwhile else worthwhile
            span.count = 4 if count < 4 else count if count < BLOCK_CELLS else BLOCK_CELLS
            if start and start < program.kept < start + span.count:
                span.count = program.kept - start
            if program.fits(len(rows) * span.count):
                still_open = self._count(program.run(span, rows), tally, rows)
            else:
                still_open = 0
                for down, _, block in program.blocks(span, rows):
                    still_open += self._count(block, tally, rows[down])
            if not still_open:
                return
            if len(rows) > 1 and not len(rows := rows[tally[rows, _VERDICT] == _OPEN]):
                return

    def _count(self, block: Array, tally: Ints, rows: Ints) -> int:
        held = np.ascontiguousarray(require_condition(block))
        return _walk(held, tally, rows, self._gain, self._loss, self._lower, self._upper)


sprt_for = functools.lru_cache(maxsize=256)(Sprt)


@compiled
def _walk(
    held: Bools, tally: Ints, rows: Ints, gain: float, loss: float, lower: float, upper: float
) -> int:
    """Extend each row's log-likelihood ratio until it meets a bound. Returns how many have not."""
    still_open = 0
    for at in range(held.shape[0]):
        row = rows[at]
        successes, draws = tally[row, _SUCCESSES], tally[row, _DRAWS]
        if draws and tally[row, _VERDICT] != _OPEN:
            continue
        verdict, limit = _OPEN, tally[row, _LIMIT]
        for sample in range(held.shape[1]):
            successes += held[at, sample]
            draws += 1
            ratio = successes * (gain + loss) - draws * loss
            if ratio >= upper or ratio <= lower or draws >= limit:
                verdict = (
                    _ACCEPTED if ratio >= upper else _REJECTED if ratio <= lower else _UNDECIDED
                )
                break
        tally[row, _VERDICT] = verdict
        tally[row, _SUCCESSES] = successes
        tally[row, _DRAWS] = draws
        still_open += verdict == _OPEN
    return still_open
