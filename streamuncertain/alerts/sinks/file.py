"""Appends events to a file."""

import csv
import io
import os
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import BinaryIO

from pydantic import Field

from streamuncertain.alerts.event import Event
from streamuncertain.alerts.sinks.sink import Send, Sink, json_bytes
from streamuncertain.errors import InputError
from streamuncertain.settings import LocalPath
from streamuncertain.spreadsheet import inert

_LONGEST_HEADER = 1000


class File(Sink):
    """Appends each event to a file: as CSV if its name ends in `.csv`, or else as JSON Lines."""

    path: LocalPath = Field(description="It is opened for each event, so it can be rotated.")

    def prepare(self) -> None:
        if self.path.exists() and not self.path.is_file():
            remedy = "Name a file, such as events.csv. For standard output, use a console sink."
            raise InputError(f"{self.path} is not a plain file.", remedy)

    @asynccontextmanager
    async def sending(self) -> AsyncIterator[Send]:
        yield lambda event: self.in_thread(lambda: self._append(event))

    def _append(self, event: Event) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a+b") as file:
            is_empty = file.tell() == 0
            if not is_empty:
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":  # A crash or a full disk cut the last line short.
                    file.write(b"\n")
            if self.path.suffix.lower() == ".csv":
                cells = event.as_cells()
                names = _header_of(file) or list(cells)
                file.write(_csv_row(names) * is_empty + _csv_row(map(cells.get, names)))
            else:
                file.write(json_bytes(event) + b"\n")
            file.flush()
            os.fsync(file)


def _header_of(file: BinaryIO) -> list[str] | None:
    """A file that an earlier release began has fewer columns, and keeps to them."""
    file.seek(0)
    names = file.readline(_LONGEST_HEADER).decode("utf-8-sig", "replace").strip().split(",")
    return names if "message" in names else None


def _csv_row(cells: Iterable[object]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(inert(cell) if isinstance(cell, str) else cell for cell in cells)
    return text.getvalue().encode(errors="backslashreplace")
