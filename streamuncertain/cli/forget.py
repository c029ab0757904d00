"""`streamuncertain forget`."""

from pathlib import Path

import click

from streamuncertain.cli.control import ask
from streamuncertain.cli.options import config_argument, format_option, state_option


@click.command()
@config_argument
@click.argument("device")
@click.option("--source", metavar="NAME", help="Only this source's, if several have the device.")
@state_option
@format_option
def command(
    config: Path, device: str, source: str | None, state: Path | None, output_format: str
) -> None:
    """Retire DEVICE from the running CONFIG: resolve its alerts, and stop missing it."""
    ask(config, state, output_format, "forget", device=device, source=source)
