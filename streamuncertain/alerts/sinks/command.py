"""Runs a program for each event."""

import math
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path, PureWindowsPath
from typing import Any, ClassVar

import trio
from pydantic import Field, SecretStr, field_validator

from streamuncertain.alerts.event import PLAIN_FIELDS, Event
from streamuncertain.alerts.sinks.console import printable
from streamuncertain.alerts.sinks.sink import Send, Sink, Undelivered, json_bytes
from streamuncertain.errors import InputError
from streamuncertain.settings import LocalPath, SettingError

ATTEMPTS = 3
"""A script may fail on one kind of event for ever, and must not hold back the next alarm."""

_TEMPORARY_FAILURE = 75  # EX_TEMPFAIL of sysexits.h
_PLACEHOLDERS = {f"{{{name}}}": name for name in (*PLAIN_FIELDS, "lat", "lon")}
_SHELL = re.compile(r"(ba|da|a|k|z|fi)?sh")  # bash
_SCRIPT_OPTION = re.compile(r"-[a-z]*c")  # -ec


class Command(Sink):
    """Runs a program, with no shell. It gets the event as JSON on its standard input, and each
    field in the environment, as in `STREAMUNCERTAIN_MESSAGE`."""

    attempts_after_timeout: ClassVar[float] = ATTEMPTS

    command: list[SecretStr] = Field(
        min_length=1,
        description="The program and its arguments. An argument that is exactly `{message}`, or "
        "another field of the event, is replaced by it.",
    )
    folder: LocalPath = Field(
        Path(), validate_default=True, description="Where it runs: by default, beside the config."
    )

    @field_validator("command", mode="before")
    @classmethod
    def _check_arguments(cls, arguments: Any) -> Any:
        if not isinstance(arguments, list):
            remedy = 'For example: [notify-send, "Anchor watch", "{message}"]'
            raise InputError("must be a list, since no shell is used.", remedy)
        for place, argument in enumerate(arguments):
            found = [name for name in _PLACEHOLDERS if name in str(argument)]
            if found and (place == 0 or argument not in _PLACEHOLDERS):
                variable = f"STREAMUNCERTAIN_{_PLACEHOLDERS[found[0]].upper()}"
                cause = f"{found[0]} must be a whole argument, or a device's text could be run."
                raise SettingError(cause, f'In a script, write "${variable}".', place)
        _check_stays_text([str(word) for word in arguments])
        return [str(word) if type(word) in (int, float) else word for word in arguments]

    def prepare(self) -> None:
        program = self.command[0].get_secret_value()
        if not (found := shutil.which(self._beside_config(program))):
            remedy = "Check the name, and that it is executable. Start a path with ./ or /."
            raise InputError(f"the program {program.partition(' ')[0]} cannot be run.", remedy)
        # Windows finds notify.bat for `notify`.
        _check_stays_text([found, *(word.get_secret_value() for word in self.command[1:])])

    @asynccontextmanager
    async def sending(self) -> AsyncIterator[Send]:
        yield self._send

    async def _send(self, event: Event) -> None:
        fields = {
            name: printable("" if value is None else str(value))
            for name, value in event.as_cells().items()
        }
        program, *arguments = (word.get_secret_value() for word in self.command)
        arguments = [
            _never_an_option(fields[_PLACEHOLDERS[word]]) if word in _PLACEHOLDERS else word
            for word in arguments
        ]
        variables = {f"STREAMUNCERTAIN_{name.upper()}": value for name, value in fields.items()}
        try:
            status = await run_quietly(
                [self._beside_config(program), *arguments],
                stdin=json_bytes(event) + b"\n",
                env=os.environ | variables,
                cwd=self.folder,
            )
        except OSError as error:
            raise Undelivered(f"the program did not start: {error.strerror}", ATTEMPTS) from None
        if status:
            attempts = math.inf if status == _TEMPORARY_FAILURE else ATTEMPTS
            raise Undelivered(f"the program ended with status {status}", attempts)

    def _beside_config(self, program: str) -> str:
        return str((self.folder / program).absolute()) if "/" in program else program


def _check_stays_text(argv: list[str]) -> None:
    """Refuse to put a field where the program would run it as a command."""
    for place, word in enumerate(argv):
        if word not in _PLACEHOLDERS:
            continue
        program, *before = (each.lower() for each in argv[:place])
        path = PureWindowsPath(program.rstrip(". "))  # Windows ignores these at the end of a name.
        variable = f"STREAMUNCERTAIN_{_PLACEHOLDERS[word].upper()}"
        if path.suffix in (".bat", ".cmd") or path.stem == "cmd":
            remedy = f"In the batch file, write `setlocal EnableDelayedExpansion` and !{variable}!"
        elif path.stem in ("powershell", "pwsh") and "-file" not in before:
            remedy = f"Run a script with -File, or write $env:{variable}"
        elif _SHELL.fullmatch(path.stem) and before and _SCRIPT_OPTION.fullmatch(before[-1]):
            remedy = f'In a script, write "${variable}".'
        else:
            continue
        cause = f"{word} cannot be given to {path.name}, which could run a device's text."
        raise SettingError(cause, remedy, place)


async def run_quietly(argv: Sequence[str], **options: Any) -> int:
    """Its output is dropped, since it could hold a secret. Cancelling kills all that it began."""
    process = await trio.run_process(
        argv,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        check=False,
        deliver_cancel=_kill,
        process_group=0,
        **options,
    )
    return process.returncode


async def _kill(process: trio.Process) -> None:
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()


def _never_an_option(text: str) -> str:
    return f" {text}" if text.startswith("-") else text
