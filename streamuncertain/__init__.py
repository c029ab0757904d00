"""Alerts on GPS and sensor streams that treat every reading as an estimate."""

import importlib
from typing import TYPE_CHECKING

__all__ = [
    "Decision",
    "Key",
    "PerRow",
    "Posterior",
    "Sprt",
    "Uncertain",
    "apply",
    "bernoulli",
    "beta",
    "binomial",
    "categorical",
    "certain",
    "describe",
    "expected_trials",
    "exponential",
    "from_samples",
    "from_scipy",
    "gamma",
    "joint",
    "lognormal",
    "mixture",
    "multivariate_normal",
    "normal",
    "poisson",
    "position",
    "rayleigh",
    "replay",
    "sample",
    "student_t",
    "triangular",
    "truncated",
    "uniform",
    "watch",
    "where",
]

if TYPE_CHECKING:
    from streamuncertain.core import (
        Decision,
        Key,
        PerRow,
        Posterior,
        Sprt,
        Uncertain,
        bernoulli,
        beta,
        binomial,
        categorical,
        certain,
        describe,
        expected_trials,
        exponential,
        from_samples,
        gamma,
        joint,
        lognormal,
        mixture,
        multivariate_normal,
        normal,
        poisson,
        rayleigh,
        sample,
        student_t,
        triangular,
        truncated,
        uniform,
        where,
    )
    from streamuncertain.core.lifting import apply
    from streamuncertain.core.scipy_leaves import from_scipy
    from streamuncertain.live.watch import watch
    from streamuncertain.models.place import position
    from streamuncertain.runner.result import replay
else:
    _OUTSIDE_CORE = {
        "apply": "core.lifting",
        "from_scipy": "core.scipy_leaves",
        "position": "models.place",
        "replay": "runner.result",
        "watch": "live.watch",
    }

    def __getattr__(name: str) -> object:
        """Import a name on first use, so that the command starts without numpy."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        home = importlib.import_module(f"{__name__}.{_OUTSIDE_CORE.get(name, 'core')}")
        globals()[name] = getattr(home, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
