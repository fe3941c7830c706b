"""What a route is handed: the database, and the ways to run the engine off the event loop."""

import asyncio
import errno
from collections.abc import AsyncIterator, Callable, Generator, Iterable, Mapping
from concurrent import futures
from contextlib import asynccontextmanager, closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ParamSpec, TypeVar

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from bitnear import BitnearError, Database, StorageFull, Unavailable
from bitnear_server import bodies
from bitnear_server.problems import Forbidden, Internal
from bitnear_server.queues import Queue
from bitnear_server.replies import reply
from bitnear_server.service import Service

P = ParamSpec("P")
T = TypeVar("T")
Pieces = Iterable[bytes] | Iterable[str]
LastLine = Callable[[BitnearError], str]

_CHUNK_BYTES = 65_536
_STALL_SECONDS = 60  # a client that reads nothing for so long loses its stream, which holds a thread and a view


class Call:
    """One request's use of the engine. Work that is given `call.progress` stops when the client or the service does."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.service: Service = request.scope["service"]
        self.db: Database = self.service.db
        self._abandoned = self._queued = False

    def progress(self, done: int = 0, total: int = 0) -> None:
        if self._abandoned:
            raise ClientDisconnect
        if self.service.out_of_time:
            raise Unavailable("the service is stopping")

    async def quick(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run work that is sure to take no more than a millisecond or two."""
        return await self.service.queues.quick.run(partial(work, *args, **kwargs))

    async def read(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run work as long as one search may be."""
        return await self._run(self.service.queues.read, partial(work, *args, **kwargs))

    async def batch(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run work as long as the request has vectors."""
        return await self._run(self.service.queues.batch, partial(work, *args, **kwargs))

    async def job(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run work of any length."""
        return await self._run(self.service.queues.job, partial(work, *args, **kwargs))

    async def reply(self, result: object) -> Response:
        """The result as JSON. One that took a thread to make may be long, and takes one to encode."""
        return await asyncio.to_thread(reply, result) if self._queued else reply(result)

    def stream(
        self, pieces: Pieces, media_type: str, filename: str | None = None, last_line: LastLine | None = None
    ) -> Response:
        """Reply with what a generator yields. It runs as a job, from first to last on one thread.

        A failure before the first chunk has gone out is a problem document. A later one breaks the connection short
        of HTTP's closing chunk, which clients report as an error. Before that, `last_line` may give the cause in the
        stream's own format: it follows a whole piece.
        """
        headers = {"Content-Disposition": f'attachment; filename="{filename}"'} if filename else {}
        return _Stream(self, pieces, media_type, headers, last_line)

    async def _run(self, queue: Queue, work: Callable[[], T]) -> T:
        def begin() -> T:
            self.progress()  # the client may have left while this was queued
            return work()

        self._queued = True
        with queue.admit():
            watch = asyncio.create_task(self._watch())
            try:
                return await asyncio.get_running_loop().run_in_executor(queue.threads, begin)
            finally:
                watch.cancel()

    async def _watch(self) -> None:
        while (await self.request.receive())["type"] != "http.disconnect":
            pass
        self._abandoned = True

    @asynccontextmanager
    async def upload(self) -> AsyncIterator[Path]:
        """The body as a temporary file, so that no transaction waits for the network."""
        with TemporaryDirectory(dir=self.service.settings.scratch) as folder:
            path = Path(folder, "upload")
            try:
                with self.service.queues.write.admit(), path.open("wb") as file:
                    await bodies.receive(
                        self.request, "max_upload_bytes", lambda chunk: asyncio.to_thread(file.write, chunk)
                    )
            except OSError as error:
                if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                    raise StorageFull("the disk has no room for the upload") from error
                raise
            yield path


class WritingCall(Call):
    """A call that changes data, which the read-only key may not."""

    def __init__(self, request: Request) -> None:
        if not request.scope["may_write"]:
            raise Forbidden("this key may only read")
        super().__init__(request)

    async def write(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self._run(self.service.queues.write, partial(work, *args, **kwargs))


class _Stream(Response):
    def __init__(
        self, call: Call, pieces: Pieces, media_type: str, headers: Mapping[str, str], last_line: LastLine | None
    ) -> None:
        self.media_type, self.background = media_type, None
        self.init_headers(headers)  # with no body yet, this states no length
        self._call, self._pieces, self._last_line = call, pieces, last_line
        self._begun = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        loop = asyncio.get_running_loop()

        def put(message: Message) -> None:
            sending = asyncio.run_coroutine_threadsafe(asyncio.wait_for(send(message), _STALL_SECONDS), loop)
            while not futures.wait([sending], timeout=1).done:
                self._call.progress()
            if isinstance(sending.exception(), TimeoutError):
                raise ClientDisconnect
            sending.result()

        def pump() -> None:
            with closing(_gathered(self._pieces)) as chunks:
                for chunk in chunks:
                    self._call.progress()
                    if not self._begun:
                        self._begun = True
                        put({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
                    put({"type": "http.response.body", "body": chunk, "more_body": True})

        try:
            await self._call.job(pump)
        except Exception as error:
            if self._begun and self._last_line and not isinstance(error, ClientDisconnect):
                line = self._last_line(error if isinstance(error, BitnearError) else Internal()).encode()
                await send({"type": "http.response.body", "body": line, "more_body": True})
            raise
        await send({"type": "http.response.body"})


def _gathered(pieces: Pieces) -> Generator[bytes, None, None]:
    """The pieces in chunks worth sending; at least one. Closing this closes them."""
    chunk = bytearray()
    try:
        for piece in pieces:
            chunk += piece.encode() if isinstance(piece, str) else piece
            if len(chunk) >= _CHUNK_BYTES:
                yield bytes(chunk)
                chunk.clear()
        yield bytes(chunk)
    finally:
        if isinstance(pieces, Generator):
            pieces.close()
