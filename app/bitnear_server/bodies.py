"""Request bodies: read within their limits, and parsed."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from pydantic import BaseModel
from starlette.requests import ClientDisconnect, Request

from bitnear import InvalidInput, formats
from bitnear.arguments import parse_json
from bitnear_server.problems import Malformed, TooLarge

NPY = "application/x-npy"
_LARGE = 2**20  # from this many bytes on, a body is parsed and checked on a thread, while searches go on

Model = TypeVar("Model", bound=BaseModel)


async def read(request: Request, model: type[Model]) -> Model:
    chunks: list[bytes] = []
    await receive(request, "max_body_bytes", chunks.append)
    body = b"".join(chunks)
    chunks.clear()

    def parse() -> Model:
        if is_npy(request, model):
            return model.model_validate(_npy_fields(body, request.query_params.get("options", "")))
        return model.model_validate(json_value("the body", body))

    return parse() if len(body) < _LARGE else await asyncio.to_thread(parse)


def is_npy(request: Request, model: type[BaseModel]) -> bool:
    return "vectors" in model.__pydantic_fields__ and request.headers.get("content-type", "").lower().startswith(NPY)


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
