"""Tells from a sample of its lines whether a long log runs forwards.

Only its last row could prove that, and to wait for it would keep decoding and judging from running
side by side. Every block of rows that is longer than the stride has some in the sample.
"""

import io
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from streamuncertain.diagnostics import overheard
from streamuncertain.errors import InputError
from streamuncertain.files import open_bytes
from streamuncertain.pipeline.driver import Driver, Log
from streamuncertain.runner.ordering import is_suspect

STRIDE_BYTES = 128 << 10
_HEAD_BYTES, _SLICE_BYTES = 8 << 10, 2 << 10


def runs_forwards(driver: Driver, path: Path) -> bool:
    """False too if the sample cannot be read, as that of an XML file may not be."""
    try:
        # What a decoder has to say of the file, it says when it reads all of it.
        with open_bytes(path) as stream, overheard(muted=True):
            sample = io.BufferedReader(io.BytesIO(b"".join(_slices(stream))))
            times_s = [
                np.where(np.isnan(each.arrival_s), each.time_s, each.arrival_s)
                for each in driver.read_log(Log(path, sample, Counter()))
            ]
    except Exception:  # A driver's own reader may raise anything at a file with gaps in it.
        return False
    return bool(times_s) and not is_suspect(np.diff(np.concatenate(times_s))).any()


def _slices(stream: BinaryIO) -> Iterator[bytes]:
    """The first lines, and then the last whole lines of each stride."""
    yield from stream.read(_HEAD_BYTES).splitlines(keepends=True)[:-1]
    while stride := stream.read(STRIDE_BYTES):
        lines = stride[-_SLICE_BYTES:].splitlines(keepends=True)[1:-1]
        if not lines and len(stride) == STRIDE_BYTES:
            raise InputError("has lines that are too long to sample.")
        yield from lines
