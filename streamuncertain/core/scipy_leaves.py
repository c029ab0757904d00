"""Leaves from scipy.stats distributions."""

import functools
import math
from typing import Any

import numpy as np

from streamuncertain.core import families
from streamuncertain.core.distributions import leaf
from streamuncertain.core.evaluate import Span
from streamuncertain.core.families import Family
from streamuncertain.core.graph import Array, as_argument
from streamuncertain.core.noise import Records, branch
from streamuncertain.core.uncertain import Uncertain
from streamuncertain.errors import InputError


def from_scipy(distribution: Any) -> Uncertain:
    """A scipy.stats distribution with its parameters, such as `scipy.stats.weibull_min(1.5)`."""
    if hasattr(distribution, "icdf"):
        return _from_random_variable(distribution)
    if not hasattr(distribution, "dist"):
        raise InputError(
            "from_scipy() takes a frozen, one-dimensional scipy.stats distribution.",
            "Call it with its parameters, as in: scipy.stats.gamma(2.0)",
        )
    name, named = distribution.dist.name, tuple(distribution.kwds)
    given = len(distribution.args)
    parameters = (*distribution.args, *distribution.kwds.values())
    if np.isnan(distribution.support()).any():
        raise InputError(f"scipy's {name} does not allow the parameters {parameters}.")

    def call(method: str, *values: Any, **options: Any) -> Any:
        split = len(values) - len(parameters) + given
        options.update(zip(named, values[split:], strict=True))
        return getattr(distribution.dist, method)(*values[:split], **options)

    def extent(*values: Any) -> tuple[Any, Any, Any, Any]:
        lower, middle, upper = (call("ppf", share, *values) for share in (0.16, 0.5, 0.84))
        return *call("support", *values), middle, (upper - lower) / 2

    def draw(span: Any, stream: int, records: Any, *values: Any) -> Any:
        if records is None:  # scipy's own sampler is often far faster than its quantile function.
            return sampler._function(span, stream, None)
        noise = _KeyedGenerator(span, stream, records)
        try:
            return call("rvs", *values, size=(len(records), span.count), random_state=noise)
        except _NotKeyed:
            return call("ppf", families.draw_unit(span, stream, records), *values)

    sampler = Uncertain(lambda rng, n: distribution.rvs(size=n, random_state=rng))
    continuous = hasattr(distribution.dist, "logpdf")
    log_density = functools.partial(call, "logpdf") if continuous else None
    quantile = functools.partial(call, "ppf")
    family = Family(f"scipy {name}", draw, log_density, extent, quantile=quantile)
    value: Uncertain = leaf(family, None, *map(as_argument, parameters))
    return value


def _from_random_variable(variable: Any) -> Uncertain:
    """scipy's newer kind, such as `Normal(mu=1)`, `truncate(…)` or `Mixture(…)`."""
    low, high = variable.support()
    if np.ndim(low) or np.isnan(low):
        raise InputError(
            "the distribution's parameters must be single numbers that scipy allows.",
            "For one value per row, use a frozen distribution: scipy.stats.norm(means, sigmas).",
        )
    sampler = Uncertain(lambda rng, n: variable.sample(n, rng=rng))
    extent = [low, high]
    for part in getattr(variable, "components", [variable]):
        lower, middle, upper = part.icdf(np.array([0.16, 0.5, 0.84]))
        extent += [middle, (upper - lower) / 2]
    family = Family(
        f"scipy {type(variable).__name__}",
        sampler._function,
        variable.logpdf if variable.logpdf(middle) < math.inf else None,  # Infinite if discrete.
        lambda: tuple(extent),
        quantile=variable.icdf,
    )
    value: Uncertain = leaf(family, None)
    return value


class _NotKeyed(Exception):
    """A sampler asked for noise other than one number for each draw, as rejection does."""


def _keyed(family: Family, *fixed: float, **defaults: float | None) -> Any:
    """A method of numpy's generator. `defaults` are its parameters; `fixed` follow them."""

    def method(self: "_KeyedGenerator", *values: Any, **named: Any) -> Array:
        given = defaults | dict(zip([*defaults, "size"], values, strict=False)) | named
        return self._draw(family, given.pop("size", None), *given.values(), *fixed)

    return method


class _KeyedGenerator(np.random.Generator):
    """Feeds scipy's own samplers with keyed noise, so that a row draws the same in any slice."""

    def __init__(self, span: Span, stream: int, records: Records) -> None:
        super().__init__(_UNUSED_BITS)
        self._span, self._stream, self._records = span, stream, records

    def __getattribute__(self, name: str) -> Any:
        if not name.startswith("_") and name not in vars(_KeyedGenerator):
            raise _NotKeyed
        return super().__getattribute__(name)

    def _draw(self, family: Family, size: Any, *parameters: Any) -> Array:
        shape = len(self._records), self._span.count
        if size != shape:
            raise _NotKeyed
        self._stream = branch(self._stream, 7)
        numbers = (np.broadcast_to(p, shape) if np.ndim(p) else float(p) for p in parameters)
        columns = (p[:, :1] if np.ndim(p) and not p.strides[1] else p for p in numbers)  # type: ignore[index, union-attr]
        return family.draw(self._span, self._stream, self._records, *columns)

    random = _keyed(families.UNIFORM, 0.0, 1.0)
    uniform = _keyed(families.UNIFORM, low=0.0, high=1.0)
    standard_normal = _keyed(families.NORMAL, 0.0, 1.0)
    normal = _keyed(families.NORMAL, loc=0.0, scale=1.0)
    standard_exponential = _keyed(families.EXPONENTIAL, 1.0)
    standard_gamma = _keyed(families.GAMMA, 1.0, shape=None)
    gamma = _keyed(families.GAMMA, shape=None, scale=1.0)
    standard_t = _keyed(families.STUDENT_T, 0.0, 1.0, df=None)
    beta = _keyed(families.BETA, a=None, b=None)
    poisson = _keyed(families.POISSON, lam=1.0)
    binomial = _keyed(families.BINOMIAL, n=None, p=None)

    def chisquare(self, df: Any, size: Any = None) -> Any:
        return self.gamma(df / 2, 2.0, size)


_UNUSED_BITS = np.random.PCG64(0)
