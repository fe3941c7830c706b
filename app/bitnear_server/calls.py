"""What a route is handed: the database, and the ways to run the engine off the event loop."""

import asyncio
from collections.abc import Awaitable, Callable, Generator, Iterable, Iterator, Mapping
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any, cast

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from bitnear import BitnearError, Collection, Database, LimitExceeded, Unavailable
from bitnear_server import wire
from bitnear_server.problems import Forbidden, Internal
from bitnear_server.queues import Kind
from bitnear_server.replies import JSON, reply
from bitnear_server.service import Service

Pieces = Iterable[bytes] | Iterable[str]
LastLine = Callable[[BitnearError], str]

_CHUNK_BYTES = 1 << 18


class Call:
    """One request's use of the engine. Work that is given `call.progress` stops when the client or the service does.

    What it holds, such as memory, it holds until the last byte of its reply.
    """

    def __init__(self, request: Request) -> None:
        self.request = request
        self.service: Service = request.scope["service"]
        self.db: Database = self.service.db
        self.name: str = request.path_params.get("name", "")
        self.held: AsyncExitStack = request.scope["held"]
        self._watching: asyncio.Task[None] | None = None
        self._abandoned = self._took_a_thread = False
        self.body_is_read = request.method in ("GET", "DELETE")
        """Only then can the client be watched, since that takes its messages."""
        request.scope["call"] = self

    def progress(self, done: int = 0, total: int = 0) -> None:
        if self._abandoned:
            raise ClientDisconnect
        if self.service.out_of_time:
            raise Unavailable("the service is stopping")

    async def collection(self, name: str) -> Collection:
        return self.db[name] if self.db.at_hand(name) else await self.read(self.db.__getitem__, name)

    async def make_room_for_body(self, memory: int) -> None:
        """Wait, while the body is still small or on the disk, until it may be parsed."""
        await self._take_turn_for_body(alone=memory > self.service.queues.bodies.small)
        await self.held.enter_async_context(self.service.queues.bodies.take(self.name, memory))

    def check_fits(self, memory: int, what: str) -> None:
        if memory > (most := self.service.queues.work.size):
            raise LimitExceeded(
                f"{what} would take about {memory:,} bytes, but max_work_memory is {most:,}: send fewer"
            )

    async def reserve(self, memory: int) -> None:
        """Wait for the bytes that the work needs, or for all there are. A call does so once at most."""
        await self.held.enter_async_context(self.service.queues.work.take(self.name, memory))

    async def read[**P, T](self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run work on a few rows."""
        return await self.run("read", partial(work, *args, **kwargs))

    async def search[**P, T](self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run work as long as one search may be, with its first use of a filter."""
        return await self.run("search", partial(work, *args, **kwargs))

    async def batch[**P, T](self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run work as long as the request has vectors."""
        return await self.run("batch", partial(work, *args, **kwargs))

    async def job[**P, T](self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run work of any length."""
        return await self.run("job", partial(work, *args, **kwargs))

    async def run[T](self, kind: Kind, work: Callable[[], T]) -> T:
        async with self.service.queues.turn(kind, self.name):
            return await self._on_thread(work)

    async def reply(self, result: object) -> Response:
        """The result as JSON. One that took a thread to make may be long, and takes one to encode."""
        return await self.service.queues.run(partial(reply, result)) if self._took_a_thread else reply(result)

    def stream(
        self,
        pieces: Pieces | bytes,
        media_type: str = JSON,
        kind: Kind = "job",
        filename: str | None = None,
        last_line: LastLine | None = None,
    ) -> Response:
        """Reply with bytes, or with a generator's: that takes a turn for each chunk, and none while the client reads.

        A failure before the first chunk has gone out is a problem document. A later one breaks the connection short
        of HTTP's closing chunk, which clients report as an error. Before that, `last_line` may give the cause in the
        stream's own format: it follows a whole piece.
        """
        headers = {"Content-Disposition": f'attachment; filename="{filename}"'} if filename else {}
        if isinstance(pieces, bytes):
            return Response(pieces, headers=headers, media_type=media_type)
        return _Stream(partial(self.run, kind), pieces, media_type, headers, last_line)

    async def _take_turn_for_body(self, *, alone: bool) -> None:
        await self.held.enter_async_context(self.service.queues.turn("body", self.name))

    async def _on_thread[T](self, work: Callable[[], T]) -> T:
        def begin() -> T:
            self.progress()  # the client may have left while this was queued
            return work()

        self._took_a_thread = True
        if self.body_is_read and not self._watching:
            self._watching = asyncio.create_task(self._watch())
            self.held.callback(self._watching.cancel)
        return await self.service.queues.run(begin)

    async def _watch(self) -> None:
        while (await self.request.receive())["type"] != "http.disconnect":
            pass
        self._abandoned = True


class WritingCall(Call):
    """A call that changes data, which the read-only key may not."""

    def __init__(self, request: Request) -> None:
        if not request.scope["may_write"]:
            cause = "service" if request.scope["service"].configuration.read_only else "key"
            raise Forbidden(f"this {cause} may only read")
        super().__init__(request)
        self._has_turn = False

    async def take_turn(self, *, alone: bool = False) -> None:
        """A write waits for its collection before it reserves any memory, which then only running writes hold."""
        if not self._has_turn:
            await self.held.enter_async_context(self.service.queues.turn("write", self.name, alone=alone))
            self._has_turn = True

    async def reserve(self, memory: int) -> None:
        await self.take_turn(alone=memory > self.service.queues.bodies.small)
        if memory > self.service.queues.bodies.small:
            await super().reserve(memory)

    async def write[**P, T](self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        await self.take_turn()
        return await self._on_thread(partial(work, *args, **kwargs))

    async def _take_turn_for_body(self, *, alone: bool) -> None:
        await self.take_turn(alone=alone)


class _Stream(Response):
    def __init__(
        self,
        run: Callable[[Callable[[], Any]], Awaitable[Any]],
        pieces: Pieces,
        media_type: str,
        headers: Mapping[str, str],
        last_line: LastLine | None,
    ) -> None:
        self.media_type, self.background = media_type, None
        self.init_headers(headers)  # with no body yet, this states no length
        self._run, self._pieces, self._last_line = run, cast(Iterator[bytes | str], iter(pieces)), last_line

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def put(chunk: bytes, more: bool) -> None:
            try:
                async with asyncio.timeout(wire.STALL_SECONDS):
                    await send({"type": "http.response.body", "body": chunk, "more_body": more})
            except TimeoutError:
                raise ClientDisconnect from None

        begun, more = False, True
        try:
            chunk, more = await self._run(self._next_chunk)
            length = [] if more else [(b"content-length", b"%d" % len(chunk))]
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers + length})
            begun = True
            while more:
                await put(chunk, more)
                chunk, more = await self._run(self._next_chunk)
            await put(chunk, more)
        except Exception as error:
            if begun and self._last_line and not isinstance(error, ClientDisconnect):
                await put(self._last_line(error if isinstance(error, BitnearError) else Internal()).encode(), True)
            raise
        finally:
            if more and isinstance(self._pieces, Generator):
                with suppress(ValueError, RuntimeError):  # at a shutdown it may still run, or find no thread
                    await scope["service"].queues.run(self._pieces.close)

    def _next_chunk(self) -> tuple[bytes, bool]:
        """Enough pieces to be worth sending, and whether more may follow."""
        chunk: list[bytes] = []
        size = 0
        for piece in self._pieces:
            chunk.append(piece.encode() if isinstance(piece, str) else piece)
            if (size := size + len(piece)) >= _CHUNK_BYTES:
                return b"".join(chunk), True
        return b"".join(chunk), False
