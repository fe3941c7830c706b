"""Request bodies: read within their limits, and parsed."""

import io
import json
import math
from collections.abc import Awaitable, Callable
from tokenize import TokenError
from typing import Any, NoReturn

import numpy as np
from pydantic_core import from_json
from starlette.requests import ClientDisconnect, Request

from bitnear import InvalidInput
from bitnear_server.problems import Malformed, TooLarge

NPY = "application/x-npy"
LARGE = 2**20
"""From this many bytes on, a body is parsed and checked on a thread, while searches go on."""


async def read(request: Request) -> bytes:
    chunks: list[bytes] = []
    await receive(request, "max_body_bytes", chunks.append)
    return b"".join(chunks)


async def receive(request: Request, limit: str, take: Callable[[bytes], Awaitable[object] | None]) -> None:
    """Hand over the body as it arrives, up to the named limit. One that declares more is refused unread."""
    most, size = getattr(request.scope["service"].settings, limit), 0
    declared = int(dict(request.scope["headers"]).get(b"content-length", 0))
    while declared <= most:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        if (size := size + len(message["body"])) > most:
            break
        if (taking := take(message["body"])) is not None:
            await taking
        if not message.get("more_body"):
            return
    raise TooLarge(f"the body is larger than {limit}, which is {most:,}")


def parse_json(text: bytes | str, name: str = "the body") -> Any:
    """Integers of any size stay exact, and nothing at all is an empty object."""
    try:
        if len(text) < LARGE:
            return from_json(text or b"{}", allow_inf_nan=False)
        return json.loads(text, object_hook=giving_way, parse_constant=_refuse)
    except (ValueError, RecursionError) as error:
        raise Malformed(f"{name} is not valid JSON: {error}") from None


def giving_way(value: Any) -> Any:
    """A parser or validator holds the GIL from start to end, unless it calls some Python code, such as this."""
    return value


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is no number")


def parse_npy(body: bytes, options: str) -> dict[str, Any]:
    """The fields of a binary body: its array is `vectors`, and the rest is JSON, after the array or in `options`."""
    stream = io.BytesIO(body)
    try:
        first_version = np.lib.format.read_magic(stream) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
        shape, by_column, dtype = read_header(stream)
        if min(shape, default=0) < 0:
            raise ValueError(f"its shape is {shape}")
        # Unlike np.load, this believes no size that the body does not bear out. It cannot unpickle.
        flat = np.frombuffer(body, dtype, math.prod(shape), stream.tell())
        fields = {"vectors": flat.reshape(shape, order="F" if by_column else "C")}
    except (ValueError, TypeError, OverflowError, TokenError) as error:
        raise Malformed(f"the body is not a .npy array of numbers: {error}") from None
    for name, text in ("the rest of the body", body[stream.tell() + flat.nbytes :]), ("options", options):
        if not isinstance(more := parse_json(text, name), dict):
            raise InvalidInput(f"{name} must be a JSON object")
        if twice := fields.keys() & more.keys():
            raise InvalidInput(f"{min(twice)} is given twice")
        fields |= more
    return fields
