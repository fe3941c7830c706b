"""The service on a socket, from its first probe to its last reply."""

import asyncio
import socket
from collections.abc import Callable

import uvicorn
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp

from bitnear import Conflict
from bitnear_server.api import create_api
from bitnear_server.configuration import Configuration
from bitnear_server.front import Front
from bitnear_server.logs import log
from bitnear_server.service import Service
from bitnear_server.wire import Http

_LAST_SECONDS = 5  # for work that has been cancelled to tell its clients


class Server(uvicorn.Server):
    """Listens from when it is made. `run` serves until SIGTERM or SIGINT, or until `should_exit` is set."""

    def __init__(self, configuration: Configuration, on_ready: Callable[[Server], object]) -> None:
        self.service = Service(configuration)
        app: ASGIApp = Front(create_api(), self.service)
        if origins := configuration.allowed_origins:
            app = CORSMiddleware(
                app, origins, ["*"], ["Authorization"], expose_headers=["Content-Disposition", "Retry-After"]
            )
        config = uvicorn.Config(
            app,
            http=Http,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=configuration.keep_alive_seconds,
            timeout_graceful_shutdown=configuration.shutdown_seconds + _LAST_SECONDS,
        )
        super().__init__(config)
        self._on_ready = on_ready
        self._socket = _listen(configuration.host, configuration.port)
        host, port = self._socket.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        self.url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        # The signal that ends uvicorn is raised again when its capture ends: this one makes that wait for the store.
        with self.capture_signals():
            starting = asyncio.create_task(self._start())
            try:
                await super().serve([self._socket])
                await starting
            finally:
                await asyncio.to_thread(self.service.close)
                log.info("stopped")

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().call_later(self.service.configuration.shutdown_seconds, self.service.cancel_work)
        await super().shutdown(sockets)

    async def _start(self) -> None:
        log.info("starting", extra={"fields": {"url": self.url, "data": str(self.service.configuration.data)}})
        try:
            await asyncio.to_thread(self.service.prepare)
        except Exception:
            self.should_exit = True
            raise
        self.service.ready.set()
        log.info("ready")
        self._on_ready(self)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise Conflict(f"cannot listen on {host} at port {port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # a reply's head and body are two writes
    return listener
