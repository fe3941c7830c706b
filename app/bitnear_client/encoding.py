"""Arguments as the bytes of a request, and replies as the engine's result types."""

import base64
import io
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import is_dataclass
from functools import cache
from itertools import repeat
from operator import itemgetter
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin, get_type_hints
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from bitnear import Hit, InvalidInput

Result = TypeVar("Result")


def given(**fields: Any) -> dict[str, Any]:
    """The fields that are not None: the defaults are the server's."""
    return {name: value for name, value in fields.items() if value is not None}


def segment(text: str) -> str:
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


def build(kind: type[Result], value: Any) -> Result:
    """A reply's JSON as a result type, whose fields are its keys. Keys that the type lacks are ignored."""
    result: Result = (_builder(kind) or _same)(value)  # type: ignore[arg-type]
    return result


@cache
def _builder(kind: Any) -> Callable[[Any], Any] | None:
    """None where the JSON value is right as it is."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        inner = next(filter(None, (_builder(choice) for choice in arguments if choice is not NoneType)), None)
        return inner and (lambda value: None if value is None else inner(value))
    if origin is np.ndarray:
        return np.array
    if origin is list:
        if arguments[0] is Hit:  # they come by the ten thousand
            return lambda values: list(map(tuple.__new__, repeat(Hit), map(itemgetter(*Hit._fields), values)))
        item = _builder(arguments[0])
        return item and (lambda values: [item(value) for value in values])
    if origin is dict:
        entry = _builder(arguments[1])
        return entry and (lambda values: {key: entry(value) for key, value in values.items()})
    if origin is tuple:
        member = _builder(arguments[0]) or _same
        return lambda values: tuple(map(member, values))
    if is_dataclass(kind) or hasattr(kind, "_fields"):
        fields = [(name, _builder(hint)) for name, hint in get_type_hints(kind).items()]
        make: Any = kind
        return lambda value: make(*[field(value[name]) if field else value[name] for name, field in fields])
    return None


def _same(value: Any) -> Any:
    return value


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
