"""Columns of numbers inside JSON. Writing the numbers out would take a hundred times as long."""

import base64
import gzip
import json
from collections.abc import Mapping

import numpy as np

from streamuncertain.core.arrays import Floats


def packed(column: Floats, precise: bool = False) -> dict[str, str]:
    kind = "f8" if precise else "f4"
    if precise:  # Zeros compress, and this keeps a time to a microsecond, a place to a centimetre.
        column = np.round(column * 2**23) / 2**23
    with np.errstate(over="ignore"):
        return {kind: base64.b64encode(column.astype(f"<{kind}").tobytes()).decode()}


def unpacked(column: Mapping[str, str]) -> Floats:
    [(kind, text)] = column.items()
    return np.frombuffer(base64.b64decode(text), f"<{kind}").astype(float)


def gzipped_json(content: object, level: int = 6) -> bytes:
    text = json.dumps(content, separators=(",", ":"), allow_nan=False)
    return gzip.compress(text.encode(), level, mtime=0)
