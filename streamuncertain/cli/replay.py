"""`streamuncertain replay`."""

from contextlib import ExitStack
from pathlib import Path

import click

from streamuncertain.cli.options import (
    PATH,
    OutputFile,
    config_argument,
    format_option,
    positive_number,
    tiles_option,
)


@click.command("replay")
@config_argument
@click.argument("logs", nargs=-1, required=True, metavar="[SOURCE=]LOG...")
@click.option("--trace", type=PATH, metavar="DIR", help="Write every estimate here, as CSV.")
@click.option(
    "--report",
    type=OutputFile(".html"),
    metavar="FILE",
    help="Write a map and charts here, as HTML.",
)
@click.option(
    "--speed",
    type=positive_number,
    metavar="N",
    help="Pace the replay at N times real time, not flat out.",
)
@tiles_option
@format_option
def command(
    config: Path,
    logs: tuple[str, ...],
    trace: Path | None,
    report: Path | None,
    speed: float | None,
    tiles: str,
    output_format: str,
) -> None:
    """Run CONFIG on logs, and print its events. Nobody is notified.

    A log is NMEA, GPX, CSV, a sensor's output or a recording, plain or gzipped.
    Several are merged by time.
    """
    from streamuncertain.cli.feedback import Tally, announce_compiling, print_events, progress_bar
    from streamuncertain.config.load import load_config
    from streamuncertain.engine.messages import Observer
    from streamuncertain.runner.ahead import read_ahead
    from streamuncertain.runner.logs import Logs
    from streamuncertain.runner.replay import replay
    from streamuncertain.runner.trace import Trace

    plan = load_config(config, live=False)
    opened, tally = Logs(plan, logs), Tally(plan)
    with ExitStack() as stack:
        feed = stack.enter_context(read_ahead(opened))
        from streamuncertain.engine.first_run import compile_ahead  # Slow, so beside the reader.

        announce_compiling()
        compile_ahead(plan)
        observers: list[Observer] = [print_events(output_format, plan.time_zone), tally]
        if report:
            from streamuncertain.report.report import open_report

            page = open_report(report, plan, logs, feed.rejected, tiles)
            observers.append(stack.enter_context(page))
        observers.append(stack.enter_context(progress_bar(feed)))
        if trace:
            observers.append(Trace(plan, trace, feed.files, stack))
        replay(plan, feed, observers, speed)
    tally.report(feed.rejected)
