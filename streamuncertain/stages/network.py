"""The `network` stage."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from streamuncertain import bayes
from streamuncertain.bayes.node import spelled
from streamuncertain.bayes.sampling import Sampler
from streamuncertain.bayes.translation import identifiers
from streamuncertain.core import Uncertain, apply
from streamuncertain.core.arrays import Floats
from streamuncertain.errors import InputError
from streamuncertain.pipeline.batch import Batch, Records
from streamuncertain.pipeline.stage import Scope, Stage, Step
from streamuncertain.pipeline.values import Category, Condition, Kinds, Label, Value
from streamuncertain.rules import Expression, compile_expression, streams_in
from streamuncertain.rules.compiler import variables_in
from streamuncertain.rules.syntax import parse
from streamuncertain.settings import ExistingFile, SettingError, Settings

_AFFIRMATIVES = {"yes", "true", "on", "present"}

Word = Annotated[str, BeforeValidator(spelled, json_schema_input_type=str | int | bool)]


class NodeSettings(Settings):
    """A variable of the network."""

    states: tuple[Word, ...] = Field(("yes", "no"), description="What it can be.")
    parents: tuple[Word, ...] = Field((), description="The nodes on which it depends.")
    table: Any = Field(
        description="A probability for each state or, with two states, just that of the first. "
        "With parents, such a row for each combination of their states, as in `yes, no: 0.9`; "
        "the row named `default` stands for all that are not listed."
    )


class Network(Stage):
    """Weighs conditions on sensors together in a Bayesian network, and gives each node's state.

    A node is unknown as far as it depends on evidence that is missing. Where the network holds the
    evidence impossible, all nodes are unknown.
    """

    nodes: dict[Word, NodeSettings] | None = Field(None, description="The network, node by node.")
    file: ExistingFile | None = Field(None, description="Or else the network, in BIF or YAML.")
    evidence: dict[Word, str | dict[Word, str]] = Field(
        min_length=1,
        description="For each observed node, the condition under which it is `yes`. Or a condition "
        "for each state: the first that holds counts, and one state may be left to mean otherwise.",
    )

    @model_validator(mode="after")
    def _check(self) -> "Network":
        for node in self.evidence:
            for text, keys in self._conditions(node).values():
                with _setting(*keys):
                    streams_in(text)
        _ = self._sampler
        return self

    @cached_property
    def _network(self) -> bayes.Network:
        if self.file and self.nodes is None:
            try:
                return bayes.read_network(self.file)
            except InputError as error:
                cause = str(InputError(error.cause, "", error.path, error.line))
                raise SettingError(cause, error.remedy, "file") from error
        if self.file or not self.nodes:
            raise InputError("needs either `nodes` or `file`.", "Give the network in one of them.")
        try:
            return bayes.Network(
                bayes.Node(name, node.table, node.parents, node.states)
                for name, node in self.nodes.items()
            )
        except bayes.NodeError as error:
            row = () if error.row is None else ("table", spelled(error.row))
            raise SettingError(error.cause, error.remedy, "nodes", error.node, *row) from error

    @cached_property
    def _sampler(self) -> Sampler:
        network = self._network
        places = [network.place(node) for node in self.evidence]
        with _setting("evidence"):
            if len(set(places)) < len(places):
                raise InputError("names one node twice.", "Remove one.")
            return Sampler(network, {}, places)

    def inputs(self) -> Sequence[str]:
        texts = (text for node in self.evidence for text, _ in self._conditions(node).values())
        return list(dict.fromkeys(stream for text in texts for stream in streams_in(text)))

    def reads(self, variable: str) -> Sequence[str]:
        texts = (text for node in self.evidence for text, _ in self._conditions(node).values())
        return [name for text in texts for name in variables_in(parse(text))]

    def variables(self, scope: Scope) -> Kinds:
        for node in self.evidence:
            self._compiled(node, scope)
        return {name: Label(self._network.states(node)) for name, node in self._names().items()}

    def start(self, name: str, scope: Scope) -> Step:
        network, nodes = self._network, self._names()
        conditions = {node: self._compiled(node, scope) for node in self.evidence}

        def observe(node: str, inputs: Mapping[str, Batch]) -> Uncertain:
            tests = conditions[node]
            others = [state for state in range(len(network.states(node))) if state not in tests]
            choose = partial(_first_that_holds, list(tests), others[0] if others else np.nan)
            return apply(choose, *(test.evaluate(inputs) for test in tests.values()), name=node)

        def step(records: Records, inputs: Mapping[str, Batch]) -> Mapping[str, Value]:
            states = [observe(node, inputs) for node in conditions]
            drawn = self._sampler.variables(states, records.key(name))
            return {as_: Category(drawn[node], network.states(node)) for as_, node in nodes.items()}

        return step

    def _names(self) -> dict[str, str]:
        """The nodes, by the names that rules use for them."""
        return dict(zip(identifiers(self._network.names), self._network.names, strict=True))

    def _conditions(self, node: str) -> dict[int, tuple[str, tuple[str, ...]]]:
        """By the index of the state that it shows: each condition, and the keys that lead to it."""
        network, written = self._network, self.evidence[node]
        conditions: dict[int, tuple[str, tuple[str, ...]]]
        with _setting("evidence", node):
            states = network.states(node)
            if isinstance(written, str):
                yes = [at for at, state in enumerate(states) if state.lower() in _AFFIRMATIVES]
                conditions = dict.fromkeys(yes[:1], (written, ("evidence", node)))
            else:
                conditions = {
                    network.observed({node: state}).popitem()[1]: (text, ("evidence", node, state))
                    for state, text in written.items()
                }
            if len(conditions) < max(1, len(states) - 1):
                example = ", ".join(f"{state}: CONDITION" for state in states[:-1] or states)
                cause = f"needs a condition for all but one of the states {', '.join(states)}."
                raise InputError(cause, f"Write: {node}: {{{example}}}")
        return conditions

    def _compiled(self, node: str, scope: Scope) -> dict[int, Expression]:
        compiled = {}
        for state, (text, keys) in self._conditions(node).items():
            with _setting(*keys):
                compiled[state] = compile_expression(text, scope)
                if not isinstance(compiled[state].kind, Condition) or not streams_in(text):
                    cause = f"{text} is not a condition on a source or stage."
                    raise InputError(cause, "For example: kitchen.temperature > 57 degC")
        return compiled


@contextmanager
def _setting(*keys: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise SettingError(error.cause, error.remedy, *keys) from error


def _first_that_holds(states: list[int], otherwise: float, *conditions: Floats) -> Floats:
    """NaN if a condition is unknown before one is found to hold."""
    chosen = np.array(otherwise, dtype=float)
    for state, holds in zip(reversed(states), reversed(conditions), strict=True):
        chosen = np.where(holds == 0, chosen, np.where(holds == 1, state, np.nan))
    return chosen
