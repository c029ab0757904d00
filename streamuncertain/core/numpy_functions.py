"""numpy's functions on uncertain values. A value's rows are the one axis that they see."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from streamuncertain.core.graph import Array, Node, as_argument
from streamuncertain.core.lifting import lift_across_rows
from streamuncertain.core.operations import known
from streamuncertain.core.uncertain import Uncertain, apply, where
from streamuncertain.errors import InputError

JOINED = "joined rows"
"""The label of a node made by `np.stack` or `np.concatenate`."""

_DRAW_BY_DRAW = {np.clip, np.round, np.around, np.nan_to_num, np.isclose, np.sinc}
# Each with the names of the parameters that may follow the value without a keyword.
_ALONG_ROWS: dict[Any, tuple[str, ...]] = {
    **dict.fromkeys([np.sum, np.prod, np.mean, np.median, np.std, np.var], ("axis",)),
    **dict.fromkeys([np.max, np.min, np.amax, np.amin, np.ptp, np.argmax, np.argmin], ("axis",)),
    **dict.fromkeys([np.nansum, np.nanmean, np.nanmax, np.nanmin, np.linalg.norm], ()),
    **dict.fromkeys([np.any, np.all, np.count_nonzero], ("axis",)),
    **dict.fromkeys([np.cumsum, np.cumprod, np.sort, np.flip], ("axis",)),
    **dict.fromkeys([np.quantile, np.percentile], ("q", "axis")),
    np.average: ("axis", "weights"),
    np.diff: ("n", "axis"),
    np.roll: ("shift", "axis"),
    np.trapezoid: ("x", "dx", "axis"),
}


def call(function: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    name = function.__name__
    if function in _SPECIAL:
        return _SPECIAL[function](*arguments, **options)
    if function is np.clip and len(arguments) == 3 and not options:
        return _clip(*arguments)
    if function in _DRAW_BY_DRAW:
        lifted = partial(_call_with_keywords, function, tuple(options))
        return apply(lifted, *arguments, *options.values(), name=name)
    if function in _ALONG_ROWS and 0 < len(arguments) <= 1 + len(_ALONG_ROWS[function]):
        named = dict(zip(_ALONG_ROWS[function], arguments[1:], strict=False))
        return _along_rows(function, name, arguments[0], named | options)
    written = f"{function.__module__.replace('numpy', 'np', 1)}.{name}"
    raise TypeError(
        f"{written} does not take an uncertain value. With v in the value's place, write "
        f"su.apply(lambda v: {written}(…), value) if it works on each number alone, or "
        f"np.apply_along_axis(lambda v: {written}(…), 0, value) if it combines rows. "
        "To summarise, give it value.sample(n)."
    )


def ufunc_method(ufunc: Any, method: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """What a ufunc does other than work draw by draw."""
    if ufunc is np.matmul and method == "__call__" and not options:
        return _matmul(*inputs)
    if method in ("reduce", "accumulate"):
        return _along_rows(getattr(ufunc, method), f"{ufunc.__name__}.{method}", inputs[0], options)
    return NotImplemented


def _call_with_keywords(function: Callable[..., Any], names: tuple[str, ...], *values: Any) -> Any:
    split = len(values) - len(names)
    return function(*values[:split], **dict(zip(names, values[split:], strict=True)))


def _along_rows(function: Any, name: str, value: Any, options: dict[str, Any]) -> Uncertain:
    if getattr(value, "rows", None) is None:
        raise InputError(
            f"np.{name} combines the rows of a value, and this one has none.",
            "For a summary of its distribution, use .mean(), .std() or .quantile(q).",
        )
    if options.get("axis") not in (None, 0, -1) or options.get("out") is not None:
        raise InputError(f"np.{name} can only go along the rows of an uncertain value.")
    if any(isinstance(option, Node) for option in options.values()):
        raise InputError(f"only the first argument of np.{name} can be uncertain.")
    copies = {key: np.array(each) if np.ndim(each) else each for key, each in options.items()}
    along = partial(function, **copies | {"axis": 0})
    if function in (np.any, np.all, np.count_nonzero, np.argmax, np.argmin):
        along = partial(_refusing_nan, along)
    return lift_across_rows(along, [value], name)


def _refusing_nan(function: Callable[..., Array], block: Array) -> Array:
    return function(known(block))


def _clip(value: Any, low: Any, high: Any) -> Any:
    """As a maximum and a minimum, whose limits a mean knows to look beyond."""
    value = value if low is None else np.maximum(value, low)
    return value if high is None else np.minimum(value, high)


def _join(*blocks: Array) -> Array:
    return np.concatenate(blocks)


def _concatenate(values: Any, axis: int = 0) -> Uncertain:
    if axis not in (0, -1):
        raise InputError("uncertain values can only be joined along their rows.")
    return lift_across_rows(_join, values, JOINED)


def _stack(values: Any, axis: int = 0) -> Uncertain:
    if any(getattr(as_argument(value), "rows", None) is not None for value in values):
        raise InputError(
            "np.stack takes single values, since a value has only one axis of rows.",
            "Join rows end to end with np.concatenate, or combine them with np.maximum(a, b).",
        )
    return _concatenate(values, axis)


def _matmul(left: Any, right: Any) -> Uncertain:
    if isinstance(left, Node) and isinstance(right, Node):
        if left.rows is None or right.rows is None:
            raise InputError("@ needs values with rows.", "Multiply a single value with *.")
        return lift_across_rows(partial(np.sum, axis=0), [left * right], "dot")  # type: ignore[operator]
    value, matrix = (
        (left, np.array(right, float).T)
        if isinstance(left, Node)
        else (right, np.array(left, float))
    )
    if matrix.ndim > 2 or matrix.shape[-1:] != (value.rows,):
        raise InputError(
            f"@ cannot combine {value.rows or 'no'} rows with {matrix.shape[-1:]} numbers."
        )
    return lift_across_rows(partial(np.matmul, matrix), [value], "matmul")


def _interp(x: Any, xp: Any, fp: Any, **options: Any) -> Uncertain:
    if isinstance(xp, Node) or (isinstance(fp, Node) and options):
        raise InputError("np.interp takes an uncertain x or fp, and options only with a plain fp.")
    xp = np.array(xp, float)
    if not isinstance(fp, Node):
        return apply(partial(np.interp, xp=xp, fp=np.array(fp, float), **options), x, name="interp")
    if fp.rows != len(xp):
        raise InputError(f"xp has {len(xp)} points, but fp has {fp.rows or 'no'} rows.")
    is_single = getattr(as_argument(x), "rows", None) is None
    return lift_across_rows(partial(_between_rows, xp, is_single), [x, fp], "interp")


def _between_rows(xp: Array, is_single: bool, x: Array, fp: Array) -> Array:
    place = np.interp(x, xp, np.arange(len(xp)))
    low, high = (np.nan_to_num(end(place)).astype(np.intp) for end in (np.floor, np.ceil))
    below, above = (np.take_along_axis(fp, rows, axis=0) for rows in (low, high))
    values: Array = below + (place - low) * (above - below)
    return values[0] if is_single else values


def _apply_along_axis(func1d: Any, axis: int, arr: Any, *others: Any, **options: Any) -> Uncertain:
    """Calls the function once for each draw, with a plain array of that draw's rows."""

    def each_draw(block: Array, axis: int) -> Array:
        drawn: Array = np.apply_along_axis(func1d, axis, np.array(block), *others, **options)
        return drawn

    return _along_rows(each_draw, "apply_along_axis", arr, {"axis": axis})


_SPECIAL: dict[Any, Callable[..., Any]] = {
    np.where: where,
    np.stack: _stack,
    np.hstack: _concatenate,
    np.concatenate: _concatenate,
    np.dot: _matmul,
    np.interp: _interp,
    np.apply_along_axis: _apply_along_axis,
}
