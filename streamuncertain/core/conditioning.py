"""`given` and `with_prior`: each picks the cheapest method that gives independent draws."""

import math
import operator
from collections.abc import Callable, Hashable
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from streamuncertain.core import families, rejection
from streamuncertain.core.arrays import Floats
from streamuncertain.core.density import Density, as_interval, density_of, family_of
from streamuncertain.core.distributions import leaf, uniform
from streamuncertain.core.evaluate import Program
from streamuncertain.core.families import Family
from streamuncertain.core.graph import ALL_ROWS, Node, PerRow, common_rows, flatten, substitute
from streamuncertain.core.noise import Key
from streamuncertain.core.operations import draw_limit
from streamuncertain.core.tabulate import FEW_LANDMARKS, tabulate
from streamuncertain.core.uncertain import Uncertain, apply
from streamuncertain.errors import InputError

Prior: TypeAlias = Uncertain | Density | Callable[[Floats], Floats]

_RARE_TRIALS = 100  # Beyond this, truncating a density is preferred to rejection.
_PILOT_WEIGHT = 200  # The pilot's total weight, in units of its largest, that fixes the bound.
_PILOT_DRAWS_A_ROW = 2**18


class Posterior(Uncertain):
    """The result of `given` or `with_prior`."""

    __slots__ = ("_given", "_sources")

    _sources: set[Hashable]
    """The origins of the leaves that it was made from, but not those leaves or their history."""
    _given: tuple[Uncertain, tuple[Uncertain, ...]]
    """For a result of `given`: the value before it, and the conditions."""

    @property
    def expected_trials(self) -> Any:
        """Trials for each draw, a number or one per row: 1 unless it is drawn by rejection."""
        trials = rejection.trials_within(self)
        return trials.item() if self.rows is None else trials * np.ones(self.rows)


def given(value: Uncertain, evidence: Uncertain) -> Posterior:
    if not isinstance(evidence, Uncertain):
        raise InputError(
            f"the evidence is {type(evidence).__name__}, not an uncertain condition.",
            "Combine conditions with & and |, as in (x > 0) & (x < 5); `and` decides them.",
        )
    return _given(value, evidence, (evidence,))


def _given(value: Uncertain, evidence: Uncertain, conditions: tuple[Uncertain, ...]) -> Posterior:
    """`evidence` is that all the `conditions` hold. Values given the same ones stay dependent."""
    common_rows((value, evidence))
    observed = _origins(evidence)
    if any(not observed.isdisjoint(getattr(node, "_sources", ())) for node in flatten(value)[0]):
        if not hasattr(value, "_given"):
            raise InputError(
                "the evidence is about a value from before an earlier given() or with_prior().",
                "Give both at once, as in x.given(a & b), or state the evidence about the result: "
                "y = x.with_prior(p), then y.given(y > 0).",
            )
        before, earlier = value._given
        later = [substitute(condition, {value: lambda _: before}) for condition in conditions]
        return _given(before, reduce(operator.and_, (*earlier, *later)), (*earlier, *later))
    cut = _by_truncating(value, evidence, conditions)
    posterior = _by_rejection(value, evidence, "given", conditions) if cut is None else cut
    posterior._sources, posterior._given = observed | _origins(value), (value, conditions)
    return posterior


def truncated(value: Uncertain, low: Any = -math.inf, high: Any = math.inf) -> Posterior:
    """A new variable, distributed as this one is between the limits. It can serve as a prior."""
    evidence = (value >= low) & (value <= high)
    if (interval := as_interval(evidence)) is None or np.any(interval[1].landmarks[0][1] == 0):
        return _by_rejection(value, evidence, "truncated", (evidence,))
    return _inside(value, interval[2], evidence.rows)


def with_prior(estimate: Uncertain, prior: Prior, key: Key | None) -> Posterior:
    posterior = _times_prior(estimate, prior, key or _key_after(estimate, "with prior"))
    posterior._sources = _origins(estimate)
    return posterior


def _origins(value: Node) -> set[Hashable]:
    return {n._origin for n in flatten(value)[0] if family_of(n) is not families.CERTAIN} - {None}


def _times_prior(estimate: Uncertain, prior: Prior, key: Key | None) -> Posterior:
    rows = common_rows((estimate, prior))
    if isinstance(prior, Uncertain):
        belief = density_of(prior)
    elif isinstance(prior, Density):
        belief = prior
    else:
        belief = Density(prior) if callable(prior) else None
    if belief is None:
        raise InputError(
            "this prior has no known density.",
            "Give a continuous distribution, such as normal(1.4, 0.3) or from_scipy(frozen), "
            "or a function from an array of values to their log densities.",
        )
    if (likelihood := density_of(estimate)) is None:
        return _by_weighting(estimate, belief, rows, key)
    if likelihood.log is belief.log is families.NORMAL.log_density:
        return _normal_product(likelihood, belief, rows, key)
    centre, scale = likelihood.landmarks[0]
    if np.any(exact := scale == 0):  # An exact reading stays what it is.
        likelihood = likelihood.between(
            *(np.where(exact, centre, end) for end in (-np.inf, np.inf))
        )
    posterior = _from_density(product := likelihood.times(belief), rows, key)
    # Among rows, one with no mass reads as missing. A long chain is checked when it is drawn.
    if rows is None and len(product.landmarks) <= FEW_LANDMARKS:
        _require_mass(posterior, product, "the prior rules out every value of the estimate")
    return posterior


def _key_after(value: Node, step: str) -> Key | None:
    """A key that follows from that of a value's first keyed leaf, if it has one."""
    for node in flatten(value)[0]:
        if node.rows == value.rows and family_of(node) and (name := node._label[1]):
            records = node._arguments[0]
            return Key(f"{name} {step}", None if node.rows is None else records.array)
    return None


def _leaf(family: Family, key: Key | None, parameters: list[Any], rows: int | None) -> Posterior:
    if key is not None and key.record is None and rows is not None:
        key = Key(key.name, np.arange(rows, dtype=np.uint64))
    arguments = [_argument(parameter, rows) for parameter in parameters]
    posterior: Posterior = leaf(family, key, *arguments, kind=Posterior)
    return posterior


def _argument(parameter: Any, rows: int | None) -> Any:
    if not np.ndim(parameter):
        return float(parameter)
    table = PerRow(parameter)
    table.rows = rows if len(parameter) == rows else None
    return table


def _normal_product(
    estimate: Density, prior: Density, rows: int | None, key: Key | None
) -> Posterior:
    (mean, sigma), (prior_mean, prior_sigma) = estimate.parameters, prior.parameters
    with np.errstate(all="ignore"):
        gain = 1 / (1 + np.divide(prior_sigma, sigma) ** 2)
        spread = 1 / np.hypot(np.divide(1, sigma), np.divide(1, prior_sigma))
    return _leaf(families.NORMAL, key, [mean + gain * (prior_mean - mean), spread], rows)


def _from_density(density: Density, rows: int | None, key: Key | None) -> Posterior:
    family, parameters = tabulate(density, rows)
    return _leaf(family, key, parameters, rows)


def _require_mass(posterior: Posterior, density: Density, cause: str) -> None:
    """NaN draws must come from missing data, not from a density that is zero everywhere."""
    missing = np.isnan(sum(centre + scale for centre, scale in density.landmarks))
    _refuse_where(np.isnan(posterior.sample(1, seed=0)) & ~missing, cause)


def _refuse_where(empty: Any, cause: str) -> None:
    if np.any(empty):
        place = f" in row {empty.argmax()}" if np.size(empty) > 1 else ""
        raise InputError(f"{cause}{place}.", "Check the limits and their units.")


def _by_truncating(value: Uncertain, evidence: Uncertain, conditions: Hashable) -> Posterior | None:
    """Truncate the density of the one variable that the evidence bounds, however rare that is."""
    if (interval := as_interval(evidence)) is None:
        return None
    subject, _, density = interval
    if np.any(density.landmarks[0][1] == 0):  # An exact value has no density to truncate.
        return None
    _refuse_where(density.low >= density.high, "the evidence is impossible")
    is_leaf = subject._origin is not None
    if evidence.rows is None:
        # Truncating a sum makes it independent of its terms, so prefer rejection if affordable.
        if rejection.expected_trials(evidence) <= (
            _RARE_TRIALS if is_leaf else rejection.MOST_TRIALS
        ):
            return None
    elif not is_leaf:
        return None
    inside = _inside(subject, density, evidence.rows)
    if type(inside._origin) is not int:
        inside._origin = (conditions, "truncated")
    if value is subject:
        return inside
    if ALL_ROWS in flatten(value)[1] and inside.rows != subject.rows:
        return None
    result = substitute(value, {subject: lambda _: inside})
    if _origins(subject) & _origins(result):
        return None  # The value reads the variable by some other path too.
    return Posterior._of(np.asarray, (result,), result.rows, "given")


def _inside(subject: Node, density: Density, rows: int | None) -> Posterior:
    _refuse_where(density.low >= density.high, "the evidence is impossible")
    inside = _from_density(density, rows, _key_after(subject, "given"))
    _require_mass(inside, density, "the evidence is impossible")
    return inside


def _by_rejection(value: Uncertain, evidence: Uncertain, label: str, origin: Hashable) -> Posterior:
    rows = common_rows((value, evidence))
    trials = rejection.require_affordable(evidence, value)
    draw = rejection.Rejection(value, evidence, trials, rows)
    records = None if rows is None else PerRow(np.arange(rows))
    posterior = Posterior._of(draw, (records,), rows, label, origin)
    pool = draw_limit(draw.program, math.inf)
    if np.all(pool == math.inf):
        return posterior
    limited = posterior.limit_draws(pool / (trials.item() if rows is None else trials))
    return Posterior._of(limited._function, limited._arguments, rows)


def _by_weighting(
    estimate: Uncertain, belief: Density, rows: int | None, key: Key | None
) -> Posterior:
    """Keep each draw with a chance in proportion to the prior's density there."""
    parameters = [_argument(p, rows) for p in (belief.low, belief.high, *belief.parameters)]
    log_weight = apply(belief.at, estimate, *parameters, name="log prior")
    bound = _largest_log_weight(Program(log_weight))
    if rows is None and np.isnan(bound[0]):
        raise InputError(
            "the prior and the estimate barely overlap, so the posterior cannot be sampled.",
            "Check their units, give the prior heavier tails (student_t), or state the "
            "estimate as one distribution, for which no sampling is needed.",
        )
    chance = uniform(0.0, 1.0 if rows is None else np.ones(rows), key=key)
    kept = apply(_is_kept, chance, log_weight, bound[0] if rows is None else bound, name="kept")
    if np.isnan(bound).any():
        estimate = estimate + np.where(np.isnan(bound), np.nan, 0)
    return _by_rejection(estimate, kept, "with_prior", (kept,))


def _is_kept(chance: Floats, log_weight: Floats, bound: Any) -> Any:
    return (chance < np.exp(log_weight - bound)) | np.isnan(bound)


@np.errstate(all="ignore")
def _largest_log_weight(program: Program) -> Floats:
    """Bound the weights by a pilot run, long enough that little of the posterior lies beyond.

    NaN where no affordable run is that long.
    """
    rows = np.arange(1 if program.root.rows is None else program.root.rows)
    bound, total = np.full(len(rows), np.nan), np.full(len(rows), -np.inf)

    def is_hopeless() -> Any:
        return program.root.rows is None and not np.exp(total - bound) >= _PILOT_WEIGHT / 20

    for span in rejection.pilot_spans(program, is_hopeless):
        for down, _, block in program.blocks(span, rows):
            peak = np.fmax.reduce(block, axis=1)
            weight = np.log(np.nansum(np.exp(block - peak[:, None]), axis=1)) + peak
            total[rows[down]] = np.logaddexp(total[rows[down]], np.fmax(weight, -np.inf))
            bound[rows[down]] = np.fmax(bound[rows[down]], peak)
        rows = rows[~(np.exp(total - bound)[rows] >= _PILOT_WEIGHT) & ~np.isnan(bound[rows])]
        spent = program.root.rows is not None and span.start + span.count >= _PILOT_DRAWS_A_ROW
        if spent or not len(rows):
            break
    return np.where(np.exp(total - bound) >= _PILOT_WEIGHT / 5, bound, np.nan)
