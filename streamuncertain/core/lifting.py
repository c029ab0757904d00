"""`su.apply`: a user's function of arrays as a function of uncertain values."""

from collections.abc import Callable
from typing import Any

import numpy as np

from streamuncertain.core import uncertain
from streamuncertain.core.graph import ALL_ROWS, AcrossRows, Array, Node, as_argument, common_rows
from streamuncertain.core.uncertain import Uncertain
from streamuncertain.errors import InputError

_CHECKED_BLOCKS = 8


def apply(
    function: Callable[..., Any],
    *arguments: Any,
    name: str | None = None,
    across_rows: bool = False,
) -> Uncertain:
    """Lift a function of arrays that works draw by draw, and leaves its arguments unchanged.

    It receives uncertain values as (rows, samples) blocks, per-row arrays as (rows, 1) and
    `PerRow` arrays as (rows, ...), for whichever rows are being drawn, perhaps on several threads.
    With `across_rows` it receives all rows, and may combine them along axis 0 into any number.
    """
    name = name or getattr(function, "__name__", None)
    if across_rows:
        return lift_across_rows(_Checked(function, [True] * len(arguments), False), arguments, name)
    if not isinstance(function, np.ufunc):
        drawn = [isinstance(argument, Node) for argument in arguments]
        function = _Checked(function, drawn, common_rows(map(as_argument, arguments)) is not None)
    return uncertain.apply(function, *arguments, name=name)


def lift_across_rows(function: Callable[..., Any], operands: Any, name: str | None) -> Uncertain:
    """The function's result is (rows, samples), or (samples,) for a single value."""
    operands = tuple(map(as_argument, operands))
    heights = (getattr(operand, "rows", None) for operand in operands)
    with np.errstate(all="ignore"):
        shape = np.shape(function(*(np.ones((1 if n is None else n, 3)) for n in heights)))
    if shape[-1:] != (3,) or len(shape) > 2:
        raise _mixes_draws()
    rows = shape[0] if len(shape) == 2 else None
    return Uncertain._of(AcrossRows(function, operands), (*operands, ALL_ROWS), rows, name)


class _Checked:
    """A function that is tried again on some cells of its first blocks, in another order.

    Blocks have whatever rows and samples fit the cache, so one that mixes cells would go wrong
    without a sign.
    """

    def __init__(self, function: Callable[..., Any], drawn: list[bool], by_row: bool) -> None:
        self._function, self._drawn, self._by_row = function, drawn, by_row
        self._checks_left = _CHECKED_BLOCKS

    def __call__(self, *blocks: Any) -> Any:
        result = self._function(*blocks)
        if self._checks_left > 0 and any(self._drawn):
            self._check(blocks, result)
            self._checks_left -= 1
        return result

    def _check(self, blocks: tuple[Any, ...], result: Any) -> None:
        pairs = list(zip(blocks, self._drawn, strict=True))
        height, width = np.max([block.shape for block, drawn in pairs if drawn], axis=0)
        if not height or not width:
            return
        if np.shape(result)[-1:] not in ((width,), (1,)):
            raise _mixes_draws()
        samples = np.arange(20, -1, -3) % width
        cut = [b[:, samples % b.shape[1]] if drawn else b for b, drawn in pairs]
        if not _agree(self._function(*cut), np.take(result, samples, -1, mode="wrap")):
            if _agree(self._function(*blocks), result):  # Else it has noise of its own.
                raise _mixes_draws()
        elif self._by_row:
            rows = np.array([height - 1, 0, height // 2, 0, height - 1])[:, None]
            samples = (samples + 5 * np.arange(5)[:, None]) % width

            def cells(block: Array) -> Any:
                return np.broadcast_to(block, (height, width))[rows, samples]

            cut = [
                cells(b) if drawn else b[rows[:, 0] % len(b)] if np.ndim(b) else b
                for b, drawn in pairs
            ]
            try:
                agrees = _agree(self._function(*cut), cells(result))
            except (ValueError, IndexError) as error:
                raise _mixes_rows() from error
            if not agrees:
                raise _mixes_rows()


def _agree(first: Any, second: Any) -> bool:
    first, second = np.asarray(first), np.asarray(second)
    if first.size != second.size:
        return False
    if first.dtype.kind not in "fc":
        return bool((first.ravel() == second.ravel()).all())
    size = np.max(abs(second), initial=0, where=np.isfinite(second))
    return np.allclose(first.ravel(), second.ravel(), 0, 1e-5 * size, equal_nan=True)


def _mixes_draws() -> InputError:
    return InputError(
        "the function given to apply() mixes different draws, which lie along its last axis.",
        "Make it work draw by draw. For a summary use value.mean() or value.sample(n).",
    )


def _mixes_rows() -> InputError:
    return InputError(
        "the function given to apply() mixes rows, but gets only some of them at a time.",
        "Write apply(function, value, across_rows=True), or call numpy directly: np.cumsum(value).",
    )
