"""A belief as JSON and arrays, and back.

It is not pickled, since a recording holds saved state, and opening one must run no code.
"""

from collections import deque
from dataclasses import fields
from typing import Any

import numpy as np

from streamuncertain.errors import InputError
from streamuncertain.filtering.belief import Belief, Drawn, Scaled
from streamuncertain.filtering.conjugate import Dirichlet, Gamma

_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}
_RECORDS = {kind.__name__: kind for kind in (Belief, Drawn, Scaled, Gamma, Dirichlet)}


def saved_belief(belief: Belief) -> dict[str, Any]:
    """Several variables may share a prior, so each prior is saved once, and named by its place."""
    priors = belief.priors()

    def record(held: Any) -> list[Any]:
        own = (getattr(held, field.name) for field in fields(held) if field.name != "identity")
        return [type(held).__name__, *map(encode, own)]

    def encode(held: Any) -> Any:
        """A plain value as it is, and any other as a list: its kind, and then its parts."""
        kind = type(held)
        if held is None or kind in (bool, int, float, str):
            return held
        if isinstance(held, np.ndarray | np.generic) and held.dtype.kind in "biufU":
            return ["array", np.array(held), held.dtype.str, held.shape]
        if kind in (Gamma, Dirichlet):
            return ["prior", priors.index(held)]
        if kind is dict:
            return ["dict", *map(encode, held.items())]
        if kind is deque:
            return ["deque", encode(list(held)), held.maxlen]
        if kind in (*_COLLECTIONS.values(), Drawn, Scaled):
            return [kind.__name__, *map(encode, held)]
        raise InputError(
            f"the model's state holds a {kind.__name__}, which cannot be saved for a restart.",
            "Keep numbers, text and numpy arrays, alone or in a list, tuple, set, deque or dict.",
        )

    return {"priors": list(map(record, priors)), "belief": record(belief)}


def restored_belief(saved: Any) -> Belief:
    def decode(item: Any) -> Any:
        match item:
            case ["array", values, dtype, shape]:
                return np.array(values, dtype).reshape(shape)[()]
            case ["prior", place]:
                return priors[place]
            case ["dict", *pairs]:
                return dict(map(decode, pairs))
            case ["deque", values, most]:
                return deque(decode(values), most)
            case [kind, *parts] if kind in _COLLECTIONS:
                return _COLLECTIONS[kind](map(decode, parts))
            case [kind, *parts]:
                return _RECORDS[kind](*map(decode, parts))
        return item

    priors = list(map(decode, saved["priors"]))
    belief: Belief = decode(saved["belief"])
    return belief
