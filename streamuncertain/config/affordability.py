"""Refuses a rule whose `given` is too rare to sample, whatever the sensors may read."""

import itertools
from collections.abc import Mapping

import numpy as np

from streamuncertain.core import Uncertain
from streamuncertain.errors import InputError
from streamuncertain.pipeline.batch import Batch
from streamuncertain.pipeline.devices import records_of
from streamuncertain.pipeline.driver import Driver, Readings
from streamuncertain.pipeline.values import Measurement
from streamuncertain.rules import Expression, streams_in
from streamuncertain.rules.given import MOST_TRIALS, trials_for
from streamuncertain.rules.syntax import parse
from streamuncertain.rules.terms import Term

_TRIALS_PER_S = 3e6
_DRAWS_PER_DECISION = 300
_MOST_READINGS = 4096


def check_affordable(condition: Expression, sources: Mapping[str, Driver]) -> None:
    """Evidence on a position or a stage depends on history, so only running can show its cost."""
    for evidence in condition.evidence:
        names = streams_in(evidence.text)
        if not names or any(
            n not in sources or "position" in sources[n].variables() for n in names
        ):
            continue
        interval_s = min(sources[name].usual_interval_s for name in names)
        affordable = min(MOST_TRIALS, _TRIALS_PER_S * interval_s / _DRAWS_PER_DECISION)
        if (trials := _fewest_trials(evidence, sources)) > affordable:
            cost = "never held in a trial run"
            if trials < np.inf:
                cost = f"takes about {trials:,.0f} trials for each draw"
            raise InputError(
                f"the evidence `{evidence.text}` is too rare to sample: at the most favourable "
                f"reading it {cost}, and a record every {interval_s:g} s allows {affordable:,.0f}.",
                "Widen it, or state what you know as a prior in a `priors` stage.",
            )


def _fewest_trials(evidence: Term, sources: Mapping[str, Driver]) -> float:
    """Over readings at, between and around the numbers that the evidence names; 1 if too many."""
    nodes = list(parse(evidence.text).walk())
    variables = sorted({node.word for node in nodes if node.form == "name"})
    written = (node.quantity for node in nodes if node.quantity)
    edges = {q.unit.to_si(sign * q.number) for q in written for sign in (1, -1)} | {0.0}
    points = {(a + b) / 2 for a, b in itertools.combinations_with_replacement(edges, 2)}
    points |= {sign * 10.0**power for sign in (1, -1) for power in (0, 2, 6)}
    if len(points) ** len(variables) > _MOST_READINGS:
        return 1.0
    grid = np.array(list(itertools.product(sorted(points), repeat=len(variables)))).T.copy()

    time_s, batches = np.arange(float(grid.shape[1])), {}
    for name in streams_in(evidence.text):
        read = zip(variables, grid, strict=True)
        columns = {v.partition(".")[2]: values for v, values in read if v.startswith(f"{name}.")}
        records = records_of(name, Readings(time_s, time_s, columns))
        batches[name] = Batch(
            records,
            sources[name].estimator(name)(records, columns),
            measurements={variable: Measurement.of(each) for variable, each in columns.items()},
        )
    truth = evidence.evaluate(batches)
    assert isinstance(truth, Uncertain)
    return float(trials_for(truth).min())
