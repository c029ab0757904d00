"""Program text as tokens that know their line and column."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from streamuncertain.errors import InputError

MOST_NESTING = 100
KEYWORDS = frozenset(
    {"skip", "diverge", "if", "else", "while", "repeat", "until", "observe", "true", "false"}
    | {"uniform", "bernoulli", "categorical"}
)

# x := uniform(1..6)  // a die
_TOKEN = re.compile(
    r"""(?P<space>\s+|(?://|\#).*)
      | (?P<number>(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<name>[^\W\d]\w*)
      | (?P<symbol>:=|\.\.|\*\*|&&|\|\||[<>=!]=|.)""",
    re.VERBOSE,
)


class ProgramError(InputError):
    """A mistake at a line and column of a program, or of an expression about one."""

    def __init__(
        self, cause: str, remedy: str, path: Path | str | None, line: int, column: int
    ) -> None:
        super().__init__(cause, remedy, path, line)
        self.args, self.column = (*self.args, column), column

    def __str__(self) -> str:
        if self.path is None:
            place = f"line {self.line}, column {self.column}"
        else:
            place = f"{self.path}:{self.line}:{self.column}"
        return str(InputError(self.cause, self.remedy, place))


class Token(NamedTuple):
    kind: str
    text: str
    path: Path | str | None
    line: int
    column: int

    def error(self, cause: str, remedy: str = "") -> ProgramError:
        return ProgramError(cause, remedy, self.path, self.line, self.column)


class Tokens:
    """A cursor over the tokens of a text."""

    def __init__(self, text: str, path: Path | str | None) -> None:
        self._rest = _scan(text, path)
        self._depth = 0
        self.last = self.next = next(self._rest)

    def take(self) -> Token:
        self.last, self.next = self.next, next(self._rest, self.next)
        return self.last

    def accept(self, text: str) -> bool:
        return self.next.text == text and bool(self.take())

    def expect(self, text: str, remedy: str = "") -> None:
        if not self.accept(text):
            raise self.unexpected(repr(text), remedy)

    def unexpected(self, wanted: str, remedy: str = "") -> ProgramError:
        found = "the text ends" if self.next.kind == "end" else f"found {self.next.text[:30]!r}"
        return self.next.error(f"expected {wanted}, but {found}.", remedy)

    @contextmanager
    def nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > MOST_NESTING:
            raise self.next.error(f"this is nested more than {MOST_NESTING} deep.", "Flatten it.")
        yield
        self._depth -= 1


def _scan(text: str, path: Path | str | None) -> Iterator[Token]:
    lines = text.rstrip().splitlines() or [""]
    for number, line in enumerate(lines, start=1):
        for found in _TOKEN.finditer(line):
            if (kind := str(found.lastgroup)) != "space":
                kind = "keyword" if found[0] in KEYWORDS else kind
                yield Token(kind, found[0], path, number, found.start() + 1)
    yield Token("end", "", path, len(lines), len(lines[-1]) + 1)
