"""What the config says of each device, such as a van's speed limit, as variables of its source."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from streamuncertain import units
from streamuncertain.errors import InputError
from streamuncertain.pipeline.batch import Records
from streamuncertain.pipeline.values import Condition, Kind, Label, Measurement, Number
from streamuncertain.settings import SettingError, check_name

_AMOUNT = re.compile(rf"[-+]?{units.NUMERAL}(?:,\d+)?(?: ?([^\s\d-]\S*))?")  # 90 km/h

_Setting = units.Quantity | bool | str


class Parameter(NamedTuple):
    """Its value for each device is in SI, or indexes its labels. `default` is NaN if none."""

    kind: Kind
    by_device: Mapping[str, float]
    default: float

    def of(self, device: str) -> float:
        return self.by_device.get(device, self.default)

    def measure(self, records: Records) -> Measurement:
        numbers, rows = np.unique(records.device, return_inverse=True)
        values = [self.of(records.devices[number]) for number in numbers.tolist()]
        return Measurement.of(np.array(values)[rows])


def read_parameters(
    devices: Mapping[str, Mapping[str, Any]], defaults: Mapping[str, Any]
) -> dict[str, Parameter]:
    """Raises `SettingError` unless each is the same kind of thing for every device."""
    settings: dict[str, dict[str | None, _Setting]] = {}
    for device, name, written, keys in _entries(devices, defaults):
        try:
            others = settings.setdefault(check_name(name), {})
            others[device] = setting = _parse(written)
            if _noun(setting) != (usual := _noun(next(iter(others.values())))):
                remedy = "Write it in the same way for every device."
                raise InputError(f"is {_noun(setting)}, but elsewhere {usual}.", remedy)
        except InputError as error:
            raise SettingError(error.cause, error.remedy, *keys) from None
    return {name: _parameter(each) for name, each in settings.items()}


def _entries(
    devices: Mapping[str, Mapping[str, Any]], defaults: Mapping[str, Any]
) -> Iterator[tuple[str | None, str, Any, tuple[str, ...]]]:
    for name, written in defaults.items():
        yield None, name, written, ("parameters", name)
    for device, parameters in devices.items():
        for name, written in parameters.items():
            yield device, name, written, ("devices", device, name)


def _parse(written: Any) -> _Setting:
    if isinstance(written, bool):
        return written
    if not isinstance(written, str | int | float):
        raise InputError("must be one value.", "For example: 90 km/h, true, or a word.")
    amount = _AMOUNT.fullmatch(text := str(written).strip())
    is_code = amount and amount[1] and " " not in text and not units.find_unit(amount[1])  # 7B
    return units.parse_quantity(text) if amount and not is_code else text


def _noun(setting: _Setting) -> str:
    if isinstance(setting, units.Quantity):
        return str(setting.unit.dimension)
    return "true or false" if isinstance(setting, bool) else "text"


def _parameter(settings: Mapping[str | None, _Setting]) -> Parameter:
    first, kind = next(iter(settings.values())), Kind()
    places = {each: place for place, each in enumerate(dict.fromkeys(settings.values()))}

    def value(setting: _Setting) -> float:
        if isinstance(setting, units.Quantity):
            return setting.level
        return float(places[setting] if isinstance(setting, str) else setting)

    if isinstance(first, units.Quantity):
        kind = Number(first.unit, model="as the config sets it", is_detail=True)
    else:
        kind = Condition() if isinstance(first, bool) else Label(tuple(map(str, places)))
    by_device = {device: value(each) for device, each in settings.items() if device is not None}
    return Parameter(kind, by_device, value(settings[None]) if None in settings else np.nan)
