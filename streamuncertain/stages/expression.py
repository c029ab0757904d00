"""The `expression` stage."""

from collections.abc import Mapping, Sequence

from pydantic import Field, field_validator

from streamuncertain.errors import InputError
from streamuncertain.pipeline.batch import Batch, Records
from streamuncertain.pipeline.stage import Scope, Stage, Step
from streamuncertain.pipeline.values import Kinds, Value, derived
from streamuncertain.rules import compile_expression, streams_in
from streamuncertain.rules.compiler import variables_in
from streamuncertain.rules.syntax import parse
from streamuncertain.settings import Name, SettingError


class Expression(Stage):
    """Names values and conditions written in the rule language, so that rules can share them."""

    define: dict[Name, str] = Field(
        min_length=1, description="Each new variable, and its definition in the rule language."
    )

    @field_validator("define")
    @classmethod
    def _check_syntax(cls, define: dict[str, str]) -> dict[str, str]:
        for name, text in define.items():
            try:
                streams_in(text)
            except InputError as error:
                raise SettingError(error.cause, error.remedy, name) from error
        return define

    def inputs(self) -> Sequence[str]:
        return list(dict.fromkeys(s for text in self.define.values() for s in streams_in(text)))

    def reads(self, variable: str) -> Sequence[str]:
        return variables_in(parse(self.define[variable]))

    def definition(self, variable: str) -> str | None:
        """One that names a zone rests on more than its text."""
        tree = parse(self.define[variable])
        names = {node.word for node in tree.walk() if node.form == "name"}
        return None if names - set(variables_in(tree)) else tree.text

    def variables(self, scope: Scope) -> Kinds:
        kinds = {}
        for name, text in self.define.items():
            try:
                kinds[name] = derived(compile_expression(text, scope).kind)
            except InputError as error:
                raise SettingError(error.cause, error.remedy, "define", name) from error
        return kinds

    def plain(self, name: str, scope: Scope) -> Step:
        return self.start(name, scope)

    def start(self, name: str, scope: Scope) -> Step:
        expressions = {each: compile_expression(text, scope) for each, text in self.define.items()}

        def step(records: Records, inputs: Mapping[str, Batch]) -> Mapping[str, Value]:
            return {each: expression.evaluate(inputs) for each, expression in expressions.items()}

        return step
