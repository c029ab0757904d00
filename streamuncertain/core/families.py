"""The built-in families of distribution: how each is drawn, and its density where it has one.

Parameters arrive as floats, as (rows, 1) arrays or, if they are uncertain, as blocks of draws.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from streamuncertain.core import noise
from streamuncertain.core.arrays import Floats
from streamuncertain.core.counts import count_quantile
from streamuncertain.core.evaluate import Span
from streamuncertain.core.graph import Array
from streamuncertain.core.noise import Records, branch

_ONE_RECORD = np.zeros(1, np.uint64)
_LOG_ROOT_2PI = math.log(2 * math.pi) / 2


def special() -> Any:
    """`scipy.special`, imported when first needed: Gaussian models never need it."""
    import scipy.special

    return scipy.special


@dataclass(frozen=True)
class Family:
    """A kind of distribution, such as the normal, apart from its parameters.

    `log_density(x, *parameters)` omits `log_constant(*parameters)`, and holds within the support.
    `extent(*parameters)` is (lowest, highest, centre, scale), with any further centres and scales.
    `quantile(shares, *parameters)` turns uniform shares into draws, and may overwrite them.
    """

    name: str
    draw: Callable[..., Array]
    log_density: Callable[..., Any] | None = None
    extent: Callable[..., tuple[Any, ...]] | None = None
    log_constant: Callable[..., Any] | None = None
    quantile: Callable[..., Any] | None = None

    def log_pdf(self, x: Any, *parameters: Any) -> Any:
        """The normalised log density, at any x."""
        assert self.log_density and self.extent and self.log_constant
        with np.errstate(divide="ignore", invalid="ignore"):
            low, high, *_ = self.extent(*parameters)
            inside = self.log_density(x, *parameters) + self.log_constant(*parameters)
        return np.where((x < low) | (x > high), -np.inf, inside)

    def __reduce__(self) -> str | tuple[Any, ...]:
        name = self.name.upper()
        return name if globals().get(name) is self else (Family, tuple(vars(self).values()))


def draw_unit(span: Span, stream: int, records: Records | None) -> Floats:
    """Uniform noise, strictly between 0 and 1."""
    records = _ONE_RECORD if records is None else records
    out = np.empty((len(records), span.count))
    noise.fill_uniform(out, stream, records, span.start)
    return out


def _stretch(out: Floats, offset: Any, scale: Any) -> Floats:
    out *= scale
    out += offset
    return out


def _normal(span: Span, stream: int, records: Records | None, mean: Any, sigma: Any) -> Floats:
    records = _ONE_RECORD if records is None else records
    out = np.empty((len(records), span.count))
    if type(sigma) is not float:
        noise.fill_normal(out, stream, records, span.start, 0.0, 1.0)
        return _stretch(out, mean, sigma)
    if type(mean) is float:
        noise.fill_normal(out, stream, records, span.start, mean, sigma)
    else:
        noise.fill_normal(out, stream, records, span.start, 0.0, sigma)
        out += mean
    return out


def _gamma(span: Span, stream: int, records: Records | None, shape: Any, scale: Any) -> Floats:
    records = _ONE_RECORD if records is None else records
    out = np.empty((len(records), span.count))
    shapes = np.full((len(records), np.shape(shape)[1] if np.ndim(shape) else 1), shape)
    small = shapes < 1
    noise.fill_gamma(out, stream, records, span.start, shapes + small)
    if small.any():  # Gamma(a) is Gamma(a + 1) times U^(1/a).
        out *= np.exp(np.log(draw_unit(span, branch(stream, 0), records)) * (small / shapes))
    out *= scale
    return out


def _student_t(
    span: Span, stream: int, records: Records | None, df: Any, centre: Any, scale: Any
) -> Floats:
    out = _normal(span, branch(stream, 1), records, 0.0, 1.0)
    precision = _gamma(span, stream, records, df / 2, 2 / df)
    out /= np.sqrt(precision, out=precision)
    return _stretch(out, centre, scale)


def _beta(span: Span, stream: int, records: Records | None, a: Any, b: Any) -> Floats:
    def log_gamma(shape: Any, number: int) -> Any:  # In logs, since small shapes underflow.
        boosted = _gamma(span, branch(stream, number), records, shape + 1, 1.0)
        unit = draw_unit(span, branch(stream, number + 1), records)
        return np.log(boosted) + np.log(unit) / shape

    out: Floats = 1 / (1 + np.exp(log_gamma(b, 0) - log_gamma(a, 2)))
    return out


def _inverting(name: str, quantile: Callable[..., Any], *density: Callable[..., Any]) -> Family:
    """A family that is drawn by passing uniform noise through its quantile function."""

    def draw(span: Span, stream: int, records: Records | None, *parameters: Any) -> Array:
        out: Array = quantile(draw_unit(span, stream, records), *parameters)
        return out

    return replace(Family(name, draw, *density), quantile=quantile)


def missing_where(missing: Any, draws: Array) -> Array:
    return np.where(missing, np.nan, draws) if np.any(missing) else draws


def count_below(unit: Floats, cumulative: Floats) -> Array:
    """For each draw, how many entries of its row's ascending table lie below it."""
    found = np.empty(unit.shape, np.int64)
    noise.search_rows(found, np.ascontiguousarray(cumulative), unit)
    return found


def _categorical(unit: Floats, cumulative: Floats) -> Array:
    return missing_where(np.isnan(cumulative[:, -1:]), count_below(unit, cumulative))


def _poisson(unit: Floats, mean: Any) -> Array:
    return count_quantile(unit, special().pdtr, (mean,), mean, mean, 0.0)


def _binomial(unit: Floats, n: Any, p: Any) -> Array:
    def cdf(count: Floats, n: Any, p: Any) -> Any:
        return np.where(count < n, special().betainc(n - count, count + 1, 1 - p), 1.0)

    odds = np.divide(p, 1 - p)
    return count_quantile(unit, cdf, (n, p), n * p, n * odds, odds)


def _triangular(unit: Floats, low: Any, mode: Any, high: Any) -> Array:
    rising = unit * (high - low)
    below = low + np.sqrt(rising * (mode - low))
    above = high - np.sqrt((high - low - rising) * (high - mode))
    draws: Array = np.where(below < mode, below, above)
    return draws


def _log_triangular(x: Any, low: Any, mode: Any, high: Any) -> Any:
    return np.log(np.fmin(np.divide(x - low, mode - low), np.divide(high - x, high - mode)))


def _certain(span: Span, stream: int, records: Records | None, values: Any) -> Array:
    out: Array = np.full((1 if records is None else len(records), span.count), values)
    return out


def _power_log(x: Any, exponent: Any) -> Any:
    return np.where(exponent == 0, 0.0, exponent * np.log(x))


NORMAL = Family(
    "normal",
    _normal,
    lambda x, mean, sigma: -0.5 * ((x - mean) / sigma) ** 2,
    lambda mean, sigma: (-math.inf, math.inf, mean, sigma),
    lambda mean, sigma: -np.log(sigma) - _LOG_ROOT_2PI,
    lambda unit, mean, sigma: mean + sigma * special().ndtri(unit),
)
UNIFORM = _inverting(
    "uniform",
    lambda unit, low, high: _stretch(unit, low, high - low),
    lambda x, low, high: 0.0 * x,
    lambda low, high: (low, high, (low + high) / 2, (high - low) / 2),
    lambda low, high: -np.log(high - low),
)
STUDENT_T = Family(
    "student_t",
    _student_t,
    lambda x, df, centre, scale: -(df + 1) / 2 * np.log1p(((x - centre) / scale) ** 2 / df),
    lambda df, centre, scale: (-math.inf, math.inf, centre, scale),
    lambda df, centre, scale: -special().betaln(df / 2, 0.5) - np.log(scale * np.sqrt(df)),
    lambda unit, df, centre, scale: centre + scale * special().stdtrit(df, unit),
)
RAYLEIGH = _inverting(
    "rayleigh",
    lambda unit, scale: scale * np.sqrt(-2 * np.log(unit)),
    lambda x, scale: np.log(x) - 0.5 * (x / scale) ** 2,
    lambda scale: (0.0, math.inf, scale, scale),
    lambda scale: -2 * np.log(scale),
)
EXPONENTIAL = _inverting(
    "exponential",
    lambda unit, scale: -scale * np.log(unit),
    lambda x, scale: -x / scale,
    lambda scale: (0.0, math.inf, scale, scale),
    lambda scale: -np.log(scale),
)
GAMMA = Family(
    "gamma",
    _gamma,
    lambda x, shape, scale: _power_log(x, shape - 1) - x / scale,
    lambda shape, scale: (0.0, math.inf, shape * scale, np.sqrt(shape) * scale),
    lambda shape, scale: -special().gammaln(shape) - shape * np.log(scale),
    lambda unit, shape, scale: scale * special().gammaincinv(shape, unit),
)
BETA = Family(
    "beta",
    _beta,
    lambda x, a, b: _power_log(x, a - 1) + _power_log(1 - x, b - 1),
    lambda a, b: (0.0, 1.0, a / (a + b), np.sqrt(a * b / (a + b + 1)) / (a + b)),
    lambda a, b: -special().betaln(a, b),
    lambda unit, a, b: special().betaincinv(a, b, unit),
)
LOGNORMAL = Family(
    "lognormal",
    lambda *arguments: np.exp(_normal(*arguments)),
    lambda x, mean, sigma: -0.5 * ((np.log(x) - mean) / sigma + sigma) ** 2,
    lambda mean, sigma: (0.0, math.inf, np.exp(mean), np.exp(mean) * sigma),
    lambda mean, sigma: sigma**2 / 2 - mean - np.log(sigma) - _LOG_ROOT_2PI,
    lambda unit, mean, sigma: np.exp(mean + sigma * special().ndtri(unit)),
)
TRIANGULAR = _inverting(
    "triangular",
    _triangular,
    _log_triangular,
    lambda low, mode, high: (low, high, mode, (high - low) / 4),
    lambda low, mode, high: np.log(2 / (high - low)),
)
BERNOULLI = _inverting("bernoulli", lambda unit, p: missing_where(p != p, unit < p))
CATEGORICAL = _inverting("categorical", _categorical)
POISSON = _inverting("poisson", _poisson)
BINOMIAL = _inverting("binomial", _binomial)
CERTAIN = Family("certain", _certain)
