"""Smoothing a finished log: back along each particle's ancestry, with its Gaussians kept exact."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from streamuncertain.core.arrays import Floats
from streamuncertain.errors import InputError
from streamuncertain.filtering.belief import Belief, Drawn
from streamuncertain.filtering.conjugate import Prior
from streamuncertain.filtering.filter import Filter, Model
from streamuncertain.filtering.path import Path, regression
from streamuncertain.filtering.posterior import Posterior
from streamuncertain.filtering.weights import effective_size

_Moments = tuple[Floats, Floats]


class _ForwardPass(Filter):
    """A filter that keeps the joint Gaussian of each step and the one before."""

    _keeps_previous = True


def smooth(
    model: Model, *inputs: Iterable[Any], step_s: float | Iterable[float] = 1.0, **options: Any
) -> list[Posterior]:
    """The state at each step, given all the data. Each input has one item for each step.

    Values from different steps are jointly distributed, as one path. `options` are those of
    `Filter`. The particles share few distant ancestors, which each `effective_size` allows for.
    """
    forward, history = _ForwardPass(model, **options), []
    columns = [
        list(each) for each in ((step_s, *inputs) if isinstance(step_s, Iterable) else inputs)
    ]
    if len({*map(len, columns)}) != 1:
        cause = f"smooth() needs inputs of one length, but got lengths {[*map(len, columns)]}."
        raise InputError(cause, "Give each an item for every step; None stands for a missing one.")
    if not isinstance(step_s, Iterable):
        columns.insert(0, [step_s] * len(columns[0]))
    for interval_s, *row in zip(*columns, strict=True):
        forward.step(*row, step_s=interval_s)
        history.append((forward.belief, forward._ancestors, forward._priors))

    last = forward.belief
    lineage = np.arange(len(last.weights))
    final: dict[object, Prior] = {}
    smoothed: _Moments | None = None
    beliefs, gains = [], []
    for filtered, ancestors, inherited in reversed(history):
        for prior in (*filtered.priors(), *inherited):
            if prior.identity not in final:
                final[prior.identity] = prior.of(lineage)
        belief = _with_final_priors(filtered.of(lineage), final)
        count = len(belief.rows)
        means, covariances = smoothed or (
            belief.means[:count],
            belief.covariances[:, :count, :count],
        )
        gains.append(regression(belief.covariances, count))
        smoothed = _step_back(belief, gains[-1], means, covariances)
        belief.means = np.broadcast_to(means, (count, len(lineage)))
        belief.covariances, belief.weights = covariances, last.weights
        if last.effective_size < math.inf:
            belief.effective_size = min(last.effective_size, effective_size(last.weights, lineage))
        beliefs.append(belief)
        if ancestors is not None:
            lineage = ancestors[lineage]
    path = Path(beliefs[::-1], gains[::-1])
    return [
        Posterior(belief, forward.log_evidence, partial(path.value, step))
        for step, belief in enumerate(reversed(beliefs))
    ]


def _with_final_priors(belief: Belief, final: dict[object, Any]) -> Belief:
    """A conjugate parameter never changes, so its final posterior holds at every step."""
    result = replace(belief, precisions={}, scaled={}, drawn=dict(belief.drawn))
    for name, each in belief.scaled.items():
        prior = final[each.prior.identity]
        if prior.value is None:
            result.scaled[name] = each._replace(prior=prior)
        else:
            result.drawn[name] = Drawn(each.factor * prior.value[each.index] ** each.exponent)
    for row, precision in belief.precisions.items():
        prior = final[precision.identity]
        if prior.value is None:
            result.precisions[row] = prior
        else:
            is_row = np.arange(len(belief.means))[:, None] == row
            result.covariances = result.covariances / np.where(is_row, prior.value.T[:, None], 1)
    return result


def _step_back(belief: Belief, gain: Floats, means: Floats, covariances: Floats) -> _Moments:
    """Rauch, Tung and Striebel's step, from a filtered joint of this step and the one before."""
    now, before = slice(len(means)), slice(len(means), None)
    filtered = belief.covariances
    shift = gain @ (means - belief.means[now]).T[:, :, None]
    change = gain @ (covariances - filtered[:, now, now]) @ gain.mT
    return belief.means[before] + shift[:, :, 0].T, filtered[:, before, before] + change
