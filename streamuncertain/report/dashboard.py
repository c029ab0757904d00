"""`run --dashboard`: serves the page beside a live run.

Browsers ask, and nothing is pushed or queued for them, so the pipeline never waits for one.
"""

import logging
import os
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import trio

from streamuncertain.engine.messages import Observer
from streamuncertain.errors import InputError, import_extra
from streamuncertain.live.run import LiveRun
from streamuncertain.report.access import Access
from streamuncertain.report.archive import Archive
from streamuncertain.report.background import open_background
from streamuncertain.report.page import Page
from streamuncertain.report.plots import Budget

BUDGET = Budget(rows_in_all=40_000, rows_per_device=3000, events=500, keep_s=24 * 3600)
_RESTART_S = 1.0

log = logging.getLogger("streamuncertain")


class Dashboard:
    """Whatever would stop it from being served is raised here, before any device is opened."""

    def __init__(self, address: str = "", names: Sequence[str] = (), tiles: str = "") -> None:
        for module in ("hypercorn", "prometheus_client", "starlette"):
            import_extra(module, "dashboard")
        self._page = Page("dashboard", open_background(tiles))
        self._access = Access(address, names)
        host, port = self._access.host, self._access.port
        family, shown = (socket.AF_INET6, f"[{host}]") if ":" in host else (socket.AF_INET, host)
        try:
            self._socket = socket.create_server((host, port), family=family)
        except OSError as error:
            reason = (
                os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
            )
            cause = f"the dashboard cannot listen on {shown}:{port}: {reason}."
            raise InputError(cause, "Choose another with --dashboard-address.") from error
        self.url = f"http://{shown}:{self._socket.getsockname()[1]}/"

    @asynccontextmanager
    async def serving(self, run: LiveRun) -> AsyncIterator[Observer]:
        """Gives the observer that keeps the page up to date."""
        from streamuncertain.report.site import Site

        archive = Archive(run.delivery.path)
        site = Site(run, archive.read(run.plan, BUDGET), self._page, self._access)
        with self._socket:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._serve, site)
                nursery.start_soon(archive.keep, lambda: site.history)
                log.info("The dashboard is at %s", self.url)
                yield site.observe
                nursery.cancel_scope.cancel()

    async def _serve(self, site: object) -> None:
        """A fault in the server must not end the watch."""
        from hypercorn import Config
        from hypercorn.trio import serve

        config = Config()
        config.errorlog, config.include_server_header = None, False
        config.read_timeout = 30
        while True:
            config.bind = [f"fd://{self._socket.dup().detach()}"]
            try:
                await serve(site, config, mode="asgi")  # type: ignore[arg-type]
            except* Exception as errors:
                log.error("The dashboard failed, and is restarted: %r", errors.exceptions[0])
            await trio.sleep(_RESTART_S)
