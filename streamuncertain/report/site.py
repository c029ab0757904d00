"""What the dashboard answers at each path."""

import gzip
import json
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import trio
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from streamuncertain.engine.commands import Reply, parse_command
from streamuncertain.engine.messages import Judgement
from streamuncertain.errors import InputError
from streamuncertain.live.run import LiveRun
from streamuncertain.models.zones import Circle
from streamuncertain.report.access import Access
from streamuncertain.report.health import metrics, problems
from streamuncertain.report.history import History, events_as_json
from streamuncertain.report.page import Page, gzipped_json
from streamuncertain.report.scenery import scenery

MOST_BODY_BYTES = 4096
MOST_OPEN_ALERTS = 200
_PATIENCE_S = 60.0
_REST_PER_WORK = 4
"""After building an answer, rest this many times as long, so browsers cannot crowd out the run."""
_HEADERS = {"cache-control": "no-store", "x-frame-options": "DENY"}
_ASK_FOR_TOKEN = {"www-authenticate": 'Basic realm="streamuncertain", charset="UTF-8"'}


class Site:
    """An ASGI application."""

    def __init__(self, run: LiveRun, history: History, page: Page, access: Access) -> None:
        self._run, self._history, self._access = run, history, access
        self._page = gzip.compress(page.html(), 1)
        self._judged_at = self._rested_at = trio.current_time()
        self._building = trio.Lock()
        self._router = Router(
            [
                Route("/", self._show),
                Route("/snapshot", self._snapshot),
                Route("/scenery", self._scenery),
                Route("/healthz", self._health),
                Route("/metrics", self._metrics),
                Route("/acknowledge", _command(partial(self._ask, "ack")), methods=["POST"]),
                Route("/mark", _command(partial(self._ask, "mark")), methods=["POST"]),
            ]
        )

    def observe(self, judgement: Judgement) -> None:
        self._history(judgement)
        self._judged_at = trio.current_time()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer: Callable[[Scope, Receive, Send], Awaitable[None]] = self._router
        if scope["type"] != "http":
            await answer(scope, receive, send)
            return
        if refusal := self._access.refusal(scope["method"], Headers(scope=scope)):
            headers = _ASK_FOR_TOKEN if refusal.status == 401 else None
            answer = PlainTextResponse(refusal.text, refusal.status, headers)
        with trio.move_on_after(_PATIENCE_S):
            await answer(scope, receive, send)

    @property
    def _idle_s(self) -> float:
        return trio.current_time() - self._judged_at

    async def _show(self, request: Request) -> Response:
        return _gzipped(self._page, "text/html")

    async def _snapshot(self, request: Request) -> Response:
        device = request.query_params.get("device", "")
        return await self._build(lambda: self._history.as_json(device) | {"live": self._live()})

    async def _scenery(self, request: Request) -> Response:
        plan, marks, places = self._run.plan, self._history.marks, self._history.places()
        return await self._build(lambda: None, lambda _: scenery(plan, marks, *places))

    async def _build(
        self, gather: Callable[[], Any], finish: Callable[[Any], Any] = lambda content: content
    ) -> Response:
        """One at a time. Only `gather`, which reads what the run changes, is in its thread."""
        async with self._building:
            await trio.sleep_until(self._rested_at)
            began = trio.current_time()
            content = gather()
            body = await trio.to_thread.run_sync(lambda: gzipped_json(finish(content), level=1))
            now = trio.current_time()
            self._rested_at = now + min(_REST_PER_WORK * (now - began), 1.0)
        return _gzipped(body, "application/json")

    def _live(self) -> dict[str, Any]:
        plan, alerts = self._run.plan, self._run.delivery.open_alerts()
        ranks = {"critical": 0, "warning": 1, "info": 2}
        shown = sorted(alerts, key=lambda a: (a.acknowledged, ranks[a.event.severity]))
        shown = shown[:MOST_OPEN_ALERTS]
        zones = {**plan.zones, **self._history.marks}
        return {
            "problems": problems(self._history, alerts, self._idle_s),
            "connections": dict(self._run.feed.connections),
            "open": events_as_json(alert.event for alert in shown),
            "acknowledged": [alert.acknowledged for alert in shown],
            "openCount": len(alerts),
            "circles": {n: [z.lat, z.lon] for n, z in zones.items() if isinstance(z, Circle)},
            "receivers": [
                name
                for name, driver in plan.sources.items()
                if "position" in plan.streams[name].kinds and not driver.many_devices
            ],
        }

    async def _health(self, request: Request) -> Response:
        found = problems(self._history, self._run.delivery.open_alerts(), self._idle_s)
        return JSONResponse({"ok": not found, "problems": found}, 503 if found else 200, _HEADERS)

    async def _metrics(self, request: Request) -> Response:
        text = metrics(self._history, self._run.delivery.open_alerts(), self._idle_s)
        return Response(text, 200, _HEADERS, "text/plain; version=0.0.4; charset=utf-8")

    async def _ask(self, name: str, body: bytes) -> Reply:
        if not (asked := json.loads(body)):  # An empty one would silence every alert.
            raise InputError("The body must say what the command is for.")
        return await self._run.ask(parse_command({**asked, "command": name}))


def _command(act: Callable[[bytes], Awaitable[Reply]]) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        body = b""
        async for part in request.stream():
            if len(body := body + part) > MOST_BODY_BYTES:
                return PlainTextResponse(f"The limit is {MOST_BODY_BYTES} bytes.", 413)
        try:
            return JSONResponse(vars(await act(body)))
        except (ValueError, TypeError, RecursionError) as error:
            text = str(error) if isinstance(error, InputError) else "The body is not a JSON object."
            return JSONResponse({"ok": False, "text": text}, 400)

    return endpoint


def _gzipped(body: bytes, media_type: str) -> Response:
    return Response(body, 200, _HEADERS | {"content-encoding": "gzip"}, media_type)
