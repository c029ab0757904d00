"""Opening the files that users bring, plain or gzipped, and those that they ask for."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from streamuncertain.errors import InputError

MOST_EXPANSION = 100
"""Real logs and maps unpack to at most about a quarter of this."""
_ALWAYS_UNPACKED_BYTES = 16 << 20

_REMEDIES = {
    FileNotFoundError: "Check the path.",
    IsADirectoryError: "Name a file in it.",
    PermissionError: "Make it readable: chmod +r",
}


class _Unpacker(gzip.GzipFile):
    """Behind a buffer, so that every way of reading comes through `readinto`."""

    def __init__(self, packed: BinaryIO, path: Path) -> None:
        super().__init__(fileobj=packed)
        self._packed, self._path = packed, path

    def readinto(self, buffer: Any) -> int:
        if self.tell() > max(_ALWAYS_UNPACKED_BYTES, MOST_EXPANSION * self._packed.tell()):
            cause = f"unpacks to over {MOST_EXPANSION} times its size, which is the limit."
            raise InputError(cause, "If it is the right file, gunzip it first.", self._path)
        return self.readinto1(memoryview(buffer)[: 1 << 20])


@contextmanager
def open_bytes(path: Path) -> Iterator[BinaryIO]:
    """The file's content. A failure to open or unpack it becomes an `InputError`."""
    try:
        raw = path.open("rb")
    except OSError as error:
        remedy = _REMEDIES.get(type(error), "")
        raise InputError(f"cannot be read: {error.strerror}.", remedy, path) from error
    with raw:
        try:
            packed = raw.peek(2).startswith(b"\x1f\x8b")
            yield io.BufferedReader(_Unpacker(raw, path)) if packed else raw
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            remedy = "Copy it again, or save what is left: gzip -dc FILE > saved.log"
            raise InputError("the gzip data is cut short or damaged.", remedy, path) from error


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """An `InputError` from code that knows only a file's content is given the file's path."""
    try:
        yield
    except InputError as error:
        raise InputError(error.cause, error.remedy, error.path or path, error.line) from None


@contextmanager
def writing(path: Path | str, remedy: str) -> Iterator[None]:
    """A failure to write there becomes an `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}.", remedy, path) from error


def read_text(path: Path, most_bytes: int) -> str:
    """The whole of a UTF-8 file, with every kind of line ending as a newline."""
    with open_bytes(path) as file:
        content = file.read(most_bytes + 1)
    if len(content) > most_bytes:
        raise InputError(f"is larger than the limit of {most_bytes:,} bytes.", path=path)
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError("is not UTF-8 text.", "Save it as UTF-8.", path, line) from None
