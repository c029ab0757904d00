"""A file as one more transport: its bytes go to a decoder, with no time of arrival."""

import math
from collections.abc import Callable, Iterator
from io import BufferedIOBase
from typing import cast

import numpy as np

from streamuncertain.errors import InputError
from streamuncertain.files import blaming
from streamuncertain.pipeline.driver import Decoder, Log, Readings

BATCH_RECORDS = 8000
MOST_BARREN_MB, MOST_BARREN_LINES = 64, 1_000_000
"""A file with no record in so long a stretch is no log, and may be endless."""


def decode_file(log: Log, decoder_for: Callable[[Log], Decoder]) -> Iterator[Readings]:
    """The file's records, a few thousand at a time. A file that has none is refused."""
    found = False
    with blaming(log.path):
        decoder = decoder_for(log)
        for readings in _batches(log, decoder):
            if np.isnan(readings.time_s).any():
                raise InputError("has no times.", "Record the device with: run --record DIR")
            found = found or _has_a_value(readings)
            yield readings
    log.rejected.update(+decoder.rejected)
    if not found:
        cause, remedy = decoder.why_nothing()
        counts = ", ".join(f"{why}: {n:,}" for why, n in (+decoder.rejected).most_common(4))
        raise InputError(f"{cause} ({counts})." if counts else f"{cause}.", remedy, log.path)


def _has_a_value(readings: Readings) -> bool:
    if readings.partial is None or not readings.partial.all():
        return True
    return not all(np.isnan(column).all() for column in readings.columns.values())


def _batches(log: Log, decoder: Decoder) -> Iterator[Readings]:
    fed_bytes, barren_lines, batch_bytes = 0, 0, 1 << 16
    while True:
        try:
            data = cast(BufferedIOBase, log.stream).read1(1 << 16)
        except (EOFError, InputError):  # A log that breaks off still gives all that came before.
            yield from _rest(decoder)
            raise
        if not data:
            break
        decoder.feed(data, math.nan)
        if (fed_bytes := fed_bytes + len(data)) < batch_bytes:
            continue
        if readings := decoder.take():
            batch_bytes = min(fed_bytes * BATCH_RECORDS // len(readings), 1 << 22)
            fed_bytes = barren_lines = 0
            yield readings
        elif (barren_lines := barren_lines + data.count(b"\n")) > MOST_BARREN_LINES or (
            fed_bytes > MOST_BARREN_MB << 20
        ):
            stretch = f"{MOST_BARREN_LINES:,} lines or {MOST_BARREN_MB} MB"
            raise InputError(
                f"has no record in {stretch}, which is the limit.", decoder.why_nothing()[1]
            )
    yield from _rest(decoder)


def _rest(decoder: Decoder) -> Iterator[Readings]:
    decoder.finish()
    return filter(None, [decoder.take()])
