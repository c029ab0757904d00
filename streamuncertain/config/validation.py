"""Checks a part of a document against its settings class, and puts pydantic's findings plainly."""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from functools import reduce
from operator import getitem
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from streamuncertain.config.document import Document, Keys
from streamuncertain.errors import InputError, did_you_mean
from streamuncertain.settings import Family, SettingError, find_plugin, plugin_entries

Model = TypeVar("Model", bound=BaseModel)


@contextmanager
def checking(document: Document, *keys: str | int) -> Iterator[None]:
    """Note an `InputError` as a mistake at `keys`, and carry on."""
    try:
        yield
    except InputError as error:
        _complain(document, keys, error)


def validate(document: Document, model: type[Model], data: Any, *keys: str | int) -> Model | None:
    """The settings, or None after noting every mistake in them."""
    try:
        context = {"folder": document.path.parent, "time_zone": document.time_zone}
        return model.model_validate({} if data is None else data, context=context)
    except ValidationError as error:
        findings = error.errors()
    if any(_mend_case(model, data, finding) for finding in findings):
        return validate(document, model, data, *keys)
    misspelt = set()
    for finding in sorted(findings, key=lambda finding: finding["type"] == "missing"):
        inner = _real_keys(data, finding)
        if finding["type"] == "extra_forbidden":
            known = _setting_names(model, finding["loc"][:-1])
            remedy = did_you_mean(inner[-1], known)
            misspelt |= {(*inner[:-1], name) for name in known if remedy.endswith(f" {name}?")}
            if finding["input"] is None and not str(inner[-1]).isidentifier():
                remedy = "Between { }, quote a value that holds a comma."
            document.complain((*keys, *inner), "is not a setting.", remedy)
        elif inner not in misspelt:
            _complain(document, (*keys, *inner), _plainly(model, finding))
    return None


def validate_plugin(
    document: Document, family: type[Family], selector: str, data: Any, *keys: str
) -> Family | None:
    """The settings of the plugin that `data[selector]` names."""
    lower_keys(data, [selector])
    if not isinstance(data, dict) or selector not in data:
        names = ", ".join(sorted(plugin_entries(family.group)))
        document.complain(
            keys, f"needs `{selector}:` among its settings.", f"Choose from: {names}."
        )
        return None
    with checking(document, *keys, selector):
        plugin = find_plugin(family, data[selector])
        lower_keys(data, _setting_names(plugin, ()))
        return validate(document, plugin, {k: v for k, v in data.items() if k != selector}, *keys)
    return None


def lower_keys(data: Any, known: Container[str]) -> None:
    """Respell, in place, the keys that are known but for their letter case."""
    for key in list(data) if isinstance(data, dict) else ():
        if str(key).lower() in known and key.lower() not in data:
            data[key.lower()] = data.pop(key)


def _mend_case(model: type[BaseModel], data: Any, finding: ErrorDetails) -> bool:
    """Mend, in place, a setting's name or a choice that is wrong only in its letter case."""
    if not (keys := _real_keys(data, finding)):
        return False
    holder, key = reduce(getitem, keys[:-1], data), keys[-1]
    if finding["type"] == "extra_forbidden" and isinstance(holder, dict) and key in holder:
        lower_keys(holder, _setting_names(model, finding["loc"][:-1]))
        return key not in holder
    if finding["type"] == "literal_error" and isinstance(given := holder[key], str):
        holder[key] = next((c for c in _choices(finding) if c == given.lower()), given)
        return bool(holder[key] != given)
    return False


def _choices(finding: ErrorDetails) -> list[str]:
    return str(finding["ctx"]["expected"]).replace(" or ", ", ").replace("'", "").split(", ")


def _complain(document: Document, keys: Keys, error: InputError) -> None:
    if isinstance(error, SettingError):
        keys = (*keys, *error.keys)
    cause = str(InputError(error.cause, "", error.path, error.line))
    document.complain(keys, cause, error.remedy)


def _plainly(model: type[BaseModel], finding: ErrorDetails) -> InputError:
    error, given = finding.get("ctx", {}).get("error"), finding["input"]
    if given is None:
        return InputError("is left blank.", "Give it a value, or remove it.")
    if isinstance(error, InputError):
        return error
    if error:
        return InputError(str(error))
    if finding["type"] == "missing":
        *above, name = finding["loc"]
        return InputError("is missing.", _setting_names(model, above).get(str(name), ""))
    if finding["type"] in ("model_type", "dict_type"):
        remedy = "Write them below it, indented, as `name: value`."
        if finding["type"] == "model_type":
            remedy += f" They are: {', '.join(_setting_names(model, finding['loc']))}."
        return InputError("must hold settings.", remedy)
    if finding["type"] in ("list_type", "tuple_type"):
        return InputError("must be a list.", "Put [ ] round it, or a dash before each entry.")
    if finding["type"] == "string_type" and isinstance(given, list):
        return InputError("must be one value, not a list.", "If the [ ] are text, add quotes.")
    if finding["type"] == "literal_error":
        remedy = did_you_mean(given, _choices(finding))
        return InputError(f"is {given!r}, which is not a choice.", remedy)
    remedy = "Put it in quotes." if finding["type"] == "string_type" else ""
    if finding["type"] == "float_parsing" and "," in str(given):
        remedy = "Write decimals with a point: 1.5"
    complaint = finding["msg"].replace("Input should", "must").partition(", unable to")[0]
    return InputError(f"{complaint[0].lower()}{complaint[1:]}.", remedy)


def _real_keys(data: Any, finding: ErrorDetails) -> tuple[str | int, ...]:
    """The finding's place, less the names that pydantic gives to the branches of a union."""
    keys = []
    for key in finding["loc"]:
        if key in (
            range(len(data)) if isinstance(data, list) else data if isinstance(data, dict) else ()
        ):
            keys.append(key)
            data = data[key]
    if finding["type"] in ("missing", "extra_forbidden") and keys[-1:] != [finding["loc"][-1]]:
        keys.append(finding["loc"][-1])
    return tuple(keys)


def _setting_names(model: type[BaseModel], keys: Keys) -> dict[str, str]:
    """The settings known at `keys`, each with its description."""
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    for place, key in enumerate(keys):
        if key in fields and (inner := next(models_in(fields[str(key)].annotation), None)):
            return _setting_names(inner, keys[place + 1 :])
    return {name: field.description or "" for name, field in fields.items()}


def models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from models_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
