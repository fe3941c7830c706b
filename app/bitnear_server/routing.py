"""The router of every route file. It makes FastAPI strict about requests and plain about replies.

    router = Router(tags=["search"])

    @router.post("/collections/{name}/things")
    async def things(call: Reading, collection: Named, body: Things) -> SomeResult:
        '''What the docs say of the route.'''
        return await call.job(collection.things, **body.given(), progress=call.progress)

A route returns a result of the engine, which its annotation documents, or a `Response`, or nothing. Its `body` is JSON
whatever type that claims (curl's is a form); one that has the field `vectors` may also be sent as a NumPy array.
"""

import inspect
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from fastapi import APIRouter, Depends
from pydantic import BaseModel
from starlette.convertors import PathConvertor, register_url_convertor
from starlette.requests import Request
from starlette.responses import Response

from bitnear import Collection, InvalidInput, NotFound
from bitnear_server import bodies
from bitnear_server.calls import Call, WritingCall
from bitnear_server.replies import answering, documented, reply
from bitnear_server.schemas import Name

_NPY_OPTIONS = {
    "name": "options",
    "in": "query",
    "description": f"With a body of type `{bodies.NPY}`, whose array is `vectors`: the other fields, as JSON. "
    "They may also follow the array in the body.",
    "schema": {"type": "string"},
}


class _AnyText(PathConvertor):
    regex = "(?s:.*)"  # `path` stops at a line break, and would take the id "a\n" for "a"


register_url_convertor("text", _AnyText())


async def _reading(request: Request) -> Call:
    return Call(request)


async def _writing(request: Request) -> WritingCall:
    return WritingCall(request)


async def _stored(request: Request, name: Name) -> Collection:
    call: Call = request.scope["call"]
    return await call.collection(name)


Named = Annotated[Collection, Depends(_stored)]
"""The collection that the path names. It must follow the route's `call`."""
Reading = Annotated[Call, Depends(_reading)]
Writing = Annotated[WritingCall, Depends(_writing)]


class Router(APIRouter):
    def add_api_route(self, path: str, endpoint: Callable[..., Awaitable[Any]], **options: Any) -> None:
        hints = get_type_hints(endpoint)
        result, model = hints.pop("return"), hints.pop("body", None)
        repeatable = _query_parameters(path, hints)

        async def check_address(request: Request) -> None:
            binary = model is not None and bodies.is_npy(request, model)
            _check_path(request)
            _check_query(request, repeatable | {"options": False} if binary else repeatable)

        async def read_body(request: Request) -> Any:
            return model and await bodies.read(request, model)

        @wraps(endpoint)
        async def replying(body: Any, **arguments: Any) -> Response:
            answer = await (endpoint(body=body, **arguments) if model else endpoint(**arguments))
            if answer is None:
                return Response(status_code=204)
            if isinstance(answer, Response):
                return answer
            return await arguments["call"].reply(answer) if "call" in arguments else reply(answer)

        others = [each for each in inspect.signature(endpoint).parameters.values() if each.name != "body"]
        body = inspect.Parameter("body", inspect.Parameter.KEYWORD_ONLY, default=Depends(read_body))
        replying.__signature__ = inspect.Signature([*others, body])  # type: ignore[attr-defined]
        if result is type(None):
            options["status_code"] = 204
        elif result is not Response:
            options |= answering(result)
        if model:
            options["openapi_extra"] = _body_docs(model)
        options |= {"operation_id": endpoint.__name__, "dependencies": [Depends(check_address)]}
        super().add_api_route(path, replying, **options)


def _body_docs(model: type[BaseModel]) -> dict[str, Any]:
    if "vectors" not in model.model_fields:
        return {"requestBody": {"required": True, "content": documented(model)}}
    content = documented(model) | {bodies.NPY: {"schema": {"type": "string", "format": "binary"}}}
    return {"requestBody": {"required": True, "content": content}, "parameters": [_NPY_OPTIONS]}


def _query_parameters(path: str, hints: dict[str, Any]) -> dict[str, bool]:
    """Their names, and whether each may be repeated."""
    kinds: dict[str, Any] = {}
    for name, hint in hints.items():
        if fields := getattr(hint, "model_fields", None):
            kinds |= {name: field.annotation for name, field in fields.items()}
        elif name not in ("call", "collection", "request") and f"{{{name}" not in path:
            kinds[name] = hint
    return {name: any(get_origin(each) is list for each in get_args(kind)) for name, kind in kinds.items()}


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
