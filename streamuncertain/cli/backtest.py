"""`streamuncertain backtest`."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from streamuncertain.cli.options import PATH, config_argument, format_option


@click.command("backtest")
@config_argument
@click.argument("logs", nargs=-1, required=True, metavar="[SOURCE=]LOG...")
@click.option(
    "--compare", type=PATH, multiple=True, metavar="CONFIG", help="Set a second config beside it."
)
@click.option("--scheduler", metavar="ADDRESS", help="Use this Dask cluster, not a local one.")
@click.option("--workers", type=click.IntRange(min=1), help="Local processes; one for each core.")
@format_option
def command(
    config: Path,
    logs: tuple[str, ...],
    compare: tuple[Path, ...],
    scheduler: str | None,
    workers: int | None,
    output_format: str,
) -> None:
    """Replay each LOG on its own, in parallel, and count the alerts. Nobody is notified.

    As JSON, there is a line for each log and config, with all of its events.
    A bad log is reported and the rest go on; the exit status is then 2.
    """
    from streamuncertain.config.load import load_config
    from streamuncertain.runner.backtest import backtest
    from streamuncertain.runner.logs import expand_stars
    from streamuncertain.times import iso_time

    if len(compare) > 1:
        raise click.UsageError("--compare takes one config. Run a backtest for each of the others.")
    logs = tuple(dict.fromkeys(expand_stars(logs)))
    configs = [config, *compare]
    rules = [name for each in configs for name in load_config(each, live=False).rules]
    counts: dict[str, list[Counter[str]]] = {}
    changes, failed = [], 0
    for result in backtest(configs, logs, scheduler, workers):
        if result.error:
            failed += 1
            click.echo(result.error, err=True)
        else:
            counts[result.log] = [result.firings(each) for each in range(len(configs))]
            if event := result.first_change():
                only = config if event in result.events[0] else compare[0]
                what = f"{event.alert} {event.state} at {iso_time(event.time_s)}"
                changes.append(f"  {result.log}: first {what}, only with {only}")
        if output_format == "json":
            if result.error:
                click.echo(json.dumps({"log": result.log, "error": result.error}))
            for number, events in enumerate(result.events):
                found = {"fired": result.firings(number), "events": [e.as_json() for e in events]}
                click.echo(json.dumps({"log": result.log, "config": str(configs[number]), **found}))
    if output_format == "text":
        click.echo("\n".join(_table(counts, rules, len(configs))))
        if compare:
            share = f"{len(changes)} of {len(counts)} logs"
            summary = f"\n{config} → {compare[0]}: events differ in {share}."
            click.echo("\n".join([summary, *changes]))
    if failed:
        click.echo(f"{failed} of {len(logs)} logs could not be replayed.", err=True)
        raise SystemExit(2)


def _table(
    counts: dict[str, list[Counter[str]]], rules: Sequence[str], configs: int
) -> Iterator[str]:
    """How often each alert fired in each log, and in all."""
    totals = [sum((each[n] for each in counts.values()), Counter[str]()) for n in range(configs)]
    alerts = list(dict.fromkeys([*rules, *sorted(name for total in totals for name in total)]))
    rows = [["log", *alerts]]
    for log, fired in [*counts.items(), ("all", totals)]:
        cells = (" → ".join(dict.fromkeys(str(each[alert]) for each in fired)) for alert in alerts)
        rows.append([log, *cells])
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for log, *numbers in rows:
        yield "  ".join([log.ljust(first), *map(str.rjust, numbers, widths)])
