"""The `priors` stage: an input's variables, sharpened by what is believed of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import Field, PlainValidator, TypeAdapter, ValidationInfo

from streamuncertain.core import Uncertain
from streamuncertain.core.density import Density
from streamuncertain.errors import InputError
from streamuncertain.models.position import Position
from streamuncertain.pipeline.batch import Batch, Records
from streamuncertain.pipeline.priors.prior import Prior
from streamuncertain.pipeline.stage import Scope, Stage, Step
from streamuncertain.pipeline.values import Kind, Kinds, Number, Value, derived
from streamuncertain.settings import SettingError, find_plugin, plugin_entries
from streamuncertain.stages.priors.lasting import LastingException


def _read_prior(entry: object, info: ValidationInfo) -> Prior:
    """A prior is written as its name, or as its name with settings under it."""
    if isinstance(entry, Prior):
        return entry
    if isinstance(entry, str):
        entry = {entry: None}
    if not isinstance(entry, Mapping) or len(entry) != 1:
        raise InputError(
            "must name one prior.", "For example: walking_speed, or roads: {map: town.osm.pbf}"
        )
    [(name, settings)] = entry.items()
    plugin = find_plugin(Prior, name)
    by_name = TypeAdapter(dict[str, plugin])  # type: ignore[valid-type]  # Errors name the prior.
    prior: Prior = by_name.validate_python({name: settings or {}}, context=info.context)[name]
    return prior


AnyPrior = Annotated[Prior, PlainValidator(_read_prior, json_schema_input_type=str | dict)]


class Priors(Stage):
    """Applies Bayes' rule to the variables of a source or stage."""

    input: str = Field(description="The source or stage to sharpen.")
    priors: list[AnyPrior] = Field(min_length=1, description="What is believed, in any order.")

    def inputs(self) -> Sequence[str]:
        return [self.input]

    def reads(self, variable: str) -> Sequence[str]:
        return [f"{self.input}.{variable}"]

    def variables(self, scope: Scope) -> Kinds:
        given = scope.streams[self.input]
        added: dict[str, Kind] = {}
        for place, prior in enumerate(self.priors):
            try:
                added |= _checked_variables(prior, given, added)
            except SettingError as error:
                keys = ("priors", place, *((_name_of(prior), *error.keys) if error.keys else ()))
                raise SettingError(error.cause, error.remedy, *keys) from None
        kinds = {**given, **added}
        for variable in self._beliefs():
            if isinstance(kind := kinds[variable], Number):
                names = sorted(_name_of(p) for p in self.priors if variable in p.log_densities())
                model = f"{kind.model or variable}, times the prior {' and '.join(names)}"
                kinds[variable] = derived(replace(kind, model=model))
        return kinds

    def plain(self, name: str, scope: Scope) -> Step:
        return lambda _, facts: facts[self.input].values

    def start(self, name: str, scope: Scope) -> Step:
        beliefs = self._beliefs()
        refiners = [refine for prior in self.priors if (refine := prior.start(name, beliefs))]
        exceptions = [
            (variable, LastingException(*usual))
            for prior in self.priors
            for variable, usual in prior.exceptions_beyond().items()
        ]

        def step(records: Records, batches: Mapping[str, Batch]) -> Mapping[str, Value]:
            batch = batches[self.input]
            refined = {key: value for refine in refiners for key, value in refine(batch).items()}
            values = {**batch.values, **refined}
            for variable, belief in beliefs.items():
                if variable not in refined and isinstance(value := values[variable], Uncertain):
                    key = records.key(f"{name}.{variable}")
                    values[variable] = value.with_prior(belief, key=key)
            for variable, exception in exceptions:
                given, sharpened = batch.values.get(variable), values[variable]
                if isinstance(given, Uncertain) and isinstance(sharpened, Uncertain):
                    is_new = ~batch.is_standing(variable)
                    values[variable] = exception.overrule(records, is_new, given, sharpened)
            position, speed = values.get("position"), values.get("speed")
            if isinstance(position, Position) and isinstance(speed, Uncertain):
                values["position"] = position.with_speed(speed)
            return values

        return step

    def _beliefs(self) -> dict[str, Density]:
        beliefs: dict[str, Density] = {}
        for prior in sorted(self.priors, key=repr):  # So that not even rounding shows their order.
            marks = prior.landmarks()
            for variable, log in prior.log_densities().items():
                own = Density(log, landmarks=(marks[variable],) if variable in marks else ())
                beliefs[variable] = beliefs[variable].times(own) if variable in beliefs else own
        return beliefs


def _checked_variables(prior: Prior, given: Kinds, added: Kinds) -> Kinds:
    own = prior.variables(given)
    if twice := sorted(own.keys() & added.keys()):
        raise SettingError(f"an earlier prior already gives {twice[0]}.", "Keep one of the two.")
    for variable in prior.log_densities():
        if not isinstance({**given, **own}.get(variable), Number):
            raise SettingError(f"needs an input that has a number named {variable!r}.")
    return own


def _name_of(prior: Prior) -> str:
    path = f"{type(prior).__module__}:{type(prior).__name__}"
    names = (name for name, entry in plugin_entries(Prior.group).items() if entry.value == path)
    return next(names, type(prior).__name__)
