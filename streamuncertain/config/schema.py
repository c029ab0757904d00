"""The JSON Schema of a config, from the classes that check it, installed plugins included."""

from typing import Any

from pydantic.json_schema import models_json_schema

from streamuncertain.alerts.rule import Alert
from streamuncertain.alerts.sinks.sink import Sink
from streamuncertain.config.load import General
from streamuncertain.config.zones import ZoneSettings
from streamuncertain.pipeline.driver import Driver
from streamuncertain.pipeline.priors.prior import Prior
from streamuncertain.pipeline.stage import Stage
from streamuncertain.settings import Plugin, Settings, find_plugin, plugin_entries

Schema = dict[str, Any]


def plugins_of(family: type[Plugin]) -> dict[str, type[Settings]]:
    return {name: find_plugin(family, name) for name in sorted(plugin_entries(family.group))}


def config_schema() -> Schema:
    families: list[type[Plugin]] = [Driver, Stage, Prior, Sink]
    models: list[type[Settings]] = [General, Alert, ZoneSettings]
    models += (model for family in families for model in plugins_of(family).values())
    found, whole = models_json_schema([(model, "validation") for model in models])
    references = {model: reference for (model, _), reference in found.items()}

    def definition(model: type[Settings]) -> Schema:
        schema: Schema = whole["$defs"][references[model]["$ref"].rpartition("/")[2]]
        return schema

    def one_of(family: type[Plugin], selector: str) -> Schema:
        for name, model in plugins_of(family).items():
            schema = definition(model)
            schema["properties"] = {selector: {"const": name}, **schema["properties"]}
            schema["required"] = [selector, *schema.get("required", ())]
        return {"oneOf": [references[model] for model in plugins_of(family).values()]}

    def named(entry: Schema) -> Schema:
        return {"type": ["object", "null"], "additionalProperties": entry}

    priors = {name: references[model] for name, model in plugins_of(Prior).items()}
    with_settings = {"type": "object", "properties": priors, "additionalProperties": False}
    definition(find_plugin(Stage, "priors"))["properties"]["priors"]["items"] = {
        "anyOf": [{"enum": list(priors)}, with_settings]
    }
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "streamuncertain config",
        "type": "object",
        "properties": {
            **definition(General)["properties"],
            "sources": named(one_of(Driver, "driver")),
            "stages": named(one_of(Stage, "use")),
            "zones": named(references[ZoneSettings]),
            "alerts": named(references[Alert]),
            "sinks": named(one_of(Sink, "use")),
        },
        "required": ["sources"],
        "additionalProperties": False,
        **whole,
    }
