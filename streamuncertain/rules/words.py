"""A rule's expressions as people would say them, for messages and titles."""

from collections.abc import Mapping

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
    "angle_between": "the angle between {} and {}",
    "bearing": "the bearing from {} to {}",
    "given": "{}, given that {}",
    "inside": "{} is inside {}",
    "outside": "{} is outside {}",
}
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


def statement(node: Node, zones: Mapping[str, Zone]) -> str:
    """A clause that gives a value, with `{}` in its place: "tank level in 2 h will be {}"."""
    is_forecast = any(each.form == "call" and each.word == "ahead" for each in node.walk())
    return f"{spoken(node, zones)} {'will be' if is_forecast else 'is'} {{}}"


def spoken_name(name: str) -> str:
    return name.replace(".", " ").replace("_", " ")


def spoken_distance(node: Node, zones: Mapping[str, Zone]) -> str:
    """What `inside`, `outside` or `distance` measures."""
    position, other = node.operands
    subject, _, when = spoken(position, zones).partition(" position")
    if other.form != "call" and other.word in zones:
        origin = f"{zones[other.word].measured_from} of {spoken_name(other.word)}"
    else:
        origin = spoken(other, zones).replace(" position", "")
    return f"{subject} distance from {origin}{when}"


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
