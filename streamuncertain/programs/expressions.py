"""Expressions over exact numbers, truth values and arrays, parsed into functions of a state."""

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from streamuncertain.errors import did_you_mean
from streamuncertain.programs.tokens import MOST_NESTING, Token, Tokens

Number = int | Fraction
Value = Number | tuple[Number, ...]
State = dict[str, Any]
"""Each variable's value, or None while it has none."""

MOST_BITS = 4096
MOST_ELEMENTS = 10_000


class TooLarge(Exception):
    """A value has passed the limits, so what follows from this state is not known."""


class Expression(NamedTuple):
    evaluate: Callable[[State], Any]
    reads: frozenset[str]
    token: Token
    depth: int = 0
    operands: Sequence["Expression"] = ()

    def number(self, state: State) -> Number:
        value: Value = self.evaluate(state)
        if isinstance(value, tuple):
            raise self.token.error("this is an array, where a number belongs.", "Index it: a[1]")
        return value


def constant(value: Value, token: Token) -> Expression:
    return Expression(lambda _: value, frozenset(), token)


def variable(token: Token) -> Expression:
    name = token.text

    def evaluate(state: State) -> Any:
        if (value := state.get(name)) is None:
            remedy = f"Assign it first, or give it in the start state, such as {name}=0."
            raise token.error(f"{name} has no value here.", remedy)
        return value

    return Expression(evaluate, frozenset([name]), token)


def combine(token: Token, function: Callable[..., Any], *operands: Expression) -> Expression:
    """`function` of the operands' values. It raises `ValueError` with a cause to refuse them."""
    parts = [operand.evaluate for operand in operands]

    def evaluate(state: State) -> Any:
        values = [part(state) for part in parts]
        try:
            return function(*values)
        except ZeroDivisionError:
            raise token.error("this divides by zero.") from None
        except TypeError:
            cause = f"{token.text!r} cannot be applied to {' and '.join(map(_shown, values))}."
            raise token.error(cause) from None
        except ValueError as error:
            raise token.error(str(error)) from None

    return _derived(evaluate, token, operands)


def _derived(
    evaluate: Callable[[State], Any], token: Token, operands: Sequence[Expression]
) -> Expression:
    depth = 1 + max(operand.depth for operand in operands)
    if depth > 2 * MOST_NESTING:
        raise token.error(f"this chains more than {2 * MOST_NESTING} operations.", "Split it.")
    reads = frozenset[str]().union(*(operand.reads for operand in operands))
    return Expression(evaluate, reads, token, depth, operands)


def _shown(value: Value) -> str:
    return "an array" if isinstance(value, tuple) else f"{value!s:.30}"


def _bits(number: Number) -> int:
    return max(number.numerator.bit_length(), number.denominator.bit_length())


def _tidy(value: Value) -> Value:
    """Whole numbers are kept as ints, which hash and add many times faster than fractions."""
    if isinstance(value, tuple):
        raise TypeError
    if _bits(value) > MOST_BITS:
        raise TooLarge
    return value.numerator if value.denominator == 1 else value


def _multiply(left: Any, right: Any) -> Any:
    if not isinstance(left, tuple):
        return _tidy(+left * +right)
    if len(left) * operator.index(right) > MOST_ELEMENTS:
        raise ValueError(f"an array may have at most {MOST_ELEMENTS:,} elements.")
    return left * right


def _power(base: Any, exponent: Any) -> Value:
    if not isinstance(exponent, int):
        raise ValueError(f"a power must be a whole number, not {_shown(exponent)}.")
    if (_bits(+base) - 1) * abs(exponent) > MOST_BITS:
        raise TooLarge
    return _tidy(Fraction(base) ** exponent if exponent < 0 else base**exponent)


def _position(array: Any, index: Any) -> int:
    if not (isinstance(index, int) and 1 <= index <= len(array)):
        raise ValueError(f"the index is {_shown(index)}, but must be from 1 to {len(array)}.")
    return index - 1


def replaced(array: Any, index: Any, value: Any) -> Value:
    at = _position(array, index)
    return (*array[:at], +value, *array[at + 1 :])


_OR, _AND, _COMPARISON, _SUM, _PRODUCT, _PREFIX, _POWER = range(1, 8)
_CONNECTIVES = {"||": (_OR, any), "&&": (_AND, all)}
_OPERATORS: dict[str, tuple[int, Callable[[Any, Any], Any]]] = {
    "==": (_COMPARISON, operator.eq),
    "=": (_COMPARISON, operator.eq),
    "!=": (_COMPARISON, operator.ne),
    "<": (_COMPARISON, operator.lt),
    "<=": (_COMPARISON, operator.le),
    ">": (_COMPARISON, operator.gt),
    ">=": (_COMPARISON, operator.ge),
    "+": (_SUM, lambda left, right: _tidy(left + right)),
    "-": (_SUM, lambda left, right: _tidy(left - right)),
    "*": (_PRODUCT, _multiply),
    "/": (_PRODUCT, lambda left, right: _tidy(Fraction(left, right))),
    "%": (_PRODUCT, lambda left, right: _tidy(left % right)),
    "**": (_POWER, _power),
}
_PREFIXES: dict[str, Callable[[Any], Any]] = {"-": operator.neg, "!": lambda value: not +value}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "ceil": math.ceil,
    "floor": math.floor,
    "max": max,
    "min": min,
    "sum": sum,
}


class ExpressionParser:
    """By precedence climbing. `[G]` is an array in a program, and 1 or 0 in a quantity."""

    def __init__(self, tokens: Tokens, brackets_make_arrays: bool) -> None:
        self._tokens, self._brackets_make_arrays = tokens, brackets_make_arrays

    def expression(self, above: int = 0) -> Expression:
        """The longest expression whose operators all bind more tightly than `above`."""
        tokens = self._tokens
        with tokens.nested():
            left, compared = self._operand(), False
            while True:
                symbol = tokens.next.text
                if symbol in _CONNECTIVES and _CONNECTIVES[symbol][0] > above:
                    left = self._connected(left, symbol)
                elif symbol in _OPERATORS and _OPERATORS[symbol][0] > above:
                    token, (level, function) = tokens.take(), _OPERATORS[symbol]
                    if level == _COMPARISON and compared:
                        raise token.error("comparisons do not chain.", "Write: a < b && b < c")
                    compared = level == _COMPARISON
                    left = combine(token, function, left, self.expression(min(level, _PREFIX)))
                else:
                    return left

    def listed(self, closing: str) -> list[Expression]:
        items = [self.expression()]
        while self._tokens.accept(","):
            items.append(self.expression())
        self._tokens.expect(closing)
        return items

    def _connected(self, first: Expression, symbol: str) -> Expression:
        token, (level, quantifier), terms = self._tokens.next, _CONNECTIVES[symbol], [first]
        while self._tokens.accept(symbol):
            terms.append(self.expression(level))
        return _derived(lambda state: quantifier(t.number(state) for t in terms), token, terms)

    def _operand(self) -> Expression:
        tokens, token = self._tokens, self._tokens.next
        if token.kind == "number":
            if len(token.text) > 200 or abs(int(token.text.lower().partition("e")[2] or 0)) > 999:
                raise token.error("a number may have at most 200 digits, and an exponent three.")
            number = Fraction(tokens.take().text)
            return constant(number.numerator if number.denominator == 1 else number, token)
        if tokens.accept("true") or tokens.accept("false"):
            return constant(token.text == "true", token)
        if token.text in _PREFIXES:
            return combine(tokens.take(), _PREFIXES[token.text], self.expression(_PREFIX))
        if tokens.accept("[") and self._brackets_make_arrays:
            return combine(token, lambda *items: tuple(+item for item in items), *self.listed("]"))
        if token.text == "[" or tokens.accept("("):
            inner = self.expression()
            tokens.expect("]" if token.text == "[" else ")")
            return inner if token.text == "(" else combine(token, lambda x: int(bool(+x)), inner)
        if token.kind != "name":
            raise tokens.unexpected("a value")
        tokens.take()
        if tokens.accept("("):
            if token.text not in _FUNCTIONS:
                cause = f"there is no function {token.text}."
                raise token.error(cause, did_you_mean(token.text, _FUNCTIONS))
            return combine(token, _FUNCTIONS[token.text], *self.listed(")"))
        if tokens.accept("["):
            bracket, index = tokens.last, self.expression()
            tokens.expect("]")
            return combine(bracket, lambda a, i: a[_position(a, i)], variable(token), index)
        return variable(token)


def parse_expression(text: str, brackets_make_arrays: bool = False) -> Expression:
    tokens = Tokens(text, f'"{text[:60]}"')
    expression = ExpressionParser(tokens, brackets_make_arrays).expression()
    if tokens.next.kind != "end":
        raise tokens.unexpected("an operator", "Join conditions with && or ||.")
    return expression
