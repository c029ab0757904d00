"""`streamuncertain calibrate`: a device's error, from a log made while nothing changed."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from streamuncertain.cli.options import format_option
from streamuncertain.config.load import load_config
from streamuncertain.config.plan import Plan
from streamuncertain.errors import InputError
from streamuncertain.live.recording import recorded_sources, recording_files
from streamuncertain.models import calibration
from streamuncertain.pipeline.driver import Driver
from streamuncertain.runner.calibrate import NOT_STILL, Fit, fit_source, read_logs
from streamuncertain.settings import find_plugin

_GIVE_CONFIG = "For a sensor, or to give settings: calibrate CONFIG LOG"


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="[CONFIG] [SOURCE=]LOG...")
@format_option
def command(files: tuple[str, ...], output_format: str) -> None:
    """Fit a device's noise and correlation time, and print the YAML to paste.

    LOG is a log or a recording, made while the device and what it measures were still.
    A GPS log needs no CONFIG; a sensor's does, to say how its lines are read.
    """
    if Path(files[0]).suffix.lower() in (".yaml", ".yml"):
        if len(files) == 1:
            raise click.UsageError("Name a log after the config.")
        plan = load_config(Path(files[0]), live=False)
        heard = read_logs(plan, files[1:])
        unheard = "`replay CONFIG LOG` says why its lines are not used."
    else:
        plan, unheard = _gps_only(Path(files[0])), _GIVE_CONFIG
        try:
            heard = read_logs(plan, files)
        except InputError as error:
            remedy = f"{error.remedy}\n  {_GIVE_CONFIG}"
            raise InputError(error.cause, remedy.strip(), error.path, error.line) from None
    fits = [fit for name in heard for fit in fit_source(name, plan.sources[name], heard[name])]
    if not fits:
        cause = f"has fewer than the {calibration.FEWEST_READINGS} readings that a fit needs."
        remedy = NOT_STILL if heard else unheard
        raise InputError(cause, remedy, files[-1])
    lines = map(Fit.json_line, fits) if output_format == "json" else _yaml_lines(fits)
    click.echo("\n".join(lines))


def _gps_only(path: Path) -> Plan:
    names = [name for file in recording_files(path) for name in recorded_sources(file)]
    sources = dict.fromkeys(names or ["gps"], find_plugin(Driver, "nmea")())
    return Plan(path, sources, stages={}, streams={}, zones={}, rules={}, sinks={})


def _yaml_lines(fits: Sequence[Fit]) -> Iterator[str]:
    yield "sources:"
    for source in dict.fromkeys(fit.source for fit in fits):
        yield f"  {source}:"
        own = [fit for fit in fits if fit.source == source]
        yield from (f"    {line}" for fit in own if not fit.field for line in fit.yaml_lines())
        if fields := [fit for fit in own if fit.field]:
            yield "    fields:"
        for fit in fields:
            yield f"      {fit.field}:"
            yield from (f"        {line}" for line in fit.yaml_lines())
