"""What every request meets first: it admits each request, turns its failure into a problem document, and counts it."""

import re
from contextlib import AsyncExitStack
from time import perf_counter

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from bitnear_server import bodies
from bitnear_server.access import PUBLIC
from bitnear_server.calls import Call
from bitnear_server.logs import log
from bitnear_server.problems import problem
from bitnear_server.routes.search_routes import Search, search
from bitnear_server.service import Service

_SEARCH_PATH = re.compile(r"/collections/([^/]+)/search")


class Front:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = perf_counter(), 0

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            async with AsyncExitStack() as scope["held"]:
                await self._answer(scope, receive, noting)
        except Exception as error:
            response = problem(error)
            if response.status_code == 500 or (status and not isinstance(error, ClientDisconnect)):
                log.exception("request failed", extra={"fields": {"method": scope["method"], "path": scope["path"]}})
            if not status:  # a reply that has begun is left unfinished, on which the server cuts the connection
                await response(scope, receive, send)
            status = response.status_code
        scope.pop("call", None)  # a cycle, which would keep the body until the collector came by
        self._count(scope, status, perf_counter() - started)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        service, path = self._service, scope["path"]
        scope["service"] = service
        scope["may_write"] = service.gate.admit(scope) and not service.configuration.read_only
        if not service.ready.is_set() and not PUBLIC.fullmatch(path):
            await service.wait_until_ready()
        if scope["method"] == "POST" and not scope["query_string"] and (match := _SEARCH_PATH.fullmatch(path)):
            # FastAPI's routing and dependencies add two thirds to a small search, so this route is called directly.
            scope["endpoint"], scope["path_params"] = search, {"name": match[1]}
            call = Call(Request(scope, receive))
            response = await search(call, match[1], await bodies.read(call.request, Search))
            await response(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _count(self, scope: Scope, status: int, seconds: float) -> None:
        route = getattr(scope.get("endpoint"), "__name__", "none")
        self._service.metrics.count_request(route, status, seconds)
        if self._service.configuration.access_log:
            fields = {"method": scope["method"], "path": scope["path"], "status": status, "seconds": round(seconds, 6)}
            log.info("request", extra={"fields": fields | {"client": scope["client"][0]}})
