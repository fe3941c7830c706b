"""Ids and metadata, from the JSON in which a file holds them."""

import json
import re
import reprlib
from typing import Any, NoReturn

from bitnear.errors import InvalidInput
from bitnear.formats.model import Metadata

_SURROGATE = re.compile("[\ud800-\udfff]")


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a number")


_DECODER = json.JSONDecoder(parse_constant=_refuse)  # orjson would round integers beyond 64 bits to floats


def parse_json(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        cause = f"{error.msg} at character {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else error
        raise InvalidInput(f"{reprlib.repr(text.strip())} is not JSON: {cause}") from None


def as_id(value: object) -> str | None:
    if isinstance(value, str) and _SURROGATE.search(value):
        raise InvalidInput(f"the id {reprlib.repr(value)} holds a lone surrogate, which is not text")
    if value is None or isinstance(value, str):
        return value
    if type(value) is int:
        return str(value)
    raise InvalidInput(f"the id must be a string or an integer, not {reprlib.repr(value)}")


def as_metadata(value: object) -> Metadata | None:
    if value is None or isinstance(value, dict):
        return value
    raise InvalidInput(f"metadata must be a JSON object, not {reprlib.repr(value)}")


def merged(metadata: Metadata | None, fields: Metadata) -> Metadata | None:
    """A row's metadata object together with its other fields."""
    if not metadata or not fields:
        return fields or metadata
    if twice := metadata.keys() & fields.keys():
        raise InvalidInput(f"the field {min(twice)!r} stands both inside metadata and beside it")
    return metadata | fields
