"""The FastAPI application behind the front: the routes and their OpenAPI document."""

from collections.abc import Callable
from functools import cache
from typing import Any, NoReturn

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from bitnear_server import problems
from bitnear_server.access import PUBLIC
from bitnear_server.replies import documented_schemas
from bitnear_server.routes import ROUTERS

_PUBLIC_FAILURES = (403, 422, 503)
_DESCRIPTION = """Exact nearest neighbours of binary vectors. The examples work on `bitnear serve --demo`.

Unknown fields and query parameters are errors. Every error is an RFC 9457 problem document."""


def create_api() -> FastAPI:
    app = FastAPIOffline(
        title="bitnear",
        version="1",
        description=_DESCRIPTION,
        servers=[{"url": "."}],  # every address is relative, so that a proxy may serve them under any prefix
        docs_url=None,
        redoc_url=None,
        static_url="/docs/static",
        redirect_slashes=False,
        exception_handlers=dict.fromkeys((HTTPException, RequestValidationError, Exception), _explain),
    )
    app.add_api_route("/docs", _docs, include_in_schema=False)
    for router in ROUTERS:
        app.include_router(router)
    app.openapi = _completed(app.openapi)  # type: ignore[method-assign]
    return app


async def _docs() -> Response:
    return get_swagger_ui_html(
        openapi_url="openapi.json",
        title="bitnear",
        swagger_js_url="docs/static/swagger-ui-bundle.js",
        swagger_css_url="docs/static/swagger-ui.css",
        swagger_favicon_url="console/icon.svg",
        swagger_ui_parameters={"validatorUrl": None, "tryItOutEnabled": True},  # the validator is a remote service
    )


async def _explain(request: Request, error: Exception) -> NoReturn:
    """Pass every failure on to the front, and give FastAPI's own refusals their cause."""
    path = request.scope["path"]
    match error:
        case HTTPException(status_code=404):
            raise HTTPException(404, f"no route has the path {path}: see /docs")
        case HTTPException(status_code=405):
            routes = (route for router in ROUTERS for route in router.routes if isinstance(route, Route))
            methods = {method for route in routes if route.path_regex.match(path) for method in route.methods or ()}
            allowed = ", ".join(sorted(methods or {"GET"}))
            raise HTTPException(405, f"{path} takes {allowed}, not {request.method}", {"Allow": allowed})
    raise error


def _completed(generate: Callable[[], dict[str, Any]]) -> Callable[[], dict[str, Any]]:
    """FastAPI's document, with what the front adds to each route: the key and the problems."""

    @cache
    def document() -> dict[str, Any]:
        openapi = generate()
        openapi["components"]["schemas"] = documented_schemas() | {"Problem": problems.Problem.model_json_schema()}
        openapi["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        content = {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
        for path, operations in openapi["paths"].items():
            for operation in operations.values():
                for kind, status in problems.STATUSES.items():
                    if status in _PUBLIC_FAILURES or not PUBLIC.fullmatch(path):
                        operation["responses"][str(status)] = {"description": kind.__doc__, "content": content}
                if not PUBLIC.fullmatch(path):
                    operation["security"] = [{"key": []}]
        return openapi

    return document
