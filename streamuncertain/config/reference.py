"""The configuration reference, as Markdown, from the classes that check a config."""

import inspect
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, get_args

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from streamuncertain.alerts.rule import Alert
from streamuncertain.alerts.sinks.sink import Sink
from streamuncertain.config.load import General
from streamuncertain.config.schema import plugins_of
from streamuncertain.config.validation import models_in
from streamuncertain.config.zones import ZoneSettings
from streamuncertain.pipeline.driver import Driver
from streamuncertain.pipeline.priors.prior import Prior
from streamuncertain.pipeline.stage import Stage
from streamuncertain.settings import MeasuredIn, Settings

_INTRODUCTION = """\
# Settings

Every setting, as printed by `streamuncertain schema --reference`.
[Configuration](configuration.md) shows how they fit together."""


def reference(other_files: Mapping[str, type[BaseModel]]) -> str:
    sections: dict[str, Mapping[str, type[BaseModel]]] = {
        "General": {"": General},
        "Sources": {f"`driver: {name}`": each for name, each in plugins_of(Driver).items()},
        "Stages": {f"`use: {name}`": each for name, each in plugins_of(Stage).items()},
        "Priors": {f"`{name}`": each for name, each in plugins_of(Prior).items()},
        "Zones": {"": ZoneSettings},
        "Alerts": {"": Alert},
        "Sinks": {f"`use: {name}`": each for name, each in plugins_of(Sink).items()},
        **{heading: {"": model} for heading, model in other_files.items()},
    }
    models = [model for section in sections.values() for model in section.values()]
    heirs = Counter(base for model in models for base in _bases(model))
    shared = [base for base, count in heirs.items() if count > 1]
    parts = [_INTRODUCTION]
    for heading, section in sections.items():
        parts.append(f"## {heading}")
        for title, model in section.items():
            parts += [f"### {title}"] * bool(title)
            parts += [inspect.cleandoc(model.__doc__ or ""), *_table(model, shared)]
            if bases := [_title(base) for base in _bases(model) if base in shared]:
                links = (f"[{name}](#{name.lower().replace(' ', '-')})" for name in bases)
                parts.append(f"Shared settings: {', '.join(links)}.")
    parts.append("## Shared settings")
    for base in shared:
        users = (
            title for each in sections.values() for title, m in each.items() if issubclass(m, base)
        )
        parts += [f"### {_title(base)}", f"For {', '.join(users)}.", *_table(base, shared)]
    return "\n\n".join(parts)


def _bases(model: type[BaseModel]) -> list[type[BaseModel]]:
    """Those that declare settings of their own."""
    return [
        base
        for base in model.__mro__[1:]
        if issubclass(base, Settings) and base.model_fields.keys() & inspect.get_annotations(base)
    ]


def _title(base: type[BaseModel]) -> str:
    return re.sub(r"\B([A-Z])", r" \1", base.__name__.lstrip("_")).capitalize()


def _table(model: type[BaseModel], shared: Sequence[type[BaseModel]]) -> Iterator[str]:
    """Its settings, less those that it has unchanged from a shared base."""

    def rows(owner: type[BaseModel]) -> list[str]:
        fields = owner.model_fields.items()
        return [row for name, field in fields for row in _rows(field.alias or name, field)]

    inherited = {row for base in _bases(model) if base in shared for row in rows(base)}
    if own := [row for row in rows(model) if row not in inherited]:
        yield "\n".join(["| setting | default | meaning |", "|---|---|---|", *own])


def _rows(key: str, field: FieldInfo) -> Iterator[str]:
    meaning = (field.description or "").replace("|", r"\|")
    yield f"| `{key}` | {_default(field)} | {meaning} |"
    written = str(field.annotation).partition("[")[0]
    between = ".NAME" * ("dict" in written) + "[]" * ("list" in written)
    for inner in models_in(field.annotation):
        for name, each in inner.model_fields.items():
            yield from _rows(f"{key}{between}.{each.alias or name}", each)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value: Any = field.get_default(call_default_factory=True)
    if isinstance(value, bool | list | tuple) and value not in ([], ()):
        return f"`{json.dumps(value)}`"
    if not isinstance(value, str | int | float):
        return ""
    optional = (getattr(each, "__metadata__", ()) for each in get_args(field.annotation))
    units = (
        each.symbol for each in chain(field.metadata, *optional) if isinstance(each, MeasuredIn)
    )
    return f"`{' '.join([value if isinstance(value, str) else f'{value:g}', *units])}`"
