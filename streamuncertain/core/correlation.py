"""Pearson's correlation of two values, from their joint draws."""

from typing import Any

import numpy as np

from streamuncertain.core.evaluate import Program, Span
from streamuncertain.core.graph import common_rows
from streamuncertain.core.means import require_whole_spread
from streamuncertain.core.summaries import explain_nan, row_groups
from streamuncertain.core.uncertain import Uncertain
from streamuncertain.errors import InputError


def correlation(first: Uncertain, second: Uncertain, seed: int) -> Any:
    if not isinstance(second, Uncertain):
        raise InputError(f"a correlation needs two uncertain values, not {type(second).__name__}.")
    count = common_rows((first, second))
    programs, rows = (Program(first), Program(second)), np.arange(1 if count is None else count)
    span, found = Span(seed, 0, 250_000 if count is None else 4000, {}), np.empty(len(rows))
    for group in row_groups(rows, span.count, *programs):
        a, b = (program.draw(span, group).astype(float) for program in programs)
        for value, program, draws in zip((first, second), programs, (a, b), strict=True):
            if (has_nan := np.isnan(draws).any(axis=1)).any():
                explain_nan(program, span, group[has_nan])
            if count is None:
                require_whole_spread(value, draws, seed, "correlation")
            draws -= draws.mean(axis=1, keepdims=True)
        with np.errstate(invalid="ignore"):  # A value that is certain has no correlation.
            found[group] = np.vecdot(a, b) / np.sqrt(np.vecdot(a, a)) / np.sqrt(np.vecdot(b, b))
    found = found.clip(-1, 1)
    return found.item() if count is None else found
