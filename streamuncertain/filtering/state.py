"""A model's first argument, and how its variables are unpacked from a belief and packed again."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from streamuncertain.errors import InputError
from streamuncertain.filtering.belief import Belief, Drawn, Name, Scaled
from streamuncertain.filtering.conjugate import Numbers, Prior
from streamuncertain.filtering.failures import FilterError
from streamuncertain.filtering.variable import Affine, Pending, Power, Variable
from streamuncertain.filtering.vector import LinearVector, forms_of_slots, is_plain
from streamuncertain.filtering.world import World, stale

_NO_COVARIANCES = np.zeros((1, 0, 0))


class State:
    """What a model sets on this lasts to the next step, and is the filter's result.

    `first` says whether this is the first step, and `step_s` is the time since the one before.
    """

    __slots__ = ("__dict__", "first", "step_s")

    def __init__(self, first: bool, step_s: float) -> None:
        self.first, self.step_s = first, step_s

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...


def unpack(belief: Belief, world: World, state: State) -> list[Prior]:
    """Give the state its variables. Returns the step's own copies of the priors."""
    variables: dict[Any, Any] = state.__dict__
    if belief.is_one_vector:
        for vector in belief.shapes:
            variables[vector] = LinearVector(world, forms_of_slots(0, len(belief.rows)))
        variables.update(belief.plain)
        return []
    for name, row in belief.rows.items():
        variables[name] = Affine(world, {row: 1.0}, 0.0)
    for name, drawn in belief.drawn.items():
        variables[name] = Affine(world, {}, drawn.value)
    priors: dict[Prior, Any] = {}
    if belief.scaled or belief.precisions:
        priors = {prior: prior.of(None) for prior in belief.priors()}
        world.precisions = {
            row: priors[prior] for row, prior in belief.precisions.items() if row < world.used
        }
        for name, (prior, index, factor, exponent) in belief.scaled.items():
            variables[name] = Power(world, priors[prior], index, factor, exponent)
    for vector, shape in belief.shapes.items():
        elements = map(variables.pop, belief.elements(vector))
        variables[vector] = np.fromiter(elements, object).reshape(shape)
    variables.update(belief.plain)
    return list(priors.values())


def pack(state: State, world: World, before: Belief, with_previous: bool) -> Belief:
    """Keep the state's variables, and integrate out all others. The weights are `before`'s.

    `with_previous` also keeps the Gaussians of the step before, in the last rows, for smoothing.
    """
    if before.is_one_vector and not with_previous and (belief := _one_vector(state, world, before)):
        return belief
    variables, plain, shapes = _flatten(state, world)
    # First all that draws, since one draw can settle another variable.
    for name, variable in variables.items():
        if isinstance(variable, Pending):
            variables[name] = variable.affine()
        elif world.precisions and isinstance(variable, Affine):
            world.precision_of(variable.terms)

    rows: dict[Name, int] = {}
    gaussians: list[Affine] = []
    scaled, drawn = {}, {}
    for name, variable in variables.items():
        if isinstance(variable, Affine) and not world.has_settled(variable.terms):
            rows[name] = len(gaussians)
            gaussians.append(variable)
        elif isinstance(variable, Power) and variable.prior.value is None:
            scaled[name] = Scaled(
                variable.prior, variable.index, variable.factor, variable.exponent
            )
        else:
            drawn[name] = _successor(before.drawn.get(name), _finite(variable.value()))
    if with_previous:
        gaussians += [Affine(world, {row: 1.0}, 0.0) for row in range(len(before.rows))]

    if gaussians:
        means, covariances, total = world.project(world.forms([each.terms for each in gaussians]))
    else:
        means, covariances, total = np.zeros((0, len(world.log_likelihood))), _NO_COVARIANCES, 0.0
    if not math.isfinite(total):
        raise _not_finite()
    precisions = {}
    for row, each in enumerate(gaussians):
        if not isinstance(each.offset, float) or each.offset:
            means[row] += _finite(each.offset)
        if world.precisions and (precision := world.precision_of(each.terms)):
            precisions[row] = precision
    belief = Belief(
        means, covariances, before.weights, rows, precisions, scaled, drawn, plain, shapes
    )
    if len(shapes) == 1 and not (precisions or scaled or drawn):
        belief.is_one_vector = [*shapes.values()] == [(len(rows),)]
    return belief


def _one_vector(state: State, world: World, before: Belief) -> Belief | None:
    """The belief, if the state is still one linear vector of the same name and size."""
    plain = state.__dict__.copy()
    (name,) = before.shapes
    vector = plain.pop(name, None)
    if type(vector) is not LinearVector or not (forms := vector.forms()):
        return None
    if len(forms.matrix) != len(before.rows) or (plain and not all(map(_is_plain, plain.values()))):
        return None
    means, covariances, total = world.project(forms.over(len(world.means)))
    if vector.offsets is not None:
        means += _finite(vector.offsets)[:, None]  # type: ignore[index]
    if not math.isfinite(total):
        raise _not_finite()
    belief = Belief(
        means, covariances, before.weights, before.rows, {}, {}, {}, plain, before.shapes
    )
    belief.is_one_vector = True
    return belief


def _is_plain(held: Any) -> bool:
    return isinstance(held, float | int | str) or is_plain(held)


def _successor(earlier: Drawn | None, value: Numbers) -> Drawn:
    """A variable's new value. It keeps its ancestry unless a fresh draw has entered it."""
    if earlier is None or (ancestry := earlier.ancestry) is None:
        return Drawn(value)
    unrenewed = value is earlier.value or (
        isinstance(value, np.ndarray)
        and (value[1:] == value[:-1]).tobytes() == (ancestry[1:] == ancestry[:-1]).tobytes()
    )
    return Drawn(value, ancestry if unrenewed else None)


def _flatten(
    state: State, world: World
) -> tuple[dict[Name, Variable], dict[str, Any], dict[str, tuple[int, ...]]]:
    variables: dict[Name, Variable] = {}
    plain, shapes = {}, {}
    for name, held in state.__dict__.items():
        if isinstance(held, Variable):
            if held.world is not world:
                raise stale()
            variables[name] = held
        elif (vector := _as_vector(held)) is not None:
            shapes[name] = vector.shape
            for index, element in enumerate(vector.flat):
                if not isinstance(element, Variable):
                    element = Affine(world, {}, float(element))
                if element.world is not world:
                    raise stale()
                variables[name, index] = element
        elif type(held).__name__ == "Uncertain":
            raise InputError(
                f"state.{name} is an Uncertain, which a filter cannot update.",
                "In a model, import normal and its kin from streamuncertain.filtering.",
            )
        else:
            plain[name] = held
    return variables, plain, shapes


def _as_vector(held: Any) -> Any:
    if isinstance(held, list | tuple | LinearVector):
        held = np.array(held, dtype=object)
    if isinstance(held, np.ndarray) and held.dtype == object:
        for element in held.flat:
            if isinstance(element, Variable):
                return held
    return None


def _finite(value: Numbers) -> Numbers:
    if not math.isfinite(value if isinstance(value, float) else value @ value):
        raise _not_finite()
    return value


def _not_finite() -> FilterError:
    return FilterError(
        "the model's state is no longer finite.",
        "Look for a NaN input outside observe(), a root or log of a negative, or an overflow.",
    )
