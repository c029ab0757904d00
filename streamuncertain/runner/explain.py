"""What a rule will do: its graph, the error models at its leaves, and what a decision costs."""

from typing import Any

import numpy as np

from streamuncertain.alerts.rule import Rule
from streamuncertain.config.plan import Plan
from streamuncertain.core import Sprt, Uncertain, describe
from streamuncertain.engine.probe import probe
from streamuncertain.rules.given import trials_for

TRUE_PROBABILITIES = (0.001, 0.1, 0.5, 0.9, 0.95, 0.99, 0.999)


def explain(plan: Plan, rule: Rule) -> dict[str, Any]:
    """As JSON. The graph is that of a made-up reading, on the edge of the rule's first zone."""
    alert, condition = rule.settings, rule.condition
    finding = probe(plan, 1, dict.fromkeys(plan.sources, _on_edge(plan, rule))).assessments.get(
        rule.name
    )
    truth = condition.term.evaluate(finding.inputs) if finding else None
    evidence = {term.text: term.evaluate(finding.inputs) for term in condition.evidence if finding}
    names = (node.word for node in condition.tree.walk() if node.form == "name")
    return {
        "alert": rule.name,
        "when": condition.tree.text,
        "for_s": alert.for_s,
        "keep_firing_for_s": alert.keep_firing_for,
        "unknown_after_s": alert.unknown_after_s,
        "unsure_after_s": alert.unsure_after_s,
        "models": {name: _model(plan, name) for name in names if "." in name},
        "graph": describe(truth) if isinstance(truth, Uncertain) else None,
        "raising": _test(alert.probability),
        "clearing": _test(alert.clear_below),
        "expected_trials": {
            text: float(trials) if np.isfinite(trials := trials_for(holds)[0]) else None
            for text, holds in evidence.items()
            if isinstance(holds, Uncertain)
        },
    }


def _on_edge(plan: Plan, rule: Rule) -> dict[str, Any]:
    for name in rule.condition.zones:
        if outline := plan.zones[name].outline():
            corner = outline["coordinates"]
            while not isinstance(corner[0], int | float):
                corner = corner[0]
            return {"lon": np.array([float(corner[0])]), "lat": np.array([float(corner[1])])}
    return {}


def _model(plan: Plan, name: str) -> str:
    stream, _, variable = name.partition(".")
    stated = getattr(plan.streams[stream].kinds[variable], "model", "")
    if stated or stream not in plan.stages:
        return stated or "taken as a fact"
    return f"derived from {', '.join(plan.stages[stream].inputs())}"


def _test(threshold: float) -> dict[str, Any]:
    test = Sprt(threshold)
    settings = ("threshold", "delta", "alpha", "beta", "low", "high", "most_draws")
    draws = {str(p): round(test.expected_draws(p)) for p in TRUE_PROBABILITIES}
    return {name: getattr(test, name) for name in settings} | {"expected_draws": draws}
