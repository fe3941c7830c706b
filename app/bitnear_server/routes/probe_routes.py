"""What orchestrators and monitors ask."""

from typing import Annotated, NamedTuple

from fastapi import Query
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from bitnear import Unavailable
from bitnear_server.routing import Reading, Router

router = Router(tags=["operations"])


class Status(NamedTuple):
    status: str


@router.get("/healthz")
async def health() -> Status:
    """Succeeds whenever the process answers, even while it starts."""
    return Status("alive")


@router.get("/readyz")
async def readiness(
    request: Request,
    strict: Annotated[bool, Query(description="Also give 503 while Ray's nodes lack a segment.")] = False,
) -> Status:
    """Gives 503 until the collections are open and the kernels compiled.

    While Ray's nodes lack a segment the status is `degraded`: some searches fail, but writes and reads by id go on.
    """
    request.scope["service"].check_ready()
    try:
        request.scope["service"].db.check_ready()
    except Unavailable as error:
        if strict:
            raise
        return Status(f"degraded: {error}")
    return Status("ready")


@router.get("/metrics", response_class=PlainTextResponse)
async def metrics(call: Reading) -> Response:
    """Request rates and latencies, search plans, queues and collections, for Prometheus."""
    report = await call.read(call.service.metrics.report, call.db, call.service.queues)
    return Response(report, media_type=CONTENT_TYPE_LATEST)
