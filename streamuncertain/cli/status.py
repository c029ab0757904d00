"""`streamuncertain status`."""

from pathlib import Path

import click

from streamuncertain.cli.control import reply_to
from streamuncertain.cli.options import config_argument, format_option, state_option


@click.command()
@config_argument
@state_option
@format_option
def command(config: Path, state: Path | None, output_format: str) -> None:
    """Say what the running CONFIG has armed, pending, firing and silent, and each rule's value."""
    click.echo(reply_to(config, state, "status", as_json=output_format == "json"))
