"""`streamuncertain run`."""

import gc
import logging
from contextlib import nullcontext
from pathlib import Path

import click

from streamuncertain.cli.options import PATH, config_argument, format_option, tiles_option


@click.command("run")
@config_argument
@click.option("--record", type=PATH, metavar="DIR", help="Keep all that the sources send, here.")
@click.option("--state", type=PATH, metavar="FILE", help="Keep alerts and unsent events here.")
@click.option("--dashboard", is_flag=True, help="Serve a live page, /metrics and /healthz.")
@click.option(
    "--dashboard-address",
    default="",
    metavar="[HOST:]PORT",
    help="Serve them here, not at 127.0.0.1:8765. Any other host needs a token, "
    "in STREAMUNCERTAIN_DASHBOARD_TOKEN.",
)
@click.option(
    "--dashboard-name",
    multiple=True,
    metavar="NAME",
    help="Also answer to this host name, such as a proxy's. Needs the token.",
)
@tiles_option
@format_option
def command(
    config: Path,
    record: Path | None,
    state: Path | None,
    dashboard: bool,
    dashboard_address: str,
    dashboard_name: tuple[str, ...],
    tiles: str,
    output_format: str,
) -> None:
    """Watch the sources of CONFIG, and notify its sinks, until Ctrl-C."""
    import trio

    from streamuncertain.cli.feedback import Tally, announce_compiling, diagnostics_in_background
    from streamuncertain.config.load import load_config
    from streamuncertain.delivery.store import default_state_path
    from streamuncertain.engine.first_run import compile_ahead
    from streamuncertain.live.run import open_live_run

    announce_compiling()
    plan, log = load_config(config), logging.getLogger("streamuncertain")
    tally, server = Tally(plan), None
    if dashboard or dashboard_address or dashboard_name or tiles:
        from streamuncertain.report.dashboard import Dashboard

        server = Dashboard(dashboard_address, dashboard_name, tiles)

    async def watch() -> None:
        path = state or default_state_path(config)
        async with open_live_run(plan, path, record, output_format) as run:
            serving = server.serving(run) if server else nullcontext(lambda _: None)
            async with serving as show, trio.open_nursery() as nursery:
                await nursery.start(run.stop_on_signal)
                await nursery.start(run.reload_on_hangup)
                gc.freeze()  # Or a full collection walks all of numba, and stalls every source.
                log.info("Watching %s. Ctrl-C stops.", ", ".join(plan.sources))
                await run.watch([tally, show])
                nursery.cancel_scope.cancel()
            tally.report(run.feed.rejected)

    compile_ahead(plan)
    with diagnostics_in_background():
        trio.run(watch)
