"""Users' ids and metadata, checked and ready to store."""

import math
import reprlib
import secrets
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import orjson

from bitnear.arguments import time_as_text
from bitnear.errors import InvalidInput
from bitnear.formats import Batch
from bitnear.limits import Limits
from bitnear.packing import Packed

NO_METADATA = "{}"
MAX_NESTING = 64  # a reply wraps metadata in a few more levels, and must stay within what JSON libraries take

_JSON_OPTIONS = (
    orjson.OPT_SERIALIZE_NUMPY
    | orjson.OPT_NAIVE_UTC
    | orjson.OPT_PASSTHROUGH_DATACLASS
    | orjson.OPT_PASSTHROUGH_DATETIME
)


class Entries(NamedTuple):
    """Rows to write."""

    vectors: Packed
    ids: list[str]
    metadata: list[str]
    lines: Sequence[int]
    naming: str
    """How an error names a row, given its number from `lines`: "line {}", say."""

    def only(self, rows: list[int]) -> Entries:
        ids, metadata, lines = ([column[row] for row in rows] for column in (self.ids, self.metadata, self.lines))
        return Entries(self.vectors[rows], ids, metadata, lines, self.naming)  # type: ignore[arg-type]


def make_entries(batch: Batch, naming: str, limits: Limits) -> Entries:
    """Check a batch's ids, make the missing ones, and encode its metadata."""
    for name, values in (("ids", batch.ids), ("metadata", batch.metadata)):
        if values is not None and len(values) != len(batch.vectors):
            raise InvalidInput(f"{name} has {len(values):,} entries for {len(batch.vectors):,} vectors")
    ids = _ids(batch.ids or [None] * len(batch.vectors), batch.lines, naming)
    metadata = [NO_METADATA] * len(ids)
    if batch.metadata is not None and not (metadata := _plain_metadata(batch.metadata, limits)):
        try:
            for value in batch.metadata:
                metadata.append(encode_metadata(value, limits))
        except InvalidInput as error:
            raise type(error)(f"{naming.format(batch.lines[len(metadata)])}: {error}") from None
    return Entries(batch.vectors, ids, metadata, batch.lines, naming)


def new_prefix() -> str:
    """The start of ids that nobody has and nobody will choose. Ids that share one lie together in the table's index."""
    return f"{secrets.token_hex(8)}-"


def as_list(name: str, values: object) -> list[Any]:
    """A list, array or other iterable as a list. A lone string or object is a mistake."""
    if hasattr(values, "tolist"):
        values = values.tolist()
    elif hasattr(values, "to_pylist"):
        values = values.to_pylist()
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise InvalidInput(f"{name} must be a list, not {reprlib.repr(values)}")
    return list(values)


def parse_id(value: object, name: str = "id") -> str:
    """Any text; an integer stands for its decimal string."""
    if isinstance(value, str):
        try:
            return value.encode().decode()
        except UnicodeEncodeError:
            raise InvalidInput(f"{name} is not valid Unicode: it holds a lone surrogate") from None
    if isinstance(value, Integral) and not isinstance(value, bool):
        return str(int(value))
    raise InvalidInput(f"{name} must be a string or an integer, not {reprlib.repr(value)}")


def encode_metadata(value: object, limits: Limits) -> str:
    if value is None:
        return NO_METADATA
    if not isinstance(value, dict):
        raise InvalidInput(f"metadata must be an object of fields, not {reprlib.repr(value)}")
    text = encode_json("metadata", value)
    if len(text) > limits.max_metadata_bytes:
        limits.check("max_metadata_bytes", len(text), "the size of metadata")
    return text.decode()


def encode_json(name: str, value: object) -> bytes:
    """A value as one line of JSON, if that says all of it."""
    try:
        text = orjson.dumps(value, time_as_text, _JSON_OPTIONS)
    except TypeError as error:
        cause = "a string holds a lone surrogate" if "surrogates" in str(error) else error
        raise InvalidInput(f"{name} cannot be stored as JSON: {cause}") from None
    # orjson writes NaN as null, so look closer wherever there is one.
    if b"null" in text or (len(text) > 2 * MAX_NESTING and text.count(b"[") + text.count(b"{") > MAX_NESTING):
        _inspect(name, value, 0)
    return text


def _plain_metadata(values: Sequence[object], limits: Limits) -> list[str]:
    """All of them at once, if none needs a closer look; otherwise none."""
    if not set(map(type, values)) <= {dict, type(None)}:
        return []
    try:
        texts = [orjson.dumps(value or {}, time_as_text, _JSON_OPTIONS).decode() for value in values]
    except TypeError:
        return []
    longest = max(map(len, texts), default=0)
    return [] if longest > min(2 * MAX_NESTING, limits.max_metadata_bytes // 4) or "null" in "".join(texts) else texts


def _inspect(name: str, value: object, depth: int) -> None:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float) and not math.isfinite(value):
        raise InvalidInput(f"{name} is {value}, which JSON cannot hold: use null, or leave it out")
    if isinstance(value, dict | list | tuple):
        if depth == MAX_NESTING:
            raise InvalidInput(f"{name.partition('[')[0]} is nested more than {MAX_NESTING} levels deep")
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            _inspect(f"{name}[{key!r}]", item, depth + 1)


def _ids(values: Sequence[object], lines: Sequence[int], naming: str) -> list[str]:
    ids: list[Any] = list(values)
    with suppress(UnicodeEncodeError):
        if (kinds := set(map(type, ids))) <= {str, int}:
            ids = list(map(str, ids)) if int in kinds else ids
            "".join(ids).encode()
            return ids
    prefix = new_prefix()
    return [
        f"{prefix}{row}" if value is None else parse_id(value, f"{naming.format(lines[row])}: id")
        for row, value in enumerate(ids)
    ]
