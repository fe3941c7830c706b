"""Every failure as an RFC 9457 problem document."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from bitnear import BitnearError, Conflict, InvalidInput, MissingExtra, NotFound, StorageFull, Unavailable

MEDIA_TYPE = "application/problem+json"
_MOST_FIELDS = 5  # named in one message
_LONGEST_DETAIL = 2000  # characters: messages quote their input, which may be huge


class Problem(BaseModel):
    """Why a request failed. It changed nothing."""

    title: str
    status: int
    code: str = Field(description="Stable, for programs.")
    detail: str = Field(description="The field or line, and the cause.")


class Malformed(BitnearError):
    """The body cannot be parsed."""

    code = "malformed_body"


class Unauthorized(BitnearError):
    """The key is missing or wrong."""

    code = "unauthorized"


class Forbidden(BitnearError):
    """The key may only read, or the request comes from a foreign web page."""

    code = "forbidden"


class TooLarge(BitnearError):
    """The body passes its limit."""

    code = "body_too_large"


class Internal(BitnearError):
    """All that a client is told of a fault of ours."""

    code = "internal_error"

    def __init__(self) -> None:
        super().__init__("the service failed; its log has the cause")


STATUSES: dict[type[BitnearError], int] = {
    Malformed: 400,
    Unauthorized: 401,
    Forbidden: 403,
    NotFound: 404,
    Conflict: 409,
    TooLarge: 413,
    InvalidInput: 422,
    MissingExtra: 501,
    Unavailable: 503,
    StorageFull: 507,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


def problem(error: Exception) -> Response:
    """The reply to a request that raised this error."""
    match error:
        case BitnearError():
            status = next((status for kind, status in STATUSES.items() if isinstance(error, kind)), 500)
            return _document(status, error.code, str(error), _HEADERS.get(status))
        case RequestValidationError():
            return _invalid([fault | {"loc": fault["loc"][1:] or ("body",)} for fault in error.errors()])
        case ValidationError():
            return _invalid(error.errors())
        case HTTPException():
            return _document(error.status_code, HTTPStatus(error.status_code).name.lower(), error.detail, error.headers)
        case ClientDisconnect():  # nobody reads this one; the status, nginx's, is for metrics and logs
            return Response(status_code=499)
    return problem(Internal())


def _document(status: int, code: str, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    if len(detail) > _LONGEST_DETAIL:
        detail = f"{detail[: _LONGEST_DETAIL // 2]} … {detail[-_LONGEST_DETAIL // 2 :]}"
    document = Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)
    return Response(document.model_dump_json(), status, headers, MEDIA_TYPE)


def _invalid(faults: Sequence[Mapping[str, Any]]) -> Response:
    causes = [_cause(fault) for fault in faults[:_MOST_FIELDS]]
    if len(faults) > _MOST_FIELDS:
        causes.append(f"and {len(faults) - _MOST_FIELDS:,} more")
    return problem(InvalidInput("; ".join(causes)))


def _cause(fault: Mapping[str, Any]) -> str:
    """One of pydantic's findings, as in `items[2].vector is missing`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in fault["loc"])
    field = "".join(steps).removeprefix(".") or "body"
    match fault["type"]:
        case "missing":
            return f"{field} is missing"
        case "extra_forbidden":
            return f"{field} is not a known field"
        case "model_type" | "model_attributes_type" | "dict_type":
            return f"{field} must be a JSON object"
        case "value_error":
            return str(fault["ctx"]["error"])
    return f"{field}: {fault['msg']}"
