"""Ids and metadata, from the text or JSON in which a file holds them."""

import re
import reprlib
from typing import Any

import orjson

from bitnear.errors import InvalidInput
from bitnear.formats.model import Metadata

# No leading zeros, and an exponent only after a point or with a sign: 007 and 12e45 are codes, not quantities.
_NUMBER = re.compile(
    r"[-+]?(?:(?P<whole>0|[1-9][0-9]{0,19})|(?:0|[1-9][0-9]*)?\.[0-9]+(?:[eE][-+]?[0-9]{1,3})?|[1-9][eE][-+][0-9]{1,3})"
)
_TRUTHS = {"true": True, "false": False}


def typed(cell: str, decimal_comma: bool = False) -> str | int | float | bool:
    """A cell as the number or truth value that it spells, or else as text."""
    text = cell.strip()
    number = _NUMBER.fullmatch(text.replace(",", ".") if decimal_comma else text)
    if not number:
        return _TRUTHS.get(text.lower(), text)
    value = int(number[0]) if number["whole"] else float(number[0])
    fits = -(2**63) <= value < 2**63 if number["whole"] else abs(value) < float("inf")
    return value if fits else text


def parse_json(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise InvalidInput(
            f"{reprlib.repr(text.strip())} is not JSON: {error.msg} at character {error.pos + 1}"
        ) from None


def as_id(value: object) -> str | None:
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
