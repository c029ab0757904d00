"""What the commands that speak to a running pipeline share."""

import json
from pathlib import Path

import click


def ask(
    config: Path, state: Path | None, output_format: str, name: str, /, **options: object
) -> None:
    """Put a command to the pipeline of this config, and print its reply."""
    text = reply_to(config, state, name, **options)
    click.echo(json.dumps({"message": text}) if output_format == "json" else text)


def reply_to(config: Path, state: Path | None, name: str, /, **options: object) -> str:
    from streamuncertain.delivery.store import default_state_path
    from streamuncertain.live import inbox

    return inbox.ask(state or default_state_path(config), {"command": name, **options})
