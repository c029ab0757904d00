"""A YAML file's content, with the line of every key, and what was found wrong in it."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from ruamel.yaml import YAML, nodes
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from streamuncertain.errors import InputError
from streamuncertain.files import open_bytes

LARGEST_BYTES = 2_000_000
MOST_VALUES = 500_000
DEEPEST = 30

Keys = Sequence[str | int]

_VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)\}")  # ${TOKEN}, or $${KEPT_AS_WRITTEN}
_SECRET_NAME = re.compile(r"password|token|url|authorization", re.IGNORECASE)  # Password
_RUN_TOGETHER = re.compile(r"([\w-]+)([:= ]).+", re.DOTALL)  # port:COM3
_SECRET_IN_TEXT = re.compile(rf"\b({_SECRET_NAME.pattern})[:=][^\s`].*", re.IGNORECASE)  # token:ab1
_SYNTAX_REMEDIES = {
    "\\t": "Indent with spaces, not tabs.",
    "mapping values": "Check the indentation, and quote a value that holds `: `.",
    "duplicate key": "Remove or rename one of the two.",
    "expected ','": "Between { } or [ ], quote a value that holds a comma or a ${VARIABLE}.",
    "another document": "Remove the line `---`: a file holds one document.",
    "undefined alias": "Quote a value that begins with `*`.",
    "for the tag": "Quote a value that begins with `!`. In a rule, write `not`.",
    "escape": "Put a Windows path in single quotes.",
}


class Mistakes(InputError):
    """All that is wrong with a file."""

    def __init__(self, mistakes: Sequence[InputError]) -> None:
        super().__init__("\n".join(map(str, mistakes)))
        self.args, self.mistakes = (mistakes,), mistakes


class Document:
    """`data` has each `${NAME}` replaced from the environment; `unset` lists where none was."""

    def __init__(self, path: Path, data: Mapping[str, Any] | None = None) -> None:
        """With `data`, that stands for the file's content, and mistakes have no line."""
        self.path, self._has_lines = path, data is None
        self.unset: list[tuple[Keys, str]] = []
        self.time_zone: ZoneInfo | None = None
        """That in which its schedules are read, once it is known."""
        self._secrets: dict[str, str] = {}
        self._mistakes: list[InputError] = []
        self._blanks: set[Keys] = set()
        self._mistyped: dict[Keys, tuple[str, str]] = {}
        """For a key that may hold a secret: how to show it, and how to mend it."""
        self._values = 0
        if data is None:
            with open_bytes(path) as stream:
                content = stream.read(LARGEST_BYTES + 1)
        else:
            content = json.dumps(data, default=str, ensure_ascii=False, indent=0).encode()
        if len(content) > LARGEST_BYTES:
            remedy = "Is it the right file? Many zones belong in a GeoJSON file."
            raise InputError(
                f"is over {LARGEST_BYTES // 10**6} MB, too large for YAML.", remedy, path
            )
        yaml = YAML(typ="safe", pure=True)
        try:
            self._root = yaml.compose(content)
            self._check_size(self._root, 0)
            raw = self._root and yaml.constructor.construct_document(self._root)
        except RecursionError:
            raise self._too_large() from None
        except MarkedYAMLError as error:
            raise self._bad_syntax(error, content) from None
        except (YAMLError, ValueError, TypeError) as error:
            if isinstance(error, InputError):
                raise
            cause = f"is not YAML: {str(error).splitlines()[0]}."
            raise InputError(cause, "Save it as UTF-8 text.", path) from None
        self.data = self._expand(raw, ())

    def complain(self, keys: Keys, cause: str, remedy: str = "") -> None:
        if tuple(keys) in self._blanks:  # All else that is wrong there follows from that.
            return
        shown = list(keys)
        if tuple(keys) in self._mistyped:
            shown[-1], remedy = self._mistyped[tuple(keys)]
            cause = "is not a setting."
        cause = _without_secret(cause)
        name = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in shown)[1:]
        joint = " " if cause.startswith(("is ", "must ", "needs ")) else ": "
        texts = [f"{name}{joint}{cause}" if name else cause, remedy]
        for secret, variable in self._secrets.items():
            texts = [text.replace(secret, f"${{{variable}}}") for text in texts]
        line = self._line(keys) if self._has_lines else None
        self._mistakes.append(InputError(texts[0], texts[1], self.path, line))

    def complain_unset(self, keys: Keys, variable: str) -> None:
        cause = f"the environment variable {variable} is not set."
        self._blanks.discard(keys)
        self.complain(keys, cause, f"Set it first: export {variable}=…")
        self._blanks.add(keys)

    def check(self) -> None:
        """Raise all the complaints so far, in the file's order."""
        if self._mistakes:
            raise Mistakes(sorted(self._mistakes, key=lambda mistake: mistake.line or 0))

    def _line(self, keys: Keys) -> int:
        node, line = self._root, 0
        for key in keys:
            if isinstance(node, nodes.MappingNode):
                for name, value in node.value:
                    if str(name.value).lower() == str(key).lower():
                        node, line = value, name.start_mark.line
                        break
            elif isinstance(node, nodes.SequenceNode) and key in range(len(node.value)):
                node = node.value[key]
                line = node.start_mark.line
        return line + 1

    def _expand(self, value: Any, keys: Keys) -> Any:
        def substitute(match: re.Match[str]) -> str:
            if match[1]:
                return match[0][1:]
            if not (secret := os.environ.get(match[2])):
                self.unset.append((keys, match[2]))
                return match[0]
            if len(secret) > 3:
                self._secrets |= dict.fromkeys((secret, repr(secret)[1:-1]), match[2])
            return secret

        if isinstance(value, dict):
            self._note_mistyped(value, keys)
            return {str(key): self._expand(item, (*keys, str(key))) for key, item in value.items()}
        if isinstance(value, list):
            return [self._expand(item, (*keys, place)) for place, item in enumerate(value)]
        return _VARIABLE.sub(substitute, value) if isinstance(value, str) else value

    def _note_mistyped(self, mapping: dict[Any, Any], keys: Keys) -> None:
        """YAML reads `{password:abc}`, and the end of `{password: a,bc}`, as keys with no value."""
        follows_secret = False
        for key, value in mapping.items():
            place, setting = (*keys, str(key)), _RUN_TOGETHER.fullmatch(str(key))
            is_bare = setting and value is None and setting[2] != " "
            if setting and (is_bare or _SECRET_NAME.fullmatch(setting[1])):
                remedy = f"Put a colon and a space after the name: `{setting[1]}: …`"
                self._mistyped[place] = (f"{setting[1]}:…", remedy)
            elif follows_secret and value is None:
                self._mistyped[place] = ("…", "Between { }, quote a value that holds a comma.")
                continue
            follows_secret = bool(_SECRET_NAME.match(str(key)))

    def _check_size(self, node: nodes.Node | None, depth: int) -> None:
        """Counts an alias each time it is used, and so stops a few lines that would fill memory."""
        self._values += 1
        if self._values > MOST_VALUES or depth > DEEPEST:
            raise self._too_large()
        if isinstance(node, nodes.CollectionNode):
            for item in node.value:
                for child in item if isinstance(item, tuple) else (item,):
                    self._check_size(child, depth + 1)

    def _too_large(self) -> InputError:
        cause = f"expands to over {MOST_VALUES:,} values, or is nested over {DEEPEST} deep."
        return InputError(cause, "Look for aliases (*name) that repeat each other.", self.path)

    def _bad_syntax(self, error: MarkedYAMLError, content: bytes) -> InputError:
        # A value, tag or alias would quote the file, which may hold a password.
        problem = str(error.problem).removeprefix("but ").partition(" with value")[0]
        problem = re.sub(r"(tag|alias) '.*", r"\1", _without_secret(problem))
        remedies = (remedy for sign, remedy in _SYNTAX_REMEDIES.items() if sign in problem)
        remedy = next(remedies, "Check the indentation and the quotes on this line and above it.")
        if "\N{NO-BREAK SPACE}".encode() in content:
            remedy = "It has no-break spaces, as text from a web page often does: retype them."
        line = error.problem_mark.line + 1 if error.problem_mark else None
        return InputError(f"is not valid YAML: {problem}.", remedy, self.path, line)


def _without_secret(text: str) -> str:
    """A `password:abc` that lacks its space may have become part of the value above it."""
    return _SECRET_IN_TEXT.sub(r"\1:…", text)
