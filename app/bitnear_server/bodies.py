"""Request bodies. Each is weighed before it is parsed, and a large one waits on the disk until there is room."""

import errno
import secrets
from collections.abc import AsyncIterator, Iterable
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from starlette.requests import ClientDisconnect, Request

from bitnear import InvalidInput, StorageFull, formats
from bitnear.arguments import parse_json
from bitnear_server.calls import Call
from bitnear_server.problems import Malformed, TooLarge

NPY = "application/x-npy"

_HELD_BYTES = 64 << 10  # of a body that waits in memory
_FREE_MEMORY = 128 << 10  # a body that takes no more is parsed at once
_PIECE_BYTES = 128 << 10
# What parsing, checking and answering take at their peak, as `python -m benchmarks reliability.memory` bears out.
_PER_BYTE, _PER_VALUE, _PER_ARRAY_BYTE, _PER_ARRAY_ROW = 4, 90, 2, 250


async def read[Model: BaseModel](request: Request, model: type[Model]) -> Model:
    call: Call = request.scope["call"]
    binary, queues = is_npy(request, model), call.service.queues

    def parse(body: bytes) -> Model:
        options = request.query_params.get("options", "") if binary else ""
        return model.model_validate(_npy_fields(body, options) if binary else json_value("the body", body))

    start, chunks = b"", _chunks(call, "max_body_bytes")
    async for chunk in chunks:
        if len(start := start + chunk) > _HELD_BYTES:
            path = await _saved(call, start, chunks)
            async with queues.turn("weigh", call.name):
                memory, load = await queues.run(partial(_weigh_file, path, binary)), path.read_bytes
            break
    else:
        memory, load = _weigh(start, [], binary), lambda: start
        if memory <= _FREE_MEMORY:
            return parse(start)
    if memory > queues.bodies.size:
        raise TooLarge(
            f"the body would take about {memory:,} bytes of memory, but max_body_memory is {queues.bodies.size:,}: "
            "send it in parts, or import it as a file"
        )
    await call.make_room_for_body(memory)
    return await queues.run(lambda: parse(load()))


async def upload(call: Call) -> Path:
    """The body as a file that lasts as long as the call, so that no transaction waits for the network."""
    return await _saved(call, b"", _chunks(call, "max_upload_bytes"))


def is_npy(request: Request, model: type[BaseModel]) -> bool:
    return "vectors" in model.__pydantic_fields__ and request.headers.get("content-type", "").lower().startswith(NPY)


async def _chunks(call: Call, limit: str) -> AsyncIterator[bytes]:
    """The body as it arrives, up to the named limit. One that declares more is refused unread."""
    request, most, size = call.request, getattr(call.service.configuration, limit), 0
    declared = int(dict(request.scope["headers"]).get(b"content-length", 0))
    while declared <= most:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        if (size := size + len(message["body"])) > most:
            break
        yield message["body"]
        if not message.get("more_body"):
            if size < declared:
                raise Malformed(f"the body has {size:,} bytes, but Content-Length says {declared:,}")
            call.body_is_read = True
            return
    raise TooLarge(f"the body is larger than {limit}, which is {most:,}")


async def _saved(call: Call, start: bytes, chunks: AsyncIterator[bytes]) -> Path:
    """No file stays open while the client sends, however many clients are slow."""
    path, run = call.service.scratch / secrets.token_hex(8), call.service.queues.run
    call.held.push_async_callback(run, partial(path.unlink, missing_ok=True))

    def append(data: bytes | bytearray) -> None:
        with path.open("ab") as file:
            file.write(data)

    try:
        held = bytearray(start)
        async for chunk in chunks:
            held += chunk
            if len(held) >= _HELD_BYTES:
                await run(partial(append, held))
                held = bytearray()
        await run(partial(append, held))
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise StorageFull("the disk has no room for the upload") from error
        raise
    return path


def _weigh_file(path: Path, binary: bool) -> int:
    with path.open("rb") as file:
        return _weigh(file.read(_PIECE_BYTES), iter(partial(file.read, _PIECE_BYTES), b""), binary)


def _weigh(start: bytes, rest: Iterable[bytes], binary: bool) -> int:
    """The memory that a body will take. In JSON, each value or key but the first follows one of four marks."""
    rows, array_bytes = 0, 0
    if binary:
        with suppress(InvalidInput):  # parsing will say what is wrong
            rows, array_bytes = formats.array_extent(start)
    memory = 0
    for piece in chain([start], rest):
        text = piece[array_bytes:]
        array_bytes, memory = max(array_bytes - len(piece), 0), memory + _PER_ARRAY_BYTE * (len(piece) - len(text))
        memory += _PER_BYTE * len(text) + _PER_VALUE * (len(text) - len(text.translate(None, b",:[{")))
    return memory + _PER_ARRAY_ROW * rows * (not array_bytes)


def json_value(name: str, text: bytes | str) -> Any:
    """Nothing at all is an empty object."""
    try:
        return parse_json(name, text or "{}")
    except InvalidInput as error:
        raise Malformed(error) from None


def _npy_fields(body: bytes, options: str) -> dict[str, Any]:
    """The array is `vectors`, and the other fields are JSON, after the array or in `options`."""
    try:
        vectors, rest = formats.read_array(body)
    except InvalidInput as error:
        raise Malformed(error) from None
    fields = {"vectors": vectors}
    for name, text in ("the rest of the body", rest), ("options", options):
        if not isinstance(more := json_value(name, text), dict):
            raise InvalidInput(f"{name} must be a JSON object")
        if twice := fields.keys() & more.keys():
            raise InvalidInput(f"{min(twice)} is given twice")
        fields |= more
    return fields
