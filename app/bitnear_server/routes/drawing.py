"""Routes whose answer can also be had as a picture."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import Field
from starlette.responses import Response

import bitnear
from bitnear import BayesError, Curves, Entropy, Evaluation
from bitnear_server.calls import Call
from bitnear_server.replies import documented, reply

ReplyFormat = Annotated[Literal["json", "svg"], Field(description="`svg` gives the answer as a picture.")]

_SVG = "image/svg+xml"


def drawable(study: type) -> dict[str, Any]:
    """The options of a route that replies through `shown`."""
    return {"responses": {200: {"content": documented(study) | {_SVG: {"schema": {"type": "string"}}}}}}


async def shown(
    call: Call,
    study: Curves | Evaluation | Entropy | BayesError,
    format: ReplyFormat,
    candidates: Iterable[Iterable[float]] = (),
) -> Response:
    if format == "json":
        return reply(study)
    # The first use of `bitnear.plot` loads matplotlib, which must not hold up the event loop.
    return Response(await call.job(lambda: bitnear.plot(study, candidates=candidates)), media_type=_SVG)
