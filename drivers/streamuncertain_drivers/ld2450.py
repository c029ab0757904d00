"""The Hi-Link HLK-LD2450, a 24 GHz radar that reports up to three people ten times a second."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from streamuncertain import units
from streamuncertain.core import certain
from streamuncertain.core.arrays import Floats
from streamuncertain.pipeline.batch import Records
from streamuncertain.pipeline.driver import Decoder, ErrorModel, Readings
from streamuncertain.pipeline.values import Kinds, Number, Value
from streamuncertain_drivers.links import Linked

HEADER = b"\xaa\xff\x03\x00"
# A header inside a frame means that the frame was cut short.
FRAME = re.compile(HEADER + rb"((?:(?!" + HEADER + rb").){24})\x55\xcc", re.DOTALL)
FRAME_BYTES = 30
FRAME_INTERVAL_S = 0.1
FARTHEST_M = 12.0  # Twice its range. Frames have no checksum, so this is the only check.
SLOTS = (1, 2, 3)


class Ld2450Decoder(Decoder):
    """Gives the columns `x1_m`, `y1_m`, `speed1_mps` and so on; NaN where a slot is empty.

    A frame has no time. It takes its arrival's, or in a capture that of its place in the file.
    """

    def __init__(self) -> None:
        super().__init__()
        self._tail = b""
        self._tail_at = 0
        self._next_frame_at: int | None = None
        self._payloads: list[bytes] = []
        self._times_s: list[tuple[float, float]] = []

    def connected(self) -> None:
        self._tail, self._next_frame_at = b"", None

    def feed(self, data: bytes, arrival_s: float, topic: str = "") -> None:
        buffer, end = self._tail + data, 0
        for frame in FRAME.finditer(buffer):
            at, end = self._tail_at + frame.start(), frame.end()
            if self._next_frame_at is not None and at > self._next_frame_at:
                self.rejected["damaged frame"] += math.ceil(
                    (at - self._next_frame_at) / FRAME_BYTES
                )
            self._next_frame_at = at + FRAME_BYTES
            time_s = at / FRAME_BYTES * FRAME_INTERVAL_S if math.isnan(arrival_s) else arrival_s
            self._payloads.append(frame[1])
            self._times_s.append((time_s, arrival_s))
        self._tail = buffer[end:][1 - FRAME_BYTES :]
        self._tail_at += len(buffer) - len(self._tail)

    def take(self) -> Readings | None:
        words = np.frombuffer(b"".join(self._payloads), "<u2").reshape(-1, len(SLOTS), 4)[..., :3]
        times_s = np.reshape(self._times_s, (-1, 2))
        self._payloads, self._times_s = [], []
        # Sign and magnitude, where a set top bit means positive; in mm, mm and cm/s.
        targets = np.where(words & 0x8000, 1, -1) * (words & 0x7FFF) / [1000, 1000, 100]
        valid = (np.abs(targets[..., :2]) <= FARTHEST_M).all(axis=(1, 2))
        if not valid.all():
            self.rejected["target out of range"] += int((~valid).sum())
        if not valid.any():
            return None
        targets[~targets[..., :2].any(axis=2)] = np.nan
        columns = {
            name: targets[valid, slot - 1, part]
            for slot in SLOTS
            for part, name in enumerate((f"x{slot}_m", f"y{slot}_m", f"speed{slot}_mps"))
        }
        return Readings(times_s[valid, 0], times_s[valid, 1], columns)

    def why_nothing(self) -> tuple[str, str]:
        return (
            "holds no LD2450 frame, the bytes AA FF 03 00 … 55 CC",
            "Capture the port's raw bytes at 256000 baud, or record with: run --record DIR",
        )


class Ld2450(Linked):
    """An HLK-LD2450 presence radar on a serial port. Give it to a `tracks` stage.

    `targets` is the number that a frame reports, ghosts and drop-outs included. A log is a
    recording, or a capture of the port's bytes.
    """

    bauds: ClassVar[tuple[int, ...]] = (256000,)
    other_columns: ClassVar[Sequence[str]] = [f"{axis}{n}_m" for n in SLOTS for axis in "xy"]

    def recognises(self, heard: bytes) -> bool:
        return FRAME.search(heard) is not None

    def variables(self) -> Kinds:
        return {"targets": Number(units.si_unit(units.NUMBER), model="as the radar reports it")}

    def decoder(self) -> Decoder:
        return Ld2450Decoder()

    def estimator(self, name: str) -> ErrorModel:
        return _count_targets


def _count_targets(records: Records, columns: Mapping[str, Floats]) -> Mapping[str, Value]:
    present = [np.isfinite(columns[f"x{slot}_m"]) for slot in SLOTS]
    return {"targets": certain(np.sum(present, axis=0, dtype=float))}
