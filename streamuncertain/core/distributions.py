"""The leaves of a graph.

A parameter is a number, an array with one number per row, or uncertain.
A NaN among per-row parameters is missing data, and gives that row NaN draws.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from streamuncertain.core import families
from streamuncertain.core.covariance import covariance_factor
from streamuncertain.core.density import family_of
from streamuncertain.core.families import Family
from streamuncertain.core.graph import NO_NOISE, Array, Node, PerRow, as_argument, common_rows
from streamuncertain.core.noise import Key, stream_named
from streamuncertain.core.operations import widened
from streamuncertain.core.uncertain import Sampler, Uncertain, apply
from streamuncertain.errors import InputError

Parameter: TypeAlias = "ArrayLike | Uncertain"

_HOLDS: dict[str, Callable[[Any], Any]] = {
    (_FINITE := "finite"): lambda x: abs(x) < math.inf,
    (_SPREAD := "0 or more"): lambda x: x >= 0,
    (_POSITIVE := "above 0 and finite"): lambda x: (x > 0) & (x < math.inf),
    (_PROBABILITY := "between 0 and 1"): lambda x: (x >= 0) & (x <= 1),
    (_MEAN_COUNT := "between 0 and 10¹²"): lambda x: (x >= 0) & (x <= 1e12),
    (_COUNT := "a whole number, at most 10¹²"): lambda x: (x >= 0) & (x <= 1e12) & (x % 1 == 0),
}


def leaf(family: Family, key: Key | None, *parameters: Any, kind: Any = Uncertain) -> Any:
    """A leaf's arguments are its records, or None for a single value, and then its parameters."""
    records = None
    if key is not None and key.record is not None:
        records = PerRow(np.array(key.record, np.uint64))
    rows = common_rows((records, *parameters))
    uncertain = any(isinstance(parameter, Node) for parameter in parameters)
    if records is None and (uncertain or any(type(each) is PerRow for each in parameters)):
        count = 1 if rows is None else rows
        records = PerRow(np.zeros(count, np.uint64) if key else np.arange(count, dtype=np.uint64))
        records.rows = rows
    origin = object() if key is None else stream_named(f"{family.name} {key.name}")
    if uncertain:  # Its label names no family, since it no longer has the family's density.
        draw = functools.partial(_draw, family)
        return kind._of(draw, (records, *parameters), rows, family.name, origin)
    label = (family, key and key.name)
    return kind._of(family.draw, (records, *parameters), rows, label, origin)


def _draw(family: Family, *arguments: Any) -> Array:
    return family.draw(*arguments)


def drawn_family(node: Node) -> Family | None:
    """The family that a leaf is drawn from, even if its parameters are uncertain."""
    if isinstance(node._function, functools.partial) and node._function.func is _draw:
        family: Family = node._function.args[0]
        return family
    return family_of(node)


def _checked_draws(name: str, rule: str, draws: Array) -> Array:
    draws = np.asarray(draws, float)
    if (wrong := ~_HOLDS[rule](draws) & ~np.isnan(draws)).any():
        raise InputError(
            f"{name} was drawn as {draws[wrong][0]:.3g}, but must be {rule}.",
            "Give it a distribution within that range, such as lognormal, beta or truncated(…).",
        )
    return draws


def _parameter(name: str, value: Any, demand: str) -> Any:
    if isinstance(value, Uncertain):
        return apply(functools.partial(_checked_draws, name, demand), value, name=name)
    holds = _HOLDS[demand]
    numbers = np.asarray(value, float)
    if not numbers.ndim:
        if not holds(number := float(numbers)):
            raise InputError(f"{name} is {value}, but must be {demand}.")
        return number
    argument = as_argument(numbers)
    if not (valid := holds(numbers)).all() and (wrong := ~valid & ~np.isnan(numbers)).any():
        row = wrong.argmax()
        raise InputError(f"{name} is {numbers[row]} in row {row}, but must be {demand}.")
    return argument


def _leaf(family: Family, key: Key | None, **parameters: tuple[Any, str]) -> Uncertain:
    checked = [_parameter(name, *parameter) for name, parameter in parameters.items()]
    value: Uncertain = leaf(family, key, *checked)
    return value


_UNNAMED_NORMAL = (families.NORMAL, None)


def normal(mean: Parameter = 0.0, sigma: Parameter = 1.0, *, key: Key | None = None) -> Uncertain:
    plain = key is None and type(mean) is float and type(sigma) is float
    if plain and sigma >= 0 and math.isfinite(mean):  # type: ignore[arg-type, operator]
        # Checking plain numbers through numpy would cost more than deciding on them.
        draw = families.NORMAL.draw
        return Uncertain._of(draw, (None, mean, sigma), None, _UNNAMED_NORMAL, object())
    if isinstance(mean, Uncertain):  # As a sum it keeps its density, which priors can use.
        return mean + normal(0.0 if mean.rows is None else np.zeros(mean.rows), sigma, key=key)
    return _leaf(families.NORMAL, key, mean=(mean, _FINITE), sigma=(sigma, _SPREAD))


def uniform(low: Parameter = 0.0, high: Parameter = 1.0, *, key: Key | None = None) -> Uncertain:
    low, high = _rising(low=low, high=high)
    return _leaf(families.UNIFORM, key, low=(low, _FINITE), high=(high, _FINITE))


def triangular(
    low: Parameter, mode: Parameter, high: Parameter, *, key: Key | None = None
) -> Uncertain:
    """Between `low` and `high`, and likeliest at `mode`."""
    low, mode, high = _rising(low=low, mode=mode, high=high)
    family = families.TRIANGULAR
    return _leaf(family, key, low=(low, _FINITE), mode=(mode, _FINITE), high=(high, _FINITE))


def _rising(**limits: Any) -> Iterable[Any]:
    """The limits, which may not be out of order. Uncertain ones are checked as they are drawn."""
    for first, second in itertools.pairwise(list(limits)):
        lower, upper = limits[first], limits[second]
        if isinstance(lower, Uncertain) or isinstance(upper, Uncertain):
            check = functools.partial(_checked_upper, first, second)
            limits[second] = apply(check, lower, upper, name=second)
            continue
        if np.ndim(lower) and np.ndim(upper):
            common_rows((as_argument(lower), as_argument(upper)))
        if np.greater(lower, upper).any():
            raise InputError(f"{first} must not be above {second}.")
    return limits.values()


def _checked_upper(first: str, second: str, lower: Any, upper: Any) -> Array:
    if np.greater(lower, upper).any():
        raise InputError(
            f"{first} was drawn above {second}.",
            f"Keep them in order: truncate one, or write {second} as {first} plus a width.",
        )
    return np.broadcast_arrays(lower, upper)[1]


def student_t(
    df: Parameter, centre: Parameter = 0.0, scale: Parameter = 1.0, *, key: Key | None = None
) -> Uncertain:
    """Like a normal, with tails that are heavier the fewer the degrees of freedom."""
    family = families.STUDENT_T
    return _leaf(family, key, df=(df, _POSITIVE), centre=(centre, _FINITE), scale=(scale, _SPREAD))


def rayleigh(scale: Parameter = 1.0, *, key: Key | None = None) -> Uncertain:
    """The length of a two-dimensional normal error, with `scale` on each axis."""
    return _leaf(families.RAYLEIGH, key, scale=(scale, _SPREAD))


def exponential(scale: Parameter = 1.0, *, key: Key | None = None) -> Uncertain:
    """`scale` is the mean."""
    return _leaf(families.EXPONENTIAL, key, scale=(scale, _SPREAD))


def gamma(shape: Parameter, scale: Parameter = 1.0, *, key: Key | None = None) -> Uncertain:
    return _leaf(families.GAMMA, key, shape=(shape, _POSITIVE), scale=(scale, _SPREAD))


def beta(a: Parameter, b: Parameter, *, key: Key | None = None) -> Uncertain:
    return _leaf(families.BETA, key, a=(a, _POSITIVE), b=(b, _POSITIVE))


def lognormal(
    mean: Parameter = 0.0, sigma: Parameter = 1.0, *, key: Key | None = None
) -> Uncertain:
    """`mean` and `sigma` are those of the logarithm."""
    return _leaf(families.LOGNORMAL, key, mean=(mean, _FINITE), sigma=(sigma, _SPREAD))


def bernoulli(p: Parameter = 0.5, *, key: Key | None = None) -> Uncertain:
    """A condition that holds with probability `p`."""
    return _leaf(families.BERNOULLI, key, p=(p, _PROBABILITY))


def poisson(mean: Parameter, *, key: Key | None = None) -> Uncertain:
    return _leaf(families.POISSON, key, mean=(mean, _MEAN_COUNT))


def binomial(n: Parameter, p: Parameter, *, key: Key | None = None) -> Uncertain:
    return _leaf(families.BINOMIAL, key, n=(n, _COUNT), p=(p, _PROBABILITY))


def categorical(probabilities: ArrayLike, *, key: Key | None = None) -> Uncertain:
    """An index, drawn in proportion to weights of shape (k,) or (rows, k)."""
    weights = np.asarray(probabilities, float)
    if weights.ndim not in (1, 2) or not weights.shape[-1]:
        raise InputError(f"probabilities have shape {weights.shape}, not (k,) or (rows, k).")
    cumulative = np.atleast_2d(weights).cumsum(axis=1)
    total = cumulative[:, -1:]
    if (weights < 0).any() or ((total == 0) | (total == math.inf)).any():
        raise InputError("probabilities must be finite, none negative and not all 0.")
    table = PerRow(cumulative / total)
    if weights.ndim == 1:
        table.rows = None
    value: Uncertain = leaf(families.CATEGORICAL, key, table)
    return value


def certain(values: ArrayLike, *, key: Key | None = None) -> Uncertain:
    """A value with no uncertainty."""
    value: Uncertain = leaf(families.CERTAIN, key or Key(""), as_argument(values))
    value._origin = NO_NOISE
    return value


def from_samples(
    samples: ArrayLike, weights: ArrayLike | None = None, *, key: Key | None = None
) -> Uncertain:
    """One of these values at random; shape (rows, n) gives each row its own.

    The samples are taken as the whole distribution. If they only stand for one, as particles do,
    add `.limit_draws(effective_size)`.
    """
    pool = widened(np.array(samples))
    if pool.ndim not in (1, 2) or not pool.shape[-1]:
        raise InputError(f"the samples have shape {pool.shape}, not (n,) or (rows, n) with n > 0.")
    size = pool.shape[-1]
    if weights is None:
        ends = size if pool.ndim == 1 else np.full(len(pool), size)
        index = apply(np.floor, uniform(0.0, ends, key=key))
    elif np.shape(weights) == pool.shape:
        index = categorical(weights, key=key)
    else:
        raise InputError(f"the weights have shape {np.shape(weights)}, the samples {pool.shape}.")
    table = PerRow(np.atleast_2d(pool))
    if pool.ndim == 1:
        table.rows = None
    return apply(pick_from_pool, index, table, name="from_samples")


def pick_from_pool(index: Array, pool: Array) -> Array:
    missing = np.isnan(index[:, :1])
    places = np.where(missing, 0, index).astype(np.int64)
    picked = pool[0][places] if len(pool) == 1 else np.take_along_axis(pool, places, axis=1)
    return np.where(missing, np.nan, picked) if missing.any() else picked


def mixture(
    components: Sequence[Any], weights: ArrayLike | None = None, *, key: Key | None = None
) -> Uncertain:
    """One of these values in each draw, in proportion to weights of shape (k,) or (rows, k)."""
    weights = np.ones(len(components)) if weights is None else np.asarray(weights, float)
    if weights.shape[-1:] != (len(components),):
        raise InputError(f"there are {len(components)} components, but {weights.shape} weights.")
    rows = common_rows(map(as_argument, components))
    if rows is not None and weights.ndim == 1:  # Each row makes its own choice.
        weights = np.tile(weights, (rows, 1))
    return apply(_choose, categorical(weights, key=key), *components, name="mixture")


def _choose(index: Array, *components: Any) -> Array:
    chosen = components[0]
    for place, component in enumerate(components):
        chosen = np.where(index == place, component, chosen)
    return families.missing_where(np.isnan(index), chosen)


def multivariate_normal(mean: Parameter, covariance: ArrayLike) -> Uncertain:
    """Correlated normals, as the rows of one value, which `a, b = …` unpacks."""
    factor = covariance_factor(np.asarray(covariance, float))
    errors: Uncertain = normal(np.zeros(len(factor)), 1.0) @ factor.T
    return errors + mean


def joint(sampler: Sampler) -> Any:
    """Values that are drawn together, and so stay dependent.

    `sampler(rng, n)` returns a tuple or a dict of arrays of n draws; this returns the same of
    uncertain values. The sampler is called once here, to learn what it returns.
    """
    example = sampler(np.random.default_rng(0), 2)
    names = list(example) if isinstance(example, Mapping) else range(len(example))

    def together(rng: np.random.Generator, n: int) -> Array:
        draws = sampler(rng, n)
        return np.rec.fromarrays([draws[name] for name in names])

    draw = Uncertain(together, name="joint sampler")
    parts = {
        name: apply(itemgetter(f"f{at}"), draw, name=str(name)) for at, name in enumerate(names)
    }
    return parts if isinstance(example, Mapping) else tuple(parts.values())
