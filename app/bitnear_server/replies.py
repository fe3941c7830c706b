"""The engine's results as JSON replies and as OpenAPI schemas. In both, a named tuple is an object."""

import operator
from dataclasses import is_dataclass
from functools import cache, reduce
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

import numpy as np
import orjson
from pydantic import BaseModel, create_model
from starlette.responses import Response

from bitnear import Hit


def reply(result: object) -> Response:
    """The result as JSON, unchecked: the engine's types are its schema."""
    return Response(orjson.dumps(result, _plain, orjson.OPT_SERIALIZE_NUMPY), media_type="application/json")


def _plain(value: Any) -> object:
    if type(value) is Hit:  # they come by the ten thousand
        return {"id": value[0], "distance": value[1], "metadata": value[2]}
    return dict(zip(value._fields, value, strict=False)) if hasattr(value, "_fields") else value.tolist()


def documented(kind: Any) -> Any:
    """A type that pydantic describes as `reply` writes `kind`."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return reduce(operator.or_, map(documented, arguments))
    if origin is np.ndarray:
        return list[Any]
    if origin in (list, tuple, dict):
        return origin[tuple(map(documented, arguments))]
    return _model(kind) if is_dataclass(kind) or hasattr(kind, "_fields") else kind


@cache
def _model(kind: type) -> type[BaseModel]:
    fields: dict[str, Any] = {name: (documented(hint), ...) for name, hint in get_type_hints(kind).items()}
    generated = (kind.__doc__ or "").startswith(f"{kind.__name__}(")
    return create_model(kind.__name__, __doc__=None if generated else kind.__doc__, **fields)
