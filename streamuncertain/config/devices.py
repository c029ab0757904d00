"""Checks what a config says of devices: their parameters, and the lists on alerts and sinks."""

import logging
import math

from streamuncertain.alerts.rule import Rule
from streamuncertain.config.document import Document
from streamuncertain.config.plan import Plan
from streamuncertain.errors import did_you_mean
from streamuncertain.pipeline.driver import Driver, ManyDevices
from streamuncertain.pipeline.parameters import Parameter, read_parameters
from streamuncertain.settings import SettingError

_MOST_NAMED = 5

log = logging.getLogger("streamuncertain")


def parameters_of(driver: Driver) -> dict[str, Parameter]:
    if not isinstance(driver, ManyDevices):
        return {}
    if driver.devices and not driver.many_devices:
        remedy = "Put `+` in its topic where the device's name is, or set `device_key`."
        raise SettingError("is set, but this source has only one device.", remedy, "devices")
    parameters = read_parameters(driver.devices, driver.parameters)
    for name in sorted(parameters.keys() & driver.variables().keys()):
        holders = [("devices", device) for device, own in driver.devices.items() if name in own]
        keys = holders[0] if holders else ("parameters",)
        raise SettingError("is already a variable of this source.", "Rename it.", *keys, name)
    return parameters


def check_lists(plan: Plan, document: Document) -> None:
    """A device need not be listed to be watched, so a name that nothing lists is only doubted."""
    listed = [device for driver in plan.sources.values() for device in _listed_by(driver)]
    for name, rule in plan.rules.items():
        stream = plan.stream_of(rule)
        if stream.many_devices:
            _warn_of_unset(rule, plan.expected(stream.device))
            _warn_of_unlisted(f"alerts.{name}", rule.settings.devices, listed)
        elif rule.settings.devices:
            cause = f"is set, but {stream.device} has only one device."
            document.complain(("alerts", name, "devices"), cause, "Remove it.")
    alone = [each.device for each in plan.streams.values() if not each.many_devices]
    is_open = any(each.many_devices for each in plan.streams.values()) and not listed
    for name, sink in plan.sinks.items():
        _warn_of_unlisted(f"sinks.{name}", sink.devices, [] if is_open else [*listed, *alone])
    document.check()


def _listed_by(driver: Driver) -> list[str]:
    return list(driver.devices) if isinstance(driver, ManyDevices) else []


def _warn_of_unset(rule: Rule, expected: list[str]) -> None:
    for name, parameter in rule.parameters.items():
        if unset := [
            each for each in expected if math.isnan(parameter.of(each)) and rule.watches(each)
        ]:
            names = ", ".join(unset[:_MOST_NAMED]) + " and others" * (len(unset) > _MOST_NAMED)
            remedy = "Give the source a default in `parameters`, or the alert its `devices`."
            log.warning("%s cannot tell for %s, with no %s.\n  %s", rule.name, names, name, remedy)


def _warn_of_unlisted(where: str, devices: list[str] | None, listed: list[str]) -> None:
    for device in sorted(set(devices or ()) - set(listed)) if listed else ():
        remedy = did_you_mean(device, listed)
        log.warning("%s.devices: no source lists %s.\n  %s", where, device, remedy)
