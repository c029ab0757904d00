"""`ack`: tell a running pipeline that someone is dealing with an alert."""

from pathlib import Path

import click

from streamuncertain.cli.control import ask
from streamuncertain.cli.options import config_argument, duration, format_option, state_option


@click.command()
@config_argument
@click.argument("alert", required=False)
@click.option("--device", metavar="NAME", help="Only for this device.")
@click.option("--zone", metavar="NAME", help="Only for this zone or named place.")
@click.option(
    "--for", "for_s", type=duration, metavar="DURATION", help="Snooze: notify again after this."
)
@state_option
@format_option
def command(
    config: Path,
    alert: str | None,
    device: str | None,
    zone: str | None,
    for_s: float | None,
    state: Path | None,
    output_format: str,
) -> None:
    """Stop the reminders, alarm and escalation of ALERT, or of all that are firing.

    The alert stays firing until it resolves, and notifies afresh if it fires again.
    """
    ask(config, state, output_format, "ack", alert=alert, device=device, zone=zone, for_s=for_s)
