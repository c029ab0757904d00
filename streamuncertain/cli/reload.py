"""`streamuncertain reload`."""

from pathlib import Path

import click

from streamuncertain.cli.control import ask
from streamuncertain.cli.options import config_argument, format_option, state_option


@click.command()
@config_argument
@state_option
@format_option
def command(config: Path, state: Path | None, output_format: str) -> None:
    """Have the running pipeline take CONFIG as it now is. A bad one is refused."""
    ask(config, state, output_format, "reload", config=str(config.absolute()))
