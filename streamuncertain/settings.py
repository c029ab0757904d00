"""The base of everything that is configured in YAML, and the field types that it may use."""

import unicodedata
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar
from zoneinfo import available_timezones

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
)
from pydantic_core import CoreSchema

from streamuncertain import units
from streamuncertain.errors import InputError, did_you_mean


def composed(name: str) -> str:
    """A device's name in Unicode's form NFC, so that names that look the same are the same."""
    return unicodedata.normalize("NFC", name)


class Settings(BaseModel):
    """Declared once: validation, the JSON Schema and the reference page all come from here.

    A validator raises `InputError(cause, remedy)`; the loader adds the file, line and key.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @field_validator("device", "devices", check_fields=False)
    @classmethod
    def _compose_names(cls, given: Any) -> Any:
        if isinstance(given, dict):
            return {cls._compose_names(name): each for name, each in given.items()}
        if isinstance(given, list):
            return list(map(cls._compose_names, given))
        return composed(given) if isinstance(given, str) else given


class SettingError(InputError):
    """A mistake that shows only beside the rest of the config; `keys` lead to the setting."""

    def __init__(self, cause: str, remedy: str = "", *keys: str | int) -> None:
        super().__init__(cause, remedy)
        self.keys = keys


class Plugin(Settings):
    """Settings that bring their own behaviour, and are found by name in an entry point group."""

    group: ClassVar[str]


Family = TypeVar("Family", bound=Plugin)


@cache
def plugin_entries(group: str) -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=group)}


def find_plugin(family: type[Family], name: object) -> type[Family]:
    entries = plugin_entries(family.group)
    if not isinstance(name, str) or name.lower() not in entries:
        noun = family.__name__.lower()
        raise InputError(f"there is no {noun} named {name!r}.", did_you_mean(name, entries))
    plugin: type[Family] = entries[name.lower()].load()
    return plugin


@dataclass(frozen=True)
class MeasuredIn:
    """Reads `30 m` as a float in SI. Defaults are given in SI, since they are not validated."""

    dimension: units.Dimension

    @property
    def symbol(self) -> str:
        return units.si_unit(self.dimension).symbol

    def __get_pydantic_core_schema__(
        self, source: Any, handler: GetCoreSchemaHandler
    ) -> CoreSchema:
        def read(text: Any) -> float:
            return (
                0.0 if str(text) == "0" else units.parse_quantity(text, self.dimension).difference
            )

        validator = BeforeValidator(read, json_schema_input_type=str)
        return validator.__get_pydantic_core_schema__(source, handler)


def _check_probability(value: float) -> float:
    if 0 < value < 1:
        return value
    remedy = f"For {value:g}%, write {value / 100:g}" if 1 < value < 100 else "For example: 0.95"
    raise InputError(f"is {value:g}, but must lie between 0 and 1, ends excluded.", remedy)


def _read_percentage(value: Any) -> Any:
    is_percentage = isinstance(value, str) and value.endswith("%")
    return units.parse_quantity(value, units.NUMBER).level if is_percentage else value


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder / path.expanduser()


def _check_exists(path: Path) -> Path:
    if not path.is_file():
        raise InputError(f"there is no file {path}.", "Paths are relative to the config file.")
    return path


def _check_time_zone(name: str) -> str:
    known = {zone.lower(): zone for zone in available_timezones()}
    if name.lower() not in known:
        raise InputError(f"{name!r} is not a time zone.", did_you_mean(name, known.values()))
    return known[name.lower()]


def check_name(name: str) -> str:
    if not name.isidentifier() or name.lower() in ("and", "or", "not"):
        plain = "".join(letter if letter.isalnum() else "_" for letter in name)
        example = plain if plain.isidentifier() and plain != name else f"my_{plain}"
        remedy = f"Use letters, digits and underscores, as in {example}"
        raise InputError(f"a rule could not refer to the name {name!r}.", remedy)
    return name


def _as_names(given: Any) -> Any:
    """One name needs no list, and a device may be known by a number."""
    names = given if isinstance(given, list) else [given]
    return [str(name) if type(name) is int else name for name in names]


_TEXT = WithJsonSchema({"type": ["string", "number"]})

Name = Annotated[str, AfterValidator(check_name)]
Names = Annotated[
    list[str], BeforeValidator(_as_names, json_schema_input_type=list[str | int] | str | int)
]
Duration = Annotated[float, Field(ge=0), MeasuredIn(units.TIME)]
Length = Annotated[float, Field(ge=0), MeasuredIn(units.LENGTH)]
Speed = Annotated[float, Field(ge=0), MeasuredIn(units.SPEED)]
AnyQuantity = Annotated[units.Quantity, PlainValidator(lambda x: units.parse_quantity(x)), _TEXT]
AnyUnit = Annotated[units.Unit, PlainValidator(lambda x: units.parse_unit(str(x))), _TEXT]
Probability = Annotated[
    float,
    BeforeValidator(_read_percentage, json_schema_input_type=float | str),
    AfterValidator(_check_probability),
]
TimeZone = Annotated[str, AfterValidator(_check_time_zone)]
LocalPath = Annotated[Path, AfterValidator(_beside_config)]
ExistingFile = Annotated[LocalPath, AfterValidator(_check_exists)]
