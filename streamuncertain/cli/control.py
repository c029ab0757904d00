"""What the commands that speak to a running pipeline share."""

import json
from pathlib import Path

import click

_ANSWER_S, _LOADING_S = 15.0, 300.0
"""A new config may bring a map to read, or code to compile."""


def ask(
    config: Path, state: Path | None, output_format: str, name: str, /, **options: object
) -> None:
    """Put a command to the pipeline of this config, and print its reply."""
    text = reply_to(config, state, name, **options)
    click.echo(json.dumps({"message": text}) if output_format == "json" else text)


def reply_to(config: Path, state: Path | None, name: str, /, **options: object) -> str:
    from streamuncertain.delivery.store import default_state_path
    from streamuncertain.live import inbox

    timeout_s = _LOADING_S if name == "reload" else _ANSWER_S
    request = {"command": name, **options}
    if state:
        return inbox.ask(state, request, timeout_s)
    return inbox.ask(default_state_path(config), request, timeout_s, config)
