"""What a model function draws and observes with. Parameters may be numbers or other variables."""

import inspect
import math
import operator
from collections.abc import Callable
from contextvars import ContextVar
from functools import lru_cache, wraps
from typing import Any

import numpy as np

from streamuncertain.core import families
from streamuncertain.core.arrays import Floats
from streamuncertain.core.covariance import covariance_factor
from streamuncertain.errors import InputError
from streamuncertain.filtering import laws
from streamuncertain.filtering.conjugate import Dirichlet, Gamma, Numbers
from streamuncertain.filtering.failures import FilterError
from streamuncertain.filtering.variable import (
    Affine,
    Law,
    Pending,
    Power,
    Variable,
    Vector,
    elementwise,
    value_of,
)
from streamuncertain.filtering.vector import LinearVector, is_plain
from streamuncertain.filtering.world import World, stale

RUNNING: ContextVar[World] = ContextVar("the step that is running")
_NUMBERS = (float, int)
_VECTORS = (LinearVector, np.ndarray, list, tuple)


def _across_vectors(distribution: Callable[..., Variable]) -> Callable[..., Any]:
    """Let vectors of parameters give a vector of independent variables."""

    @wraps(distribution)
    def broadcast(*parameters: Any, **named: Any) -> Any:
        if not any(isinstance(each, _VECTORS) for each in (*parameters, *named.values())):
            return distribution(*parameters, **named)
        ordered = inspect.signature(distribution).bind(*parameters, **named)
        ordered.apply_defaults()
        return elementwise(distribution, *ordered.args)

    return broadcast


def observe(variable: Any, value: Any) -> None:
    """Condition on the variable, or vector, having this value. None and NaN are missing data."""
    if type(variable) is LinearVector and _observe_whole(variable, value):
        return
    if isinstance(variable, _VECTORS):
        if value is not None and np.shape(value) != np.shape(variable):
            raise InputError(
                f"observe() got variables of shape {np.shape(variable)}, "
                f"but values of shape {np.shape(value)}."
            )
        elementwise(observe, variable, value)
    elif not isinstance(variable, Variable):
        raise InputError(
            f"observe() needs a model's variable first, but got {type(variable).__name__}.",
            "Write observe(normal(x, 1), reading), with normal from streamuncertain.filtering.",
        )
    elif variable.world.ended:
        raise stale()
    elif value is not None and not math.isnan(value):
        variable.observe(float(value))


def _observe_whole(vector: LinearVector, value: Any) -> bool:
    """Observe all its elements at once, if it is still linear and every value is there."""
    values, forms, world = np.asarray(value), vector.forms(), vector.world
    if not forms or not is_plain(values) or values.shape != (len(forms.matrix),):
        return False
    values = values.astype(float, copy=False) if vector.offsets is None else values - vector.offsets
    if math.isnan(sum(values.tolist())):
        return False
    world.observe_forms(forms.over(len(world.means)), values)
    return True


def normal(mean: Any, sigma: Any) -> Any:
    """A Gaussian, or a vector of independent ones."""
    if isinstance(mean, _VECTORS) or isinstance(sigma, _VECTORS):
        if type(mean) is LinearVector and mean.forms():
            if isinstance(sigma, _NUMBERS):
                return mean.with_noise(sigma, _diagonal, sigma)
            if is_plain(sigma) and sigma.shape == (len(mean),):
                return mean.with_noise((sigma.tobytes(), sigma.dtype), _diagonal, sigma)
        return elementwise(normal, mean, sigma)
    world = _world()
    slot = world.new_slot()
    if isinstance(sigma, _NUMBERS) and 0 <= sigma < math.inf:
        scale: Numbers = float(sigma)
    elif precision := _undrawn(sigma, Gamma, -0.5):
        scale, world.precisions[slot] = sigma.factor, precision
    else:
        scale = _within("sigma", sigma, 0)
    if not isinstance(mean, Variable):
        return Affine(world, {slot: scale}, float(mean))
    if mean.world is not world:
        raise stale()
    centre = mean.affine()
    return Affine(world, {**centre.terms, slot: scale}, centre.offset)


def _diagonal(sigma: Any, size: int) -> Floats:
    return np.diag(_check("sigma", np.full(size, sigma, float), 0, math.inf))


def multivariate_normal(mean: Any, covariance: Any) -> Any:
    """A Gaussian vector. The covariance may be singular, and the mean one number for all.

    A plain matrix times an `inverse_gamma` keeps that exact. Other variables in it are drawn.
    """
    covariance = np.asarray(covariance)
    if covariance.dtype != object:
        key = covariance.astype(float, copy=False).tobytes(), covariance.shape
        if type(mean) is LinearVector and mean.forms():
            return mean.with_noise(key, _factor, key)
    size = len(mean) if np.ndim(mean) else len(np.atleast_1d(covariance))
    world, sigma = _world(), 1.0
    if covariance.dtype != object:
        factor = _factor(key, size).tolist()
    elif (common := _common_variance(covariance)) is not None:
        matrix = np.array([getattr(each, "factor", 0.0) for each in covariance.flat])
        factor, sigma = _factor((matrix.tobytes(), covariance.shape), size).tolist(), common**0.5
    else:
        drawn = _table([value_of(each) for each in covariance.flat]).T
        factors = covariance_factor(_square(drawn.reshape(-1, *covariance.shape), size))
        factor = factors[0].tolist() if len(factors) == 1 else factors.transpose(1, 2, 0)
    slots = [slot for _ in range(size) for slot in normal(0.0, sigma).terms]
    noise = [Affine(world, dict(zip(slots, row, strict=True)), 0.0) for row in factor]
    return np.fromiter(map(operator.add, noise, mean if np.ndim(mean) else [mean] * size), object)


def _common_variance(covariance: Vector) -> Any:
    """The inverse-gamma variable of which every entry is a plain multiple, if there is one."""
    entries: list[Any] = [
        each for each in covariance.flat if isinstance(each, Variable) or each != 0
    ]
    priors = {_undrawn(each, Gamma, -1) for each in entries}
    if len(priors) != 1 or None in priors or any(np.ndim(each.factor) for each in entries):
        return None
    return Power(_world(), priors.pop(), exponent=-1)


@lru_cache(maxsize=16)
def _factor(covariance: tuple[bytes, tuple[int, ...]], size: int) -> Floats:
    """Cached, since most models give the same covariance at every step."""
    numbers, shape = covariance
    factor: Floats = covariance_factor(_square(np.frombuffer(numbers).reshape(1, *shape), size))[0]
    return factor


def _square(covariances: Floats, size: int) -> Floats:
    if covariances.shape[1:] != (size, size):
        raise InputError(f"the covariance must be symmetric, and {size} by {size}.")
    return covariances


@_across_vectors
def gamma(shape: Any, scale: Any = 1.0) -> Variable:
    """Stays exact as the rate of a `poisson`, or as a precision: normal(x, 1 / np.sqrt(it))."""
    return Power(_world(), Gamma(_positive("shape", shape), 1 / _positive("scale", scale)))


@_across_vectors
def inverse_gamma(shape: Any, scale: Any = 1.0) -> Variable:
    """Stays exact as a variance: normal(x, np.sqrt(it))."""
    prior = Gamma(_positive("shape", shape), _positive("scale", scale))
    return Power(_world(), prior, exponent=-1)


def exponential(scale: Any = 1.0) -> Any:
    return gamma(1.0, scale)


def dirichlet(counts: Any) -> Vector:
    """Stays exact as the probabilities of a `categorical`."""
    prior = Dirichlet(_table([_positive("a count", count) for count in counts]))
    return np.array([Power(_world(), prior, index) for index in range(prior.size)], dtype=object)


@_across_vectors
def beta(a: Any, b: Any) -> Variable:
    """Stays exact as the probability of a `bernoulli` or a `binomial`."""
    share: Variable = dirichlet([a, b])[0]
    return share


def bernoulli(p: Any) -> Any:
    return binomial(1, p)


@_across_vectors
def binomial(trials: Any, p: Any) -> Variable:
    def law() -> Law:
        count = _within("trials", trials, 0)
        if np.any(count % 1):
            raise FilterError("trials must be a whole number.")
        if (prior := _shares_of(p)) and prior.size == 2:
            return laws.BetaBinomial(count, prior, p.index)
        return laws.Binomial(count, _within("p", p, 0, 1))

    return Pending(_world(), law)


def categorical(probabilities: Any) -> Variable:
    """The index of one outcome."""

    def law() -> Law:
        prior = _shares_of(probabilities[0])
        order = [each.index for each in probabilities if prior and _shares_of(each) is prior]
        if prior and order == list(range(prior.size)) and len(order) == len(probabilities):
            return laws.Categorical(prior.counts, prior)
        weights = _table([_within("p", each, 0) for each in probabilities])
        _check("the sum of the probabilities", weights.sum(axis=0), math.ulp(0), math.inf)
        return laws.Categorical(weights)

    return Pending(_world(), law)


@_across_vectors
def poisson(rate: Any) -> Variable:
    def law() -> Law:
        if prior := _undrawn(rate, Gamma, 1):
            return laws.GammaPoisson(prior, _check("rate", rate.factor, 0, math.inf))
        return laws.Poisson(_within("rate", rate, 0))

    return Pending(_world(), law)


@_across_vectors
def uniform(low: Any, high: Any) -> Variable:
    def law() -> Law:
        _check("high - low", value_of(high) - value_of(low), math.ulp(0), math.inf)
        return laws.Continuous(families.UNIFORM, value_of(low), value_of(high))

    return Pending(_world(), law)


@_across_vectors
def student_t(df: Any, centre: Any = 0.0, scale: Any = 1.0) -> Variable:
    def law() -> Law:
        parameters = _positive("df", df), value_of(centre), _positive("scale", scale)
        return laws.Continuous(families.STUDENT_T, *parameters)

    return Pending(_world(), law)


@_across_vectors
def rayleigh(scale: Any) -> Variable:
    return Pending(_world(), lambda: laws.Continuous(families.RAYLEIGH, _positive("scale", scale)))


@_across_vectors
def lognormal(mean: Any, sigma: Any) -> Variable:
    def law() -> Law:
        return laws.Continuous(families.LOGNORMAL, value_of(mean), _positive("sigma", sigma))

    return Pending(_world(), law)


def where(condition: Any, one: Any, other: Any) -> Any:
    """`one` in the particles where the condition holds, else `other`. Gaussians stay exact."""
    if any(isinstance(each, _VECTORS) for each in (condition, one, other)):
        return elementwise(where, condition, one, other)
    holds = value_of(condition)
    if isinstance(holds, float):
        return one if holds else other
    world = _world()
    a, b = (Affine(world, {}, 0.0) + each for each in (one, other))
    terms: dict[int, Numbers] = {
        slot: np.where(holds, a.terms.get(slot, 0.0), b.terms.get(slot, 0.0))
        for slot in a.terms | b.terms
    }
    return Affine(world, terms, np.where(holds, a.offset, b.offset))


def _world() -> World:
    try:
        return RUNNING.get()
    except LookupError:
        raise InputError(
            "the distributions of streamuncertain.filtering work only inside a model.",
            "Run the model with Filter(model).step(…), or use streamuncertain.normal and its kin.",
        ) from None


def _undrawn(parameter: Any, family: type, exponent: float) -> Any:
    """The prior of this family, not yet drawn, of which the parameter is that power; or None."""
    if not isinstance(parameter, Power) or parameter.exponent != exponent:
        return None
    if parameter.world.ended:
        raise stale()
    prior = parameter.prior
    return prior if isinstance(prior, family) and prior.value is None else None


def _shares_of(parameter: Any) -> Dirichlet | None:
    prior: Dirichlet | None = _undrawn(parameter, Dirichlet, 1)
    return prior if prior and np.all(parameter.factor == 1) else None


def _table(rows: list[Numbers]) -> Floats:
    return np.reshape(np.broadcast_arrays(*rows), (len(rows), -1))


def _positive(name: str, parameter: Any) -> Numbers:
    return _within(name, parameter, math.ulp(0))


def _within(name: str, parameter: Any, low: float, high: float = math.inf) -> Numbers:
    return _check(name, value_of(parameter), low, high)


def _check(name: str, value: Numbers, low: float, high: float) -> Numbers:
    if isinstance(value, float):
        least = most = value
    else:  # These are quicker than min and max, and find a NaN too.
        least, most = value.item(value.argmin()), value.item(value.argmax())
    if least >= low and most <= high and most < math.inf:
        return value
    need = "positive" if low else "zero or more" if high == math.inf else "between 0 and 1"
    raise FilterError(f"{name} must be {need}, but is {most if least >= low else least:g}.")
