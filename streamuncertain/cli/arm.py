"""`streamuncertain arm`."""

from pathlib import Path

import click

from streamuncertain.cli.control import ask
from streamuncertain.cli.options import config_argument, format_option, state_option


@click.command()
@config_argument
@click.argument("name", required=False)
@state_option
@format_option
def command(config: Path, name: str | None, state: Path | None, output_format: str) -> None:
    """Resume the alert NAME, or all that read the stage or zone NAME, or else all.

    An anchor stage that was weighed goes on to find its anchor from the swing.
    """
    ask(config, state, output_format, "arm", name=name)
