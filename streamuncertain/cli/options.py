"""Arguments and options that several commands share."""

import math
import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamuncertain.errors import InputError

if TYPE_CHECKING:
    from streamuncertain.units import Dimension

PATH = click.Path(path_type=Path)


def positive_number(text: str) -> float:
    """As an option's type. Click's own ranges let NaN through."""
    if not 0 < (number := click.FLOAT(text)) < math.inf:
        raise click.BadParameter(f"{text} is not a finite number above 0.")
    return float(number)


class OutputFile(click.Path):
    """In `--junit *.yaml`, with the name forgotten, the first input would be overwritten."""

    def __init__(self, suffix: str) -> None:
        super().__init__(path_type=Path)
        self._suffix = suffix

    def coerce_path_result(self, value: str | os.PathLike[str]) -> Path:
        path = Path(value)
        if path.is_file() and path.stat().st_size and path.suffix.lower() != self._suffix:
            self.fail(f"{path} would be overwritten. Name a new file, or a {self._suffix} file.")
        return path


def duration(text: str) -> float:
    """As an option's type: `10 min`, in seconds."""
    from streamuncertain.units import TIME

    return _amount(text, TIME)


def length(text: str) -> float:
    """As an option's type: `150 ft`, in metres."""
    from streamuncertain.units import LENGTH

    return _amount(text, LENGTH)


def _amount(text: str, dimension: "Dimension") -> float:
    from streamuncertain.units import parse_quantity

    try:
        return positive_number(str(parse_quantity(text, dimension).difference))
    except InputError as error:
        raise click.BadParameter(str(error)) from None


config_argument = click.argument("config", type=PATH)
state_option = click.option("--state", type=PATH, metavar="FILE", help="As given to `run`.")
tiles_option = click.option(
    "--tiles",
    default="",
    metavar="URL|FILE",
    help="Give the page's map a background: a {z}/{x}/{y} address, or an MBTiles file.",
)
format_option = click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json"], case_sensitive=False),
    default="text",
    help="Print results as text (the default) or as JSON Lines.",
)
