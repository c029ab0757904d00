"""The `streamuncertain` command. A subcommand is imported only to run it, so help is quick."""

import atexit
import gc
import importlib
import io
import logging
import os
import sys
from typing import Any

import click

from streamuncertain.errors import InputError, did_you_mean

COMMANDS = {
    "demo": "Replay a bundled night at anchor, beside plain thresholds.",
    "init": "Write a starter config with a passing rule test.",
    "run": "Watch live sources and send notifications.",
    "replay": "Run a config on logs. Notifies nobody.",
    "test": "Check the events expected of logs.",
    "backtest": "Replay an archive of logs, each on its own, in parallel.",
    "validate": "Check a config.",
    "explain": "Show a rule's graph, error models and cost.",
    "schema": "Print the JSON Schema of a config, for editors.",
    "decode": "Print a log's fixes as CSV.",
    "devices": "List what is plugged in, and what each device is saying.",
    "simulate": "Play a log on a pseudo-terminal.",
    "calibrate": "Fit a device's noise from a still recording.",
    "mark": "Let go an anchor, or centre a circle, at the present position.",
    "veer": "Change the length of cable on an anchor.",
    "status": "Say what is armed, firing and silent, and each rule's value.",
    "ack": "Acknowledge an alert, or snooze it.",
    "disarm": "Stop an alert, or weigh an anchor.",
    "arm": "Resume an alert, or find an anchor from the swing.",
    "forget": "Retire a device, so that it is no longer missed.",
    "reload": "Have a running pipeline take its changed config.",
    "test-sinks": "Send a test notification to each sink.",
    "infer": "Solve a Bayesian network or a pGCL program exactly.",
}


class _Commands(click.Group):
    """Finds each subcommand, and turns the user's errors into messages and exit statuses."""

    def main(self, *args: Any, **options: Any) -> Any:
        # Windows gives redirected output an old code page, which has no σ or →, and is not JSON's.
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                encoding = stream.encoding if stream.isatty() else "utf-8"
                stream.reconfigure(encoding=encoding, errors="backslashreplace")
        return super().main(*args, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"streamuncertain.cli.{cmd_name.replace('-', '_')}")
        command: click.Command = module.command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            ctx.fail(f"No such command {args[0]!r}. {did_you_mean(args[0], COMMANDS)}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except* InputError as errors:
            for error in _leaves(errors):
                click.echo(str(error), err=True)
            ctx.exit(2)
        except* BrokenPipeError:  # As after `| head`: leave quietly, with nothing left to flush.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except* OSError as errors:
            for error in _leaves(errors):
                click.echo(str(error), err=True)
            ctx.exit(1)
        except* KeyboardInterrupt:
            ctx.exit(130)


def _leaves(error: BaseException) -> list[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        return [leaf for inner in error.exceptions for leaf in _leaves(inner)]
    return [error]


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="streamuncertain")
def main() -> None:
    """Alerts on GPS and sensor streams that treat every reading as an estimate."""
    # Our matrices are tiny, and starting a pool of BLAS threads slows every command.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Walking all that was imported, for garbage, would take a sixth of a short command's time.
    gc.set_threshold(50_000, 25)
    atexit.register(gc.freeze)
    diagnostics = logging.getLogger("streamuncertain")
    diagnostics.handlers = [logging.StreamHandler(sys.stderr)]
    diagnostics.setLevel(logging.INFO)
