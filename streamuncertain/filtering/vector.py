"""A Gaussian vector as one matrix of coefficients, for as long as it is only used linearly.

Most models do the same algebra at every step, on other numbers. The coefficients do not depend on
those numbers, so each matrix remembers what was made from it, and later steps only look that up.
"""

import operator
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any

import numpy as np

from streamuncertain.core.arrays import Floats
from streamuncertain.filtering.variable import Affine, Vector, VectorLike
from streamuncertain.filtering.world import World, stale

_MOST_REMEMBERED = 4


class Forms:
    """A linear form over the joint Gaussian's first slots, for each element. It never changes."""

    __slots__ = ("_made", "matrix")

    def __init__(self, matrix: Floats) -> None:
        self.matrix = matrix
        self._made: dict[Hashable, Any] = {}

    def made(self, key: Hashable, make: Callable[..., Any], *arguments: Any) -> Any:
        """`make(matrix, *arguments)`, which `key` must determine."""
        found = self._made.get(key)
        if found is None:
            if len(self._made) >= _MOST_REMEMBERED:
                self._made.clear()
            found = self._made[key] = make(self.matrix, *arguments)
        return found

    def over(self, slots: int) -> Floats:
        """As `World.forms` gives them."""
        forms: Floats = self.made(slots, _widened, slots)
        return forms


@lru_cache(maxsize=16)
def forms_of_slots(first: int, count: int) -> Forms:
    return Forms(np.eye(count, first + count, first))


def _widened(matrix: Floats, slots: int) -> Floats:
    wider = np.zeros((1, len(matrix), slots))
    wider[0, :, : matrix.shape[1]] = matrix
    return wider


def _times(matrix: Floats, left: Floats) -> Forms:
    return Forms(left @ matrix)


def _part(matrix: Floats, index: slice) -> Forms:
    return Forms(matrix[index])


def _with_noise(matrix: Floats, slot: int, factor: Callable[[Any, int], Floats], of: Any) -> Forms:
    return Forms(np.hstack([_widened(matrix, slot)[0], factor(of, len(matrix))]))


class LinearVector(VectorLike):
    """`forms` · the joint Gaussian + `offsets`, which are None for zeros.

    Any other use turns it for good into an array of variables, for which it then only stands.
    """

    __slots__ = ("_elements", "_forms", "_view", "offsets", "world")
    __array_priority__ = 1000  # So that `matrix @ vector` is left to this class.

    def __init__(self, world: World, forms: Forms, offsets: Floats | None = None) -> None:
        self.world, self._forms, self.offsets = world, forms, offsets
        self._elements: Vector | None = None
        self._view: tuple[LinearVector, slice] | None = None

    def forms(self) -> Forms | None:
        """None once it, or the vector that it is a slice of, has become an array."""
        if self.world.ended:
            raise stale()
        if self._elements is not None or (self._view and not self._view[0].forms()):
            return None
        return self._forms

    def elements(self) -> Vector:
        if self._view:
            return self._view[0].elements()[self._view[1]]
        if self._elements is None:
            rows = self._forms.matrix.tolist()
            offsets = [0.0] * len(rows) if self.offsets is None else self.offsets.tolist()
            terms = ({slot: weight for slot, weight in enumerate(row) if weight} for row in rows)
            variables = (Affine(self.world, *pair) for pair in zip(terms, offsets, strict=True))
            self._elements = np.fromiter(variables, object, len(rows))
        return self._elements

    def with_noise(
        self, key: Hashable, factor: Callable[[Any, int], Floats], of: Any
    ) -> "LinearVector":
        """This plus `factor(of, size)` times new standard normals. `key` must determine that."""
        world, forms = self.world, self._forms
        slot = world.new_slot(len(forms.matrix))
        noisy = forms.made((slot, key), _with_noise, slot, factor, of)
        return LinearVector(world, noisy, self.offsets)

    def __rmatmul__(self, left: Any) -> Any:
        forms = self.forms()
        if not forms or not is_plain(left) or left.ndim != 2:
            return left @ self.elements()
        product = forms.made((left.tobytes(), left.shape, left.dtype), _times, left)
        offsets = None if self.offsets is None else left @ self.offsets
        return LinearVector(self.world, product, offsets)

    def __add__(self, other: Any) -> Any:
        forms = self.forms()
        if not forms or not is_plain(other) or other.shape != (len(forms.matrix),):
            return self.elements() + other
        return LinearVector(
            self.world, forms, other + (0.0 if self.offsets is None else self.offsets)
        )

    __radd__ = __add__

    def __getitem__(self, index: Any) -> Any:
        if type(index) is not slice or not (forms := self.forms()):
            return self.elements()[index]
        part = forms.made((index.start, index.stop, index.step), _part, index)
        view = LinearVector(self.world, part, None if self.offsets is None else self.offsets[index])
        view._view = self, index
        return view

    def __len__(self) -> int:
        return len(self._forms.matrix)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.elements(), dtype, copy=copy)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.elements(), name)


def is_plain(value: Any) -> bool:
    return type(value) is np.ndarray and value.dtype.kind in "fi"


def _of_elements(name: str) -> Callable[..., Any]:
    def method(self: LinearVector, *others: Any) -> Any:
        arrays = (each.elements() if type(each) is LinearVector else each for each in others)
        if hasattr(operator, name):  # Which also lets the other operand try.
            return getattr(operator, name)(self.elements(), *arrays)
        return getattr(self.elements(), name)(*arrays)

    return method


_ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or"]
for _name in [
    *(f"{side}{name}" for name in _ARITHMETIC for side in ("", "r", "i")),
    *("lt", "le", "gt", "ge", "eq", "ne", "neg", "pos", "abs", "invert"),
    *("setitem", "iter", "bool", "repr"),
]:
    if (_dunder := f"__{_name}__") not in vars(LinearVector):
        setattr(LinearVector, _dunder, _of_elements(_dunder))
