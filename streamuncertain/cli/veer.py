"""`streamuncertain veer`."""

from pathlib import Path

import click

from streamuncertain.cli.control import ask
from streamuncertain.cli.options import config_argument, format_option, length, state_option


@click.command()
@config_argument
@click.argument("name", required=False)
@click.option(
    "--cable", "cable_m", type=length, required=True, metavar="LENGTH", help="All that is out."
)
@state_option
@format_option
def command(
    config: Path, name: str | None, cable_m: float, state: Path | None, output_format: str
) -> None:
    """Say that more cable is out, or less, on the anchor NAME, which stays where it is."""
    ask(config, state, output_format, "veer", name=name, cable_m=cable_m)
