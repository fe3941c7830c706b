"""The router of every route file. It makes FastAPI strict about requests and plain about replies.

    router = Router(tags=["search"])

    @router.post("/collections/{name}/things")
    async def things(call: Reader, name: Name, body: Things) -> SomeResult:
        '''What the docs say of the route.'''
        return await call.job(call.db[name].things, **body.given(), progress=call.progress)

A route returns a result of the engine, which its annotation documents, or a `Response`, or nothing. A body that has
the field `vectors` may also be sent as a NumPy array.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial, wraps
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from fastapi import APIRouter, Depends
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import APIRoute
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response

from bitnear import InvalidInput, NotFound
from bitnear_server import bodies
from bitnear_server.calls import Call, WritingCall
from bitnear_server.replies import documented, reply

_BINARY_BODY = {
    "parameters": [
        {
            "name": "options",
            "in": "query",
            "description": f"With a body of type `{bodies.NPY}`, whose array is `vectors`: the other fields, as JSON. "
            "They may also follow the array in the body.",
            "schema": {"type": "string"},
        }
    ],
    "requestBody": {"content": {bodies.NPY: {"schema": {"type": "string", "format": "binary"}}}},
}


class _AnyText(PathConvertor):
    regex = "(?s:.*)"  # `path` stops at a line break, and would take the id "a\n" for "a"


register_url_convertor("text", _AnyText())


async def _reader(request: Request) -> Call:
    return Call(request)


async def _writer(request: Request) -> WritingCall:
    return WritingCall(request)


Reader = Annotated[Call, Depends(_reader)]
Writer = Annotated[WritingCall, Depends(_writer)]


class Router(APIRouter):
    def add_api_route(self, path: str, endpoint: Callable[..., Awaitable[Any]], **options: Any) -> None:
        @wraps(endpoint)
        async def replying(**arguments: Any) -> Response:
            result = await endpoint(**arguments)
            if result is None:
                return Response(status_code=204)
            if isinstance(result, Response):
                return result
            return await arguments["call"].reply(result) if "call" in arguments else reply(result)

        hints = get_type_hints(endpoint)
        if hints["return"] is type(None):
            options["status_code"] = 204
        elif hints["return"] is not Response:
            options["response_model"] = documented(hints["return"])
        if "vectors" in getattr(hints.get("body"), "model_fields", ()):
            options["openapi_extra"] = _BINARY_BODY
        options |= {"route_class_override": _StrictRoute, "operation_id": endpoint.__name__}
        super().add_api_route(path, replying, **options)


class _StrictRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        parameters = [field for field in get_flat_params(self.dependant) if field.name not in self.param_convertors]
        repeatable = {field.alias: _is_list(field.field_info.annotation) for field in parameters}
        takes_npy = self.openapi_extra is _BINARY_BODY
        model = get_type_hints(self.endpoint).get("body")

        async def strictly(request: Request) -> Response:
            binary = takes_npy and request.headers.get("content-type", "").lower().startswith(bodies.NPY)
            _check_path(request)
            _check_query(request, repeatable | {"options": False} if binary else repeatable)
            if model is None:
                return await handle(request)
            body, options = await bodies.read(request), request.query_params.get("options", "")
            parse = partial(bodies.parse_npy, body, options) if binary else partial(bodies.parse_json, body)
            if len(body) < bodies.LARGE:
                return await handle(_Parsed(request, parse()))
            return await handle(_Parsed(request, await asyncio.to_thread(lambda: model.model_validate(parse()))))

        return strictly


class _Parsed(Request):
    """A request whose body FastAPI takes for JSON with these fields, whatever type it claimed (curl's is a form)."""

    def __init__(self, request: Request, fields: object) -> None:
        MutableHeaders(scope=request.scope)["content-type"] = "application/json"
        super().__init__(request.scope, request.receive)
        self._fields = fields

    async def body(self) -> bytes:
        return b"parsed"

    async def json(self) -> object:
        return self._fields


def _is_list(annotation: Any) -> bool:
    return get_origin(annotation) is list or any(map(_is_list, get_args(annotation)))


def _check_path(request: Request) -> None:
    """Routing sees `%2F` as `/`, so a name like `a%2Fvectors%2Fb` would reach another route. An id may hold one."""
    raw_path, template = request.scope["raw_path"].lower(), request.scope["route"].path_format
    if any(b"%2f" in step for step in raw_path.split(b"/")[: template.removesuffix("/{id}").count("/") + 1]):
        raise NotFound("a name cannot hold a slash")


def _check_query(request: Request, repeatable: dict[str, bool]) -> None:
    for name, times in Counter(name for name, _ in request.query_params.multi_items()).items():
        if name not in repeatable:
            raise InvalidInput(f"{name} is not a known query parameter: this takes {', '.join(repeatable) or 'none'}")
        if times > 1 and not repeatable[name]:
            raise InvalidInput(f"the query parameter {name} is given {times} times")
