"""`streamuncertain mark`."""

from pathlib import Path

import click

from streamuncertain.cli.control import ask
from streamuncertain.cli.options import config_argument, format_option, length, state_option


@click.command("mark")
@config_argument
@click.argument("name", required=False)
@click.option(
    "--cable",
    "cable_m",
    type=length,
    metavar="LENGTH",
    help="For this anchorage, such as 45m or 150ft. For an anchor already down, see `veer`.",
)
@click.option("--radius", "radius_m", type=length, metavar="LENGTH", help="For a circle.")
@click.option("--at", metavar="LAT,LON", help="The place, in degrees or as a plotter shows it.")
@click.option(
    "--bearing",
    "bearing_deg",
    type=click.FloatRange(0, 360),
    metavar="DEGREES",
    help="The place's true bearing from the GPS.",
)
@click.option("--distance", "distance_m", type=length, metavar="LENGTH", help="With --bearing.")
@click.option("--source", metavar="NAME", help="Whose position, if a circle could have several.")
@state_option
@format_option
def command(
    config: Path, name: str | None, state: Path | None, output_format: str, **options: object
) -> None:
    """Let go the anchor NAME of the running CONFIG, or centre its circle NAME, here and now.

    It arms the alerts that read it, and survives a restart. NAME may be left out if only one
    could be meant. A fix that is old or poor is refused.
    """
    ask(config, state, output_format, "mark", zone=name, **options)
