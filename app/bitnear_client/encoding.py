"""Arguments as the bytes of a request, and replies as the engine's result types."""

import base64
import io
from collections.abc import Callable, Iterable, Mapping
from dataclasses import is_dataclass
from fractions import Fraction
from functools import cache
from itertools import repeat
from operator import itemgetter
from typing import Any, Union, get_args, get_origin, get_type_hints
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from bitnear import Hit, InvalidInput, Pair
from bitnear.arguments import json_text
from bitnear.formats import holds_bits, holds_words, plain_vector
from bitnear.options import WorkOptions, checked, given
from bitnear.results import hit_type, pair_type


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
    return json_text("an argument", value)


def to_npy(array: NDArray[Any]) -> bytes:
    body = io.BytesIO()
    np.save(body, array, allow_pickle=False)
    return body.getvalue()


def vector_form(vector: Any) -> Any:
    """One vector in the JSON form that means to a server what it means to the library, in either bit order.

    Large hashes go as strings, since a server cannot tell whether a JSON number has been rounded.
    """
    vector = vector if isinstance(vector, str | list) else plain_vector(vector)
    if isinstance(vector, bytes | bytearray):
        return {"base64": base64.b64encode(vector).decode()}
    if type(vector) is int and abs(vector) > 2**53:
        return {"int64" if vector < 0 else "uint64": str(vector)}
    if isinstance(vector, Mapping) and vector.keys() & {"int64", "uint64"}:
        return {form: str(value) if isinstance(value, int | np.integer) else value for form, value in vector.items()}
    if not isinstance(vector, np.ndarray):
        return vector
    if vector.size == 1 and holds_words(vector.dtype):
        return {vector.dtype.name: str(vector.item())}
    if vector.ndim != 1 and vector.shape[:-1] != (1,):
        raise InvalidInput(f"vector must be one vector, not an array of shape {vector.shape}")
    if vector.dtype == np.uint8 and vector.max(initial=0) > 1:
        return vector_form(vector.tobytes())
    if vector.dtype == np.int8:
        return (vector.ravel() > 0).tolist() if holds_bits(vector) else {"int8": vector.ravel().tolist()}
    return vector.ravel().tolist()


def build[T](kind: type[T], value: Any) -> T:
    """A reply's JSON as a result type, whose fields are its keys. Keys that the type lacks are ignored."""
    builder = _builder(kind)  # type: ignore[arg-type]
    result: T = builder(value) if builder else value
    return result


def pair_of(left: str, right: str, distance: float, similarity: float | None) -> Pair:
    return pair_type("hamming" if similarity is None else "")(left, right, distance)


def _hits(values: list[dict[str, Any]]) -> list[Hit]:
    """They come by the ten thousand, all with the same keys."""
    if not values:
        return []
    kind = hit_type("hamming" if values[0]["similarity"] is None else "")
    hits = list(map(tuple.__new__, repeat(kind), map(itemgetter(*Hit._fields), values)))
    for name in values[0].keys() & {"vector", "query"}:
        for hit, value in zip(hits, values, strict=True):
            setattr(hit, name, value[name])
    return hits


@cache
def _builder(kind: Any) -> Callable[[Any], Any] | None:
    """None where the JSON value is right as it is."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Union:
        inner = next(filter(None, map(_builder, arguments)), None)
        return inner and (lambda value: None if value is None else inner(value))
    if origin is list:
        if arguments[0] is Hit:
            return _hits
        item = _builder(arguments[0])
        return item and (lambda values: [item(value) for value in values])
    if kind is Hit:
        return lambda value: _hits([value])[0]
    if is_dataclass(kind) or hasattr(kind, "_fields"):
        fields = [(name, _builder(hint)) for name, hint in get_type_hints(kind).items()]
        make: Any = kind
        return lambda value: make(
            *[field(value[name]) if field else value[name] for name, field in fields if name in value]
        )
    return None
