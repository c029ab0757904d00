"""`streamuncertain explain`."""

import json
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from streamuncertain.cli.options import config_argument, format_option
from streamuncertain.errors import InputError, did_you_mean


@click.command("explain")
@config_argument
@click.argument("alerts", nargs=-1, metavar="[ALERT]...")
@format_option
def command(config: Path, alerts: tuple[str, ...], output_format: str) -> None:
    """Show how each ALERT is decided, and at what cost. By default, all of them."""
    from streamuncertain.cli.feedback import announce_compiling
    from streamuncertain.config.load import load_config
    from streamuncertain.runner.explain import explain

    announce_compiling()
    plan = load_config(config, live=False)
    if not plan.rules:
        raise InputError("has no alerts to explain.", "Add one under `alerts:`.", config)
    for name in alerts:
        if name not in plan.rules:
            raise InputError(f"there is no alert {name}.", did_you_mean(name, plan.rules), config)
    for name in alerts or plan.rules:
        facts = explain(plan, plan.rules[name])
        click.echo(json.dumps(facts) if output_format == "json" else "\n".join(_lines(facts)))


def _lines(facts: dict[str, Any]) -> Iterator[str]:
    from streamuncertain.times import spoken_duration

    def held(span_s: float) -> str:
        return f" for {spoken_duration(span_s)}" if span_s else ""

    raising, clearing = facts["raising"], facts["clearing"]
    yield f"{facts['alert']}: {facts['when']}"
    yield f"  Fires when Pr > {raising['threshold']:g}{held(facts['for_s'])}."
    yield f"  Resolves when Pr < {clearing['threshold']:g}{held(facts['keep_firing_for_s'])}."
    blind, unsure = (spoken_duration(facts[f"{name}_after_s"]) for name in ("unknown", "unsure"))
    yield f"  Raises .unknown after {blind} without data, or {unsure} of being only likely."
    yield "\n  Error models"
    yield from (f"    {name}: {model}" for name, model in facts["models"].items())
    if facts["graph"]:
        yield "\n  Graph, for a made-up reading"
        yield textwrap.indent(facts["graph"], "    ")
    for text, trials in facts["expected_trials"].items():
        cost = f"about {trials:,.0f} trials a draw" if trials else "too rare to sample"
        yield f"\n  Given {text}: {cost} at that reading"
    yield "\n  SPRT with δ = {delta:g}, α = {alpha:g}, β = {beta:g}".format(**raising)
    for name in ("raising", "clearing"):
        band = "either verdict may come between {low:.4g} and {high:.4g}".format(**facts[name])
        yield f"    {name}: {band}; undecided after {facts[name]['most_draws']:,} draws"
    yield "\n  Expected draws for each decision"
    yield "    true Pr " + "".join(f"{p:>8}" for p in raising["expected_draws"])
    for name in ("raising", "clearing"):
        yield f"    {name:8}" + "".join(f"{n:>8,}" for n in facts[name]["expected_draws"].values())
    yield ""
