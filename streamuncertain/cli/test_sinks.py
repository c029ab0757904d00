"""`test-sinks`: find out now, and not in the night, whether notifications arrive."""

import json
import sys
import time
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

import click
import trio

from streamuncertain.alerts.event import Event, event_id
from streamuncertain.alerts.sinks.sink import Sink, Undelivered
from streamuncertain.cli.options import config_argument, format_option
from streamuncertain.config.load import load_config
from streamuncertain.delivery.courier import attempt
from streamuncertain.errors import InputError, did_you_mean


@click.command()
@config_argument
@click.argument("names", nargs=-1, metavar="[SINK]...")
@format_option
def command(config: Path, names: tuple[str, ...], output_format: str) -> None:
    """Send a test notification to each sink, whatever its route. Exits with 1 if any fails."""
    sinks = load_config(config).sinks
    for name in names:
        if name not in sinks:
            raise InputError(f"there is no sink {name}.", did_you_mean(name, sinks), config)
    with redirect_stdout(sys.stderr):  # What a console sink prints is not a result.
        faults = trio.run(_try_all, {name: sinks[name] for name in names or sinks})
    for name, fault in faults.items():
        if output_format == "json":
            click.echo(json.dumps({"sink": name, "ok": not fault, "reason": fault}))
        else:
            click.echo(f"{name}: FAILED: {fault}" if fault else f"{name}: ok")
    sys.exit(1 if any(faults.values()) else 0)


async def _try_all(sinks: Mapping[str, Sink]) -> dict[str, str | None]:
    faults: dict[str, str | None] = dict.fromkeys(sinks)
    now_s, alert = time.time(), "pipeline.test"
    message = f"{alert}: this is a test of streamuncertain's notifications"
    event = Event("", now_s, alert, "firing", "info", None, "", message)

    async def try_one(name: str, sink: Sink) -> None:
        try:
            sink.prepare()
            async with attempt(sink) as send:
                await send(replace(event, id=event_id(alert, name, now_s)))
        except (InputError, Undelivered) as fault:
            faults[name] = str(fault)

    async with trio.open_nursery() as nursery:
        for name, sink in sinks.items():
            nursery.start_soon(try_one, name, sink)
    return faults
