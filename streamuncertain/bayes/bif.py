"""The Bayesian Interchange Format, as bnlearn, pgmpy, pyAgrum and JavaBayes write it."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from streamuncertain.bayes.node import DEFAULT_ROW, Lines, Node, place_of
from streamuncertain.errors import InputError, did_you_mean

# /* a comment */ or // a comment, but not "//" within quotes
_COMMENT = re.compile(r'("[^"\n]*")|//.*|/\*(?s:.*?)(?:\*/|\Z)')
_SPACE = re.compile(r"[\s;]*")
# probability ( wet | rain ) {
_HEAD = re.compile(r'(network|variable|probability)\b((?:"[^"\n]*"|[^{};"])*+)\{', re.IGNORECASE)
# table 0.2, 0.8;
_STATEMENT = re.compile(r'((?:[^{};"]+|"[^"\n]*"|\{[^{};]*\})++)(?:;|(?=\}))')
# type discrete [ 2 ] { yes, no }
_TYPE = re.compile(r"type\s+discrete\s*\[\s*(\d{1,9})\s*\]\s*\{(.*)\}", re.IGNORECASE | re.DOTALL)
# (yes, no) 0.2, 0.8   or   default 0.2, 0.8
_ROW = re.compile(r'\(((?:"[^"]*"|[^)"])*+)\)(.*)|(table|default)\s(.*)', re.IGNORECASE | re.DOTALL)
# wet | rain "hose pipe"
_WORD = re.compile(r'"([^"]*)"|([^\s,|"]+)')
# light rain, "no rain"
_PHRASE = re.compile(r'"([^"]*)"|([^\s,"][^,"]*)')
_FLAT_TABLE = "table"


@dataclass(frozen=True)
class _Block:
    keyword: str
    head: str
    line: int
    statements: list[tuple[str, int]]


def parse_bif(text: str) -> tuple[list[Node], Lines]:
    blocks = list(_blocks(text))
    states: dict[str, list[str]] = {}
    lines: Lines = {}
    for block in blocks:
        if block.keyword == "variable":
            name = block.head.strip('"')
            if name in states:
                raise InputError(f"{name} is declared twice.", "Rename one.", line=block.line)
            states[name], lines[name, None] = _states(name, block), block.line

    names, nodes = list(states), dict[str, Node]()
    places = {name: place for place, name in enumerate(names)}
    for block in blocks:
        if block.keyword != "probability":
            continue
        family = []
        for word in _family(block.head, places):
            if (place := place_of(word, places)) is None:
                cause = f"no variable named {word!r} is declared."
                raise InputError(cause, did_you_mean(word, names), line=block.line)
            family.append(names[place])
        name, *parents = family
        if name in nodes:
            raise InputError(f"{name} has two tables.", "Remove one.", line=block.line)
        lines[name, None] = block.line
        table = _table(name, block, [len(states[member]) for member in family], lines)
        nodes[name] = Node(name, table, parents, states[name])

    for name in names:
        if name not in nodes:
            remedy = f"Add: probability ( {name} ) {{ table ...; }}"
            raise InputError(f"{name} has no table.", remedy, line=lines[name, None])
    return [nodes[name] for name in names], lines


def _blocks(text: str) -> Iterator[_Block]:
    text = _COMMENT.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
    at, line = 0, 1

    def advance(end: int) -> None:
        nonlocal at, line
        end = space.end() if (space := _SPACE.match(text, end)) else end
        at, line = end, line + text.count("\n", at, end)

    advance(0)
    while at < len(text):
        if not (head := _HEAD.match(text, at)):
            found = text[at : at + 30].splitlines()[0]
            cause = f"expected a network, variable or probability block, but found {found!r}."
            remedy = "Check the braces above. If this is not BIF, export it as BIF."
            raise InputError(cause, remedy, line=line)
        block = _Block(head[1].lower(), head[2].strip(), line, [])
        advance(head.end())
        while not text.startswith("}", at):
            if _HEAD.match(text, at) or not (statement := _STATEMENT.match(text, at)):
                cause = f"this {block.keyword} block is not closed."
                raise InputError(cause, f"Look for a missing }} by line {line}.", line=block.line)
            if not statement[1].lower().startswith("property"):
                block.statements.append((statement[1].strip(), line))
            advance(statement.end())
        advance(at + 1)
        yield block


def _names(text: str, pattern: re.Pattern[str]) -> list[str]:
    return [quoted or bare.strip() for quoted, bare in pattern.findall(text)]


def _family(head: str, declared: dict[str, int]) -> list[str]:
    """A table's node and then its parents. pgmpy writes names with spaces, and without quotes."""
    inside = head.removeprefix("(").removesuffix(")")
    words = []
    for phrase in _names(inside.replace("|", ",", 1), _PHRASE):
        words += [phrase] if place_of(phrase, declared) is not None else _names(phrase, _WORD)
    return words or [""]


def _counted_names(text: str, count: int) -> list[str]:
    """Commas separate names, which may then hold spaces; the oldest files use spaces alone."""
    names = _names(text, _PHRASE)
    return names if len(names) == count else _names(text, _WORD)


def _states(name: str, block: _Block) -> list[str]:
    remedy = "Write it as: type discrete [ 2 ] { yes, no };"
    if len(block.statements) != 1 or not (found := _TYPE.fullmatch(block.statements[0][0])):
        raise InputError(f"{name} needs one discrete type.", remedy, line=block.line)
    states = _counted_names(found[2], int(found[1]))
    if len(states) != int(found[1]):
        cause = f"{name} is said to have {found[1]} states, but lists {len(states)}."
        raise InputError(cause, remedy, line=block.statements[0][1])
    return states


def _table(name: str, block: _Block, sizes: list[int], lines: Lines) -> object:
    rows: dict[object, list[str]] = {}
    for statement, line in block.statements:
        if not (found := _ROW.fullmatch(statement)):
            remedy = "Write a row as (yes, no) 0.2, 0.8; or, without parents, table 0.2, 0.8;"
            raise InputError(f"{statement[:30]!r} is not a row of a table.", remedy, line=line)
        key = found[3].lower() if found[3] else tuple(_counted_names(found[1], len(sizes) - 1))
        numbers = found[4] if found[3] else found[2]
        if "(" in numbers:
            raise InputError("this row does not end.", "Add a semicolon.", line=line)
        if key in rows:
            raise InputError(f"{name} has this row twice.", "Remove one.", line=line)
        rows[key], lines[name, key] = numbers.replace(",", " ").split(), line
    if len(sizes) == 1 and len(rows) == 1 and rows.keys() <= {_FLAT_TABLE, DEFAULT_ROW, ()}:
        lines[name, None] = block.statements[0][1]
        return rows.popitem()[1]
    if list(rows) != [_FLAT_TABLE]:
        return rows
    try:
        # In a flat table the node's own state changes slowest.
        return np.moveaxis(np.array(rows[_FLAT_TABLE], float).reshape(sizes), 0, -1)
    except ValueError:
        cause = f"the table of {name} must be {math.prod(sizes)} numbers."
        remedy = "Give one for each of its states with each combination of its parents' states."
        raise InputError(cause, remedy, line=block.line) from None
