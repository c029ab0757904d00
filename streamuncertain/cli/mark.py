"""`streamuncertain mark`."""

from pathlib import Path

import click

from streamuncertain.cli.control import ask
from streamuncertain.cli.options import config_argument, format_option, state_option


@click.command("mark")
@config_argument
@click.argument("zone", required=False)
@click.option("--source", metavar="NAME", help="Whose position, if the config has several.")
@state_option
@format_option
def command(
    config: Path, zone: str | None, source: str | None, state: Path | None, output_format: str
) -> None:
    """Centre the circle ZONE on the present position of the running CONFIG: drop anchor here.

    The mark survives a restart. ZONE may be left out if only one circle could be meant.
    """
    ask(config, state, output_format, "mark", zone=zone, source=source)
