"""A parsed program, and the transformers wp, wlp, conditional wp and ert."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from numbers import Rational
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamuncertain.errors import InputError, did_you_mean
from streamuncertain.files import read_text
from streamuncertain.programs.chain import Totals, expectations
from streamuncertain.programs.counters import find_counters
from streamuncertain.programs.equations import LowerBound
from streamuncertain.programs.expressions import (
    Expression,
    Number,
    State,
    TooLarge,
    parse_expression,
)
from streamuncertain.programs.instructions import FINISHED, REJECTED, live_variables
from streamuncertain.programs.parser import parse_program

if TYPE_CHECKING:
    from streamuncertain.programs.running import Run

Answer = Fraction | float | LowerBound
"""An exact fraction, `math.inf`, or a bound where the state space is infinite or too large."""

MOST_BYTES = 8 * 2**20


@dataclass(frozen=True)
class IidLoop:
    """The closed form of a loop whose rounds are independent and alike."""

    repeat_probability: Fraction
    expected_trials: Fraction | float
    wp: Fraction
    ert: Fraction | float


class Program:
    """A pGCL program, which answers questions about its own runs exactly.

    Each method takes a quantity, as text about the final state, and the start state by name.
    """

    def __init__(self, text: str, path: Path | None = None) -> None:
        self.text = text
        self._code, self._loop = parse_program(text, path)
        self.variables = frozenset[str]().union(
            *(step.source.reads for step in self._code),
            (step.target for step in self._code if step.target),
        )
        self.observes = any(REJECTED in step.exits for step in self._code)

    def __str__(self) -> str:
        return self.text

    def wp(self, quantity: str = "1", /, **start: object) -> Answer:
        """Its expected final value, counting 0 for runs that never end or fail an observation."""
        totals = self._totals(quantity, start)
        return _answer(totals.quantity, totals)

    def wlp(self, quantity: str = "1", /, **start: object) -> Answer:
        """As `wp`, but runs that never end count 1. The quantity may not exceed 1."""
        totals = self._totals(quantity, start, most=1)
        return _answer(totals.quantity + totals.diverged, totals)

    def cwp(self, quantity: str = "1", /, **start: object) -> Answer:
        """Its expected final value given that no observation fails: wp(quantity) / wlp(1)."""
        # Asked first with no quantity, whose counters could make the states infinite.
        if self.observes and self.expected_trials(**start) == math.inf:
            cause = "the observations are impossible: every run fails one."
            raise InputError(cause, "Check the conditions of observe, and the start state.")
        totals = self._totals(quantity, start)
        return _answer(totals.quantity / (1 - totals.rejected), totals)

    def ert(self, remaining: str = "0", /, **start: object) -> Answer:
        """The expected number of steps, plus those `remaining`. A failed observation restarts."""
        totals = self._totals(remaining, start)
        if totals.diverged or totals.rejected == 1:
            return math.inf
        return _answer((totals.steps + totals.quantity) / (1 - totals.rejected), totals)

    def expected_trials(self, /, **start: object) -> Answer:
        """How many runs it takes for one to pass its observations."""
        totals = self._totals("0", start)
        return math.inf if totals.rejected == 1 else _answer(1 / (1 - totals.rejected), totals)

    def iid_loop(self, quantity: str = "1", /, **start: object) -> IidLoop:
        """Solve a program that is one i.i.d. loop from a single round of it, or say why not."""
        loop, remedy = self._loop, "Use wp and ert, which need no closed form."
        if loop is None or self.observes:
            raise InputError("the program is not a single loop without observations.", remedy)
        state, final = self._start(start), self._quantity(quantity, start)
        guard, entry = self._code[loop.test].source, loop.body.start
        one_round = [
            replace(step, exits=[FINISHED if to == loop.test else to for to in step.exits])
            for step in self._code
        ]
        reads = guard.reads | final.reads
        assigned = {step.target for step in one_round}
        if carried := live_variables(one_round, reads)[entry] & assigned:
            cause = f"the loop is not i.i.d.: {min(carried)} carries over from round to round."
            raise InputError(cause, remedy)

        def repeats(state: State) -> bool:
            return bool(guard.number(state)) != loop.is_repeat

        def on_leaving(state: State) -> Number:
            return 0 if repeats(state) else _checked(final, state)

        again = expectations(one_round, state, repeats, guard.reads, entry)
        leaving = expectations(one_round, state, on_leaving, reads, entry)
        if not (again.exact and leaving.exact):
            raise InputError("a round of the loop has too many states to solve exactly.", remedy)
        chance = again.quantity
        if not loop.is_repeat and not repeats(state):
            return IidLoop(chance, Fraction(0), Fraction(on_leaving(state)), Fraction(1))
        if chance == 1:
            return IidLoop(chance, math.inf, Fraction(0), math.inf)
        trials = 1 / (1 - chance)
        steps = (not loop.is_repeat) + (1 + again.steps) * trials
        ert = math.inf if again.diverged else steps
        return IidLoop(chance, trials, leaving.quantity * trials, ert)

    def run(self, /, **start: object) -> "Run":
        """A random run: `run["x"]` and `run.steps` are jointly dependent `Uncertain` values."""
        from streamuncertain.programs.running import Run

        parse = partial(self._quantity, start=start)
        return Run(self._code, self._start(start), parse, lambda: self.wp(**start) == 0)

    def _totals(self, text: str, start: Mapping[str, object], most: float = math.inf) -> Totals:
        final = self._quantity(text, start)
        state = self._start(start)
        counters = find_counters(self._code, final) if most == math.inf else []
        checked = partial(_checked, final, most=most)
        return expectations(self._code, state, checked, final.reads, counters=counters)

    def _quantity(self, text: str, start: Mapping[str, object]) -> Expression:
        quantity = parse_expression(str(text))
        for name in sorted(quantity.reads - self.variables - start.keys()):
            cause = f"the program has no variable {name}."
            raise quantity.token.error(cause, did_you_mean(name, self.variables))
        return quantity

    @staticmethod
    def _start(start: Mapping[str, object]) -> State:
        return {name: _exact(name, value) for name, value in start.items()}


def parse(text: str) -> Program:
    return Program(text)


def read_program(path: Path | str) -> Program:
    return Program(read_text(Path(path), MOST_BYTES), Path(path))


def _answer(value: Fraction, totals: Totals) -> Answer:
    return value if totals.exact else LowerBound(value)


def _checked(quantity: Expression, state: State, most: float = math.inf) -> Number:
    value = quantity.number(state)
    if not 0 <= value <= most:
        limits = "may not be negative" if value < 0 else f"may not exceed {most} in wlp"
        raise quantity.token.error(f"this can be {value}, but {limits}.", "Shift or scale it.")
    return value


def _exact(name: str, value: Any) -> Any:
    """A float stands for the decimal that it prints as; text is read as in a program."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple) and all(
        isinstance(item, Rational | float) for item in value
    ):
        return tuple(_exact(name, item) for item in value)
    if isinstance(value, Rational):
        return value.numerator if value.denominator == 1 else value
    if isinstance(value, str) or (isinstance(value, float) and math.isfinite(value)):
        expression = parse_expression(str(value).lower(), brackets_make_arrays=True)
        with suppress(TooLarge):
            if not expression.reads:
                return expression.evaluate({})
    remedy = "Give a number, true or false, or a list of numbers."
    raise InputError(f"{name} cannot start as {value!r:.40}.", remedy)
