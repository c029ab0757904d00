"""`infer`: exact answers about a Bayesian network or a pGCL program."""

import json
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Context
from fractions import Fraction
from pathlib import Path

import click

from streamuncertain.bayes import Network, read_network
from streamuncertain.bayes.foreign import FOREIGN
from streamuncertain.bayes.reading import YAML_SUFFIXES, format_of
from streamuncertain.cli.options import PATH, format_option
from streamuncertain.errors import InputError, did_you_mean
from streamuncertain.programs import LowerBound, Program, ProgramError, read_program
from streamuncertain.programs.program import Answer

# The network reader tells those who bring another tool's format to export it as BIF.
_NETWORK_SUFFIXES = {*YAML_SUFFIXES, *FOREIGN, ".bif", ".dsc", ".uai"}
_LONGEST_FRACTION = 40

_Line = tuple[str, str, Mapping[str, object]]
"""A result's label and its value as text, and the same as JSON."""


@click.command()
@click.argument("file", type=PATH)
@click.argument("questions", nargs=-1, metavar="[NODE|QUANTITY]...")
@click.option(
    "--given",
    "-g",
    multiple=True,
    metavar="NAME=VALUE",
    help="A network's evidence, or a program's start state. Repeat it for each name.",
)
@click.option("--joint", is_flag=True, help="Give each combination of the NODEs' states.")
@click.option(
    "--most-probable", is_flag=True, help="Give the likeliest combination of the NODEs' states."
)
@click.option("--program", is_flag=True, help="Print the network's rejection sampler in pGCL.")
@format_option
def command(
    file: Path,
    questions: Sequence[str],
    given: Sequence[str],
    joint: bool,
    most_probable: bool,
    program: bool,
    output_format: str,
) -> None:
    """Solve a Bayesian network (.bif or .yaml) or a pGCL program (.pgcl) exactly.

    For a network: the evidence's probability, the cost of sampling it by rejection, and each NODE's
    posterior (default: all). For a program: its expected running time, the probability that it
    ends, and each QUANTITY's expected final value.

    \b
      streamuncertain infer alarm.bif.gz HISTORY --given HR=LOW
      streamuncertain infer countdown.pgcl "x == 0" --given x=5
    """
    sys.set_int_max_str_digits(0)  # The solver has its own limit on the length of fractions.
    values = _pairs(given)
    if format_of(file) not in _NETWORK_SUFFIXES:
        flags = {"--joint": joint, "--most-probable": most_probable, "--program": program}
        for flag in filter(flags.get, flags):
            raise InputError(f"{flag} needs a network, named .bif or .yaml.", path=file)
        lines = list(_about_program(read_program(file), questions, values))
    elif program:
        text = read_network(file).program(values).text
        click.echo(json.dumps({"program": text}) if output_format == "json" else text.rstrip())
        return
    else:
        lines = list(_about_network(read_network(file), questions, values, joint, most_probable))
    width = max(len(label) for label, _, _ in lines)
    for label, text, fields in lines:
        click.echo(json.dumps(fields) if output_format == "json" else f"{label:<{width}}  {text}")


def _pairs(given: Sequence[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for pair in given:
        name, _, value = (part.strip() for part in pair.partition("="))
        if not (name and value):
            raise InputError(
                f"--given {pair} lacks a name or a value.", "Write: --given NAME=VALUE"
            )
        if values.setdefault(name, value) != value:
            raise InputError(f"--given has two values for {name}.", "Remove one.")
    return values


def _about_network(
    network: Network,
    nodes: Sequence[str],
    evidence: Mapping[str, str],
    joint: bool,
    most_probable: bool,
) -> Iterator[_Line]:
    observed = network.observed(evidence)
    unobserved = [name for place, name in enumerate(network.names) if place not in observed]
    asked = nodes or unobserved or network.names
    for measure, value in {
        "probability_of_evidence": network.probability(evidence),
        "expected_trials": network.expected_trials(evidence),
        "expected_sampling_time": network.expected_sampling_time(evidence),
    }.items():
        text = f"{value:.6g}{' steps' if measure.endswith('time') else ''}"
        fields: dict[str, object] = {
            "measure": measure,
            "value": value if math.isfinite(value) else None,
        }
        yield measure.replace("_", " "), text, fields
    if joint:
        for combination, probability in network.joint(asked, evidence).items():
            states = dict(zip(asked, combination, strict=True))
            fields = {"measure": "joint", "of": states, "value": probability}
            yield _assignments(states), f"{probability:.6g}", fields
    if most_probable:
        states, probability = network.most_probable(evidence, asked)
        fields = {"measure": "most_probable", "of": states, "value": probability}
        yield "most probable", f"{_assignments(states)} ({probability:.6g})", fields
    if not (joint or most_probable):
        for node in asked:
            posterior = network.posterior(node, evidence)
            text = ", ".join(f"{state} {chance:.6g}" for state, chance in posterior.items())
            yield node, text, {"measure": "posterior", "of": node, "value": posterior}


def _assignments(states: Mapping[str, str]) -> str:
    return ", ".join(f"{node}={state}" for node, state in states.items())


def _about_program(
    program: Program, quantities: Sequence[str], start: Mapping[str, str]
) -> Iterator[_Line]:
    for name in start:
        if name not in program.variables and not any(name in text for text in quantities):
            cause = f"the program has no variable {name}."
            raise InputError(cause, did_you_mean(name, program.variables))
    yield _line("ert", "0", program.ert(**start), "expected steps")
    yield _line("wp", "1", program.wp(**start), "probability of ending")
    if program.observes:
        yield _line("expected_trials", "", program.expected_trials(**start))
    with suppress(InputError):  # Most programs are no i.i.d. loop.
        yield _line("expected_trials", "", program.iid_loop(**start).expected_trials)
    for quantity in quantities:
        yield _line("wp", quantity, program.wp(quantity, **start))
        with suppress(ProgramError):  # wlp is only for quantities up to 1.
            yield _line("wlp", quantity, program.wlp(quantity, **start))
        if program.observes:
            yield _line("cwp", quantity, program.cwp(quantity, **start))


def _line(measure: str, of: str, answer: Answer, meaning: str = "") -> _Line:
    """In JSON, `exact` is a fraction or "inf" as text, and `value` is null where it is infinite."""
    is_bound = isinstance(answer, LowerBound)
    number = answer.value if isinstance(answer, LowerBound) else answer
    value = float(number) if number <= sys.float_info.max else None
    exact = None if is_bound else str(number)
    fields = {"measure": measure, "of": of, "value": value, "exact": exact, "lower_bound": is_bound}
    label = f"{meaning} ({measure})" if meaning else f"{measure}({of})"
    return label if of else measure.replace("_", " "), _shown(answer), fields


def _shown(answer: Answer) -> str:
    if not isinstance(answer, Fraction):
        return "infinite" if answer == math.inf else str(answer)
    decimal = f"{Context(prec=6).divide(answer.numerator, answer.denominator):g}"
    if len(str(answer)) > _LONGEST_FRACTION:
        return f"about {decimal}"
    return str(answer) if answer.denominator == 1 else f"{answer} ({decimal})"
