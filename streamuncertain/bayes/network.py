"""A discrete Bayesian network, and the questions that it answers exactly."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np

from streamuncertain.bayes import translation
from streamuncertain.bayes.elimination import MOST_KEPT_ENTRIES, Scope, TooWide, marginal
from streamuncertain.bayes.propagation import all_marginals, most_probable
from streamuncertain.bayes.sampling import Sampler, Variables
from streamuncertain.bayes.structure import Evidence, Structure
from streamuncertain.core.arrays import Floats
from streamuncertain.errors import InputError
from streamuncertain.programs import Program, parse

_ASKED_BEFORE_ALL = 8
_WORK_A_NODE = 100_000  # In table entries: about what a question about one node costs.
_MOST_COMBINATIONS = 2**20


class Explanation(NamedTuple):
    """A state for each of some nodes, and their probability together, given the evidence."""

    states: dict[str, str]
    probability: float


@dataclass
class _Recent:
    """The questions asked under the latest evidence."""

    observed: dict[int, int] | None = None
    asked: set[int] = field(default_factory=set)
    marginals: dict[int, Floats] = field(default_factory=dict)


class Network(Structure):
    """Answers questions about its nodes, by their names, exactly."""

    _recent = _Recent()

    def posterior(self, name: str, given: Evidence | None = None) -> dict[str, float]:
        """The probability of each of the node's states. Impossible evidence is an error."""
        place, observed = self.place(name), self.observed(given)
        if observed != (recent := self._recent).observed:
            self._recent = recent = _Recent(observed)
        recent.asked.add(place)
        # Whoever asks about this many nodes in turn is likely to ask about them all.
        if len(recent.asked) == _ASKED_BEFORE_ALL and not recent.marginals:
            with suppress(TooWide):
                recent.marginals = self._marginals(observed, _WORK_A_NODE * len(self.names))
        table = recent.marginals.get(place)
        return self._by_state(place, self._joint((place,), observed) if table is None else table)

    def posteriors(self, given: Evidence | None = None) -> dict[str, dict[str, float]]:
        """Every node's `posterior`, by one pass up the elimination tree and one down."""
        observed = self.observed(given)
        try:
            tables = self._marginals(observed, MOST_KEPT_ENTRIES)
        except TooWide:  # A single node's question leaves out the barren ones, and may yet fit.
            tables = {}
        return {
            name: self._by_state(at, tables[at] if at in tables else self._joint((at,), observed))
            for at, name in enumerate(self.names)
        }

    def joint(
        self, names: Sequence[str], given: Evidence | None = None
    ) -> dict[tuple[str, ...], float]:
        """The probability of each combination of these nodes' states."""
        places = self._distinct(names)
        if math.prod(self.sizes[place] for place in places) > _MOST_COMBINATIONS:
            cause = f"these nodes have more than {_MOST_COMBINATIONS:,} combinations of states."
            raise InputError(cause, "Name fewer, or ask for most_probable(given, names).")
        table = self._joint(places, self.observed(given))
        combinations = product(*(self._states[place] for place in places))
        return dict(zip(combinations, table.ravel().tolist(), strict=True))

    def most_probable(
        self, given: Evidence | None = None, names: Sequence[str] | None = None
    ) -> Explanation:
        """The likeliest combination of states: of all unobserved nodes (MPE), or of these (MAP)."""
        observed = self.observed(given)
        everyone = [place for place in range(len(self.names)) if place not in observed]
        places = everyone if names is None else self._distinct(names)
        if (log_evidence := self._log_probability(observed)) == -math.inf:
            raise self.impossible(observed)
        asked = set(places).difference(observed)
        states, log_joint = most_probable(self.relevant_factors(asked, observed), asked, self.sizes)
        states |= observed
        named = {self.names[place]: list(self._states[place])[states[place]] for place in places}
        return Explanation(named, math.exp(min(0.0, log_joint - log_evidence)))

    def log_probability(self, evidence: Evidence) -> float:
        """The natural log of `probability`, which stays finite below 1e-308."""
        return self._log_probability(self.observed(evidence))

    def probability(self, evidence: Evidence) -> float:
        return math.exp(self.log_probability(evidence))

    def expected_trials(self, evidence: Evidence) -> float:
        """How many times a rejection sampler runs the network for each draw that it keeps."""
        probability = self.probability(evidence)
        return 1 / probability if probability else math.inf

    def expected_sampling_time(self, evidence: Evidence) -> float:
        """The expected running time of `program(evidence)`, in steps, without running it."""
        return self.expected_trials(evidence) * translation.steps_per_trial(self)

    def program(self, given: Evidence | None = None) -> Program:
        """The rejection sampler in pGCL. Each variable holds the index of its node's state."""
        return parse(translation.program_text(self, self.observed(given)))

    def variables(self, given: Evidence | None = None) -> Variables:
        """The nodes as jointly dependent `Uncertain` values, drawn without rejection."""
        return Sampler(self, self.observed(given)).variables()

    def _joint(self, places: Scope, observed: dict[int, int]) -> Floats:
        factors = self.relevant_factors(places, observed)
        for place in places:
            if place in observed:
                factors.append(((place,), np.eye(self.sizes[place])[observed[place]]))
        table, log_total = marginal(factors, places, self.sizes)
        if log_total == -math.inf:
            raise self.impossible(observed)
        return table

    def _marginals(self, observed: dict[int, int], most_work: int) -> dict[int, Floats]:
        factors = self.relevant_factors(range(len(self.names)), observed)
        if (tables := all_marginals(factors, self.sizes, most_work)) is None:
            raise self.impossible(observed)
        return tables | {at: np.eye(self.sizes[at])[state] for at, state in observed.items()}

    def _by_state(self, place: int, table: Floats) -> dict[str, float]:
        return dict(zip(self._states[place], table.tolist(), strict=True))

    def _distinct(self, names: Sequence[str]) -> Scope:
        places = tuple(map(self.place, [names] if isinstance(names, str) else names))
        if not places:
            raise InputError("no node is named.", "Name at least one.")
        if len(set(places)) < len(places):
            raise InputError("a node is named twice.", "Remove one.")
        return places
