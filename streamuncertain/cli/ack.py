"""`ack`: tell a running pipeline that someone is dealing with an alert."""

from pathlib import Path

import click

from streamuncertain.cli.options import config_argument, echo_reply, format_option, state_option
from streamuncertain.delivery.inbox import ask
from streamuncertain.delivery.store import default_state_path


@click.command()
@config_argument
@click.argument("alert", required=False)
@click.option("--device", metavar="NAME", help="Only for this device.")
@state_option
@format_option
def command(
    config: Path, alert: str | None, device: str | None, state: Path | None, output_format: str
) -> None:
    """Stop the reminders, alarm and escalation of ALERT, or of all that are firing.

    The alert stays firing until it resolves, and notifies afresh if it fires again.
    """
    request = {"command": "ack", "alert": alert, "device": device}
    echo_reply(ask(state or default_state_path(config), request), output_format)
