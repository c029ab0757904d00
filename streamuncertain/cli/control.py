"""What the commands that speak to a running pipeline share."""

import json
from pathlib import Path

import click


def ask(
    config: Path, state: Path | None, output_format: str, name: str, /, **options: object
) -> None:
    """Put a command to the pipeline of this config, and print its reply."""
    from streamuncertain.delivery.store import default_state_path
    from streamuncertain.live import inbox

    text = inbox.ask(state or default_state_path(config), {"command": name, **options})
    click.echo(json.dumps({"message": text}) if output_format == "json" else text)
