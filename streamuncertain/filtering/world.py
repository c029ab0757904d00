"""What all particles believe while a model runs one step."""

import math
from typing import Any

import numpy as np

from streamuncertain.core.arrays import Floats
from streamuncertain.core.evaluate import Span
from streamuncertain.core.families import NORMAL, STUDENT_T
from streamuncertain.errors import InputError
from streamuncertain.filtering import joint
from streamuncertain.filtering.branches import Branch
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
        self.settled: dict[int, Numbers] = {}
        """The slots that have been drawn by themselves, and their values."""
        self._independent_from = used  # Slots from here on are still plain standard normals.
        self.drew = self.ended = self.indexed = False
        self.branch: Branch | None = None
        self.index_error: InputError | None = None

    def new_slot(self, count: int = 1) -> int:
        """A standard normal, independent of all else; or the first of several."""
        slot = self.used
        if slot + count > len(self.means):
            self._extend(self.means, self.covariances, 2 * (slot + count))
        self.used += count
        return slot

    def expand(self) -> int:
        """Grow from one particle to all of them, before a draw. Returns their number."""
        self.drew = True
        if len(self.log_likelihood) < self.particles:
            self.means = self.means.repeat(self.particles, axis=1)
            self.log_likelihood = self.log_likelihood.repeat(self.particles)
        return self.particles

    def index(self, value: Numbers) -> int:
        """The index to use in this run of the model, for a value that may differ by particle."""
        if np.any(value % 1 != 0):
            # numpy replaces an error in an index with its own, so the filter raises this again.
            self.index_error = InputError(
                "a random variable was used as an index, but is not a whole number.",
                "Index by a categorical, a bernoulli or a comparison.",
            )
            raise self.index_error
        if not isinstance(value, np.ndarray):
            return int(value)
        self.indexed = True
        return self.branch.index(value) if self.branch else int(value[0])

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
        if (slot := self._independent(terms)) is not None:
            self.settled[slot] = self._settle_slot(slot, self._normals(self.expand()))
        if self.has_settled(terms):
            settled: Numbers = self._settled_value(terms)
            return settled
        precision = self.precision_of(terms)
        forms = self.forms([terms])
        mean, variance, total = self.project(forms)
        if not total:
            return self._numbers(mean[0])
        count = self.expand()
        if precision is None:
            value = self._normals(count)
        else:
            value = self.rng.standard_t(2 * precision.shape, count)
            value *= np.sqrt(precision.rate / precision.shape)
        value *= np.sqrt(variance[:, 0, 0]) if len(variance) > 1 else math.sqrt(total)
        value += mean[0]
        self._condition(forms, value[None].copy(), precision, np.zeros(count))
        return value

    def observe(self, terms: Terms, value: Numbers) -> None:
        if (slot := self._independent(terms)) is not None:
            assert NORMAL.log_density and NORMAL.log_constant
            sigma = terms[slot]
            self.log_likelihood += NORMAL.log_density(value, 0.0, sigma)
            self.log_likelihood += NORMAL.log_constant(0.0, sigma)
            self._settle_slot(slot, value / sigma)
            return
        precision = self.precision_of(terms)
        h = self.forms([terms])
        given = np.empty((1, len(self.log_likelihood)))
        given[...] = value
        self._condition(h, given, precision, self.log_likelihood)

    def observe_forms(self, forms: Floats, values: Floats) -> None:
        """Observe several forms that no precision scales."""
        given = values[:, None].repeat(len(self.log_likelihood), axis=1)
        self._condition(forms, given, None, self.log_likelihood)

    def has_settled(self, terms: Terms) -> bool:
        """Whether all the form's slots have been drawn, as they have if there are none."""
        return terms.keys() <= self.settled.keys()

    def _settled_value(self, terms: Terms) -> Any:
        total = None
        for slot, weight in terms.items():
            term = self.settled[slot] * weight
            total = term if total is None else total + term
        return total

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
            self._independent_from = self.used

    def _independent(self, terms: Terms) -> int | None:
        """The slot, if the form is a positive multiple of one that nothing has conditioned.

        Its distribution is then known without the joint Gaussian, even if the multiple differs by
        particle, which would otherwise cost a covariance for each.
        """
        if len(terms) != 1:
            return None
        ((slot, scale),) = terms.items()
        if slot < self._independent_from or slot in self.precisions:
            return None
        return slot if (scale if isinstance(scale, float) else scale[scale.argmin()]) > 0 else None

    def _settle_slot(self, slot: int, value: Numbers) -> Numbers:
        self.means[slot], self.covariances[:, slot, slot] = value, 0.0
        self._independent_from = slot + 1
        return value

    def _normals(self, count: int) -> Floats:
        """Neighbours often share an ancestor, and opposite draws spread them evenly about it."""
        normals = np.empty(count + count % 2)
        # The core's generator takes a third of the time of numpy's.
        span, stream = Span(0, 0, (count + 1) // 2, {}), self.rng.bit_generator.random_raw() >> 1
        normals[::2] = half = NORMAL.draw(span, stream, None, 0.0, 1.0)[0]
        np.negative(half, out=normals[1::2])
        return normals[:count]

    def _condition(
        self, h: Floats, given: Floats, precision: Gamma | None, log_likelihood: Floats
    ) -> None:
        joint.condition(self.means, self.covariances, h, given, log_likelihood, precision is None)
        self._independent_from = self.used
        if precision is not None:
            given = given[0]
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
