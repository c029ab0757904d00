"""What operators do to blocks of draws, where that differs from plain numpy."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from streamuncertain.core.compiled import elementwise
from streamuncertain.core.evaluate import Program
from streamuncertain.core.graph import Array
from streamuncertain.errors import InputError

_BOOL = np.dtype(bool)


def require_condition(block: Array) -> Array:
    if block.dtype is not _BOOL and known(block).dtype != _BOOL:
        raise InputError(
            "this value is a number, not a condition, so it is neither true nor false.",
            "Compare it first, as in (x > 0).",
        )
    return block


def known(operand: Any) -> Any:
    """The operand of a condition. numpy would silently take a NaN for true or false."""
    value = operand
    if type(operand) is np.ndarray:
        if operand.dtype.kind != "f" or not operand.size:
            return operand
        value = operand.item(operand.argmax())  # argmax stops at a NaN, and allocates nothing.
    if value != value:
        raise InputError(
            "a condition meets NaN, so it is neither true nor false.",
            "Look for missing data, 0/0, or the root or logarithm of a negative draw; "
            "where(np.isnan(x), fallback, x) says what NaN should count as.",
        )
    return operand


def _refusing_nan(ufunc: np.ufunc) -> Callable[[Any, Any], Any]:
    def function(left: Any, right: Any) -> Any:
        return ufunc(known(left), known(right))

    function.__name__ = function.__qualname__ = ufunc.__name__  # By which pickle finds it below.
    return function


less, less_equal = _refusing_nan(np.less), _refusing_nan(np.less_equal)
greater, greater_equal = _refusing_nan(np.greater), _refusing_nan(np.greater_equal)
equal, not_equal = _refusing_nan(np.equal), _refusing_nan(np.not_equal)
logical_and, logical_or = _refusing_nan(np.logical_and), _refusing_nan(np.logical_or)
logical_xor = _refusing_nan(np.logical_xor)


def logical_not(operand: Any) -> Any:
    return np.logical_not(known(operand))


def _bitwise(function: np.ufunc, *operands: Any) -> Any:
    try:
        return function(*operands)
    except TypeError:  # One is a fraction, where a condition was meant.
        for operand in operands:
            require_condition(np.asarray(operand))
        raise


def bitwise_and(left: Any, right: Any) -> Any:
    return _bitwise(np.bitwise_and, left, right)


def bitwise_or(left: Any, right: Any) -> Any:
    return _bitwise(np.bitwise_or, left, right)


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    return np.where(known(condition), if_true, if_false)


def widened(values: Array) -> Array:
    """Narrow whole numbers, such as pixels, as ones that sums will not wrap around."""
    return values.astype(np.int64) if values.dtype.kind in "iu" and values.itemsize < 8 else values


def add(left: Any, right: Any) -> Array:
    """Conditions add up to a count, as in Python; numpy would `or` them."""
    total: Array = left + right
    return np.add(left, right, dtype=np.int64) if total.dtype is _BOOL else total


def subtract(left: Any, right: Any) -> Array:
    try:
        difference: Array = left - right
    except TypeError:  # numpy will not subtract one condition from another.
        difference = np.asarray(np.subtract(left, right, dtype=np.int64))
    return difference


def power(base: Any, exponent: Any) -> Array:
    """In floating point, since whole numbers overflow and refuse negative powers."""
    result: Array = np.asarray(base, float) ** exponent
    return result


def floor_divide(left: Any, right: Any) -> Array:
    quotient: Array = np.floor_divide(left, _as_divisor(right))
    return quotient


def remainder(left: Any, right: Any) -> Array:
    rest: Array = np.remainder(left, _as_divisor(right))
    return rest


def _as_divisor(operand: Any) -> Any:
    """In floating point if it may be 0, since numpy makes a whole number over 0 into 0."""
    return np.asarray(operand, float) if isinstance(operand, np.ndarray) or not operand else operand


def hypot(left: Any, right: Any) -> Array:
    lengths: Array = elementwise(_length)(left, right)
    return lengths


def _length(left: float, right: float) -> float:
    """Many times as fast as numpy's, which does not vectorise. The unit keeps squares in range."""
    size = abs(left) + abs(right)
    per_unit = 2.0**-600 if size > 1e150 else 2.0**600 if size < 1e-150 else 1.0
    left, right = left * per_unit, right * per_unit
    return math.sqrt(left * left + right * right) / per_unit


def limit_draws(block: Array, draws: Any) -> Array:
    """Marks a value whose draws repeat a finite pool; `draw_limit` reads the mark."""
    return block


def draw_limit(program: Program, most: Any) -> Any:
    """How many draws of a graph count as independent evidence: a number, or one per row."""
    for node in program.nodes:
        if node._function is limit_draws:
            table = node._arguments[1]
            draws = table.array[0, 0] if table.rows is None else table.array[:, 0]
            if program.tallest:
                draws = np.min(np.fmin(np.ravel(draws), np.inf), initial=np.inf)
            most = np.minimum(most, np.fmax(draws, 1))
    return most


REPLACEMENTS: dict[np.ufunc, Callable[..., Array]] = {
    getattr(np, function.__name__): function
    for function in (
        *(add, subtract, power, floor_divide, remainder, hypot),
        *(less, less_equal, greater, greater_equal, equal, not_equal),
        *(logical_and, logical_or, logical_xor, logical_not, bitwise_and, bitwise_or),
    )
}
