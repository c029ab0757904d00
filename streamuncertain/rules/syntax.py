"""From a rule's text to a tree."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal, NamedTuple

from streamuncertain import units
from streamuncertain.errors import InputError

LONGEST_RULE = 20_000
DEEPEST_RULE = 100
FARTHEST_AHEAD_S = 365 * 86_400

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_BINDING = {"or": 1, "and": 2, **dict.fromkeys(COMPARISONS, 4), "+": 5, "-": 5, "*": 6, "/": 6}
_NOT, _SIGN, _POWER = 3, 7, 8
_BINDING["**"] = _POWER
_WORDS = ("and", "or", "not")
_SPELLINGS = {"≥": ">=", "≤": "<=", "−": "-", "–": "-", "^": "**"}
_MEANT = {"=": "==", "=>": ">=", "=<": "<=", "&": "and", "&&": "and", "|": "or", "||": "or"}
_MEANT |= {"!": "not", "<>": "!="}

_UNIT_WORD = r"(?:%\w*|°?[^\W\d]\w*(?:\^[23])?|°)(?![\w.(])"  # °C, or the s^2 of m/s^2
# One token of: gps.speed >= 2.5 km/h and car.road == "A30"
_TOKEN = re.compile(
    rf"""(?P<number>{units.NUMERAL})
        (?:\s*(?!(?i:and|or|not)\b)(?P<unit>{_UNIT_WORD}(?:/{_UNIT_WORD})*))?
    | (?P<name>[^\W\d]\w*(?:\.\w+)*)
    | (?P<text>"[^"]*"|'[^']*')
    | (?P<symbol>\*\*|&&|\|\||<>|=[<>]|[<>=!]=?|\S)""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Node:
    """`word` is the name, the quoted text, or the operator or function applied to `operands`."""

    form: Literal["quantity", "name", "text", "call"]
    word: str = ""
    operands: tuple["Node", ...] = ()
    quantity: units.Quantity | None = None
    text: str = field(default="", compare=False, repr=False)
    depth: int = field(default=1, compare=False, repr=False)

    def walk(self) -> Iterator["Node"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()


class ForecastName(NamedTuple):
    """Names the stage that forecasts a variable for `ahead`, as no user could name one."""

    variable: str
    horizon_s: int

    def __str__(self) -> str:
        return f"{self.variable.replace('.', '-')}-in-{self.horizon_s}s"

    @classmethod
    def of(cls, stage: str) -> "ForecastName | None":
        found = re.fullmatch(r"([\w-]+)-in-(\d+)s", stage)  # tank-level-in-7200s
        return found and cls(found[1].replace("-", "."), int(found[2]))


class _Token(NamedTuple):
    word: str
    start: int
    end: int
    leaf: Node | None = None


@lru_cache(maxsize=256)
def parse(text: str) -> Node:
    if len(text) > LONGEST_RULE:
        raise InputError(
            f"the rule is over {LONGEST_RULE:,} characters long.", "Split it into several."
        )
    parser = _Parser(text.replace("℃", "°C").replace("℉", "°F"))
    tree = parser.expression(0, 1)
    parser.expect("", "an operator")
    return tree


def _tokens(text: str) -> Iterator[_Token]:
    for match in _TOKEN.finditer(text):
        word, leaf = _SPELLINGS.get(match[0], match[0]), None
        if match["number"]:
            if not math.isfinite(float(match["number"])):
                raise InputError(f"{match['number']} is too large a number.")
            unit = units.parse_unit(match["unit"]) if match["unit"] else units.si_unit(units.NUMBER)
            leaf = Node(
                "quantity", quantity=units.Quantity(float(match["number"]), unit), text=word
            )
        elif word.lower() in _WORDS:
            word = word.lower()
        elif match["name"]:
            leaf = Node("name", word, text=word)
        elif match["text"]:
            leaf = Node("text", word[1:-1], text=word)
        yield _Token(word, match.start(), match.end(), leaf)
    yield _Token("", len(text), len(text))


class _Parser:
    """Precedence climbing."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = list(_tokens(text))
        self._place = 0

    @property
    def _next(self) -> _Token:
        return self._tokens[self._place]

    def _take(self, word: str) -> bool:
        found = self._next.word == word
        self._place += found
        return found

    def expect(self, word: str, wanted: str) -> None:
        if not self._take(word):
            raise self._unexpected(wanted)

    def expression(self, binding: int, depth: int) -> Node:
        _check_depth(depth)
        start = self._next.start
        left = self._operand(depth)
        compared: Node | None = None
        while _BINDING.get(operator := self._next.word, 0) > binding:
            self._place += 1
            right = self.expression(_BINDING[operator] - (operator == "**"), depth + 1)
            if compared and operator in COMPARISONS:  # a < b < c reads as it does in mathematics.
                left = self._call("and", start, left, self._call(operator, start, compared, right))
            else:
                left = self._call(operator, start, left, right)
            compared = right if operator in COMPARISONS else None
        return left

    def _operand(self, depth: int) -> Node:
        token = self._next
        if self._take("not"):
            return self._call("not", token.start, self.expression(_NOT, depth + 1))
        if self._take("-"):
            return self._call("negative", token.start, self.expression(_SIGN, depth + 1))
        if self._take("+"):
            return self.expression(_SIGN, depth + 1)
        if self._take("("):
            inner = self.expression(0, depth + 1)
            self.expect(")", "a closing bracket")
            return inner
        if not token.leaf:
            raise self._unexpected("a value")
        self._place += 1
        if token.leaf.form != "name" or not self._take("("):
            return token.leaf
        arguments = [self.expression(0, depth + 1)]
        while self._take(","):
            arguments.append(self.expression(0, depth + 1))
        self.expect(")", "a comma or a closing bracket")
        call = self._call(token.word.lower(), token.start, *arguments)
        return _with_forecasts(call) if call.word == "ahead" else call

    def _call(self, word: str, start: int, *operands: Node) -> Node:
        depth = 1 + max(operand.depth for operand in operands)
        _check_depth(depth)
        text = " ".join(self._text[start : self._tokens[self._place - 1].end].split())
        return Node("call", word, operands, text=text, depth=depth)

    def _unexpected(self, wanted: str) -> InputError:
        token = self._next
        before = " ".join(self._text[: token.start].split())[-40:]
        found = f"`{token.word}`" if token.word else "the end of the rule"
        remedy = "A rule looks like: gps.speed > 5 kn and outside(gps.position, harbour)"
        if token.word in _MEANT:
            remedy = f"Write `{_MEANT[token.word]}`."
        elif token.word.lower() == "for":
            remedy = "`for:` is a setting of its own, beside `when:`."
        elif token.word == "," and before[-1:].isdigit():
            remedy = "Write decimals with a point: 1.5"
        elif not token.word and wanted.startswith("a comma"):
            remedy = "Close the bracket. Between { }, quote a rule that holds a comma."
        where = f"after `{before}`" if before else "at the start"
        return InputError(f"expected {wanted} {where}, but found {found}.", remedy)


def _with_forecasts(call: Node) -> Node:
    """`ahead(x, duration)`, with each variable in `x` replaced by its forecast."""
    value, horizon = call.operands[0], call.operands[-1].quantity
    if len(call.operands) != 2 or not horizon or horizon.unit.dimension != units.TIME:
        remedy = "For example: ahead(tank.level, 2 h)"
        raise InputError(f"`{call.text}` needs a value and a duration.", remedy)
    if not 1 <= horizon.difference <= FARTHEST_AHEAD_S:
        raise InputError(f"`{call.text}` must look from 1 s to 365 d ahead.")
    if inner := {node.word for node in value.walk() if node.form == "call"} & {"ahead", "raw"}:
        raise InputError(f"`{call.text}` cannot have {inner.pop()} inside it.")

    def forecast(node: Node) -> Node:
        if node.form == "name" and "." in node.word:
            stage = ForecastName(node.word, round(horizon.difference))
            text = f"ahead({node.text}, {call.operands[1].text})"
            return replace(node, word=f"{stage}.forecast", text=text)
        return replace(node, operands=tuple(map(forecast, node.operands)))

    return replace(call, operands=(forecast(value), call.operands[1]))


def _check_depth(depth: int) -> None:
    if depth > DEEPEST_RULE:
        raise InputError(
            f"the rule is nested more than {DEEPEST_RULE} deep.",
            "Name its parts in an `expression` stage.",
        )
