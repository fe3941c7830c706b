"""Ids and metadata, from the JSON in which a file holds them."""

import reprlib

from bitnear.errors import InvalidInput
from bitnear.results import Metadata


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
