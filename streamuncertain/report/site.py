"""What the dashboard answers at each path."""

import gzip
import json
from collections import Counter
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
from streamuncertain.report.access import Access
from streamuncertain.report.estimate_metrics import estimate_metrics
from streamuncertain.report.history import History
from streamuncertain.report.metrics import metrics
from streamuncertain.report.packing import gzipped_json
from streamuncertain.report.page import Page
from streamuncertain.report.panels import PANELS
from streamuncertain.report.scenery import scenery
from streamuncertain.report.standing import standing

MOST_BODY_BYTES = 4096
_COMMANDS = {"acknowledge": "ack", "mark": "mark", "veer": "veer", "arm": "arm", "disarm": "disarm"}
"""By their paths."""
_ANSWER_WITHIN_S = 60.0
_REST_PER_WORK = 4
"""After building an answer, rest this many times as long, so browsers cannot crowd out the run."""
_HEADERS = {"cache-control": "no-store", "x-frame-options": "DENY"}
_ASK_FOR_TOKEN = {"www-authenticate": 'Basic realm="streamuncertain", charset="UTF-8"'}


class Site:
    """The ASGI application behind the live page, `/healthz` and `/metrics`."""

    def __init__(self, run: LiveRun, history: History, page: Page, access: Access) -> None:
        self._run, self.history, self._access = run, history, access
        self._html, self._background = gzip.compress(page.html(), 1), page.background
        self._panels = {name: panel(run.plan) for name, panel in PANELS.items()}
        self._fired = Counter[str]()
        """In this run, where the history also has those before it."""
        known = {event.id for event in history.events}
        history.note(a.event for a in run.delivery.open_alerts() if a.event.id not in known)
        self._rested_at, self._building = trio.current_time(), trio.Lock()
        self._router = Router(
            [
                Route("/", self._show),
                Route("/snapshot", self._snapshot),
                Route("/scenery", self._scenery),
                Route("/tiles/{zoom:int}/{x:int}/{y:int}", self._tile),
                Route("/healthz", self._health),
                Route("/metrics", self._metrics),
                *(
                    Route(f"/{path}", _command(partial(self._ask, name)), methods=["POST"])
                    for path, name in _COMMANDS.items()
                ),
            ]
        )

    def observe(self, judgement: Judgement) -> None:
        if (plan := self._run.plan) is not self.history.plan:
            self.history = self.history.continued(plan)
            self._panels = {name: panel(plan) for name, panel in PANELS.items()}
        self._fired.update(e.alert for e in judgement.outcome.events if e.state == "firing")
        for observer in (*self._panels.values(), self.history):
            observer(judgement)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer: Callable[[Scope, Receive, Send], Awaitable[None]] = self._router
        if scope["type"] != "http":
            await answer(scope, receive, send)
            return
        headers = Headers(scope=scope)
        if refusal := self._access.refusal(scope["method"], headers):
            # A browser's own prompt would hold the page's request, which would then seem lost.
            may_ask = refusal.status == 401 and "x-requested-with" not in headers
            challenge = _ASK_FOR_TOKEN if may_ask else None
            answer = PlainTextResponse(refusal.text, refusal.status, challenge)
        with trio.move_on_after(_ANSWER_WITHIN_S):
            await answer(scope, receive, send)

    async def _show(self, request: Request) -> Response:
        return _gzipped(self._html, "text/html")

    async def _snapshot(self, request: Request) -> Response:
        device = request.query_params.get("device", "")

        def gather() -> dict[str, Any]:
            panels = {name: panel.as_json() for name, panel in self._panels.items()}
            now = {"live": standing(self._run), "background": self._background.as_json()}
            return self.history.as_json(device) | now | {"panels": panels}

        return await self._build(gather)

    async def _scenery(self, request: Request) -> Response:
        plan = self.history.plan
        return await self._build(self.history.plots.places, lambda places: scenery(plan, *places))

    async def _tile(self, request: Request) -> Response:
        found = await trio.to_thread.run_sync(partial(self._background.tile, **request.path_params))
        if not found:
            return Response(status_code=204)
        return Response(found[0], 200, {"cache-control": "private, max-age=3600"}, found[1])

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

    async def _health(self, request: Request) -> Response:
        found = self._run.present.problems()
        health = {"ok": not found, "problems": found}
        if disarmed := self._run.present.disarmed:
            health["disarmed"] = sorted(disarmed)
        return JSONResponse(health, 503 if found else 200, _HEADERS)

    async def _metrics(self, request: Request) -> Response:
        text = metrics(self._run, self.history, self._fired)
        text += await trio.to_thread.run_sync(estimate_metrics, await self._run.latest.snapshot())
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
