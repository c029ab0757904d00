"""Numbers as devices print them and as spreadsheets save them."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from streamuncertain import units
from streamuncertain.core.arrays import Bools, Floats

Column = Sequence[str] | Floats
"""A column's cells: as text, or as numbers where all of them are plain ones."""

NO_VALUE = re.compile(
    r"[-+]?(?:nan|inf|infinity|ovf)|null|none|unavailable|unknown|n/?a|#\S+[!?a]|-*"
    r"|err(?:or)?|fail(?:ed)?|fault",
    re.I,
)
"""What stands in for a number that could not be measured."""

TEMPERATURE_UNIT = (
    r"(?:Â?[°º˚*'\ufffd]|(?<![a-z])deg(?:rees?)?\.?)[ _]?[cf](?![a-z])"
    r"|[℃℉]|(?:° ?|deg(?:rees?)?\.? ?)?(?:celsius|fahrenheit)"
)
"""As sketches and loggers spell °C and °F. Ignore case."""

PLAIN = re.compile(r" *-?\d{1,30}(?:\.\d*)?")  # -1234.5
# -1 234,5 hPa, or (18.5) as accountants write a negative
_CELL = re.compile(r"([-+(]?)([.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][-+]?\d+)?)([-)]?) ?(\D*\d?)")
_GROUPED = {  # 1,234.5 and 1.234,5
    ".": re.compile(r"\d{1,3}(?:[,' ]\d{3})+(?:\.\d*)?"),
    ",": re.compile(r"\d{1,3}(?:[.' ]\d{3})+(?:,\d*)?"),
}
_EITHER_WAY = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # 1,234
_SPELLINGS = {
    "c": "C", "f": "F", "fahr": "F", "mps": "m/s", "km/u": "km/h", "km/t": "km/h",
    "rh": "%", "volt": "V", "amp": "A", "watt": "W", "mb": "hPa", "millibar": "hPa",
    "gram": "g", "kgs": "kg", "yds": "yd", "centimeter": "cm", "millimeter": "mm",
}  # fmt: skip
"""Those that devices print, beside the ones that a config may use."""
_PLAIN_SIGNS = str.maketrans("−–－．\xa0\u202f’", "---.  '")


@lru_cache(maxsize=256)
def find_unit(text: str) -> units.Unit | None:
    """The unit printed after a number or in a heading."""
    if re.fullmatch(TEMPERATURE_UNIT, text := text.strip(), re.I):
        return units.UNITS["°F" if re.search("[fF℉]", text) else "°C"]
    singular = re.sub(r"(?<=\w{3})s$|\.$", "", text.lower())  # Volts, F.
    usual = _SPELLINGS.get(singular) or re.sub("^o(?=[CF]$)", "°", text.replace("% ", "%"))
    return units.find_unit(usual) if text else None


def split_number(cell: str, decimal: str = ".") -> tuple[float, units.Unit | None]:
    """The cell's number, or NaN, and the unit that follows it."""
    match = _CELL.fullmatch(cell.strip().translate(_PLAIN_SIGNS))
    if not match or (match[1] == "(") != (match[3] == ")"):
        return math.nan, None
    before, digits, after, suffix = match.groups()
    unit = find_unit(suffix)
    if _GROUPED[decimal].fullmatch(digits):
        digits = re.sub(rf"[^\d{decimal}]", "", digits)
    try:
        value = float(digits.replace(decimal, "."))
    except ValueError:
        return math.nan, None
    if (suffix and not unit) or math.isinf(value):
        return math.nan, None
    return -value if before == "-" or after else value, unit


def is_number(cell: str) -> bool:
    return bool(PLAIN.fullmatch(cell)) or any(
        not math.isnan(split_number(cell, mark)[0]) for mark in ".,"
    )


def is_reading(cell: str) -> bool:
    """A number, or a device's word for having none."""
    return is_number(cell) or bool(cell.strip() and NO_VALUE.fullmatch(cell.strip()))


def parse_number(cell: str, decimal: str = ".", unit: units.Unit | None = None) -> float:
    """The cell's number in `unit`, or NaN. A unit printed in the cell is believed."""
    value, printed = split_number(cell, decimal)
    if unit is None or printed is None or printed == unit:
        return value
    if printed.dimension == unit.dimension:
        return unit.from_si(printed.to_si(value))
    return value if not unit.symbol or printed.symbol == "°" else math.nan


def parse_numbers(cells: Column, decimal: str = ".", unit: units.Unit | None = None) -> Floats:
    if isinstance(cells, np.ndarray):
        return np.where(np.isfinite(cells), cells, np.nan)
    try:
        plain = cells if decimal == "." else [c.replace(".", "?").replace(",", ".") for c in cells]
        values = np.array([cell or "nan" for cell in plain], float)
    except ValueError:
        return np.array([parse_number(cell, decimal, unit) for cell in cells], float)
    return np.where(np.isfinite(values), values, np.nan)


def unreadable(cells: Column, lacking: Bools) -> list[str]:
    """Those of the cells that gave no value, and do not say that they have none."""
    texts = (str(cells[row]).strip() for row in np.flatnonzero(lacking).tolist())
    return [text for text in texts if not NO_VALUE.fullmatch(text)]


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most cells use, among those that can be read only one way."""
    votes = {".": 0, ",": 0}
    for cell in cells:
        match = _CELL.fullmatch(cell.strip().translate(_PLAIN_SIGNS))
        marks = re.findall("[.,]", match[2]) if match and is_number(cell) else []
        if match and marks and not _EITHER_WAY.fullmatch(match[2]):
            groups_thousands = marks.count(marks[-1]) > 1
            votes["." if (marks[-1] == ".") != groups_thousands else ","] += 1
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None
