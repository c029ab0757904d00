"""Whole columns as CSV cells. Formatting them one by one would cost more than the replay."""

from collections.abc import Sequence

import numpy as np
import orjson

from streamuncertain.core.arrays import Floats
from streamuncertain.spreadsheet import inert


def number_cells(columns: Sequence[Floats]) -> list[str]:
    """For each row, its numbers with commas between them. One that is not finite is blank."""
    # [[1.5,null],[2.0,3.25]]
    table = orjson.dumps(np.column_stack(columns), option=orjson.OPT_SERIALIZE_NUMPY)
    return table.decode()[2:-2].replace("null", "").split("],[")


def text_cells(texts: Sequence[str]) -> list[str]:
    cells = {text: _quoted(inert(text)) for text in set(texts)}
    return [cells[text] for text in texts]


def _quoted(text: str) -> str:
    return text if set(text).isdisjoint(',"\r\n') else '"' + text.replace('"', '""') + '"'


@np.errstate(all="ignore")
def to_digits(column: Floats, digits: int) -> Floats:
    """Rounded to so many significant digits, but never into the whole part."""
    decimals = digits - 1 - np.floor(np.log10(np.abs(column, dtype=float)))
    scale = 10.0 ** np.clip(decimals, 0, 300)
    rounded: Floats = np.rint(column * scale) / scale
    return rounded
