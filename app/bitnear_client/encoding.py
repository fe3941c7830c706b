"""Arguments as the bytes of a request, and replies as the engine's result types."""

import base64
import io
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import is_dataclass
from fractions import Fraction
from functools import cache
from itertools import repeat
from operator import itemgetter
from types import UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from bitnear import Hit, InvalidInput
from bitnear.options import WorkOptions, checked, given

T = TypeVar("T")


def sent(options: Mapping[str, Any], group: Any) -> dict[str, Any]:
    """The options that a server takes: it chooses its own threads, and reports no progress."""
    return {name: value for name, value in checked(options, group).items() if name not in WorkOptions.__optional_keys__}


def to_query(arguments: Mapping[str, Any]) -> dict[str, str]:
    """Arguments as query parameters, lists with commas."""

    def text(value: Any) -> str:
        if isinstance(value, Iterable) and not isinstance(value, str):
            return ",".join(map(text, value))
        return str(float(value) if isinstance(value, Fraction) else value)

    return {name: text(value) for name, value in given(arguments).items()}


def collection_path(name: str) -> str:
    """A slash would lead to another route, since servers decode a path before they route it."""
    if not isinstance(name, str) or not name or "/" in name:
        raise InvalidInput(f"a collection's name must be some text without a slash, not {name!r}")
    return f"/collections/{path_step(name)}"


def path_step(text: str) -> str:
    """Text as one step of a path. Dots are encoded too, or ".." would be a step back."""
    try:
        return quote(text, safe="").replace(".", "%2E")
    except UnicodeEncodeError:
        raise InvalidInput(f"{text!r} is not valid Unicode") from None


def to_json(value: object) -> str:
    try:
        return _ENCODER.encode(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"an argument cannot be sent as JSON: {error}") from None


def to_npy(array: NDArray[Any]) -> bytes:
    body = io.BytesIO()
    np.save(body, array, allow_pickle=False)
    return body.getvalue()


def vector_form(vector: Any) -> Any:
    """One vector in the JSON form that means what an array or bytes mean to the library, in either bit order."""
    if isinstance(vector, bytes | bytearray):
        return {"base64": base64.b64encode(vector).decode()}
    if not isinstance(vector, np.ndarray):
        return vector
    if vector.size == 1 and vector.dtype.kind in "iu" and vector.itemsize == 8:
        return {vector.dtype.name: vector.item()}
    if vector.ndim != 1 and vector.shape[:-1] != (1,):
        raise InvalidInput(f"vector must be one vector, not an array of shape {vector.shape}")
    if vector.dtype == np.uint8:
        return vector_form(vector.tobytes())
    values = vector.ravel().tolist()
    return {"int8": values} if vector.dtype == np.int8 else values


def build(kind: type[T], value: Any) -> T:
    """A reply's JSON as a result type, whose fields are its keys. Keys that the type lacks are ignored."""
    builder = _builder(kind)  # type: ignore[arg-type]
    result: T = builder(value) if builder else value
    return result


@cache
def _builder(kind: Any) -> Callable[[Any], Any] | None:
    """None where the JSON value is right as it is."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        inner = next(filter(None, map(_builder, arguments)), None)
        return inner and (lambda value: None if value is None else inner(value))
    if origin is list:
        if arguments[0] is Hit:  # they come by the ten thousand
            return lambda values: list(map(tuple.__new__, repeat(Hit), map(itemgetter(*Hit._fields), values)))
        item = _builder(arguments[0])
        return item and (lambda values: [item(value) for value in values])
    if is_dataclass(kind) or hasattr(kind, "_fields"):
        fields = [(name, _builder(hint)) for name, hint in get_type_hints(kind).items()]
        make: Any = kind
        return lambda value: make(
            *[field(value[name]) if field else value[name] for name, field in fields if name in value]
        )
    return None


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterable) and not isinstance(value, bytes | bytearray):
        return list(value)
    raise TypeError(f"{type(value).__name__} is no JSON type")


# The standard encoder, since orjson would turn NaN into null, which the server takes for an argument left out.
_ENCODER = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=_plain)
