"""A rule's expressions as people would say them, for titles."""

from collections import defaultdict
from collections.abc import Mapping

from streamuncertain.alerts.schedule import Schedule
from streamuncertain.models.zones import Zone
from streamuncertain.rules.syntax import ForecastName, Node

_PHRASES = {
    ">": "{} is over {}",
    "<": "{} is under {}",
    ">=": "{} is at least {}",
    "<=": "{} is at most {}",
    "==": "{} is {}",
    "!=": "{} is not {}",
    "and": "{} and {}",
    "or": "{} or {}",
    "not": "not {}",
    "+": "{} plus {}",
    "-": "{} minus {}",
    "*": "{} times {}",
    "/": "{} divided by {}",
    "**": "{} to the power {}",
    "negative": "−{}",
    "abs": "the size of {}",
    "raw": "{} as read",
    "ahead": "{} in {}",
    "given": "{}, given that {}",
    "inside": "{} is inside {}",
    "outside": "{} is outside {}",
}
_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_LOOSEST_FIRST = (("or",), ("and",), ("not",), ("+", "-"), ("*", "/"), ("**", "negative", "abs"))
_BINDING = {word: rank for rank, words in enumerate(_LOOSEST_FIRST) for word in words}


def spoken(node: Node, zones: Mapping[str, Zone]) -> str:
    """`van.speed_limit + 5 km/h` is "van speed limit plus 5 km/h"."""
    if node.quantity:
        return str(node.quantity)
    if node.form == "text":
        return f"“{node.word}”"
    if node.form == "name":
        return spoken_name(_as_written(node.word))
    if node.word == "distance":
        return spoken_distance(node, zones)
    parts = [_operand(node, place, zones) for place in range(len(node.operands))]
    if node.word in _PHRASES:
        return _PHRASES[node.word].format(*parts)
    return f"the {node.word} of {' and '.join(parts)}"


def spoken_condition(node: Node, zones: Mapping[str, Zone]) -> str:
    """A variable that is itself a condition needs a verb: "anchorage is dragging"."""
    if node.form == "name":
        return spoken_name(_as_written(node.word).replace(".", " is "))
    return spoken(node, zones)


def spoken_name(name: str) -> str:
    return name.replace(".", " ").replace("_", " ")


def spoken_distance(node: Node, zones: Mapping[str, Zone]) -> str:
    """What `inside`, `outside` or `distance` measures."""
    position, zone = node.operands
    subject, _, when = spoken(position, zones).partition(" position")
    origin = f"{zones[zone.word].measured_from} of {spoken_name(zone.word)}"
    return f"{subject} distance from {origin}{when}"


def spoken_hours(schedule: Schedule) -> str:
    """Such as "22:00–06:00 on Mon, Tue; 23:30–06:00 on Fri (Europe/London)"."""
    days = defaultdict[str, list[str]](list)
    for weekday, *ends_s in schedule.spans:
        hours = "–".join(f"{each // 3600 % 24:02}:{each // 60 % 60:02}" for each in ends_s)
        days[hours.replace("00:00–00:00", "the whole day")].append(_DAYS[weekday])
    parts = (
        hours if len(names) == len(_DAYS) else f"{hours} on {', '.join(names)}"
        for hours, names in days.items()
    )
    return f"{'; '.join(parts)} ({schedule.zone})"


def _as_written(name: str) -> str:
    """Inside `ahead`, a variable has been renamed after the hidden stage that forecasts it."""
    forecast = ForecastName.of(name.partition(".")[0])
    return forecast.variable if forecast else name


def _operand(node: Node, place: int, zones: Mapping[str, Zone]) -> str:
    operand = node.operands[place]
    text = (spoken_condition if node.word in ("and", "or", "not") else spoken)(operand, zones)
    if operand.form != "call" or not {node.word, operand.word} <= _BINDING.keys():
        return text
    is_looser = _BINDING[operand.word] < _BINDING[node.word] + (place and node.word in "-/")
    return f"({text})" if is_looser else text
