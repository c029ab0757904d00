"""`streamuncertain validate`."""

import json
from pathlib import Path

import click

from streamuncertain.cli.options import config_argument, format_option


@click.command("validate")
@config_argument
@format_option
def command(config: Path, output_format: str) -> None:
    """Check CONFIG, and report every mistake in it. Opens no port and notifies nobody."""
    from streamuncertain.cli.feedback import counted
    from streamuncertain.config.load import load_config
    from streamuncertain.delivery.delivery import prepare_sinks

    plan = load_config(config)
    prepare_sinks(plan.sinks)
    parts = {
        "source": list(plan.sources),
        "stage": list(plan.stages),
        "zone": list(plan.zones),
        "alert": list(plan.rules),
        "sink": list(plan.sinks),
    }
    if output_format == "json":
        click.echo(json.dumps({"config": str(config)} | {f"{k}s": v for k, v in parts.items()}))
    else:
        counts = ", ".join(counted(len(names), noun) for noun, names in parts.items() if names)
        click.echo(f"{config} is valid: {counts}.")
