"""The sequential tests of one rule on one batch."""

import numpy as np

from streamuncertain.alerts.lifecycle import NO, UNDECIDED, UNTESTED, YES, Evidence
from streamuncertain.alerts.rule import Alert
from streamuncertain.core import Decision, Uncertain, apply
from streamuncertain.core.arrays import Floats, Ints

_DRAWS_TO_SEE_MISSING = 8
_WELL_BELOW = 0.1  # As a share of `clear_probability`.


class SequentialTests:
    """`truth` is 1, 0 or NaN. An unknown draw counts against raising and against clearing alike.

    `probability` is each row's estimate from the last test made of it, and NaN where missing:
    where it is unknown more often than not, as `a and b` is without `a` while `b` is likely.
    """

    def __init__(self, truth: Uncertain | float, rows: int, alert: Alert) -> None:
        self._truth, self._alert = truth, alert
        self._row_of_step: Ints | None = None
        if not isinstance(truth, Uncertain):
            self.evidence, self.probability = _settled(truth, rows)
            return

        missing = np.zeros(rows, np.bool_)
        possibly = apply(np.not_equal, truth, 0.0)
        clear = possibly.pr(alert.clear_below, seed=0)
        likely = clear if alert.clear_below == 0.5 else possibly.pr(0.5, seed=0)
        self.probability = np.array(clear.probability)
        if len(suspects := (self.probability > 0.5).nonzero()[0]):
            draws = self._rows(suspects).sample(_DRAWS_TO_SEE_MISSING, seed=0)
            unknown = np.isnan(draws).sum(axis=1)
            missing[suspects] = unknown == _DRAWS_TO_SEE_MISSING
            if len(mixed := suspects[(unknown > 0) & ~missing[suspects]]):
                missing[mixed] = ~apply(np.isnan, self._rows(mixed)).pr(0.5, seed=0).rejected
            self.probability[missing] = np.nan
        raises = np.where(clear.rejected | (missing & (alert.probability >= 0.5)), NO, UNTESTED)
        clears, excused = YES - _findings(clear), np.zeros(rows, np.bool_)
        clears_well = np.where(clear.rejected, UNTESTED, NO)
        self.evidence = Evidence(raises, clears, _findings(likely), missing, excused, clears_well)

    def spread(self, steps: Ints, count: int) -> None:
        """Make the rows into these of `count` steps. At all the others it is surely false."""
        evidence, probability = _settled(0.0, count)
        self._row_of_step = np.zeros(count, np.int64)
        self._row_of_step[steps] = np.arange(len(steps))
        for column, own in zip(
            (*evidence, probability), (*self.evidence, self.probability), strict=True
        ):
            column[steps] = own
        self.evidence, self.probability = evidence, probability

    def test(self, steps: Ints) -> None:
        """Make the test that was left for each step: a row that clears cannot also raise."""
        clears = self.evidence.clears[steps] == YES
        if clears.any():
            self._test_clearing_well(steps[clears])
        if not clears.all():
            self._test_raising(steps[~clears])

    def _test_clearing_well(self, steps: Ints) -> None:
        possibly = apply(np.not_equal, self._at(steps), 0.0)
        decision = possibly.pr(self._alert.clear_below * _WELL_BELOW, seed=0)
        self.evidence.clears_well[steps] = YES - _findings(decision)

    def _test_raising(self, steps: Ints) -> None:
        surely = apply(np.equal, self._at(steps), 1.0).pr(self._alert.probability, seed=0)
        self.evidence.raises[steps] = _findings(surely)
        is_blind = self.evidence.missing[steps] & ~surely.accepted
        self.probability[steps] = np.where(is_blind, np.nan, surely.probability)

    def _at(self, steps: Ints) -> Uncertain:
        return self._rows(steps if self._row_of_step is None else self._row_of_step[steps])

    def _rows(self, rows: Ints) -> Uncertain:
        assert isinstance(self._truth, Uncertain)
        is_all = len(rows) == self._truth.rows and (np.diff(rows) > 0).all()
        return self._truth if is_all else self._truth[rows]


def _settled(truth: float, rows: int) -> tuple[Evidence, Floats]:
    holds, fails = (np.full(rows, YES if truth == each else NO) for each in (1, 0))
    missing, excused = np.full(rows, np.isnan(truth)), np.zeros(rows, np.bool_)
    evidence = Evidence(holds, fails, holds.copy(), missing, excused, fails.copy())
    return evidence, np.full(rows, truth)


def _findings(decision: Decision) -> Ints:
    findings: Ints = UNDECIDED + np.subtract(decision.accepted, decision.rejected, dtype=np.int64)
    return findings
