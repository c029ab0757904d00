"""A model's variables. Each stays symbolic until a use forces all particles to draw it."""

import operator
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from streamuncertain.core.arrays import Floats
from streamuncertain.errors import InputError
from streamuncertain.filtering.conjugate import Numbers, Prior
from streamuncertain.filtering.world import Terms, World, stale

Vector = NDArray[np.object_]
"""Variables in a numpy array, which brings indexing, sums and `@`."""


class VectorLike:
    """What stands for a `Vector`, and becomes one under `np.asarray`."""

    __slots__ = ()


ARRAYS = (np.ndarray, VectorLike)


def _forcing(ufunc: np.ufunc, reflected: bool = False) -> Callable[..., Any]:
    def method(self: "Variable", *others: Any) -> Any:
        operands = (*others, self) if reflected else (self, *others)
        return self.__array_ufunc__(ufunc, "__call__", *operands)

    return method


class Variable:
    """One random number. Operators and numpy's ufuncs work on it, as on an `Uncertain`."""

    __slots__ = ("world",)
    world: World

    def value(self) -> Numbers:
        """Each particle's draw, made now if it has not been."""
        raise NotImplementedError

    def observe(self, value: float) -> None:
        raise NotImplementedError

    def affine(self) -> "Affine":
        return Affine(self.world, {}, self.value())

    def __add__(self, other: Any) -> Any:
        return self.affine() + other

    def __mul__(self, other: Any) -> Any:
        return self.affine() * other

    def __pow__(self, exponent: Any) -> Any:
        return _by_value(self.world, np.float_power, self, exponent)

    def __radd__(self, other: Any) -> Any:
        return self + other

    def __rmul__(self, other: Any) -> Any:
        return self * other

    def __neg__(self) -> Any:
        return self * -1.0

    def __pos__(self) -> Any:
        return self

    def __sub__(self, other: Any) -> Any:
        return self + -1.0 * other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __truediv__(self, other: Any) -> Any:
        return self * other**-1.0

    def __rtruediv__(self, other: Any) -> Any:
        return self**-1.0 * other

    __lt__, __le__ = _forcing(np.less), _forcing(np.less_equal)
    __gt__, __ge__ = _forcing(np.greater), _forcing(np.greater_equal)
    __eq__, __ne__ = _forcing(np.equal), _forcing(np.not_equal)
    __and__ = __rand__ = _forcing(np.logical_and)
    __or__ = __ror__ = _forcing(np.logical_or)
    __invert__, __abs__ = _forcing(np.logical_not), _forcing(np.absolute)
    __mod__, __floordiv__ = _forcing(np.remainder), _forcing(np.floor_divide)
    __rpow__ = _forcing(np.float_power, reflected=True)

    def __bool__(self) -> bool:
        value = self.value()
        if np.size(value) > 1:
            raise InputError(
                "a model cannot branch on a random variable: all particles run it at once.",
                "Write where(condition, one, other) in place of `if`, and & or | for `and`, `or`. "
                "Compare a vector one element at a time.",
            )
        return bool(value)

    def __index__(self) -> int:
        """See `branches.py`."""
        return self.world.index(self.value())

    def __float__(self) -> float:
        raise InputError(
            "a random variable was used where only a plain number can be.",
            "Use numpy's functions in place of math's, such as np.exp(x).",
        )

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            return NotImplemented
        for each in inputs:
            if isinstance(each, VectorLike) or (isinstance(each, np.ndarray) and each.ndim):
                return elementwise(ufunc, *inputs)
        if ufunc in _SYMBOLIC:
            operands = (each if isinstance(each, Variable) else float(each) for each in inputs)
            return _SYMBOLIC[ufunc](*operands)
        return _by_value(self.world, ufunc, *inputs)


# numpy applies `np.exp` and the like to a vector by calling each element's method of that name.
for _name, _function in vars(np).items():
    if isinstance(_function, np.ufunc):
        setattr(Variable, _name, _forcing(_function))


class Affine(Variable):
    """An offset plus a linear form over the joint Gaussian. With no terms, it has been drawn."""

    __slots__ = ("offset", "terms")

    def __init__(self, world: World, terms: Terms, offset: Numbers) -> None:
        self.world, self.terms, self.offset = world, terms, offset

    def value(self) -> Numbers:
        if self.world.ended:
            raise stale()
        if self.terms:
            self.terms, self.offset = {}, self.offset + self.world.draw(self.terms)
        return self.offset

    def observe(self, value: float) -> None:
        if not self.terms:
            raise _already_drawn()
        self.world.observe(self.terms, value - self.offset)
        self.terms, self.offset = {}, value

    def affine(self) -> "Affine":
        return self

    def __add__(self, other: Any) -> Any:
        if type(other) is not Affine:
            if isinstance(other, ARRAYS):
                return elementwise(operator.add, self, other)
            if not isinstance(other, Variable):
                return Affine(self.world, self.terms, self.offset + float(other))
            other = other.affine()
        if other.world is not self.world:
            raise stale()
        terms = self.terms.copy()
        for slot, coefficient in other.terms.items():
            terms[slot] = terms[slot] + coefficient if slot in terms else coefficient
        return Affine(self.world, terms, self.offset + other.offset)

    def __mul__(self, other: Any) -> Any:
        if type(other) is not float:
            if isinstance(other, Variable):
                return self._times_variable(other)
            if isinstance(other, ARRAYS):
                return elementwise(operator.mul, self, other)
            other = float(other)
        if other == 1:
            return self
        return self._scaled(other) if other else Affine(self.world, {}, 0.0)

    __radd__, __rmul__ = __add__, __mul__

    def _times_variable(self, other: Variable) -> Any:
        """Of two Gaussian factors the left is drawn, and the product is exact in the right."""
        if other.world is not self.world:
            raise stale()
        if isinstance(other, Power) and not self.terms:
            return other * self
        other = other.affine()
        drawn, kept = (self, other) if other.terms else (other, self)
        factor = drawn.value()
        # A coefficient for each particle would cost a covariance for each: avoid it if we can.
        if kept.terms and (known := self.world.known(kept.terms)) is not None:
            kept.terms, kept.offset = {}, kept.offset + known
        return kept._scaled(factor)

    def _scaled(self, factor: Numbers) -> "Affine":
        terms = {}
        for slot, coefficient in self.terms.items():
            terms[slot] = coefficient * factor
        return Affine(self.world, terms, self.offset * factor)


class Power(Variable):
    """factor · prior[index] ** exponent, such as a rate times an interval."""

    __slots__ = ("exponent", "factor", "index", "prior")

    def __init__(
        self, world: World, prior: Prior, index: int = 0, factor: Numbers = 1.0, exponent: float = 1
    ) -> None:
        self.world, self.prior, self.index = world, prior, index
        self.factor, self.exponent = factor, exponent

    def value(self) -> Numbers:
        if self.world.ended:
            raise stale()
        return self.factor * self.world.draw_prior(self.prior)[self.index] ** self.exponent  # type: ignore[no-any-return]

    def observe(self, value: float) -> None:
        if self.prior.value is not None:
            raise _already_drawn()
        if self.prior.size > 2:
            raise InputError("a dirichlet cannot be observed.", "Observe a categorical of it.")
        ratio = np.broadcast_to(value / self.factor, self.world.log_likelihood.shape)
        base = np.sign(ratio) * np.abs(ratio) ** (1 / self.exponent)
        density, whole = self.prior.observe(self.index, base)
        slope = self.factor * self.exponent * np.abs(base) ** (self.exponent - 1)
        self.world.log_likelihood += density - np.log(np.abs(slope))
        self.world.settle(self.prior, whole)

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, ARRAYS):
            return elementwise(operator.mul, self, other)
        if isinstance(other, Affine) and other.terms:
            return self.affine() * other
        factor = self.factor * value_of(other)
        return Power(self.world, self.prior, self.index, factor, self.exponent)

    def __pow__(self, exponent: Any) -> Any:
        if not isinstance(exponent, int | float):
            return super().__pow__(exponent)
        factor = np.float_power(self.factor, exponent)
        return Power(self.world, self.prior, self.index, factor, self.exponent * exponent)


class Law(Protocol):
    """A distribution for each particle."""

    def draw(self, rng: np.random.Generator, count: int) -> Any: ...

    def log_density(self, value: float) -> Numbers: ...

    def learn(self, value: Numbers) -> None:
        """Update the conjugate prior, if there is one."""


class Pending(Variable):
    """A draw from any other distribution, whose parameters are not looked at until it is needed."""

    __slots__ = ("drawn", "law")

    def __init__(self, world: World, law: Callable[[], Law]) -> None:
        self.world, self.law = world, law
        self.drawn: Numbers | None = None

    def value(self) -> Numbers:
        if self.world.ended:
            raise stale()
        if self.drawn is None:
            law = self.law()
            drawn: Floats = np.asarray(law.draw(self.world.rng, self.world.expand()), float)
            law.learn(drawn)
            self.drawn = drawn
        return self.drawn

    def observe(self, value: float) -> None:
        if self.drawn is not None:
            raise _already_drawn()
        law = self.law()
        density = law.log_density(value)
        self.world.log_likelihood += density
        if np.isfinite(density).any():
            law.learn(value)
        self.drawn = value


def value_of(parameter: Any) -> Numbers:
    return parameter.value() if isinstance(parameter, Variable) else float(parameter)


def elementwise(function: Callable[..., Any], *operands: Any) -> Vector:
    """Apply a function of single variables across vectors, broadcasting as numpy does."""
    arrays = [np.asarray(operand, dtype=object) for operand in operands]
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays))


def _by_value(world: World, ufunc: np.ufunc, *operands: Any) -> Affine:
    result = np.asarray(ufunc(*map(value_of, operands)), float)
    return Affine(world, {}, result if result.ndim else float(result))


def _already_drawn() -> InputError:
    return InputError(
        "observe() was given a variable that has no randomness left: it was drawn or observed.",
        "Observe it through noise, as in observe(normal(np.exp(x), 0.1), reading); "
        "or, for a condition, observe(bernoulli(x > 0), held).",
    )


_SYMBOLIC: dict[np.ufunc, Callable[..., Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.power: operator.pow,
    np.negative: operator.neg,
    np.sqrt: lambda x: x**0.5,
    np.reciprocal: lambda x: x**-1.0,
}
