"""What all particles believe while a model runs one step."""

import math

import numpy as np

from streamuncertain.core.arrays import Floats
from streamuncertain.core.families import STUDENT_T
from streamuncertain.errors import InputError
from streamuncertain.filtering import joint
from streamuncertain.filtering.conjugate import Gamma, Numbers, Prior

Terms = dict[int, Numbers]
"""A linear form over the joint Gaussian: each slot's coefficient."""


class World:
    """The joint Gaussian and the weights. There is one particle until something is drawn."""

    means: Floats
    covariances: Floats

    def __init__(
        self,
        means: Floats,
        covariances: Floats,
        used: int,
        slots: int,
        particles: int,
        rng: np.random.Generator,
    ) -> None:
        self.used, self.particles, self.rng = used, particles, rng
        self._extend(means, covariances, slots)
        self.log_likelihood = np.zeros(means.shape[1])
        self.precisions: dict[int, Gamma] = {}
        """Slots whose covariance is still to be divided by a gamma variable. Slots with different
        precisions are independent."""
        self.drew = self.ended = False

    def new_slot(self) -> int:
        """A standard normal, independent of all else."""
        slot = self.used
        if slot == len(self.means):
            self._extend(self.means, self.covariances, 2 * slot + 2)
        self.used += 1
        return slot

    def expand(self) -> int:
        """Grow from one particle to all of them, before a draw. Returns their number."""
        self.drew = True
        if len(self.log_likelihood) < self.particles:
            self.means = self.means.repeat(self.particles, axis=1)
            self.log_likelihood = self.log_likelihood.repeat(self.particles)
        return self.particles

    def forms(self, all_terms: list[Terms]) -> Floats:
        """Coefficients as an array of shape (1 or particles, forms, slots)."""
        forms, shared = np.zeros((1, len(all_terms), len(self.means))), True
        for row, terms in enumerate(all_terms):
            for slot, coefficient in terms.items():
                if shared and isinstance(coefficient, float):
                    forms[0, row, slot] = coefficient
                    continue
                if shared:
                    shared = False
                    forms = forms.repeat(self.particles, axis=0)
                    self._unshare_covariances()
                forms[:, row, slot] = coefficient
        return forms

    def precision_of(self, terms: Terms) -> Gamma | None:
        """The one precision that scales all the terms. If they have several, those are drawn."""
        if not self.precisions:
            return None
        found = dict.fromkeys(self.precisions.get(slot) for slot in terms)
        if len(found) == 1:
            return next(iter(found))
        for precision in filter(None, found):
            self.draw_prior(precision)
        return None

    def project(self, forms: Floats) -> tuple[Floats, Floats, float]:
        """The forms' means and covariances, and the sum of their variances."""
        count = forms.shape[1]
        means = np.zeros((count, len(self.log_likelihood)))
        covariances = np.zeros((len(self.covariances), count, count))
        total = joint.project(self.means, self.covariances, forms, means, covariances)
        return means, covariances, total

    def known(self, terms: Terms) -> Numbers | None:
        """The form's value, if earlier draws and observations have left it no variance."""
        mean, _, total = self.project(self.forms([terms]))
        return None if total else self._numbers(mean[0])

    def draw(self, terms: Terms) -> Numbers:
        precision = self.precision_of(terms)
        forms = self.forms([terms])
        mean, variance, total = self.project(forms)
        if not total:
            return self._numbers(mean[0])
        count = self.expand()
        if precision is None:
            # Neighbours often share an ancestor, and opposite draws spread them evenly about it.
            value = self.rng.standard_normal((count + 1) // 2).repeat(2)[:count]
            value[1::2] *= -1
        else:
            value = self.rng.standard_t(2 * precision.shape, count)
            value *= np.sqrt(precision.rate / precision.shape)
        value *= np.sqrt(variance[:, 0, 0]) if len(variance) > 1 else math.sqrt(total)
        value += mean[0]
        self._condition(forms[:, 0], value.copy(), precision, np.zeros(count))
        return value

    def observe(self, terms: Terms, value: Numbers) -> None:
        precision = self.precision_of(terms)
        h = self.forms([terms])[:, 0]
        given = np.empty(len(self.log_likelihood))
        given[...] = value
        self._condition(h, given, precision, self.log_likelihood)

    def draw_prior(self, prior: Prior) -> Floats:
        if prior.value is None:
            self.settle(prior, prior.draw(self.rng, self.expand()))
        assert prior.value is not None
        return prior.value

    def settle(self, prior: Prior, value: Floats) -> None:
        """Give a prior its value, which makes plain Gaussians of the slots that it scaled."""
        prior.value = value
        if slots := [slot for slot, scale in self.precisions.items() if scale is prior]:
            self._unshare_covariances()
            self.covariances[:, slots] /= value[0, :, None, None]
            for slot in slots:
                del self.precisions[slot]

    def _condition(
        self, h: Floats, given: Floats, precision: Gamma | None, log_likelihood: Floats
    ) -> None:
        joint.condition(self.means, self.covariances, h, given, log_likelihood, precision is None)
        if precision is not None:
            scale = np.sqrt(precision.rate / precision.shape)
            log_likelihood += STUDENT_T.log_pdf(given, 2 * precision.shape, 0.0, scale)
            precision.shape = precision.shape + 0.5
            precision.rate = precision.rate + given**2 / 2

    def _extend(self, means: Floats, covariances: Floats, slots: int) -> None:
        self.means = np.zeros((slots, means.shape[1]))
        self.covariances = np.zeros((len(covariances), slots, slots))
        joint.extend(means, covariances, self.used, self.means, self.covariances)

    def _unshare_covariances(self) -> None:
        if len(self.covariances) < self.means.shape[1]:
            self.covariances = self.covariances.repeat(self.particles, axis=0)

    def _numbers(self, values: Floats) -> Numbers:
        return float(values[0]) if len(values) == 1 else values


def stale() -> InputError:
    return InputError(
        "a variable of an earlier step, or of another filter, was used.",
        "Keep what must last on the model's first argument, alone or in a list: state.name = …",
    )
