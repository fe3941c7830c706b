"""Rows as they come from the table, and their checksums."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray
from zlib_ng.zlib_ng import crc32

from bitnear.packing import Packed
from bitnear.results import Integers

Checksums = NDArray[np.uint32]


class Chunk(NamedTuple):
    """Consecutive rows."""

    keys: Integers
    checksums: Checksums
    vectors: Packed
    ids: list[bytes]
    metadata: list[bytes]
    records: bytes


class Edit(NamedTuple):
    """A row's record and checksum since its metadata was changed."""

    record: bytes
    id_length: int
    checksum: int

    @staticmethod
    def of(id: bytes, metadata: bytes, checksum: int) -> Edit:
        head = orjson.dumps(id.decode()) + b","
        return Edit(head + metadata + b",\n", len(head), checksum)


class RawRow(NamedTuple):
    """A row as it lies in the file. In a damaged one, any part but the key may be None."""

    key: int
    checksum: Any
    id: Any
    vector: Any
    metadata: Any


def checksums_of(
    keys: Iterable[int], vectors: Iterable[Any], ids: Iterable[bytes], metadata: Iterable[bytes]
) -> list[int]:
    return list(map(crc32, metadata, map(crc32, ids, map(crc32, vectors, keys, strict=True), strict=True), strict=True))


def is_sound(row: RawRow) -> bool:
    return None not in row and checksum_of(row) == row.checksum


def checksum_of(row: RawRow) -> int:
    return checksums_of([row.key], [row.vector], [row.id], [row.metadata])[0]
