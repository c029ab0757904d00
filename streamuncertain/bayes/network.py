"""A discrete Bayesian network, and the questions that it answers exactly."""

import math

import numpy as np

from streamuncertain.bayes import translation
from streamuncertain.bayes.elimination import marginal
from streamuncertain.bayes.sampling import Sampler, Variables
from streamuncertain.bayes.structure import Evidence, Structure
from streamuncertain.programs import Program, parse


class Network(Structure):
    """Answers questions about its nodes, by their names, exactly."""

    def posterior(self, name: str, given: Evidence | None = None) -> dict[str, float]:
        """The probability of each of the node's states. Impossible evidence is an error."""
        place, observed = self.place(name), self.observed(given)
        factors = self.relevant_factors([place], observed)
        if place in observed:
            factors.append(((place,), np.eye(self.sizes[place])[observed[place]]))
        table, log_total = marginal(factors, (place,), self.sizes)
        if log_total == -math.inf:
            raise self.impossible(observed)
        return dict(zip(self._states[place], table.tolist(), strict=True))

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
