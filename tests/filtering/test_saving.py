import json
from collections import deque

import numpy as np
import pytest

from streamuncertain.alerts.saved import to_json
from streamuncertain.filtering import (
    Filter,
    bernoulli,
    categorical,
    dirichlet,
    inverse_gamma,
    multivariate_normal,
    normal,
    observe,
    student_t,
)


def vector(state, y):
    before = np.zeros(2) if state.first else np.array([[1, 1], [0, 1]]) @ state.x
    state.x = multivariate_normal(before, np.eye(2))
    observe(normal(state.x[0], 1), y)


def shared_priors(state, y):
    if state.first:
        state.variance, state.shares = inverse_gamma(3, 2), dirichlet([1, 2, 3])
        state.x = normal(0, np.sqrt(state.variance))
    observe(normal(state.x, np.sqrt(state.variance)), y)
    observe(categorical(state.shares), int(y > 0))


def particles(state, y):
    state.k = bernoulli(0.5 if state.first else [0.1, 0.9][state.k])
    state.x = normal(0 if state.first else state.x, 0.2 + state.k)
    observe(student_t(4, state.x, 0.5), y)


def plain_values(state, y):
    if state.first:
        state.recent, state.more = deque(maxlen=3), {1: (None, {"a"}), "b": [np.float32(2)]}
    state.recent.append(y)
    state.x = normal(sum(state.recent) * state.more["b"][0], 1 + len(state.more[1]))


@pytest.mark.parametrize("model", [vector, shared_priors, particles, plain_values])
def test_a_filter_that_is_restored_at_every_step_is_the_one_that_ran_on(model):
    steady, restored = Filter(model, 200, seed=1), Filter(model, 200, seed=1)
    for y in np.random.default_rng(1).normal(size=12).cumsum():
        saved, restored = json.loads(to_json(restored.saved())), Filter(model, 200)
        restored.restore(saved)
        expected, found = steady.step(y), restored.step(y)
        assert found.mean("x") == pytest.approx(expected.mean("x"))
        assert found.variance("x") == pytest.approx(expected.variance("x"))
        assert found.log_evidence == pytest.approx(expected.log_evidence)
        assert found.effective_size == pytest.approx(expected.effective_size)
    assert restored.belief.plain == steady.belief.plain
