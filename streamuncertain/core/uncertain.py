"""The Uncertain type (Bornholt, Mytkowicz and McKinley, 2014)."""

import functools
import importlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from streamuncertain.core import operations
from streamuncertain.core.evaluate import Program, Span, pages
from streamuncertain.core.graph import Array, Node, PerRow, as_argument, common_rows, select_rows
from streamuncertain.core.noise import Key, stream_seeded
from streamuncertain.core.operations import REPLACEMENTS
from streamuncertain.core.sprt import DELTA, ERROR_RATE, Decision, sprt_for
from streamuncertain.errors import InputError

if TYPE_CHECKING:
    from streamuncertain.core.budget import Budget
    from streamuncertain.core.conditioning import Posterior, Prior

Sampler = Callable[[np.random.Generator, int], Any]


def _module(name: str) -> Any:
    """One of the modules that build on this one. Each is imported when it is first needed."""
    return importlib.import_module(f"streamuncertain.core.{name}")


def _combine(function: Callable[..., Array], *operands: Any) -> "Uncertain":
    arguments = tuple(map(as_argument, operands))
    return Uncertain._of(function, arguments, common_rows(arguments))


def _operator(ufunc: np.ufunc) -> Callable[["Uncertain", Any], "Uncertain"]:
    function = REPLACEMENTS.get(ufunc, ufunc)

    def operator(self: "Uncertain", other: Any) -> "Uncertain":
        if type(other) is float or (type(other) is Uncertain and other.rows == self.rows):
            return Uncertain._of(function, (self, other), self.rows)
        return _combine(function, self, other)

    return operator


def _reflected(ufunc: np.ufunc) -> Callable[["Uncertain", Any], "Uncertain"]:
    function = REPLACEMENTS.get(ufunc, ufunc)

    def operator(self: "Uncertain", other: Any) -> "Uncertain":
        if type(other) is float:
            return Uncertain._of(function, (other, self), self.rows)
        return _combine(function, other, self)

    return operator


def _unary(ufunc: np.ufunc) -> Callable[["Uncertain"], "Uncertain"]:
    return lambda self: Uncertain._of(ufunc, (self,), self.rows)


class Uncertain(Node):
    """A random variable, or one per row. Operators build a graph; only questions draw from it.

    `Uncertain(sampler)` wraps any `sampler(rng, n)` that returns n independent draws, or an array
    of shape (rows, n) if `rows` is given.
    """

    __slots__ = ()
    __pandas_priority__ = 5000  # So that a Series leaves `series + value` to this class.

    def __init__(self, sampler: Sampler, *, rows: int | None = None, name: str = "sampler") -> None:
        if not callable(sampler):
            raise InputError(
                f"Uncertain() takes a function of (rng, n), not {type(sampler).__name__}.",
                "Use normal(mean, sigma), from_samples(array) or from_scipy(distribution).",
            )
        self._function = functools.partial(_draw_from_sampler, sampler, rows)
        self._arguments = (None if rows is None else PerRow(np.arange(rows)),)
        self._origin, self._label, self.rows = object(), name, rows

    def sample(self, n: int, seed: int | None = None) -> Array:
        """Independent draws, of shape (n,) or (rows, n).

        To draw several values together, use `su.sample(a, b, n=n)`: one seed does not join them.
        """
        return sample(self, n=n, seed=seed)[0]

    def pr(
        self,
        threshold: float = 0.5,
        seed: int | None = None,
        *,
        delta: float = DELTA,
        alpha: float = ERROR_RATE,
        beta: float = ERROR_RATE,
    ) -> Decision:
        """Test whether this condition's probability is above the threshold. See `Sprt`."""
        stream = None if seed is None else stream_seeded(seed)
        return sprt_for(threshold, delta, alpha, beta).decide(self, stream)

    def expected_value(self, seed: int | None = None, *, tolerance: float | None = None) -> Any:
        """The mean, or a condition's probability, with a standard error of at most `tolerance`.

        By default that is 0.1% of the mean or 0.4% of the standard deviation, whichever is more.
        A mean that cannot be had to that tolerance is an error.
        """
        return _module("means").expected_value(self, stream_seeded(seed), tolerance)

    mean = expected_value

    def std(self, seed: int | None = None) -> Any:
        """The standard deviation, good to about 0.1% (1% for each row) unless tails are long."""
        return _module("means").std(self, stream_seeded(seed))

    def cdf(self, x: Any, seed: int | None = None, *, tolerance: float = 0.002) -> Any:
        """The probability of being at most `x`, which is a number or an array."""
        return (self <= x).expected_value(seed, tolerance=tolerance)

    def quantile(
        self, q: float | Sequence[float], seed: int | None = None, *, samples: int | None = None
    ) -> Any:
        """The value below which a share `q` lies. Several shares make the first axis, as in numpy.

        It takes 50,000 draws, or 2,000 for each row, and more for a far tail.
        """
        return _module("summaries").quantile(self, q, stream_seeded(seed), samples)

    def interval(
        self, probability: float = 0.95, seed: int | None = None, *, samples: int | None = None
    ) -> tuple[Any, Any]:
        """The ends of the shortest interval that holds this probability.

        It takes a million draws, or 10,000 for each row. For a central interval, use `quantile`.
        """
        low, high = _module("summaries").interval(self, probability, stream_seeded(seed), samples)
        return low, high

    def correlation(self, other: "Uncertain", seed: int | None = None) -> Any:
        """Pearson's correlation with another value. It takes 250,000 draws, or 4,000 a row."""
        other = other.unwrapped() if hasattr(other, "unwrapped") else other  # A direction.
        return _module("correlation").correlation(self, other, stream_seeded(seed))

    def budget(self, seed: int | None = None, **inputs: "Uncertain") -> "Budget":
        """Where the spread comes from: from each named input, or else from each leaf."""
        from streamuncertain.core.budget import budget

        return budget(self, inputs, stream_seeded(seed))

    def given(self, evidence: "Uncertain") -> "Posterior":
        """This value where the evidence holds. Values given the same evidence stay dependent."""
        from streamuncertain.core.conditioning import given

        return given(self, evidence)

    def with_prior(self, prior: "Prior", *, key: Key | None = None) -> "Posterior":
        """Bayes' rule: this estimate times a distribution's density, or a log-density function."""
        from streamuncertain.core.conditioning import with_prior

        return with_prior(self, prior, key)

    def limit_draws(self, draws: Any) -> "Uncertain":
        """This value, backed by only so many independent draws (a number, or one per row).

        A test that involves it is undecided after that many: more would only repeat the pool.
        """
        table = as_argument(np.atleast_1d(draws))  # So a graph with no table need not be searched.
        table.rows = table.rows if np.ndim(draws) else None
        return _combine(operations.limit_draws, self, table)

    def plot(self, axes: Any = None, *, seed: int | None = 0, **style: Any) -> Any:
        """Draw a histogram, or each row's median and 95% band, and return the matplotlib axes."""
        from streamuncertain.core.display import plot

        return plot(self, axes, seed, style)

    def __repr__(self) -> str:
        from streamuncertain.core.display import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from streamuncertain.core.display import as_html

        return as_html(self)

    def __format__(self, style: str) -> str:
        """`f"{x:.2f}"` is the mean ± the standard deviation."""
        from streamuncertain.core.display import formatted

        return formatted(self, style) if style else repr(self)

    def __bool__(self) -> bool:
        if _caller() in ("numpy", "pandas"):
            raise _not_an_array()
        return bool(self.pr())

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        """Lets `np.sum([a, b])` work. `np.max([a, b])` goes on to compare, and is refused there."""
        if dtype != np.dtype(object) and not (dtype is None and _caller() == "numpy"):
            raise _not_an_array()
        holder = np.empty((), object)
        holder[()] = self
        return holder

    def __len__(self) -> int:
        if self.rows is None:
            raise TypeError("this is a single uncertain value, which has no rows")
        return self.rows

    def __float__(self) -> NoReturn:
        raise InputError(
            "an uncertain value is not one number.",
            "Use numpy's functions (np.sqrt, not math.sqrt), or ask for .expected_value().",
        )

    def __iter__(self) -> Iterator["Uncertain"]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: Any) -> "Uncertain":
        """Some rows, or one. They remain the same variables: `x[0] - x[0]` is 0."""
        len(self)  # Refuses a single value.
        if isinstance(index, Uncertain):
            raise InputError(
                "an uncertain value cannot choose rows, since each draw would choose others.",
                "For a condition, write np.where(condition, value, 0). For an index k, write "
                "np.sum(np.where(k == np.arange(len(value)), value, 0)).",
            )
        selected: Uncertain = select_rows(self, index)
        return selected

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc.nout != 1 or ufunc.signature:
            return _module("numpy_functions").ufunc_method(ufunc, method, inputs, options)
        if ufunc is np.equal or ufunc is np.not_equal:
            return _equality(ufunc, *inputs)
        function = REPLACEMENTS.get(ufunc, ufunc)
        for other in inputs:
            if type(other) is not Uncertain or other.rows != self.rows:
                return _combine(function, *inputs)
        return Uncertain._of(function, inputs, self.rows)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        return _module("numpy_functions").call(function, arguments, options)

    def __matmul__(self, other: Any) -> Any:
        return np.matmul(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return np.matmul(other, self)

    def conjugate(self) -> "Uncertain":
        """As every real number has. `np.std([a, b])` calls it."""
        return self

    def __round__(self, digits: int = 0) -> "Uncertain":
        return apply(np.round, self, digits)

    def __eq__(self, other: Any) -> "Uncertain":  # type: ignore[override]
        return NotImplemented if other is None else _equality(np.equal, self, other)

    def __ne__(self, other: Any) -> "Uncertain":  # type: ignore[override]
        return NotImplemented if other is None else _equality(np.not_equal, self, other)

    __hash__ = object.__hash__
    __lt__, __le__ = _operator(np.less), _operator(np.less_equal)
    __gt__, __ge__ = _operator(np.greater), _operator(np.greater_equal)
    __add__, __radd__ = _operator(np.add), _reflected(np.add)
    __sub__, __rsub__ = _operator(np.subtract), _reflected(np.subtract)
    __mul__, __rmul__ = _operator(np.multiply), _reflected(np.multiply)
    __truediv__, __rtruediv__ = _operator(np.divide), _reflected(np.divide)
    __floordiv__, __rfloordiv__ = _operator(np.floor_divide), _reflected(np.floor_divide)
    __mod__, __rmod__ = _operator(np.remainder), _reflected(np.remainder)
    __pow__, __rpow__ = _operator(np.power), _reflected(np.power)
    __and__, __rand__ = _operator(np.bitwise_and), _reflected(np.bitwise_and)
    __or__, __ror__ = _operator(np.bitwise_or), _reflected(np.bitwise_or)
    __xor__, __rxor__ = _operator(np.bitwise_xor), _reflected(np.bitwise_xor)
    __neg__, __pos__ = _unary(np.negative), _unary(np.positive)
    __abs__, __invert__ = _unary(np.absolute), _unary(np.invert)


def apply(function: Callable[..., Any], *arguments: Any, name: str | None = None) -> Uncertain:
    """Lift an elementwise function of arrays, which must leave its arguments unchanged.

    This trusts the function. `su.apply`, which is for users, checks it.

    It receives uncertain values as (rows, samples) blocks, per-row arrays as (rows, 1) and
    `PerRow` arrays as (rows, ...), for whichever rows are being drawn, perhaps on several threads.
    """
    operands = tuple(map(as_argument, arguments))
    rows = common_rows(operands)
    if rows is not None and not isinstance(function, np.ufunc):
        operands = tuple(_on_every_row(operand, rows) for operand in operands)
    return Uncertain._of(function, operands, rows, name)


def where(condition: Any, if_true: Any, if_false: Any) -> Uncertain:
    """Choose between two values, draw by draw."""
    return apply(operations.where, condition, if_true, if_false)


def sample(*values: Any, n: int, seed: int | None = None) -> tuple[Array, ...]:
    """`n` joint draws of these values: the same place in each array is the same draw."""
    if n < 0 or n != int(n):
        raise InputError(f"cannot take {n} draws.")
    span, found = Span(stream_seeded(seed), 0, int(n), {}), []
    for value in values:
        if not isinstance(value, Uncertain):
            value = _module("distributions").certain(value)
        draws = Program(value).draw(span)
        found.append(draws[0] if value.rows is None else draws)
    return tuple(found)


def _caller() -> str:
    """The package that called the special method which asks.

    numpy and pandas treat a list of values as Python objects, without a word to them. To order it
    they would decide `a > b` once, where each draw needs its own answer.
    """
    caller = sys._getframe(1).f_back
    return str(caller.f_globals.get("__name__", "") if caller else "").partition(".")[0]


def _not_an_array() -> InputError:
    return InputError(
        "numpy and pandas cannot hold or order uncertain values as they do numbers.",
        "Join single values as rows first, as in np.max(np.stack([a, b])); compare rows with "
        "np.maximum(a, b); or take draws with value.sample(n).",
    )


def _on_every_row(operand: Any, rows: int) -> Any:
    if isinstance(operand, Node) and operand.rows is None:
        return Uncertain._of(shared_by_rows, (operand, PerRow(np.empty((rows, 0)))), rows)
    return operand


def shared_by_rows(block: Array, rows: Array) -> Array:
    return block.repeat(len(rows), axis=0)


def _equality(compare: np.ufunc, left: Any, right: Any) -> Uncertain:
    for value, other in ((left, right), (right, left)):
        if isinstance(value, Uncertain) and value.rows != 0:
            _require_comparable(value, other)
    return _combine(REPLACEMENTS[compare], left, right)


def _require_comparable(value: Uncertain, other: Any) -> None:
    """Judged from a few draws, since a sampler or a function does not say what it gives."""
    rows = np.arange(0, value.rows, 1 + value.rows // 16) if value.rows else None
    block = Program(value).draw(Span(0, 0, 64, {}), rows)
    if isinstance(other, str) and block.dtype.kind in "fiub":
        raise InputError(
            f"this value is a number, so it never equals {other!r}.",
            "Compare it with a number; for a network's node, write variables.match({node: state}).",
        )
    if block.dtype.kind == "f" and any(len(set(row[row > np.floor(row)])) > 60 for row in block):
        raise InputError(
            "a continuous value is never exactly equal to another.",
            "Say how near counts as equal: abs(a - b) < 0.5.",
        )


def _draw_from_sampler(
    sampler: Sampler, rows: int | None, span: Span, stream: int, wanted_rows: Array | None
) -> Array:
    parts = []
    for first, size, wanted in pages(span):
        draws = np.asarray(sampler(np.random.default_rng([stream, first]), size))
        if draws.shape != (shape := (size,) if rows is None else (rows, size)):
            raise InputError(
                f"the sampler returned shape {draws.shape} where {shape} was asked for.",
                "It should return n draws, as in: lambda rng, n: rng.gamma(2.0, size=n)",
            )
        parts.append(draws[None, wanted] if wanted_rows is None else draws[wanted_rows, wanted])
    return operations.widened(np.concatenate(parts, axis=1))
