"""A program run at random, as `Uncertain` values."""

import random
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from streamuncertain.core import Uncertain, apply, uniform
from streamuncertain.core.arrays import Floats
from streamuncertain.errors import InputError
from streamuncertain.programs.expressions import Expression, Number, State, TooLarge
from streamuncertain.programs.instructions import DIVERGED, FINISHED, REJECTED, Instruction

MOST_STEPS = 1_000_000
_STEPS_BEFORE_TERMINATION_CHECK = 100_000


class Run:
    """A random run of a program. One uncertain seed fixes all its choices, and so all values."""

    def __init__(
        self,
        code: Sequence[Instruction],
        start: State,
        parse: Callable[[str], Expression],
        never_ends: Callable[[], bool],
    ) -> None:
        self._code, self._start, self._parse = code, start, parse
        self._never_ends = cache(never_ends)
        self._seed = uniform(0.0, 2.0**53)

    def __getitem__(self, quantity: str) -> Uncertain:
        """A variable, or any expression, in the final state. A condition is 1 or 0."""
        final = self._parse(quantity)
        return self._measure(lambda state, _: final.number(state), quantity)

    @property
    def steps(self) -> Uncertain:
        return self._measure(lambda _, steps: steps, "steps")

    def _measure(self, read: Callable[[State, int], Number], name: str) -> Uncertain:
        def draws(seeds: Floats) -> Floats:
            try:
                values = [float(read(*self._execute(int(seed)))) for seed in seeds.flat]
            except (TooLarge, OverflowError):
                raise InputError("a value in a run of the program grew too large.") from None
            return np.reshape(values, seeds.shape)

        return apply(draws, self._seed, name=name)

    def _execute(self, seed: int) -> tuple[State, int]:
        """The final state and the steps that it took. A failed observation starts afresh."""
        generator, state, index = random.Random(seed), dict(self._start), 0
        for steps in range(1, MOST_STEPS + 1):
            instruction = self._code[index]
            outcomes = instruction.outcomes(state)
            if len(outcomes.values) == 1:
                value = outcomes.values[0]
            elif outcomes.probabilities is None:
                value = generator.choice(outcomes.values)
            else:
                [value] = generator.choices(outcomes.values, [*map(float, outcomes.probabilities)])
            index = instruction.follow(value, state)
            if index == FINISHED:
                return state, steps
            if steps == _STEPS_BEFORE_TERMINATION_CHECK and self._never_ends():
                raise InputError(
                    "no run of the program can end: what it observes or waits for is impossible.",
                    "Check its conditions, and the start state.",
                )
            if index == DIVERGED:
                break
            if index == REJECTED:
                state, index = dict(self._start), 0
        raise InputError(
            f"a run of the program did not end within {MOST_STEPS:,} steps.",
            "Its ert gives the expected number of steps without running it.",
        )
