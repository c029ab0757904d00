"""Running a model function, one step at a time."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from streamuncertain.core.arrays import Floats, Ints
from streamuncertain.errors import InputError
from streamuncertain.filtering.belief import Belief
from streamuncertain.filtering.branches import Branch, Outcome, over_branches
from streamuncertain.filtering.conjugate import Prior
from streamuncertain.filtering.failures import Collapse
from streamuncertain.filtering.posterior import Posterior
from streamuncertain.filtering.saving import restored_belief, saved_belief
from streamuncertain.filtering.state import State, pack, unpack
from streamuncertain.filtering.vocabulary import RUNNING
from streamuncertain.filtering.weights import effective_size, resample, reweigh
from streamuncertain.filtering.world import World

Model = Callable[..., object]
MOST_PARTICLES = 10_000_000


class Filter:
    """Runs `model(state, …)` as a Kalman, Rao-Blackwellised or bootstrap filter, as it allows.

    A model that needs no draw runs on one particle, whatever `particles` is. Otherwise they are
    resampled when their effective size falls below the share `resample_below`, and a step that
    leaves an effective size below `collapse_below` raises `Collapse`.
    """

    _keeps_previous = False

    def __init__(
        self,
        model: Model,
        particles: int = 1000,
        seed: int | np.random.SeedSequence | None = None,
        resample_below: float = 0.5,
        collapse_below: float = 1.1,
    ) -> None:
        if not 1 <= particles <= MOST_PARTICLES:
            raise InputError(f"particles is {particles}, but must be 1 to {MOST_PARTICLES:,}.")
        self.model, self.particles = model, int(particles)
        self.resample_below, self.collapse_below = resample_below, collapse_below
        self.steps = 0
        self.log_evidence = 0.0
        """The log probability of all observations so far."""
        self._rng = np.random.default_rng(seed)
        self.belief = Belief(np.zeros((0, 1)), np.zeros((1, 0, 0)), np.ones(1))
        self._slots = 0  # The slots that the last step needed.
        self._must_resample = False
        self._indexes = False  # Whether the model has used a random variable as an index.
        self._ancestors: Ints | None = None
        self._priors: list[Prior] = []

    def step(self, *inputs: Any, step_s: float = 1.0, **named_inputs: Any) -> Posterior:
        """Run the model once on these inputs. If that raises, the filter is as it was."""
        if not 0 <= step_s < math.inf:
            raise InputError(f"step_s is {step_s}, but must be zero or more.", "Sort by time.")
        before, ancestors = self.belief, None
        if self._must_resample:
            ancestors = self._resample(before)
            before = before.of(ancestors)

        run = (before, step_s, inputs, named_inputs)
        if not self._indexes:
            outcome = self._run(*run, None)
        if self._indexes:  # If this step has only now shown that, its first run is thrown away.
            outcome = over_branches(partial(self._run, *run), self._rng)
        belief, log_likelihood, priors, drew = outcome
        log_evidence = log_likelihood.item(0)
        if drew or before.effective_size < math.inf or not math.isfinite(log_evidence):
            log_evidence = self._weigh(belief, log_likelihood)
        self.belief, self._ancestors, self._priors = belief, ancestors, priors
        self.steps += 1
        self.log_evidence += log_evidence
        return Posterior(belief, self.log_evidence)

    def saved(self) -> dict[str, Any]:
        """All that `restore` needs to go on as this filter would, as JSON and numpy arrays."""
        return saved_belief(self.belief) | {
            "steps": self.steps,
            "log_evidence": self.log_evidence,
            "noise": self._rng.bit_generator.state,
            "must_resample": bool(self._must_resample),
            "indexes": self._indexes,
        }

    def restore(self, saved: Mapping[str, Any]) -> None:
        """Go on from what a filter with the same model and number of particles saved."""
        self.belief, self._rng.bit_generator.state = restored_belief(saved), saved["noise"]
        self.steps, self.log_evidence = saved["steps"], saved["log_evidence"]
        self._must_resample, self._indexes = saved["must_resample"], saved["indexes"]

    def _run(
        self, before: Belief, step_s: float, inputs: Any, named_inputs: Any, branch: Branch | None
    ) -> Outcome:
        used = len(before.rows)
        slots = self._slots if self._slots > used else used
        world = World(before.means, before.covariances, used, slots, self.particles, self._rng)
        world.branch = branch
        state = State(self.steps == 0, step_s)
        priors = unpack(before, world, state)
        token = RUNNING.set(world)
        try:
            self.model(state, *inputs, **named_inputs)
            belief = pack(state, world, before, self._keeps_previous)
        except IndexError:
            if world.index_error:
                raise world.index_error from None
            raise
        finally:
            world.ended = True
            RUNNING.reset(token)
        self._slots = world.used
        self._indexes |= world.indexed
        return Outcome(belief, world.log_likelihood, priors, world.drew)

    def _resample(self, belief: Belief) -> Ints:
        """Resample in the order of a sampled variable, which keeps its distribution best."""
        for value, _ in belief.drawn.values():
            if isinstance(value, np.ndarray) and len(value) > 1:
                order = value.argsort()
                return order[resample(belief.weights[order], self._rng.random())]
        return resample(belief.weights, self._rng.random())

    def _weigh(self, belief: Belief, log_likelihood: Floats) -> float:
        """Give the belief its weights, and return the step's log evidence."""
        count = len(log_likelihood)
        weights, size, log_evidence = reweigh(belief.weights, log_likelihood)
        least = size
        # A value that takes in no new draw is only copied by resampling, and never renewed.
        for value, ancestry in belief.drawn.values():
            if ancestry is not None and np.size(value) > 1:
                least = min(least, effective_size(weights, ancestry))
        if least < self.collapse_below:
            raise Collapse(
                f"the filter collapsed at step {self.steps + 1}: "
                f"its {count} particles are worth {least:.2f} independent ones.",
                "Use more particles, or heavier-tailed noise (student_t) for outliers."
                if size < self.collapse_below
                else "A sampled value is never renewed: let it drift, or use more particles.",
            )
        belief.weights, belief.effective_size = weights, least
        # Particles of no weight go too, before they meet a NaN or their products underflow.
        self._must_resample = (
            size < self.resample_below * count or weights[weights.argmin()] < 1e-100
        )
        return log_evidence
